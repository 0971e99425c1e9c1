//! The fixtures that the official conformance suite expects of a server.

mod asking;
mod forms;
mod media;
mod task_fixtures;

use std::sync::LazyLock;
use std::time::Duration;

use rmcp::model::{CallToolRequestParams, GetPromptRequestParams, LoggingLevel};
use serde_json::{Value, json};

use super::exchange::Exchange;
use super::prompt::{Argument, Prompt, user_says};
use super::{Answer, text_block};
use crate::app::App;
use crate::config::Profile;
use crate::service::Event;
use asking::{InputRequester, Retry};

const STEP: Duration = Duration::from_millis(50);

/// Name, description, and the one text argument that it needs, if any.
const TOOLS: [(&str, &str, Option<&str>); 34] = [
    ("greet", "Greets by name", Some("name")),
    ("slow_compute", "Waits for some seconds, as a task if the client takes those", None),
    ("failing_job", "A task whose tool fails", None),
    ("protocol_error_job", "A task that breaks down", None),
    ("confirm_delete", "A task that asks the user once", None),
    ("multi_input", "A task that asks the user two things at once", None),
    ("test_tool_with_task", "Asks the user for a name, and then becomes a task", None),
    ("test_simple_text", "Returns text", None),
    ("test_image_content", "Returns an image", None),
    ("test_audio_content", "Returns a sound", None),
    ("test_embedded_resource", "Returns an embedded resource", None),
    ("test_resource_link", "Returns a link to a resource", None),
    ("test_multiple_content_types", "Returns text, an image and a resource", None),
    ("test_error_handling", "Always fails", None),
    ("test_tool_with_logging", "Logs three messages", None),
    ("test_logging_tool", "Logs three messages if the request asks for logs", None),
    ("test_tool_with_progress", "Reports progress three times", None),
    ("test_header_param", "Repeats a parameter that also travels in a header", Some("region")),
    ("test_trigger_tool_change", "Announces that the tool list changed", None),
    ("test_trigger_prompt_change", "Announces that the prompt list changed", None),
    ("test_sampling", "Asks the client's model", Some("prompt")),
    ("test_missing_capability", "Needs the sampling capability", None),
    ("test_elicitation", "Asks the user for a name and an address", Some("message")),
    ("test_streaming_elicitation", "Asks the user for a name", None),
    ("test_elicitation_sep1034_defaults", "Asks with a form whose fields have defaults", None),
    ("test_elicitation_sep1330_enums", "Asks with a form that has each kind of choice", None),
    ("test_input_required_result_elicitation", "Asks the user for a name", None),
    ("test_input_required_result_sampling", "Asks the client's model a question", None),
    ("test_input_required_result_list_roots", "Asks for the client's roots", None),
    ("test_input_required_result_request_state", "Asks for a confirmation, with sealed state", None),
    ("test_input_required_result_tampered_state", "Refuses state that was altered", None),
    ("test_input_required_result_multiple_inputs", "Asks for three kinds of input at once", None),
    ("test_input_required_result_multi_round", "Asks two questions, one after the other", None),
    ("test_input_required_result_capabilities", "Asks for whatever the client can give", None),
];

const fn required(name: &'static str, description: &'static str) -> Argument {
    Argument { name, description, required: true }
}

const PROMPTS: [Prompt; 5] = [
    Prompt {
        name: "test_simple_prompt",
        description: "A prompt with no arguments",
        arguments: &[],
        text: "This is a simple prompt for testing.",
    },
    Prompt {
        name: "test_prompt_with_arguments",
        description: "A prompt that repeats its arguments",
        arguments: &[required("arg1", "The first value"), required("arg2", "The second value")],
        text: "Prompt with arguments:",
    },
    Prompt {
        name: "test_prompt_with_embedded_resource",
        description: "A prompt that embeds a resource",
        arguments: &[required("resourceUri", "The URI to give the resource")],
        text: "Please process the embedded resource above.",
    },
    Prompt {
        name: "test_prompt_with_image",
        description: "A prompt with an image",
        arguments: &[],
        text: "Please analyze the image above.",
    },
    Prompt {
        name: "test_input_required_result_prompt",
        description: "A prompt that asks the user for its context",
        arguments: &[],
        text: "Work in this context:",
    },
];

pub(super) struct Fixtures {
    requester: InputRequester,
}

impl Fixtures {
    /// The fixtures, if this server offers them.
    pub(super) fn of(app: &App) -> Option<&'static Self> {
        static FIXTURES: LazyLock<Fixtures> = LazyLock::new(|| Fixtures { requester: InputRequester::new() });
        (app.profile == Profile::Conformance).then(|| &*FIXTURES)
    }

    pub(super) fn tools(&self) -> impl Iterator<Item = Value> {
        TOOLS.iter().map(contract)
    }

    pub(super) fn tool(&self, name: &str) -> Option<Value> {
        TOOLS.iter().find(|tool| tool.0 == name).map(contract)
    }

    pub(super) async fn call(&self, exchange: &Exchange, request: CallToolRequestParams) -> Answer {
        let name = request.name.as_ref();
        let arguments = json!(request.arguments.unwrap_or_default());
        let schema = self.tool(name).map(|mut tool| tool["inputSchema"].take()).unwrap_or_default();
        if let Err(problem) = jsonschema::validate(&schema, &arguments) {
            return Ok(failure(&problem.masked().to_string()));
        }
        let content = match name {
            "test_simple_text" => vec![text_block("This is a simple text response for testing.")],
            "greet" => {
                vec![text_block(&format!("Hello, {}!", arguments["name"].as_str().unwrap_or_default()))]
            }
            _ if task_fixtures::NAMES.contains(&name) => {
                return task_fixtures::call(exchange, name, arguments).await;
            }
            "test_image_content" => vec![media::image()],
            "test_audio_content" => vec![media::audio()],
            "test_embedded_resource" => vec![media::embedded("test://embedded-resource")],
            "test_resource_link" => {
                vec![json!({ "type": "resource_link", "uri": media::TEXT_URI, "name": "text" })]
            }
            "test_multiple_content_types" => {
                vec![
                    text_block("Multiple content types test:"),
                    media::image(),
                    media::embedded("test://mixed-content-resource"),
                ]
            }
            "test_error_handling" => {
                return Ok(failure("This tool intentionally returns an error for testing"));
            }
            "test_tool_with_logging" | "test_logging_tool" => vec![log_thrice(exchange).await],
            "test_tool_with_progress" => vec![progress_thrice(exchange).await],
            "test_header_param" => vec![text_block(&arguments.to_string())],
            "test_trigger_tool_change" => vec![announce(exchange, Event::ToolsChanged)],
            "test_trigger_prompt_change" => vec![announce(exchange, Event::PromptsChanged)],
            _ => {
                let retry = Retry { responses: request.input_responses, state: request.request_state };
                let finish = |said: String| text_result(&said);
                return match self.requester.ask_all(exchange, name, &arguments, retry, finish).await {
                    Err(error) if !exchange.revision.is_modern() => Ok(failure(&error.message)),
                    Ok(result)
                        if name == "test_tool_with_task" && result["resultType"] != "input_required" =>
                    {
                        task_fixtures::finish_as_task(exchange, result["content"][0]["text"].to_string())
                    }
                    answer => answer,
                };
            }
        };
        Ok(json!({ "content": content }))
    }

    pub(super) fn prompts(&self) -> &'static [Prompt] {
        &PROMPTS
    }

    pub(super) async fn prompt(
        &self,
        exchange: &Exchange,
        prompt: &Prompt,
        request: &GetPromptRequestParams,
    ) -> Answer {
        let arguments = json!(request.arguments);
        let value = |name: &str| arguments[name].as_str().unwrap_or_default();
        let messages = |content: Vec<Value>| json!({ "messages": content.into_iter().map(user_says).collect::<Value>() });
        Ok(messages(match prompt.name {
            "test_prompt_with_arguments" => {
                vec![text_block(&format!(
                    "{} arg1='{}', arg2='{}'",
                    prompt.text,
                    value("arg1"),
                    value("arg2")
                ))]
            }
            "test_prompt_with_embedded_resource" => {
                let uri = reqwest::Url::parse(value("resourceUri"));
                vec![
                    media::embedded(uri.as_ref().map_or(media::TEXT_URI, |uri| uri.as_str())),
                    text_block(prompt.text),
                ]
            }
            "test_prompt_with_image" => vec![media::image(), text_block(prompt.text)],
            "test_input_required_result_prompt" => {
                let retry = Retry {
                    responses: request.input_responses.clone(),
                    state: request.request_state.clone(),
                };
                let finish = |said: String| messages(vec![text_block(&format!("{} {said}", prompt.text))]);
                return match self.requester.ask_all(exchange, prompt.name, &arguments, retry, finish).await {
                    Err(_) if !exchange.revision.is_modern() => Ok(finish("none".to_owned())),
                    answer => answer,
                };
            }
            _ => vec![text_block(prompt.text)],
        }))
    }

    pub(super) fn resources(&self) -> Vec<Value> {
        media::listing()
    }

    pub(super) fn template(&self) -> Value {
        json!({
            "uriTemplate": "test://template/{id}/data",
            "name": "data",
            "description": "Repeats the id in its URI",
            "mimeType": "application/json",
        })
    }

    pub(super) fn read(&self, uri: &str) -> Option<Value> {
        media::read(uri)
    }
}

fn contract(&(name, description, argument): &(&str, &str, Option<&str>)) -> Value {
    let mut schema = json!({ "type": "object", "properties": {} });
    if let Some(argument) = argument {
        schema["properties"][argument] = json!({ "type": "string" });
        schema["required"] = json!([argument]);
    }
    if name == "slow_compute" {
        schema["properties"]["seconds"] = json!({ "type": "number", "minimum": 0 });
    } else if name == "test_header_param" {
        schema["properties"]["region"]["x-mcp-header"] = "Region".into();
        schema["properties"]["count"] = json!({ "type": "integer", "x-mcp-header": "Count" });
    }
    let annotations = json!({ "readOnlyHint": !name.starts_with("test_trigger"), "openWorldHint": false });
    json!({ "name": name, "description": description, "inputSchema": schema, "annotations": annotations })
}

fn text_result(text: &str) -> Value {
    json!({ "content": [text_block(text)] })
}

fn failure(message: &str) -> Value {
    json!({ "isError": true, "content": [text_block(message)] })
}

fn announce(exchange: &Exchange, event: Event) -> Value {
    exchange.app.service.announce(event);
    text_block("Announced.")
}

async fn log_thrice(exchange: &Exchange) -> Value {
    for message in ["Tool execution started", "Tool processing data", "Tool execution completed"] {
        exchange.log(LoggingLevel::Info, message).await;
        tokio::time::sleep(STEP).await;
    }
    text_block("Finished.")
}

async fn progress_thrice(exchange: &Exchange) -> Value {
    for done in [0, 50, 100] {
        exchange.progress(done, Some(100), "Counting").await;
        tokio::time::sleep(STEP).await;
    }
    text_block("Finished.")
}
