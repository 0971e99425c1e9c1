//! Text on copper. Its strokes are not drawn: each character stands in as its box, less the empty
//! corners.

use serde::{Deserialize, Serialize};

use super::glyphs::{GLYPHS, Glyph, UNITS};
use super::{Layer, Placement};
use crate::geometry::{Nm, Point, Rect, Shape, Vec2};

/// In units of the font, like the glyphs.
const LINE_PITCH: f64 = 33.81;
/// Stands for any character that was not measured, with room for accents and descenders.
const UNKNOWN_GLYPH: Glyph = [24, 1, 24, -28, 7, 0, 0, 0, 0];
const TAB: Glyph = [84, 0, 0, 0, 0, 0, 0, 0, 0];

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
}

impl Text {
    /// `parent` is the footprint that it is in, or the default.
    pub(crate) fn shape(&self, parent: &Placement) -> Shape {
        if self.outlines.is_empty() || self.knockout {
            let boxes = if self.knockout { vec![self.block().corners().to_vec()] } else { self.boxes() };
            return self.placed(boxes.into_iter(), parent, self.thickness / 2);
        }
        self.placed(self.outlines.iter().cloned(), parent, 0)
    }

    /// One box round the whole text, with room for the ways in which KiCad's versions differ.
    pub(crate) fn envelope(&self, parent: &Placement) -> Shape {
        let all = self.block().union(Rect::around(self.outlines.iter().flatten().copied()));
        self.placed([all.corners().to_vec()].into_iter(), parent, self.thickness / 2)
    }

    pub(super) fn flip(&mut self) {
        self.at = self.at.mirrored();
        self.angle = 180.0 - self.angle;
        self.layer = self.layer.flipped();
        self.mirrored = !self.mirrored;
        self.outlines.iter_mut().flatten().for_each(|point| point.x = -point.x);
    }

    fn placed(&self, rings: impl Iterator<Item = Vec<Point>>, parent: &Placement, radius: Nm) -> Shape {
        let mut angle = (parent.angle + self.angle).rem_euclid(360.0);
        if self.upright && self.outlines.is_empty() && angle > 90.0 && angle <= 270.0 {
            angle -= 180.0;
        }
        let frame = Placement { at: parent.to_board(self.at), angle, ..*parent };
        let place =
            |ring: Vec<Point>| ring.into_iter().map(|point| frame.to_board(point)).collect::<Vec<_>>();
        Shape::union(rings.map(|ring| Shape::polygon(place(ring), radius)).collect())
    }

    fn block(&self) -> Rect {
        let margin = if self.knockout { self.thickness.max(self.size.y / 4) } else { self.size.y / 14 };
        Rect::around(self.boxes().into_iter().flatten().chain([Point::ZERO])).inflated(margin)
    }

    /// The box of each character's centre lines, relative to the anchor.
    fn boxes(&self) -> Vec<Vec<Point>> {
        let scale = Vec2::new(self.size.x as f64, self.size.y as f64) * (1.0 / UNITS);
        let lines: Vec<Vec<[f64; 9]>> = self.text.lines().map(|line| self.glyphs(line)).collect();
        let pitch = LINE_PITCH * self.line_spacing.clamp(0.0, 10.0);
        let height = UNITS + pitch * (lines.len() as f64 - 1.0);
        let indent = 0.65 * self.thickness as f64 * (1.0 - 2.0 * self.horizontal.share());
        let direction = if self.mirrored { -1.0 } else { 1.0 };
        let place = |x: f64, y: f64| Vec2::new((x * scale.x + indent) * direction, y * scale.y).round();
        let mut boxes = Vec::new();
        for (row, line) in (0..).zip(&lines) {
            let baseline = UNITS - 1.0 + pitch * f64::from(row) - height * self.vertical.share();
            let mut pen = -line.iter().map(|glyph| glyph[0]).sum::<f64>() * self.horizontal.share();
            for &[advance, left, right, top, bottom, a, b, c, d] in line {
                if left != right || top != bottom {
                    let xs = [left, left + a, right - b, right, right, right - c, left + d, left];
                    let ys = [top + a, top, top, top + b, bottom - c, bottom, bottom, bottom - d];
                    boxes.push(xs.into_iter().zip(ys).map(|(x, y)| place(pen + x, baseline + y)).collect());
                }
                pen += advance;
            }
        }
        boxes
    }

    fn glyphs(&self, line: &str) -> Vec<[f64; 9]> {
        let (mut glyphs, mut markup) = (Vec::new(), None);
        let mut characters = line.chars().peekable();
        while let Some(character) = characters.next() {
            if matches!(character, '~' | '^' | '_') && characters.next_if_eq(&'{').is_some() {
                markup = Some(character);
            } else if character != '}' || markup.take().is_none() {
                let known = (character as usize).checked_sub(32).and_then(|index| GLYPHS.get(index));
                let glyph = if character == '\t' { &TAB } else { known.unwrap_or(&UNKNOWN_GLYPH) };
                let plain @ [advance, left, right, top, bottom, ..] = glyph.map(f64::from);
                let square = |advance, left, right, top, bottom| {
                    [advance, left, right, top, bottom, 0.0, 0.0, 0.0, 0.0]
                };
                glyphs.push(match markup {
                    Some('~') => square(advance, 0.0, advance, -28.0, bottom),
                    Some('^') => square(advance * 0.8, 0.0, advance, -30.0, 0.0),
                    Some(_) => square(advance * 0.8, 0.0, advance, -16.0, 12.0),
                    None if self.italic && top != bottom => {
                        square(advance, left - 4.0, right + 4.0, top, bottom)
                    }
                    None => plain,
                });
            }
        }
        glyphs
    }
}
