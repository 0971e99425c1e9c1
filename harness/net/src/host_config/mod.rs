//! A server as a host or a registry describes it.

mod codex;
mod environment;
mod json;
mod registry;

use std::path::{Path, PathBuf};

use mcprove_core::error::Error;
use mcprove_core::files;
use serde_json::Value;

use crate::target::Target;

/// A server that a file names. A mistake in it matters only once it is chosen.
struct ConfiguredServer {
    /// What `--server` calls it.
    name: String,
    target: Result<Target, Error>,
    /// False for one that the host would not start here: it is switched off, or belongs to another project.
    is_active: bool,
}

impl Target {
    /// An entry of a host's MCP configuration. `server` may be left out if there is only one.
    pub fn from_host_config(path: &Path, server: Option<&str>) -> Result<Self, Error> {
        let servers = servers_in(path, &std::env::current_dir().unwrap_or_default())?;
        let chosen = choose(servers, server).map_err(|why| Error::file(path, &why))?;
        let target =
            chosen.target.map_err(|why| Error::file(path, &format!("server `{}`: {why}", chosen.name)))?;
        Ok(if target.name.is_some() { target } else { target.named(chosen.name) })
    }
}

/// Whether a TOML file is a host's, and not a gate's.
pub fn is_host_toml(path: &Path) -> bool {
    let table = files::read(path).ok().and_then(|text| toml::from_str::<toml::Table>(&text).ok());
    table.is_some_and(|table| table.contains_key(codex::SERVERS) && !table.contains_key("config"))
}

fn servers_in(path: &Path, current: &Path) -> Result<Vec<ConfiguredServer>, Error> {
    let text = files::read(path)?;
    let workspace = workspace_of(path, current);
    if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
        // The whole error would quote a line, which may hold a secret.
        let config: Value = toml::from_str(&text).map_err(|cause| Error::file(path, &cause.message()))?;
        return Ok(codex::servers(&config, &workspace));
    }
    let config: Value = jsonc_parser::parse_to_serde_value(&text, &Default::default())
        .map_err(|cause| Error::file(path, &cause))?;
    let mut servers = json::servers(&config, path, &workspace, current);
    servers.extend(registry::servers(&config));
    Ok(servers)
}

/// The project that a configuration belongs to. That of the user as a whole applies wherever the host is started.
fn workspace_of(path: &Path, current: &Path) -> PathBuf {
    const HOST_FOLDERS: [&str; 5] = [".vscode", ".cursor", ".gemini", ".codex", ".zed"];
    let path = std::path::absolute(path).unwrap_or_default();
    let is_hosts_own = |folder: &&Path| HOST_FOLDERS.iter().any(|name| folder.ends_with(name));
    let folder = path.ancestors().skip(1).find(|folder| !is_hosts_own(folder)).unwrap_or(&path);
    let is_users_own = Some(folder) == std::env::home_dir().as_deref() || folder.ends_with(".config/zed");
    if is_users_own { current } else { folder }.to_owned()
}

fn choose(mut servers: Vec<ConfiguredServer>, wanted: Option<&str>) -> Result<ConfiguredServer, String> {
    if servers.is_empty() {
        return Err("it names no server under `mcpServers`, `servers`, `context_servers`, `mcp_servers`, `packages` or `remotes`".into());
    }
    let names = servers.iter().map(|server| server.name.as_str()).collect::<Vec<_>>().join(", ");
    if let Some(wanted) = wanted {
        let found = servers.into_iter().find(|server| server.name == wanted);
        return found.ok_or(format!("it has no server `{wanted}`, only: {names}"));
    }
    if servers.iter().any(|server| server.is_active) {
        servers.retain(|server| server.is_active);
    }
    match servers.pop() {
        Some(only) if servers.is_empty() => Ok(only),
        _ => Err(format!("choose a server with --server: {names}")),
    }
}

#[cfg(test)]
mod tests;
