//! Puts findings into words, and gives them ids.

use std::collections::BTreeMap;

use super::judge::Finding;
use super::object::{Object, Origin, Part, Role};
use super::{ItemKind, Severity, Status, Subject, Violation, ViolationType};
use crate::board::{Board, ItemId, Layers};
use crate::geometry::{Point, to_mm};

/// One violation for each pair of parts, at its worst place.
pub(super) fn violations<'a>(
    board: &Board,
    findings: impl Iterator<Item = &'a Finding>,
    object: impl Fn(usize) -> &'a Object,
) -> Vec<Violation> {
    let mut worst = BTreeMap::new();
    for finding in findings {
        let mut pair = finding.objects.map(&object);
        pair.sort_by_key(|object| (kind(object), object.role == Role::Edge, object.id, object.part));
        if matches!(pair[0].role, Role::Keepout(_)) {
            pair.reverse();
        }
        // The rings and the hole of one via can tie, and the order of findings depends on past edits.
        let pieces = pair.map(|object| (object.rank, object.layers, object.role == Role::Hole));
        let rank = (finding.sizes, part(pair[1]), finding.at, pieces);
        let entry = worst.entry(identity(finding.kind, pair)).or_insert((rank, finding, pair));
        if rank < entry.0 {
            *entry = (rank, finding, pair);
        }
    }
    // Pads that are too close to each other are not reported again for their holes.
    let is_repeat = |finding: &Finding, pair: [&Object; 2]| {
        finding.kind == ViolationType::HoleClearance
            && pair.iter().all(|object| object.pad().is_some())
            && worst.contains_key(&identity(ViolationType::Clearance, pair))
    };
    let distinct = worst.values().filter(|(_, finding, pair)| !is_repeat(finding, *pair));
    let mut violations: Vec<Violation> =
        distinct.map(|&(_, finding, pair)| violation(finding, pair)).collect();
    settle(board, &mut violations);
    violations
}

fn part(object: &Object) -> (ItemId, Part) {
    (object.id, object.part)
}

/// Findings that share this are one violation. As in KiCad, an item is reported against one edge
/// or keepout only, and against a zone once for each layer.
fn identity(kind: ViolationType, [a, b]: [&Object; 2]) -> impl Ord + use<> {
    let is_once = matches!(kind, ViolationType::CopperEdgeClearance | ViolationType::ItemsNotAllowed);
    let second = (!is_once).then(|| part(b));
    (kind, part(a), second, poured_layer([a, b]))
}

fn poured_layer(pair: [&Object; 2]) -> Layers {
    pair.iter().find(|object| object.role == Role::Fill).map_or(Layers::NONE, |fill| fill.layers)
}

fn violation(finding: &Finding, pair: [&Object; 2]) -> Violation {
    let objects = &pair[..if pair[0].is_sibling_of(pair[1]) { 1 } else { 2 }];
    let subjects: Vec<Subject> = objects.iter().map(|object| subject(object)).collect();
    let mut prints: Vec<String> =
        objects.iter().zip(&subjects).map(|(object, subject)| fingerprint(object, subject)).collect();
    prints.sort();
    prints.push(format!("{} {}", poured_layer(pair).0, finding.is_short()));
    let mut violation = unjudged(finding.kind, finding.at, &prints.join("\n"), subjects);
    violation.short = finding.is_short();
    (violation.actual, violation.required) = finding.sizes.unzip();
    let figures = match finding.sizes {
        _ if violation.short => ": a short circuit".to_owned(),
        Some((actual, required)) => format!(": {:.4} mm, needs {:.4} mm", to_mm(actual), to_mm(required)),
        None => String::new(),
    };
    let labels: Vec<&str> = violation.subjects.iter().map(|subject| subject.label.as_str()).collect();
    violation.message = format!("{} {}{figures}", heading(finding.kind), labels.join(" and "));
    if finding.kind == ViolationType::ItemsNotAllowed {
        // KiCad lists only the intruder.
        violation.subjects.truncate(1);
    }
    violation
}

/// A violation whose message, severity and status are still to be set.
pub(super) fn unjudged(
    kind: ViolationType,
    at: Point,
    fingerprint: &str,
    subjects: Vec<Subject>,
) -> Violation {
    // FNV-1a, because stored waivers need a hash that never changes.
    let hash = fingerprint
        .bytes()
        .fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    Violation {
        id: format!("{kind}-{:012x}", (hash ^ hash >> 48) & 0xffff_ffff_ffff),
        kind,
        severity: Severity::Error,
        status: Status::Active,
        short: false,
        at,
        actual: None,
        required: None,
        subjects,
        message: String::new(),
    }
}

/// Sorts, numbers the violations of items that are exact copies, and applies severities and waivers.
pub(super) fn settle(board: &Board, violations: &mut [Violation]) {
    violations.sort_by(|a, b| (a.kind, &a.id).cmp(&(b.kind, &b.id)));
    for copies in violations.chunk_by_mut(|a, b| a.id == b.id) {
        for (number, copy) in (1..).zip(copies).skip(1) {
            copy.id = format!("{}-{number}", copy.id);
        }
    }
    for violation in violations {
        violation.severity = board.rules().severity(violation.kind);
        if violation.severity == Severity::Ignore {
            violation.status = Status::Hidden;
        } else if !violation.short && board.waivers().contains_key(&violation.id) {
            violation.status = Status::Waived;
        }
    }
}

fn heading(kind: ViolationType) -> &'static str {
    match kind {
        ViolationType::Clearance => "clearance between",
        ViolationType::ShortingItems => "different nets on",
        ViolationType::HoleClearance => "hole clearance between",
        ViolationType::HoleNearHole => "distance between the holes of",
        ViolationType::HolesCoLocated => "one place for the holes of",
        ViolationType::CopperEdgeClearance => "edge clearance between",
        ViolationType::TrackWidth => "width of",
        ViolationType::ViaDiameter => "diameter of",
        ViolationType::DrillOutOfRange | ViolationType::MicroviaDrillOutOfRange => "drill of",
        ViolationType::AnnularWidth => "annular ring of",
        ViolationType::ItemsNotAllowed => "banned overlap of",
        ViolationType::TrackDangling => "loose end on",
        ViolationType::ViaDangling => "fewer than two layers connect to",
        ViolationType::CourtyardsOverlap => "overlap of",
        ViolationType::InvalidOutline => "invalid outline at",
        ViolationType::UnconnectedItems => "no connection between",
    }
}

fn kind(object: &Object) -> ItemKind {
    match object.origin() {
        Origin::Track(_) => ItemKind::Track,
        Origin::Via(_) => ItemKind::Via,
        Origin::Pad(_) => ItemKind::Pad,
        Origin::Zone(_) | Origin::Keepout(_) => ItemKind::Zone,
        Origin::Graphic(_) | Origin::Courtyard => ItemKind::Graphic,
        Origin::Text(_) => ItemKind::Text,
    }
}

pub(super) fn subject(object: &Object) -> Subject {
    let net = object.net_name().cloned().unwrap_or_default();
    let reference = object.footprint().map_or("", |footprint| &footprint.reference);
    let layers = object.layers.iter().take(1).map(|layer| layer.to_string()).collect::<String>();
    let on_net = if net.is_none() { String::new() } else { format!(" [{net}]") };
    let label = match object.origin() {
        Origin::Track(_) => format!("track{on_net} on {layers}"),
        Origin::Via(_) => format!("via{on_net}"),
        Origin::Pad(pad) if pad.number.is_empty() => format!("unnumbered pad of {reference}{on_net}"),
        Origin::Pad(pad) => format!("pad {reference}.{}{on_net}", pad.number),
        Origin::Zone(_) => format!("zone{on_net} on {layers}"),
        Origin::Keepout(keepout) => format!("keepout {}", keepout.name).trim_end().to_owned(),
        Origin::Graphic(graphic) => format!("graphic{on_net} on {}", graphic.surface),
        Origin::Text(text) => {
            format!("text {:?} on {layers}", text.text.chars().take(40).collect::<String>())
        }
        Origin::Courtyard => format!("courtyard of {reference}"),
    };
    Subject {
        item: object.id,
        kind: kind(object),
        anchor: object.anchor(),
        layers: object.layers,
        net,
        label,
    }
}

/// What the object is, in terms that outlast saving the board and editing other items. Stored
/// waivers depend on this text.
fn fingerprint(object: &Object, subject: &Subject) -> String {
    let (tag, detail) = match object.origin() {
        Origin::Track(track) => ('t', format!("{} {} {}", track.end.x, track.end.y, track.layer)),
        Origin::Via(_) => ('v', String::new()),
        Origin::Pad(pad) => ('p', pad.number.clone()),
        Origin::Zone(_) => ('z', String::new()),
        Origin::Keepout(_) => ('k', String::new()),
        Origin::Graphic(graphic) => ('g', graphic.surface.to_string()),
        Origin::Text(text) => ('x', text.layer.to_string()),
        Origin::Courtyard => ('f', String::new()),
    };
    format!("{tag} {} {} {} {detail}", subject.anchor.x, subject.anchor.y, subject.net)
}
