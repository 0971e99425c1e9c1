//! What the four lists share: capabilities, pages and cache hints.

use mcprove_core::catalogue::{Family, RuleId};
use mcprove_core::violation::{CheckResult, NotPassed, inconclusive, skip};
use mcprove_core::wire::message::items;
use mcprove_core::wire::{List, code};
use mcprove_net::session::{Listing, ListingEnd};
use mcprove_net::transport::Reply;
use serde_json::{Value, json};

use crate::probes::peer::Peer;
use crate::probes::probe::Probe;
use crate::probes::results::left_to_the_wire;

pub const PROBES: &[Probe] = &[
    probe!(RuleId::ToolsCapability, list_undeclared, RuleId::SurvivesUnknownMethod),
    probe!(RuleId::CapabilitiesServed, all_served),
    probe!(RuleId::ToolsListAnswered, served),
    probe!(RuleId::PromptsListAnswered, served),
    probe!(RuleId::ResourcesListAnswered, served),
    probe!(
        RuleId::ToolsListConnectionIndependent,
        connection_independent,
        Waiting,
        RuleId::SurvivesValidRequests
    ),
    probe!(
        RuleId::PromptsListConnectionIndependent,
        connection_independent,
        Waiting,
        RuleId::SurvivesValidRequests
    ),
    probe!(
        RuleId::ResourcesListConnectionIndependent,
        connection_independent,
        Waiting,
        RuleId::SurvivesValidRequests
    ),
    probe!(RuleId::ToolsListOrdered, ordered),
    probe!(RuleId::PaginationEnds, ends),
    probe!(RuleId::PaginationCursorStable, cursor_stable),
    probe!(RuleId::CacheScopeSameAcrossPages, same_scope),
    probe!(RuleId::PaginationCursorInvalid, invalid_cursor, RuleId::SurvivesUnknownName),
];

async fn list_undeclared(peer: &Peer) -> CheckResult {
    for list in [List::Tools, List::Prompts, List::Resources] {
        if !peer.session.declares(list.capability()) {
            peer.send_reply_optional(peer.session.request(list.method(), json!({}))).await?;
        }
    }
    left_to_the_wire()
}

/// The listing that the probe's rule is about.
fn own_listing(peer: &Peer) -> Result<&Listing, NotPassed> {
    let list = match peer.id.family() {
        Family::Prompts => List::Prompts,
        Family::Resources => List::Resources,
        _ => List::Tools,
    };
    peer.needs(list.capability()).map(|()| peer.listing(list))
}

fn is_served(listing: &Listing) -> CheckResult {
    match &listing.end {
        ListingEnd::Refused(reply) if listing.pages.is_empty() => {
            ensure!(false, format!("a result for `{}`", listing.list.method()), "{reply}")
        }
        ListingEnd::Unanswered(silence) if listing.pages.is_empty() => Err(inconclusive(silence)),
        _ => Ok(()),
    }
}

async fn served(peer: &Peer) -> CheckResult {
    is_served(own_listing(peer)?)
}

async fn all_served(peer: &Peer) -> CheckResult {
    for list in [List::Tools, List::Prompts, List::Resources] {
        peer.record(list.key(), peer.needs(list.capability()).and_then(|()| is_served(peer.listing(list))));
    }
    skip("the server declares no list")
}

fn sorted(listing: &Listing) -> Vec<&str> {
    let mut names = listing.names();
    names.sort_unstable();
    names
}

/// A list may change over time, so it counts only if one connection keeps it while another differs.
async fn connection_independent(peer: &Peer) -> CheckResult {
    let list = own_listing(peer)?.list;
    let other = peer.second_connection().await?.0.on_behalf_of(peer.session.origin);
    let before = peer.session.list(list).await;
    let elsewhere = other.list(list).await;
    let after = peer.session.list(list).await;
    if let Some(shortfall) = [&before, &elsewhere, &after].into_iter().find_map(Listing::shortfall) {
        return Err(NotPassed::Inconclusive(shortfall));
    }
    if sorted(&before) != sorted(&after) {
        return skip("the list keeps changing");
    }
    let is_same = sorted(&after) == sorted(&elsewhere);
    // Resources are data, which one process may keep to itself.
    if !is_same
        && list == List::Resources
        && peer.is_stdio()
        && sorted(peer.listing(list)) == sorted(&elsewhere)
    {
        return skip("calls have changed the resources of this process only");
    }
    ensure!(
        is_same,
        format!("the same {} on every connection", list.key()),
        "{:?}, and {:?}",
        sorted(&after),
        sorted(&elsewhere)
    )
}

async fn ordered(peer: &Peer) -> CheckResult {
    let first = own_listing(peer)?;
    let second = peer.session.list(List::Tools).await;
    if sorted(first) != sorted(&second) || first.names().len() < 2 {
        return skip("there is no unchanged list of several tools to compare");
    }
    ensure!(
        first.names() == second.names(),
        "the same order each time",
        "{:?}, then {:?}",
        first.names(),
        second.names()
    )
}

async fn ends(peer: &Peer) -> CheckResult {
    for listing in peer.context.listings.iter().filter(|listing| !listing.pages.is_empty()) {
        let outcome = match (&listing.end, listing.shortfall()) {
            (ListingEnd::Unanswered(silence), _) => Err(inconclusive(silence)),
            (_, shortfall) => ensure!(
                shortfall.is_none(),
                "a last page, with no nextCursor",
                "{}",
                shortfall.unwrap_or_default()
            ),
        };
        peer.record(listing.list.key(), outcome);
    }
    skip("the server lists nothing")
}

fn paged(peer: &Peer) -> Result<&Listing, NotPassed> {
    peer.context
        .listings
        .iter()
        .find(|listing| listing.pages.len() > 1)
        .map_or_else(|| skip("no list has a second page"), Ok)
}

async fn cursor_stable(peer: &Peer) -> CheckResult {
    let listing = paged(peer)?;
    let method = listing.list.method();
    let key = listing.list.key();
    let cursor = peer.ask(method, json!({})).await?.result().map(|page| page["nextCursor"].clone());
    let Some(cursor) = cursor.filter(Value::is_string) else {
        return skip("the list has shrunk to one page");
    };
    let first = peer.ask(method, json!({ "cursor": cursor })).await?;
    let second = peer.ask(method, json!({ "cursor": cursor })).await?;
    let names = |reply: &Reply| {
        Some(
            items(&reply.result()?[key])
                .iter()
                .map(|item| listing.list.name_of(item).to_owned())
                .collect::<Vec<_>>(),
        )
    };
    ensure!(names(&first) == names(&second), "the same page for the same cursor", "{second}")
}

async fn same_scope(peer: &Peer) -> CheckResult {
    let mut scopes: Vec<&Value> = paged(peer)?.results().map(|page| &page["cacheScope"]).collect();
    scopes.dedup();
    ensure!(scopes.len() == 1, "one cacheScope on all pages", "{}", json!(scopes))
}

async fn invalid_cursor(peer: &Peer) -> CheckResult {
    let list = paged(peer).map(|listing| listing.list).or_else(|_| peer.some_list())?;
    peer.expect_error(list.method(), json!({ "cursor": "mcprove-no-such-cursor" }), code::INVALID_PARAMS)
        .await
}
