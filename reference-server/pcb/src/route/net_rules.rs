//! What the net classes, the board's minimums and the custom rules ask of one net's new copper.
//!
//! The rulebook answers questions about objects, so each net has probes: a track and a via that are
//! on no board, and are moved to wherever the question is.

use super::sizes::Sizes;
use crate::board::{Item, ItemId, Layer, Layers, Net, Rules, Track, Via};
use crate::drc::custom::Question;
use crate::drc::object::{Object, Role};
use crate::drc::rulebook::Rulebook;
use crate::drc::{Checker, Constraint, ConstraintKind};
use crate::geometry::{MAX_COORDINATE, Nm, Point, Shape};

/// No track or ring is made narrower than this, even on a board that sets no minimum.
const THINNEST: Nm = 100_000;
const SMALLEST_DRILL: Nm = 200_000;
/// Outside every area that a rule could name.
const FAR_AWAY: Point = Point::new(-MAX_COORDINATE, -MAX_COORDINATE);
/// The width and gap that KiCad gives the pairs of a class whose designer has set none.
const UNSET_PAIR: [Nm; 2] = [200_000, 250_000];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Widths {
    pub full: Nm,
    /// The narrowest that a track may be where it leaves a pad.
    pub least: Nm,
}

#[derive(Clone, Debug)]
pub(super) struct NetRules {
    pub net: Net,
    pub sizes: Sizes,
    pub rulebook: Rulebook,
    /// The width where no rule prefers another.
    class_width: Nm,
    /// The probes are on all layers, and have an id and a net number that nothing on the board has.
    pub track: Object,
    pub via: Vec<Object>,
}

impl NetRules {
    /// A net that is `coupled` with its partner has the width of its class's pairs.
    pub fn new(checker: &Checker, net: &Net, coupled: bool) -> Self {
        let rulebook = checker.state.scene.rulebook.clone();
        let class = rulebook.rules.class_of(net);
        let or = |size: Nm, fallback: Nm| if size > 0 { size } else { fallback };
        let mut sizes = Sizes {
            width: or(class.track_width, THINNEST),
            clearance: class.clearance.max(rulebook.rules.min_clearance),
            via_diameter: class.via_diameter,
            via_drill: or(class.via_drill, 300_000),
        };
        if coupled {
            sizes.width = pair_width(&rulebook.rules, net).unwrap_or(sizes.width);
        }
        let track = Track::new(FAR_AWAY, FAR_AWAY, sizes.width, Layer::FRONT, net.clone());
        let track = probes(checker, track.into()).swap_remove(0);
        let via = via_probes(checker, net, sizes);
        let mut rules = Self { net: net.clone(), sizes, class_width: sizes.width, rulebook, track, via };
        rules.sizes.width = rules.width_limits(Layer::FRONT, &rules.track.shape).choose(sizes.width);
        let drill = rules.via_limits(ConstraintKind::HoleSize).choose(sizes.via_drill);
        let diameter = rules.via_limits(ConstraintKind::ViaDiameter).choose(sizes.via_diameter);
        let ring = rules.via_limits(ConstraintKind::AnnularWidth).min.unwrap_or(0);
        rules.with_via(checker, diameter.max(drill + 2 * ring), drill)
    }

    /// With the smallest via that the rules allow and that can still be made.
    pub fn with_smallest_via(&self, checker: &Checker) -> Self {
        let least = |kind| self.via_limits(kind).min.unwrap_or(0);
        let drill = least(ConstraintKind::HoleSize).max(SMALLEST_DRILL).min(self.sizes.via_drill);
        let ring = least(ConstraintKind::AnnularWidth).max(THINNEST);
        let diameter = least(ConstraintKind::ViaDiameter).max(drill + 2 * ring);
        self.clone().with_via(checker, diameter.min(self.sizes.via_diameter), drill)
    }

    fn with_via(mut self, checker: &Checker, diameter: Nm, drill: Nm) -> Self {
        self.sizes.via_diameter = diameter;
        self.sizes.via_drill = drill;
        self.via = via_probes(checker, &self.net, self.sizes);
        self
    }

    /// Nets with equal keys are alike to every rule.
    pub fn key(&self) -> impl Ord + Clone + use<> {
        let custom = &self.rulebook.custom;
        let class = (!custom.is_empty()).then(|| self.rulebook.rules.class_names(&self.net).to_owned());
        (self.sizes, class, custom.answers_for(&self.track))
    }

    /// Whether a custom rule of this kind may ask one thing here and another there.
    pub fn varies_by_place(&self, kind: ConstraintKind) -> bool {
        self.rulebook.custom.has(kind) && self.rulebook.custom.depends_on_place()
    }

    pub fn track_probe(&self, layers: Layers, shape: &Shape) -> Object {
        Object { layers, shape: shape.clone(), ..self.track.clone() }
    }

    fn width_limits(&self, layer: Layer, shape: &Shape) -> Constraint {
        if self.rulebook.custom.has(ConstraintKind::TrackWidth) {
            self.rulebook.size(ConstraintKind::TrackWidth, &self.track_probe(layer.into(), shape))
        } else {
            Constraint::at_least(self.rulebook.rules.min_track_width)
        }
    }

    fn via_limits(&self, kind: ConstraintKind) -> Constraint {
        self.via.last().map(|hole| self.rulebook.size(kind, hole)).unwrap_or_default()
    }

    /// The widths of a track that has this shape, or `None` if a rule disallows it.
    pub fn widths(&self, layer: Layer, shape: &Shape) -> Option<Widths> {
        if self.rulebook.custom.has(ConstraintKind::Disallow)
            && self.rulebook.disallows(&self.track_probe(layer.into(), shape))
        {
            return None;
        }
        let limits = self.width_limits(layer, shape);
        let full = limits.choose(self.class_width);
        Some(Widths { full, least: limits.min.unwrap_or(0).max(THINNEST).min(full) })
    }

    /// Widths that suit every track from this point to one within `reach`.
    pub fn widths_near(&self, layer: Layer, at: Point, reach: Nm) -> Option<Widths> {
        let here = self.widths(layer, &Shape::circle(at, 0))?;
        let around = self.widths(layer, &Shape::circle(at, reach + here.full / 2))?;
        Some(Widths { full: here.full.max(around.full), least: here.least.max(around.least) })
    }

    /// Whether the rules that depend on a place allow a track of this shape and width.
    pub fn admits_track(&self, layer: Layer, shape: &Shape, width: Nm) -> bool {
        let is_banned = self.varies_by_place(ConstraintKind::Disallow) && self.widths(layer, shape).is_none();
        let is_missized = self.varies_by_place(ConstraintKind::TrackWidth)
            && self.width_limits(layer, shape).broken_by(width).is_some();
        !is_banned && !is_missized
    }

    /// Whether the custom rules allow a via of these sizes here.
    pub fn admits_via(&self, checker: &Checker, at: Point) -> bool {
        let Sizes { via_diameter, via_drill, .. } = self.sizes;
        let objects = probes(checker, Via::new(at, via_diameter, via_drill, self.net.clone()).into());
        let sizes = [
            (ConstraintKind::ViaDiameter, via_diameter),
            (ConstraintKind::HoleSize, via_drill),
            (ConstraintKind::AnnularWidth, (via_diameter - via_drill) / 2),
        ];
        objects.iter().all(|object| {
            let fits = |&(kind, size)| self.rulebook.size(kind, object).broken_by(size).is_none();
            !self.rulebook.disallows(object) && (object.role != Role::Hole || sizes.iter().all(fits))
        })
    }

    /// The most vias that a custom rule allows the net.
    pub fn max_vias(&self) -> Option<i64> {
        let question = Question::new(ConstraintKind::ViaCount, &self.track);
        self.rulebook.custom.apply(question, Constraint::default()).max
    }

    /// The gap that its tracks should have to those of its partner in a differential pair.
    pub fn pair_gap(&self, partner: &Self, layer: Layer) -> Nm {
        let own = self.track_probe(layer.into(), &self.track.shape);
        let other = second(&partner.track_probe(layer.into(), &self.track.shape));
        let wanted =
            self.rulebook.size(ConstraintKind::PairGap, &own).choose(self.rulebook.rules.pair_gap(&self.net));
        wanted.max(self.rulebook.distance(&own, &other).unwrap_or(0)).max(1_000)
    }
}

/// Names such as `MOTOR+` and `MOTOR-` make a pair too, so a width for pairs counts only if someone
/// has set it, and if it is not far below the class's own.
fn pair_width(rules: &Rules, net: &Net) -> Option<Nm> {
    let width = rules.of_class(&rules.pair_widths, net)?;
    let is_set = [width, rules.pair_gap(net)] != UNSET_PAIR;
    (is_set && width > 0 && 2 * width >= rules.class_of(net).track_width).then_some(width)
}

fn via_probes(checker: &Checker, net: &Net, sizes: Sizes) -> Vec<Object> {
    // Radii are rounded up.
    probes(checker, Via::new(FAR_AWAY, sizes.via_diameter + 1, sizes.via_drill + 1, net.clone()).into())
}

fn probes(checker: &Checker, item: Item) -> Vec<Object> {
    let board = checker.board();
    let mut objects = checker.state.scene.propose(board, ItemId(u32::MAX), item, &mut Vec::new());
    for probe in &mut objects {
        probe.net = u32::MAX;
        probe.layers = board.layers();
    }
    objects
}

/// A probe as another item, of another net, than the probe that it is measured against.
pub(super) fn second(probe: &Object) -> Object {
    Object { net: probe.net - 1, id: ItemId(probe.id.0 - 1), ..probe.clone() }
}
