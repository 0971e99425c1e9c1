//! The reference server as a process. What a scenario can say is in `scenarios/` instead.
#![cfg(unix)]
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod audit;
mod browser;
mod correct;
#[path = "../harness/defect_rules.rs"]
mod defect_rules;
mod defects;
mod durability;
mod export;
mod judging;
mod limits;
mod outside;
mod page;
mod page_races;
mod process;
mod report_page;
mod steps;
mod strangers;
mod support;
mod viewer;
mod wire;
