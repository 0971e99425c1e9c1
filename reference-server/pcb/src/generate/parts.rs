//! Footprints in the sizes of common packages.

use crate::board::{Footprint, Pad, PadForm};
use crate::geometry::{Point, Rect, mm};
use crate::random::Random;

const ROUNDED: PadForm = PadForm::RoundRect { ratio: 0.25 };

/// One that fits a slot at any angle.
pub(super) fn large(random: &mut Random) -> Footprint {
    let smd = |size: Point| move |at| Pad::smd("", at, ROUNDED, size);
    let through = |form: PadForm, size: Point| move |at| Pad::through("", at, form.clone(), size, mm(0.9));
    match random.below(6) {
        0 => part("U", "SOIC-12", rows(2, 6, 1.27, 2.45, smd(Point::mm(1.95, 0.6)))),
        1 => part("U", "TSSOP-16", rows(2, 8, 0.65, 2.85, smd(Point::mm(1.45, 0.4)))),
        2 => part("U", "QFP-28", rows(4, 7, 0.8, 3.6, smd(Point::mm(1.3, 0.5)))),
        3 => part("U", "QFN-20", rows(4, 5, 0.5, 1.95, smd(Point::mm(0.85, 0.25)))),
        4 => part("U", "DIP-6", rows(2, 3, 2.54, 3.81, through(PadForm::Oval, Point::mm(1.9, 1.6)))),
        _ => part("J", "Header-2x4", rows(2, 4, 2.54, 1.27, through(PadForm::Circle, Point::mm(1.7, 1.7)))),
    }
}

/// One that fits a quarter of a slot at any angle.
pub(super) fn small(random: &mut Random) -> Footprint {
    let smd = |form: PadForm, size: Point| move |at| Pad::smd("", at, form.clone(), size);
    match random.below(4) {
        0 => part("R", "0402", rows(2, 1, 0.0, 0.5, smd(ROUNDED, Point::mm(0.55, 0.65)))),
        1 => part("R", "0603", rows(2, 1, 0.0, 0.8, smd(ROUNDED, Point::mm(0.8, 0.95)))),
        2 => part("C", "0805", rows(2, 1, 0.0, 0.95, smd(PadForm::Rect, Point::mm(1.0, 1.45)))),
        _ => part("Q", "SOT-23-6", rows(2, 3, 0.95, 1.15, smd(PadForm::Rect, Point::mm(1.05, 0.6)))),
    }
}

/// Two or four rows round the origin, anticlockwise from the top left. Lengths are in millimetres.
fn rows(sides: u8, pins: u8, pitch: f64, reach: f64, pad: impl Fn(Point) -> Pad) -> Vec<Pad> {
    let place = |index: u8| {
        let angle = f64::from(index / pins) * 360.0 / f64::from(sides);
        let along = (f64::from(index % pins) - f64::from(pins - 1) / 2.0) * pitch;
        Pad { number: (index + 1).to_string(), angle, ..pad(Point::mm(-reach, along).rotated(angle)) }
    };
    (0..sides * pins).map(place).collect()
}

fn part(prefix: &str, name: &str, pads: Vec<Pad>) -> Footprint {
    let copper =
        Rect::enclosing(pads.iter().map(|pad| pad.land.shape(&pad.frame(&Default::default())).bounds()));
    Footprint { name: name.to_owned(), ..Footprint::new(prefix, pads) }
        .with_courtyard(copper.inflated(mm(0.1)))
}
