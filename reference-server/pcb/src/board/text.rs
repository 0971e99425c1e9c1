//! Text on copper, in the solder mask or on the silkscreen, laid out as KiCad 9 does it.

use serde::{Deserialize, Serialize};

use super::glyphs::{UNITS, glyph};
use super::{Layer, Placement, Stroke, Surface};
use crate::geometry::{Nm, Point, Rect, Shape, Vec2};

/// These are in units of the font, like the glyphs.
const LINE_PITCH: f64 = 33.81;
const FIRST_LINE_HEIGHT: f64 = 24.57;
const OVERBAR_HEIGHT: f64 = 26.83;
const TAB_STOP: f64 = 4.0 * UNITS;
/// The size of subscripts and superscripts.
const SMALL: f64 = 0.8;
const ITALIC_SLANT: f64 = 0.125;

/// One line of text in units of the font, with heights above its baseline.
#[derive(Default)]
struct Row {
    strokes: Vec<Vec<[f64; 2]>>,
    width: f64,
}

/// Which end of a text lies at its anchor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Align {
    /// Left, or top.
    Start,
    #[default]
    Center,
    End,
}

impl Align {
    fn share(self) -> f64 {
        match self {
            Self::Start => 0.0,
            Self::Center => 0.5,
            Self::End => 1.0,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Text {
    pub text: String,
    pub at: Point,
    pub angle: f64,
    pub layer: Layer,
    /// The width and height of a character.
    pub size: Point,
    pub thickness: Nm,
    /// 1 is normal.
    pub line_spacing: f64,
    pub horizontal: Align,
    pub vertical: Align,
    pub mirrored: bool,
    pub italic: bool,
    /// Turned by half a turn whenever it would read upside down.
    pub upright: bool,
    /// Cut out of a block of copper.
    pub knockout: bool,
    /// The exact shapes, relative to the anchor, of a text in an outline font.
    pub outlines: Vec<Vec<Point>>,
    /// It is an opening in the solder mask over its layer, and no copper.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub in_mask: bool,
    /// It is printed on the silkscreen over its layer, and no copper.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub on_silk: bool,
    /// The border of a text box or the lines of a dimension, relative to the anchor.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub lines: Vec<Stroke>,
}

impl Text {
    pub fn surface(&self) -> Surface {
        if self.in_mask {
            Surface::Mask(self.layer.side())
        } else if self.on_silk {
            Surface::Silk(self.layer.side())
        } else {
            Surface::Copper(self.layer)
        }
    }

    /// `parent` is the footprint that it is in, or the default.
    pub(crate) fn shape(&self, parent: &Placement) -> Shape {
        let frame = self.frame(parent);
        let place = |points: &[Point]| points.iter().map(|&point| frame.to_board(point)).collect::<Vec<_>>();
        let mut shapes = self.line_shapes(&frame);
        if self.knockout {
            let margin = (self.pen() / 2).max(self.size.y / 9);
            shapes.push(Shape::polygon(place(&self.extent().inflated(margin).corners()), 0));
        } else if self.outlines.is_empty() {
            for stroke in self.strokes() {
                let points = place(&stroke);
                shapes.extend(points.array_windows().map(|&[a, b]| Shape::segment(a, b, self.pen() / 2)));
            }
        } else {
            shapes.extend(self.outlines.iter().map(|ring| Shape::polygon(place(ring), 0)));
        }
        Shape::union(shapes)
    }

    /// One box round the whole text, with room for the ways in which our font differs from KiCad's.
    pub(crate) fn envelope(&self, parent: &Placement) -> Shape {
        let frame = self.frame(parent);
        let is_rough = self.knockout || (self.outlines.is_empty() && !self.text.is_ascii());
        let margin = if is_rough { self.pen().max(self.size.y / 3) } else { self.size.y / 14 };
        let corners = self.extent().inflated(margin).corners().map(|corner| frame.to_board(corner));
        let mut shapes = self.line_shapes(&frame);
        shapes.push(Shape::polygon(corners, 0));
        Shape::union(shapes)
    }

    /// Breaks its lines at spaces so that none is wider than `width`, as in a text box.
    pub(crate) fn wrap(&mut self, width: Nm) {
        let limit = (width - self.pen()) as f64 * UNITS / self.size.x.max(1) as f64;
        let mut wrapped = String::new();
        for line in self.text.lines() {
            let mut used = 0.0;
            for word in line.split_inclusive(' ') {
                if used > 0.0 && used + self.row(word.trim_end()).width > limit {
                    wrapped.truncate(wrapped.trim_end_matches(' ').len());
                    wrapped.push('\n');
                    used = 0.0;
                }
                wrapped += word;
                used += self.row(word).width;
            }
            wrapped.push('\n');
        }
        wrapped.pop();
        self.text = wrapped;
    }

    pub(super) fn flip(&mut self) {
        let mirror = |point: Point| Point::new(-point.x, point.y);
        self.at = self.at.mirrored();
        self.angle = 180.0 - self.angle;
        self.layer = self.layer.flipped();
        self.mirrored = !self.mirrored;
        for point in self.outlines.iter_mut().flatten() {
            *point = mirror(*point);
        }
        for line in &mut self.lines {
            *line = line.map(mirror);
        }
    }

    /// KiCad draws no pen wider than a quarter of a character.
    pub(crate) fn pen(&self) -> Nm {
        self.thickness.min(self.size.x.min(self.size.y) / 4)
    }

    fn frame(&self, parent: &Placement) -> Placement {
        let mut angle = (parent.angle + self.angle).rem_euclid(360.0);
        if self.upright && self.outlines.is_empty() && angle > 90.0 && angle <= 270.0 {
            angle -= 180.0;
        }
        Placement { at: parent.to_board(self.at), angle, ..*parent }
    }

    fn line_shapes(&self, frame: &Placement) -> Vec<Shape> {
        self.lines.iter().map(|line| line.map(|point| frame.to_board(point)).shape()).collect()
    }

    /// The box round its characters, relative to the anchor.
    fn extent(&self) -> Rect {
        let extent = if self.outlines.is_empty() {
            Rect::around(self.strokes().into_iter().flatten()).inflated(self.pen() / 2)
        } else {
            Rect::around(self.outlines.iter().flatten().copied())
        };
        if extent.is_empty() { Rect::new(Point::ZERO, Point::ZERO) } else { extent }
    }

    /// The centre lines of its characters, relative to the anchor.
    fn strokes(&self) -> Vec<Vec<Point>> {
        let scale = Vec2::new(self.size.x as f64, self.size.y as f64) * (1.0 / UNITS);
        let rows: Vec<Row> = self.text.lines().map(|line| self.row(line)).collect();
        let pitch = LINE_PITCH * self.line_spacing.clamp(0.0, 10.0);
        let height = FIRST_LINE_HEIGHT + pitch * (rows.len() as f64 - 1.0);
        let pen = self.pen() as f64;
        let shift = Vec2::new(pen / 1.52 * (1.0 - 2.0 * self.horizontal.share()), -0.052 * pen);
        let direction = if self.mirrored { -1.0 } else { 1.0 };
        let mut strokes = Vec::new();
        for (number, row) in (0..).zip(&rows) {
            let baseline = UNITS + 1.0 + pitch * f64::from(number) - height * self.vertical.share();
            let left = -row.width * self.horizontal.share();
            let place = |&[x, y]: &[f64; 2]| {
                let point = Vec2::new((left + x) * scale.x, (baseline - y) * scale.y) + shift;
                Vec2::new(point.x * direction, point.y).round()
            };
            strokes.extend(row.strokes.iter().map(|stroke| stroke.iter().map(place).collect()));
        }
        strokes
    }

    /// Lays out one line, with its markup: `~{overbar}`, `^{superscript}` and `_{subscript}`.
    fn row(&self, line: &str) -> Row {
        let slant = if self.italic { ITALIC_SLANT } else { 0.0 };
        let mut row = Row::default();
        let mut markup: Option<(char, f64)> = None;
        let mut characters = line.chars().peekable();
        while let Some(character) = characters.next() {
            if matches!(character, '~' | '^' | '_') && characters.next_if_eq(&'{').is_some() {
                markup = Some((character, row.width));
            } else if let Some((kind, start)) = markup.take_if(|_| character == '}') {
                if kind == '~' {
                    row.strokes.push(vec![[start + 2.1, OVERBAR_HEIGHT], [row.width - 2.1, OVERBAR_HEIGHT]]);
                }
            } else if character == '\t' {
                row.width = ((row.width + 5.0) / TAB_STOP + 1.0).floor() * TAB_STOP - 5.0;
            } else {
                let (size, rise) = match markup {
                    Some(('^', _)) => (SMALL, 0.35 * SMALL * UNITS),
                    Some(('_', _)) => (SMALL, -0.15 * SMALL * UNITS),
                    _ => (1.0, 0.0),
                };
                let left = row.width;
                let place = |&[x, y]: &[f64; 2]| [left + (x + (y - 1.0) * slant) * size, rise + y * size];
                let glyph = glyph(character);
                row.strokes.extend(glyph.strokes.iter().map(|stroke| stroke.iter().map(place).collect()));
                row.width += glyph.advance * size;
            }
        }
        row
    }
}
