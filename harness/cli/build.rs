//! Finds the scenarios that the binary carries, and sets the size of its stack on Windows.

use std::env;
use std::path::Path;

/// As on Linux and macOS. Windows gives 1 MiB, which deep schemas and replies would overflow.
const STACK_BYTES: u32 = 8 << 20;

fn main() {
    // The link puts the folder into the published crate. Git for Windows checks a link out as a text file.
    let scenarios = if Path::new("scenarios").is_dir() { "scenarios" } else { "../../scenarios" };
    println!("cargo::rustc-env=MCPROVE_SCENARIOS={scenarios}");
    println!("cargo::rerun-if-changed={scenarios}");

    let target = env::var("TARGET").unwrap_or_default();
    if target.ends_with("windows-msvc") {
        println!("cargo::rustc-link-arg-bins=/STACK:{STACK_BYTES}");
    } else if target.ends_with("windows-gnu") {
        println!("cargo::rustc-link-arg-bins=-Wl,--stack,{STACK_BYTES}");
    }
}
