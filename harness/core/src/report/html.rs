//! One page that needs nothing else: the findings, a timeline for each actor, and the frames.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use sha2::{Digest, Sha256};

use super::model::Report;
use super::terminal;
use super::terminal::FindingGroup;
use super::verdict::Outcome;
use crate::text::markup;
use crate::transcript::tail::{Tail, TailLine};
use crate::wire::Side;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");

pub fn render(report: &Report, tail: &Tail) -> String {
    let verdict = ["passed", "failed", "no verdict"][usize::from(report.exit_status())];
    let reason =
        report.no_verdict_reason().map(|reason| format!("<p>{}</p>", markup(&reason))).unwrap_or_default();
    let findings: String = terminal::findings(report).iter().map(finding).collect();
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
         <h2>Findings</h2>{}{tables}\n<h2>Timeline</h2>{}\n<h2>Frames</h2>{dropped}\n\
         <p><input id=filter type=search placeholder=\"Filter by text or actor\" aria-label=Filter> <output id=count></output></p>\n\
         <table id=frames>{frames}</table><script>{SCRIPT}</script></html>\n",
        report.exit_status(),
        terminal::totals(report),
        if findings.is_empty() { "<p>None.</p>" } else { &findings },
        timeline(tail),
    )
}

fn finding(finding: &FindingGroup<'_>) -> String {
    let lead = finding.lead();
    let level = if lead.outcome == Outcome::Fail { lead.level.as_str() } else { "inconclusive" };
    let link = lead.link().filter(|link| link.starts_with("https://"));
    let link = link.map(|link| format!("<a href=\"{}\">The rule</a>", markup(&link))).unwrap_or_default();
    format!(
        "<details class={level} {}><summary><b>{level}</b> <code>{}</code> {} <small>{}</small></summary><pre>{}</pre>{link}</details>\n",
        if level == "must" { "open" } else { "" },
        markup(&lead.id),
        markup(&finding.subjects()),
        markup(&finding.whereabouts()),
        markup(&lead.details().join("\n")),
    )
}

fn class_of(line: &TailLine) -> &'static str {
    line.from.map_or("event", Side::name)
}

fn timeline(tail: &Tail) -> String {
    let times = tail.lines.iter().map(|line| line.seconds);
    let (first, last) = (times.clone().fold(f64::MAX, f64::min), times.fold(0.0, f64::max));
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
