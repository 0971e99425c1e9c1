//! The wire rules, one file for each part of the specification.
//!
//! A wire rule is a pure function that the monitor shows every frame, in every command. What it says, its level and
//! where it holds are in [`crate::catalogue`].

use crate::catalogue::RuleId;
use crate::monitor::WireRule;

/// A pass if the condition holds, else a violation with what was expected and found.
macro_rules! judge {
    ($holds:expr, $expected:expr, $($actual:tt)+) => {
        Some(if $holds { Ok(()) } else { Err($crate::violation::Violation::new($expected, format!($($actual)+))) })
    };
}

pub mod base;
pub mod clients;
pub mod features;
pub mod forms;
pub mod hosts;
pub mod patterns;
pub mod transports;

pub fn wire_rules() -> Vec<WireRule> {
    let parts =
        [base::RULES, transports::RULES, patterns::RULES, features::RULES, &[hosts::RULES, clients::RULES]];
    parts.concat().concat()
}

/// The rules that hold whatever was sent. For the others, nonsense excuses too much.
pub fn unconditional_wire_rules() -> Vec<WireRule> {
    const IDS: [RuleId; 7] = [
        RuleId::StdioStdoutClean,
        RuleId::StdioFraming,
        RuleId::JsonrpcEnvelope,
        RuleId::JsonrpcUtf8,
        RuleId::JsonrpcErrorShape,
        RuleId::JsonrpcResponseResultXorError,
        RuleId::FramingEventComplete,
    ];
    wire_rules().into_iter().filter(|rule| IDS.contains(&rule.id)).collect()
}
