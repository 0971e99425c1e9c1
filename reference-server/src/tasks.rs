//! The tasks extension: calls that go on after their request, each bound to the actor that started it.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rmcp::ErrorData;
use rmcp::model::{InputResponses, Task};
use rmcp::task_manager::{TaskContext, TaskFuture, TaskManager, TaskOptions};
use serde_json::{Value, json};

use crate::defects::{Defect, Defects};
use crate::model::Actor;

pub(crate) const EXTENSION: &str = "io.modelcontextprotocol/tasks";

const LIFETIME: Duration = Duration::from_secs(3_600);
const POLL_INTERVAL_MS: u64 = 100;
/// The most tasks that are kept. A finished one gives way to a new one.
const TASK_LIMIT: usize = 1_024;

struct TaskRecord {
    owner: Actor,
    started: Instant,
    /// A manager of its own, so that dropping the record frees the result.
    manager: TaskManager,
    /// Whether it is reported as cancelled while it goes on, as only [`Defect::TaskRevived`] has it.
    is_called_cancelled: bool,
}

pub(crate) struct Tasks {
    records: Mutex<HashMap<String, TaskRecord>>,
    defects: Defects,
}

impl Tasks {
    pub fn new(defects: Defects) -> Self {
        Self { records: Mutex::default(), defects }
    }

    /// The result that hands the task to the client.
    pub fn start(
        &self,
        owner: &Actor,
        work: Box<dyn FnOnce(TaskContext) -> TaskFuture + Send>,
    ) -> Result<Value, ErrorData> {
        let mut records = self.records.lock();
        if records.len() >= TASK_LIMIT {
            let finished = records.iter().filter(|(_, record)| record.manager.running_task_count() == 0);
            let oldest = finished.min_by_key(|(_, record)| record.started).map(|(id, _)| id.clone());
            let Some(oldest) = oldest else {
                return Err(ErrorData::internal_error("the server is running 1,024 tasks", None));
            };
            records.remove(&oldest);
        }
        let options = TaskOptions::new()
            .with_ttl_ms(LIFETIME.as_millis() as u64)
            .with_poll_interval_ms(POLL_INTERVAL_MS);
        let manager = TaskManager::new();
        let task: Task = manager.spawn(options, work);
        let mut result = json!(task);
        result["resultType"] = "task".into();
        records.insert(
            task.task_id,
            TaskRecord { owner: owner.clone(), started: Instant::now(), manager, is_called_cancelled: false },
        );
        Ok(result)
    }

    /// Another actor's task looks like none at all.
    fn with_record<T>(
        &self,
        actor: &Actor,
        id: &str,
        work: impl FnOnce(&mut TaskRecord) -> Result<T, ErrorData>,
    ) -> Result<T, ErrorData> {
        let mut records = self.records.lock();
        let record = records
            .get_mut(id)
            .filter(|record| self.defects.unless(Defect::TaskAnyUser, record.owner == *actor, true));
        work(record.ok_or_else(|| ErrorData::invalid_params("there is no such task", None))?)
    }

    pub fn get(&self, actor: &Actor, id: &str) -> Result<Value, ErrorData> {
        self.with_record(actor, id, |record| {
            let mut task = json!(record.manager.get_task(id)?);
            if record.is_called_cancelled && task["status"] == "working" {
                task["status"] = "cancelled".into();
            }
            task["resultType"] = "complete".into();
            Ok(task)
        })
    }

    pub fn update(&self, actor: &Actor, id: &str, responses: InputResponses) -> Result<(), ErrorData> {
        self.with_record(actor, id, |record| record.manager.update_task(id, responses))
    }

    pub fn cancel(&self, actor: &Actor, id: &str) -> Result<(), ErrorData> {
        self.with_record(actor, id, |record| {
            record.is_called_cancelled = self.defects.has(Defect::TaskRevived);
            if record.is_called_cancelled { Ok(()) } else { record.manager.cancel_task(id) }
        })
    }
}
