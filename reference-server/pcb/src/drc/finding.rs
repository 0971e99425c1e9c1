//! Violations before they are put into words.

use std::collections::BTreeMap;

use super::custom::{Constraint, RuleNumber};
use super::object::Object;
use super::{ViolationType, mask};
use crate::geometry::{Nm, Point};

/// An object and its number.
pub(super) type Numbered<'a> = (usize, &'a Object);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Detail {
    /// Copper of two nets touches, where this clearance is required.
    Short(Nm),
    /// What was measured, and the limit that it breaks.
    Length(Nm, Nm),
    /// The same for a count or an angle.
    Number(i64, i64),
    /// The second object lies under the first, which any one net may have to itself.
    Claim,
    /// The first object was claimed by this other one.
    Rival(usize),
    /// The place of the fault among its footprint's flaws.
    Flaw(usize),
    None,
}

/// With one subject, both numbers are the same.
#[derive(Clone, Copy, Debug)]
pub(super) struct Finding {
    pub kind: ViolationType,
    pub objects: [usize; 2],
    pub at: Point,
    pub detail: Detail,
    pub rule: Option<RuleNumber>,
}

impl Finding {
    pub fn new(kind: ViolationType, objects: [usize; 2], at: Point) -> Self {
        Self { kind, objects, at, detail: Detail::None, rule: None }
    }

    pub fn alone(kind: ViolationType, (number, object): Numbered) -> Self {
        Self::new(kind, [number; 2], object.anchor())
    }

    /// This finding with its figures, if the length breaks the constraint.
    pub fn if_length_breaks(self, constraint: Constraint, length: Nm) -> Option<Self> {
        let limit = constraint.broken_by(length)?;
        Some(Self { detail: Detail::Length(length, limit), rule: constraint.rule, ..self })
    }

    /// The same for a count or an angle.
    pub fn if_number_breaks(self, constraint: Constraint, number: i64) -> Option<Self> {
        let limit = constraint.broken_by(number)?;
        Some(Self { detail: Detail::Number(number, limit), rule: constraint.rule, ..self })
    }

    pub fn is_short(&self) -> bool {
        matches!(self.detail, Detail::Short(_))
            || matches!(self.kind, ViolationType::ShortingItems | ViolationType::TracksCrossing)
    }
}

/// Replaces the claims among the findings: the first net to claim an aperture or a free pad has it,
/// and any other is at fault. As in KiCad, each piece of the first net that comes before a rival is named.
pub(super) fn settle_claims<'a>(findings: &mut Vec<Finding>, object: impl Fn(usize) -> &'a Object) {
    let mut claims: BTreeMap<_, Vec<Finding>> = BTreeMap::new();
    for claim in findings.extract_if(.., |finding| finding.detail == Detail::Claim) {
        let [claimed, claimant] = claim.objects.map(&object);
        let side = (claimed.layers & claimant.layers).first();
        claims.entry((claim.kind, claimed.key(), side)).or_default().push(claim);
    }
    for mut rivals in claims.into_values() {
        rivals.sort_by_cached_key(|claim| mask::order(object(claim.objects[1])));
        rivals.dedup_by_key(|claim| object(claim.objects[1]).key());
        let first = object(rivals[0].objects[1]);
        let may_share = |other: &Object| {
            other.is_sibling_of(first)
                || other.is_same_pad_as(first)
                || (first.has_net() && other.has_net() && first.net == other.net)
        };
        let mut unnamed = Vec::new();
        for &claim in &rivals {
            if may_share(object(claim.objects[1])) {
                unnamed.push(claim.objects[1]);
                continue;
            }
            if unnamed.is_empty() {
                unnamed.push(rivals[0].objects[1]);
            }
            findings
                .extend(unnamed.drain(..).map(|winner| Finding { detail: Detail::Rival(winner), ..claim }));
        }
    }
}
