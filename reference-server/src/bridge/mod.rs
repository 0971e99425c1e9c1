//! A stdio server for hosts that cannot reach HTTP, which passes their requests on to a running
//! reference server and stays up while that one comes and goes.

mod host;
mod register;
mod upstream;
mod watch;

use std::path::PathBuf;

pub use host::run;
pub use register::{register, unregister};
use serde_json::{Value, json};

use crate::Defect;

/// How a bridge finds its server, and which actor it is there.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BridgeConfig {
    /// The server's port file. It need not exist yet.
    pub port_file: PathBuf,
    /// The client key; by default the name that the host gives in its handshake.
    pub client: Option<String>,
    /// The instance id; by default a hash of `CLAUDE_CODE_SESSION_ID`, else a random one.
    pub instance: Option<String>,
    pub defects: Vec<Defect>,
}

impl BridgeConfig {
    pub fn new(port_file: PathBuf) -> Self {
        Self { port_file, client: None, instance: None, defects: Vec::new() }
    }
}

/// What the bridge calls itself, as a server to the host and as a client to the server.
fn own_info() -> Value {
    json!({ "name": "mcprove-bridge", "version": env!("CARGO_PKG_VERSION") })
}
