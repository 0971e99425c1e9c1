//! The harness's readers and its generator.

use arbitrary::Unstructured;
use eventsource_stream::Eventsource;
use futures_util::{FutureExt, StreamExt, stream};
use mcprove_core::{
    schema::{Generator, Plain, Validator},
    script::{Contract, ServerScript, to_yaml},
    wire::{Form, Frame, Side, lines::LineDecoder, sse},
    yaml,
};
use mcprove_harness::load;
use serde_json::{Value, json};

/// The first byte sets the sizes of the reads, and the rest is the stream.
fn reads(data: &[u8]) -> (&[u8], Vec<&[u8]>) {
    let (&seed, stream) = data.split_first().unwrap_or((&0, &[]));
    let mut random = fastrand::Rng::with_seed(seed.into());
    let mut rest = stream;
    let next = || {
        rest.split_off(..random.usize(1..=1 + usize::from(seed % 16)).min(rest.len()))
            .filter(|read| !read.is_empty())
    };
    (stream, std::iter::from_fn(next).collect())
}

pub fn sse_framing(data: &[u8]) {
    let events = |reads: &[&[u8]]| {
        let mut parser = sse::Parser::default();
        let mut events = Vec::new();
        for mut read in reads.iter().copied() {
            events.extend(std::iter::from_fn(|| parser.next(&mut read).ok()?));
        }
        events
    };
    let (whole, pieces) = reads(data);
    assert_eq!(events(&pieces), events(&[whole]));

    // The other parser needs UTF-8, mishandles a byte order mark, and waits for what follows a last CR.
    let Some(text) = std::str::from_utf8(whole).ok().filter(|text| !text.starts_with('\u{feff}')) else {
        return;
    };
    let text = format!("{text}:\n");
    let theirs = stream::iter([Ok::<_, ()>(&text)])
        .eventsource()
        .collect::<Vec<_>>()
        .now_or_never()
        .unwrap_or_default();
    let theirs: Vec<_> = theirs
        .into_iter()
        .flatten()
        .map(|event| (event.event == "message", event.data.into_bytes()))
        .collect();
    let ours = events(&[text.as_bytes()])
        .into_iter()
        .filter_map(|event| Some((event.fields.is_message(), event.data?)));
    assert_eq!(ours.collect::<Vec<_>>(), theirs);
}

pub fn line_framing(data: &[u8]) {
    let frames = |reads: &[&[u8]]| {
        let mut decoder = LineDecoder::new(Side::Server);
        let mut frames = Vec::new();
        for read in reads {
            decoder.push(read, &mut frames);
        }
        decoder.finish(&mut frames);
        frames
    };
    let (whole, pieces) = reads(data);
    let texts = |frames: &[Frame]| frames.iter().map(|frame| frame.bytes.clone()).collect::<Vec<_>>();
    let found = frames(&[whole]);
    assert_eq!(texts(&frames(&pieces)), texts(&found));
    let visible = |bytes: &[u8]| bytes.iter().copied().filter(u8::is_ascii_graphic).collect::<Vec<_>>();
    assert_eq!(visible(&texts(&found).concat()), visible(whole), "something was lost");
    for frame in &found {
        let Ok(json) = serde_json::from_slice::<Value>(&frame.bytes) else { continue };
        assert_eq!(frame.form, if json.is_array() { Form::Batch } else { Form::Single });
        if let Some(message) = frame.message().filter(|message| !message.json["id"].is_f64()) {
            let again = Frame::parse(Side::Server, Frame::of(Side::Server, json).bytes);
            assert_eq!(
                again.message().map(|again| (&again.id, again.kind)),
                Some((&message.id, message.kind))
            );
        }
    }
}

/// A file is refused with its line, or it means the same once it has been written as findings are.
pub fn script_readers(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let (value, span) = match yaml::parse("given.yaml", &text) {
        Ok(parsed) => parsed,
        Err(error) => return assert!(error.to_string().contains("--> given.yaml:"), "{error}"),
    };
    // These would read other files.
    if value.get("setup").is_some() || value["contract"].is_string() || value.to_string().contains("verify") {
        return;
    }
    let outcomes = [
        load::of(value.clone(), &span).map(drop),
        Contract::of(&value, &span).map(drop),
        ServerScript::of(&value, &span).map(drop),
    ];
    for error in outcomes.iter().filter_map(|outcome| outcome.as_ref().err()) {
        assert!(error.to_string().contains("--> given.yaml:"), "{error}");
    }
    if outcomes.iter().any(Result::is_ok) {
        let written = to_yaml(&value);
        assert_eq!(
            yaml::parse("written.yaml", &written).ok().map(|(again, _)| again),
            Some(value),
            "{written}"
        );
    }
}

fn schema(choices: &mut Unstructured<'_>, depth: u8) -> arbitrary::Result<Value> {
    let mut made = json!({});
    for _ in 0..choices.int_in_range(0..=4)? {
        let number = json!(*choices.choose(&[0.0, 1.0, -1.0, 2.5, 7.0, 1e-9, 300.0, 1e308, -1e308])?);
        let count = json!(*choices.choose(&[0, 1, 2, 3, 50])?);
        let (key, value) = match choices.int_in_range(0..=if depth < 4 { 11 } else { 6 })? {
            0 => (
                "type",
                json!(
                    *choices
                        .choose(&["string", "integer", "number", "boolean", "array", "object", "null"])?
                ),
            ),
            1 => (
                *choices.choose(&[
                    "minimum",
                    "maximum",
                    "exclusiveMinimum",
                    "exclusiveMaximum",
                    "multipleOf",
                ])?,
                number,
            ),
            2 => (
                *choices.choose(&["minLength", "maxLength", "minItems", "maxItems", "minProperties"])?,
                count,
            ),
            3 => (
                "pattern",
                json!(*choices.choose(&[
                    "^a+$",
                    "\\d{2,3}",
                    "^(x|yz)*$",
                    "^(?!a)",
                    "^\\p{L}$",
                    "[^\\s\\S]"
                ])?),
            ),
            4 => ("enum", json!([number, "a", null])),
            5 => ("format", json!(*choices.choose(&["uri", "date", "uuid", "other"])?)),
            6 => choices
                .choose(&[
                    ("uniqueItems", json!(true)),
                    ("required", json!(["a"])),
                    ("additionalProperties", json!(false)),
                ])?
                .clone(),
            7 | 8 => ("properties", json!({ "a": schema(choices, depth + 1)?, "b": { "$ref": "#" } })),
            9 => (
                *choices.choose(&["items", "not", "contains", "if", "then", "additionalProperties"])?,
                schema(choices, depth + 1)?,
            ),
            _ => (
                *choices.choose(&["anyOf", "oneOf", "allOf", "prefixItems"])?,
                json!([schema(choices, depth + 1)?, schema(choices, depth + 1)?]),
            ),
        };
        made[key] = value;
    }
    Ok(made)
}

/// What the generator calls valid validates, and what it calls a breach has exactly one problem.
pub fn schema_generator(data: &[u8]) {
    let Ok(inner) = schema(&mut Unstructured::new(data), 0) else { return };
    let root = json!({ "type": "object", "properties": { "value": inner }, "required": ["value"] });
    let (Ok(generator), Ok(validator)) = (Generator::new(&root), Validator::new(&root)) else { return };
    let random = &mut fastrand::Rng::with_seed(data.len() as u64);
    for valid in [generator.plain(Plain::default()), generator.edgy(random)].into_iter().flatten() {
        for made in generator.varied(&valid, random).iter().chain([&valid]) {
            // As the server will see it.
            let sent = serde_json::from_str(&made.to_string()).unwrap_or_default();
            assert!(validator.accepts(&sent), "{root}");
        }
        if let Some(breach) = generator.breach(&valid, random) {
            assert!(validator.has_one_problem(&breach.value), "{root}");
        }
    }
}
