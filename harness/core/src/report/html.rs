//! One page that needs nothing else: what was tested, each finding with its calls and its script, and the frames.

use std::collections::BTreeSet;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use sha2::{Digest, Sha256};

use super::calls::ShownCall;
use super::groups::{self, FindingGroup};
use super::model::Report;
use super::terminal;
use crate::text::markup;
use crate::transcript::tail::{Tail, TailLine};
use crate::wire::Side;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");

pub fn render(report: &Report, tail: &Tail) -> String {
    let verdict = ["passed", "failed", "no verdict"][usize::from(report.exit_status())];
    let reason =
        report.no_verdict_reason().map(|reason| format!("<p>{}</p>", markup(&reason))).unwrap_or_default();
    let findings: String = groups::findings(report).iter().map(finding).collect();
    let tables: String =
        report.tables.iter().map(|table| format!("<pre>{}</pre>", markup(&terminal::table(table)))).collect();
    let dropped = if tail.dropped > 0 {
        format!("<p>The first {} frames are left out.</p>", tail.dropped)
    } else {
        String::new()
    };
    let frames: String = tail.lines.iter().enumerate().map(frame).collect();
    // Even if some text escaped its escaping, only our own script could run.
    let script_hash = BASE64_STANDARD.encode(Sha256::digest(SCRIPT));
    format!(
        "<!doctype html>\n<html lang=en><meta charset=utf-8>\n\
         <meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{script_hash}'\">\n\
         <meta name=viewport content=\"width=device-width\"><title>mcprove: {verdict}</title><style>{STYLE}</style>\n\
         <h1>mcprove: <span class=status{}>{verdict}</span></h1><p>{}.</p>{reason}\n\
         {}<h2>Findings</h2>{}{tables}\n<h2>Timeline</h2>{}\n<h2>Frames</h2>{dropped}\n\
         <p><input id=filter type=search placeholder=\"Filter by text or actor\" aria-label=Filter> <output id=count></output></p>\n\
         <table id=frames>{frames}</table><script>{SCRIPT}</script></html>\n",
        report.exit_status(),
        terminal::totals(report),
        what_was_tested(report),
        if findings.is_empty() { "<p>None.</p>" } else { &findings },
        timeline(tail),
    )
}

fn what_was_tested(report: &Report) -> String {
    let mut page = String::from("<h2>What was tested</h2>");
    let commands: BTreeSet<String> =
        report.results.iter().map(|verdict| format!("<code>mcprove {}</code>", verdict.command)).collect();
    for judged in groups::what_was_judged(report) {
        page += &format!("<p>{}, by {}.</p>", markup(&judged), Vec::from_iter(commands.clone()).join(", "));
    }
    for coverage in &report.coverage {
        page += &format!("<p class=coverage><b>{coverage}</b> on {}.</p>", markup(&coverage.target));
        if !coverage.missed.is_empty() {
            page += "<table class=missed><tr><th>Tool<th>Why not<th>The server's last words<th>What may help";
            for missed in &coverage.missed {
                let [words, help] = [&missed.last_words, &missed.help]
                    .map(|text| markup(text.as_deref().unwrap_or_default()));
                page += &format!(
                    "<tr><td><code>{}</code><td>{}<td>{words}<td><code>{help}</code>",
                    markup(&missed.tool),
                    missed.why
                );
            }
            page += "</table>";
        }
    }
    page
}

fn finding(finding: &FindingGroup<'_>) -> String {
    let lead = finding.lead();
    let severity = finding.label();
    let mut facts = String::new();
    let mut add_fact = |name: &str, text: Option<&str>| {
        if let Some(text) = text.filter(|text| !text.is_empty()) {
            facts += &format!("<dt>{name}<dd>{}", markup(text));
        }
    };
    add_fact("Where", Some(&finding.whereabouts()));
    add_fact("File", lead.location.as_ref().map(|at| format!("{}:{}", at.file, at.line)).as_deref());
    add_fact("Expected", lead.expected.as_deref());
    add_fact("Found", lead.actual.as_deref());
    add_fact("Why it matters", lead.advice().map(|advice| advice.why));
    add_fact("How to fix it", lead.advice().map(|advice| advice.fix));
    add_fact(&format!("Rule ({})", lead.level.as_str()), lead.rule_text());
    let link = lead.link().filter(|link| link.starts_with("https://"));
    facts.extend(link.map(|link| format!(" <a href=\"{}\">The clause</a>", markup(&link))));
    let block = |lines: &[String]| {
        if lines.is_empty() { String::new() } else { format!("<pre>{}</pre>", markup(&lines.join("\n"))) }
    };
    let frames = match (&lead.calls[..], &lead.frames[..]) {
        ([], frames) | (_, frames @ []) => block(frames),
        (_, frames) => format!("<details><summary>The raw frames</summary>{}</details>", block(frames)),
    };
    let replay = lead.replay_command().map(|command| {
        let script = lead.replay_script.as_ref().map(|script| {
            format!(
                "<p>with this as <code>{}</code>:</p><pre class=script>{}</pre>",
                markup(lead.replay.as_deref().unwrap_or_default()),
                markup(script)
            )
        });
        format!("<h3>To see it again</h3><pre>{}</pre>{}", markup(&command), script.unwrap_or_default())
    });
    format!(
        "<details class=\"finding {severity}\" {}><summary><b>{severity}</b> {} <code>{}</code> {}</summary><dl>{facts}</dl>{}{}{frames}{}</details>\n",
        if severity == "error" { "open" } else { "" },
        markup(&lead.headline()),
        markup(&lead.id),
        markup(&finding.subjects()),
        block(&lead.notes),
        calls(&lead.calls),
        replay.unwrap_or_default(),
    )
}

/// Each call with its reply, and a bar for the time that it was under way.
fn calls(calls: &[ShownCall]) -> String {
    let Some(first) = calls.iter().map(|call| call.start_ms).reduce(f64::min) else { return String::new() };
    let last = calls.iter().map(|call| call.end_ms.unwrap_or(call.start_ms)).fold(first, f64::max);
    let share = |ms: f64| 100.0 * (ms - first) / (last - first).max(1e-3);
    let mut table = format!("<table class=calls><tr><th>Call<th>Time, over {:.1} ms<th>Reply", last - first);
    for call in calls {
        let left = share(call.start_ms).min(98.0);
        let width = call.end_ms.map_or(100.0, share) - left;
        table += &format!(
            "<tr class={}><td><b>{}</b><pre>{}</pre><td><div class=bar style=\"margin-left:{left:.1}%;width:{width:.1}%\"></div><td><pre>{}</pre>",
            if call.refused || call.reply.is_none() { "refused" } else { "answered" },
            markup(&call.name),
            markup(&call.arguments),
            markup(call.reply.as_deref().unwrap_or("(none)")),
        );
    }
    table + "</table>"
}

fn class_of(line: &TailLine) -> &'static str {
    line.from.map_or("event", Side::name)
}

fn timeline(tail: &Tail) -> String {
    let times = tail.lines.iter().map(|line| line.seconds);
    let first = times.clone().fold(f64::MAX, f64::min);
    let last = times.fold(0.0, f64::max);
    let mut lanes: Vec<(&str, String)> = Vec::new();
    for (at, line) in tail.lines.iter().enumerate() {
        let share = 100.0 * (line.seconds - first) / (last - first).max(1e-6);
        let tick = format!("<a class={} href=#f{at} style=left:{share:.2}% tabindex=-1></a>", class_of(line));
        match lanes.iter_mut().find(|(lane, _)| *lane == line.lane) {
            Some((_, ticks)) => *ticks += &tick,
            None => lanes.push((&line.lane, tick)),
        }
    }
    let rows: String = lanes
        .iter()
        .map(|(lane, ticks)| format!("<span>{}</span><div>{ticks}</div>\n", markup(lane)))
        .collect();
    let span = (last - first).max(0.0);
    format!(
        "<p>{span:.2} s. The client's frames stand above each line, the server's below.</p><div id=timeline>{rows}</div>"
    )
}

fn frame((at, line): (usize, &TailLine)) -> String {
    format!(
        "<tr id=f{at} class={}><td>{:.3}<td>{}<td>{}\n",
        class_of(line),
        line.seconds,
        markup(&line.lane),
        markup(&line.text)
    )
}
