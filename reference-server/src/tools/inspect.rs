//! Looking at a board.

use mcprove_pcb::board::{Layers, Net};
use mcprove_pcb::drc::Severity;
use mcprove_pcb::geometry::{Point, Rect, to_mm};
use mcprove_pcb::render::{self, View};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::geometry::{self, Mm, layer_names};
use super::tool::{Call, NoArguments, Tool};
use super::views;
use crate::outcome::{Code, Outcome, Problems, Result};
use crate::service::Design;
use crate::text::{count, quoted};

const FOOTPRINT_PAGE: usize = 100;
const TRACE_LIMIT: usize = 2_000;

pub(super) fn tools() -> Vec<Tool> {
    vec![
        Tool::summarises("designer_get_design_summary", summary)
            .about("Summarise a design", "Gives a design's name, revision, size, item counts and DRC counts."),
        Tool::reads("designer_get_pcb_state", state).on_design()
            .about("Read a board's set-up", "Gives a board's layers, outline, rules, net classes, nets, zones, keepouts and waivers."),
        Tool::reads("designer_get_pcb_layout", layout).on_design()
            .about("Read a board's layout", "Gives footprints with their pads, a page at a time, and up to 2,000 traces and as many vias. Filter by net to see all of one net. It says when it left something out."),
        Tool::reads("designer_render", picture).on_design()
            .about("Draw a board", "Draws the board from the front as a PNG. Violations are ringed, and open connections are thin white lines."),
        Tool::reads("designer_get_bom", bom).on_design()
            .about("Read the bill of materials", "Lists a design's parts, grouped by component and value."),
    ]
}

fn summary(design: &Design) -> Outcome {
    let info = &design.info;
    let board = design.document.board();
    let data = json!({
        "designId": info.id,
        "name": info.name,
        "revision": info.revision,
        "copperLayers": board.layers().len(),
        "bounds": board.bounds().map(views::bounds),
        "parts": board.footprints().count(),
        "nets": board.nets().len(),
        "traces": board.tracks().count(),
        "vias": board.vias().count(),
        "zones": board.zones().count(),
        "keepouts": board.keepouts().count(),
        "drc": design.document.counts(),
    });
    Outcome::new(
        format!("{} at revision {}. {}", quoted(&info.name), info.revision, design.document.verdict()),
        data,
    )
}

fn state(call: &Call<'_>, NoArguments {}: NoArguments) -> Result<Outcome> {
    let design = call.design()?;
    let board = design.document.board();
    let rules = board.rules();
    let ignored = rules.severities.iter().filter(|(_, severity)| **severity == Severity::Ignore);
    let data = json!({
        "revision": design.info.revision,
        "drc": design.document.counts(),
        "layers": layer_names(board.layers()),
        "bounds": board.bounds().map(views::bounds),
        "rules": {
            "minClearanceMm": to_mm(rules.min_clearance),
            "minTrackWidthMm": to_mm(rules.min_track_width),
            "minViaDiameterMm": to_mm(rules.min_via_diameter),
            "minDrillMm": to_mm(rules.min_drill),
            "edgeClearanceMm": to_mm(rules.edge_clearance),
        },
        "netClasses": rules.all_classes().map(|class| views::net_class(board, class)).collect::<Value>(),
        "ignoredClasses": ignored.map(|(class, _)| class.name()).collect::<Value>(),
        "waivers": board.waivers(),
        "zones": board.zones().map(|zone| views::zone(board, zone)).collect::<Value>(),
        "keepouts": board.keepouts().map(|keepout| views::keepout(board, keepout)).collect::<Value>(),
        "nets": board.nets(),
    });
    Ok(Outcome::new(format!("Revision {}. {}", design.info.revision, design.document.verdict()), data))
}

#[derive(Deserialize, JsonSchema)]
struct Layout {
    /// Only what is on this net
    net: Option<String>,
    /// How many footprints to pass over; use `nextOffset` for the next page
    #[schemars(range(max = 1_000_000))]
    offset: Option<usize>,
    /// Footprints in a page; 100 by default
    #[schemars(range(min = 1, max = 500))]
    limit: Option<usize>,
}

fn layout(call: &Call<'_>, input: Layout) -> Result<Outcome> {
    let design = call.design()?;
    let board = design.document.board();
    let mut problems = Problems::default();
    let wanted = input.net.and_then(|name| problems.take(geometry::net(&board.nets(), &name)));
    problems.finish()?;
    let is_wanted = |net: &Net| wanted.as_ref().is_none_or(|wanted| wanted == net);
    let parts = board.footprints().map(|(_, part)| part);
    let parts: Vec<_> =
        parts.filter(|part| wanted.is_none() || part.pads.iter().any(|pad| is_wanted(&pad.net))).collect();
    let tracks: Vec<_> = board.tracks().filter(|(_, track)| is_wanted(&track.net)).collect();
    let vias: Vec<_> = board.vias().filter(|(_, via)| is_wanted(&via.net)).collect();

    let offset = input.offset.unwrap_or(0);
    let limit = input.limit.unwrap_or(FOOTPRINT_PAGE);
    let (next, more_parts) = views::next_page(offset, limit, parts.len()).unzip();
    let capped = [("traces", tracks.len()), ("vias", vias.len())]
        .into_iter()
        .filter(|(_, total)| *total > TRACE_LIMIT);
    let capped =
        capped.map(|(kind, total)| format!("Only {TRACE_LIMIT} of {total} {kind} are shown; filter by net."));
    let warnings: Vec<_> = more_parts.into_iter().chain(capped).collect();
    let data = json!({
        "revision": design.info.revision,
        "totals": { "footprints": parts.len(), "traces": tracks.len(), "vias": vias.len() },
        "nextOffset": next,
        "truncated": !warnings.is_empty(),
        "footprints": parts.iter().skip(offset).take(limit).map(|part| views::footprint(part)).collect::<Value>(),
        "traces": tracks.iter().copied().take(TRACE_LIMIT).map(views::track).collect::<Value>(),
        "vias": vias.iter().copied().take(TRACE_LIMIT).map(views::via).collect::<Value>(),
    });
    let summary = format!(
        "{}, {} and {}.",
        count(parts.len(), "footprint"),
        count(tracks.len(), "trace"),
        count(vias.len(), "via")
    );
    Ok(Outcome::new(summary, data).warn(warnings))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Window {
    x_mm: Mm,
    y_mm: Mm,
    width_mm: Mm,
    height_mm: Mm,
}

#[derive(Deserialize, JsonSchema)]
struct Picture {
    /// Copper layers to show, such as F.Cu; all by default
    #[schemars(length(max = 32))]
    layers: Option<Vec<String>>,
    /// The part of the board to show, from its top left corner
    window: Option<Window>,
    /// The longer side; 800 by default
    #[schemars(range(min = 64, max = 2_000))]
    pixels: Option<u32>,
}

fn picture(call: &Call<'_>, input: Picture) -> Result<Outcome> {
    let design = call.design()?;
    let board = design.document.board();
    let mut problems = Problems::default();
    let layers = input.layers.map_or(Layers::ALL, |names| geometry::layers(board, &names, &mut problems));
    let window = input.window.map(|window| {
        let corner = Point::new(window.x_mm.nm(), window.y_mm.nm());
        let size = Point::new(
            window.width_mm.size("widthMm", &mut problems),
            window.height_mm.size("heightMm", &mut problems),
        );
        Rect::new(corner, corner + size)
    });
    problems.finish()?;
    let view =
        View { layers, window, report: Some(&design.document.report), pixels: input.pixels.unwrap_or(800) };
    let png = render::png(board, &view).map_err(|error| Code::Internal.because(error.to_string()))?;
    let summary = format!("A picture of revision {}. {}", design.info.revision, design.document.verdict());
    let data = json!({ "revision": design.info.revision, "drc": design.document.counts() });
    Ok(Outcome { png: Some(png), ..Outcome::new(summary, data) })
}

fn bom(call: &Call<'_>, NoArguments {}: NoArguments) -> Result<Outcome> {
    let design = call.design()?;
    Ok(Outcome::new(
        format!("{}.", count(design.document.board().footprints().count(), "part")),
        views::bom(&design),
    ))
}
