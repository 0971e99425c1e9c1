//! Arguments from a schema: valid ones at the edges, and ones with exactly one violation.

use std::cell::RefCell;
use std::collections::{HashSet, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};

use fastrand::Rng;
use mcprove_core::arguments::Recipe;
use mcprove_core::catalogue::RuleId;
use mcprove_core::schema::LONE_SURROGATE;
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
use super::seeds::{Renewal, with_new_names};
use super::subject::Subject;
use crate::learning::is_success;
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
    renewal: Renewal,
    /// Whether arguments made from the schema alone would be refused.
    has_essentials: bool,
    /// Whether each recent valid case was taken. Like `waiting`, they count once the window has passed them.
    recent_outcomes: VecDeque<(u64, bool)>,
    /// Below zero while the tool takes less than a third of the recent cases.
    surplus: i64,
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
    pub fn new(subject: &'a Subject, seed: u64, renewal: Renewal, has_essentials: bool) -> Self {
        Self {
            subject,
            random: Rng::with_seed(seed),
            renewal,
            has_essentials,
            recent_outcomes: VecDeque::new(),
            surplus: 0,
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
        let seed = self.subject.seed.borrow();
        let parent = random.choice(&self.kept).or(seed.as_ref());
        let input = match parent {
            _ if number == 0 && seed.is_some() && self.distinct == 0 => seed.clone(),
            Some(parent) if random.u8(..8) < if self.has_essentials { 7 } else { 2 } => {
                self.subject.confined(generator.varied(parent, random)?)
            }
            _ => self.subject.confined(generator.edgy(random)?),
        }?;
        // There are few ways to break a schema, and a refusal costs a server many times what a result does.
        let one_in = if number < EARLY_CASES { 8 } else { 64 };
        let breaks = number > 0 && self.subject.is_tool() && random.u8(..one_in) == 0;
        Some(match breaks.then(|| generator.breach(&input, random)).flatten() {
            Some(breach) if self.subject.permits(&breach.value) => {
                Case { number, input: breach.value, breach: Some(breach.flaw) }
            }
            _ => Case { number, input, breach: None },
        })
    }

    /// A case made of parts that the tool has taken. A tool that refuses most changes would otherwise hardly ever run.
    fn known_good_case(&mut self, number: u64) -> Option<Case> {
        let is_due = number % 2 == 1 && (number < MAX_WINDOW as u64 || self.surplus < 0);
        if !self.has_essentials || !is_due {
            return None;
        }
        let seed = self.subject.seed.borrow().clone()?;
        let mut mixed = self.random.choice(&self.kept).unwrap_or(&seed).clone();
        if let Some(donor) = self.random.choice(&self.kept)
            && let Some((name, value)) = self.random.choice(Vec::from_iter(members(donor)))
            && let Some(all) = mixed.as_object_mut()
        {
            all.insert(name.clone(), value.clone());
        }
        let is_sound = self.subject.generator.accepts(&mixed)
            && !self.avoided.iter().any(|crash| resembles(&mixed, crash));
        if !is_sound && !self.avoided.is_empty() {
            return None;
        }
        Some(Case { number, input: if is_sound { mixed } else { seed }, breach: None })
    }

    fn is_worth_sending(&mut self, input: &Value) -> bool {
        let mut size = 0;
        let mut has_surrogate = false;
        for_each_text(input, &mut |text| {
            size += text.len();
            has_surrogate |= text.contains(LONE_SURROGATE);
        });
        if size > MAX_TEXT
            || has_surrogate && self.ignores_surrogates
            || self.avoided.iter().any(|crash| resembles(input, crash))
        {
            return false;
        }
        let fingerprint = hash_of(input);
        let slot = &mut self.seen[fingerprint as usize % REMEMBERED];
        std::mem::replace(slot, fingerprint) != fingerprint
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
        Value::Array(all) => {
            for item in all.iter() {
                for_each_text(item, visit);
            }
        }
        Value::Object(all) => {
            for member in all.values() {
                for_each_text(member, visit);
            }
        }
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
        while let Some((_, was_taken)) =
            self.recent_outcomes.pop_front_if(|(sent, _)| *sent + (MAX_WINDOW as u64) < number)
        {
            self.surplus = (self.surplus + if was_taken { 2 } else { -1 }).clamp(-64, 64);
        }
        let mut case = match self.known_good_case(number) {
            Some(case) => case,
            None => {
                let new = (0..MAX_REPEATS)
                    .find_map(|_| self.candidate(number).filter(|case| self.is_worth_sending(&case.input)))?;
                self.distinct += 1;
                new
            }
        };
        if let Renewal::NewNames(labels) = &self.renewal {
            case.input = with_new_names(&case.input, labels, number);
        }
        Some(case)
    }

    fn set_up_for_each_case(&self) -> Option<(&Recipe, &RefCell<Option<Value>>)> {
        if let Renewal::SetUp(recipe) = &self.renewal { Some((recipe, &self.subject.seed)) } else { None }
    }

    fn outgoing(&self, session: &Session, case: &Case) -> Vec<Outgoing> {
        vec![self.subject.request(session, case.input.clone())]
    }

    fn step(&self, session: &Session, input: &Value) -> Step {
        self.subject.step(session, input)
    }

    fn admits(&self, case: &Case, simpler: &Value) -> bool {
        self.subject.permits(simpler)
            && match &case.breach {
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
        let result = if is_success(reply) { reply.result() } else { None };
        if self.has_essentials {
            self.recent_outcomes.push_back((case.number, result.is_some()));
        }
        let Some(flaw) = &case.breach else {
            self.valid += 1;
            let is_new_kind =
                self.kinds_of_reply.len() < MAX_KINDS && self.kinds_of_reply.insert(kind_of(reply));
            // Where few inputs get through, only those are worth varying. After a set-up, earlier ones name what is gone.
            let is_worth_keeping = if self.has_essentials {
                result.is_some() && (is_new_kind || self.kept.len() + self.waiting.len() < MAX_KEPT)
            } else {
                is_new_kind
            };
            if is_worth_keeping
                && !matches!(self.renewal, Renewal::SetUp(_))
                && !case.input.to_string().contains(LONE_SURROGATE)
            {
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
        self.has_refused_invalid |= result.is_none();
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
