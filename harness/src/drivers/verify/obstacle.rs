//! What keeps a promise from being tried on a target.

use mcprove_core::promises::{Needs, plan};
use mcprove_core::script::{ActorConfig, Contract};
use mcprove_core::wire::Transport;

use crate::engine::Engine;

pub fn obstacle(engine: &Engine, contract: &Contract, needs: Needs) -> Option<&'static str> {
    match needs {
        Needs::Restarts if !engine.supervisor().is_ours() => {
            Some("the server is not mcprove's to stop; see --start")
        }
        Needs::TwoActors if can_tell_actors_apart(engine, contract) => None,
        Needs::TwoActors if engine.transport() == Transport::Stdio => Some(
            "on stdio it takes two actors with their own `meta`, or with their own `env` and shared storage",
        ),
        Needs::TwoActors => Some("it takes two actors with their own `headers` or `meta`"),
        _ => None,
    }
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
            || !is_stdio && (a.headers != b.headers || have_sessions)
    };
    actors.len() > 1 && actors.iter().enumerate().all(|(at, a)| actors[..at].iter().all(|b| differ(a, b)))
}
