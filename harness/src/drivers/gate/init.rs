//! `mcprove init`: a configuration, a snapshot and a baseline for one server, as it is today.

use std::path::Path;

use mcprove_core::error::Error;
use mcprove_core::report::baseline::Baseline;
use mcprove_core::report::{Policy, Report};
use mcprove_core::script::Texts;
use mcprove_core::secrets::credentials;
use mcprove_core::{files, template};
use mcprove_net::settings::{Settings, inherited_secrets};
use mcprove_net::target::Target;

use super::config::{Config, ServerEntry};
use super::run::{read_parts, run_gate};
use crate::drivers::snapshot::take_snapshot;

pub const CONFIG: &str = "mcprove.toml";
pub const SNAPSHOT: &str = "mcprove.snapshot.json";
pub const BASELINE: &str = "mcprove.baseline.json";

const VERIFY_OFFER: &str = r#"
# allow_writes = true
# Races and state faults, found by calling every tool on ${scratch}. `against` also compares with the previous release.
# verify = { seed = 1, rounds = 1, against = "npx -y my-server@latest ${scratch}" }
"#;

/// Writes the three files into the current folder, or nothing. The report holds what went into the baseline.
pub async fn init(
    server: &ServerEntry,
    name: Option<&str>,
    policy: Policy,
    settings: &Settings,
) -> Result<Report, Error> {
    if let Some(file) =
        [CONFIG, SNAPSHOT, BASELINE].into_iter().find(|file| Path::new(file).symlink_metadata().is_ok())
    {
        return Err(Error::Usage(format!(
            "{file} exists already; `mcprove gate --update-baseline` and `mcprove snapshot` renew a gate's files"
        )));
    }
    if let Some(name) = place_of_secret(server) {
        return Err(Error::Usage(format!(
            "{name} looks like a secret, which {CONFIG} must not hold; write its value as ${{env.NAME}}"
        )));
    }
    let target = server.targets(Path::new(""))?.swap_remove(0);
    let own = server.applied_to(settings.clone())?;
    let (own_name, surface) = take_snapshot(&target, &own).await?;
    let text = config_text(name.unwrap_or(&own_name), server, policy)?;

    let mut config = Config::parse(&text, Path::new(CONFIG))?;
    for server in config.servers.values_mut() {
        server.snapshot = None;
    }
    let mut report = run_gate(&read_parts(&config, &[])?, settings, &ServerEntry::default()).await?;
    if let Some(cause) = &report.incomplete {
        return Err(Error::Usage(format!("nothing was written, since the first run ended early: {cause}")));
    }
    if let Some(reason) = report.reach_problem() {
        return Err(Error::Usage(format!("nothing was written, since {reason}")));
    }
    report.set_strict(policy.strict);
    report.policy.fail_on = policy.fail_on;
    let mut baseline = Baseline::default();
    baseline.update(&report);
    surface.write(Path::new(SNAPSHOT), &settings.secrets)?;
    baseline.write(Path::new(BASELINE))?;
    files::write(Path::new(CONFIG), &text).map(|()| report)
}

/// Where the entry holds a credential that is not written as a variable.
fn place_of_secret(server: &ServerEntry) -> Option<String> {
    let inherited = inherited_secrets();
    let is_reference = |value: &String| {
        let shell_variable = value.strip_prefix('$').map(|name| name.trim_matches(['{', '}']));
        value.contains("${env.")
            || ["${scratch}", "${issuer}", "${upstream}"].iter().any(|own| value.contains(own))
            || shell_variable.is_some_and(|name| {
                name.bytes().all(|byte| byte.is_ascii_uppercase() || b"_0123456789".contains(&byte))
            })
    };
    let arguments: Texts =
        server.args.iter().map(|(name, value)| (name.clone(), template::plain(value))).collect();
    let mut places = Vec::new();
    for (name, value) in server.headers.iter().chain(&server.env).chain(&arguments) {
        places.push((format!("`{name}`"), value.clone(), credentials::in_named(name, value)));
    }
    let secret = server.oauth.as_ref().and_then(|options| options.secret.as_ref());
    for (name, value) in [("--oauth-secret", secret), ("--second-token", server.second_token.as_ref())] {
        places.extend(value.map(|value| (name.to_owned(), value.clone(), vec![value.clone()])));
    }
    if let Some(url) = &server.url {
        places.push(("a part of the URL".into(), url.clone(), credentials::in_url(url)));
    }
    for words in [server.command.as_slice(), server.start.as_slice()] {
        places.push(("an argument of the command".into(), words.join(" "), credentials::in_command(words)));
    }
    let holds_secret = |text: &String, found: &[String]| {
        !found.iter().all(is_reference) || inherited.redact_name(text) != *text
    };
    places.into_iter().find(|(_, text, found)| holds_secret(text, found)).map(|(place, ..)| place)
}

fn config_text(
    name: &str,
    server: &ServerEntry,
    Policy { strict, fail_on, .. }: Policy,
) -> Result<String, Error> {
    let fail_on = serde_json::json!(fail_on);
    let table = toml::Table::try_from(server).map_err(|cause| Error::Usage(cause.to_string()))?;
    let is_given = |value: &toml::Value| !["false", "[]", "{}"].contains(&value.to_string().as_str());
    let given: String = table
        .iter()
        .filter(|(key, value)| is_given(value) || *key == "oauth")
        .map(|(key, value)| format!("{key} = {value}\n"))
        .collect();
    let name = Some(files::safe_name(name).replace('.', "-"))
        .filter(|name| !name.is_empty())
        .unwrap_or("server".into());
    let allow = if server.allow_tools.is_empty() { "# allow_tools = [\"search_*\"]\n" } else { "" };
    let is_on_scratch = server.targets(Path::new(""))?.iter().any(Target::runs_on_scratch);
    let verify = match (is_on_scratch, server.allow_writes) {
        (false, _) => "",
        (true, false) => VERIFY_OFFER,
        (true, true) => VERIFY_OFFER.trim_start_matches("\n# allow_writes = true"),
    };
    Ok(format!(
        r#"# `mcprove gate` runs all that this file names. Paths start from its folder.
config = 1

# Known failures pass, and one that has been fixed fails until `mcprove gate --update-baseline` takes it out.
baseline = "{BASELINE}"
# "error" fails on what users can meet, and "must" on every MUST of the specification.
fail_on = {fail_on}

# Whether every MUST and SHOULD fails the gate.
strict = {strict}

[servers.{name}]
{given}
# Only tools with readOnlyHint: true and openWorldHint: false are called, unless more are allowed here.
{allow}
# How many tools must succeed. Give `args = {{ NAME = "VALUE" }}` to one that needs help.
# min_tools = "80%"

# The protocol checks.
check = true

# Breaking changes fail the gate. `mcprove gate --update-snapshot` accepts them.
snapshot = "{SNAPSHOT}"

# Your own scripts and promises.
# scenarios = ["mcprove/scenarios"]
# contracts = ["mcprove/notes.contract.yaml"]

# Move a file from findings/ to this folder to keep it as a regression test.
findings = "mcprove/findings"

# The same seed sends the same cases each time.
fuzz = {{ seed = 1, cases = 1000 }}
{verify}

# Fails when the tool is surely more than max_ratio times as slow as in the previous release.
# [[servers.{name}.budgets]]
# tool = "search"
# with = {{ query = "relay" }}
# against = "npx -y my-server@latest"
# max_ratio = 1.5
"#
    ))
}
