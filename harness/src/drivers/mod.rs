//! One module for each command. A driver makes traffic or steps, and decides nothing about whether a server lives.

mod case_filter;
mod plain_replies;

pub mod bench;
pub mod check;
pub mod client;
pub mod fuzz;
pub mod gate;
pub mod gateway;
pub mod proxy;
pub mod replay;
pub mod run;
pub mod snapshot;
pub mod tools;
pub mod verify;
