//! Annotations that lie: a read-only tool that changes what other reads return, an idempotent one that never settles.

use std::time::Instant;

use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    Ration,
    lab::{Counts, Lab, Sighting},
    oracle::{IDEMPOTENT, READ_ONLY},
    subject::Subject,
};
use crate::{
    Error,
    monitor::Violation,
    scenario::observed::Observed,
    schema::{LONE_SURROGATE, Plain},
    session::Session,
    wire::message::items,
};

const MAX_READS: usize = 12;
const TRIES: u64 = 6;
/// How often a read must stay the same when left alone, before a change is put down to a tool.
const CONTROLS: usize = 6;

/// A read-only tool with arguments that it takes.
struct Read<'a> {
    tool: &'a Subject,
    arguments: Value,
}

struct Prober<'a> {
    session: Session,
    reads: Vec<Read<'a>>,
    counts: Counts,
}

/// Only a read can show what another call has changed.
pub fn is_read(tool: &Subject) -> bool {
    tool.tool["annotations"]["readOnlyHint"] == true
}

pub async fn run(lab: &mut Lab<'_>, tools: &[Subject], ration: Ration) -> Result<(), Error> {
    let mut tools = lab.sound_tools(tools);
    // A read that needs no arguments shows the most of the state.
    tools.sort_by_key(|tool| items(&tool.tool["inputSchema"]["required"]).len());

    let mut prober = Prober { session: lab.session().await?, reads: Vec::new(), counts: Counts::default() };
    for tool in tools.iter().filter(|tool| is_read(tool)) {
        let Some(arguments) =
            tool.generator.plain(Plain::default()).filter(|_| prober.reads.len() < MAX_READS)
        else {
            continue;
        };
        let first = prober.call(tool, &arguments).await;
        if first.is_some() && first == prober.call(tool, &arguments).await {
            prober.reads.push(Read { tool, arguments });
        }
    }
    let (mut random, start) = (Rng::with_seed(ration.seed), lab.sending_time());
    for round in 0..TRIES {
        for tool in &tools {
            let id = if is_read(tool) { READ_ONLY } else { IDEMPOTENT };
            let is_promised = (id == READ_ONLY || tool.tool["annotations"]["idempotentHint"] == true)
                && !lab.is_known(id, &tool.name);
            let arguments = if round == 0 {
                tool.generator.plain(Plain::default())
            } else {
                tool.generator.edgy(&mut random)
            };
            if let Some(arguments) =
                arguments.filter(|made| is_promised && !made.to_string().contains(LONE_SURROGATE))
            {
                prober.probe(lab, id, tool, &arguments).await?;
            }
        }
        if prober.counts.calls >= ration.cases || ration.is_time_up(lab, start) {
            break;
        }
    }
    lab.tabulate("(annotations)", &prober.counts);
    // The other units judge these tools' frames and crashes.
    lab.broken_rules();
    Ok(())
}

impl Prober<'_> {
    /// The text of the result, unless the call was refused.
    async fn call(&mut self, tool: &Subject, arguments: &Value) -> Option<Value> {
        self.counts.calls += 1;
        let call = self.session.send(tool.request(&self.session, arguments.clone()));
        let reply = call.reply(self.session.timeout).await.ok()?;
        *(if reply.is_refusal() { &mut self.counts.refused } else { &mut self.counts.accepted }) += 1;
        (!reply.is_refusal()).then(|| Observed::of_reply(Ok(reply), false).subject["text"].take())
    }

    async fn read_all(&mut self, but: &Subject) -> Vec<Option<Value>> {
        let mut results = Vec::new();
        for at in 0..self.reads.len() {
            let (tool, arguments) = (self.reads[at].tool, self.reads[at].arguments.clone());
            results.push(if tool.name == but.name { None } else { self.call(tool, &arguments).await });
        }
        results
    }

    async fn probe(
        &mut self,
        lab: &mut Lab<'_>,
        id: &'static str,
        tool: &Subject,
        arguments: &Value,
    ) -> Result<(), Error> {
        if self.reads.iter().all(|read| read.tool.name == tool.name) {
            return Ok(());
        } else if id == IDEMPOTENT {
            self.call(tool, arguments).await;
        }
        let before = self.read_all(tool).await;
        let is_taken = self.call(tool, arguments).await.is_some();
        let after = self.read_all(tool).await;
        if self.session.pulse().await.is_err() {
            lab.start_afresh().await?;
        }
        let changed = (0..before.len())
            .filter(|at| before[*at].is_some() && after[*at].is_some() && before[*at] != after[*at]);
        let start = Instant::now();
        for read in changed.filter_map(|at| self.reads.get(at)) {
            if !lab.is_known(id, &tool.name) {
                confirm(lab, id, tool, arguments, read).await?;
            }
        }
        lab.triage_time += start.elapsed();
        lab.pass(&tool.name, is_taken.then_some(id));
        self.session = lab.session().await?;
        Ok(())
    }
}

/// A read may change by itself, with the clock or with other reads, so it has to hold still without the call.
async fn confirm(
    lab: &mut Lab<'_>,
    id: &'static str,
    tool: &Subject,
    arguments: &Value,
    read: &Read<'_>,
) -> Result<(), Error> {
    let session = lab.session().await?;
    let (call, mut first) = (tool.step(&session, arguments), read.tool.step(&session, &read.arguments));
    let mut second = first.clone();
    (first["save"], second["expect"]) =
        (json!({ "before": "$.text" }), json!({ "$.text": { "equals": "${before}" } }));
    let control = [first.clone(), json!({ "pause": 0.2 }), second.clone()];
    let steps: Vec<Value> =
        (id == IDEMPOTENT).then(|| call.clone()).into_iter().chain([first, call, second]).collect();
    // A call that sets something has no second effect, so it needs a fresh server.
    if lab.shows(id, &steps).await.is_none() {
        lab.start_afresh().await?;
        if lab.shows(id, &steps).await.is_none() {
            return Ok(());
        }
        lab.start_afresh().await?;
    }
    for _ in 0..CONTROLS {
        if lab.shows(id, &control).await.is_some() {
            return Ok(());
        }
    }
    let when = if id == READ_ONLY { "a call" } else { "a second, equal call" };
    let violation = Violation::new(
        format!("no effect from {when}"),
        format!("it changed what `{}` returns", read.tool.name),
    );
    lab.record(Sighting { id, subject: tool.name.clone(), violation }, &steps, &steps).await;
    Ok(())
}
