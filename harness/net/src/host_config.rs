//! The MCP configuration of a host: `.mcp.json`, Claude Desktop, Cursor, VS Code or Gemini CLI.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use mcprove_core::error::Error;
use mcprove_core::pattern::constant;
use mcprove_core::wire::message::{items, members};
use mcprove_core::{files, template};
use regex::Regex;
use serde_json::Value;

use crate::target::Target;

/// Variables that are set on any machine, and so are never the answer to an input of the same name.
const SYSTEM_VARIABLES: [&str; 16] = [
    "PATH", "HOME", "USER", "USERNAME", "LOGNAME", "HOSTNAME", "NAME", "PWD", "SHELL", "TERM", "LANG",
    "EDITOR", "OS", "TMP", "TEMP", "TMPDIR",
];

/// The hosts that read an entry in a way of their own.
#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    VsCode,
    Gemini,
    Other,
}

struct ConfigEntry<'a> {
    name: &'a str,
    members: &'a Value,
    dialect: Dialect,
    /// The project's folder.
    workspace: PathBuf,
    /// What VS Code would prompt for.
    inputs: &'a [Value],
}

impl Target {
    /// An entry of a host's MCP configuration. `server` may be left out if there is only one.
    pub fn from_host_config(path: &Path, server: Option<&str>) -> Result<Self, Error> {
        let config: Value = jsonc_parser::parse_to_serde_value(&files::read(path)?, &Default::default())
            .map_err(|cause| Error::file(path, &cause))?;
        let entries = entries(&config, path);
        let names = entries.iter().map(|entry| entry.name).collect::<Vec<_>>().join(", ");
        let chosen = match (server, entries.as_slice()) {
            (_, []) => Err("it names no server under `mcpServers` or `servers`".to_owned()),
            (None, [only]) => Ok(only),
            (None, _) => Err(format!("choose a server with --server: {names}")),
            (Some(wanted), all) => all
                .iter()
                .find(|entry| entry.name == wanted)
                .ok_or(format!("it has no server `{wanted}`, only: {names}")),
        };
        let entry = chosen.map_err(|why| Error::file(path, &why))?;
        let target =
            entry.target().map_err(|why| Error::file(path, &format!("server `{}`: {why}", entry.name)))?;
        Ok(target.named(entry.name))
    }
}

fn entries<'a>(config: &'a Value, path: &Path) -> Vec<ConfigEntry<'a>> {
    let path = std::path::absolute(path).unwrap_or_default();
    let is_hidden =
        |folder: &&Path| [".vscode", ".cursor", ".gemini"].iter().any(|name| folder.ends_with(name));
    let workspace = path.ancestors().skip(1).find(|folder| !is_hidden(folder)).unwrap_or(&path);
    let usual = if path.parent().is_some_and(|folder| folder.ends_with(".gemini")) {
        Dialect::Gemini
    } else {
        Dialect::Other
    };
    let mut places = vec![
        (&config["mcpServers"], usual, workspace),
        (&config["servers"], Dialect::VsCode, workspace),
        (&config["mcp"]["servers"], Dialect::VsCode, workspace),
        (&config["mcp.servers"], Dialect::VsCode, workspace),
    ];
    // Claude Code keeps each project's servers under its folder. Inside one, only its own count.
    let current = std::env::current_dir().unwrap_or_default();
    let is_inside_one = members(&config["projects"]).any(|(folder, _)| current == Path::new(folder));
    for (folder, project) in
        members(&config["projects"]).map(|(folder, project)| (Path::new(folder), project))
    {
        if !is_inside_one || current == folder {
            places.push((&project["mcpServers"], usual, if folder.is_dir() { folder } else { workspace }));
        }
    }
    let inputs = items(config.get("inputs").unwrap_or(&config["mcp"]["inputs"]));
    let mut entries = Vec::new();
    for (servers, dialect, workspace) in places {
        for (name, entry) in members(servers) {
            entries.push(ConfigEntry {
                name,
                members: entry,
                dialect,
                workspace: workspace.to_owned(),
                inputs,
            });
        }
    }
    entries
}

impl ConfigEntry<'_> {
    fn target(&self) -> Result<Target, Error> {
        let entry = self.members;
        if let Some(url) = ["url", "serverUrl", "httpUrl"].iter().find_map(|key| entry.get(key)) {
            let mut target = Target::url(self.text(url)?);
            for (name, value) in members(&entry["headers"]) {
                target = target.header(name, self.text(value)?);
            }
            return Ok(target);
        }
        let program =
            entry.get("command").ok_or_else(|| Error::Usage("it has neither `command` nor `url`".into()))?;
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
        if self.dialect == Dialect::Gemini {
            let braced = |found: &regex::Captures<'_>| {
                if is_set(&found[1]) { format!("${{{}}}", &found[1]) } else { found[0].to_owned() }
            };
            text = UNBRACED.replace_all(&text, braced).into_owned();
        }
        template::expand_text(&text, &|name| self.variable(name).map(Value::from))
    }

    fn variable(&self, name: &str) -> Result<String, Error> {
        if let Some(input) = name.strip_prefix("input:") {
            return self.input(input);
        } else if let Some(variable) = name.strip_prefix("env:") {
            return Ok(if is_set(variable) { reference_to(variable) } else { String::new() });
        }
        Ok(match (name, name.split_once(":-")) {
            ("workspaceFolder" | "workspaceRoot" | "CLAUDE_PROJECT_DIR" | "PWD", _)
            | (_, Some(("CLAUDE_PROJECT_DIR", _))) => self.workspace.display().to_string(),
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

    /// The answer to a prompt: a variable that is named after it, or else its default.
    fn input(&self, id: &str) -> Result<String, Error> {
        let short = id.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let long = format!("MCPROVE_INPUT_{short}");
        let default =
            self.inputs.iter().find(|input| input["id"] == id).and_then(|input| input["default"].as_str());
        if is_set(&long) {
            Ok(reference_to(&long))
        } else if is_set(&short) && !SYSTEM_VARIABLES.contains(&short.as_str()) {
            Ok(reference_to(&short))
        } else {
            let advice = format!("the host would prompt for `{id}`; set the environment variable {long}");
            default.map(template::literal_text).ok_or(Error::Usage(advice))
        }
    }
}

fn is_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some()
}

fn reference_to(variable: &str) -> String {
    match std::env::var(variable) {
        // These are no secrets, and hiding one would garble every path in a report.
        Ok(value) if SYSTEM_VARIABLES.contains(&variable) => template::literal_text(&value),
        _ => format!("${{env.{variable}}}"),
    }
}

fn home() -> String {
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn target(file: &str, text: &str, server: Option<&str>) -> Result<Target, String> {
        let folder = tempfile::tempdir().unwrap();
        files::write(&folder.path().join(file), text).unwrap();
        let variables = "QUOTED='a b'\r\n# note\r\nexport DOLLAR=ab$cd\r\nSPACE=two words # why\r\n";
        files::write(&folder.path().join(".env"), variables).unwrap();
        Target::from_host_config(&folder.path().join(file), server).map_err(|error| error.to_string())
    }

    fn in_vs_code(entry: Value) -> Result<Target, String> {
        let config = json!({ "inputs": [{ "id": "region", "default": "eu" }], "servers": { "a": entry } });
        target(".vscode/mcp.json", &config.to_string(), None)
    }

    #[test]
    fn reads_a_vs_code_file_as_windows_saves_it() {
        let text = "\u{feff}{ // mine\r\n \"servers\": { \"a\": { \"command\": \"node\", \"envFile\": \".env\",\r\n\
            \"args\": [\"${workspaceFolder}/s.js\", \"${MCPROVE_UNSET:-7}\"], \"env\": { \"K\": \"${env:CARGO}\", }, } } }";
        let target = target(".vscode/mcp.json", text, None).unwrap();
        assert_eq!(Path::new(&target.command[1]), target.cwd.unwrap().join("s.js"));
        assert_eq!(target.command[2], "7");
        assert_eq!(
            ["K", "QUOTED", "DOLLAR", "SPACE"].map(|name| &target.env[name]),
            ["${env.CARGO}", "a b", "ab$cd", "two words"]
        );
    }

    #[test]
    fn variables_inputs_and_paths_mean_what_they_do_in_vs_code() {
        let env =
            json!({ "A": "${env:MCPROVE_UNSET}", "B": "${input:region}", "PATH": "/opt/extra", "C": null });
        let target = in_vs_code(json!({ "command": "echo", "args": ["~/s.py", "~a"], "env": env })).unwrap();
        assert_eq!(target.command[1..], [home() + "/s.py", "~a".into()]);
        assert_eq!([&target.env["A"], &target.env["B"], &target.unset_env[0]], ["", "eu", "C"]);
        assert_eq!(target.env["PATH"], std::env::var("PATH").unwrap() + ":/opt/extra");
        let refusal = in_vs_code(json!({ "command": "${input:path}" })).unwrap_err();
        assert!(refusal.ends_with("set the environment variable MCPROVE_INPUT_PATH"), "{refusal}");
    }

    #[test]
    fn other_hosts_keep_an_unset_variable_and_have_folders_of_their_own() {
        let servers = json!({ "mcpServers": { "a": { "command": "x", "args": ["Authorization:${MCPROVE_UNSET}", "$HOME"] } } });
        let desktop = target("claude_desktop_config.json", &servers.to_string(), None).unwrap();
        assert_eq!(desktop.command[1..], ["Authorization:$${MCPROVE_UNSET}", "$HOME"]);
        let gemini = target(".gemini/settings.json", &servers.to_string(), None).unwrap();
        assert!(gemini.command[2] == home() && !gemini.cwd.unwrap().ends_with(".gemini"));
        let projects = json!({ "projects": { "/no/such/folder": servers } });
        assert_eq!(target(".claude.json", &projects.to_string(), None).unwrap().command[0], "x");
    }

    #[test]
    fn several_servers_need_a_choice() {
        let text = r#"{ "mcpServers": { "a": { "command": "x" }, "b": { "url": "http://b.invalid", "headers": { "K": "${CARGO}" } } } }"#;
        assert!(
            target(".mcp.json", text, None).unwrap_err().ends_with("choose a server with --server: a, b")
        );
        assert!(
            target(".mcp.json", text, Some("c")).unwrap_err().ends_with("it has no server `c`, only: a, b")
        );
        assert_eq!(
            target(".mcp.json", text, Some("b")).unwrap().headers,
            [("K".into(), "${env.CARGO}".into())]
        );
    }
}
