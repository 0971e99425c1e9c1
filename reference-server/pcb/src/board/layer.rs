//! Copper layers, and the other surfaces that matter to a check.

use std::fmt;
use std::ops::{BitAnd, BitOr};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A copper layer. It prints and parses as KiCad names it: `F.Cu`, `In1.Cu` to `In30.Cu`, `B.Cu`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Layer(u8);

impl Layer {
    pub const FRONT: Self = Self(0);
    pub const BACK: Self = Self(31);

    /// `In1.Cu` to `In30.Cu`.
    pub fn inner(number: u8) -> Option<Self> {
        (1..=30).contains(&number).then_some(Self(number))
    }

    /// The face that it lies on, with the front for an inner layer.
    pub(crate) fn side(self) -> Side {
        if self == Self::BACK { Side::Back } else { Side::Front }
    }

    pub(crate) fn number(self) -> u8 {
        self.0
    }

    pub(crate) fn flipped(self) -> Self {
        match self {
            Self::FRONT => Self::BACK,
            Self::BACK => Self::FRONT,
            inner => inner,
        }
    }
}

impl fmt::Display for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::FRONT => f.write_str("F.Cu"),
            Self::BACK => f.write_str("B.Cu"),
            Self(number) => write!(f, "In{number}.Cu"),
        }
    }
}

impl FromStr for Layer {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let inner = || Self::inner(name.strip_prefix("In")?.strip_suffix(".Cu")?.parse().ok()?);
        match name {
            "F.Cu" => Ok(Self::FRONT),
            "B.Cu" => Ok(Self::BACK),
            _ => inner().ok_or_else(|| format!("{name:?} is not a copper layer")),
        }
    }
}

impl TryFrom<String> for Layer {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

impl From<Layer> for String {
    fn from(layer: Layer) -> Self {
        layer.to_string()
    }
}

/// A set of copper layers. Make one with `Layer::into` or `collect`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Layers(pub(crate) u32);

impl Layers {
    pub const NONE: Self = Self(0);
    /// Every layer that a board has, however many that is.
    pub const ALL: Self = Self(u32::MAX);
    pub const OUTER: Self = Self(1 | 1 << 31);

    /// The layers of a board that has `count` of them.
    pub(crate) fn stack(count: u8) -> Self {
        Self::between(Layer::FRONT, Layer(count.clamp(2, 32) - 2)) | Layer::BACK.into()
    }

    /// Both layers and those between them.
    pub fn between(a: Layer, b: Layer) -> Self {
        Self(u32::MAX << a.min(b).0 & u32::MAX >> (31 - a.max(b).0))
    }

    pub fn contains(self, layer: Layer) -> bool {
        self.meets(layer.into())
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    /// From front to back.
    pub fn iter(self) -> impl Iterator<Item = Layer> {
        std::iter::successors(Some(self.0), |bits| Some(bits & bits.wrapping_sub(1)))
            .take_while(|&bits| bits != 0)
            .map(|bits| Layer(bits.trailing_zeros() as u8))
    }

    /// The set of its first layer alone.
    pub(crate) fn first(self) -> Self {
        Self(self.0 & self.0.wrapping_neg())
    }

    pub(crate) fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub(crate) fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub(crate) fn flipped(self) -> Self {
        self.iter().map(Layer::flipped).collect()
    }
}

impl From<Layer> for Layers {
    fn from(layer: Layer) -> Self {
        Self(1 << layer.0)
    }
}

impl FromIterator<Layer> for Layers {
    fn from_iter<I: IntoIterator<Item = Layer>>(layers: I) -> Self {
        layers.into_iter().fold(Self::NONE, |set, layer| set | layer.into())
    }
}

impl BitOr for Layers {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Layers {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

/// The face of the board that a footprint sits on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    #[default]
    Front,
    Back,
}

impl Side {
    /// The copper layer on this face.
    pub fn layer(self) -> Layer {
        match self {
            Self::Front => Layer::FRONT,
            Self::Back => Layer::BACK,
        }
    }

    pub fn opposite(self) -> Self {
        match self {
            Self::Front => Self::Back,
            Self::Back => Self::Front,
        }
    }
}

/// What a graphic is drawn on. Graphics on other layers stay in the file and out of the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Surface {
    Copper(Layer),
    /// The outline and its cut-outs.
    Edge,
    /// Lines that copper keeps away from as if they were the edge.
    Margin,
    Courtyard(Side),
    /// An opening in the solder mask.
    Mask(Side),
    /// The silkscreen, which is read only if the board's rules ask about it.
    Silk(Side),
}

impl Surface {
    pub(crate) fn flipped(self) -> Self {
        match self {
            Self::Copper(layer) => Self::Copper(layer.flipped()),
            Self::Courtyard(side) => Self::Courtyard(side.opposite()),
            Self::Mask(side) => Self::Mask(side.opposite()),
            Self::Silk(side) => Self::Silk(side.opposite()),
            other => other,
        }
    }
}

impl fmt::Display for Surface {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Copper(layer) => layer.fmt(f),
            Self::Edge => f.write_str("Edge.Cuts"),
            Self::Margin => f.write_str("Margin"),
            Self::Courtyard(Side::Front) => f.write_str("F.CrtYd"),
            Self::Courtyard(Side::Back) => f.write_str("B.CrtYd"),
            Self::Mask(Side::Front) => f.write_str("F.Mask"),
            Self::Mask(Side::Back) => f.write_str("B.Mask"),
            Self::Silk(Side::Front) => f.write_str("F.SilkS"),
            Self::Silk(Side::Back) => f.write_str("B.SilkS"),
        }
    }
}
