//! Pairs that KiCad 9 excuses, each beside one that it does not.

use crate::support::*;

fn footprint(x: f64, body: &str) -> String {
    format!(r#"(footprint "" (layer "F.Cu") (at {x} 10) {body})"#)
}

fn via_at(x: f64, net: u8) -> String {
    format!(r#"(via (at {x} 10) (size 0.6) (drill 0.3) (layers "F.Cu" "B.Cu") (net {net}))"#)
}

fn uuid(digit: u8) -> String {
    format!("{digit}0000000-0000-4000-8000-000000000000")
}

/// Excludes the violation between the items with the first two UUIDs. The marker is in nanometres.
fn excluding(items: &str, kind: &str, [x, y]: [i64; 2]) -> Files {
    let entry = format!(r#""drc_exclusions": ["{kind}|{x}|{y}|{}|{}"], "rules": {{"#, uuid(1), uuid(2));
    Files::with_items(items).replace(r#""rules": {"#, &entry)
}

#[test]
fn a_slot_is_no_edge_to_the_copper_of_its_own_pad() {
    let slot = r#"(pad "" np_thru_hole rect (size 3 3) (drill oval 1 2) (layers "*.Cu"))"#;
    assert_eq!(Files::with_items(&footprint(15.0, slot)).errors(), NONE);
    let tight = r#"(pad "" np_thru_hole oval (size 1 2) (drill oval 1 2) (layers "*.Cu"))
        (pad "1" smd rect (at 1.3 0) (size 1 1) (layers "F.Cu"))"#;
    assert_eq!(Files::with_items(&footprint(15.0, tight)).errors(), ["copper_edge_clearance"]);
}

#[test]
fn a_round_cut_out_may_lie_well_inside_a_round_pad() {
    let milled = |form: &str, radius: f64| {
        let pad = footprint(15.0, &format!(r#"(pad "1" smd {form} (size 6 6) (layers "F.Cu"))"#));
        let end = 15.0 + radius;
        Files::with_items(&format!(
            r#"{pad} (gr_circle (center 15 10) (end {end} 10) (stroke (width 0.05)) (layer "Edge.Cuts"))"#
        ))
    };
    assert_eq!(milled("circle", 1.0).errors(), NONE);
    assert_eq!(milled("circle", 2.8).errors(), ["copper_edge_clearance"]);
    assert_eq!(milled("rect", 1.0).errors(), ["copper_edge_clearance"]);
}

#[test]
fn a_via_may_be_in_a_pad_only_if_they_have_a_net() {
    let via_in_pad = |net: u8| {
        let pad = footprint(15.0, &format!(r#"(pad "1" smd rect (size 2 2) (layers "F.Cu") (net {net}))"#));
        Files::with_items(&(pad + &via_at(15.0, net)))
    };
    assert_eq!(via_in_pad(1).errors(), NONE);
    assert_eq!(via_in_pad(0).errors(), ["hole_clearance"]);
}

#[test]
fn a_via_may_be_near_the_copper_of_a_net_tie_only_inside_its_pad() {
    let tie = footprint(
        15.0,
        r#"(net_tie_pad_groups "1, 2")
        (fp_rect (start -0.5 -0.25) (end 0.5 0.25) (stroke (width 0)) (fill yes) (layer "F.Cu"))
        (pad "1" smd circle (at -0.5 0) (size 0.5 0.5) (layers "F.Cu") (net 1))
        (pad "2" smd circle (at 0.5 0) (size 0.5 0.5) (layers "F.Cu") (net 2))"#,
    );
    assert_eq!(Files::with_items(&(via_at(14.3, 1) + &tie)).errors(), NONE);
    assert_eq!(Files::with_items(&(via_at(14.2, 1) + &tie)).errors(), ["hole_clearance"]);
}

#[test]
fn an_opening_with_a_net_still_bares_that_net_beside_another() {
    let opening = footprint(15.0, r#"(pad "1" smd rect (size 4 4) (layers "F.Mask") (net 1))"#);
    let track = |y: u8, net: u8| {
        format!(r#"(segment (start 10 {y}) (end 20 {y}) (width 0.2) (layer "F.Cu") (net {net}))"#)
    };
    assert_eq!(Files::with_items(&(track(9, 1) + &opening)).errors(), NONE);
    assert_eq!(Files::with_items(&(track(9, 1) + &track(11, 2) + &opening)).errors(), ["solder_mask_bridge"]);
}

#[test]
fn two_pours_get_no_slack() {
    let pour = |net: u8, corners: &str| {
        format!(
            r#"(zone (net {net}) (layer "F.Cu") (connect_pads (clearance 0.2)) (filled_areas_thickness no)
                (polygon (pts {corners})) (filled_polygon (layer "F.Cu") (pts {corners})))"#
        )
    };
    let upper = pour(1, "(xy 5 5) (xy 20 5) (xy 20 15) (xy 18 15) (xy 18 8) (xy 5 8)");
    let lower = |y: f64| pour(2, &format!("(xy 5 {y}) (xy 15 {y}) (xy 15 12) (xy 5 12)"));
    assert_eq!(Files::with_items(&(upper.clone() + &lower(8.2))).errors(), NONE);
    assert_eq!(Files::with_items(&(upper + &lower(8.199999))).errors(), ["clearance"]);
}

#[test]
fn an_overlap_of_courtyards_stays_excluded_only_with_the_marker_of_kicad_9() {
    let part = |x: f64, digit: u8| {
        let square = r#"(fp_rect (start -1 -1) (end 1 1) (stroke (width 0.05)) (layer "F.CrtYd"))"#;
        footprint(x, &format!(r#"(uuid "{}") {square}"#, uuid(digit)))
    };
    let parts = part(10.0, 1) + &part(11.5, 2);
    assert_eq!(excluding(&parts, "courtyards_overlap", [10_505_000, 9_005_000]).errors(), NONE);
    assert_eq!(
        excluding(&parts, "courtyards_overlap", [10_500_001, 9_000_001]).errors(),
        ["courtyards_overlap"]
    );
}

#[test]
fn a_pad_inside_another_is_excluded_by_a_marker_on_the_outer_one() {
    let pad = |form: &str, net: u8, digit: u8| {
        footprint(
            15.0,
            &format!(r#"(pad "1" smd {form} (layers "F.Cu") (net {net}) (uuid "{}"))"#, uuid(digit)),
        )
    };
    let pads = pad("circle (size 0.6 0.6)", 1, 1) + &pad("rect (size 3 3)", 0, 2);
    assert_eq!(excluding(&pads, "clearance", [13_500_000, 10_000_000]).errors(), NONE);
    assert_eq!(excluding(&pads, "clearance", [12_000_000, 10_000_000]).errors(), ["clearance"]);
}

#[test]
fn a_pad_has_copper_on_layers_that_it_does_not_list_only_if_it_is_plated() {
    let beside = |kind: &str| {
        let pad =
            footprint(15.0, &format!(r#"(pad "1" {kind} circle (size 2 2) (drill 0.8) (layers "B.Cu"))"#));
        Files::with_items(
            &(pad + r#"(segment (start 16.2 10) (end 20 10) (width 0.2) (layer "F.Cu") (net 2))"#),
        )
    };
    assert_eq!(beside("np_thru_hole").errors(), NONE);
    assert_eq!(beside("thru_hole").errors(), ["clearance"]);
}

#[test]
fn a_via_is_reported_against_one_edge_and_one_margin() {
    let margin =
        |x: f64| format!(r#"(gr_line (start {x} 5) (end {x} 15) (stroke (width 0.05)) (layer "Margin"))"#);
    assert_eq!(
        Files::with_items(&(margin(0.0) + &margin(0.1) + &via_at(0.6, 1))).errors(),
        ["copper_edge_clearance"; 2]
    );
}

#[test]
fn a_gap_to_a_curve_may_fall_short_by_the_error_of_its_chords() {
    let beside = |x: f64| {
        let curve = r#"(gr_curve (pts (xy 14 8) (xy 15 9) (xy 15 11) (xy 14 12)) (stroke (width 0.2)) (layer "F.Cu"))"#;
        Files::with_items(&(via_at(x, 1) + curve))
    };
    assert_eq!(beside(15.346).errors(), NONE);
    assert_eq!(beside(15.34).errors(), ["clearance"]);
}

#[test]
fn a_route_that_is_too_long_is_named_by_its_two_pads() {
    let end = |x: f64, reference: &str| {
        let pad = r#"(pad "1" smd rect (size 1 1) (layers "F.Cu") (net 1))"#;
        footprint(x, &format!(r#"(property "Reference" "{reference}") {pad}"#))
    };
    let track = r#"(segment (start 10 10) (end 20 10) (width 0.2) (layer "F.Cu") (net 1))"#;
    let board = Files::with_items(&(end(10.0, "U1") + &end(20.0, "U2") + track))
        .with_custom_rules(r#"(rule short (condition "A.fromTo('U1', 'U2')") (constraint length (max 9mm)))"#)
        .load();
    let message = &mcprove_pcb::drc::check(&board).violations[0].message;
    assert!(
        message.starts_with("length of the route from pad U1.1 [A] to pad U2.1 [A]: 10.0000 mm"),
        "{message}"
    );
}

#[test]
fn a_paste_margin_may_not_be_as_large_as_its_pad() {
    let pad = |margin: f64| {
        let pad = format!(
            r#"(pad "1" smd rect (size 1 2) (layers "F.Cu" "F.Paste") (solder_paste_margin {margin}))"#
        );
        Files::with_items(&footprint(15.0, &pad)).with_error("padstack")
    };
    assert_eq!(pad(-0.9).errors(), NONE);
    assert_eq!(pad(-1.0).errors(), ["padstack"]);
}

#[test]
fn a_pour_keeps_off_an_unplated_hole_of_its_own_net() {
    let with_net = || Files::case("npth_in_pour").replace("(drill 3)", "(drill 3) (net 3)");
    assert_eq!(with_net().errors(), NONE);
    assert_eq!(with_net().replace("(xy 16.76 5)", "(xy 16.7 5)").errors(), ["hole_clearance"]);
}

#[test]
fn the_lines_of_a_dimension_start_at_their_offset() {
    let measuring_a_via = |offset: f64| {
        let dimension = format!(
            r#"(dimension (type aligned) (layer "F.Cu") (pts (xy 10 10) (xy 20 10)) (height 4)
                (style (thickness 0.2) (extension_offset {offset})))"#
        );
        Files::with_items(&(via_at(10.0, 1) + &dimension))
    };
    assert_eq!(measuring_a_via(0.7).errors(), NONE);
    assert_eq!(measuring_a_via(0.55).errors(), ["clearance"]);
}
