//! One run of the autorouter, from a board to an edit that the checker has passed.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use super::couple::uncoupled_length;
use super::negotiate::{Guide, Negotiation};
use super::obstacles::NOBODY;
use super::router::Router;
use super::run::{Ending, Options, Phase, Run};
use super::setup::Plan;
use super::verify::{Baseline, Rejected};
use crate::board::{Board, Edit, EditError, ItemId, Layer, Layers, Net, Zone};
use crate::drc::{Checker, Violation};
use crate::fill::Untouched;
use crate::geometry::Nm;
use crate::glob;

/// How often the nets of pours are routed again after new tracks have cut their pours apart.
const POUR_ROUNDS: usize = 4;
/// How often what is open is routed between the copper that has been laid.
const PATCH_ROUNDS: usize = 3;
/// With no more nets than this left clashing, a result is worth finishing before a finer grid is tried.
const FEW_NETS: usize = 4;

/// One try at the board, which starts from where the last one ended.
struct Stage {
    /// Grid steps from one track to the next.
    fineness: Nm,
    /// Whether every net gets the smallest vias, and necks at its pads.
    is_crowded: bool,
    /// See [`Negotiation::negotiate`].
    effort: usize,
}

const STAGES: [Stage; 4] = [
    Stage { fineness: 1, is_crowded: false, effort: 1 },
    Stage { fineness: 2, is_crowded: false, effort: 5 },
    Stage { fineness: 2, is_crowded: true, effort: 5 },
    Stage { fineness: 3, is_crowded: true, effort: 10 },
];

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Routed {
    /// Adds the new tracks and vias to the board that was given, and pours its zones again.
    pub edit: Edit,
    /// How many nets fit the patterns.
    pub nets: usize,
    /// The connections that those nets lacked at the start.
    pub connections: usize,
    /// Those that they still lack.
    pub open: Vec<Violation>,
    /// The errors that the board did not have and that could not be mended, such as a pad that its
    /// pour now reaches with too few spokes.
    pub errors: Vec<Violation>,
    /// Why nets were left open, where that is known, and which pairs run apart.
    pub notes: Vec<String>,
    pub vias: usize,
    /// Of the new tracks, in nanometres.
    pub length: f64,
    pub ending: Ending,
}

/// The board with new copper on it, poured and checked.
struct Attempt {
    checker: Checker,
    open: Vec<Violation>,
}

impl Attempt {
    fn lacks(&self, net: &Net) -> usize {
        self.open.iter().filter(|open| net_of(open) == net).count()
    }
}

struct Session<'a> {
    run: Run<'a>,
    baseline: Baseline,
    /// The board as it was given, with its zones poured.
    start: Checker,
    /// The chosen nets, and those that only their pours hold together.
    nets: Vec<Net>,
    plan: Plan,
    rejected: Rejected,
}

/// Routes open connections without moving anything that is there. New copper breaks no rule.
pub fn autoroute(board: &Board, options: &Options) -> Result<Routed, EditError> {
    let mut run = Run::new(options);
    let known = board.nets();
    // A net's own name means that net alone, whatever wildcards it holds.
    let (names, globs): (Vec<&String>, Vec<_>) =
        options.nets.iter().partition(|it| known.iter().any(|net| net.name() == *it));
    let is_chosen = |net: &Net| {
        options.nets.is_empty()
            || names.iter().any(|it| *it == net.name())
            || globs.iter().any(|it| glob::matches(it, net.name()))
    };
    let mut start = Checker::new(board.clone());
    let given = start.report();
    run.connections = given.unconnected.iter().filter(|open| is_chosen(net_of(open))).count();
    let mut routed = Routed {
        edit: Edit::Batch(Vec::new()),
        nets: known.iter().filter(|net| is_chosen(net)).count(),
        connections: run.connections,
        open: Vec::new(),
        errors: Vec::new(),
        notes: Vec::new(),
        vias: 0,
        length: 0.0,
        ending: Ending::Finished,
    };
    if run.connections == 0 {
        return Ok(routed);
    }
    let lacking: BTreeSet<&Net> = given.unconnected.iter().map(net_of).collect();
    let poured: BTreeSet<&Net> =
        board.zones().map(|(_, zone)| &zone.net).filter(|net| !net.is_none()).collect();
    let needs_care = |net: &&Net| if lacking.contains(net) { is_chosen(net) } else { poured.contains(net) };
    let nets: Vec<Net> =
        lacking.union(&poured).copied().filter(needs_care).take(usize::from(NOBODY) - 1).cloned().collect();
    let pouring = Instant::now();
    start.refill_all()?;
    run.clock.reserve = 3 * pouring.elapsed();
    let plan = Plan::new(&start, &nets);
    let baseline = Baseline::new(board, &given);
    let mut session = Session { run, baseline, start, nets, plan, rejected: Rejected::default() };
    let mut checker = session.best_attempt()?.checker;
    session.baseline.remove_loose_ends(&mut checker, &session.run.clock)?;
    session.baseline.mend_thermals(&mut checker)?;
    let report = checker.report();
    let is_ours = |net: &Net| is_chosen(net) || session.nets.binary_search(net).is_ok();
    routed.open = report.unconnected.iter().filter(|open| is_ours(net_of(open))).cloned().collect();
    routed.errors = session.baseline.new_errors(report);
    routed.notes = session.notes(checker.board(), &routed.open);
    routed.ending = session.run.clock.ending();
    routed.record_changes(board, checker.board());
    Ok(routed)
}

impl Routed {
    fn record_changes(&mut self, given: &Board, routed: &Board) {
        let is_new = |id: ItemId| id >= given.next_id();
        let changes = routed.items().filter(|&(id, item)| given.item(id) != Some(item));
        self.edit = changes
            .map(|(id, item)| if is_new(id) { Edit::Add(item.clone()) } else { Edit::Put(id, item.clone()) })
            .collect();
        self.vias = routed.vias().filter(|(id, _)| is_new(*id)).count();
        self.length =
            routed.tracks().filter(|(id, _)| is_new(*id)).fold(0.0, |sum, (_, track)| sum + track.length());
        // Copper that was taken away has left gaps in the ids, which the edit closes.
        let added = routed.items().map(|(id, _)| id).filter(|&id| is_new(id));
        let final_ids: BTreeMap<ItemId, ItemId> = added.zip((given.next_id().0..).map(ItemId)).collect();
        for subject in self.open.iter_mut().chain(&mut self.errors).flat_map(|it| &mut it.subjects) {
            subject.item = final_ids.get(&subject.item).copied().unwrap_or(subject.item);
        }
    }
}

fn net_of(open: &Violation) -> &Net {
    &open.subjects[0].net
}

impl Session<'_> {
    /// Tries ever finer grids, each from where the last one ended, until all is connected.
    fn best_attempt(&mut self) -> Result<Attempt, EditError> {
        let mut best = self.attempt(self.start.clone());
        self.pour_untouched_planes()?;
        let mut guide = None;
        let mut had_clashes = false;
        for (number, stage) in STAGES.iter().enumerate() {
            // A net that broke a rule as a whole gets one more try, on a finer grid.
            let is_given_up = |open: &Violation| number > 1 && self.rejected.nets.contains_key(net_of(open));
            if best.open.iter().all(is_given_up) || !self.run.clock.may_start() {
                break;
            }
            if number > 0 && stage.fineness == self.plan.fineness && !had_clashes {
                continue;
            }
            // With many crowded nets, the others would only double the number of lattices.
            let crowded = self.plan.nets.iter().filter(|net| net.is_crowded).count();
            if stage.is_crowded || 4 * crowded > self.nets.len() {
                self.plan.mark_crowded(0..self.nets.len(), &self.start);
            }
            self.plan.fineness = stage.fineness;
            let mut negotiation = self.draft(guide.as_ref());
            let tasks = &negotiation.workers.main.tasks;
            let enclosed = (0..tasks.len()).filter(|&net| tasks[net].route.open > 0);
            if self.plan.mark_crowded(enclosed, &self.start) && self.run.clock.may_start() {
                negotiation = self.draft(Some(&negotiation.into_guide()));
            }
            self.complete(&mut negotiation, &mut best, stage.effort, number + 1 == STAGES.len())?;
            self.plan.mark_crowded(negotiation.unresolved.iter().copied(), &self.start);
            had_clashes = !negotiation.unresolved.is_empty();
            guide = Some(negotiation.into_guide());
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

    fn draft(&mut self, guide: Option<&Guide>) -> Negotiation {
        self.plan.avoided.clone_from(&self.rejected.places);
        let mut negotiation = Negotiation::new(Router::new(&self.start, &self.plan));
        negotiation.draft(&mut self.run, guide);
        negotiation
    }

    /// Makes a draft legal, and keeps it if it is the best so far.
    fn complete(
        &mut self,
        negotiation: &mut Negotiation,
        best: &mut Attempt,
        effort: usize,
        is_last: bool,
    ) -> Result<(), EditError> {
        for round in 0..POUR_ROUNDS {
            negotiation.negotiate(&mut self.run, effort);
            let workers = &mut negotiation.workers;
            let is_nearly_done = negotiation.unresolved.len() <= FEW_NETS;
            if round == 0 && workers.main.open < best.open.len() && (is_nearly_done || is_last) {
                workers.improve(&mut self.run, negotiation.unresolved.is_empty() || workers.main.open == 0);
            }
            let router = &mut workers.main;
            self.run.report(Phase::Pouring, router.open);
            let laid = self.lay(router, self.unpoured()?)?;
            let mut bare = laid.checker.clone();
            let may_gain =
                laid.open.len() > router.open || (is_nearly_done && !negotiation.unresolved.is_empty());
            let attempt = if may_gain || is_last { self.patch(laid)? } else { laid };
            let is_cut = |&net: &usize| {
                attempt.lacks(&self.nets[net]) > router.tasks[net].route.open
                    && self.start.board().zones().any(|(_, zone)| zone.net == self.nets[net])
            };
            let cut: Vec<usize> = (0..self.nets.len()).filter(is_cut).collect();
            if attempt.open.len() < best.open.len() {
                *best = attempt;
            }
            if cut.is_empty() || round + 1 == POUR_ROUNDS || !self.run.clock.may_search() {
                break;
            }
            let cut_nets = cut.iter().map(|&net| &self.nets[net]).collect();
            bare.apply(self.baseline.removal(bare.board(), &cut_nets))?;
            if round + 2 == POUR_ROUNDS {
                // The last try trusts no pour, and joins these nets with tracks alone.
                bare = self.unpoured()?;
            }
            router.reset(&cut, &bare);
            negotiation.draft(&mut self.run, None);
        }
        Ok(())
    }

    /// Routes what is still open between the copper that has been laid. Since nothing moves, this
    /// joins the pieces of a pour without cutting it anywhere else.
    fn patch(&mut self, mut laid: Attempt) -> Result<Attempt, EditError> {
        for _ in 0..PATCH_ROUNDS {
            let is_wanted = |&net: &usize| {
                laid.lacks(&self.nets[net]) > 0 && !self.rejected.nets.contains_key(&self.nets[net])
            };
            let lacking: Vec<usize> = (0..self.nets.len()).filter(is_wanted).collect();
            if lacking.is_empty() || !self.run.clock.may_search() {
                break;
            }
            let mut plan = self.plan.only(&lacking);
            plan.avoided.clone_from(&self.rejected.places);
            plan.mark_crowded(0..lacking.len(), &self.start);
            let mut router = Router::new(&laid.checker, &plan);
            router.fill_gaps(0..lacking.len(), &self.run.clock);
            if router.tasks.iter().all(|task| task.route.pieces.is_empty()) {
                break;
            }
            let patched = self.lay(&router, laid.checker.clone())?;
            if patched.open.len() < laid.open.len() {
                laid = patched;
            }
            if self.rejected.places.len() == plan.avoided.len() {
                break;
            }
        }
        Ok(laid)
    }

    fn unpoured(&self) -> Result<Checker, EditError> {
        let mut checker = self.start.clone();
        let empty =
            |(id, zone): (ItemId, &Zone)| Edit::Put(id, Zone { fills: Vec::new(), ..zone.clone() }.into());
        checker.apply(self.start.board().zones().map(empty).collect())?;
        Ok(checker)
    }

    /// Puts the router's copper on a board, but for what breaks a rule, and pours round it.
    fn lay(&mut self, router: &Router, mut checker: Checker) -> Result<Attempt, EditError> {
        let copper = router.copper(&checker, &self.run.clock);
        checker.apply(copper.into_iter().map(Edit::Add).collect())?;
        self.baseline.reject_faults(&mut checker, &mut self.rejected)?;
        if checker.board().zones().next().is_some() {
            checker.refill(&checker.stale_zones())?;
        }
        Ok(self.attempt(checker))
    }

    fn attempt(&self, checker: Checker) -> Attempt {
        let mut open = checker.report().unconnected;
        open.retain(|open| self.nets.binary_search(net_of(open)).is_ok());
        Attempt { checker, open }
    }

    fn notes(&self, routed: &Board, open: &[Violation]) -> Vec<String> {
        let mut notes = Vec::new();
        let open_nets: BTreeSet<&Net> = open.iter().map(net_of).collect();
        for (net, cause) in self.rejected.nets.iter().filter(|(net, _)| open_nets.contains(net)) {
            notes.push(format!("{} is left open, since its route broke a rule: {cause}", net.name()));
        }
        let power = routed.rules().stackup.power & routed.layers();
        if !open.is_empty() && !power.is_empty() {
            let names: Vec<String> = power.iter().map(|layer| layer.to_string()).collect();
            notes.push(format!("signals are kept off the layers of the type power: {}", names.join(", ")));
        }
        for (number, net) in self.plan.nets.iter().enumerate() {
            let Some(partner) = net.role.partner.filter(|&partner| partner > number) else { continue };
            let gap = net.rules.pair_gap(&self.plan.nets[partner].rules, Layer::FRONT);
            let pair = [&self.nets[number], &self.nets[partner]];
            let [whole, apart] =
                uncoupled_length(routed, pair, 2 * gap.max(50_000)).map(|length| length / 1e6);
            if apart > whole / 2.0 && apart > 5.0 {
                let [first, second] = pair.map(Net::name);
                notes.push(format!(
                    "the pair {first} and {second} runs apart for {apart:.0} of {whole:.0} mm"
                ));
            }
        }
        notes
    }
}
