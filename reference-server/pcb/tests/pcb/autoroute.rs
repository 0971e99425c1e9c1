//! The autorouter, on boards where the right answer is plain.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use mcprove_pcb::board::{
    Board, Edit, Figure, Footprint, Graphic, Item, Keepout, Layer, Layers, Pad, PadForm, Placement, Surface,
    Text, Track, Zone,
};
use mcprove_pcb::drc;
use mcprove_pcb::generate::{self, Recipe};
use mcprove_pcb::geometry::{Point, mm};
use mcprove_pcb::properties::{Clutter, routing_is_legal};
use mcprove_pcb::route::{Ending, Options, Progress, autoroute};

use crate::support::*;

/// Two pads 30 apart, with these items.
fn pair_with(items: impl IntoIterator<Item = Item>) -> Board {
    let mut board = board_with([smd("R1", (5.0, 15.0), "A"), smd("R2", (35.0, 15.0), "A")]);
    board.apply(items.into_iter().map(Edit::Add).collect()).unwrap();
    board
}

#[track_caller]
fn completed(board: &Board) -> Board {
    let routed = routing_is_legal(board, &Options::default());
    assert_eq!(drc::check(&routed).unconnected, []);
    routed
}

fn length(board: &Board) -> f64 {
    board.tracks().map(|(_, track)| track.length() / 1e6).sum()
}

fn busy_board() -> Board {
    generate::board(&Recipe { seed: 2, slots: 6, layers: 2, pour: true }).unwrap()
}

#[test]
fn a_free_way_is_one_straight_track_of_the_class_width() {
    let routed = completed(&pair_with([]));
    let [(_, track)] = routed.tracks().collect::<Vec<_>>()[..] else { panic!("{routed:?}") };
    assert_eq!(((track.length() / 1e3).round(), track.width, routed.vias().count()), (30e3, mm(0.25), 0));
}

#[test]
fn pads_of_one_net_share_a_tree() {
    let routed = completed(&pair_with([smd("R3", (20.0, 25.0), "A")]));
    assert!(length(&routed) < 40.5, "{}", length(&routed));
}

#[test]
fn every_kind_of_obstacle_is_gone_round() {
    let middle = at((20.0, 15.0));
    let size = at((2.0, 2.0));
    let disc = Figure::Circle([middle, at((22.0, 15.0))]);
    for obstacle in [
        track((20.0, 13.0), (20.0, 17.0), "B"),
        part("H1", (20.0, 15.0), Pad::hole(Point::ZERO, mm(3.0))),
        Keepout::new(Layers::ALL, square((18.0, 13.0), (22.0, 17.0))).into(),
        Graphic::new(disc.clone(), Surface::Edge).into(),
        Graphic::new(disc, Surface::Copper(Layer::FRONT)).into(),
        Text { text: "I I".into(), at: middle, size, thickness: mm(0.3), ..Text::default() }.into(),
    ] {
        let routed = completed(&pair_with([obstacle.clone()]));
        assert_eq!(routed.vias().count(), 0, "{obstacle:?}");
        assert!(length(&routed) > 30.5, "{obstacle:?}");
    }
}

#[test]
fn a_wall_on_one_layer_takes_two_vias() {
    let wall = Keepout::new(Layer::FRONT, square((19.0, -1.0), (21.0, 31.0)));
    assert_eq!(completed(&pair_with([wall.into()])).vias().count(), 2);
}

#[test]
fn a_wall_on_all_layers_leaves_the_connection_open_and_named() {
    let board = pair_with([Keepout::new(Layers::ALL, square((19.0, -1.0), (21.0, 31.0))).into()]);
    let routed = autoroute(&board, &Options::default()).unwrap();
    assert_eq!((routed.ending, routed.edit.is_empty()), (Ending::Finished, true));
    assert_eq!(routed.open[0].message, "no connection between pad R1.1 [A] and pad R2.1 [A]");
}

/// A row of pads 0.3 wide and 0.5 apart, of which the middle one has the net A, and a pad far from it.
fn fine_pitch_row(minimum: f64) -> Board {
    let pad = |y, net| Pad::smd(net, at((0.0, y)), PadForm::Rect, at((1.5, 0.3))).with_net(net);
    let row = Footprint::new("U1", vec![pad(-0.5, "B"), pad(0.0, "A"), pad(0.5, "C")]);
    let board = board_with([row.placed(Placement::at(at((5.0, 15.0)))).into(), smd("R2", (35.0, 15.0), "A")]);
    with_rules(board, |rules| {
        rules.default_class.track_width = mm(0.8);
        rules.min_track_width = mm(minimum);
    })
}

#[test]
fn a_track_narrows_to_leave_a_pad_but_never_below_the_minimum() {
    let routed = completed(&fine_pitch_row(0.2));
    let narrow: Vec<&Track> = routed.tracks().map(|it| it.1).filter(|track| track.width < mm(0.8)).collect();
    assert!(!narrow.is_empty() && narrow.len() < routed.tracks().count(), "{narrow:?}");
    for track in narrow {
        assert!(track.width >= mm(0.2) && track.start.x.max(track.end.x) < mm(8.0), "{track:?}");
    }
    let too_wide = with_rules(fine_pitch_row(0.8), |rules| rules.min_clearance = mm(0.35));
    assert_eq!(routing_is_legal(&too_wide, &Options::default()).tracks().count(), 0);
}

#[test]
fn a_track_does_not_narrow_at_the_pads_of_another_net() {
    // The only way for D leads through a gap of 0.5 beside the neck of A.
    let mut board = fine_pitch_row(0.2);
    let walls = [(-1.0, 13.3), (13.8, 14.3), (15.7, 31.0)];
    let walls =
        walls.map(|(top, bottom)| Keepout::new(Layers::ALL, square((4.5, top), (5.5, bottom))).into());
    let pads = [smd("R3", (1.5, 5.0), "D"), smd("R4", (35.0, 5.0), "D")];
    board.apply(walls.into_iter().chain(pads).map(Edit::Add).collect()).unwrap();
    let below: Layers = board.layers().iter().skip(1).collect();
    board.apply(Edit::Add(Keepout::new(below, square((4.5, -1.0), (5.5, 31.0))).into())).unwrap();
    let routed = routing_is_legal(&board, &Options::default());
    assert!(routed.tracks().count() > 0 && routed.tracks().all(|(_, track)| track.net.name() == "A"));
}

#[test]
fn a_track_passes_between_balls_where_it_only_just_fits() {
    let mut pads = Vec::new();
    for column in -2..=2 {
        for row in -2..=2 {
            let place = at((0.8 * f64::from(column), 0.8 * f64::from(row)));
            let net = if (column, row) == (0, 0) { "A" } else { "" };
            pads.push(
                Pad::smd(&format!("{column} {row}"), place, PadForm::Circle, at((0.35, 0.35))).with_net(net),
            );
        }
    }
    let package = Footprint::new("U1", pads).placed(Placement::at(at((20.013, 8.071))));
    let board = with_rules(board_with([package.into(), smd("R1", (30.0, 8.0), "A")]), |rules| {
        rules.default_class.track_width = mm(0.15);
        rules.default_class.clearance = mm(0.15);
        rules.min_track_width = mm(0.15);
        rules.min_via_diameter = mm(0.8);
    });
    assert_eq!(completed(&board).vias().count(), 0);
}

#[test]
fn a_pad_whose_centre_is_too_near_the_edge_is_reached_at_its_rim() {
    let board = board_with([smd("R1", (0.05, 15.0), "A"), smd("R2", (10.0, 15.0), "A")]);
    completed(&with_rules(board, |rules| rules.edge_clearance = mm(0.5)));
}

#[test]
fn an_arc_of_no_angle_is_a_whole_circle_as_in_kicad() {
    let arc = "(gr_arc (start 20 15) (end 23 15) (angle 0) (layer Edge.Cuts) (width 0.05))";
    let circle = sampler_with(5, arc).items().last().unwrap().1.clone();
    let Item::Graphic(graphic) = circle else { panic!("{circle:?}") };
    let routed = completed(&pair_with([Graphic::new(graphic.stroke.figure, Surface::Edge).into()]));
    let mut corners = routed.tracks().flat_map(|(_, track)| [track.start, track.end]);
    assert!(corners.any(|corner| (corner.y - mm(15.0)).abs() > mm(3.0)));
}

#[test]
fn pads_that_are_only_tangent_get_a_track() {
    let tracks =
        |x| completed(&board_with([smd("R1", (5.0, 5.0), "A"), pin("J1", (x, 5.0), "A")])).tracks().count();
    assert!(tracks(6.29) == 0 && tracks(6.3) > 0);
}

#[test]
fn an_outline_with_a_side_twice_still_bounds_the_board() {
    let mut board = Board::new(2).unwrap();
    let corners = square((0.0, 0.0), (40.0, 30.0));
    let sides = [[0, 1], [0, 1], [1, 2], [2, 3], [3, 0]];
    let sides =
        sides.map(|ends| Graphic::new(Figure::Line(ends.map(|end| corners[end])), Surface::Edge).into());
    let pads = [smd("R1", (5.0, 15.0), "A"), smd("R2", (35.0, 15.0), "A")];
    board.apply(sides.into_iter().chain(pads).map(Edit::Add).collect()).unwrap();
    assert_eq!(length(&completed(&board)).round(), 30.0);
}

#[test]
fn a_pad_that_its_pour_reaches_with_one_spoke_gets_a_track_into_it() {
    let pour = Zone::new("GND", Layer::FRONT, square((20.2, 18.0), (30.0, 28.0)));
    let pads = [smd("C1", (20.0, 23.0), "GND"), smd("C2", (26.0, 23.0), "GND")];
    let board = |spokes| {
        let board = pair_with(pads.clone().into_iter().chain([pour.clone().into()]));
        with_rules(board, |rules| rules.min_spokes = spokes)
    };
    let ground_tracks =
        |spokes| completed(&board(spokes)).tracks().filter(|it| it.1.net.name() == "GND").count();
    assert_eq!([1, 2].map(ground_tracks), [0, 1]);
    assert_eq!(autoroute(&board(2), &Options::default()).unwrap().errors, []);
}

#[test]
fn an_error_that_cannot_be_mended_is_reported() {
    let pour = Zone::new("GND", Layer::FRONT, square((15.0, 18.0), (30.0, 28.0)));
    let board = pair_with([smd("C1", (20.0, 23.0), "GND"), smd("C2", (26.0, 23.0), "GND"), pour.into()]);
    let routed = autoroute(&with_rules(board, |rules| rules.min_spokes = 20), &Options::default()).unwrap();
    let kinds: Vec<&str> = routed.errors.iter().map(|error| error.kind.name()).collect();
    assert_eq!((routed.open.len(), kinds), (0, vec!["starved_thermal"; 2]));
}

#[test]
fn copper_that_is_there_is_used() {
    let half = Track::new(at((5.0, 15.0)), at((25.0, 15.0)), mm(0.25), Layer::FRONT, "A");
    assert!(length(&completed(&pair_with([half.into()]))) < 30.6);
}

#[test]
fn surface_pads_reach_a_plane_through_vias() {
    let plane = Zone::new("A", Layer::inner(1).unwrap(), square((1.0, 1.0), (39.0, 29.0)));
    let routed = completed(&pair_with([plane.into()]));
    assert_eq!((routed.vias().count(), routed.zones().next().unwrap().1.fills.len()), (2, 1));
    assert!(length(&routed) < 5.0);
}

#[test]
fn an_exposed_pad_is_left_through_a_via_in_it() {
    let pad = |place, size, net| Pad::smd(net, at(place), PadForm::Rect, at(size)).with_net(net);
    let mut pads = vec![pad((0.0, 0.0), (3.0, 3.0), "A")];
    pads.extend(
        [-2.0, 2.0]
            .into_iter()
            .flat_map(|it| [pad((it, 0.0), (0.5, 4.5), ""), pad((0.0, it), (3.0, 0.5), "")]),
    );
    let package = Footprint::new("U1", pads).placed(Placement::at(at((20.0, 8.0))));
    let routed = completed(&pair_with([package.into()]));
    assert!(routed.vias().any(|(_, via)| via.at.distance(at((20.0, 8.0))) < 1.5e6));
}

#[test]
fn the_pads_of_a_net_tie_are_reached() {
    let pad = |x, net| Pad::smd(net, at((x, 0.0)), PadForm::Circle, at((0.5, 0.5))).with_net(net);
    let mut bridge =
        Graphic::new(Figure::Polygon(square((-0.5, -0.25), (0.5, 0.25))), Surface::Copper(Layer::FRONT));
    (bridge.stroke.filled, bridge.stroke.width) = (true, 0);
    let tie = Footprint {
        graphics: vec![bridge],
        net_ties: vec![vec!["A".into(), "B".into()]],
        ..Footprint::new("NT1", vec![pad(-0.5, "A"), pad(0.5, "B")]).placed(Placement::at(at((20.0, 8.0))))
    };
    completed(&pair_with([tie.into(), smd("R3", (10.0, 8.0), "B")]));
}

#[test]
fn only_the_named_nets_are_routed() {
    let board = pair_with([smd("R3", (5.0, 5.0), "/bus/D0"), smd("R4", (9.0, 5.0), "/bus/D0")]);
    let options = Options { nets: &["/bus/D?".to_owned()], ..Options::default() };
    let routed = autoroute(&board, &options).unwrap();
    assert_eq!((routed.nets, routed.connections, routed.open.len()), (1, 1, 0));
    assert!(routing_is_legal(&board, &options).tracks().all(|(_, track)| track.net.name() == "/bus/D0"));
}

#[test]
fn a_pattern_covers_the_whole_name() {
    let fits = |(pattern, name): (&str, &str)| {
        let options = Options { nets: &[pattern.to_owned()], ..Options::default() };
        autoroute(&board_with([smd("R1", (5.0, 5.0), name)]), &options).unwrap().nets == 1
    };
    assert_eq!([("*", "A"), ("GND", "GND"), ("*a*b", "xaab"), ("+*V", "+3.3V")].map(fits), [true; 4]);
    assert_eq!([("GND", "AGND"), ("GND", "GND2"), ("A?", "A"), ("*a*b", "xaabc")].map(fits), [false; 4]);
}

#[test]
fn a_name_with_a_wildcard_in_it_means_only_its_own_net() {
    let board = board_with([smd("R1", (5.0, 5.0), "CS*"), smd("R2", (9.0, 5.0), "CS1")]);
    let options = Options { nets: &["CS*".to_owned()], ..Options::default() };
    assert_eq!(autoroute(&board, &options).unwrap().nets, 1);
}

#[test]
fn progress_ends_with_everything_routed() {
    let seen = RefCell::new(Vec::new());
    let progress = |it: Progress| seen.borrow_mut().push((it.routed, it.connections));
    let routed =
        autoroute(&busy_board(), &Options { progress: Some(&progress), ..Options::default() }).unwrap();
    let seen = seen.into_inner();
    assert!(seen.len() > 10 && seen[0].0 < routed.connections, "{seen:?}");
    assert_eq!(seen.last(), Some(&(routed.connections, routed.connections)));
}

#[test]
fn a_cancelled_run_keeps_what_is_legal_so_far() {
    let board = busy_board();
    let cancel = AtomicBool::new(false);
    let progress = |it: Progress| _ = cancel.fetch_or(it.routed > it.connections / 2, Ordering::Relaxed);
    let options = Options { cancel: Some(&cancel), progress: Some(&progress), ..Options::default() };
    assert!(routing_is_legal(&board, &options).tracks().count() > 0);
    assert_eq!(autoroute(&board, &options).unwrap().ending, Ending::Cancelled);
}

#[test]
fn an_open_connection_names_new_copper_by_its_id_on_the_routed_board() {
    // On these, the router takes some of its copper away again before it ends.
    for board in [185, 1824].map(|seed| Clutter::seeded(seed).board(6, 10)) {
        let open = drc::check(&routing_is_legal(&board, &Options::default())).unconnected;
        assert!(open.iter().flat_map(|it| &it.subjects).any(|it| it.item >= board.next_id()));
    }
}

#[test]
fn with_no_time_everything_is_named_as_open() {
    let routed = autoroute(&pair_with([]), &Options { time: Duration::ZERO, ..Options::default() }).unwrap();
    assert_eq!((routed.ending, routed.open.len()), (Ending::OutOfTime, 1));
}
