//! The examples in `fixtures/checks`; their README describes the notation.

use std::collections::{BTreeMap, BTreeSet};

use mcprove_core::catalogue::RuleId;
use mcprove_core::report::Outcome;
use mcprove_core::wire::{Revision, Transport};
use mcprove_core::yaml;
use mcprove_harness::probes::checked_rules;
use regex::{Captures, Regex};
use serde_json::Value;

use crate::common::repository;

pub struct Example {
    pub id: String,
    pub revision: Revision,
    pub transport: Transport,
    pub flags: Vec<String>,
    pub wanted: Outcome,
    pub lines: Vec<String>,
}

pub fn yaml(text: &str) -> Value {
    yaml::parse("example", text).unwrap_or_else(|error| panic!("{error}")).0
}

fn variant(text: &str, side: usize) -> String {
    let chosen = Regex::new("«([^|»]*)\\|([^»]*)»")
        .unwrap()
        .replace_all(text, |found: &Captures| found[side].to_owned());
    let repeat = |found: &Captures| found[1].repeat(found[2].parse().unwrap());
    Regex::new("‹([^›]*)›×(\\d+)").unwrap().replace_all(&chosen, repeat).into_owned()
}

fn with_includes(body: &str, own: &BTreeMap<&str, &str>, all: &BTreeMap<&str, &str>) -> Vec<String> {
    let lines = body.lines().map(str::trim).filter(|line| !line.is_empty());
    let expand = |line: &str| match line.starts_with('+') {
        true => with_includes(own.get(line).unwrap_or_else(|| &all[line]), own, all),
        false => vec![line.to_owned()],
    };
    lines.flat_map(expand).collect()
}

fn sections(text: &str) -> Vec<(&str, &str)> {
    text.split("== ")
        .skip(1)
        .filter(|section| !section.is_empty())
        .map(|section| section.split_once('\n').unwrap())
        .collect()
}

/// `preferred` is the transport of an example that names none, if its rule holds there.
pub fn read(extension: &str, preferred: Transport) -> Vec<Example> {
    let paths = repository().join("fixtures/checks").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let texts: Vec<_> = paths
        .filter(|path| path.extension().unwrap() == extension)
        .map(|path| std::fs::read_to_string(path).unwrap())
        .collect();
    let mut examples = Vec::new();
    for (side, wanted, absent) in [(1, Outcome::Pass, "fails"), (2, Outcome::Fail, "passes")] {
        let files: Vec<String> = texts.iter().map(|text| variant(text, side)).collect();
        let all = files.iter().flat_map(|text| sections(text)).collect();
        for file in &files {
            let own = sections(file).into_iter().collect();
            for (heading, body) in sections(file) {
                let flags: Vec<String> = heading.split_whitespace().map(Into::into).collect();
                if heading.starts_with('+') || flags.iter().any(|flag| flag == absent) {
                    continue;
                }
                let rule = flags[0].parse::<RuleId>().unwrap().rule();
                let revision = flags
                    .iter()
                    .find_map(|flag| flag.parse().ok())
                    .unwrap_or(*rule.revisions.last().unwrap());
                let named = Transport::ALL
                    .into_iter()
                    .find(|transport| flags.iter().any(|flag| flag == transport.as_str()));
                let transport = named
                    .or(rule.transports.contains(&preferred).then_some(preferred))
                    .unwrap_or(rule.transports[0]);
                examples.push(Example {
                    id: flags[0].clone(),
                    revision,
                    transport,
                    flags,
                    wanted,
                    lines: with_includes(body, &own, &all),
                });
            }
        }
    }
    examples
}

#[test]
fn every_check_has_a_passing_and_a_failing_example() {
    let examples: Vec<Example> =
        ["wire", "servers"].into_iter().flat_map(|kind| read(kind, Transport::Http)).collect();
    for wanted in [Outcome::Pass, Outcome::Fail] {
        let visible =
            examples.iter().filter(|example| example.wanted == wanted).map(|example| example.id.as_str());
        let visible: BTreeSet<&str> = visible
            .chain(crate::mocks::BOTH_WAYS.map(|(id, _)| id))
            .chain(crate::byte_faults::RULES)
            .chain(crate::gateways::QUIRKS.map(|(id, ..)| id))
            .chain(crate::common::defect_rules::CHECKED_DEFECTS.map(|(_, rule, _)| rule))
            .chain(crate::reported::SERVERS.map(|(_, _, _, rule)| rule))
            .collect();
        let unshown = checked_rules().iter().map(|rule| rule.as_str()).filter(|rule| !visible.contains(rule));
        assert_eq!(unshown.collect::<Vec<_>>(), [""; 0], "these never {wanted:?}");
    }
    assert!(checked_rules().len() >= 130);
}
