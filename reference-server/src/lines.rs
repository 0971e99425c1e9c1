//! JSON lines on stdin and stdout.

use std::io::{BufRead, Read, Write};

use tokio::sync::mpsc;

/// The most bytes in one message, on either transport.
pub(crate) const MESSAGE_LIMIT: usize = 4 << 20;

pub(crate) enum Line {
    Whole(Vec<u8>),
    /// The start of a line that passed the limit.
    TooLong(Vec<u8>),
}

/// The lines of stdin, read on a thread of their own so that a blocked read cannot hold up exit.
pub(crate) fn read_stdin() -> mpsc::Receiver<Line> {
    let (sender, receiver) = mpsc::channel(16);
    std::thread::spawn(move || {
        let mut input = std::io::stdin().lock();
        while let Some(line) = next_line(&mut input) {
            let blank = matches!(&line, Line::Whole(bytes) if bytes.trim_ascii().is_empty());
            if !blank && sender.blocking_send(line).is_err() {
                break;
            }
        }
    });
    receiver
}

fn next_line(input: &mut impl BufRead) -> Option<Line> {
    let mut bytes = Vec::new();
    let mut limited = input.by_ref().take(MESSAGE_LIMIT as u64 + 1);
    limited.read_until(b'\n', &mut bytes).ok().filter(|&read| read > 0)?;
    if bytes.len() <= MESSAGE_LIMIT || bytes.ends_with(b"\n") {
        return Some(Line::Whole(bytes));
    }
    input.skip_until(b'\n').ok()?;
    Some(Line::TooLong(bytes))
}

/// Writes each text as a line of stdout. The task ends once every sender is gone and all is written.
pub(crate) fn write_stdout() -> (mpsc::Sender<String>, tokio::task::JoinHandle<()>) {
    let (sender, mut receiver) = mpsc::channel::<String>(64);
    let writer = tokio::task::spawn_blocking(move || {
        while let Some(mut line) = receiver.blocking_recv() {
            line.push('\n');
            if std::io::stdout().write_all(line.as_bytes()).is_err() {
                break;
            }
        }
    });
    (sender, writer)
}
