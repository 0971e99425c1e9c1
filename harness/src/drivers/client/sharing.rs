//! Which cases share one run of the client, since its starts take nearly all of the suite's time.

use mcprove_core::script::{ClientOutcome, Demands, Serve, ServerScript, ServerStep, Then};

use super::cases;

/// Cases whose servers behave alike, so that one run answers them all.
pub struct SameServer<'a> {
    pub first: &'a ServerScript,
    pub others: Vec<&'a ServerScript>,
}

/// Servers whose departures from the plain one can be made at once.
pub struct SharedRun<'a> {
    pub members: Vec<SameServer<'a>>,
    /// The departures of all members, or `None` if the run can take no further one.
    steps: Option<Vec<Serve>>,
}

impl<'a> SameServer<'a> {
    pub fn cases(&self) -> impl Iterator<Item = &'a ServerScript> + '_ {
        [self.first].into_iter().chain(self.others.iter().copied())
    }

    /// Its one step, if its cases ask for no more than the plain result and leave room for other departures.
    fn combinable_step(&self) -> Option<&'a Serve> {
        let is_simple = |script: &ServerScript| {
            let is_built_in = script.file.is_none();
            let is_alone = cases::all().iter().any(|case| case.id == script.rule() && case.alone);
            is_built_in && !is_alone && script.oauth().is_none() && script.demands() == Demands::default()
        };
        let [step] = self.first.serves().collect::<Vec<_>>()[..] else { return None };
        let is_for_one_method = step.on.is_some() && step.times.is_none() && step.filter.is_empty();
        (self.cases().all(is_simple) && is_for_one_method && step.stderr.is_none()).then_some(step)
    }
}

/// The step that sends the result of `content` in the way that `framing` sends the plain one.
fn framed(content: &Serve, framing: &Serve) -> Option<Serve> {
    let only_result = Serve { on: content.on.clone(), result: content.result.clone(), ..Serve::default() };
    (*content == only_result && framing.result.is_empty())
        .then(|| Serve { result: only_result.result, ..framing.clone() })
}

impl SharedRun<'_> {
    /// Adds the step, unless it would take the place of another's departure.
    fn try_adding(&mut self, step: &Serve) -> bool {
        let Some(steps) = &mut self.steps else { return false };
        let Some(known) = steps.iter_mut().find(|known| known.on == step.on) else {
            steps.push(step.clone());
            return true;
        };
        let Some(both) = framed(known, step).or(framed(step, known)) else { return false };
        *known = both;
        true
    }

    /// The script that makes all departures at once, if there are several. It passes only if each would.
    pub fn combined_script(&self) -> Option<ServerScript> {
        let [first, _, ..] = &self.members[..] else { return None };
        let step_of = |serve: &Serve| ServerStep { serve: Some(serve.clone()), ..ServerStep::default() };
        Some(ServerScript {
            steps: self.steps.as_ref()?.iter().map(step_of).collect(),
            ..first.first.clone()
        })
    }

    /// Runs in which a client may wait out a timeout come first, so that the others go on meanwhile.
    pub fn rank(&self) -> u8 {
        let scripts = || self.members.iter().flat_map(SameServer::cases);
        let lacks_reply = |step: &Serve| {
            let is_empty_stream = step.sse.as_ref().is_some_and(|text| !text.contains("${"));
            is_empty_stream || step.mute && step.then == Then::Hang
        };
        if scripts().flat_map(ServerScript::serves).any(lacks_reply) {
            0
        } else if scripts().any(|script| script.demands().outcome != ClientOutcome::Ok) {
            1
        } else {
            2
        }
    }
}

/// Whether a client that asks for only these methods meets none of the script's departures.
pub fn is_like_plain(script: &ServerScript, asked_methods: &[&str]) -> bool {
    let is_unmet = |step: &Serve| {
        // A client may exit before its GET arrives, so one run without it shows nothing.
        let is_never_asked = |on: &str| on.contains('/') && !asked_methods.contains(&on);
        step.stderr.is_none() && step.on.as_deref().is_some_and(is_never_asked)
    };
    script.oauth().is_none() && script.serves().all(is_unmet)
}

pub fn shared_runs<'a>(scripts: &[&'a ServerScript]) -> Vec<SharedRun<'a>> {
    let mut servers: Vec<SameServer<'a>> = Vec::new();
    for script in scripts {
        let is_same = |known: &&mut SameServer<'_>| {
            known.first.oauth() == script.oauth() && known.first.serves().eq(script.serves())
        };
        match servers.iter_mut().find(is_same) {
            Some(known) => known.others.push(script),
            None => servers.push(SameServer { first: script, others: Vec::new() }),
        }
    }
    let mut runs: Vec<SharedRun<'a>> = Vec::new();
    for server in servers {
        let step = server.combinable_step();
        match step.and_then(|step| runs.iter_mut().position(|run| run.try_adding(step))) {
            Some(at) => runs[at].members.push(server),
            None => {
                runs.push(SharedRun { members: vec![server], steps: step.map(|step| vec![step.clone()]) })
            }
        }
    }
    runs
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scripts(ids: &[&str]) -> Vec<ServerScript> {
        ids.iter().map(|id| cases::named(id).unwrap().script()).collect()
    }

    fn names_by_run(ids: &[&str]) -> Vec<Vec<String>> {
        let scripts = scripts(ids);
        let runs = shared_runs(&Vec::from_iter(&scripts));
        let names = |run: &SharedRun| {
            run.members.iter().flat_map(SameServer::cases).map(|script| script.name.clone()).collect()
        };
        runs.iter().map(names).collect()
    }

    #[test]
    fn a_combined_run_makes_each_departure() {
        let scripts = scripts(&["client.sse.crlf", "client.content.image", "client.schema.bare"]);
        let [framing, content, list] = [0, 1, 2].map(|at| scripts[at].serves().next().unwrap());
        let combined = shared_runs(&Vec::from_iter(&scripts))[0].combined_script().unwrap();
        let call = Serve { result: content.result.clone(), ..framing.clone() };
        assert_eq!(Vec::from_iter(combined.serves()), [&call, list]);
    }

    #[test]
    fn no_case_takes_the_place_of_another() {
        for pair in [
            ["client.sse.crlf", "client.sse.cr"],
            ["client.content.structured", "client.content.several"],
            ["client.sse.crlf", "client.text.long"],
            ["client.sse.long-line", "client.content.image"],
            ["client.cut.stream-empty", "client.schema.bare"],
        ] {
            assert_eq!(names_by_run(&pair).len(), 2, "{pair:?}");
        }
    }

    #[test]
    fn cases_with_one_server_have_one_run() {
        let ids = ["client.session.gone", "http.session.reinitialize", "client.session.renewed"];
        assert_eq!(names_by_run(&ids), [ids]);
    }
}
