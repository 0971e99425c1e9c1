//! Every call is audited. A write's entry commits with the write.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use super::{DesignService, Event};
use crate::model::Actor;
use crate::outcome::{Outcome, Result};
use crate::store::{Db, audit, encode};
use crate::text::{cut, sha256, unix_millis};

/// Arguments or a result with more characters than this are stored in brief.
const VERBATIM_LIMIT: usize = 8_000;
const PREVIEW: usize = 500;

/// Who called what: the part of an audit entry that is known before the outcome.
pub(crate) struct CallRecord {
    pub actor: Actor,
    pub tool: String,
    arguments: String,
    is_audited: AtomicBool,
}

impl CallRecord {
    pub fn new(actor: Actor, tool: &str, arguments: &Value) -> Self {
        let arguments = abridged(arguments.to_string());
        Self { actor, tool: tool.to_owned(), arguments, is_audited: AtomicBool::new(false) }
    }

    pub fn by_operator(action: &str, arguments: &Value) -> Self {
        Self::new(Actor::operator(None), action, arguments)
    }

    fn entry(&self, outcome: &Outcome) -> String {
        let result = encode(outcome).unwrap_or_else(|_| Value::Null.to_string());
        // Both are JSON text already, and this is on the path of every call.
        format!(
            r#"{{"at":{},"workspace":{},"actor":{},"tool":{},"ok":{},"arguments":{},"result":{}}}"#,
            unix_millis(),
            json!(self.actor.workspace),
            json!(self.actor.name),
            json!(self.tool),
            outcome.ok,
            self.arguments,
            abridged(result),
        )
    }
}

impl DesignService {
    /// The one way to change the database: the change and the call's audit entry commit together.
    pub(super) fn write(
        &self,
        call: &CallRecord,
        change: impl FnOnce(Db<'_>) -> Result<Outcome>,
    ) -> Result<Outcome> {
        let outcome = self.store.write(|db| {
            let outcome = change(db)?;
            audit::insert_permanent(db, &self.audit_log.number(call.entry(&outcome)))?;
            Ok(outcome)
        })?;
        call.is_audited.store(true, Ordering::SeqCst);
        self.announce(Event::OperatorPageChanged);
        Ok(outcome)
    }

    /// Audits, for good, a call that had its effect outside the database.
    pub fn audit_effect(&self, call: &CallRecord, outcome: Outcome) -> Result<Outcome> {
        self.write(call, |_| Ok(outcome))
    }

    /// Audits a finished call, unless a write of its own has done so.
    pub fn audit(&self, call: &CallRecord, outcome: &Outcome) {
        if !call.is_audited.load(Ordering::SeqCst) {
            self.audit_log.push(call.entry(outcome));
        }
    }

    pub fn flush_audit(&self) -> Result<()> {
        if self.audit_log.flush(|entries| self.store.write(|db| audit::insert_temporary(db, entries)))? {
            self.announce(Event::OperatorPageChanged);
        }
        Ok(())
    }

    /// The entries below a number, newest first.
    pub fn audit_trail(&self, before: i64, limit: usize) -> Result<Vec<Value>> {
        self.flush_audit()?;
        self.store.read(|db| audit::page(db, before, limit))
    }
}

fn abridged(json: String) -> String {
    if json.len() <= VERBATIM_LIMIT || json.chars().count() <= VERBATIM_LIMIT {
        return json;
    }
    json!({ "size": json.chars().count(), "sha256": sha256(&json), "preview": cut(&json, PREVIEW) })
        .to_string()
}
