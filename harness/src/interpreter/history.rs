//! Plays a contract's roles within a scenario, and records their history for the checkers.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;
use mcprove_core::catalogue::Family;
use mcprove_core::error::Error;
use mcprove_core::ledger::Ledger;
use mcprove_core::promises;
use mcprove_core::promises::history::{Anomaly, Completion, History, Label, Op, SeenMarker};
use mcprove_core::script::{Contract, Play, PromiseName, Role, RoleName, Save, Step, expect};
use mcprove_core::transcript::{Entry, Origin};
use mcprove_core::violation::{CheckResult, NotPassed, Violation, inconclusive, skip};
use mcprove_core::wire::{Frame, headers};
use mcprove_net::session::{GRACE, Session};
use mcprove_net::transport::{Outgoing, Retry};
use serde_json::{Map, Value, json};

use super::actors::Actors;
use super::listener::Listener;
use super::messages::SentMessage;
use super::outside::http_request;
use super::variables::Variables;
use crate::observed::{Observed, StepResult};

const MAX_PAGES: usize = 1_000;

pub struct HistoryRecorder<'a> {
    contract: &'a Contract,
    variables: &'a Variables<'a>,
    actors: &'a Actors<'a>,
    listener: &'a Listener,
    pub history: RefCell<History>,
    /// Ticks at each start and end.
    clock: Cell<u64>,
    handles: RefCell<BTreeMap<Label, Value>>,
    versions: RefCell<BTreeMap<Label, Value>>,
}

impl<'a> HistoryRecorder<'a> {
    pub fn new(
        contract: &'a Contract,
        variables: &'a Variables<'a>,
        actors: &'a Actors<'a>,
        listener: &'a Listener,
    ) -> Self {
        Self {
            contract,
            variables,
            actors,
            listener,
            history: RefCell::default(),
            clock: Cell::new(0),
            handles: RefCell::default(),
            versions: RefCell::default(),
        }
    }

    fn tick(&self) -> u64 {
        self.clock.set(self.clock.get() + 1);
        self.clock.get()
    }

    pub fn note_restart(&self) {
        self.history.borrow_mut().restarts.push(self.tick());
    }

    /// Only small letters and digits, so that it survives as a name, a slug or a search term.
    fn marker_text(&self, label: Label) -> String {
        format!("mp{}m{label}x", self.variables.nonce)
    }

    fn markers_in(&self, text: &str) -> Vec<Label> {
        let prefix = format!("mp{}m", self.variables.nonce);
        text.to_ascii_lowercase()
            .split(&prefix)
            .skip(1)
            .filter_map(|rest| rest.split_once('x')?.0.parse().ok())
            .collect()
    }

    /// The handle that came with a marker. With no marker, one of the server's own kind that names nothing.
    fn handle_of(&self, marker: Option<Label>) -> Option<Value> {
        let handles = self.handles.borrow();
        match (marker, handles.values().next()) {
            (Some(label), _) => handles.get(&label).cloned(),
            (None, Some(Value::Number(_))) => Some(987_654_321.into()),
            (None, _) => Some("00000000-0000-4000-8000-000000000000".into()),
        }
    }

    fn find(&self, save: &Save, observed: &Observed) -> Option<Value> {
        save.find(&observed.subject, &|name| self.variables.of("").variable(name)).ok()?
    }

    /// Runs the `setup` role for the actors of the scenario's steps.
    pub async fn set_up(&self) -> CheckResult {
        let scenario = self.variables.scenario;
        let actors: BTreeSet<&str> = scenario
            .all_steps()
            .filter_map(Step::actor)
            .map(|named| scenario.actor_or_default(named))
            .collect();
        for role in &self.contract.roles.setup {
            for actor in actors.iter().take(if role.shared { 1 } else { usize::MAX }) {
                let session = self.actors.session(role.actor.as_deref().or(Some(actor)), 0).await?;
                let observed = self.perform(&session, role, &Map::new(), &Outgoing::default(), false).await?;
                if self.completion(role, &observed) != Completion::Done {
                    return Err(inconclusive(format!("the role `setup` failed: {}", observed.summary)));
                }
                for (name, save) in &role.save {
                    let path = save.path();
                    let missing = || {
                        inconclusive(format!("the role `setup` gave nothing at {path}: {}", observed.summary))
                    };
                    let value = self.find(save, &observed).ok_or_else(missing)?;
                    self.variables.save(if role.shared { None } else { Some(actor) }, name, value);
                }
            }
        }
        if self.contract.promises.isolation.is_some() {
            // A notification can only leak to an actor who is there already.
            for actor in actors {
                self.actors.session(Some(actor), 0).await?;
            }
        }
        Ok(())
    }

    /// `None` if the handle that it needs was never given out.
    pub async fn play(
        &self,
        session: &Session,
        play: &Play,
        step: &Step,
    ) -> Result<Option<Observed>, NotPassed> {
        let role = self
            .contract
            .role(play.role)
            .ok_or_else(|| inconclusive(format!("there is no role `{}`", play.role)))?;
        let Some(handle) = self.handle_of(play.of) else { return Ok(None) };
        let player = match &role.actor {
            Some(actor) => self.actors.session(Some(actor), step.number).await?,
            None => session.clone(),
        };
        // A role that was given no labels still needs a marker and a key of its own.
        let spare = Label::MAX - step.number as Label;
        let key = play.key.or(play.marker);
        let mut role_variables = Map::from_iter([
            ("marker".to_owned(), self.marker_text(play.marker.unwrap_or(spare)).into()),
            ("key".to_owned(), format!("key-{}-{}", self.variables.nonce, key.unwrap_or(spare)).into()),
            ("handle".to_owned(), handle),
            ("cursor".to_owned(), Value::Null),
        ]);
        if let Some(version) = play.of.and_then(|of| self.versions.borrow().get(&of).cloned()) {
            role_variables.insert("version".to_owned(), version);
        }
        // A budget may be a rate limit, and waiting would refill it.
        let retry = if matches!(play.role, RoleName::Spend | RoleName::FailingSpend) {
            Retry::Never
        } else {
            Retry::Always
        };
        let mut manner = Outgoing { retry, ..Outgoing::default() };
        if let Some(owner) = &play.in_session_of {
            let id = self.actors.session(Some(owner), step.number).await?.link().session_id();
            let Some(id) = id.filter(|id| Some(id) != player.link().session_id().as_ref()) else {
                return skip("the server gives each client no session id of its own");
            };
            manner = manner.header(headers::SESSION_ID, id);
        }
        let start = self.tick();
        let mut seen = BTreeMap::new();
        let mut pages = 0;
        let observed = loop {
            let observed = self.perform(&player, role, &role_variables, &manner, step.drop).await?;
            self.count_markers(&player, role, &observed, &mut seen)?;
            let next = role.next.as_ref().and_then(|path| expect::first(path, &observed.subject).ok()?);
            let Some(cursor) = next.filter(|next| !next.is_null() && next != "" && next != false) else {
                break observed;
            };
            pages += 1;
            if pages >= MAX_PAGES || role_variables.insert("cursor".into(), cursor.clone()) == Some(cursor) {
                return Err(inconclusive(format!("the pages of `{}` do not end; see its `next`", play.role)));
            }
        };
        let is_in_foreign_session = play.in_session_of.is_some();
        let is_shut_out = is_in_foreign_session && observed.subject["http"]["status"] == 401;
        let completion = if is_shut_out { Completion::Refused } else { self.completion(role, &observed) };
        let version = role.version.as_ref().and_then(|save| self.find(save, &observed));
        if let Some((label, version)) = play.marker.zip(version) {
            self.versions.borrow_mut().insert(label, version);
        }
        let handle = role.handle.as_ref().and_then(|save| self.find(save, &observed));
        let handle = handle.filter(|handle| completion == Completion::Done && !handle.is_null());
        if let Some((label, handle)) = play.marker.zip(handle.clone()) {
            self.handles.borrow_mut().entry(label).or_insert(handle);
        }
        self.history.borrow_mut().ops.push(Op {
            actor: session.actor.name.clone(),
            role: play.role,
            marker: play.marker,
            key,
            of: play.of,
            is_in_foreign_session,
            start,
            end: self.tick(),
            completion,
            seen,
            handle,
            summary: observed.summary.clone(),
            step: step.number,
        });
        let result = if completion == Completion::Refused { StepResult::Refused } else { observed.result };
        Ok(Some(Observed { result, ..observed }))
    }

    fn count_markers(
        &self,
        player: &Session,
        role: &Role,
        observed: &Observed,
        seen: &mut BTreeMap<Label, u32>,
    ) -> Result<(), Error> {
        let counted = match &role.items {
            Some(path) if observed.result == StepResult::Done => {
                json!(expect::select(path, &observed.subject)?)
            }
            _ => observed.own(),
        };
        for label in self.markers_in(&counted.to_string()) {
            *seen.entry(label).or_default() += 1;
        }
        // A marker outside the items may still be a leak.
        if let (Some(_), Some(entry)) = (&role.items, &observed.entry) {
            self.record_markers(&player.actor.name, entry);
        }
        Ok(())
    }

    /// `manner` has the headers and the retries for the request.
    async fn perform(
        &self,
        session: &Session,
        role: &Role,
        role_variables: &Map<String, Value>,
        manner: &Outgoing,
        loses_reply: bool,
    ) -> Result<Observed, NotPassed> {
        let lost = || Observed::silent(&"no reply, which was dropped on purpose");
        if let Some(request) = &role.http {
            let expander = self
                .variables
                .of(request.actor.as_deref().unwrap_or(&session.actor.name))
                .with(role_variables);
            let observed = http_request(self.variables, &expander, request).await?;
            return Ok(if loses_reply { lost() } else { observed });
        }
        let is_first_page = role_variables.get("cursor").is_none_or(Value::is_null);
        let mut arguments = role.with.clone();
        arguments.retain(|_, value| !is_first_page || *value != "${cursor}");
        let (method, params) = match &role.read {
            Some(uri) => ("resources/read", json!({ "uri": uri })),
            None => ("tools/call", json!({ "name": role.call, "arguments": arguments })),
        };
        let params = self.variables.of(&session.actor.name).with(role_variables).value(&params)?;
        let sent = SentMessage::send(
            session,
            Outgoing { frame: session.request(method, params).frame, ..manner.clone() },
        );
        if loses_reply {
            sent.lose_reply().await;
            return Ok(lost());
        }
        sent.finish(self.listener, true).await
    }

    fn completion(&self, role: &Role, observed: &Observed) -> Completion {
        let holds = |assertions: &Map<String, Value>| {
            !assertions.is_empty() && expect::all_hold(&assertions.clone().into(), &observed.subject)
        };
        match observed.result {
            StepResult::Silent | StepResult::TurnedAway => Completion::Unknown,
            _ if holds(&role.refused_when) || holds(&self.contract.refused_when) => Completion::Refused,
            StepResult::Refused if observed.is_internal_error => Completion::Unknown,
            StepResult::Refused => Completion::Refused,
            StepResult::Done => Completion::Done,
        }
    }

    fn record_markers(&self, actor: &str, entry: &Entry) {
        let Some(text) = entry.frame().map(Frame::text) else { return };
        for marker in BTreeSet::from_iter(self.markers_in(&text)) {
            let seen =
                SeenMarker { actor: actor.into(), marker, text: self.variables.engine.sanitize(&text) };
            self.history.borrow_mut().unprompted.push(seen);
        }
    }

    /// Notes the markers in what each actor was sent unasked.
    pub fn record_notifications(&self) {
        if self.contract.promises.isolation.is_none() {
            return;
        }
        let sessions = self.actors.open_sessions();
        for session in &sessions {
            // On a pipe that several actors share, a notification is addressed to none of them.
            if sessions.iter().filter(|other| other.link().id == session.link().id).count() == 1 {
                for entry in session.link().inbox.since(self.listener.beginning) {
                    self.record_markers(&session.actor.name, &entry);
                }
            }
        }
    }

    /// Applies a promise, or one rule of it, to what has been played.
    pub async fn judge(&self, name: PromiseName, ledger: &Ledger) -> CheckResult {
        if promises::named(self.contract, name).any(|rule| rule.id.family() == Family::Isolation) {
            tokio::time::sleep(GRACE).await;
            self.record_notifications();
        }
        let was_renewed =
            join_all(self.actors.open_sessions().iter().map(Session::was_renewed)).await.contains(&true);
        let history = self.history.borrow();
        let mut is_tried = false;
        for rule in promises::named(self.contract, name) {
            let Some(result) = (rule.check)(&history, &self.contract.promises) else { continue };
            if result.is_err() && was_renewed {
                return Err(inconclusive(
                    "the server ended a session meanwhile, and data may belong to one session",
                ));
            }
            ledger.observe(
                self.variables.engine.key(rule.id),
                result.map_err(|anomaly| self.violation(&anomaly).into()),
            );
            is_tried = true;
        }
        if is_tried {
            return Ok(());
        }
        Err(inconclusive(format!(
            "the steps did not put `{name}` to the test{}",
            history.first_unexpected_reply()
        )))
    }

    fn violation(&self, anomaly: &Anomaly<'_>) -> Violation {
        let mut violation = Violation::new(anomaly.expected, &anomaly.actual);
        violation.subject.clone_from(&self.contract.name);
        for op in &anomaly.witness {
            let entries = self.variables.engine.recorder().evidence(Origin::Step(op.step)).into_iter();
            violation.evidence.extend(
                entries.filter(|entry| entry.sequence > self.listener.beginning && entry.frame().is_some()),
            );
            if self.contract.role(op.role).is_some_and(|role| role.http.is_some()) {
                violation.notes.push(format!("{op} gave {}", op.summary));
            }
        }
        violation.evidence.sort_by_key(|entry| entry.sequence);
        violation
    }
}
