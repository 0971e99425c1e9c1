//! Starting and following a task, in the way of either era.

use std::time::Duration;

use mcprove_core::arguments::names::is_marked_read_only;
use mcprove_core::monitor::declares;
use mcprove_core::rules::patterns::tasks::is_final;
use mcprove_core::violation::{NotPassed, inconclusive, skip};
use mcprove_core::wire::{List, code, keys};
use mcprove_net::session::{GRACE, Session};
use mcprove_net::transport::{Outgoing, Reply, Wait};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::probes::peer::Peer;
use crate::probes::trial::ToolTrial;

/// How long a tool is told to take, so that its task can be caught running.
const TASK_TIME: Duration = Duration::from_millis(200);
/// How long a task is waited for.
const PATIENCE: Duration = Duration::from_secs(3);
/// An extension's server does not say which tools make tasks, so this many are tried.
const MAX_TRIED: usize = 40;

pub struct TaskClient<'a> {
    peer: &'a Peer,
    pub session: Session,
}

impl<'a> TaskClient<'a> {
    /// Skips unless the server declares tasks for tool calls.
    pub fn on(peer: &'a Peer, session: &Session) -> Result<Self, NotPassed> {
        let is_modern = session.revision().is_modern();
        let path: &[&str] = if is_modern {
            &["extensions", keys::TASKS_EXTENSION]
        } else {
            &["tasks", "requests", "tools", "call"]
        };
        if !declares(session.capabilities(), path) {
            return skip("the server does not declare tasks");
        }
        let mut actor = (*session.actor).clone();
        if is_modern {
            actor.capabilities.insert("extensions".into(), json!({ keys::TASKS_EXTENSION: {} }));
        }
        Ok(Self { peer, session: session.shared_with(actor) })
    }

    pub fn request(&self, method: &str, id: &str) -> Outgoing {
        let params = if method == "tasks/list" { json!({}) } else { json!({ "taskId": id }) };
        self.session.request(method, params).waiting_for(Wait::Lengthy)
    }

    pub async fn ask(&self, method: &str, id: &str) -> Result<Reply, NotPassed> {
        self.session.call(self.request(method, id)).await.decisive()
    }

    pub async fn get(&self, id: &str) -> Result<Value, NotPassed> {
        let reply = self.ask("tasks/get", id).await?;
        reply.result().cloned().ok_or_else(|| inconclusive(format!("`tasks/get` was answered with {reply}")))
    }

    /// Whether the task has ended in time.
    pub async fn wait_until_final(&self, id: &str) -> Result<bool, NotPassed> {
        let deadline = Instant::now() + PATIENCE;
        let mut pause = GRACE;
        loop {
            let task = self.get(id).await?;
            if task["status"] != "working" || Instant::now() > deadline {
                return Ok(is_final(&task["status"]));
            }
            sleep(pause).await;
            pause = (pause * 2).min(TASK_TIME);
        }
    }

    /// The params of each call that may make a task, the harmless ones first, and of those the ones that can be told how long to take.
    async fn candidates(&self) -> Vec<Value> {
        let peer = self.peer;
        let guard = &peer.context.run.learned.guard;
        let trials = peer.trials().await.unwrap_or_default();
        let mut tools: Vec<&Value> = peer.listing(List::Tools).items().collect();
        tools.retain(|tool| peer.supervisor().settings.permissions.allows(tool));
        let can_be_paced =
            |tool: &Value| ToolTrial::untried(tool, guard).is_ok_and(|trial| trial.can_be_paced());
        tools.sort_by_cached_key(|tool| (!is_marked_read_only(tool), !can_be_paced(tool)));
        let known = peer.context.task_tool.borrow().clone();
        let mut candidates = Vec::new();
        for tool in tools {
            let name = List::Tools.name_of(tool);
            let trial = trials.iter().find(|trial| trial.name() == name);
            let needs_tasks = |trial: &ToolTrial| {
                trial.reply.as_ref().is_some_and(|reply| reply.error_code() == Some(code::MISSING_CAPABILITY))
            };
            let may_make_task = if peer.revision().is_modern() {
                trial.is_some_and(|trial| trial.succeeded() || needs_tasks(trial))
            } else {
                ["optional", "required"].iter().any(|support| tool["execution"]["taskSupport"] == *support)
            };
            let arguments = match trial {
                _ if !may_make_task || known.as_ref().is_some_and(|known| known != name) => None,
                Some(trial) => guard.confined(tool, &trial.paced(TASK_TIME)),
                None => ToolTrial::untried(tool, guard)
                    .ok()
                    .and_then(|trial| guard.confined(tool, &trial.paced(TASK_TIME))),
            };
            candidates.extend(arguments.map(|arguments| json!({ "name": name, "arguments": arguments })));
        }
        candidates.truncate(MAX_TRIED);
        candidates
    }

    /// The reply to the first call that makes a task, with the task's id, or else the reply to the last that was tried.
    pub async fn call_as_task(&self) -> Result<(Reply, Option<String>), NotPassed> {
        let mut last = skip("no tool that may be called makes a task");
        for mut params in self.candidates().await {
            if !self.peer.revision().is_modern() {
                params["task"] = json!({ "ttl": 60_000 });
            }
            let reply = self.session.ask("tools/call", params.clone()).await.decisive()?;
            let task = reply
                .result()
                .map(|result| if result["resultType"] == "task" { result } else { &result["task"] });
            if let Some(id) = task.and_then(|task| task["taskId"].as_str()).map(str::to_owned) {
                self.peer.context.task_tool.replace(params["name"].as_str().map(str::to_owned));
                return Ok((reply, Some(id)));
            }
            last = Ok((reply, None));
        }
        // So that the other probes try no tool again.
        self.peer.context.task_tool.replace(self.peer.revision().is_modern().then(String::new));
        last
    }

    /// The id of a new task.
    pub async fn start(&self) -> Result<String, NotPassed> {
        self.call_as_task().await?.1.map_or_else(|| skip("no tool that may be called makes a task"), Ok)
    }
}
