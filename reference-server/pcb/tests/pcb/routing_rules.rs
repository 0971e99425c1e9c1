//! The autorouter under custom rules, on power layers, and on the boards in `fixtures/boards/routing`.

use mcprove_pcb::board::{Bans, Board, Edit, Item, Keepout, Layer, Layers, Track, Zone};
use mcprove_pcb::drc;
use mcprove_pcb::geometry::{Nm, mm};
use mcprove_pcb::kicad;
use mcprove_pcb::properties::routing_is_legal;
use mcprove_pcb::route::{Options, autoroute};

use crate::support::*;

pub fn case(name: &str) -> Board {
    kicad::load(&sampler_path(9).with_file_name("routing").join(name).with_extension("kicad_pcb")).unwrap()
}

/// The routed board, which has no new error and lacks this many connections.
#[track_caller]
pub fn routed(board: &Board, open: usize) -> Board {
    let routed = routing_is_legal(board, &Options::default());
    let report = drc::check(&routed);
    assert_eq!((report.unconnected.len(), report.unapplied), (open, Vec::new()));
    routed
}

pub fn tracks<'a>(board: &'a Board, net: &str) -> Vec<&'a Track> {
    board.tracks().map(|(_, track)| track).filter(|track| track.net.name() == net).collect()
}

fn with_items(mut board: Board, items: impl IntoIterator<Item = Item>) -> Board {
    board.apply(items.into_iter().map(Edit::Add).collect()).unwrap();
    board
}

/// The nets A and B, whose straight ways are 1.5 apart, and the area `middle` across both.
fn two_nets() -> Board {
    let area = Keepout::new(Layers::ALL, square((15.0, 10.0), (25.0, 20.0)));
    board_with([
        smd("R1", (3.0, 15.0), "A"),
        smd("R2", (37.0, 15.0), "A"),
        smd("R3", (8.0, 16.5), "B"),
        smd("R4", (32.0, 16.5), "B"),
        Keepout { name: "middle".into(), bans: Bans::default(), ..area }.into(),
    ])
}

fn wall(layers: impl Into<Layers>) -> Item {
    Keepout {
        bans: Bans { tracks: true, ..Bans::default() },
        ..Keepout::new(layers, square((19.0, -1.0), (21.0, 31.0)))
    }
    .into()
}

/// Whether the route that knows nothing of these rules breaks them.
fn is_broken_by_plain_route(board: &Board, rules: &str) -> bool {
    !faults(&with_custom(&routed(board, 0), rules)).is_empty()
}

#[test]
fn boards_with_room_are_completed_without_an_error() {
    for name in ["dru_mains", "npth_slot", "mask_opening", "usb_pair"] {
        assert!(drc::check(&routed(&case(name), 0)).passes(), "{name}");
    }
}

#[test]
fn boards_with_no_proper_way_are_left_open() {
    for name in ["power_layers", "wide_class_narrowed"] {
        let routed = autoroute(&case(name), &Options::default()).unwrap();
        assert_eq!((routed.open.len(), routed.length, routed.vias), (1, 0.0, 0), "{name}");
    }
    let notes = autoroute(&case("power_layers"), &Options::default()).unwrap().notes;
    assert_eq!(notes, ["signals are kept off the layers of the type power: In1.Cu, In2.Cu"]);
}

#[test]
fn rules_on_distances_and_places_are_kept() {
    let board = with_items(two_nets(), [pin("J1", (28.0, 13.5), "C")]);
    for (condition, constraint) in [
        ("A.NetName == 'A' && B.NetName == 'B'", "clearance (min 2mm)"),
        ("A.NetName == 'B' && A.Type == 'Track' && B.Type == 'Track'", "clearance (min 2mm)"),
        ("A.Type == 'Track' && B.Pad_Type == 'Through-hole'", "clearance (min 1.2mm)"),
        ("A.Type == 'Track' && A.intersectsArea('middle')", "clearance (min 2mm)"),
        ("A.NetName == 'A' && A.Type == 'Track'", "hole_clearance (min 2mm)"),
        ("A.Type == 'Track' && B.NetName == 'C'", "physical_clearance (min 1.2mm)"),
        ("A.NetName == 'B' && A.intersectsArea('middle')", "disallow track"),
        ("A.NetName == 'A'", "track_width (min 0.6mm)"),
        ("A.NetName == 'A'", "track_width (max 0.21mm)"),
        ("A.intersectsArea('middle')", "track_width (min 0.6mm)"),
    ] {
        let rules = format!(r#"(rule r (condition "{condition}") (constraint {constraint}))"#);
        assert!(is_broken_by_plain_route(&board, &rules), "{rules}");
        let routed = routing_is_legal(&with_custom(&board, &rules), &Options::default());
        assert!(drc::check(&routed).passes(), "{rules}");
    }
}

#[test]
fn rules_on_vias_are_kept() {
    let board = with_items(two_nets(), [wall(Layer::FRONT)]);
    for rule in [
        "(constraint via_diameter (min 1.2mm))",
        "(constraint hole_size (max 0.3mm))",
        "(constraint annular_width (min 0.35mm))",
        r#"(condition "A.intersectsArea('middle')") (constraint disallow via)"#,
    ] {
        let rules = format!("(rule r {rule})");
        assert!(is_broken_by_plain_route(&board, &rules), "{rules}");
        assert_eq!(routed(&with_custom(&board, &rules), 0).vias().count(), 4, "{rules}");
    }
    let only_inside = r#"(rule r (condition "!A.enclosedByArea('middle')") (constraint disallow via))"#;
    routed(&with_custom(&board, only_inside), 0);
    assert_eq!(routed(&with_custom(&board, "(rule r (constraint disallow via))"), 2).vias().count(), 0);
}

#[test]
fn a_rule_for_a_layer_holds_on_that_layer() {
    let rules = "(rule a (layer inner) (constraint disallow track))
        (rule b (layer B.Cu) (constraint track_width (opt 0.5mm)))";
    let routed = routed(&with_custom(&with_items(two_nets(), [wall(Layer::FRONT)]), rules), 0);
    let mut widths: Vec<(Layer, Nm)> = routed.tracks().map(|(_, track)| (track.layer, track.width)).collect();
    widths.sort();
    widths.dedup();
    assert_eq!(widths, [(Layer::FRONT, mm(0.25)), (Layer::BACK, mm(0.5))]);
}

#[test]
fn a_preferred_width_holds_only_for_the_nets_of_its_condition() {
    let rule = r#"(rule wide (condition "A.NetName == 'A'") (constraint track_width (opt 1mm)))"#;
    let routed = routed(&with_custom(&two_nets(), rule), 0);
    let widest = ["A", "B"].map(|net| tracks(&routed, net).iter().map(|track| track.width).max());
    assert_eq!(widest, [Some(mm(1.0)), Some(mm(0.25))]);
}

#[test]
fn a_looser_rule_opens_a_way() {
    let walls = [(-1.0, 14.73), (15.27, 31.0)].map(|(top, bottom)| {
        let place = (20.0, (top + bottom) / 2.0);
        let mut pad = land("C");
        pad.land.size = at((1.0, bottom - top));
        part("J1", place, pad)
    });
    let board = board_with([smd("R1", (3.0, 15.0), "A"), smd("R2", (37.0, 15.0), "A")]);
    let board = with_items(board, walls);
    let options = Options { nets: &["A".to_owned()], ..Options::default() };
    let vias = |board: &Board| routing_is_legal(board, &options).vias().count();
    let rules = r#"(rule r (condition "A.memberOfFootprint('J1')") (constraint clearance (min 0.1mm)))"#;
    assert_eq!([vias(&board), vias(&with_custom(&board, rules))], [2, 0]);
}

#[test]
fn more_kinds_of_net_than_lattices_each_keep_their_own_rule() {
    let mut board = board_with([]);
    let mut rules = String::new();
    for number in 0..13 {
        let y = 2.5 + 2.0 * f64::from(number);
        let net = format!("N{number}");
        board = with_items(board, [smd("R1", (5.0, y), &net), smd("R2", (15.0, y), &net)]);
        let width = 0.2 + 0.02 * f64::from(number);
        rules += &format!(
            r#"(rule r{number} (condition "A.NetName == '{net}'") (constraint track_width (min {width:.2}mm) (max {width:.2}mm)))"#
        );
    }
    assert!(drc::check(&routed(&with_custom(&board, &rules), 0)).passes());
}

#[test]
fn a_net_that_would_break_a_rule_as_a_whole_is_left_open_with_the_cause() {
    let rules = r#"(rule short (condition "A.NetName == 'A'") (constraint length (max 20mm)))"#;
    let board = with_custom(&two_nets(), rules);
    assert_eq!(tracks(&routed(&board, 1), "A").len(), 0);
    let notes = autoroute(&board, &Options::default()).unwrap().notes;
    assert!(notes[0].starts_with("A is left open, since its route broke a rule"), "{notes:?}");
}

#[test]
fn a_net_that_may_have_no_via_makes_way_for_itself() {
    let board = board_with([
        smd("R1", (0.9, 15.0), "A"),
        smd("R2", (39.1, 15.0), "A"),
        smd("R3", (20.0, 0.9), "B"),
        smd("R4", (20.0, 29.1), "B"),
    ]);
    let board = with_rules(board, |rules| rules.edge_clearance = mm(0.3));
    for (limited, other) in [("A", "B"), ("B", "A")] {
        let rules =
            format!(r#"(rule r (condition "A.NetName == '{limited}'") (constraint via_count (max 0)))"#);
        let routed = routed(&with_custom(&board, &rules), 0);
        assert_eq!(routed.vias().map(|(_, via)| via.net.name()).collect::<Vec<_>>(), [other; 2]);
    }
}

/// Two pads of a net, with a wall between them on the outer layers. The inner ones are for power.
fn across_wall(net: &str) -> Board {
    let board = board_with([smd("R1", (5.0, 15.0), net), smd("R2", (35.0, 15.0), net), wall(Layers::OUTER)]);
    with_rules(board, |rules| rules.stackup.power = [1, 2].into_iter().filter_map(Layer::inner).collect())
}

#[test]
fn only_supplies_run_on_a_power_layer_with_no_plane() {
    for net in ["GND", "/afe/AGND", "+3V3", "-2.5V", "vcc", "/usb/VBUS"] {
        routed(&across_wall(net), 0);
    }
    for net in ["SDA", "3V3_EN", "/VBUS/SENSE", "Net-(U1-GND)"] {
        routed(&across_wall(net), 1);
    }
}

#[test]
fn a_power_layer_with_a_plane_is_for_that_net_alone() {
    let plane =
        |layer| Zone::new("GND", Layer::inner(layer).unwrap(), square((1.0, 1.0), (39.0, 29.0))).into();
    routed(&with_items(across_wall("VCC"), [plane(1), plane(2)]), 1);
    let routed = routed(&with_items(across_wall("VCC"), [plane(1)]), 0);
    assert!(tracks(&routed, "VCC").iter().all(|track| Some(track.layer) != Layer::inner(1)));
}

#[test]
fn a_signal_only_leaves_its_pads_on_an_outer_power_layer() {
    let board = with_rules(two_nets(), |rules| rules.stackup.power = Layer::FRONT.into());
    let routed = routed(&board, 0);
    let on_front = routed.tracks().filter(|(_, track)| track.layer == Layer::FRONT);
    assert!(on_front.map(|(_, track)| track.length()).sum::<f64>() < 8e6 && routed.vias().count() == 4);
}

#[test]
fn an_opening_in_the_mask_is_open_to_the_one_net_under_it() {
    let board = case("mask_opening");
    let routed = routed(&with_items(board, [smd("R9", (15.0, 9.0), "A")]), 0);
    assert_eq!(routed.vias().count(), 0);
}
