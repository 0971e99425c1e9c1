//! `mcprove run`: each scenario in each revision that it applies to.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
};

use futures_util::{StreamExt, stream};

use super::{
    format::{Scenario, ServerOptions},
    snapshots::Snapshots,
    stage::{Stage, UNSPOKEN},
    take::{State, Stop, Take},
};
use crate::{
    Error, catalogue,
    monitor::{Halt, Record, Tally},
    report::{Outcome, Report, Scope, Verdict},
    session::{self, Profile},
    sync::Locked,
    target::{Server, Settings, Target},
    template,
    transcript::Origin,
    typo,
    wire::Revision,
};

const STEPS: &str = "scenario.steps";

/// Which scenarios to run, and how.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// If any are given, a scenario needs one of them.
    pub tags: Vec<String>,
    pub skipped_tags: Vec<String>,
    /// Text that its name or path must hold, in any letter case.
    pub filter: Option<String>,
    pub updates_snapshots: bool,
}

impl Selection {
    fn takes(&self, scenario: &Scenario) -> bool {
        let has_any = |tags: &[String]| {
            tags.iter().any(|tag| scenario.tags.iter().any(|own| own.eq_ignore_ascii_case(tag)))
        };
        let title = format!("{} {}", scenario.name, scenario.spot.file().display()).to_lowercase();
        (self.tags.is_empty() || has_any(&self.tags))
            && !has_any(&self.skipped_tags)
            && self.filter.as_ref().is_none_or(|filter| title.contains(&filter.to_lowercase()))
    }
}

pub async fn run(
    scenarios: &[Scenario],
    selection: &Selection,
    target: &Target,
    settings: &Settings,
) -> Result<Report, Error> {
    let chosen: Vec<&Scenario> = scenarios.iter().filter(|scenario| selection.takes(scenario)).collect();
    if chosen.is_empty() {
        return Err(Error::new("there is no scenario to run"));
    }
    chosen
        .iter()
        .try_for_each(|scenario| require_variables(&scenario.unbound, &scenario.bound_variables(), target))?;
    let snapshots = chosen.iter().map(|scenario| Snapshots::of(scenario, selection.updates_snapshots));
    let snapshots = snapshots.collect::<Result<Vec<_>, _>>()?;
    let server = Arc::new(Server::start(target, settings).await?);
    let report = async {
        let house = House {
            profile: session::detect(&server).await?,
            server: server.clone(),
            unspoken: Mutex::default(),
        };
        let revisions = house.profile.candidates(settings);
        let plays = chosen.iter().zip(&snapshots).filter(|(scenario, _)| settings.shard.owns(&scenario.name));
        let plays = plays.flat_map(|(scenario, snapshots)| {
            revisions.iter().map(move |revision| (*scenario, snapshots.as_ref(), *revision))
        });
        // Only a server that announces itself is known to keep its data in its own scratch folder.
        let jobs = settings.jobs.unwrap_or(if target.ready_file.is_some() { 4 } else { 1 });
        let parts: Vec<_> = stream::iter(plays)
            .map(|(scenario, snapshots, revision)| house.play(scenario, snapshots, revision))
            .buffer_unordered(jobs)
            .collect()
            .await;
        let mut report = Report::conclusive();
        parts.into_iter().try_for_each(|part| part.map(|part| report.absorb(part)))?;
        let unspoken = house.unspoken.locked();
        if revisions.iter().all(|revision| unspoken.contains(revision)) {
            return Err(house.profile.speaks_none(&server));
        }
        report.results.retain(|verdict| !unspoken.contains(&verdict.revision));
        report.absorb(house.profile.ruled_out(&server));
        for revision in unspoken.iter() {
            report.add_spoken(
                &Scope { target: &house.profile.name, secrets: &settings.secrets },
                *revision,
                server.transport(),
                false,
            );
        }
        Ok(report.finished("run", settings.shard))
    };
    let report = report.await;
    server.stop().await;
    report
}

/// Refuses a variable that nothing can supply. Those of a server that announces itself show only once it runs.
pub fn require_variables(
    unbound: &[(String, crate::yaml::Spot)],
    bound: &BTreeSet<&str>,
    target: &Target,
) -> Result<(), Error> {
    unbound.iter().try_for_each(|(name, spot)| match name.strip_prefix("env.") {
        Some(variable) => {
            template::environment(variable, &Default::default()).map(drop).map_err(|why| spot.refusal(&why))
        }
        None if target.ready_file.is_some() => Ok(()),
        None => Err(spot.refusal(&format!(
            "there is no variable `{name}`{}",
            typo::suggestion(name, bound.iter().copied())
        ))),
    })
}

/// A fresh server where that is cheap and sound, and else the running one. `None` if `options` cannot be met.
pub async fn server_for(
    running: &Arc<Server>,
    options: &ServerOptions,
) -> Result<Option<Arc<Server>>, Error> {
    let mut target = running.target.clone();
    if target.is_http() && target.ready_file.is_none() {
        return Ok((*options == ServerOptions::default()).then(|| running.clone()));
    }
    target.command.extend(options.args.iter().cloned());
    target.env.extend(options.env.clone());
    Ok(Some(Arc::new(Server::start(&target, &running.settings).await?)))
}

pub const FIXED_COMMAND: &str =
    "it changes the server's command, which only works on stdio and on the reference server";

struct House {
    server: Arc<Server>,
    profile: Profile,
    unspoken: Mutex<BTreeSet<Revision>>,
}

impl House {
    async fn play(
        &self,
        scenario: &Scenario,
        snapshots: Option<&Snapshots>,
        revision: Revision,
    ) -> Result<Report, Error> {
        let (settings, transport) = (&self.server.settings, self.server.transport());
        let scope = Scope { target: &self.profile.name, secrets: &settings.secrets };
        let mut report = Report::default();
        let is_meant = (scenario.revisions.is_empty() || scenario.revisions.contains(&revision))
            && (scenario.transports.is_empty() || scenario.transports.contains(&transport));
        let server = match is_meant && !self.unspoken.locked().contains(&revision) {
            true => server_for(&self.server, &scenario.server).await?.ok_or(FIXED_COMMAND),
            false => Err("it is not for this revision and transport"),
        };
        let server = match server {
            Ok(server) => server,
            Err(why) => {
                report.results.push(own_verdict(
                    &scope,
                    scenario,
                    (revision, transport),
                    Err(Halt::Skip(why.into())),
                ));
                return Ok(report);
            }
        };
        (settings.progress)(&format!("{revision}: {}", scope.shown(&scenario.name)));
        let stage = Stage::new(server, self.profile.clone(), revision);
        let Played { outcome, state, mut wire, runs } =
            play_until_it_fails(&stage, scenario, snapshots).await;
        wire.absorb(stage.close().await);
        if !Arc::ptr_eq(&stage.server, &self.server) {
            stage.server.stop().await;
        } else if stage.server.is_ours() {
            stage.server.revive().await?;
        }
        if matches!(&outcome, Err(Stop { halt: Halt::Skip(why), .. }) if why == UNSPOKEN) {
            self.unspoken.locked().insert(revision);
        }
        let (spot, outcome) =
            (outcome.as_ref().err().map(|stop| stop.spot.clone()), outcome.map_err(|stop| stop.halt));
        let outcome = outcome.and_then(|()| all_decided(scenario, &state.tally, &wire));
        let own = own_verdict(&scope, scenario, (revision, transport), outcome);
        report.results.push(Verdict { location: spot.and_then(|spot| spot.location()), ..own });
        add_located(&mut report, &scope, scenario, state.tally);
        let of_steps = report.results.len();
        add_located(&mut report, &scope, scenario, wire);
        report.results.extend(state.verified.results);
        for (at, verdict) in report
            .results
            .iter_mut()
            .enumerate()
            .filter(|(_, verdict)| verdict.outcome == Outcome::Fail && verdict.script.is_none())
        {
            let has_ended_runs = at < of_steps || is_sought(scenario, &verdict.id);
            verdict.replay = Some(scenario.spot.file().display().to_string());
            verdict.intermittent |= scenario.repeat.is_some();
            verdict.notes.extend(
                scenario
                    .repeat
                    .filter(|_| has_ended_runs)
                    .map(|most| format!("it showed in run {runs} of up to {most}")),
            );
            verdict.location.iter_mut().for_each(|location| location.text = scope.shown(&location.text));
        }
        Ok(report)
    }
}

/// The last run of a scenario, and what the wire rules found in all of them.
struct Played {
    outcome: Result<(), Stop>,
    state: State,
    wire: Tally,
    runs: u32,
}

/// Whether the scenario is a saved finding of this rule.
fn is_sought(scenario: &Scenario, id: &str) -> bool {
    scenario.finding.as_ref().is_some_and(|finding| finding.id == id)
}

async fn play_until_it_fails(stage: &Stage, scenario: &Scenario, snapshots: Option<&Snapshots>) -> Played {
    let (mut wire, mut runs) = (Tally::default(), 0);
    loop {
        let mut take = Take::new(stage, scenario);
        take.snapshots = snapshots;
        let outcome = take.play().await;
        let state = std::mem::take(&mut *take.state.locked());
        wire.absorb(stage.recorder.take_verdicts());
        runs += 1;
        let has_failed = outcome.is_err()
            || state.tally.violations().next().is_some()
            || wire.violations().any(|((.., id), _)| is_sought(scenario, id));
        if has_failed || runs >= scenario.repeat.unwrap_or(1) {
            return Played { outcome, state, wire, runs };
        }
    }
}

/// A scenario that only runs checks is no pass if they all had nothing to look at.
fn all_decided(scenario: &Scenario, probed: &Tally, wire: &Tally) -> Result<(), Halt> {
    let is_checked = |id: &str| scenario.steps.iter().any(|step| step.check.as_deref() == Some(id));
    let records =
        || probed.0.iter().chain(&wire.0).filter(|((.., id), _)| is_checked(id)).map(|(_, record)| record);
    let is_decided = |record: &Record| record.passed || !record.violations.is_empty();
    if scenario.steps.iter().any(|step| step.check.is_none()) || records().any(is_decided) {
        return Ok(());
    }
    Err(Halt::Skip(
        records()
            .find_map(|record| record.skipped.clone())
            .unwrap_or_else(|| crate::checks::runner::NOTHING_SEEN.into()),
    ))
}

fn own_verdict(
    scope: &Scope<'_>,
    scenario: &Scenario,
    (revision, transport): (Revision, crate::transport::Transport),
    outcome: Result<(), Halt>,
) -> Verdict {
    let (id, subject) = match scenario
        .finding
        .as_ref()
        .and_then(|finding| Some((catalogue::rule(&finding.id)?.id, finding.subject.as_deref())))
    {
        Some(found) => found,
        None => (STEPS, Some(scenario.name.as_str())),
    };
    Verdict {
        subject: subject.map(|subject| scope.name(subject)),
        ..scope.verdict(
            (revision, transport, id),
            outcome.map_err(|halt| match halt {
                // A saved finding is known by its rule and subject.
                Halt::Fail(violation) if scenario.finding.is_some() => {
                    Halt::Fail(crate::monitor::Violation { symptom: Default::default(), ..violation })
                }
                other => other,
            }),
        )
    }
}

/// Each violation points at the step that caused it.
fn add_located(report: &mut Report, scope: &Scope<'_>, scenario: &Scenario, mut tally: Tally) {
    for (key, record) in &mut tally.0 {
        for violation in std::mem::take(&mut record.violations) {
            let step = scenario.all_steps().find(|step| match violation.origin() {
                Origin::Line(number) => step.number == number,
                Origin::Check(_) => step.check.is_some(),
                _ => false,
            });
            let location = step.and_then(|step| step.spot.location());
            report.results.push(Verdict { location, ..scope.verdict(*key, Err(Halt::Fail(violation))) });
            *record = Record::default();
        }
    }
    report.add_tally(scope, tally, |_, _| Vec::new());
}
