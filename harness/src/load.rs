//! Reading scenarios, and refusing their mistakes before anything is sent.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use mcprove_core::error::Error;
use mcprove_core::script::{Action, Contract, ContractSource, Scenario, Step, expect};
use mcprove_core::seconds::duration;
use mcprove_core::secrets::Secrets;
use mcprove_core::wire::message::items;
use mcprove_core::yaml::Span;
use mcprove_core::{promises, template, typo, yaml};
use mcprove_net::target::Target;
use serde_json::{Map, Value};

use crate::interpreter::compares_releases;
use crate::probes::checked_rules;

const MAX_FOLDER_DEPTH: usize = 16;

/// The scenarios in these files and folders. In a folder, contracts and names that start with `_` or `.` are passed over.
pub fn all(paths: &[PathBuf]) -> Result<Vec<Scenario>, Error> {
    let mut scenarios = Vec::new();
    for path in paths {
        if path.is_dir() {
            collect(path, 0, &mut scenarios)?;
        } else {
            scenarios.push(read(path)?);
        }
    }
    // The name is the subject of the result, so two alike would hide each other.
    let mut names = BTreeSet::new();
    for scenario in &mut scenarios {
        if !names.insert(scenario.name.clone()) {
            scenario.name = format!("{} ({})", scenario.name, scenario.span.file().display());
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
            continue;
        } else if path.is_dir() && depth < MAX_FOLDER_DEPTH {
            collect(&path, depth + 1, scenarios)?;
        } else if name.ends_with(".yaml") || name.ends_with(".yml") {
            let (value, span) = yaml::read(&path)?;
            if !is_contract(&value) && !is_server_script(&value) {
                scenarios.push(of(value, &span)?);
            }
        }
    }
    Ok(())
}

fn is_contract(value: &Value) -> bool {
    value.get("scenario").is_none() && value["contract"].is_number()
}

fn is_server_script(value: &Value) -> bool {
    let has_server_key =
        |step: &Value| ["serve", "client", "oauth"].iter().any(|key| step.get(key).is_some());
    items(&value["steps"]).iter().any(has_server_key)
}

pub fn read(path: &Path) -> Result<Scenario, Error> {
    let (value, span) = yaml::read(path)?;
    of(value, &span)
}

pub fn of(value: Value, span: &Span) -> Result<Scenario, Error> {
    let mut scenario = without_set_up(&value, span)?;
    let mut documents = vec![(value, span.clone())];
    if let Some(file) = &scenario.setup {
        let (value, span) =
            yaml::read(&span.beside(file)).map_err(|cause| span.inner("setup").error(cause))?;
        let mut setup = without_set_up(&value, &span)?;
        if setup.setup.is_some() {
            return Err(span.inner("setup").error("a set-up cannot have a set-up of its own"));
        }
        setup.actors.append(&mut scenario.actors);
        setup.vars.append(&mut scenario.vars);
        setup.server.args.append(&mut scenario.server.args);
        setup.server.env.append(&mut scenario.server.env);
        setup.steps.append(&mut scenario.steps);
        let Scenario { actors, vars, server, steps, contract, .. } = setup;
        scenario =
            Scenario { actors, vars, server, steps, contract: scenario.contract.or(contract), ..scenario };
        documents.push((value, span));
    }
    scenario.number_steps();
    for step in scenario.all_steps() {
        check_references(&scenario, step)?;
    }
    scenario.unbound = unbound_variables(&scenario, &documents);
    Ok(scenario)
}

/// One file. What its contract says about actors, variables and the server becomes its own, to be joined with a set-up's.
fn without_set_up(value: &Value, span: &Span) -> Result<Scenario, Error> {
    if is_contract(value) {
        return Err(span.error("this is a contract; give it to `mcprove verify`"));
    } else if is_server_script(value) {
        return Err(span.error("this scripts a server; give it to `mcprove client --script`"));
    }
    span.require_version(value, "scenario")?;
    let mut scenario = Scenario { span: span.clone(), ..span.typed(value)? };
    if scenario.name.is_empty() {
        scenario.name = span.file().file_stem().unwrap_or_default().to_string_lossy().into_owned();
    }
    if scenario.steps.is_empty() && scenario.setup.is_none() && value.get("actors").is_none() {
        return Err(span.inner("steps").error("there are no steps"));
    }
    scenario.contract = match &scenario.contract_source {
        Some(ContractSource::File(file)) => Some(Contract::read(&span.beside(file))?.into()),
        Some(ContractSource::Inline(_)) => {
            Some(Contract::of(&value["contract"], &span.inner("contract"))?.into())
        }
        None => None,
    };
    scenario.actors =
        scenario.all_actors().into_iter().map(|(name, actor)| (name.to_owned(), actor.clone())).collect();
    scenario.vars = scenario.all_vars().map(|(name, value)| (name.clone(), value.clone())).collect();
    scenario.server = scenario.server_options().clone();
    check_steps(&mut scenario.steps, &span.inner("steps"), false)?;
    Ok(scenario)
}

fn check_steps(steps: &mut [Step], span: &Span, is_parallel: bool) -> Result<(), Error> {
    for (at, step) in steps.iter_mut().enumerate() {
        step.span = span.inner(at);
        let action_span = step.span.inner(step.action.written().0);
        check_modifiers(step)?;
        check_action(&step.action, &action_span, is_parallel)?;
        check_paths(step)?;
        check_steps(&mut step.reads, &step.span.inner("reads"), true)?;
        if let Some(read) = step.reads.iter().find(|read| {
            !matches!(read.action, Action::Call(_) | Action::Request(_)) || !read.expect.is_empty()
        }) {
            return Err(read.span.error("a read is a `call` or a `request`, with no `expect`"));
        }
        if let Action::Parallel(together) = &mut step.action {
            check_steps(together, &action_span, true)?;
        }
    }
    Ok(())
}

/// What stands beside the action must suit it.
fn check_modifiers(step: &Step) -> Result<(), Error> {
    use Action::{Await, Call, File, Http, Notify, Play, Raw, Receive, Request, Run};
    let is_sent = matches!(step.action, Call(_) | Request(_) | Raw(_));
    let has_outcome = is_sent
        || matches!(step.action, Notify(_) | Http(_) | Await(_) | Receive(_) | Run(_) | File(_) | Play(_));
    let is_observed = has_outcome && step.start.is_none() && !step.drop;
    let modifiers = [
        ("start", step.start.is_some(), is_sent),
        ("drop", step.drop, is_sent || matches!(step.action, Play(_))),
        ("outcome", step.outcome.is_some(), is_observed),
        ("expect", !step.expect.is_empty(), is_observed),
        ("save", !step.save.is_empty(), is_observed),
        ("within_ms", step.within_ms.is_some(), is_observed),
        ("snapshot", step.snapshot.is_some(), is_observed),
        ("reads", !step.reads.is_empty(), step.state_rule().is_some()),
        ("against", step.against.is_some(), step.state_rule().is_some()),
        ("ok", step.ok.is_some(), matches!(step.action, Action::Parallel(_))),
    ];
    match modifiers.into_iter().find(|(_, is_given, suits)| *is_given && !suits) {
        Some((key, ..)) => Err(step
            .span
            .inner(key)
            .error(format!("`{key}` cannot go with this step, which waits for no outcome of that kind"))),
        None => Ok(()),
    }
}

fn check_action(action: &Action, span: &Span, is_parallel: bool) -> Result<(), Error> {
    let located = |error: Error| span.error(error);
    match action {
        Action::Parallel(_) | Action::Check(_) | Action::Verify(_) | Action::Judge(_) | Action::Server(_)
            if is_parallel =>
        {
            Err(span.error(format!("`{}` cannot run in parallel", action.written().0)))
        }
        Action::Raw(raw) if raw.text.is_some() == raw.base64.is_some() => {
            Err(span.error("give either `text` or `base64`"))
        }
        Action::Raw(raw) => raw.decoded().map(drop).map_err(located),
        Action::Http(request) => request.method_and_url().map(drop).map_err(located),
        Action::Check(rule) if !checked_rules().contains(rule) => {
            Err(span.error(format!("there is no check `{rule}`")))
        }
        Action::Pause(seconds) => duration(*seconds).map(drop).map_err(located),
        Action::Receive(receive) => check_assertions(&receive.filter, &span.inner("where")),
        Action::Silence(silence) => {
            duration(silence.seconds).map_err(located)?;
            check_assertions(&silence.filter, &span.inner("where"))
        }
        _ => Ok(()),
    }
}

fn check_assertions(assertions: &Map<String, Value>, span: &Span) -> Result<(), Error> {
    for (path, wanted) in assertions {
        expect::validate(path, wanted).map_err(|error| span.inner(path).error(error))?;
    }
    Ok(())
}

fn check_paths(step: &Step) -> Result<(), Error> {
    check_assertions(&step.expect, &step.span.inner("expect"))?;
    for save in step.save.values() {
        save.validate().map_err(|error| step.span.inner("save").error(error))?;
    }
    if let Some(wanted) = &step.ok {
        expect::validate("$", wanted).map_err(|error| step.span.inner("ok").error(error))?;
    }
    for path in step.snapshot.iter().flat_map(|snapshot| snapshot.of.iter().chain(&snapshot.redact)) {
        expect::validate(path, &Value::Null).map_err(|error| step.span.inner("snapshot").error(error))?;
    }
    Ok(())
}

/// Actors, started steps, roles and contract files must exist.
fn check_references(scenario: &Scenario, step: &Step) -> Result<(), Error> {
    let actors = || scenario.actors.keys().map(String::as_str).chain([scenario.actor_or_default(None)]);
    if let Some(actor) = step.named_actor().filter(|named| actors().all(|known| known != *named)) {
        return Err(step
            .span
            .error(format!("there is no actor `{actor}`{}", typo::suggestion(actor, actors()))));
    }
    let started = || {
        scenario
            .all_steps()
            .take_while(|other| other.number < step.number)
            .filter_map(|other| other.start.as_deref())
    };
    let mistake = match (&step.action, &scenario.contract) {
        (Action::Await(name) | Action::Cancel(name), _) if started().all(|known| known != name) => {
            format!("no earlier step has `start: {name}`{}", typo::suggestion(name, started()))
        }
        (Action::Verify(file), _) => return Contract::read(&step.span.beside(file)).map(drop),
        (Action::Judge(_), _) if step.state_rule().is_some() => return check_state_judge(scenario, step),
        (Action::Play(_) | Action::Judge(_), None) => {
            "this step needs a `contract` in the scenario".to_owned()
        }
        (Action::Play(play), Some(contract)) if contract.role(play.role).is_none() => {
            format!("the contract has no role `{}`", play.role)
        }
        (Action::Judge(name), Some(contract)) if promises::named(contract, *name).next().is_none() => {
            format!("the contract has no promise `{name}`")
        }
        _ => return Ok(()),
    };
    Err(step.span.error(mistake))
}

fn check_state_judge(scenario: &Scenario, step: &Step) -> Result<(), Error> {
    if scenario.steps.last().is_none_or(|last| last.number != step.number) {
        Err(step.span.error("a `state.` rule judges all the steps, so it comes last"))
    } else if step.state_rule().is_some_and(compares_releases) != step.against.is_some() {
        Err(step.span.error("`against` goes with the two rules that compare releases, and they need it"))
    } else {
        Ok(())
    }
}

/// The variables that only the target or the environment can supply, each with a place that uses it.
fn unbound_variables(scenario: &Scenario, documents: &[(Value, Span)]) -> Vec<(String, Span)> {
    let bound = scenario.bound_variables();
    let mut unbound = Vec::new();
    for (value, span) in documents {
        for key in ["vars", "actors", "steps"] {
            template::uses(&value[key], &span.inner(key), &mut unbound);
        }
    }
    unbound.retain(|(name, _)| !bound.contains(name.as_str()));
    unbound.extend(scenario.contract.iter().flat_map(|contract| contract.unbound.clone()));
    unbound
}

/// Refuses a variable that nothing can supply. Those of a server that announces itself show only once it runs.
pub fn require_variables(
    unbound: &[(String, Span)],
    bound: &BTreeSet<&str>,
    target: &Target,
) -> Result<(), Error> {
    for (name, span) in unbound {
        if let Some(variable) = name.strip_prefix("env.") {
            template::environment(variable, &Secrets::default()).map_err(|error| span.error(error))?;
        } else if target.ready_file.is_none() && !target.is_told(name) {
            return Err(span.error(format!(
                "there is no variable `{name}`{}",
                typo::suggestion(name, bound.iter().copied())
            )));
        }
    }
    Ok(())
}
