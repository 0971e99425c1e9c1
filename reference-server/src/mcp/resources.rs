//! Resources: three views of each design, and the notes.

use rmcp::ErrorData;
use serde_json::{Value, json};

use super::conformance::Fixtures;
use super::exchange::Exchange;
use super::{Answer, board_app, paging};
use crate::model::Actor;
use crate::outcome::{self, Code};
use crate::service::{Design, DesignService};
use crate::text::cut;
use crate::tools::views;

const DESIGNS: &str = "mcprove://designs/";
const NOTES: &str = "mcprove://notes/";

struct View {
    name: &'static str,
    description: &'static str,
    media_type: &'static str,
    text: fn(&Design) -> String,
}

const VIEWS: [View; 3] = [
    View {
        name: "board",
        description: "The board as a drawing, with violations marked",
        media_type: "image/svg+xml",
        text: views::svg,
    },
    View {
        name: "bom",
        description: "The bill of materials",
        media_type: "application/json",
        text: |design| views::bom(design).to_string(),
    },
    View {
        name: "drc",
        description: "The design-rule report",
        media_type: "application/json",
        text: |design| views::drc_report(design).to_string(),
    },
];

pub(super) fn uris_of(design: &str) -> impl Iterator<Item = String> {
    VIEWS.iter().map(move |view| format!("{DESIGNS}{design}/{}", view.name))
}

pub(super) fn is_design_template(uri: &str) -> bool {
    uris_of("{designId}").any(|template| template == uri)
}

pub(super) async fn list(exchange: Exchange, cursor: Option<String>) -> Answer {
    let designs = exchange.service(DesignService::list_designs).await?;
    let views = designs.iter().flat_map(|design| {
        VIEWS.iter().zip(uris_of(&design.id)).map(move |(view, uri)| {
            json!({
                "uri": uri,
                "name": format!("{}/{}", design.id, view.name),
                "title": format!("{}: {}", design.name, view.name),
                "description": view.description,
                "mimeType": view.media_type,
            })
        })
    });
    let notes = exchange.app.service.notes.pages().iter().map(|page| {
        json!({
            "uri": format!("{NOTES}{}", page.id),
            "name": page.id,
            "title": page.title,
            "description": "A note from the knowledge folder",
            "mimeType": "text/markdown",
        })
    });
    let fixtures = Fixtures::of(&exchange.app).into_iter().flat_map(|fixtures| fixtures.resources());
    paging::page("resources", "uri", views.chain(notes).chain(fixtures).collect(), cursor)
}

pub(super) async fn templates(exchange: Exchange, cursor: Option<String>) -> Answer {
    let views = VIEWS.iter().zip(uris_of("{designId}")).map(|(view, template)| {
        json!({
            "uriTemplate": template,
            "name": view.name,
            "description": view.description,
            "mimeType": view.media_type,
        })
    });
    let fixtures = Fixtures::of(&exchange.app).into_iter().map(|fixtures| fixtures.template());
    paging::page("resourceTemplates", "uriTemplate", views.chain(fixtures).collect(), cursor)
}

pub(super) async fn read(exchange: Exchange, uri: String) -> Answer {
    let fixture = Fixtures::of(&exchange.app).and_then(|fixtures| fixtures.read(&uri));
    if let Some(contents) = fixture.or_else(|| board_app::read(&uri, exchange.app.defects)) {
        return Ok(json!({ "contents": [contents] }));
    }
    let wanted = uri.clone();
    match exchange.service(move |service, actor| contents(service, actor, &wanted)).await {
        Ok(contents) => Ok(json!({ "contents": [contents] })),
        Err(refusal) if refusal.code == Code::NotFound => {
            let data = json!({ "uri": cut(&uri, 2_048) });
            Err(ErrorData::resource_not_found("there is no such resource", Some(data)))
        }
        Err(refusal) => Err(refusal.into()),
    }
}

fn contents(service: &DesignService, actor: &Actor, uri: &str) -> outcome::Result<Value> {
    let (media_type, text) = if let Some(id) = uri.strip_prefix(NOTES) {
        ("text/markdown", service.notes.page(id)?.text.clone())
    } else {
        let named = uri.strip_prefix(DESIGNS).and_then(|path| path.split_once('/'));
        let found = named.and_then(|(id, name)| Some((id, VIEWS.iter().find(|view| view.name == name)?)));
        let (id, view) = found.ok_or_else(|| Code::NotFound.because("There is no such resource."))?;
        (view.media_type, (view.text)(&*service.design(actor, Some(id))?))
    };
    Ok(json!({ "uri": uri, "mimeType": media_type, "text": text }))
}
