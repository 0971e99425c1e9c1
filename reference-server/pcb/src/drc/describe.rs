//! Puts findings into words, and gives them ids.

use std::collections::BTreeMap;

use super::exclusion::excludes;
use super::finding::{Detail, Finding};
use super::object::{Object, Origin, Role};
use super::rulebook::Rulebook;
use super::{ItemKind, Severity, Status, Subject, Violation, ViolationType};
use crate::board::{Board, Flaw, Layers, Rules, Surface};
use crate::geometry::{Point, to_mm};

/// One violation for each pair of parts, at its worst place. They still have to be [settled](settle).
pub(super) fn violations<'a>(
    findings: &[Finding],
    rulebook: &Rulebook,
    object: impl Fn(usize) -> &'a Object,
) -> Vec<Violation> {
    let mut worst = BTreeMap::new();
    for finding in findings {
        let mut pair = finding.objects.map(&object);
        pair.sort_by_key(|object| {
            (object.role != Role::Silk, object.role == Role::Edge, kind(object), object.key())
        });
        if matches!(pair[0].role, Role::Keepout(_)) {
            pair.reverse();
        }
        // The rings and the hole of one via can tie, and the order of findings depends on past edits.
        let pieces = pair.map(|object| (object.rank, object.layers, object.role == Role::Hole));
        let rank = (severity(finding, rulebook), finding.detail, pair[1].key(), finding.at, pieces);
        let entry = worst.entry(identity(finding, pair)).or_insert((rank, finding, pair));
        if rank < entry.0 {
            *entry = (rank, finding, pair);
        }
    }
    // Pads that are too close to each other are not reported again for their holes.
    let is_repeat = |finding: &Finding, pair: [&Object; 2]| {
        let is_reported = |kind| worst.contains_key(&identity(&Finding { kind, ..*finding }, pair));
        finding.kind == ViolationType::HoleClearance
            && pair.iter().all(|object| object.pad().is_some())
            && (is_reported(ViolationType::Clearance) || is_reported(ViolationType::ShortingItems))
    };
    let distinct = worst.values().filter(|(_, finding, pair)| !is_repeat(finding, *pair));
    distinct.map(|&(_, finding, pair)| violation(finding, pair, rulebook, &object)).collect()
}

/// Findings that share this are one violation. As in KiCad, an item is reported against one keepout
/// only, against one edge and one margin unless it is a track, and against a zone once for each layer.
fn identity(finding: &Finding, [a, b]: [&Object; 2]) -> impl Ord + use<> {
    let is_banned = finding.kind == ViolationType::ItemsNotAllowed;
    let is_once = is_banned
        || matches!(finding.kind, ViolationType::SilkOverCopper | ViolationType::SilkEdgeClearance)
        || (finding.kind == ViolationType::CopperEdgeClearance && a.role != Role::Track);
    let layer = if is_banned { Layers::NONE } else { poured_layer([a, b]) };
    let place = matches!(finding.kind, ViolationType::IsolatedCopper).then_some(finding.at);
    let apart = match finding.detail {
        Detail::Flaw(place) | Detail::Rival(place) => Some(place as u32),
        _ if finding.kind == ViolationType::CopperEdgeClearance => {
            (b.surface() == Surface::Margin).then_some(0)
        }
        _ if finding.kind == ViolationType::AssertionFailure || finding.kind.is_about_whole_net() => {
            finding.rule
        }
        _ => None,
    };
    (finding.kind, a.key(), (!is_once).then(|| b.key()), layer, place, apart)
}

fn poured_layer(pair: [&Object; 2]) -> Layers {
    pair.iter().find(|object| object.role == Role::Fill).map_or(Layers::NONE, |fill| fill.layers)
}

/// A custom rule's own severity counts, unless the project ignores the whole type.
fn severity(finding: &Finding, rulebook: &Rulebook) -> Severity {
    let of_type = rulebook.rules.severity(finding.kind);
    let of_rule = finding.rule.and_then(|rule| rulebook.custom.severity(rule));
    if of_type == Severity::Ignore { of_type } else { of_rule.unwrap_or(of_type) }
}

fn violation<'a>(
    finding: &Finding,
    pair: [&'a Object; 2],
    rulebook: &Rulebook,
    object: impl Fn(usize) -> &'a Object,
) -> Violation {
    let rules = &rulebook.rules;
    if let (Detail::Flaw(place), Some(footprint)) = (finding.detail, pair[0].footprint()) {
        let subject = Subject { anchor: finding.at, ..subject(pair[0]) };
        return flaw(&footprint.details.flaws[place], finding.at, vec![subject], rules);
    }
    let mut objects = pair[..if pair[0].is_sibling_of(pair[1]) { 1 } else { 2 }].to_vec();
    if let Detail::Rival(rival) = finding.detail {
        objects = vec![object(finding.objects[0]), object(rival), object(finding.objects[1])];
    }
    let subjects: Vec<Subject> = objects.iter().map(|object| subject(object)).collect();
    let mut prints: Vec<String> =
        objects.iter().zip(&subjects).map(|(object, subject)| fingerprint(object, subject)).collect();
    prints.sort();
    prints.push(format!("{} {}", poured_layer(pair).0, finding.is_short()));
    let mut violation = unjudged(finding.kind, finding.at, &prints.join("\n"), subjects, rules);
    violation.severity = severity(finding, rulebook);
    violation.short = finding.is_short();
    (violation.actual, violation.required) = match finding.detail {
        Detail::Short(required) => (Some(0), Some(required)),
        Detail::Length(actual, required) => (Some(actual), Some(required)),
        _ => (None, None),
    };
    violation.message = message(finding, &violation.subjects, rulebook);
    if matches!(finding.kind, ViolationType::ItemsNotAllowed | ViolationType::SilkOverCopper) {
        // KiCad lists only the intruder.
        violation.subjects.truncate(1);
    }
    if rules.exclusions.iter().any(|exclusion| excludes(exclusion, &violation, &objects)) {
        violation.status = Status::Hidden;
    }
    violation
}

fn message(finding: &Finding, subjects: &[Subject], rulebook: &Rulebook) -> String {
    let verb = |actual: i64, limit: i64| if actual < limit { "needs" } else { "may be at most" };
    let figures = match finding.detail {
        _ if finding.is_short() => ": a short circuit".to_owned(),
        Detail::Length(actual, limit) => {
            format!(": {:.4} mm, {} {:.4} mm", to_mm(actual), verb(actual, limit), to_mm(limit))
        }
        Detail::Number(actual, limit) => format!(": {actual}, {} {limit}", verb(actual, limit)),
        _ => String::new(),
    };
    let names = match subjects {
        [first] if finding.kind.is_about_whole_net() => format!("the net [{}]", first.net),
        [from, to] if finding.kind.is_about_whole_net() => {
            format!("the route from {} to {}", from.label, to.label)
        }
        [opening, first, second] => {
            format!("{} and {}, both at {}", first.label, second.label, opening.label)
        }
        _ => subjects.iter().map(|subject| subject.label.as_str()).collect::<Vec<_>>().join(" and "),
    };
    let rule =
        finding.rule.map(|rule| format!(" (rule {:?})", rulebook.custom.name(rule))).unwrap_or_default();
    format!("{} {names}{figures}{rule}", heading(finding.kind))
}

/// The violation for a flaw that lies at this place on the board.
pub(super) fn flaw(flaw: &Flaw, at: Point, subjects: Vec<Subject>, rules: &Rules) -> Violation {
    let is_excluded = rules.exclusions.iter().any(|it| it.kind == flaw.kind && it.at.distance(at) < 10.0);
    Violation {
        message: flaw.message.clone(),
        status: if is_excluded { Status::Hidden } else { Status::Active },
        ..unjudged(flaw.kind, at, &format!("{} {} {}", at.x, at.y, flaw.message), subjects, rules)
    }
}

/// A violation whose message is still to be set.
pub(super) fn unjudged(
    kind: ViolationType,
    at: Point,
    fingerprint: &str,
    subjects: Vec<Subject>,
    rules: &Rules,
) -> Violation {
    // FNV-1a, because stored waivers need a hash that never changes.
    let hash = fingerprint
        .bytes()
        .fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    Violation {
        id: format!("{kind}-{:012x}", (hash ^ hash >> 48) & 0xffff_ffff_ffff),
        kind,
        severity: rules.severity(kind),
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
        if violation.severity == Severity::Ignore || violation.status == Status::Hidden {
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
        ViolationType::ItemsNotAllowed => "not allowed:",
        ViolationType::TrackDangling => "loose end on",
        ViolationType::ViaDangling => "fewer than two layers connect to",
        ViolationType::CourtyardsOverlap => "overlap of",
        ViolationType::TracksCrossing => "crossing of",
        ViolationType::TrackAngle => "degrees between",
        ViolationType::TrackSegmentLength | ViolationType::LengthOutOfRange => "length of",
        ViolationType::SolderMaskBridge => "no solder mask between",
        ViolationType::StarvedThermal => "spokes between",
        ViolationType::ZonesIntersect => "one priority for the overlap of",
        ViolationType::IsolatedCopper => "no pad on an island of",
        ViolationType::MalformedCourtyard => "open or crossed courtyard on",
        ViolationType::MissingCourtyard => "no courtyard on",
        ViolationType::PthInsideCourtyard | ViolationType::NpthInsideCourtyard => "hole under a part:",
        ViolationType::SkewOutOfRange => "skew of",
        ViolationType::TooManyVias => "vias of",
        ViolationType::DiffPairGapOutOfRange => "pair gap between",
        ViolationType::DiffPairUncoupledLengthTooLong => "uncoupled length of",
        ViolationType::AssertionFailure => "failed assertion on",
        ViolationType::SilkOverlap | ViolationType::SilkEdgeClearance => "silkscreen clearance between",
        ViolationType::SilkOverCopper => "silkscreen on bare copper:",
        ViolationType::TextHeight => "height of",
        ViolationType::TextThickness => "thickness of",
        ViolationType::UnconnectedItems => "no connection between",
        _ => "fault in",
    }
}

fn kind(object: &Object) -> ItemKind {
    match object.origin() {
        Origin::Track(_) => ItemKind::Track,
        Origin::Via(_) => ItemKind::Via,
        Origin::Pad(_) => ItemKind::Pad,
        Origin::Zone(_) | Origin::Keepout(_) => ItemKind::Zone,
        Origin::Graphic(_) | Origin::Footprint(_) => ItemKind::Graphic,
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
            format!("text {:?} on {}", text.text.chars().take(40).collect::<String>(), text.surface())
        }
        Origin::Footprint(_) if object.role == Role::Courtyard => format!("courtyard of {reference}"),
        Origin::Footprint(_) => format!("footprint {reference}"),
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
        Origin::Footprint(_) => ('f', String::new()),
    };
    format!("{tag} {} {} {} {detail}", subject.anchor.x, subject.anchor.y, subject.net)
}
