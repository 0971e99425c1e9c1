//! SVG and PNG.

use mcprove_pcb::board::Layer;
use mcprove_pcb::drc;
use mcprove_pcb::geometry::Rect;
use mcprove_pcb::render::{self, View};

use crate::support::*;

#[test]
fn an_svg_marks_each_violation_and_keeps_names_as_text() {
    let board = board_with([smd("<script>", (5.0, 5.0), "A&B"), smd("R2", (6.1, 5.0), "B")]);
    let report = drc::check(&board);
    let svg = render::svg(&board, &View { report: Some(&report), ..View::default() });
    assert!(svg.contains(&format!("data-violation=\"{}\"", report.violations[0].id)));
    assert!(svg.contains("pad &lt;script&gt;.1 [A&amp;B]") && !svg.contains("<script"));
    assert!(!render::svg(&board, &View::default()).contains("data-violation"));
}

#[test]
fn a_png_shows_the_chosen_layers_in_the_chosen_window() {
    let board = board_with([smd("R1", (5.0, 5.0), "A")]);
    let middle = |layer: Layer| {
        let window = Some(Rect::new(at((3.0, 4.0)), at((7.0, 6.0))));
        let png = render::png(&board, &View { layers: layer.into(), window, pixels: 200, report: None });
        let picture = tiny_skia::Pixmap::decode_png(&png.unwrap()).unwrap();
        assert_eq!((picture.width(), picture.height()), (200, 100));
        picture.pixel(100, 50).map(|it| [it.red(), it.green(), it.blue()]).unwrap()
    };
    assert_eq!(middle(Layer::FRONT), [220, 75, 65]);
    assert_eq!(middle(Layer::BACK), [22, 48, 38]);
}
