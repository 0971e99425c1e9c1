//! Serving on a port of loopback.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use mcprove_core::error::Error;
use mcprove_core::wire::Transport;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::host::Host;
use super::http::serve_http;
use super::lines;
use crate::task::spawn_owned;

/// How long to wait after a connection could not be accepted, as when file descriptors have run out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// Stops serving when it is dropped.
pub struct Listening {
    pub port: u16,
    transport: Transport,
    _accepting: AbortOnDropHandle<()>,
}

impl Host {
    /// Port 0 picks a free one. For stdio, the lines come from `mcprove relay`.
    pub async fn listen(self: &Arc<Self>, port: u16, transport: Transport) -> Result<Listening, Error> {
        let cannot_listen = |cause| Error::Unavailable(format!("cannot listen on port {port}: {cause}"));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(cannot_listen)?;
        let port = listener.local_addr().map_err(cannot_listen)?.port();
        Ok(Listening {
            port,
            transport,
            _accepting: spawn_owned(accept_forever(self.clone(), listener, transport)),
        })
    }
}

async fn accept_forever(host: Arc<Host>, listener: TcpListener, transport: Transport) {
    let mut connections = JoinSet::new();
    loop {
        let Ok((socket, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        while connections.try_join_next().is_some() {}
        socket.set_nodelay(true).ok();
        if transport == Transport::Stdio {
            let (input, output) = socket.into_split();
            connections.spawn(lines::serve(host.clone(), input, output));
        } else {
            connections.spawn(serve_http(host.clone(), socket));
        }
    }
}

impl Listening {
    pub fn origin(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn url(&self) -> String {
        let path = if self.transport == Transport::Sse { "sse" } else { "mcp" };
        format!("{}/{path}", self.origin())
    }
}
