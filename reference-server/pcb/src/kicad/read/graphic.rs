//! Graphics, on the board or in a footprint.

use super::super::Names;
use super::super::sexpr::{Node, Parsed};
use super::Reader;
use crate::board::{Figure, Flaw, Graphic, Item, Placement, Side, Stroke, Surface};
use crate::geometry::{Nm, Point, Rect};

/// Arcs inside polygons become chords that stray less than KiCad's own slack.
const CHORD_ERROR: Nm = 400;

/// The `pts` of a polygon or a curve.
pub(super) fn points(node: Node) -> Parsed<Vec<Point>> {
    let entries = node.need("pts")?;
    let mut points = Vec::with_capacity(entries.lists().count());
    for entry in entries.lists() {
        match entry.plain_xy() {
            Some(point) => points.push(point),
            None if entry.head() == "arc" => points.extend(arc(entry)?.flattened(CHORD_ERROR)),
            None => points.push(entry.point()?),
        }
    }
    Ok(points)
}

fn arc(node: Node) -> Parsed<Figure> {
    let start = node.point_of("start")?;
    let end = node.point_of("end")?;
    let (Some(degrees), None) = (node.number_of("angle")?, node.find("mid")) else {
        return Ok(Figure::Arc([start, node.point_of("mid")?, end]));
    };
    // KiCad 5 gives the centre, the first point and a clockwise angle. KiCad 9 takes 0 for a whole turn.
    let degrees = if degrees == 0.0 { 360.0 } else { degrees };
    Ok(Figure::Arc([0.0, 0.5, 1.0].map(|share| start + (end - start).rotated(-degrees * share))))
}

fn bezier(node: Node) -> Parsed<Figure> {
    let [a, b, c, d] = points(node)?[..] else {
        return Err(node.error("a curve needs four points".to_owned()));
    };
    let point = |step: u32| {
        let t = f64::from(step) / 64.0;
        let u = 1.0 - f64::from(step) / 64.0;
        a + ((b - a).vec() * (3.0 * u * u * t)
            + (c - a).vec() * (3.0 * u * t * t)
            + (d - a).vec() * t.powi(3))
        .round()
    };
    Ok(Figure::Path((0..=64).map(point).collect()))
}

pub(super) fn rectangle(node: Node) -> Parsed<Figure> {
    let ends = [node.point_of("start")?, node.point_of("end")?];
    let upright = Rect::new(ends[0], ends[1]);
    // Outside a footprint, KiCad takes the top left corner for the start.
    let [a, c] = if node.head() == "gr_rect" { [upright.min, upright.max] } else { ends };
    Ok(Figure::Polygon(match node.length_of("radius")? {
        Some(radius @ 1..) => {
            let sides = Figure::rounded_rect(upright, radius);
            sides.iter().flat_map(|side| side.flattened(CHORD_ERROR).into_iter().skip(1)).collect()
        }
        _ => vec![a, Point::new(c.x, a.y), c, Point::new(a.x, c.y)],
    }))
}

/// The solid box that a barcode takes up.
fn barcode(node: Node) -> Parsed<Stroke> {
    let (at, angle) = node.position()?;
    let half = (node.point_of("size")?.vec() * 0.5).round();
    let corners = Rect::new(-half, half).corners().map(|corner| at + corner.rotated(angle));
    Ok(Stroke { figure: Figure::Polygon(corners.into()), width: 0, filled: true })
}

/// `gr_line` and `fp_line` are both `line`.
pub(super) fn drawing_kind(node: Node<'_>) -> &str {
    let head = node.head();
    head.strip_prefix("gr_").or_else(|| head.strip_prefix("fp_")).unwrap_or(head)
}

/// `None` if the node is no figure.
pub(super) fn stroke(node: Node) -> Parsed<Option<Stroke>> {
    let kind = drawing_kind(node);
    let figure = match kind {
        "line" => Figure::Line([node.point_of("start")?, node.point_of("end")?]),
        "arc" => arc(node)?,
        "circle" => Figure::Circle([
            node.find("center").map_or_else(|| node.point_of("start"), Node::point)?,
            node.point_of("end")?,
        ]),
        "rect" => rectangle(node)?,
        "poly" => Figure::Polygon(points(node)?),
        "curve" => bezier(node)?,
        "barcode" => return barcode(node).map(Some),
        _ => return Ok(None),
    };
    let width = node.find("stroke").unwrap_or(node).length_of("width")?.unwrap_or(0).max(0);
    let filled = match node.word("fill") {
        "" => kind == "poly" || width == 0,
        fill => fill != "none" && fill != "no",
    };
    Ok(Some(Stroke { filled: filled && figure.is_closed(), figure, width }))
}

impl Reader<'_> {
    /// A graphic or a text, if it is on a layer that matters.
    pub(super) fn drawing(
        &self,
        node: Node,
        footprint: Option<Node>,
        parent: &Placement,
        flaws: &mut Vec<Flaw>,
    ) -> Parsed<Option<Item>> {
        if matches!(drawing_kind(node), "text" | "property" | "text_box" | "dimension" | "table") {
            return Ok(self.lettering(node, footprint, parent, flaws)?.map(Item::from));
        }
        let Some(surface) = self.surface(node) else { return Ok(None) };
        let Some(stroke) = stroke(node)? else { return Ok(None) };
        if let Surface::Copper(layer) = surface
            && !self.is_in_stack(node, &[layer], flaws)?
        {
            return Ok(None);
        }
        let bare = matches!(surface, Surface::Copper(_)) && !Names::masks_of(node).is_empty();
        Ok(Some(Graphic { stroke, surface, net: self.names.net_of(node)?, bare }.into()))
    }

    pub(super) fn surface(&self, node: Node) -> Option<Surface> {
        let layers = node.find("layer").or_else(|| node.find("layers"))?;
        Some(match layers.atoms().next()?.text().as_ref() {
            "F.SilkS" if self.rules.silk.is_some() => Surface::Silk(Side::Front),
            "B.SilkS" if self.rules.silk.is_some() => Surface::Silk(Side::Back),
            "F.SilkS" | "B.SilkS" | "F.Fab" | "B.Fab" => return None,
            "Edge.Cuts" => Surface::Edge,
            "Margin" => Surface::Margin,
            "F.CrtYd" => Surface::Courtyard(Side::Front),
            "B.CrtYd" => Surface::Courtyard(Side::Back),
            "F.Mask" => Surface::Mask(Side::Front),
            "B.Mask" => Surface::Mask(Side::Back),
            name => Surface::Copper(self.names.layer(name)?),
        })
    }
}
