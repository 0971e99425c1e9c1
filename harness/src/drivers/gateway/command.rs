//! A gateway's command, with the places in it that mcprove fills.

use std::path::Path;
use std::sync::LazyLock;

use mcprove_core::error::Error;
use mcprove_core::pattern::constant;
use mcprove_core::wire::Transport;
use mcprove_net::serving::{Listening, port_for_a_program};
use mcprove_net::target::Target;
use regex::{Captures, Regex};

use crate::drivers::client::program::relay_program;

/// With a `$` before it, it is a variable and no place.
static PLACE: LazyLock<Regex> = LazyLock::new(|| constant(r"\$?\{(?:url|sse|stdio|port)\}"));
const SERVER_PLACES: [(&str, Transport); 3] =
    [("{url}", Transport::Http), ("{sse}", Transport::Sse), ("{stdio}", Transport::Stdio)];
const PORT: &str = "{port}";

pub struct GatewayCommand {
    target: Target,
    /// How the gateway reaches its server.
    pub behind: Transport,
}

fn has_place(target: &Target, place: &str) -> bool {
    target.texts().any(|text| PLACE.find_iter(text).any(|found| found.as_str() == place))
}

impl GatewayCommand {
    pub fn new(target: &Target) -> Result<Self, Error> {
        let named: Vec<_> = SERVER_PLACES.into_iter().filter(|(place, _)| has_place(target, place)).collect();
        let [(_, behind)] = named[..] else {
            return Err(Error::Usage(
                "the gateway's command needs one of {url}, {sse} and {stdio}, which stands for the server behind it".into(),
            ));
        };
        let mut target = target.clone();
        if !target.is_http() && has_place(&target, PORT) {
            target = target.listening_at(format!("http://127.0.0.1:{PORT}/mcp"));
        }
        Ok(Self { target, behind })
    }

    /// Whether two copies of the gateway would want the same port.
    pub fn has_fixed_port(&self) -> bool {
        self.target.is_http() && !has_place(&self.target, PORT)
    }

    /// The gateway in front of the server that is `listening`. A stdio server's program is put in `folder`.
    pub fn before(&self, listening: &Listening, folder: &Path) -> std::io::Result<Target> {
        let server = if self.behind == Transport::Stdio {
            relay_program(folder, listening.port, None)?
        } else {
            listening.url()
        };
        let port = port_for_a_program()?;
        let fill = |found: &Captures<'_>| match &found[0] {
            variable if variable.starts_with('$') => variable.to_owned(),
            PORT => port.to_string(),
            _ => server.clone(),
        };
        Ok(self.target.rewritten(|text| PLACE.replace_all(text, fill).into_owned()))
    }
}
