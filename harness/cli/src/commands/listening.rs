//! Serving a script or a recording to whoever connects.

use std::process::ExitCode;
use std::str::FromStr;
use std::sync::Arc;

use mcprove_core::wire::Transport;
use mcprove_net::serving::{Host, lines};

use crate::runtime;

#[derive(Clone, Copy)]
pub enum Listen {
    Stdio,
    Port(u16),
}

impl FromStr for Listen {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text == "stdio" {
            Ok(Self::Stdio)
        } else {
            text.parse().map(Self::Port).map_err(|_| "write a port, or stdio")
        }
    }
}

impl Listen {
    pub fn serve(self, host: &Arc<Host>, transport: Transport) -> anyhow::Result<ExitCode> {
        let serving = async {
            let Self::Port(port) = self else {
                lines::serve(host.clone(), tokio::io::stdin(), tokio::io::stdout()).await;
                return Ok(());
            };
            let listening = host.listen(port, transport).await?;
            eprintln!("mcprove: listening at {}", listening.url());
            std::future::pending().await
        };
        runtime::run_then(serving, |()| Ok(ExitCode::SUCCESS))
    }
}
