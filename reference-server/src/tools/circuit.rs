//! Stating a circuit, and checking the board against it.

use std::collections::{BTreeMap, HashMap, HashSet};

use mcprove_pcb::board::{Board, Edit, Footprint, ItemId, Net, Placement};
use mcprove_pcb::geometry::{Nm, Point};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::geometry::is_inside;
use super::tool::{Call, NoArguments, Tier, Tool};
use crate::model::{Circuit, CircuitNet, Component, Delta, Part, Plan};
use crate::outcome::{Code, Outcome, Problems, Result};
use crate::service::Document;
use crate::text::{count, quoted};

/// New parts wait beside the board, on a grid that the largest package fits.
const STAGING_PITCH: Nm = 12_000_000;
const STAGING_ROWS: Nm = 20;

pub(super) fn tools() -> Vec<Tool> {
    vec![
        Tool::plans("compile_circuit", Tier::Changes, compile).on_design().about(
            "State the circuit",
            "States a design's whole circuit: its parts, from the library, and its nets. New parts wait beside the board until you place them; parts that stay keep their place; parts that you leave out are removed.",
        ),
        Tool::reads("designer_run_erc", erc).on_design().about(
            "Check the circuit",
            "Reports unconnected pins, nets with a single pin, and outputs that drive each other, in the circuit that compile_circuit was given.",
        ),
        Tool::reads("designer_verify_build", verify).on_design().about(
            "Verify the build",
            "Compares the board with the circuit that compile_circuit was given: parts placed, nets connected, no power net open, and a clean ERC.",
        ),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct PartInput {
    /// Such as R1
    #[serde(rename = "ref")]
    #[schemars(regex(pattern = "^[A-Za-z][A-Za-z0-9_]{0,31}$"))]
    reference: String,
    /// An id from library_search_components
    component: String,
    /// Such as 10k; by default the component's name
    #[schemars(length(max = 200))]
    value: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct NetInput {
    #[schemars(length(min = 1, max = 100))]
    name: String,
    /// Each as REF.PAD, by the pin's number
    #[schemars(length(min = 1, max = 2_000))]
    pads: Vec<String>,
    /// Whether it is a supply or ground
    power: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
struct Compile {
    #[schemars(length(max = 2_000))]
    parts: Vec<PartInput>,
    #[schemars(length(max = 5_000))]
    nets: Vec<NetInput>,
}

fn compile(call: &Call<'_>, input: Compile) -> Result<Plan> {
    let design = call.design()?;
    let library = call.service.components(call.actor)?;
    let circuit = checked(&input, &library, &design.document)?;
    let board = lay_out(&input, &library, &design.document);
    let findings = circuit.erc();
    let summary = format!(
        "Compile a circuit of {} and {}",
        count(circuit.parts.len(), "part"),
        count(circuit.nets.len(), "net")
    );
    let warning = (!findings.is_empty())
        .then(|| format!("ERC has {}; see designer_run_erc.", count(findings.len(), "finding")));
    let plan =
        Plan::edit(summary, Delta { circuit: Some(circuit), ..design.document.with_refill(board)?.into() });
    Ok(Plan { warnings: warning.into_iter().collect(), ..plan })
}

fn checked(input: &Compile, library: &BTreeMap<String, Component>, document: &Document) -> Result<Circuit> {
    let mut problems = Problems::default();
    let mut circuit = Circuit::default();
    let compiled: HashSet<_> = document.circuit.parts.iter().map(|part| &part.reference).collect();
    let on_board = document.board().footprints().map(|(_, part)| &part.reference);
    let imported: HashSet<_> = on_board.filter(|reference| !compiled.contains(reference)).collect();
    let mut references = HashSet::new();
    let mut free_pads = HashSet::new();
    for PartInput { reference, component, .. } in &input.parts {
        problems.require(references.insert(reference), format!("{reference} is listed twice"));
        problems.require(!imported.contains(reference), format!("{reference} is taken by an imported part"));
        let found = library
            .get(component)
            .ok_or_else(|| format!("{reference}: the library has no {}", quoted(component)));
        if let Some(Component { id, pins, .. }) = problems.take(found) {
            free_pads.extend(pins.iter().map(|pin| format!("{reference}.{}", pin.number)));
            circuit.parts.push(Part {
                reference: reference.clone(),
                component: id.clone(),
                pins: pins.clone(),
            });
        }
    }
    let all_pads = free_pads.clone();
    let mut names = HashSet::new();
    for NetInput { name, pads, power } in &input.nets {
        problems.require(names.insert(name), format!("the net {} is listed twice", quoted(name)));
        for pad in pads.iter().filter(|pad| !free_pads.remove(*pad)) {
            let fault = if all_pads.contains(pad) {
                "is listed more than once"
            } else {
                "is not a pad of these parts"
            };
            problems.add(format!("{} {fault}", quoted(pad)));
        }
        circuit.nets.push(CircuitNet {
            name: name.clone(),
            pads: pads.clone(),
            power: power.unwrap_or(false),
        });
    }
    problems.finish().map(|()| circuit)
}

/// The edit that gives the board exactly these parts, each pad on its net.
fn lay_out(input: &Compile, library: &BTreeMap<String, Component>, document: &Document) -> Edit {
    let compiled: HashSet<_> = document.circuit.parts.iter().map(|part| &part.reference).collect();
    let on_board = document.board().footprints().filter(|(_, part)| compiled.contains(&part.reference));
    let mut earlier: BTreeMap<&str, (ItemId, &Footprint)> =
        on_board.map(|found| (found.1.reference.as_str(), found)).collect();
    let nets: HashMap<_, _> =
        input.nets.iter().flat_map(|net| net.pads.iter().map(|pad| (pad, net.name.as_str()))).collect();
    let mut staging = staging_positions(document.board());
    let mut edits = Vec::new();
    for (part, component) in input.parts.iter().filter_map(|part| Some((part, library.get(&part.component)?)))
    {
        let mut footprint = component.footprint(&part.reference);
        footprint.value = part.value.clone().unwrap_or_else(|| component.name.clone());
        for pad in &mut footprint.pads {
            pad.net = nets
                .get(&format!("{}.{}", part.reference, pad.number))
                .map_or_else(Net::default, |name| Net::from(*name));
        }
        edits.push(match earlier.remove(part.reference.as_str()) {
            Some((id, old)) => Edit::Put(id, footprint.placed(old.placement).into()),
            None => Edit::add(footprint.placed(Placement::at(staging.next().unwrap_or_default()))),
        });
    }
    edits.into_iter().chain(earlier.into_values().map(|(id, _)| Edit::Remove(id))).collect()
}

/// Free places to the left of the board, or of the origin, where an outline is unlikely to grow.
fn staging_positions(board: &Board) -> impl Iterator<Item = Point> {
    let corner = board.bounds().map_or(Point::ZERO, |bounds| bounds.min);
    let taken: HashSet<Point> = board.footprints().map(|(_, part)| part.placement.at).collect();
    let place = move |number: Nm| {
        corner + Point::new(-1 - number / STAGING_ROWS, number % STAGING_ROWS) * STAGING_PITCH
    };
    (0..).map(place).filter(move |place| !taken.contains(place))
}

fn compiled(document: &Document) -> Result<&Circuit> {
    if document.circuit.parts.is_empty() {
        return Err(
            Code::Conflict.because("This design has no circuit to check. State one with compile_circuit.")
        );
    }
    Ok(&document.circuit)
}

fn erc(call: &Call<'_>, NoArguments {}: NoArguments) -> Result<Outcome> {
    let findings = compiled(&call.design()?.document)?.erc();
    let summary = if findings.is_empty() {
        "ERC is clean.".to_owned()
    } else {
        format!("ERC has {}.", count(findings.len(), "finding"))
    };
    Ok(Outcome::new(summary, json!({ "clean": findings.is_empty(), "findings": findings })))
}

fn verify(call: &Call<'_>, NoArguments {}: NoArguments) -> Result<Outcome> {
    let design = call.design()?;
    let document = &design.document;
    let circuit = compiled(&design.document)?;
    let outline = document.board().outline();
    let on_board =
        |part: &Footprint| part.pads.iter().all(|pad| is_inside(&outline, part.placement.to_board(pad.at)));
    let parts = document.board().footprints().map(|(_, part)| part);
    let placed: HashSet<_> = parts.filter(|part| on_board(part)).map(|part| &part.reference).collect();
    let unplaced =
        circuit.parts.iter().map(|part| &part.reference).filter(|reference| !placed.contains(reference));
    // A waiver does not connect anything, so suppressed open connections count too.
    let open_ends = document.report.unconnected.iter().flat_map(|open| &open.subjects);
    let open: HashSet<&str> = open_ends.map(|end| end.net.name()).collect();
    let open_nets = || circuit.nets.iter().filter(|net| open.contains(net.name.as_str()));
    let checks = [
        ("parts_placed", json!(unplaced.collect::<Vec<_>>())),
        ("nets_connected", open_nets().map(|net| net.name.as_str()).collect()),
        ("power_nets_connected", open_nets().filter(|net| net.power).map(|net| net.name.as_str()).collect()),
        ("erc_clean", json!(circuit.erc())),
    ];
    let passes = |offenders: &Value| *offenders == json!([]);
    let failed: Vec<_> =
        checks.iter().filter(|(_, offenders)| !passes(offenders)).map(|(name, _)| *name).collect();
    let verdict = if failed.is_empty() {
        "The board matches its circuit".to_owned()
    } else {
        format!("Not yet: {}", failed.join(", "))
    };
    let checks = checks.map(
        |(name, offenders)| json!({ "name": name, "passed": passes(&offenders), "offenders": offenders }),
    );
    let data = json!({ "passed": failed.is_empty(), "checks": checks, "drc": document.counts() });
    Ok(Outcome::new(format!("{verdict}. {}", document.verdict()), data))
}
