//! Choosing the cases of a suite by the starts of their ids.

use mcprove_core::catalogue::RuleId;
use mcprove_core::error::Error;
use mcprove_core::typo;

/// Refuses a prefix with which none of the ids starts.
pub fn require_known(prefixes: &[String], ids: impl Iterator<Item = RuleId> + Clone) -> Result<(), Error> {
    let names = ids.map(RuleId::as_str);
    match prefixes.iter().find(|prefix| names.clone().all(|name| !name.starts_with(*prefix))) {
        Some(unknown) => {
            Err(Error::Usage(format!("there is no case `{unknown}`{}", typo::suggestion(unknown, names))))
        }
        None => Ok(()),
    }
}

/// With no prefixes, every case is chosen.
pub fn is_chosen(prefixes: &[String], id: RuleId) -> bool {
    prefixes.is_empty() || prefixes.iter().any(|prefix| id.as_str().starts_with(prefix))
}
