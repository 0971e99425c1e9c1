//! `mcprove verify` with no contract: finds out what the tools do, and then tries the `state.` rules.

mod confirming;
mod playing;
pub(super) mod survey;
mod tally;

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use fastrand::Rng;
use mcprove_core::catalogue::RuleId;
use mcprove_core::error::Error;
use mcprove_core::report::{Command, Report, Stats};
use mcprove_core::seconds::LONGEST_TIME;
use mcprove_core::state::experiments::{self, Conditions, Experiment};
use mcprove_net::settings::Settings;
use mcprove_net::target::Target;
use playing::{Played, play};
use survey::Survey;
use tally::Tally;
use tokio::time::Instant;

use crate::driver::{Revisions, RunPlan, run_driver};
use crate::engine::{Engine, Task};

/// The most that a run takes if it is given no time.
const DEFAULT_TIME: Duration = Duration::from_secs(60);
const DEFAULT_ROUNDS: u64 = 2;
/// How often calls are overlapped in one experiment, where that costs no start.
const OVERLAPS_IN_A_ROW: u32 = 3;
const RANDOM_OVERLAPS: usize = 20;

#[derive(Clone, Debug)]
pub struct StateSearch {
    pub seed: u64,
    /// Goes on until this much time is used, and no longer.
    pub time: Option<Duration>,
    /// Ends after this many rounds, however long they take. The first tries every rule, and the others races.
    pub rounds: Option<u64>,
    /// The previous release, to compare with in place of the other rules.
    pub against: Option<String>,
}

pub fn verify_state<'a>(
    search: &'a StateSearch,
    target: &'a Target,
    settings: &'a Settings,
) -> Task<'a, Report> {
    Box::pin(async move {
        if !settings.permissions.allows_some_write() {
            return Err(Error::Usage("verify calls tools that write: add --allow-writes, best with the server on ${scratch}, or name a contract".into()));
        }
        let start = Instant::now();
        let revisions = if settings.revisions.len() > 1 { Revisions::Each } else { Revisions::Newest };
        let plan = RunPlan { names_left_alone: true, ..RunPlan::new(Command::Verify, revisions) };
        let tables = RefCell::new(Report::default());
        let drive = async |engine: &Engine| {
            let time =
                search.time.unwrap_or(if search.rounds.is_some() { LONGEST_TIME } else { DEFAULT_TIME })
                    / settings.revisions.len().max(1) as u32;
            let mut run = StateRun::start(engine, search, time).await?;
            let ending = run.try_all().await;
            tables.borrow_mut().absorb(run.tally.conclude(engine, &run.survey, search.against.is_some()));
            ending
        };
        let mut report = run_driver(plan, target, settings, drive).await?;
        report.absorb(tables.into_inner());
        report.seed = Some(search.seed);
        report.stats = report.stats.map(|stats| Stats { seconds: start.elapsed().as_secs_f64(), ..stats });
        Ok(report)
    })
}

/// The work in one revision.
struct StateRun<'a> {
    engine: &'a Engine,
    search: &'a StateSearch,
    survey: Survey,
    tally: Tally,
    deadline: Instant,
    last_reset: Instant,
}

/// The rules take turns, so that each gets its share of a short run. Races get two turns more.
fn interleaved(experiments: Vec<Experiment>) -> Vec<Experiment> {
    let mut by_rule: BTreeMap<RuleId, VecDeque<Experiment>> = BTreeMap::new();
    for experiment in experiments {
        by_rule.entry(experiment.rule).or_default().push_back(experiment);
    }
    let turns: Vec<RuleId> =
        [RuleId::StateSerializable; 2].into_iter().chain(by_rule.keys().copied()).collect();
    let mut all = Vec::new();
    while by_rule.values().any(|left| !left.is_empty()) {
        all.extend(turns.iter().filter_map(|rule| by_rule.get_mut(rule)?.pop_front()));
    }
    all
}

impl<'a> StateRun<'a> {
    async fn start(engine: &'a Engine, search: &'a StateSearch, time: Duration) -> Result<Self, Error> {
        let deadline = Instant::now() + time;
        engine.session().await?;
        let survey = match &search.against {
            // Arguments come from the old release, since the new one may have stopped taking them.
            Some(against) => {
                engine.with_previous_release(against, async |old| Survey::take(old, time / 2).await).await??
            }
            None => Survey::take(engine, time / 2).await?,
        };
        // However long the survey took, there is time to use it.
        let deadline = deadline.max(Instant::now() + time / 3);
        Ok(Self { engine, search, survey, tally: Tally::default(), deadline, last_reset: Instant::now() })
    }

    async fn try_all(&mut self) -> Result<(), Error> {
        let Survey { operations, readers, read_only, .. } = &self.survey;
        let can_kill = self.survey.can_kill();
        if self.search.against.is_some() {
            let all = experiments::release_comparisons(operations, readers, can_kill);
            return self.try_each(&interleaved(all), true).await;
        }
        let races = experiments::overlaps(operations);
        let others = [
            experiments::refusals(operations, can_kill),
            experiments::sequences(operations, read_only, can_kill),
        ];
        let mut all = interleaved([races.clone(), others.concat()].concat());
        if !self.survey.has_cheap_reset() {
            all.sort_by_key(|experiment| experiment.needs_reset);
        }
        self.try_each(&all, false).await?;
        let mut random = Rng::with_seed(self.search.seed);
        let rounds =
            self.search.rounds.unwrap_or(if self.search.time.is_some() { u64::MAX } else { DEFAULT_ROUNDS });
        for round in 1..rounds {
            let mut more = races.clone();
            more.extend(
                (0..RANDOM_OVERLAPS)
                    .filter_map(|_| experiments::random_overlap(&self.survey.operations, &mut random)),
            );
            random.shuffle(&mut more);
            let runs = self.tally.runs();
            // A reset lets totals be compared too, and overlaps without one come cheaper.
            self.try_each(&more, round % 2 == 1 && (round > 1 || self.survey.has_cheap_reset())).await?;
            // With no reset, all that is written stays in the user's data.
            let goes_on = self.survey.reset.is_some() && self.tally.runs() > runs;
            if !goes_on || Instant::now() >= self.deadline {
                break;
            }
        }
        Ok(())
    }

    async fn try_each(&mut self, all: &[Experiment], resets_each: bool) -> Result<(), Error> {
        // Once a rule has a finding, its further ones wait, since each takes seconds to confirm.
        let mut pending: VecDeque<(&Experiment, bool)> =
            all.iter().map(|experiment| (experiment, false)).collect();
        while let Some((experiment, has_waited)) = pending.pop_front() {
            if !has_waited && self.tally.has_failed(experiment.rule) {
                pending.push_back((experiment, true));
                continue;
            }
            let is_own =
                self.engine.settings().shard.owns(&format!("{} {}", experiment.rule, experiment.subject));
            if !is_own || self.tally.has_found(experiment) {
                continue;
            } else if Instant::now() >= self.deadline {
                self.tally.note_lack_of_time(experiment.rule);
            } else if experiment.needs_reset && self.survey.reset.is_none() && self.search.against.is_none() {
                self.tally.note_lack_of_reset(experiment.rule);
            } else {
                self.try_one(experiment, resets_each || experiment.needs_reset).await?;
            }
        }
        Ok(())
    }

    async fn try_one(&mut self, experiment: &Experiment, resets: bool) -> Result<(), Error> {
        self.engine.show_progress(&format!("{} of {}", experiment.rule, experiment.subject));
        // What earlier runs have left makes reads slow, and pushes new things off a list's first page.
        if !resets && self.last_reset.elapsed() > self.survey.start_time * 8 {
            self.survey.reset_server(self.engine).await?;
            self.last_reset = Instant::now();
        }
        let conditions =
            Conditions { against: self.search.against.clone(), ..self.survey.conditions(resets) };
        let is_race = experiment.rule == RuleId::StateSerializable;
        for _ in 0..if is_race && !resets { OVERLAPS_IN_A_ROW } else { 1 } {
            let (played, calls) = play(self.engine, experiment, &conditions).await;
            self.tally.note_run(experiment, &played, calls);
            match played {
                Played::Passed => continue,
                Played::Untested(_) => {}
                Played::Crashed(violation) => {
                    confirming::report_crash(
                        self.engine,
                        &mut self.tally,
                        experiment,
                        &conditions,
                        *violation,
                    )
                    .await
                }
                Played::Broken(fault) => {
                    confirming::confirm(
                        self.engine,
                        &self.survey,
                        &mut self.tally,
                        experiment,
                        &conditions,
                        *fault,
                    )
                    .await?
                }
            }
            break;
        }
        self.engine.sessions.require_spoken()
    }
}
