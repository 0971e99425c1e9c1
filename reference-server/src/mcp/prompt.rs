//! A prompt and its arguments.

use serde_json::{Value, json};

use super::invalid_params;

pub(super) struct Argument {
    pub name: &'static str,
    pub description: &'static str,
    pub required: bool,
}

pub(super) struct Prompt {
    pub name: &'static str,
    pub description: &'static str,
    pub arguments: &'static [Argument],
    pub text: &'static str,
}

impl Prompt {
    pub fn listing(&self) -> Value {
        let describe = |argument: &Argument| {
            let Argument { name, description, required } = argument;
            json!({ "name": name, "description": description, "required": required })
        };
        let arguments: Vec<_> = self.arguments.iter().map(describe).collect();
        json!({ "name": self.name, "description": self.description, "arguments": arguments })
    }

    /// The given arguments, in the prompt's order.
    pub fn values<'a>(&self, given: &'a Value) -> Result<Vec<(&'static str, &'a str)>, rmcp::ErrorData> {
        let value_of = |argument: &Argument| match &given[argument.name] {
            Value::String(value) => Some(Ok((argument.name, value.as_str()))),
            Value::Null if !argument.required => None,
            _ => Some(Err(invalid_params(format!("{} needs the text {}", self.name, argument.name)))),
        };
        self.arguments.iter().filter_map(value_of).collect()
    }
}

pub(super) fn user_says(content: Value) -> Value {
    json!({ "role": "user", "content": content })
}
