//! Finds arguments with which each tool succeeds, by calling the tools in the order in which they need each other.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use mcprove_core::arguments::claims::idempotency_argument;
use mcprove_core::arguments::names::{Verb, may_finish, verb_of};
use mcprove_core::arguments::{Attempt, Knowledge, Recipe, Search, fresh, telling_options};
use mcprove_core::complaint::{may_be_failure, message_in};
use mcprove_core::error::Error;
use mcprove_core::ledger::{Ledger, ToolSuspect};
use mcprove_core::schema::{Generator, Plain};
use mcprove_core::script::Action;
use mcprove_core::template;
use mcprove_core::wire::List;
use mcprove_core::wire::message::{items, members, texts};
use mcprove_net::session::{CallOutcome, Session};
use mcprove_net::transport::Reply;
use serde_json::{Map, Value, json};
use tokio::time::Instant;

use crate::engine::Learned;
use crate::observed::Observed;

/// How many resources are read, and how many arguments completed, for their values.
const SAMPLE: usize = 4;
/// How many optional arguments of one tool are tried, and how often each.
const MAX_OPTIONS: usize = 8;
const ATTEMPTS_FOR_AN_OPTION: usize = 4;

#[derive(Clone, Copy)]
pub struct LearningEffort {
    /// For one tool, in one pass.
    pub attempts: usize,
    pub passes: usize,
    /// After this long, each tool that is left gets one attempt.
    pub time: Duration,
    /// How long a tool that can be told to wait is told to.
    pub pause: Duration,
    /// Whether each tool that succeeds is also tried with its optional arguments.
    pub varies: bool,
}

impl LearningEffort {
    pub const THOROUGH: Self =
        Self { attempts: 12, passes: 3, time: Duration::from_secs(30), pause: Duration::ZERO, varies: false };
}

/// A tool's successful call, or else its last one.
pub struct TriedCall {
    pub attempt: Attempt,
    /// `None` if no reply came that is about the call.
    pub reply: Option<Reply>,
    pub elapsed: Duration,
}

/// Whether a reply is a result that neither is marked as a failure nor reads like one.
pub fn is_success(reply: &Reply) -> bool {
    !reply.is_refusal() && !reply.result().is_some_and(may_be_failure)
}

/// Such a tool refuses every plain call, so it is not tried with one.
pub fn requires_task(tool: &Value) -> bool {
    tool["execution"]["taskSupport"] == "required"
}

impl TriedCall {
    pub fn succeeded(&self) -> bool {
        self.reply.as_ref().is_some_and(is_success)
    }
}

/// How a driver makes a call, and deals with a server that it brings down. `None` gives the tool up.
pub trait Caller {
    type Error;

    fn session(&self) -> LocalBoxFuture<'_, Result<Session, Self::Error>>;

    fn call<'a>(
        &'a self,
        tool: &'a Value,
        arguments: &'a Value,
    ) -> LocalBoxFuture<'a, Result<Option<Reply>, Self::Error>>;
}

struct Learner<'a, C> {
    caller: &'a C,
    effort: LearningEffort,
    deadline: Instant,
    knowledge: Knowledge,
    tried: BTreeMap<String, TriedCall>,
    suspects: BTreeMap<String, ToolSuspect>,
    variants: Vec<Recipe>,
}

/// Adds a recipe to `learned` for each tool that succeeds, and to `ledger` what kept the others from it.
pub async fn learn<C: Caller>(
    caller: &C,
    tools: &[&Value],
    effort: LearningEffort,
    learned: &Learned,
    ledger: &Ledger,
) -> Result<BTreeMap<String, TriedCall>, C::Error> {
    let mut learner = Learner {
        caller,
        effort,
        deadline: Instant::now() + effort.time,
        knowledge: Knowledge::new(learned.guard.clone()),
        tried: BTreeMap::new(),
        suspects: BTreeMap::new(),
        variants: Vec::new(),
    };
    let ending = learner.try_all(tools).await;
    for (tool, call) in &learner.tried {
        if call.succeeded()
            && let Some(recipe) = learner.knowledge.recipe_for(tool)
        {
            learner.suspects.remove(tool);
            learned.add_recipe(recipe);
        }
    }
    for (tool, suspect) in &learner.suspects {
        ledger.add_suspect(tool, suspect);
    }
    learned.set_variants(learner.variants);
    ending.map(|()| learner.tried)
}

pub fn required_count(tool: &Value) -> usize {
    items(&tool["inputSchema"]["required"]).len()
}

impl<C: Caller> Learner<'_, C> {
    async fn try_all(&mut self, tools: &[&Value]) -> Result<(), C::Error> {
        let (mut removers, mut others): (Vec<&Value>, Vec<&Value>) =
            tools.iter().partition(|tool| verb_of(tool) == Verb::Remove);
        // A read that needs nothing shows what was there before this run.
        let is_survey = |tool: &Value| verb_of(tool) == Verb::Read && required_count(tool) == 0;
        others.sort_by_key(|tool| (!is_survey(tool), verb_of(tool), may_finish(tool), required_count(tool)));
        let has_writers = others.iter().any(|tool| verb_of(tool) != Verb::Read);
        for pass in 0..self.effort.passes {
            let known = self.knowledge.fact_count();
            if pass == 1 && others.iter().chain(&removers).any(|tool| self.is_open(tool)) {
                self.ask_beside_tools().await?;
                self.create_more(&others).await?;
            }
            for (at, tool) in others.iter().enumerate() {
                if self.is_open(tool) {
                    self.try_tool(tool).await?;
                }
                // What has just been created shows in the lists, with its id.
                let next = others.get(at + 1).map(|next| verb_of(next));
                if has_writers
                    && verb_of(tool) == Verb::Create
                    && next != Some(Verb::Create)
                    && self.knowledge.fact_count() > known
                {
                    for survey in others.iter().filter(|tool| is_survey(tool)) {
                        self.repeat(survey).await?;
                    }
                }
            }
            if pass > 0 && self.knowledge.fact_count() == known
                || others.iter().all(|tool| !self.is_open(tool))
            {
                break;
            }
        }
        // Parts go before the whole that they are in.
        removers.sort_by_key(|tool| {
            Reverse((required_count(tool), tool["inputSchema"].to_string().matches("\"required\"").count()))
        });
        let mut has_created_more = false;
        for tool in &removers {
            self.restore_removed().await?;
            self.try_tool(tool).await?;
            if self.is_open(tool) && !std::mem::replace(&mut has_created_more, true) {
                self.create_more(&others).await?;
                self.try_tool(tool).await?;
            }
        }
        if self.effort.varies {
            self.deadline = self.deadline.max(Instant::now() + self.effort.time / 3);
            for tool in others.into_iter().chain(removers) {
                self.restore_removed().await?;
                self.try_options(tool).await?;
            }
        }
        Ok(())
    }

    /// Tries each optional argument beside those that have worked, and then all that the tool took at once.
    async fn try_options(&mut self, tool: &Value) -> Result<(), C::Error> {
        let Some(first) = self.tried.get(List::Tools.name_of(tool)).filter(|call| call.succeeded()) else {
            return Ok(());
        };
        let given: Vec<String> = members(&first.attempt.arguments).map(|(name, _)| name.clone()).collect();
        let mut taken = Vec::new();
        for option in telling_options(tool, &self.knowledge.guard)
            .into_iter()
            .filter(|name| !given.contains(name))
            .take(MAX_OPTIONS)
        {
            let arguments = self.try_with(tool, given.iter().chain([&option])).await?;
            if arguments.is_some_and(|arguments| !arguments[&option].is_boolean())
                && Some(&option) != idempotency_argument(tool).as_ref()
            {
                taken.push(option);
            }
        }
        if taken.len() > 1 && verb_of(tool) != Verb::Read {
            self.try_with(tool, given.iter().chain(&taken)).await?;
        }
        Ok(())
    }

    /// The arguments of the variant, if one succeeds with these.
    async fn try_with(
        &mut self,
        tool: &Value,
        names: impl Iterator<Item = &String>,
    ) -> Result<Option<Value>, C::Error> {
        let Ok(generator) = Generator::new(&tool["inputSchema"]) else { return Ok(None) };
        let plain = generator.plain(Plain::default()).unwrap_or_default();
        let mut search = Search::new(tool, plain, &self.knowledge).including(names);
        for _ in 0..ATTEMPTS_FOR_AN_OPTION {
            let attempt =
                search.attempt(&mut self.knowledge).filter(|attempt| generator.accepts(&attempt.arguments));
            let Some(attempt) = attempt else { break };
            if Instant::now() >= self.deadline {
                break;
            }
            let call = self.call(tool, attempt).await?;
            if call.succeeded() {
                self.variants.extend(self.knowledge.latest_recipe());
                return Ok(Some(call.attempt.arguments));
            } else if !call
                .reply
                .is_some_and(|refusal| search.note_refusal(&call.attempt, &words_of(&refusal)))
            {
                break;
            }
        }
        Ok(None)
    }

    /// Whether another attempt could bring the tool's first success.
    fn is_open(&self, tool: &Value) -> bool {
        let has_time = Instant::now() < self.deadline;
        self.tried
            .get(List::Tools.name_of(tool))
            .is_none_or(|call| has_time && call.reply.is_some() && !call.succeeded())
    }

    /// Makes a second thing of the first kinds, for a tool that needs two, or one that nothing has been done to.
    async fn create_more(&mut self, tools: &[&Value]) -> Result<(), C::Error> {
        let has_created = |tool: &&&Value| {
            verb_of(tool) == Verb::Create
                && self.tried.get(List::Tools.name_of(tool)).is_some_and(TriedCall::succeeded)
        };
        for creator in Vec::from_iter(tools.iter().filter(has_created).take(2)) {
            self.try_tool_keeping_recipe(creator).await?;
        }
        Ok(())
    }

    /// Creates again what the last removal took away, so that the next has something to remove.
    async fn restore_removed(&mut self) -> Result<(), C::Error> {
        for creator in self.knowledge.take_undone_creators() {
            self.try_tool_keeping_recipe(&creator).await?;
        }
        Ok(())
    }

    async fn try_tool_keeping_recipe(&mut self, tool: &Value) -> Result<(), C::Error> {
        let name = List::Tools.name_of(tool);
        let first = self.tried.remove(name);
        let ending = self.try_tool(tool).await;
        self.tried.extend(first.map(|first| (name.to_owned(), first)));
        ending
    }

    async fn repeat(&mut self, tool: &Value) -> Result<(), C::Error> {
        let earlier = self.tried.get(List::Tools.name_of(tool)).filter(|call| call.succeeded());
        if let Some(attempt) = earlier.map(|call| call.attempt.clone()) {
            self.call(tool, attempt).await?;
        }
        Ok(())
    }

    async fn call(&mut self, tool: &Value, attempt: Attempt) -> Result<TriedCall, C::Error> {
        let start = Instant::now();
        let reply = self.caller.call(tool, &attempt.arguments).await?;
        let call = TriedCall { attempt, reply, elapsed: start.elapsed() };
        if let Some(reply) = call.reply.clone().filter(is_success) {
            self.knowledge.note_success(
                tool,
                &call.attempt,
                &Observed::of_call(&reply.into(), false).subject,
            );
        }
        Ok(call)
    }

    async fn try_tool(&mut self, tool: &Value) -> Result<(), C::Error> {
        let name = List::Tools.name_of(tool);
        let Ok(generator) = Generator::new(&tool["inputSchema"]) else { return Ok(()) };
        let Some(plain) = generator.plain(Plain { marker: None, pause: self.effort.pause }) else {
            return Ok(());
        };
        let guard = self.knowledge.guard.clone();
        let mut suspect =
            ToolSuspect { was_confined: guard.protects_data_from(tool), ..ToolSuspect::default() };
        let mut search = Search::new(tool, plain.clone(), &self.knowledge);
        let mut sent = Vec::new();
        let mut words = String::new();
        for _ in 0..self.effort.attempts {
            let Some(mut attempt) = search.attempt(&mut self.knowledge) else { break };
            // The search does not know every keyword, and the generator does. The user's own values are sent as they are.
            if !generator.accepts(&attempt.arguments) && guard.given.pinned_for(tool).is_empty() {
                let Some(arguments) = guard.confined(tool, &plain).filter(|safe| generator.accepts(safe))
                else {
                    break;
                };
                if sent.contains(&arguments) && search.note_refusal(&attempt, "") {
                    continue;
                }
                attempt = Attempt::of(arguments);
            }
            if sent.contains(&attempt.arguments) {
                if search.note_refusal(&attempt, &words) {
                    continue;
                }
                break;
            }
            sent.push(attempt.arguments.clone());
            let call = self.call(tool, attempt).await?;
            let mut goes_on = false;
            if !call.succeeded()
                && let Some(refusal) = &call.reply
            {
                words = words_of(refusal);
                goes_on = search.note_refusal(&call.attempt, &words) && Instant::now() < self.deadline;
            }
            self.tried.insert(name.to_owned(), call);
            if !goes_on {
                break;
            }
        }
        if let Some(refusal) = search.telling_refusal {
            suspect.argument = refusal.argument;
            suspect.last_words = refusal.words;
        }
        self.suspects.insert(name.to_owned(), suspect);
        Ok(())
    }

    /// Takes values from the server's resources and completions.
    async fn ask_beside_tools(&mut self) -> Result<(), C::Error> {
        let session = self.caller.session().await?;
        let resources = session.list_if_declared(List::Resources).await;
        for resource in resources.items().take(SAMPLE * 4) {
            let uri = List::Resources.name_of(resource);
            self.knowledge.note_offered("uri", uri);
            self.knowledge.note_offered("name", resource["name"].as_str().unwrap_or_default());
            if let [.., kind, last] = uri.split('/').filter(|part| !part.is_empty()).collect::<Vec<_>>()[..] {
                self.knowledge.note_offered(&format!("{} id", kind.trim_end_matches(':')), last);
            }
        }
        for resource in
            resources.items().filter(|resource| resource["size"].as_u64() < Some(1 << 20)).take(SAMPLE)
        {
            if let outcome @ CallOutcome::Succeeded(_) =
                session.ask("resources/read", json!({ "uri": resource["uri"] })).await
            {
                self.knowledge.note_resource(
                    resource["name"].as_str().unwrap_or_default(),
                    &Observed::of_call(&outcome, false).subject,
                );
            }
        }
        if !session.declares("completions") {
            return Ok(());
        }
        let mut completable = Vec::new();
        for prompt in session.list_if_declared(List::Prompts).await.items() {
            let names = items(&prompt["arguments"]).iter().filter_map(|argument| argument["name"].as_str());
            completable.extend(
                names.map(|name| (json!({ "type": "ref/prompt", "name": prompt["name"] }), name.to_owned())),
            );
        }
        for uri in session.list_if_declared(List::Templates).await.names() {
            let Ok(template) = iri_string::template::UriTemplateStr::new(uri) else { continue };
            completable.extend(
                template
                    .variables()
                    .map(|name| (json!({ "type": "ref/resource", "uri": uri }), name.as_str().to_owned())),
            );
        }
        for (reference, name) in completable.into_iter().take(SAMPLE * 2) {
            let outcome = session
                .ask(
                    "completion/complete",
                    json!({ "ref": reference, "argument": { "name": name, "value": "" } }),
                )
                .await;
            let result = outcome.reply().and_then(Reply::result).unwrap_or(&Value::Null);
            for value in items(&result["completion"]["values"]).iter().filter_map(Value::as_str).take(SAMPLE)
            {
                self.knowledge.note_offered(&name, value);
            }
        }
        Ok(())
    }
}

fn words_of(refusal: &Reply) -> String {
    let json = refusal.json();
    let message = json["error"]["message"].as_str();
    texts(&json["result"]).chain(message).next().map_or_else(|| refusal.to_string(), message_in)
}

/// Plays a recipe's set-up under a new nonce, and gives the arguments of its call. `None` if the set-up gave no value that they need.
pub async fn prepare(session: &Session, recipe: &Recipe, learned: &Learned) -> Option<Value> {
    let mut variables = Map::from_iter([
        ("run".to_owned(), Value::from(fresh::new_nonce())),
        ("scratch".to_owned(), learned.guard.surroundings.scratch.as_str().into()),
    ]);
    for (call, step) in recipe.calls().map(|call| (call, call.step(recipe.calls()))) {
        let lookup = |name: &str| variables.get(name).cloned().ok_or(Error::UnknownVariable(name.to_owned()));
        let Action::Call(written) = &step.action else { continue };
        let arguments =
            if written.with.is_null() { json!({}) } else { template::expand(&written.with, &lookup).ok()? };
        if call.number == recipe.call.number {
            learned.note_linked_values(call, &arguments);
            return Some(arguments);
        }
        let outcome = session.call(session.tool_call(&call.tool, arguments)).await;
        let subject = Observed::of_call(&outcome, false).subject;
        let mut saved = Vec::new();
        for (name, save) in &step.save {
            // A refusal may name something of the user's where the result would have named ours.
            if !outcome.reply().is_some_and(is_success) {
                return None;
            }
            let value = save.find(&subject, &lookup).ok()??;
            learned.guard.note_owned(&value);
            saved.push((name.clone(), value));
        }
        variables.extend(saved);
    }
    None
}
