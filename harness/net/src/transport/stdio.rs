//! The stdio transport: a child process with a line for each message.

use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::StreamExt;
use mcprove_core::sync::Locked;
use mcprove_core::transcript::{Ending, Event, Place};
use mcprove_core::wire::lines::LineDecoder;
use mcprove_core::wire::{Form, Side};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufWriter};
use tokio::sync::mpsc;
use tokio::task::unconstrained;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::inbox::Slot;
use super::link::Link;
use super::outgoing::{Chunking, Outgoing};
use crate::process::Process;
use crate::task::spawn_owned;

/// How long output may trail an exit, or an exit the end of the output.
const LAST_WORDS: Duration = Duration::from_millis(500);

struct QueuedWrite {
    bytes: Vec<u8>,
    chunking: Chunking,
    /// The call that is complete once these bytes are out.
    done: Option<Slot>,
}

pub struct Pipes {
    pub process: Process,
    writes: Mutex<Option<mpsc::UnboundedSender<QueuedWrite>>>,
    _writer: AbortOnDropHandle<()>,
}

impl Pipes {
    pub fn new(process: Process, stdin: Box<dyn AsyncWrite + Send + Sync + Unpin>) -> Self {
        let (writes, queue) = mpsc::unbounded_channel();
        // A write fails only when the process is gone, which the reader reports.
        // Unconstrained, or tokio would hold a long batch back just before its flush, and the server would idle.
        let _writer = spawn_owned(unconstrained(async { drop(write_all(queue, stdin).await) }));
        Self { process, writes: Some(writes).into(), _writer }
    }

    pub fn write(&self, link: &Link, place: Place, outgoing: Outgoing, done: Option<Slot>) {
        let ending: &[u8] = if outgoing.unterminated { b"" } else { b"\n" };
        let bytes = [outgoing.bytes(), ending].concat();
        // Held across both steps, so that the transcript has the order of the wire.
        let writes = self.writes.locked();
        if let Some(frame) = outgoing.frame {
            link.recorder.record(place, Event::Frame(frame));
        }
        writes
            .as_ref()
            .and_then(|writes| writes.send(QueuedWrite { bytes, chunking: outgoing.chunking, done }).ok());
    }

    pub fn close_input(&self) {
        self.writes.locked().take();
    }
}

/// Messages that are queued together share one write.
async fn write_all(
    mut queue: mpsc::UnboundedReceiver<QueuedWrite>,
    stdin: impl AsyncWrite + Unpin,
) -> std::io::Result<()> {
    let mut stdin = BufWriter::with_capacity(64 << 10, stdin);
    while let Some(QueuedWrite { bytes, chunking, done }) = queue.recv().await {
        if chunking.cuts.is_empty() {
            stdin.write_all(&bytes).await?;
        } else {
            let mut pieces = pin!(chunking.paced(bytes.into()));
            while let Some(piece) = pieces.next().await {
                stdin.write_all(&piece).await?;
                stdin.flush().await?;
            }
        }
        if queue.is_empty() || done.is_some() {
            stdin.flush().await?;
        }
        if let Some(slot) = done {
            slot.send_modify(|reply| reply.ending = Some(Ending::Complete));
        }
    }
    Ok(())
}

pub async fn read(link: Arc<Link>, stdout: Box<dyn AsyncRead + Send + Unpin>) {
    let Some(process) = link.process() else { return };
    // A helper process can hold the pipe open after the server itself has died.
    let outlived = async {
        if process.exited().await.is_success() {
            std::future::pending::<()>().await;
        }
        sleep(LAST_WORDS).await;
    };
    let is_oversized = tokio::select! {
        is_oversized = forward(&link, stdout) => is_oversized,
        () = outlived => false,
    };
    let ending = if is_oversized {
        Ending::Oversized
    } else {
        let how = timeout(LAST_WORDS, process.exited())
            .await
            .map_or("closed its stdout".into(), |exit| exit.to_string());
        Ending::Undelivered(format!("the server {how}"))
    };
    link.note(Event::Down(ending.to_string()));
    link.inbox.close(&ending);
}

/// Returns true if it stopped at a line that was too long.
async fn forward(link: &Arc<Link>, mut stdout: Box<dyn AsyncRead + Send + Unpin>) -> bool {
    let (mut decoder, mut frames, mut buffer) =
        (LineDecoder::new(Side::Server), Vec::new(), vec![0; 8 << 10]);
    loop {
        let read = stdout.read(&mut buffer).await.unwrap_or(0);
        match read {
            0 => decoder.finish(&mut frames),
            _ => decoder.push(&buffer[..read], &mut frames),
        }
        let is_oversized = frames.iter().any(|frame| frame.form == Form::Oversized);
        frames.drain(..).for_each(|frame| link.receive(frame, None));
        if read == 0 || is_oversized {
            return is_oversized;
        }
        // A flood must not starve the timers.
        tokio::task::yield_now().await;
    }
}
