//! What a tool is like, going by a call or two.

use std::time::Duration;

use mcprove_core::arguments::Guard;
use mcprove_core::schema::{Generator, Plain, Unusable};
use mcprove_core::sync::unique_number;
use mcprove_core::violation::Violation;
use mcprove_core::wire::List;
use mcprove_core::wire::message::{items, members};
use mcprove_net::session::Session;
use mcprove_net::transport::{Outgoing, Reply};
use serde_json::{Map, Value, json};

use crate::learning::is_success;
use crate::usual_words::UsualWords;

/// How long a tool is told to take: long enough to overlap with another request, and no longer.
pub const PAUSE: Duration = Duration::from_millis(40);

pub struct ToolTrial {
    pub tool: Value,
    pub generator: Generator,
    pub arguments: Value,
    /// Those of them that other text could not replace.
    pub essential: Map<String, Value>,
    guard: Guard,
    /// `None` if the tool did not answer in time.
    pub reply: Option<Reply>,
    pub elapsed: Duration,
    /// Whether a marker in its arguments comes back in its result.
    pub echoes: bool,
    pub usual_words: UsualWords,
}

/// The violation for a tool whose schema gives no arguments.
pub fn unusable_schema(tool: &str, cause: &Unusable) -> Violation {
    Violation::new("arguments to call it with", format!("it was not called: {cause}")).about(tool)
}

/// Text that occurs nowhere else.
pub fn marker() -> String {
    format!("mcprove{}x", unique_number())
}

impl ToolTrial {
    pub fn untried(tool: &Value, guard: &Guard) -> Result<Self, Unusable> {
        let generator = Generator::new(&tool["inputSchema"])?;
        let arguments = generator.plain(Plain { marker: None, pause: PAUSE }).ok_or(Unusable::Unsatisfied)?;
        let usual_words = UsualWords::default();
        Ok(Self {
            tool: tool.clone(),
            generator,
            arguments,
            essential: Map::new(),
            guard: guard.clone(),
            reply: None,
            elapsed: Duration::ZERO,
            echoes: false,
            usual_words,
        })
    }

    pub fn name(&self) -> &str {
        List::Tools.name_of(&self.tool)
    }

    pub fn succeeded(&self) -> bool {
        self.reply.as_ref().is_some_and(is_success)
    }

    /// Whether an argument tells the tool how long to take.
    pub fn can_be_paced(&self) -> bool {
        self.paced(Duration::from_secs(2)) != self.arguments
    }

    pub fn paced(&self, pause: Duration) -> Value {
        let [usual, wanted] = [PAUSE, pause]
            .map(|pause| self.generator.plain(Plain { marker: None, pause }).unwrap_or_default());
        let mut paced = self.arguments.clone();
        for (name, value) in members(&wanted).filter(|(name, value)| usual[name] != **value) {
            paced[name] = value.clone();
        }
        paced
    }

    pub fn marked(&self, marker: &str) -> Option<Value> {
        let mut marked = self.generator.plain(Plain { marker: Some(marker), pause: PAUSE })?;
        marked.as_object_mut()?.extend(self.essential.clone());
        self.guard
            .confined(&self.tool, &marked)
            .filter(|made| made.to_string().contains(marker) && self.generator.accepts(made))
    }

    /// Its arguments without the optional ones that the search has added. Those that the user gave stay.
    pub fn without_optional(&self) -> Option<Value> {
        let required = items(&self.tool["inputSchema"]["required"]);
        let mut arguments = self.arguments.clone();
        arguments.as_object_mut()?.retain(|name, _| required.iter().any(|it| it == name));
        self.guard.confined(&self.tool, &arguments)
    }

    pub fn params(&self, arguments: Value) -> Value {
        json!({ "name": self.name(), "arguments": arguments, "_meta": { "progressToken": marker() } })
    }

    pub fn call(&self, session: &Session, arguments: Value) -> Outgoing {
        session.request("tools/call", self.params(arguments))
    }
}
