//! `mcprove bench`: latency and throughput, alone or in runs that alternate with a second target.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    time::{Duration, Instant},
};

use futures_util::future::try_join_all;
use hdrhistogram::Histogram;
use serde_json::{Value, json};

use crate::{
    Error,
    monitor::{Halt, Violation},
    report::{Report, Scope, Stats, Table, Verdict},
    scenario::{Scenario, expect, observed::Observed, stage::Stage, take::Take},
    session::{List, Opened},
    sync::Locked,
    target::{Settings, Target},
    template,
    transcript::Recorder,
};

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

struct Runner {
    opened: Opened,
    stage: Stage,
    /// In microseconds.
    latencies: Histogram<u64>,
    medians: Vec<f64>,
    seconds: f64,
    figures: RefCell<BTreeMap<String, Value>>,
}

fn histogram() -> Result<Histogram<u64>, Error> {
    Histogram::new(3).map_err(|cause| Error::new(cause.to_string()))
}

impl Runner {
    async fn start(target: &Target, settings: &Settings) -> Result<Self, Error> {
        let opened = Opened::newest(target, settings).await?;
        // A call's headers can depend on its tool's schema.
        opened.session.list_if_declared(List::Tools).await;
        let mut stage = Stage::new(opened.server.clone(), opened.profile.clone(), opened.session.revision());
        stage.recorder = Recorder::new(&[], None);
        Ok(Self {
            opened,
            stage,
            latencies: histogram()?,
            medians: Vec::new(),
            seconds: 0.0,
            figures: RefCell::default(),
        })
    }

    /// The time of a refusal says nothing, so one ends the measurement.
    async fn once(&self, work: &Work) -> Result<(), Error> {
        let session = &self.opened.session;
        let (request, figures) = match work {
            Work::Ping => (session.sentinel(), &BTreeMap::new()),
            Work::Tool { name, arguments, figures } => {
                (session.request("tools/call", json!({ "name": name, "arguments": arguments })), figures)
            }
            Work::Scenario(scenario) => {
                let take = Take::new(&self.stage, scenario);
                take.play().await.map_err(|stop| {
                    stop.spot.refusal(&format!("the scenario failed: {}", Error::from(stop.halt)))
                })?;
                let saved = std::mem::take(&mut take.state.locked().vars).into_iter();
                self.figures.borrow_mut().extend(
                    saved.filter(|(name, value)| value.is_number() && !scenario.vars.contains_key(name)),
                );
                return Ok(());
            }
        };
        let reply = session
            .send(request)
            .reply(session.timeout)
            .await
            .map_err(|silence| Error::new(silence.to_string()))?;
        if reply.is_refusal() {
            return Err(Error::new(format!("the call was refused with {reply}")));
        } else if !figures.is_empty() && self.figures.borrow().is_empty() {
            let subject = Observed::of_reply(Ok(reply), true).subject;
            for (name, path) in figures {
                self.figures.borrow_mut().insert(
                    name.clone(),
                    expect::first(path, &subject).map_err(Error::new)?.unwrap_or_default(),
                );
            }
        }
        Ok(())
    }

    async fn round(&self, bench: &Bench, time: Duration) -> Result<(Histogram<u64>, Duration), Error> {
        let (start, latencies) = (Instant::now(), RefCell::new(histogram()?));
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
    let (count, mean) = (logs.len() as f64, logs.iter().sum::<f64>() / logs.len() as f64);
    let variance = logs.iter().map(|log| (log - mean).powi(2)).sum::<f64>() / (count - 1.0);
    let margin = T_95 * (variance / count).sqrt();
    [mean - margin, mean, mean + margin].map(f64::exp)
}

async fn measure(bench: &Bench, runners: &mut [Runner]) -> Result<(), Error> {
    for runner in runners.iter() {
        runner.round(bench, bench.time / 5).await?;
    }
    for round in 0..ROUNDS {
        let count = runners.len();
        // Each goes first in turn, so that a drift in the machine's speed favours neither.
        for at in (0..count).map(|at| (at + round) % count) {
            let runner = &mut runners[at];
            (runner.opened.server.settings.progress)(&format!("round {} of {ROUNDS}", round + 1));
            let (latencies, time) = runner.round(bench, bench.time / ROUNDS as u32).await?;
            runner.medians.push(latencies.value_at_quantile(0.5) as f64);
            runner.seconds += time.as_secs_f64();
            runner.latencies.add(latencies).ok();
        }
    }
    Ok(())
}

pub async fn run(bench: &Bench, target: &Target, settings: &Settings) -> Result<Report, Error> {
    let mut runners = vec![Runner::start(target, settings).await?];
    if let Some(against) = &bench.against {
        let runner = Runner::start(against, settings).await;
        runners.push(runner.map_err(|cause| Error::new(format!("the target to compare with: {cause}")))?);
    }
    let measured = measure(bench, &mut runners).await;
    for runner in &runners {
        runner.stage.close().await;
        runner.opened.close().await;
    }
    Ok(report(bench, &runners, measured, settings).finished("bench", settings.shard))
}

fn report(bench: &Bench, runners: &[Runner], measured: Result<(), Error>, settings: &Settings) -> Report {
    let (own, mut report) = (&runners[0], Report::conclusive());
    let scope = Scope { target: &own.opened.profile.name, secrets: &settings.secrets };
    let id = if bench.max_ratio.is_some() { "bench.budget" } else { "bench.measured" };
    let verdict = |outcome| Verdict {
        subject: Some(scope.name(bench.subject())),
        intermittent: true,
        ..scope.verdict((own.stage.revision, own.stage.transport(), id), outcome)
    };
    if let Err(cause) = measured {
        report.results.push(verdict(Err(Halt::Inconclusive(cause.to_string()))));
        return report;
    }
    let rows = runners
        .iter()
        .zip([scope.target, "(against)"])
        .map(|(runner, role)| runner.row(bench.subject(), role));
    let rows = rows.map(|row| row.iter().map(|cell| scope.shown(cell)).collect()).collect();
    let columns =
        ["subject", "target", "calls", "per second", "p50 ms", "p90 ms", "p99 ms", "max ms", "figures"];
    report.tables.push(Table { columns: columns.map(Into::into).into(), rows });
    report.stats = Some(Stats { calls: own.latencies.len(), seconds: own.seconds });

    let mut outcome = Ok(());
    if let Some([least, ratio, most]) = runners.get(1).map(|other| ratio(&own.medians, &other.medians)) {
        let interval = format!("{least:.2} to {most:.2}");
        let row =
            vec![scope.shown(bench.subject()), scope.target.into(), format!("{ratio:.2}"), interval.clone()];
        let columns = ["subject", "target", "latency ratio", "95% interval"].map(Into::into).into();
        report.tables.push(Table { columns, rows: vec![row] });
        // Only the whole interval counts, so that noise fails no release.
        if let Some(budget) = bench.max_ratio.filter(|budget| least > *budget) {
            let actual = format!("it is {ratio:.2} times as slow (95% interval {interval})");
            outcome = Err(Halt::Fail(Violation::new(
                format!("at most {budget} times the other target's latency"),
                actual,
            )));
        }
    }
    report.results.push(verdict(outcome));
    report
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
