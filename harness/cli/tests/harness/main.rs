//! The harness as its users meet it, against servers and clients that are made for the purpose.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod clients;
mod examples;
mod fuzzing;
mod gating;
mod manual;
mod mocks;
mod naive_client;
mod peers;
mod probes;
mod recording;
mod support;
mod targets;
mod toy;
mod wire_rules;
