//! Steps in the form in which they are shrunk: each on its own, those that start together too.

use std::rc::Rc;

use mcprove_core::arguments::Guard;
use mcprove_core::schema::Validator;
use mcprove_core::script::{Action, Play, Step, ToolCall};
use mcprove_core::template;
use mcprove_core::wire::List;
use serde_json::Value;

type Rebuild<'a> = Rc<dyn Fn(&Value) -> Option<Step> + 'a>;

#[derive(Clone)]
pub struct PlannedStep<'a> {
    /// Neighbours with the same number start at the same moment.
    group: Option<usize>,
    pub step: Step,
    /// What the step was made from.
    pub input: Option<Value>,
    rebuild: Option<Rebuild<'a>>,
}

impl<'a> PlannedStep<'a> {
    /// A step that `rebuild` can make again from a simpler input, unless that makes it another kind of case.
    pub fn with_input(self, input: Value, rebuild: impl Fn(&Value) -> Option<Step> + 'a) -> Self {
        Self { input: Some(input), rebuild: Some(Rc::new(rebuild)), ..self }
    }

    pub(super) fn rebuilt(&self, input: &Value) -> Option<Self> {
        Some(Self { step: self.rebuild.as_ref()?(input)?, input: Some(input.clone()), ..self.clone() })
    }

    /// Lets the valid arguments of a call shrink for as long as they stay valid.
    pub(super) fn with_arguments_as_input(self, tools: &[Value], guard: &Guard) -> Self {
        let Action::Call(call) = self.step.action.clone() else { return self };
        let tool = tools.iter().find(|tool| template::literal_text(List::Tools.name_of(tool)) == call.tool);
        let validator = tool.and_then(|tool| Validator::new(&tool["inputSchema"]).ok());
        match validator.zip(template::without_variables(&call.with)) {
            Some((validator, arguments)) if self.input.is_none() && validator.accepts(&arguments) => {
                let step = self.step.clone();
                let tool = tool.cloned().unwrap_or_default();
                let guard = guard.clone();
                self.with_input(arguments, move |simpler| {
                    let action = Action::Call(ToolCall { with: template::literal(simpler), ..call.clone() });
                    (validator.accepts(simpler) && guard.permits(&tool, simpler))
                        .then(|| Step { action, ..step.clone() })
                })
            }
            _ => self,
        }
    }
}

impl From<Step> for PlannedStep<'_> {
    fn from(step: Step) -> Self {
        Self { group: None, step, input: None, rebuild: None }
    }
}

pub fn planned<'a>(steps: &[Step]) -> Vec<PlannedStep<'a>> {
    let mut planned = Vec::new();
    for (group, step) in steps.iter().enumerate() {
        match &step.action {
            Action::Parallel(together) => {
                planned.extend(
                    together.iter().map(|inner| PlannedStep { group: Some(group), ..inner.clone().into() }),
                );
            }
            _ => planned.push(step.clone().into()),
        }
    }
    planned
}

pub(super) fn grouped(planned: &[PlannedStep<'_>]) -> Vec<Step> {
    let as_step = |together: &[PlannedStep<'_>]| match together {
        [only] => only.step.clone(),
        _ => Action::Parallel(together.iter().map(|planned| planned.step.clone()).collect()).into(),
    };
    planned.chunk_by(|a, b| a.group.is_some() && a.group == b.group).map(as_step).collect()
}

pub fn can_race(planned: &[PlannedStep<'_>]) -> bool {
    grouped(planned)
        .iter()
        .any(|step| step.drop || matches!(step.action, Action::Parallel(_) | Action::Cancel(_)))
}

pub(super) fn by_one_actor(planned: &mut [PlannedStep<'_>]) {
    let Some(only) = planned.iter().filter_map(|planned| planned.step.named_actor()).min().map(str::to_owned)
    else {
        return;
    };
    for planned in planned {
        match &mut planned.step.action {
            Action::Play(Play { actor: Some(actor), .. })
            | Action::Call(ToolCall { actor: Some(actor), .. })
            | Action::Disconnect(actor) => {
                actor.clone_from(&only);
            }
            _ => {}
        }
    }
}

pub(super) fn with_all_replies(planned: &mut [PlannedStep<'_>]) {
    for planned in planned {
        planned.step.drop = false;
    }
}

pub(super) fn one_at_a_time(planned: &mut [PlannedStep<'_>]) {
    for planned in planned {
        planned.group = None;
    }
}

/// The steps one after another, each with its reply.
pub fn in_turn(steps: &[Step]) -> Vec<Step> {
    planned(steps).into_iter().map(|planned| Step { drop: false, ..planned.step }).collect()
}
