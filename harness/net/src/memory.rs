//! Servers that live in this process, on every transport, so that timeouts and restarts can be tried under paused time.

use std::sync::{Arc, Mutex, Weak};
use std::{fmt, io};

use futures_util::future::BoxFuture;
use mcprove_core::error::Error;
use mcprove_core::sync::Locked;
use tokio::io::duplex;
use tokio::task::{AbortHandle, JoinSet};
use url::Url;

use crate::connector::{ByteStream, Connector, Spawned};
use crate::process::{Exit, Launch, Process, ProcessOutput, Stoppable};
use crate::recorder::Recorder;
use crate::serving::{Host, Responder, lines, serve_http};

const BUFFER: usize = 64 << 10;

type Start = dyn Fn(&Launch) -> Arc<dyn Responder> + Send + Sync;

/// Each start of the target's command gets a new responder, which serves on stdio and at any URL until it is killed.
pub struct MemoryConnector {
    start: Box<Start>,
    latest: Mutex<Weak<MemoryServer>>,
}

struct MemoryServer {
    host: Arc<Host>,
    connections: Mutex<JoinSet<()>>,
}

impl MemoryConnector {
    pub fn new(start: impl Fn(&Launch) -> Arc<dyn Responder> + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self { start: Box::new(start), latest: Mutex::default() })
    }
}

impl fmt::Debug for MemoryConnector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("MemoryConnector")
    }
}

impl Connector for MemoryConnector {
    fn spawn(&self, launch: &Launch) -> Result<Spawned, Error> {
        let host = Host::new((self.start)(launch), Recorder::unjudged());
        let server = Arc::new(MemoryServer { host, connections: Mutex::default() });
        *self.latest.locked() = Arc::downgrade(&server);
        let (stdin, input) = duplex(BUFFER);
        let (output, stdout) = duplex(BUFFER);
        let task = tokio::spawn(async move { lines::serve(server.host.clone(), input, output).await });
        let handle = Arc::new(task.abort_handle());
        let exit = async move { Exit { code: task.await.ok().map(|()| 0), signal: None } };
        let process = Process::new(handle, ProcessOutput::default(), exit);
        Ok(Spawned { process, stdin: Box::new(stdin), stdout: Box::new(stdout) })
    }

    fn connect<'a>(&'a self, _: &'a Url) -> BoxFuture<'a, io::Result<Box<dyn ByteStream>>> {
        Box::pin(async {
            let server = self.latest.locked().upgrade().ok_or(io::ErrorKind::ConnectionRefused)?;
            let (ours, theirs) = duplex(BUFFER);
            server.connections.locked().spawn(serve_http(server.host.clone(), theirs));
            Ok(Box::new(ours) as Box<dyn ByteStream>)
        })
    }
}

impl Stoppable for AbortHandle {
    fn ask_to_stop(&self) {
        self.abort();
    }

    fn kill(&self) {
        self.abort();
    }
}
