//! The board's rules and its custom rules together. The check, the filler and the router all ask here.

use std::sync::Arc;

use super::custom::{Constraint, ConstraintKind, CustomRules, Question};
use super::object::{Object, Origin, Role};
use crate::board::{Board, PadConnection, Rules, Surface};
use crate::geometry::Nm;

#[derive(Clone, Debug)]
pub(crate) struct Rulebook {
    pub rules: Arc<Rules>,
    pub custom: Arc<CustomRules>,
    /// What most objects ask of each other, or may ask under a custom rule.
    usual: Nm,
}

/// How a zone joins one pad.
#[derive(Clone, Copy)]
pub(crate) struct Relief {
    /// Never [`PadConnection::ThermalOnHoles`].
    pub connection: PadConnection,
    pub gap: Nm,
    pub spoke_width: Nm,
    pub spokes: Constraint,
}

impl Rulebook {
    pub fn new(board: &Board) -> Self {
        let rules = board.shared_rules();
        let custom = CustomRules::new(board);
        let usual = (rules.default_class.clearance.max(rules.min_clearance))
            .max(custom.largest(ConstraintKind::Clearance))
            .max(custom.largest(ConstraintKind::PhysicalClearance));
        Self { rules, custom: custom.into(), usual }
    }

    /// No demand on a pair is larger than the sum of their margins.
    pub fn margin(&self, object: &Object) -> Nm {
        let Self { rules, custom, usual } = self;
        let asks = match object.role {
            Role::Hole => (rules.hole_clearance.max(rules.hole_to_hole).max(object.clearance))
                .max(custom.largest(ConstraintKind::HoleClearance))
                .max(custom.largest(ConstraintKind::HoleToHole))
                .max(custom.largest(ConstraintKind::PhysicalHoleClearance)),
            Role::Edge => rules.edge_clearance.max(custom.largest(ConstraintKind::EdgeClearance)),
            Role::Silk => {
                self.largest_silk_clearance() + object.circle_pen() + rules.mask.margin.max(0) + usual
            }
            Role::Courtyard => custom.largest(ConstraintKind::CourtyardClearance),
            _ if object.mask.is_empty() && object.mask_margin == 0 => object.clearance,
            _ => object
                .clearance
                .max(rules.mask.min_web.max(rules.mask.to_copper) + 2 * object.mask_margin.max(0)),
        };
        asks.max(*usual) - usual / 2 + 1
    }

    /// The most that any rule asks round the silkscreen.
    pub(super) fn largest_silk_clearance(&self) -> Nm {
        self.silk_clearance().max(self.custom.largest(ConstraintKind::SilkClearance))
    }

    pub(super) fn silk_clearance(&self) -> Nm {
        self.rules.silk.map_or(0, |silk| silk.clearance)
    }

    /// The limits on one size of an object, such as a track's width.
    pub fn size(&self, kind: ConstraintKind, object: &Object) -> Constraint {
        let question = Question::new(kind, object);
        // KiCad sizes a hole and its rings once, whatever the layer.
        let question = if matches!(object.origin(), Origin::Via(_) | Origin::Pad(_)) {
            question
        } else {
            question.on(object.surface())
        };
        self.custom.apply(question, Constraint { min: self.least(kind, object), ..Constraint::default() })
    }

    fn least(&self, kind: ConstraintKind, object: &Object) -> Option<Nm> {
        let rules = &self.rules;
        Some(match (kind, object.origin()) {
            (ConstraintKind::ViaDiameter, Origin::Via(via)) if via.micro => {
                rules.of_class(&rules.microvia_diameters, &via.net).unwrap_or(rules.min_microvia_diameter)
            }
            (ConstraintKind::HoleSize, Origin::Via(via)) if via.micro => rules.min_microvia_drill,
            (ConstraintKind::TrackWidth, _) => rules.min_track_width,
            (ConstraintKind::ViaDiameter, _) => rules.min_via_diameter,
            (ConstraintKind::HoleSize, _) => rules.min_drill,
            (ConstraintKind::AnnularWidth, _) => rules.min_annular_width,
            (ConstraintKind::PairGap, _) => rules.min_clearance,
            (ConstraintKind::TextHeight, _) if object.role == Role::Silk => rules.silk?.min_text_height,
            (ConstraintKind::TextThickness, _) if object.role == Role::Silk => rules.silk?.min_text_thickness,
            _ => return None,
        })
    }

    /// Whether a custom rule disallows the object. Keepouts are demands on pairs.
    pub fn disallows(&self, object: &Object) -> bool {
        let rule = self.custom.ban(object);
        rule.is_some() && !self.custom.is_ignored(rule)
    }

    /// A pad's own settings go first, then custom rules, then the zone's settings.
    pub fn relief(&self, pad: &Object, fill: &Object) -> Option<Relief> {
        let own = pad.pad()?;
        let zone = fill.zone()?;
        let surface = Surface::Copper(fill.layers.iter().next()?);
        let question = |kind| Question::new(kind, pad).against(fill).on(surface);
        let size = |kind, usual| {
            let asked = self.custom.apply(question(kind), Constraint::default());
            asked.choose(asked.min.unwrap_or(usual))
        };
        let asked = own
            .overrides
            .connection
            .or_else(|| self.custom.connection(question(ConstraintKind::ZoneConnection)));
        Some(Relief {
            connection: match asked.unwrap_or(zone.connection) {
                PadConnection::ThermalOnHoles if own.is_plated() => PadConnection::Thermal,
                PadConnection::ThermalOnHoles => PadConnection::Solid,
                other => other,
            },
            gap: (own.overrides.thermal_gap.filter(|&gap| gap > 0))
                .unwrap_or_else(|| size(ConstraintKind::ThermalGap, zone.thermal_gap)),
            spoke_width: (own.overrides.spoke_width.filter(|&width| width > 0))
                .unwrap_or_else(|| size(ConstraintKind::SpokeWidth, zone.spoke_width)),
            spokes: self
                .custom
                .apply(question(ConstraintKind::Spokes), Constraint::at_least(self.rules.min_spokes.into())),
        })
    }
}
