//! Small files with KiCad 9's verdicts, each beside a change that turns the verdict.

use mcprove_pcb::drc::{self, Status, ViolationType};

use crate::support::*;

#[test]
fn boards_that_kicad_passes_fail_after_one_change() {
    for (name, old, new, error) in [
        ("courtyards_5um", "13.995", "13.98", "courtyards_overlap"),
        ("dru_looser", "B.memberOfFootprint('U1')", "B.memberOfFootprint('U2')", "clearance"),
        ("edge_connector", " connect ", " smd ", "copper_edge_clearance"),
        ("excluded", "drill_out_of_range|10000000", "drill_out_of_range|12000000", "drill_out_of_range"),
        ("holes_near", r#""lib_footprint_issues": "ignore""#, r#""hole_to_hole": "error""#, "hole_near_hole"),
        (
            "holes_near",
            r#""lib_footprint_issues": "ignore""#,
            r#""hole_near_hole": "error""#,
            "hole_near_hole",
        ),
        ("npth_in_pour", "(xy 16.76 5)", "(xy 16.7 5)", "hole_clearance"),
        ("pour_to_edge", "(via (at 20 10)", "(via (at 29.9 10)", "copper_edge_clearance"),
        ("ring_inside_larger_pad", r#""1" thru_hole"#, r#""2" thru_hole"#, "annular_width"),
        ("text_box", "(at 15.9 10.5)", "(at 15.5 10.5)", "clearance"),
    ] {
        assert_eq!(Files::case(name).errors(), NONE, "{name}");
        assert_eq!(Files::case(name).replace(old, new).errors(), [error], "{name}");
    }
    for name in ["teardrop_paren", "control_clean", "offset_hole", "track_of_wrong_net", "via_of_wrong_net"] {
        assert_eq!(Files::case(name).errors(), NONE, "{name}");
    }
}

#[test]
fn boards_that_kicad_fails_pass_after_one_change() {
    for (name, errors, old, new) in [
        ("dru_tighter", &["clearance"; 7][..], "3mm", "0.8mm"),
        ("hole_in_courtyard", &["npth_inside_courtyard"], "(at 11 10)", "(at 14.1 10)"),
        ("mask_bridge", &["solder_mask_bridge"], "(xy 16 7) (xy 14 7)", "(xy 16 5.5) (xy 14 5.5)"),
        ("net_tie_bypassed", &["shorting_items"], "(end 8.45 8.6)", "(end 8.45 8)"),
        ("npth_slot", &["copper_edge_clearance"], "(at 15 10)", "(at 15 10.2)"),
        (
            "open_courtyard",
            &["malformed_courtyard"],
            "fp_line (start 0 0) (end 3 0)",
            "fp_rect (start 0 0) (end 3 3)",
        ),
        (
            "short_with_clearance_as_warning",
            &["tracks_crossing"],
            r#"crossing": "error"#,
            r#"crossing": "warning"#,
        ),
        (
            "smd_pad_as_via",
            &["unconnected_items"],
            "connect rect (at 0 0)",
            "thru_hole rect (at 0 0) (drill 0.5)",
        ),
        ("starved_thermal", &["starved_thermal"], r#"spokes": 2"#, r#"spokes": 1"#),
        ("zones_intersect", &["zones_intersect"], "(hatch edge 0.5)", "(hatch edge 0.5) (priority 1)"),
        ("control_close", &["clearance"; 3], r#""clearance": 0.2"#, r#""clearance": 0.01"#),
    ] {
        assert_eq!(Files::case(name).errors(), errors, "{name}");
        assert_eq!(Files::case(name).replace(old, new).errors(), NONE, "{name}");
    }
    assert_eq!(Files::case("padstack").errors(), ["clearance"]);
    assert_eq!(Files::case("two_shapes_short").errors(), ["shorting_items"]);
}

#[test]
fn an_excluded_violation_is_counted_as_hidden() {
    let [violation] = &found(&Files::case("excluded").load(), ViolationType::DrillOutOfRange)[..] else {
        panic!()
    };
    assert_eq!(violation.status, Status::Hidden);
}

#[test]
fn faults_that_only_the_file_shows() {
    let text = |words: &str, layer: &str| {
        format!(r#"(gr_text "{words}" (at 15 10) (layer "{layer}") (effects (font (size 1 1))))"#)
    };
    let part = |inside: &str| format!(r#"(footprint "" (layer "F.Cu") (at 15 10) {inside})"#);
    let pad =
        |kind: &str, rest: &str| part(&format!(r#"(pad "1" {kind} (size 2 2) (layers "F.Cu") {rest})"#));
    let tie = |groups: &str| {
        part(&format!(r#"(net_tie_pad_groups "{groups}") (pad "1" smd rect (size 2 2) (layers "F.Cu"))"#))
    };
    let track =
        |layer: &str| format!(r#"(segment (start 5 5) (end 9 5) (width 0.2) (layer "{layer}") (net 1))"#);
    for (error, wrong, right) in [
        ("text_on_edge_cuts", text("A", "Edge.Cuts"), text("A", "F.Fab")),
        ("unresolved_variable", text("${NO_SUCH}", "F.Fab"), text("${PROJECTNAME}", "F.Fab")),
        ("generic_error", text("${DRC_ERROR look}", "F.Fab"), text("${DRC_WARNING look}", "F.Fab")),
        ("item_on_disabled_layer", track("In1.Cu"), track("B.Cu")),
        (
            "through_hole_pad_without_hole",
            pad("np_thru_hole rect", ""),
            pad("np_thru_hole rect", "(drill 1)"),
        ),
        (
            "padstack_invalid",
            pad("smd trapezoid", "(rect_delta 3 0)"),
            pad("smd trapezoid", "(rect_delta 1 0)"),
        ),
        ("footprint", tie("1, 2"), tie("1")),
        (
            "mirrored_text_on_front_layer",
            text("A", "F.Fab").replace("(font", "(justify mirror) (font"),
            text("A", "F.Fab"),
        ),
        (
            "nonmirrored_text_on_back_layer",
            text("A", "B.Fab"),
            text("A", "B.Fab").replace("(font", "(justify mirror) (font"),
        ),
        ("footprint_type_mismatch", pad("smd rect", ") (attr through_hole"), pad("smd rect", ") (attr smd")),
        ("missing_courtyard", part(""), part("(attr allow_missing_courtyard)")),
        (
            "padstack",
            pad("connect rect", "").replace(r#"s "F.Cu""#, r#"s "F.Cu" "F.Paste""#),
            pad("connect rect", ""),
        ),
    ] {
        assert_eq!(Files::with_items(&wrong).with_error(error).errors(), [error]);
        assert_eq!(Files::with_items(&right).with_error(error).errors(), NONE, "{error}");
    }
}

#[test]
fn each_text_at_the_edge_is_an_error_of_its_own() {
    let text = |x| format!(r#"(gr_text "T" (at {x} 0.5) (layer "F.Cu") (effects (font (size 1 1))))"#);
    assert_eq!(Files::with_items(&(text(5) + &text(15))).errors(), ["copper_edge_clearance"; 2]);
}

#[test]
fn a_graphic_shorts_a_pad_even_if_neither_has_a_net() {
    let part = |x: u8| {
        Files::with_items(&format!(
            r#"(footprint "" (layer "F.Cu") (at 15 10) (pad "1" smd rect (size 1 1) (layers "F.Cu"))
                (fp_line (start {x} 0) (end 5 0) (stroke (width 0.2)) (layer "F.Cu")))"#
        ))
    };
    assert_eq!(part(0).errors(), ["shorting_items"]);
    assert_eq!(part(1).errors(), NONE);
}

#[test]
fn a_track_into_a_net_tie_is_excused_by_the_order_of_uuids() {
    let tie = |track_uuid: char| {
        let uuid = |first| format!(r#"(uuid "{first}0000000-0000-4000-8000-000000000000")"#);
        Files::with_items(&format!(
            r#"(footprint "" (layer "F.Cu") (at 15 10) (net_tie_pad_groups "1,2")
                (pad "1" smd circle (at 0 0) (size 0.3 0.3) (layers "F.Cu") (net 1) {})
                (pad "2" smd circle (at 0.4 0) (size 0.3 0.3) (layers "F.Cu") (net 2) {}))
            (segment (start 15 10) (end 12 10) (width 0.3) (layer "F.Cu") (net 1) {})"#,
            uuid('4'),
            uuid('5'),
            uuid(track_uuid),
        ))
    };
    assert_eq!(tie('1').errors(), NONE);
    assert_eq!(tie('9').errors(), ["clearance"]);
}

#[test]
fn a_type_that_is_not_checked_keeps_a_board_from_passing_only_as_an_error() {
    assert!(drc::check(&Files::with_items("").load()).passes());
    let report = drc::check(&Files::with_items("").with_error("copper_sliver").load());
    assert!(!report.passes() && report.unapplied[0].message.contains("copper_sliver"));
}
