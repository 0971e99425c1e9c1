//! A server in miniature, which turns a workload into a history with no I/O.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::catalogue::{Family, RuleId};
use crate::promises::history::{Completion, History, Label, Op, SeenMarker};
use crate::script::RoleName::*;
use crate::script::{Action, Step};

pub const BUDGET: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ModelFault {
    LosesRacingWrites,
    OpensSessionsToAnyone,
    ForgetsAtRestart,
    IgnoresKeys,
    IgnoresKeysInRaces,
    RefusesRepeats,
    AppliesNewPayload,
    SharesKeys,
    ForgetsRefusedKeys,
    ShowsAll,
    TellsAll,
    FetchesForAnyone,
    DecidesForAnyone,
    SharesAllowances,
    IgnoresRevisions,
    IgnoresRevisionsInRaces,
    AppliesWhatItRefuses,
    IgnoresRejection,
    AppliesAgain,
    UndoesForAnyone,
    OverspendsInRaces,
    ChargesFailures,
    StoresDryRuns,
    PassesDryRuns,
    IgnoresVersions,
    IgnoresVersionsInRaces,
    IgnoresNames,
    IgnoresNamesInRaces,
    ChangesForAnyone,
}

#[derive(Clone, Copy, PartialEq)]
enum Decision {
    Open,
    Applied,
    Rejected,
}

/// The markers that some actors share, each with its writer. An applied proposal clears them.
#[derive(Default)]
struct Store {
    markers: Vec<(String, Label)>,
    undone: Vec<(String, Label)>,
    revision: u64,
}

/// The fate, the handle and the markers in a reply.
type ModelReply = (Completion, Option<Label>, Vec<Label>);
const DONE: ModelReply = (Completion::Done, None, Vec::new());
const REFUSED: ModelReply = (Completion::Refused, None, Vec::new());

#[derive(Default)]
pub struct Model {
    fault: Option<ModelFault>,
    /// Whether all actors use one store.
    is_shared: bool,
    is_racing: bool,
    has_unique_names: bool,
    /// The writes whose first version has been replaced.
    updated: BTreeSet<Label>,
    stores: BTreeMap<String, Store>,
    keys: BTreeMap<(String, Option<Label>), (Option<Label>, ModelReply)>,
    /// The owner of each handle.
    owners: BTreeMap<Label, String>,
    proposals: BTreeMap<Label, (u64, Decision)>,
    allowed: BTreeSet<String>,
    spent: BTreeMap<String, usize>,
    history: History,
}

impl Model {
    pub fn new(is_shared: bool, fault: Option<ModelFault>) -> Self {
        Self { is_shared, fault, ..Self::default() }
    }

    /// Unique names would hide a doubled write from the other rules.
    pub fn for_rule(self, rule: RuleId) -> Self {
        Self { has_unique_names: rule.family() == Family::Uniqueness, ..self }
    }

    fn change(&mut self, op: &Op) -> bool {
        let Some(of) = op.of.filter(|_| self.is_own(op) || self.has(ModelFault::ChangesForAnyone)) else {
            return false;
        };
        let is_blind =
            self.has(ModelFault::IgnoresVersions) || self.races(ModelFault::IgnoresVersionsInRaces);
        if !self.updated.insert(of) && !is_blind {
            return false;
        }
        let owner = self.owners[&of].clone();
        let store = self.store(&owner);
        store.markers.retain(|(_, marker)| *marker != of);
        store.markers.extend(op.marker.map(|marker| (owner, marker)));
        store.revision += 1;
        true
    }

    /// Steps of one group take effect in any order. One whose reply is lost does so at once, later or never.
    pub fn play(mut self, steps: &[Step], seed: u64) -> History {
        let (mut random, mut clock, mut in_transit) = (fastrand::Rng::with_seed(seed), 1.., Vec::<Op>::new());
        let mut tick = || clock.next().unwrap();
        for step in steps {
            self.is_racing = false;
            in_transit.extract_if(.., |_| random.u8(..4) == 0).for_each(|op| _ = self.answer(&op));
            if matches!(step.action, Action::Server(_)) {
                self.history.restarts.push(tick());
                self.stores.retain(|_, _| self.fault != Some(ModelFault::ForgetsAtRestart));
            }
            let has_handle = |op: &Op| {
                op.of.is_none()
                    || self.history.ops.iter().any(|made| made.marker == op.of && made.handle.is_some())
            };
            let mut ops: Vec<Op> = step
                .parallel_steps()
                .iter()
                .chain([step])
                .filter_map(|step| sent(step, &mut tick))
                .filter(has_handle)
                .collect();
            random.shuffle(&mut ops);
            for op in &mut ops {
                if op.completion != Completion::Unknown {
                    let (completion, handle, visible) = self.answer(op);
                    (op.completion, op.handle) = (completion, handle.map(Value::from));
                    visible.into_iter().for_each(|marker| *op.seen.entry(marker).or_default() += 1);
                    self.is_racing = true;
                } else if random.bool() {
                    self.answer(op);
                } else {
                    in_transit.push(op.clone());
                }
            }
            random.shuffle(&mut ops);
            self.history.ops.extend(ops.into_iter().map(|op| Op { end: tick(), ..op }));
        }
        self.history
    }

    fn has(&self, fault: ModelFault) -> bool {
        self.fault == Some(fault)
    }

    fn races(&self, fault: ModelFault) -> bool {
        self.is_racing && self.has(fault)
    }

    fn store(&mut self, actor: &str) -> &mut Store {
        let is_shared = self.is_shared || self.has(ModelFault::ShowsAll);
        self.stores.entry(if is_shared { String::new() } else { actor.to_owned() }).or_default()
    }

    fn answer(&mut self, op: &Op) -> ModelReply {
        let granted = |is_granted| if is_granted { DONE } else { REFUSED };
        match op.role {
            Write | BadWrite | Propose => self.once_for_its_key(op),
            Observe if op.is_in_foreign_session && self.has(ModelFault::OpensSessionsToAnyone) => {
                let all = self.stores.values().flat_map(|store| &store.markers);
                (Completion::Done, None, all.map(|(_, marker)| *marker).collect())
            }
            Observe if op.is_in_foreign_session => REFUSED,
            Observe => (
                Completion::Done,
                None,
                self.store(&op.actor).markers.iter().map(|(_, marker)| *marker).collect(),
            ),
            Fetch if self.is_own(op) || self.has(ModelFault::FetchesForAnyone) => {
                (Completion::Done, None, Vec::from_iter(op.of))
            }
            Fetch => REFUSED,
            Approve | Reject | Allow => granted(self.decide(op)),
            Undo | Redo => granted(self.step(op)),
            Update | Delete => granted(self.change(op)),
            Spend | FailingSpend => granted(self.spend(op)),
            DryRun if self.has(ModelFault::StoresDryRuns) => self.write(op),
            DryRun => DONE,
            BadDryRun => granted(self.has(ModelFault::PassesDryRuns)),
        }
    }

    fn once_for_its_key(&mut self, op: &Op) -> ModelReply {
        let key = (if self.has(ModelFault::SharesKeys) { String::new() } else { op.actor.clone() }, op.key);
        let is_blind = self.has(ModelFault::IgnoresKeys) || self.races(ModelFault::IgnoresKeysInRaces);
        match self.keys.get(&key).filter(|_| !is_blind) {
            Some((_, (Completion::Refused, ..))) if self.has(ModelFault::ForgetsRefusedKeys) => {}
            Some((marker, _)) if *marker != op.marker && self.has(ModelFault::AppliesNewPayload) => {}
            Some((marker, reply)) if *marker == op.marker && !self.has(ModelFault::RefusesRepeats) => {
                return reply.clone();
            }
            Some(_) => return REFUSED,
            None => {}
        }
        let reply = match op.role {
            Write => self.write(op),
            Propose => self.propose(op),
            _ => REFUSED,
        };
        self.owners.extend(reply.1.map(|handle| (handle, op.actor.clone())));
        self.keys.insert(key, (op.marker, reply.clone()));
        reply
    }

    fn write(&mut self, op: &Op) -> ModelReply {
        let marker = op.marker.unwrap();
        let is_blind = self.has(ModelFault::IgnoresNames) || self.races(ModelFault::IgnoresNamesInRaces);
        if self.has_unique_names && !is_blind && self.owners.contains_key(&marker) {
            return REFUSED;
        }
        if self.has(ModelFault::TellsAll) {
            self.history.unprompted.push(SeenMarker {
                actor: "a listener".into(),
                marker,
                text: String::new(),
            });
        }
        let is_lost = self.races(ModelFault::LosesRacingWrites);
        let store = self.store(&op.actor);
        store.markers.extend((!is_lost).then(|| (op.actor.clone(), marker)));
        store.undone.clear();
        store.revision += 1;
        (Completion::Done, op.marker, vec![marker])
    }

    fn propose(&mut self, op: &Op) -> ModelReply {
        let (marker, revision) = (op.marker.unwrap(), self.store(&op.actor).revision);
        let is_allowed =
            self.allowed.iter().any(|actor| *actor == op.actor || self.has(ModelFault::SharesAllowances));
        self.proposals
            .insert(marker, (revision, if is_allowed { Decision::Applied } else { Decision::Open }));
        if is_allowed {
            self.clear(&op.actor);
        }
        (Completion::Done, op.marker, vec![marker])
    }

    fn clear(&mut self, actor: &str) {
        let store = self.store(actor);
        *store = Store { revision: store.revision + 1, ..Store::default() };
    }

    fn is_own(&self, op: &Op) -> bool {
        op.of.and_then(|handle| self.owners.get(&handle)) == Some(&op.actor)
    }

    fn decide(&mut self, op: &Op) -> bool {
        let found = op.of.and_then(|handle| Some((handle, *self.proposals.get(&handle)?)));
        let Some((handle, (base, decision))) =
            found.filter(|_| self.is_own(op) || self.has(ModelFault::DecidesForAnyone))
        else {
            return false;
        };
        let owner = self.owners[&handle].clone();
        let is_again = decision == Decision::Applied && self.has(ModelFault::AppliesAgain);
        let is_open = decision == Decision::Open
            || decision == Decision::Rejected && self.has(ModelFault::IgnoresRejection);
        let is_blind =
            self.has(ModelFault::IgnoresRevisions) || self.races(ModelFault::IgnoresRevisionsInRaces);
        let is_fresh = is_blind || base == self.store(&owner).revision;
        let is_granted = is_again || is_open && (is_fresh || op.role == Reject);
        if op.role != Reject && (is_granted || self.has(ModelFault::AppliesWhatItRefuses)) {
            self.clear(&owner);
        }
        if is_granted {
            let decision = if op.role == Reject { Decision::Rejected } else { Decision::Applied };
            self.proposals.insert(handle, (base, decision));
            self.allowed.extend((op.role == Allow).then_some(owner));
        }
        is_granted
    }

    fn step(&mut self, op: &Op) -> bool {
        let is_careless = self.has(ModelFault::UndoesForAnyone);
        let Store { markers, undone, revision } = self.store(&op.actor);
        let (from, to) = if op.role == Undo { (markers, undone) } else { (undone, markers) };
        let Some(step) = from.pop_if(|(writer, _)| is_careless || *writer == op.actor) else { return false };
        to.push(step);
        *revision += 1;
        true
    }

    fn spend(&mut self, op: &Op) -> bool {
        let (is_blind, is_greedy) =
            (self.races(ModelFault::OverspendsInRaces), self.has(ModelFault::ChargesFailures));
        let spent = self.spent.entry(op.actor.clone()).or_default();
        let is_granted = op.role == Spend && (*spent < BUDGET || is_blind);
        *spent += usize::from(is_granted || is_greedy);
        is_granted
    }
}

/// The operation of a `play` step, before its reply.
fn sent(step: &Step, mut tick: impl FnMut() -> u64) -> Option<Op> {
    let Action::Play(play) = step.action.clone() else { return None };
    let start = tick();
    Some(Op {
        actor: play.actor?,
        role: play.role,
        marker: play.marker,
        key: play.key.or(play.marker),
        of: play.of,
        is_in_foreign_session: play.in_session_of.is_some(),
        start,
        end: start,
        completion: if step.drop { Completion::Unknown } else { Completion::Done },
        seen: BTreeMap::new(),
        handle: None,
        summary: String::new(),
        step: start,
    })
}
