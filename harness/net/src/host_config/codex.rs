//! The `config.toml` of Codex, which expands no variables and starts a server with few of its own.

use std::path::Path;

use mcprove_core::error::Error;
use mcprove_core::template;
use mcprove_core::wire::message::{items, members};
use serde_json::Value;

use super::ConfiguredServer;
use super::environment::{is_set, reference_to};
use crate::target::Target;

pub const SERVERS: &str = "mcp_servers";

/// What a server inherits without being named in `env_vars`, on Unix and on Windows.
const INHERITED: [&str; 20] = [
    "HOME",
    "LOGNAME",
    "SHELL",
    "USER",
    "LANG",
    "LC_ALL",
    "TERM",
    "TMPDIR",
    "TZ",
    "PATHEXT",
    "COMSPEC",
    "SYSTEMROOT",
    "SYSTEMDRIVE",
    "USERNAME",
    "USERPROFILE",
    "PROGRAMFILES",
    "APPDATA",
    "LOCALAPPDATA",
    "TEMP",
    "TMP",
];

pub fn servers(config: &Value, workspace: &Path) -> Vec<ConfiguredServer> {
    let configured = |(name, entry): (&String, &Value)| ConfiguredServer {
        name: name.clone(),
        target: if entry.get("url").is_some() { Ok(over_http(entry)) } else { over_stdio(entry, workspace) },
        is_active: entry["enabled"] != false,
    };
    members(&config[SERVERS]).map(configured).collect()
}

fn literal(value: &Value) -> String {
    template::literal_text(&template::plain(value))
}

fn over_http(entry: &Value) -> Target {
    let mut target = Target::url(literal(&entry["url"]));
    for (name, value) in members(&entry["http_headers"]) {
        target = target.header(name, literal(value));
    }
    for (name, variable) in members(&entry["env_http_headers"]) {
        if let Some(variable) = variable.as_str().filter(|variable| is_set(variable)) {
            target = target.header(name, reference_to(variable));
        }
    }
    if let Some(variable) = entry["bearer_token_env_var"].as_str() {
        target = target.header("Authorization", format!("Bearer {}", reference_to(variable)));
    }
    target
}

fn over_stdio(entry: &Value, workspace: &Path) -> Result<Target, Error> {
    let program =
        entry.get("command").ok_or_else(|| Error::Usage("it has neither `command` nor `url`".into()))?;
    let words = [program].into_iter().chain(items(&entry["args"])).map(literal);
    let mut target =
        Target::stdio(words).cwd(workspace.join(entry["cwd"].as_str().unwrap_or_default())).clear_env();
    for name in INHERITED {
        if let Ok(value) = std::env::var(name) {
            target = target.env(name, template::literal_text(&value));
        }
    }
    let named = items(&entry["env_vars"])
        .iter()
        .filter_map(|variable| variable.as_str().or(variable["name"].as_str()));
    for name in named.filter(|name| is_set(name)) {
        target = target.env(name, reference_to(name));
    }
    for (name, value) in members(&entry["env"]) {
        target = target.env(name, literal(value));
    }
    Ok(target)
}
