//! The harness as its users meet it, against servers and clients that are made for the purpose.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod bounds;
mod byte_faults;
mod clients;
mod everyday;
mod examples;
mod fuzzing;
mod gate_reach;
mod gating;
mod manual;
mod mocks;
mod naive_client;
mod overwriting;
mod peers;
mod probes;
mod published_tools;
mod recording;
mod secrets;
mod support;
mod targets;
mod toy;
mod verdicts;
mod wire_rules;
