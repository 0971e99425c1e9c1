//! What the rules say about items that are not on the board yet.

use super::finding::{Detail, Finding, settle_claims};
use super::judge::Verdicts;
use super::object::Object;
use super::{Checker, Violation, alone, describe};
use crate::board::{EditError, Item, ItemId};

impl Checker {
    /// The violations that adding these items would cause, with each other or with the board.
    /// Their subjects have the ids that adding them in order would give. What is about a whole net,
    /// such as an open connection or a length, is not looked at.
    pub fn conflicts(&self, items: &[Item]) -> Result<Vec<Violation>, EditError> {
        let scene = &self.state.scene;
        let proposed = self.propose(items)?;
        let first = scene.objects.len();
        let mut verdicts = Verdicts::default();
        let numbered = || (first..).zip(&proposed);
        for (number, object) in numbered() {
            let reach = scene.reach(object);
            alone::judge((number, object), &scene.rulebook, &mut verdicts.findings);
            scene.near(reach, object.layers, |other| {
                if self.state.is_present(other) {
                    verdicts.judge_pair((number, object), (other, &scene.objects[other]), &scene.rulebook);
                }
            });
            for earlier in numbered().take_while(|earlier| earlier.0 < number) {
                if earlier.1.layers.meets(object.layers) && scene.reach(earlier.1).intersects(reach) {
                    verdicts.judge_pair((number, object), earlier, &scene.rulebook);
                }
            }
        }
        let object = |number: usize| scene.objects.get(number).unwrap_or_else(|| &proposed[number - first]);
        let mut findings = verdicts.findings;
        findings.retain(|finding| !self.state.is_excused(finding, finding.objects.map(object)));
        if findings.iter().any(|finding| finding.detail == Detail::Claim) {
            findings.extend(self.state.claims());
            settle_claims(&mut findings, object);
            findings.retain(|finding: &Finding| {
                finding.objects.iter().any(|&number| number >= first)
                    || matches!(finding.detail, Detail::Rival(rival) if rival >= first)
            });
        }
        let mut violations = describe::violations(&findings, &scene.rulebook, object);
        describe::settle(&self.board, &mut violations);
        Ok(violations)
    }

    fn propose(&self, items: &[Item]) -> Result<Vec<Object>, EditError> {
        let mut proposed = Vec::new();
        let mut unknown_nets = Vec::new();
        for (id, item) in (self.board.next_id().0..).zip(items) {
            self.board.admits(item)?;
            proposed.extend(self.state.scene.propose(
                &self.board,
                ItemId(id),
                item.clone(),
                &mut unknown_nets,
            ));
        }
        Ok(proposed)
    }
}
