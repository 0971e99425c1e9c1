//! What each rule says, at which level, and where it holds. The tables are in `data/`.

pub mod page;

use std::{collections::HashMap, sync::LazyLock};

use crate::{
    report::Level,
    transport::Transport,
    wire::{Revision, Side},
};

const SPECIFICATION: &str = "https://modelcontextprotocol.io/specification/";
/// The rules that commands other than `check` decide by themselves start with one of these.
const OTHER_COMMANDS: &[&str] = &[
    "baseline.",
    "tools.schema.usable",
    "gate.",
    "scenario.",
    "no-lost-writes.",
    "idempotency.",
    "isolation.",
    "stale-proposals.",
    "undo-ownership.",
    "budget.",
    "dry-run.",
    "fuzz.",
    "snapshot.",
    "bench.",
    "client.",
];

#[derive(Debug)]
pub struct Rule {
    pub id: &'static str,
    pub level: Level,
    pub says: &'static str,
    /// `None` where both sides are bound.
    pub binds: Option<Side>,
    pub revisions: Vec<Revision>,
    pub transports: Vec<Transport>,
    pub is_observable: bool,
    source: Source,
}

#[derive(Debug)]
enum Source {
    /// A page of the specification, starting with its revision, or a whole URL, or nothing.
    Clause(&'static str),
    Host {
        limit: Option<usize>,
        source: &'static str,
        as_of: &'static str,
    },
}

fn rows<const N: usize>(table: &'static str) -> impl Iterator<Item = [&'static str; N]> {
    table.lines().skip(1).filter_map(|line| line.split('\t').collect::<Vec<_>>().try_into().ok())
}

fn requirement(
    [id, revisions, role, transports, level, clause, says, observable]: [&'static str; 8],
) -> Rule {
    let is_named = |transport: &Transport| transports == "any" || transports.contains(transport.as_str());
    Rule {
        id,
        says,
        level: match level {
            "MUST" | "MUST NOT" => Level::Must,
            "SHOULD" | "SHOULD NOT" => Level::Should,
            _ => Level::Note,
        },
        binds: [Side::Client, Side::Server].into_iter().find(|side| side.name() == role),
        revisions: Revision::ALL
            .into_iter()
            .filter(|r| revisions == "any" || revisions.contains(r.as_str()))
            .collect(),
        transports: Transport::ALL.into_iter().filter(is_named).collect(),
        is_observable: observable != "no",
        source: Source::Clause(clause),
    }
}

fn host_limit([id, limit, says, source, as_of]: [&'static str; 5]) -> Rule {
    let source = Source::Host { limit: limit.parse().ok(), source, as_of };
    Rule { source, ..requirement([id, "any", "server", "any", "NOTE", "", says, "any"]) }
}

/// The rules that the built-in cases of `mcprove client` bring. They are read only when one is needed.
fn case_rules() -> &'static [Rule] {
    static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
        let rule = |case: &'static crate::client::cases::Case| {
            let (over, level) =
                (case.over.as_deref().unwrap_or("any"), case.level.as_deref().unwrap_or("MUST"));
            let mut rule =
                requirement([&case.id, "any", "client", over, level, "", case.says.as_deref()?, "any"]);
            rule.revisions.retain(|each| {
                case.from.is_none_or(|from| from <= *each) && case.until.is_none_or(|until| *each <= until)
            });
            Some(rule)
        };
        crate::client::cases::all().iter().filter_map(rule).collect()
    });
    &RULES
}

pub fn rules() -> impl Iterator<Item = &'static Rule> {
    tabled_rules().iter().chain(case_rules())
}

fn tabled_rules() -> &'static [Rule] {
    static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
        let tables =
            [include_str!("../../data/requirements.tsv"), include_str!("../../data/field-rules.tsv")];
        let hosts = rows(include_str!("../../data/hosts.tsv")).map(host_limit);
        tables.into_iter().flat_map(rows).map(requirement).chain(hosts).collect()
    });
    &RULES
}

pub fn rule(id: &str) -> Option<&'static Rule> {
    static BY_ID: LazyLock<HashMap<&str, &Rule>> =
        LazyLock::new(|| tabled_rules().iter().map(|r| (r.id, r)).collect());
    BY_ID.get(id).copied().or_else(|| case_rules().iter().find(|rule| rule.id == id))
}

/// Why a rule has no check. A row's id covers all rules that start with it.
pub fn reason_left_out(rule: &Rule) -> Option<&'static str> {
    let mut reasons = rows(include_str!("../../data/left-out.tsv"));
    let listed =
        reasons.find(|[ids, _]| ids.split(' ').any(|id| rule.id.starts_with(id))).map(|[_, why]| why);
    let of_client = "It takes a client that does more than connect, list tools and call one.";
    let listed = listed.or((rule.binds == Some(Side::Client)).then_some(of_client));
    if rule.is_observable { listed } else { Some("It cannot be seen on the wire.") }
}

impl Rule {
    pub fn applies(&self, revision: Revision, transport: Transport) -> bool {
        self.revisions.contains(&revision) && self.transports.contains(&transport)
    }

    pub fn is_binding_on(&self, side: Side) -> bool {
        self.binds.is_none_or(|bound| bound == side)
    }

    pub fn host_limit(&self) -> Option<usize> {
        match self.source {
            Source::Host { limit, .. } => limit,
            Source::Clause(_) => None,
        }
    }

    /// Where to read the rule: in the pages of `revision`, where they have it too.
    pub fn link(&self, revision: Option<Revision>) -> Option<String> {
        let clause = match self.source {
            Source::Host { source, as_of, .. } => return Some(format!("{source}, as of {as_of}")),
            Source::Clause("") => return None,
            Source::Clause(url) if url.starts_with("https://") => return Some(url.to_owned()),
            Source::Clause(clause) => clause,
        };
        let (cited, page) = clause.split_once('/')?;
        let (revision, page) = match revision.filter(|revision| revision.as_str() != cited) {
            Some(revision) if cited == Revision::MODERN.as_str() => {
                legacy_page(page).map_or((cited, page.to_owned()), |page| (revision.as_str(), page))
            }
            Some(revision) if !self.id.starts_with("sse.") && !revision.is_modern() => {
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
