//! The operator's page in a real browser.

use serde_json::{Value, json};

use crate::browser::Browser;
use crate::support::{Api, Server, text};

pub const MARKUP: &str = "<b id=leak>bold</b> & <i>more";
pub const APPROVE: &str = "#pending article button:nth-of-type(1)";
pub const REJECT: &str = "#pending article button:nth-of-type(2)";
const ALLOW: &str = "#pending article button:nth-of-type(3)";

#[tokio::test]
#[ignore = "outside: needs Chromium"]
async fn the_operator_works_through_the_page() {
    let folder = tempfile::tempdir().unwrap();
    let mut server = Server::start(folder.path(), &["--scratch", "."]).await;
    let api = &server.api.clone();
    let mut browser = Browser::open(&folder.path().join("browser"), api.fact("operator")).await;
    browser.click("#token").await;
    browser.type_text(api.fact("operator_token")).await;
    browser.click("#login button").await;
    browser.shows("#verdict", "DRC is clean").await;

    approves_a_proposal_that_appears_live(&mut browser, api).await;
    sees_why_a_proposal_is_stale(&mut browser, api).await;
    rejects_one_and_allows_another(&mut browser, api).await;
    comments_and_resolves(&mut browser, api).await;
    browser.click("#writes").await;
    crate::support::eventually("the switch", async || {
        (api.operator_read("state").await["data"]["writes"] == false).then_some(())
    })
    .await;

    browser.shows("#audit", "review_reply").await;
    browser.until("document.querySelector('#leak, main i, header i') === null").await;
    browser.screenshot("operator-end").await;
    server.terminate().await;
    browser.shows("#connection", "Not connected").await;
    browser.close().await;
}

async fn approves_a_proposal_that_appears_live(browser: &mut Browser, api: &Api) {
    api.call("ana", "designer_rename_design", json!({ "name": MARKUP })).await;
    browser.shows("#design", MARKUP).await;
    let asked = api.call("ana", "pcb_delete_routing", json!({ "nets": ["LED"], "reason": MARKUP })).await;
    browser.shows("#pending", MARKUP).await;
    browser.until("document.querySelector('#pending img').naturalWidth > 0").await;
    browser.screenshot("operator-pending").await;
    browser.click(APPROVE).await;
    let outcome =
        api.call("ana", "assistant_await_proposal", json!({ "proposalId": asked["proposal"]["id"] })).await;
    assert_eq!(outcome["status"], "applied");
    browser.shows("#decided", "applied").await;
    browser.shows("#verdict", "1 active").await;
}

async fn sees_why_a_proposal_is_stale(browser: &mut Browser, api: &Api) {
    let base = api.call("ana", "designer_delete_design", json!({})).await["proposal"]["baseRevision"].take();
    api.call("ben", "pcb_place_footprints", json!({ "moves": [{ "ref": "D1", "xMm": 15, "yMm": 7.5 }] }))
        .await;
    browser.shows("#pending .stale", "Delete the design").await;
    browser.shows("#pending .stale", &format!("Stale: made at revision {base}")).await;
    browser.until(&format!("document.querySelector('{ALLOW}') === null")).await;
    browser.click(APPROVE).await;
    let reason = format!(
        "proposed at revision {base}, and the design is now at revision {}",
        base.as_u64().unwrap() + 1
    );
    browser.shows("#decided article.stale", &reason).await;
    browser.screenshot("operator-stale").await;
}

async fn rejects_one_and_allows_another(browser: &mut Browser, api: &Api) {
    for (width, button, status) in [(0.11, REJECT, "rejected"), (0.12, ALLOW, "applied")] {
        let asked = api.call("ana", "pcb_set_design_rules", json!({ "minTrackWidthMm": width })).await;
        browser.shows("#pending", &format!("to {width}")).await;
        browser.click(button).await;
        let outcome = api
            .call("ana", "assistant_await_proposal", json!({ "proposalId": asked["proposal"]["id"] }))
            .await;
        assert_eq!(outcome["status"], status);
    }
    assert_eq!(
        api.call("ana", "pcb_set_design_rules", json!({ "minTrackWidthMm": 0.13 })).await["status"],
        "applied"
    );
    browser.shows("#audit", "to 0.13").await;
    browser.shows("#allowances", "ana/default may use pcb_set_design_rules").await;
    browser.click("#allowances button").await;
    browser.shows("#audit", "needs approval for pcb_set_design_rules again").await;
    let asked = api.call("ana", "pcb_set_design_rules", json!({ "minTrackWidthMm": 0.14 })).await;
    assert_eq!(asked["status"], "pending");
    browser.middle_of("#pending .preview").await;
    browser.shows("#pending article", "No copper and no violation changes").await;
}

async fn comments_and_resolves(browser: &mut Browser, api: &Api) {
    let middle = browser.middle_of("#board").await;
    browser.click_at(&middle).await;
    browser.type_text(MARKUP).await;
    browser.click("#comment button").await;
    browser.shows("#threads", MARKUP).await;
    let thread = api.call("ana", "review_comments", json!({})).await["data"]["threads"][0].take();
    let off_centre = (thread["xMm"].as_f64().unwrap() - 15.0).hypot(thread["yMm"].as_f64().unwrap() - 10.0);
    assert!(off_centre < 0.5, "{thread}");
    let reply =
        json!({ "threadId": text(&thread["id"]), "text": format!("Done {MARKUP}"), "addressed": true });
    api.call("ana", "review_reply", reply).await;
    browser.shows("#threads article.addressed", &format!("Done {MARKUP}")).await;
    browser.until("document.querySelector('.stage .marker.addressed').innerText === '1'").await;
    assert!(distance(&browser.middle_of(".stage .marker.addressed").await, &middle) < 25.0);
    browser.click("#threads textarea").await;
    browser.type_text("Not quite").await;
    browser.press_enter().await;
    browser.shows("#threads article.open", "operator: Not quite").await;
    let threads = api.call("ana", "review_comments", json!({})).await;
    assert_eq!(threads["data"]["threads"][0]["messages"][2]["text"], "Not quite");
    browser.click("#threads button").await;
    browser.shows("#threads article.resolved", "resolved").await;
}

fn distance(a: &Value, b: &Value) -> f64 {
    let along = |axis: usize| a[axis].as_f64().unwrap() - b[axis].as_f64().unwrap();
    along(0).hypot(along(1))
}

#[tokio::test]
#[ignore = "outside: needs Chromium"]
async fn cards_show_what_each_proposal_removes_and_from_which_design() {
    let folder = tempfile::tempdir().unwrap();
    let Server { api, process: _process } = Server::start(folder.path(), &[]).await;
    let mut browser = Browser::as_operator(folder.path(), &api).await;
    let fork = api.call("ana", "designer_fork_design", json!({ "name": "Second" })).await["data"].take();
    let traces =
        api.call("ana", "designer_get_pcb_layout", json!({ "net": "GND" })).await["data"]["traces"].take();
    for trace in [&traces[0], &traces[1]] {
        api.call("ana", "pcb_delete_routing", json!({ "designId": fork["designId"], "ids": [trace["id"]] }))
            .await;
    }
    for card in [1, 2] {
        let selector = format!("#pending article:nth-child({card})");
        browser.shows(&selector, "Second").await;
        browser.shows(&selector, &format!("Removes trace {} [GND]", traces[card - 1]["id"])).await;
        browser.shows(&selector, "Causes: ").await;
    }
    browser
        .until("new Set([...document.querySelectorAll('#pending img')].map(({ src }) => src)).size === 2")
        .await;
    browser.click("#pending img").await;
    browser.shows("#verdict", "Second, revision 1").await;
    browser.shows("#verdict", "A proposal lies over it").await;
    crate::viewer::wait_for_colour(&mut browser, [255, 70, 70], true).await;
    browser.screenshot("operator-change").await;
    browser.close().await;
}
