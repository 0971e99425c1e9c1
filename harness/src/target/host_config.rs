//! The MCP configuration of a host: `.mcp.json`, Claude Desktop, Cursor or VS Code.

use std::path::Path;

use serde_json::Value;

use super::Target;
use crate::{
    Error, files, template,
    wire::message::{items, members},
};

pub fn read(path: &Path, wanted: Option<&str>) -> Result<Target, Error> {
    let refuse = |why: String| Error::file(path, &why);
    let config: Value = jsonc_parser::parse_to_serde_value(&files::read(path)?, &Default::default())
        .map_err(|cause| refuse(cause.to_string()))?;
    let places =
        [&config["mcpServers"], &config["servers"], &config["mcp"]["servers"], &config["mcp.servers"]];
    let servers: Vec<_> = places.into_iter().flat_map(members).collect();
    let names = servers.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ");
    let (name, entry) = match (wanted, servers.as_slice()) {
        (_, []) => Err("it names no server under `mcpServers` or `servers`".to_owned()),
        (None, [only]) => Ok(only),
        (None, _) => Err(format!("choose a server with --server: {names}")),
        (Some(wanted), all) => all
            .iter()
            .find(|(name, _)| *name == wanted)
            .ok_or(format!("it has no server `{wanted}`, only: {names}")),
    }
    .map_err(refuse)?;
    let target = Reader { workspace: &workspace_of(path) }.target(entry);
    Ok(target.map_err(|why| refuse(format!("server `{name}`: {why}")))?.named(*name))
}

/// The project's folder, which for `.vscode/mcp.json` is one up.
fn workspace_of(config: &Path) -> std::path::PathBuf {
    let config = std::path::absolute(config).unwrap_or_default();
    let is_hidden = |folder: &&Path| folder.ends_with(".vscode") || folder.ends_with(".cursor");
    config.ancestors().skip(1).find(|folder| !is_hidden(folder)).map(Path::to_owned).unwrap_or_default()
}

struct Reader<'a> {
    workspace: &'a Path,
}

impl Reader<'_> {
    fn target(&self, entry: &Value) -> Result<Target, String> {
        if let Some(url) = ["url", "serverUrl", "httpUrl"].iter().find_map(|key| entry.get(key)) {
            let with_header = |target: Target, (name, value)| Ok(target.header(name, self.text(value)?));
            return members(&entry["headers"]).try_fold(Target::url(self.text(url)?), with_header);
        }
        let program = entry.get("command").ok_or("it has neither `command` nor `url`")?;
        let words = [program].into_iter().chain(items(&entry["args"])).map(|word| self.text(word));
        let folder = entry.get("cwd").map(|folder| self.text(folder)).transpose()?;
        let mut target = Target::stdio(words.collect::<Result<Vec<_>, _>>()?);
        target.cwd = Some(self.workspace.join(folder.unwrap_or_default()));
        if let Some(file) = entry.get("envFile") {
            let text =
                files::read(&self.workspace.join(self.text(file)?)).map_err(|error| error.to_string())?;
            for pair in dotenvy::from_read_iter(text.as_bytes()) {
                let (name, value) = pair.map_err(|_| "its `envFile` has a line that is not NAME=value")?;
                target = target.env(name, value.replace("${", "$${"));
            }
        }
        let variables = members(&entry["env"]).filter(|(_, value)| !value.is_null());
        variables
            .into_iter()
            .try_fold(target, |target, (name, value)| Ok(target.env(name, self.text(value)?)))
    }

    /// Rewrites the hosts' variables as ours, which are expanded, and hidden, when the server starts.
    fn text(&self, value: &Value) -> Result<String, String> {
        template::expand_text(&template::plain(value), &|name| self.variable(name).map(Value::from))
    }

    fn variable(&self, name: &str) -> Result<String, String> {
        let ours = |variable: &str| format!("${{env.{variable}}}");
        if let Some(input) = name.strip_prefix("input:") {
            let variable = input.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            let advice =
                format!("the host would prompt for `{input}`; set the environment variable {variable}");
            return std::env::var_os(&variable).map(|_| ours(&variable)).ok_or(advice);
        }
        Ok(match (name, name.split_once(":-")) {
            ("workspaceFolder" | "workspaceRoot", _) => self.workspace.display().to_string(),
            ("workspaceFolderBasename", _) => {
                self.workspace.file_name().unwrap_or_default().display().to_string()
            }
            ("userHome", _) => std::env::home_dir().unwrap_or_default().display().to_string(),
            ("pathSeparator" | "/", _) => std::path::MAIN_SEPARATOR.to_string(),
            (_, Some((variable, default))) if std::env::var_os(variable).is_none() => default.to_owned(),
            (_, Some((variable, _))) => ours(variable),
            _ => ours(name.strip_prefix("env:").or(name.strip_prefix("env.")).unwrap_or(name)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(text: &str, server: Option<&str>) -> Result<Target, String> {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(".vscode/mcp.json");
        files::write(&path, text).unwrap();
        files::write(&folder.path().join(".env"), "FROM_FILE='a b'\r\n").unwrap();
        read(&path, server).map_err(|error| error.to_string())
    }

    #[test]
    fn reads_a_vs_code_file_as_windows_saves_it() {
        let text = "\u{feff}{ // mine\r\n \"servers\": { \"a\": { \"command\": \"node\", \"envFile\": \".env\",\r\n\
            \"args\": [\"${workspaceFolder}/s.js\", \"${MCPROVE_UNSET:-7}\"], \"env\": { \"K\": \"${env:HOME}\", }, } } }";
        let target = target(text, None).unwrap();
        assert_eq!(Path::new(&target.command[1]), target.cwd.unwrap().join("s.js"));
        assert_eq!(
            (&*target.command[2], &*target.env["K"], &*target.env["FROM_FILE"]),
            ("7", "${env.HOME}", "a b")
        );
    }

    #[test]
    fn several_servers_need_a_choice() {
        let text = r#"{ "mcpServers": { "a": { "command": "x" }, "b": { "url": "http://b.invalid", "headers": { "K": "${T}" } } } }"#;
        assert!(target(text, None).unwrap_err().ends_with("choose a server with --server: a, b"));
        assert!(target(text, Some("c")).unwrap_err().ends_with("it has no server `c`, only: a, b"));
        assert_eq!(target(text, Some("b")).unwrap().headers, [("K".into(), "${env.T}".into())]);
    }
}
