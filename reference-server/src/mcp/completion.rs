//! Completion of designs and net names, from the caller's workspace only.

use serde_json::{Value, json};

use super::conformance::Fixtures;
use super::exchange::Exchange;
use super::{Answer, invalid_params, prompts, resources};
use crate::model::Actor;
use crate::outcome;
use crate::service::DesignService;
use crate::text::quoted;

const VALUE_LIMIT: usize = 100;

pub(super) async fn complete(exchange: Exchange, params: Value) -> Answer {
    let argument = params["argument"]["name"].as_str().unwrap_or_default();
    if !has_argument(&exchange, &params["ref"], argument)? {
        return Err(invalid_params(format!("there is no argument {} to complete", quoted(argument))));
    }
    let mut values = exchange.service(move |service, actor| candidates(service, actor, &params)).await?;
    let total = values.len();
    values.truncate(VALUE_LIMIT);
    Ok(json!({ "completion": { "values": values, "total": total, "hasMore": total > VALUE_LIMIT } }))
}

fn has_argument(exchange: &Exchange, target: &Value, name: &str) -> Result<bool, rmcp::ErrorData> {
    let Some(uri) = target["uri"].as_str() else {
        let prompt = prompts::find(exchange, target["name"].as_str().unwrap_or_default())?;
        return Ok(prompt.arguments.iter().any(|argument| argument.name == name));
    };
    let fixture =
        Fixtures::of(&exchange.app).is_some_and(|fixtures| fixtures.template()["uriTemplate"] == uri);
    Ok((fixture || resources::is_design_template(uri)) && uri.contains(&format!("{{{name}}}")))
}

fn candidates(service: &DesignService, actor: &Actor, params: &Value) -> outcome::Result<Vec<String>> {
    let typed = params["argument"]["value"].as_str().unwrap_or_default().to_lowercase();
    let fits = |name: &str| name.to_lowercase().starts_with(&typed);
    Ok(match params["argument"]["name"].as_str() {
        Some("designId") => {
            let designs = service.list_designs(actor)?.into_iter();
            designs.filter(|design| fits(&design.id) || fits(&design.name)).map(|design| design.id).collect()
        }
        Some("net") => match service.design(actor, params["context"]["arguments"]["designId"].as_str()) {
            Ok(design) => design
                .document
                .board()
                .nets()
                .iter()
                .map(ToString::to_string)
                .filter(|net| fits(net))
                .collect(),
            Err(_) => Vec::new(),
        },
        _ => Vec::new(),
    })
}
