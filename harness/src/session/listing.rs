//! Following a list through its pages.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::Session;
use crate::{
    sync::Locked,
    transport::{NoReply, Reply},
    wire::{headers::Mirrored, message::items},
};

const MAX_PAGES: usize = 1_000;
const MAX_BYTES: usize = 32 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum List {
    Tools,
    Prompts,
    Resources,
    Templates,
}

impl List {
    pub const ALL: [Self; 4] = [Self::Tools, Self::Prompts, Self::Resources, Self::Templates];

    pub fn method(self) -> &'static str {
        ["tools/list", "prompts/list", "resources/list", "resources/templates/list"][self as usize]
    }

    /// The member of the result that holds the items.
    pub fn key(self) -> &'static str {
        ["tools", "prompts", "resources", "resourceTemplates"][self as usize]
    }

    pub fn capability(self) -> &'static str {
        ["tools", "prompts", "resources", "resources"][self as usize]
    }

    /// What tells an item from the others.
    pub fn name_of(self, item: &Value) -> &str {
        item[["name", "name", "uri", "uriTemplate"][self as usize]].as_str().unwrap_or_default()
    }
}

#[derive(Clone, Debug)]
pub enum End {
    Complete,
    Refused(Reply),
    /// A result that holds no list, which is not the same as an empty one.
    Malformed(Reply),
    Unanswered(NoReply),
    /// A cursor came a second time.
    Cycle(Value),
    /// Still going at [`MAX_PAGES`] pages or [`MAX_BYTES`].
    TooLong,
}

#[derive(Clone, Debug)]
pub struct Listing {
    pub list: List,
    pub pages: Vec<Reply>,
    pub end: End,
}

impl Listing {
    pub fn results(&self) -> impl Iterator<Item = &Value> {
        self.pages.iter().filter_map(Reply::result)
    }

    pub fn items(&self) -> impl Iterator<Item = &Value> {
        self.results().flat_map(|page| items(&page[self.list.key()]))
    }

    pub fn names(&self) -> Vec<&str> {
        self.items().map(|item| self.list.name_of(item)).collect()
    }

    /// Whether the server refused the method itself, and not for a passing trouble.
    pub fn is_not_offered(&self) -> bool {
        self.pages.is_empty() && matches!(&self.end, End::Refused(reply) if !reply.is_turned_away())
    }

    pub fn is_unreadable(&self) -> bool {
        matches!(self.end, End::Unanswered(NoReply::Unreadable))
    }

    /// Why the listing is not whole, if it is not.
    pub fn shortfall(&self) -> Option<String> {
        let cause = match &self.end {
            End::Complete => return None,
            End::Refused(reply) | End::Malformed(reply) => format!("was answered with {reply}"),
            End::Unanswered(silence) => format!("failed: {silence}"),
            End::Cycle(cursor) => format!("goes round in a cycle, through the cursor {cursor}"),
            End::TooLong => format!("had not ended after {} pages", self.pages.len()),
        };
        Some(format!("`{}` {cause}", self.list.method()))
    }
}

impl Session {
    pub async fn list(&self, list: List) -> Listing {
        let (mut pages, mut cursors, mut params, mut bytes) = (Vec::new(), HashSet::new(), Value::Null, 0);
        let end = loop {
            let reply = match self.ask(list.method(), params).await {
                Ok(reply) => reply,
                Err(silence) => break End::Unanswered(silence),
            };
            let Some(next) = reply.result().map(|page| page["nextCursor"].clone()) else {
                break End::Refused(reply);
            };
            if reply.result().is_some_and(|page| !page[list.key()].is_array()) {
                break End::Malformed(reply);
            }
            bytes += reply.body.as_ref().map_or(0, |entry| entry.weight() / 4);
            pages.push(reply);
            // Only 2026-07-28 says that an empty cursor is a cursor, and older SDKs send it for "no more".
            if !next.is_string() || next == "" && !self.revision().is_modern() {
                break End::Complete;
            } else if !cursors.insert(next.to_string()) {
                break End::Cycle(next);
            } else if pages.len() >= MAX_PAGES || bytes > MAX_BYTES {
                break End::TooLong;
            }
            params = json!({ "cursor": next });
        };
        let listing = Listing { list, pages, end };
        if list == List::Tools {
            let mirrored =
                |tool: &Value| (list.name_of(tool).to_owned(), Mirrored::all_in(&tool["inputSchema"]));
            self.shared.mirrored.locked().extend(listing.items().map(mirrored));
        }
        listing
    }

    /// The list, or an empty one if the server does not declare it.
    pub async fn list_if_declared(&self, list: List) -> Listing {
        match self.declares(list.capability()) {
            true => self.list(list).await,
            false => Listing { list, pages: Vec::new(), end: End::Complete },
        }
    }
}
