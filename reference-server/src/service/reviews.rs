//! Review threads. The operator opens and resolves them; everyone replies.

use mcprove_pcb::geometry::Point;
use serde_json::{Value, json};

use super::{CallRecord, Design, DesignService};
use crate::defects::Defect;
use crate::model::Actor;
use crate::outcome::{Code, Outcome, Refusal, Result};
use crate::store::Db;
use crate::store::threads::{self, ADDRESSED, Message, OPEN, RESOLVED, Thread};
use crate::text::new_id;

fn no_such_thread() -> Refusal {
    Code::NotFound.because("There is no such thread. See review_comments.")
}

impl DesignService {
    pub fn threads(&self, design: &Design) -> Result<Vec<(Thread, Vec<Message>)>> {
        self.store.read(|db| {
            let with_messages =
                |thread: Thread| threads::messages(db, &thread.id).map(|messages| (thread, messages));
            threads::of_design(db, &design.info.id)?.into_iter().map(with_messages).collect()
        })
    }

    pub fn thread(&self, design: &Design, id: &str) -> Result<Thread> {
        let found = self.store.read(|db| threads::find(db, id))?;
        found.filter(|thread| thread.design == design.info.id).ok_or_else(no_such_thread)
    }

    pub fn open_thread(&self, call: &CallRecord, design: &Design, at: Point, text: &str) -> Result<Outcome> {
        let thread = Thread { id: new_id("t"), design: design.info.id.clone(), at, status: OPEN.to_owned() };
        self.write(call, |db| {
            threads::insert(db, &thread)?;
            threads::add_message(db, &thread.id, &call.actor.name, text)?;
            Ok(Outcome::new("Opened a thread.", json!({ "threadId": thread.id })))
        })
    }

    /// The operator's reply. It opens the thread again, since actors look only at unresolved ones.
    pub fn reply_in_thread(&self, call: &CallRecord, id: &str, text: &str) -> Result<Outcome> {
        self.write(call, |db| {
            threads::find(db, id)?.ok_or_else(no_such_thread)?;
            threads::set_status(db, id, OPEN)?;
            threads::add_message(db, id, &call.actor.name, text)?;
            Ok(Outcome::new("Replied in the thread.", Value::Null))
        })
    }

    pub fn resolve_thread(&self, call: &CallRecord, id: &str) -> Result<Outcome> {
        self.write(call, |db| {
            threads::find(db, id)?.ok_or_else(no_such_thread)?;
            threads::set_status(db, id, RESOLVED)?;
            Ok(Outcome::new("Resolved the thread.", Value::Null))
        })
    }

    /// The status is read here, inside the transaction, since the operator may just have resolved it.
    pub(super) fn store_reply(
        &self,
        db: Db<'_>,
        actor: &Actor,
        id: &str,
        text: &str,
        addressed: bool,
    ) -> Result<()> {
        let thread = threads::find(db, id)?.ok_or_else(no_such_thread)?;
        if addressed && self.defects.unless(Defect::ReplyReopensThread, thread.status != RESOLVED, true) {
            threads::set_status(db, id, ADDRESSED)?;
        }
        threads::add_message(db, id, &actor.name, text)
    }
}
