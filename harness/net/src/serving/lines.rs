//! Serving the stdio framing, on this process's own pipes or on a socket that `mcprove relay` joins to a client's.

use std::sync::Arc;

use futures_util::StreamExt;
use mcprove_core::transcript::{Event, Place};
use mcprove_core::wire::{Side, Transport};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::Mutex;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::host::Host;
use super::responder::{ClientRequest, Cut};
use super::splitter::RawFrameSplitter;

/// The line by which the relay tells an orderly end of its input from being killed.
const INPUT_CLOSED: &[u8] = b"\0closed\n";

pub async fn serve(
    host: Arc<Host>,
    mut input: impl AsyncRead + Unpin,
    output: impl AsyncWrite + Unpin + Send + 'static,
) {
    let place = host.recorder.open_link(Transport::Stdio);
    let output = Arc::new(Mutex::new((output, RawFrameSplitter::of_lines(Side::Server))));
    let mut splitter = RawFrameSplitter::of_lines(Side::Client);
    let mut buffer = vec![0; 64 << 10];
    let mut answers = JoinSet::new();
    loop {
        let read = tokio::select! {
            biased;
            Some(answered) = answers.join_next() => match answered {
                Ok(Ok(())) => continue,
                _ => {
                    host.recorder.record(place, Event::Down("the server exited".into()));
                    return;
                }
            },
            read = input.read(&mut buffer) => read.unwrap_or(0),
        };
        let mut is_over = read == 0;
        for (frame, raw) in splitter.push(&buffer[..read], Instant::now()) {
            if raw.bytes == INPUT_CLOSED {
                host.responder.input_closed();
                is_over = true;
            } else {
                host.note_activity(1);
                host.recorder.record_raw(place, frame.clone(), &raw);
                let asked = ClientRequest { link: place.link, head: None, frame: Some(frame) };
                answers.spawn(answer(host.clone(), place, asked, output.clone()));
            }
        }
        if is_over {
            host.responder.link_ended(place.link);
            // A client may close its output and still read the answers.
            let grace = std::time::Duration::from_secs(1);
            tokio::time::timeout(grace, async { while answers.join_next().await.is_some() {} }).await.ok();
            return;
        }
    }
}

async fn answer(
    host: Arc<Host>,
    place: Place,
    asked: ClientRequest,
    output: Arc<Mutex<(impl AsyncWrite + Unpin, RawFrameSplitter)>>,
) -> Result<(), Cut> {
    let mut body = host.responder.clone().respond(asked).await?.body;
    let mut held = None;
    while let Some(piece) = body.next().await.transpose()? {
        let mut turn = match held.take() {
            Some(turn) => turn,
            None => output.lock().await,
        };
        let (writer, splitter) = &mut *turn;
        for (frame, raw) in splitter.push(&piece, Instant::now()) {
            host.recorder.record_raw(place, frame, &raw);
        }
        host.note_activity(0);
        writer.write_all(&piece).await.and(writer.flush().await).map_err(|_| Cut)?;
        // No other answer may come between the pieces of one line.
        if !piece.ends_with(b"\n") {
            held = Some(turn);
        }
    }
    Ok(())
}

/// Joins this process's stdin and stdout to a port, until the other end closes. It first prints `stderr`, which
/// blocks, as it would block a server, if the client does not read it.
pub fn relay(port: u16, stderr: &[u8]) -> std::io::Result<()> {
    use std::io::{Read, Write};
    let mut socket = std::net::TcpStream::connect((std::net::Ipv4Addr::LOCALHOST, port))?;
    socket.set_nodelay(true)?;
    let mut outward = socket.try_clone()?;
    std::thread::spawn(move || std::io::copy(&mut std::io::stdin().lock().chain(INPUT_CLOSED), &mut outward));
    std::io::stderr().write_all(stderr).ok();
    let mut stdout = std::io::stdout().lock();
    let mut buffer = vec![0; 64 << 10];
    while let Ok(read @ 1..) = socket.read(&mut buffer) {
        stdout.write_all(&buffer[..read]).and(stdout.flush())?;
    }
    Ok(())
}
