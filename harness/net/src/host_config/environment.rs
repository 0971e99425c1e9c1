//! The values that a configuration leaves to the environment.

use mcprove_core::error::Error;
use mcprove_core::template;

/// Variables that are set on any machine, and so are never the answer to an input of the same name.
const SYSTEM_VARIABLES: [&str; 16] = [
    "PATH", "HOME", "USER", "USERNAME", "LOGNAME", "HOSTNAME", "NAME", "PWD", "SHELL", "TERM", "LANG",
    "EDITOR", "OS", "TMP", "TEMP", "TMPDIR",
];

pub fn is_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some()
}

/// The text that stands for a variable, and is expanded, and hidden, when the server starts.
pub fn reference_to(variable: &str) -> String {
    match std::env::var(variable) {
        // These are no secrets, and hiding one would garble every path in a report.
        Ok(value) if SYSTEM_VARIABLES.contains(&variable) => template::literal_text(&value),
        _ => format!("${{env.{variable}}}"),
    }
}

/// The answer to a host's prompt: a variable that is named after it, or else its default.
pub fn input(id: &str, default: Option<&str>) -> Result<String, Error> {
    let short = id.trim_start_matches('-').to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let long = format!("MCPROVE_INPUT_{short}");
    if is_set(&long) {
        Ok(reference_to(&long))
    } else if is_set(&short) && !SYSTEM_VARIABLES.contains(&short.as_str()) {
        Ok(reference_to(&short))
    } else {
        let advice = format!("the host would prompt for `{id}`; set the environment variable {long}");
        default.map(template::literal_text).ok_or(Error::Usage(advice))
    }
}
