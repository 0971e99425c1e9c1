//! The proxy on stdio. A thread for each direction only copies and queues; recording follows behind.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::StreamExt;
use mcprove_core::error::Error;
use mcprove_core::sync::Locked;
use mcprove_core::transcript::{Event, Place};
use mcprove_core::wire::{Id, Kind, Side, Transport};
use mcprove_net::platform;
use mcprove_net::process::Process;
use mcprove_net::recorder::Recorder;
use mcprove_net::serving::splitter::RawFrameSplitter;
use mcprove_net::supervisor::Supervisor;
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::faults::{Effect, Faults};

const RECORD_EVERY: Duration = Duration::from_millis(5);
/// Beyond this many queued bytes the copying waits for the recording, so that memory stays flat.
const MAX_QUEUED: usize = 4 << 20;
/// How long a server may take to exit once its input is closed.
const EXIT_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Default)]
struct Queue {
    reads: Vec<(Side, Instant, Vec<u8>)>,
    bytes: usize,
}

/// Records what is still queued when it is dropped, however the proxy ends.
struct QueueRecorder<'a> {
    queue: Arc<Mutex<Queue>>,
    recorder: &'a Recorder,
    place: Place,
    splitters: [RawFrameSplitter; 2],
}

impl QueueRecorder<'_> {
    fn catch_up(&mut self) {
        let queued = std::mem::take(&mut *self.queue.locked());
        for (from, at, bytes) in queued.reads {
            for (frame, raw) in self.splitters[from as usize].push(&bytes, at) {
                self.recorder.record_at(at, self.place, Event::Frame(frame), Some(&raw));
            }
        }
    }
}

impl Drop for QueueRecorder<'_> {
    fn drop(&mut self) {
        self.catch_up();
        for (frame, raw) in self.splitters.iter_mut().flat_map(RawFrameSplitter::finish) {
            self.recorder.record_raw(self.place, frame, &raw);
        }
    }
}

/// One direction.
struct Pipe {
    from: Side,
    output: std::fs::File,
    queue: Arc<Mutex<Queue>>,
    injector: Option<Arc<Injector>>,
}

struct Injector {
    faults: Faults,
    /// The fault that awaits each request's response.
    struck: Mutex<HashMap<Id, (Effect, u64)>>,
    runtime: Handle,
}

impl Pipe {
    /// Queues first, so that a response is never recorded before its request.
    fn pass_on(&mut self, bytes: &[u8]) -> std::io::Result<()> {
        while self.queue.locked().bytes > MAX_QUEUED {
            std::thread::sleep(RECORD_EVERY);
        }
        let mut queue = self.queue.locked();
        queue.bytes += bytes.len();
        queue.reads.push((self.from, Instant::now(), bytes.to_vec()));
        drop(queue);
        self.output.write_all(bytes)
    }

    fn copy(mut self, mut input: impl Read) -> std::io::Result<()> {
        let mut buffer = vec![0; 64 << 10];
        let mut splitter = RawFrameSplitter::of_lines(self.from);
        while let read @ 1.. = input.read(&mut buffer)? {
            let Some(injector) = self.injector.clone() else {
                self.pass_on(&buffer[..read])?;
                continue;
            };
            for (frame, raw) in splitter.push(&buffer[..read], Instant::now()) {
                let message = frame.message().and_then(|message| Some((message, message.id.clone()?)));
                let mut struck = injector.struck.locked();
                let fault = match message {
                    Some((request, id)) if self.from == Side::Client => {
                        if let Some(fault) = injector.faults.strike(request) {
                            struck.insert(id, fault);
                        }
                        None
                    }
                    Some((response, id)) if response.kind == Kind::Response => struck.remove(&id),
                    _ => None,
                };
                drop(struck);
                let Some((effect, seed)) = fault else {
                    self.pass_on(&raw.bytes)?;
                    continue;
                };
                let _context = injector.runtime.enter();
                let mut pieces = effect.apply(&frame, raw.bytes, seed);
                while let Some(piece) = injector.runtime.block_on(pieces.next()) {
                    self.pass_on(&piece.map_err(std::io::Error::other)?)?;
                }
            }
        }
        for (_, unterminated) in splitter.finish() {
            self.pass_on(&unterminated.bytes)?;
        }
        Ok(())
    }

    fn spawn(self, input: impl Read + Send + 'static) -> oneshot::Receiver<()> {
        let (ended, end) = oneshot::channel();
        std::thread::spawn(move || {
            // A failure only means that one side has gone.
            self.copy(input).ok();
            ended.send(())
        });
        end
    }
}

pub async fn pass(server: &Supervisor, recorder: &Recorder, faults: Option<Faults>) -> Result<(), Error> {
    let mut launch = server.expanded.launch(&Default::default())?;
    launch.inherits_stderr = true;
    let (process, stdin, stdout) = Process::spawn(&launch)?;
    let pipes = platform::blocking_pipes(stdin, stdout);
    let [to_server, from_server, to_client] =
        pipes.map_err(|cause| Error::Usage(format!("cannot join the pipes: {cause}")))?;
    let injector = faults
        .map(|faults| Arc::new(Injector { faults, struck: Mutex::default(), runtime: Handle::current() }));
    let queue = Arc::<Mutex<Queue>>::default();
    let place = recorder.open_link(Transport::Stdio);
    let pipe = |from, output| Pipe { from, output, queue: queue.clone(), injector: injector.clone() };
    let client_ends = pipe(Side::Client, to_server).spawn(std::io::stdin());
    let server_ends = pipe(Side::Server, to_client).spawn(from_server);

    let splitters = [Side::Client, Side::Server].map(RawFrameSplitter::of_lines);
    let mut queue_recorder = QueueRecorder { queue: queue.clone(), recorder, place, splitters };
    let recording = async {
        loop {
            tokio::time::sleep(RECORD_EVERY).await;
            queue_recorder.catch_up();
        }
    };
    let mut has_client_left = false;
    let lingering = async {
        client_ends.await.ok();
        has_client_left = true;
        tokio::time::sleep(EXIT_PATIENCE).await;
    };
    tokio::select! {
        biased;
        () = lingering => {}
        _ = server_ends => {}
        never = recording => never,
    }
    drop(queue_recorder);
    if !has_client_left {
        recorder.record(place, Event::Down("the server exited".into()));
    }
    process.stop().await;
    Ok(())
}
