//! A PCB design server for MCP that keeps every promise, unless a defect is switched on.
//!
//! [`serve`] runs it, [`bridge`] connects a stdio host to a running one, and [`InProcess`] calls its
//! tools with no transport at all.

mod access;
mod app;
pub mod bridge;
mod config;
mod defects;
mod files;
mod in_process;
mod lines;
mod mcp;
mod model;
mod oauth;
mod operator;
mod outcome;
mod platform;
mod port_file;
mod sample;
mod scratch;
mod server;
mod service;
mod sse;
mod store;
mod supplier;
mod tasks;
mod text;
mod tools;

pub use config::{Config, Error, Profile};
pub use defects::{Defect, UnknownDefect};
pub use in_process::InProcess;
pub use server::serve;
