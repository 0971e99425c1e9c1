//! The reference server as a process. What a scenario can say is in `scenarios/` instead.
#![cfg(unix)]
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod audit;
mod browser;
#[path = "../common/mod.rs"]
mod common;
mod correct;
mod defects;
mod durability;
mod export;
mod judging;
mod limits;
mod live_page;
mod other_servers;
mod outside;
mod page;
mod page_races;
mod process;
mod report_page;
mod steps;
mod support;
mod viewer;
mod wire;
