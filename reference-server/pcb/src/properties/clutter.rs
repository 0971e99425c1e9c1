//! Careless boards: items of every kind thrown into a small area, so that they often meet exactly.

use crate::board::{
    Bans, Board, Drill, Edit, Figure, Fill, Footprint, Graphic, Item, Keepout, Layer, Layers, Net, NetClass,
    Pad, PadConnection, PadForm, Placement, Rings, Rules, Side, Stroke, Surface, Text, Track, Via, Zone,
};
use crate::geometry::{Nm, Point, Rect};
use crate::random::Random;

const SIDE: Nm = 24_000_000;
const SNAP: Nm = 100_000;

/// Makes its choices with a function that gives a number below the one that it is given.
pub struct Clutter<'a>(Box<dyn FnMut(usize) -> usize + 'a>);

impl<'a> Clutter<'a> {
    pub fn new(below: impl FnMut(usize) -> usize + 'a) -> Self {
        Self(Box::new(below))
    }

    pub fn seeded(seed: u64) -> Self {
        let mut random = Random(seed);
        Self::new(move |limit| random.below(limit))
    }

    /// A square board with rules of its own, and this many footprints and other items.
    pub fn board(&mut self, footprints: usize, others: usize) -> Board {
        let mut board = Board::new(self.pick([2, 4])).unwrap_or_default();
        let mut edits = vec![Edit::SetRules(self.rules().into()), self.outline()];
        edits.extend((0..footprints).map(|_| Edit::add(self.footprint())));
        assert!(board.apply(Edit::Batch(edits)).is_ok(), "clutter was refused");
        for _ in 0..others {
            assert!(board.add(self.item(&board)).is_ok(), "clutter was refused");
        }
        board
    }

    /// An edit of any kind, which the board may refuse.
    pub fn edit(&mut self, board: &Board) -> Edit {
        let place = self.below(board.items().count());
        let id = board.items().nth(place).map_or(board.next_id(), |(id, _)| id);
        match self.below(20) {
            0..7 => Edit::Add(self.item(board)),
            7..10 => Edit::Remove(id),
            10..13 => Edit::Put(id, self.item(board)),
            13..16 => Edit::Place(id, self.placement()),
            16 => board.item(id).cloned().map(Edit::Add).into_iter().collect(),
            17 => Edit::Batch(vec![Edit::Remove(id), Edit::add(self.footprint())]),
            18 => Edit::SetRules(self.rules().into()),
            _ => self.outline(),
        }
    }

    fn below(&mut self, limit: usize) -> usize {
        self.0(limit.max(1))
    }

    fn pick<T: Clone, const N: usize>(&mut self, options: [T; N]) -> T {
        options[self.below(N)].clone()
    }

    fn rarely(&mut self) -> bool {
        self.below(6) == 5
    }

    fn length(&mut self, from: Nm, until: Nm) -> Nm {
        let jitter = if self.rarely() { self.below(SNAP as usize) as Nm } else { 0 };
        from + self.below(((until - from) / SNAP) as usize) as Nm * SNAP + jitter
    }

    fn offset(&mut self, reach: Nm) -> Point {
        Point::new(self.length(-reach, reach), self.length(-reach, reach))
    }

    fn point(&mut self) -> Point {
        Point::new(self.length(0, SIDE), self.length(0, SIDE))
    }

    /// Half of the time, a place where copper can join on to something, with the net that is there.
    fn spot(&mut self, board: &Board) -> (Point, Net) {
        let place = self.below(2 * board.items().count());
        let found = board.items().nth(place).and_then(|(_, item)| match item {
            Item::Track(track) => Some((track.end, track.net.clone())),
            Item::Via(via) => Some((via.at, via.net.clone())),
            Item::Footprint(it) => {
                it.pads.first().map(|pad| (it.placement.to_board(pad.at), pad.net.clone()))
            }
            _ => None,
        });
        found.unwrap_or_else(|| (self.point(), self.net()))
    }

    fn net(&mut self) -> Net {
        self.pick(["A", "B", "C", "D+", "D-", "PWR", ""]).into()
    }

    fn layer(&mut self, board: &Board) -> Layer {
        board.layers().iter().nth(self.below(board.layers().len())).unwrap_or_default()
    }

    fn angle(&mut self) -> f64 {
        self.pick([0.0, 90.0, 180.0, 270.0, 45.0, 17.5])
    }

    fn placement(&mut self) -> Placement {
        Placement { at: self.point(), angle: self.angle(), side: self.pick([Side::Front, Side::Back]) }
    }

    fn rules(&mut self) -> Rules {
        let mut class = |name: &str| NetClass {
            name: name.to_owned(),
            clearance: self.pick([200_000, 127_000, 400_000]),
            track_width: self.pick([250_000, 150_000, 700_000]),
            via_diameter: self.pick([800_000, 500_000]),
            via_drill: self.pick([400_000, 250_000]),
        };
        Rules {
            default_class: class("Default"),
            classes: vec![class("Power")],
            assignments: [("PWR".into(), "Power".to_owned())].into(),
            min_clearance: self.pick([0, 150_000]),
            hole_clearance: self.pick([250_000, 0, 500_000]),
            hole_to_hole: self.pick([250_000, 800_000]),
            edge_clearance: self.pick([300_000, 0, 1_000_000]),
            ..Rules::default()
        }
    }

    fn outline(&mut self) -> Edit {
        let area = Rect::new(Point::ZERO, Point::new(SIDE, SIDE)).inflated(self.pick([4_000_000, 0]));
        Edit::SetOutline(Figure::rounded_rect(area, self.pick([0, 3_000_000])))
    }

    /// A quadrilateral that does not cross itself.
    fn ring(&mut self, center: Point, reach: Nm) -> Vec<Point> {
        let corner = |quarter: u8| {
            let spoke = Point::new(self.length(2 * SNAP, reach), self.length(0, reach));
            center + spoke.rotated(90.0 * f64::from(quarter))
        };
        (0..4).map(corner).collect()
    }

    /// The point halfway along an arc that bulges by a share of its chord.
    fn bulge(&mut self, start: Point, end: Point) -> Point {
        let sideways = (end - start).vec().perpendicular() * self.pick([0.2, -0.2, 0.5, -0.9]);
        Rect::new(start, end).center() + sideways.round()
    }

    fn stroke(&mut self, at: Point) -> Stroke {
        let end = at + self.offset(1_500_000);
        let figure = match self.below(4) {
            0 => Figure::Line([at, end]),
            1 => Figure::Arc([at, self.bulge(at, end), end]),
            2 => Figure::Circle([at, end]),
            _ => Figure::Polygon(self.ring(at, 1_500_000)),
        };
        Stroke { filled: figure.is_closed() && !self.rarely(), figure, width: self.length(SNAP, 400_000) }
    }

    fn item(&mut self, board: &Board) -> Item {
        let (at, net) = self.spot(board);
        let layer = self.layer(board);
        match self.below(20) {
            0..9 => {
                let end = if self.rarely() { self.spot(board).0 } else { at + self.offset(4_000_000) };
                let mid = self.rarely().then(|| self.bulge(at, end));
                Track {
                    start: at,
                    mid,
                    end,
                    width: self.length(SNAP, 800_000),
                    layer,
                    net,
                    bare: false,
                    uuid: 0,
                }
                .into()
            }
            9..12 => self.via(at, net, board).into(),
            12..14 => self.footprint().into(),
            14 | 15 => self.zone(at, net, layer).into(),
            16 => {
                let [tracks, vias, pads, pours, footprints] = [(); 5].map(|()| self.pick([true, false]));
                let bans = Bans { tracks, vias, pads, pours, footprints };
                Keepout { bans, ..Keepout::new(layer, self.ring(at, 3_000_000)) }.into()
            }
            17 => Graphic {
                stroke: self.stroke(at),
                surface: Surface::Copper(layer),
                net: Net::default(),
                bare: false,
            }
            .into(),
            18 => Graphic::new(Figure::Circle([at, at + self.offset(1_000_000)]), Surface::Edge).into(),
            _ => {
                let text = self.pick(["V1", "jig\n(2)"]).to_owned();
                let size = Point::mm(1.0, 1.2);
                let angle = self.angle();
                let thickness = 150_000;
                Text { text, at, angle, layer, size, thickness, line_spacing: 1.0, ..Text::default() }.into()
            }
        }
    }

    fn via(&mut self, at: Point, net: Net, board: &Board) -> Via {
        let drill = self.length(200_000, 600_000);
        let mut via = Via::new(at, drill + self.length(50_000, 600_000), drill, net);
        if self.rarely() {
            via.span = [self.layer(board), Layer::BACK];
        }
        via.rings = self.pick([Rings::All, Rings::All, Rings::All, Rings::EndsAndUsed]);
        via
    }

    fn zone(&mut self, at: Point, net: Net, layer: Layer) -> Zone {
        let outline = self.ring(at, 8_000_000);
        let fills = self.rarely().then(|| Fill { layer, points: outline.clone().into(), stroke: 0 });
        Zone {
            fills: fills.into_iter().collect(),
            priority: self.pick([0, 1]),
            connection: self.pick([PadConnection::Thermal, PadConnection::Solid]),
            ..Zone::new(net, layer, outline)
        }
    }

    fn footprint(&mut self) -> Footprint {
        let pads = (0..=self.below(3)).map(|index| self.pad(index)).collect();
        let mut footprint = Footprint::new(&format!("U{}", self.below(100)), pads);
        if self.rarely() && self.rarely() {
            footprint.net_ties = vec![footprint.pads.iter().map(|pad| pad.number.clone()).collect()];
        }
        let corner = Point::new(self.length(SNAP, 3_000_000), self.length(SNAP, 2_000_000));
        footprint.with_courtyard(Rect::new(-corner, corner)).placed(self.placement())
    }

    fn pad(&mut self, index: usize) -> Pad {
        let at = Point::new(index as Nm * 2_000_000, 0) + self.offset(300_000);
        let mut size = Point::new(self.length(400_000, 2_000_000), self.length(400_000, 2_000_000));
        let form = match self.below(7) {
            0 => PadForm::Rect,
            1 => PadForm::Oval,
            2 => PadForm::RoundRect { ratio: 0.25 },
            3 => {
                PadForm::Chamfered { ratio: 0.1, chamfer: 0.3, corners: [true, false, self.rarely(), false] }
            }
            4 => PadForm::Trapezoid { delta: self.pick([Point::mm(0.3, 0.0), Point::mm(0.0, -0.3)]) },
            5 => PadForm::Custom { round_anchor: false, strokes: vec![self.stroke(Point::ZERO)] },
            _ => {
                size.y = size.x;
                PadForm::Circle
            }
        };
        let number = (index + 1).to_string();
        let narrow = size.x.min(size.y) / 2;
        let mut pad = Pad { angle: self.angle(), ..Pad::smd(&number, at, form, size).with_net(self.net()) };
        match self.below(8) {
            0..5 => {}
            7 => return Pad::hole(at, size.x),
            kind => {
                let size =
                    if kind == 5 { Point::new(narrow, narrow) } else { Point::new(size.x / 2, size.y / 2) };
                (pad.drill, pad.layers) = (Some(Drill { size, plated: true }), Layers::ALL);
            }
        }
        pad.overrides.clearance = self.rarely().then(|| self.length(SNAP, 600_000));
        pad
    }
}
