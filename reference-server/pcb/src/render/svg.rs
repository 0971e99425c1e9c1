//! A picture as an SVG document.

use super::{BACKGROUND, Colour, Mark, Picture};
use crate::geometry::{Nm, Point};

/// Millimetres, to the micrometre.
fn mm(length: Nm) -> f64 {
    (length as f64 / 1e3).round() / 1e3
}

fn paint([red, green, blue, _]: Colour) -> String {
    format!("#{red:02x}{green:02x}{blue:02x}")
}

pub(super) fn escaped(text: &str) -> String {
    let allowed = |character: &char| !character.is_control() && !matches!(character, '\u{fffe}' | '\u{ffff}');
    text.chars()
        .filter(allowed)
        .collect::<String>()
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

pub(super) fn write(picture: &Picture) -> String {
    let [width, height] = picture.size();
    let Point { x, y } = picture.window.min;
    let size = picture.window.size();
    let x = mm(x);
    let y = mm(y);
    let across = mm(size.x);
    let down = mm(size.y);
    let marks: String = picture.marks.iter().map(element).collect();
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"{x} {y} {across} {down}\" \
         fill=\"none\" fill-rule=\"evenodd\" stroke-linecap=\"round\" stroke-linejoin=\"round\">\n\
         <rect x=\"{x}\" y=\"{y}\" width=\"{across}\" height=\"{down}\" fill=\"{}\"/>\n{marks}</svg>\n",
        paint(BACKGROUND),
    )
}

fn element(mark: &Mark) -> String {
    let mut text = "<path d=\"".to_owned();
    for path in mark.paths.iter().filter(|path| !path.is_empty()) {
        let points: Vec<String> =
            path.iter().map(|point| format!("{} {}", mm(point.x), mm(point.y))).collect();
        text += &format!("M{}{}", points.join(" "), if mark.filled { "Z" } else { "" });
    }
    text.push('"');
    if mark.filled {
        text += &format!(" fill=\"{}\"", paint(mark.colour));
    }
    if mark.width > 0 {
        text += &format!(" stroke=\"{}\" stroke-width=\"{}\"", paint(mark.colour), mm(mark.width));
    }
    if mark.colour[3] < 255 {
        text += &format!(" opacity=\"{:.2}\"", f64::from(mark.colour[3]) / 255.0);
    }
    match mark.violation {
        Some(violation) => {
            format!(
                "{text} pointer-events=\"all\" data-violation=\"{}\"><title>{}</title></path>\n",
                violation.id,
                escaped(&violation.message)
            )
        }
        None => text + "/>\n",
    }
}
