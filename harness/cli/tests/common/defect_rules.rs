//! The defects of the reference server that `check` alone finds.

/// Each defect, its rule, and whether it is tried in 2026-07-28, with the tools of the conformance profile.
pub const CHECKED_DEFECTS: [(&str, &str, bool); 22] = [
    ("challenge-missing", "auth.challenge.present", false),
    ("metadata-other-resource", "auth.metadata.resource", false),
    ("token-unchecked", "auth.token.validated", false),
    ("token-gets-500", "auth.token.invalid-401", false),
    ("token-signature-unchecked", "auth.token.signature", false),
    ("token-expiry-unchecked", "auth.token.lifetime", false),
    ("token-issuer-unchecked", "auth.token.issuer", false),
    ("token-audience-unchecked", "auth.token.audience", false),
    ("token-in-query", "auth.token.not-in-query", false),
    ("token-logged", "auth.token.no-passthrough", false),
    ("session-skips-token", "auth.session.token-required", false),
    ("session-any-user", "auth.session.owner", false),
    ("session-bound-to-token", "auth.session.refreshed", false),
    ("scope-unchecked", "auth.scope.enforced", false),
    ("scope-gets-401", "auth.scope.status", false),
    ("scope-unexplained", "auth.scope.insufficient", false),
    ("scope-misnamed", "auth.scope.all-at-once", true),
    ("task-any-user", "tasks.extension.owner", true),
    ("state-any-user", "auth.state.owner", true),
    ("task-revived", "tasks.extension.final", true),
    ("app-missing", "apps.resource.served", false),
    ("app-plain-html", "apps.resource.served", false),
];
