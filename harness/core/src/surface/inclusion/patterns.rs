//! Comparing regular expressions, by walking their automata side by side.

use std::collections::{HashSet, VecDeque};

use regex_automata::hybrid::LazyStateID;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson;
use regex_automata::util::start;
use regex_automata::{Anchored, MatchKind};
use serde_json::Value;

const MAX_STATES: usize = 3_000;

struct Automaton {
    dfa: DFA,
    cache: Cache,
}

/// In JSON Schema the classes are ASCII, as in JavaScript.
fn ascii_classes(pattern: &str) -> String {
    let mut rewritten = String::new();
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        match (character, (character == '\\').then(|| characters.next()).flatten()) {
            (_, Some('d')) => rewritten += "[0-9]",
            (_, Some('D')) => rewritten += "[^0-9]",
            (_, Some('w')) => rewritten += "[0-9A-Za-z_]",
            (_, Some('W')) => rewritten += "[^0-9A-Za-z_]",
            (_, escaped) => rewritten.extend([character].into_iter().chain(escaped)),
        }
    }
    rewritten
}

impl Automaton {
    /// `None` for a pattern with look-around or the like.
    fn new(pattern: &str) -> Option<Self> {
        let mut builder = DFA::builder();
        // Clearing the cache would renumber the states.
        builder.configure(
            DFA::config()
                .match_kind(MatchKind::All)
                .cache_capacity(16 << 20)
                .minimum_cache_clear_count(Some(0)),
        );
        builder.thompson(thompson::Config::new().nfa_size_limit(Some(2 << 20)));
        let dfa = builder.build(&format!("(?s:.*)(?:{})(?s:.*)", ascii_classes(pattern))).ok()?;
        Some(Self { cache: dfa.create_cache(), dfa })
    }

    fn start(&mut self) -> Option<LazyStateID> {
        self.dfa.start_state(&mut self.cache, &start::Config::new().anchored(Anchored::Yes)).ok()
    }

    fn next(&mut self, state: LazyStateID, byte: u8) -> Option<LazyStateID> {
        self.dfa.next_state(&mut self.cache, state, byte).ok().filter(|next| !next.is_quit())
    }

    fn accepts(&mut self, state: LazyStateID) -> Option<bool> {
        Some(self.dfa.next_eoi_state(&mut self.cache, state).ok()?.is_match())
    }
}

/// The shortest text that matches all of `inner` and not `outer`, or `Some(None)` if there is provably none.
pub fn only_in(inner: &[&str], outer: &str) -> Option<Option<String>> {
    let mut outer = Automaton::new(outer)?;
    // Leaving out an inner pattern only adds texts, so a proof still holds.
    let mut inner: Vec<Automaton> =
        inner.iter().chain(&[""]).filter_map(|pattern| Automaton::new(pattern)).collect();
    let start = (inner.iter_mut().map(Automaton::start).collect::<Option<Vec<_>>>()?, outer.start()?);
    let mut seen = HashSet::from([start.clone()]);
    let mut queue = VecDeque::from([(start, Vec::new())]);
    while let Some(((inner_states, outer_state), text)) = queue.pop_front() {
        let accepted = inner.iter_mut().zip(&inner_states).map(|(one, state)| one.accepts(*state));
        if accepted.collect::<Option<Vec<bool>>>()?.into_iter().all(|accepts| accepts)
            && !outer.accepts(outer_state)?
        {
            return Some(Some(String::from_utf8(text).ok()?));
        }
        // Letters come first, so that an example is readable.
        for byte in (b'a'..=b'z').chain(b'!'..b'a').chain(b'{'..=u8::MAX).chain(0..b'!') {
            let states = inner.iter_mut().zip(&inner_states).map(|(one, state)| one.next(*state, byte));
            let next = (states.collect::<Option<Vec<_>>>()?, outer.next(outer_state, byte)?);
            if !next.0.iter().any(LazyStateID::is_dead) && seen.insert(next.clone()) {
                queue.push_back((next, [&text[..], &[byte]].concat()));
            }
        }
        if seen.len() > MAX_STATES {
            return None;
        }
    }
    Some(None)
}

/// Whether the patterns leave only texts that meet this `minLength` or `maxLength`.
pub fn bounds_length(patterns: &[&str], keyword: &str, bound: &Value) -> bool {
    let repetition = if keyword == "minLength" { format!("{bound},") } else { format!("0,{bound}") };
    only_in(patterns, &format!("^(?s:.){{{repetition}}}$")) == Some(None)
}
