//! Arguments from a schema: valid ones at the edges, and ones with exactly one violation.

use std::{
    collections::{HashSet, VecDeque},
    hash::{DefaultHasher, Hash, Hasher},
};

use fastrand::Rng;
use serde_json::Value;

use super::{
    lab::{Counts, Lab},
    oracle::{self, ACCEPTED, COERCED, CRASH, EXCEPTION, EXERCISED, HANG, INTERNAL_ERROR},
    pump::{Case, MAX_WINDOW, Source},
    subject::Subject,
};
use crate::{
    checks::reads_as_refusal,
    monitor::Violation,
    schema::{LONE_SURROGATE, Plain},
    session::Session,
    transport::{Outgoing, Reply},
    wire::message::{members, texts},
};

/// The slots of the table that remembers recent inputs, in flat memory.
const REMEMBERED: usize = 1 << 16;
/// After this many known inputs in a row, the schema is taken to have no more.
const MAX_REPEATS: usize = 200;
const EARLY_CASES: u64 = 1_000;
const MAX_KEPT: usize = 64;
const MAX_KINDS: usize = 1_024;
/// Servers refuse larger requests, or drop the connection, which says nothing about the tool.
const MAX_TEXT: usize = 200_000;

pub struct Arguments<'a> {
    subject: &'a Subject,
    random: Rng,
    plain: Option<Value>,
    seen: Vec<u64>,
    distinct: u64,
    kinds_of_reply: HashSet<u64>,
    /// Inputs that brought a new kind of reply. They wait out the window, so that a seed repeats a run.
    waiting: VecDeque<(u64, Value)>,
    kept: Vec<Value>,
    /// The smallest inputs of known crashes.
    avoided: Vec<Value>,
    ignores_surrogates: bool,
    /// How many valid inputs were answered, how many of those were taken, and how many invalid ones were.
    valid: u64,
    valid_accepted: u64,
    invalid: u64,
}

impl<'a> Arguments<'a> {
    pub fn new(subject: &'a Subject, seed: u64) -> Self {
        Self {
            subject,
            random: Rng::with_seed(seed),
            plain: subject.generator.plain(Plain::default()),
            seen: vec![0; REMEMBERED],
            distinct: 0,
            kinds_of_reply: HashSet::new(),
            waiting: VecDeque::new(),
            kept: Vec::new(),
            avoided: Vec::new(),
            ignores_surrogates: false,
            valid: 0,
            valid_accepted: 0,
            invalid: 0,
        }
    }

    fn candidate(&mut self, number: u64) -> Option<Case> {
        let (generator, random) = (&self.subject.generator, &mut self.random);
        let parent = random.choice(&self.kept).or(self.plain.as_ref()).filter(|_| random.u8(..4) == 0);
        let input = match parent {
            _ if number == 0 && self.plain.is_some() => self.plain.clone(),
            Some(parent) => generator.varied(parent, random),
            None => generator.edgy(random),
        }?;
        // There are few ways to break a schema, and a refusal costs a server many times what a result does.
        let one_in = if number < EARLY_CASES { 8 } else { 64 };
        let breaks = number > 0 && self.subject.is_tool() && random.u8(..one_in) == 0;
        Some(match breaks.then(|| generator.breach(&input, random)).flatten() {
            Some(breach) => Case { number, input: breach.value, breach: Some(breach.flaw) },
            None => Case { number, input, breach: None },
        })
    }

    fn is_worth_sending(&mut self, input: &Value) -> bool {
        let mut size = 0;
        let mut has_surrogate = false;
        for_each_text(input, &mut |text| {
            (size, has_surrogate) = (size + text.len(), has_surrogate || text.contains(LONE_SURROGATE))
        });
        let fingerprint = hash_of(input);
        size <= MAX_TEXT
            && !(has_surrogate && self.ignores_surrogates)
            && !self.avoided.iter().any(|crash| resembles(input, crash))
            && std::mem::replace(&mut self.seen[fingerprint as usize % REMEMBERED], fingerprint)
                != fingerprint
    }
}

/// Whether `input` has all that is odd about `crash`. What shrinking left at nothing may not matter.
fn resembles(input: &Value, crash: &Value) -> bool {
    let is_blank = |value: &Value| *value == "" || *value == 0 || *value == false;
    let has_telling = members(crash).any(|(_, value)| !is_blank(value));
    let mut telling = members(crash).filter(|(_, value)| !has_telling || !is_blank(value)).peekable();
    telling.peek().is_some() && telling.all(|(name, value)| goes_as_far(&input[name], value))
}

fn goes_as_far(value: &Value, least: &Value) -> bool {
    match (value, least) {
        (Value::String(text), Value::String(part)) if part.len() > 32 => text.len() >= part.len(),
        (Value::String(text), Value::String(part)) if !part.is_empty() => text.contains(part),
        (Value::Array(all), Value::Array(few)) if !few.is_empty() => all.len() >= few.len(),
        (Value::Number(number), Value::Number(bound)) if *least != 0 => {
            number.as_f64().zip(bound.as_f64()).is_some_and(|(number, bound)| number / bound >= 1.0)
        }
        (Value::Object(_), Value::Object(some)) => {
            some.iter().all(|(name, least)| goes_as_far(&value[name], least))
        }
        _ => value == least,
    }
}

fn for_each_text(value: &Value, visit: &mut impl FnMut(&str)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(all) => all.iter().for_each(|item| for_each_text(item, visit)),
        Value::Object(all) => all.values().for_each(|member| for_each_text(member, visit)),
        _ => {}
    }
}

fn hash_of(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Its code, its members and its first words, but not the values that it repeats.
fn kind_of(reply: &Reply) -> u64 {
    let json = reply.json();
    let text = texts(&json["result"]).next().or(json["error"]["message"].as_str()).unwrap_or_default();
    let is_word = |word: &&str| word.len() > 1 && word.bytes().all(|byte| byte.is_ascii_lowercase());
    let words: Vec<&str> = text.split([' ', '"', ':']).take(12).filter(is_word).take(4).collect();
    let keys: Vec<&String> =
        members(&json["result"]["structuredContent"]).map(|(key, _)| key).take(16).collect();
    hash_of(&(reply.error_code(), reply.is_refusal(), words, keys))
}

impl Source for Arguments<'_> {
    fn name(&self) -> &str {
        &self.subject.name
    }

    fn next(&mut self, _: &Session, number: u64) -> Option<Case> {
        while let Some((_, input)) =
            self.waiting.pop_front_if(|(sent, _)| *sent + (MAX_WINDOW as u64) < number)
        {
            if self.kept.len() == MAX_KEPT {
                self.kept.swap_remove(self.random.usize(..MAX_KEPT));
            }
            self.kept.push(input);
        }
        let case = (0..MAX_REPEATS)
            .find_map(|_| self.candidate(number).filter(|case| self.is_worth_sending(&case.input)))?;
        self.distinct += 1;
        Some(case)
    }

    fn outgoing(&self, session: &Session, case: &Case) -> Vec<Outgoing> {
        vec![self.subject.request(session, case.input.clone())]
    }

    fn step(&self, session: &Session, input: &Value) -> Value {
        self.subject.step(session, input)
    }

    fn admits(&self, case: &Case, simpler: &Value) -> bool {
        match &case.breach {
            Some(flaw) => self.subject.generator.has_only(flaw, &case.input, simpler),
            None => self.subject.generator.accepts(simpler),
        }
    }

    fn judge(
        &mut self,
        case: &Case,
        reply: Option<&Reply>,
        counts: &mut Counts,
    ) -> Option<(&'static str, Violation)> {
        let Some(reply) = reply.filter(|reply| !reply.is_turned_away()) else {
            self.ignores_surrogates |= reply.is_none();
            return None;
        };
        let is_accepted = !reply.is_refusal();
        *(if is_accepted { &mut counts.accepted } else { &mut counts.refused }) += 1;
        let Some(flaw) = &case.breach else {
            (self.valid, self.valid_accepted) =
                (self.valid + 1, self.valid_accepted + u64::from(is_accepted));
            if self.kinds_of_reply.len() < MAX_KINDS && self.kinds_of_reply.insert(kind_of(reply)) {
                self.waiting.push_back((case.number, case.input.clone()));
            }
            return oracle::breakdown(reply, self.subject.is_tool());
        };
        self.invalid += 1;
        let result =
            reply.result().filter(|result| is_accepted && result["resultType"] != "input_required")?;
        // A tool that reports the fault in ordinary text has still validated its input.
        (!texts(result).any(reads_as_refusal)).then(|| {
            let place = if flaw.at.is_empty() { "the arguments".into() } else { format!("`{}`", flaw.at) };
            let violation =
                Violation::new(format!("a refusal, since `{}` fails for {place}", flaw.keyword), "a result");
            (if flaw.is_mild { COERCED } else { ACCEPTED }, violation)
        })
    }

    fn avoid(&mut self, input: &Value) {
        self.avoided.push(input.clone());
    }

    fn conclude(&self, lab: &mut Lab<'_>, counts: &mut Counts) {
        let (name, is_tool) = (self.name(), self.subject.is_tool());
        counts.distinct = self.distinct;
        if is_tool && self.valid_accepted * 20 < self.valid.max(1) {
            let actual = format!(
                "it was barely exercised: it took {} of {} valid inputs",
                self.valid_accepted, self.valid
            );
            lab.note(
                EXERCISED,
                name,
                Violation::new("generated arguments to get past the tool's refusals", actual),
            );
        }
        let tried = [
            (self.valid > 0, &[CRASH, HANG, EXCEPTION][..]),
            (self.valid > 0 && is_tool, &[INTERNAL_ERROR, EXERCISED]),
            (self.invalid > 0 && self.valid_accepted > 0, &[ACCEPTED, COERCED]),
        ];
        lab.pass(
            name,
            tried.into_iter().filter(|(was_tried, _)| *was_tried).flat_map(|(_, ids)| ids).copied(),
        );
    }
}
