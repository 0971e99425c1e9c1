//! Text that matches a regular expression.

use fastrand::Rng;
use regex_syntax::hir::{Class, Hir, HirKind};

/// Bounds the text, and the work where nested repetitions yield none.
const MAX_STEPS: usize = 32 << 10;

/// `None` for a pattern that needs look-around or the like. `stretch` is how far repetitions go past their least.
pub fn matching(pattern: &str, stretch: u32, rng: &mut Rng) -> Option<String> {
    let mut text = String::new();
    let mut steps = MAX_STEPS;
    emit(&regex_syntax::parse(pattern).ok()?, stretch, rng, &mut text, &mut steps);
    Some(text)
}

fn emit(part: &Hir, stretch: u32, rng: &mut Rng, text: &mut String, steps: &mut usize) {
    *steps = steps.saturating_sub(1);
    match part.kind() {
        _ if *steps == 0 || text.len() > 64 << 10 => {}
        HirKind::Literal(literal) => text.push_str(&String::from_utf8_lossy(&literal.0)),
        HirKind::Class(Class::Unicode(class)) => {
            // `\d` and `\w` mean ASCII in JSON Schema, so printable ASCII is the safe choice.
            let holds =
                |c: &char| class.ranges().iter().any(|range| (range.start()..=range.end()).contains(c));
            let plain: Vec<char> = ('0'..='z').filter(|c| c.is_alphanumeric() && holds(c)).collect();
            let printable = if plain.is_empty() || rng.u8(..8) == 0 {
                (' '..='~').filter(holds).collect()
            } else {
                plain
            };
            text.extend(rng.choice(printable).or(class.ranges().first().map(|range| range.start())));
        }
        HirKind::Repetition(repeat) => {
            let most = repeat.max.unwrap_or(u32::MAX).min(repeat.min.saturating_add(stretch));
            let count = if rng.bool() { most } else { rng.u32(repeat.min..=most) };
            for _ in 0..count.min(4_096) {
                if *steps > 0 {
                    emit(&repeat.sub, stretch.min(3), rng, text, steps);
                }
            }
        }
        HirKind::Capture(group) => emit(&group.sub, stretch, rng, text, steps),
        HirKind::Concat(parts) => {
            for part in parts {
                emit(part, stretch, rng, text, steps);
            }
        }
        HirKind::Alternation(options) => {
            if let Some(part) = rng.choice(options) {
                emit(part, stretch, rng, text, steps);
            }
        }
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => {}
    }
}
