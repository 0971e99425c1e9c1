//! The binary carries the shipped scenarios, so a new one has to rebuild it.

fn main() {
    println!("cargo::rerun-if-changed=scenarios");
}
