//! The reference server under load, and on a large board. It exits with 1 if a target is missed.
//!
//! `cargo bench -p mcprove-benches --bench server [-- reads|load|placement]`, on Linux with KiCad's demos.

mod child;
mod client;
mod echo;
mod load;
mod placement;

use std::process::ExitCode;

#[tokio::main]
async fn main() -> anyhow::Result<ExitCode> {
    let part = std::env::args().nth(1).filter(|argument| argument != "--bench");
    if part.as_deref().is_some_and(child::is_role) {
        return child::serve(&part.unwrap_or_default()).await.map(|()| ExitCode::SUCCESS);
    }
    let wanted = |name: &str| part.as_deref().is_none_or(|part| part == name);
    let met = [
        !wanted("reads") || load::small_reads().await?,
        !wanted("load") || load::mixed().await?,
        !wanted("placement") || placement::on_video()?,
    ];
    Ok(if met.contains(&false) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// Prints a line about a target, and passes on whether it was met.
fn judge(is_met: bool, line: String) -> bool {
    println!("{:6} {line}", if is_met { "met" } else { "MISSED" });
    is_met
}
