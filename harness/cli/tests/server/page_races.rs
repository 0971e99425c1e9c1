//! The operator's page while agents act in the middle of a click or of typing, and while the server comes and goes.

use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::browser::Browser;
use crate::page::{APPROVE, REJECT};
use crate::support::{Api, Server, text};

const SECOND_APPROVE: &str = "#pending article:nth-of-type(2) button";

/// A server that can be started again at the same address, and its page.
async fn open() -> (TempDir, Server, Browser) {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::start(folder.path(), &["--scratch", ".", "--operator-port", "0"]).await;
    let browser = Browser::as_operator(folder.path(), &server.api).await;
    (folder, server, browser)
}

async fn start_again(folder: &Path, before: &Api) -> Server {
    let port = reqwest::Url::parse(before.fact("operator")).unwrap().port().unwrap();
    Server::start(folder, &["--scratch", ".", "--operator-port", &port.to_string()]).await
}

async fn propose(api: &Api, actor: &str, tool: &str, arguments: Value) -> String {
    text(&api.call(actor, tool, arguments).await["proposal"]["id"]).to_owned()
}

async fn fork(api: &Api, name: &str) -> Value {
    api.call("ben", "designer_fork_design", json!({ "name": name })).await["data"]["designId"].take()
}

async fn decision(api: &Api, actor: &str, id: &str) -> Value {
    api.call(actor, "assistant_await_proposal", json!({ "proposalId": id })).await
}

/// The decisions and comments that the page has sent, once it has had time to send all.
async fn actions(browser: &mut Browser, api: &Api) -> Vec<String> {
    api.call("clock", "knowledge_search_pages", json!({})).await;
    browser.shows("#audit tr", "knowledge_search_pages").await;
    let entries = api.operator_read("audit").await["data"]["entries"].take();
    let tools = entries.as_array().unwrap().iter().map(|entry| text(&entry["tool"]).to_owned());
    tools.filter(|tool| !tool.contains('_')).collect()
}

async fn threads(api: &Api, design: &str) -> Value {
    api.operator_read(&format!("designs/{design}/threads")).await["data"]["threads"].take()
}

#[tokio::test]
#[ignore = "outside: needs Chromium"]
async fn a_second_click_or_enter_approves_nothing_else() {
    let (_folder, Server { api, process: _process }, mut browser) = open().await;
    let other = fork(&api, "Other").await;
    let first = propose(&api, "ana", "pcb_delete_routing", json!({ "nets": ["LED"] })).await;
    propose(&api, "ben", "designer_delete_design", json!({ "designId": other })).await;
    browser.shows("#pending", "Delete the design").await;
    let at = browser.middle_of(APPROVE).await;
    browser.click_at(&at).await;
    assert_eq!(decision(&api, "ana", &first).await["status"], "applied");
    browser.shows("#pending .placeholder", "Applied").await;
    browser.press_enter().await;
    browser.click_at(&at).await;
    assert_eq!(actions(&mut browser, &api).await, ["approve"]);

    // The gap closes once the pointer has left. A click that was on its way to the spot does nothing.
    browser
        .run("new MutationObserver(() => (window.gapClosed = true)).observe(pending, { childList: true })")
        .await;

    // The button's pause is made endless, so that a slow machine cannot miss it.
    browser
        .run("const later = setTimeout; setTimeout = (job, wait) => wait === 800 ? 0 : later(job, wait)")
        .await;
    browser.mouse("mouseMoved", &json!([5, 5])).await;
    browser.until("window.gapClosed").await;
    let moved = format!(
        "(({{ x, y }}) => [x + 5, y + 5])(document.querySelector('{APPROVE}').getBoundingClientRect())"
    );
    let at = browser.until(&moved).await;
    browser.click_at(&at).await;
    browser.shows("#notice", "nothing was done").await;
    assert_eq!(actions(&mut browser, &api).await, ["approve"]);
    browser.close().await;
}

#[tokio::test]
#[ignore = "outside: needs Chromium"]
async fn news_swallows_neither_a_click_nor_the_focus_nor_a_reason() {
    let (_folder, Server { api, process: _process }, mut browser) = open().await;
    let other = fork(&api, "Other").await;
    let withdrawn = propose(&api, "cy", "pcb_delete_routing", json!({ "nets": ["VCC"] })).await;
    let clicked = propose(&api, "ana", "pcb_delete_routing", json!({ "nets": ["LED"] })).await;
    let at = browser.middle_of(SECOND_APPROVE).await;
    browser.mouse("mousePressed", &at).await;
    browser.run("performance.clearResourceTimings()").await;
    api.operator_post(&format!("proposals/{withdrawn}/reject"), json!({})).await;
    let typed = propose(&api, "ben", "designer_delete_design", json!({ "designId": other })).await;
    browser
        .until("performance.getEntriesByType('resource').some(({ name }) => name.endsWith('/designs'))")
        .await;
    browser.mouse("mouseReleased", &at).await;
    assert_eq!(decision(&api, "ana", &clicked).await["status"], "applied");

    browser.shows("#pending article", "Delete the design").await;
    browser.click("#pending textarea").await;
    let start = "We still need this \"design\".\n".repeat(60);
    browser.type_text(&start).await;
    let long = format!("{}the end", "Because of this and that. ".repeat(70));
    propose(&api, "cy", "pcb_delete_routing", json!({ "nets": ["GND"], "reason": long })).await;
    browser.shows("#pending", &long).await;
    browser.type_text("Keep it.").await;
    browser.click(REJECT).await;
    let outcome = decision(&api, "ben", &typed).await;
    assert_eq!(outcome["data"]["error"]["details"]["reason"], format!("{start}Keep it."));
    assert!(text(&outcome["summary"]).contains("Keep it."));

    // Words stay even when their card goes.
    browser.shows("#pending article", &long).await;
    browser.click("#pending article textarea").await;
    browser.type_text("Half a").await;
    api.operator_post("actors/end", json!({ "client": "cy" })).await;
    browser.shows("#pending", "the actor was ended").await;
    browser.type_text(" thought").await;
    browser.until("document.activeElement.value === 'Half a thought'").await;
    browser.close().await;
}

#[tokio::test]
#[ignore = "outside: needs Chromium"]
async fn a_comment_lands_on_the_design_that_it_was_begun_on() {
    let (_folder, Server { api, process: _process }, mut browser) = open().await;
    let other = fork(&api, "Other").await;
    browser.click("#board").await;
    browser.type_text("About the sample").await;
    api.call("ben", "designer_focus_design", json!({ "designId": other })).await;
    browser.shows("#suggestion", "Other").await;
    browser.press_enter().await;
    browser.press_enter().await;
    browser.shows("#threads", "About the sample").await;
    assert_eq!(threads(&api, "sample").await.as_array().unwrap().len(), 1);
    assert_eq!(threads(&api, text(&other)).await, json!([]));

    browser.click("#threads textarea").await;
    browser.type_text("And also").await;
    let thread = threads(&api, "sample").await[0]["id"].take();
    api.call("ana", "review_reply", json!({ "threadId": thread, "text": "Noted" })).await;
    browser.shows("#threads", "Noted").await;
    browser.type_text(" this").await;
    browser.press_enter().await;
    browser.shows("#threads", "And also this").await;

    // With nothing begun, the page follows the agent.
    browser.holds("#threads textarea", "").await;
    let third = fork(&api, "Third").await;
    api.call("ben", "designer_focus_design", json!({ "designId": third })).await;
    browser.shows("#verdict", "Third").await;

    browser.click("#board").await;
    browser.type_text("Too late").await;
    api.operator_post("tools/designer_delete_design", json!({ "designId": third })).await;
    browser.shows("#verdict", "no longer exists").await;
    browser.press_enter().await;
    browser.shows("#notice", "no such design").await;
    browser.holds("#text", "Too late").await;
    browser.close().await;
}

#[tokio::test]
#[ignore = "outside: needs Chromium"]
async fn a_comment_outlasts_a_refusal_a_reload_and_a_server_that_is_down() {
    let (folder, mut server, mut browser) = open().await;
    let long = "word ".repeat(900);
    browser.click("#board").await;
    browser.type_text(&long).await;
    browser.press_enter().await;
    browser.shows("#notice", "4,000 characters").await;
    browser.run("window.isOld = true").await;
    browser.send("Page.reload", json!({})).await;
    browser.until("!window.isOld").await;
    browser.shows("#verdict", "DRC").await;
    browser.holds("#text", &long).await;

    server.process.kill().await.unwrap();
    browser.shows("#connection", "Not connected").await;
    browser.run("text.focus(); text.select()").await;
    browser.type_text("Shorter").await;
    browser.press_enter().await;
    browser.shows("#notice", "did not answer").await;
    let server = start_again(folder.path(), &server.api).await;
    browser.shows("#connection", "Live").await;
    browser.press_enter().await;
    browser.shows("#threads", "Shorter").await;
    browser.holds("#text", "").await;
    assert_eq!(threads(&server.api, "sample").await[0]["messages"][0]["text"], "Shorter");
    browser.close().await;
}

#[tokio::test]
#[ignore = "outside: needs Chromium"]
async fn another_boards_picture_and_verdict_are_never_shown_as_live() {
    let (folder, mut server, mut browser) = open().await;
    let collide = json!({ "moves": [{ "ref": "D1", "xMm": 15, "yMm": 6.5 }] });
    server.api.call("ana", "pcb_place_footprints", collide.clone()).await;
    browser.shows("#verdict", "revision 8. DRC violations").await;

    // Another database has a design of the same id and revision.
    server.terminate().await;
    browser.shows("#connection", "Not connected").await;
    std::fs::remove_file(folder.path().join("mcprove.db")).unwrap();
    let Server { api, process: _process } = start_again(folder.path(), &server.api).await;
    api.call("ana", "designer_rename_design", json!({ "name": "Fresh" })).await;
    browser.shows("#verdict", "Fresh, revision 8. DRC is clean").await;

    // The reply about one design arrives after the person has gone on to another.
    let slow = fork(&api, "Slow").await;
    api.call("ben", "pcb_place_footprints", json!({ "designId": slow, "moves": collide["moves"] })).await;
    browser.shows("#design", "Slow").await;
    let hold_back = format!(
        "const real = fetch; window.seen = []; fetch = async (url, options) => {{ const reply = await real(url, options); \
           if (url.includes({slow})) await new Promise((go) => (window.held ??= []).push(go)); return reply; }}; \
         new MutationObserver(() => seen.push(verdict.textContent)).observe(verdict, {{ childList: true }}); \
         window.choose = (id) => {{ design.value = id; design.dispatchEvent(new Event('change')); }}; choose({slow})"
    );
    browser.run(&hold_back).await;
    browser.until("held.length === 2 && !verdict.textContent.includes('DRC')").await;
    browser.run("choose('sample'); held.forEach((go) => go())").await;
    browser.shows("#verdict", "Fresh, revision 8. DRC is clean").await;
    browser.until("seen.every((words) => !words.includes('violations'))").await;
    browser.close().await;
}

#[tokio::test]
#[ignore = "outside: needs Chromium"]
async fn a_second_click_withdraws_no_other_allowance() {
    let (_folder, Server { api, process: _process }, mut browser) = open().await;
    for (actor, width) in [("ana", 0.11), ("ben", 0.12)] {
        let id = propose(&api, actor, "pcb_set_design_rules", json!({ "minTrackWidthMm": width })).await;
        api.operator_post(&format!("proposals/{id}/allow"), json!({})).await;
    }
    browser.shows("#allowances", "ben").await;
    let at = browser.middle_of("#allowances button").await;
    browser.click_at(&at).await;
    browser.shows("#allowances", "Withdrawn").await;
    browser.click_at(&at).await;
    assert_eq!(actions(&mut browser, &api).await, ["withdraw", "allow", "allow"]);
    let left = api.operator_read("allowances").await;
    assert_eq!(left["data"]["allowances"][0]["actor"], "ben/default");
    browser.close().await;
}
