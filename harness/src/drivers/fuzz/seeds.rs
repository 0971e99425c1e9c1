//! Gives each tool arguments that it takes, and finds out what it needs to take them again.

use futures_util::future::LocalBoxFuture;
use mcprove_core::arguments::{Recipe, fresh};
use mcprove_core::error::Error;
use mcprove_core::json::map_texts;
use mcprove_core::script::Step;
use mcprove_core::wire::List;
use mcprove_net::session::{CallOutcome, Session};
use mcprove_net::transport::Reply;
use serde_json::Value;
use tokio::time::Instant;

use super::run::{FuzzRun, LearnedSeed};
use super::subject::Subject;
use crate::learning::{Caller, LearningEffort, is_success, learn, prepare};

/// What a tool needs before it takes a call like the last one.
#[derive(Clone, Debug, Default)]
pub enum Renewal {
    #[default]
    Nothing,
    /// Other names in place of these, as when it creates something.
    NewNames(Vec<u32>),
    /// The whole set-up, as when it removes something.
    SetUp(Box<Recipe>),
}

/// The arguments with these labels made new for the case of that number.
pub fn with_new_names(arguments: &Value, labels: &[u32], number: u64) -> Value {
    let offset = (number % 99_999 + 1) as u32 * 10_000;
    let rename = |nonce: &str, label: u32| {
        fresh::name(nonce, if labels.contains(&(label % 10_000)) { label % 10_000 + offset } else { label })
    };
    map_texts(arguments, &|text| fresh::renamed(text, rename))
}

impl Caller for FuzzRun<'_> {
    type Error = Error;

    fn session(&self) -> LocalBoxFuture<'_, Result<Session, Error>> {
        Box::pin(self.engine.session())
    }

    fn call<'a>(
        &'a self,
        tool: &'a Value,
        arguments: &'a Value,
    ) -> LocalBoxFuture<'a, Result<Option<Reply>, Error>> {
        Box::pin(async move {
            let name = List::Tools.name_of(tool);
            self.engine.show_progress(&format!("finding arguments for {name}"));
            let session = self.engine.session().await?;
            let outcome = session.call(session.tool_call(name, arguments.clone())).await;
            if let CallOutcome::Down(outage) = &outcome {
                self.triage_outage(outage, name, || Step::call(name, arguments)).await;
            }
            Ok(outcome.decisive().ok())
        })
    }
}

/// Learns once for all revisions, off the clock. `helpers` may be called too, to make what `tools` need.
pub async fn learn_seeds(run: FuzzRun<'_>, tools: &[Subject], helpers: &[&Value]) -> Result<(), Error> {
    let start = Instant::now();
    let known = &run.totals.seeds;
    if tools.iter().any(|tool| !known.borrow().contains_key(&tool.name)) {
        let all: Vec<&Value> = tools.iter().map(|tool| &tool.tool).chain(helpers.iter().copied()).collect();
        let tried = Box::pin(learn(
            &run,
            &all,
            LearningEffort::THOROUGH,
            &run.engine.context.learned,
            &run.engine.ledger,
        ))
        .await?;
        for (name, call) in tried {
            let has_essentials = call.succeeded() && !call.attempt.essential().is_empty();
            known
                .borrow_mut()
                .insert(name, LearnedSeed { arguments: call.attempt.arguments, has_essentials });
        }
    }
    for tool in tools {
        if let Some(seed) = known.borrow().get(&tool.name) {
            tool.seed.replace(Some(seed.arguments.clone()));
        }
    }
    run.totals.leave_out_time_since(start);
    Ok(())
}

/// Makes the things anew that the tool's seed names, since other tools may have changed or removed them.
pub async fn refresh_seed(run: FuzzRun<'_>, tool: &Subject) -> Result<Option<Recipe>, Error> {
    if !tool.is_tool() {
        return Ok(None);
    }
    let learned = &run.engine.context.learned;
    let Some(recipe) = learned.recipe(&tool.name) else { return Ok(None) };
    if let Some(arguments) = prepare(&run.engine.session().await?, &recipe, learned).await {
        tool.seed.replace(Some(arguments));
    }
    Ok(Some(recipe))
}

/// Finds out by trying, and leaves the tool with a seed that it takes.
pub async fn find_renewal(run: FuzzRun<'_>, tool: &Subject) -> Result<Renewal, Error> {
    let learned = &run.engine.context.learned;
    let takes = async |arguments: &Value| {
        Ok::<_, Error>(run.call(&tool.tool, arguments).await?.as_ref().is_some_and(is_success))
    };
    let current_seed = || tool.seed.borrow().clone().unwrap_or_default();
    let learned_seed = tool.seed.borrow().clone();
    let Some(mut recipe) = refresh_seed(run, tool).await? else { return Ok(Renewal::Nothing) };
    // A call may also depend on something that its arguments do not name.
    let is_checked = !tool.is_read() || !recipe.setup.is_empty();
    if is_checked && !takes(&current_seed()).await? {
        recipe.setup = recipe.all_before.clone();
        match prepare(&run.engine.session().await?, &recipe, learned).await {
            Some(arguments) if takes(&arguments).await? => {
                tool.seed.replace(Some(arguments));
                learned.add_recipe(recipe.clone());
            }
            _ => {
                tool.seed.replace(learned_seed);
                return Ok(Renewal::Nothing);
            }
        }
    }
    let seed = current_seed();
    if tool.is_read() || takes(&seed).await? {
        return Ok(Renewal::Nothing);
    }
    let labels = recipe.call.own_labels.clone();
    let takes_new_names = !labels.is_empty() && takes(&with_new_names(&seed, &labels, 99_998)).await?;
    Ok(if takes_new_names { Renewal::NewNames(labels) } else { Renewal::SetUp(recipe.into()) })
}
