//! Tells apart the nets that custom rules treat differently.

use super::expression::{Expression, Operator};
use super::{ConstraintKind, CustomRules, Question};
use crate::drc::object::Object;

impl CustomRules {
    /// The truth of each simple test in the rules on tracks and vias, with the object as `A` and as
    /// `B`. Two nets of one class with the same answers are routed under the same rules.
    pub fn answers_for(&self, object: &Object) -> Vec<bool> {
        // For this kind, `isCoupledDiffPair` needs no second item.
        let evaluation = self.evaluation(Question::new(ConstraintKind::PairGap, object));
        let mut pending: Vec<&Expression> = Vec::new();
        for rule in &self.rules {
            if rule.constraints.iter().any(|(kind, _)| !kind.is_about_routes()) {
                pending.extend(&rule.condition);
            }
        }
        let mut answers = Vec::new();
        while let Some(expression) = pending.pop() {
            match expression {
                Expression::Not(inner) => pending.push(inner),
                Expression::Binary(Operator::And | Operator::Or, sides) => pending.extend(sides.iter()),
                test => {
                    let as_either = [[Some(object), None], [None, Some(object)]];
                    answers.extend(as_either.map(|items| evaluation.number(test, items) != 0.0));
                }
            }
        }
        answers
    }
}
