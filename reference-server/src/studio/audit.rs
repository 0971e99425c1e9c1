//! Every call is audited. Entries are written in batches, so that a read never waits for the disk.

use serde_json::{Value, json};

use super::{Actor, Event, Studio};
use crate::outcome::{Outcome, Result};
use crate::store::{audit, encode};
use crate::text::{cut, sha256, unix_millis};

/// Arguments or a result with more characters than this are stored in brief.
const VERBATIM_LIMIT: usize = 8_000;
const PREVIEW: usize = 500;

impl Studio {
    pub fn audit(&self, actor: &Actor, tool: &str, arguments: String, outcome: &Outcome) {
        let result = encode(outcome).unwrap_or_else(|_| Value::Null.to_string());
        // Both are JSON text already, and this is on the path of every call.
        let entry = format!(
            r#"{{"at":{},"workspace":{},"actor":{},"tool":{},"ok":{},"arguments":{},"result":{}}}"#,
            unix_millis(),
            json!(actor.workspace),
            json!(actor.name),
            json!(tool),
            outcome.ok,
            abridged(arguments),
            abridged(result),
        );
        self.unwritten_audit.lock().push(entry);
    }

    pub fn write_audit(&self) -> Result<()> {
        if self.unwritten_audit.lock().is_empty() {
            return Ok(());
        }
        self.store.write(|db| {
            let entries = std::mem::take(&mut *self.unwritten_audit.lock());
            audit::append(db, &entries)
        })?;
        self.announce(Event::OperatorPageChanged);
        Ok(())
    }

    /// The newest entries first.
    pub fn audit_trail(&self, limit: usize) -> Result<Vec<Value>> {
        self.write_audit()?;
        self.store.read(|db| audit::newest(db, limit))
    }
}

fn abridged(json: String) -> String {
    if json.len() <= VERBATIM_LIMIT || json.chars().count() <= VERBATIM_LIMIT {
        return json;
    }
    json!({ "size": json.chars().count(), "sha256": sha256(&json), "preview": cut(&json, PREVIEW) })
        .to_string()
}
