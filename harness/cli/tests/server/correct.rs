//! The correct server raises no alarm.

use std::collections::BTreeSet;

use crate::judging::judge;
use crate::support::{LEGACY, MODERN};

#[test]
fn it_passes_every_check() {
    let checked = judge("check --reference --strict", &[]);
    checked.assert_clean();
    assert!(checked.all("id", "pass").len() >= 100, "{}", checked.output);
}

#[test]
fn it_passes_every_scenario() {
    let played =
        judge(&format!("run scenarios --reference --strict --revision {LEGACY} --revision {MODERN}"), &[]);
    played.assert_clean();
    let passed = played.all("subject", "pass");
    assert_eq!(&played.all("subject", "skip") - &passed, BTreeSet::new(), "these never ran");
}

#[test]
fn ten_seeds_raise_no_alarm() {
    let settings = [("stdio", LEGACY), ("http", MODERN), ("stdio", MODERN), ("http", LEGACY)];
    for (seed, (transport, revision)) in (1..=10).zip(settings.iter().cycle()) {
        let target = format!("--reference --transport {transport} --revision {revision}");
        judge(&format!("verify scenarios/contracts/board.yaml --seed {seed} --rounds 1 {target}"), &[])
            .assert_clean();
    }
}
