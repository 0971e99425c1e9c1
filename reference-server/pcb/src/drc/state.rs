//! Everything that the check knows about a board, and how an edit updates it.

use std::collections::BTreeSet;
use std::ops::Range;

use rayon::prelude::*;

use super::connect::NetCopper;
use super::contact::Contact;
use super::finding::{Detail, Finding, settle_claims};
use super::judge::Verdicts;
use super::object::{Object, Role};
use super::scene::Scene;
use super::{Report, Unapplied, Violation, ViolationType, alone, coupling, describe, edge, lengths, zones};
use crate::board::{Board, Item, ItemId, Layers, Severity};
use crate::geometry::{Point, Rect, Shape, Tree};

/// How many objects a thread judges at a time.
const BATCH: usize = 256;
/// Fewer objects than this are not worth starting other threads for.
const FEW_OBJECTS: usize = 4_096;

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
    nets: Vec<NetCopper>,
    /// Each conductor's place among the members of its net.
    slots: Vec<u32>,
    outline: Vec<Violation>,
    /// The objects that stand for whole zones, and where their outlines clash.
    zones: Vec<usize>,
    zone_findings: Vec<Finding>,
    removed: usize,
}

/// Divides a range between threads if it is long. Each of its units stands for `size` objects.
fn in_batches(
    units: Range<usize>,
    size: usize,
    judge: impl Fn(Range<usize>) -> Verdicts + Sync,
) -> Vec<Verdicts> {
    if units.len() * size <= FEW_OBJECTS {
        return vec![judge(units)];
    }
    let step = BATCH / size;
    let batch = |start: usize| judge(start..units.end.min(start + step));
    units.clone().into_par_iter().step_by(step).map(batch).collect()
}

impl State {
    pub(super) fn new(board: &Board, search: Search) -> Self {
        let scene = Scene::new(board);
        let outline = edge::outline_violations(board, &scene);
        let mut state = Self {
            scene,
            findings: Vec::new(),
            nets: Vec::new(),
            slots: Vec::new(),
            outline,
            zones: Vec::new(),
            zone_findings: Vec::new(),
            removed: 0,
        };
        let all = 0..state.scene.objects.len();
        state.enrol(all.clone(), &mut Vec::new());
        let verdicts = match search {
            Search::Indexed => state.judge_all(),
            Search::Exhaustive => vec![state.judge(all, search)],
        };
        state.record(verdicts, &mut Vec::new());
        state.zone_findings = zones::intersections(&state.zones, &state.scene.objects);
        let Self { scene, nets, slots, .. } = &mut state;
        let analyse = |(net, copper): (usize, &mut NetCopper)| copper.analyse(net as u32, scene, slots);
        if scene.objects.len() <= 8 * FEW_OBJECTS {
            for net in nets.iter_mut().enumerate() {
                analyse(net);
            }
        } else {
            nets.par_iter_mut().enumerate().with_min_len(16).for_each(analyse);
        }
        state
    }

    /// False if the check has to be made afresh, since custom rules ask about what has changed.
    #[must_use]
    pub(super) fn update(&mut self, board: &Board, changed: &BTreeSet<ItemId>) -> bool {
        let nets_before = self.used_nets();
        let gone: Vec<usize> = changed.iter().flat_map(|&id| self.scene.remove(id)).collect();
        let mut dirty_nets = self.forget(&gone);
        let items: Vec<_> =
            changed.iter().filter_map(|id| Some((*id, board.shared_items().get(id)?))).collect();
        let added = self.scene.add(board, &items);
        self.enrol(added.clone(), &mut dirty_nets);
        let verdicts = in_batches(added.clone(), 1, |numbers| self.judge(numbers, Search::Indexed));
        self.record(verdicts, &mut dirty_nets);
        dirty_nets.sort_unstable();
        dirty_nets.dedup();
        for net in dirty_nets {
            self.nets[net as usize].analyse(net, &self.scene, &self.slots);
        }
        let touched = || gone.iter().copied().chain(added.clone()).map(|number| &self.scene.objects[number]);
        if touched().any(|object| object.role == Role::Edge) {
            self.outline = edge::outline_violations(board, &self.scene);
        }
        if touched().any(|object| object.zone().is_some()) {
            self.zone_findings = zones::intersections(&self.zones, &self.scene.objects);
        }
        let may_be_named =
            |object: &Object| matches!(*object.item, Item::Footprint(_) | Item::Zone(_) | Item::Keepout(_));
        nets_before == self.used_nets()
            && !(self.scene.rulebook.custom.depends_on_place() && touched().any(may_be_named))
    }

    /// The nets that have copper, if there are custom rules, which can ask whether a net has a partner.
    fn used_nets(&self) -> Vec<usize> {
        if self.scene.rulebook.custom.is_empty() {
            return Vec::new();
        }
        (1..self.nets.len()).filter(|&net| !self.nets[net].members.is_empty()).collect()
    }

    /// Whether most of its objects are removed ones.
    pub(super) fn is_wasteful(&self) -> bool {
        self.removed > BATCH + self.scene.objects.len() / 2
    }

    /// Drops all that is known about removed objects, and returns the nets that they touched.
    fn forget(&mut self, gone: &[usize]) -> Vec<u32> {
        let Self { scene, nets, slots, .. } = self;
        let is_live = |number: u32| scene.is_live(number as usize);
        let objects = || gone.iter().map(|&number| &scene.objects[number]);
        self.removed += gone.len();
        self.zones.retain(|&number| scene.is_live(number));
        self.findings.retain(|finding| finding.objects.iter().all(|&number| scene.is_live(number)));
        let mut pending: BTreeSet<u32> =
            objects().filter(|object| object.conducts()).map(|object| object.net).collect();
        let mut dirty = Vec::new();
        while let Some(net) = pending.pop_first() {
            let copper = &mut nets[net as usize];
            for contact in copper.contacts.extract_if(.., |contact| !contact.objects.into_iter().all(is_live))
            {
                pending.extend(
                    contact
                        .objects
                        .map(|number| scene.objects[number as usize].net)
                        .into_iter()
                        .filter(|&other| other != net),
                );
            }
            copper.members.retain(|&number| is_live(number));
            for (slot, &number) in (0..).zip(&copper.members) {
                slots[number as usize] = slot;
            }
            dirty.push(net);
        }
        dirty
    }

    /// Makes the newest objects members of their nets.
    fn enrol(&mut self, added: Range<usize>, dirty_nets: &mut Vec<u32>) {
        self.nets.resize_with(self.scene.nets.count(), NetCopper::default);
        for number in added {
            let object = &self.scene.objects[number];
            let members = &mut self.nets[object.net as usize].members;
            self.slots.push(members.len() as u32);
            if object.role == Role::Whole && object.zone().is_some() {
                self.zones.push(number);
            }
            if object.conducts() {
                members.push(number as u32);
                dirty_nets.push(object.net);
            }
        }
    }

    fn record(&mut self, verdicts: Vec<Verdicts>, dirty_nets: &mut Vec<u32>) {
        for Verdicts { findings, contacts } in verdicts {
            self.findings.extend(findings);
            for contact in contacts {
                let nets = contact.objects.map(|number| self.scene.objects[number as usize].net);
                self.nets[nets[0] as usize].contacts.push(contact);
                if nets[0] != nets[1] {
                    self.nets[nets[1] as usize].contacts.push(contact);
                    dirty_nets.extend(nets);
                }
            }
        }
    }

    /// Judges every object and every pair of a scene that was not edited.
    fn judge_all(&self) -> Vec<Verdicts> {
        let Scene { objects, rulebook, .. } = &self.scene;
        let tree = self.scene.tree();
        let mut all = in_batches(0..tree.leaf_count(), Tree::LEAF_SIZE, |leaves| {
            let mut verdicts = Verdicts::default();
            for leaf in leaves {
                tree.pairs_of_leaf(leaf, |a, b| {
                    verdicts.judge_pair((a, &objects[a]), (b, &objects[b]), rulebook)
                });
            }
            verdicts
        });
        let mut of_single_objects = Verdicts::default();
        for subject in objects.iter().enumerate() {
            alone::judge(subject, rulebook, &mut of_single_objects.findings);
        }
        all.push(of_single_objects);
        all
    }

    /// Judges these objects, and each against all earlier ones.
    fn judge(&self, numbers: Range<usize>, search: Search) -> Verdicts {
        let scene = &self.scene;
        let mut verdicts = Verdicts::default();
        for number in numbers {
            let object = &scene.objects[number];
            alone::judge((number, object), &scene.rulebook, &mut verdicts.findings);
            let mut against = |other: usize| {
                verdicts.judge_pair((number, object), (other, &scene.objects[other]), &scene.rulebook)
            };
            match search {
                Search::Indexed => scene.around(number, |other| {
                    if other < number {
                        against(other);
                    }
                }),
                Search::Exhaustive => {
                    for other in 0..number {
                        if scene.objects[other].layers.meets(object.layers) {
                            against(other);
                        }
                    }
                }
            }
        }
        verdicts
    }

    /// False for an optional ring that nothing connects to.
    pub fn is_present(&self, number: usize) -> bool {
        let object = &self.scene.objects[number];
        !object.optional || self.nets[object.net as usize].absent.binary_search(&(number as u32)).is_err()
    }

    /// The objects of each connected piece of a net.
    pub fn islands(&self, net: u32) -> Vec<Vec<usize>> {
        self.nets[net as usize].islands(&self.scene, &self.slots)
    }

    pub(super) fn has_shorts(&self) -> bool {
        let net = |number: u32| self.scene.objects[number as usize].net;
        self.contacts().any(|contact| net(contact.objects[0]) != net(contact.objects[1]))
    }

    /// Shorts come twice.
    pub(super) fn contacts(&self) -> impl Iterator<Item = &Contact> {
        self.nets.iter().flat_map(|copper| &copper.contacts)
    }

    /// The claims on apertures and free pads, before they are settled.
    pub(super) fn claims(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.detail == Detail::Claim && self.stands(finding))
    }

    fn stands(&self, finding: &Finding) -> bool {
        finding.objects.iter().all(|&number| self.is_present(number))
            && !self.is_excused(finding, finding.objects.map(|number| &self.scene.objects[number]))
    }

    /// Whether a third object makes up for the fault: a track may meet the edge in a castellated hole,
    /// and turn as it likes inside a pad.
    pub(super) fn is_excused(&self, finding: &Finding, pair: [&Object; 2]) -> bool {
        let Some(track) = pair.into_iter().find(|object| object.role == Role::Track) else { return false };
        let is_at = |at: Point, layers: Layers, fits: fn(&Object) -> bool| {
            let mut found = false;
            self.scene.near(Rect::new(at, at), layers, |number| {
                let other = &self.scene.objects[number];
                found |= fits(other) && other.shape.touches(&Shape::circle(at, 0));
            });
            found
        };
        match finding.kind {
            ViolationType::CopperEdgeClearance => is_at(finding.at, Layers::ALL, |it| {
                it.role == Role::Hole && it.pad().is_some_and(|pad| pad.castellated)
            }),
            ViolationType::TrackAngle => is_at(finding.at, track.layers, |it| it.role == Role::Pad),
            _ => false,
        }
    }

    fn findings(&self) -> Vec<Finding> {
        let mut findings: Vec<Finding> =
            self.findings.iter().filter(|finding| self.stands(finding)).copied().collect();
        settle_claims(&mut findings, |number| &self.scene.objects[number]);
        let between_tracks =
            findings.iter().map(|finding| finding.objects.map(|number| &self.scene.objects[number]));
        let between_tracks =
            between_tracks.filter(|[a, b]| a.role == Role::Track && b.role == Role::Track && a.net != b.net);
        let mut crowded: Vec<u32> = between_tracks.flatten().map(|track| track.net).collect();
        crowded.sort_unstable();
        crowded.dedup();
        let routes = lengths::routes(&self.nets, &self.scene);
        findings.extend(lengths::judge(&self.nets, &self.scene, &routes));
        findings.extend(coupling::judge(&self.nets, &self.scene, &routes, &crowded));
        findings.extend(self.nets.iter().flat_map(|net| &net.findings).chain(&self.zone_findings));
        findings
    }

    pub(super) fn report(&self, board: &Board) -> Report {
        let rulebook = &self.scene.rulebook;
        let mut violations =
            describe::violations(&self.findings(), rulebook, |number| &self.scene.objects[number]);
        violations.extend(self.outline.iter().cloned());
        violations.extend(
            board.rules().flaws.iter().map(|flaw| describe::flaw(flaw, flaw.at, Vec::new(), board.rules())),
        );
        describe::settle(board, &mut violations);
        let unconnected =
            violations.split_off(violations.partition_point(|it| it.kind < ViolationType::UnconnectedItems));
        let mut unapplied = rulebook.custom.unapplied.clone();
        for (name, &severity) in
            board.rules().unchecked.iter().filter(|(_, severity)| **severity == Severity::Error)
        {
            let message = format!("the project makes {name} an error, and that type is not checked");
            unapplied.push(Unapplied { severity, custom: false, message });
        }
        Report { violations, unconnected, notes: board.source_notes().cloned().collect(), unapplied }
    }
}
