//! The widths and clearances in the `rule` lists of a design.

use super::Reading;
use super::syntax::List;
use super::units::Units;
use crate::geometry::Nm;

/// Rules that bind only placement, or that say how to route and not what is legal.
const HINTS: [&str; 9] = [
    "junction_type",
    "limit_bends",
    "limit_crossing",
    "limit_way",
    "max_stagger",
    "max_stub",
    "reorder",
    "tjunction",
    "via_at_smd",
];

/// What the `rule` lists of a structure, a layer, a class or a net ask for.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Limits {
    pub width: Option<Nm>,
    /// The largest that a wire or a via needs to anything.
    pub clearance: Option<Nm>,
    pub between_pads: Option<Nm>,
    pub to_boundary: Option<Nm>,
}

impl Limits {
    pub fn read(holder: &List, units: Units) -> Reading<Self> {
        let mut limits = Self::default();
        for rule in holder.all("rule").flat_map(|rule| &rule.lists) {
            match rule.head() {
                "width" => limits.width = Some(units.length_at(rule, 0)?),
                "clearance" | "clear" => limits.add_clearance(units.length_at(rule, 0)?.max(0), rule),
                hint if HINTS.contains(&hint) => {}
                _ => return Err(rule.unsupported()),
            }
        }
        Ok(limits)
    }

    fn add_clearance(&mut self, gap: Nm, rule: &List) {
        let Some(types) = rule.find("type") else {
            self.clearance = self.clearance.max(Some(gap));
            return;
        };
        for name in types.words().map(str::to_lowercase) {
            match name.split_once('_').unwrap_or_default() {
                ("smd" | "pin", "smd" | "pin") => {
                    self.between_pads = Some(self.between_pads.unwrap_or(gap).min(gap))
                }
                (_, "boundary") | ("boundary", _) => self.to_boundary = self.to_boundary.max(Some(gap)),
                ("default" | "wire" | "via" | "smd" | "pin", "default" | "wire" | "via" | "smd" | "pin") => {
                    self.clearance = self.clearance.max(Some(gap));
                }
                _ => {}
            }
        }
    }
}
