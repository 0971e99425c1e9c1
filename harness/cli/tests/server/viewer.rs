//! The board viewer, in the pages that `mcprove pcb` writes and on the operator's.

use std::path::Path;
use std::process::Command;

use mcprove_pcb::generate::{self, Recipe};
use mcprove_pcb::kicad;
use serde_json::{Value, json};

use crate::browser::Browser;
use crate::common::{MCPROVE, repository};
use crate::support::{Server, text};

const FRONT_PAD: [u8; 3] = [220, 75, 65];

fn pcb(folder: &Path, arguments: &str) -> i32 {
    let output = Command::new(MCPROVE).current_dir(folder).arg("pcb").args(arguments.split(' ')).output();
    output.unwrap().status.code().unwrap()
}

/// The sampler, with a part whose name would end a script.
fn write_sampler(folder: &Path) {
    let sampler = repository().join("fixtures/boards/sampler_v9.kicad_pcb");
    std::fs::copy(sampler.with_extension("kicad_pro"), folder.join("a.kicad_pro")).unwrap();
    let board = std::fs::read_to_string(sampler).unwrap();
    std::fs::write(folder.join("a.kicad_pcb"), board.replace("\"R1\"", "\"</script><b id=leak>\"")).unwrap();
}

async fn open(folder: &Path, page: &str) -> Browser {
    let mut browser =
        Browser::open(&folder.join("browser"), &format!("file://{}/{page}", folder.display())).await;
    browser.until("document.querySelector('.violation-list button') !== null").await;
    browser
}

/// Waits until the board has, or no longer has, pixels of a colour.
pub async fn wait_for_colour(browser: &mut Browser, [red, green, blue]: [u8; 3], is_there: bool) {
    let pixels =
        "new Uint32Array(board.getContext('2d').getImageData(0, 0, board.width, board.height).data.buffer)";
    let colour = u32::from_le_bytes([red, green, blue, 255]);
    browser.until(&format!("{pixels}.includes({colour}) === {is_there}")).await;
}

/// The left, top, right and bottom of what is in view, in millimetres, once that is no longer `before`.
async fn view(browser: &mut Browser, before: &[f64]) -> Vec<f64> {
    let edges = "board.dataset.view.split(' ').map(Number)";
    let changed = format!("{edges}.some((edge, side) => edge !== {}[side]) && {edges}", json!(before));
    serde_json::from_value(browser.until(&changed).await).unwrap()
}

async fn drag(browser: &mut Browser, from: &Value, right: f64) {
    let to = json!([from[0].as_f64().unwrap() + right, from[1]]);
    browser.mouse("mousePressed", from).await;
    let event = json!({ "type": "mouseMoved", "x": to[0], "y": to[1], "button": "left", "buttons": 1 });
    browser.send("Input.dispatchMouseEvent", event).await;
    browser.mouse("mouseReleased", &to).await;
}

#[test]
fn each_command_writes_a_page_that_keeps_text_as_text_and_spares_its_inputs() {
    let folder = tempfile::tempdir().unwrap();
    write_sampler(folder.path());
    for command in
        ["render a.kicad_pcb -o", "drc a.kicad_pcb --html", "route a.kicad_pcb -o b.kicad_pcb --html"]
    {
        assert_ne!(pcb(folder.path(), &format!("{command} page.html")), 2, "{command}");
        let page = std::fs::read_to_string(folder.path().join("page.html")).unwrap();
        assert!(page.contains("\\u003cb id=leak>") && !page.contains("<b id=leak>"), "{command}");
        std::fs::remove_file(folder.path().join("page.html")).unwrap();
        assert_eq!(pcb(folder.path(), &format!("{command} a.kicad_pcb")), 2, "{command}");
    }
    assert_eq!(pcb(folder.path(), "drc a.kicad_pcb --json same --html ./same"), 2);
}

#[tokio::test]
#[ignore = "outside: needs Chromium"]
async fn a_violation_leads_to_its_place_and_layers_switch_off() {
    let folder = tempfile::tempdir().unwrap();
    write_sampler(folder.path());
    assert_eq!(pcb(folder.path(), "drc a.kicad_pcb --html a.html --json a.json"), 1);
    let report: Value =
        serde_json::from_slice(&std::fs::read(folder.path().join("a.json")).unwrap()).unwrap();
    let mut browser = open(folder.path(), "a.html").await;
    wait_for_colour(&mut browser, FRONT_PAD, true).await;
    browser.screenshot("viewer").await;
    browser.click("input[name='F.Cu']").await;
    wait_for_colour(&mut browser, FRONT_PAD, false).await;
    browser.click("input[name='F.Cu']").await;

    let whole = view(&mut browser, &[]).await;
    let violation = &report["violations"][0];
    let row = format!("[data-violation='{}']", text(&violation["id"]));
    browser.shows(&row, text(&violation["message"])).await;
    browser.click(&row).await;
    let near = view(&mut browser, &whole).await;
    assert!(near[3] - near[1] < 10.0, "{near:?}");
    assert!(((near[0] + near[2]) / 2.0 - violation["at"]["x_mm"].as_f64().unwrap()).abs() < 0.02);
    assert!(((near[1] + near[3]) / 2.0 - violation["at"]["y_mm"].as_f64().unwrap()).abs() < 0.02);
    browser.screenshot("viewer-violation").await;
    browser.until("document.querySelector('#leak') === null").await;

    let record = "const canvas = CanvasRenderingContext2D.prototype; const real = canvas.fillText; window.written = []; \
        canvas.fillText = function (words, x, y) { written.push(words); real.call(this, words, x, y); }";
    browser.run(record).await;
    browser.click(".toolbar button:nth-of-type(3)").await;
    assert_eq!(view(&mut browser, &near).await, whole);
    browser.until("written.includes('J1') && written.includes('clearance')").await;
    browser.close().await;
}

#[tokio::test]
#[ignore = "outside: needs Chromium"]
async fn a_large_board_zooms_pans_and_lists_every_violation() {
    let folder = tempfile::tempdir().unwrap();
    let board = generate::board(&Recipe { slots: 1_000, ..Recipe::default() }).unwrap();
    kicad::save(&board, &folder.path().join("large.kicad_pcb")).unwrap();
    assert_eq!(pcb(folder.path(), "render large.kicad_pcb -o large.html"), 0);
    let mut browser = open(folder.path(), "large.html").await;
    browser
        .shows("#violations select", &format!("all ({})", mcprove_pcb::drc::check(&board).counts().raw))
        .await;
    browser.click("#violations > button").await;
    browser.until("document.querySelectorAll('.violation-list li').length === 400").await;
    wait_for_colour(&mut browser, FRONT_PAD, true).await;

    let whole = view(&mut browser, &[]).await;
    let middle = browser.middle_of("#board").await;
    let wheel =
        json!({ "type": "mouseWheel", "x": middle[0], "y": middle[1], "deltaX": 0, "deltaY": -1_000 });
    browser.send("Input.dispatchMouseEvent", wheel).await;
    let zoomed = view(&mut browser, &whole).await;
    assert!(5.0 * (zoomed[2] - zoomed[0]) < whole[2] - whole[0], "{whole:?} {zoomed:?}");
    drag(&mut browser, &middle, 200.0).await;
    let panned = view(&mut browser, &zoomed).await;
    assert!(panned[0] < zoomed[0] && panned[1] == zoomed[1], "{zoomed:?} {panned:?}");
    browser.screenshot("viewer-large").await;
    browser.close().await;
}

#[tokio::test]
#[ignore = "outside: needs Chromium"]
async fn an_agents_edit_of_a_large_board_keeps_the_operators_view() {
    let folder = tempfile::tempdir().unwrap();
    let Server { api, process: _process } =
        Server::start(folder.path(), &["--scratch", ".", "--large-board"]).await;
    let mut browser = Browser::as_operator(folder.path(), &api).await;
    api.call("ana", "designer_import_board", json!({ "path": "large.kicad_pcb" })).await;
    api.call("ana", "designer_focus_design", json!({})).await;
    browser.shows("#verdict", "large, revision 1").await;
    wait_for_colour(&mut browser, FRONT_PAD, true).await;
    let whole = view(&mut browser, &[]).await;
    browser.click(".violation-list button").await;
    let near = view(&mut browser, &whole).await;
    api.call("ana", "designer_rename_design", json!({ "name": "Renamed" })).await;
    browser.shows("#verdict", "Renamed, revision 2").await;
    assert_eq!(view(&mut browser, &[]).await, near);
    browser.screenshot("operator-large").await;
    browser.close().await;
}
