//! A board's limits and net classes.

use std::collections::BTreeSet;

use mcprove_pcb::board::{Edit, Net, NetClass, Rules};
use mcprove_pcb::geometry::to_mm;
use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::Reason;
use super::geometry::{self, Mm};
use super::tool::{Call, Tier, Tool};
use crate::model::Plan;
use crate::outcome::{Problems, Result};
use crate::text::{count, quoted};

pub(super) fn tools() -> Vec<Tool> {
    vec![Tool::plans("pcb_set_design_rules", Tier::NeedsApproval, set_rules).on_design().about(
        "Set design rules",
        "Asks the operator to change the limits that you name. netClasses replaces all classes and which nets are in them; the class called Default holds the other nets, and stays if you leave it out.",
    )]
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Class {
    #[schemars(length(min = 1, max = 100))]
    name: String,
    clearance_mm: Mm,
    track_width_mm: Mm,
    via_diameter_mm: Mm,
    via_drill_mm: Mm,
    #[schemars(length(max = 5_000))]
    nets: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct SetRules {
    min_clearance_mm: Option<Mm>,
    min_track_width_mm: Option<Mm>,
    min_via_diameter_mm: Option<Mm>,
    min_drill_mm: Option<Mm>,
    edge_clearance_mm: Option<Mm>,
    #[schemars(length(max = 16))]
    net_classes: Option<Vec<Class>>,
    /// Shown to the operator
    reason: Option<Reason>,
}

type Check = fn(Mm, &str, &mut Problems) -> i64;

fn set_rules(call: &Call<'_>, input: SetRules) -> Result<Plan> {
    let design = call.design()?;
    let board = design.document.board();
    let mut rules = board.rules().clone();
    let mut problems = Problems::default();
    let mut changes = Vec::new();
    let limits: [(_, _, _, Check); 5] = [
        ("minClearanceMm", input.min_clearance_mm, &mut rules.min_clearance, Mm::gap),
        ("minTrackWidthMm", input.min_track_width_mm, &mut rules.min_track_width, Mm::size),
        ("minViaDiameterMm", input.min_via_diameter_mm, &mut rules.min_via_diameter, Mm::size),
        ("minDrillMm", input.min_drill_mm, &mut rules.min_drill, Mm::size),
        ("edgeClearanceMm", input.edge_clearance_mm, &mut rules.edge_clearance, Mm::gap),
    ];
    for (name, wanted, limit, check) in limits {
        if let Some(wanted) = wanted {
            changes.push(format!("{name} from {} to {}", to_mm(*limit), wanted.0));
            *limit = check(wanted, name, &mut problems);
        }
    }
    if input.min_drill_mm.or(input.min_via_diameter_mm).is_some() {
        problems
            .require(rules.min_drill < rules.min_via_diameter, "minDrillMm must be below minViaDiameterMm");
    }
    if let Some(classes) = &input.net_classes {
        set_classes(&mut rules, classes, &board.nets(), &mut problems);
        changes.push(format!(
            "the net classes to [{}]",
            classes.iter().map(Class::describe).collect::<Vec<_>>().join("; ")
        ));
    }
    problems.require(!changes.is_empty(), "name at least one rule to set");
    problems.finish()?;
    let edit = design.document.with_refill(Edit::SetRules(Box::new(rules)))?;
    Ok(Plan::edit(format!("Set {}", changes.join(", ")), edit).because(input.reason))
}

fn set_classes(rules: &mut Rules, classes: &[Class], known: &BTreeSet<Net>, problems: &mut Problems) {
    rules.classes.clear();
    rules.assignments.clear();
    let mut names = BTreeSet::new();
    for input in classes {
        problems.require(
            names.insert(input.name.to_lowercase()),
            format!("two classes are called {}", quoted(&input.name)),
        );
        let mut class = input.checked(rules, problems);
        if class.name.eq_ignore_ascii_case(&rules.default_class.name) {
            class.name.clone_from(&rules.default_class.name);
            rules.default_class = class.clone();
        } else {
            rules.classes.push(class.clone());
        }
        for name in input.nets.iter().flatten() {
            let earlier = problems
                .take(geometry::net(known, name))
                .and_then(|net| rules.assignments.insert(net, class.name.clone()));
            problems.require(earlier.is_none(), format!("the net {} is in two classes", quoted(name)));
        }
    }
}

impl Class {
    fn checked(&self, rules: &Rules, problems: &mut Problems) -> NetClass {
        let of = |key: &str| format!("{key} of {}", quoted(&self.name));
        let class = NetClass {
            name: self.name.clone(),
            clearance: self.clearance_mm.size(&of("clearanceMm"), problems),
            track_width: self.track_width_mm.size(&of("trackWidthMm"), problems),
            via_diameter: self.via_diameter_mm.size(&of("viaDiameterMm"), problems),
            via_drill: self.via_drill_mm.size(&of("viaDrillMm"), problems),
        };
        problems.require(
            class.via_drill < class.via_diameter,
            format!("{} must be below its viaDiameterMm", of("viaDrillMm")),
        );
        let floors = [
            ("trackWidthMm", class.track_width, rules.min_track_width),
            ("viaDiameterMm", class.via_diameter, rules.min_via_diameter),
            ("viaDrillMm", class.via_drill, rules.min_drill),
        ];
        for (key, _, floor) in floors.into_iter().filter(|(_, size, floor)| (1..*floor).contains(size)) {
            problems.add(format!("{} is below the board's minimum of {}", of(key), to_mm(floor)));
        }
        class
    }

    fn describe(&self) -> String {
        let [clearance, width, diameter, drill] =
            [self.clearance_mm, self.track_width_mm, self.via_diameter_mm, self.via_drill_mm]
                .map(|length| length.0);
        let nets = count(self.nets.as_ref().map_or(0, Vec::len), "net");
        format!(
            "{}: clearance {clearance}, track {width}, via {diameter}/{drill} mm, {nets}",
            quoted(&self.name)
        )
    }
}
