//! Specctra designs and sessions.

use mcprove_pcb::board::{Board, Edit, Layer, Layers};
use mcprove_pcb::drc::{self, Checker};
use mcprove_pcb::geometry::{Point, mm};
use mcprove_pcb::properties;
use mcprove_pcb::route::Options;
use mcprove_pcb::specctra::Design;

use crate::support::*;

const TEXT: &str = include_str!("../../../../fixtures/boards/sampler.dsn");

#[track_caller]
fn changed(old: &str, new: &str) -> String {
    assert!(TEXT.contains(old), "{old}");
    TEXT.replacen(old, new, 1)
}

fn board(text: &str) -> Board {
    Design::read(text.as_bytes()).unwrap().board().clone()
}

#[test]
fn parts_nets_and_rules_are_read() {
    let board = board(TEXT);
    let pad = |name| board.pad(name).map(|(pad, at)| (pad.net.to_string(), pad.layers, at)).unwrap();
    assert_eq!(pad("R1.1"), ("Net-(R1-Pad1)".into(), Layer::FRONT.into(), at((4.5, 6.0))));
    assert_eq!(pad("R 2.1"), ("Net-(R1-Pad1)".into(), Layer::FRONT.into(), at((24.0, 4.5))));
    assert_eq!(pad("J1.D+"), ("VCC".into(), Layers::OUTER, at((7.54, 15.0))));
    // Mirrored to (-1, 0.5) with y upwards, and then turned by 30 degrees.
    assert_eq!(pad("R3.2"), ("VCC".into(), Layer::BACK.into(), Point::new(23_883_975, 15_066_987)));
    let class = board.rules().class_of(&"GND".into());
    assert_eq!(
        [class.track_width, class.clearance, class.via_diameter, class.via_drill],
        [0.5, 0.3, 0.6, 0.3].map(mm)
    );
    let report = drc::check(&board);
    assert_eq!((report.violations, report.unconnected.len()), (Vec::new(), 2));
}

#[test]
fn other_ways_to_write_a_design_give_the_same_board() {
    for text in [
        format!("\u{feff}# made by hand\r\n{}", TEXT.replace('\n', "\r\n")),
        TEXT.replace("(pcb", "(PCB").replace("front", "Front").replace("(clearance", "(CLEAR"),
        TEXT.replace('"', "'"),
        changed("(unit um)", "").replace("(rule (width 250)", "(rule (width 2.5e2)"),
        changed(
            "(path Top 500  3000 -4000  4500 -4000)",
            "(polyline_path Top 500  3000 0 3000 1  0 -4000 1 -4000  4500 0 4500 1)",
        ),
    ] {
        assert_eq!(board(&text), board(TEXT), "{text}");
    }
}

#[test]
fn a_session_has_the_new_copper_and_all_that_is_not_fixed() {
    let design = Design::read(TEXT.as_bytes()).unwrap();
    let routed = properties::routing_is_legal(design.board(), &Options::default());
    assert!(drc::check(&routed).passes());
    let session = String::from_utf8(design.session(&routed)).unwrap();
    for expected in [
        "(session \"my board.dsn\"",
        "(resolution um 10)",
        "(padstack \"Via[0-1]_600:300_um\"\n        (shape (circle Top 6000 0 0))\n        (shape (circle \"Bottom side\" 6000 0 0))",
        "(net \"Net-(R1-Pad1)\"",
        "(wire (path Top 5000 50000 -150000 30000 -130000) (type protect))",
        "(wire (path \"Bottom side\" 2500 ",
    ] {
        assert!(session.contains(expected), "{expected} is not in {session}");
    }
    assert_eq!(session.matches("(wire ").count(), routed.tracks().count() - 1);
    assert_eq!(session.matches("(via \"Via[0-1]_600:300_um\" ").count(), routed.vias().count());
}

#[test]
fn names_that_are_no_utf_8_come_back_as_they_were() {
    let bytes: Vec<u8> =
        TEXT.replace("GND", "G\0D").bytes().map(|byte| if byte == 0 { 0xe9 } else { byte }).collect();
    let design = Design::read(&bytes).unwrap();
    assert!(design.session(design.board()).windows(3).any(|name| name == b"G\xe9D"));
}

#[test]
fn rules_by_layer_and_between_classes_apply() {
    let between = "(class rest \"Net-(R1-Pad1)\") (class_class (classes power rest) (rule (clearance 900))) (class power";
    let checker = Checker::new(board(
        &changed("(class power", between).replace("(circuit", "(circuit (use_layer Top)"),
    ));
    let wire = |layer, net| track_on(layer, (20.0, 10.0), (22.0, 10.0), net);
    let gap = |net| required_gap(&checker, (20.0, 10.0), ["VCC", net]);
    assert_eq!([gap("Net-(R1-Pad1)"), gap("GND")], [Some(mm(0.9)), Some(mm(0.3))]);
    assert_eq!(
        [Layer::FRONT, Layer::BACK].map(|layer| is_banned(&checker, wire(layer, "VCC"))),
        [false, true]
    );
}

#[test]
fn a_fault_gets_its_line_and_cause() {
    for (old, new, cause) in [
        ("(pcb", "(session", "this is not a Specctra design, which starts with `(pcb`"),
        ("(unit um)", "(unit ell)", r#""ell" is no unit"#),
        ("(rect Top", "(rect Middle", r#"the design has no layer "Middle""#),
        ("(width 250)", "(width 2,5)", r#"expected a number, found "2,5""#),
        ("(width 250)", "(width 1e9)", "1000000000 is beyond the limit of 2147 mm"),
        ("(width 500)", "(parallel_segment (gap 1))", r#"the rule "parallel_segment" cannot be applied"#),
        ("(pin round 1", "(pin square 1", r#"the library has no padstack "square""#),
        ("J1 5000 -15000 front 0", "J1", r#""J1" is not placed"#),
    ] {
        let line = TEXT[..TEXT.find(old).unwrap()].matches('\n').count() + 1;
        let error = Design::read(changed(old, new).as_bytes()).unwrap_err();
        assert_eq!(error.to_string(), format!("line {line}: {cause}"));
    }
    for length in (0..TEXT.trim_end().len()).step_by(5) {
        assert!(Design::read(&TEXT.as_bytes()[..length]).is_err());
    }
    let deep = format!("(pcb {}", "(".repeat(1_000_000));
    assert!(Design::read(deep.as_bytes()).unwrap_err().cause.contains("nested deeper"));
}

#[test]
fn no_word_that_is_lost_or_extreme_causes_a_panic() {
    let words: Vec<&str> = TEXT.split_inclusive([' ', ')']).collect();
    let mut read = 0;
    for (place, word) in words.iter().enumerate().filter(|(_, word)| word.trim().len() > 1) {
        for new in ["", "0", "2147000", "-2147000"] {
            let text = format!(
                "{}{new}{}{}",
                words[..place].concat(),
                &word[word.len() - 1..],
                words[place + 1..].concat()
            );
            if let Ok(design) = Design::read(text.as_bytes()) {
                assert_eq!(drc::check(design.board()), drc::check_exhaustively(design.board()));
                read += usize::from(!design.session(design.board()).is_empty());
            }
        }
    }
    assert!(read > 100, "{read}");
}

#[test]
fn a_design_takes_all_but_its_wires_from_the_board_that_it_came_from() {
    let read = |text: &str| Design::read(text.as_bytes()).unwrap();
    let session = |design: &Design| design.session(design.board());
    let alone = read(TEXT);
    let mut origin = with_rules(alone.board().clone(), |rules| rules.min_spokes = 3);
    origin.apply(Edit::Add(track((1.0, 1.0), (2.0, 1.0), "ONLY_HERE"))).unwrap();

    let mut completed = alone.clone();
    completed.use_origin(origin.clone()).unwrap();
    assert_eq!(completed.board().rules().min_spokes, 3);
    assert_eq!(session(&completed), session(&alone));

    let wider = with_rules(origin.clone(), |rules| {
        for class in rules.classes.iter_mut().chain([&mut rules.default_class]) {
            class.track_width += 10_000;
        }
    });
    assert!(alone.clone().use_origin(wider).unwrap_err().contains("the width or the clearance"));
    origin.apply(Edit::Add(smd("R99", (5.0, 5.0), "NEW"))).unwrap();
    assert_eq!(alone.clone().use_origin(origin).unwrap_err(), "the pads of the net [NEW] differ");
}
