//! The catalogue for people: `list`, `explain` and the page in the manual.

use std::collections::BTreeSet;

use mcprove_core::catalogue::{Rule, RuleId, Source, all_rules};
use mcprove_core::error::Error;
use mcprove_core::rules::wire_rules;
use mcprove_core::wire::{Revision, Side, Transport};

use crate::drivers::client::cases;
use crate::probes::checked_rules;

/// Every rule that some command can decide: mcprove's own, and those of the specification that have a check or a case.
fn decided_ids() -> BTreeSet<RuleId> {
    let own = all_rules()
        .iter()
        .filter(|rule| !matches!(rule.source, Source::Specification(_)))
        .map(|rule| rule.id);
    let of_cases = cases::all().iter().map(|case| case.id);
    checked_rules().iter().copied().chain(own).chain(of_cases).collect()
}

/// How a check comes to its verdict.
fn how_decided(id: RuleId) -> Option<&'static str> {
    if wire_rules().iter().any(|rule| rule.id == id) {
        Some("a wire rule, which watches every frame in every command")
    } else {
        checked_rules().contains(&id).then_some("a probe of `mcprove check`, or a scenario's `check` step")
    }
}

fn revisions(rule: &Rule) -> String {
    match rule.revisions {
        all if all == Revision::ALL => "all".to_owned(),
        [first, .., last] => format!("{first} to {last}"),
        few => few.iter().map(|revision| revision.as_str()).collect(),
    }
}

fn transports(rule: &Rule) -> String {
    let names: Vec<&str> = rule.transports.iter().map(|transport| transport.as_str()).collect();
    if rule.transports == Transport::ALL { "any".to_owned() } else { names.join(", ") }
}

fn decided() -> impl Iterator<Item = &'static Rule> {
    decided_ids().into_iter().map(RuleId::rule)
}

/// A line for each rule, with its id first.
pub fn list() -> String {
    decided().map(|rule| format!("{:42} {:6} {}\n", rule.id, rule.level.as_str(), rule.says)).collect()
}

pub fn explain(id: &str) -> Result<String, Error> {
    let rule = id.to_lowercase().parse::<RuleId>()?.rule();
    let mut facts = vec![
        ("level", rule.level.as_str().to_owned()),
        ("severity", rule.severity().as_str().to_owned()),
        ("binds", rule.binds.map_or("both sides", Side::name).to_owned()),
        ("revisions", revisions(rule)),
        ("transports", transports(rule)),
    ];
    if decided_ids().contains(&rule.id) {
        facts.extend(how_decided(rule.id).map(|how| ("checked by", how.to_owned())));
    } else {
        facts.extend(rule.reason_left_out().map(|reason| ("not checked", reason.to_owned())));
    }
    if let Some(advice) = &rule.advice {
        facts.extend([("why", advice.why.to_owned()), ("fix", advice.fix.to_owned())]);
    }
    let is_own = matches!(rule.source, Source::Own(_));
    if is_own {
        facts.push(("source", "mcprove's own rule, and no clause of the specification".to_owned()));
    }
    facts.extend(rule.link(None).map(|link| (if is_own { "see also" } else { "source" }, link)));
    let facts: String = facts.into_iter().map(|(name, fact)| format!("  {name:12} {fact}\n")).collect();
    Ok(format!("{}\n  {}\n\n{facts}", rule.id, rule.says))
}

pub fn markdown() -> String {
    let mut page = String::from(
        "# Catalogue\n\nThis page is the output of `mcprove list --markdown`. The rules' levels and wording are \
         model-labelled from the\n[specification](https://modelcontextprotocol.io/specification/), which wins any \
         dispute. Where a rule binds both sides,\n`check` holds the server to it, `client` the client, and `proxy` both.\n\n\
         ## Checked\n\n| Id | Level | Severity | Binds | Revisions | Transports | Rule |\n|---|---|---|---|---|---|---|\n",
    );
    for rule in decided() {
        let (id, says) = match rule.link(None) {
            Some(url) if url.starts_with("https://") => {
                (format!("[`{}`]({url})", rule.id), rule.says.to_owned())
            }
            Some(source) => (format!("`{}`", rule.id), format!("{} Source: {source}.", rule.says)),
            None => (format!("`{}`", rule.id), rule.says.to_owned()),
        };
        let level = rule.level.as_str();
        let binds = rule.binds.map_or("both", |side| side.name());
        page += &format!(
            "| {id} | {level} | {} | {binds} | {} | {} | {} |\n",
            rule.severity().as_str(),
            revisions(rule),
            transports(rule),
            says.replace('$', "\\$")
        );
    }
    page += "\n## Left out\n\n| Why | Rules |\n|---|---|\n";
    let ids = decided_ids();
    let mut groups = Vec::<(&str, Vec<String>)>::new();
    for rule in all_rules().iter().filter(|rule| !ids.contains(&rule.id)) {
        let reason = rule.reason_left_out().unwrap_or_default();
        let id = format!("`{}`", rule.id);
        match groups.iter_mut().find(|(known, _)| *known == reason) {
            Some((_, ids)) => ids.push(id),
            None => groups.push((reason, vec![id])),
        }
    }
    page.extend(groups.iter().map(|(reason, ids)| format!("| {reason} | {} |\n", ids.join(", "))));
    page
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_without_a_check_has_a_reason() {
        let ids = decided_ids();
        let unexplained =
            all_rules().iter().filter(|rule| !ids.contains(&rule.id) && rule.reason_left_out().is_none());
        assert_eq!(unexplained.map(|rule| rule.name).collect::<Vec<_>>(), [""; 0]);
    }

    #[test]
    fn every_rule_that_can_be_an_error_has_a_why_and_a_fix() {
        let errors =
            decided().filter(|rule| rule.severity() == crate::Severity::Error && rule.advice.is_none());
        assert_eq!(errors.map(|rule| rule.name).collect::<Vec<_>>(), [""; 0]);
    }

    #[test]
    fn the_manual_has_the_current_page() {
        let page =
            std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/catalogue.md")).unwrap();
        assert!(page == markdown(), "run `mcprove list --markdown > docs/catalogue.md`");
    }
}
