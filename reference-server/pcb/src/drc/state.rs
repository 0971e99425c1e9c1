//! Everything that the check knows about a board, and how an edit updates it.

use std::collections::BTreeSet;
use std::ops::Range;

use rayon::prelude::*;

use super::connect::Wiring;
use super::judge::{Contact, Finding, Verdicts, conducts};
use super::object::Role;
use super::scene::Scene;
use super::{Report, Violation, ViolationType, describe, edge};
use crate::board::{Board, ItemId};

/// Less work than this many objects is not worth handing to other threads.
const BATCH: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Search {
    Indexed,
    Exhaustive,
}

#[derive(Clone, Debug)]
pub(crate) struct State {
    pub scene: Scene,
    findings: Vec<Finding>,
    /// By net number.
    wirings: Vec<Wiring>,
    /// Each conductor's place among the members of its net.
    slots: Vec<u32>,
    outline: Vec<Violation>,
    texts: usize,
    removed: usize,
}

impl State {
    pub(super) fn new(board: &Board, search: Search) -> Self {
        let scene = Scene::new(board);
        let outline = edge::outline_violations(board, &scene);
        let mut state = Self {
            scene,
            findings: Vec::new(),
            wirings: Vec::new(),
            slots: Vec::new(),
            outline,
            texts: 0,
            removed: 0,
        };
        state.admit(board, 0..state.scene.objects.len(), search, &mut Vec::new());
        let Self { scene, wirings, slots, .. } = &mut state;
        wirings
            .par_iter_mut()
            .enumerate()
            .with_min_len(16)
            .for_each(|(net, wiring)| wiring.analyse(net as u32, scene, slots));
        state
    }

    pub(super) fn update(&mut self, board: &Board, changed: &BTreeSet<ItemId>) {
        let gone: Vec<usize> = changed.iter().flat_map(|&id| self.scene.remove(id)).collect();
        let mut dirty_nets = self.forget(&gone);
        let items: Vec<_> =
            changed.iter().filter_map(|id| Some((*id, board.shared_items().get(id)?))).collect();
        let added = self.scene.add(board, &items);
        self.admit(board, added.clone(), Search::Indexed, &mut dirty_nets);
        dirty_nets.sort_unstable();
        dirty_nets.dedup();
        for net in dirty_nets {
            self.wirings[net as usize].analyse(net, &self.scene, &self.slots);
        }
        if gone.into_iter().chain(added).any(|number| self.scene.objects[number].role == Role::Edge) {
            self.outline = edge::outline_violations(board, &self.scene);
        }
    }

    /// Whether most of its objects are removed ones.
    pub(super) fn is_wasteful(&self) -> bool {
        self.removed > BATCH + self.scene.objects.len() / 2
    }

    /// Drops all that is known about removed objects, and returns the nets that they touched.
    fn forget(&mut self, gone: &[usize]) -> Vec<u32> {
        let Self { scene, wirings, slots, .. } = self;
        let is_live = |number: u32| scene.is_live(number as usize);
        let objects = || gone.iter().map(|&number| &scene.objects[number]);
        self.removed += gone.len();
        self.texts -= objects().filter(|object| object.role == Role::Text).count();
        self.findings.retain(|finding| finding.objects.iter().all(|&number| scene.is_live(number)));
        let mut pending: BTreeSet<u32> =
            objects().filter(|object| conducts(object)).map(|object| object.net).collect();
        let mut dirty = Vec::new();
        while let Some(net) = pending.pop_first() {
            let wiring = &mut wirings[net as usize];
            for contact in wiring.contacts.extract_if(.., |contact| !contact.objects.into_iter().all(is_live))
            {
                pending.extend(
                    contact
                        .objects
                        .map(|number| scene.objects[number as usize].net)
                        .into_iter()
                        .filter(|&other| other != net),
                );
            }
            wiring.members.retain(|&number| is_live(number));
            (0..).zip(&wiring.members).for_each(|(slot, &number)| slots[number as usize] = slot);
            dirty.push(net);
        }
        dirty
    }

    /// Judges the newest objects against each other and all earlier ones.
    fn admit(&mut self, board: &Board, added: Range<usize>, search: Search, dirty_nets: &mut Vec<u32>) {
        self.wirings.resize_with(self.scene.nets.count(), Wiring::default);
        for number in added.clone() {
            let object = &self.scene.objects[number];
            let members = &mut self.wirings[object.net as usize].members;
            self.slots.push(members.len() as u32);
            self.texts += usize::from(object.role == Role::Text);
            if conducts(object) {
                members.push(number as u32);
                dirty_nets.push(object.net);
            }
        }
        let batch = |start: usize| self.judge(board, start..added.end.min(start + BATCH), search);
        let verdicts: Vec<Verdicts> = match added.len() {
            0..=BATCH => vec![batch(added.start)],
            _ => added.clone().into_par_iter().step_by(BATCH).map(batch).collect(),
        };
        for Verdicts { findings, contacts } in verdicts {
            self.findings.extend(findings);
            for contact in contacts {
                let nets = contact.objects.map(|number| self.scene.objects[number as usize].net);
                self.wirings[nets[0] as usize].contacts.push(contact);
                if nets[0] != nets[1] {
                    self.wirings[nets[1] as usize].contacts.push(contact);
                    dirty_nets.extend(nets);
                }
            }
        }
    }

    fn judge(&self, board: &Board, numbers: Range<usize>, search: Search) -> Verdicts {
        let (scene, mut verdicts) = (&self.scene, Verdicts::default());
        for number in numbers {
            let object = &scene.objects[number];
            verdicts.judge_alone((number, object), board.rules());
            let mut against = |other: usize| {
                verdicts.judge_pair(
                    (number, object),
                    (other, &scene.objects[other]),
                    &scene.spacing,
                    board.rules(),
                )
            };
            match search {
                Search::Indexed => scene.around(number, |other| {
                    if other < number {
                        against(other);
                    }
                }),
                Search::Exhaustive => (0..number)
                    .filter(|&other| scene.objects[other].layers.meets(object.layers))
                    .for_each(against),
            }
        }
        verdicts
    }

    /// False for an optional ring that nothing connects to.
    pub fn is_present(&self, number: usize) -> bool {
        let object = &self.scene.objects[number];
        !object.optional || self.wirings[object.net as usize].absent.binary_search(&(number as u32)).is_err()
    }

    /// The objects of each connected piece of a net.
    pub fn islands(&self, net: u32) -> Vec<Vec<usize>> {
        self.wirings[net as usize].islands(&self.scene, &self.slots)
    }

    /// Shorts come twice.
    pub(super) fn contacts(&self) -> impl Iterator<Item = &Contact> {
        self.wirings.iter().flat_map(|wiring| &wiring.contacts)
    }

    pub(super) fn findings(&self) -> impl Iterator<Item = &Finding> {
        let between_objects = self
            .findings
            .iter()
            .filter(|finding| finding.objects.iter().all(|&number| self.is_present(number)));
        between_objects.chain(self.wirings.iter().flat_map(|wiring| &wiring.findings))
    }

    pub(super) fn report(&self, board: &Board) -> Report {
        let mut violations =
            describe::violations(board, self.findings(), |number| &self.scene.objects[number]);
        let unconnected =
            violations.split_off(violations.partition_point(|it| it.kind < ViolationType::UnconnectedItems));
        let mut outline = self.outline.clone();
        describe::settle(board, &mut outline);
        violations.extend(outline);
        let mut notes: Vec<String> = board.source_notes().cloned().collect();
        if self.texts > 0 {
            notes.push("text on copper is taken as the boxes of its characters".to_owned());
        }
        Report { violations, unconnected, notes }
    }
}
