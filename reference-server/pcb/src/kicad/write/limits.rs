//! The limits in the `setup` of a KiCad 5 board.

use super::super::project::limits;
use super::super::sexpr::Node;
use super::Writer;
use crate::board::Rules;
use crate::geometry::to_mm;

/// While a board has any of these, later KiCads take no limit or severity from its project.
const OLD_SETTINGS: &str = "blind_buried_vias_allowed clearance_min defaults edge_width hole_to_hole_min \
    max_error mod_edge_width mod_text_size mod_text_width pad_drill pad_size pcb_text_size pcb_text_width \
    segment_width through_hole_min trace_clearance trace_min user_diff_pair user_trace_width user_via \
    uvia_drill uvia_min_drill uvia_min_size uvia_size uvias_allowed via_drill via_min_annulus via_min_drill \
    via_min_size via_size zone_45_only zone_clearance";

impl Writer<'_> {
    /// Rewrites the limits. If an edit has no key here, they all give way to those of the project.
    pub(super) fn declare_limits(&mut self, setup: Node, before: &Rules, rules: &Rules) {
        let mut fits = before.severities == rules.severities && before.min_spokes == rules.min_spokes;
        let mut changes = Vec::new();
        for ((_, key, old), (_, _, new)) in
            limits(&mut before.clone()).into_iter().zip(limits(&mut rules.clone()))
        {
            match setup.find(key) {
                _ if old == new => {}
                Some(node) => changes.push((node, format!("({key} {})", to_mm(*new)))),
                None => fits = false,
            }
        }
        if !fits {
            let old = OLD_SETTINGS.split(' ').flat_map(|key| setup.all(key));
            changes = old.map(|node| (node, String::new())).collect();
        }
        for (node, text) in changes {
            self.replace(node, text);
        }
    }
}
