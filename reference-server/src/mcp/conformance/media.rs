//! The fixtures' content and resources.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

pub(super) const TEXT_URI: &str = "test://static-text";
const BINARY_URI: &str = "test://static-binary";
const WATCHED_URI: &str = "test://watched-resource";

/// One green pixel.
const PNG: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGNgaGAAAAEEAIFw9selAAAAAElFTkSuQmCC";

pub(super) fn image() -> Value {
    json!({ "type": "image", "mimeType": "image/png", "data": PNG })
}

/// A WAV file of four silent samples: mono, 8 kHz, 8 bits.
pub(super) fn audio() -> Value {
    let words = |values: &[u32]| values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<u8>>();
    let format = words(&[16, 0x0001_0001, 8_000, 8_000, 0x0008_0001]);
    let wav = [b"RIFF", &words(&[40])[..], b"WAVEfmt ", &format, b"data", &words(&[4]), &[128; 4]].concat();
    json!({ "type": "audio", "mimeType": "audio/wav", "data": STANDARD.encode(wav) })
}

pub(super) fn embedded(uri: &str) -> Value {
    json!({ "type": "resource", "resource": plain(uri, "This is an embedded resource content.") })
}

fn plain(uri: &str, text: &str) -> Value {
    json!({ "uri": uri, "mimeType": "text/plain", "text": text })
}

pub(super) fn listing() -> Vec<Value> {
    let entry = |(uri, name, media_type)| json!({ "uri": uri, "name": name, "description": "A conformance fixture", "mimeType": media_type });
    let all = [
        (TEXT_URI, "text", "text/plain"),
        (BINARY_URI, "binary", "image/png"),
        (WATCHED_URI, "watched", "text/plain"),
    ];
    all.map(entry).into()
}

pub(super) fn read(uri: &str) -> Option<Value> {
    Some(match uri {
        TEXT_URI => plain(uri, "This is the content of the static text resource."),
        WATCHED_URI => plain(uri, "This resource can be subscribed to."),
        BINARY_URI => json!({ "uri": uri, "mimeType": "image/png", "blob": PNG }),
        _ => {
            let id = uri.strip_prefix("test://template/")?.strip_suffix("/data")?;
            let plain_id =
                !id.is_empty() && id.chars().all(|c| c.is_ascii_alphanumeric() || "-._~".contains(c));
            if !plain_id {
                return None;
            }
            let data = json!({ "id": id, "templateTest": true, "data": format!("Data for ID: {id}") });
            json!({ "uri": uri, "mimeType": "application/json", "text": data.to_string() })
        }
    })
}
