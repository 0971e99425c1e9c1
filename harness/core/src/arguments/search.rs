//! The search for arguments that one tool takes. Each refusal changes one thing: what it seems to be about.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::{Map, Value};

use super::attempt::{Attempt, Candidate};
use super::candidates::Situation;
use super::knowledge::Knowledge;
use super::slot::{Slot, first_branch};
use super::{fresh, hints};
use crate::arguments::Guard;
use crate::arguments::names::{Verb, verb_of};
use crate::json::child_pointer;
use crate::schema::{self, types_of};
use crate::template;
use crate::wire::List;
use crate::wire::message::{items, members};

const MAX_DEPTH: usize = 6;
const MAX_SLOTS: usize = 64;
/// After this many refusals that changed nothing, the optional arguments are given too.
const PATIENCE: u32 = 4;

/// A refusal, and the argument that it seemed to be about.
pub struct Refusal {
    pub words: String,
    pub argument: Option<String>,
    /// Whether it repeats a value that was sent, and so tells of a wrong guess and not of what the tool needs.
    is_about_guess: bool,
}

pub struct Search<'a> {
    tool: &'a Value,
    /// Arguments that satisfy the schema, and mean nothing.
    plain: Value,
    /// The user's calls that are yet to be tried.
    seeds: Vec<Map<String, Value>>,
    labels: HashMap<String, u32>,
    included: BTreeSet<String>,
    rejected: HashMap<String, HashSet<String>>,
    hinted: HashMap<String, Vec<String>>,
    hinted_extensions: HashMap<String, Vec<String>>,
    changes: HashMap<String, u32>,
    /// The slot that was last changed on a mere guess, with its value before that.
    guess: Option<(String, String)>,
    last_refusal: String,
    fruitless: u32,
    /// The one that tells a user most.
    pub telling_refusal: Option<Refusal>,
}

impl<'a> Search<'a> {
    pub fn new(tool: &'a Value, plain: Value, knowledge: &Knowledge) -> Self {
        let own = knowledge.guard.given.seeds.iter().filter(|(name, _)| name == List::Tools.name_of(tool));
        Self {
            tool,
            included: members(&plain).map(|(name, _)| child_pointer("", name)).collect(),
            plain,
            seeds: own.take(3).map(|(_, with)| with.clone()).collect(),
            labels: HashMap::new(),
            rejected: HashMap::new(),
            hinted: HashMap::new(),
            hinted_extensions: HashMap::new(),
            changes: HashMap::new(),
            guess: None,
            last_refusal: String::new(),
            fruitless: 0,
            telling_refusal: None,
        }
    }

    /// Gives these optional arguments from the start, each with another value than its default.
    pub fn including<'n>(mut self, names: impl IntoIterator<Item = &'n String>) -> Self {
        let root = &self.tool["inputSchema"];
        for name in names {
            let pointer = child_pointer("", name);
            if self.included.insert(pointer.clone()) {
                let default = first_branch(root, root)["properties"][name].get("default").cloned();
                self.rejected.entry(pointer).or_default().insert(default.unwrap_or(false.into()).to_string());
            }
        }
        self.seeds.clear();
        self
    }

    /// `None` if the tool could only be given a guessed id or path of the user's.
    pub fn attempt(&mut self, knowledge: &mut Knowledge) -> Option<Attempt> {
        let root = &self.tool["inputSchema"];
        let mut attempt = Attempt::default();
        let mut fixed = Map::new();
        if let Some(seed) = self.seeds.first() {
            let seed = Value::from(seed.clone());
            let safe = knowledge.guard.confined(self.tool, &seed).unwrap_or_default();
            fixed.extend(
                members(&seed)
                    .filter(|(name, value)| safe[name] == **value)
                    .map(|(name, value)| (name.clone(), value.clone())),
            );
        }
        fixed.extend(knowledge.guard.given.pinned_for(self.tool));
        let mut arguments = self.object(&first_branch(root, root), "", &fixed, knowledge, &mut attempt)?;
        arguments.extend(fixed);
        attempt.arguments = arguments.into();
        Some(attempt)
    }

    fn object(
        &mut self,
        schema: &Value,
        pointer: &str,
        fixed: &Map<String, Value>,
        knowledge: &mut Knowledge,
        attempt: &mut Attempt,
    ) -> Option<Map<String, Value>> {
        let required = items(&schema["required"]);
        let mut made = Map::new();
        for (name, property) in members(&schema["properties"]).filter(|(name, _)| !fixed.contains_key(*name))
        {
            let own = child_pointer(pointer, name);
            // An object of settings that are all left out is often refused as empty.
            let is_first_setting = required.is_empty() && made.is_empty() && !pointer.is_empty();
            if required.iter().any(|needed| needed == name)
                || self.included.contains(&own)
                || is_first_setting
            {
                made.insert(name.clone(), self.value(property, name, "", &own, knowledge, attempt)?);
            } else {
                attempt.left_out.push((own, name.clone()));
            }
        }
        for (name, plain) in members(self.plain.pointer(pointer).unwrap_or(&Value::Null)) {
            if !made.contains_key(name) && schema["properties"].get(name).is_none() {
                made.insert(name.clone(), plain.clone());
            }
        }
        Some(made)
    }

    fn value(
        &mut self,
        schema: &Value,
        name: &str,
        outer_description: &str,
        pointer: &str,
        knowledge: &mut Knowledge,
        attempt: &mut Attempt,
    ) -> Option<Value> {
        let root = &self.tool["inputSchema"];
        let flat = first_branch(root, schema);
        let description =
            schema["description"].as_str().or(flat["description"].as_str()).unwrap_or(outer_description);
        let types = types_of(&flat);
        let is_small = pointer.matches('/').count() < MAX_DEPTH && attempt.choices.len() < MAX_SLOTS;
        let plain = || match self.plain.pointer(pointer) {
            Some(plain) if !plain.is_null() => plain.clone(),
            _ => schema::samples(root, &flat, 1).pop().unwrap_or_default(),
        };
        if is_small && types.contains(&"object") && flat.get("properties").is_some() {
            return self.object(&flat, pointer, &Map::new(), knowledge, attempt).map(Value::from);
        } else if is_small
            && types.contains(&"array")
            && flat["items"].is_object()
            && flat.get("prefixItems").is_none()
        {
            // A table needs a heading and some rows.
            let is_table = types_of(&first_branch(root, &flat["items"])).contains(&"array");
            let usual = if is_table {
                3
            } else if pointer.ends_with(|c: char| c.is_ascii_digit()) {
                2
            } else {
                1
            };
            let count = usual
                .min(flat["maxItems"].as_u64().unwrap_or(usual))
                .max(flat["minItems"].as_u64().unwrap_or(0));
            let item = |at| {
                self.value(&flat["items"], name, description, &format!("{pointer}/{at}"), knowledge, attempt)
            };
            return (0..count.min(MAX_SLOTS as u64)).map(item).collect();
        }
        let plain = plain();
        if !is_small || plain.is_object() || plain.is_array() {
            return Some(plain);
        }
        let slot = Slot::new(List::Tools.name_of(self.tool), pointer, name, description, &flat);
        let label = *self.labels.entry(pointer.to_owned()).or_insert_with(|| {
            knowledge.labels += 1;
            knowledge.labels
        });
        let situation = Situation {
            knowledge,
            tool: self.tool,
            slot: &slot,
            plain: &plain,
            fresh_name: fresh::name(&knowledge.nonce, label),
            hinted: self.hinted.get(pointer).map_or(&[], Vec::as_slice),
            hinted_extensions: self.hinted_extensions.get(pointer).map_or(&[], Vec::as_slice),
            chosen: &attempt.choices,
        };
        let all = situation.candidates();
        let rejected = self.rejected.entry(pointer.to_owned()).or_default();
        let mut left = all.iter().filter(|candidate| !rejected.contains(&candidate.value.to_string()));
        let chosen = left.next().or(all.first())?.clone();
        if left.any(|other| other.value != chosen.value) {
            attempt.open.insert(pointer.to_owned());
        }
        attempt.choices.push((slot, chosen.clone()));
        Some(chosen.value)
    }

    /// Learns from a refusal. False if nothing is left to try.
    pub fn note_refusal(&mut self, attempt: &Attempt, whole: &str) -> bool {
        let words = whole.replace(List::Tools.name_of(self.tool), "");
        let blamed = blamed_slots(attempt, &words);
        let is_about_guess =
            blamed.iter().any(|(slot, chosen)| !slot.is_closed() && is_repeated_in(&words, chosen));
        if !whole.is_empty()
            && self.telling_refusal.as_ref().is_none_or(|known| known.is_about_guess && !is_about_guess)
        {
            self.telling_refusal = Some(Refusal {
                words: whole.to_owned(),
                argument: suspect_argument(attempt, &blamed),
                is_about_guess,
            });
        }
        if !self.seeds.is_empty() {
            self.seeds.remove(0);
            return true;
        }
        self.undo_fruitless_guess(attempt, &words);
        let has_new_hint = self.note_hints(attempt, &blamed, &words);
        if !is_about_guess && self.include_named(attempt, &words) || has_new_hint {
            return true;
        }
        let is_open = |choice: &&(Slot, Candidate)| attempt.open.contains(&choice.0.pointer);
        let least_changed =
            |choice: &&(Slot, Candidate)| self.changes.get(&choice.0.pointer).copied().unwrap_or(0);
        let certain = blamed.iter().copied().filter(is_open).min_by_key(least_changed);
        // What has worked for another tool is not given up on a mere guess.
        let unproven = attempt.choices.iter().filter(|(_, chosen)| !chosen.is_proven);
        let guessed = unproven.filter(is_open).min_by_key(least_changed);
        if certain.is_none()
            && (guessed.is_none() || self.fruitless >= PATIENCE)
            && let Some((pointer, _)) = attempt.left_out.first()
        {
            self.fruitless = PATIENCE / 2;
            self.included.insert(pointer.clone());
            return true;
        }
        let last_resort = attempt.choices.iter().filter(is_open).min_by_key(least_changed);
        let Some((slot, chosen)) = certain.or(guessed).or(last_resort) else { return false };
        self.rejected.entry(slot.pointer.clone()).or_default().insert(chosen.value.to_string());
        *self.changes.entry(slot.pointer.clone()).or_default() += 1;
        if certain.is_none() {
            self.guess = Some((slot.pointer.clone(), chosen.value.to_string()));
        }
        true
    }

    /// Gives the optional arguments that a refusal names, or of alternatives the first. False if it names none.
    fn include_named(&mut self, attempt: &Attempt, words: &str) -> bool {
        let named = attempt.left_out.iter().filter(|(_, name)| hints::mentions(words, name));
        let most = if hints::mentions(words, "or") { 1 } else { usize::MAX };
        let before = self.included.len();
        self.included.extend(named.take(most).map(|(pointer, _)| pointer.clone()));
        self.included.len() > before
    }

    /// If the refusal is the same as before, the slot that was changed on a guess gets its likelier value back.
    fn undo_fruitless_guess(&mut self, attempt: &Attempt, words: &str) {
        let is_same = std::mem::replace(&mut self.last_refusal, words.to_owned()) == words;
        self.fruitless = if is_same { self.fruitless + 1 } else { 0 };
        if let Some((pointer, earlier)) = self.guess.take()
            && (!is_same || attempt.open.iter().any(|other| *other != pointer))
            && let Some((_, tried)) = attempt.choices.iter().find(|(slot, _)| slot.pointer == pointer)
            && (is_same || is_repeated_in(words, tried))
        {
            let rejected = self.rejected.entry(pointer).or_default();
            rejected.insert(tried.value.to_string());
            rejected.remove(&earlier);
        }
    }

    /// Whether the refusal names a value or an ending that has not been tried.
    fn note_hints(&mut self, attempt: &Attempt, blamed: &[&(Slot, Candidate)], words: &str) -> bool {
        let extensions = hints::extensions(words);
        let has_ending = |(_, chosen): &(Slot, Candidate)| {
            extensions.iter().any(|ending| template::plain(&chosen.value).ends_with(ending))
        };
        let mut paths =
            blamed.iter().copied().chain(&attempt.choices).filter(|(slot, _)| slot.meaning.is_path());
        if let Some(path) = paths.next().filter(|path| !extensions.is_empty() && !has_ending(path))
            && !self.hinted_extensions.contains_key(&path.0.pointer)
        {
            self.hinted_extensions.insert(path.0.pointer.clone(), extensions);
            return true;
        }
        let sent = attempt.arguments.to_string();
        let mut values = hints::named_values(words);
        values.retain(|value| {
            !sent.contains(value.as_str()) && attempt.left_out.iter().all(|(_, name)| name != value)
        });
        let takes_hints = |(slot, _): &&(Slot, Candidate)| !slot.is_closed() && !slot.meaning.is_path();
        let only = if attempt.choices.len() == 1 { attempt.choices.first() } else { None };
        match blamed.iter().copied().chain(only).find(takes_hints) {
            Some((slot, chosen)) if !values.is_empty() && !self.hinted.contains_key(&slot.pointer) => {
                self.hinted.insert(slot.pointer.clone(), values);
                self.rejected.entry(slot.pointer.clone()).or_default().insert(chosen.value.to_string());
                true
            }
            _ => false,
        }
    }
}

fn is_repeated_in(words: &str, chosen: &Candidate) -> bool {
    let text = chosen.value.as_str().unwrap_or_default();
    text.len() > 1 && hints::mentions(words, text.rsplit('/').next().unwrap_or(text))
}

/// The top-level argument that the user could best help with.
fn suspect_argument(attempt: &Attempt, blamed: &[&(Slot, Candidate)]) -> Option<String> {
    let unproven = || attempt.choices.iter().filter(|(_, chosen)| !chosen.is_proven);
    let likeliest = unproven().find(|(slot, _)| slot.meaning.identifies()).or(unproven().next());
    let (slot, _) = blamed.first().copied().or(likeliest)?;
    Some(slot.pointer.split('/').nth(1)?.to_owned())
}

/// The slots whose value a refusal repeats, or else those whose name it says.
fn blamed_slots<'a>(attempt: &'a Attempt, words: &str) -> Vec<&'a (Slot, Candidate)> {
    let lower = words.to_lowercase();
    let is_repeated = |(_, chosen): &&(Slot, Candidate)| is_repeated_in(words, chosen);
    let is_named = |(slot, _): &&(Slot, Candidate)| {
        hints::mentions(&lower, &slot.name.to_lowercase())
            || hints::mentions(&lower, &slot.words.join(" "))
            || slot.meaning.is_path()
                && ["path", "file", "directory"].iter().any(|word| hints::mentions(&lower, word))
    };
    let mut repeated: Vec<_> = attempt.choices.iter().filter(is_repeated).collect();
    // A refusal about a part often names the whole that it looked in, which comes first among the arguments.
    repeated.reverse();
    if repeated.is_empty() { attempt.choices.iter().filter(is_named).collect() } else { repeated }
}

/// The optional arguments that are worth a call of their own, since they may change what the tool does or looks at.
pub fn telling_options(tool: &Value, guard: &Guard) -> Vec<String> {
    let root = &tool["inputSchema"];
    let schema = first_branch(root, root);
    let mut names = Vec::new();
    for (name, property) in members(&schema["properties"]) {
        let slot = Slot::new(List::Tools.name_of(tool), "", name, "", &first_branch(root, property));
        let is_informative = match verb_of(tool) {
            Verb::Read => slot.meaning.identifies(),
            // A flag such as `all` or `force` could reach the user's data.
            _ => !slot.is_closed() || !guard.protects_data_from(tool) || slot.words.concat() == "dryrun",
        };
        if is_informative && items(&schema["required"]).iter().all(|required| required != name) {
            names.push(name.clone());
        }
    }
    names
}
