//! One run of the autorouter, from a board to an edit that the checker has passed.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use super::gauge::Gauge;
use super::guide::Guide;
use super::obstacles::NOBODY;
use super::router::Router;
use super::setup::Plan;
use super::{Phase, Routed, Run};
use crate::board::{Board, Edit, EditError, Item, ItemId, Layers, Net, Track, Via, Zone};
use crate::drc::{Checker, Violation, ViolationType};
use crate::fill::Untouched;
use crate::geometry::Nm;
use crate::glob;

/// How often the nets of pours are routed again after new tracks have cut their pours apart.
const POUR_ROUNDS: usize = 4;

/// Grid steps from one track to the next, and whether every net is slimmed.
const STAGES: [(Nm, bool); 4] = [(1, false), (2, false), (2, true), (3, true)];

/// The board with new copper on it, poured and checked.
struct Outcome {
    checker: Checker,
    open: Vec<Violation>,
}

impl Outcome {
    fn lacks(&self, net: &Net) -> usize {
        self.open.iter().filter(|open| net_of(open) == net).count()
    }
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
    let known = board.nets();
    // A net's own name means that net alone, whatever wildcards it holds.
    let (names, globs): (Vec<&String>, Vec<_>) =
        patterns.iter().partition(|it| known.iter().any(|net| net.name() == *it));
    let is_chosen = |net: &Net| {
        patterns.is_empty()
            || names.iter().any(|it| *it == net.name())
            || globs.iter().any(|it| glob::matches(it, net.name()))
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
        run.reserve = 3 * pouring.elapsed();
        let mut session = Session { run, start, nets };
        let best = session.best_outcome()?;
        session.without_loose_ends(best)?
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
        nets: known.iter().filter(|net| is_chosen(net)).count(),
        connections: run.connections,
        vias: routed.vias().filter(|(id, _)| is_new(*id)).count(),
        length: routed
            .tracks()
            .filter(|(id, _)| is_new(*id))
            .fold(0.0, |sum, (_, track)| sum + track.length()),
        open: renumbered(outcome.open, routed, board.next_id()),
        ending: run.ending.get(),
    })
}

/// Copper that was taken away leaves gaps in the ids from `first` on, which the edit closes.
fn renumbered(mut open: Vec<Violation>, routed: &Board, first: ItemId) -> Vec<Violation> {
    let added = routed.items().map(|(id, _)| id).filter(|&id| id >= first);
    let final_ids: BTreeMap<ItemId, ItemId> = added.zip((first.0..).map(ItemId)).collect();
    for subject in open.iter_mut().flat_map(|open| &mut open.subjects) {
        subject.item = final_ids.get(&subject.item).copied().unwrap_or(subject.item);
    }
    open
}

fn net_of(open: &Violation) -> &Net {
    &open.subjects[0].net
}

fn is_loose_end(violation: &Violation) -> bool {
    matches!(violation.kind, ViolationType::TrackDangling | ViolationType::ViaDangling)
}

/// The edit that removes the tracks and vias of these nets, from the id `first` on.
fn removal(board: &Board, first: ItemId, nets: &BTreeSet<&Net>) -> Edit {
    let is_listed = |item: &Item| matches!(item, Item::Track(Track { net, .. }) | Item::Via(Via { net, .. }) if nets.contains(net));
    board
        .items()
        .filter(|&(id, item)| id >= first && is_listed(item))
        .map(|(id, _)| Edit::Remove(id))
        .collect()
}

impl Session<'_, '_> {
    /// Tries ever finer and slimmer plans, each from where the last one ended, until all is connected.
    fn best_outcome(&mut self) -> Result<Outcome, EditError> {
        let rules = &self.start.board().rules().clone();
        let mut best = self.outcome(self.start.clone());
        self.pour_untouched_planes()?;
        let mut plan =
            Plan { fineness: 0, gauges: self.nets.iter().map(|net| Gauge::of(net, rules)).collect() };
        let mut guide = None;
        for (fineness, all_slim) in STAGES {
            if best.open.is_empty() || !self.run.may_start() {
                break;
            }
            let is_slimmer = all_slim && plan.slim(0..self.nets.len(), rules);
            if std::mem::replace(&mut plan.fineness, fineness) == fineness && !is_slimmer {
                continue;
            }
            let mut router = self.draft(&plan, guide.as_ref());
            let walled_in = (0..self.nets.len()).filter(|&net| router.tasks[net].open() > 0);
            if plan.slim(walled_in, rules) && self.run.may_start() {
                router = self.draft(&plan, Some(&router.into_guide()));
            }
            self.complete(&mut router, &plan, &mut best)?;
            guide = Some(router.into_guide());
        }
        Ok(best)
    }

    /// A plane that no pad touches has no copper until a via reaches it.
    fn pour_untouched_planes(&mut self) -> Result<(), EditError> {
        let board = self.start.board();
        let is_untouched = |(_, zone): &(ItemId, &Zone)| {
            let poured: Layers = zone.fills.iter().map(|fill| fill.layer).collect();
            poured != zone.layers & board.layers()
        };
        let zones: Vec<ItemId> = board.zones().filter(is_untouched).map(|(id, _)| id).collect();
        self.start.pour(&zones, Untouched::Largest).map(drop)
    }

    fn draft(&mut self, plan: &Plan, guide: Option<&Guide>) -> Router {
        let mut router = Router::new(&self.start, &self.nets, plan);
        router.draft(self.run, guide);
        router
    }

    /// Makes a draft legal, and keeps it if it is the best so far.
    fn complete(&mut self, router: &mut Router, plan: &Plan, best: &mut Outcome) -> Result<(), EditError> {
        for round in 0..POUR_ROUNDS {
            router.negotiate(self.run);
            if round == 0 && router.open() < best.open.len() {
                router.improve(self.run);
            }
            self.run.report(Phase::Pouring, router.open());
            let laid = self.lay(router, self.unpoured()?)?;
            let mut bare = laid.checker.clone();
            let outcome = self.patch(laid, plan)?;
            let is_cut = |net: &usize| outcome.lacks(&self.nets[*net]) > router.tasks[*net].open();
            let cut: Vec<usize> = (0..self.nets.len()).filter(is_cut).collect();
            if outcome.open.len() < best.open.len() {
                *best = outcome;
            }
            if cut.is_empty() || round + 1 == POUR_ROUNDS || !self.run.may_search() {
                break;
            }
            let cut_nets = cut.iter().map(|&net| &self.nets[net]).collect();
            bare.apply(removal(bare.board(), self.start.board().next_id(), &cut_nets))?;
            if round + 2 == POUR_ROUNDS {
                // The last try trusts no pour, and joins these nets with tracks alone.
                bare = self.unpoured()?;
            }
            cut.into_iter().for_each(|net| router.reset(net, &bare));
            router.draft(self.run, None);
        }
        Ok(())
    }

    /// Routes what is still open between the copper that has been laid. Since nothing moves, this
    /// joins the pieces of a pour without cutting it anywhere else.
    fn patch(&mut self, laid: Outcome, plan: &Plan) -> Result<Outcome, EditError> {
        if laid.open.is_empty() || !self.run.may_search() {
            return Ok(laid);
        }
        let lacking = self.nets.iter().zip(&plan.gauges).filter(|(net, _)| laid.lacks(net) > 0);
        let slim = |(net, gauge): (&Net, &Gauge)| (net.clone(), gauge.slimmed(self.start.board().rules()));
        let (nets, gauges): (Vec<Net>, _) = lacking.map(slim).unzip();
        let mut router = Router::new(&laid.checker, &nets, &Plan { fineness: plan.fineness, gauges });
        router.fill_gaps(0..nets.len(), self.run);
        if router.tasks.iter().all(|task| task.pieces.is_empty()) {
            return Ok(laid);
        }
        let patched = self.lay(&router, laid.checker.clone())?;
        Ok(if patched.open.len() < laid.open.len() { patched } else { laid })
    }

    fn unpoured(&self) -> Result<Checker, EditError> {
        let mut checker = self.start.clone();
        let empty =
            |(id, zone): (ItemId, &Zone)| Edit::Put(id, Zone { fills: Vec::new(), ..zone.clone() }.into());
        checker.apply(self.start.board().zones().map(empty).collect())?;
        Ok(checker)
    }

    /// Puts the router's copper on a board and pours round it. The checker has the last word: a net
    /// whose new copper breaks a rule loses that copper.
    fn lay(&self, router: &Router, mut checker: Checker) -> Result<Outcome, EditError> {
        let first = checker.board().next_id();
        checker.apply(router.copper(|| self.run.is_within(1.0)).into_iter().map(Edit::Add).collect())?;
        let report = checker.report();
        let is_fault = |it: &&Violation| !is_loose_end(it) && !it.involves_pour(checker.board());
        let subjects = report.violations.iter().filter(is_fault).map(|violation| &violation.subjects);
        let at_fault: BTreeSet<&Net> =
            subjects.filter_map(|all| Some(&all.iter().find(|it| it.item >= first)?.net)).collect();
        checker.apply(removal(checker.board(), first, &at_fault))?;
        checker.refill(&checker.stale_zones())?;
        Ok(self.outcome(checker))
    }

    /// Takes away each new track or via with a loose end, unless a connection depends on it.
    fn without_loose_ends(&self, Outcome { mut checker, .. }: Outcome) -> Result<Outcome, EditError> {
        let (mut report, mut tried) = (checker.report(), BTreeSet::new());
        while self.run.is_within(1.0) {
            let mut loose =
                report.violations.iter().filter(|it| is_loose_end(it)).map(|it| it.subjects[0].item);
            let Some(id) = loose.find(|&id| id >= self.start.board().next_id() && tried.insert(id)) else {
                break;
            };
            let undo = checker.apply(Edit::Remove(id))?;
            match checker.report() {
                after if after.unconnected.len() <= report.unconnected.len() => report = after,
                _ => drop(checker.apply(undo)?),
            }
        }
        Ok(self.outcome(checker))
    }

    fn outcome(&self, checker: Checker) -> Outcome {
        let mut open = checker.report().unconnected;
        open.retain(|open| self.nets.binary_search(net_of(open)).is_ok());
        Outcome { checker, open }
    }
}
