//! Annotations that lie: a read-only tool that changes what other reads return, an idempotent one that never settles.

use std::cell::RefCell;

use fastrand::Rng;
use mcprove_core::catalogue::RuleId;
use mcprove_core::error::Error;
use mcprove_core::schema::LONE_SURROGATE;
use mcprove_core::script::Action;
use mcprove_core::violation::Violation;
use mcprove_net::session::CallOutcome;
use serde_json::{Value, json};

use super::oracle::Suspicion;
use super::run::{Budget, Counts, FuzzRun};
use super::seeds::refresh_seed;
use super::subject::Subject;
use crate::engine::Task;
use crate::learning::required_count;
use crate::observed::Observed;
use crate::triage::minimise::Effort;
use crate::triage::{Triaged, UnconfirmedFinding, planned};

const MAX_READS: usize = 12;
const TRIES: u64 = 6;
pub const NAME: &str = "(annotations)";

/// A read-only tool with arguments that it takes.
struct SteadyRead<'a> {
    tool: &'a Subject,
    arguments: Value,
}

struct AnnotationCheck<'a> {
    run: FuzzRun<'a>,
    reads: Vec<SteadyRead<'a>>,
    counts: RefCell<Counts>,
}

pub fn try_annotations<'a>(run: FuzzRun<'a>, tools: &'a [Subject], budget: Budget) -> Task<'a, ()> {
    Box::pin(async move {
        let mut tools = run.sound_tools(tools);
        // A read that needs no arguments shows the most of the state.
        tools.sort_by_key(|tool| required_count(&tool.tool));
        for tool in tools.iter().filter(|tool| tool.is_read()) {
            refresh_seed(run, tool).await?;
        }
        let mut check = AnnotationCheck { run, reads: Vec::new(), counts: RefCell::default() };
        check.find_reads(&tools).await?;
        let mut random = Rng::with_seed(budget.seed);
        for round in 0..TRIES {
            for tool in &tools {
                let rule = if tool.is_read() { RuleId::FuzzReadOnly } else { RuleId::FuzzIdempotent };
                let is_promised = tool.is_read() || tool.tool["annotations"]["idempotentHint"] == true;
                let arguments = if round == 0 {
                    tool.seed.borrow().clone()
                } else {
                    tool.generator.edgy(&mut random).and_then(|edgy| tool.confined(edgy))
                };
                if is_promised
                    && !run.is_known(rule, &tool.name)
                    && let Some(arguments) =
                        arguments.filter(|made| !made.to_string().contains(LONE_SURROGATE))
                {
                    check.try_tool(rule, tool, &arguments).await?;
                }
                if round > 0 && run.is_time_up(budget) {
                    break;
                }
            }
            if check.counts.borrow().calls >= budget.cases || run.is_time_up(budget) {
                break;
            }
        }
        run.tabulate(NAME, &check.counts.borrow());
        Ok(())
    })
}

impl<'a> AnnotationCheck<'a> {
    async fn find_reads(&mut self, tools: &[&'a Subject]) -> Result<(), Error> {
        for tool in tools.iter().filter(|tool| tool.is_read()) {
            let Some(arguments) = tool.seed.borrow().clone() else { continue };
            let first = self.call(tool, &arguments).await?;
            if first.is_some() && first == self.call(tool, &arguments).await? {
                self.reads.push(SteadyRead { tool, arguments });
            }
            if self.reads.len() == MAX_READS {
                break;
            }
        }
        Ok(())
    }

    /// The text of the result, if the call succeeded.
    async fn call(&self, tool: &Subject, arguments: &Value) -> Result<Option<Value>, Error> {
        let session = self.run.engine.session().await?;
        self.counts.borrow_mut().calls += 1;
        let outcome = session.call(tool.request(&session, arguments.clone())).await;
        match &outcome {
            CallOutcome::Succeeded(reply) | CallOutcome::Refused(reply) => {
                self.counts.borrow_mut().add_reply(reply)
            }
            CallOutcome::Down(outage) => {
                self.run.triage_outage(outage, &tool.name, || tool.step(&session, arguments)).await;
            }
            _ => {}
        }
        Ok(matches!(outcome, CallOutcome::Succeeded(_))
            .then(|| Observed::of_call(&outcome, false).subject["text"].take()))
    }

    async fn read_all(&self, reads: &[&SteadyRead<'_>]) -> Result<Vec<Option<Value>>, Error> {
        let mut results = Vec::new();
        for read in reads {
            results.push(self.call(read.tool, &read.arguments).await?);
        }
        Ok(results)
    }

    async fn try_tool(&self, rule: RuleId, tool: &Subject, arguments: &Value) -> Result<(), Error> {
        let reads: Vec<_> = self.reads.iter().filter(|read| read.tool.name != tool.name).collect();
        if reads.is_empty() {
            return Ok(());
        } else if rule == RuleId::FuzzIdempotent {
            self.call(tool, arguments).await?;
        }
        let before = self.read_all(&reads).await?;
        let is_taken = self.call(tool, arguments).await?.is_some();
        let after = self.read_all(&reads).await?;
        let mut has_compared = false;
        for (read, pair) in reads.into_iter().zip(before.into_iter().zip(after)) {
            let (Some(before), Some(after)) = pair else { continue };
            has_compared = true;
            if before != after && !self.run.is_known(rule, &tool.name) {
                self.triage_change(rule, tool, arguments, read).await?;
            }
        }
        if is_taken && has_compared {
            self.run.pass(rule, &tool.name);
        }
        Ok(())
    }

    /// A read may change by itself, with the clock or with other reads, so it has to hold still without the call.
    async fn triage_change(
        &self,
        rule: RuleId,
        tool: &Subject,
        arguments: &Value,
        read: &SteadyRead<'_>,
    ) -> Result<(), Error> {
        let session = self.run.engine.session().await?;
        let call = tool.step(&session, arguments);
        let mut first = read.tool.step(&session, &read.arguments);
        let mut second = first.clone();
        first.save.insert("before".into(), "$.text".to_owned().into());
        second.expect.insert("$.text".into(), json!({ "equals": "${before}" }));
        let control = vec![first.clone(), Action::Pause(0.2).into(), second.clone()];
        let (steps, when) = match rule {
            RuleId::FuzzReadOnly => (vec![first, call, second], "a call"),
            _ => (vec![call.clone(), first, call, second], "a second, equal call"),
        };
        let violation = Violation::new(
            format!("no effect from {when}"),
            format!("it changed what `{}` returns", read.tool.name),
        );
        // A call that sets something has no second effect, so it may need a fresh server.
        for needs_fresh_server in [false, true] {
            let finding = UnconfirmedFinding {
                control: control.clone(),
                is_only_suspected: true,
                needs_fresh_server,
                effort: Effort { max_runs: 1, shrinks: false, ..Effort::THOROUGH },
                ..Suspicion::new(rule, &tool.name, violation.clone()).with_suspects(vec![planned(&steps)])
            };
            if !matches!(self.run.triage(finding).await, Triaged::NotShown) {
                break;
            }
        }
        Ok(())
    }
}
