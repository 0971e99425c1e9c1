//! The values that the name of an argument suggests.

use super::hints;
use super::names::{has_any, is_among, stems};
use super::slot::Slot;

/// Words in an argument's name, words in its description, and values that such an argument often takes.
const USUAL_VALUES: [(&str, &str, &[&str]); 20] = [
    ("base64", "base64", &["bWNwcm92ZQ=="]),
    ("timezone tz zone", "timezone iana", &["UTC", "Europe/London"]),
    ("date day due deadline birthday", "yyyy", &["2026-01-15", "2026-01-15T12:00:00Z"]),
    ("time", "hh", &["12:00", "12:00:00", "2026-01-15T12:00:00Z"]),
    ("timestamp datetime since until", "8601", &["2026-01-15T12:00:00Z", "2026-01-15"]),
    ("cell", "", &["A1", "B3"]),
    ("range", "", &["A1:B3", "D1:D3", "A1"]),
    ("", "cell", &["A1", "H20"]),
    ("column col", "", &["A"]),
    ("formula", "", &["=1+1"]),
    ("regex regexp pattern glob", "regex glob", &["mp", "*", ".*"]),
    ("color colour", "", &["#336699", "336699", "red"]),
    ("lang language locale", "", &["en", "python", "en-US"]),
    ("currency", "", &["USD"]),
    ("country", "", &["US"]),
    ("revision rev ref commit sha target", "", &["HEAD"]),
    ("expression expr equation", "", &["1+1"]),
    ("json", "json", &["{}", "[]"]),
    ("version", "", &["1.0.0", "1"]),
    ("encoding charset", "", &["utf-8"]),
];

/// Words that name a kind of file, with its ending.
const FILE_KINDS: [(&str, &str); 11] = [
    ("csv", "csv"),
    ("image picture png", "png"),
    ("workbook excel spreadsheet sheet xlsx", "xlsx"),
    ("docx word", "docx"),
    ("presentation slide pptx", "pptx"),
    ("pdf", "pdf"),
    ("markdown note md", "md"),
    ("json", "json"),
    ("yaml", "yaml"),
    ("notebook", "ipynb"),
    ("sqlite database db", "db"),
];

/// Those that its name suggests, and those that its description does.
pub fn usual_values(slot: &Slot) -> [Vec<&'static str>; 2] {
    let described = stems(&slot.description);
    let last = slot.words.last().map_or("", String::as_str);
    let by_name = USUAL_VALUES.iter().filter(|(names, ..)| is_among(last, names));
    let by_description = USUAL_VALUES.iter().filter(|(_, words, _)| has_any(&described, words));
    [
        by_name.flat_map(|row| row.2).copied().collect(),
        by_description.flat_map(|row| row.2).copied().collect(),
    ]
}

pub fn extensions_for(words: &[String]) -> impl Iterator<Item = String> {
    FILE_KINDS.iter().filter(|(kind, _)| has_any(words, kind)).map(|(_, ending)| (*ending).to_owned())
}

/// The same for the programs that a description names.
pub fn extensions_for_programs(description: &str) -> impl Iterator<Item = String> {
    let programs = [("Word", "docx"), ("Excel", "xlsx"), ("PowerPoint", "pptx")];
    programs
        .into_iter()
        .filter(|(name, _)| hints::mentions(description, name))
        .map(|(_, ending)| ending.to_owned())
}

pub fn takes_sql(slot: &Slot, tool_description: &str) -> bool {
    let described = stems(&format!("{} {tool_description}", slot.description));
    has_any(&slot.words, "sql")
        || has_any(&slot.words, "query statement") && has_any(&described, "sql sqlite select")
}
