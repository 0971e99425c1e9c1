//! The stdio transport: a child process with a line for each message.

use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::StreamExt;
use mcprove_core::sync::Locked;
use mcprove_core::transcript::{Ending, Event, Place};
use mcprove_core::wire::lines::LineDecoder;
use mcprove_core::wire::{Form, Frame, Kind, Side};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufWriter};
use tokio::sync::mpsc;
use tokio::task::unconstrained;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::Link;
use crate::connector::Spawned;
use crate::process::Process;
use crate::task::spawn_owned;
use crate::transport::inbox::Slot;
use crate::transport::outgoing::{Chunking, Outgoing};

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
    /// Held by the link that reads it.
    stdout: tokio::sync::Mutex<Box<dyn AsyncRead + Send + Unpin>>,
    writes: Mutex<Option<mpsc::UnboundedSender<QueuedWrite>>>,
    _writer: AbortOnDropHandle<()>,
}

impl Pipes {
    pub fn new(Spawned { process, stdin, stdout }: Spawned) -> Self {
        let (writes, queue) = mpsc::unbounded_channel();
        // A write fails only when the process is gone, which the reader reports.
        // Unconstrained, or tokio would hold a long batch back just before its flush, and the server would idle.
        let _writer = spawn_owned(unconstrained(async { drop(write_all(queue, stdin).await) }));
        Self { process, stdout: stdout.into(), writes: Some(writes).into(), _writer }
    }

    pub fn write(&self, link: &Link, place: Place, outgoing: Outgoing, done: Option<Slot>) {
        let ending: &[u8] = if outgoing.unterminated { b"" } else { b"\n" };
        let bytes = [outgoing.bytes(), ending].concat();
        // Held across both steps, so that the transcript has the order of the wire.
        let writes = self.writes.locked();
        if let Some(frame) = outgoing.frame {
            link.recorder.record(place, Event::Frame(frame));
        }
        if let Some(writes) = &*writes {
            writes.send(QueuedWrite { bytes, chunking: outgoing.chunking, done }).ok();
        }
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

/// `first_number` is the first of the ids and tokens that this link may send, if an earlier link had the process.
pub async fn read(link: Arc<Link>, pipes: Arc<Pipes>, first_number: Option<u64>) {
    let process = &pipes.process;
    let mut stdout = pipes.stdout.lock().await;
    // A helper process can hold the pipe open after the server itself has died.
    let outlived = async {
        if process.exited().await.is_success() {
            std::future::pending::<()>().await;
        }
        sleep(LAST_WORDS).await;
    };
    let is_oversized = tokio::select! {
        is_oversized = forward(&link, &mut stdout, first_number) => is_oversized,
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

/// Whether a frame is the late response or progress of an earlier link's request.
fn is_for_earlier_link(frame: &Frame, first_number: u64) -> bool {
    let number = frame.message().and_then(|message| match message.kind {
        Kind::Response => message.json["id"].as_u64(),
        _ => message.params()["progressToken"]
            .as_str()?
            .trim_matches(|c: char| !c.is_ascii_digit())
            .parse()
            .ok(),
    });
    number.is_some_and(|number| (1..first_number).contains(&number))
}

/// Returns true if it stopped at a line that was too long.
async fn forward(
    link: &Arc<Link>,
    stdout: &mut Box<dyn AsyncRead + Send + Unpin>,
    first_number: Option<u64>,
) -> bool {
    let mut decoder = LineDecoder::new(Side::Server);
    let mut frames = Vec::new();
    let mut buffer = vec![0; 8 << 10];
    loop {
        let read = stdout.read(&mut buffer).await.unwrap_or(0);
        match read {
            0 => decoder.finish(&mut frames),
            _ => decoder.push(&buffer[..read], &mut frames),
        }
        let is_oversized = frames.iter().any(|frame| frame.form == Form::Oversized);
        for frame in frames.drain(..) {
            if first_number.is_none_or(|first| !is_for_earlier_link(&frame, first)) {
                link.receive(frame, None);
            }
        }
        if read == 0 || is_oversized {
            return is_oversized;
        }
        // A flood must not starve the timers.
        tokio::task::yield_now().await;
    }
}
