//! The HTML report of a race, in a real browser.

use crate::browser::Browser;
use crate::common::MODERN;
use crate::judging::judge;

#[tokio::test]
#[ignore = "outside: needs Chromium"]
async fn it_says_what_was_tested_and_draws_overlapping_calls_as_bars() {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("report.html");
    let target =
        format!("--reference --transport stdio --revision {MODERN} --defect parallel-repeats-land-twice");
    judge(&format!("run scenarios/state/overlap.yaml --html {} {target}", page.display()), &[])
        .failure("state.serializable");
    let mut browser =
        Browser::open(&folder.path().join("browser"), &format!("file://{}", page.display())).await;
    browser.shows(".coverage", "2 of 48 tools succeeded").await;
    browser.shows(".finding.error dl", "Hold a lock").await;
    browser.shows(".finding.error .calls", "designer_create_design").await;
    browser.shows(".finding.error .script", "judge: state.serializable").await;
    let bars =
        "[...document.querySelectorAll('.finding.error .bar')].map(bar => bar.getBoundingClientRect())";
    browser
        .until(&format!(
            "(([a, b, read]) => b.left < a.right && a.left < b.right && read.left >= a.right - 20)({bars})"
        ))
        .await;
    browser.screenshot("report").await;
    browser.close().await;
}
