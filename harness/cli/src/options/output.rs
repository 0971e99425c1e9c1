//! Where a report goes.

use std::{
    io::{IsTerminal, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Context;
use mcprove_harness::{
    Report, files,
    report::{baseline::Baseline, findings, github, junit, sarif, terminal},
    transcript::Secrets,
};

use crate::runtime;

#[derive(clap::Args)]
#[command(next_help_heading = "Reports")]
pub struct OutputArgs {
    /// Write the report as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write the report as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write the report as SARIF
    #[arg(long, value_name = "FILE")]
    sarif: Option<PathBuf>,
    /// Print GitHub annotations, and add to the job summary
    #[arg(long)]
    github: bool,
    /// Where each finding is saved as a scenario [default: findings]
    #[arg(long, value_name = "DIR")]
    pub findings: Option<PathBuf>,
    /// Known failures: they pass, and one that has been fixed fails
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// Write today's failures to the baseline
    #[arg(long)]
    pub update_baseline: bool,
    /// A broken SHOULD fails the run too
    #[arg(long)]
    pub strict: bool,
    /// Also list what passed and was skipped, and show whole frames
    #[arg(short, long)]
    verbose: bool,
}

impl OutputArgs {
    pub fn findings_folder(&self) -> &Path {
        self.findings.as_deref().unwrap_or(Path::new("findings"))
    }

    /// Read before the run, so that a bad file costs no run.
    pub fn read_baseline(&self) -> anyhow::Result<Option<Baseline>> {
        Ok(match &self.baseline {
            None if self.update_baseline => anyhow::bail!("--update-baseline needs --baseline FILE"),
            None => None,
            Some(path) if self.update_baseline && !path.exists() => Some(Baseline::default()),
            Some(path) => Some(Baseline::read(path)?),
        })
    }

    pub fn write(
        &self,
        mut report: Report,
        baseline: Option<Baseline>,
        secrets: &Secrets,
    ) -> anyhow::Result<ExitCode> {
        report.set_strict(self.strict);
        if let Some((mut baseline, path)) = baseline.zip(self.baseline.as_ref()) {
            if self.update_baseline {
                baseline.update(&report);
                baseline.write(path)?;
            }
            baseline.apply(&mut report);
        }
        // A folder that nobody asked for must not cost the verdict.
        let saved = findings::save(&mut report, self.findings_folder(), secrets).or_else(|error| match self
            .findings
        {
            Some(_) => Err(error),
            None => Ok(eprintln!("warning: the findings were not saved: {error}")),
        });
        let colour = std::io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        runtime::print(&terminal::render(&report, terminal::Style { colour, verbose: self.verbose }));
        self.write_files(&report)?;
        saved?;
        Ok(report.exit_status().into())
    }

    fn write_files(&self, report: &Report) -> anyhow::Result<()> {
        if let Some(path) = &self.json {
            files::write(path, &files::pretty_json(report))?;
        }
        if let Some(path) = &self.junit {
            files::write(path, &junit::render(report)?)?;
        }
        if let Some(path) = &self.sarif {
            files::write(path, &files::pretty_json(&sarif::render(report)))?;
        }
        if self.github {
            runtime::print(&github::annotations(report));
            if let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY") {
                let file = std::fs::File::options().create(true).append(true).open(path);
                file.and_then(|mut file| file.write_all(github::summary(report).as_bytes()))
                    .context("the job summary")?;
            }
        }
        Ok(())
    }
}
