//! Input schemas that every host can read, and the check of arguments against them.

use jsonschema::Validator;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use crate::outcome::{Problems, Result};

/// Free of `$ref`, which some hosts cannot follow, and closed to unknown keys at every depth.
pub(super) fn of<Arguments: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let generator = settings.with_transform(RecursiveTransform(normalize)).into_generator();
    generator.into_root_schema_for::<Arguments>().to_value()
}

fn normalize(schema: &mut Schema) {
    schema.remove("title");
    // Rust's number types are no formats that a client knows.
    schema.remove("format");
    if schema.get("properties").is_some() && schema.get("additionalProperties").is_none() {
        schema.insert("additionalProperties".to_owned(), false.into());
    }
}

/// Adds the arguments that many tools share.
pub(super) fn with_shared(mut schema: Value, takes_design: bool, is_proposed: bool) -> Value {
    schema["additionalProperties"] = false.into();
    let mut properties = schema.get("properties").cloned().unwrap_or(json!({}));
    if takes_design {
        properties["designId"] = json!({
            "type": ["string", "null"],
            "maxLength": 200,
            "description": "The design; by default the one you pinned",
        });
    }
    if is_proposed {
        properties["action_id"] = json!({
            "type": ["string", "null"],
            "pattern": "^[A-Za-z0-9._:-]{1,200}$",
            "description": "Your name for this write. A repeat returns the first outcome and changes nothing",
        });
        properties["dry_run"] = json!({
            "type": ["boolean", "null"],
            "description": "Only say what would happen",
        });
    }
    schema["properties"] = properties;
    schema
}

pub(super) fn check(validator: &Validator, arguments: &Value) -> Result<()> {
    if validator.is_valid(arguments) {
        return Ok(());
    }
    let mut problems = Problems::default();
    for error in validator.iter_errors(arguments) {
        problems.add(format!("arguments{}: {}", error.instance_path(), error.masked()));
    }
    problems.finish()
}
