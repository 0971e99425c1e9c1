//! The scripts that users write and findings are saved as: scenarios, contracts and server scripts.

mod actions;
mod contract;
pub mod expect;
mod oauth;
mod reading;
mod save;
mod scenario;
mod server;
mod step;
mod write;

pub use actions::{
    FileAccess, HeaderEdits, HttpRequest, InputAnswers, Play, ProgramRun, PromiseName, RawInput, Receive,
    RoleName, RpcMessage, ServerAction, Silence, Subscribe, Texts, ToolCall,
};
pub use contract::{ActorConfig, BUILT_IN, Contract, KeyScope, Promises, Role, ServerOptions};
pub use oauth::{GivenCredentials, OAuthScript};
pub use save::Save;
pub use scenario::{ContractSource, FindingLabel, Scenario};
pub use server::{ClientOutcome, Demands, Serve, ServerScript, ServerStep, Then};
pub use step::{Action, ExpectedOutcome, SnapshotSpec, Step};
pub use write::to_yaml;
