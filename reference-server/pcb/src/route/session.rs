//! One run of the autorouter, from a board to an edit that the checker has passed.

use std::collections::BTreeSet;
use std::time::Instant;

use super::obstacles::NOBODY;
use super::router::Router;
use super::setup::Plan;
use super::{Phase, Routed, Run, tune};
use crate::board::{Board, Edit, EditError, Item, ItemId, Net};
use crate::drc::{Checker, Report, Violation, ViolationType};
use crate::glob;

/// How often the nets of pours are routed again after new tracks have cut their pours apart.
const POUR_ROUNDS: usize = 8;

/// The board with new copper on it, poured and checked.
struct Outcome {
    checker: Checker,
    open: Vec<Violation>,
}

struct Session<'a, 'b> {
    run: &'a mut Run<'b>,
    /// The board as it was given, with its zones poured.
    start: Checker,
    /// The chosen nets, and those that only their pours hold together.
    nets: Vec<Net>,
}

pub(super) fn route(board: &Board, run: &mut Run) -> Result<Routed, EditError> {
    let patterns = run.options.nets;
    let is_chosen = |net: &Net| {
        patterns.is_empty() || patterns.iter().any(|it| it == net.name() || glob::matches(it, net.name()))
    };
    let mut start = Checker::new(board.clone());
    let given = start.report();
    let lacking: BTreeSet<&Net> = given.unconnected.iter().map(net_of).collect();
    run.connections = given.unconnected.iter().filter(|open| is_chosen(net_of(open))).count();
    let poured: BTreeSet<&Net> =
        board.zones().map(|(_, zone)| &zone.net).filter(|net| !net.is_none()).collect();
    let needs_care = |net: &&Net| if lacking.contains(net) { is_chosen(net) } else { poured.contains(net) };
    let nets: Vec<Net> =
        lacking.union(&poured).copied().filter(needs_care).take(usize::from(NOBODY) - 1).cloned().collect();
    let outcome = if run.connections == 0 {
        Outcome { checker: start, open: Vec::new() }
    } else {
        let pouring = Instant::now();
        start.refill_all()?;
        run.reserve = 2 * pouring.elapsed();
        Session { run, start, nets }.best_outcome()?
    };
    let changes = outcome.checker.board().items().filter(|&(id, item)| board.item(id) != Some(item));
    let edit = changes
        .map(
            |(id, item)| {
                if id < board.next_id() { Edit::Put(id, item.clone()) } else { Edit::Add(item.clone()) }
            },
        )
        .collect();
    let (routed, is_new) = (outcome.checker.board(), |id: ItemId| id >= board.next_id());
    Ok(Routed {
        edit,
        nets: board.nets().iter().filter(|net| is_chosen(net)).count(),
        connections: run.connections,
        vias: routed.vias().filter(|(id, _)| is_new(*id)).count(),
        length: routed
            .tracks()
            .filter(|(id, _)| is_new(*id))
            .fold(0.0, |sum, (_, track)| sum + track.length()),
        open: outcome.open,
        ending: run.ending.get(),
    })
}

fn net_of(open: &Violation) -> &Net {
    &open.subjects[0].net
}

impl Session<'_, '_> {
    /// Tries ever finer and slimmer plans until one connects everything.
    fn best_outcome(&mut self) -> Result<Outcome, EditError> {
        let mut best = self.outcome(self.start.clone());
        let plans = [
            Plan { fineness: tune("K", 2), slim: tune("SLIM", 0) > 0 },
            Plan { fineness: 2, slim: true },
            Plan { fineness: 4, slim: true },
        ];
        for plan in plans.into_iter().take(tune("PLANS", 3) as usize) {
            if best.open.is_empty() || !self.run.may_search() {
                break;
            }
            self.attempt(plan, &mut best)?;
        }
        Ok(best)
    }

    fn attempt(&mut self, plan: Plan, best: &mut Outcome) -> Result<(), EditError> {
        let mut router = Router::new(&self.start, &self.nets, plan, self.start.board().rules());
        if tune("V", 0) > 0 {
            eprintln!(
                "{plan:?} pitch {} nodes {} {:?} {:.1?}",
                router.grid.pitch,
                router.grid.len(),
                router.lattices.iter().map(|l| l.gauge).collect::<Vec<_>>(),
                self.run.start.elapsed()
            );
        }
        for round in 0..POUR_ROUNDS {
            router.negotiate(self.run, tune("PAT", 40) as usize);
            if round == 0 && router.open() < best.open.len() {
                router.improve(self.run);
            }
            self.run.report(Phase::Pouring, router.open());
            let outcome = self.lay(&router)?;
            if tune("V", 0) > 0 {
                eprintln!(
                    "laid: open {} of which known {} {:.1?}",
                    outcome.open.len(),
                    router.open(),
                    self.run.start.elapsed()
                );
            }
            let is_cut = |net: &usize| {
                let task = &router.tasks[*net];
                outcome.open.iter().filter(|open| *net_of(open) == task.net).count() > task.open()
            };
            let cut: Vec<usize> = (0..self.nets.len()).filter(is_cut).collect();
            let mut bare = outcome.checker.clone();
            if outcome.open.len() < best.open.len() {
                *best = outcome;
            }
            if cut.is_empty() || !self.run.may_search() {
                break;
            }
            let cut_nets: BTreeSet<&Net> = cut.iter().map(|&net| &self.nets[net]).collect();
            bare.apply(self.removal(bare.board(), &cut_nets))?;
            cut.into_iter().for_each(|net| router.reset(net, &bare));
        }
        Ok(())
    }

    /// Puts the router's copper on the board. The checker has the last word: a net whose new copper
    /// breaks a rule loses that copper.
    fn lay(&self, router: &Router) -> Result<Outcome, EditError> {
        let mut checker = self.start.clone();
        let copper = router.copper(|| self.run.is_within(1.0));
        let unpoured = checker
            .board()
            .zones()
            .map(|(id, zone)| Edit::Put(id, crate::board::Zone { fills: Vec::new(), ..zone.clone() }.into()));
        checker.apply(unpoured.chain(copper.into_iter().flatten().map(Edit::Add)).collect())?;
        let report = checker.report();
        let at_fault = self.at_fault(&report);
        if tune("V", 0) > 0 && !at_fault.is_empty() {
            report
                .violations
                .iter()
                .filter(|v| v.subjects.iter().any(|s| at_fault.contains(&s.net)))
                .take(5)
                .for_each(|v| eprintln!("FAULT {} {:?}", v.message, v.at));
        }
        checker.apply(self.removal(checker.board(), &at_fault))?;
        checker.refill_all()?;
        Ok(self.outcome(checker))
    }

    fn at_fault<'r>(&self, report: &'r Report) -> BTreeSet<&'r Net> {
        let is_loose_end =
            |it: &Violation| matches!(it.kind, ViolationType::TrackDangling | ViolationType::ViaDangling);
        let faults = report.violations.iter().filter(|violation| !is_loose_end(violation));
        let is_new = |subject: &&crate::drc::Subject| subject.item >= self.start.board().next_id();
        faults
            .filter_map(|violation| violation.subjects.iter().find(is_new))
            .map(|subject| &subject.net)
            .collect()
    }

    /// The edit that removes the new copper of these nets.
    fn removal(&self, board: &Board, nets: &BTreeSet<&Net>) -> Edit {
        let new = board.items().filter(|(id, _)| *id >= self.start.board().next_id());
        let is_listed = |item: &Item| match item {
            Item::Track(track) => nets.contains(&track.net),
            Item::Via(via) => nets.contains(&via.net),
            _ => false,
        };
        new.filter(|(_, item)| is_listed(item)).map(|(id, _)| Edit::Remove(id)).collect()
    }

    fn outcome(&self, checker: Checker) -> Outcome {
        let mut open = checker.report().unconnected;
        open.retain(|open| self.nets.binary_search(net_of(open)).is_ok());
        Outcome { checker, open }
    }
}
