//! `mcprove client`: a client's conformance, judged by the wire, by what it prints and by how it exits.

pub mod browser;
pub mod cases;
mod guard;
mod judgement;
pub mod program;
mod scripted;
mod sharing;

use std::sync::Arc;

use futures_util::future::try_join_all;
use mcprove_core::catalogue::RuleId;
use mcprove_core::complaint::count_complaints;
use mcprove_core::error::Error;
use mcprove_core::ledger::{Finding, Ledger, Replay, RuleKey};
use mcprove_core::report::{Command, Report, VerdictBuilder};
use mcprove_core::script::ServerScript;
use mcprove_core::text::sanitize;
use mcprove_core::violation::{CheckResult, NotPassed, skip};
use mcprove_core::wire::message::items;
use mcprove_core::wire::{Revision, Side, Transport, keys};
use mcprove_net::recorder::Recorder;
use mcprove_net::serving::{Host, Listening};
use mcprove_net::settings::Settings;
use serde_json::Value;
use tokio::sync::Semaphore;

use self::guard::{OAuthGuard, Origins};
use self::program::{ClientEnd, ClientOutput, ClientSetup, Program, Watch};
use self::scripted::ScriptedServer;
use self::sharing::{SameServer, SharedRun, is_like_plain, shared_runs};
use super::case_filter;
use crate::engine::{Task, recorder_judging};

/// Enough to show what the client was told last.
const EVIDENCE: usize = 6;

/// The built-in cases whose ids start with one of `prefixes`, or all of them.
pub fn built_in(prefixes: &[String]) -> Result<Vec<ServerScript>, Error> {
    case_filter::require_known(prefixes, cases::all().iter().map(|case| case.id))?;
    let chosen = cases::all().iter().filter(|case| case_filter::is_chosen(prefixes, case.id));
    Ok(chosen.map(cases::ClientCase::script).collect())
}

/// A host that plays one script to any client, in the revision that the client asks for unless one is named.
pub fn host_for(script: &ServerScript, settings: &Settings) -> Arc<Host> {
    Host::new(server_for(script, settings), Recorder::new(None, settings))
}

fn server_for(script: &ServerScript, settings: &Settings) -> Arc<ScriptedServer> {
    ScriptedServer::new(script, settings.revisions.first().or(script.revisions.first()).copied())
}

/// Where a scripted server listens, until this is dropped.
pub struct ScriptPorts {
    pub server: Listening,
    _further: Vec<Listening>,
}

/// The same host on a port, with the further ones that OAuth needs.
pub async fn serve_script(
    script: &ServerScript,
    port: u16,
    transport: Transport,
    settings: &Settings,
) -> Result<ScriptPorts, Error> {
    let server = server_for(script, settings);
    let host = Host::over(transport, server.clone(), Recorder::new(None, settings));
    listen(&host, &server, script, port, transport).await
}

async fn listen(
    host: &Arc<Host>,
    server: &ScriptedServer,
    script: &ServerScript,
    port: u16,
    transport: Transport,
) -> Result<ScriptPorts, Error> {
    let own = host.listen(port, transport).await?;
    let Some(oauth) = script.oauth() else { return Ok(ScriptPorts { server: own, _further: Vec::new() }) };
    let issuer = host.listen(0, Transport::Http).await?;
    let other = host.listen(0, Transport::Http).await?;
    let origins = Origins { server: own.origin(), issuer: issuer.origin(), other: other.origin() };
    server.guard.get_or_init(|| OAuthGuard::new(oauth, origins));
    Ok(ScriptPorts { server: own, _further: vec![issuer, other] })
}

struct Suite<'a> {
    program: &'a dyn Program,
    settings: &'a Settings,
    turns: Semaphore,
    ledger: Ledger,
}

/// One run of the client.
struct ClientRun {
    ran: ClientOutput,
    server: Arc<ScriptedServer>,
    recorder: Recorder,
}

/// The client's runs in one revision that the cases are compared with.
struct ControlRuns {
    revision: Revision,
    plain: ClientRun,
    /// With a plain server behind a login, if any case has one.
    login: Option<ClientRun>,
}

/// A run that is still to be made, with its revision and the output to compare it with.
type PlannedRun<'a> = (SharedRun<'a>, Revision, &'a ClientOutput);

/// A script's result in one revision.
type CaseResult<'a> = (&'a ServerScript, Revision, CheckResult);

/// Runs each script in the newest legacy revision that the client offers and in the modern one, if it speaks them.
pub fn judge_client<'a>(
    program: &'a dyn Program,
    scripts: &'a [ServerScript],
    name: Option<&'a str>,
    settings: &'a Settings,
) -> Task<'a, Report> {
    Box::pin(async move {
        let cores = std::thread::available_parallelism().map_or(2, usize::from);
        let suite = Suite {
            program,
            settings,
            turns: Semaphore::new(settings.jobs.unwrap_or(cores)),
            ledger: Ledger::default(),
        };
        let controls = suite.control_runs(scripts).await?;
        let mut planned = Vec::new();
        let mut results = Vec::new();
        for control in &controls {
            planned.extend(suite.plan(scripts, control, &mut results));
        }
        planned.sort_by_key(|(run, ..)| run.rank());
        let played = planned.iter().map(|(run, revision, plain)| suite.play_shared(run, *revision, plain));
        results.extend(try_join_all(played).await?.into_iter().flatten());
        suite.record(results);
        let own_name = controls
            .iter()
            .find_map(|control| control.plain.client_name().or(control.login.as_ref()?.client_name()));
        let target = sanitize(name.or(own_name.as_deref()).unwrap_or("client"), &settings.secrets);
        let builder =
            VerdictBuilder { target: &target, command: Command::Client, secrets: &settings.secrets };
        let spoken: Vec<Revision> = controls.iter().map(|control| control.revision).collect();
        Ok(Report::of_ledger(&suite.ledger, &builder).for_revisions(&spoken).in_order(settings.shard))
    })
}

/// What every OAuth case is compared with.
fn login_script() -> ServerScript {
    cases::all()
        .iter()
        .find(|case| case.id == RuleId::AuthClientLogin)
        .map(cases::ClientCase::script)
        .unwrap_or_default()
}

impl Suite<'_> {
    fn applies(&self, script: &ServerScript, revision: Revision) -> bool {
        let transport = self.program.transport();
        script.rule().rule().applies(revision, transport)
            && (script.revisions.is_empty() || script.revisions.contains(&revision))
            && (script.transports.is_empty() || script.transports.contains(&transport))
            && (script.oauth().is_none() || transport == Transport::Http)
            && self.settings.shard.owns(&script.name)
    }

    /// Those of each revision in which the client prints a result or logs in. An error if there is none.
    async fn control_runs(&self, scripts: &[ServerScript]) -> Result<Vec<ControlRuns>, Error> {
        let plain = self.plain_cases().await?;
        let has_oauth = self.program.transport() == Transport::Http
            && scripts.iter().any(|script| script.oauth().is_some());
        let is_any_printed = plain.iter().any(|(_, plain)| plain.has_printed());
        let with_login = async |(revision, plain): (Revision, ClientRun)| {
            // A client that prints no result may be one of the SDKs' own, which can still be judged on its login.
            let is_worth_trying = plain.has_printed() || !is_any_printed;
            let login = if has_oauth && is_worth_trying {
                Some(self.play(&login_script(), Some(revision), None).await?)
            } else {
                None
            };
            Ok::<_, Error>(ControlRuns { revision, plain, login })
        };
        let mut controls = try_join_all(plain.into_iter().map(with_login)).await?;
        if !controls.iter().any(ControlRuns::has_worked)
            && let Some(last) = controls.last()
        {
            let ran = &last.plain.ran;
            let words = sanitize(ran.last_words(), &self.settings.secrets);
            let task = "the client has to connect, list tools, call the first and print its result";
            return Err(Error::Unavailable(format!(
                "{task}, but with a plain server {}, and printed: {words}",
                ran.end
            )));
        }
        controls.retain(ControlRuns::has_worked);
        Ok(controls)
    }

    /// The runs that the scripts need in one revision. What the control runs decide goes into `results`.
    fn plan<'s>(
        &self,
        scripts: &'s [ServerScript],
        control: &'s ControlRuns,
        results: &mut Vec<CaseResult<'s>>,
    ) -> Vec<PlannedRun<'s>> {
        let ControlRuns { revision, plain, login } = control;
        let plain_log = plain.server.log();
        let asked_methods: Vec<&str> =
            items(&plain_log["requests"]).iter().filter_map(|request| request["method"].as_str()).collect();
        let mut with_login = Vec::new();
        let mut without_login = Vec::new();
        for script in scripts.iter().filter(|script| self.applies(script, *revision)) {
            let mut conclude = |result| results.push((script, *revision, result));
            match (script.oauth().and(login.as_ref()), plain.has_printed()) {
                (Some(login), _) if script.rule() == RuleId::AuthClientLogin => {
                    conclude(login.result(script, &login.ran))
                }
                (Some(login), _) if login.was_served() || script.file.is_some() => with_login.push(script),
                (Some(_), _) => conclude(skip("the client does not log in; see auth.client.login")),
                (None, true) if is_like_plain(script, &asked_methods) => {
                    let result = plain.result(script, &plain.ran);
                    let is_unmet = result.is_ok() && script.serves().next().is_some();
                    conclude(if is_unmet {
                        skip("the client sends no request that the case is about")
                    } else {
                        result
                    })
                }
                (None, true) => without_login.push(script),
                (None, false) => conclude(skip("the client prints no result of a plain server")),
            }
        }
        let mut planned = Vec::new();
        planned.extend(shared_runs(&without_login).into_iter().map(|run| (run, *revision, &plain.ran)));
        if let Some(login) = login {
            planned.extend(shared_runs(&with_login).into_iter().map(|run| (run, *revision, &login.ran)));
        }
        planned
    }

    fn record(&self, results: Vec<CaseResult<'_>>) {
        let transport = self.program.transport();
        let key_of = |(script, revision, _): &CaseResult<'_>| RuleKey {
            revision: *revision,
            transport,
            rule: script.rule(),
        };
        let failed = results.iter().filter(|(.., result)| matches!(result, Err(NotPassed::Fail(_))));
        let failed: Vec<RuleKey> = failed.map(key_of).collect();
        for case in results {
            let key = key_of(&case);
            let (script, _, result) = case;
            let subject = script.finding.is_none().then_some(script.name.as_str());
            // A client that cannot read a stream at all fails one case, not every spelling of a stream.
            let needed = cases::all().iter().find(|case| case.id == key.rule).and_then(|case| case.needs);
            match (needed.filter(|needed| failed.contains(&RuleKey { rule: *needed, ..key })), result) {
                (Some(needed), _) => self.ledger.conclude(key, subject, skip(&format!("see {needed}"))),
                (_, Err(NotPassed::Fail(violation))) => {
                    let replay = script
                        .file
                        .clone()
                        .map_or_else(|| Replay::ServerScript(script.clone().into()), Replay::File);
                    let subject = subject.map(str::to_owned);
                    self.ledger.add_finding(Finding {
                        subject,
                        replay: Some(replay),
                        ..Finding::new(key, violation)
                    });
                }
                (_, result) => self.ledger.conclude(key, subject, result),
            }
        }
    }

    /// The client's run with a plain server, in each revision that is worth trying.
    async fn plain_cases(&self) -> Result<Vec<(Revision, ClientRun)>, Error> {
        let plain = ServerScript::default();
        let named = &self.settings.revisions;
        let eras = [Revision::MODERN, Revision::NEWEST_LEGACY];
        let tried = if named.is_empty() { &eras[..] } else { named };
        try_join_all(tried.iter().map(async |revision| {
            let played = self.play(&plain, Some(*revision), None).await?;
            match played.offer().filter(|offer| named.is_empty() && !revision.is_modern() && offer < revision)
            {
                Some(offer) => Ok::<_, Error>((offer, self.play(&plain, Some(offer), None).await?)),
                None => Ok((*revision, played)),
            }
        }))
        .await
    }

    /// If the departures fail together, each gets a run of its own, so that a finding is always one case's.
    async fn play_shared<'s>(
        &self,
        run: &SharedRun<'s>,
        revision: Revision,
        plain: &ClientOutput,
    ) -> Result<Vec<CaseResult<'s>>, Error> {
        if let Some(combined) = run.combined_script()
            && self.play(&combined, Some(revision), Some(plain)).await?.result(&combined, plain).is_ok()
        {
            let cases = run.members.iter().flat_map(SameServer::cases);
            return Ok(cases.map(|script| (script, revision, Ok(()))).collect());
        }
        let play_alone = async |server: &SameServer<'s>| {
            let played = self.play(server.first, Some(revision), Some(plain)).await?;
            Ok::<_, Error>(Vec::from_iter(
                server.cases().map(|script| (script, revision, played.result(script, plain))),
            ))
        };
        Ok(try_join_all(run.members.iter().map(play_alone)).await?.into_iter().flatten().collect())
    }

    async fn play(
        &self,
        script: &ServerScript,
        revision: Option<Revision>,
        plain: Option<&ClientOutput>,
    ) -> Result<ClientRun, Error> {
        let turn = self.turns.acquire().await;
        let settings = self.settings;
        (settings.progress)(&sanitize(&script.name, &settings.secrets));
        let server = ScriptedServer::new(script, revision);
        let recorder = recorder_judging(&[Side::Client], &self.ledger, settings);
        let lingers = plain.filter(|plain| !matches!(plain.end, ClientEnd::Exited(_)));
        let is_finished = |output: &str| {
            lingers.is_some_and(|plain| {
                output.contains(&server.marker) || count_complaints(output) > plain.complaints()
            })
        };
        let host = Host::over(self.program.transport(), server.clone(), recorder.clone());
        let ports = listen(&host, &server, script, 0, self.program.transport()).await?;
        let mut env = server.guard.get().map(OAuthGuard::environment).unwrap_or_default();
        env.entry("MCP_CONFORMANCE_SCENARIO".into()).or_insert("tools_call".into());
        if let Some(revision) = revision {
            env.insert("MCP_CONFORMANCE_PROTOCOL_VERSION".into(), revision.to_string());
        }
        let watch = Watch {
            start_timeout: settings.start_timeout,
            timeout: settings.timeout,
            expected_messages: 0,
            is_finished: &is_finished,
            setup: ClientSetup { stderr: server.stderr(), env, has_browser: script.oauth().is_some() },
        };
        let mut ran = program::run(self.program, &host, ports.server, &watch, turn).await?;
        if plain.is_none() && matches!(ran.end, ClientEnd::Hung(_)) && ran.output.contains(&server.marker) {
            ran.end = ClientEnd::Lingering;
        }
        recorder.judge_silences();
        Ok(ClientRun { ran, server, recorder })
    }
}

impl ControlRuns {
    fn has_worked(&self) -> bool {
        self.plain.has_printed() || self.login.as_ref().is_some_and(ClientRun::was_served)
    }
}

impl ClientRun {
    fn has_printed(&self) -> bool {
        self.ran.output.contains(&self.server.marker)
    }

    fn was_served(&self) -> bool {
        self.server.log()["served"] != 0
    }

    fn first_param(&self, find: impl Fn(&Value) -> Option<&Value>) -> Option<Value> {
        items(&self.server.log()["requests"])
            .iter()
            .find_map(|request| find(&request["message"]["params"]).cloned())
    }

    fn offer(&self) -> Option<Revision> {
        Revision::of(&self.first_param(|params| params.get("protocolVersion"))?)
    }

    fn client_name(&self) -> Option<String> {
        let info =
            self.first_param(|params| params.get("clientInfo").or(params["_meta"].get(keys::CLIENT_INFO)))?;
        info["name"].as_str().map(Into::into)
    }

    fn result(&self, script: &ServerScript, plain: &ClientOutput) -> CheckResult {
        let mut result =
            judgement::judge(&script.demands(), &self.ran, plain, &self.server.marker, self.server.log());
        if let Err(NotPassed::Fail(violation)) = &mut result {
            let significant: Vec<_> =
                self.recorder.kept().into_iter().filter(|entry| entry.is_significant()).collect();
            violation.evidence = significant[significant.len().saturating_sub(EVIDENCE)..].to_vec();
        }
        result
    }
}
