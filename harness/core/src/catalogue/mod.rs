//! What each rule says, at which level, and where it holds. The tables are in `data/`, and `build.rs` reads them.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::error::Error;
use crate::typo;
use crate::wire::{Revision, Side, Transport};

mod advice;

pub use advice::{Advice, Severity, known_sdk_fault};

include!(concat!(env!("OUT_DIR"), "/rules.rs"));

const SPECIFICATION: &str = "https://modelcontextprotocol.io/specification/";

/// How much a rule weighs in the specification.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Must,
    Should,
    Note,
}

impl Level {
    /// That of a failure whose rule has no advice of its own.
    pub fn usual_severity(self) -> Severity {
        [Severity::Error, Severity::Warning, Severity::Note][self as usize]
    }

    pub fn as_str(self) -> &'static str {
        ["must", "should", "note"][self as usize]
    }
}

#[derive(Debug)]
pub struct Rule {
    pub id: RuleId,
    /// The id as users write it.
    pub name: &'static str,
    pub family: Family,
    pub level: Level,
    pub says: &'static str,
    /// `None` where both sides are bound.
    pub binds: Option<Side>,
    pub revisions: &'static [Revision],
    pub transports: &'static [Transport],
    pub is_observable: bool,
    pub source: Source,
    pub advice: Option<Advice>,
}

/// Who demands a rule. A clause is a page of the specification that starts with its revision, or a whole URL.
#[derive(Debug)]
pub enum Source {
    Specification(&'static str),
    /// mcprove itself, with a related clause or nothing.
    Own(&'static str),
    Host {
        limit: Option<usize>,
        source: &'static str,
        as_of: &'static str,
    },
}

/// In the order of their ids.
pub fn all_rules() -> &'static [Rule] {
    &RULES
}

impl RuleId {
    pub fn rule(self) -> &'static Rule {
        &RULES[self as usize]
    }

    pub fn as_str(self) -> &'static str {
        self.rule().name
    }

    pub fn family(self) -> Family {
        self.rule().family
    }

    pub fn named(name: &str) -> Option<Self> {
        RULES.binary_search_by_key(&name, |rule| rule.name).ok().map(|at| RULES[at].id)
    }
}

impl Family {
    pub fn as_str(self) -> &'static str {
        let member = RULES.iter().find(|rule| rule.family == self);
        member.and_then(|rule| rule.name.split('.').next()).unwrap_or_default()
    }

    pub fn named(name: &str) -> Option<Self> {
        RULES.iter().find(|rule| rule.name.split('.').next() == Some(name)).map(|rule| rule.family)
    }
}

impl FromStr for RuleId {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::named(name).ok_or_else(|| {
            let suggestion = typo::suggestion(name, RULES.iter().map(|rule| rule.name));
            Error::Usage(format!("there is no rule `{name}`{suggestion}"))
        })
    }
}

impl fmt::Display for RuleId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl Serialize for RuleId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl<'de> Deserialize<'de> for RuleId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

impl Rule {
    pub fn applies(&self, revision: Revision, transport: Transport) -> bool {
        self.revisions.contains(&revision) && self.transports.contains(&transport)
    }

    pub fn severity(&self) -> Severity {
        self.advice.as_ref().map_or(self.level.usual_severity(), |advice| advice.severity)
    }

    pub fn is_binding_on(&self, side: Side) -> bool {
        self.binds.is_none_or(|bound| bound == side)
    }

    pub fn host_limit(&self) -> Option<usize> {
        if let Source::Host { limit, .. } = self.source { limit } else { None }
    }

    /// Why the rule has no check. An id in `left-out.tsv` covers all rules that start with it.
    pub fn reason_left_out(&self) -> Option<&'static str> {
        if !self.is_observable {
            return Some("It cannot be seen on the wire.");
        }
        let mut rows =
            include_str!("../../data/left-out.tsv").lines().skip(1).filter_map(|row| row.split_once('\t'));
        match rows.find(|(ids, _)| ids.split(' ').any(|id| self.name.starts_with(id))) {
            Some((_, reason)) => Some(reason),
            None if self.binds == Some(Side::Client) => {
                Some("It takes a client that does more than connect, list tools and call one.")
            }
            None => None,
        }
    }

    /// Where to read the rule: in the pages of `revision`, where they have it too.
    pub fn link(&self, revision: Option<Revision>) -> Option<String> {
        let clause = match self.source {
            Source::Host { source, as_of, .. } => return Some(format!("{source}, as of {as_of}")),
            Source::Specification(clause) | Source::Own(clause) => clause,
        };
        if clause.starts_with("https://") {
            return Some(clause.to_owned());
        }
        let (cited, page) = clause.split_once('/')?;
        let (revision, page) = match revision.filter(|revision| revision.as_str() != cited) {
            Some(revision) if cited == Revision::MODERN.as_str() => {
                legacy_page(page).map_or((cited, page.to_owned()), |page| (revision.as_str(), page))
            }
            Some(revision) if self.family != Family::Sse && !revision.is_modern() => {
                (revision.as_str(), page.to_owned())
            }
            _ => (cited, page.to_owned()),
        };
        Some(format!("{SPECIFICATION}{revision}/{}", page.replace("/index", "")))
    }
}

/// Where the legacy revisions keep what 2026-07-28 has at `page`.
fn legacy_page(page: &str) -> Option<String> {
    let moved = [
        ("basic/transports/stdio", "basic/transports#stdio"),
        ("basic/transports/", "basic/transports"),
        ("basic/patterns/cancellation#timeouts", "basic/lifecycle#timeouts"),
        ("basic/versioning", "basic/lifecycle"),
        ("basic/authorization", "basic/authorization"),
    ];
    match moved.into_iter().find(|(new, _)| page.starts_with(new)) {
        Some((_, old)) => Some(old.to_owned()),
        None if page.starts_with("schema") => None,
        None => Some(page.replace("basic/patterns/", "basic/utilities/")),
    }
}

#[cfg(test)]
mod tests {
    use super::{RuleId, *};

    #[test]
    fn a_link_leads_into_the_revision_that_was_judged() {
        let link = |id: RuleId, revision| id.rule().link(Some(revision)).unwrap().replace(SPECIFICATION, "");
        assert_eq!(link(RuleId::HttpOriginRejected, Revision::V2025_11_25), "2025-11-25/basic/transports");
        assert_eq!(
            link(RuleId::ProgressStops, Revision::V2025_06_18),
            "2025-06-18/basic/utilities/progress#implementation-notes"
        );
    }

    #[test]
    fn every_id_is_found_by_its_name_and_an_unknown_one_is_refused() {
        assert!(
            all_rules()
                .iter()
                .all(|rule| RuleId::named(rule.name) == Some(rule.id) && rule.id.as_str() == rule.name)
        );
        assert!(
            "fuzz.crsh".parse::<RuleId>().unwrap_err().to_string().ends_with("did you mean `fuzz.crash`?")
        );
    }
}
