//! `mcprove tools` and `mcprove call`.

use std::process::ExitCode;

use mcprove_core::arguments::GivenArgument;
use mcprove_core::text::sanitize_lines;
use mcprove_core::wire::message::{items, texts};
use mcprove_harness::drivers::tools::{call_tool, describe, list_tools};
use serde_json::Value;

use crate::options::{SettingsArgs, TargetArgs};
use crate::runtime;

#[derive(clap::Args)]
pub struct ToolsArgs {
    /// Print what the server sent, as JSON
    #[arg(long)]
    raw: bool,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    settings: SettingsArgs,
}

#[derive(clap::Args)]
pub struct CallArgs {
    /// The tool's name
    tool: String,
    /// Its arguments. A value is text where the schema takes text, and JSON otherwise
    #[arg(value_name = "NAME=VALUE")]
    arguments: Vec<GivenArgument>,
    #[command(flatten)]
    common: ToolsArgs,
}

fn print_lines(text: &str) {
    runtime::print(&(sanitize_lines(text, &runtime::SECRETS, usize::MAX) + "\n"));
}

pub fn list(ToolsArgs { raw, target, settings }: &ToolsArgs) -> anyhow::Result<ExitCode> {
    let settings = settings.for_target(target)?;
    runtime::run_then(list_tools(&target.one()?, &settings), |tools| {
        if *raw {
            print_lines(&format!("{:#}", Value::from(tools)));
        } else {
            runtime::print(&tools.iter().map(|tool| describe(tool, &settings.secrets)).collect::<String>());
        }
        Ok(ExitCode::SUCCESS)
    })
}

pub fn call(CallArgs { tool, arguments, common }: &CallArgs) -> anyhow::Result<ExitCode> {
    let settings = common.settings.for_target(&common.target)?;
    runtime::run_then(call_tool(tool, arguments, &common.target.one()?, &settings), |reply| {
        let result = reply.result().unwrap_or(&reply.json()["error"]);
        let blocks: Vec<&str> = texts(result).collect();
        if !common.raw && !blocks.is_empty() && blocks.len() == items(&result["content"]).len() {
            print_lines(&blocks.join("\n"));
        } else {
            print_lines(&format!("{result:#}"));
        }
        Ok(u8::from(reply.is_refusal()).into())
    })
}
