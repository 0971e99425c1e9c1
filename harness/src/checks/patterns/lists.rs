//! What the four lists share: capabilities, pages and cache hints.

use serde_json::{Value, json};

use crate::{
    checks::{
        Check, Outcome, on_message,
        peer::{Peer, left_to_the_wire},
        skip,
    },
    monitor::{Halt, Judged, Seen},
    session::{Actor, End, List, Listing},
    wire::{Id, code, message::items},
};

pub const CHECKS: &[Check] = &[
    on_message("tools.capability", |seen| declared(seen, List::Tools)),
    on_message("prompts.capability", |seen| declared(seen, List::Prompts)),
    on_message("resources.capability", |seen| declared(seen, List::Resources)),
    on_message("cache.hints.present", hints_present),
    on_message("cache.ttl.non-negative", ttl_non_negative),
    probe!("tools.capability", list_undeclared, "survives.unknown-method"),
    probe!("capabilities.served", all_served),
    probe!("tools.list.answered", served),
    probe!("prompts.list.answered", served),
    probe!("resources.list.answered", served),
    probe!("tools.list.connection-independent", connection_independent, Waiting, "survives.valid-requests"),
    probe!("prompts.list.connection-independent", connection_independent, Waiting, "survives.valid-requests"),
    probe!(
        "resources.list.connection-independent",
        connection_independent,
        Waiting,
        "survives.valid-requests"
    ),
    probe!("tools.list.ordered", ordered),
    probe!("pagination.ends", ends),
    probe!("pagination.cursor.stable", cursor_stable),
    probe!("cache.scope.same-across-pages", same_scope),
    probe!("pagination.cursor.invalid", invalid_cursor, "survives.unknown-name"),
];

fn declared(seen: &Seen<'_>, list: List) -> Judged {
    let is_declared = seen.link.server_declares(&[list.capability()])?;
    let count = items(&seen.result_of(list.method())?[list.key()]).len();
    (is_declared || count > 0).then_some(())?;
    judge!(
        is_declared,
        format!("the `{}` capability", list.capability()),
        "it lists {count} without declaring it"
    )
}

fn cacheable<'a>(seen: &Seen<'a>) -> Option<&'a Value> {
    // The result of a retry is never cached.
    let params = seen.request()?.params();
    (params.get("inputResponses").or(params.get("requestState")).is_none()).then_some(())?;
    List::ALL
        .map(List::method)
        .into_iter()
        .chain(["server/discover", "resources/read"])
        .find_map(|m| seen.result_of(m))
}

fn hints_present(seen: &Seen<'_>) -> Judged {
    let result = cacheable(seen)?;
    let is_whole = result.get("ttlMs").is_some()
        && (result["cacheScope"] == "public" || result["cacheScope"] == "private");
    judge!(
        is_whole,
        "ttlMs, and a cacheScope of public or private",
        "ttlMs {} and cacheScope {}",
        result["ttlMs"],
        result["cacheScope"]
    )
}

fn ttl_non_negative(seen: &Seen<'_>) -> Judged {
    let ttl = cacheable(seen)?.get("ttlMs")?;
    judge!(matches!(Id::of(ttl), Id::Integer(0..)), "an integer of zero or more", "ttlMs {ttl}")
}

async fn list_undeclared(peer: &Peer) -> Outcome {
    for list in [List::Tools, List::Prompts, List::Resources] {
        if !peer.session.declares(list.capability()) {
            peer.provoke(peer.session.request(list.method(), json!({}))).await?;
        }
    }
    left_to_the_wire()
}

/// The listing that the probe's id starts with.
fn own_listing(peer: &Peer) -> Result<&Listing, Halt> {
    let list = List::ALL.into_iter().find(|list| peer.id.starts_with(list.key())).unwrap_or(List::Tools);
    peer.needs(list.capability()).map(|()| peer.listing(list))
}

fn is_served(listing: &Listing) -> Outcome {
    match &listing.end {
        End::Refused(reply) if listing.pages.is_empty() => {
            let reply = crate::checks::peer::decisive(reply.clone())?;
            ensure!(false, format!("a result for `{}`", listing.list.method()), "{reply}")
        }
        End::Unanswered(silence) if listing.pages.is_empty() => Err(silence.clone().into()),
        _ => Ok(()),
    }
}

async fn served(peer: &Peer) -> Outcome {
    is_served(own_listing(peer)?)
}

async fn all_served(peer: &Peer) -> Outcome {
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
async fn connection_independent(peer: &Peer) -> Outcome {
    let list = own_listing(peer)?.list;
    let connect = peer.survey.second_connection.get_or_init(|| peer.open(Actor::default()));
    let other = connect.await.clone()?.on_behalf_of(peer.session.origin);
    let (before, elsewhere, after) =
        (peer.session.list(list).await, other.list(list).await, peer.session.list(list).await);
    if let Some(shortfall) = [&before, &elsewhere, &after].into_iter().find_map(Listing::shortfall) {
        return Err(Halt::Inconclusive(shortfall));
    }
    if sorted(&before) != sorted(&after) {
        return skip("the list keeps changing");
    }
    // Another process has had no calls, and may keep its data to itself, so only what it was born with compares.
    let own = if peer.is_stdio() { peer.listing(list) } else { &after };
    ensure!(
        sorted(own) == sorted(&elsewhere),
        format!("the same {} on every connection", list.key()),
        "{:?}, and {:?}",
        sorted(own),
        sorted(&elsewhere)
    )
}

async fn ordered(peer: &Peer) -> Outcome {
    let (first, second) = (own_listing(peer)?, peer.session.list(List::Tools).await);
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

async fn ends(peer: &Peer) -> Outcome {
    for listing in peer.survey.listings.iter().filter(|listing| !listing.pages.is_empty()) {
        let outcome = match (&listing.end, listing.shortfall()) {
            (End::Unanswered(silence), _) => Err(silence.clone().into()),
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

fn paged(peer: &Peer) -> Result<&Listing, Halt> {
    peer.survey
        .listings
        .iter()
        .find(|listing| listing.pages.len() > 1)
        .map_or_else(|| skip("no list has a second page"), Ok)
}

async fn cursor_stable(peer: &Peer) -> Outcome {
    let listing = paged(peer)?;
    let (method, key) = (listing.list.method(), listing.list.key());
    let cursor = peer.ask(method, json!({})).await?.result().map(|page| page["nextCursor"].clone());
    let Some(cursor) = cursor.filter(Value::is_string) else {
        return skip("the list has shrunk to one page");
    };
    let (first, second) = (
        peer.ask(method, json!({ "cursor": cursor })).await?,
        peer.ask(method, json!({ "cursor": cursor })).await?,
    );
    let names = |reply: &crate::transport::Reply| {
        Some(
            items(&reply.result()?[key])
                .iter()
                .map(|item| listing.list.name_of(item).to_owned())
                .collect::<Vec<_>>(),
        )
    };
    ensure!(names(&first) == names(&second), "the same page for the same cursor", "{second}")
}

async fn same_scope(peer: &Peer) -> Outcome {
    let mut scopes: Vec<&Value> = paged(peer)?.results().map(|page| &page["cacheScope"]).collect();
    scopes.dedup();
    ensure!(scopes.len() == 1, "one cacheScope on all pages", "{}", json!(scopes))
}

async fn invalid_cursor(peer: &Peer) -> Outcome {
    let list = paged(peer).map(|listing| listing.list).or_else(|_| peer.some_list())?;
    peer.expect_error(list.method(), json!({ "cursor": "mcprove-no-such-cursor" }), code::INVALID_PARAMS)
        .await
}
