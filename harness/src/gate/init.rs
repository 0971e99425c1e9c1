//! `mcprove init`: a configuration, a snapshot and a baseline for one server, as it is today.

use std::path::Path;

use super::config::{Config, Server};
use crate::{
    Error, files,
    report::{Report, baseline::Baseline},
    session::Opened,
    surface::Surface,
    target::Settings,
    transcript::secrets::suggests_secret,
};

pub const CONFIG: &str = "mcprove.toml";
pub const SNAPSHOT: &str = "mcprove.snapshot.json";
pub const BASELINE: &str = "mcprove.baseline.json";

/// Writes the three files into the current folder, or nothing. The report holds what went into the baseline.
pub async fn init(
    server: &Server,
    name: Option<&str>,
    strict: bool,
    settings: &Settings,
) -> Result<Report, Error> {
    if let Some(file) =
        [CONFIG, SNAPSHOT, BASELINE].into_iter().find(|file| Path::new(file).symlink_metadata().is_ok())
    {
        return Err(Error::new(format!(
            "{file} exists already; `mcprove gate --update-baseline` and `mcprove snapshot` renew a gate's files"
        )));
    }
    let mut secrets = server.headers.iter().chain(&server.env).filter(|(name, _)| suggests_secret(name));
    if let Some((name, _)) = secrets.find(|(_, value)| !value.contains("${env.")) {
        return Err(Error::new(format!(
            "`{name}` looks like a secret, which {CONFIG} must not hold; write its value as ${{env.NAME}}"
        )));
    }
    let (target, own) = (server.targets(Path::new(""))?.swap_remove(0), server.applied_to(settings.clone())?);
    let opened = Opened::newest(&target, &own).await?;
    let surface = Surface::of(&opened).await;
    opened.close().await;
    let text = settings.secrets.redact(&config_text(name.unwrap_or(&opened.profile.name), server, strict)?);

    let mut config = Config::parse(&text, Path::new(CONFIG))?;
    config.servers.values_mut().for_each(|server| server.snapshot = None);
    let mut report = super::run(&super::parts(&config, &[])?, settings, &Server::default()).await?;
    if let Some(cause) = &report.incomplete {
        return Err(Error::new(format!("nothing was written, since the first run ended early: {cause}")));
    }
    report.set_strict(strict);
    let mut baseline = Baseline::default();
    baseline.update(&report);
    surface?.write(Path::new(SNAPSHOT))?;
    baseline.write(Path::new(BASELINE))?;
    files::write(Path::new(CONFIG), &text).map(|()| report)
}

fn config_text(name: &str, server: &Server, strict: bool) -> Result<String, Error> {
    let table = toml::Table::try_from(server).map_err(|cause| Error::new(cause.to_string()))?;
    let is_given = |value: &toml::Value| !["false", "[]", "{}"].contains(&value.to_string().as_str());
    let given: String = table
        .iter()
        .filter(|(_, value)| is_given(value))
        .map(|(key, value)| format!("{key} = {value}\n"))
        .collect();
    let name = Some(files::safe_name(name).replace('.', "-"))
        .filter(|name| !name.is_empty())
        .unwrap_or("server".into());
    let allow = if server.allow_tools.is_empty() { "# allow_tools = [\"search_*\"]\n" } else { "" };
    Ok(format!(
        r#"# `mcprove gate` runs all that this file names. Paths start from its folder.
config = 1

# Known failures pass, and one that has been fixed fails until `mcprove gate --update-baseline` takes it out.
baseline = "{BASELINE}"
# Whether a broken SHOULD fails the gate too.
strict = {strict}

[servers.{name}]
{given}
# Only tools marked read-only and closed-world are called, unless more are allowed here.
{allow}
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

# Fails when the tool is surely more than max_ratio times as slow as in the previous release.
# [[servers.{name}.budgets]]
# tool = "search"
# with = {{ query = "relay" }}
# against = "npx -y my-server@latest"
# max_ratio = 1.5
"#
    ))
}
