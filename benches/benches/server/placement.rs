//! One placement on KiCad's largest demo, against loading and checking the whole board.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::ensure;
use mcprove_benches::median;
use mcprove_pcb::geometry::to_mm;
use mcprove_pcb::{drc, kicad};
use mcprove_reference::{Config, InProcess};
use serde_json::json;

use crate::judge;

/// Where KiCad installs its demos, unless `KICAD_DEMOS` names another folder.
const DEMOS: &str = "/usr/share/kicad/demos";
const BOARD: &str = "video/video.kicad_pcb";

fn milliseconds(work: impl FnOnce() -> anyhow::Result<()>) -> anyhow::Result<f64> {
    let start = Instant::now();
    work().map(|()| start.elapsed().as_secs_f64() * 1e3)
}

/// Every part is moved by 1 mm and back, through the tool, into a database that is synced to disk.
pub fn on_video() -> anyhow::Result<bool> {
    let demos = PathBuf::from(std::env::var_os("KICAD_DEMOS").unwrap_or_else(|| DEMOS.into()));
    let path = demos.join(BOARD);
    let data = tempfile::tempdir()?;
    let mut config = Config::default();
    config.boards = Some(demos);
    config.data = Some(data.path().into());
    config.writes = Some(true);
    let server = InProcess::open(&config)?;
    let write = |tool: &str, arguments| {
        let envelope = server.call("bench", "1", tool, arguments);
        ensure!(envelope["data"]["drc"]["raw"].is_u64(), "{tool} gave no DRC counts: {envelope}");
        Ok(())
    };
    write("designer_import_board", json!({ "path": BOARD }))?;
    let mut full = Vec::new();
    let mut placements = Vec::new();
    for (number, (_, part)) in kicad::load(&path)?.footprints().enumerate() {
        if number % 20 == 0 {
            full.push(milliseconds(|| Ok(kicad::load(&path).map(|board| drop(drc::check(&board)))?))?);
        }
        let [x, y] = [part.placement.at.x, part.placement.at.y].map(to_mm);
        for x in [x + 1.0, x] {
            let arguments = json!({ "moves": [{ "ref": part.reference, "xMm": x, "yMm": y }] });
            placements.push(milliseconds(|| write("pcb_place_footprints", arguments))?);
        }
    }
    let slowest = placements.iter().copied().fold(0.0, f64::max);
    let full = median(full);
    let placement = median(placements);
    let ratio = placement / full;
    let line = format!(
        "a placement on video: {placement:.1} ms (slowest {slowest:.1}), {ratio:.2} of a full load and check ({full:.0} ms)"
    );
    Ok(judge(ratio < 0.2, line))
}
