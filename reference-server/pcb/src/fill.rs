//! Pouring zones.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use rayon::prelude::*;

use crate::board::source::Version;
use crate::board::{Board, Edit, EditError, Fill, Hatch, ItemId, Layer, PadConnection, PadForm, Zone};
use crate::drc::object::{Object, Origin, Role, SLACK};
use crate::drc::rulebook::Relief;
use crate::drc::{Checker, ItemKind, ViolationType};
use crate::geometry::clip::{Area, CURVE_ERROR};
use crate::geometry::{Nm, Point, Rect, Shape, Tree, signed_area};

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
        // Pouring again would not mend the others.
        let is_too_close = |kind| {
            use ViolationType::{Clearance, HoleClearance, ItemsNotAllowed, ShortingItems, SolderMaskBridge};
            matches!(kind, Clearance | HoleClearance | ItemsNotAllowed | ShortingItems | SolderMaskBridge)
        };
        let too_close = report.violations.iter().filter(|violation| is_too_close(violation.kind));
        let subjects = too_close.flat_map(|it| &it.subjects).filter(|it| it.kind == ItemKind::Zone);
        let named: BTreeSet<ItemId> = subjects.map(|it| it.item).chain(self.zones_at_edge()).collect();
        let stale = self.board().zones().filter(|(id, zone)| zone.fills.is_empty() || named.contains(id));
        stale.map(|(id, _)| id).collect()
    }

    /// The zones whose copper is too close to the edge, which the check does not look at.
    fn zones_at_edge(&self) -> Vec<ItemId> {
        let scene = &self.state.scene;
        let mut zones = Vec::new();
        for (number, edge) in scene.live().filter(|(_, object)| object.role == Role::Edge) {
            scene.around(number, |other| {
                let fill = &scene.objects[other];
                if fill.role == Role::Fill {
                    let distance = scene.rulebook.distance(fill, edge).unwrap_or(0) - CURVE_ERROR - SLACK;
                    zones.extend(fill.shape.gap_below(&edge.shape, distance).map(|_| fill.id));
                }
            });
        }
        zones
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
        let mut waiting = &chosen[..];
        while !waiting.is_empty() {
            let (together, later) = waiting.split_at(count_on_own_layers(waiting));
            let pour = |(id, zone): &(ItemId, Zone)| {
                let layers: Vec<Layer> = (zone.layers & self.board().layers()).iter().collect();
                let fills = layers
                    .par_iter()
                    .flat_map_iter(|&layer| Pour::new(self, *id, zone, layer).fills(&board_area, untouched));
                Edit::Put(*id, Zone { fills: fills.collect(), ..zone.clone() }.into())
            };
            let edits: Vec<Edit> = together.par_iter().map(pour).collect();
            self.apply(Edit::Batch(edits))?;
            waiting = later;
        }
        Ok(undo)
    }

    /// Pours every zone afresh, and returns the edit that undoes that.
    pub fn refill_all(&mut self) -> Result<Edit, EditError> {
        self.refill(&self.board().zones().map(|(id, _)| id).collect::<Vec<_>>())
    }
}

/// How many of the first zones share no layer, and so can be poured side by side.
fn count_on_own_layers(zones: &[(ItemId, Zone)]) -> usize {
    let meets_earlier =
        |at: &usize| zones[..*at].iter().any(|(_, earlier)| earlier.layers.meets(zones[*at].1.layers));
    (1..zones.len()).find(meets_earlier).unwrap_or(zones.len())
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
    /// Those of its pads that it joins with spokes.
    spoked: Vec<(&'a Object, Relief)>,
}

impl<'a> Pour<'a> {
    fn new(checker: &'a Checker, id: ItemId, zone: &'a Zone, layer: Layer) -> Self {
        let board = checker.board();
        let scene = &checker.state.scene;
        let mut pour = Self {
            board,
            zone,
            layer,
            forbidden: Area::default(),
            reliefs: Area::default(),
            own: Vec::new(),
            spoked: Vec::new(),
        };
        let points = Rect::around(zone.outline.iter().flatten().copied()).corners().into();
        let whole = Zone { fills: vec![Fill { layer, points, stroke: 0 }], ..zone.clone() };
        let probes = scene.propose(board, id, whole.into(), &mut Vec::new());
        for probe in probes.iter().filter(|probe| probe.role == Role::Fill) {
            let mut near = Vec::new();
            scene.near(scene.reach(probe).inflated(zone.thermal_gap), layer.into(), |number| {
                near.push(number)
            });
            near.sort_unstable_by_key(|&number| (scene.objects[number].id, number));
            for number in near {
                let object = &scene.objects[number];
                if object.role == Role::Silk {
                    continue;
                }
                if object.net == probe.net && object.net != 0 && object.role.is_copper() {
                    pour.add_own(object, scene.rulebook.relief(object, probe));
                    continue;
                }
                // An opening that is drawn in the solder mask is there to bare the pour.
                let is_drawn_opening =
                    object.role == Role::Aperture && object.pad().is_none_or(|pad| pad.layers.is_empty());
                let distance = if is_drawn_opening { None } else { scene.rulebook.distance(probe, object) };
                // A hole cuts the pour even on a board that asks for no distance to it.
                let distance = distance.or((object.role == Role::Hole && object.net == 0).then_some(0));
                match (distance, object.origin()) {
                    (Some(distance), Origin::Text(text)) => {
                        pour.forbid(&text.envelope(&object.placement()), distance)
                    }
                    (Some(distance), _)
                        if matches!(object.role, Role::Hole | Role::Edge) && object.net == 0 =>
                    {
                        pour.forbid(&object.shape, distance.max(zone.clearance));
                    }
                    (Some(distance), _) if checker.state.is_present(number) => {
                        pour.forbid(&object.shape, distance)
                    }
                    _ => {}
                }
            }
        }
        pour
    }

    fn forbid(&mut self, shape: &Shape, distance: Nm) {
        // KiCad measures against polygons that stand in for arcs, and keepouts are stored less a rim.
        self.forbidden.cover(shape, distance + CURVE_ERROR / 2 + SLACK);
    }

    fn add_own(&mut self, object: &'a Object, relief: Option<Relief>) {
        self.own.push(object);
        let Some(relief) = relief else { return };
        match relief.connection {
            PadConnection::Solid => {}
            PadConnection::None => {
                self.reliefs.cover(&object.shape, self.zone.clearance.max(object.clearance))
            }
            _ => {
                self.reliefs.cover(&object.shape, relief.gap);
                self.spoked.push((object, relief));
            }
        }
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
        let spokes = self.spokes(&body);
        let body = match self.zone.hatch {
            Some(hatch) => body.minus(&self.hatch_holes(hatch, &body)),
            None => body,
        };
        let whole = body.plus(&spokes.within(&allowed));
        // Offsets stray from their curves, so the body is cut to size again. Edges that nearly coincide make that slow.
        let (area, stroke) = if self.board.version() <= Version::KICAD_5 {
            (whole.within(&allowed).offset(-half).offset(-SLACK), self.zone.min_width)
        } else {
            (whole.offset(-half).offset(half).within(&allowed), 0)
        };
        let own = Tree::new(&self.own.iter().map(|object| (object.shape.bounds(), 1)).collect::<Vec<_>>());
        let is_attached = |fill: &Fill| {
            let shape = Shape::polygon(fill.points.clone(), stroke / 2);
            let mut attached = self.zone.net.is_none();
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

    /// The holes of a hatched pour. A rim of copper stays round its edge and round its own pads and vias.
    fn hatch_holes(&self, hatch: Hatch, body: &Area) -> Area {
        // The rim is a little wider than the minimum, so that it is not taken for too narrow.
        let rim = hatch.line_width.max(self.zone.min_width + 2 * CURVE_ERROR);
        let bounds = Rect::around(body.rings().flatten().map(|point| point.rotated(-hatch.angle)));
        let pitch = (rim + hatch.gap).max(1) as usize;
        let mut holes = Area::default();
        for x in (bounds.min.x + rim..bounds.max.x).step_by(pitch) {
            for y in (bounds.min.y + rim..bounds.max.y).step_by(pitch) {
                let square = Rect::new(Point::new(x, y), Point::new(x + hatch.gap, y + hatch.gap));
                holes
                    .cover(&Shape::polygon(square.corners().map(|corner| corner.rotated(hatch.angle)), 0), 0);
            }
        }
        let mut aprons = Area::default();
        for object in self.own.iter().filter(|object| matches!(object.role, Role::Pad | Role::Via)) {
            aprons.cover(&object.shape, hatch.gap / 2);
        }
        let least = hatch.gap / 8;
        holes.within(&body.offset(-rim)).minus(&aprons).offset(-least).offset(least)
    }

    /// The spokes whose outer ends reach the body of the pour.
    fn spokes(&self, body: &Area) -> Area {
        let body = Shape::union(body.islands().into_iter().map(|ring| Shape::polygon(ring, 0)).collect());
        let mut spokes = Area::default();
        for (object, relief) in &self.spoked {
            let Some(pad) = object.pad() else { continue };
            let size = pad.land.size;
            let width = relief.spoke_width.min(size.x).min(size.y);
            let frame = pad.frame(&object.placement());
            let turn =
                if pad.land.form == PadForm::Circle { pad.details.spoke_angle.unwrap_or(45.0) } else { 0.0 };
            for (angle, length) in [(0.0, size.x), (90.0, size.y), (180.0, size.x), (270.0, size.y)] {
                let place =
                    |x: Nm, y: Nm| frame.to_board(pad.land.offset + Point::new(x, y).rotated(angle + turn));
                let reach = length / 2 + relief.gap + 5 * CURVE_ERROR;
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
