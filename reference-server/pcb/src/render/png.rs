//! A picture as a PNG file.

use std::io;

use tiny_skia::{Color, FillRule, LineCap, LineJoin, Paint, Path, PathBuilder, Pixmap, Stroke, Transform};

use super::{BACKGROUND, Colour, Picture};
use crate::geometry::{Point, Rect};

fn colour([red, green, blue, opacity]: Colour) -> Color {
    Color::from_rgba8(red, green, blue, opacity)
}

pub(super) fn encode(picture: &Picture) -> io::Result<Vec<u8>> {
    let [width, height] = picture.size();
    let mut pixmap = Pixmap::new(width, height).ok_or_else(|| io::Error::other("the picture has no size"))?;
    pixmap.fill(colour(BACKGROUND));
    for mark in &picture.marks {
        let mut paint = Paint::default();
        paint.set_color(colour(mark.colour));
        let pen = Stroke {
            width: (mark.width as f64 / picture.pixel) as f32,
            line_cap: LineCap::Round,
            line_join: LineJoin::Round,
            ..Stroke::default()
        };
        let in_view = |path: &&Vec<Point>| {
            Rect::around(path.iter().copied()).inflated(mark.width).intersects(picture.window)
        };
        let Some(path) = trace(picture, mark.paths.iter().filter(in_view), mark.filled) else { continue };
        if mark.filled {
            pixmap.fill_path(&path, &paint, FillRule::EvenOdd, Transform::identity(), None);
        }
        if mark.width > 0 {
            pixmap.stroke_path(&path, &paint, &pen, Transform::identity(), None);
        }
    }
    pixmap.encode_png().map_err(io::Error::other)
}

fn trace<'a>(picture: &Picture, paths: impl Iterator<Item = &'a Vec<Point>>, closed: bool) -> Option<Path> {
    let mut builder = PathBuilder::new();
    for path in paths {
        for (index, &point) in path.iter().enumerate() {
            let at = (point - picture.window.min).vec() * (1.0 / picture.pixel);
            if index == 0 {
                builder.move_to(at.x as f32, at.y as f32)
            } else {
                builder.line_to(at.x as f32, at.y as f32)
            }
        }
        if closed {
            builder.close();
        }
    }
    builder.finish()
}
