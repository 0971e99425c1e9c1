//! The wires and vias that a design already has.

use super::library::Library;
use super::structure::Structure;
use super::syntax::List;
use super::units::Units;
use super::{Prewired, Reading};
use crate::board::{Figure, Item, Net, Track, Via, Zone};

#[derive(Default)]
pub(super) struct DesignWiring {
    pub items: Vec<(Item, Prewired)>,
    /// Wires that are areas.
    pub planes: Vec<Zone>,
}

pub(super) fn read(
    root: &List,
    units: Units,
    structure: &Structure,
    library: &Library,
) -> Reading<DesignWiring> {
    let mut wiring = DesignWiring::default();
    let Some(section) = root.find("wiring") else { return Ok(wiring) };
    let units = units.within(section)?;
    for list in &section.lists {
        let net: Net = list.word_of("net").unwrap_or_default().into();
        let known =
            Prewired { kind: list.word_of("type").unwrap_or_default().to_lowercase(), padstack: None };
        match list.head() {
            "via" => {
                let stack = library.via(list.word(0)?, list)?;
                for at in units.points(list, 1)? {
                    let via = Via { at, net: net.clone(), ..stack.via.clone() };
                    wiring
                        .items
                        .push((via.into(), Prewired { padstack: Some(stack.name.clone()), ..known.clone() }));
                }
            }
            "wire" => {
                let (layer, stroke) = units.figure(list)?;
                for layer in structure.layers_named(layer, list)?.iter() {
                    let track =
                        |&[start, end]: &[_; 2]| Track::new(start, end, stroke.width, layer, net.clone());
                    let tracks = match &stroke.figure {
                        Figure::Path(points) => points.array_windows().map(track).collect(),
                        &Figure::Arc([start, mid, end]) => {
                            vec![Track { mid: Some(mid), ..track(&[start, end]) }]
                        }
                        _ => Vec::new(),
                    };
                    wiring.items.extend(tracks.into_iter().map(|track| (track.into(), known.clone())));
                }
                if stroke.filled {
                    wiring.planes.push(structure.plane(list, net, units)?);
                }
            }
            _ => {}
        }
    }
    Ok(wiring)
}
