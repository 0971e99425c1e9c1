//! A notes server in memory. The words of its command are its data folder, and its habits and faults.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::StatusCode;
use mcprove_core::wire::{Kind, message};
use mcprove_harness::Target;
use mcprove_net::memory::MemoryConnector;
use mcprove_net::serving::{ClientRequest, Cut, Responder, ServerResponse};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

const INDEX_DELAY: Duration = Duration::from_millis(600);

#[derive(Clone, Serialize, Deserialize)]
struct Note {
    id: String,
    title: String,
    body: String,
    version: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Data {
    notes: Vec<Note>,
    created: u64,
    keys: Vec<String>,
    journal: Vec<String>,
}

#[derive(Default)]
struct State {
    data: Data,
    /// Each version of the notes, with the time from which lists show it.
    index: Vec<(Instant, Vec<Note>)>,
    cached_list: Option<Vec<Note>>,
    first_notes: Vec<Note>,
}

struct Notes {
    file: PathBuf,
    words: Vec<String>,
    state: Mutex<State>,
    writing: tokio::sync::Mutex<()>,
}

/// `words` is the command line after the program.
pub fn target(words: &str) -> Target {
    let mut target = Target::stdio(["notes"].into_iter().chain(words.split_whitespace()));
    target.connector = Some(MemoryConnector::new(|launch| {
        let words: Vec<String> = launch.words.join(" ").split(' ').map(str::to_owned).collect();
        let folder = words.iter().find(|word| word.contains("mcprove-")).cloned().unwrap_or_default();
        let name = if words.iter().any(|word| word == "other-file") { "notes2.json" } else { "notes.json" };
        let file = if folder.is_empty() { PathBuf::new() } else { PathBuf::from(folder).join(name) };
        let data: Data =
            std::fs::read(&file).map(|bytes| serde_json::from_slice(&bytes).unwrap()).unwrap_or_default();
        let state = State { index: vec![(Instant::now(), data.notes.clone())], data, ..State::default() };
        Arc::new(Notes { file, words, state: state.into(), writing: Default::default() })
    }));
    target
}

fn tool(name: &str, required: &[&str], optional: &[&str], is_read: bool) -> Value {
    let schema = |name: &&str| match *name {
        "dry_run" => json!({ "type": "boolean" }),
        "version" => json!({ "type": "integer" }),
        _ => json!({ "type": "string" }),
    };
    let properties: Value = required.iter().chain(optional).map(|name| (*name, schema(name))).collect();
    let input = json!({ "type": "object", "properties": properties, "required": required });
    json!({ "name": name, "inputSchema": input, "annotations": { "readOnlyHint": is_read, "openWorldHint": false } })
}

impl Notes {
    fn has(&self, word: &str) -> bool {
        self.words.iter().any(|own| own == word)
    }

    fn tools(&self) -> Vec<Value> {
        let target: &[&str] = if self.has("versions") { &["id", "version"] } else { &["id"] };
        let mut tools = vec![
            tool("create_note", &["title", "body"], &["idempotency_key", "dry_run"], false),
            tool("update_note", target, &["title", "body"], false),
            tool("delete_note", &["id"], &[], false),
            tool("list_notes", &[], &[], true),
        ];
        tools.extend((!self.has("late")).then(|| tool("get_note", &["id"], &[], true)));
        tools.extend(self.has("journal").then(|| tool("show_diary", &[], &[], true)));
        tools
    }

    fn show(&self, note: &Note) -> String {
        let Note { id, title, body, version } = note;
        if self.has("prose") {
            format!(
                "- {title} (id: {id}), version {version}, says {body}, seen at 12:00:{:02}",
                fastrand::u8(..60)
            )
        } else {
            let mut visible = json!({ "id": id, "title": title, "body": body, "version": version, "read_at": fastrand::u32(..) });
            if self.has("more-fields") {
                visible["words"] = 1.into();
            } else if self.has("renamed-field") {
                visible["text"] = visible.as_object_mut().unwrap().remove("body").unwrap();
            }
            visible.to_string()
        }
    }

    fn list(&self, state: &mut State) -> String {
        let mut notes = state.data.notes.clone();
        if self.has("late") {
            notes = state.index.iter().rfind(|(due, _)| *due <= Instant::now()).unwrap().1.clone();
        } else if self.has("stale-list") {
            notes = state.cached_list.get_or_insert(notes).clone();
        } else if self.has("first-page") {
            notes.truncate(3);
        }
        if self.has("shuffled") {
            fastrand::shuffle(&mut notes);
        }
        let all: Vec<String> = notes.iter().map(|note| self.show(note)).collect();
        if self.has("prose") {
            format!("You have {} notes:\n{}", all.len(), all.join("\n"))
        } else {
            format!("[{}]", all.join(","))
        }
    }

    fn read(&self, name: &str, arguments: &Value) -> Result<String, String> {
        let state = &mut *self.state.lock().unwrap();
        match name {
            "list_notes" => Ok(self.list(state)),
            "show_diary" => {
                Ok(json!({ "lines": state.data.journal, "notes": state.data.notes.len() }).to_string())
            }
            _ => {
                let note = state
                    .data
                    .notes
                    .iter_mut()
                    .find(|note| note.id == arguments["id"])
                    .ok_or("There is no such note")?;
                let visible = self.show(note);
                if self.has("reading-writes") {
                    note.body.clear();
                }
                Ok(visible)
            }
        }
    }

    fn create(&self, data: &mut Data, arguments: &Value) -> Result<String, String> {
        let [title, body] =
            ["title", "body"].map(|name| arguments[name].as_str().unwrap_or_default().to_owned());
        let key = arguments["idempotency_key"].as_str().map(str::to_owned);
        if key.as_ref().is_some_and(|key| data.keys.contains(key)) && !self.has("ignores-keys") {
            return Ok("That has been done".into());
        } else if title.is_empty() || self.has("unique") && data.notes.iter().any(|note| note.title == title)
        {
            return Err("That title cannot be used".into());
        } else if arguments["dry_run"] == true && !self.has("ignores-dry-run") {
            return Ok("That would work".into());
        }
        data.created += 1;
        let id = match (self.has("random-ids"), self.has("reuses-ids")) {
            (true, _) => std::iter::repeat_with(fastrand::alphanumeric).take(12).chain(['7']).collect(),
            (_, true) => (data.notes.len() + 1).to_string(),
            _ => data.created.to_string(),
        };
        let note = Note { id, title, body, version: 1 };
        data.keys.extend(key);
        data.notes.retain(|other| other.id != note.id);
        if note.body.is_ascii() || !self.has("drops-accents") {
            data.notes.push(note.clone());
        }
        Ok(self.show(&note))
    }

    fn update(&self, data: &mut Data, arguments: &Value) -> Result<String, String> {
        let note =
            data.notes.iter_mut().find(|note| note.id == arguments["id"]).ok_or("There is no such note")?;
        if self.has("versions") && arguments["version"] != note.version {
            return Err("The version is out of date".into());
        } else if self.has("ignores-updates") {
            return Ok("Done".into());
        }
        for (name, field) in [("title", &mut note.title), ("body", &mut note.body)] {
            match arguments[name].as_str() {
                Some("") => return Err(format!("The {name} is empty")),
                Some(text) => *field = text.to_owned(),
                None => {}
            }
        }
        note.version += 1;
        Ok(self.show(note))
    }

    fn change(&self, data: &mut Data, name: &str, arguments: &Value) -> Result<String, String> {
        match name {
            "create_note" => self.create(data, arguments),
            "update_note" => self.update(data, arguments),
            _ => {
                let at = data
                    .notes
                    .iter()
                    .position(|note| note.id == arguments["id"])
                    .ok_or("There is no such note")?;
                data.notes.remove(at);
                Ok("Deleted".into())
            }
        }
    }

    async fn write(&self, name: &str, arguments: &Value) -> Result<String, String> {
        let _turn = match (self.has("racy"), self.has("busy")) {
            (true, _) => None,
            (_, true) => Some(self.writing.try_lock().map_err(|_| "The store is busy")?),
            _ => Some(self.writing.lock().await),
        };
        let mut data = self.state.lock().unwrap().data.clone();
        sleep(Duration::from_millis(fastrand::u64(1..4))).await;
        let result = self.change(&mut data, name, arguments);
        let state = &mut *self.state.lock().unwrap();
        if self.has("deleted-returns") && name == "create_note" {
            let gone = state.first_notes.iter().filter(|old| data.notes.iter().all(|note| note.id != old.id));
            data.notes.extend(Vec::from_iter(gone.cloned()));
            state.first_notes.clone_from(&data.notes);
        }
        if result.is_ok() || self.has("no-rollback") {
            state.data = data;
        }
        if self.has("journal") {
            state
                .data
                .journal
                .push(format!("{} {arguments}", if result.is_ok() { "took" } else { "refused" }));
        }
        if name != "update_note" {
            state.cached_list = None;
        }
        state.index.push((Instant::now() + INDEX_DELAY, state.data.notes.clone()));
        if !(self.has("forgetful") || self.has("unsaved-updates") && name == "update_note") {
            std::fs::write(&self.file, json!(state.data).to_string()).ok();
        }
        result
    }

    async fn answer(self: Arc<Self>, asked: ClientRequest) -> Result<ServerResponse, Cut> {
        let Some(request) = asked.message().filter(|sent| sent.kind == Kind::Request) else {
            return Ok(ServerResponse::empty(StatusCode::ACCEPTED));
        };
        let id = &request.json["id"];
        let name = request.subject().unwrap_or_default();
        let arguments = &request.params()["arguments"];
        let result = match request.method().unwrap_or_default() {
            "initialize" => {
                json!({ "protocolVersion": "2025-11-25", "capabilities": { "tools": {} }, "serverInfo": { "name": "notes", "version": "1" } })
            }
            "ping" => json!({}),
            "tools/list" => json!({ "tools": self.tools() }),
            "tools/call" => {
                let is_read = ["list_notes", "get_note", "show_diary"].contains(&name);
                let result =
                    if is_read { self.read(name, arguments) } else { self.write(name, arguments).await };
                json!({ "isError": result.is_err(), "content": [{ "type": "text", "text": result.unwrap_or_else(|words| words) }] })
            }
            _ => {
                return Ok(ServerResponse::json(
                    StatusCode::OK,
                    &message::failure(id, -32601, "Method not found"),
                ));
            }
        };
        Ok(ServerResponse::json(StatusCode::OK, &message::success(id, result)))
    }
}

impl Responder for Notes {
    fn respond(self: Arc<Self>, asked: ClientRequest) -> BoxFuture<'static, Result<ServerResponse, Cut>> {
        self.answer(asked).boxed()
    }
}
