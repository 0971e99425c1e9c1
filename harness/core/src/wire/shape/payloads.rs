//! The values that several methods share: content, tools, resources, prompts and capabilities.

use super::language::Shape::{Any, Either, Flag, Fraction, Integer, Null, Number, Text, Word};
use super::language::{Shape, list, map, object};
use crate::wire::revision::Revision;
use crate::wire::revision::Revision::{V2025_03_26, V2025_06_18, V2025_11_25};

/// In rising order of severity.
pub const LOG_LEVELS: &[&str] =
    &["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];
pub const ROLE: Shape = Word(&["user", "assistant"]);

pub fn id() -> Shape {
    Either(vec![Text, Integer])
}

/// An object that has had `_meta` since 2025-06-18.
fn extensible(r: Revision) -> Shape {
    object().when(r >= V2025_06_18, |o| o.may("_meta", object()))
}

fn named(base: Shape, r: Revision) -> Shape {
    base.must("name", Text).when(r >= V2025_06_18, |o| o.may("title", Text))
}

fn described(base: Shape, r: Revision) -> Shape {
    let icon = object()
        .must("src", Text)
        .may("mimeType", Text)
        .may("sizes", list(Text))
        .may("theme", Word(&["dark", "light"]));
    named(base, r).may("description", Text).when(r >= V2025_11_25, |o| o.may("icons", list(icon)))
}

fn annotated(r: Revision) -> Shape {
    let annotations = object().may("audience", list(ROLE)).may("priority", Fraction);
    extensible(r).may("annotations", annotations.when(r >= V2025_06_18, |o| o.may("lastModified", Text)))
}

pub fn implementation(r: Revision) -> Shape {
    let base =
        if r >= V2025_11_25 { described(object(), r).may("websiteUrl", Text) } else { named(object(), r) };
    base.must("version", Text)
}

pub fn resource(r: Revision) -> Shape {
    described(annotated(r), r).must("uri", Text).may("mimeType", Text).may("size", Integer)
}

pub fn resource_template(r: Revision) -> Shape {
    described(annotated(r), r).must("uriTemplate", Text).may("mimeType", Text)
}

pub fn resource_contents(r: Revision) -> Shape {
    let base = extensible(r).must("uri", Text).may("mimeType", Text);
    Either(vec![base.clone().must("text", Text), base.must("blob", Text)])
}

fn tagged(tag: &'static [&'static str], rest: Shape) -> Shape {
    match (object().must("type", Word(tag)), rest) {
        (Shape::Object(first), Shape::Object(rest)) => Shape::Object([first, rest].concat()),
        (first, _) => first,
    }
}

fn media(r: Revision) -> Vec<Shape> {
    let kinds: &[&str] = if r >= V2025_03_26 { &["image", "audio"] } else { &["image"] };
    let binary = annotated(r).must("data", Text).must("mimeType", Text);
    vec![tagged(&["text"], annotated(r).must("text", Text)), tagged(kinds, binary)]
}

pub fn content(r: Revision) -> Shape {
    let mut kinds = media(r);
    kinds.push(tagged(&["resource"], annotated(r).must("resource", resource_contents(r))));
    kinds.extend((r >= V2025_06_18).then(|| tagged(&["resource_link"], resource(r))));
    Either(kinds)
}

/// The members that a tool's result has, in a response and inside a sampling message alike.
pub fn tool_outcome(base: Shape, r: Revision) -> Shape {
    let structured = if r.is_modern() { Any } else { object() };
    let base = base.must("content", list(content(r))).may("isError", Flag);
    base.when(r >= V2025_06_18, |o| o.may("structuredContent", structured))
}

pub fn tool(r: Revision) -> Shape {
    let dialect = object().when(r >= V2025_11_25, |o| o.may("$schema", Text));
    let input = dialect.clone().must("type", Word(&["object"]));
    let input =
        input.when(!r.is_modern(), |o| o.may("properties", map(object())).may("required", list(Text)));
    let output = if r.is_modern() { dialect } else { input.clone() };
    let hints = ["readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"];
    let annotations = hints.into_iter().fold(object().may("title", Text), |o, hint| o.may(hint, Flag));
    let execution = object().may("taskSupport", Word(&["forbidden", "optional", "required"]));
    described(extensible(r), r)
        .must("inputSchema", input)
        .when(r >= V2025_03_26, |o| o.may("annotations", annotations))
        .when(r >= V2025_06_18, |o| o.may("outputSchema", output))
        .when(r == V2025_11_25, |o| o.may("execution", execution))
}

pub fn prompt(r: Revision) -> Shape {
    let argument = named(object(), r).may("description", Text).may("required", Flag);
    described(extensible(r), r).may("arguments", list(argument))
}

pub fn prompt_reference(r: Revision) -> Shape {
    Either(vec![
        tagged(&["ref/prompt"], named(object(), r)),
        tagged(&["ref/resource"], object().must("uri", Text)),
    ])
}

pub fn task(base: Shape) -> Shape {
    base.must("taskId", Text)
        .must("status", Word(&["working", "input_required", "completed", "failed", "cancelled"]))
        .must("createdAt", Text)
        .must("lastUpdatedAt", Text)
        .must("ttl", Either(vec![Integer, Null]))
        .may("statusMessage", Text)
        .may("pollInterval", Integer)
}

fn features(names: &[&'static str]) -> Shape {
    names.iter().fold(object(), |o, name| o.may(name, object()))
}

fn capabilities(r: Revision, task_requests: Shape) -> Shape {
    object()
        .may("experimental", map(object()))
        .when(r == V2025_11_25, |o| {
            o.may("tasks", features(&["list", "cancel"]).may("requests", task_requests))
        })
        .when(r.is_modern(), |o| o.may("extensions", map(object())))
}

pub fn server_capabilities(r: Revision) -> Shape {
    let listing = object().may("listChanged", Flag);
    capabilities(r, object().may("tools", features(&["call"])))
        .may("logging", object())
        .may("tools", listing.clone())
        .may("prompts", listing.clone())
        .may("resources", listing.may("subscribe", Flag))
        .when(r >= V2025_03_26, |o| o.may("completions", object()))
}

pub fn client_capabilities(r: Revision) -> Shape {
    let detailed = |names| if r >= V2025_11_25 { features(names) } else { object() };
    let requests =
        object().may("elicitation", features(&["create"])).may("sampling", features(&["createMessage"]));
    capabilities(r, requests)
        .may("roots", object().when(!r.is_modern(), |o| o.may("listChanged", Flag)))
        .may("sampling", detailed(&["context", "tools"]))
        .when(r >= V2025_06_18, |o| o.may("elicitation", detailed(&["form", "url"])))
}

/// The role and content of a sampling message or result.
pub fn sampled(base: Shape, r: Revision) -> Shape {
    let mut blocks = media(r);
    if r >= V2025_11_25 {
        blocks.push(tagged(
            &["tool_use"],
            extensible(r).must("id", Text).must("name", Text).must("input", object()),
        ));
        blocks.push(tagged(&["tool_result"], tool_outcome(extensible(r), r).must("toolUseId", Text)));
        blocks.push(list(Either(blocks.clone())));
    }
    base.must("role", ROLE).must("content", Either(blocks))
}

pub fn sampling_params(base: Shape, r: Revision) -> Shape {
    let priorities = ["costPriority", "speedPriority", "intelligencePriority"];
    let hints = object().may("hints", list(object().may("name", Text)));
    let choice = object().may("mode", Word(&["auto", "none", "required"]));
    base.must("messages", list(sampled(object().when(r >= V2025_11_25, |o| o.may("_meta", object())), r)))
        .must("maxTokens", Integer)
        .may("includeContext", Word(&["none", "thisServer", "allServers"]))
        .may("metadata", object())
        .may("modelPreferences", priorities.into_iter().fold(hints, |o, name| o.may(name, Fraction)))
        .may("stopSequences", list(Text))
        .may("systemPrompt", Text)
        .may("temperature", Number)
        .when(r >= V2025_11_25, |o| o.may("tools", list(tool(r))).may("toolChoice", choice))
}

fn form_field(r: Revision) -> Shape {
    let field = |kind, default| {
        let labelled = object().may("title", Text).may("description", Text);
        tagged(kind, labelled.when(r >= V2025_11_25 || kind == ["boolean"], |o| o.may("default", default)))
    };
    let text = field(&["string"], Text);
    let formats = Word(&["email", "uri", "date", "date-time"]);
    let mut kinds = vec![
        text.clone().may("format", formats).may("minLength", Integer).may("maxLength", Integer),
        field(&["number", "integer"], Number).may("minimum", Number).may("maximum", Number),
        field(&["boolean"], Flag),
        text.clone().must("enum", list(Text)).when(r < V2025_11_25, |o| o.may("enumNames", list(Text))),
    ];
    if r >= V2025_11_25 {
        let titled = list(object().must("const", Text).must("title", Text));
        let options =
            [tagged(&["string"], object().must("enum", list(Text))), object().must("anyOf", titled.clone())];
        let several = field(&["array"], list(Text)).may("minItems", Integer).may("maxItems", Integer);
        kinds.extend([text.must("oneOf", titled), several.must("items", Either(options.into()))]);
    }
    Either(kinds)
}

pub fn elicitation_params(base: Shape, r: Revision) -> Shape {
    let base = base.must("message", Text);
    let fields = object().must("properties", map(form_field(r))).may("required", list(Text));
    let schema = tagged(&["object"], fields.when(r >= V2025_11_25, |o| o.may("$schema", Text)));
    if r < V2025_11_25 {
        return base.must("requestedSchema", schema);
    }
    let url = base.clone().must("mode", Word(&["url"])).must("url", Text);
    let form = base.may("mode", Word(&["form"])).must("requestedSchema", schema);
    Either(vec![form, url.when(!r.is_modern(), |o| o.must("elicitationId", Text))])
}

pub fn elicitation_result(base: Shape, r: Revision) -> Shape {
    let mut answers = vec![Text, Number, Flag];
    answers.extend((r >= V2025_11_25).then(|| list(Text)));
    base.must("action", Word(&["accept", "decline", "cancel"])).may("content", map(Either(answers)))
}

pub fn roots_result(base: Shape, r: Revision) -> Shape {
    base.must("roots", list(extensible(r).must("uri", Text).may("name", Text)))
}
