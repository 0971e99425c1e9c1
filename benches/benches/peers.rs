//! `check`, `fuzz` and `proxy` on the official `everything` server, each beside what it is measured against.
//! It needs `../shared/peers`, and exits with 1 if a target is missed. An argument picks one of the three.
//!
//! `cargo build --release && cargo bench -p mcprove-benches --bench peers`

use std::{
    collections::HashSet,
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    path::{Path, PathBuf},
    process::{Command, ExitCode, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use mcprove_benches::{median, megabytes};
use serde_json::{Value, json};

const RUNS: usize = 7;
const REVISION: &str = "2025-11-25";

struct Bench {
    mcprove: PathBuf,
    peer: PathBuf,
    scratch: tempfile::TempDir,
}

/// Seconds and peak megabytes.
fn measure(command: &mut Command) -> Result<(f64, f64)> {
    let start = Instant::now();
    let mut peak = 0.0;
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    while child.try_wait()?.is_none() {
        peak = megabytes(child.id(), "VmHWM").unwrap_or(peak);
        std::thread::sleep(Duration::from_millis(4));
    }
    Ok((start.elapsed().as_secs_f64(), peak))
}

fn call(id: usize) -> String {
    let params = json!({ "name": "get-sum", "arguments": { "a": id, "b": 0.5 } });
    json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params }).to_string() + "\n"
}

/// Calls a second, from a ready-made pipe or one at a time, and the peak megabytes of `command`.
fn call_rate(command: &mut Command, calls: usize, is_pipelined: bool) -> Result<(f64, f64)> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let (mut input, output) = child.stdin.take().zip(child.stdout.take()).context("pipes")?;
    let mut replies =
        BufReader::new(output).lines().map_while(Result::ok).filter(|line| line.contains("\"result\""));
    let offer = json!({ "protocolVersion": REVISION, "capabilities": {}, "clientInfo": { "name": "bench", "version": "1" } });
    writeln!(
        input,
        "{}",
        json!({ "jsonrpc": "2.0", "id": "open", "method": "initialize", "params": offer })
    )?;
    replies.next().context("no handshake")?;
    writeln!(input, "{}", json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }))?;
    let (requests, start): (Vec<String>, _) = ((0..calls).map(call).collect(), Instant::now());
    let answered = std::thread::scope(|scope| match is_pipelined {
        true => {
            scope.spawn(|| input.write_all(requests.concat().as_bytes()));
            replies.by_ref().take(calls).count()
        }
        false => requests
            .iter()
            .map_while(|request| input.write_all(request.as_bytes()).ok().and(replies.next()))
            .count(),
    });
    let measured =
        (calls as f64 / start.elapsed().as_secs_f64(), megabytes(child.id(), "VmHWM").unwrap_or_default());
    drop(input);
    child.wait()?;
    ensure!(answered == calls, "only {answered} of {calls} calls were answered");
    Ok(measured)
}

impl Bench {
    fn command(&self, program: &Path, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command.args(arguments.split(' ')).current_dir(&self.scratch);
        command
    }

    fn on_stdio(&self, arguments: &str) -> Command {
        let mut command = self.command(&self.mcprove, arguments);
        command.arg("--").arg(&self.peer).arg("everything");
        command
    }

    fn report(&self) -> Result<Value> {
        Ok(serde_json::from_slice(&std::fs::read(self.scratch.path().join("report.json"))?)?)
    }

    fn check(&self) -> Result<bool> {
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let mut server = self
            .command(&self.peer, &format!("everything {port}"))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        while TcpStream::connect(("127.0.0.1", port)).is_err() && server.try_wait()?.is_none() {
            std::thread::sleep(Duration::from_millis(20));
        }
        let url = format!("--url http://127.0.0.1:{port}/mcp");
        let ours = format!("check {url} --revision {REVISION} --json report.json");
        let theirs = format!("official-suite server {url} --requirements {REVISION} -o official");
        let run = |_| {
            Ok([
                measure(&mut self.command(&self.peer, &theirs))?,
                measure(&mut self.command(&self.mcprove, &ours))?,
            ])
        };
        let runs: Result<Vec<_>> = (0..RUNS).map(run).collect();
        server.kill().and(server.wait())?;
        let runs = runs?;
        let report = self.report()?;
        let [theirs, ours] = [0, 1].map(|at| median(runs.iter().map(|run| run[at].0).collect()));
        let [their_memory, our_memory] = [0, 1].map(|at| median(runs.iter().map(|run| run[at].1).collect()));
        let results = report["results"].as_array().into_iter().flatten();
        let decided: HashSet<_> = results
            .filter(|result| result["outcome"] == "pass" || result["outcome"] == "fail")
            .map(|result| &result["id"])
            .collect();
        let ratio = theirs / ours;
        println!("check: {} rules in {ours:.3} s, {our_memory:.0} MB", decided.len());
        println!("official suite: {theirs:.3} s, {their_memory:.0} MB; {ratio:.1} times as long");
        Ok(decided.len() >= 112 && ratio >= 8.0 && our_memory < 30.0)
    }

    /// Calls a second, and peak megabytes.
    fn fuzz_rate(&self, flags: &str) -> Result<(f64, f64)> {
        let (_, peak) =
            measure(&mut self.on_stdio(&format!(
                "fuzz --tool get-sum --only arguments --seed 1 --json report.json {flags}"
            )))?;
        let stats = &self.report()?["stats"];
        Ok((
            stats["calls"]
                .as_f64()
                .zip(stats["seconds"].as_f64())
                .map(|(calls, seconds)| calls / seconds)
                .context("stats")?,
            peak,
        ))
    }

    fn fuzz(&self) -> Result<bool> {
        let run = |_| {
            Ok((
                call_rate(&mut self.command(&self.peer, "everything"), 30_000, true)?.0,
                self.fuzz_rate("--cases 30000")?,
            ))
        };
        let runs: Vec<_> = (0..RUNS).map(run).collect::<Result<_>>()?;
        let share = median(runs.iter().map(|(direct, (rate, _))| rate / direct).collect());
        let direct = median(runs.iter().map(|(direct, _)| *direct).collect());
        let short = runs[0].1.1;
        let (_, long) = self.fuzz_rate("--cases 1000000")?;
        self.fuzz_rate("--cases 200000 --transcript frames.jsonl")?;
        let frames = std::fs::read_to_string(self.scratch.path().join("frames.jsonl"))?;
        let inputs: Vec<&str> = frames
            .lines()
            .filter(|line| line.contains("tools/call"))
            .filter_map(|line| line.split("arguments").nth(1))
            .collect();
        let distinct = inputs.iter().collect::<HashSet<_>>().len() as f64 / inputs.len() as f64;
        println!(
            "fuzz: {:.0}% of the {direct:.0} calls a second of a ready-made pipe; {:.1}% distinct",
            share * 100.0,
            distinct * 100.0
        );
        println!("fuzz: {short:.1} MB over 30,000 calls, {long:.1} MB over a million");
        Ok(share >= 0.8 && distinct > 0.9 && long < short * 1.2)
    }

    fn proxy(&self) -> Result<bool> {
        let proxied = |calls, is_pipelined| {
            call_rate(&mut self.on_stdio("proxy --record recording.jsonl"), calls, is_pipelined)
        };
        let mut is_met = true;
        for (manner, calls, is_pipelined) in [("pipelined", 20_000, true), ("one at a time", 5_000, false)] {
            let run = |_| {
                // Two `cat`s show what any program between the two must cost.
                let mut relayed = Command::new("sh");
                relayed.args(["-c", r#"cat | "$0" everything | cat"#]).arg(&self.peer);
                Ok([
                    call_rate(&mut self.command(&self.peer, "everything"), calls, is_pipelined)?.0,
                    proxied(calls, is_pipelined)?.0,
                    call_rate(&mut relayed, calls, is_pipelined)?.0,
                ])
            };
            let runs: Vec<_> = (0..RUNS).map(run).collect::<Result<_>>()?;
            let [share, floor] = [1, 2].map(|at| median(runs.iter().map(|run| run[at] / run[0]).collect()));
            let direct = median(runs.iter().map(|run| run[0]).collect());
            println!(
                "proxy, {manner}: {:.0}% of the direct {direct:.0} calls a second; cat keeps {:.0}%",
                share * 100.0,
                floor * 100.0
            );
            is_met &= share >= 0.8;
        }
        let short = proxied(50_000, true)?.1;
        let long = proxied(300_000, true)?.1;
        println!("proxy: {short:.1} MB over 50,000 calls, {long:.1} MB over 300,000");
        Ok(is_met && long < short * 1.5)
    }
}

fn main() -> Result<ExitCode> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let mcprove =
        root.join("target/release/mcprove").canonicalize().context("run `cargo build --release` first")?;
    let bench = Bench {
        mcprove,
        peer: root.join("../shared/peers/peer").canonicalize()?,
        scratch: tempfile::tempdir()?,
    };
    let only = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    let mut is_met = true;
    for (name, part) in
        [("check", Bench::check as fn(&Bench) -> _), ("fuzz", Bench::fuzz), ("proxy", Bench::proxy)]
    {
        if only.as_ref().is_none_or(|only| only == name) {
            is_met &= part(&bench)?;
        }
    }
    Ok(if is_met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
