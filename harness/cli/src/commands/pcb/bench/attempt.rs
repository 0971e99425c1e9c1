//! One router on one board, as a row of the results.

use serde::{Deserialize, Serialize};

use super::process::Cost;

/// What one router made of one board.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Attempt {
    pub board: String,
    pub router: String,
    pub connections: usize,
    pub open: usize,
    /// The errors that the stripped board did not have.
    pub new_errors: Vec<String>,
    /// Whether it is complete and has no new error.
    pub clean: bool,
    pub vias: usize,
    pub length_mm: f64,
    pub exit_status: Option<i32>,
    /// Why there is no board to grade.
    pub failure: Option<String>,
    #[serde(flatten)]
    pub cost: Cost,
    /// A PNG, if a page was asked for.
    #[serde(skip)]
    pub picture: Vec<u8>,
}

impl Attempt {
    pub const COLUMNS: [&str; 11] = [
        "Board",
        "Router",
        "Connections",
        "Open",
        "New errors",
        "Vias",
        "mm",
        "CPU s",
        "Wall s",
        "Peak MB",
        "Result",
    ];

    /// Whether the router reported success for a board that is not clean.
    pub fn claims_too_much(&self) -> bool {
        self.exit_status == Some(0) && !self.clean
    }

    pub fn cells(&self) -> Vec<String> {
        let result = match &self.failure {
            Some(failure) => failure,
            None if self.clean => "clean",
            None if self.open == 0 => "complete, with errors",
            None => "incomplete",
        };
        let mut cells = vec![self.board.clone(), self.router.clone()];
        cells.extend(
            [self.connections, self.open, self.new_errors.len(), self.vias].map(|count| count.to_string()),
        );
        cells.push(format!("{:.0}", self.length_mm));
        cells.extend([self.cost.cpu_seconds, self.cost.wall_seconds].map(|seconds| format!("{seconds:.2}")));
        cells.extend([format!("{:.0}", self.cost.peak_megabytes), result.to_owned()]);
        cells
    }
}
