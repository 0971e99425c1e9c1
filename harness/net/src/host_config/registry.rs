//! The `server.json` of a registry: packages that a runner such as `npx` starts, and remote endpoints.

use std::sync::LazyLock;

use mcprove_core::error::Error;
use mcprove_core::pattern::constant;
use mcprove_core::template;
use mcprove_core::wire::message::items;
use regex::Regex;
use serde_json::Value;

use super::{ConfiguredServer, environment};
use crate::target::Target;

/// Each is named by its kind, such as `npm` or `streamable-http`, with a number if that is taken.
pub fn servers(config: &Value) -> Vec<ConfiguredServer> {
    // A registry's API wraps the document.
    let config = config.get("server").unwrap_or(config);
    let packages = items(&config["packages"]).iter().filter(|entry| entry.is_object());
    let packages = packages.map(|entry| (member(entry, "registryType").as_str(), package(entry)));
    let remotes = items(&config["remotes"]).iter().map(|entry| (entry["type"].as_str(), remote(entry, &[])));
    let mut kinds = Vec::new();
    let mut servers = Vec::new();
    for (kind, target) in packages.chain(remotes) {
        let kind = kind.unwrap_or("remote");
        kinds.push(kind);
        let name = match kinds.iter().filter(|earlier| **earlier == kind).count() {
            1 => kind.to_owned(),
            number => format!("{kind}-{number}"),
        };
        let target =
            target.map(|target| Target { name: config["name"].as_str().map(str::to_owned), ..target });
        servers.push(ConfiguredServer { name, target, is_active: true });
    }
    servers
}

/// Documents from before September 2025 spell their keys in snake case.
fn member<'a>(entry: &'a Value, key: &str) -> &'a Value {
    let mut older = String::new();
    for letter in key.chars() {
        if letter.is_ascii_uppercase() {
            older.push('_');
        }
        older.push(letter.to_ascii_lowercase());
    }
    entry.get(key).unwrap_or(&entry[older])
}

/// `inputs` are the values of a package's arguments and variables, which its URL may name.
fn remote(entry: &Value, inputs: &[(String, String)]) -> Result<Target, Error> {
    let url = entry["url"].as_str().ok_or_else(|| Error::Usage("it has no `url`".into()))?;
    let mut target = Target::url(filled(url, &entry["variables"], inputs)?);
    for header in items(&entry["headers"]) {
        if let Some(value) = value_of(header)? {
            target = target.header(name_of(header), value);
        }
    }
    Ok(target)
}

fn package(entry: &Value) -> Result<Target, Error> {
    let identifier = entry["identifier"].as_str().filter(|identifier| !identifier.starts_with('-'));
    let identifier = identifier.ok_or_else(|| Error::Usage("its `identifier` names no package".into()))?;
    let kind = member(entry, "registryType").as_str().unwrap_or_default();
    let (runner, flags, separator): (&str, &[&str], &str) = match kind {
        "npm" => ("npx", &["--yes"], "@"),
        "pypi" => ("uvx", &[], "@"),
        "nuget" => ("dnx", &["--yes"], "@"),
        "oci" => ("docker", &["run", "-i", "--rm"], ":"),
        _ => {
            return Err(Error::Usage(format!(
                "a package of the type `{kind}` cannot be started; install it, and name its command"
            )));
        }
    };
    let hinted = member(entry, "runtimeHint").as_str().unwrap_or(runner);
    let mut words = vec![template::literal_text(hinted)];
    if hinted == runner || kind == "oci" {
        words.extend(flags.iter().map(|flag| flag.to_string()));
    }
    let mut variables = Vec::new();
    for variable in items(member(entry, "environmentVariables")) {
        variables.extend(value_of(variable)?.map(|value| (name_of(variable).to_owned(), value)));
    }
    if kind == "oci" {
        words.extend(variables.iter().flat_map(|(name, _)| ["-e".to_owned(), template::literal_text(name)]));
    }
    let mut inputs = variables.clone();
    words.extend(arguments(member(entry, "runtimeArguments"), &mut inputs)?);
    let has_tag = kind == "oci" && identifier.rsplit('/').next().is_some_and(|image| image.contains(':'));
    words.push(template::literal_text(&match entry["version"].as_str() {
        Some(version) if !has_tag => format!("{identifier}{separator}{version}"),
        _ => identifier.to_owned(),
    }));
    if kind == "nuget" {
        words.push("--".into());
    }
    words.extend(arguments(member(entry, "packageArguments"), &mut inputs)?);
    let transport = &entry["transport"];
    let mut target = if transport.get("url").is_some() {
        remote(transport, &inputs)?.started_by(words)
    } else {
        Target::stdio(words)
    };
    target.env.extend(variables);
    Ok(target)
}

/// The words of a list of arguments. Their values are added to `inputs`.
fn arguments(list: &Value, inputs: &mut Vec<(String, String)>) -> Result<Vec<String>, Error> {
    let mut words = Vec::new();
    for argument in items(list) {
        let Some(value) = value_of(argument)? else { continue };
        if argument["type"] == "named" {
            words.push(template::literal_text(argument["name"].as_str().unwrap_or_default()));
        }
        inputs.push((name_of(argument).to_owned(), value.clone()));
        words.push(value);
    }
    Ok(words)
}

fn name_of(input: &Value) -> &str {
    input["name"].as_str().or(member(input, "valueHint").as_str()).unwrap_or_default()
}

/// `None` for an optional input that has no value.
fn value_of(input: &Value) -> Result<Option<String>, Error> {
    let value = match input["value"].as_str() {
        Some(text) => filled(text, &input["variables"], &[]),
        None => environment::input(name_of(input), input["default"].as_str()),
    };
    if member(input, "isRequired") == true { value.map(Some) } else { Ok(value.ok()) }
}

/// Replaces each `{name}` that is one of the `variables` or `inputs`.
fn filled(text: &str, variables: &Value, inputs: &[(String, String)]) -> Result<String, Error> {
    static PLACE: LazyLock<Regex> = LazyLock::new(|| constant(r"\{([\w-]+)\}"));
    let mut whole = String::new();
    let mut copied = 0;
    for place in PLACE.find_iter(text) {
        let name = place.as_str().trim_matches(['{', '}']);
        let input =
            inputs.iter().find(|(known, _)| known.trim_start_matches('-') == name.trim_start_matches('-'));
        let value = match (variables.get(name), input) {
            (Some(variable), _) => match variable["value"].as_str() {
                Some(fixed) => template::literal_text(fixed),
                None => environment::input(name, variable["default"].as_str())?,
            },
            (_, Some((_, value))) => value.clone(),
            _ => continue,
        };
        whole += &(template::literal_text(&text[copied..place.start()]) + &value);
        copied = place.end();
    }
    Ok(whole + &template::literal_text(&text[copied..]))
}
