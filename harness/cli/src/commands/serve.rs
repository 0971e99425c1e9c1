//! `mcprove serve`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use mcprove_reference::{Config, Defect};

#[derive(clap::Args)]
pub struct ServeArgs {
    /// Serve Streamable HTTP at 127.0.0.1:PORT/mcp instead of stdio; 0 picks a free port
    #[arg(long)]
    port: Option<u16>,
    /// Serve the operator's API and page on this port [default: beside /mcp, and none on stdio]
    #[arg(long, value_name = "PORT")]
    operator_port: Option<u16>,
    /// Answer as plain JSON with no sessions, instead of SSE with sessions
    #[arg(long, requires = "port")]
    plain_json: bool,
    /// Write the server's URLs and tokens to this JSON file once it is ready
    #[arg(long, value_name = "FILE")]
    port_file: Option<PathBuf>,
    /// Require the bearer token in this file (mode 0600) of HTTP clients
    #[arg(long, value_name = "FILE", requires = "port")]
    token_file: Option<PathBuf>,
    /// Require OAuth tokens of the authorization server at this URL, such as '${issuer}' under `mcprove check`
    #[arg(long, value_name = "URL", requires = "port", conflicts_with = "token_file")]
    issuer: Option<String>,
    /// Keep the database in this folder [default: in memory, with a sample design]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Set up for tests in this folder: a database, the sample design, a board, notes and a local supplier
    #[arg(long, value_name = "DIR", conflicts_with = "data")]
    scratch: Option<PathBuf>,
    /// Add boards/large.kicad_pcb to that set-up, which is slow to route and too large for one result
    #[arg(long, requires = "scratch")]
    large_board: bool,
    /// Whether actors may write from the start [default: off with --data, else on]
    #[arg(long)]
    writes: Option<Switch>,
    /// The only folder that boards may be imported from
    #[arg(long, value_name = "DIR")]
    boards: Option<PathBuf>,
    /// A folder of Markdown notes for the knowledge tools
    #[arg(long, value_name = "DIR")]
    notes: Option<PathBuf>,
    /// Offer the supplier tools, on the API at this URL
    #[arg(long, value_name = "URL")]
    supplier: Option<String>,
    /// A file (mode 0600) with the supplier's key, read if MCPROVE_SUPPLIER_KEY is not set
    #[arg(long, value_name = "FILE")]
    supplier_key_file: Option<PathBuf>,
    /// Load the part library this late, to show a client the not_ready state; there is then no sample design
    #[arg(long, value_name = "SECONDS", default_value_t = 0)]
    library_delay: u32,
    /// Which tools, resources and prompts to offer
    #[arg(long, default_value = "design")]
    profile: Profile,
    /// Switch a defect on; repeatable
    #[arg(long = "defect", value_name = "NAME")]
    defects: Vec<Defect>,
    /// Print the defects, one a line, and exit
    #[arg(long)]
    list_defects: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Switch {
    On,
    Off,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Profile {
    /// Those for board design
    Design,
    /// Also the fixtures that the official conformance suite expects
    Conformance,
}

impl From<ServeArgs> for Config {
    fn from(args: ServeArgs) -> Self {
        let mut config = Self::default();
        config.port = args.port;
        config.operator_port = args.operator_port;
        config.plain_json = args.plain_json;
        config.port_file = args.port_file;
        config.token_file = args.token_file;
        config.issuer = args.issuer;
        config.data = args.data;
        config.scratch = args.scratch;
        config.large_board = args.large_board;
        config.writes = args.writes.map(|switch| switch == Switch::On);
        config.boards = args.boards;
        config.notes = args.notes;
        config.supplier = args.supplier;
        config.supplier_key_file = args.supplier_key_file;
        config.library_delay = Duration::from_secs(args.library_delay.into());
        config.profile = match args.profile {
            Profile::Design => mcprove_reference::Profile::Design,
            Profile::Conformance => mcprove_reference::Profile::Conformance,
        };
        config.defects = args.defects;
        config
    }
}

pub fn run(args: ServeArgs) -> anyhow::Result<ExitCode> {
    if args.list_defects {
        let lines = Defect::ALL.iter().map(|defect| format!("{:28}{}\n", defect.name(), defect.summary()));
        print!("{}", lines.collect::<String>());
        return Ok(ExitCode::SUCCESS);
    }
    let runtime = tokio::runtime::Runtime::new()?;
    let served = runtime.block_on(mcprove_reference::serve(args.into()));
    // The server has drained what it could; a write to a stdout that nobody reads must not hold up exit.
    runtime.shutdown_background();
    served?;
    Ok(ExitCode::SUCCESS)
}
