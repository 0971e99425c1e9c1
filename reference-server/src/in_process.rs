//! The tools and the operator's decisions, called directly.

use serde_json::{Value, json};

use crate::access::Claim;
use crate::app::App;
use crate::config::{Config, Error};
use crate::outcome::{Code, Outcome, Result};
use crate::sample;
use crate::service::CallRecord;
use crate::tools::{self, CallControl};

/// A server with no transport and no runtime, for models, fuzzers and benchmarks.
/// Each method returns the envelope that a client would find in `structuredContent`.
pub struct InProcess(App);

impl InProcess {
    /// Uses the config's `data`, `boards`, `notes`, `writes` and `defects`.
    pub fn open(config: &Config) -> Result<Self, Error> {
        let app = App::open(config, None, std::env::temp_dir())?;
        sample::add_if_wanted(&app.service, config)?;
        Ok(Self(app))
    }

    /// Calls any tool that does not wait for the operator or the supplier.
    pub fn call(&self, client: &str, instance: &str, tool: &str, arguments: Value) -> Value {
        let claim = Claim { token: None, client: Some(client), instance: Some(instance) };
        envelope(self.0.identify(claim).and_then(|actor| {
            let tool = tools::find(tool).ok_or_else(|| Code::NotFound.because("There is no such tool."))?;
            tool.admit(&self.0, &actor, &arguments)?;
            let record = CallRecord::new(actor, tool.name, &arguments);
            tool.run(&self.0.service, &record, arguments, &CallControl::default())
        }))
    }

    /// Approves a proposal as the operator.
    pub fn approve(&self, proposal: &str) -> Value {
        let record = CallRecord::by_operator("approve", &json!({ "proposalId": proposal }));
        envelope(self.0.service.approve(&record, proposal, false))
    }

    /// Rejects a proposal as the operator.
    pub fn reject(&self, proposal: &str) -> Value {
        let record = CallRecord::by_operator("reject", &json!({ "proposalId": proposal }));
        envelope(self.0.service.reject(&record, proposal, None))
    }
}

fn envelope(outcome: Result<Outcome>) -> Value {
    json!(outcome.unwrap_or_else(Outcome::from))
}
