//! Limits that keep all later arithmetic from overflowing. Design rules are the checker's business.

use std::collections::BTreeSet;

use super::{Footprint, Item, Land, Layer, Layers, Pad, PadForm, Rules, Stroke, Surface, Text, Zone};
use crate::geometry::{MAX_COORDINATE, Nm, Point, Rect, to_mm};

type Checked = Result<(), String>;

fn coordinate(value: Nm) -> Checked {
    if (-MAX_COORDINATE..=MAX_COORDINATE).contains(&value) {
        return Ok(());
    }
    Err(format!("{} mm is beyond the limit of {} mm", to_mm(value), MAX_COORDINATE / 1_000_000))
}

fn points<'a>(points: impl IntoIterator<Item = &'a Point>) -> Checked {
    points.into_iter().try_for_each(|point| coordinate(point.x).and(coordinate(point.y)))
}

fn sizes(sizes: impl IntoIterator<Item = Nm>) -> Checked {
    sizes.into_iter().try_for_each(|size| match size {
        ..0 => Err(format!("a size of {} mm is below zero", to_mm(size))),
        _ => coordinate(size),
    })
}

fn numbers(values: &[f64]) -> Checked {
    match values.iter().find(|value| !(-1e6..=1e6).contains(*value)) {
        Some(value) => Err(format!("{value} is no usable angle or ratio")),
        None => Ok(()),
    }
}

fn layer(layer: Layer, stack: Layers) -> Checked {
    stack.contains(layer).then_some(()).ok_or_else(|| format!("the board has no layer {layer}"))
}

fn stroke(stroke: &Stroke) -> Checked {
    points(stroke.figure.points()).and(sizes([stroke.width]))
}

fn text(text: &Text) -> Checked {
    points([&text.at])?;
    points(text.outlines.iter().flatten())?;
    text.lines.iter().try_for_each(stroke)?;
    numbers(&[text.angle, text.line_spacing])?;
    sizes([text.size.x, text.size.y, text.thickness])?;
    match text.text.len() {
        0..=10_000 => Ok(()),
        _ => Err("a text is longer than the limit of 10,000 bytes".to_owned()),
    }
}

fn zone(zone: &Zone) -> Checked {
    points(zone.outline.iter().flatten())?;
    zone.fills.iter().try_for_each(|fill| points(fill.points.iter()).and(sizes([fill.stroke])))?;
    if let Some(hatch) = zone.hatch {
        numbers(&[hatch.angle]).and(sizes([hatch.line_width, hatch.gap]))?;
        let size = Rect::around(zone.outline.iter().flatten().copied()).size().vec();
        if size.x.max(0.0) * size.y.max(0.0) > 1e6 * ((hatch.line_width + hatch.gap) as f64).powi(2) {
            return Err("a hatched zone has more holes than the limit of 1,000,000".to_owned());
        }
    }
    sizes([zone.clearance, zone.min_width, zone.thermal_gap, zone.spoke_width])
}

fn land(land: &Land) -> Checked {
    points([&land.offset]).and(sizes([land.size.x, land.size.y]))?;
    match &land.form {
        PadForm::RoundRect { ratio } => numbers(&[*ratio]),
        PadForm::Chamfered { ratio, chamfer, .. } => numbers(&[*ratio, *chamfer]),
        PadForm::Trapezoid { delta } => points([delta]),
        PadForm::Custom { strokes, .. } => strokes.iter().try_for_each(stroke),
        PadForm::Circle | PadForm::Oval | PadForm::Rect => Ok(()),
    }
}

fn pad(pad: &Pad) -> Checked {
    let own = pad.overrides;
    points([&pad.at]).and(numbers(&[pad.angle]))?;
    sizes(pad.drill.iter().flat_map(|drill| [drill.size.x, drill.size.y]))?;
    sizes([own.clearance, own.thermal_gap, own.spoke_width].into_iter().flatten())?;
    coordinate(own.mask_margin.unwrap_or(0)).and(coordinate(pad.details.die_length))?;
    numbers(pad.details.spoke_angle.as_slice())?;
    pad.other_lands.iter().map(|(_, other)| other).chain([&pad.land]).try_for_each(land)
}

fn footprint(footprint: &Footprint) -> Checked {
    points([&footprint.placement.at]).and(numbers(&[footprint.placement.angle]))?;
    points(footprint.details.flaws.iter().map(|flaw| &flaw.at))?;
    footprint.pads.iter().try_for_each(pad)?;
    footprint.graphics.iter().try_for_each(|graphic| stroke(&graphic.stroke))?;
    footprint.texts.iter().try_for_each(text)?;
    footprint.zones.iter().try_for_each(zone)?;
    points(footprint.keepouts.iter().flat_map(|keepout| keepout.outline.iter().flatten()))
}

pub(crate) fn item(item: &Item, stack: Layers) -> Checked {
    match item {
        Item::Footprint(inner) => footprint(inner),
        Item::Track(track) => {
            points([&track.start, &track.end].into_iter().chain(&track.mid))?;
            sizes([track.width]).and(layer(track.layer, stack))
        }
        Item::Via(via) => {
            points([&via.at]).and(sizes([via.diameter, via.drill]))?;
            sizes(via.other_diameters.iter().map(|other| other.1))?;
            via.span.iter().try_for_each(|&end| layer(end, stack))
        }
        Item::Zone(inner) => zone(inner),
        Item::Keepout(keepout) => points(keepout.outline.iter().flatten()),
        Item::Graphic(inner) => match inner.surface {
            Surface::Copper(on) => stroke(&inner.stroke).and(layer(on, stack)),
            _ => stroke(&inner.stroke),
        },
        Item::Text(inner) => text(inner).and(layer(inner.layer, stack)),
    }
}

pub(crate) fn rules(rules: &Rules) -> Checked {
    sizes([
        rules.min_clearance,
        rules.min_track_width,
        rules.min_via_diameter,
        rules.min_drill,
        rules.min_annular_width,
        rules.min_microvia_diameter,
        rules.min_microvia_drill,
        rules.hole_clearance,
        rules.hole_to_hole,
        rules.edge_clearance,
    ])?;
    for table in [&rules.pair_gaps, &rules.pair_widths, &rules.microvia_diameters] {
        sizes(table.values().copied())?;
    }
    sizes(
        rules.silk.iter().flat_map(|silk| [silk.clearance, silk.min_text_height, silk.min_text_thickness]),
    )?;
    let mask = rules.mask;
    let lengths = [mask.margin, mask.min_web, mask.to_copper];
    lengths.iter().chain(rules.stackup.depths.values()).try_for_each(|&length| coordinate(length))?;
    points(rules.exclusions.iter().flat_map(|exclusion| exclusion.anchors.iter().chain([&exclusion.at])))?;
    let mut names = BTreeSet::new();
    for class in rules.all_classes() {
        sizes([class.clearance, class.track_width, class.via_diameter, class.via_drill])?;
        if !names.insert(&class.name) {
            return Err(format!("two net classes are called {:?}", class.name));
        }
    }
    match rules.assignments.values().find(|name| !names.contains(name)) {
        Some(name) => Err(format!("there is no net class {name:?}")),
        None => Ok(()),
    }
}
