//! Arguments from a schema: valid ones at the edges, and ones with exactly one violation.

use std::collections::{HashSet, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};

use fastrand::Rng;
use mcprove_core::catalogue::RuleId;
use mcprove_core::schema::{LONE_SURROGATE, Plain};
use mcprove_core::script::Step;
use mcprove_core::violation::Violation;
use mcprove_core::wire::message::{members, texts};
use mcprove_net::session::Session;
use mcprove_net::transport::{Outgoing, Reply};
use serde_json::Value;

use super::oracle;
use super::oracle::Suspicion;
use super::pipeline::{Case, CaseSource, MAX_WINDOW};
use super::run::{Counts, FuzzRun};
use super::subject::Subject;
use crate::usual_words::UsualWords;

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
    usual_words: UsualWords,
    /// How many valid inputs were answered, and how many of those were taken.
    valid: u64,
    valid_accepted: u64,
    has_refused_invalid: bool,
    /// Whether a valid input was taken after an invalid one was refused, which no quota would do.
    has_validated: bool,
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
            usual_words: UsualWords::default(),
            has_refused_invalid: false,
            has_validated: false,
        }
    }

    fn candidate(&mut self, number: u64) -> Option<Case> {
        let generator = &self.subject.generator;
        let random = &mut self.random;
        let parent = random.choice(&self.kept).or(self.plain.as_ref());
        let input = match parent {
            _ if number == 0 && self.plain.is_some() => self.plain.clone(),
            Some(parent) if random.u8(..4) == 0 => generator.varied(parent, random),
            _ => generator.edgy(random),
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
            size += text.len();
            has_surrogate |= text.contains(LONE_SURROGATE);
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
    let has_significant = members(crash).any(|(_, value)| !is_blank(value));
    let mut significant = members(crash).filter(|(_, value)| !has_significant || !is_blank(value)).peekable();
    significant.peek().is_some() && significant.all(|(name, value)| goes_as_far(&input[name], value))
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

impl CaseSource for Arguments<'_> {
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

    fn step(&self, session: &Session, input: &Value) -> Step {
        self.subject.step(session, input)
    }

    fn admits(&self, case: &Case, simpler: &Value) -> bool {
        match &case.breach {
            Some(flaw) => self.subject.generator.has_only(flaw, &case.input, simpler),
            None => self.subject.generator.accepts(simpler),
        }
    }

    fn judge(&mut self, case: &Case, reply: Option<&Reply>, counts: &mut Counts) -> Option<Suspicion> {
        let Some(reply) = reply else {
            self.ignores_surrogates |= case.input.to_string().contains(LONE_SURROGATE);
            return None;
        };
        counts.add_reply(reply);
        let result = if reply.is_refusal() { None } else { reply.result() };
        let Some(flaw) = &case.breach else {
            self.valid += 1;
            let is_new_kind =
                self.kinds_of_reply.len() < MAX_KINDS && self.kinds_of_reply.insert(kind_of(reply));
            if is_new_kind {
                self.waiting.push_back((case.number, case.input.clone()));
            }
            if let Some(result) = result {
                self.valid_accepted += 1;
                self.has_validated |= self.has_refused_invalid;
                if is_new_kind {
                    self.usual_words.learn(result);
                }
            }
            return oracle::breakdown(reply, self.subject);
        };
        self.has_refused_invalid |= reply.is_refusal();
        if self.usual_words.may_be_refusal(result?, &case.input) {
            return None;
        }
        let place = if flaw.at.is_empty() { "the arguments".into() } else { format!("`{}`", flaw.at) };
        let violation =
            Violation::new(format!("a refusal, since `{}` fails for {place}", flaw.keyword), "a result");
        let rule = if flaw.is_mild { RuleId::FuzzInputCoerced } else { RuleId::ToolsInputValidated };
        Some(Suspicion::new(rule, self.name(), violation))
    }

    fn avoid(&mut self, input: &Value) {
        self.avoided.push(input.clone());
    }

    fn conclude(&self, run: FuzzRun<'_>, counts: &mut Counts) {
        let is_tool = self.subject.is_tool();
        counts.distinct = self.distinct;
        if is_tool && self.valid_accepted * 20 < self.valid.max(1) {
            let actual = format!(
                "it was barely exercised: it took {} of {} valid inputs",
                self.valid_accepted, self.valid
            );
            run.note(
                RuleId::FuzzExercised,
                self.name(),
                Violation::new("generated arguments to get past the tool's refusals", actual),
            );
        }
        let mut tried = Vec::new();
        if self.valid > 0 {
            tried.extend([RuleId::FuzzCrash, RuleId::FuzzHang, RuleId::FuzzException]);
        }
        if self.valid > 0 && is_tool {
            tried.extend([RuleId::FuzzInternalError, RuleId::FuzzExercised]);
        }
        if self.has_validated {
            tried.extend([RuleId::ToolsInputValidated, RuleId::FuzzInputCoerced]);
        }
        for rule in tried {
            run.pass(rule, self.name());
        }
    }
}
