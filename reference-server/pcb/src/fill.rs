//! Pouring zones.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use rayon::prelude::*;

use crate::board::{Board, Edit, EditError, Fill, ItemId, Layer, Pad, PadConnection, PadForm, Zone};
use crate::drc::object::{Object, Origin, Role, SLACK};
use crate::drc::{Checker, ItemKind, ViolationType};
use crate::geometry::clip::{Area, CURVE_ERROR};
use crate::geometry::{Nm, Point, Rect, Shape, Tree, signed_area};
use crate::kicad::Version;

/// What is poured on a layer where no island touches its net.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Untouched {
    Empty,
    /// The largest island, for the router to join.
    Largest,
}

impl Checker {
    /// The zones that were never filled, or whose copper breaks a rule.
    pub fn stale_zones(&self) -> Vec<ItemId> {
        let report = self.report();
        let too_close =
            report.violations.iter().filter(|violation| violation.kind != ViolationType::InvalidOutline);
        let named: BTreeSet<ItemId> = too_close
            .flat_map(|it| &it.subjects)
            .filter(|it| it.kind == ItemKind::Zone)
            .map(|it| it.item)
            .collect();
        let stale = self.board().zones().filter(|(id, zone)| zone.fills.is_empty() || named.contains(id));
        stale.map(|(id, _)| id).collect()
    }

    /// Pours these zones afresh, higher priorities first, and returns the edit that undoes that.
    /// The same board always gets the same fills. Ids that are not zones are passed over.
    pub fn refill(&mut self, zones: &[ItemId]) -> Result<Edit, EditError> {
        self.pour(zones, Untouched::Empty)
    }

    pub(crate) fn pour(&mut self, zones: &[ItemId], untouched: Untouched) -> Result<Edit, EditError> {
        let chosen = self.board().zones().filter(|(id, _)| zones.contains(id));
        let mut chosen: Vec<(ItemId, Zone)> =
            chosen.map(|(id, zone)| (id, Zone { fills: Vec::new(), ..zone.clone() })).collect();
        chosen.sort_by_key(|(id, zone)| (Reverse(zone.priority), *id));
        let undo =
            self.apply(chosen.iter().map(|(id, zone)| Edit::Put(*id, zone.clone().into())).collect())?;
        let board_area = Area::inside(&self.board().outline());
        for (id, mut zone) in chosen {
            let layers: Vec<Layer> = (zone.layers & self.board().layers()).iter().collect();
            zone.fills = layers
                .par_iter()
                .flat_map_iter(|&layer| Pour::new(self, id, &zone, layer).fills(&board_area, untouched))
                .collect();
            self.apply(Edit::Put(id, zone.into()))?;
        }
        Ok(undo)
    }

    /// Pours every zone afresh, and returns the edit that undoes that.
    pub fn refill_all(&mut self) -> Result<Edit, EditError> {
        self.refill(&self.board().zones().map(|(id, _)| id).collect::<Vec<_>>())
    }
}

/// One zone on one layer.
struct Pour<'a> {
    board: &'a Board,
    zone: &'a Zone,
    layer: Layer,
    /// Where other nets, holes, edges and keepouts allow no copper.
    forbidden: Area,
    /// The gaps round the zone's own pads.
    reliefs: Area,
    /// The objects of its own net.
    own: Vec<&'a Object>,
}

impl<'a> Pour<'a> {
    fn new(checker: &'a Checker, id: ItemId, zone: &'a Zone, layer: Layer) -> Self {
        let (board, scene) = (checker.board(), &checker.state.scene);
        let mut pour = Self {
            board,
            zone,
            layer,
            forbidden: Area::default(),
            reliefs: Area::default(),
            own: Vec::new(),
        };
        let points = Rect::around(zone.outline.iter().flatten().copied()).corners().into();
        let whole = Zone { fills: vec![Fill { layer, points, stroke: 0 }], ..zone.clone() };
        for probe in scene.propose(board, id, whole.into(), &mut Vec::new()) {
            let mut near = Vec::new();
            scene.near(scene.reach(&probe).inflated(zone.thermal_gap), layer.into(), |number| {
                near.push(number)
            });
            near.sort_unstable_by_key(|&number| (scene.objects[number].id, number));
            for number in near {
                let object = &scene.objects[number];
                if object.net == probe.net && object.net != 0 && object.role.is_copper() {
                    pour.add_own(object);
                } else if let Origin::Text(text) = object.origin() {
                    pour.forbid(
                        &text.envelope(&object.placement()),
                        probe.clearance.max(board.rules().min_clearance),
                    );
                } else if let Some(demand) = scene.spacing.strictest().demand(&probe, object) {
                    let least = if matches!(object.role, Role::Hole | Role::Edge) && object.net == 0 {
                        zone.clearance
                    } else {
                        0
                    };
                    if checker.state.is_present(number) {
                        pour.forbid(&object.shape, demand.distance.max(least));
                    }
                }
            }
        }
        pour
    }

    fn forbid(&mut self, shape: &Shape, distance: Nm) {
        // KiCad measures against polygons that stand in for arcs, and keepouts are stored less a rim.
        self.forbidden.cover(shape, distance + CURVE_ERROR / 2 + SLACK);
    }

    fn add_own(&mut self, object: &'a Object) {
        self.own.push(object);
        let Some(pad) = object.pad() else { return };
        match self.connection(pad) {
            PadConnection::Solid => {}
            PadConnection::None => {
                self.reliefs.cover(&object.shape, self.zone.clearance.max(object.clearance))
            }
            _ => self.reliefs.cover(&object.shape, self.thermal_gap(pad)),
        }
    }

    fn connection(&self, pad: &Pad) -> PadConnection {
        match pad.overrides.connection.unwrap_or(self.zone.connection) {
            PadConnection::ThermalOnHoles if pad.drill.is_some() => PadConnection::Thermal,
            PadConnection::ThermalOnHoles => PadConnection::Solid,
            other => other,
        }
    }

    fn thermal_gap(&self, pad: &Pad) -> Nm {
        pad.overrides.thermal_gap.unwrap_or(self.zone.thermal_gap)
    }

    fn fills(self, board_area: &Area, untouched: Untouched) -> Vec<Fill> {
        let mut allowed = Area::inside(&self.zone.outline);
        if !board_area.is_empty() {
            allowed = allowed.within(board_area);
        }
        let allowed = allowed.minus(&self.forbidden);
        // Shrinking and growing again removes whatever is narrower than the minimum.
        let half = (self.zone.min_width / 2 - SLACK).max(0);
        let body = allowed.minus(&self.reliefs).offset(-half).offset(half);
        let core = body.plus(&self.spokes(&body)).within(&allowed).offset(-half);
        let (area, stroke) = if self.board.version() <= Version::KICAD_5 {
            (core.offset(-SLACK), self.zone.min_width)
        } else {
            (core.offset(half).within(&allowed), 0)
        };
        let own = Tree::new(&self.own.iter().map(|object| (object.shape.bounds(), 1)).collect::<Vec<_>>());
        let is_attached = |fill: &Fill| {
            let (shape, mut attached) =
                (Shape::polygon(fill.points.clone(), stroke / 2), self.zone.net.is_none());
            own.each(shape.bounds(), 1, |index| attached = attached || self.own[index].shape.touches(&shape));
            attached
        };
        let fills =
            area.islands().into_iter().map(|ring| Fill { layer: self.layer, points: ring.into(), stroke });
        let (attached, loose): (Vec<Fill>, Vec<Fill>) =
            fills.filter(|fill| fill.points.len() > 2).partition(is_attached);
        if attached.is_empty() && untouched == Untouched::Largest {
            return loose
                .into_iter()
                .max_by_key(|it| signed_area(&it.points).abs() as u64)
                .into_iter()
                .collect();
        }
        attached
    }

    /// The spokes whose outer ends reach the body of the pour.
    fn spokes(&self, body: &Area) -> Area {
        let body = Shape::union(body.islands().into_iter().map(|ring| Shape::polygon(ring, 0)).collect());
        let mut spokes = Area::default();
        for (object, pad) in self.own.iter().filter_map(|object| Some((object, object.pad()?))) {
            let size = pad.land.size;
            let width = pad.overrides.spoke_width.unwrap_or(self.zone.spoke_width).min(size.x).min(size.y);
            if self.connection(pad) != PadConnection::Thermal {
                continue;
            }
            let frame = pad.frame(&object.placement());
            let turn = if pad.land.form == PadForm::Circle { 45.0 } else { 0.0 };
            for (angle, length) in [(0.0, size.x), (90.0, size.y), (180.0, size.x), (270.0, size.y)] {
                let place =
                    |x: Nm, y: Nm| frame.to_board(pad.land.offset + Point::new(x, y).rotated(angle + turn));
                let reach = length / 2 + self.thermal_gap(pad) + 5 * CURVE_ERROR;
                if body.touches(&Shape::circle(place(reach, 0), 0)) {
                    let half = width.max(self.zone.min_width) / 2;
                    let corners = [
                        place(0, -half),
                        place(reach + half, -half),
                        place(reach + half, half),
                        place(0, half),
                    ];
                    spokes.cover(&Shape::polygon(corners, 0), 0);
                }
            }
        }
        spokes
    }
}
