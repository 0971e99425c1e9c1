//! The dialects of KiCad 5 to 10, and their projects.

use mcprove_pcb::board::{Layer, Side};
use mcprove_pcb::drc::{self, Status, ViolationType};
use mcprove_pcb::geometry::{Point, Rect, mm};
use mcprove_pcb::kicad;

use crate::support::*;

#[test]
fn every_version_gives_the_same_board_and_the_same_report() {
    for version in VERSIONS {
        let board = sampler(version);
        assert_eq!(board.layers().len(), 4);
        assert_eq!(board.bounds(), Some(Rect::new(Point::ZERO, at((30.0, 20.0)))));
        assert_eq!(board.outline().len(), 2);
        assert_eq!(board.pad("R1.2").map(|(pad, at)| (pad.net.name(), at)), Some(("SIG", at((8.0, 9.0)))));
        assert_eq!(board.footprint("J1").unwrap().1.placement.side, Side::Back);
        assert_eq!(board.vias().next().unwrap().1.span, [Layer::FRONT, Layer::inner(1).unwrap()]);
        assert!(board.tracks().eq(sampler(6).tracks()), "version {version}");
        assert_eq!(board.rules().class_of(&"VCC".into()).clearance, mm(0.5), "version {version}");
        let gaps: Vec<_> = drc::check(&board).violations.iter().map(|it| (it.actual, it.required)).collect();
        assert_eq!(gaps, [(Some(mm(0.35)), Some(mm(0.5))); 2], "version {version}");
        assert_eq!(ids(&board), ids(&sampler(6)), "version {version}");
    }
}

#[test]
fn windows_line_ends_and_a_byte_order_mark_change_nothing() {
    let resaved = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let files = kicad::write(&sampler(8));
    let mut board = kicad::read(&resaved(&files.board), Some(&resaved(&files.project))).unwrap();
    assert_eq!(board, sampler(8));
    board.add(via((3.0, 9.0), "NEW")).unwrap();
    let text = kicad::write(&board).board;
    assert_eq!(text.matches('\n').count(), text.matches("\r\n").count());
}

#[test]
fn a_missing_project_is_said_with_the_defaults() {
    let report = drc::check(&kicad::read(&sampler_text(6), None).unwrap());
    assert_eq!(report.violations, []);
    assert!(report.notes[0].starts_with("no .kicad_pro file: using KiCad's defaults (clearance 0.2 mm"));
    assert!(drc::check(&sampler(5)).notes[0].contains("using the rules in the board"));
    assert!(drc::check(&sampler(6)).notes.is_empty());
}

#[test]
fn the_projects_severities_apply() {
    let project = r#"{"board": {"design_settings": {"rule_severities": {"unconnected_items": "ignore"}}}}"#;
    let report = drc::check(&kicad::read(&sampler_text(6), Some(project)).unwrap());
    assert_eq!(report.unconnected[0].status, Status::Hidden);
}

#[test]
fn a_padstack_differs_by_layer() {
    let stacked = r#"(via (at 25 10) (size 0.6) (drill 0.3) (layers "F.Cu" "B.Cu")
        (padstack (mode front_inner_back) (layer "Inner" (size 0.6)) (layer "B.Cu" (size 2))) (net 0))"#;
    for (layer, expected) in [(Layer::FRONT, 2), (Layer::BACK, 3)] {
        let mut board = sampler_with(9, stacked);
        board.add(track_on(layer, (26.2, 8.0), (26.2, 12.0), "A")).unwrap();
        assert_eq!(found(&board, ViolationType::Clearance).len(), expected);
    }
}

#[test]
fn a_shape_with_a_net_conducts() {
    let bar =
        |net| format!(r#"(gr_line (start 6 15) (end 6 18) (stroke (width 0.3)) (layer "F.Cu") (net {net}))"#);
    for (net, open) in [(4, 0), (0, 1)] {
        let mut board = sampler_with(8, &bar(net));
        board.add(track((6.0, 18.0), (20.0, 16.62), "OUT")).unwrap();
        assert_eq!(drc::check(&board).unconnected.len(), open);
    }
}

#[test]
fn a_net_tie_is_a_tag_in_kicad_6_and_a_field_later() {
    let tie = |mark: &str| {
        format!(
            r#"(footprint "Tie" (layer "F.Cu") (at 25 10) {mark}
                (pad "1" smd circle (at 0 0) (size 1 1) (layers "F.Cu") (net 2 "SIG"))
                (pad "2" smd circle (at 0.9 0) (size 1 1) (layers "F.Cu") (net 4 "OUT")))"#
        )
    };
    let shorts =
        |version, mark| drc::check(&sampler_with(version, &tie(mark))).all().filter(|it| it.short).count();
    assert_eq!(shorts(6, r#"(tags "net tie")"#), 0);
    assert_eq!(shorts(7, r#"(net_tie_pad_groups "1, 2")"#), 0);
    assert_eq!(shorts(7, r#"(tags "net tie")"#), 1);
}

#[test]
fn every_spelling_of_a_point_gives_the_same_place() {
    let place = |spelling: &str| {
        let via = format!(r#"(via {spelling} (size 0.6) (drill 0.3) (layers "F.Cu" "B.Cu"))"#);
        Files::with_items(&via).load().vias().next().unwrap().1.at
    };
    for spelling in [
        "(at 12.5 -0.000001)",
        "(at 12.500000 -0.000001 90)",
        "( at\t12.5\r\n-0.000001 )",
        "(at 1.25e1 -1e-6)",
        "(at 00012.5 -.000001)",
        "(at 12.50000004 -0.0000010)",
    ] {
        assert_eq!(place(spelling), at((12.5, -0.000001)), "{spelling}");
    }
}

#[test]
fn a_class_pattern_is_a_wildcard_or_a_regular_expression() {
    let is_in_class = |pattern: &str| {
        let entry = format!(r#"patterns": [{{"netclass": "Fast", "pattern": "{pattern}"}}]"#);
        let files = Files::with_items("")
            .replace(r#""classes": ["#, r#""classes": [{"name": "Fast"},"#)
            .replace(r#"patterns": []"#, &entry);
        files.load().rules().class_of(&"USB_D+".into()).name == "Fast"
    };
    for pattern in ["USB_D+", "USB*", "*D?", "USB_D[+-]", "USBX?_.*", "USBX*_D.", "HV|USB_D."] {
        assert!(is_in_class(pattern), "{pattern}");
    }
    for pattern in ["USB", "USB_D", "USC*", "SB.*", "USB_D[-", "HV|USB"] {
        assert!(!is_in_class(pattern), "{pattern}");
    }
}
