//! The text of items that are new, in the dialect of the file.

use super::super::Version;
use super::super::sexpr::quote;
use super::{Writer, position, pts, xy};
use crate::board::{
    Align, Figure, Fill, Footprint, Graphic, Item, Keepout, Layers, PadConnection, Placement, Rings, Side,
    Stroke, Surface, Text, Track, Via, Zone,
};
use crate::geometry::{Arc, Point, to_mm};

impl Writer<'_> {
    pub(super) fn item(&self, item: &Item) -> String {
        match item {
            Item::Footprint(footprint) => self.footprint(footprint),
            Item::Track(track) => self.track(track),
            Item::Via(via) => self.via(via),
            Item::Zone(zone) => self.zone(zone),
            Item::Keepout(keepout) => self.keepout(keepout),
            Item::Graphic(graphic) => self.graphic("gr", graphic),
            Item::Text(text) => self.text("gr_text", text, &Placement::default()),
        }
    }

    fn track(&self, track: &Track) -> String {
        let rest = format!(
            "(width {}) (layer {}) {}",
            to_mm(track.width),
            self.layer(track.layer),
            self.net(&track.net)
        );
        let segment = |&[a, b]: &[Point; 2]| format!("(segment (start {}) (end {}) {rest})", xy(a), xy(b));
        match track.mid {
            None => segment(&[track.start, track.end]),
            Some(mid) if self.is_kicad_5() => {
                let points = Figure::Arc([track.start, mid, track.end]).flattened(400);
                points.array_windows().map(segment).collect::<Vec<_>>().join("\n  ")
            }
            Some(mid) => {
                format!("(arc (start {}) (mid {}) (end {}) {rest})", xy(track.start), xy(mid), xy(track.end))
            }
        }
    }

    fn via(&self, via: &Via) -> String {
        let kind = match via.layers() {
            _ if via.micro => " micro",
            Layers::ALL => "",
            _ => " blind",
        };
        let free = match self.names.version {
            _ if !via.free || self.is_kicad_5() => "",
            version if version < Version::KICAD_8 => " (free)",
            _ => " (free yes)",
        };
        let sizes =
            via.other_diameters.iter().map(|&(layers, size)| (layers, format!("(size {})", to_mm(size))));
        format!(
            "(via{kind} (at {}) (size {}) (drill {}) (layers {} {}){}{free}{} {})",
            xy(via.at),
            to_mm(via.diameter),
            to_mm(via.drill),
            self.layer(via.span[0]),
            self.layer(via.span[1]),
            self.rings(via.rings),
            self.padstack(sizes),
            self.net(&via.net),
        )
    }

    pub(super) fn rings(&self, rings: Rings) -> String {
        let yes = if self.names.version >= Version::KICAD_8 { " yes" } else { "" };
        match rings {
            _ if self.is_kicad_5() => String::new(),
            Rings::All => String::new(),
            Rings::EndsAndUsed => format!(" (remove_unused_layers{yes}) (keep_end_layers{yes})"),
            Rings::Used => format!(" (remove_unused_layers{yes})"),
        }
    }

    /// Only KiCad 9 and later can say that copper differs by layer.
    pub(super) fn padstack(&self, entries: impl Iterator<Item = (Layers, String)>) -> String {
        let mut text = String::new();
        for (layers, entry) in entries.filter(|_| self.names.version > Version::KICAD_8) {
            text.extend(
                (layers & self.stack).iter().map(|layer| format!(" (layer {} {entry})", self.layer(layer))),
            );
        }
        if text.is_empty() { text } else { format!(" (padstack (mode custom){text})") }
    }

    /// A zone or a keepout. In KiCad 5 it takes one for each layer.
    fn area(
        &self,
        name: &str,
        layers: Layers,
        outline: &[Vec<Point>],
        body: impl Fn(Layers) -> [String; 2],
    ) -> String {
        let polygons: String = outline.iter().map(|ring| format!("\n    (polygon {})", pts(ring))).collect();
        let name = if name.is_empty() || self.is_kicad_5() {
            String::new()
        } else {
            format!(" (name {})", quote(name))
        };
        let one = |layers: Layers| {
            let [before, after] = body(layers);
            let plural = if layers.len() == 1 { "" } else { "s" };
            format!(
                "(zone (layer{plural} {}){name} (hatch edge 0.5) {before}{polygons}{after})",
                self.layers(layers)
            )
        };
        if self.is_kicad_5() {
            return (layers & self.stack)
                .iter()
                .map(|layer| one(layer.into()))
                .collect::<Vec<_>>()
                .join("\n  ");
        }
        one(layers & self.stack)
    }

    fn zone(&self, zone: &Zone) -> String {
        let connection = match zone.connection {
            PadConnection::Thermal => "",
            PadConnection::Solid => " yes",
            PadConnection::ThermalOnHoles => " thru_hole_only",
            PadConnection::None => " no",
        };
        let net_name = if self.has_net_codes() {
            format!(" (net_name {})", quote(zone.net.name()))
        } else {
            String::new()
        };
        let settings = format!(
            "{}{net_name} (priority {})\n    (connect_pads{connection} (clearance {})) (min_thickness {}){}\n    \
             (fill yes (thermal_gap {}) (thermal_bridge_width {}))",
            self.net(&zone.net),
            zone.priority,
            to_mm(zone.clearance),
            to_mm(zone.min_width),
            self.fill_style(zone),
            to_mm(zone.thermal_gap),
            to_mm(zone.spoke_width),
        );
        self.area(&zone.name, zone.layers, &zone.outline, |layers| {
            [
                settings.clone(),
                zone.fills
                    .iter()
                    .filter(|fill| layers.contains(fill.layer))
                    .map(|fill| self.fill(fill))
                    .collect(),
            ]
        })
    }

    /// Says that fills are not drawn with a pen, in the versions that have to be told.
    pub(super) fn fill_style(&self, zone: &Zone) -> &'static str {
        let stroked = zone.fills.iter().any(|fill| fill.stroke > 0);
        if stroked || self.is_kicad_5() || self.names.version > Version::KICAD_9 {
            ""
        } else {
            " (filled_areas_thickness no)"
        }
    }

    pub(super) fn fill(&self, fill: &Fill) -> String {
        let layer =
            if self.is_kicad_5() { String::new() } else { format!(" (layer {})", self.layer(fill.layer)) };
        format!("\n    (filled_polygon{layer} {})", pts(&fill.points))
    }

    fn keepout(&self, keepout: &Keepout) -> String {
        let bans = keepout.bans;
        let all = [
            ("tracks", bans.tracks),
            ("vias", bans.vias),
            ("copperpour", bans.pours),
            ("pads", bans.pads),
            ("footprints", bans.footprints),
        ];
        let known = all.iter().take(if self.is_kicad_5() { 3 } else { 5 });
        let list: String = known
            .map(|(what, banned)| format!(" ({what} {}allowed)", if *banned { "not_" } else { "" }))
            .collect();
        self.area(&keepout.name, keepout.layers, &keepout.outline, |_| {
            [format!("(keepout{list})"), String::new()]
        })
    }

    fn graphic(&self, prefix: &str, graphic: &Graphic) -> String {
        let layer = match graphic.surface {
            Surface::Copper(layer) => self.layer(layer),
            other => quote(&other.to_string()),
        };
        let has_net = !graphic.net.is_none() && self.names.version >= Version::KICAD_8;
        let net = if has_net { format!(" {}", self.net(&graphic.net)) } else { String::new() };
        self.stroke(prefix, &graphic.stroke, &format!(" (layer {layer}){net}"))
    }

    pub(super) fn stroke(&self, prefix: &str, stroke: &Stroke, rest: &str) -> String {
        let fill = match stroke.filled {
            _ if self.is_kicad_5() || !stroke.figure.is_closed() => "",
            true => " (fill yes)",
            false => " (fill none)",
        };
        let drawn =
            |figure: String| format!("({prefix}_{figure}{rest} (width {}){fill})", to_mm(stroke.width));
        let line = |&[a, b]: &[Point; 2]| drawn(format!("line (start {}) (end {})", xy(a), xy(b)));
        let lines = |points: &[Point]| points.array_windows().map(line).collect::<Vec<_>>().join("\n  ");
        match &stroke.figure {
            Figure::Line(ends) => line(ends),
            &Figure::Arc([start, mid, end]) if self.names.version < Version::KICAD_6 => {
                match Arc::through(start, mid, end) {
                    Some(arc) => drawn(format!(
                        "arc (start {}) (end {}) (angle {:.6})",
                        xy(arc.center()),
                        xy(start),
                        arc.sweep().to_degrees()
                    )),
                    None => line(&[start, end]),
                }
            }
            &Figure::Arc([start, mid, end]) => {
                drawn(format!("arc (start {}) (mid {}) (end {})", xy(start), xy(mid), xy(end)))
            }
            &Figure::Circle([center, rim]) => {
                drawn(format!("circle (center {}) (end {})", xy(center), xy(rim)))
            }
            // KiCad 5 fills every polygon.
            Figure::Polygon(points) if self.is_kicad_5() && !stroke.filled => {
                lines(&points.iter().chain(points.first()).copied().collect::<Vec<_>>())
            }
            Figure::Polygon(points) => drawn(format!("poly {}", pts(points))),
            Figure::Path(points) => lines(points),
        }
    }

    fn text(&self, head: &str, text: &Text, parent: &Placement) -> String {
        let word = |align, start, end| match align {
            Align::Start => start,
            Align::Center => "",
            Align::End => end,
        };
        let mirror = if text.mirrored { " mirror" } else { "" };
        let justify =
            [word(text.horizontal, " left", " right"), word(text.vertical, " top", " bottom"), mirror]
                .concat();
        format!(
            "({head} {} {} (layer {}{}) (effects (font (size {} {}) (thickness {}){}) (justify{justify})))",
            quote(&text.text),
            position(text.at, parent.angle + text.angle),
            if text.in_mask || text.on_silk {
                quote(&text.surface().to_string())
            } else {
                self.layer(text.layer)
            },
            if text.knockout && self.names.version > Version::KICAD_6 { " knockout" } else { "" },
            to_mm(text.size.y),
            to_mm(text.size.x),
            to_mm(text.thickness),
            if text.italic { " italic" } else { "" },
        )
    }

    fn footprint(&self, footprint: &Footprint) -> String {
        let placement = &footprint.placement;
        let (fab, mirror) =
            if placement.side == Side::Back { ("B.Fab", " (justify mirror)") } else { ("F.Fab", "") };
        let label = |kind: &str, text: &str, y: i8| {
            let effects = format!("(effects (font (size 0.6 0.6) (thickness 0.1)){mirror})");
            format!("(fp_text {kind} {} (at 0 {y}) (layer \"{fab}\") {effects})", quote(text))
        };
        let mut parts =
            vec![label("reference", &footprint.reference, 0), label("value", &footprint.value, 1)];
        if !footprint.net_ties.is_empty() {
            let groups: String =
                footprint.net_ties.iter().map(|group| format!(" {}", quote(&group.join(",")))).collect();
            let as_field = self.names.version > Version::KICAD_6;
            parts.push(if as_field {
                format!("(net_tie_pad_groups{groups})")
            } else {
                "(tags \"net tie\")".to_owned()
            });
        }
        let to_board = |point| placement.to_board(point);
        parts.extend(footprint.graphics.iter().map(|graphic| self.graphic("fp", graphic)));
        parts.extend(footprint.texts.iter().map(|text| self.text("fp_text user", text, placement)));
        parts.extend(footprint.pads.iter().map(|pad| self.pad(pad, placement)));
        parts.extend(footprint.zones.iter().map(|zone| self.zone(&zone.map(to_board))));
        parts.extend(footprint.keepouts.iter().map(|keepout| self.keepout(&keepout.map(to_board))));
        format!(
            "({} {} (layer {}) {}\n    {}\n  )",
            if self.is_kicad_5() { "module" } else { "footprint" },
            quote(&footprint.name),
            self.layer(placement.side.layer()),
            position(placement.at, placement.angle),
            parts.join("\n    "),
        )
    }
}
