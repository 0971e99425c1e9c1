//! Following a list through its pages.

use std::collections::HashSet;

use mcprove_core::sync::Locked;
use mcprove_core::wire::List;
use mcprove_core::wire::headers::Mirrored;
use mcprove_core::wire::message::items;
use serde_json::{Value, json};

use super::connection::Session;
use super::outcome::CallOutcome;
use crate::transport::Reply;

const MAX_PAGES: usize = 1_000;
const MAX_BYTES: usize = 32 << 20;

#[derive(Clone, Debug)]
pub enum ListingEnd {
    Complete,
    Refused(Reply),
    /// A result that holds no list, which is not the same as an empty one.
    Malformed(Reply),
    /// No reply came that says anything about the request.
    Unanswered(CallOutcome),
    /// A cursor came a second time.
    Cycle(Value),
    /// Still going at [`MAX_PAGES`] pages or [`MAX_BYTES`].
    TooLong,
}

#[derive(Clone, Debug)]
pub struct Listing {
    pub list: List,
    pub pages: Vec<Reply>,
    pub end: ListingEnd,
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
        self.pages.is_empty() && matches!(self.end, ListingEnd::Refused(_))
    }

    pub fn is_unreadable(&self) -> bool {
        matches!(self.end, ListingEnd::Unanswered(CallOutcome::Unreadable))
    }

    /// Why the listing is not whole, if it is not.
    pub fn shortfall(&self) -> Option<String> {
        let cause = match &self.end {
            ListingEnd::Complete => return None,
            ListingEnd::Refused(reply) | ListingEnd::Malformed(reply) => format!("was answered with {reply}"),
            ListingEnd::Unanswered(silence) => format!("failed: {silence}"),
            ListingEnd::Cycle(cursor) => format!("goes round in a cycle, through the cursor {cursor}"),
            ListingEnd::TooLong => format!("had not ended after {} pages", self.pages.len()),
        };
        Some(format!("`{}` {cause}", self.list.method()))
    }
}

impl Session {
    pub async fn list(&self, list: List) -> Listing {
        let mut pages = Vec::new();
        let mut cursors = HashSet::new();
        let mut params = Value::Null;
        let mut bytes = 0;
        let end = loop {
            let outcome = self.ask(list.method(), params).await;
            let Ok(reply) = outcome.clone().decisive() else { break ListingEnd::Unanswered(outcome) };
            let Some(next) = reply.result().map(|page| page["nextCursor"].clone()) else {
                break ListingEnd::Refused(reply);
            };
            if reply.result().is_some_and(|page| !page[list.key()].is_array()) {
                break ListingEnd::Malformed(reply);
            }
            bytes += reply.body.as_ref().map_or(0, |entry| entry.weight() / 4);
            pages.push(reply);
            // Only 2026-07-28 says that an empty cursor is a cursor, and older SDKs send it for "no more".
            if !next.is_string() || next == "" && !self.revision().is_modern() {
                break ListingEnd::Complete;
            } else if !cursors.insert(next.to_string()) {
                break ListingEnd::Cycle(next);
            } else if pages.len() >= MAX_PAGES || bytes > MAX_BYTES {
                break ListingEnd::TooLong;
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
        if self.declares(list.capability()) {
            self.list(list).await
        } else {
            Listing { list, pages: Vec::new(), end: ListingEnd::Complete }
        }
    }
}
