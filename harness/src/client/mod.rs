//! `mcprove client`: a client's conformance, judged by the wire, by what it prints and by how it exits.

pub mod cases;
mod judgement;
pub mod program;
pub mod script;
mod scripted;

use std::sync::Arc;

use futures_util::future::try_join_all;
use serde_json::Value;
use tokio::sync::Semaphore;

use self::{
    program::{End, Program, Ran, Watch},
    script::{Script, Wanted},
    scripted::Scripted,
};
use crate::{
    Error, catalogue, complaint,
    monitor::{Halt, Tally},
    report::{Outcome, Report, Scope, Verdict, text::shown},
    serving::Host,
    target::Settings,
    transcript::Recorder,
    wire::{Revision, Side, keys, message::items},
};

/// Enough to show what the client was told last.
const EVIDENCE: usize = 6;

/// The built-in cases whose ids start with one of `prefixes`, or all of them.
pub fn built_in(prefixes: &[String]) -> Result<Vec<Script>, Error> {
    let matches = |case: &cases::Case, prefix: &String| case.id.starts_with(prefix);
    if let Some(unknown) =
        prefixes.iter().find(|prefix| cases::all().iter().all(|case| !matches(case, prefix)))
    {
        cases::named(unknown)?;
    }
    let chosen = cases::all()
        .iter()
        .filter(|case| prefixes.is_empty() || prefixes.iter().any(|prefix| matches(case, prefix)));
    chosen.map(cases::Case::script).collect()
}

/// A host that plays one script to any client, in the revision that the client asks for unless one is named.
pub fn host_for(script: &Script, settings: &Settings) -> Arc<Host> {
    let revision = settings.revisions.first().or(script.revisions.first()).copied();
    Host::new(Scripted::new(script, revision), Recorder::new(&[Side::Client], settings.transcript.clone()))
}

struct Suite<'a> {
    program: &'a dyn Program,
    settings: &'a Settings,
    turns: Semaphore,
}

/// One run of the client.
struct Played {
    ran: Ran,
    server: Arc<Scripted>,
    recorder: Recorder,
}

/// Runs each script in the newest legacy revision that the client offers and in the modern one, if it speaks them.
pub async fn judge(
    program: &dyn Program,
    scripts: &[Script],
    name: Option<&str>,
    settings: &Settings,
) -> Result<Report, Error> {
    let cores = std::thread::available_parallelism().map_or(2, usize::from);
    let suite = Suite { program, settings, turns: Semaphore::new(settings.jobs.unwrap_or(cores)) };
    let plain = suite.plain_cases().await?;
    let own_name = plain.iter().find_map(|(_, played)| played.client_name());
    let target = shown(name.or(own_name.as_deref()).unwrap_or("client"), &settings.secrets);
    let (scope, transport) = (Scope { target: &target, secrets: &settings.secrets }, program.transport());

    let (mut report, mut wire) = (Report::default(), Tally::default());
    let applies = |script: &Script, revision| {
        catalogue::rule(script.id()).is_some_and(|rule| rule.applies(revision, transport))
            && (script.revisions.is_empty() || script.revisions.contains(&revision))
            && (script.transports.is_empty() || script.transports.contains(&transport))
            && settings.shard.owns(&script.name)
    };
    let runs = plain.iter().flat_map(|(revision, plain)| {
        scripts
            .iter()
            .filter(|script| applies(script, *revision))
            .map(move |script| (script, *revision, &plain.ran))
    });
    // The cases in which a client may wait out a timeout go first, so that the others run meanwhile.
    let (quick, slow): (Vec<_>, Vec<_>) =
        runs.partition(|(script, ..)| script.demands().outcome == Wanted::Ok);
    let judged = slow.into_iter().chain(quick).map(async |(script, revision, plain)| {
        let played = suite.play(script, Some(revision), Some(plain)).await?;
        Ok::<_, Error>((
            played.verdict(&scope, script, (revision, transport), plain),
            played.recorder.close(),
        ))
    });
    for (verdict, tally) in try_join_all(judged).await? {
        report.results.push(verdict);
        wire.absorb(tally);
    }
    excuse_consequences(&mut report.results);
    plain.iter().for_each(|(_, played)| wire.absorb(played.recorder.close()));
    // A probe of another era is judged only if that era is spoken.
    wire.0.retain(|(revision, ..), _| plain.iter().any(|(spoken, _)| spoken == revision));
    report.add_tally(&scope, wire, |_, _| Vec::new());
    Ok(report.finished("client", settings.shard))
}

/// A client that cannot read a stream at all fails one case, not every spelling of a stream.
fn excuse_consequences(results: &mut [Verdict]) {
    let failed = results.iter().filter(|verdict| verdict.outcome == Outcome::Fail);
    let failed: Vec<(String, Revision)> =
        failed.map(|verdict| (verdict.id.clone(), verdict.revision)).collect();
    for verdict in results {
        let needed = cases::named(&verdict.id).ok().and_then(|case| case.needs.clone());
        if let Some(needed) = needed.filter(|needed| failed.contains(&(needed.clone(), verdict.revision))) {
            verdict.skip(format!("see {needed}"));
        }
    }
}

impl Suite<'_> {
    /// The revisions in which the client works at all, with its run in each.
    async fn plain_cases(&self) -> Result<Vec<(Revision, Played)>, Error> {
        let (plain, named) = (Script::default(), &self.settings.revisions);
        let eras = [Revision::MODERN, Revision::NEWEST_LEGACY];
        let tried = if named.is_empty() { &eras[..] } else { named };
        let mut runs = try_join_all(tried.iter().map(async |revision| {
            let played = self.play(&plain, Some(*revision), None).await?;
            match played.offer().filter(|offer| named.is_empty() && !revision.is_modern() && offer < revision)
            {
                Some(offer) => Ok::<_, Error>((offer, self.play(&plain, Some(offer), None).await?)),
                None => Ok((*revision, played)),
            }
        }))
        .await?;
        let works = |(_, played): &(Revision, Played)| played.ran.output.contains(&played.server.marker);
        if let Some((_, last)) = runs.last().filter(|_| !runs.iter().any(works)) {
            let (end, words) = (last.ran.end, shown(last.ran.last_words(), &self.settings.secrets));
            let task = "the client has to connect, list tools, call the first and print its result";
            return Err(Error::new(format!("{task}, but with a plain server {end}, and printed: {words}")));
        }
        runs.retain(works);
        Ok(runs)
    }

    async fn play(
        &self,
        script: &Script,
        revision: Option<Revision>,
        plain: Option<&Ran>,
    ) -> Result<Played, Error> {
        let (turn, settings) = (self.turns.acquire().await, self.settings);
        (settings.progress)(&shown(&script.name, &settings.secrets));
        let (server, recorder) =
            (Scripted::new(script, revision), Recorder::new(&[Side::Client], settings.transcript.clone()));
        let lingers = plain.filter(|plain| !matches!(plain.end, End::Exited(_)));
        let is_finished = |output: &str| {
            lingers.is_some_and(|plain| {
                output.contains(&server.marker) || complaint::count(output) > plain.complaints()
            })
        };
        let watch = Watch {
            start_timeout: settings.start_timeout,
            timeout: settings.timeout,
            expected_messages: 0,
            is_finished: &is_finished,
            stderr: script.serves().find_map(|serve| serve.stderr.as_deref()),
        };
        let ran =
            program::run(self.program, &Host::new(server.clone(), recorder.clone()), &watch, turn).await?;
        Ok(Played { ran, server, recorder })
    }
}

impl Played {
    fn first_param(&self, find: impl Fn(&Value) -> Option<&Value>) -> Option<Value> {
        items(&self.server.log()["requests"])
            .iter()
            .find_map(|request| find(&request["message"]["params"]).cloned())
    }

    fn offer(&self) -> Option<Revision> {
        Revision::of(&self.first_param(|params| params.get("protocolVersion"))?)
    }

    fn client_name(&self) -> Option<String> {
        let info =
            self.first_param(|params| params.get("clientInfo").or(params["_meta"].get(keys::CLIENT_INFO)))?;
        info["name"].as_str().map(Into::into)
    }

    fn verdict(
        &self,
        scope: &Scope<'_>,
        script: &Script,
        (revision, transport): (Revision, crate::transport::Transport),
        plain: &Ran,
    ) -> Verdict {
        let judged =
            judgement::judge(&script.demands(), &self.ran, plain, &self.server.marker, self.server.log());
        let level = judged.as_ref().err().and_then(|(_, level)| *level);
        let outcome = judged.map_err(|(mut halt, _)| {
            if let Halt::Fail(violation) = &mut halt {
                let telling: Vec<_> =
                    self.recorder.kept().into_iter().filter(|entry| entry.is_telling()).collect();
                violation.evidence = telling[telling.len().saturating_sub(EVIDENCE)..].to_vec();
            }
            halt
        });
        let mut verdict = scope.verdict((revision, transport, script.id()), outcome);
        verdict.level = level.unwrap_or(verdict.level);
        verdict.subject = script.finding.is_none().then(|| scope.shown(&script.name));
        match (verdict.outcome, &script.file, cases::named(&verdict.id)) {
            (Outcome::Fail, Some(file), _) => Verdict { replay: Some(file.clone()), ..verdict },
            (Outcome::Fail, _, Ok(case)) => verdict.replayed_by_script(case.document()),
            _ => verdict,
        }
    }
}
