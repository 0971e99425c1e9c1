//! The silkscreen, which is checked where a project makes its faults errors.

use mcprove_pcb::drc;

use crate::support::*;

fn text(x: f64, size: f64, thickness: f64) -> String {
    format!(
        r#"(gr_text "I" (at {x} 10) (layer "F.SilkS") (effects (font (size {size} {size}) (thickness {thickness}))))"#
    )
}

const PAD: &str =
    r#"(footprint "" (layer "F.Cu") (at 15 10) (pad "1" smd rect (size 1 1) (layers "F.Cu" "F.Mask")))"#;
const LINE: &str = r#"(gr_line (start 15 5) (end 15 15) (stroke (width 0.1)) (layer "F.SilkS"))"#;

#[test]
fn each_type_is_found_once_it_is_an_error() {
    for (error, wrong, right) in [
        ("silk_overlap", text(15.09, 1.0, 0.1) + LINE, text(15.11, 1.0, 0.1) + LINE + LINE),
        ("silk_over_copper", text(15.54, 1.0, 0.1) + PAD, text(15.56, 1.0, 0.1) + PAD),
        ("silk_edge_clearance", text(0.04, 1.0, 0.1), text(0.06, 1.0, 0.1)),
        ("text_height", text(5.0, 0.79, 0.1), text(5.0, 0.8, 0.1)),
        ("text_thickness", text(5.0, 1.0, 0.07), text(5.0, 1.0, 0.08)),
    ] {
        assert_eq!(Files::with_items(&wrong).with_error(error).errors(), [error]);
        assert_eq!(drc::check(&Files::with_items(&right).with_error(error).load()).violations, []);
        assert_eq!(drc::check(&Files::with_items(&wrong).load()).violations, []);
    }
}

#[test]
fn a_custom_rule_keeps_the_silkscreen_from_pads() {
    let rule = r#"(rule pads (severity error) (layer outer) (condition "A.Type == 'Pad'") (constraint silk_clearance (min 0.2mm)))"#;
    let errors = |x| Files::with_items(&(text(x, 1.0, 0.1) + PAD)).with_custom_rules(rule).errors();
    assert_eq!(errors(15.74), ["silk_overlap"]);
    assert!(errors(15.76).is_empty());
}
