//! The correct server raises no alarm.

use std::collections::BTreeSet;

use crate::common::{LEGACY, MODERN};
use crate::judging::judge;

#[test]
fn it_passes_every_check() {
    let checked = judge("check --reference --strict", &[]);
    checked.assert_clean();
    assert!(checked.all("id", "pass").len() >= 100, "{}", checked.output);
}

#[test]
fn it_passes_every_scenario() {
    let both = [("http", LEGACY), ("stdio", MODERN)].map(|(transport, revision)| {
        judge(
            &format!("run scenarios --reference --strict --transport {transport} --revision {revision}"),
            &[],
        )
    });
    for judged in &both {
        judged.assert_clean();
    }
    let [first, second] = both.each_ref().map(|played| played.all("subject", "skip"));
    assert_eq!(&first & &second, BTreeSet::new(), "these never ran");
}

#[test]
#[ignore = "slow: the other eight pairs of revision and transport"]
fn it_passes_them_in_every_revision_on_both_transports() {
    let oldest = "--revision 2024-11-05 --revision 2025-03-26 --revision 2025-06-18";
    for (transport, revision) in [("http", MODERN), ("stdio", LEGACY)] {
        let target = format!("--reference --transport {transport} --revision {revision} {oldest}");
        judge(&format!("run scenarios --strict --skip-tag slow {target}"), &[]).assert_clean();
    }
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
