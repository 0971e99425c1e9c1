//! Reading scenarios, and refusing their mistakes before anything is sent.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::{
    expect,
    format::{Scenario, Step},
};
use crate::{
    Error, catalogue, checks,
    contract::{self, Contract},
    target::duration,
    template, typo,
    wire::message::{items, members},
    yaml::{self, Spot},
};

const MODIFIERS: [&str; 7] = ["start", "drop", "outcome", "expect", "save", "within_ms", "snapshot"];
/// The actions whose outcome can be asserted on.
const OBSERVED: [&str; 10] =
    ["call", "request", "notify", "raw", "http", "await", "receive", "run", "file", "play"];
const MAX_FOLDER_DEPTH: usize = 16;

/// The scenarios in these files and folders. In a folder, contracts and names that start with `_` or `.` are passed over.
pub fn all(paths: &[PathBuf]) -> Result<Vec<Scenario>, Error> {
    let mut scenarios = Vec::new();
    for path in paths {
        match path.is_dir() {
            true => collect(path, 0, &mut scenarios)?,
            false => scenarios.push(read(path)?),
        }
    }
    // The name is the subject of the result, so two alike would hide each other.
    let mut names = BTreeSet::new();
    for scenario in &mut scenarios {
        if !names.insert(scenario.name.clone()) {
            scenario.name = format!("{} ({})", scenario.name, scenario.spot.file().display());
        }
    }
    Ok(scenarios)
}

fn collect(folder: &Path, depth: usize, scenarios: &mut Vec<Scenario>) -> Result<(), Error> {
    let entries = folder.read_dir().and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
    let entries: BTreeSet<PathBuf> = entries.map_err(|cause| Error::file(folder, &cause))?;
    for path in entries {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        if name.starts_with(['_', '.']) {
        } else if path.is_dir() && depth < MAX_FOLDER_DEPTH {
            collect(&path, depth + 1, scenarios)?;
        } else if name.ends_with(".yaml") || name.ends_with(".yml") {
            let (value, spot) = yaml::read(&path)?;
            if (value.get("scenario").is_some() || !value["contract"].is_number())
                && !is_server_script(&value)
            {
                scenarios.push(of(value, &spot)?);
            }
        }
    }
    Ok(())
}

fn is_server_script(value: &Value) -> bool {
    items(&value["steps"]).iter().any(|step| step.get("serve").or(step.get("client")).is_some())
}

pub fn read(path: &Path) -> Result<Scenario, Error> {
    let (value, spot) = yaml::read(path)?;
    of(value, &spot)
}

pub fn of(value: Value, spot: &Spot) -> Result<Scenario, Error> {
    let (mut scenario, mut documents) = (part(&value, spot)?, vec![(value, spot.clone())]);
    if let Some(file) = &scenario.setup {
        let (value, spot) = yaml::read(&spot.beside(file))
            .map_err(|cause| spot.inner("setup").refusal(&cause.to_string()))?;
        let mut setup = part(&value, &spot)?;
        if setup.setup.is_some() {
            return Err(spot.inner("setup").refusal("a set-up cannot have a set-up of its own"));
        }
        setup.actors.append(&mut scenario.actors);
        setup.vars.append(&mut scenario.vars);
        setup.server.args.append(&mut scenario.server.args);
        setup.server.env.append(&mut scenario.server.env);
        setup.steps.append(&mut scenario.steps);
        let Scenario { actors, vars, server, steps, contract, .. } = setup;
        scenario =
            Scenario { actors, vars, server, steps, contract: scenario.contract.or(contract), ..scenario };
        documents.push((value, spot));
    }
    scenario.number_steps();
    scenario.all_steps().try_for_each(|step| check_references(&scenario, step))?;
    scenario.unbound = unbound_variables(&scenario, &documents);
    Ok(scenario)
}

/// One file, without its set-up.
fn part(value: &Value, spot: &Spot) -> Result<Scenario, Error> {
    if value.get("scenario").is_none() && value["contract"].is_number() {
        return Err(spot.refusal("this is a contract; give it to `mcprove verify`"));
    }
    if is_server_script(value) {
        return Err(spot.refusal("this scripts a server; give it to `mcprove client --script`"));
    }
    spot.require_version(value, "scenario")?;
    let mut scenario: Scenario = spot.typed(&contract::with_empty_maps(value.clone()))?;
    scenario.spot = spot.clone();
    if scenario.name.is_empty() {
        scenario.name = spot.file().file_stem().unwrap_or_default().to_string_lossy().into_owned();
    }
    if scenario.steps.is_empty() && scenario.setup.is_none() && value.get("actors").is_none() {
        return Err(spot.inner("steps").refusal("there are no steps"));
    }
    if scenario.finding.as_ref().is_some_and(|finding| catalogue::rule(&finding.id).is_none()) {
        return Err(spot.inner("finding").refusal("there is no such rule; see `mcprove list`"));
    }
    let contract = scenario.contract_source.as_ref().map(|source| match source.as_str() {
        Some(file) => Contract::read(&spot.beside(file)),
        None => Contract::of(source, &spot.inner("contract")),
    });
    if let Some(contract) = contract.transpose()? {
        scenario.adopt(Arc::new(contract));
    }
    check_steps(&mut scenario.steps, &value["steps"], &spot.inner("steps"), false)?;
    Ok(scenario)
}

fn check_steps(steps: &mut [Step], values: &Value, spot: &Spot, is_parallel: bool) -> Result<(), Error> {
    for (at, (step, value)) in steps.iter_mut().zip(items(values)).enumerate() {
        step.spot = spot.inner(at);
        if let Some((verb, action)) = members(value).find(|(key, _)| !MODIFIERS.contains(&key.as_str())) {
            let mut action = action.clone();
            action.sort_all_objects();
            step.identity = format!("{verb} {:08x}", crate::shard::stable_hash(&action.to_string()) as u32);
        }
        check_step(step, value, is_parallel).map_err(|(key, why)| {
            key.iter().fold(step.spot.clone(), |spot, key| spot.inner(key)).refusal(&why)
        })?;
        if let Some(inner) = &mut step.parallel {
            check_steps(inner, &value["parallel"], &step.spot.inner("parallel"), true)?;
        }
    }
    Ok(())
}

/// A failure names the keys that lead to the mistake.
fn check_step<'a>(step: &'a Step, value: &'a Value, is_parallel: bool) -> Result<(), (Vec<&'a str>, String)> {
    let given = || members(value).filter(|(_, value)| !value.is_null()).map(|(key, _)| key.as_str());
    let verb = match given().filter(|key| !MODIFIERS.contains(key)).collect::<Vec<_>>()[..] {
        [verb] => verb,
        [] => return Err((vec![], "this step has no action, such as `call`".into())),
        [first, second, ..] => {
            return Err((vec![second], format!("a step has one action, and this has `{first}` already")));
        }
    };
    let is_sent = ["call", "request", "raw"].contains(&verb);
    let misplaced = given().filter(|key| *key != verb).find(|key| match *key {
        "start" => !is_sent,
        "drop" => !is_sent && verb != "play",
        _ => !OBSERVED.contains(&verb) || step.start.is_some() || step.drop,
    });
    if let Some(key) = misplaced {
        return Err((
            vec![key],
            format!("`{key}` cannot go with this step, which waits for no outcome of that kind"),
        ));
    }
    let seconds = step.pause.or(step.silence.as_ref().map(|silence| silence.seconds));
    let problem = match (&step.raw, &step.http, &step.check) {
        _ if is_parallel && ["parallel", "check", "verify", "judge", "server"].contains(&verb) => {
            Some(format!("`{verb}` cannot run in parallel"))
        }
        (Some(raw), ..) if raw.text.is_some() == raw.base64.is_some() => {
            Some("give either `text` or `base64`".into())
        }
        (Some(raw), ..) => raw
            .base64
            .as_ref()
            .and_then(|data| BASE64_STANDARD.decode(data).err())
            .map(|_| "this is no Base64".into()),
        (_, Some(http), _) if http.methods().count() != 1 => {
            Some("give one of get, post, put, patch and delete".into())
        }
        (.., Some(id)) => checks::runner::explain_unknown(id),
        _ => seconds.and_then(|seconds| duration(seconds).err()),
    };
    problem.map_or(Ok(()), |why| Err((vec![verb], why)))?;
    for (path, wanted) in &step.expect {
        expect::validate(path, wanted).map_err(|why| (vec!["expect", path], why))?;
    }
    for (path, wanted) in members(&value[verb]["where"]) {
        expect::validate(path, wanted).map_err(|why| (vec![verb, "where", path], why))?;
    }
    let saved = step.save.values().map(|path| ("save", path));
    let snapped = step
        .snapshot
        .iter()
        .flat_map(|snapshot| snapshot.of.iter().chain(&snapshot.redact))
        .map(|path| ("snapshot", path));
    saved
        .chain(snapped)
        .try_for_each(|(key, path)| expect::validate(path, &Value::Null).map_err(|why| (vec![key], why)))
}

/// Actors, started steps, roles and contract files must exist.
fn check_references(scenario: &Scenario, step: &Step) -> Result<(), Error> {
    let actors = || scenario.actors.keys().map(String::as_str).chain([scenario.actor_or_default(None)]);
    if let Some(actor) = step
        .actor()
        .flatten()
        .or(step.disconnect.as_deref())
        .or(step.http.as_ref().and_then(|http| http.actor.as_deref()))
        .filter(|named| actors().all(|known| known != *named))
    {
        return Err(step
            .spot
            .refusal(&format!("there is no actor `{actor}`{}", typo::suggestion(actor, actors()))));
    }
    let started = || {
        scenario
            .all_steps()
            .take_while(|other| other.number < step.number)
            .filter_map(|other| other.start.as_deref())
    };
    if let Some(name) =
        step.wait.as_deref().or(step.cancel.as_deref()).filter(|name| started().all(|known| known != *name))
    {
        return Err(step
            .spot
            .refusal(&format!("no earlier step has `start: {name}`{}", typo::suggestion(name, started()))));
    }
    if let Some(file) = &step.verify {
        Contract::read(&step.spot.beside(file))?;
    }
    let problem = match (&scenario.contract, &step.play, &step.judge) {
        (_, None, None) => None,
        (None, ..) => Some("this step needs a `contract` in the scenario".to_owned()),
        (Some(contract), Some(play), _) => {
            contract.role(play.role).is_none().then(|| format!("the contract has no role `{}`", play.role))
        }
        (Some(contract), _, Some(id)) => contract::promises::named(contract, id)
            .next()
            .is_none()
            .then(|| format!("the contract has no promise `{id}`")),
    };
    problem.map_or(Ok(()), |why| Err(step.spot.refusal(&why)))
}

/// The variables that only the target or the environment can supply, each with a place that uses it.
fn unbound_variables(scenario: &Scenario, documents: &[(Value, Spot)]) -> Vec<(String, Spot)> {
    let bound = scenario.bound_variables();
    let mut unbound = Vec::new();
    for (value, spot) in documents {
        for key in ["vars", "actors", "steps"] {
            template::uses(&value[key], &spot.inner(key), &mut unbound);
        }
    }
    unbound.retain(|(name, _)| !bound.contains(name.as_str()));
    unbound.extend(scenario.contract.iter().flat_map(|contract| contract.unbound.clone()));
    unbound
}

impl Scenario {
    /// Takes on a contract, with its actors, variables and server options.
    pub fn adopt(&mut self, contract: Arc<Contract>) {
        self.actors = contract.actors.clone().into_iter().chain(std::mem::take(&mut self.actors)).collect();
        self.vars = contract.vars.clone().into_iter().chain(std::mem::take(&mut self.vars)).collect();
        if self.server == Default::default() {
            self.server = contract.server.clone();
        }
        self.contract = Some(contract);
    }

    pub fn number_steps(&mut self) {
        let mut counts = std::collections::HashMap::new();
        let mut numbers = 1..;
        let mut number = |step: &mut Step| {
            step.number = numbers.next().unwrap_or_default();
            let count: &mut u32 = counts.entry(step.identity.clone()).or_default();
            *count += 1;
            if *count > 1 {
                step.identity += &format!(" #{count}");
            }
        };
        for step in &mut self.steps {
            number(step);
            for inner in step.parallel.iter_mut().flatten() {
                number(inner);
            }
        }
    }

    pub fn bound_variables(&self) -> BTreeSet<&str> {
        let given = self.vars.keys().chain(self.actors.values().flat_map(|actor| actor.vars.keys()));
        let set_up =
            self.contract.iter().flat_map(|contract| &contract.roles.setup).flat_map(|role| role.save.keys());
        let saved = self.all_steps().flat_map(|step| step.save.keys());
        given.chain(set_up).chain(saved).map(String::as_str).chain(super::take::BUILT_IN).collect()
    }
}
