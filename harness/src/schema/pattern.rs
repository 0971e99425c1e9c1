//! Text that matches a regular expression.

use fastrand::Rng;
use regex_syntax::hir::{Class, Hir, HirKind};

/// `None` for a pattern that needs look-around or the like. `stretch` is how far repetitions go past their least.
pub fn matching(pattern: &str, stretch: u32, rng: &mut Rng) -> Option<String> {
    let mut text = String::new();
    emit(&regex_syntax::parse(pattern).ok()?, stretch, rng, &mut text);
    Some(text)
}

fn emit(part: &Hir, stretch: u32, rng: &mut Rng, text: &mut String) {
    match part.kind() {
        _ if text.len() > 64 << 10 => {}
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
            (0..count.min(4_096)).for_each(|_| {
                if text.len() <= 64 << 10 {
                    emit(&repeat.sub, stretch.min(3), rng, text);
                }
            });
        }
        HirKind::Capture(group) => emit(&group.sub, stretch, rng, text),
        HirKind::Concat(parts) => parts.iter().for_each(|part| emit(part, stretch, rng, text)),
        HirKind::Alternation(options) => {
            rng.choice(options).into_iter().for_each(|part| emit(part, stretch, rng, text))
        }
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => {}
    }
}
