//! A server in miniature, which turns a workload into a history with no I/O.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::contract::{
    RoleName::*,
    history::{Fate, Heard, History, Label, Op},
    plan::Beat,
};

pub const BUDGET: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    LosesRacingWrites,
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
type Reply = (Fate, Option<Label>, Vec<Label>);
const DONE: Reply = (Fate::Done, None, Vec::new());
const REFUSED: Reply = (Fate::Refused, None, Vec::new());

#[derive(Default)]
pub struct Model {
    fault: Option<Fault>,
    /// Whether all actors use one store.
    is_shared: bool,
    is_racing: bool,
    stores: BTreeMap<String, Store>,
    keys: BTreeMap<(String, Option<Label>), (Option<Label>, Reply)>,
    /// The owner of each handle.
    owners: BTreeMap<Label, String>,
    proposals: BTreeMap<Label, (u64, Decision)>,
    allowed: BTreeSet<String>,
    spent: BTreeMap<String, usize>,
    history: History,
}

impl Model {
    pub fn new(is_shared: bool, fault: Option<Fault>) -> Self {
        Self { is_shared, fault, ..Self::default() }
    }

    /// Steps of one group take effect in any order. One whose reply is lost does so at once, later or never.
    pub fn play(mut self, beats: &[Beat], seed: u64) -> History {
        let (mut random, mut clock, mut in_transit) = (fastrand::Rng::with_seed(seed), 1.., Vec::<Op>::new());
        let mut tick = || clock.next().unwrap();
        for group in beats.chunk_by(|a, b| a.group == b.group) {
            self.is_racing = false;
            in_transit.extract_if(.., |_| random.u8(..4) == 0).for_each(|op| _ = self.answer(&op));
            if group[0].step.get("server").is_some() {
                self.history.restarts.push(tick());
                self.stores.retain(|_, _| self.fault != Some(Fault::ForgetsAtRestart));
            }
            let has_handle = |op: &Op| {
                op.of.is_none()
                    || self.history.ops.iter().any(|made| made.marker == op.of && made.handle.is_some())
            };
            let mut ops: Vec<Op> =
                group.iter().filter_map(|beat| sent(&beat.step, tick())).filter(has_handle).collect();
            random.shuffle(&mut ops);
            for op in &mut ops {
                if op.fate != Fate::Unknown {
                    let (fate, handle, shown) = self.answer(op);
                    (op.fate, op.handle) = (fate, handle.map(Value::from));
                    shown.into_iter().for_each(|marker| *op.seen.entry(marker).or_default() += 1);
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

    fn has(&self, fault: Fault) -> bool {
        self.fault == Some(fault)
    }

    fn races(&self, fault: Fault) -> bool {
        self.is_racing && self.has(fault)
    }

    fn store(&mut self, actor: &str) -> &mut Store {
        let is_shared = self.is_shared || self.has(Fault::ShowsAll);
        self.stores.entry(if is_shared { String::new() } else { actor.to_owned() }).or_default()
    }

    fn answer(&mut self, op: &Op) -> Reply {
        let granted = |is_granted| if is_granted { DONE } else { REFUSED };
        match op.role {
            Write | BadWrite | Propose => self.once_for_its_key(op),
            Observe => {
                (Fate::Done, None, self.store(&op.actor).markers.iter().map(|(_, marker)| *marker).collect())
            }
            Fetch if self.is_own(op) || self.has(Fault::FetchesForAnyone) => {
                (Fate::Done, None, Vec::from_iter(op.of))
            }
            Fetch => REFUSED,
            Approve | Reject | Allow => granted(self.decide(op)),
            Undo | Redo => granted(self.step(op)),
            Spend | FailingSpend => granted(self.spend(op)),
            DryRun if self.has(Fault::StoresDryRuns) => self.write(op),
            DryRun => DONE,
            BadDryRun => granted(self.has(Fault::PassesDryRuns)),
        }
    }

    fn once_for_its_key(&mut self, op: &Op) -> Reply {
        let key = (if self.has(Fault::SharesKeys) { String::new() } else { op.actor.clone() }, op.key);
        let is_blind = self.has(Fault::IgnoresKeys) || self.races(Fault::IgnoresKeysInRaces);
        match self.keys.get(&key).filter(|_| !is_blind) {
            Some((_, (Fate::Refused, ..))) if self.has(Fault::ForgetsRefusedKeys) => {}
            Some((marker, _)) if *marker != op.marker && self.has(Fault::AppliesNewPayload) => {}
            Some((marker, reply)) if *marker == op.marker && !self.has(Fault::RefusesRepeats) => {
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

    fn write(&mut self, op: &Op) -> Reply {
        let marker = op.marker.unwrap();
        if self.has(Fault::TellsAll) {
            self.history.heard.push(Heard { actor: "a listener".into(), marker, text: String::new() });
        }
        let is_lost = self.races(Fault::LosesRacingWrites);
        let store = self.store(&op.actor);
        store.markers.extend((!is_lost).then(|| (op.actor.clone(), marker)));
        store.undone.clear();
        store.revision += 1;
        (Fate::Done, op.marker, vec![marker])
    }

    fn propose(&mut self, op: &Op) -> Reply {
        let (marker, revision) = (op.marker.unwrap(), self.store(&op.actor).revision);
        let is_allowed =
            self.allowed.iter().any(|actor| *actor == op.actor || self.has(Fault::SharesAllowances));
        self.proposals
            .insert(marker, (revision, if is_allowed { Decision::Applied } else { Decision::Open }));
        if is_allowed {
            self.clear(&op.actor);
        }
        (Fate::Done, op.marker, vec![marker])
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
            found.filter(|_| self.is_own(op) || self.has(Fault::DecidesForAnyone))
        else {
            return false;
        };
        let owner = self.owners[&handle].clone();
        let is_again = decision == Decision::Applied && self.has(Fault::AppliesAgain);
        let is_open =
            decision == Decision::Open || decision == Decision::Rejected && self.has(Fault::IgnoresRejection);
        let is_blind = self.has(Fault::IgnoresRevisions) || self.races(Fault::IgnoresRevisionsInRaces);
        let is_fresh = is_blind || base == self.store(&owner).revision;
        let is_granted = is_again || is_open && (is_fresh || op.role == Reject);
        if op.role != Reject && (is_granted || self.has(Fault::AppliesWhatItRefuses)) {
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
        let is_careless = self.has(Fault::UndoesForAnyone);
        let Store { markers, undone, revision } = self.store(&op.actor);
        let (from, to) = if op.role == Undo { (markers, undone) } else { (undone, markers) };
        let Some(step) = from.pop_if(|(writer, _)| is_careless || *writer == op.actor) else { return false };
        to.push(step);
        *revision += 1;
        true
    }

    fn spend(&mut self, op: &Op) -> bool {
        let (is_blind, is_greedy) = (self.races(Fault::OverspendsInRaces), self.has(Fault::ChargesFailures));
        let spent = self.spent.entry(op.actor.clone()).or_default();
        let is_granted = op.role == Spend && (*spent < BUDGET || is_blind);
        *spent += usize::from(is_granted || is_greedy);
        is_granted
    }
}

/// The operation of a `play` step, before its reply.
fn sent(step: &Value, start: u64) -> Option<Op> {
    let play: crate::scenario::format::Play = serde_json::from_value(step.get("play")?.clone()).unwrap();
    Some(Op {
        actor: play.actor?,
        role: play.role,
        marker: play.marker,
        key: play.key.or(play.marker),
        of: play.of,
        start,
        end: start,
        fate: if step["drop"] == true { Fate::Unknown } else { Fate::Done },
        seen: BTreeMap::new(),
        handle: None,
        summary: String::new(),
        step: start,
    })
}
