//! `mcprove tools` and `mcprove call`: a look at a server's tools, with no verdict.

use mcprove_core::arguments::names::is_marked_read_only;
use mcprove_core::arguments::{GivenArgument, GivenArguments};
use mcprove_core::error::Error;
use mcprove_core::schema::{flatten, types_of};
use mcprove_core::secrets::Secrets;
use mcprove_core::text::{sanitize, sanitize_up_to};
use mcprove_core::typo;
use mcprove_core::wire::List;
use mcprove_core::wire::message::{items, members};
use mcprove_net::session::CallOutcome;
use mcprove_net::settings::Settings;
use mcprove_net::target::Target;
use mcprove_net::transport::Reply;
use serde_json::{Map, Value, json};

use crate::driver::in_newest_revision;
use crate::engine::{Engine, Task};

pub fn list_tools<'a>(target: &'a Target, settings: &'a Settings) -> Task<'a, Vec<Value>> {
    Box::pin(in_newest_revision(target, settings, Engine::tools))
}

/// A tool's name, arguments and effect, and the first line of its description.
pub fn describe(tool: &Value, secrets: &Secrets) -> String {
    let root = &tool["inputSchema"];
    let schema = flatten(root, root, &mut |_| 0);
    let argument = |(name, property): (&String, &Value)| {
        let mark = if items(&schema["required"]).iter().any(|needed| needed == name) { "" } else { "?" };
        let flat = flatten(root, property, &mut |_| 0);
        let listed: Vec<String> = items(&flat["enum"]).iter().map(Value::to_string).collect();
        let kind = if listed.is_empty() { types_of(&flat).join("|") } else { listed.join("|") };
        format!("{name}{mark}: {}", if kind.is_empty() { "any" } else { &kind })
    };
    let arguments: Vec<String> = members(&schema["properties"]).map(argument).collect();
    let effect = match (is_marked_read_only(tool), tool["annotations"]["openWorldHint"] == false) {
        (true, true) => "reads",
        (true, false) => "reads, may reach the outside world",
        (false, _) => "may write",
    };
    let signature = sanitize(&format!("{}({})", List::Tools.name_of(tool), arguments.join(", ")), secrets);
    let description =
        tool["description"].as_str().and_then(|text| text.trim().lines().next()).unwrap_or_default();
    format!("{signature}  [{effect}]\n    {}\n", sanitize_up_to(description, secrets, 160))
}

/// Calls one tool. Each of `arguments` gets the type that the tool's schema asks for.
pub fn call_tool<'a>(
    name: &'a str,
    arguments: &'a [GivenArgument],
    target: &'a Target,
    settings: &'a Settings,
) -> Task<'a, Reply> {
    Box::pin(in_newest_revision(target, settings, async move |engine| {
        let tools = engine.tools().await?;
        let Some(tool) = tools.iter().find(|tool| List::Tools.name_of(tool) == name) else {
            let suggestion = typo::suggestion(name, tools.iter().map(|tool| List::Tools.name_of(tool)));
            return Err(Error::Usage(
                engine.sanitize(&format!("the server has no tool `{name}`{suggestion}")),
            ));
        };
        let given = GivenArguments { pinned: arguments.to_vec(), seeds: Vec::new() };
        let given = given.expanded(&|name| engine.supervisor().expanded.variable(name))?;
        let mut with: Map<String, Value> = engine.context.learned.guard.given.pinned_for(tool);
        // What the schema does not name is sent all the same, since the user may want to see what the tool says to it.
        with.extend(given.pinned.iter().map(|argument| (argument.key.clone(), argument.value.clone())));
        with.extend(given.pinned_for(tool));
        let session = engine.session().await?;
        let params = json!({ "name": name, "arguments": with });
        let first = session.ask("tools/call", params.clone()).await;
        match session.supply_input("tools/call", &params, first, |_| ()).await {
            CallOutcome::Succeeded(reply) | CallOutcome::Refused(reply) => Ok(reply),
            other => Err(Error::Unavailable(engine.sanitize(&other.to_string()))),
        }
    }))
}
