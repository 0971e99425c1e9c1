//! What the params and result of each method look like, in each revision.

mod language;
mod methods;
#[cfg(test)]
mod oracle;
mod payloads;

use std::collections::HashMap;
use std::sync::OnceLock;

pub use language::Problem;
pub use payloads::LOG_LEVELS;
use serde_json::Value;

use self::language::Shape;
use super::frame::Side;
use super::message::Message;
use super::revision::Revision;

struct MethodShape {
    /// The whole request or notification, as far as it depends on the method.
    message: Shape,
    result: Option<Shape>,
    /// `None` where both sides may send it.
    sender: Option<Side>,
}

struct Shapes {
    methods: HashMap<&'static str, MethodShape>,
    input_required: Shape,
    task_created: Shape,
}

fn shapes(revision: Revision) -> &'static Shapes {
    static ALL: [OnceLock<Shapes>; Revision::ALL.len()] = [const { OnceLock::new() }; Revision::ALL.len()];
    ALL[revision as usize].get_or_init(|| methods::of(revision))
}

/// Whether the revision lets this side use the method.
pub fn is_defined(revision: Revision, method: &str, from: Side) -> bool {
    shapes(revision).methods.get(method).is_some_and(|found| found.sender.is_none_or(|sender| sender == from))
}

/// Judges a request or notification. `None` if the revision does not know its method.
pub fn check_message(revision: Revision, message: &Message) -> Option<Result<(), Problem>> {
    Some(shapes(revision).methods.get(message.method()?)?.message.check(&message.json))
}

/// Judges a result by its request and `resultType`, never against a union, which would accept anything.
pub fn check_result(revision: Revision, request: &Message, result: &Value) -> Option<Result<(), Problem>> {
    let shapes = shapes(revision);
    let plain = shapes.methods.get(request.method()?)?.result.as_ref()?;
    let result_type = if revision.is_modern() { result["resultType"].as_str() } else { None };
    let shape = match result_type {
        Some("input_required") => &shapes.input_required,
        Some("complete") => plain,
        Some(_) => return None,
        None if request.params().get("task").is_some() && result.get("task").is_some() => {
            &shapes.task_created
        }
        None => plain,
    };
    Some(shape.check(result).map_err(|problem| problem.inside("result")))
}
