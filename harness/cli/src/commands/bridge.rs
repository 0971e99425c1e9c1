//! `mcprove bridge`.

use std::path::PathBuf;
use std::process::ExitCode;

use mcprove_reference::bridge;

#[derive(clap::Args)]
pub struct BridgeArgs {
    /// The file that `mcprove serve --port-file` writes; it need not exist yet
    #[arg(long, value_name = "FILE")]
    port_file: PathBuf,
    /// The actor's client key [default: the host's name]
    #[arg(long, value_name = "KEY")]
    client: Option<String>,
    /// The actor's instance id [default: MCPROVE_INSTANCE, else a hash of CLAUDE_CODE_SESSION_ID, else random]
    #[arg(long, value_name = "ID")]
    instance: Option<String>,
    /// Add this bridge to a host's MCP config, and exit
    #[arg(long, value_name = "FILE")]
    register: Option<PathBuf>,
    /// Remove the entry that --register wrote with the same flags, and exit
    #[arg(long, value_name = "FILE", conflicts_with = "register")]
    unregister: Option<PathBuf>,
    /// Switch defects on, listed with commas as in a port file; repeatable
    #[arg(long = "defect", value_name = "NAMES")]
    defects: Vec<String>,
}

pub fn run(args: BridgeArgs) -> anyhow::Result<ExitCode> {
    let mut config = bridge::BridgeConfig::new(args.port_file);
    config.client = args.client;
    config.instance = args.instance;
    let defects = args.defects.iter().flat_map(|names| names.split_terminator(','));
    config.defects = defects.map(str::parse).collect::<Result<_, _>>()?;
    if let Some(file) = args.register {
        let added = bridge::register(&file, &std::env::current_exe()?, &config)?;
        println!("{} {}", if added { "Registered in" } else { "Already registered in" }, file.display());
    } else if let Some(file) = args.unregister {
        let removed = bridge::unregister(&file, &std::env::current_exe()?, &config)?;
        println!(
            "{} {}",
            if removed { "Removed from" } else { "This exact entry is not in" },
            file.display()
        );
    } else {
        config.instance = config.instance.or_else(|| std::env::var("MCPROVE_INSTANCE").ok());
        tokio::runtime::Runtime::new()?.block_on(bridge::run(config))?;
    }
    Ok(ExitCode::SUCCESS)
}
