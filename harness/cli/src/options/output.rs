//! Where a report goes.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::rc::Rc;

use anyhow::Context;
use mcprove_core::error::Error;
use mcprove_core::files;
use mcprove_core::report::baseline::Baseline;
use mcprove_core::report::{FailOn, MinTools, Report, findings, github, html, junit, sarif, terminal};
use mcprove_core::transcript::file::Writer;
use mcprove_harness::drivers::gate::config::Config;
use mcprove_harness::drivers::gate::init::CONFIG;
use mcprove_net::settings::Settings;

use super::overwriting::OutputFile;
use super::{SettingsArgs, overwriting};
use crate::runtime;

#[derive(Clone, clap::Args)]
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
    /// Write one page with the findings, a timeline and the frames
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Print GitHub annotations, and add to the job summary
    #[arg(long)]
    github: bool,
    /// Where each finding is saved as a scenario [default: findings]
    #[arg(long, value_name = "DIR")]
    findings: Option<PathBuf>,
    /// Known failures: they pass, and one that has been fixed fails
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// Write today's failures to the baseline
    #[arg(long)]
    update_baseline: bool,
    /// What fails the run: what users can meet, or every broken MUST [default: error]
    #[arg(long, value_name = "error|must", value_parser = fail_on)]
    fail_on: Option<FailOn>,
    /// Fail unless this many tools succeed, such as 9 or 80%
    #[arg(long, value_name = "N")]
    min_tools: Option<MinTools>,
    /// Every broken MUST and SHOULD fails the run
    #[arg(long)]
    strict: bool,
    /// Also list what passed and was skipped, and show whole frames
    #[arg(short, long)]
    verbose: bool,
    #[arg(skip)]
    pub prints_to_stderr: bool,
    /// The configuration of the gate that is run, if one is.
    #[arg(skip)]
    pub gate_file: Option<PathBuf>,
    /// Gives the arguments that name a target, for a `replay:` line.
    #[arg(skip)]
    replay_words: Option<ReplayWords>,
}

type ReplayWords = Rc<dyn Fn(&str) -> String>;

pub fn fail_on(text: &str) -> Result<FailOn, &'static str> {
    serde_json::from_value(text.into()).map_err(|_| "write error or must")
}

#[derive(Clone, Copy)]
enum ReportFormat {
    Json,
    Junit,
    Sarif,
    Html,
}

impl ReportFormat {
    fn flag(self) -> &'static str {
        ["--json", "--junit", "--sarif", "--html"][self as usize]
    }
}

impl OutputArgs {
    fn render(
        &self,
        format: ReportFormat,
        report: &Report,
        transcript: Option<&Writer>,
    ) -> anyhow::Result<String> {
        let gate_file = files::portable_path(self.gate_file.as_deref().unwrap_or(Path::new(CONFIG)));
        Ok(match format {
            ReportFormat::Json => files::pretty_json(report),
            ReportFormat::Junit => junit::render(report)?,
            ReportFormat::Sarif => files::pretty_json(&sarif::render(report, &gate_file)),
            ReportFormat::Html => {
                html::render(report, &transcript.map(Writer::take_tail).unwrap_or_default())
            }
        })
    }

    pub fn replaying_on(&self, words_for: impl Fn(&str) -> String + 'static) -> Self {
        Self { replay_words: Some(Rc::new(words_for)), ..self.clone() }
    }

    /// Takes on what a gate's configuration says fails a run, unless a flag says otherwise.
    pub fn adopt_policy(&mut self, config: &Config) {
        self.strict |= config.strict;
        self.fail_on.get_or_insert(config.fail_on);
    }

    pub fn findings_folder(&self) -> &Path {
        self.findings.as_deref().unwrap_or(Path::new("findings"))
    }

    pub fn names_a_file(&self) -> bool {
        self.reports().next().is_some()
    }

    fn reports(&self) -> impl Iterator<Item = (ReportFormat, &Path)> {
        use ReportFormat::{Html, Json, Junit, Sarif};
        let all = [(Json, &self.json), (Junit, &self.junit), (Sarif, &self.sarif), (Html, &self.html)];
        all.into_iter().filter_map(|(format, path)| Some((format, path.as_deref()?)))
    }

    /// Runs a command so that it overwrites none of its inputs, and leaves no older run's report behind.
    pub fn guard(
        &self,
        settings: Option<&SettingsArgs>,
        inputs: &[PathBuf],
        command: impl FnOnce() -> anyhow::Result<ExitCode>,
    ) -> anyhow::Result<ExitCode> {
        let reports =
            self.reports().map(|(format, path)| OutputFile { flag: format.flag(), path, format: None });
        let outputs: Vec<_> = reports.chain(settings.and_then(SettingsArgs::output_file)).collect();
        overwriting::check(&outputs, &[inputs, self.baseline.as_slice()].concat())?;
        let write_no_verdict = |cause: &str| -> anyhow::Result<()> {
            let shard = settings.and_then(|settings| settings.shard).unwrap_or_default();
            let report = Report::no_verdict(&runtime::SECRETS.redact(cause), shard);
            for (format, path) in self.reports().filter(|(_, path)| !files::is_device(path)) {
                files::write_private(path, &self.render(format, &report, None)?)?;
            }
            Ok(())
        };
        // Written first, since a kill leaves no time for it later.
        write_no_verdict("it was stopped before it gave a verdict")?;
        command().inspect_err(|error| drop(write_no_verdict(&format!("{error:#}"))))
    }

    /// Runs `work` under a progress display, then writes every report that was asked for.
    pub fn deliver(
        &self,
        mut settings: Settings,
        work: impl AsyncFnOnce(&Settings) -> Result<Report, Error>,
    ) -> anyhow::Result<ExitCode> {
        let baseline = self.prepare(&mut settings)?;
        let spinner = runtime::show_progress(&mut settings);
        let outcome = runtime::until_interrupted(work(&settings), Some(&settings.interrupt));
        spinner.finish_and_clear();
        match outcome? {
            None | Some(Err(Error::Interrupted)) => Ok(runtime::INTERRUPTED.into()),
            Some(report) => {
                let mut report = report?;
                if let Some(minimum) = self.min_tools {
                    report.demand_tools("", minimum);
                }
                self.write(report.in_order(settings.shard), baseline, &settings)
            }
        }
    }

    /// Reads the baseline before the run, so that a bad file costs no run.
    pub fn prepare(&self, settings: &mut Settings) -> anyhow::Result<Option<Baseline>> {
        if self.html.is_some() {
            settings
                .transcript
                .get_or_insert_with(|| Writer::without_file(settings.secrets.clone()))
                .keep_tail();
        }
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
        settings: &Settings,
    ) -> anyhow::Result<ExitCode> {
        settings.transcript.iter().try_for_each(Writer::flush).context("the transcript")?;
        report.set_strict(self.strict);
        report.policy.fail_on = self.fail_on.unwrap_or(report.policy.fail_on);
        if let Some((mut baseline, path)) = baseline.zip(self.baseline.as_ref()) {
            if self.update_baseline && !settings.interrupt.is_cancelled() {
                baseline.update(&report);
                baseline.write(path)?;
            }
            baseline.apply(&mut report);
        }
        let saved = findings::save(&mut report, self.findings_folder(), &settings.secrets);
        if let Some(words_for) = &self.replay_words {
            report.complete_replay_commands(&**words_for);
        }
        let text = terminal::render(&report, self.verbose);
        if self.prints_to_stderr {
            anstream::stderr().write_all(text.as_bytes()).ok();
        } else {
            runtime::print(&text);
        }
        self.write_files(&report, settings)?;
        match saved {
            // A folder that nobody asked for must not cost the verdict.
            Err(error) if self.findings.is_none() => {
                runtime::say(&format!("warning: the findings were not saved: {error}"))
            }
            saved => saved?,
        }
        Ok(if settings.interrupt.is_cancelled() { runtime::INTERRUPTED } else { report.exit_status() }.into())
    }

    fn write_files(&self, report: &Report, settings: &Settings) -> anyhow::Result<()> {
        for (format, path) in self.reports() {
            files::write_private(path, &self.render(format, report, settings.transcript.as_ref())?)?;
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
