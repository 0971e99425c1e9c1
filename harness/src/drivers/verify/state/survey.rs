//! Finds out by experiment which tools create, change and delete what, which reads show it, and how to reset the server.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use mcprove_core::arguments::names::{Verb, has_any, is_marked_read_only, stems};
use mcprove_core::arguments::{Recipe, fresh};
use mcprove_core::catalogue::RuleId;
use mcprove_core::error::Error;
use mcprove_core::script::{ServerAction, Step};
use mcprove_core::state::experiments::{
    Conditions, Effect, Experiment, ExperimentStep, Operation, Reader, reads_for,
};
use mcprove_core::state::roles::{self, ToolRole};
use mcprove_core::state::{Answer, Trace, restarts};
use mcprove_core::violation::NotPassed;
use mcprove_core::wire::List;
use mcprove_net::session::{CallOutcome, Session};
use mcprove_net::transport::Reply;
use serde_json::Value;
use tokio::time::Instant;

use super::playing::{call_timeout, record};
use crate::engine::Engine;
use crate::interpreter::Tracing;
use crate::learning::{Caller, LearningEffort, learn, requires_task};
use crate::triage::minimise::Effort;
use crate::triage::{UnconfirmedFinding, triage};

const MAX_RESOURCES: usize = 6;
const SLOWEST_READ: Duration = Duration::from_millis(1_500);
const ENOUGH_READS: usize = 8;
const CHEAP_START: Duration = Duration::from_millis(200);
/// How long a write is given to show, in seconds, until one has.
const DELAYS: [f64; 3] = [0.25, 1.0, 3.0];
/// A tool that takes this many calls in a row is taken to have no limit.
const HIGHEST_LIMIT: u32 = 12;

#[derive(Default)]
pub struct Survey {
    pub operations: Vec<Operation>,
    pub readers: Vec<Reader>,
    /// The tools that are marked read-only.
    pub read_only: Vec<Reader>,
    /// What takes the server back to its first state, if anything does.
    pub reset: Option<ServerAction>,
    pub start_time: Duration,
    /// Each writing tool with a read that showed its marker when nothing had been read before, and so nothing cached.
    first_sights: Vec<(String, Reader)>,
    /// The seconds that a write takes to show.
    pause: f64,
}

struct SurveyCaller<'a>(&'a Engine);

impl Caller for SurveyCaller<'_> {
    type Error = Error;

    fn session(&self) -> LocalBoxFuture<'_, Result<Session, Error>> {
        Box::pin(self.0.session())
    }

    fn call<'a>(
        &'a self,
        tool: &'a Value,
        arguments: &'a Value,
    ) -> LocalBoxFuture<'a, Result<Option<Reply>, Error>> {
        Box::pin(async move {
            let Self(engine) = self;
            let name = List::Tools.name_of(tool);
            engine.show_progress(&format!("finding arguments for {name}"));
            let mut session = engine.session().await?;
            session.timeout = call_timeout(engine);
            let outcome = session.call(session.tool_call(name, arguments.clone())).await;
            // A server that is busy with a long call is no finding at this short a timeout, so it has to show again.
            if let CallOutcome::Down(outage) = &outcome
                && let NotPassed::Fail(crash) = outage.failure()
            {
                let finding = UnconfirmedFinding::new(
                    RuleId::SurvivesToolCalls,
                    Some(name),
                    crash,
                    vec![Step::call(name, arguments).into()],
                );
                triage(
                    engine,
                    UnconfirmedFinding {
                        is_only_suspected: true,
                        effort: Effort { shrinks: false, ..Effort::BRIEF },
                        ..finding
                    },
                )
                .await;
            }
            Ok(outcome.decisive().ok())
        })
    }
}

impl Survey {
    pub fn take(engine: &Engine, time: Duration) -> LocalBoxFuture<'_, Result<Self, Error>> {
        Box::pin(async move {
            let deadline = Instant::now() + time;
            let mut survey = Self::default();
            let tools = engine.tools().await?;
            let writes = survey.learn_calls(engine, &tools, time / 2).await?;
            if engine.supervisor().is_ours() {
                let is_scratch = engine.context.learned.guard.surroundings.runs_on_scratch;
                survey.reset = Some(if is_scratch { ServerAction::Reset } else { ServerAction::Relaunch });
                let start = Instant::now();
                survey.reset_server(engine).await?;
                survey.start_time = start.elapsed();
            }
            survey.measure_delay(engine, &writes).await;
            let deadline = deadline.max(Instant::now() + time / 2);
            for recipe in writes {
                let tool = tools
                    .iter()
                    .find(|tool| List::Tools.name_of(tool) == recipe.call.tool)
                    .cloned()
                    .unwrap_or_default();
                if Instant::now() < deadline
                    || survey.operations.iter().all(|known| known.effect == Effect::Unseen)
                {
                    survey.add_operation(engine, recipe, tool).await;
                }
            }
            survey.check_relaunch_resets(engine).await;
            survey.find_limits(engine, deadline + time / 4).await;
            Ok(survey)
        })
    }

    /// Whether the server may be killed, which could damage real data.
    pub fn can_kill(&self) -> bool {
        self.reset == Some(ServerAction::Reset)
    }

    pub fn has_cheap_reset(&self) -> bool {
        self.reset.is_some() && self.start_time < CHEAP_START
    }

    pub fn conditions(&self, resets: bool) -> Conditions {
        Conditions { reset: if resets { self.reset } else { None }, pause: self.pause, against: None }
    }

    pub async fn reset_server(&self, engine: &Engine) -> Result<(), Error> {
        match self.reset {
            Some(ServerAction::Reset) => engine.sessions.reset_server().await?,
            Some(_) => {
                engine.sessions.shut_down_server().await;
                engine.supervisor().resume().await?;
            }
            None => {}
        }
        engine.session().await.map(drop)
    }

    /// Keeps the reads, and returns the writes, each tool's plainest call first.
    async fn learn_calls(
        &mut self,
        engine: &Engine,
        tools: &[Value],
        time: Duration,
    ) -> Result<Vec<Recipe>, Error> {
        let is_allowed = |tool: &&Value| engine.settings().permissions.allows(tool) && !requires_task(tool);
        let allowed: Vec<&Value> = tools.iter().filter(is_allowed).collect();
        let session = engine.session().await?;
        let resources = session.list_if_declared(List::Resources).await;
        let learned = &engine.context.learned;
        let effort = LearningEffort { time, varies: true, ..LearningEffort::THOROUGH };
        let tried = Box::pin(learn(&SurveyCaller(engine), &allowed, effort, learned, &engine.ledger)).await?;
        let mut recipes: Vec<Recipe> = tried.keys().filter_map(|tool| learned.recipe(tool)).collect();
        recipes.sort_by_key(|recipe| recipe.call.number);
        recipes.extend(learned.variants());
        let plain: BTreeSet<usize> =
            tried.keys().filter_map(|tool| Some(learned.recipe(tool)?.call.number)).collect();
        let (reads, mut writes): (Vec<Recipe>, Vec<Recipe>) =
            recipes.into_iter().partition(|recipe| recipe.call.verb == Verb::Read);
        let time_of = |read: &Recipe| tried.get(&read.call.tool).map_or(Duration::MAX, |call| call.elapsed);
        let mut times: Vec<Duration> = reads.iter().map(time_of).collect();
        times.sort();
        // Every experiment makes each read several times, so a few slow ones would take the whole run.
        let slowest = times
            .get(ENOUGH_READS)
            .map_or(SLOWEST_READ, |time| SLOWEST_READ.min(*time * 8 + Duration::from_millis(20)));
        let is_quick = |read: &Recipe| {
            time_of(read) < slowest && !has_any(&stems(&read.call.tool), "wait await poll watch listen")
        };
        for read in reads.into_iter().filter(is_quick) {
            let is_marked = allowed
                .iter()
                .any(|tool| List::Tools.name_of(tool) == read.call.tool && is_marked_read_only(tool));
            if is_marked {
                self.read_only.push(Reader::Tool(read.clone().into()));
            }
            self.readers.push(Reader::Tool(read.into()));
        }
        let is_small = |resource: &&Value| {
            resource["size"].as_u64() < Some(1 << 20) && !fresh::is_in(&resource.to_string())
        };
        let uris =
            resources.items().filter(is_small).map(|resource| List::Resources.name_of(resource).to_owned());
        self.readers.extend(uris.take(MAX_RESOURCES).map(Reader::Resource));
        if session.declares("resources") {
            self.readers.push(Reader::ResourceList);
        }
        // If time runs out, it is better to have watched what is marked.
        writes.sort_by_key(|write| {
            (write.calls().all(|call| call.own_labels.is_empty()), !plain.contains(&write.call.number))
        });
        Ok(writes)
    }

    /// Leaves out the reads that show a write late, or makes all reads wait if there are no others.
    async fn measure_delay(&mut self, engine: &Engine, writes: &[Recipe]) {
        let mut calls = Vec::new();
        let has_marker =
            |write: &&Recipe| !write.call.own_labels.is_empty() && write.call.verb != Verb::Remove;
        for (write, twin) in writes.iter().filter(has_marker).take(3).zip(0..) {
            let fitted = write.fitted_to(&calls, None, twin);
            calls.extend(fitted.calls().cloned());
        }
        if calls.is_empty() || self.readers.is_empty() {
            return;
        }
        let experiment = Experiment::survey(calls, &self.readers);
        for delay in DELAYS {
            let tracing = Tracing { snapshots: 1, repeats_after: Some(Duration::from_secs_f64(delay)) };
            let Some(trace) = record(engine, &experiment, &self.conditions(false), tracing).await else {
                return;
            };
            let reads = reads_for(&experiment);
            for (read, answer) in reads.iter().zip(trace.last_snapshot()) {
                let visible =
                    trace.calls().filter(|call| answer.markers().any(|label| call.own.contains(&label)));
                self.first_sights.extend(visible.map(|call| (call.tool().to_owned(), (*read).clone())));
            }
            let late: BTreeSet<&str> =
                roles::late_reads(&trace).into_iter().map(|read| reads[read].name()).collect();
            let is_prompt = |(read, answer): (&&Reader, &Answer)| {
                !late.contains(read.name()) && answer.markers().next().is_some()
            };
            if reads.iter().zip(trace.last_snapshot()).any(is_prompt) {
                return self.readers.retain(|reader| !late.contains(reader.name()));
            } else if !late.is_empty() {
                self.pause = delay * 1.2;
                return;
            }
        }
    }

    /// Plays a recipe under the reads, on a fresh server or after more set-up if it takes that.
    async fn watch(
        &self,
        engine: &Engine,
        recipe: &mut Recipe,
        readers: &[Reader],
    ) -> Option<(Experiment, Trace, bool)> {
        let tracing = Tracing { snapshots: 2, repeats_after: Some(Duration::ZERO) };
        let setups =
            [(recipe.setup.clone(), false), (recipe.setup.clone(), true), (recipe.all_before.clone(), true)];
        for (setup, resets) in setups {
            recipe.setup = setup;
            let experiment = Experiment::survey(recipe.calls().cloned(), readers);
            let trace = record(engine, &experiment, &self.conditions(resets), tracing).await?;
            if trace.calls().all(|call| call.answer.is_done()) {
                return Some((experiment, trace, resets));
            }
        }
        None
    }

    async fn add_operation(&mut self, engine: &Engine, mut recipe: Recipe, tool: Value) {
        engine.show_progress(&format!("watching {}", recipe.call.tool));
        let of_tool = |name: &str| self.operations.iter().find(|known| known.call().tool == name);
        // Another way to call a tool shows where its first way does.
        let readers = match of_tool(&recipe.call.tool) {
            Some(first) if !first.seen_by.is_empty() => self
                .readers
                .iter()
                .filter(|reader| first.seen_by.iter().any(|known| known.name() == reader.name()))
                .cloned()
                .collect(),
            _ => self.readers.clone(),
        };
        let Some((experiment, trace, needs_reset)) = self.watch(engine, &mut recipe, &readers).await else {
            return;
        };
        let ToolRole { effect, reads, logs } = roles::role_of(&trace);
        let all_reads = reads_for(&experiment);
        let of_thing = recipe
            .thing()
            .and_then(|thing| of_tool(&thing.tool))
            .map(|maker| maker.seen_by.clone())
            .unwrap_or_default();
        let is_first_way = of_tool(&recipe.call.tool).is_none();
        let uncached = self
            .first_sights
            .iter()
            .filter(|(tool, _)| is_first_way && *tool == recipe.call.tool)
            .map(|(_, reader)| reader);
        let effect = if effect > Effect::Deletes && uncached.clone().next().is_some() {
            Effect::Creates
        } else {
            effect
        };
        let seen_by = roles::watchers(
            reads.into_iter().map(|read| all_reads[read]).chain(uncached).chain(&of_thing),
            &recipe.call.tool,
        );
        self.operations.push(Operation { recipe, tool, seen_by, effect, limit: None, needs_reset });
        let is_log = |reader: &Reader| logs.iter().any(|log| all_reads[*log].name() == reader.name());
        self.readers.retain(|reader| !is_log(reader));
        for operation in &mut self.operations {
            if !operation.seen_by.iter().all(is_log) {
                operation.seen_by.retain(|reader| !is_log(reader));
            }
        }
    }

    /// A server that is not on `${scratch}` is reset by a relaunch only if it keeps all in memory.
    async fn check_relaunch_resets(&mut self, engine: &Engine) {
        if self.reset != Some(ServerAction::Relaunch) {
            return;
        }
        self.reset = None;
        let Some(write) = self.operations.iter().min_by_key(|operation| operation.effect) else { return };
        let mut experiment = Experiment::survey(write.recipe.calls().cloned(), &write.seen_by);
        experiment.parts.push(ExperimentStep::Relaunch);
        let conditions = Conditions { reset: Some(ServerAction::Relaunch), ..self.conditions(false) };
        let trace =
            record(engine, &experiment, &conditions, Tracing { snapshots: usize::MAX, repeats_after: None })
                .await;
        if trace.as_ref().is_some_and(restarts::has_lost_all) {
            self.reset = conditions.reset;
        }
    }

    /// Calls each tool until it is refused, since races show at a limit.
    async fn find_limits(&mut self, engine: &Engine, deadline: Instant) {
        let mut tried = BTreeSet::new();
        for at in 0..self.operations.len() {
            let operation = &self.operations[at];
            let may_have_limit =
                matches!(operation.effect, Effect::Creates | Effect::Changes | Effect::Unseen)
                    && !operation.is_dry_run();
            if self.reset.is_none()
                || !may_have_limit
                || Instant::now() >= deadline
                || !tried.insert(operation.call().tool.clone())
            {
                continue;
            }
            let call = operation.call();
            let twins = (0..HIGHEST_LIMIT).map(|twin| call.renewed(&call.own_labels, twin));
            let experiment = Experiment::survey(operation.recipe.setup.iter().cloned().chain(twins), &[]);
            let successes = async |resets: bool| {
                let conditions = Conditions { pause: 0.0, ..self.conditions(resets) };
                let trace =
                    record(engine, &experiment, &conditions, Tracing { snapshots: 0, repeats_after: None })
                        .await?;
                roles::successes_before_limit(&trace, operation.recipe.setup.len())
            };
            // One success on a thing of its own is no limit, but a change that cannot be made twice.
            let is_limit = |count: &u32| *count != 1 || operation.recipe.thing().is_none();
            if successes(false).await.filter(is_limit).is_some()
                && let Some(limit) = successes(true).await.filter(|count| *count > 0)
            {
                let tool = call.tool.clone();
                for operation in self.operations.iter_mut().filter(|operation| operation.call().tool == tool)
                {
                    operation.limit = Some(limit);
                    operation.needs_reset = true;
                }
            }
        }
    }
}
