//! The design-rule report, and suppressing parts of it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use mcprove_pcb::board::Edit;
use mcprove_pcb::drc::{Severity, Status, Violation, ViolationType};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::arguments::Reason;
use super::tool::{Call, Tier, Tool};
use super::{geometry, views};
use crate::model::Plan;
use crate::outcome::{Outcome, Problems, Result};
use crate::text::{count, quoted};

const PAGE: usize = 50;

pub(super) fn tools() -> Vec<Tool> {
    vec![
        Tool::reads("designer_run_drc", report).on_design().about(
            "Check the design rules",
            "Lists violations and open connections, active ones first, a page at a time. It counts active, waived, hidden and raw ones, and is clean only when there are none at all.",
        ),
        Tool::plans("pcb_waive_drc_violations", Tier::NeedsApproval, waive).on_design().about(
            "Waive violations",
            "Asks the operator to accept violations from the current report, for a reason. Shorts cannot be waived. A call that only takes waivers back applies at once.",
        ),
        Tool::plans("pcb_set_drc_rule_class_ignores", Tier::AlwaysNeedsApproval, ignore).on_design().about(
            "Ignore classes of violation",
            "Sets which whole classes of violation, such as courtyards_overlap, are hidden. Hiding one more needs approval every time; a call that only shows classes again applies at once.",
        ),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct Report {
    /// Only violations that involve this net
    net: Option<String>,
    /// How many to pass over; use `nextOffset` for the next page
    #[schemars(range(max = 10_000_000))]
    offset: Option<usize>,
    /// 50 by default
    #[schemars(range(min = 1, max = 500))]
    limit: Option<usize>,
}

fn report(call: &Call<'_>, input: Report) -> Result<Outcome> {
    let design = call.design()?;
    let document = &design.document;
    let mut problems = Problems::default();
    let net = input.net.and_then(|name| problems.take(geometry::net(&document.board().nets(), &name)));
    problems.finish()?;
    let involves =
        |one: &&Violation| net.as_ref().is_none_or(|net| one.subjects.iter().any(|item| item.net == *net));
    let mut violations: Vec<_> = document.report.all().filter(involves).collect();
    violations.sort_by_key(|one| (one.status != Status::Active, !one.short, one.severity));
    let offset = input.offset.unwrap_or(0);
    let limit = input.limit.unwrap_or(PAGE);
    let (next, more) = views::next_page(offset, limit, violations.len()).unzip();
    let page = violations.iter().skip(offset).take(limit).map(|one| views::violation(document.board(), one));
    let data = json!({
        "revision": design.info.revision,
        "drc": document.counts(),
        "nextOffset": next,
        "violations": page.collect::<Value>(),
    });
    Ok(Outcome::new(document.verdict(), data).warn(more).warn(document.caveats()))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Waive {
    /// Ids from designer_run_drc
    #[schemars(length(max = 500))]
    waive: Option<Vec<String>>,
    /// Why they are acceptable; needed with `waive`
    reason: Option<Reason>,
    /// Ids whose waivers should end
    #[schemars(length(max = 500))]
    take_back: Option<Vec<String>>,
}

fn waive(call: &Call<'_>, input: Waive) -> Result<Plan> {
    let design = call.design()?;
    let document = &design.document;
    let mut problems = Problems::default();
    let [waived, taken_back] =
        [input.waive, input.take_back].map(|ids| ids.into_iter().flatten().collect::<BTreeSet<_>>());
    let reason = input.reason.map(|reason| reason.0).filter(|reason| !reason.trim().is_empty());
    problems.require(!waived.is_empty() || !taken_back.is_empty(), "name ids to waive or to take back");
    problems.require(waived.is_empty() || reason.is_some(), "a waiver needs a reason");
    problems.require(waived.is_disjoint(&taken_back), "an id cannot be both waived and taken back");
    let current: HashMap<_, _> = document.report.all().map(|one| (&one.id, one)).collect();
    let mut classes = BTreeMap::<_, usize>::new();
    for id in &waived {
        match current.get(id) {
            Some(one) if one.short => problems.add(format!("{id} is a short, which cannot be waived")),
            Some(one) => *classes.entry(one.kind).or_default() += 1,
            None => problems.add(format!("{} is not in the current report", quoted(id))),
        }
    }
    for id in &taken_back {
        problems
            .require(document.board().waivers().contains_key(id), format!("{} is not waived", quoted(id)));
    }
    problems.finish()?;
    let classes: Vec<_> = classes.iter().map(|(class, number)| format!("{number} {class}")).collect();
    let summary = match (waived.len(), count(taken_back.len(), "waiver")) {
        (0, back) => format!("Take back {back}"),
        (new, _) if taken_back.is_empty() => {
            format!("Waive {} ({})", count(new, "violation"), classes.join(", "))
        }
        (new, back) => {
            format!("Waive {} ({}) and take back {back}", count(new, "violation"), classes.join(", "))
        }
    };
    let harmless = waived.is_empty();
    let additions = waived.into_iter().map(|violation| Edit::Waive { violation, reason: reason.clone() });
    let edit: Edit = additions
        .chain(taken_back.into_iter().map(|violation| Edit::Waive { violation, reason: None }))
        .collect();
    Ok(Plan { harmless, ..Plan::edit(summary, edit).because(reason) })
}

#[derive(Deserialize, JsonSchema)]
struct Ignore {
    /// All the classes that should be hidden; an empty list shows every class
    #[schemars(length(max = 50))]
    classes: Vec<String>,
    /// Shown to the operator
    reason: Option<Reason>,
}

fn ignore(call: &Call<'_>, input: Ignore) -> Result<Plan> {
    let design = call.design()?;
    let mut rules = design.document.board().rules().clone();
    let mut problems = Problems::default();
    let class = |name: &String| {
        name.parse::<ViolationType>().map_err(|_| format!("{} is no type of violation", quoted(name)))
    };
    let hidden: BTreeSet<_> = input.classes.iter().filter_map(|name| problems.take(class(name))).collect();
    problems.finish().map_err(|mut refusal| {
        refusal.details["choices"] = json!(ViolationType::ALL.as_slice());
        refusal
    })?;
    let harmless = hidden.iter().all(|class| rules.severity(*class) == Severity::Ignore);
    rules.severities.retain(|_, severity| *severity != Severity::Ignore);
    rules.severities.extend(hidden.iter().map(|class| (*class, Severity::Ignore)));
    let names: Vec<_> = hidden.iter().map(|class| class.name()).collect();
    let affected =
        count(design.document.report.all().filter(|one| hidden.contains(&one.kind)).count(), "violation");
    let summary = if names.is_empty() {
        "Show every class of violation".to_owned()
    } else {
        format!("Hide all of {} (now {affected}) and show every other class", names.join(", "))
    };
    let plan = Plan::edit(summary, Edit::SetRules(Box::new(rules))).because(input.reason);
    Ok(Plan { harmless, ..plan })
}
