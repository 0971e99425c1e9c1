//! Regular expressions that are part of the program.

use std::fmt::Debug;
use std::str::FromStr;

/// Compiles a pattern from our own source. One that does not compile must fail the tests, and not quietly match nothing.
#[expect(clippy::expect_used, reason = "no peer or file can reach it")]
pub fn constant<T: FromStr<Err: Debug>>(pattern: &'static str) -> T {
    pattern.parse().expect("a constant pattern compiles")
}
