//! Writes the session: all the wires and vias of a routed design.

use std::collections::BTreeMap;

use super::{Design, Prewired};
use crate::board::{Board, Figure, Item, Layer, Net, Track, Via};
use crate::geometry::Point;

impl Design {
    /// The `.ses` file for this design's board as it is after routing. A CAD program replaces its
    /// wires with those of the session, so that has the design's own too, except the fixed ones.
    pub fn session(&self, routed: &Board) -> Vec<u8> {
        let mut entries: BTreeMap<&Net, Vec<String>> = BTreeMap::new();
        let mut padstacks: BTreeMap<String, &Via> = BTreeMap::new();
        for (id, item) in routed.items() {
            let Prewired { kind, padstack } = self.prewired.get(&id).cloned().unwrap_or_default();
            let kind = match kind.as_str() {
                "fix" => continue,
                "protect" => " (type protect)",
                _ => "",
            };
            match item {
                Item::Track(track) => {
                    entries.entry(&track.net).or_default().push(format!("(wire {}{kind})", self.path(track)))
                }
                Item::Via(via) => {
                    let name = padstack.unwrap_or_else(|| self.padstack_name(via));
                    entries.entry(&via.net).or_default().push(format!(
                        "(via {} {}{kind})",
                        quoted(&name),
                        self.xy(via.at)
                    ));
                    padstacks.insert(name, via);
                }
                _ => {}
            }
        }
        let library: String = padstacks.iter().map(|(name, via)| self.padstack(name, via)).collect();
        let net = |(net, entries): (&&Net, &Vec<String>)| {
            format!("      (net {}\n        {}\n      )\n", quoted(net.name()), entries.join("\n        "))
        };
        let network: String = entries.iter().map(net).collect();
        let name = quoted(&self.name);
        let (unit, steps) = self.units.resolution;
        let text = format!(
            "(session {name}
  (base_design {name})
  (placement
    (resolution {unit} {steps})
  )
  (was_is
  )
  (routes
    (resolution {unit} {steps})
    (parser
      (host_cad \"mcprove\")
      (host_version \"{}\")
    )
    (library_out
{library}    )
    (network_out
{network}    )
  )
)
",
            env!("CARGO_PKG_VERSION")
        );
        if self.is_bytewise {
            text.chars().map(|character| character as u8).collect()
        } else {
            text.into_bytes()
        }
    }

    fn xy(&self, point: Point) -> String {
        format!("{} {}", self.units.steps(point.x), self.units.steps(-point.y))
    }

    fn layer(&self, layer: Layer) -> String {
        quoted(self.layer_names.get(&layer).map_or("", String::as_str))
    }

    fn path(&self, track: &Track) -> String {
        let ends = vec![track.start, track.end];
        let points = track.mid.map_or(ends, |mid| Figure::Arc([track.start, mid, track.end]).flattened(200));
        let points: Vec<String> = points.into_iter().map(|point| self.xy(point)).collect();
        format!("(path {} {} {})", self.layer(track.layer), self.units.steps(track.width), points.join(" "))
    }

    /// The design's name for a via of this size, or else one from which KiCad reads the drill.
    fn padstack_name(&self, via: &Via) -> String {
        match self
            .vias
            .iter()
            .find(|stack| stack.via.diameter == via.diameter && stack.via.drill == via.drill)
        {
            Some(stack) => stack.name.clone(),
            None => {
                let [diameter, drill] = [via.diameter, via.drill].map(|size| size as f64 / 1e3);
                format!("Via[0-{}]_{diameter}:{drill}_um", self.layer_names.len() - 1)
            }
        }
    }

    fn padstack(&self, name: &str, via: &Via) -> String {
        let layers = self.layer_names.keys().filter(|&&layer| via.layers().contains(layer));
        let diameter = self.units.steps(via.diameter);
        let shapes: String = layers
            .map(|&layer| format!("        (shape (circle {} {diameter} 0 0))\n", self.layer(layer)))
            .collect();
        format!("      (padstack {}\n{shapes}        (attach off)\n      )\n", quoted(name))
    }
}

/// Some importers take quotes for a part of the name, so a plain word goes without.
fn quoted(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "_.$+/".contains(c));
    if is_plain { word.to_owned() } else { format!("\"{}\"", word.replace('"', "''")) }
}
