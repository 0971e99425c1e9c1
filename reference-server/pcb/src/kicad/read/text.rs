//! Texts, text boxes, dimensions and tables.

use super::super::sexpr::{Node, Parsed};
use super::Reader;
use super::graphic::{drawing_kind, points, rectangle};
use crate::board::{Align, Figure, Flaw, Placement, Stroke, Surface, Text};
use crate::geometry::{Nm, Point, Rect};

/// The atom that holds the words of a text, a field or a text box.
pub(super) fn words(node: Node<'_>) -> Option<Node<'_>> {
    node.atoms()
        .filter(|atom| atom.raw() != "locked")
        .nth(usize::from(matches!(node.head(), "fp_text" | "property")))
}

pub(super) fn is_hidden(node: Node) -> bool {
    node.word("hide") == "yes"
        || node.atoms().skip(2).any(|atom| atom.raw() == "hide")
        || node.find("effects").is_some_and(|effects| effects.flag("hide"))
}

impl Reader<'_> {
    /// The text that the node puts on copper, into the solder mask or on the silkscreen.
    pub(super) fn lettering(
        &self,
        node: Node,
        footprint: Option<Node>,
        parent: &Placement,
        flaws: &mut Vec<Flaw>,
    ) -> Parsed<Option<Text>> {
        let surface = self.surface(node).or_else(|| self.surface(node.find("gr_text")?));
        self.inspect_text(node, footprint, surface, flaws)?;
        self.inspect_mirroring(node, flaws)?;
        let layer = match surface {
            Some(Surface::Copper(layer)) if self.is_in_stack(node, &[layer], flaws)? => layer,
            Some(Surface::Mask(side) | Surface::Silk(side)) => side.layer(),
            _ => return Ok(None),
        };
        let in_mask = matches!(surface, Some(Surface::Mask(_)));
        let on_silk = matches!(surface, Some(Surface::Silk(_)));
        let text = match drawing_kind(node) {
            "text_box" => self.text_box(node, footprint, parent)?,
            "dimension" => self.dimension(node, footprint, parent)?,
            "table" => self.table(node, footprint, parent)?,
            _ => self.text(node, footprint, parent)?,
        };
        Ok(text.map(|text| Text { layer, in_mask, on_silk, ..text }))
    }

    /// `None` if it is hidden.
    fn text(&self, node: Node, footprint: Option<Node>, parent: &Placement) -> Parsed<Option<Text>> {
        if is_hidden(node) {
            return Ok(None);
        }
        let effects = node.need("effects")?;
        let font = effects.need("font")?;
        let (at, angle) = node.position()?;
        let tall_by_wide = font.find("size").map_or(Ok(Point::mm(1.524, 1.524)), Node::point)?;
        let usual_thickness = tall_by_wide.y.abs() / if font.flag("bold") { 5 } else { 8 };
        let justified = |word| effects.find("justify").is_some_and(|justify| justify.flag(word));
        let align = |start, end| match (justified(start), justified(end)) {
            (true, _) => Align::Start,
            (_, true) => Align::End,
            _ => Align::Center,
        };
        let is_unlocked = node.flag("unlocked") || node.find("at").is_some_and(|at| at.flag("unlocked"));
        let written = words(node).map(Node::text).unwrap_or_default();
        let mut text = Text {
            text: self.variables.expand(&written, footprint),
            at,
            angle: angle - parent.angle,
            size: Point::new(tall_by_wide.y.abs(), tall_by_wide.x.abs()),
            thickness: font.length_of("thickness")?.filter(|&width| width > 1).unwrap_or(usual_thickness),
            line_spacing: font.number_of("line_spacing")?.unwrap_or(1.0),
            horizontal: align("left", "right"),
            vertical: align("top", "bottom"),
            mirrored: justified("mirror"),
            italic: font.flag("italic"),
            upright: footprint.is_some() && !is_unlocked,
            knockout: node.find("layer").is_some_and(|layer| layer.flag("knockout")),
            ..Text::default()
        };
        text.outlines = outlines(node, &text, parent)?;
        Ok(Some(text))
    }

    fn text_box(&self, node: Node, footprint: Option<Node>, parent: &Placement) -> Parsed<Option<Text>> {
        let Some(mut text) = self.text(node, footprint, parent)? else { return Ok(None) };
        text.upright = false;
        text.angle = node.number_of("angle")?.unwrap_or(0.0);
        let border = border(node)?;
        let width = node.find("stroke").map_or(Ok(None), |stroke| stroke.length_of("width"))?.unwrap_or(0);
        let mut margins = [width / 2 + text.size.y * 3 / 4; 4];
        for (margin, atom) in margins.iter_mut().zip(node.find("margins").into_iter().flat_map(Node::atoms)) {
            *margin = atom.length()?;
        }
        let outer = Rect::around(border.points().iter().map(|point| point.rotated(-text.angle)));
        let inner = Rect {
            min: outer.min + Point::new(margins[0], margins[1]),
            max: outer.max - Point::new(margins[2], margins[3]),
        };
        if outer.is_empty() {
            return Ok(None);
        }
        let choose = |align, [start, end]: [Nm; 2]| match align {
            Align::Start => start,
            Align::Center => (start + end) / 2,
            Align::End => end,
        };
        let sides = if text.mirrored { [inner.max.x, inner.min.x] } else { [inner.min.x, inner.max.x] };
        let anchor =
            Point::new(choose(text.horizontal, sides), choose(text.vertical, [inner.min.y, inner.max.y]));
        text.at = anchor.rotated(text.angle);
        text.wrap(inner.size().x);
        text.outlines = outlines(node, &text, parent)?;
        if width >= 0 && node.word("border") != "no" {
            add_line(&mut text, &border, width);
        }
        Ok(Some(text))
    }

    /// Its text and, if it measures along a line, that line and the two that lead to it.
    fn dimension(&self, node: Node, footprint: Option<Node>, parent: &Placement) -> Parsed<Option<Text>> {
        let label = node.find("gr_text").map_or(Ok(None), |label| self.text(label, footprint, parent))?;
        let mut text = Text { upright: false, ..label.unwrap_or_default() };
        let style = node.find("style").unwrap_or(node);
        let width = style.length_of("thickness")?.or(node.length_of("width")?).unwrap_or(0);
        // Up to KiCad 5, the file lists each line.
        for part in node.lists().filter(|part| part.find("pts").is_some()) {
            add_line(&mut text, &Figure::Path(points(part)?), width);
        }
        if node.find("pts").is_none() {
            return Ok(Some(text));
        }
        let [start, end] = points(node)?[..] else { return Ok(Some(text)) };
        let height = node.length_of("height")?.unwrap_or(0);
        let [from, to] = match (node.word("type"), node.word("orientation")) {
            ("orthogonal", "1") => [start, end].map(|point| Point::new(start.x + height, point.y)),
            ("orthogonal", _) => [start, end].map(|point| Point::new(point.x, start.y + height)),
            _ => [start, end]
                .map(|point| point + ((end - start).vec().unit().perpendicular() * height as f64).round()),
        };
        let offset = style.length_of("extension_offset")?.unwrap_or(0);
        let overshoot = style.length_of("extension_height")?.unwrap_or(0);
        add_line(&mut text, &Figure::Line([from, to]), width);
        for (measured, bar) in [(start, from), (end, to)] {
            let along = |length: Nm| ((bar - measured).vec().unit() * length as f64).round();
            add_line(&mut text, &Figure::Line([measured + along(offset), bar + along(overshoot)]), width);
        }
        Ok(Some(text))
    }

    /// KiCad holds copper away from the whole of each cell.
    fn table(&self, node: Node, footprint: Option<Node>, parent: &Placement) -> Parsed<Option<Text>> {
        let mut table = Text::default();
        for cell in node.find("cells").into_iter().flat_map(|cells| cells.all("table_cell")) {
            let Some(text) = self.text_box(cell, footprint, parent)? else { continue };
            table.lines.push(Stroke { figure: border(cell)?, width: text.thickness, filled: true });
        }
        Ok(Some(table))
    }
}

/// That of a text box or of a table's cell.
fn border(node: Node) -> Parsed<Figure> {
    if node.find("pts").is_some() { Ok(Figure::Polygon(points(node)?)) } else { rectangle(node) }
}

/// Adds a figure that is placed like the text's anchor.
fn add_line(text: &mut Text, figure: &Figure, width: Nm) {
    let figure = figure.map(|point| (point - text.at).rotated(-text.angle));
    text.lines.push(Stroke { figure, width: width.max(0), filled: false });
}

/// The shapes that KiCad stored for a text in an outline font, relative to its anchor.
fn outlines(node: Node, text: &Text, parent: &Placement) -> Parsed<Vec<Vec<Point>>> {
    let frame = Placement { at: parent.to_board(text.at), angle: parent.angle + text.angle, ..*parent };
    let outline = |polygon| Ok(points(polygon)?.into_iter().map(|point| frame.to_local(point)).collect());
    node.find("render_cache").into_iter().flat_map(|cache| cache.all("polygon")).map(outline).collect()
}
