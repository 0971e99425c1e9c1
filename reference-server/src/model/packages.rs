//! Land patterns of the built-in components.

use mcprove_pcb::board::{Footprint, Pad, PadForm};
use mcprove_pcb::geometry::{Point, Rect, mm};
use serde::{Deserialize, Serialize};

const COURTYARD_MARGIN_MM: f64 = 0.25;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Package {
    #[serde(rename = "0603")]
    Chip0603,
    #[serde(rename = "0805")]
    Chip0805,
    #[serde(rename = "SOD-123")]
    Sod123,
    #[serde(rename = "SOT-23")]
    Sot23,
    #[serde(rename = "SOIC-8")]
    Soic8,
    #[serde(rename = "header-1x02")]
    Header2,
    #[serde(rename = "header-1x04")]
    Header4,
}

impl Package {
    pub fn footprint(self, reference: &str) -> Footprint {
        let pads = match self {
            Self::Chip0603 => surface(&[(-0.8, 0.0), (0.8, 0.0)], 0.9, 0.95),
            Self::Chip0805 => surface(&[(-0.95, 0.0), (0.95, 0.0)], 1.0, 1.45),
            Self::Sod123 => surface(&[(-1.65, 0.0), (1.65, 0.0)], 0.9, 1.2),
            Self::Sot23 => surface(&[(-1.0, -0.95), (-1.0, 0.95), (1.0, 0.0)], 1.2, 0.6),
            Self::Soic8 => {
                let rows = [-1.905, -0.635, 0.635, 1.905];
                surface(&[rows.map(|y| (-2.475, y)), rows.map(|y| (2.475, -y))].concat(), 1.95, 0.6)
            }
            Self::Header2 => header(2),
            Self::Header4 => header(4),
        };
        let reach = |axis: fn(Point) -> i64| {
            pads.iter().map(|pad| axis(pad.at).abs() + axis(pad.land.size) / 2).max().unwrap_or_default()
        };
        let corner = Point::new(reach(|point| point.x), reach(|point| point.y));
        Footprint::new(reference, pads)
            .with_courtyard(Rect::new(-corner, corner).inflated(mm(COURTYARD_MARGIN_MM)))
    }
}

/// Surface pads of one size, numbered from 1.
fn surface(centres: &[(f64, f64)], width: f64, height: f64) -> Vec<Pad> {
    let pad = |(number, &(x, y)): (u8, _)| {
        Pad::smd(
            &number.to_string(),
            Point::mm(x, y),
            PadForm::RoundRect { ratio: 0.25 },
            Point::mm(width, height),
        )
    };
    (1..).zip(centres).map(pad).collect()
}

/// One column at a pitch of 2.54 mm, with a square first pad.
fn header(pins: u8) -> Vec<Pad> {
    let pad = |number: u8| {
        let at = Point::mm(0.0, 2.54 * (f64::from(number) - f64::from(pins + 1) / 2.0));
        let form = if number == 1 { PadForm::Rect } else { PadForm::Circle };
        Pad::through(&number.to_string(), at, form, Point::mm(1.7, 1.7), mm(1.0))
    };
    (1..=pins).map(pad).collect()
}
