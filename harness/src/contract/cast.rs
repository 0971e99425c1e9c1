//! Playing a contract's roles within a scenario, and keeping their history.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use super::{
    Contract, RoleName,
    format::Role,
    history::{Anomaly, Fate, Heard, History, Label, Op},
    promises,
};
use crate::{
    monitor::{Halt, Violation},
    scenario::{
        expect,
        format::{Play, Step},
        messages::Pending,
        observed::{Answered, Observed},
        take::{Take, doubt},
    },
    session::Session,
    sync::Locked,
    transcript::{Entry, Origin},
    transport::Transport,
};

const MAX_PAGES: usize = 1_000;

/// What has been played in one take.
#[derive(Default)]
pub struct Cast {
    pub history: History,
    clock: u64,
    handles: BTreeMap<Label, Value>,
}

impl Cast {
    fn tick(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }

    pub fn note_restart(&mut self) {
        let now = self.tick();
        self.history.restarts.push(now);
    }

    /// A handle of the server's own kind that names nothing.
    fn made_up_handle(&self) -> Value {
        match self.handles.values().next() {
            Some(Value::Number(_)) => 987_654_321.into(),
            _ => "00000000-0000-4000-8000-000000000000".into(),
        }
    }
}

fn contract_of<'a>(take: &Take<'a>) -> Result<&'a Contract, Halt> {
    take.scenario.contract.as_deref().ok_or_else(|| doubt("the scenario has no contract"))
}

/// Only small letters and digits, so that it survives as a name, a slug or a search term.
fn marker_text(take: &Take<'_>, label: Label) -> String {
    format!("mp{}m{label}x", take.nonce)
}

fn markers_in(take: &Take<'_>, text: &str) -> Vec<Label> {
    let (text, prefix) = (text.to_ascii_lowercase(), format!("mp{}m", take.nonce));
    text.split(&prefix).skip(1).filter_map(|rest| rest.split_once('x')?.0.parse().ok()).collect()
}

/// Runs the `setup` role for the actors of the scenario's steps.
pub async fn set_up(take: &Take<'_>) -> Result<(), Halt> {
    let Some(contract) = &take.scenario.contract else { return Ok(()) };
    let named = take.scenario.all_steps().filter_map(Step::actor);
    let actors: BTreeSet<&str> = named.map(|actor| take.scenario.actor_or_default(actor)).collect();
    for role in &contract.roles.setup {
        for actor in actors.iter().take(if role.shared { 1 } else { usize::MAX }) {
            let session = take.session(role.actor.as_deref().or(Some(actor)), &Step::default()).await?;
            let observed = perform(take, &session, role, &Map::new(), false).await?;
            if fate(contract, role, &observed) != Fate::Done {
                return Err(doubt(format!("the role `setup` failed: {}", observed.summary)));
            }
            for (name, path) in &role.save {
                let missing =
                    || doubt(format!("the role `setup` gave nothing at {path}: {}", observed.summary));
                let value = expect::first(path, &observed.subject).map_err(doubt)?.ok_or_else(missing)?;
                take.save(Some(*actor).filter(|_| !role.shared), name, value);
            }
        }
    }
    if contract.promises.isolation.is_some() {
        // A notification can only leak to an actor who is there already.
        for actor in actors {
            take.session(Some(actor), &Step::default()).await?;
        }
    }
    Ok(())
}

/// `None` if the handle that it needs was never given out.
pub async fn play(
    take: &Take<'_>,
    session: &Session,
    play: &Play,
    step: &Step,
) -> Result<Option<Observed>, Halt> {
    let contract = contract_of(take)?;
    let role = contract.role(play.role).ok_or_else(|| doubt(format!("there is no role `{}`", play.role)))?;
    let handle = {
        let cast = &take.state.locked().cast;
        play.of.map_or_else(|| Some(cast.made_up_handle()), |label| cast.handles.get(&label).cloned())
    };
    let Some(handle) = handle else { return Ok(None) };
    let player = match &role.actor {
        Some(actor) => take.session(Some(actor), step).await?,
        None => session.clone(),
    };
    // A role that was given no labels still needs a marker and a key of its own.
    let (key, spare) = (play.key.or(play.marker), Label::MAX - step.number as Label);
    let mut variables = Map::from_iter([
        ("marker".to_owned(), marker_text(take, play.marker.unwrap_or(spare)).into()),
        ("key".to_owned(), format!("key-{}-{}", take.nonce, key.unwrap_or(spare)).into()),
        ("handle".to_owned(), handle),
        ("cursor".to_owned(), Value::Null),
    ]);

    let (start, mut seen, mut pages) = (take.state.locked().cast.tick(), BTreeMap::new(), 0);
    let observed = loop {
        let observed = perform(take, &player, role, &variables, step.drop).await?;
        let part = role.items.as_ref().filter(|_| observed.answered == Answered::Done);
        let part = part.map(|path| expect::select(path, &observed.subject)).transpose().map_err(doubt)?;
        let text = part.map_or_else(|| observed.own().to_string(), |items| json!(items).to_string());
        markers_in(take, &text).into_iter().for_each(|label| *seen.entry(label).or_default() += 1);
        if role.items.is_some() {
            observed.entry.iter().for_each(|entry| hear(take, &player.actor.name, entry));
        }
        let next = role.next.as_ref().and_then(|path| expect::first(path, &observed.subject).ok()?);
        let Some(cursor) = next.filter(|next| !next.is_null() && next != "" && next != false) else {
            break observed;
        };
        pages += 1;
        if pages >= MAX_PAGES || variables.insert("cursor".into(), cursor.clone()) == Some(cursor) {
            return Err(doubt(format!("the pages of `{}` do not end; see its `next`", play.role)));
        }
    };

    let fate = fate(contract, role, &observed);
    let handle = role.handle.as_ref().and_then(|path| expect::first(path, &observed.subject).ok()?);
    let handle = handle.filter(|handle| fate == Fate::Done && !handle.is_null());
    let cast = &mut take.state.locked().cast;
    if let Some((label, handle)) = play.marker.zip(handle.clone()) {
        cast.handles.entry(label).or_insert(handle);
    }
    let (&Play { role, marker, of, .. }, end) = (play, cast.tick());
    let (actor, summary, step) = (session.actor.name.clone(), observed.summary.clone(), step.number);
    let op = Op { actor, role, marker, key, of, start, end, fate, seen, handle, summary, step };
    cast.history.ops.push(op);
    let answered = if fate == Fate::Refused { Answered::Refused } else { observed.answered };
    Ok(Some(Observed { answered, ..observed }))
}

async fn perform(
    take: &Take<'_>,
    session: &Session,
    role: &Role,
    variables: &Map<String, Value>,
    loses_reply: bool,
) -> Result<Observed, Halt> {
    let actor = &session.actor.name;
    let lost = || Observed::silent(&"no reply, which was dropped on purpose");
    if let Some(http) = &role.http {
        let observed = take.http(actor, http, variables).await?;
        return Ok(if loses_reply { lost() } else { observed });
    }
    let is_first_page = variables.get("cursor").is_none_or(Value::is_null);
    let arguments = role.with.iter().filter(|(_, value)| !is_first_page || *value != "${cursor}");
    let arguments: Value = arguments.map(|(name, value)| (name, value.clone())).collect();
    let (method, params) = match &role.read {
        Some(uri) => ("resources/read", json!({ "uri": uri })),
        None => ("tools/call", json!({ "name": role.call, "arguments": arguments })),
    };
    let pending =
        Pending::send(session, session.request(method, take.expand_with(actor, &params, variables)?));
    if loses_reply {
        pending.lose_reply().await;
        return Ok(lost());
    }
    take.finish(&pending, true).await
}

fn fate(contract: &Contract, role: &Role, observed: &Observed) -> Fate {
    let refuses = |assertions: &Map<String, Value>| {
        !assertions.is_empty() && expect::all_hold(&assertions.clone().into(), &observed.subject)
    };
    match observed.answered {
        Answered::Silent | Answered::TurnedAway => Fate::Unknown,
        Answered::Done if !refuses(&role.refused_when) && !refuses(&contract.refused_when) => Fate::Done,
        _ => Fate::Refused,
    }
}

fn hear(take: &Take<'_>, actor: &str, entry: &Entry) {
    let Some(text) = entry.frame().map(|frame| frame.text()) else { return };
    let labels = BTreeSet::from_iter(markers_in(take, &text));
    let excerpt = crate::report::text::shown(&text, &take.stage.server.settings.secrets);
    let heard = labels.into_iter().map(|marker| Heard { actor: actor.into(), marker, text: excerpt.clone() });
    take.state.locked().cast.history.heard.extend(heard);
}

/// Notes the markers in what each actor was sent unasked.
pub fn overhear(take: &Take<'_>) {
    if take.scenario.contract.as_ref().is_none_or(|contract| contract.promises.isolation.is_none()) {
        return;
    }
    let sessions: Vec<Session> = take.state.locked().sessions.values().cloned().collect();
    for session in &sessions {
        // On a pipe that several actors share, a notification is addressed to none of them.
        let shares_pipe = session.transport() == Transport::Stdio
            && sessions.iter().filter(|other| other.link().id == session.link().id).count() > 1;
        let entries = session.link().inbox.since(take.beginning);
        entries.iter().filter(|_| !shares_pipe).for_each(|entry| hear(take, &session.actor.name, entry));
    }
}

/// Applies a promise, or one rule of it, to what has been played.
pub async fn judge(take: &Take<'_>, id: &str) -> Result<(), Halt> {
    let contract = contract_of(take)?;
    if id.starts_with("isolation") {
        tokio::time::sleep(crate::checks::GRACE).await;
        overhear(take);
    }
    let state = &mut *take.state.locked();
    let (history, mut is_tried) = (&state.cast.history, false);
    for rule in promises::named(contract, id) {
        let Some(ruling) = (rule.check)(history, &contract.promises) else { continue };
        let outcome = ruling.map_err(|anomaly| Halt::Fail(violation(take, contract, &anomaly)));
        state.tally.add((take.stage.revision, take.stage.transport(), rule.id), outcome);
        is_tried = true;
    }
    let untried = || doubt(format!("the steps did not put `{id}` to the test{}", first_mishap(history)));
    is_tried.then_some(()).ok_or_else(untried)
}

/// The first reply that a correct role would not have got, for a message.
pub fn first_mishap(history: &History) -> String {
    let is_bound_to_fail =
        |op: &Op| matches!(op.role, RoleName::BadWrite | RoleName::BadDryRun | RoleName::FailingSpend);
    let mishap = history.ops.iter().find(|op| op.is_done() == is_bound_to_fail(op)).or(history.ops.last());
    mishap.map(|op| format!("; `{}` gave {}", op.role, op.summary)).unwrap_or_default()
}

fn violation(take: &Take<'_>, contract: &Contract, anomaly: &Anomaly<'_>) -> Violation {
    let frames = |op: &&Op| take.stage.recorder.evidence(Origin::Line(op.step));
    let is_message =
        |entry: &std::sync::Arc<Entry>| entry.sequence > take.beginning && entry.frame().is_some();
    let mut evidence: Vec<_> = anomaly.witness.iter().flat_map(frames).filter(is_message).collect();
    evidence.sort_by_key(|entry| entry.sequence);
    let is_outside = |op: &&&Op| contract.role(op.role).is_some_and(|role| role.http.is_some());
    let outside = anomaly.witness.iter().filter(is_outside).map(|op| format!("{op} gave {}", op.summary));
    let violation = Violation::new(anomaly.expected, anomaly.actual.clone());
    Violation { evidence, notes: outside.collect(), subject: contract.name.clone(), ..violation }
}
