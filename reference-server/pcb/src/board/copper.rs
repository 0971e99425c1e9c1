//! Nets, tracks, vias, zones and keepouts.

use std::fmt;
use std::sync::Arc as Shared;

use serde::{Deserialize, Serialize};

use super::{Layer, Layers};
use crate::geometry::{Arc, Nm, Point, Shape};

/// A net, known by its name. The default, with the empty name, is no net.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Net(Shared<str>);

impl Net {
    pub fn name(&self) -> &str {
        &self.0
    }

    pub fn is_none(&self) -> bool {
        self.0.is_empty()
    }

    /// The name that the other net of its differential pair would have. Such names differ only in
    /// a `+` and `-`, or a `P` and `N`, that nothing but digits and underscores follow.
    pub fn partner(&self) -> Option<Self> {
        let (base, sign, suffix) = self.pair_parts()?;
        let other = match sign {
            "+" => '-',
            "-" => '+',
            "P" => 'N',
            _ => 'P',
        };
        Some(format!("{base}{other}{suffix}").as_str().into())
    }

    /// The parts of its name before, at and after the sign of a differential pair.
    pub(crate) fn pair_parts(&self) -> Option<(&str, &str, &str)> {
        let stem = self.0.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_');
        let base = stem.strip_suffix(['+', '-', 'P', 'N'])?;
        Some((base, &stem[base.len()..], &self.0[stem.len()..]))
    }

    pub(crate) fn is_paired_with(&self, other: &Self) -> bool {
        self.pair_parts().zip(other.pair_parts()).is_some_and(|(a, b)| {
            (a.0, a.2) == (b.0, b.2)
                && matches!((a.1, b.1), ("+", "-") | ("-", "+") | ("P", "N") | ("N", "P"))
        })
    }

    /// Whether the schematic made it up for a pin that leads nowhere.
    pub(crate) fn is_placeholder(&self) -> bool {
        self.0.rsplit('/').next().is_some_and(|name| name.starts_with("unconnected-("))
    }
}

impl From<&str> for Net {
    fn from(name: &str) -> Self {
        Self(name.into())
    }
}

impl fmt::Display for Net {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A straight track, or an arc if it has a `mid` point.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Track {
    pub start: Point,
    pub mid: Option<Point>,
    pub end: Point,
    pub width: Nm,
    pub layer: Layer,
    pub net: Net,
    /// The solder mask is open over it.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub bare: bool,
    /// The first half of its UUID if the board has a net tie, where KiCad's verdict depends on it; else 0.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub uuid: u64,
}

impl Track {
    pub fn new(start: Point, end: Point, width: Nm, layer: Layer, net: impl Into<Net>) -> Self {
        Self { start, mid: None, end, width, layer, net: net.into(), bare: false, uuid: 0 }
    }

    /// Where KiCad says that it is: at its start, or the centre of its arc.
    pub(crate) fn anchor(&self) -> Point {
        let arc = self.mid.and_then(|mid| Arc::through(self.start, mid, self.end));
        arc.map_or(self.start, |arc| arc.center())
    }

    /// Along the centre line, in nanometres.
    pub fn length(&self) -> f64 {
        let arc = self.mid.and_then(|mid| Arc::through(self.start, mid, self.end));
        arc.map_or_else(|| self.start.distance(self.end), |arc| arc.length())
    }

    pub(crate) fn shape(&self) -> Shape {
        match self.mid {
            Some(mid) => Shape::arc(self.start, mid, self.end, self.width / 2),
            None => Shape::segment(self.start, self.end, self.width / 2),
        }
    }
}

/// On which of its layers a via or a plated hole has its ring of copper.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rings {
    #[default]
    All,
    /// The first and last layers, and those where something connects.
    EndsAndUsed,
    /// Only where something connects.
    Used,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Via {
    pub at: Point,
    pub diameter: Nm,
    /// Layers where the diameter is another.
    pub other_diameters: Vec<(Layers, Nm)>,
    pub drill: Nm,
    /// The layers at its ends. Any others than front and back make it blind or buried.
    pub span: [Layer; 2],
    /// A microvia has minimum sizes of its own.
    pub micro: bool,
    pub rings: Rings,
    /// A free via keeps its net whatever it touches.
    #[serde(default)]
    pub free: bool,
    /// The outer layers on which the solder mask is open over it, if the board's rules do not decide.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub bare: Option<Layers>,
    pub net: Net,
}

impl Via {
    /// A via through the whole board.
    pub fn new(at: Point, diameter: Nm, drill: Nm, net: impl Into<Net>) -> Self {
        let span = [Layer::FRONT, Layer::BACK];
        Self {
            at,
            diameter,
            other_diameters: Vec::new(),
            drill,
            span,
            micro: false,
            rings: Rings::All,
            free: false,
            bare: None,
            net: net.into(),
        }
    }

    pub fn layers(&self) -> Layers {
        Layers::between(self.span[0], self.span[1])
    }
}

/// How a zone joins the pads of its own net.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PadConnection {
    #[default]
    Thermal,
    Solid,
    /// Spokes to plated holes, and solid to surface pads.
    ThermalOnHoles,
    None,
}

/// A grid of copper in place of a solid pour.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hatch {
    pub line_width: Nm,
    /// The side of the square holes between the lines.
    pub gap: Nm,
    pub angle: f64,
}

/// A copper pour.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Zone {
    pub name: String,
    pub net: Net,
    pub layers: Layers,
    /// The outer ring, then any holes.
    pub outline: Vec<Vec<Point>>,
    /// Where zones overlap, the higher one is poured.
    pub priority: u32,
    pub clearance: Nm,
    /// Copper narrower than this is not poured.
    pub min_width: Nm,
    pub connection: PadConnection,
    pub thermal_gap: Nm,
    pub spoke_width: Nm,
    /// It only widens a track where that meets a pad, and rules take it for a track.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub teardrop: bool,
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub hatch: Option<Hatch>,
    /// The poured copper. It is checked as stored, and changes only when the zone is filled again.
    pub fills: Vec<Fill>,
}

impl Zone {
    /// An unfilled zone with thermal spokes, 0.3 mm of clearance and KiCad's other defaults.
    pub fn new(net: impl Into<Net>, layers: impl Into<Layers>, outline: Vec<Point>) -> Self {
        Self {
            name: String::new(),
            net: net.into(),
            layers: layers.into(),
            outline: vec![outline],
            priority: 0,
            clearance: 300_000,
            min_width: 250_000,
            connection: PadConnection::Thermal,
            thermal_gap: 500_000,
            spoke_width: 500_000,
            teardrop: false,
            hatch: None,
            fills: Vec::new(),
        }
    }
}

/// One island of poured copper.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fill {
    pub layer: Layer,
    /// One ring. Holes are joined to the outside by slits of no width.
    pub points: Shared<[Point]>,
    /// KiCad 5 draws the ring with a pen of this width; later fills have 0.
    pub stroke: Nm,
}

/// What a keepout bans.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bans {
    pub tracks: bool,
    pub vias: bool,
    pub pads: bool,
    pub pours: bool,
    pub footprints: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Keepout {
    pub name: String,
    pub layers: Layers,
    /// The outer ring, then any holes.
    pub outline: Vec<Vec<Point>>,
    pub bans: Bans,
}

impl Keepout {
    /// Bans tracks, vias and pours.
    pub fn new(layers: impl Into<Layers>, outline: Vec<Point>) -> Self {
        let bans = Bans { tracks: true, vias: true, pours: true, ..Bans::default() };
        Self { name: String::new(), layers: layers.into(), outline: vec![outline], bans }
    }
}
