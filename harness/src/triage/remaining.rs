//! The triage of the violations that probes and wire rules have observed, and that no driver has taken up.

use std::time::Duration;

use mcprove_core::catalogue::{Family, Level, RuleId};
use mcprove_core::report::Command;
use mcprove_core::script::{Action, Step};
use mcprove_core::transcript::Origin;
use mcprove_core::violation::Violation;
use mcprove_core::wire::{Frame, Kind, List, Message, Side, Transport};
use tokio::time::Instant;

use super::finding::{UnconfirmedFinding, triage};
use super::minimise::Effort;
use crate::engine::Engine;
use crate::probes::makes_plain_requests;

/// After this long the rest are saved unconfirmed, so that a server with many faults costs no long run.
const TOTAL_TIME: Duration = Duration::from_secs(5);

/// `can_confirm` says whether the server is there to be asked again.
pub async fn triage_the_rest(engine: &Engine, command: Command, can_confirm: bool) {
    let deadline = Instant::now() + TOTAL_TIME;
    engine.recorder().judge_silences();
    // Confirming one can bring up another.
    while let Some((key, violation)) = engine.ledger.unexplained_violations().into_iter().next() {
        let step = step_that_shows(key.rule, &violation);
        let is_check = matches!(step.action, Action::Check(_));
        let subject = violation.subject.clone();
        let level = key.rule.rule().level.max(violation.at_most.unwrap_or(Level::Must));
        // A probe cannot be shrunk, and a second run costs a session, which only a `must` is worth.
        let is_grave_enough = if is_check { level == Level::Must } else { level < Level::Note };
        // Only these call tools with arguments of their own, and probes belong to `check`.
        let is_own_step = command == Command::Check || command == Command::Fuzz && !is_check;
        // A crash has been confirmed by its probe, and a silence would cost another timeout.
        let is_worth_confirming = is_grave_enough
            && is_own_step
            && violation.symptom.cause.is_none()
            && !engine.context.reproductions.borrow().contains_key(&(key.rule, subject.clone()));
        let unconfirmed = UnconfirmedFinding {
            effort: Effort { shrinks: !is_check, ..Effort::BRIEF },
            ..UnconfirmedFinding::new(key.rule, subject.as_deref(), violation, vec![step.clone().into()])
        };
        // What an opening shows would take a new process to see again.
        let is_of_opening = is_check
            && unconfirmed.violation.origin() == Origin::Opening
            && engine.transport() == Transport::Stdio;
        if can_confirm && is_worth_confirming && !is_of_opening && Instant::now() < deadline {
            triage(engine, unconfirmed).await;
        } else {
            // In an earlier revision the same fault may have been shrunk, and it is to be one file.
            let earlier = engine
                .context
                .reproductions
                .borrow()
                .get(&(key.rule, subject))
                .map(|known| known.steps.clone());
            let earlier = earlier.filter(|steps| {
                matches!(
                    (&steps[..], &step.action),
                    ([Step { action: Action::Call(_), .. }], Action::Call(_))
                )
            });
            unconfirmed.save(engine, earlier.unwrap_or(vec![step]), None);
        }
    }
}

/// The very request where that is enough, or else the check that made it.
fn step_that_shows(rule: RuleId, violation: &Violation) -> Step {
    let sent =
        violation.evidence.iter().filter_map(|entry| entry.frame()).find(|frame| frame.from == Side::Client);
    let is_plain = |request: &&Message| {
        request.kind == Kind::Request
            && (request.subject().is_some() || List::ALL.iter().any(|list| request.is(list.method())))
    };
    let request = sent.and_then(Frame::message).filter(is_plain);
    let is_survival = rule.family() == Family::Survives;
    match (violation.origin(), request) {
        (Origin::Check(probe), _) if probe == rule || is_survival || !makes_plain_requests(probe) => {
            Action::Check(probe).into()
        }
        (_, Some(request)) if !is_survival => Step::repeating(request),
        (Origin::Check(probe), _) => Action::Check(probe).into(),
        _ => Action::Check(rule).into(),
    }
}
