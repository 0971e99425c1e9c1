//! A route along points that the caller chooses.

use super::net_rules::NetRules;
use super::sizes::Sizes;
use crate::board::{Edit, EditError, Item, Layer, Layers, Net, Track, Via};
use crate::drc::{Checker, Violation};
use crate::geometry::{MAX_COORDINATE, Point};

/// A point to pass through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Waypoint {
    pub at: Point,
    /// The layer to go on with. If it is another, a via is put here.
    pub layer: Option<Layer>,
}

/// A route from one pad to another, each named `REF.PAD`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Path {
    pub from: String,
    pub to: String,
    /// The layer to start on. By default it is the first that the pad is on, or for a route that
    /// names no layer, the first that both pads are on.
    pub layer: Option<Layer>,
    pub waypoints: Vec<Waypoint>,
}

/// Why a route was not laid.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    #[error("the board has no pad {0:?}")]
    NoSuchPad(String),
    #[error("{from} and {to} are not on one net")]
    DifferentNets { from: String, to: String },
    #[error("{pad} is not on {layer}; change layers at a waypoint")]
    WrongLayer { pad: String, layer: Layer },
    #[error(transparent)]
    Invalid(#[from] EditError),
    #[error("the route would break the rules: {}", .0.iter().map(|it| it.message.as_str()).collect::<Vec<_>>().join("; "))]
    Violations(Vec<Violation>),
}

/// The corner of the way that runs along an axis first and at 45 degrees after.
pub(super) fn elbow(from: Point, to: Point) -> Point {
    let Point { x, y } = to - from;
    let diagonal = x.abs().min(y.abs());
    to - Point::new(x.signum(), y.signum()) * diagonal
}

impl Path {
    /// The tracks and vias of the route, with the sizes of its net class, whether or not they are
    /// legal. Each leg takes whichever of its two elbows breaks fewer rules.
    pub fn copper(&self, checker: &Checker) -> Result<Vec<Item>, Refusal> {
        let board = checker.board();
        let pad = |name: &String| board.pad(name).ok_or_else(|| Refusal::NoSuchPad(name.clone()));
        let (first, mut at) = pad(&self.from)?;
        let (last, goal) = pad(&self.to)?;
        if first.net != last.net || first.net.is_none() {
            return Err(Refusal::DifferentNets { from: self.from.clone(), to: self.to.clone() });
        }
        let stays = self.waypoints.iter().all(|waypoint| waypoint.layer.is_none());
        let shared = (first.layers & if stays { last.layers } else { Layers::ALL })
            .iter()
            .chain(first.layers.iter())
            .next();
        let mut layer = self.layer.or(shared).unwrap_or_default();
        let check_layer = |name: &String, layers: Layers, layer| {
            if layers.contains(layer) {
                Ok(())
            } else {
                Err(Refusal::WrongLayer { pad: name.clone(), layer })
            }
        };
        check_layer(&self.from, first.layers, layer)?;
        let net = &first.net;
        let sizes = NetRules::new(checker, net, false).sizes;
        let mut items = Vec::new();
        for waypoint in self.waypoints.iter().chain([&Waypoint { at: goal, layer: None }]) {
            let next_layer = waypoint.layer.unwrap_or(layer);
            let width = sizes.width.min(MAX_COORDINATE);
            board.admits(&Track::new(waypoint.at, waypoint.at, width, next_layer, net.clone()).into())?;
            items.extend(leg(checker, [at, waypoint.at], layer, net, sizes)?);
            if next_layer != layer {
                items.push(Via::new(waypoint.at, sizes.via_diameter, sizes.via_drill, net.clone()).into());
            }
            (at, layer) = (waypoint.at, next_layer);
        }
        check_layer(&self.to, last.layers, layer)?;
        Ok(items)
    }

    /// The edit that lays the route, unless that would cause an error. Pours are no obstacle:
    /// refill the [stale zones](Checker::stale_zones) afterwards.
    pub fn plan(&self, checker: &Checker) -> Result<Edit, Refusal> {
        let items = self.copper(checker)?;
        match errors(checker, &items)? {
            none if none.is_empty() => Ok(items.into_iter().map(Edit::Add).collect()),
            violations => Err(Refusal::Violations(violations)),
        }
    }

    /// Lays the route whole or not at all, pours again the zones that it cuts, and returns the edit
    /// that undoes both.
    pub fn lay(&self, checker: &mut Checker) -> Result<Edit, Refusal> {
        let unlay = checker.apply(self.plan(checker)?)?;
        Ok(Edit::Batch(vec![checker.refill(&checker.stale_zones())?, unlay]))
    }
}

fn leg(
    checker: &Checker,
    [from, to]: [Point; 2],
    layer: Layer,
    net: &Net,
    sizes: Sizes,
) -> Result<Vec<Item>, EditError> {
    let [straight_first, diagonal_first] = [elbow(from, to), elbow(to, from)].map(|bend| {
        let segments = [[from, bend], [bend, to]].into_iter().filter(|[a, b]| a != b);
        segments.map(|[a, b]| Track::new(a, b, sizes.width, layer, net.clone()).into()).collect::<Vec<Item>>()
    });
    let is_better = errors(checker, &diagonal_first)?.len() < errors(checker, &straight_first)?.len();
    Ok(if is_better { diagonal_first } else { straight_first })
}

/// What the items would break, leaving aside warnings and the pours that can give way.
fn errors(checker: &Checker, items: &[Item]) -> Result<Vec<Violation>, EditError> {
    let mut violations = checker.conflicts(items)?;
    violations.retain(|it| it.is_severe() && !it.involves_pour(checker.board()));
    Ok(violations)
}
