//! Adds the bridge to a host's MCP config, and takes it out again.

use std::io::{ErrorKind, Write};
use std::path::Path;

use serde_json::{Map, Value, json};

use super::BridgeConfig;
use crate::config::{Error, cannot};
use crate::files;

const NAME: &str = "mcprove";

/// Adds the entry `mcprove`, which runs `program`. Returns false if it was already there.
/// Another entry of that name is an error, and stays.
pub fn register(file: &Path, program: &Path, config: &BridgeConfig) -> Result<bool, Error> {
    let entry = entry(program, config)?;
    edit(file, |servers| match servers.get(NAME) {
        None => {
            servers.insert(NAME.to_owned(), entry);
            Ok(true)
        }
        Some(existing) if *existing == entry => Ok(false),
        Some(_) => Err("it has a different entry called \"mcprove\", which was left alone"),
    })
}

/// Removes exactly what [`register`] wrote with the same arguments. Returns false if that is not there.
pub fn unregister(file: &Path, program: &Path, config: &BridgeConfig) -> Result<bool, Error> {
    let entry = entry(program, config)?;
    edit(file, |servers| Ok(servers.get(NAME) == Some(&entry) && servers.shift_remove(NAME).is_some()))
}

/// The arguments are a list, so no path needs quoting.
fn entry(program: &Path, config: &BridgeConfig) -> Result<Value, Error> {
    let text = |path: &Path| {
        let absolute = std::path::absolute(path).map_err(cannot("use", path))?;
        absolute.to_str().map(str::to_owned).ok_or_else(|| cannot("use", path)("it is not UTF-8"))
    };
    let mut arguments = vec!["bridge".to_owned(), "--port-file".to_owned(), text(&config.port_file)?];
    for (flag, value) in [("--client", &config.client), ("--instance", &config.instance)] {
        arguments.extend(value.iter().map(|value| format!("{flag}={value}")));
    }
    Ok(json!({ "command": text(program)?, "args": arguments }))
}

/// Writes the file only if `change` says that it changed something.
fn edit(
    file: &Path,
    change: impl FnOnce(&mut Map<String, Value>) -> Result<bool, &'static str>,
) -> Result<bool, Error> {
    let text = match files::read_text(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
        read => read.map_err(cannot("read", file))?,
    };
    let not_json =
        |error| cannot("edit", file)(format!("{error}; only plain JSON without comments can be edited"));
    let mut root: Map<String, Value> =
        serde_json::from_str(if text.trim().is_empty() { "{}" } else { &text }).map_err(not_json)?;
    // VS Code's files have a key of their own.
    let in_vscode = std::path::absolute(file).is_ok_and(|file| files::folder_of(&file).ends_with(".vscode"));
    let has_only_servers = root.contains_key("servers") && !root.contains_key("mcpServers");
    let key = if in_vscode || has_only_servers { "servers" } else { "mcpServers" };
    let servers =
        root.entry(key).or_insert(json!({})).as_object_mut().ok_or("its list of servers is not an object");
    let changed = servers.and_then(change).map_err(cannot("edit", file))?;
    if changed {
        let ending = if text.contains("\r\n") { "\r\n" } else { "\n" };
        replace(file, &format!("{:#}\n", Value::Object(root)).replace('\n', ending))
            .map_err(cannot("write", file))?;
    }
    Ok(changed)
}

/// Replaces a file in one step, through any link, and keeps its permissions.
fn replace(file: &Path, text: &str) -> std::io::Result<()> {
    let target = if file.exists() { file.canonicalize()? } else { file.to_owned() };
    std::fs::create_dir_all(files::folder_of(&target))?;
    let mut new = tempfile::NamedTempFile::new_in(files::folder_of(&target))?;
    new.write_all(text.as_bytes())?;
    if let Ok(old) = target.metadata() {
        new.as_file().set_permissions(old.permissions())?;
    }
    new.as_file().sync_all()?;
    new.persist(target)?;
    Ok(())
}
