//! Keeps generated arguments away from the user's data.
//!
//! A path never leaves the folders that the server was given. Unless the server runs on `${scratch}`, a tool that may
//! write gets only ids, names and paths that this run created or that the user gave.

use std::cell::RefCell;
use std::collections::HashSet;
use std::path::Path;
use std::rc::Rc;

use serde_json::Value;

use super::fresh;
use super::given::GivenArguments;
use super::names::{Meaning, POSITION_WORDS, has_any, is_marked_read_only};
use super::slot::{Slot, first_branch};
use crate::json;
use crate::schema::is_address_or_formatted;
use crate::template;
use crate::wire::List;

/// An id that is taken to name nothing.
pub const UNUSED_ID: i64 = 987_654_321;

/// The folders and files that a server has been given.
#[derive(Clone, Debug, Default)]
pub struct Surroundings {
    pub scratch: String,
    /// Whether the server's command, environment or working folder names `${scratch}`.
    pub runs_on_scratch: bool,
    pub folders: Vec<String>,
    /// The folder that it merely happens to start in.
    pub working_folder: Option<String>,
    /// Some of the files in `folders`.
    pub files: Vec<String>,
}

impl Surroundings {
    pub(super) fn folder_for_new_files(&self) -> &str {
        let in_scratch = self.folders.iter().find(|folder| folder.starts_with(&self.scratch));
        in_scratch.or(self.folders.first()).unwrap_or(&self.scratch)
    }

    /// A path as it is written from inside its folder.
    pub(super) fn relative<'a>(&self, path: &'a str) -> Option<&'a str> {
        let rest = self.folders.iter().find_map(|folder| path.strip_prefix(folder.as_str()))?;
        Some(rest.strip_prefix(std::path::is_separator).unwrap_or("."))
    }

    /// Text for a scenario, with variables in place of this run's nonce and scratch folder.
    pub fn portable_text(&self, text: &str) -> String {
        let text = fresh::renamed(text, |_, label| fresh::name("${run}", label));
        if self.scratch.is_empty() { text } else { text.replace(&self.scratch, "${scratch}") }
    }

    pub fn portable(&self, value: &Value) -> Value {
        json::map_texts(value, &|text| self.portable_text(text))
    }
}

/// Clones share what is known to be owned.
#[derive(Clone, Debug, Default)]
pub struct Guard {
    pub surroundings: Rc<Surroundings>,
    pub given: Rc<GivenArguments>,
    owned: Rc<RefCell<HashSet<String>>>,
    prefix: String,
}

impl Guard {
    pub fn new(surroundings: Surroundings, given: GivenArguments) -> Self {
        let prefix = fresh::name(&fresh::new_nonce(), 0);
        Self { surroundings: surroundings.into(), given: given.into(), owned: Rc::default(), prefix }
    }

    /// Notes an id that the server gave to something of this run's.
    pub fn note_owned(&self, value: &Value) {
        self.owned.borrow_mut().insert(template::plain(value));
    }

    pub fn protects_data_from(&self, tool: &Value) -> bool {
        !is_marked_read_only(tool) && !self.surroundings.runs_on_scratch
    }

    /// Whether [`Self::confined`] can change a value for this tool at all, so that most calls are spared it.
    pub fn concerns(&self, tool: &Value) -> bool {
        let schema = tool["inputSchema"].to_string().to_lowercase();
        !is_marked_read_only(tool)
            || !self.given.pinned_for(tool).is_empty()
            || schema.contains("\"pattern\"")
    }

    /// The arguments with the user's values in place, and harmless ones instead of any guess at the user's data.
    pub fn confined(&self, tool: &Value, arguments: &Value) -> Option<Value> {
        let mut confined = self.confine_part(tool, &tool["inputSchema"], "", "", arguments)?;
        if let Some(all) = confined.as_object_mut() {
            all.extend(self.given.pinned_for(tool));
        }
        Some(confined)
    }

    /// Whether the arguments hold no such guess. They may lack a value that the user gave.
    pub fn permits(&self, tool: &Value, arguments: &Value) -> bool {
        let Some(confined) = self.confined(tool, arguments) else { return false };
        arguments.as_object().is_none_or(|all| all.iter().all(|(name, value)| confined[name] == *value))
    }

    fn confine_part(
        &self,
        tool: &Value,
        schema: &Value,
        name: &str,
        outer: &str,
        value: &Value,
    ) -> Option<Value> {
        let flat = first_branch(&tool["inputSchema"], schema);
        let description = schema["description"].as_str().unwrap_or(outer);
        match value {
            Value::Object(all) => all
                .iter()
                .map(|(key, member)| {
                    Some((key, self.confine_part(tool, &flat["properties"][key], key, "", member)?))
                })
                .collect(),
            Value::Array(all) => all
                .iter()
                .map(|item| self.confine_part(tool, &flat["items"], name, description, item))
                .collect(),
            Value::Null | Value::Bool(_) => Some(value.clone()),
            _ => self.confined_value(
                tool,
                &Slot::new(List::Tools.name_of(tool), "", name, description, &flat),
                value,
            ),
        }
    }

    /// `None` if no harmless value would fit the slot.
    pub(super) fn confined_value(&self, tool: &Value, slot: &Slot, value: &Value) -> Option<Value> {
        let text = template::plain(value);
        if slot.is_closed() {
            return Some(value.clone());
        } else if slot.meaning.is_path() && slot.takes("string") {
            return Some(self.confined_path(tool, &text).map_or_else(|| value.clone(), Value::from));
        }
        let is_harmless = !self.protects_data_from(tool)
            || fresh::is_in(&text)
            || self.owned.borrow().contains(&text)
            || slot.meaning == Meaning::Content
            || value.is_string() && is_address_or_formatted(&slot.schema, &slot.name)
            || value.is_number() && !slot.meaning.identifies() && !has_any(&slot.words, POSITION_WORDS);
        match value {
            _ if is_harmless => Some(value.clone()),
            Value::Number(_) => Some(UNUSED_ID.into()),
            _ if slot.schema.get("pattern").is_some() && slot.meaning.identifies() => None,
            _ if slot.schema.get("pattern").is_some() => Some(value.clone()),
            _ => Some(format!("{}{text}", self.prefix).into()),
        }
    }

    /// `None` if the path can stay as it is.
    fn confined_path(&self, tool: &Value, path: &str) -> Option<String> {
        let Surroundings { scratch, folders, working_folder, runs_on_scratch, files } = &*self.surroundings;
        let is_inside = |folder: &String| Path::new(path).starts_with(folder);
        let is_relative = !path.starts_with(['/', '\\', '~']) && path.get(1..2) != Some(":");
        let is_given = is_inside(scratch) || folders.iter().chain(working_folder).any(is_inside);
        let is_safe = if is_marked_read_only(tool) {
            is_relative || is_given
        } else {
            let is_scratch_file =
                |file: &String| file.starts_with(scratch) && self.surroundings.relative(file) == Some(path);
            is_inside(scratch)
                || fresh::is_in(path) && (is_relative || is_given)
                || *runs_on_scratch && files.iter().any(is_scratch_file)
        };
        if is_safe && !path.split(['/', '\\']).any(|part| part == "..") {
            return None;
        }
        let name = path.replace(['/', '\\'], "_");
        Some(format!("{}/{}{name}", self.surroundings.folder_for_new_files(), self.prefix))
    }
}
