//! Naming what a user probably meant to type.

/// "; did you mean `x`?" for the nearest of the known names, or nothing.
pub fn suggestion<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let likeness =
        |name: &str| strsim::normalized_damerau_levenshtein(&typed.to_lowercase(), &name.to_lowercase());
    let scored = known.into_iter().map(|name| (likeness(name), name)).filter(|(score, _)| *score >= 0.5);
    scored
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| format!("; did you mean `{name}`?"))
        .unwrap_or_default()
}

/// Rewords serde's "unknown field `a`, expected one of `b`, `c`".
pub fn with_suggestion(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    let what = [("unknown field", "key"), ("unknown variant", "value")]
        .into_iter()
        .find(|(start, _)| message.starts_with(start));
    let Some(((_, what), typed)) = what.zip(quoted.next()) else {
        return message.replace("missing field", "this lacks the key");
    };
    let known: Vec<&str> = quoted.collect();
    match suggestion(typed, known.iter().copied()) {
        none if none.is_empty() => format!("unknown {what} `{typed}`; known here: {}", known.join(", ")),
        suggestion => format!("unknown {what} `{typed}`{suggestion}"),
    }
}
