//! What holds for every board. The targets in `fuzz/` search for longer.

use mcprove_pcb::board::{Board, Edit, Graphic, Item, ItemId, Placement, Stroke, Text, Track, Via};
use mcprove_pcb::drc::{self, Checker, ViolationType};
use mcprove_pcb::generate::{self, Recipe};
use mcprove_pcb::geometry::Point;
use mcprove_pcb::properties::{self, Clutter};
use mcprove_pcb::route::{Options, autoroute};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::*;

fn cases(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..ProptestConfig::default()
    }
}

fn on_threads<T: Send>(count: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(count).build().unwrap().install(work)
}

fn moved(board: &Board, turn: f64, shift: Point) -> Board {
    let change = |point: Point| point.rotated(turn) + shift;
    let edit = |(id, item): (ItemId, &Item)| {
        let item: Item = match item.clone() {
            Item::Footprint(it) => {
                let Placement { at, angle, side } = it.placement;
                it.placed(Placement { at: change(at), angle: angle + turn, side }).into()
            }
            Item::Track(it) => {
                Track { start: change(it.start), mid: it.mid.map(change), end: change(it.end), ..it }.into()
            }
            Item::Via(it) => Via { at: change(it.at), ..it }.into(),
            Item::Zone(it) => it.map(change).into(),
            Item::Keepout(it) => it.map(change).into(),
            Item::Graphic(it) => {
                Graphic { stroke: Stroke { figure: it.stroke.figure.map(change), ..it.stroke }, ..it }.into()
            }
            Item::Text(it) => Text { at: change(it.at), angle: it.angle + turn, ..*it }.into(),
        };
        Edit::Put(id, item)
    };
    let mut moved = board.clone();
    moved.apply(board.items().map(edit).collect()).unwrap();
    moved
}

type Gist = (ViolationType, Vec<ItemId>, Option<i64>);

/// The report without its places.
fn verdict(board: &Board) -> (Vec<Gist>, usize) {
    let report = drc::check(board);
    let subjects = |it: &drc::Violation| it.subjects.iter().map(|subject| subject.item).collect();
    let mut violations: Vec<_> =
        report.violations.iter().map(|it| (it.kind, subjects(it), it.actual)).collect();
    violations.sort();
    (violations, report.unconnected.len())
}

#[test]
fn clutter_breaks_the_rules_of_copper() {
    let reports: Vec<_> = (0..40).map(|seed| drc::check(&Clutter::seeded(seed).board(10, 60))).collect();
    let kinds = "annular_width clearance copper_edge_clearance courtyards_overlap drill_out_of_range \
        hole_clearance hole_near_hole holes_co_located invalid_outline isolated_copper items_not_allowed \
        shorting_items solder_mask_bridge track_dangling track_width tracks_crossing unconnected_items \
        via_dangling via_diameter zones_intersect";
    for kind in kinds.split(' ') {
        assert!(reports.iter().flat_map(|it| it.all()).any(|it| it.kind.name() == kind), "{kind}");
    }
}

proptest! {
    #![proptest_config(cases(64))]

    #[test]
    fn the_indexed_check_equals_brute_force(seed: u64) {
        let board = Clutter::seeded(seed).board(10, 100);
        prop_assert_eq!(drc::check(&board), drc::check_exhaustively(&board));
    }

    #[test]
    fn the_incremental_check_equals_the_full_one(seed: u64) {
        let mut clutter = Clutter::seeded(seed);
        let mut edits = 0..40;
        properties::checks_agree(clutter.board(4, 20), |board| edits.next().map(|_| clutter.edit(board)));
    }

    #[test]
    fn moving_and_turning_the_board_changes_nothing(
        seed: u64,
        quarters in 0..4u8,
        [x, y] in prop::array::uniform2(-2_000_000_000..2_000_000_000i64),
    ) {
        let board = Clutter::seeded(seed).board(10, 60);
        prop_assert_eq!(verdict(&moved(&board, 90.0 * f64::from(quarters), Point::new(x, y))), verdict(&board));
    }

    #[test]
    fn saving_and_reading_changes_no_violation(seed: u64) {
        let board = Clutter::seeded(seed).board(10, 60);
        let mut saved = ids(&reread(&board));
        // It is the reader that finds a pad's shape to be impossible.
        saved.retain(|id| !id.starts_with("padstack_invalid"));
        prop_assert_eq!(saved, ids(&board));
    }
}

proptest! {
    #![proptest_config(cases(8))]

    #[test]
    fn a_fresh_pour_breaks_no_rule(seed: u64) {
        let mut checker = Checker::new(Clutter::seeded(seed).board(10, 40));
        checker.refill_all().unwrap();
        prop_assert_eq!(checker.report(), drc::check_exhaustively(checker.board()));
        let is_pour = |it: &drc::Subject| matches!(checker.board().item(it.item), Some(Item::Zone(_)));
        let mut violations = checker.report().violations;
        // These come from where the zones and the pads are, in KiCad's pours too.
        let unavoidable = [ViolationType::IsolatedCopper, ViolationType::StarvedThermal, ViolationType::ZonesIntersect];
        violations.retain(|it| it.subjects.iter().any(is_pour) && !unavoidable.contains(&it.kind));
        prop_assert_eq!(violations, []);
    }

    #[test]
    fn the_check_is_the_same_at_any_thread_count(seed: u64) {
        let board = generate::panel(&Clutter::seeded(seed).board(10, 100), 4, 3).unwrap();
        prop_assert_eq!(on_threads(1, || drc::check(&board)), on_threads(5, || drc::check(&board)));
    }

    #[test]
    fn a_long_run_of_edits_leaves_the_check_right(seed: u64) {
        let mut clutter = Clutter::seeded(seed);
        let mut checker = Checker::new(clutter.board(10, 40));
        for _ in 0..1_000 {
            let edit = clutter.edit(checker.board());
            if !matches!(edit, Edit::SetRules(_)) && let Ok(undo) = checker.apply(edit) {
                checker.apply(undo).unwrap();
            }
        }
        prop_assert_eq!(checker.report(), drc::check(checker.board()));
    }

    #[test]
    fn generated_boards_are_legal_and_are_routed_whole(seed: u64, layers in 1..3u8, pour: bool) {
        let board = generate::board(&Recipe { seed, slots: 4, layers: 2 * layers, pour }).unwrap();
        prop_assert_eq!(drc::check(&board).violations, []);
        let report = drc::check(&properties::routing_is_legal(&board, &Options::default()));
        prop_assert_eq!(report.all().collect::<Vec<_>>(), [] as [&drc::Violation; 0]);
    }

    #[test]
    fn routing_through_clutter_adds_no_error(seed: u64) {
        properties::routing_is_legal(&Clutter::seeded(seed).board(6, 10), &Options::default());
    }
}

#[test]
fn a_seed_gives_one_routing_at_any_thread_count() {
    let board = generate::board(&Recipe { seed: 3, slots: 6, layers: 2, pour: true }).unwrap();
    let route = |threads, seed| {
        on_threads(threads, || autoroute(&board, &Options { seed, ..Options::default() }).unwrap().edit)
    };
    let first = route(1, 7);
    assert!(first == route(4, 7) && first != route(1, 8));
}
