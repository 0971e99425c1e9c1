//! Lengths and points in the plain form in which KiCad writes them. They are most of a board's text,
//! so they are read in one pass. Any other form is left to the general parser.

use crate::geometry::{MAX_COORDINATE, Nm, Point};

/// The millimetres at the start of a text, with at most six places, and the rest of the text.
#[inline]
pub(super) fn length(text: &[u8]) -> Option<(Nm, &[u8])> {
    let is_negative = text.first() == Some(&b'-');
    let mut value = 0;
    let (whole, mut rest) = digits(&text[usize::from(is_negative)..], &mut value);
    let mut places = 0;
    if let [b'.', fraction @ ..] = rest {
        (places, rest) = digits(fraction, &mut value);
    }
    if !(1..=4).contains(&whole) {
        return None;
    }
    value *= [1_000_000, 100_000, 10_000, 1_000, 100, 10, 1].get(places)?;
    (value <= MAX_COORDINATE).then_some((if is_negative { -value } else { value }, rest))
}

/// Appends at most seven leading digits to `value`. Returns their number, and the rest of the text.
#[inline]
fn digits<'a>(text: &'a [u8], value: &mut Nm) -> (usize, &'a [u8]) {
    let mut count = 0;
    while count < 7
        && let Some(digit @ b'0'..=b'9') = text.get(count)
    {
        *value = *value * 10 + Nm::from(digit - b'0');
        count += 1;
    }
    (count, &text[count..])
}

/// Two lengths with one space between them, and a space or the list's end after them.
#[inline]
pub(super) fn point(text: &[u8]) -> Option<Point> {
    let (x, rest) = length(text)?;
    let (y, rest) = length(rest.strip_prefix(b" ")?)?;
    matches!(rest.first(), Some(b' ' | b')')).then(|| Point::new(x, y))
}
