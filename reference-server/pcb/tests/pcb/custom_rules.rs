//! The rules of a `.kicad_dru` file.

use mcprove_pcb::board::{Bans, Board, Footprint, Item, Keepout, Layer, NetClass, Placement};
use mcprove_pcb::drc::{self, Checker, Severity, ViolationType};
use mcprove_pcb::geometry::{Rect, mm};
use mcprove_pcb::properties::{self, Clutter};

use crate::support::*;

fn boxed(reference: &str, place: Xy) -> Item {
    let courtyard = Rect::new(at((-1.0, -1.0)), at((1.0, 1.0)));
    Footprint::new(reference, Vec::new()).with_courtyard(courtyard).placed(Placement::at(at(place))).into()
}

/// A legal board with a pair, a net through two vias, a rule area and two courtyards.
fn mixed() -> Board {
    let area = Keepout {
        name: "bga".into(),
        bans: Bans::default(),
        ..Keepout::new(Layer::FRONT, square((2.0, 2.0), (18.0, 8.0)))
    };
    let board = board_with([
        track((5.0, 5.0), (15.0, 5.0), "D+"),
        track((5.0, 5.5), (13.0, 5.5), "D-"),
        smd("R1", (5.0, 15.0), "HV"),
        track((5.0, 15.0), (10.0, 15.0), "HV"),
        via((10.0, 15.0), "HV").into(),
        track_on(Layer::BACK, (10.0, 15.0), (10.0, 17.0), "HV"),
        via((10.0, 17.0), "HV").into(),
        track((10.0, 17.0), (14.0, 17.0), "HV"),
        track((14.0, 17.0), (14.0, 20.0), "HV"),
        smd("R2", (14.0, 20.0), "HV"),
        pin("J1", (12.0, 15.0), "GND"),
        area.into(),
        boxed("U1", (15.0, 5.0)),
        boxed("U2", (18.0, 5.0)),
    ]);
    with_rules(board, |rules| {
        rules.classes.push(NetClass { name: "Mains".into(), ..NetClass::default() });
        rules.assignments.insert("HV".into(), "Mains".into());
    })
}

fn types(board: &Board) -> Vec<&'static str> {
    assert_eq!(drc::check(board).unapplied, []);
    let mut types = faults(board);
    types.dedup();
    types
}

#[test]
fn each_constraint_can_be_kept_and_broken() {
    let board = mixed();
    for (error, constraint, kept, broken) in [
        ("clearance", "clearance (min ?)", "0.3mm", "0.31mm"),
        ("clearance", "clearance (min ?)", "11mil", "0.013in"),
        ("hole_clearance", "hole_clearance (min ?)", "1mm", "1.01mm"),
        ("copper_edge_clearance", "edge_clearance (min ?)", "4.5mm", "4.51mm"),
        ("hole_near_hole", "hole_to_hole (min ?)", "1.4mm", "1.41mm"),
        ("courtyards_overlap", "courtyard_clearance (min ?)", "1mm", "1.02mm"),
        ("track_width", "track_width (min ?)", "0.2mm", "0.21mm"),
        ("track_width", "track_width (max ?)", "0.1mm * 2", "0.19mm"),
        ("track_angle", "track_angle (min ?)", "90", "91"),
        ("track_segment_length", "track_segment_length (min ?)", "2mm", "2.1mm"),
        ("via_diameter", "via_diameter (min ?)", "0.8mm", "0.81mm"),
        ("drill_out_of_range", "hole_size (max ?)", "0.8mm", "0.79mm"),
        ("annular_width", "annular_width (min ?)", "0.2mm", "0.21mm"),
        ("items_not_allowed", "disallow ?", "micro_via", "via"),
        ("length_out_of_range", "length (max ?)", "14mm", "13.9mm"),
        ("too_many_vias", "via_count (max ?)", "2", "1"),
        ("diff_pair_gap_out_of_range", "diff_pair_gap (max ?)", "0.3mm", "0.29mm"),
        ("diff_pair_uncoupled_length_too_long", "diff_pair_uncoupled (max ?)", "2mm", "1.9mm"),
        ("assertion_failure", r#"assertion "A.Type != 'Via' || A.Hole < ?""#, "0.41mm", "0.4mm"),
    ] {
        let with = |value| {
            types(&with_custom(&board, &format!("(rule r (constraint {}))", constraint.replace('?', value))))
        };
        assert_eq!(with(kept), NONE, "{constraint}");
        assert_eq!(with(broken), [error], "{constraint}");
    }
    for (error, condition, constraint, kept, broken) in [
        ("skew_out_of_range", "A.inDiffPair('D')", "skew (max ?)", "2mm", "1.9mm"),
        ("length_out_of_range", "A.fromTo('R1-1', 'R2')", "length (min ?)", "14mm", "14.1mm"),
        ("clearance", "A.Type == 'Via' && B.Type == 'Via'", "physical_clearance (min ?)", "1.2mm", "1.21mm"),
        (
            "hole_clearance",
            "A.Type == 'Via' && B.Pad_Type == 'SMD'",
            "physical_hole_clearance (min ?)",
            "4.1mm",
            "4.2mm",
        ),
    ] {
        let rule = |value| {
            format!(r#"(rule r (condition "{condition}") (constraint {}))"#, constraint.replace('?', value))
        };
        assert_eq!(types(&with_custom(&board, &rule(kept))), NONE, "{constraint}");
        assert_eq!(types(&with_custom(&board, &rule(broken))), [error], "{constraint}");
    }
}

#[test]
fn conditions_choose_the_items() {
    let board = mixed();
    for (condition, expected) in [
        ("A.NetName == 'd*'", 2),
        ("A.NetClass == 'Mains' && A.Type != 'Track'", 4),
        ("A.hasNetclass('Main?') && A.Layer == 'B.Cu'", 1),
        ("A.Layer == 'F.Cu'", 5),
        ("A.existsOnLayer('In1.Cu')", 3),
        ("A.isPlated() && !(A.Type == 'Via')", 1),
        ("A.Pad_Type == 'SMD' && A.Size_X >= 1mm", 2),
        ("A.memberOfFootprint('R*')", 2),
        ("A.intersectsArea('bga')", 2),
        ("A.enclosedByArea('bga')", 2),
        ("A.intersectsArea('other')", 0),
        ("A.insideCourtyard('U1')", 1),
        ("A.intersectsBackCourtyard('U1')", 0),
        ("A.inDiffPair('D')", 2),
        ("A.Via_Type == 'Through' && A.Position_Y > 16mm", 1),
        // As in KiCad, `||` binds tighter than `&&`.
        ("A.NetName == 'GND' || A.NetName == 'D+' && A.Type == 'Track'", 1),
    ] {
        let rule = format!(r#"(rule r (condition "{condition}") (constraint disallow track via pad))"#);
        assert_eq!(
            found(&with_custom(&board, &rule), ViolationType::ItemsNotAllowed).len(),
            expected,
            "{condition}"
        );
    }
}

#[test]
fn the_last_rule_that_matches_decides_and_is_named() {
    let wide = "(rule wide (constraint track_width (min 1mm)))";
    let thin = |clause| format!("(rule thin {clause} (constraint track_width (min 0.1mm)))");
    let widths = |rules: String| found(&with_custom(&mixed(), &rules), ViolationType::TrackWidth);
    assert_eq!(widths(thin("") + wide).len(), 6);
    assert_eq!(widths(format!("{wide}{}", thin(""))), []);
    let [on_back] = &widths(format!("{wide}{}", thin("(layer F.Cu)")))[..] else { panic!() };
    assert_eq!(on_back.message, r#"width of track [HV] on B.Cu: 0.2000 mm, needs 1.0000 mm (rule "wide")"#);
    assert_eq!(widths(wide.replace("wide", "wide (severity warning)"))[0].severity, Severity::Warning);
    assert_eq!(widths(wide.replace("wide", "wide (severity ignore)")), []);
}

#[test]
fn spokes_and_zone_connections_can_be_ruled() {
    let starved = |constraint| {
        Files::case("starved_thermal")
            .with_custom_rules(&format!("(rule r (constraint {constraint}))"))
            .errors()
    };
    for lenient in ["min_resolved_spokes 1", "zone_connection solid"] {
        assert_eq!(starved(lenient), NONE);
    }
    assert_eq!(starved("zone_connection thermal_reliefs"), ["starved_thermal"]);
}

#[test]
fn a_class_that_leaves_a_size_open_is_in_the_default_class_too() {
    let files = Files::case("dru_tighter")
        .replace(r#""classes": ["#, r#""classes": [{"name": "Mains", "clearance": 0.3},"#)
        .replace(r#"patterns": []"#, r#"patterns": [{"netclass": "Mains", "pattern": "HV"}]"#);
    let banned = |test| {
        files
            .clone()
            .with_custom_rules(&format!(r#"(rule r (condition "{test}") (constraint disallow track))"#))
    };
    assert_eq!(banned("A.NetClass == 'Mains'").errors().len(), 1);
    assert_eq!(banned("A.NetClass != 'Default'").errors(), NONE);
}

#[test]
fn a_rule_that_cannot_be_applied_is_named_and_nothing_passes() {
    let deep =
        format!(r#"(rule deep (condition "{}1") (constraint clearance (min 1mm)))"#, "(".repeat(100_000));
    for (rule, cause) in [
        ("(rule mains (constraint creepage (min 6mm)))", r#""mains" on line 2 asks for creepage"#),
        ("(rule r (constraint warp (min 1mm)))", r#""warp" is no constraint"#),
        ("(rule r (constraint clearance (min 1)))", "has no unit"),
        (r#"(rule r (condition "A.isBlue()") (constraint clearance (min 1mm)))"#, "no function isBlue"),
        (
            r#"(rule r (condition "A.Colour == 1") (constraint clearance (min 1mm)))"#,
            "Colour is not supported",
        ),
        (r#"(rule r (condition "A.Type ==") (constraint clearance (min 1mm)))"#, "ends too soon"),
        ("(rule r (layer F.Fab) (constraint disallow text))", "layers that are not read"),
        ("(rule r (constraint clearance (min 1mm))", "never closed"),
        (&deep, "more than 2000 terms or 64 levels"),
    ] {
        let report = drc::check(&with_custom(&board_with([]), rule));
        assert!(!report.passes() && report.unapplied[0].message.contains(cause), "{:?}", report.unapplied);
    }
    let ignored = "# A remark\r\n(rule r (severity ignore)\r\n  (constraint creepage (min 6mm)))";
    assert!(drc::check(&with_custom(&board_with([]), ignored)).passes());
}

#[test]
fn the_rules_can_be_asked_about_new_copper() {
    let rules = r#"
        (rule mains (condition "A.NetClass == 'Mains'") (constraint clearance (min 0.7mm)))
        (rule bga (condition "A.intersectsArea('bga')") (constraint disallow via))"#;
    let checker = Checker::new(with_custom(&mixed(), rules));
    let gaps = ["HV", "A", "GND"].map(|net| required_gap(&checker, (30.0, 5.0), [net, "GND"]));
    assert_eq!(gaps, [Some(mm(0.7)), Some(mm(0.2)), None]);
    assert!(!is_banned(&checker, via((30.0, 5.0), "A")) && is_banned(&checker, via((3.0, 3.0), "A")));
}

#[test]
fn the_incremental_check_follows_custom_rules() {
    let rules = r#"
        (rule far (condition "A.Type == 'Via' && B.Type == 'Track'") (constraint clearance (min 1.5mm)))
        (rule near (condition "A.intersectsCourtyard('*')") (constraint clearance (min 0.05mm)))
        (rule holes (condition "B.Type == 'Pad'") (constraint physical_hole_clearance (min 0.4mm)))
        (rule few (constraint via_count (max 1)) (constraint length (max 5mm)))"#;
    for seed in 0..16 {
        let mut clutter = Clutter::seeded(seed);
        let board = with_custom(&clutter.board(4, 20), rules);
        let mut edits = 0..25;
        properties::checks_agree(board, |board| edits.next().map(|_| clutter.edit(board)));
    }
}
