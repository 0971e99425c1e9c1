//! What is on the board already, as one group of nets sees it.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::groups::Group;
use super::measure::PreparedShape;
use super::net_rules::NetRules;
use super::sizes::{Piece, Sizes};
use crate::board::{Item, Layers, Net, Pad};
use crate::drc::demand::Demand;
use crate::drc::object::{Object, Origin, Role, SLACK};
use crate::drc::scene::Scene;
use crate::drc::{Checker, ConstraintKind, ViolationType};
use crate::geometry::clip::Area;
use crate::geometry::{Core, Nm, Point, Rect, Shape, Tree, edges};

/// Who may pass: a number for each net that is being routed, or one of these.
pub(super) type Owner = u16;
pub(super) const ANYONE: Owner = 0;
pub(super) const NOBODY: Owner = Owner::MAX;

/// KiCad measures curves as polygons that stray by up to this much.
const CURVE_ALLOWANCE: Nm = 6_000;
/// The router's own measurements and coordinates stray by up to this much.
const ROUNDING: Nm = 8;

pub(super) struct Obstacle {
    pub outline: PreparedShape,
    pub layers: Layers,
    pub owner: Owner,
    /// The gap that it needs to the copper of another net's track.
    pub to_track: Option<Nm>,
    /// The distance that it needs to the centre of another net's via, and of any via.
    pub to_via: Option<Nm>,
    pub to_any_via: Option<Nm>,
}

pub(super) struct Obstacles {
    pub all: Vec<Obstacle>,
    /// The same, but with the sides of each polygon in its place. The tree is over these.
    pub parts: Vec<Obstacle>,
    tree: Tree,
}

impl Obstacles {
    /// `owners` maps the scene's net numbers. Pours are left out, since they will be poured again.
    /// New copper also keeps off the `avoided` pieces.
    pub fn new(checker: &Checker, group: &Group, owners: &FxHashMap<u32, Owner>, avoided: &[Piece]) -> Self {
        let objects = checker.state.scene.live().map(|(_, object)| object);
        let fixed = objects.filter(|object| !matches!(*object.item, Item::Zone(_)));
        let mut all: Vec<Obstacle> = fixed
            .flat_map(|object| obstacles_of(object, checker, group, owners))
            .filter(|obstacle| obstacle.to_track.or(obstacle.to_via).is_some())
            .flat_map(Obstacle::members)
            .collect();
        all.extend(avoided.iter().map(|piece| Obstacle {
            outline: PreparedShape::new(piece.shape()),
            layers: piece.layers(),
            owner: NOBODY,
            to_track: piece.layer.map(|_| SLACK),
            to_via: Some(group.sizes.via_diameter / 2),
            to_any_via: None,
        }));
        let reach = |it: &Obstacle| {
            it.outline.shape.bounds().inflated(it.to_track.max(it.to_via).max(it.to_any_via).unwrap_or(0))
        };
        let parts: Vec<Obstacle> = all.iter().flat_map(Obstacle::parts).collect();
        let tree =
            Tree::new(&parts.iter().map(|obstacle| (reach(obstacle), obstacle.layers.0)).collect::<Vec<_>>());
        Self { all, parts, tree }
    }

    pub fn near<'a>(&'a self, area: Rect, layers: Layers, mut visit: impl FnMut(&'a Obstacle)) {
        self.tree.each(area, layers.0, |index| visit(&self.parts[index]));
    }

    /// Whether a via of this group could be larger by `growth` in radius.
    pub fn allow_via(&self, at: Point, growth: Nm, owner: Owner) -> bool {
        let shape = Shape::circle(at, growth);
        let mut clear = true;
        self.near(shape.bounds(), Layers::ALL, |obstacle| {
            let reach = obstacle.to_via.filter(|_| obstacle.owner != owner).max(obstacle.to_any_via);
            clear &= reach.is_none_or(|reach| shape.gap_below(&obstacle.outline.shape, reach).is_none());
        });
        clear
    }

    /// Whether a track keeps its distance from all that is not its own.
    pub fn allow(&self, track: &Piece, owner: Owner) -> bool {
        let shape = track.shape();
        let mut clear = true;
        self.near(shape.bounds(), track.layers(), |obstacle| {
            let gap = obstacle.to_track.filter(|_| clear && obstacle.owner != owner);
            clear &= gap.is_none_or(|gap| shape.gap_below(&obstacle.outline.shape, gap).is_none());
        });
        clear
    }
}

fn obstacles_of(
    object: &Object,
    checker: &Checker,
    group: &Group,
    owners: &FxHashMap<u32, Owner>,
) -> Vec<Obstacle> {
    let scene = &checker.state.scene;
    let net = match object.role {
        Role::Aperture if object.net == 0 => only_net_under(object, scene),
        _ => object.net,
    };
    let mut whole = Obstacle {
        outline: PreparedShape::new(match object.origin() {
            Origin::Text(text) => text.envelope(&object.placement()),
            _ => object.shape.clone(),
        }),
        layers: object.layers,
        owner: owners.get(&net).copied().unwrap_or(NOBODY),
        to_track: None,
        to_via: None,
        to_any_via: None,
    };
    if object.role == Role::Pad && !is_exposed_pad(object, group.sizes) {
        // Solder would run down a via that touched a pad.
        whole.to_any_via = Some((group.sizes.via_diameter + 1) / 2 + group.sizes.clearance.min(100_000));
    }
    for rules in group.examples(object.net_name()) {
        whole.to_track = whole.to_track.max(distance(rules, &rules.track, object).map(|it| it.0));
        for probe in &rules.via {
            let Some((gap, holds_within_net)) = distance(rules, probe, object) else { continue };
            let reach = Some(gap + probe.shape.radius);
            whole.to_via = whole.to_via.max(reach);
            if holds_within_net {
                whole.to_any_via = whole.to_any_via.max(reach);
            }
        }
    }
    let shares = tie_shares(object);
    if shares.is_empty() {
        return vec![whole];
    }
    let owner = |net| scene.nets.number(net).and_then(|it| owners.get(&it).copied()).unwrap_or(NOBODY);
    shares.into_iter().map(|(shape, net)| Obstacle { owner: owner(net), ..whole.with_shape(shape) }).collect()
}

/// The net whose copper an opening in the solder mask bares, or 0 unless there is exactly one.
fn only_net_under(opening: &Object, scene: &Scene) -> u32 {
    let mut nets = BTreeSet::new();
    scene.near(opening.shape.bounds(), opening.layers, |number| {
        let other = &scene.objects[number];
        if other.role.is_copper() && other.shape.touches(&opening.shape) {
            nets.insert(other.net);
        }
    });
    if nets.len() == 1 { nets.pop_first().unwrap_or(0) } else { 0 }
}

impl Obstacle {
    /// One obstacle for each simple shape.
    fn members(self) -> Vec<Self> {
        let mut members = Vec::new();
        self.outline.shape.each_member(&mut |shape| members.push(self.with_shape(shape.clone())));
        members
    }

    fn parts(&self) -> Vec<Self> {
        let shape = &self.outline.shape;
        let Core::Polygon(polygon) = &shape.core else { return vec![self.with_shape(shape.clone())] };
        edges(polygon.points()).map(|[a, b]| self.with_shape(Shape::segment(a, b, shape.radius))).collect()
    }

    fn with_shape(&self, shape: Shape) -> Self {
        Self { outline: PreparedShape::new(shape), ..*self }
    }
}

/// A large surface pad that the other pads of its part surround. Vias in it are usual, and may be
/// its only way out.
fn is_exposed_pad(object: &Object, sizes: Sizes) -> bool {
    let Some((pad, footprint)) = object.pad().zip(object.footprint()) else { return false };
    let is_large = pad.land.size.x.min(pad.land.size.y) >= 2 * sizes.via_diameter;
    let ring = || Rect::around(footprint.pads.iter().map(|it| it.at));
    pad.drill.is_none() && is_large && ring().inflated(-sizes.via_diameter).contains(pad.at)
}

/// The copper that joins a net tie's pads, divided so that each net has what is nearest to its pad.
/// As one obstacle, it would keep every track off those pads.
fn tie_shares(object: &Object) -> Vec<(Shape, &Net)> {
    let Some(footprint) = object.footprint().filter(|_| object.role == Role::Graphic) else {
        return Vec::new();
    };
    let place = |pad: &Pad| footprint.placement.to_board(pad.at);
    let tied: Vec<&Pad> =
        footprint.net_ties.iter().flatten().filter_map(|number| footprint.pad(number)).collect();
    let far = 2.0
        * Rect::around(tied.iter().map(|pad| place(pad))).union(object.shape.bounds()).size().vec().length();
    let share = |pad: &Pad| {
        let mut area = Area::default();
        area.cover(&object.shape, 0);
        for other in tied.iter().filter(|other| other.at != pad.at) {
            let middle = Rect::new(place(pad), place(other)).center();
            let back = (place(pad) - place(other)).vec().unit() * far;
            let side = back.perpendicular();
            let half_plane = [side, side + back, back - side, -side].map(|corner| middle + corner.round());
            area = area.within(&Area::inside(&[half_plane.into()]));
        }
        Shape::union(area.islands().into_iter().map(|ring| Shape::polygon(ring, 0)).collect())
    };
    tied.iter().map(|pad| (share(pad), &pad.net)).collect()
}

/// The gap that the rules ask for, and a little more where KiCad is inexact, and whether copper of
/// the object's own net needs it too.
fn distance(rules: &NetRules, probe: &Object, object: &Object) -> Option<(Nm, bool)> {
    let rulebook = &rules.rulebook;
    let strictest = |probe: &Object| rulebook.demands(probe, object).max_by_key(|demand| demand.distance);
    let demand = if rulebook.custom.depends_on_place() {
        // A rule for an area may hold for copper on the object, or only for copper beside it.
        let beside = rulebook.custom.largest(ConstraintKind::Clearance);
        let bounds = object.shape.bounds();
        let probes = [0, beside]
            .map(|radius| Object { shape: Shape::polygon(bounds.corners(), radius), ..probe.clone() });
        probes.iter().filter_map(strictest).max_by_key(|demand| demand.distance)
    } else {
        strictest(probe)
    };
    let distance = match (object.role, demand) {
        // A hole cuts a track even on a board that asks for no distance to it.
        (Role::Graphic | Role::Hole, None) if probe.role != Role::Hole => rules.sizes.clearance,
        (role, None) if role.is_copper() && role != Role::Graphic && probe.role != Role::Hole => 0,
        (_, None) => return None,
        (Role::Keepout(_), _) => 4 * SLACK,
        (Role::Edge | Role::Hole, Some(it)) if it.kind != ViolationType::HoleNearHole => {
            it.distance.max(rules.sizes.clearance)
        }
        (_, Some(it)) => it.distance,
    };
    let holds_within_net = (object.role == Role::Hole && probe.role == Role::Hole)
        || rulebook.demands(probe, object).any(Demand::is_physical);
    let is_exact = matches!(object.shape.core, Core::Segment(_) | Core::Quad(_));
    // Parts are often drawn so that a track fits exactly, and a node lies only nearly where it should.
    let is_lenient = demand.is_some_and(|it| it.kind == ViolationType::Clearance)
        && rulebook.demands(probe, object).all(|it| it.least_gap() <= distance - SLACK);
    let allowance = match (is_exact, is_lenient) {
        (false, _) => CURVE_ALLOWANCE,
        (true, true) => -SLACK / 4,
        (true, false) => ROUNDING,
    };
    Some((distance.max(2 * SLACK) + allowance, holds_within_net))
}
