//! Net name patterns.

/// Whether all of `name` fits `pattern`, in which `*` is any run of characters and `?` any one.
pub(crate) fn matches(pattern: &str, name: &str) -> bool {
    let mut pattern = pattern.chars();
    let mut name = name.chars();
    let mut last_star = None;
    loop {
        let rest = name.clone();
        match (pattern.next(), name.next()) {
            (None, None) => return true,
            (Some('*'), _) => {
                name = rest;
                last_star = Some((pattern.clone(), name.clone()));
            }
            (Some(wanted), Some(found)) if wanted == '?' || wanted == found => {}
            _ => {
                let Some((after_star, swallowed)) = &mut last_star else { return false };
                if swallowed.next().is_none() {
                    return false;
                }
                (pattern, name) = (after_star.clone(), swallowed.clone());
            }
        }
    }
}

/// Like [`matches`], with no regard to letter case.
pub(crate) fn matches_any_case(pattern: &str, name: &str) -> bool {
    if pattern.is_ascii() && !pattern.contains(['*', '?']) {
        return pattern.eq_ignore_ascii_case(name);
    }
    matches(&pattern.to_lowercase(), &name.to_lowercase())
}
