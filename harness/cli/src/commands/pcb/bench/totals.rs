//! Sums over the boards, and what has got worse since an earlier release.

use serde::Serialize;

use super::attempt::Attempt;

#[derive(Serialize)]
pub(super) struct Totals {
    router: String,
    boards: usize,
    complete: usize,
    clean: usize,
    /// The boards that are not clean, though the router exited with 0.
    false_successes: usize,
    connections: usize,
    open: usize,
    vias: usize,
    length_mm: f64,
    cpu_seconds: f64,
    wall_seconds: f64,
}

impl Totals {
    pub const COLUMNS: [&str; 10] = [
        "Router",
        "Boards",
        "Complete",
        "Clean",
        "False successes",
        "Connections routed",
        "Vias",
        "mm",
        "CPU s",
        "Wall s",
    ];

    pub fn new(router: &str, attempts: &[&Attempt]) -> Self {
        let count = |of: fn(&Attempt) -> usize| attempts.iter().map(|attempt| of(attempt)).sum();
        let sum = |of: fn(&Attempt) -> f64| attempts.iter().fold(0.0, |sum, attempt| sum + of(attempt));
        Self {
            router: router.to_owned(),
            boards: attempts.len(),
            complete: count(|it| usize::from(it.open == 0)),
            clean: count(|it| it.clean.into()),
            false_successes: count(|it| it.claims_too_much().into()),
            connections: count(|it| it.connections),
            open: count(|it| it.open),
            vias: count(|it| it.vias),
            length_mm: sum(|it| it.length_mm),
            cpu_seconds: sum(|it| it.cost.cpu_seconds),
            wall_seconds: sum(|it| it.cost.wall_seconds),
        }
    }

    pub fn cells(&self) -> Vec<String> {
        let share =
            |part: usize, whole: usize| format!("{part} ({:.1}%)", 100.0 * part as f64 / whole.max(1) as f64);
        vec![
            self.router.clone(),
            self.boards.to_string(),
            share(self.complete, self.boards),
            share(self.clean, self.boards),
            self.false_successes.to_string(),
            share(self.connections.saturating_sub(self.open), self.connections),
            self.vias.to_string(),
            format!("{:.0}", self.length_mm),
            format!("{:.2}", self.cpu_seconds),
            format!("{:.2}", self.wall_seconds),
        ]
    }
}

/// Times count only if both releases ran `side_by_side`, on this machine and under its present load.
pub(super) fn regressions(now: &[&Attempt], earlier: &[&Attempt], side_by_side: bool) -> Vec<String> {
    let with_earlier = |new: &Attempt| earlier.iter().find(|old| old.board == new.board).copied();
    let pairs: Vec<[&Attempt; 2]> = now.iter().filter_map(|new| Some([with_earlier(new)?, *new])).collect();
    let mut found = Vec::new();
    for [old, new] in &pairs {
        if old.clean && !new.clean {
            found.push(format!(
                "{}: it was clean, and now has {} open and {} new errors",
                new.board,
                new.open,
                new.new_errors.len()
            ));
        } else if old.failure.is_none() && new.failure.is_some() {
            found.push(format!("{}: it was routed, and now there is no board", new.board));
        } else if old.failure.is_none() && old.new_errors.is_empty() && !new.new_errors.is_empty() {
            found.push(format!("{}: it had no new error, and now has {}", new.board, new.new_errors.len()));
        }
    }
    let totals = |is_chosen: fn(&[&Attempt; 2]) -> bool| {
        [0, 1].map(|side| {
            Totals::new(
                "",
                &pairs.iter().filter(|pair| is_chosen(pair)).map(|pair| pair[side]).collect::<Vec<_>>(),
            )
        })
    };
    // Copper that breaks a rule connects more than legal copper can, so it is no measure.
    let legal = totals(|[old, _]| old.new_errors.is_empty());
    let clean = totals(|[old, new]| old.clean && new.clean);
    // What is compared, by what share it may grow, and by how much more.
    let mut sums = vec![
        ("open connections", legal.each_ref().map(|it| it.open as f64), 0.1, 2.0),
        ("vias on the clean boards", clean.each_ref().map(|it| it.vias as f64), 0.1, 2.0),
        ("millimetres on the clean boards", clean.each_ref().map(|it| it.length_mm), 0.05, 0.0),
    ];
    if side_by_side {
        sums.push(("CPU seconds on the clean boards", clean.each_ref().map(|it| it.cpu_seconds), 0.5, 1.0));
    }
    for (what, [old, new], share, allowance) in sums {
        if new > old * (1.0 + share) + allowance {
            found.push(format!("the {what} rose from {old:.0} to {new:.0}"));
        }
    }
    found
}
