//! Searching and reading the operator's notes.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::arguments::Search;
use super::tool::{Call, Tool};
use crate::outcome::{Outcome, Result};
use crate::text::{count, cut, quoted};

const HIT_LIMIT: usize = 50;
const EXCERPT: usize = 200;

pub(super) fn tools() -> Vec<Tool> {
    vec![
        Tool::reads("knowledge_search_pages", search)
            .about("Search the notes", "Finds the operator's notes that hold every word of the query, best first. Without a query it lists them."),
        Tool::reads("knowledge_get_page", read).about("Read a note", "Returns one note as Markdown."),
    ]
}

fn search(call: &Call<'_>, input: Search) -> Result<Outcome> {
    let query = input.query.unwrap_or_default().to_lowercase();
    let words: Vec<&str> = query.split_whitespace().collect();
    let mentions = |text: &str| {
        let text = text.to_lowercase();
        words.iter().map(|word| text.matches(word).count()).collect::<Vec<_>>()
    };
    let mut hits: Vec<_> =
        call.service.notes.pages().iter().map(|page| (page, mentions(&page.text))).collect();
    hits.retain(|(_, counts)| !counts.contains(&0));
    hits.sort_by_key(|(_, counts)| Reverse(counts.iter().sum::<usize>()));
    let pages = hits.iter().take(HIT_LIMIT).map(|(page, _)| {
        let mut body = page.text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
        let line = body.find(|line| words.is_empty() || mentions(line).iter().any(|number| *number > 0));
        json!({ "id": page.id, "title": page.title, "excerpt": line.map(|line| cut(line, EXCERPT)) })
    });
    let more = (hits.len() > HIT_LIMIT).then(|| format!("Only the best {HIT_LIMIT} are shown; add a word."));
    Ok(Outcome::new(format!("{}.", count(hits.len(), "page")), json!({ "pages": pages.collect::<Value>() }))
        .warn(more))
}

#[derive(Deserialize, JsonSchema)]
struct Read {
    /// From knowledge_search_pages
    id: String,
}

fn read(call: &Call<'_>, input: Read) -> Result<Outcome> {
    let page = call.service.notes.page(&input.id)?;
    Ok(Outcome::new(
        format!("The note {}.", quoted(&page.title)),
        json!({ "id": page.id, "title": page.title, "text": page.text }),
    ))
}
