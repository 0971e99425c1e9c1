//! Runs operations, read from bytes, on the server and on a small model of isolation, idempotency
//! and staleness, and compares the two after each.

use mcprove_reference::{Config, Defect, InProcess};
use serde_json::{Value, json};

/// Two instances of one client, and another client.
const ACTORS: [(&str, &str); 3] = [("ana", "1"), ("ana", "2"), ("ben", "1")];
const MOST_OPERATIONS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Payload {
    Rename(u8),
    Invalid,
    /// The least track width in micrometres, which needs approval and can be undone.
    Width(u8),
    Delete,
    Undo,
    Redo,
}

impl Payload {
    fn new(byte: u8) -> Self {
        match byte % 16 {
            number @ 0..=3 => Self::Rename(number),
            number @ 4..=8 => Self::Width(100 + number),
            9 => Self::Invalid,
            10 => Self::Delete,
            11..=13 => Self::Undo,
            _ => Self::Redo,
        }
    }

    fn call(self) -> (&'static str, Value) {
        match self {
            Self::Rename(name) => ("designer_rename_design", json!({ "name": name.to_string() })),
            Self::Invalid => ("designer_rename_design", json!({ "name": " " })),
            Self::Width(width) => ("pcb_set_design_rules", json!({ "minTrackWidthMm": millimetres(width) })),
            Self::Delete => ("designer_delete_design", json!({})),
            Self::Undo => ("designer_undo", json!({})),
            Self::Redo => ("designer_redo", json!({})),
        }
    }
}

fn millimetres(micrometres: u8) -> f64 {
    f64::from(micrometres) / 1e3
}

struct Proposal {
    id: Value,
    actor: usize,
    key: Option<u8>,
    payload: Payload,
    base: u64,
    /// A status, or the code of a refusal.
    outcome: &'static str,
}

struct Design {
    revision: u64,
    name: Value,
    width: Value,
    /// Who made each step, and the width that taking it would bring.
    undo: Vec<(usize, Value)>,
    redo: Vec<(usize, Value)>,
}

impl Design {
    fn refusal(&self, actor: usize, payload: Payload) -> Option<&'static str> {
        let step = match payload {
            Payload::Invalid => return Some("invalid_input"),
            Payload::Undo => self.undo.last(),
            Payload::Redo => self.redo.last(),
            _ => return None,
        };
        step.map_or(Some("conflict"), |(owner, _)| (*owner != actor).then_some("not_owner"))
    }

    fn apply(mut self, actor: usize, payload: Payload) -> Option<Self> {
        self.revision += 1;
        let mut swap = |width: Value| (actor, std::mem::replace(&mut self.width, width));
        match payload {
            Payload::Rename(name) => self.name = name.to_string().into(),
            Payload::Width(width) => {
                self.undo.push(swap(millimetres(width).into()));
                self.redo.clear();
            }
            Payload::Undo => self.redo.push(swap(self.undo.pop()?.1)),
            Payload::Redo => self.undo.push(swap(self.redo.pop()?.1)),
            Payload::Delete | Payload::Invalid => return None,
        }
        Some(self)
    }
}

struct Pair {
    server: InProcess,
    /// None once it is deleted.
    design: Option<Design>,
    proposals: Vec<Proposal>,
}

pub fn operations(bytes: &[u8]) {
    assert_eq!(check(bytes, &[]), Ok(()));
}

/// Each four bytes are one operation. The error says where the server and the model first differ.
fn check(bytes: &[u8], defects: &[Defect]) -> Result<(), String> {
    let mut config = Config::default();
    config.defects = defects.to_vec();
    let server = InProcess::open(&config).map_err(|error| error.to_string())?;
    let mut pair = Pair { server, design: None, proposals: Vec::new() };
    let [revision, name, width] = pair.observe();
    // The operator laid the sample out, and no actor can undo that.
    let undo = vec![(ACTORS.len(), Value::Null)];
    pair.design = revision.as_u64().map(|revision| Design { revision, name, width, undo, redo: Vec::new() });
    for (number, &[verb, who, what, key]) in bytes.as_chunks().0.iter().take(MOST_OPERATIONS).enumerate() {
        let actor = usize::from(who) % ACTORS.len();
        let recent = pair.proposals.len().checked_sub(1 + usize::from(what % 3));
        let compared = match (verb % 8, recent) {
            (0 | 1, Some(at)) => pair.decide(at, true),
            (2, Some(at)) => pair.decide(at, false),
            (3, Some(at)) => pair.look_up(actor, at),
            _ => pair.write(actor, Payload::new(what), Some(key % 8).filter(|key| *key < 3), key >= 224),
        };
        compared
            .and_then(|()| pair.compare_designs())
            .map_err(|fault| format!("operation {number}: {fault}"))?;
    }
    Ok(())
}

fn same(what: &str, actual: &Value, expected: impl Into<Value>) -> Result<(), String> {
    let expected = expected.into();
    if *actual == expected { Ok(()) } else { Err(format!("{what} is {actual}, not {expected}")) }
}

fn outcome(envelope: &Value) -> &Value {
    if envelope["ok"] == true { &envelope["status"] } else { &envelope["error"]["code"] }
}

impl Pair {
    fn call(&self, actor: usize, tool: &str, arguments: Value) -> Value {
        self.server.call(ACTORS[actor].0, ACTORS[actor].1, tool, arguments)
    }

    fn observe(&self) -> [Value; 3] {
        let [summary, state] = ["designer_get_design_summary", "designer_get_pcb_state"]
            .map(|tool| self.call(0, tool, json!({})));
        [&summary["data"]["revision"], &summary["data"]["name"], &state["data"]["rules"]["minTrackWidthMm"]]
            .map(Value::clone)
    }

    fn compare_designs(&self) -> Result<(), String> {
        let expected = self.design.as_ref().map(|design| json!([design.revision, design.name, design.width]));
        same("the design", &json!(self.observe()), expected.unwrap_or(json!([null, null, null])))
    }

    fn write(
        &mut self,
        actor: usize,
        payload: Payload,
        key: Option<u8>,
        dry_run: bool,
    ) -> Result<(), String> {
        let (tool, mut arguments) = payload.call();
        (arguments["action_id"], arguments["dry_run"]) =
            (json!(key.map(|key| key.to_string())), dry_run.into());
        let reply = self.call(actor, tool, arguments);
        if let Some(first) =
            self.proposals.iter().find(|one| key.is_some() && (one.actor, one.key) == (actor, key))
        {
            let is_repeat = first.payload == payload;
            same(
                "a repeat's proposal",
                &reply["proposal"]["id"],
                if is_repeat { first.id.clone() } else { Value::Null },
            )?;
            return same(
                "a repeat",
                outcome(&reply),
                if is_repeat { first.outcome } else { "action_conflict" },
            );
        }
        let base = self.design.as_ref().map_or(0, |design| design.revision);
        let refusal = self.design.as_ref().map_or(Some("not_found"), |design| design.refusal(actor, payload));
        let expected = refusal.unwrap_or(match payload {
            _ if dry_run => "dry_run",
            Payload::Width(_) | Payload::Delete => "pending",
            _ => "applied",
        });
        if expected == "applied" {
            self.design = self.design.take().and_then(|design| design.apply(actor, payload));
        }
        if !dry_run && (refusal.is_none() || key.is_some()) {
            let id = reply["proposal"]["id"].clone();
            self.proposals.push(Proposal { id, actor, key, payload, base, outcome: expected });
        }
        same("a write", outcome(&reply), expected)
    }

    fn decide(&mut self, at: usize, approve: bool) -> Result<(), String> {
        let proposal = &mut self.proposals[at];
        let id = proposal.id.as_str().unwrap_or_default();
        let reply = if approve { self.server.approve(id) } else { self.server.reject(id) };
        if proposal.outcome != "pending" {
            return same("the success of a second decision", &reply["ok"], false);
        }
        proposal.outcome = match &self.design {
            _ if !approve => "rejected",
            Some(design) if design.revision == proposal.base => "applied",
            _ => "STALE_PROPOSAL",
        };
        if proposal.outcome == "applied" {
            self.design =
                self.design.take().and_then(|design| design.apply(proposal.actor, proposal.payload));
        }
        same("a decision", outcome(&reply), proposal.outcome)
    }

    fn look_up(&self, actor: usize, at: usize) -> Result<(), String> {
        let Proposal { id, actor: owner, .. } = &self.proposals[at];
        let fetched = self.call(actor, "assistant_get_proposal", json!({ "proposalId": id }));
        same("a fetched proposal", &fetched["proposal"]["id"], (*owner == actor).then(|| id.clone()))?;
        let listed = self.call(actor, "assistant_list_pending_proposals", json!({}));
        let listed =
            listed["data"]["proposals"].as_array().into_iter().flatten().map(|one| one["id"].clone());
        let own = self.proposals.iter().filter(|one| one.actor == actor && one.outcome == "pending");
        same("the pending list", &listed.collect(), own.map(|one| one.id.clone()).collect::<Value>())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_fault(seeds: u64, defects: &[Defect]) -> Option<String> {
        (0..seeds).find_map(|seed| {
            let mut bytes = [0; 4 * MOST_OPERATIONS];
            fastrand::Rng::with_seed(seed).fill(&mut bytes);
            check(&bytes, defects).err().map(|fault| format!("seed {seed}, {fault}"))
        })
    }

    #[test]
    fn the_server_agrees_with_the_model() {
        assert_eq!(first_fault(40, &[]), None);
    }

    #[test]
    fn the_model_notices_each_defect_that_needs_no_race() {
        use Defect::*;
        let identity = [InstancesMerged, ProposalsShared, UndoAnyonesChange, ActionIdsShared];
        let writes = [RepeatAppliesAgain, ConflictAppliesPayload, SpentIdReusable, DryRunWrites];
        for defect in identity.into_iter().chain(writes).chain([StaleApprovalApplies, StaleDeletionApplies]) {
            assert!(first_fault(200, &[defect]).is_some(), "{defect}");
        }
    }
}
