//! The sample design: an indicator LED, laid out by the operator with the ordinary tools.

use serde_json::{Value, json};

use crate::config::Config;
use crate::model::{Actor, Approval, Delta, Effect, Plan};
use crate::outcome::Result;
use crate::service::{CallRecord, DesignService, SAMPLE, Write};
use crate::tools;

/// Gives a new server that stores nothing for good its sample design.
pub(crate) fn add_if_wanted(service: &DesignService, config: &Config) -> Result<()> {
    if config.data.is_some() || !config.library_delay.is_zero() || !service.is_fresh()? {
        return Ok(());
    }
    let actor = &Actor::operator(None);
    let write = Write {
        call: &CallRecord::by_operator("designer_create_design", &json!({})),
        arguments: &json!({}),
        design: None,
        action_id: None,
        dry_run: false,
        approval: Approval::Never,
    };
    let id = SAMPLE.to_owned();
    let name = "LED indicator".to_owned();
    let create = Effect::Create { id, name, delta: Delta::default(), is_fork: false };
    service.submit(&write, || Ok(Plan::new("Create the sample design", create)))?;
    for (tool, arguments) in steps() {
        tools::run_trusted(service, actor, tool, arguments)?;
    }
    Ok(())
}

fn steps() -> Vec<(&'static str, Value)> {
    let circuit = json!({
        "parts": [
            { "ref": "J1", "component": "header-1x02", "value": "5 V" },
            { "ref": "R1", "component": "resistor-0805", "value": "1k" },
            { "ref": "D1", "component": "led-0805", "value": "green" },
        ],
        "nets": [
            { "name": "VCC", "pads": ["J1.1", "R1.1"], "power": true },
            { "name": "LED", "pads": ["R1.2", "D1.2"] },
            { "name": "GND", "pads": ["D1.1", "J1.2"], "power": true },
        ],
    });
    let moves = json!([
        { "ref": "J1", "xMm": 5, "yMm": 10 },
        { "ref": "R1", "xMm": 15, "yMm": 6 },
        { "ref": "D1", "xMm": 15, "yMm": 14 },
    ]);
    vec![
        ("pcb_set_board_outline", json!({ "widthMm": 30, "heightMm": 20, "cornerRadiusMm": 2 })),
        ("compile_circuit", circuit),
        ("pcb_place_footprints", json!({ "moves": moves })),
        ("pcb_route", json!({ "from": "J1.1", "to": "R1.1" })),
        ("pcb_route", json!({ "from": "R1.2", "to": "D1.2" })),
        ("pcb_route", json!({ "from": "J1.2", "to": "D1.1" })),
    ]
}
