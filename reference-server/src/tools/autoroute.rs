//! The autorouter: the one tool that computes for long.

use std::time::Duration;

use mcprove_pcb::route::{self, Ending, Options, Phase, Progress, Routed};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Semaphore;

use super::control::stopped;
use super::tool::{Call, Tier, Tool};
use super::{geometry, views};
use crate::model::Plan;
use crate::outcome::{Code, Problems, Result};
use crate::text::count;

const DEFAULT_SECONDS: u64 = 30;
/// A run holds a grid of the whole board, so their number is limited.
static RUNS: Semaphore = Semaphore::const_new(8);

pub(super) fn tools() -> Vec<Tool> {
    vec![Tool::plans("pcb_autoroute", Tier::Adds, autoroute).on_design().about(
        "Route automatically",
        "Routes open connections without breaking a rule or moving what is there, and pours the zones again. Place the parts first. When its time is up it applies the best result so far and lists what is still open; a cancelled call changes nothing.",
    )]
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Autoroute {
    /// Only these nets; all by default
    #[schemars(length(min = 1, max = 5_000))]
    nets: Option<Vec<String>>,
    /// The most time to take; 30 by default
    #[schemars(range(min = 1, max = 240))]
    time_seconds: Option<u64>,
    /// Another seed gives another layout
    seed: Option<u32>,
}

fn autoroute(call: &Call<'_>, input: Autoroute) -> Result<Plan> {
    let design = call.design()?;
    let board = design.document.board();
    let mut problems = Problems::default();
    let known = board.nets();
    let nets = input.nets.unwrap_or_default();
    for name in &nets {
        problems.take(geometry::net(&known, name));
    }
    problems.require(!board.outline().is_empty(), "the board needs an outline; see pcb_set_board_outline");
    problems.finish()?;
    let busy = |_| Code::RateLimit.because("8 boards are being routed already. Try again soon.");
    let _run = RUNS.try_acquire().map_err(busy)?;
    let options = Options {
        nets: &nets,
        time: Duration::from_secs(input.time_seconds.unwrap_or(DEFAULT_SECONDS)),
        seed: input.seed.unwrap_or_default().into(),
        cancel: Some(call.control.stop_flag()),
        progress: Some(&|progress| call.control.report(status(progress))),
    };
    let Routed { edit, connections, open, vias, length, ending, .. } = route::autoroute(board, &options)?;
    let routed = connections.saturating_sub(open.len());
    let still_open = views::some_violations(board, &open);
    let advice = match ending {
        Ending::Cancelled => return Err(stopped()),
        Ending::OutOfTime => "The time ran out; give it more.",
        Ending::Finished => "See that their parts are inside the outline and have room between them.",
    };
    if connections == 0 {
        return Err(Code::Conflict.because("There is no open connection to route."));
    }
    let left = format!("{} could not be routed. {advice}", count(open.len(), "connection"));
    if routed == 0 {
        return Err(Code::Conflict.because(left).with(still_open));
    }
    let plan = Plan::edit(format!("Route {routed} of {}", count(connections, "open connection")), edit);
    let length_mm = (length / 1e4).round() / 100.0;
    let data = json!({ "routed": routed, "open": still_open, "vias": vias, "lengthMm": length_mm, "ending": ending });
    Ok(Plan { warnings: Vec::from_iter((!open.is_empty()).then_some(left)), ..plan.with_data(data) })
}

fn status(Progress { phase, routed, connections, .. }: Progress) -> String {
    let doing = match phase {
        Phase::Improving => "Improving",
        Phase::Pouring => "Pouring zones",
        _ => "Routing",
    };
    format!("{doing}: {routed} of {connections} connections")
}
