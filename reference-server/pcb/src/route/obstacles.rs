//! What is on the board already, as one gauge sees it.

use rustc_hash::FxHashMap;

use super::gauge::{Gauge, Piece};
use crate::board::{Item, Layer, Layers, Net, Pad, Track, Via};
use crate::drc::object::{Object, Origin, Role, SLACK};
use crate::drc::{Checker, ViolationType};
use crate::geometry::clip::Area;
use crate::geometry::{Core, Nm, Point, Rect, Shape, Tree};

/// Who may pass: a number for each net that is being routed, or one of these.
pub(super) type Owner = u16;
pub(super) const ANYONE: Owner = 0;
pub(super) const NOBODY: Owner = Owner::MAX;

/// KiCad measures curves as polygons that stray by up to this much.
const CURVE_ALLOWANCE: Nm = 6_000;

pub(super) struct Obstacle {
    pub shape: Shape,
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
    tree: Tree,
}

impl Obstacles {
    /// `owners` maps the scene's net numbers. Pours are left out, since they will be poured again.
    pub fn new(checker: &Checker, gauge: Gauge, owners: &FxHashMap<u32, Owner>) -> Self {
        let (board, scene) = (checker.board(), &checker.state.scene);
        let probes = |item: Item| {
            let mut objects = scene.propose(board, board.next_id(), item, &mut Vec::new());
            for probe in &mut objects {
                // It stands for copper of another net on any layer.
                probe.net = u32::MAX;
                probe.clearance = gauge.clearance;
                probe.layers = board.layers();
            }
            objects
        };
        let track = probes(Track::new(Point::ZERO, Point::ZERO, 0, Layer::FRONT, Net::default()).into());
        let via =
            probes(Via::new(Point::ZERO, gauge.via_diameter + 1, gauge.via_drill + 1, Net::default()).into());
        let fixed =
            scene.live().map(|(_, object)| object).filter(|object| !matches!(*object.item, Item::Zone(_)));
        let all: Vec<Obstacle> = fixed
            .flat_map(|object| {
                let reach = |probe: &Object| Some(distance(checker, probe, object)? + probe.shape.radius);
                let is_drawn = matches!(object.role, Role::Graphic | Role::Text) && object.net == 0;
                let to_own_via = match object.role {
                    // Solder would run down a via that touched a pad.
                    Role::Pad if !is_exposed_pad(object, gauge) => {
                        Some(gauge.via().copper + gauge.clearance.min(100_000))
                    }
                    Role::Hole => via.iter().filter(|probe| probe.role == Role::Hole).find_map(reach),
                    _ => None,
                };
                let whole = Obstacle {
                    shape: match object.origin() {
                        Origin::Text(text) => text.envelope(&object.placement()),
                        _ => object.shape.clone(),
                    },
                    layers: object.layers,
                    owner: owners.get(&object.net).copied().filter(|_| !is_drawn).unwrap_or(NOBODY),
                    to_track: track.iter().find_map(reach),
                    to_via: via.iter().filter_map(reach).max(),
                    to_any_via: to_own_via,
                };
                let owner =
                    |net| scene.nets.number(net).and_then(|it| owners.get(&it).copied()).unwrap_or(NOBODY);
                match tie_shares(object) {
                    none if none.is_empty() => vec![whole],
                    shares => shares
                        .into_iter()
                        .map(|(shape, net)| Obstacle { shape, owner: owner(net), ..whole })
                        .collect(),
                }
            })
            .filter(|obstacle| obstacle.to_track.or(obstacle.to_via).is_some())
            .flat_map(Obstacle::members)
            .collect();
        let reach = |it: &Obstacle| {
            it.shape.bounds().inflated(it.to_track.max(it.to_via).max(it.to_any_via).unwrap_or(0))
        };
        let tree =
            Tree::new(&all.iter().map(|obstacle| (reach(obstacle), obstacle.layers.0)).collect::<Vec<_>>());
        Self { all, tree }
    }

    pub fn near<'a>(&'a self, area: Rect, layers: Layers, mut visit: impl FnMut(&'a Obstacle)) {
        self.tree.each(area, layers.0, |index| visit(&self.all[index]));
    }

    /// Whether a via of this gauge could be larger by `growth` in radius.
    pub fn allow_via(&self, at: Point, growth: Nm, owner: Owner) -> bool {
        let (shape, mut clear) = (Shape::circle(at, growth), true);
        self.near(shape.bounds(), Layers::ALL, |obstacle| {
            let reach = obstacle.to_via.filter(|_| obstacle.owner != owner).max(obstacle.to_any_via);
            clear &= reach.is_none_or(|reach| shape.gap_below(&obstacle.shape, reach).is_none());
        });
        clear
    }

    /// Whether a track keeps its distance from all that is not its own.
    pub fn allow(&self, track: &Piece, owner: Owner) -> bool {
        let shape = Shape::segment(track.ends[0], track.ends[1], track.girth.copper);
        let mut clear = true;
        self.near(shape.bounds(), track.layers(), |obstacle| {
            let gap = obstacle.to_track.filter(|_| clear && obstacle.owner != owner);
            clear &= gap.is_none_or(|gap| shape.gap_below(&obstacle.shape, gap).is_none());
        });
        clear
    }
}

impl Obstacle {
    /// One obstacle for each simple shape.
    fn members(self) -> Vec<Self> {
        let mut members = Vec::new();
        self.shape.each_member(&mut |shape| members.push(Self { shape: shape.clone(), ..self }));
        members
    }
}

/// A large surface pad that the other pads of its part surround. Vias in it are usual, and may be
/// its only way out.
fn is_exposed_pad(object: &Object, gauge: Gauge) -> bool {
    let Some((pad, footprint)) = object.pad().zip(object.footprint()) else { return false };
    let is_large = pad.land.size.x.min(pad.land.size.y) >= 2 * gauge.via_diameter;
    let ring = || Rect::around(footprint.pads.iter().map(|it| it.at));
    pad.drill.is_none() && is_large && ring().inflated(-gauge.via_diameter).contains(pad.at)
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
            let (middle, home) = (Rect::new(place(pad), place(other)).center(), place(pad) - place(other));
            let (back, side) = (home.vec().unit() * far, home.vec().unit().perpendicular() * far);
            let half_plane = [side, side + back, back - side, -side].map(|corner| middle + corner.round());
            area = area.within(&Area::inside(&[half_plane.into()]));
        }
        Shape::union(area.islands().into_iter().map(|ring| Shape::polygon(ring, 0)).collect())
    };
    tied.iter().map(|pad| (share(pad), &pad.net)).collect()
}

/// The gap that the rules ask for, and a little more where KiCad is inexact.
fn distance(checker: &Checker, probe: &Object, object: &Object) -> Option<Nm> {
    let demand = checker.state.scene.rulebook.demands(probe, object).max_by_key(|demand| demand.distance);
    let distance = match (object.role, demand) {
        // A hole cuts a track even on a board that asks for no distance to it.
        (Role::Graphic | Role::Hole, None) if probe.role != Role::Hole => probe.clearance,
        (_, None) => return None,
        (Role::Keepout(_), _) => 4 * SLACK,
        (Role::Edge | Role::Hole, Some(it)) if it.kind != ViolationType::HoleNearHole => {
            it.distance.max(probe.clearance)
        }
        (_, Some(it)) => it.distance,
    };
    let is_exact = matches!(object.shape.core, Core::Segment(_) | Core::Quad(_));
    Some(distance.max(2 * SLACK) + if is_exact { 0 } else { CURVE_ALLOWANCE })
}
