//! The catalogue for people: `list`, `explain` and the page in the manual.

use std::collections::BTreeSet;

use super::{Rule, reason_left_out, rule, rules};
use crate::{Error, checks, transport::Transport, typo, wire::Revision};

/// Every id that some command can decide.
pub fn decided_ids() -> BTreeSet<&'static str> {
    let own = rules().filter(|rule| super::OTHER_COMMANDS.iter().any(|prefix| rule.id.starts_with(prefix)));
    let cases = crate::client::cases::all().iter().map(|case| case.id.as_str());
    checks::ids().into_iter().chain(own.map(|rule| rule.id)).chain(cases).collect()
}

fn revisions(rule: &Rule) -> String {
    match rule.revisions.as_slice() {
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
    decided_ids().into_iter().filter_map(rule)
}

/// A line for each rule, with its id first.
pub fn list() -> String {
    decided().map(|rule| format!("{:42} {:6} {}\n", rule.id, rule.level.as_str(), rule.says)).collect()
}

pub fn explain(id: &str) -> Result<String, Error> {
    let ids = decided_ids();
    let unknown =
        || Error::new(format!("there is no rule `{id}`{}", typo::suggestion(id, ids.iter().copied())));
    let rule = rule(&id.to_lowercase()).ok_or_else(unknown)?;
    let status = match reason_left_out(rule).filter(|_| !ids.contains(rule.id)) {
        Some(reason) => Some(("not checked", reason.to_owned())),
        None => checks::how_decided(rule.id).map(|how| ("checked by", how.to_owned())),
    };
    let facts = [
        Some(("level", rule.level.as_str().to_owned())),
        Some(("binds", rule.binds.map_or("both sides", |side| side.name()).to_owned())),
        Some(("revisions", revisions(rule))),
        Some(("transports", transports(rule))),
        status,
        rule.link(None).map(|link| ("source", link)),
    ];
    let facts: String =
        facts.into_iter().flatten().map(|(name, fact)| format!("  {name:12} {fact}\n")).collect();
    Ok(format!("{}\n  {}\n\n{facts}", rule.id, rule.says))
}

pub fn markdown() -> String {
    let mut page = String::from(
        "# Catalogue\n\nThis page is the output of `mcprove list --markdown`. The rules' levels and wording are \
         model-labelled from the\n[specification](https://modelcontextprotocol.io/specification/), which wins any \
         dispute. Where a rule binds both sides,\n`check` holds the server to it, `client` the client, and `proxy` both.\n\n\
         ## Checked\n\n| Id | Level | Binds | Revisions | Transports | Rule |\n|---|---|---|---|---|---|\n",
    );
    for rule in decided() {
        let (id, says) = match rule.link(None) {
            Some(url) if url.starts_with("https://") => {
                (format!("[`{}`]({url})", rule.id), rule.says.to_owned())
            }
            Some(source) => (format!("`{}`", rule.id), format!("{} Source: {source}.", rule.says)),
            None => (format!("`{}`", rule.id), rule.says.to_owned()),
        };
        let (level, binds) = (rule.level.as_str(), rule.binds.map_or("both", |side| side.name()));
        page += &format!(
            "| {id} | {level} | {binds} | {} | {} | {} |\n",
            revisions(rule),
            transports(rule),
            says.replace('$', "\\$")
        );
    }
    page += "\n## Left out\n\n| Why | Rules |\n|---|---|\n";
    let (ids, mut groups) = (decided_ids(), Vec::<(&str, Vec<String>)>::new());
    for rule in rules().filter(|rule| !ids.contains(rule.id)) {
        let (reason, id) = (reason_left_out(rule).unwrap_or_default(), format!("`{}`", rule.id));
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
    fn every_check_has_a_rule_and_every_other_rule_a_reason() {
        let ids = decided_ids();
        assert_eq!(ids.iter().filter(|id| rule(id).is_none()).collect::<Vec<_>>(), [&""; 0]);
        let unexplained = rules().filter(|rule| !ids.contains(rule.id) && reason_left_out(rule).is_none());
        assert_eq!(unexplained.map(|rule| rule.id).collect::<Vec<_>>(), [""; 0]);
    }

    #[test]
    fn the_manual_has_the_current_page() {
        let page = std::fs::read_to_string(crate::testing::repository().join("docs/catalogue.md")).unwrap();
        assert!(page == markdown(), "run `mcprove list --markdown > docs/catalogue.md`");
    }

    #[test]
    fn a_link_leads_into_the_revision_that_was_judged() {
        let link = |id, revision| {
            rule(id).unwrap().link(Some(revision)).unwrap().replace(super::super::SPECIFICATION, "")
        };
        assert_eq!(link("http.origin.rejected", Revision::V2025_11_25), "2025-11-25/basic/transports");
        assert_eq!(
            link("progress.stops", Revision::V2025_06_18),
            "2025-06-18/basic/utilities/progress#implementation-notes"
        );
    }
}
