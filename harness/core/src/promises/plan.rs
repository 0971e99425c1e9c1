//! Writing a workload: steps of the scenario language, from a seed.

use super::history::Label;
use crate::script::{Action, Contract, Play, RoleName, Step};

pub struct Plan<'a> {
    pub contract: &'a Contract,
    pub random: fastrand::Rng,
    /// In an order of this plan's own.
    pub actors: Vec<&'a str>,
    /// Whether an actor still finds its data on a new connection.
    pub may_reconnect: bool,
    pub steps: Vec<Step>,
    labels: Label,
}

/// The actors of workloads: those that no role is reserved for, or two anonymous ones.
pub fn players(contract: &Contract) -> Vec<&str> {
    let is_free = |name: &&str| contract.all_roles().all(|(_, role)| role.reserved_for() != Some(name));
    let named: Vec<&str> = contract.actors.keys().map(String::as_str).filter(is_free).collect();
    if named.is_empty() { vec!["ana", "ben"] } else { named }
}

impl<'a> Plan<'a> {
    pub fn new(contract: &'a Contract, seed: u64, may_reconnect: bool) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut actors = players(contract);
        random.shuffle(&mut actors);
        Self { contract, random, actors, may_reconnect, steps: Vec::new(), labels: 0 }
    }

    /// Two actors, who differ if the contract has two.
    pub fn pair(&self) -> (&'a str, &'a str) {
        let name = |at: usize| self.actors.iter().cycle().nth(at).copied().unwrap_or_default();
        (name(0), name(1))
    }

    pub fn anyone(&mut self) -> &'a str {
        self.random.choice(&self.actors).copied().unwrap_or_default()
    }

    pub fn has(&self, role: RoleName) -> bool {
        self.contract.role(role).is_some()
    }

    pub fn label(&mut self) -> Label {
        self.labels += 1;
        self.labels
    }

    pub fn step(&mut self, action: Action) {
        self.steps.push(action.into());
    }

    /// Makes the steps that `add_steps` adds start at the same moment.
    pub fn together(&mut self, add_steps: impl FnOnce(&mut Self)) {
        let first = self.steps.len();
        add_steps(self);
        let steps = self.steps.split_off(first);
        self.step(Action::Parallel(steps));
    }

    /// A role that takes no label.
    pub fn plain(&mut self, actor: &str, role: RoleName) {
        self.step(Action::Play(play_of(actor, role)));
    }

    /// A role with a new marker, under the key of the same label.
    pub fn fresh(&mut self, actor: &str, role: RoleName) -> Label {
        let marker = self.label();
        self.keyed(actor, role, marker, marker);
        marker
    }

    pub fn keyed(&mut self, actor: &str, role: RoleName, marker: Label, key: Label) {
        let key = (key != marker).then_some(key);
        self.step(Action::Play(Play { marker: Some(marker), key, ..play_of(actor, role) }));
    }

    /// A role on the handle that came with a marker.
    pub fn handling(&mut self, actor: &str, role: RoleName, of: Label) {
        self.step(Action::Play(Play { of: Some(of), ..play_of(actor, role) }));
    }

    /// Puts a new marker into what came with the marker `of`, at the version that came with it.
    pub fn update(&mut self, actor: &str, of: Label) -> Label {
        let marker = self.label();
        self.step(Action::Play(Play {
            marker: Some(marker),
            of: Some(of),
            ..play_of(actor, RoleName::Update)
        }));
        marker
    }

    pub fn write(&mut self, actor: &str) -> Label {
        self.fresh(actor, RoleName::Write)
    }

    pub fn observe(&mut self, actor: &str) {
        self.plain(actor, RoleName::Observe);
    }

    pub fn observe_in_session_of(&mut self, actor: &str, owner: &str) {
        self.step(Action::Play(Play {
            in_session_of: Some(owner.to_owned()),
            ..play_of(actor, RoleName::Observe)
        }));
    }

    pub fn all_observe(&mut self) {
        for actor in self.actors.clone() {
            self.observe(actor);
        }
    }

    pub fn lose_last_reply(&mut self) {
        if let Some(step) = self.steps.last_mut() {
            step.drop = true;
        }
    }

    pub fn perhaps_reconnect(&mut self, actor: &str) {
        if self.random.bool() && self.may_reconnect {
            self.step(Action::Disconnect(actor.into()));
        }
    }
}

fn play_of(actor: &str, role: RoleName) -> Play {
    Play { actor: Some(actor.to_owned()), role, marker: None, key: None, of: None, in_session_of: None }
}
