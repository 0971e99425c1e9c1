//! All that has been learned about one server's tools.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde_json::Value;

use super::attempt::Attempt;
use super::facts::{Fact, found_in};
use super::fresh;
use super::guard::Guard;
use super::names::{ID_WORDS, Meaning, Verb, has_any, is_among, nouns_of, stems, verb_of};
use super::recipe::{LearnedCall, Link, Recipe};
use super::slot::Slot;
use crate::template;
use crate::wire::List;

const MAX_FACTS: usize = 5_000;
const MAX_EARLIER_WRITES: usize = 12;
const MAX_RESTORED: usize = 4;

pub struct Knowledge {
    pub guard: Guard,
    pub(super) nonce: String,
    pub(super) facts: Vec<Fact>,
    /// Every call that succeeded, in order.
    pub(super) calls: Vec<LearnedCall>,
    /// The call that first sent each fresh name.
    introduced_by: BTreeMap<u32, usize>,
    /// Every value that a reply has shown, to tell a new id from one that was there before.
    seen: HashSet<String>,
    /// The name and the value of each argument of the calls that succeeded.
    proven: HashSet<(String, String)>,
    pub(super) labels: u32,
    /// The definition of each tool that has created something.
    creators: BTreeMap<String, Value>,
    /// For each kind of thing, by its nouns, the latest call that made one, with its arguments.
    creations: BTreeMap<Vec<String>, (usize, Attempt)>,
    /// The creators whose work a removal has undone.
    undone_creators: Vec<Value>,
}

impl Knowledge {
    pub fn new(guard: Guard) -> Self {
        let nonce = fresh::new_nonce();
        Self {
            guard,
            nonce,
            facts: Vec::new(),
            calls: Vec::new(),
            introduced_by: BTreeMap::new(),
            seen: HashSet::new(),
            proven: HashSet::new(),
            labels: 0,
            creators: BTreeMap::new(),
            creations: BTreeMap::new(),
            undone_creators: Vec::new(),
        }
    }

    pub fn fact_count(&self) -> usize {
        self.facts.len()
    }

    pub(super) fn has_proven(&self, name: &str, value: &Value) -> bool {
        self.proven.contains(&(name.to_owned(), value.to_string()))
    }

    pub(super) fn latest_creation_of(&self, nouns: &[String]) -> Option<(usize, &Attempt)> {
        self.creations.get(nouns).map(|(call, attempt)| (*call, attempt))
    }

    /// The call that made the part which a position such as `table_index` stands for, in a thing that `call` names too.
    fn creator_of_part(&self, slot: &Slot, call: &LearnedCall) -> Option<usize> {
        let (_, part) =
            slot.words.split_last().filter(|(last, _)| is_among(last, "index number position"))?;
        let is_it = |earlier: &&LearnedCall| {
            earlier.verb == Verb::Create
                && nouns_of(&earlier.tool) == part
                && !earlier.needs.is_disjoint(&call.needs)
        };
        self.calls.iter().find(is_it).map(|creator| creator.number)
    }

    /// Takes in a value that the server offers outside its tools, such as a completion.
    pub fn note_offered(&mut self, key: &str, value: &str) {
        let words = stems(key);
        self.add(Fact {
            value: value.into(),
            words,
            context: Vec::new(),
            needs: BTreeSet::new(),
            capture: None,
            is_owned: false,
        });
    }

    /// Takes in the contents of a resource, as a scenario's `$` has them.
    pub fn note_resource(&mut self, name: &str, subject: &Value) {
        for found in found_in(subject, &self.nonce) {
            let context = [stems(name), stems(&found.parent_key)].concat();
            let words = stems(&found.key);
            self.add(Fact {
                value: found.value,
                words,
                context,
                needs: BTreeSet::new(),
                capture: None,
                is_owned: false,
            });
        }
    }

    /// Takes in a call that succeeded, and its reply as a scenario's `$` has it.
    pub fn note_success(&mut self, tool: &Value, attempt: &Attempt, subject: &Value) {
        let name = List::Tools.name_of(tool);
        let verb = verb_of(tool);
        let number = self.calls.len();
        let mut call = LearnedCall {
            number,
            tool: name.to_owned(),
            verb,
            with: self.guard.surroundings.portable(&template::literal(&attempt.arguments)),
            ..LearnedCall::default()
        };
        for (slot, chosen) in &attempt.choices {
            self.proven.insert((slot.name.clone(), chosen.value.to_string()));
            call.needs.extend(&chosen.needs);
            if let Some((source, save)) = &chosen.capture {
                let save = save.map_texts(&|text| self.guard.surroundings.portable_text(text));
                call.links.push(Link { pointer: slot.pointer.clone(), source: *source, save });
            }
        }
        for label in fresh::labels_in(&attempt.arguments.to_string(), &self.nonce) {
            match *self.introduced_by.entry(label).or_insert(number) {
                first if first == number => call.own_labels.push(label),
                first => _ = call.needs.insert(first),
            }
        }
        for (slot, _) in &attempt.choices {
            let creator = self.creator_of_part(slot, &call);
            call.needs.extend(creator);
        }
        if verb == Verb::Remove {
            self.forget_target(attempt);
        } else if verb == Verb::Create {
            self.creations.insert(nouns_of(name), (number, attempt.clone()));
            self.creators.entry(name.to_owned()).or_insert_with(|| tool.clone());
        }
        if verb != Verb::Read {
            self.note_arguments(&call, attempt);
        }
        self.note_reply(&call, subject);
        self.calls.push(call);
    }

    /// What a removal names last is taken to be gone, and what it names before to be where that was.
    fn forget_target(&mut self, attempt: &Attempt) {
        if let Some((_, gone)) = attempt.choices.iter().rfind(|(_, chosen)| chosen.is_fact) {
            let label = fresh::labels_in(&template::plain(&gone.value), &self.nonce).pop();
            let namer = label.and_then(|label| self.calls.get(*self.introduced_by.get(&label)?));
            let maker = namer.or(gone
                .needs
                .iter()
                .filter_map(|at| self.calls.get(*at))
                .rfind(|call| call.verb == Verb::Create));
            let maker = maker.map(|call| call.number);
            // What was made inside it is gone with it.
            let is_undone = |call: &&LearnedCall| {
                maker.is_some_and(|maker| call.number == maker || call.needs.contains(&maker))
            };
            for creator in self
                .calls
                .iter()
                .filter(is_undone)
                .filter_map(|call| self.creators.get(&call.tool))
                .take(MAX_RESTORED)
            {
                if !self.undone_creators.contains(creator) {
                    self.undone_creators.push(creator.clone());
                }
            }
            let is_gone = |fact: &Fact| {
                template::plain(&fact.value) == template::plain(&gone.value)
                    || maker.is_some_and(|maker| fact.needs.contains(&maker))
            };
            self.facts.retain(|fact| !is_gone(fact));
        }
    }

    pub fn take_undone_creators(&mut self) -> Vec<Value> {
        std::mem::take(&mut self.undone_creators)
    }

    fn note_arguments(&mut self, call: &LearnedCall, attempt: &Attempt) {
        let context = nouns_of(&call.tool);
        for (slot, chosen) in attempt.choices.iter().filter(|(slot, _)| {
            !slot.is_closed() && call.verb != Verb::Remove || slot.words.contains(&"new".to_owned())
        }) {
            let labels = fresh::labels_in(&template::plain(&chosen.value), &self.nonce);
            let is_own = labels.iter().any(|label| call.own_labels.contains(label));
            if !is_own && (chosen.is_fact || !chosen.value.is_string() || slot.meaning.identifies()) {
                continue;
            }
            let mut fact = Fact {
                value: chosen.value.clone(),
                words: slot.words.clone(),
                context: context.clone(),
                needs: [call.number].into(),
                capture: None,
                is_owned: is_own,
            };
            if slot.meaning == Meaning::Folder {
                fact.context.push("folder".into());
            }
            if let [label, ..] = labels[..]
                && !slot.meaning.is_path()
            {
                // A name inside a longer text, such as that of a table in SQL.
                fact.value = fresh::name(&self.nonce, label).into();
            }
            self.add(fact);
        }
    }

    fn note_reply(&mut self, call: &LearnedCall, subject: &Value) {
        let all = found_in(subject, &self.nonce);
        let mut has_own_id = false;
        for found in &all {
            let text = template::plain(&found.value);
            let words = stems(&found.key);
            let is_id = has_any(&words, ID_WORDS);
            let named = fresh::labels_in(&text, &self.nonce).first().copied();
            let creator = named.or(found.beside).and_then(|label| self.introduced_by.get(&label).copied());
            // `owner_id` beside a name of ours is no id of ours.
            let is_own_key = words.len() == 1
                || nouns_of(&call.tool).contains(&words.first().cloned().unwrap_or_default());
            let is_new = !self.seen.contains(&format!("{} {text}", found.key));
            let is_created =
                call.verb == Verb::Create && !call.own_labels.is_empty() && is_new && !has_own_id;
            let is_owned = named.is_some()
                || is_id && is_own_key && (is_created || creator.is_some() && found.save.is_plain_path());
            has_own_id |= is_owned && is_id;
            let is_made_up = named.is_none()
                && (is_id || creator.is_some() || call.verb != Verb::Read || found.key.contains("base64"));
            let mut needs = BTreeSet::from_iter(creator);
            if is_made_up || !call.needs.is_empty() || call.verb != Verb::Read {
                needs.insert(call.number);
            }
            let capture = is_made_up.then(|| (call.number, found.save.clone()));
            let context = [nouns_of(&call.tool), stems(&found.parent_key)].concat();
            self.add(Fact { value: found.value.clone(), words, context, needs, capture, is_owned });
        }
        self.seen.extend(all.iter().map(|found| format!("{} {}", found.key, template::plain(&found.value))));
    }

    fn add(&mut self, new: Fact) {
        let is_same = |known: &Fact| {
            known.value == new.value
                && known.words == new.words
                && (known.context == new.context || known.is_owned)
        };
        if self.facts.len() < MAX_FACTS && !self.facts.iter().any(is_same) {
            if new.is_owned {
                self.guard.note_owned(&new.value);
            }
            self.facts.push(new);
        }
    }

    /// How to make the tool's first successful call again, on a server that has never seen it.
    pub fn recipe_for(&self, tool: &str) -> Option<Recipe> {
        self.calls.iter().find(|call| call.tool == tool).map(|call| self.recipe_of(call))
    }

    /// The same for the latest call that succeeded.
    pub fn latest_recipe(&self) -> Option<Recipe> {
        self.calls.last().map(|call| self.recipe_of(call))
    }

    fn recipe_of(&self, call: &LearnedCall) -> Recipe {
        let writes = self.calls[..call.number]
            .iter()
            .filter(|earlier| matches!(earlier.verb, Verb::Create | Verb::Change));
        let all_before =
            call.needs.iter().copied().chain(writes.map(|earlier| earlier.number).take(MAX_EARLIER_WRITES));
        Recipe {
            setup: self.with_their_needs(call.needs.clone()),
            all_before: self.with_their_needs(all_before.collect()),
            call: call.clone(),
        }
    }

    fn with_their_needs(&self, mut needed: BTreeSet<usize>) -> Vec<LearnedCall> {
        for earlier in self.calls.iter().rev() {
            if needed.contains(&earlier.number) {
                needed.extend(&earlier.needs);
            }
        }
        needed.into_iter().filter_map(|at| self.calls.get(at)).cloned().collect()
    }
}
