//! Mistakes to make on a routed board, at least one for each type of violation.

use crate::board::{Board, Edit, Item, ItemId, Keepout, Placement, Surface, Track, Via};
use crate::geometry::{Nm, Point, Rect, edges};
use crate::random::Random;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    ThinTrack,
    WideTrack,
    /// A branch that leads nowhere, over whatever is in its way.
    LooseTrack,
    MissingTrack,
    TrackToEdge,
    SmallVia,
    ThinRing,
    /// A second via on or beside another.
    CrowdedVia,
    /// A via on the end of a track.
    StrayVia,
    Keepout,
    MovedPart,
    FlippedPart,
    BrokenOutline,
}

impl Fault {
    pub const ALL: [Self; 13] = [
        Self::ThinTrack,
        Self::WideTrack,
        Self::LooseTrack,
        Self::MissingTrack,
        Self::TrackToEdge,
        Self::SmallVia,
        Self::ThinRing,
        Self::CrowdedVia,
        Self::StrayVia,
        Self::Keepout,
        Self::MovedPart,
        Self::FlippedPart,
        Self::BrokenOutline,
    ];

    /// The edit that makes it at a place which the seed chooses, if the board has such a place.
    pub fn edit(self, board: &Board, seed: u64) -> Option<Edit> {
        let random = &mut Random(seed);
        let mut length = || random.below(4_000_000) as Nm - 2_000_000;
        let nudge = Point::new(length(), length());
        match self {
            Self::SmallVia | Self::ThinRing | Self::CrowdedVia => {
                Some(self.on_via(pick(board.vias(), random)?, nudge, board))
            }
            Self::MovedPart | Self::FlippedPart => {
                let (id, footprint) = pick(board.footprints(), random)?;
                let Placement { at, angle, side } = footprint.placement;
                let side = if self == Self::FlippedPart { side.opposite() } else { side };
                let angle = angle + 15.0 * random.below(4) as f64;
                Some(Edit::Place(id, Placement { at: at + nudge, angle, side }))
            }
            Self::BrokenOutline => {
                let edges = board.graphics().filter(|(_, graphic)| graphic.surface == Surface::Edge);
                Some(Edit::Remove(pick(edges, random)?.0))
            }
            _ => self.on_track(pick(board.tracks(), random)?, nudge, board),
        }
    }

    fn on_via(self, (id, via): (ItemId, &Via), nudge: Point, board: &Board) -> Edit {
        let rules = board.rules();
        let via = via.clone();
        match self {
            Self::SmallVia => {
                let diameter = (rules.min_via_diameter * 3 / 4).max(100_000);
                Edit::Put(id, Via { diameter, drill: diameter / 2, ..via }.into())
            }
            Self::ThinRing => Edit::Put(id, Via { diameter: via.drill + 20_000, ..via }.into()),
            _ if nudge.x % 4 == 0 => Edit::add(via),
            _ => Edit::add(Via { at: via.at + Point::new(nudge.x / 3, nudge.y / 3), ..via }),
        }
    }

    fn on_track(self, (id, track): (ItemId, &Track), nudge: Point, board: &Board) -> Option<Edit> {
        let resized = |width| Edit::Put(id, Item::Track(Track { width, ..track.clone() }));
        let branch = |end| Edit::add(Track::new(track.end, end, track.width, track.layer, track.net.clone()));
        let class = board.rules().class_of(&track.net);
        Some(match self {
            Self::ThinTrack => resized((board.rules().min_track_width / 2).max(10_000)),
            Self::WideTrack => resized(track.width + nudge.x.abs() / 2),
            Self::LooseTrack => branch(track.end + nudge),
            Self::TrackToEdge => {
                let rings = board.outline();
                let middles =
                    rings.iter().flat_map(|ring| edges(ring)).map(|[a, b]| Rect::new(a, b).center());
                branch(middles.min_by_key(|middle| middle.distance(track.end) as Nm)?)
            }
            Self::StrayVia => {
                Edit::add(Via::new(track.end, class.via_diameter, class.via_drill, track.net.clone()))
            }
            Self::Keepout => {
                let area = Rect::new(track.end - nudge, track.end + nudge);
                Edit::add(Keepout::new(track.layer, area.corners().into()))
            }
            _ => Edit::Remove(id),
        })
    }
}

fn pick<T>(items: impl Iterator<Item = T>, random: &mut Random) -> Option<T> {
    let items: Vec<T> = items.collect();
    let place = random.below(items.len());
    items.into_iter().nth(place)
}
