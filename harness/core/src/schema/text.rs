//! Strings for a schema. Addresses stay under `.invalid`, and nothing here is an attack payload.

use fastrand::Rng;
use serde_json::Value;

use super::pattern;

/// Stands for a lone surrogate, which a Rust string cannot hold, until the message is serialized.
pub const LONE_SURROGATE: char = '\u{10fffd}';
const LONGEST: usize = 100_000;

pub fn with_lone_surrogates(json: &str) -> String {
    json.replace(LONE_SURROGATE, "\\ud800")
}

/// The words of a name, in lower case, whether it is written `delayMs` or `delay_ms`.
pub fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (previous, next) in " ".chars().chain(name.chars()).zip(name.chars()) {
        if previous.is_lowercase() && next.is_uppercase() {
            spaced.push(' ');
        }
        spaced.extend(next.to_lowercase());
    }
    spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// The `format`, or the one that the name suggests where a wrong guess could reach a real host.
pub fn format_of<'a>(schema: &'a Value, name: &str) -> Option<&'a str> {
    schema["format"].as_str().or_else(|| {
        words(name).iter().rev().find_map(|word| match word.trim_end_matches('s') {
            "url" | "uri" | "endpoint" | "href" | "link" | "webhook" => Some("uri"),
            "host" | "hostname" | "domain" | "ip" => Some("hostname"),
            "email" => Some("email"),
            _ => None,
        })
    })
}

fn formatted(format: &str, rng: &mut Rng) -> Option<String> {
    let n = rng.u32(..100_000);
    let day = ["2026-01-15", "1970-01-01", "2024-02-29", "9999-12-31"][rng.usize(..4)];
    Some(match format {
        "uri" | "url" | "iri" | "uri-reference" | "iri-reference" | "uri-template" => {
            format!("https://mcprove.invalid/{n}")
        }
        "hostname" | "idn-hostname" => format!("h{n}.mcprove.invalid"),
        "email" | "idn-email" => format!("u{n}@mcprove.invalid"),
        "ipv4" => format!("192.0.2.{}", n % 256),
        "ipv6" => format!("2001:db8::{:x}", n % 65_536),
        "date" => day.to_owned(),
        "date-time" => format!("{day}T23:59:{:02}Z", n % 60),
        "time" => format!("12:00:{:02}Z", n % 60),
        "duration" => "PT1S".to_owned(),
        "uuid" => format!("00000000-0000-4000-8000-{n:012}"),
        "json-pointer" => format!("/{n}"),
        "byte" | "base64" => "bWNwcm92ZQ==".to_owned(),
        _ => return None,
    })
}

/// Whether its format or name dictates the form of the text.
pub fn is_address_or_formatted(schema: &Value, name: &str) -> bool {
    format_of(schema, name).and_then(|format| formatted(format, &mut Rng::with_seed(0))).is_some()
}

/// Whether any text will do, so that a marker can go there.
pub fn is_free(schema: &Value, name: &str) -> bool {
    ["pattern", "enum", "const"].iter().all(|keyword| schema.get(keyword).is_none())
        && !is_address_or_formatted(schema, name)
}

pub fn length_bounds(schema: &Value) -> (usize, usize) {
    let bound = |keyword: &str| schema[keyword].as_u64().map(|length| length.min(LONGEST as u64) as usize);
    let least = bound("minLength").unwrap_or(0);
    (least, bound("maxLength").unwrap_or(LONGEST).max(least))
}

/// Cuts or pads `text` to the schema's lengths.
pub fn fitted(text: &str, schema: &Value) -> String {
    let (least, most) = length_bounds(schema);
    let length = text.chars().count().clamp(least, most);
    text.chars().chain(std::iter::repeat('x')).take(length).collect()
}

/// A string that its format or pattern dictates, if it has either.
pub fn constrained(schema: &Value, name: &str, rng: &mut Rng) -> Option<String> {
    let by_format = format_of(schema, name).and_then(|format| formatted(format, rng));
    let Some(source) = schema["pattern"].as_str() else { return by_format };
    let (least, most) = length_bounds(schema);
    let stretch = [3, least as u32, most.min(300) as u32][rng.usize(..3)];
    // What a pattern yields could name a real host, so an address never comes from one.
    by_format.or_else(|| pattern::matching(source, stretch, rng))
}

pub fn edgy(schema: &Value, rng: &mut Rng) -> String {
    let (least, most) = length_bounds(schema);
    let word = |rng: &mut Rng| (0..rng.usize(1..12)).map(|_| rng.alphanumeric()).collect::<String>();
    let odd = [
        "\n",
        "\r\n",
        "\t",
        " ",
        "\0",
        "é",
        "€",
        "😀",
        "\u{2028}",
        "\u{202e}",
        "e\u{301}",
        "İß",
        "\u{feff}",
        "\"",
        "\\",
        "%",
        "{}",
        ",",
        "-",
        "\u{10fffd}",
    ];
    let text = match rng.u8(..40) {
        0..=3 => String::new(),
        4 => "x".repeat(least),
        5 if schema.get("maxLength").is_some() => "😀".repeat(most.min(4_096)),
        5 | 6 => ["x", "€"][rng.usize(..2)].repeat([256, 1_025, 4_097, 10_001, 65_537][rng.usize(..5)]),
        7 => ["0", "-1", "1.5", "true", "null", "NaN", "[]"][rng.usize(..7)].to_owned(),
        8..=11 => odd[rng.usize(..odd.len())].to_owned(),
        12..=23 => format!("{}{}{}", word(rng), odd[rng.usize(..odd.len())], word(rng)),
        _ => word(rng),
    };
    fitted(&text, schema)
}
