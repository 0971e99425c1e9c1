//! What `compile_circuit` was asked for, and the electrical rule check on it.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::component::{Pin, PinKind};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Circuit {
    pub parts: Vec<Part>,
    pub nets: Vec<CircuitNet>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Part {
    pub reference: String,
    pub component: String,
    pub pins: Vec<Pin>,
}

/// A net, and the pads that it should join.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct CircuitNet {
    pub name: String,
    pub pads: Vec<String>,
    pub power: bool,
}

#[derive(Serialize)]
pub(crate) struct ErcFinding {
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub net: Option<String>,
    pub pads: Vec<String>,
}

impl Circuit {
    fn pins(&self) -> impl Iterator<Item = (String, PinKind)> {
        self.parts.iter().flat_map(|part| {
            part.pins.iter().map(move |pin| (format!("{}.{}", part.reference, pin.number), pin.kind))
        })
    }

    pub fn erc(&self) -> Vec<ErcFinding> {
        let kinds: HashMap<String, PinKind> = self.pins().collect();
        let wired: HashSet<&String> = self.nets.iter().flat_map(|net| &net.pads).collect();
        let loose = self.pins().filter(|(pad, kind)| *kind != PinKind::Optional && !wired.contains(pad));
        let mut findings: Vec<_> = loose
            .map(|(pad, _)| ErcFinding { kind: "unconnected_pin", net: None, pads: vec![pad] })
            .collect();
        for net in &self.nets {
            let drives = |pad: &&String| matches!(kinds.get(*pad), Some(PinKind::Output | PinKind::PowerOut));
            let drivers: Vec<String> = net.pads.iter().filter(drives).cloned().collect();
            let finding = |kind, pads| ErcFinding { kind, net: Some(net.name.clone()), pads };
            if net.pads.len() == 1 {
                findings.push(finding("single_pin_net", net.pads.clone()));
            } else if drivers.len() > 1 {
                findings.push(finding("outputs_conflict", drivers));
            }
        }
        findings
    }
}
