//! One start of a gateway, between a client and a server of ours, and the steps that cases are made of.

use std::sync::Arc;
use std::time::Duration;

use http::Method;
use mcprove_core::catalogue::{Family, RuleId};
use mcprove_core::error::Error;
use mcprove_core::ledger::Ledger;
use mcprove_core::monitor::Monitor;
use mcprove_core::rules::wire_rules;
use mcprove_core::sync::unique_number;
use mcprove_core::transcript::Entry;
use mcprove_core::violation::{Cause, CheckResult, NotPassed, Violation, inconclusive};
use mcprove_core::wire::message::{items, texts};
use mcprove_core::wire::{List, Message, Revision, Side, Transport};
use mcprove_net::actor::Actor;
use mcprove_net::recorder::Recorder;
use mcprove_net::serving::{Host, Listening};
use mcprove_net::session::{BRIEFLY, Listing, ListingEnd, Session};
use mcprove_net::settings::Settings;
use mcprove_net::supervisor::Supervisor;
use mcprove_net::transport::{NoReply, Outgoing, PendingCall, Reply};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::backend::Backend;
use super::command::GatewayCommand;
use super::offer;
use super::open_request::OpenRequest;
use crate::drivers::plain_replies::text_result;

const POLL: Duration = Duration::from_millis(2);
/// How long to wait before a gateway that lists nothing yet is asked again.
const LISTING_PAUSE: Duration = Duration::from_millis(200);
/// How many entries from each side of the gateway a failure shows.
const EVIDENCE: usize = 6;

#[derive(Clone, Copy)]
pub struct GatewaySetup<'a> {
    pub command: &'a GatewayCommand,
    pub settings: &'a Settings,
    pub server_revision: Option<Revision>,
    /// The transport that clients use, once it has been detected.
    pub front: Option<Transport>,
}

/// What the wire rules find in a gateway as a server, and as a client.
#[derive(Default)]
pub struct WireLedgers {
    pub front: Ledger,
    pub back: Ledger,
}

/// A gateway and its server, with no client yet.
pub struct GatewayProcess {
    pub supervisor: Arc<Supervisor>,
    backend: Arc<Backend>,
    back: Recorder,
    _listening: Listening,
    _folder: tempfile::TempDir,
}

pub struct RunningGateway {
    process: GatewayProcess,
    front: Recorder,
    pub client: Session,
    /// The client's stream for unprompted messages, on legacy Streamable HTTP.
    pub stream: Option<PendingCall>,
    pub tools: Listing,
    /// The gateway's name for [`offer::TOOL`].
    tool: String,
}

/// A tool call on its way.
pub struct SentCall {
    pub key: String,
    pub pending: PendingCall,
}

impl SentCall {
    pub fn is_settled(&self) -> bool {
        self.pending.so_far().is_settled()
    }
}

/// The wire rules that our own client and server would break through a gateway that changes nothing. Two modern clients may
/// use one id and token, and on HTTP nothing then shows that they are two.
const NOT_THE_GATEWAYS: [RuleId; 4] = [
    RuleId::HttpSsePriming,
    RuleId::HttpSseNoBuffering,
    RuleId::JsonrpcIdUniqueInFlight,
    RuleId::ProgressTokenUnique,
];

fn recorder(side: Side, ledger: Option<&Ledger>, settings: &Settings) -> Recorder {
    let mut rules = wire_rules();
    rules.retain(|rule| rule.id.family() != Family::Host && !NOT_THE_GATEWAYS.contains(&rule.id));
    Recorder::new(ledger.map(|ledger| Monitor::new(rules, &[side], ledger)), settings)
}

/// What `find` gives within `patience`.
pub async fn poll<T>(patience: Duration, find: impl Fn() -> Option<T>) -> Option<T> {
    let deadline = Instant::now() + patience;
    loop {
        match find() {
            None if Instant::now() < deadline => sleep(POLL).await,
            found => return found,
        }
    }
}

/// Whether the condition comes to hold within `patience`.
pub async fn poll_until(patience: Duration, holds: impl Fn() -> bool) -> bool {
    poll(patience, || holds().then_some(())).await.is_some()
}

/// The first wanted message that a client has got unasked.
pub fn received(client: &Session, is_wanted: impl Fn(&Message) -> bool) -> Option<Message> {
    let entries = client.link().inbox.since(0);
    let mut messages = entries.iter().filter_map(|entry| entry.frame()).flat_map(|frame| &frame.messages);
    messages.find(|message| is_wanted(message)).cloned()
}

impl GatewayProcess {
    pub async fn start(setup: GatewaySetup<'_>, ledger: Option<&Ledger>) -> Result<Self, Error> {
        let behind = setup.command.behind;
        let backend = Backend::new(behind, setup.server_revision);
        let back = recorder(Side::Client, ledger, setup.settings);
        let host = Host::over(behind, backend.clone(), back.clone()).for_many_clients();
        let listening = host.listen(0, behind).await?;
        let refusal = |cause| Error::Usage(format!("cannot prepare the gateway's server: {cause}"));
        let folder = tempfile::tempdir().map_err(refusal)?;
        let target = setup.command.before(&listening, folder.path()).map_err(refusal)?;
        let supervisor = Supervisor::start(&target, setup.settings).await?;
        if setup.front == Some(Transport::Sse) {
            supervisor.set_route(Transport::Sse, supervisor.url()?);
        }
        Ok(Self { supervisor, backend, back, _listening: listening, _folder: folder })
    }
}

/// A client that can answer a server's requests.
async fn connect(
    supervisor: &Arc<Supervisor>,
    recorder: &Recorder,
    revision: Revision,
) -> Result<(Session, Option<PendingCall>), Error> {
    let mut actor = Actor::default();
    actor.capabilities.insert("sampling".into(), json!({}));
    if revision >= Revision::V2025_06_18 {
        actor.capabilities.insert("elicitation".into(), json!({}));
    }
    let client = Session::open(supervisor, recorder, revision, actor).await?;
    if revision.is_modern() && !items(&client.introduction()["supportedVersions"]).contains(&json!(revision))
    {
        client.close().await;
        return Err(Error::RevisionNotSpoken(client.introduction().to_string()));
    } else if revision.is_modern() || client.transport() != Transport::Http {
        return Ok((client, None));
    }
    let stream = client.send(Outgoing::bodiless(Method::GET));
    // Some servers send the head only with the first event.
    stream.until(BRIEFLY, |reply| reply.head.is_some()).await.ok();
    Ok((client, Some(stream)))
}

impl RunningGateway {
    pub async fn start(
        setup: GatewaySetup<'_>,
        revision: Revision,
        ledgers: Option<&WireLedgers>,
    ) -> Result<Self, Error> {
        let process = GatewayProcess::start(setup, ledgers.map(|ledgers| &ledgers.back)).await?;
        let front = recorder(Side::Server, ledgers.map(|ledgers| &ledgers.front), setup.settings);
        let (client, stream) = connect(&process.supervisor, &front, revision).await?;
        // A gateway may let clients in before it has reached its server.
        let deadline = Instant::now() + setup.settings.timeout;
        loop {
            let tools = client.list(List::Tools).await;
            let tool = tools.items().find(|tool| offer::is_listing_of(offer::TOOL, tool));
            if let Some(tool) = tool.map(|tool| List::Tools.name_of(tool).to_owned()) {
                return Ok(Self { process, front, client, stream, tools, tool });
            } else if Instant::now() > deadline || !matches!(tools.end, ListingEnd::Complete) {
                let cause =
                    tools.shortfall().unwrap_or_else(|| format!("it lists [{}]", tools.names().join(", ")));
                let cause = format!(
                    "at {revision}, the gateway does not list the tool `{}` of its server: {cause}",
                    offer::TOOL
                );
                return Err(process.supervisor.cannot_run(&cause, Some(client.link())));
            }
            sleep(LISTING_PAUSE).await;
        }
    }

    pub async fn stop(self) {
        self.client.close().await;
        self.process.supervisor.stop().await;
    }

    pub fn backend(&self) -> &Backend {
        &self.process.backend
    }

    pub fn timeout(&self) -> Duration {
        self.client.timeout
    }

    /// One that has listed the tools, as a host does before it calls one.
    pub async fn another_client(&self) -> Result<Session, Error> {
        let (client, _) = connect(&self.process.supervisor, &self.front, self.client.revision()).await?;
        client.list(List::Tools).await;
        Ok(client)
    }

    /// The result of a case, with what passed on both sides of the gateway if it fails.
    pub async fn with_evidence(&self, case: impl Future<Output = CheckResult>) -> CheckResult {
        let latest = |recorder: &Recorder, start: u64| -> Vec<Arc<Entry>> {
            let mut entries = recorder.kept();
            entries.retain(|entry| entry.sequence > start && entry.is_significant());
            entries.split_off(entries.len().saturating_sub(EVIDENCE))
        };
        let front_start = self.front.position();
        let back_start = self.process.back.position();
        let mut result = case.await;
        if let Err(NotPassed::Fail(violation)) = &mut result {
            violation.evidence = latest(&self.front, front_start);
            let behind = latest(&self.process.back, back_start);
            violation.notes.extend(behind.iter().map(|entry| format!("behind the gateway: {entry}")));
        }
        result
    }

    /// A call of the tool with a key of its own, for a case to change and [`Self::send`].
    pub fn request(&self, client: &Session) -> Value {
        let arguments = json!({ "key": format!("call-{}.", unique_number()) });
        client.message("tools/call", json!({ "name": self.tool, "arguments": arguments }))
    }

    pub fn send(&self, client: &Session, request: Value) -> SentCall {
        self.send_outgoing(client, Outgoing::json(request))
    }

    pub fn send_outgoing(&self, client: &Session, outgoing: Outgoing) -> SentCall {
        let key = outgoing.message().and_then(|request| request.params()["arguments"]["key"].as_str());
        SentCall { key: key.unwrap_or_default().to_owned(), pending: client.send(outgoing) }
    }

    /// The call as the server gets it.
    pub async fn arrival(&self, sent: &SentCall) -> Result<OpenRequest, NotPassed> {
        let arrived = || self.backend().calls_with(&sent.key).into_iter().next();
        poll_until(self.timeout(), || arrived().is_some() || sent.is_settled()).await;
        if let Some(call) = arrived() {
            return Ok(call);
        }
        let instead = match sent.pending.within(Duration::ZERO).await {
            Ok(reply) if reply.has_status(401) || reply.has_status(429) => {
                return Err(inconclusive(format!("the gateway answered with {reply}")));
            }
            Ok(reply) => format!("the client got {reply}"),
            Err(NoReply::TimedOut(_)) => {
                format!("the client got no response within {} s", self.timeout().as_secs_f64())
            }
            Err(silence) => silence.to_string(),
        };
        Err(Violation::new("the call to reach the server", format!("it did not, and {instead}")).into())
    }

    /// Sends a plain call, and waits until the server has it.
    pub async fn begin_call(&self, client: &Session) -> Result<(SentCall, OpenRequest), NotPassed> {
        let sent = self.send(client, self.request(client));
        let arrived = self.arrival(&sent).await?;
        Ok((sent, arrived))
    }

    /// What the client gets for a call that the server has answered.
    pub async fn reply(&self, sent: &SentCall) -> Result<Reply, NotPassed> {
        sent.pending.within(self.timeout()).await.map_err(|silence| {
            let violation = Violation::new("the server's response to reach the client", silence.to_string());
            if matches!(silence, NoReply::TimedOut(_)) { violation.caused_by(Cause::Hang) } else { violation }
                .into()
        })
    }

    /// The same for a call that the server has answered with a result.
    pub async fn result(&self, sent: &SentCall) -> Result<Value, NotPassed> {
        let reply = self.reply(sent).await?;
        match reply.result() {
            Some(result) if !reply.is_refusal() => Ok(result.clone()),
            _ => Err(Violation::new("the server's result", reply.to_string()).into()),
        }
    }

    /// For a call that the server has answered with its key.
    pub async fn require_own_result(&self, sent: &SentCall) -> CheckResult {
        let result = self.result(sent).await?;
        if texts(&result).any(|text| text.contains(&sent.key)) {
            return Ok(());
        }
        Err(Violation::new(
            format!("the result with the text `{}`", sent.key),
            format!("the result {result}"),
        )
        .into())
    }

    /// Answers a call with its key, which has to reach the client.
    pub async fn finish_call(&self, sent: &SentCall, arrived: &OpenRequest) -> CheckResult {
        arrived.reply(text_result(&sent.key));
        self.require_own_result(sent).await
    }

    pub async fn plain_call(&self, client: &Session) -> CheckResult {
        let (sent, arrived) = self.begin_call(client).await?;
        self.finish_call(&sent, &arrived).await
    }

    /// What `find` gives for something that a gateway may never pass on. It is given up on once a later call has gone
    /// there and back and a little more time has passed, so that a slow gateway is not taken for one that drops it.
    pub async fn passed_on<T>(&self, find: impl Fn() -> Option<T>) -> Option<T> {
        if let Some(found) = poll(BRIEFLY / 2, &find).await {
            return Some(found);
        }
        self.plain_call(&self.client).await.ok();
        poll(BRIEFLY, find).await
    }
}
