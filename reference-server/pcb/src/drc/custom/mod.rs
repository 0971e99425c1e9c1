//! The custom rules of a `.kicad_dru` file. Of those that match, the last in the file decides.

mod answers;
mod constraint;
mod evaluate;
mod expression;
mod file;
mod property;
mod regions;
mod surfaces;

use std::sync::Arc;

pub(crate) use constraint::{Constraint, ConstraintKind, RuleNumber};
pub(crate) use evaluate::{Question, RouteMembers};

use self::constraint::banned;
use self::evaluate::{Evaluation, Surroundings, exists_on};
use self::expression::{Expression, Function, Selector};
use self::file::{CustomRule, RuleFile};
use super::Unapplied;
use super::object::{Object, Origin, Role};
use crate::board::{Board, Layers, Net, PadConnection, Rules, Severity};
use crate::geometry::Nm;

#[derive(Debug)]
pub(crate) struct CustomRules {
    board_rules: Arc<Rules>,
    rules: Vec<CustomRule>,
    by_kind: [Vec<Constraint>; ConstraintKind::COUNT],
    largest: [Nm; ConstraintKind::COUNT],
    selectors: Vec<Selector>,
    surroundings: Surroundings,
    pub unapplied: Vec<Unapplied>,
}

impl CustomRules {
    pub fn new(board: &Board) -> Self {
        let RuleFile { rules, selectors, unapplied } = RuleFile::read(board.rules());
        let mut by_kind = [const { Vec::new() }; ConstraintKind::COUNT];
        let mut largest = [0; ConstraintKind::COUNT];
        for (number, rule) in (0..).zip(&rules) {
            for &(kind, constraint) in &rule.constraints {
                by_kind[kind as usize].push(Constraint { rule: Some(number), ..constraint });
                largest[kind as usize] = constraint.min.unwrap_or(0).max(largest[kind as usize]);
            }
        }
        let mut surroundings = Surroundings::default();
        if !rules.is_empty() {
            let nets = board.nets();
            let is_paired = |net: &&Net| net.partner().is_some_and(|partner| nets.contains(&partner));
            surroundings.paired = nets.iter().filter(is_paired).cloned().collect();
            surroundings.regions =
                selectors.iter().map(|selector| regions::select(selector, board)).collect();
        }
        Self {
            board_rules: board.shared_rules(),
            rules,
            by_kind,
            largest,
            selectors,
            surroundings,
            unapplied,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    /// Whether some condition asks about an area or a courtyard, so that an item's place matters.
    pub fn depends_on_place(&self) -> bool {
        self.selectors.iter().any(|selector| !matches!(selector, Selector::Route(_)))
    }

    #[inline]
    pub fn has(&self, kind: ConstraintKind) -> bool {
        !self.by_kind[kind as usize].is_empty()
    }

    /// The largest minimum that any rule has for this kind.
    #[inline]
    pub fn largest(&self, kind: ConstraintKind) -> Nm {
        self.largest[kind as usize]
    }

    /// By selector, the patterns of the two pads of each `fromTo`.
    pub fn route_ends(&self) -> impl Iterator<Item = Option<&[String; 2]>> {
        self.selectors
            .iter()
            .map(|selector| if let Selector::Route(ends) = selector { Some(ends) } else { None })
    }

    pub fn name(&self, rule: RuleNumber) -> &str {
        &self.rules[rule as usize].name
    }

    pub fn severity(&self, rule: RuleNumber) -> Option<Severity> {
        self.rules[rule as usize].severity
    }

    pub fn is_ignored(&self, rule: Option<RuleNumber>) -> bool {
        rule.is_some_and(|rule| self.severity(rule) == Some(Severity::Ignore))
    }

    /// What one rule asks, whatever the others do.
    pub fn own_constraint(&self, rule: RuleNumber, kind: ConstraintKind) -> Option<Constraint> {
        self.by_kind[kind as usize].iter().find(|constraint| constraint.rule == Some(rule)).copied()
    }

    /// Whether the rule's condition calls `fromTo`.
    pub fn names_route(&self, rule: RuleNumber) -> bool {
        let condition = self.rules[rule as usize].condition.as_ref();
        condition.is_some_and(|condition| condition.calls(|function| matches!(function, Function::FromTo(_))))
    }

    pub fn is_within_pairs(&self, rule: RuleNumber) -> bool {
        self.rules[rule as usize].within_pairs
    }

    /// `usual`, as the rules that match change it. One whose severity is `ignore` lifts all limits.
    pub fn apply(&self, question: Question, usual: Constraint) -> Constraint {
        if !self.has(question.kind) {
            return usual;
        }
        let constraint = self.matching(question).fold(usual, |so_far, (later, _)| so_far.overridden(later));
        if self.is_ignored(constraint.rule) {
            Constraint { min: None, max: None, ..constraint }
        } else {
            constraint
        }
    }

    pub fn connection(&self, question: Question) -> Option<PadConnection> {
        self.matching(question).last()?.1.connection
    }

    /// The last rule that disallows the object. With the severity `ignore`, it allows it instead.
    pub fn ban(&self, object: &Object) -> Option<RuleNumber> {
        let applies = |rule: &CustomRule| {
            rule.bans & ban_bits(object) != 0
                && rule.surfaces.is_none_or(|surfaces| exists_on(object, surfaces))
        };
        let matching = self.matching(Question::new(ConstraintKind::Disallow, object));
        matching.filter(|(_, rule)| applies(rule)).last()?.0.rule
    }

    pub fn failed_assertions<'a>(&'a self, object: &'a Object) -> impl Iterator<Item = RuleNumber> {
        let question = Question::new(ConstraintKind::Assertion, object);
        let fails = move |test: &'a Expression| !self.evaluation(question.on(object.surface())).holds(test);
        let failed =
            self.matching(question).filter(move |(_, rule)| rule.assertion.as_ref().is_some_and(fails));
        failed.filter_map(|(constraint, _)| constraint.rule)
    }

    fn evaluation<'a>(&'a self, question: Question<'a>) -> Evaluation<'a> {
        Evaluation { question, rules: &self.board_rules, surroundings: &self.surroundings }
    }

    fn matching<'a>(&'a self, question: Question<'a>) -> impl Iterator<Item = (Constraint, &'a CustomRule)> {
        let evaluation = self.evaluation(question);
        self.by_kind[question.kind as usize].iter().filter_map(move |&constraint| {
            let rule = &self.rules[constraint.rule? as usize];
            let is_on_layer =
                rule.surfaces.zip(question.surface).is_none_or(|(set, surface)| set.contains(surface));
            let applies =
                is_on_layer && rule.condition.as_ref().is_none_or(|condition| evaluation.holds(condition));
            applies.then_some((constraint, rule))
        })
    }
}

/// The words of `disallow` that cover the object.
fn ban_bits(object: &Object) -> u16 {
    match object.origin() {
        _ if object.role == Role::Hole => banned::HOLE,
        Origin::Track(_) => banned::TRACK,
        Origin::Via(via) if via.micro => banned::VIA | banned::MICRO_VIA,
        Origin::Via(via) if via.layers() != Layers::ALL => banned::VIA | banned::BURIED_VIA,
        Origin::Via(_) => banned::VIA,
        Origin::Pad(_) => banned::PAD,
        Origin::Zone(zone) if zone.teardrop => banned::TRACK,
        Origin::Zone(_) => banned::ZONE,
        Origin::Keepout(_) => 0,
        Origin::Graphic(_) => banned::GRAPHIC,
        Origin::Text(_) => banned::TEXT,
        Origin::Footprint(_) => banned::FOOTPRINT,
    }
}
