//! What carries the bytes of every transport: the system's processes and sockets, or something in their place.

use std::{fmt, io};

use futures_util::future::BoxFuture;
use mcprove_core::error::Error;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use url::Url;

use crate::process::{Launch, Process};

pub trait ByteStream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> ByteStream for T {}

pub trait Connector: fmt::Debug + Send + Sync {
    /// Starts a server: one to talk to on stdio, or one that will listen.
    fn spawn(&self, launch: &Launch) -> Result<Spawned, Error>;

    /// A connection to the host and port of `url`, without TLS.
    fn connect<'a>(&'a self, url: &'a Url) -> BoxFuture<'a, io::Result<Box<dyn ByteStream>>>;
}

/// Child processes and TCP.
#[derive(Debug)]
pub struct SystemConnector;

impl Connector for SystemConnector {
    fn spawn(&self, launch: &Launch) -> Result<Spawned, Error> {
        let (process, stdin, stdout) = Process::spawn(launch)?;
        Ok(Spawned { process, stdin: Box::new(stdin), stdout: Box::new(stdout) })
    }

    fn connect<'a>(&'a self, url: &'a Url) -> BoxFuture<'a, io::Result<Box<dyn ByteStream>>> {
        Box::pin(async move {
            let socket =
                TcpStream::connect((host_of(url), url.port_or_known_default().unwrap_or(80))).await?;
            socket.set_nodelay(true)?;
            Ok(Box::new(socket) as Box<dyn ByteStream>)
        })
    }
}

pub struct Spawned {
    pub process: Process,
    pub stdin: Box<dyn AsyncWrite + Send + Sync + Unpin>,
    pub stdout: Box<dyn AsyncRead + Send + Unpin>,
}

pub fn host_of(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_matches(['[', ']'])
}
