//! The design-rule check, the router's search and whole routing runs, on generated boards.
#![allow(clippy::unwrap_used)]

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use mcprove_board_bench::{item_count, nudges, routed_tile};
use mcprove_pcb::board::{Board, Footprint, Pad, PadForm, Placement};
use mcprove_pcb::drc::{self, Checker};
use mcprove_pcb::generate::{self, Recipe};
use mcprove_pcb::geometry::Point;
use mcprove_pcb::kicad;
use mcprove_pcb::route::{Options, autoroute};

fn check(criterion: &mut Criterion) {
    let tile = routed_tile().unwrap();
    let mut group = criterion.benchmark_group("drc");
    let [small, large] =
        [(5, 1), (10, 5)].map(|(columns, rows)| generate::panel(&tile, columns, rows).unwrap());
    for (name, board) in [("full/1x", &small), ("full/10x", &large)] {
        group.throughput(Throughput::Elements(item_count(board) as u64));
        group.bench_function(name, |bencher| bencher.iter(|| drc::check(board)));
    }
    let mut checker = Checker::new(large.clone());
    let mut edits = nudges(&large, 500).into_iter().cycle();
    group.throughput(Throughput::Elements(2)).bench_function("edit-and-undo/10x", |bencher| {
        bencher.iter(|| {
            let undo = checker.apply(edits.next().unwrap()).unwrap();
            (checker.report(), checker.apply(undo), checker.report())
        })
    });
    let text = kicad::write(&small).board;
    group.throughput(Throughput::Bytes(text.len() as u64));
    group.bench_function("read/1x", |bencher| bencher.iter(|| kicad::read(&text, None)));
}

/// The time between the first two reports of progress, in which one net is searched for.
fn first_search(board: &Board) -> Duration {
    let reports = RefCell::new(Vec::new());
    let cancel = AtomicBool::new(false);
    let progress = |_| {
        reports.borrow_mut().push(Instant::now());
        cancel.store(reports.borrow().len() > 1, Ordering::Relaxed);
    };
    let nets = &["ACROSS".to_owned()];
    autoroute(
        board,
        &Options { nets, cancel: Some(&cancel), progress: Some(&progress), ..Options::default() },
    )
    .unwrap();
    let reports = reports.into_inner();
    reports[1] - reports[0]
}

fn search(criterion: &mut Criterion) {
    let mut board = routed_tile().unwrap();
    let bounds = board.bounds().unwrap();
    let inset = Point::mm(7.0, 2.0);
    for at in [bounds.min + inset, bounds.max - inset] {
        let pad = Pad::smd("1", Point::ZERO, PadForm::Circle, Point::mm(1.0, 1.0)).with_net("ACROSS");
        board.add(Footprint::new("TP", vec![pad]).placed(Placement::at(at))).unwrap();
    }
    let zones = board.zones().map(|(id, _)| mcprove_pcb::board::Edit::Remove(id)).collect();
    board.apply(zones).unwrap();
    criterion
        .benchmark_group("search")
        .sampling_mode(criterion::SamplingMode::Flat)
        .bench_function("across-a-routed-board", |bencher| {
            bencher.iter_custom(|runs| (0..runs).map(|_| first_search(&board)).sum())
        });
}

fn route(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("route");
    for (slots, layers, pour) in [(4, 2, false), (12, 2, false), (12, 4, true)] {
        let board = generate::board(&Recipe { seed: 1, slots, layers, pour }).unwrap();
        let name = format!("{slots}-slots/{layers}-layers");
        group.bench_function(name, |bencher| bencher.iter(|| autoroute(&board, &Options::default())));
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(1));
    targets = check, search, route
}
criterion_main!(benches);
