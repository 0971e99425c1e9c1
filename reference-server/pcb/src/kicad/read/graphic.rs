//! Graphics and text, on the board or in a footprint.

use super::super::sexpr::{Node, Parsed};
use super::Reader;
use crate::board::{Align, Figure, Graphic, Item, Layer, Placement, Side, Stroke, Surface, Text};
use crate::geometry::{Nm, Point, Rect};

/// Arcs inside polygons become chords that stray less than KiCad's own slack.
const CHORD_ERROR: Nm = 400;

/// The `pts` of a polygon or a curve.
pub(super) fn points(node: Node) -> Parsed<Vec<Point>> {
    let mut points = Vec::new();
    for entry in node.need("pts")?.lists() {
        match entry.head() {
            "arc" => points.extend(arc(entry)?.flattened(CHORD_ERROR)),
            _ => points.push(entry.point()?),
        }
    }
    Ok(points)
}

fn arc(node: Node) -> Parsed<Figure> {
    let (start, end) = (node.point_of("start")?, node.point_of("end")?);
    let Some(degrees) = node.number_of("angle")?.filter(|_| node.find("mid").is_none()) else {
        return Ok(Figure::Arc([start, node.point_of("mid")?, end]));
    };
    // KiCad 5 gives the centre, the first point and a clockwise angle.
    Ok(Figure::Arc([0.0, 0.5, 1.0].map(|share| start + (end - start).rotated(-degrees * share))))
}

fn bezier(node: Node) -> Parsed<Figure> {
    let [a, b, c, d] = points(node)?[..] else {
        return Err(node.error("a curve needs four points".to_owned()));
    };
    let point = |step: u32| {
        let (t, u) = (f64::from(step) / 64.0, 1.0 - f64::from(step) / 64.0);
        a + ((b - a).vec() * (3.0 * u * u * t)
            + (c - a).vec() * (3.0 * u * t * t)
            + (d - a).vec() * t.powi(3))
        .round()
    };
    Ok(Figure::Path((0..=64).map(point).collect()))
}

fn rectangle(node: Node) -> Parsed<Figure> {
    let (a, c) = (node.point_of("start")?, node.point_of("end")?);
    Ok(Figure::Polygon(match node.length_of("radius")? {
        Some(radius @ 1..) => {
            let sides = Figure::rounded_rect(Rect::new(a, c), radius);
            sides.iter().flat_map(|side| side.flattened(CHORD_ERROR).into_iter().skip(1)).collect()
        }
        _ => vec![a, Point::new(c.x, a.y), c, Point::new(a.x, c.y)],
    }))
}

/// `gr_line` and `fp_line` are both `line`.
fn drawing_kind(node: Node<'_>) -> &str {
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
        _ => return Ok(None),
    };
    let width = node.find("stroke").unwrap_or(node).length_of("width")?.unwrap_or(0).max(0);
    let filled = match node.word("fill") {
        "" => kind == "poly" || width == 0,
        fill => fill != "none" && fill != "no",
    };
    Ok(Some(Stroke { filled: filled && figure.is_closed(), figure, width }))
}

impl Reader {
    /// A graphic or a text, if it is on a layer that matters.
    pub(super) fn drawing(&mut self, node: Node, parent: &Placement) -> Parsed<Option<Item>> {
        let Some(surface) = self.surface(node) else { return Ok(None) };
        if let Some(stroke) = stroke(node)? {
            return Ok(Some(Graphic { stroke, surface, net: self.names.net_of(node)? }.into()));
        }
        let Surface::Copper(layer) = surface else { return Ok(None) };
        match drawing_kind(node) {
            "text" | "property" => self.text(node, layer, parent),
            "text_box" => {
                self.note("text boxes on copper are taken as solid");
                let figure = if node.find("pts").is_some() {
                    Figure::Polygon(points(node)?)
                } else {
                    rectangle(node)?
                };
                let stroke = Stroke { figure, width: 0, filled: true };
                Ok(Some(Graphic { stroke, surface, net: Default::default() }.into()))
            }
            _ => {
                self.note("dimensions, tables, targets and barcodes on copper are not checked, except for a dimension's text");
                node.find("gr_text").map_or(Ok(None), |label| self.text(label, layer, parent))
            }
        }
    }

    fn surface(&mut self, node: Node) -> Option<Surface> {
        let layers =
            node.find("layer").or_else(|| node.find("layers").filter(|_| node.head() != "layers"))?;
        Some(match layers.atoms().next()?.text().as_ref() {
            "Edge.Cuts" => Surface::Edge,
            "Margin" => Surface::Margin,
            "F.CrtYd" => Surface::Courtyard(Side::Front),
            "B.CrtYd" => Surface::Courtyard(Side::Back),
            "F.SilkS" | "B.SilkS" => {
                self.note("silkscreen and solder mask are not checked");
                return None;
            }
            name => {
                Surface::Copper(self.names.layer(name).filter(|&layer| self.names.stack.contains(layer))?)
            }
        })
    }

    fn text(&mut self, node: Node, layer: Layer, parent: &Placement) -> Parsed<Option<Item>> {
        let effects = node.need("effects")?;
        let font = effects.need("font")?;
        let in_footprint = node.head() != "gr_text";
        let hidden = node.atoms().skip(2).any(|atom| atom.raw() == "hide") || node.word("hide") == "yes";
        if hidden || effects.flag("hide") {
            return Ok(None);
        }
        let (at, angle) = node.position()?;
        let tall_by_wide = font.find("size").map_or(Ok(Point::mm(1.524, 1.524)), Node::point)?;
        let usual_thickness = tall_by_wide.y.abs() / if font.flag("bold") { 5 } else { 8 };
        let justified = |word| effects.find("justify").is_some_and(|justify| justify.flag(word));
        let align = |start, end| match (justified(start), justified(end)) {
            (true, _) => Align::Start,
            (_, true) => Align::End,
            _ => Align::Center,
        };
        let frame = Placement { at: parent.to_board(at), angle, ..*parent };
        let outline = |polygon| Ok(points(polygon)?.into_iter().map(|point| frame.to_local(point)).collect());
        let cached = node.find("render_cache").into_iter().flat_map(|cache| cache.all("polygon"));
        let text = Text {
            text: node.atom(usize::from(in_footprint))?.text().into_owned(),
            at,
            angle: angle - parent.angle,
            layer,
            size: Point::new(tall_by_wide.y.abs(), tall_by_wide.x.abs()),
            thickness: font.length_of("thickness")?.filter(|&width| width > 0).unwrap_or(usual_thickness),
            line_spacing: font.number_of("line_spacing")?.unwrap_or(1.0),
            horizontal: align("left", "right"),
            vertical: align("top", "bottom"),
            mirrored: justified("mirror"),
            italic: font.flag("italic"),
            upright: in_footprint && !node.flag("unlocked") && !node.need("at")?.flag("unlocked"),
            knockout: node.need("layer")?.flag("knockout"),
            outlines: cached.map(outline).collect::<Parsed<_>>()?,
        };
        Ok(Some(text.into()))
    }
}
