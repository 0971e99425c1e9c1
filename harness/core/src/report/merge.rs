//! Joining the reports of shards.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::model::Report;
use crate::error::Error;
use crate::files;
use crate::shard::Shard;
use crate::text::some_of;

/// Every shard has to be there once, since a missing one would pass unseen. Whole reports simply add up.
pub fn merge(paths: &[PathBuf]) -> Result<Report, Error> {
    let mut whole = Report::default();
    let mut seen = BTreeSet::new();
    let mut count = None;
    for path in paths {
        let part: Report = files::read_json(path, "format")?;
        if *count.get_or_insert(part.shard.count) != part.shard.count {
            return Err(Error::file(
                path,
                &format!("shard {} belongs to another division than the reports before it", part.shard),
            ));
        } else if !seen.insert(part.shard.index) && !part.shard.is_whole() {
            return Err(Error::file(path, &format!("shard {} is there twice", part.shard)));
        }
        whole.policy.strict |= part.policy.strict;
        whole.policy.fail_on = whole.policy.fail_on.max(part.policy.fail_on);
        whole.absorb(part);
    }
    let count = count.unwrap_or(1);
    let missing: Vec<String> = (1..=count)
        .filter(|index| !seen.contains(index))
        .take(100)
        .map(|index| format!("{index}/{count}"))
        .collect();
    if !missing.is_empty() {
        return Err(Error::Usage(format!(
            "the report of shard {} is missing",
            some_of(missing.iter().map(String::as_str))
        )));
    }
    Ok(whole.in_order(Shard::default()))
}
