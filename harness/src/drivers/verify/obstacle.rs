//! What keeps a promise from being tried on a target.

use std::collections::BTreeSet;

use mcprove_core::promises::{Needs, plan};
use mcprove_core::script::{ActorConfig, Contract};
use mcprove_core::secrets::credentials::suggests_secret;
use mcprove_core::wire::Transport;

use crate::engine::{Engine, NOT_OURS_TO_STOP};

pub fn obstacle(engine: &Engine, contract: &Contract, needs: Needs) -> Option<&'static str> {
    match needs {
        Needs::Restarts if !engine.supervisor().is_ours() => Some(NOT_OURS_TO_STOP),
        Needs::TwoActors if can_tell_actors_apart(engine, contract) => None,
        Needs::TwoActors if engine.transport() == Transport::Stdio => Some(
            "on stdio it takes two actors with their own `meta`, or with their own `env` and shared storage",
        ),
        Needs::TwoActors => Some("it takes two actors with their own `user`, `headers` or `meta`"),
        Needs::TwoLogins if engine.transport() != Transport::Http || engine.revision.is_modern() => {
            Some("there are no session ids")
        }
        Needs::TwoLogins if have_own_logins(contract) => None,
        Needs::TwoLogins => {
            Some("it takes two actors with their own `user`, or their own credentials in `headers`")
        }
        _ => None,
    }
}

fn have_own_logins(contract: &Contract) -> bool {
    let login_of = |name: &&str| {
        let actor = contract.actors.get(*name).cloned().unwrap_or_default();
        let mut credentials = actor.headers;
        credentials.retain(|name, _| suggests_secret(name));
        (actor.user, credentials)
    };
    let players = plan::players(contract);
    players.len() > 1 && players.iter().map(login_of).collect::<BTreeSet<_>>().len() == players.len()
}

fn can_tell_actors_apart(engine: &Engine, contract: &Contract) -> bool {
    let config_of = |name: &&str| contract.actors.get(*name).cloned().unwrap_or_default();
    let actors: Vec<ActorConfig> = plan::players(contract).iter().map(config_of).collect();
    let is_stdio = engine.transport() == Transport::Stdio;
    let is_named_in_calls = contract.all_roles().any(|(_, role)| role.uses("actor"));
    let differ = |a: &ActorConfig, b: &ActorConfig| {
        if is_stdio && a.env != b.env {
            return contract.storage.shared;
        }
        // Actors with no identity at all are told apart by their sessions, where there are any.
        let have_sessions = [a, b] == [&ActorConfig::default(); 2] && !engine.revision.is_modern();
        a.meta != b.meta
            || a.vars != b.vars
            || is_named_in_calls
            || !is_stdio && (a.headers != b.headers || a.user != b.user || have_sessions)
    };
    actors.len() > 1 && actors.iter().enumerate().all(|(at, a)| actors[..at].iter().all(|b| differ(a, b)))
}
