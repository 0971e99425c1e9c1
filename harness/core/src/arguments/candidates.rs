//! The values to try in one slot, the likeliest first.

use serde_json::Value;

use super::attempt::Candidate;
use super::claims::idempotency_argument;
use super::facts::Fact;
use super::knowledge::Knowledge;
use super::names::{ID_WORDS, Meaning, Verb, has_any, is_among, nouns_of, stems, verb_of};
use super::slot::Slot;
use super::{fresh, hints, suggestions};
use crate::json::child_pointer;
use crate::schema::{Validator, is_address_or_formatted};
use crate::template;
use crate::wire::List;
use crate::wire::message::{items, members};

const MAX_FACTS: usize = 5;
/// Of those that only belong to this run, and have nothing else in common with the slot.
const MAX_WEAK_FACTS: usize = 2;
/// The least score of a fact whose name suits the slot, and not only its kind.
const STRONG: u32 = 10;

/// What the candidates for one slot depend on.
pub struct Situation<'a> {
    pub knowledge: &'a Knowledge,
    pub tool: &'a Value,
    pub slot: &'a Slot,
    /// An unremarkable value that fits the slot's schema.
    pub plain: &'a Value,
    /// The slot's own fresh name.
    pub fresh_name: String,
    /// What the server's refusals have named.
    pub hinted: &'a [String],
    pub hinted_extensions: &'a [String],
    /// What the slots before it have been given.
    pub chosen: &'a [(Slot, Candidate)],
}

impl Situation<'_> {
    pub fn candidates(&self) -> Vec<Candidate> {
        let slot = self.slot;
        let mut all = if slot.is_closed() {
            self.listed_values()
        } else if slot.meaning.is_path() && slot.takes("string") {
            self.paths()
        } else if slot.takes("string") && is_address_or_formatted(&slot.schema, &slot.name) {
            self.facts()
        } else if slot.takes("string") {
            self.texts()
        } else {
            self.numbers()
        };
        if let Some(same) = self.value_of_creator() {
            all.insert(0, same);
        }
        if let Some(plain) = self.knowledge.guard.confined_value(self.tool, slot, self.plain) {
            all.push(Candidate::of(plain));
        }
        let has_limits = ["pattern", "minLength", "maxLength", "minimum", "maximum", "enum"]
            .iter()
            .any(|key| slot.schema.get(key).is_some());
        if has_limits && let Ok(validator) = Validator::new(&slot.schema) {
            all.retain(|candidate| validator.accepts(&candidate.value));
        }
        all.retain(|candidate| !candidate.value.is_null() || self.plain.is_null());
        for candidate in &mut all {
            candidate.is_proven = self.knowledge.has_proven(&slot.name, &candidate.value);
        }
        all
    }

    fn tool_name(&self) -> &str {
        List::Tools.name_of(self.tool)
    }

    /// Whether a guess could make a writing tool change something of the user's.
    fn must_be_owned(&self) -> bool {
        self.knowledge.guard.protects_data_from(self.tool)
    }

    /// Whether the slot names what the tool is about to make.
    fn wants_new(&self) -> bool {
        let slot = self.slot;
        let nouns = nouns_of(self.tool_name());
        let is_own_noun = slot.words.iter().rev().skip(1).all(|word| nouns.contains(word));
        match verb_of(self.tool) {
            Verb::Read => false,
            _ if has_any(&slot.words, "new destination dest output replacement") => true,
            Verb::Create
                if slot.meaning.is_path() && has_any(&stems(self.tool_name()), "add append insert set") =>
            {
                false
            }
            Verb::Create => {
                slot.meaning == Meaning::Content
                    || is_own_noun && slot.meaning.identifies() && slot.meaning != Meaning::Id
            }
            _ if has_any(&slot.words, "old") => false,
            Verb::Change => {
                slot.meaning == Meaning::Content
                    || slot.meaning == Meaning::Name
                        && self.chosen.iter().any(|(earlier, _)| earlier.meaning == Meaning::Id)
            }
            // A tool that renames, and takes only one name, takes the new one.
            Verb::Remove => {
                let is_name = |name: &String| {
                    !matches!(
                        Meaning::of(name, "", self.tool_name()),
                        Meaning::Id | Meaning::Other | Meaning::Content
                    ) || stems(name).contains(&"new".into())
                };
                let names = members(&self.tool["inputSchema"]["properties"])
                    .filter(|(name, _)| is_name(name))
                    .count();
                has_any(&stems(self.tool_name()), "rename") && slot.meaning == Meaning::Name && names == 1
            }
        }
    }

    /// For a removal, what the slot had in the call that made such a thing. Values picked one by one may not belong together.
    fn value_of_creator(&self) -> Option<Candidate> {
        if verb_of(self.tool) != Verb::Remove || self.wants_new() || self.slot.is_closed() {
            return None;
        }
        let (creator, attempt) = self.knowledge.latest_creation_of(&nouns_of(self.tool_name()))?;
        let (_, chosen) = attempt.choices.iter().find(|(slot, _)| slot.pointer == self.slot.pointer)?;
        let confined = self.knowledge.guard.confined_value(self.tool, self.slot, &chosen.value)?;
        let mut same = Candidate { is_fact: true, is_arbitrary: false, ..chosen.clone() };
        same.needs.insert(creator);
        (confined == same.value).then_some(same)
    }

    fn listed_values(&self) -> Vec<Candidate> {
        let schema = &self.slot.schema;
        let mut values = Vec::from_iter(schema.get("default").cloned());
        values.extend(items(&schema["enum"]).iter().take(4).cloned());
        if self.slot.takes("boolean") {
            values.extend([false, true].map(Value::from));
        }
        values.into_iter().map(Candidate::of).collect()
    }

    fn named_in_schema(&self) -> Vec<String> {
        let schema = &self.slot.schema;
        let examples =
            schema.get("default").into_iter().chain(items(&schema["examples"])).chain(schema.get("example"));
        let examples = examples
            .filter(|value| !value.is_null())
            .map(template::plain)
            .filter(|text| !hints::is_address(text));
        examples.chain(hints::named_values(&self.slot.description)).collect()
    }

    fn texts(&self) -> Vec<Candidate> {
        let slot = self.slot;
        let is_read = verb_of(self.tool) == Verb::Read;
        let arbitrary = Candidate {
            is_arbitrary: true,
            ..Candidate::of(if is_read { "mcprove" } else { &self.fresh_name })
        };
        // A key that an earlier call has used would make this one a repeat.
        if idempotency_argument(self.tool).is_some_and(|key| slot.pointer == child_pointer("", &key)) {
            return vec![Candidate::of(self.fresh_name.as_str())];
        }
        let (strong, weak): (Vec<_>, Vec<_>) =
            self.scored_facts().into_iter().partition(|(score, _)| *score >= STRONG);
        let weak = weak.into_iter().take(MAX_WEAK_FACTS).collect();
        let [strong, weak] =
            [strong, weak].map(|facts| facts.into_iter().map(|(_, fact)| fact).collect::<Vec<_>>());
        let [by_name, by_description] =
            suggestions::usual_values(slot).map(|all| all.into_iter().map(Candidate::of).collect::<Vec<_>>());
        let mut hinted: Vec<Candidate> =
            self.hinted.iter().map(|text| Candidate::of(text.as_str())).collect();
        let mut named: Vec<Candidate> = self.named_in_schema().into_iter().map(Candidate::of).collect();
        if self.must_be_owned() && slot.meaning.identifies() {
            hinted.clear();
            named.clear();
        }
        let arbitrary = vec![arbitrary];
        let order = if self.wants_new() && by_name.is_empty() {
            [hinted, arbitrary, strong, named, weak, by_name, by_description]
        } else if slot.meaning.identifies() {
            [hinted, strong, weak, named, by_name, arbitrary, by_description]
        } else if slot.meaning == Meaning::Content {
            [hinted, strong, weak, arbitrary, named, by_name, by_description]
        } else if is_read {
            [hinted, strong, by_name, named, by_description, weak, arbitrary]
        } else {
            [hinted, strong, by_name, named, by_description, arbitrary, weak]
        };
        self.sql().into_iter().chain(order.into_iter().flatten()).collect()
    }

    fn sql(&self) -> Vec<Candidate> {
        if !suggestions::takes_sql(self.slot, self.tool["description"].as_str().unwrap_or_default()) {
            return Vec::new();
        }
        let name = &self.fresh_name;
        let table = self
            .knowledge
            .facts
            .iter()
            .find(|fact| fact.is_owned && has_any(&fact.words, "sql query statement"));
        let on_table = |statement: &dyn Fn(&str) -> String| {
            table.map(|table| Candidate {
                needs: table.needs.clone(),
                ..Candidate::of(statement(&template::plain(&table.value)))
            })
        };
        let mut statements = Vec::new();
        if verb_of(self.tool) != Verb::Read {
            statements.extend(on_table(&|table| format!("INSERT INTO {table} VALUES ('{name}')")));
            statements.push(Candidate::of(format!("CREATE TABLE {name} (name TEXT)")));
        }
        statements.extend(on_table(&|table| format!("SELECT * FROM {table}")));
        statements.push(Candidate::of("SELECT 1"));
        statements
    }

    fn numbers(&self) -> Vec<Candidate> {
        let mut all = self.facts();
        if !(self.must_be_owned() && self.slot.meaning.identifies()) {
            let hinted = self.hinted.iter().filter_map(|text| text.parse::<i64>().ok());
            all.extend(hinted.map(Candidate::of));
            if self.slot.takes_numbers() && has_any(&self.slot.words, "index") {
                all.push(Candidate::of(0));
            }
            all.push(Candidate::of(self.plain.clone()));
            if self.slot.takes_numbers() {
                let named = self.named_in_schema().into_iter().filter_map(|text| text.parse::<i64>().ok());
                all.extend(named.chain([0, 2]).map(Candidate::of));
            }
        }
        all
    }

    fn facts(&self) -> Vec<Candidate> {
        self.scored_facts().into_iter().filter(|(score, _)| *score >= STRONG).map(|(_, fact)| fact).collect()
    }

    fn scored_facts(&self) -> Vec<(u32, Candidate)> {
        let nouns = nouns_of(self.tool_name());
        let mut scored: Vec<(u32, &Fact)> =
            self.knowledge.facts.iter().filter_map(|fact| Some((self.score(fact, &nouns)?, fact))).collect();
        if verb_of(self.tool) == Verb::Remove {
            // Of equally likely things, the oldest is what the other tools work on.
            scored.reverse();
        }
        scored.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
        let mut found: Vec<(u32, Candidate)> = Vec::new();
        for (score, fact) in scored {
            let value = match &fact.value {
                Value::String(text) if !self.slot.takes("string") => {
                    text.parse::<i64>().map(Value::from).unwrap_or_default()
                }
                number if number.is_number() && !self.slot.takes_numbers() => number.to_string().into(),
                value => value.clone(),
            };
            if found.len() < MAX_FACTS
                && !value.is_null()
                && found.iter().all(|(_, known)| known.value != value)
            {
                let capture =
                    fact.capture.as_ref().map(|(call, save)| (*call, save.converting(&fact.value, &value)));
                found.push((
                    score,
                    Candidate {
                        value,
                        needs: fact.needs.clone(),
                        capture,
                        is_fact: true,
                        ..Candidate::default()
                    },
                ));
            }
        }
        found
    }

    /// How well a fact suits the slot. `None` if it does not.
    fn score(&self, fact: &Fact, nouns: &[String]) -> Option<u32> {
        let slot = self.slot;
        let text = template::plain(&fact.value);
        let is_identifier =
            has_any(&fact.words, ID_WORDS) || Meaning::of(&fact.words.join("_"), "", "").identifies();
        if self.must_be_owned()
            && !fact.is_owned
            && (slot.meaning != Meaning::Other
                || is_identifier
                || fact.value.is_string() && fact.capture.is_none() && fact.needs.is_empty())
        {
            return None;
        }
        let looks_like_path = Meaning::of(&fact.words.join("_"), "", "").is_path() || text.starts_with('/');
        let is_of_kind =
            slot.meaning.is_path() == looks_like_path || slot.meaning.is_path() && text.contains('.');
        let is_safe = || {
            self.knowledge.guard.confined_value(self.tool, slot, &fact.value).as_ref() == Some(&fact.value)
        };
        if !is_of_kind || slot.meaning.is_path() && !is_safe() {
            return None;
        }
        let is_generic =
            |word: &String| is_among(word, "id name key path file value text new old source target");
        let shares = |word: &String| fact.words.contains(word) || fact.context.contains(word);
        let mut score = if slot.words.iter().any(|word| !is_generic(word) && shares(word)) { 4 } else { 0 };
        score += match (slot.words == fact.words, slot.words.last() == fact.words.last()) {
            (true, _) if slot.words.len() > 1 => 8,
            (true, _) => 4,
            (_, true) => 3,
            _ if slot.meaning.is_path() => 3,
            _ if slot.is_endpoint()
                && verb_of(self.tool) != Verb::Read
                && fact.is_owned
                && is_identifier
                && slot.meaning == Meaning::Other =>
            {
                2
            }
            // Being about the same thing is not enough: a task's title is no task's id.
            _ if slot.meaning == Meaning::Id && !is_identifier
                || !is_identifier
                    && !fact.is_owned
                    && !slot.words.iter().all(|word| fact.words.contains(word)) =>
            {
                return None;
            }
            _ if slot.takes_numbers() && !has_any(&fact.words, "id") => return None,
            _ => 0,
        };
        if score == 0 && !fact.is_owned {
            return None;
        }
        let is_beside_chosen = |need: &usize| {
            let call = self.knowledge.calls.get(*need);
            self.chosen.iter().any(|(_, chosen)| {
                chosen
                    .needs
                    .iter()
                    .any(|own| own == need || call.is_some_and(|call| call.needs.contains(own)))
            })
        };
        let bonus = u32::from(fact.is_owned)
            + u32::from(self.knowledge.has_proven(&slot.name, &fact.value))
            + 2 * u32::from(nouns.iter().any(|noun| fact.context.contains(noun)))
            + 2 * u32::from(fact.needs.iter().any(is_beside_chosen));
        let is_taken =
            self.chosen.iter().any(|(_, chosen)| chosen.value == fact.value && chosen.value.is_string());
        let is_wrong_kind = slot.meaning.is_path()
            && (slot.meaning == Meaning::Folder)
                == text.rsplit('/').next().is_some_and(|last| last.contains('.'));
        Some(if is_taken {
            0
        } else if score == 0 || is_wrong_kind {
            bonus.min(STRONG - 1)
        } else {
            STRONG + score + bonus
        })
    }

    fn extensions(&self) -> Vec<String> {
        let slot = self.slot;
        let description = self.tool["description"].as_str().unwrap_or_default();
        let mut all = self.hinted_extensions.to_vec();
        all.extend(hints::extensions(&slot.description));
        all.extend(suggestions::extensions_for(&slot.words));
        let earlier = self.knowledge.facts.iter().filter(|fact| fact.is_owned && fact.words == slot.words);
        all.extend(
            earlier
                .filter_map(|fact| {
                    Some(fact.value.as_str()?.rsplit('/').next()?.rsplit_once('.')?.1.to_owned())
                })
                .take(1),
        );
        all.extend(suggestions::extensions_for(&stems(self.tool_name())));
        all.extend(hints::extensions(description));
        all.extend(suggestions::extensions_for_programs(description));
        all.push("txt".into());
        all
    }

    fn paths(&self) -> Vec<Candidate> {
        let guard = &self.knowledge.guard;
        let is_folder = self.slot.meaning == Meaning::Folder;
        let extensions = self.extensions();
        let ending = if is_folder { String::new() } else { format!(".{}", extensions[0]) };
        let mut known: Vec<Candidate> = self.scored_facts().into_iter().map(|(_, fact)| fact).collect();
        let mut present = Vec::new();
        let mut files: Vec<&String> = guard.surroundings.files.iter().collect();
        files.sort_by_key(|file| !file.ends_with(&ending));
        let folders = guard.surroundings.folders.iter().chain(&guard.surroundings.working_folder);
        let on_disk: Vec<&String> = if is_folder {
            folders.chain(files.into_iter().take(1)).collect()
        } else {
            files.into_iter().take(2).chain(folders.take(1)).collect()
        };
        for path in on_disk {
            present.push(Candidate { is_fact: true, ..Candidate::of(path.as_str()) });
        }
        let relative = present.iter().filter_map(|path| guard.surroundings.relative(path.value.as_str()?));
        let relative: Vec<Candidate> = relative.take(2).map(Candidate::of).collect();
        let name = format!("{}{ending}", self.fresh_name);
        let mut new = vec![
            Candidate::of(format!("{}/{name}", guard.surroundings.folder_for_new_files())),
            Candidate::of(name),
        ];
        if verb_of(self.tool) == Verb::Read {
            new.clear();
        }
        let has_kind = |path: &Candidate| {
            path.value.as_str().is_some_and(|path| is_folder || path.ends_with(&ending) || ending == ".txt")
        };
        let mut other_kind: Vec<Candidate> = known.extract_if(.., |path| !has_kind(path)).collect();
        other_kind.extend(present.extract_if(.., |path| !has_kind(path)));
        let mut all = if self.wants_new() {
            let bare = new.pop();
            [new, known, Vec::from_iter(bare), present, relative, other_kind].concat()
        } else if is_folder {
            [present, known, relative, new, other_kind].concat()
        } else {
            [known, present, new, other_kind, relative].concat()
        };
        all.retain(|path| {
            guard.confined_value(self.tool, self.slot, &path.value).as_ref() == Some(&path.value)
                || fresh::is_in(&template::plain(&path.value)) && !path.is_fact
        });
        all
    }
}
