//! `mcprove bench`: latency and throughput, alone or in runs that alternate with a second target.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::try_join_all;
use hdrhistogram::Histogram;
use mcprove_core::catalogue::RuleId;
use mcprove_core::error::Error;
use mcprove_core::ledger::{Finding, Ledger};
use mcprove_core::report::{Command, Report, Stats, Table};
use mcprove_core::script::{Scenario, expect};
use mcprove_core::template;
use mcprove_core::violation::Violation;
use mcprove_net::session::{CallOutcome, Session};
use mcprove_net::settings::Settings;
use mcprove_net::target::Target;
use mcprove_net::transport::{Outgoing, Retry};
use serde_json::Value;
use tokio::time::Instant;

use crate::driver::{Revisions, RunPlan, in_newest_revision, run_driver};
use crate::engine::{Engine, RuleSet, Task};
use crate::interpreter::{RunOptions, run_scenario};
use crate::observed::Observed;

const ROUNDS: usize = 12;
/// Student's t for 95% and one less degree of freedom than there are rounds.
const T_95: f64 = 2.201;

pub enum Work {
    /// The revision's cheapest request.
    Ping,
    /// `figures` are the JSONPaths of numbers in the result to show beside the times.
    Tool { name: String, arguments: Value, figures: BTreeMap<String, String> },
    /// The numbers that it saves are shown beside the times.
    Scenario(Box<Scenario>),
}

pub struct Bench {
    pub work: Work,
    pub concurrency: usize,
    /// For each target, after a warm-up.
    pub time: Duration,
    pub against: Option<Target>,
    /// How many times the second target's latency is still acceptable.
    pub max_ratio: Option<f64>,
}

impl Bench {
    pub const DEFAULT_TIME: Duration = Duration::from_secs(3);

    fn subject(&self) -> &str {
        match &self.work {
            Work::Ping => "ping",
            Work::Tool { name, .. } => name,
            Work::Scenario(scenario) => &scenario.name,
        }
    }
}

/// The measurements of one target.
struct BenchRun<'a> {
    engine: &'a Engine,
    session: Session,
    /// In microseconds.
    latencies: Histogram<u64>,
    medians: Vec<f64>,
    seconds: f64,
    figures: RefCell<BTreeMap<String, Value>>,
}

fn histogram() -> Result<Histogram<u64>, Error> {
    Histogram::new(3).map_err(|cause| Error::Usage(cause.to_string()))
}

impl<'a> BenchRun<'a> {
    async fn new(engine: &'a Engine) -> Result<Self, Error> {
        let session = engine.session().await?;
        Ok(Self {
            engine,
            session,
            latencies: histogram()?,
            medians: Vec::new(),
            seconds: 0.0,
            figures: RefCell::default(),
        })
    }

    /// The time of a refusal says nothing, so one ends the measurement.
    async fn once(&self, work: &Work) -> Result<(), Error> {
        let (request, figures) = match work {
            Work::Ping => (self.session.sentinel(), &BTreeMap::new()),
            Work::Tool { name, arguments, figures } => {
                (self.session.tool_call(name, arguments.clone()), figures)
            }
            Work::Scenario(scenario) => return self.play(scenario).await,
        };
        // Waiting out a rate limit would be measured too.
        let outcome = self.session.call(Outgoing { retry: Retry::Never, ..request }).await;
        match &outcome {
            CallOutcome::Succeeded(_) => {}
            CallOutcome::Refused(reply) | CallOutcome::TurnedAway(reply) => {
                return Err(Error::Unavailable(format!("the call was refused with {reply}")));
            }
            _ => return Err(Error::Unavailable(outcome.to_string())),
        }
        if !figures.is_empty() && self.figures.borrow().is_empty() {
            let subject = Observed::of_call(&outcome, true).subject;
            for (name, path) in figures {
                self.figures
                    .borrow_mut()
                    .insert(name.clone(), expect::first(path, &subject)?.unwrap_or_default());
            }
        }
        Ok(())
    }

    async fn play(&self, scenario: &Scenario) -> Result<(), Error> {
        let outcome = run_scenario(self.engine, scenario, RunOptions::new(&Ledger::default())).await;
        if let Some(failure) = outcome.failure {
            return Err(failure.span.error(format!("the scenario failed: {}", failure.not_passed)));
        }
        let is_figure =
            |(name, value): &(String, Value)| value.is_number() && !scenario.vars.contains_key(name);
        self.figures.borrow_mut().extend(outcome.variables.into_iter().filter(is_figure));
        Ok(())
    }

    async fn round(&self, bench: &Bench, time: Duration) -> Result<(Histogram<u64>, Duration), Error> {
        let start = Instant::now();
        let latencies = RefCell::new(histogram()?);
        let worker = async |_| loop {
            let sent = Instant::now();
            self.once(&bench.work).await?;
            latencies.borrow_mut().record(sent.elapsed().as_micros() as u64).ok();
            if start.elapsed() >= time {
                return Ok::<_, Error>(());
            }
        };
        try_join_all((0..bench.concurrency).map(worker)).await?;
        Ok((latencies.into_inner(), start.elapsed()))
    }

    fn row(&self, subject: &str, role: &str) -> Vec<String> {
        let ms = |quantile| format!("{:.3}", self.latencies.value_at_quantile(quantile) as f64 / 1e3);
        let rate = format!("{:.1}", self.latencies.len() as f64 / self.seconds);
        let figures: Vec<String> = self
            .figures
            .borrow()
            .iter()
            .map(|(name, value)| format!("{name} {}", template::plain(value)))
            .collect();
        vec![
            subject.into(),
            role.into(),
            self.latencies.len().to_string(),
            rate,
            ms(0.5),
            ms(0.9),
            ms(0.99),
            ms(1.0),
            figures.join(", "),
        ]
    }
}

/// The ratio of latencies with its 95% interval, from rounds that ran side by side.
fn ratio(ours: &[f64], theirs: &[f64]) -> [f64; 3] {
    let logs: Vec<f64> =
        ours.iter().zip(theirs).map(|(ours, theirs)| (ours.max(1.0) / theirs.max(1.0)).ln()).collect();
    let count = logs.len() as f64;
    let mean = logs.iter().sum::<f64>() / logs.len() as f64;
    let variance = logs.iter().map(|log| (log - mean).powi(2)).sum::<f64>() / (count - 1.0);
    let margin = T_95 * (variance / count).sqrt();
    [mean - margin, mean, mean + margin].map(f64::exp)
}

async fn measure(bench: &Bench, runners: &mut [BenchRun<'_>]) -> Result<(), Error> {
    for runner in runners.iter() {
        runner.round(bench, bench.time / 5).await?;
    }
    for round in 0..ROUNDS {
        let count = runners.len();
        // Each goes first in turn, so that a drift in the machine's speed favours neither.
        for at in (0..count).map(|at| (at + round) % count) {
            let runner = &mut runners[at];
            runner.engine.show_progress(&format!("round {} of {ROUNDS}", round + 1));
            let (latencies, time) = runner.round(bench, bench.time / ROUNDS as u32).await?;
            runner.medians.push(latencies.value_at_quantile(0.5) as f64);
            runner.seconds += time.as_secs_f64();
            runner.latencies.add(latencies).ok();
        }
    }
    Ok(())
}

pub fn run_bench<'a>(bench: &'a Bench, target: &'a Target, settings: &'a Settings) -> Task<'a, Report> {
    Box::pin(async {
        let figures = RefCell::new(Report::default());
        let judge = async |mut runners: Vec<BenchRun<'_>>| {
            let measured = Box::pin(measure(bench, &mut runners)).await;
            conclude(bench, &runners, measured, &mut figures.borrow_mut());
        };
        let drive = async |engine: &Engine| {
            engine.session().await?;
            let Some(against) = &bench.against else {
                judge(vec![BenchRun::new(engine).await?]).await;
                return Ok(());
            };
            let compared = in_newest_revision(against, settings, async |other| {
                judge(vec![BenchRun::new(engine).await?, BenchRun::new(other).await?]).await;
                Ok(())
            });
            compared.await.map_err(|cause| cause.within("the target to compare with"))
        };
        let plan = RunPlan { rules: RuleSet::None, ..RunPlan::new(Command::Bench, Revisions::Newest) };
        let mut report = run_driver(plan, target, settings, drive).await?;
        report.absorb(figures.take());
        Ok(report)
    })
}

/// Puts the result into the first target's ledger, and the tables into `figures`.
fn conclude(bench: &Bench, runners: &[BenchRun<'_>], measured: Result<(), Error>, figures: &mut Report) {
    let Some(own @ BenchRun { engine, .. }) = runners.first() else { return };
    let key = engine.key(if bench.max_ratio.is_some() { RuleId::BenchBudget } else { RuleId::BenchMeasured });
    let subject = bench.subject();
    if let Err(cause) = measured {
        return engine.ledger.conclude(key, Some(subject), Err(cause.into()));
    }
    let name = engine.context.profile.name.as_str();
    let rows = runners.iter().zip([name, "(against)"]).map(|(runner, role)| runner.row(subject, role));
    let rows = rows.map(|row| row.iter().map(|cell| engine.sanitize(cell)).collect()).collect();
    let columns =
        ["subject", "target", "calls", "per second", "p50 ms", "p90 ms", "p99 ms", "max ms", "figures"];
    figures.tables.push(Table { columns: columns.map(Into::into).into(), rows });
    figures.stats = Some(Stats { calls: own.latencies.len(), seconds: own.seconds });
    if let Some([least, ratio, most]) = runners.get(1).map(|other| ratio(&own.medians, &other.medians)) {
        let interval = format!("{least:.2} to {most:.2}");
        let row = vec![engine.sanitize(subject), name.into(), format!("{ratio:.2}"), interval.clone()];
        let columns = ["subject", "target", "latency ratio", "95% interval"].map(Into::into).into();
        figures.tables.push(Table { columns, rows: vec![row] });
        // Only the whole interval counts, so that noise fails no release.
        if let Some(budget) = bench.max_ratio.filter(|budget| least > *budget) {
            let expected = format!("at most {budget} times the other target's latency");
            let violation =
                Violation::new(expected, format!("it is {ratio:.2} times as slow (95% interval {interval})"));
            return engine.ledger.add_finding(Finding {
                is_intermittent: true,
                ..Finding::new(key, violation.about(subject))
            });
        }
    }
    engine.ledger.conclude(key, Some(subject), Ok(()));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn noise_widens_the_interval_and_a_shared_drift_does_not() {
        let drifting: Vec<f64> = (1..=ROUNDS).map(|round| 100.0 * round as f64).collect();
        let tripled: Vec<f64> = drifting.iter().map(|time| time * 3.0).collect();
        assert!(ratio(&tripled, &drifting).iter().all(|bound| (bound - 3.0).abs() < 1e-9));
        let noisy: Vec<f64> =
            drifting.iter().zip([0.5, 4.0].iter().cycle()).map(|(time, noise)| time * noise).collect();
        let [least, ratio, most] = ratio(&noisy, &drifting);
        assert!(least < 1.0 && (ratio - 2f64.sqrt()).abs() < 1e-9 && most > 2.0);
    }
}
