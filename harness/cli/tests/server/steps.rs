//! Each kind of step, passing and failing, and the mistakes that a file can have.

use std::path::Path;
use std::process::Command;

use crate::common::{LEGACY, MCPROVE, MODERN, repository};
use crate::judging::judge;
use crate::support::text;

/// Scenarios with no heading, each after a line `# NAME: OUTCOME[: PART OF THE MESSAGE]`.
const CASES: &str = include_str!("steps.txt");

fn plays_as_listed(transport: &str, revision: &str) {
    let folder = tempfile::tempdir().unwrap();
    let mut expected = Vec::new();
    for case in CASES.split("# ").skip(1) {
        let (heading, body) = case.split_once('\n').unwrap();
        let heading: Vec<&str> = heading.splitn(3, ": ").collect();
        let body = body.replace("CONTRACTS", repository().join("scenarios/contracts").to_str().unwrap());
        let scenario = format!("scenario: 1\nserver: {{ args: [--profile, conformance] }}\n{body}");
        std::fs::write(folder.path().join(format!("{}.yaml", heading[0])), scenario).unwrap();
        expected.push(heading);
    }
    let target = format!("--reference --transport {transport} --revision {revision}");
    let played = judge(&format!("run --timeout 4 {target}"), &[folder.path().to_str().unwrap()]);
    let mut surprises = Vec::new();
    for case in expected {
        let result = played.results.iter().find(|result| result["subject"] == case[0]).expect(case[0]);
        if result["outcome"] != case[1]
            || case.get(2).is_some_and(|part| !text(&result["message"]).contains(part))
        {
            surprises.push(format!("{case:?}: {result}\n"));
        }
    }
    assert!(played.status == 1 && surprises.is_empty(), "{}", surprises.concat());
}

#[test]
fn in_the_legacy_era_on_http() {
    plays_as_listed("http", LEGACY);
}

#[test]
fn in_the_modern_era_on_stdio() {
    plays_as_listed("stdio", MODERN);
}

#[test]
fn a_snapshot_masks_what_is_volatile_and_shows_a_difference() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("named.yaml");
    let play = |name: &str, flag: &str| {
        let call = format!("call: {{ tool: designer_create_design, with: {{ name: {name} }} }}");
        let snapshot = "snapshot: { name: made, of: $.json, redact: [$.json.proposal.id] }";
        let step = format!("{{ {call}, save: {{ design: $.json.data.designId }}, {snapshot} }}");
        std::fs::write(&path, format!("scenario: 1\nsteps: [{step}]")).unwrap();
        judge(
            &format!("run --reference --transport stdio --revision {MODERN} {flag}"),
            &[path.to_str().unwrap()],
        )
    };
    assert_eq!(play("First", "").status, 2, "there is no snapshot yet");
    play("First", "--update").assert_clean();
    play("First", "").assert_clean();
    let changed = play("Second", "");
    changed.finding("scenario.steps");
    let has_line = |sign, name| changed.output.lines().any(|line| line.contains(sign) && line.contains(name));
    assert!(has_line("-  ", "First") && has_line("+  ", "Second"), "{}", changed.output);
}

/// What `command` says about a file. The target would leave a trace if it were started.
fn refusal(folder: &Path, command: &str, content: &str) -> String {
    std::fs::write(folder.join("file.yaml"), content).unwrap();
    let arguments = [command, "file.yaml", "--", "touch", "started"];
    let output = Command::new(MCPROVE).current_dir(folder).args(arguments).output().unwrap();
    assert!(output.status.code() == Some(2) && !folder.join("started").exists(), "{content}: {output:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn a_mistake_gets_its_line_before_anything_is_sent() {
    let folder = tempfile::tempdir().unwrap();
    let steps = [
        ("cal: { tool: a }", "did you mean `call`?"),
        ("call: { tool: a, as: anna }", "did you mean `ana`?"),
        ("http: { get: a, as: anna }", "did you mean `ana`?"),
        ("call: { tool: a, with: { x: '${rum}' } }", "did you mean `run`?"),
        ("{ call: { tool: a }, expect: { $.x: { contain: y } } }", "did you mean `contains`?"),
        ("{ call: { tool: a }, expect: { '$[': 1 } }", "is no JSONPath"),
        ("{ call: { tool: a }, pause: 1 }", "one action"),
        ("{ pause: 1, save: { a: $.b } }", "cannot go with this step"),
        ("await: nothing", "no earlier step"),
        ("raw: { base64: '!' }", "no Base64"),
        ("check: http.origin.rejectd", "did you mean `http.origin.rejected`?"),
        ("judge: idempotency", "needs a `contract`"),
    ];
    let roles = "write: { call: a, with: { x: '${marker}' } }, observe: { call: b }";
    let contracts = [
        (format!("roles: {{ {roles}, aprove: {{ call: c }} }}"), "did you mean `approve`?"),
        ("roles: { write: { call: a }, observe: { call: b } }".to_owned(), "must send ${marker}"),
        (format!("promises: {{ idempotency: {{}} }}\nroles: {{ {roles} }}"), "sends ${key}"),
    ];
    let scenarios = steps
        .map(|(step, why)| ("run", format!("scenario: 1\nactors: {{ ana: {{}} }}\nsteps:\n- {step}"), why));
    let contracts = contracts.map(|(rest, why)| ("verify", format!("contract: 1\n\n\n{rest}"), why));
    for (command, content, why) in scenarios.into_iter().chain(contracts) {
        for saved in [content.clone(), format!("\u{feff}{}", content.replace('\n', "\r\n"))] {
            let message = refusal(folder.path(), command, &saved);
            assert!(message.contains("file.yaml:4") && message.contains(why), "{content}: {message}");
        }
    }
}
