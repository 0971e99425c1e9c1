//! The harness as its users meet it, against servers and clients that are made for the purpose.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod bounds;
mod byte_faults;
mod clients;
#[path = "../common/mod.rs"]
mod common;
mod event_streams;
mod everyday;
mod examples;
mod fuzzing;
mod gate_reach;
mod gateways;
mod gating;
mod host_configs;
mod manual;
mod mocks;
mod naive_client;
mod naive_login;
mod oauth;
mod oauth_peers;
mod overwriting;
mod peers;
mod probes;
mod published_tools;
mod recording;
mod reported;
mod secrets;
mod support;
mod targets;
mod toy;
mod toy_gateway;
mod verdicts;
mod wire_rules;
