//! JUnit XML, which CI systems show as tests.

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::model::Report;
use super::verdict::{Outcome, Verdict};
use crate::error::Error;

pub fn render(report: &Report) -> Result<String, Error> {
    let mut document = quick_junit::Report::new("mcprove");
    let suite_name = |verdict: &Verdict| {
        format!("{} {} {} {}", verdict.target, verdict.command, verdict.transport, verdict.revision)
    };
    for results in report.results.chunk_by(|a, b| suite_name(a) == suite_name(b)) {
        let mut suite = TestSuite::new(results.first().map(suite_name).unwrap_or_default());
        suite.add_test_cases(results.iter().map(|verdict| case(report, verdict, suite_name(verdict))));
        document.add_test_suite(suite);
    }
    if let Some(reason) = report.no_verdict_reason() {
        let mut suite = TestSuite::new("mcprove");
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_message(reason);
        suite.add_test_case(TestCase::new("the run gives a verdict", status));
        document.add_test_suite(suite);
    }
    let text = document.to_string().map_err(|cause| Error::Usage(cause.to_string()))?;
    // The schema that Jenkins validates with allows this count on a suite, but not on the root.
    Ok(text.replacen(&format!(" skipped=\"{}\"", document.skipped), "", 1))
}

/// A test fails exactly where the result fails the run; milder findings show as skipped, with their text.
fn case(report: &Report, verdict: &Verdict, class: String) -> TestCase {
    let mut status = match verdict.outcome {
        Outcome::Pass => TestCaseStatus::success(),
        _ if verdict.baselined => TestCaseStatus::skipped(),
        _ if report.policy.is_failure(verdict) => TestCaseStatus::non_success(NonSuccessKind::Failure),
        _ if report.policy.is_undecided(verdict) => TestCaseStatus::non_success(NonSuccessKind::Error),
        _ => TestCaseStatus::skipped(),
    };
    status.set_message(verdict.message.as_str());
    if verdict.outcome == Outcome::Fail {
        status.set_description(verdict.details().join("\n"));
    }
    let mut case = TestCase::new(verdict.title(), status);
    case.set_classname(class);
    case
}
