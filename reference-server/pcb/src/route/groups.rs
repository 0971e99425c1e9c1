//! Nets that are alike to the rules form a group, and share a lattice.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::net_rules::{NetRules, second};
use super::sizes::{CrossSection, Piece, Sizes};
use crate::board::Net;
use crate::drc::ConstraintKind;
use crate::drc::object::{Object, Role};
use crate::geometry::{Nm, Shape};

/// The rarest kinds of net beyond this many share one group, under the strictest of their rules.
const MAX_GROUPS: usize = 10;
/// Among three nets there is one that is neither a given net nor its partner.
const EXAMPLES: usize = 3;
/// Copper of two nets keeps this far apart even where no rule asks for it.
const LEAST_GAP: Nm = 1_000;

#[derive(Debug)]
pub(super) struct Group {
    pub sizes: Sizes,
    /// A few examples of each kind of net in it.
    kinds: Vec<Vec<NetRules>>,
}

impl Group {
    /// For each kind of net in the group, one that is a stranger to `other` if there is such a one.
    pub fn examples<'a>(&'a self, other: Option<&'a Net>) -> impl Iterator<Item = &'a NetRules> {
        let closeness = move |rules: &&NetRules| {
            other.map(|other| (rules.net == *other, rules.net.is_paired_with(other)))
        };
        self.kinds.iter().filter_map(move |examples| examples.iter().min_by_key(closeness))
    }
}

/// The gaps between new copper of one group and that of another net in some group.
#[derive(Clone, Copy, Debug, Default)]
struct Gaps {
    /// By whether the first is a via, and whether the second is.
    copper: [[Nm; 2]; 2],
    /// From the first's hole to the second's copper.
    hole: Nm,
    holes: Nm,
}

#[derive(Debug)]
pub(super) struct Groups {
    /// The most used comes first.
    pub all: Vec<Group>,
    /// By net, the number of its group.
    pub of_net: Vec<usize>,
    gaps: Vec<Vec<Gaps>>,
    has_local_clearances: bool,
}

impl Groups {
    pub fn new(nets: &[NetRules]) -> Self {
        let mut by_key: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (net, rules) in nets.iter().enumerate() {
            by_key.entry(rules.key()).or_default().push(net);
        }
        let mut kinds: Vec<Vec<usize>> = by_key.into_values().collect();
        kinds.sort_by_key(|members| Reverse(members.len()));
        let mut all: Vec<Group> = Vec::new();
        let mut of_net = vec![0; nets.len()];
        for (kind, members) in kinds.iter().enumerate() {
            let sizes = nets[members[0]].sizes;
            if kind < MAX_GROUPS {
                all.push(Group { sizes, kinds: Vec::new() });
            }
            let number = all.len() - 1;
            all[number].sizes = all[number].sizes.largest(sizes);
            all[number].kinds.push(members.iter().take(EXAMPLES).map(|&net| nets[net].clone()).collect());
            for &net in members {
                of_net[net] = number;
            }
        }
        let gaps = all.iter().map(|first| all.iter().map(|second| gaps(first, second)).collect()).collect();
        let has_local_clearances =
            nets.first().is_some_and(|it| it.varies_by_place(ConstraintKind::Clearance));
        Self { all, of_net, gaps, has_local_clearances }
    }

    /// From the centre of one track of the most used group to that of the next.
    pub fn track_spacing(&self) -> Nm {
        self.all.first().map_or(0, |group| group.sizes.width + 1 + self.gaps[0][0].copper[0][0])
    }

    /// The least distance between the centre lines of new copper of two nets. `local` is the larger
    /// of their [local clearances](Self::local_clearance).
    pub fn apart(&self, a: CrossSection, b: CrossSection, local: Nm) -> Nm {
        let hole_to_copper = |a: CrossSection, b: CrossSection| {
            a.hole.map_or(0, |hole| hole + self.gaps[a.group][b.group].hole + b.copper)
        };
        let gap =
            self.gaps[a.group][b.group].copper[usize::from(a.hole.is_some())][usize::from(b.hole.is_some())];
        (a.copper + b.copper + gap.max(local))
            .max(hole_to_copper(a, b))
            .max(hole_to_copper(b, a))
            .max(self.holes_apart(a, b))
    }

    /// The same for one net, whose copper may touch.
    pub fn holes_apart(&self, a: CrossSection, b: CrossSection) -> Nm {
        a.hole.zip(b.hole).map_or(0, |(first, second)| first + second + self.gaps[a.group][b.group].holes)
    }

    /// The clearance that a custom rule asks of a piece because of where it is, if that is more than
    /// elsewhere, and else 0.
    pub fn local_clearance(&self, piece: &Piece) -> Nm {
        if !self.has_local_clearances {
            return 0;
        }
        let is_via = usize::from(piece.layer.is_none());
        let shape = piece.shape();
        let mut local = 0;
        for own in self.all[piece.section.group].examples(None) {
            let probe = if piece.layer.is_none() { &own.via[0] } else { &own.track };
            let probe = moved(probe, piece, &shape);
            for (group, gaps) in self.all.iter().zip(&self.gaps[piece.section.group]) {
                for other in group.examples(Some(&own.net)) {
                    let asked = own.rulebook.distance(&probe, &second(&moved(&other.track, piece, &shape)));
                    local = local.max(asked.filter(|&asked| asked > gaps.copper[is_via][0]).unwrap_or(0));
                }
            }
        }
        local
    }
}

fn moved(probe: &Object, piece: &Piece, shape: &Shape) -> Object {
    Object { shape: shape.clone(), layers: piece.layers() & probe.layers, ..probe.clone() }
}

fn gaps(first: &Group, other: &Group) -> Gaps {
    let mut gaps = Gaps { copper: [[LEAST_GAP; 2]; 2], hole: 0, holes: LEAST_GAP };
    for own in first.examples(None) {
        let others = other.examples(Some(&own.net)).flat_map(|it| it.via.iter().chain([&it.track]));
        for b in others.map(second) {
            for a in own.via.iter().chain([&own.track]) {
                let gap = match (a.role, b.role) {
                    (Role::Hole, Role::Hole) => &mut gaps.holes,
                    (Role::Hole, _) => &mut gaps.hole,
                    (_, Role::Hole) => continue,
                    _ => &mut gaps.copper[usize::from(a.role == Role::Via)][usize::from(b.role == Role::Via)],
                };
                *gap = own.rulebook.distance(a, &b).unwrap_or(0).max(*gap);
            }
        }
    }
    gaps
}
