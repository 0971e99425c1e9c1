//! Pads and their shapes.

use serde::{Deserialize, Serialize};

use super::{Figure, Layer, Layers, Net, PadConnection, Placement, Rings, Stroke};
use crate::geometry::{Core, Nm, Point, Rect, Shape};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PadForm {
    Circle,
    Oval,
    Rect,
    /// The radius is `ratio` times the shorter side, at most half of it.
    RoundRect {
        ratio: f64,
    },
    /// Corners, clockwise from the top left, are cut by `chamfer` or else rounded by `ratio`, both
    /// times the shorter side.
    Chamfered {
        ratio: f64,
        chamfer: f64,
        corners: [bool; 4],
    },
    /// `delta.x` lengthens the left side and shortens the right; `delta.y` the bottom and the top.
    Trapezoid {
        delta: Point,
    },
    /// A round or rectangular anchor, and strokes relative to it.
    Custom {
        round_anchor: bool,
        strokes: Vec<Stroke>,
    },
}

/// A pad's copper on one layer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Land {
    pub form: PadForm,
    pub size: Point,
    /// From the hole to the middle of the copper.
    pub offset: Point,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Drill {
    /// A slot if its sides differ.
    pub size: Point,
    pub plated: bool,
}

/// A pad's own settings, which go before those of net classes and zones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PadOverrides {
    pub clearance: Option<Nm>,
    pub connection: Option<PadConnection>,
    pub thermal_gap: Option<Nm>,
    pub spoke_width: Option<Nm>,
    /// How far the opening in the solder mask reaches past the copper.
    pub mask_margin: Option<Nm>,
}

/// What only the check, pours and custom rules ask about a pad.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PadDetails {
    /// The outer layers on which the solder mask is open, if not just those with its copper.
    pub mask: Option<Layers>,
    /// A finger of a card edge, which may reach the outline.
    pub edge_connector: bool,
    /// As KiCad spells it, such as `pad_prop_heatsink`.
    pub property: String,
    /// The pin's name is read only if there are custom rules, and so is any type but `free`.
    pub pin_name: String,
    pub pin_type: String,
    /// The length of the wire inside the package.
    pub die_length: Nm,
    /// Of its thermal spokes, in degrees, if not the usual one for its form.
    pub spoke_angle: Option<f64>,
    /// As for a [track](super::Track::uuid).
    pub uuid: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pad {
    pub number: String,
    pub net: Net,
    /// Relative to the footprint, like `angle`.
    pub at: Point,
    pub angle: f64,
    pub layers: Layers,
    pub land: Land,
    /// Layers whose copper differs from `land`.
    pub other_lands: Vec<(Layers, Land)>,
    pub drill: Option<Drill>,
    pub rings: Rings,
    /// Plated half holes may touch the board's edge.
    pub castellated: bool,
    pub overrides: PadOverrides,
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub details: PadDetails,
}

impl Pad {
    /// A surface pad on the front.
    pub fn smd(number: &str, at: Point, form: PadForm, size: Point) -> Self {
        Self {
            number: number.to_owned(),
            net: Net::default(),
            at,
            angle: 0.0,
            layers: Layer::FRONT.into(),
            land: Land { form, size, offset: Point::ZERO },
            other_lands: Vec::new(),
            drill: None,
            rings: Rings::All,
            castellated: false,
            overrides: PadOverrides::default(),
            details: PadDetails::default(),
        }
    }

    /// A pad on every layer, with a round plated hole.
    pub fn through(number: &str, at: Point, form: PadForm, size: Point, drill: Nm) -> Self {
        let drill = Some(Drill { size: Point::new(drill, drill), plated: true });
        Self { layers: Layers::ALL, drill, ..Self::smd(number, at, form, size) }
    }

    /// A round hole with no copper.
    pub fn hole(at: Point, diameter: Nm) -> Self {
        let size = Point::new(diameter, diameter);
        Self {
            drill: Some(Drill { size, plated: false }),
            ..Self::through("", at, PadForm::Circle, size, diameter)
        }
    }

    pub fn with_net(self, net: impl Into<Net>) -> Self {
        Self { net: net.into(), ..self }
    }

    pub(crate) fn has_copper(&self) -> bool {
        !self.layers.is_empty() && !self.is_drilled_away()
    }

    /// Whether it is an unplated hole that leaves nothing of its pad.
    pub(crate) fn is_drilled_away(&self) -> bool {
        let Land { form, size, offset } = &self.land;
        let drilled_away = |drill: Drill| match form {
            _ if drill.plated || *offset != Point::ZERO => false,
            PadForm::Circle => size.x <= drill.size.x.min(drill.size.y),
            PadForm::Oval => size.x <= drill.size.x && size.y <= drill.size.y,
            _ => false,
        };
        self.drill.is_some_and(drilled_away)
    }

    pub(crate) fn is_plated(&self) -> bool {
        self.drill.is_some_and(|drill| drill.plated)
    }

    /// The outer layers on which the solder mask is open over it.
    pub fn mask(&self) -> Layers {
        self.details.mask.unwrap_or(self.layers & Layers::OUTER)
    }

    /// Whether its pin has no connection inside the part, so that any one net may run over it.
    pub(crate) fn is_free(&self) -> bool {
        self.details.pin_type == "free" && self.net.is_placeholder()
    }

    /// Where the pad itself sits on the board.
    pub(crate) fn frame(&self, footprint: &Placement) -> Placement {
        Placement { at: footprint.to_board(self.at), angle: footprint.angle + self.angle, ..*footprint }
    }

    pub(super) fn flip(&mut self) {
        self.at = self.at.mirrored();
        self.angle = -self.angle;
        self.layers = self.layers.flipped();
        self.details.mask = self.details.mask.map(Layers::flipped);
        self.land.flip();
        for (layers, land) in &mut self.other_lands {
            *layers = layers.flipped();
            land.flip();
        }
    }
}

impl Drill {
    pub(crate) fn shape(&self, frame: &Placement) -> Shape {
        oval(self.size, |point| frame.to_board(point))
    }
}

fn oval(size: Point, place: impl Fn(Point) -> Point) -> Shape {
    let radius = size.x.min(size.y) / 2;
    let end = Point::new(size.x / 2 - radius, size.y / 2 - radius);
    Shape::segment(place(-end), place(end), radius)
}

impl Land {
    pub(crate) fn shape(&self, frame: &Placement) -> Shape {
        let place = |point: Point| frame.to_board(point + self.offset);
        let half = Point::new(self.size.x / 2, self.size.y / 2);
        let rect = Rect::new(-half, half);
        let quad = |corners: [Point; 4], radius| Shape { core: Core::Quad(corners.map(place)), radius };
        let circle = || Shape::circle(place(Point::ZERO), half.x);
        match self.form {
            PadForm::Circle => circle(),
            PadForm::Oval => oval(self.size, place),
            PadForm::Rect => quad(rect.corners(), 0),
            PadForm::RoundRect { ratio } => {
                quad(rect.inflated(-self.share(ratio)).corners(), self.share(ratio))
            }
            PadForm::Chamfered { ratio, chamfer, corners } => {
                let outline = chamfered(rect, self.share(ratio), self.share(chamfer), corners);
                Shape::polygon(outline.into_iter().map(place).collect::<Vec<_>>(), 0)
            }
            PadForm::Trapezoid { delta } => {
                let lean = Point::new(delta.y / 2, -delta.x / 2);
                let [a, b, c, d] = rect.corners();
                quad([a + lean, b - lean, c + lean, d - lean], 0)
            }
            PadForm::Custom { round_anchor, ref strokes } => {
                let anchor = if round_anchor { circle() } else { quad(rect.corners(), 0) };
                Shape::union(strokes.iter().map(|stroke| stroke.map(place).shape()).chain([anchor]).collect())
            }
        }
    }

    fn share(&self, ratio: f64) -> Nm {
        (self.size.x.min(self.size.y) as f64 * ratio.clamp(0.0, 0.5)) as Nm
    }

    fn flip(&mut self) {
        self.offset = self.offset.mirrored();
        match &mut self.form {
            PadForm::Chamfered { corners, .. } => corners.reverse(),
            PadForm::Trapezoid { delta } => *delta = delta.mirrored(),
            PadForm::Custom { strokes, .. } => {
                for stroke in strokes {
                    *stroke = stroke.map(Point::mirrored);
                }
            }
            _ => {}
        }
    }
}

fn chamfered(rect: Rect, radius: Nm, chamfer: Nm, cut: [bool; 4]) -> Vec<Point> {
    let corner = |quarter: usize| {
        let size = if cut[quarter] { chamfer } else { radius };
        let center = rect.inflated(-size).corners()[quarter];
        let [start, mid, end] = [0.0, 45.0, 90.0]
            .map(|degrees| center + Point::new(-size, 0).rotated(-90.0 * quarter as f64 - degrees));
        if cut[quarter] { vec![start, end] } else { Figure::Arc([start, mid, end]).flattened(250) }
    };
    (0..4).flat_map(corner).collect()
}
