//! Writing a workload: steps of the scenario language, from a seed.

use serde_json::{Value, json};

use super::{Contract, RoleName, history::Label};

/// A step, and the number of the group that starts together with it.
#[derive(Clone, Debug, PartialEq)]
pub struct Beat {
    pub group: usize,
    pub step: Value,
}

pub struct Plan<'a> {
    pub contract: &'a Contract,
    pub random: fastrand::Rng,
    /// In an order of this plan's own.
    pub actors: Vec<&'a str>,
    /// Whether an actor still finds its data on a new connection.
    pub may_reconnect: bool,
    pub beats: Vec<Beat>,
    labels: Label,
    group: Option<usize>,
}

/// The actors of workloads: those that no role is reserved for, or two anonymous ones.
pub fn players(contract: &Contract) -> Vec<&str> {
    let is_free = |name: &&str| contract.all_roles().all(|(_, role)| role.reserved_for() != Some(name));
    let named: Vec<&str> = contract.actors.keys().map(String::as_str).filter(is_free).collect();
    if named.is_empty() { vec!["ana", "ben"] } else { named }
}

impl<'a> Plan<'a> {
    pub fn new(contract: &'a Contract, seed: u64, may_reconnect: bool) -> Self {
        let (mut random, mut actors) = (fastrand::Rng::with_seed(seed), players(contract));
        random.shuffle(&mut actors);
        Self { contract, random, actors, may_reconnect, beats: Vec::new(), labels: 0, group: None }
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

    pub fn step(&mut self, step: Value) {
        self.beats.push(Beat { group: self.group.unwrap_or(self.beats.len()), step });
    }

    pub fn together(&mut self, steps: impl FnOnce(&mut Self)) {
        self.group = Some(self.beats.len());
        steps(self);
        self.group = None;
    }

    /// A role that takes no label.
    pub fn plain(&mut self, actor: &str, role: RoleName) {
        self.step(json!({ "play": { "as": actor, "role": role } }));
    }

    /// A role with a new marker, under the key of the same label.
    pub fn fresh(&mut self, actor: &str, role: RoleName) -> Label {
        let marker = self.label();
        self.keyed(actor, role, marker, marker);
        marker
    }

    pub fn keyed(&mut self, actor: &str, role: RoleName, marker: Label, key: Label) {
        let mut play = json!({ "as": actor, "role": role, "marker": marker });
        if key != marker {
            play["key"] = key.into();
        }
        self.step(json!({ "play": play }));
    }

    /// A role on the handle that came with a marker.
    pub fn handling(&mut self, actor: &str, role: RoleName, of: Label) {
        self.step(json!({ "play": { "as": actor, "role": role, "of": of } }));
    }

    pub fn write(&mut self, actor: &str) -> Label {
        self.fresh(actor, RoleName::Write)
    }

    pub fn observe(&mut self, actor: &str) {
        self.plain(actor, RoleName::Observe);
    }

    pub fn all_observe(&mut self) {
        self.actors.clone().into_iter().for_each(|actor| self.observe(actor));
    }

    pub fn lose_last_reply(&mut self) {
        self.beats.last_mut().into_iter().for_each(|beat| beat.step["drop"] = true.into());
    }

    pub fn perhaps_reconnect(&mut self, actor: &str) {
        if self.random.bool() && self.may_reconnect {
            self.step(json!({ "disconnect": actor }));
        }
    }
}

/// The scenario of these steps, without its heading. It carries the contract, so it stands alone.
pub fn script(contract: &Contract, beats: &[Beat], judged: Option<&str>) -> Value {
    let as_step = |group: &[Beat]| match group {
        [only] => only.step.clone(),
        _ => json!({ "parallel": group.iter().map(|beat| &beat.step).collect::<Vec<_>>() }),
    };
    let steps = beats.chunk_by(|a, b| a.group == b.group).map(as_step);
    let steps: Value = steps.chain(judged.map(|id| json!({ "judge": id }))).collect();
    let mut script = json!({ "scenario": 1, "contract": contract.source });
    let is_anonymous = |name: &&str| !contract.actors.contains_key(*name);
    let is_used = |name: &&str| beats.iter().any(|beat| actor_of(beat) == Some(name));
    for name in players(contract).into_iter().filter(is_anonymous).filter(is_used) {
        script["actors"][name] = json!({});
    }
    script["steps"] = steps;
    script
}

pub fn actor_of(beat: &Beat) -> Option<&str> {
    beat.step["play"]["as"].as_str().or(beat.step["disconnect"].as_str())
}

/// Whether timing can change what these steps do.
pub fn can_race(beats: &[Beat]) -> bool {
    beats.windows(2).any(|pair| pair[0].group == pair[1].group)
        || beats.iter().any(|beat| beat.step["drop"] == true)
}
