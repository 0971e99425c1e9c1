//! Files that cannot be read, and the limits.

use mcprove_pcb::{kicad, properties};

use crate::support::*;

fn refusal(text: &str) -> String {
    kicad::read(text, None).unwrap_err().to_string()
}

#[test]
fn a_foreign_file_is_named_for_what_it_is() {
    assert_eq!(refusal(" \n"), "line 2: the file is empty");
    assert_eq!(refusal("(kicad_sch (version 20211123))"), "line 1: this is a KiCad schematic, not a board");
    assert_eq!(refusal("\n(footprint \"R\")"), "line 2: this is a KiCad footprint, not a board");
    assert_eq!(
        refusal("<?xml?><eagle/>"),
        "line 1: this is not a KiCad board, which starts with `(kicad_pcb`"
    );
}

#[test]
fn a_fault_gets_its_line_and_cause() {
    let text = sampler_text(6);
    for (old, new, cause) in [
        ("20211014", "20990101", "file version 20990101 is newer than that of KiCad 10 (20260206)"),
        ("20211014", "2", "file version 2 is older than that of KiCad 4; save the board in a later KiCad"),
        ("(start 8 9)", "(start 8,5 9)", "expected a number, found `8,5`"),
        ("(start 8 9)", "(start NaN 9)", "expected a number, found `NaN`"),
        ("(start 8 9)", "(start 8)", "`start` has too few values"),
        ("(start 8 9)", "", "`segment` has no `start`"),
        ("(start 8 9)", "(start 1e30 9)", "1e30 mm is beyond the limit of 2147 mm"),
        ("(width 0.25)", "(width -1)", "a size of -1 mm is below zero"),
        ("smd roundrect", "smd star\u{7f}", "`star\\u{7f}` is no known pad shape"),
    ] {
        let place = text.find(old).unwrap();
        let line = text[..place].matches('\n').count() + 1;
        assert_eq!(refusal(&text.replacen(old, new, 1)), format!("line {line}: {cause}"));
    }
}

#[test]
fn a_file_that_is_cut_anywhere_is_refused_at_its_last_line() {
    let text = sampler_text(8);
    for length in (12..text.trim_end().len()).step_by(7) {
        let error = kicad::read(&text[..length], None).unwrap_err();
        assert!(error.cause.ends_with("it is cut short"), "{error}");
        assert_eq!(error.line, text[..length].trim_end().lines().count());
    }
}

#[test]
fn nesting_and_size_are_limited() {
    let deep = format!("(kicad_pcb {}", "(".repeat(1_000_000));
    assert_eq!(refusal(&deep), "line 1: lists are nested deeper than the limit of 64");
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(kicad::MAX_FILE_BYTES as u64 + 1).unwrap();
    assert!(kicad::load(file.path()).unwrap_err().to_string().ends_with("larger than the limit of 256 MiB"));
}

#[test]
fn a_fault_in_the_project_names_that_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.kicad_pcb");
    std::fs::write(&path, sampler_text(6)).unwrap();
    for (project, expected) in [
        (&b"{\n\"board\": "[..], "a.kicad_pro:2: this is not a KiCad project"),
        (b"{\n\n\"\xe9\": 1}", "a.kicad_pro:3: this is not UTF-8 text"),
        (
            br#"{"net_settings": {"classes": [{"name": "Default", "clearance": "0,2"}]}}"#,
            "`clearance` is not a number",
        ),
    ] {
        std::fs::write(path.with_extension("kicad_pro"), project).unwrap();
        let message = kicad::load(&path).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn no_number_at_its_limit_overflows() {
    let text = sampler_text(9);
    let body = text.find("(footprint").unwrap();
    let words: Vec<&str> = text[body..].split_inclusive([' ', ')']).collect();
    for (place, word) in words.iter().enumerate() {
        let (number, rest) = word.split_at(word.len() - 1);
        for extreme in ["2147", "-2147", "0"].into_iter().filter(|_| number.parse::<f64>().is_ok()) {
            let before = words[..place].concat();
            let after = words[place + 1..].concat();
            properties::reading_loses_nothing(
                &format!("{}{before}{extreme}{rest}{after}", &text[..body]),
                None,
            );
        }
    }
}
