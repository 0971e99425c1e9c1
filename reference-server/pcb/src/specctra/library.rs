//! The padstacks and images of a design's `library`, and the `placement` that makes footprints of them.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::Reading;
use super::structure::Structure;
use super::syntax::List;
use super::units::Units;
use crate::board::{
    Drill, Figure, Footprint, Item, Land, Layer, Layers, Net, Pad, PadForm, Placement, Side, Stroke, Via,
};
use crate::geometry::{Nm, Point, Rect, Shape, signed_area};

/// Placing one large image many times could otherwise fill the memory.
const MAX_PLACED_POINTS: usize = 20_000_000;

/// A padstack as a via.
#[derive(Clone, Debug)]
pub(super) struct ViaStack {
    pub name: String,
    pub via: Via,
}

/// A footprint before it is placed, and about how many points it has.
struct Image {
    footprint: Footprint,
    points: usize,
}

pub(super) struct Library {
    stack: Layers,
    padstacks: FxHashMap<String, BTreeMap<Layer, Land>>,
    images: FxHashMap<String, Image>,
}

impl Library {
    pub fn read(root: &List, units: Units, structure: &Structure) -> Reading<Self> {
        let mut library =
            Self { stack: structure.stack, padstacks: FxHashMap::default(), images: FxHashMap::default() };
        let Some(list) = root.find("library") else { return Ok(library) };
        let units = units.within(list)?;
        for padstack in list.all("padstack") {
            let mut strokes: BTreeMap<Layer, Vec<Stroke>> = BTreeMap::new();
            for shape in padstack.all("shape") {
                let (layer, stroke) = units.within(padstack)?.figure(shape)?;
                for layer in structure.layers_named(layer, shape)?.iter() {
                    strokes.entry(layer).or_default().push(stroke.clone());
                }
            }
            let lands = strokes.into_iter().filter_map(|(layer, strokes)| Some((layer, land(strokes)?)));
            library.padstacks.insert(padstack.word(0)?.to_owned(), lands.collect());
        }
        let mut allowance = MAX_PLACED_POINTS;
        for image in list.all("image") {
            let read = library.image(image, units.within(image)?, structure, &mut allowance)?;
            library.images.insert(image.word(0)?.to_owned(), read);
        }
        Ok(library)
    }

    fn lands(&self, name: &str, user: &List) -> Reading<&BTreeMap<Layer, Land>> {
        self.padstacks.get(name).ok_or_else(|| user.error(format!("the library has no padstack {name:?}")))
    }

    fn image(
        &self,
        list: &List,
        units: Units,
        structure: &Structure,
        allowance: &mut usize,
    ) -> Reading<Image> {
        let before = *allowance;
        let mut footprint = Footprint { name: list.word(0)?.to_owned(), ..Footprint::default() };
        for pin in list.all("pin") {
            let lands = self.lands(pin.word(0)?, pin)?;
            let Some(first) = lands.values().next() else { continue };
            spend(allowance, lands.values().map(point_count).sum(), pin)?;
            let mut pad = Pad::smd(pin.word(1)?, units.point_at(pin, 2)?, PadForm::Circle, Point::ZERO);
            pad.angle = pin.find("rotate").map_or(Ok(0.0), |rotate| rotate.number(0))?;
            pad.layers = lands.keys().copied().collect();
            pad.land = first.clone();
            let others = lands.iter().filter(|(_, land)| *land != first);
            pad.other_lands = others.map(|(&layer, land)| (layer.into(), land.clone())).collect();
            footprint.pads.push(pad);
        }
        for entry in &list.lists {
            footprint.keepouts.extend(structure.keepouts(entry, units)?);
        }
        spend(allowance, footprint.keepouts.iter().flat_map(|it| &it.outline).map(Vec::len).sum(), list)?;
        Ok(Image { footprint, points: before - *allowance })
    }

    /// The padstack of this name as a via. A design has no drills, but KiCad puts them into the names.
    pub fn via(&self, name: &str, user: &List) -> Reading<ViaStack> {
        let lands = self.lands(name, user)?;
        let bounds = lands.values().map(|land| land.shape(&Placement::default()).bounds().size());
        let diameter = bounds.map(|size| size.x.max(size.y)).max().unwrap_or(0);
        let micrometres =
            name.strip_suffix("_um").and_then(|rest| rest.rsplit_once(':')?.1.parse::<f64>().ok());
        let drill =
            micrometres.map(|size| (size * 1e3).round() as Nm).filter(|drill| (1..diameter).contains(drill));
        let mut via = Via::new(Point::ZERO, diameter, drill.unwrap_or(diameter / 2), Net::default());
        if let Some((&first, &last)) = lands.keys().next().zip(lands.keys().last()).filter(|(a, b)| a != b) {
            via.span = [first, last];
        }
        Ok(ViaStack { name: name.to_owned(), via })
    }

    /// `nets` is by `REFERENCE-PIN`. A pin on several layers gets a hole of the size `drill`.
    pub fn place(
        &self,
        root: &List,
        units: Units,
        nets: &FxHashMap<String, Net>,
        drill: Nm,
    ) -> Reading<Vec<Item>> {
        let Some(list) = root.find("placement") else { return Ok(Vec::new()) };
        let units = units.within(list)?;
        let turns_first =
            list.find("place_control").and_then(|it| it.word_of("flip_style")) == Some("rotate_first");
        let mut allowance = MAX_PLACED_POINTS;
        let mut footprints = Vec::new();
        for component in list.all("component") {
            let name = component.word(0)?;
            let image = self
                .images
                .get(name)
                .ok_or_else(|| component.error(format!("the library has no image {name:?}")))?;
            for place in component.all("place") {
                spend(&mut allowance, image.points, place)?;
                let mut footprint =
                    Footprint { reference: place.word(0)?.to_owned(), ..image.footprint.clone() };
                footprint.value = place.word_of("pn").unwrap_or_default().to_owned();
                for pad in &mut footprint.pads {
                    pad.net = nets
                        .get(&format!("{}-{}", footprint.reference, pad.number))
                        .cloned()
                        .unwrap_or_default();
                    pad.drill = (pad.layers.len() > 1)
                        .then_some(Drill { size: Point::new(drill, drill), plated: true });
                }
                let at = units
                    .point_at(place, 1)
                    .map_err(|_| place.error(format!("{:?} is not placed", footprint.reference)))?;
                let angle = place.number(4)?;
                let placement = if place.word(3)?.eq_ignore_ascii_case("back") {
                    self.reverse_inner_layers(&mut footprint);
                    // A design mirrors left to right, and a footprint top to bottom.
                    Placement {
                        at,
                        angle: if turns_first { 180.0 - angle } else { 180.0 + angle },
                        side: Side::Back,
                    }
                } else {
                    Placement { at, angle, side: Side::Front }
                };
                footprints.push(footprint.placed(placement).into());
            }
        }
        Ok(footprints)
    }

    /// Turning a footprint over swaps only its outer layers.
    fn reverse_inner_layers(&self, footprint: &mut Footprint) {
        let count = self.stack.len() as u8;
        let opposite = |layer: Layer| {
            Layer::inner(layer.number()).and_then(|_| Layer::inner(count - 1 - layer.number()))
        };
        let reverse =
            |layers: &mut Layers| *layers = layers.iter().map(|it| opposite(it).unwrap_or(it)).collect();
        for pad in &mut footprint.pads {
            reverse(&mut pad.layers);
            for (layers, _) in &mut pad.other_lands {
                reverse(layers);
            }
        }
        for keepout in &mut footprint.keepouts {
            reverse(&mut keepout.layers);
        }
    }
}

fn spend(allowance: &mut usize, points: usize, list: &List) -> Reading<()> {
    let left = allowance.checked_sub(points);
    *allowance = left.ok_or_else(|| {
        list.error(format!("the parts have more than the limit of {MAX_PLACED_POINTS} points"))
    })?;
    Ok(())
}

/// A pad takes as much memory as this many points.
fn point_count(land: &Land) -> usize {
    match &land.form {
        PadForm::Custom { strokes, .. } => {
            16 + strokes.iter().map(|it| it.figure.points().len()).sum::<usize>()
        }
        _ => 16,
    }
}

/// The copper of one layer, as a plain form if it is one, since the router leaves those along their axis.
fn land(strokes: Vec<Stroke>) -> Option<Land> {
    let shape = Shape::union(strokes.iter().map(Stroke::shape).collect());
    let bounds = Some(shape.bounds()).filter(|bounds| !bounds.is_empty())?;
    let form = match &strokes[..] {
        [Stroke { figure: Figure::Circle(_), .. }] => Some(PadForm::Circle),
        [Stroke { figure: Figure::Path(ends), .. }] => {
            matches!(ends[..], [a, b] if a.x == b.x || a.y == b.y).then_some(PadForm::Oval)
        }
        [Stroke { figure: Figure::Polygon(ring), .. }] => rounded_rect(ring),
        _ => None,
    };
    if let Some(form) = form {
        return Some(Land { form, size: bounds.size(), offset: bounds.center() });
    }
    // The anchor is where a track ends, so it has to lie on the copper.
    let corners = strokes.iter().flat_map(|stroke| stroke.figure.points().iter().copied());
    let mut places = [bounds.center(), Point::ZERO].into_iter().chain(corners);
    let offset = places.find(|&place| shape.touches(&Shape::circle(place, 0)))?;
    let rim = Shape::rim(&strokes.iter().map(|stroke| stroke.figure.flattened(1_000)).collect::<Vec<_>>());
    let depth = rim.gap_below(&Shape::circle(offset, 0), bounds.size().x).map_or(0, |gap| gap.width);
    let strokes = strokes.iter().map(|stroke| stroke.map(|point| point - offset)).collect();
    Some(Land {
        form: PadForm::Custom { round_anchor: true, strokes },
        size: Point::new(depth, depth) * 2,
        offset,
    })
}

/// The rectangle with round corners that a polygon stands for, if it nearly fills one.
fn rounded_rect(ring: &[Point]) -> Option<PadForm> {
    let bounds = Rect::around(ring.iter().copied());
    let size = bounds.size();
    let side = size.x.min(size.y).max(1) as f64;
    // The radius of the corner that passes through the point. Any smaller one covers it.
    let radius_through = |point: &Point| {
        let across = (point.x - bounds.min.x).min(bounds.max.x - point.x) as f64;
        let down = (point.y - bounds.min.y).min(bounds.max.y - point.y) as f64;
        across + down + (2.0 * across * down).sqrt()
    };
    let radius = ring.iter().map(radius_through).fold(side / 2.0, f64::min);
    let area = size.x as f64 * size.y as f64 - (4.0 - std::f64::consts::PI) * radius * radius;
    (signed_area(ring).abs() > 0.98 * area).then_some(PadForm::RoundRect { ratio: radius / side })
}
