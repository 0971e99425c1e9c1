//! The JSON configuration of a host: `.mcp.json`, Claude Code, Claude Desktop, Cursor, VS Code, Gemini CLI or Zed.

use std::path::Path;
use std::sync::LazyLock;

use mcprove_core::error::Error;
use mcprove_core::pattern::constant;
use mcprove_core::wire::message::{items, members};
use mcprove_core::{files, template};
use regex::Regex;
use serde_json::Value;

use super::environment::{is_set, reference_to};
use super::{ConfiguredServer, environment};
use crate::target::Target;

/// The hosts that read an entry in a way of their own.
#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    VsCode,
    Gemini,
    Zed,
    Other,
}

struct ConfigEntry<'a> {
    members: &'a Value,
    dialect: Dialect,
    /// The project's folder.
    workspace: &'a Path,
    /// What VS Code would prompt for.
    inputs: &'a [Value],
}

pub fn servers(config: &Value, path: &Path, workspace: &Path, current: &Path) -> Vec<ConfiguredServer> {
    let is_geminis = path.parent().is_some_and(|folder| folder.ends_with(".gemini"))
        || path.ends_with("gemini-extension.json")
        || members(&config["mcpServers"]).any(|(_, entry)| entry.get("httpUrl").is_some());
    let usual = if is_geminis { Dialect::Gemini } else { Dialect::Other };
    let inputs = items(config.get("inputs").unwrap_or(&config["mcp"]["inputs"]));
    let read = |entries: &Value, dialect, workspace: &Path| -> Vec<ConfiguredServer> {
        let configured = |(name, entry): (&String, &Value)| ConfiguredServer {
            name: name.clone(),
            target: ConfigEntry { members: entry, dialect, workspace, inputs }.target(),
            is_active: entry["enabled"] != false && entry["disabled"] != true,
        };
        members(entries).map(configured).collect()
    };
    // Claude Code keeps each project's servers under its folder, and they come before the user's of the same name.
    let projects =
        || members(&config["projects"]).map(|(folder, project)| (Path::new(folder), &project["mcpServers"]));
    let own = projects()
        .filter(|(folder, _)| current.starts_with(folder))
        .max_by_key(|(folder, _)| folder.components().count());
    let mut servers = own.map(|(folder, entries)| read(entries, usual, folder)).unwrap_or_default();
    for (entries, dialect) in [
        (&config["mcpServers"], usual),
        (&config["servers"], Dialect::VsCode),
        (&config["mcp"]["servers"], Dialect::VsCode),
        (&config["mcp.servers"], Dialect::VsCode),
        (&config["context_servers"], Dialect::Zed),
    ] {
        for server in read(entries, dialect, workspace) {
            if servers.iter().all(|earlier| earlier.name != server.name) {
                servers.push(server);
            }
        }
    }
    for (folder, entries) in projects().filter(|(folder, _)| own.is_none_or(|(own, _)| own != *folder)) {
        for mut server in read(entries, usual, if folder.is_dir() { folder } else { workspace }) {
            let places = projects().map(|(_, entries)| entries).chain([&config["mcpServers"]]);
            if places.filter(|entries| entries.get(&server.name).is_some()).count() > 1 {
                server.name = format!("{}:{}", folder.display(), server.name);
            }
            servers.push(ConfiguredServer { is_active: false, ..server });
        }
    }
    servers
}

impl ConfigEntry<'_> {
    fn target(&self) -> Result<Target, Error> {
        // Zed also takes a command as an object, with the arguments and variables inside it.
        let entry = self.members.get("command").filter(|command| command.is_object()).unwrap_or(self.members);
        if let Some(url) = ["httpUrl", "url", "serverUrl"].iter().find_map(|key| entry.get(key)) {
            let mut target = Target::url(self.text(url)?);
            for (name, value) in members(&entry["headers"]) {
                target = target.header(name, self.text(value)?);
            }
            return Ok(target);
        }
        let program = entry.get("command").or(entry.get("path")).ok_or_else(|| {
            let cause =
                if self.dialect == Dialect::Zed { ", since an extension of Zed starts it" } else { "" };
            Error::Usage(format!("it has neither `command` nor `url`{cause}"))
        })?;
        let words = [program].into_iter().chain(items(&entry["args"])).map(|word| self.path(word));
        let folder = entry.get("cwd").map(|folder| self.path(folder)).transpose()?;
        let mut target = Target::stdio(words.collect::<Result<Vec<_>, _>>()?)
            .cwd(self.workspace.join(folder.unwrap_or_default()));
        if self.dialect == Dialect::Other {
            target =
                target.env("CLAUDE_PROJECT_DIR", template::literal_text(&self.workspace.to_string_lossy()));
        }
        if let Some(file) = entry.get("envFile") {
            for (name, value) in env_file(&files::read(&self.workspace.join(self.path(file)?))?) {
                target = target.env(name, template::literal_text(&value));
            }
        }
        for (name, value) in members(&entry["env"]) {
            if value.is_null() {
                target.env.remove(name);
                target.unset_env.push(name.clone());
            } else if self.dialect == Dialect::VsCode && name.eq_ignore_ascii_case("PATH") {
                let inherited = std::env::var_os("PATH").unwrap_or_default();
                let own = self.text(value)?;
                let all = std::env::join_paths(
                    std::env::split_paths(&inherited).chain(std::env::split_paths(&own)),
                );
                target = target.env("PATH", all.unwrap_or_default().to_string_lossy());
            } else {
                target = target.env(name, self.text(value)?);
            }
        }
        Ok(target)
    }

    /// A word that VS Code lets start with `~`.
    fn path(&self, value: &Value) -> Result<String, Error> {
        let text = self.text(value)?;
        Ok(match text.strip_prefix('~') {
            Some(rest)
                if self.dialect == Dialect::VsCode && (rest.is_empty() || rest.starts_with(['/', '\\'])) =>
            {
                home() + rest
            }
            _ => text,
        })
    }

    /// Rewrites the hosts' variables as ours, which are expanded, and hidden, when the server starts.
    fn text(&self, value: &Value) -> Result<String, Error> {
        static UNBRACED: LazyLock<Regex> = LazyLock::new(|| constant(r"\$(\w+)"));
        let mut text = template::plain(value);
        if self.dialect == Dialect::Zed {
            return Ok(template::literal_text(&text));
        } else if self.dialect == Dialect::Gemini {
            let braced = |found: &regex::Captures<'_>| {
                if is_set(&found[1]) { format!("${{{}}}", &found[1]) } else { found[0].to_owned() }
            };
            text = UNBRACED.replace_all(&text, braced).into_owned();
        }
        template::expand_text(&text, &|name| self.variable(name).map(Value::from))
    }

    fn variable(&self, name: &str) -> Result<String, Error> {
        if let Some(input) = name.strip_prefix("input:") {
            let declared = self.inputs.iter().find(|declared| declared["id"] == input);
            return environment::input(input, declared.and_then(|declared| declared["default"].as_str()));
        } else if let Some(variable) = name.strip_prefix("env:") {
            return Ok(if is_set(variable) { reference_to(variable) } else { String::new() });
        }
        Ok(match (name, name.split_once(":-")) {
            ("workspaceFolder" | "workspaceRoot" | "CLAUDE_PROJECT_DIR" | "PWD", _)
            | (_, Some(("CLAUDE_PROJECT_DIR", _))) => self.workspace.display().to_string(),
            ("extensionPath" | "workspacePath", _) if self.dialect == Dialect::Gemini => {
                self.workspace.display().to_string()
            }
            ("workspaceFolderBasename", _) => {
                self.workspace.file_name().unwrap_or_default().display().to_string()
            }
            ("userHome", _) => home(),
            ("pathSeparator" | "/", _) => std::path::MAIN_SEPARATOR.to_string(),
            (_, Some((variable, _))) if is_set(variable) => reference_to(variable),
            (_, Some((_, default))) => default.to_owned(),
            _ if name.starts_with("env.") || name == "scratch" => format!("${{{name}}}"),
            _ if is_set(name) => reference_to(name),
            // Claude Desktop expands nothing, and programs such as mcp-remote fill this in themselves.
            _ => format!("$${{{name}}}"),
        })
    }
}

pub(super) fn home() -> String {
    std::env::home_dir().unwrap_or_default().display().to_string()
}

/// As VS Code reads one. The libraries for `.env` files expand `$` and refuse spaces, and it does neither.
fn env_file(text: &str) -> Vec<(&str, String)> {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        constant(
            r#"^\s*(?:export\s+)?([\w.-]+)\s*[=:]\s*(?:"((?:\\.|[^"\\])*)"|'([^']*)'|`([^`]*)`|([^#]*))"#,
        )
    });
    let mut variables = Vec::new();
    for found in text.lines().filter_map(|line| LINE.captures(line)) {
        let group = |at: usize| found.get(at).map(|group| group.as_str());
        let value = match group(2) {
            Some(quoted) => quoted.replace("\\n", "\n").replace("\\r", "\r").replace("\\\"", "\""),
            None => group(3).or(group(4)).or(group(5).map(str::trim)).unwrap_or_default().to_owned(),
        };
        variables.push((group(1).unwrap_or_default(), value));
    }
    variables
}
