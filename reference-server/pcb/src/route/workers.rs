//! Routes nets side by side, with a result that does not depend on the number of threads.
//!
//! Each thread has its own copy of the router. Jobs are numbered, and job `n` runs on the state that
//! follows from the results of all jobs up to `n - lag`, merged in order. That state is the same on
//! whichever thread it is built, and up to `lag` jobs can run at once.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use super::router::{Route, Router};

/// How many jobs may run at once: a share of all, within limits. A longer lag would make more results
/// useless when they are merged.
const JOBS_PER_LAG: usize = 8;
const MIN_LAG: usize = 4;
const MAX_LAG: usize = 16;
/// All threads catch up after this many jobs, so that their results can be dropped.
const JOBS_AT_ONCE: usize = 512;
/// The copies of the router take no more memory than this together.
const MEMORY: usize = 2 << 30;

/// A new route for a net, and the one that the job found it with.
pub(super) struct Reroute {
    pub net: usize,
    pub old: Arc<Route>,
    pub new: Arc<Route>,
}

/// Which results are merged, given that other nets may have moved since their job began.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Keep {
    All,
    /// Those whose old route still clashes.
    Needed,
    /// Those that clash with nothing.
    Legal,
}

pub(super) struct Workers {
    /// Its routes and terminals may be changed between runs; the copies then follow.
    pub main: Router,
    copies: Vec<Router>,
}

/// Gives a job an empty result if it panics, so that no other thread waits for ever.
struct ResultGuard<'a>(&'a OnceLock<Vec<Reroute>>);

impl Drop for ResultGuard<'_> {
    fn drop(&mut self) {
        self.0.get_or_init(Vec::new);
    }
}

impl Workers {
    pub fn new(main: Router) -> Self {
        let bytes = main.problem.grid.len() * (32 * main.lattices.len() + 16);
        let threads =
            rayon::current_num_threads().min(MAX_LAG).min(main.tasks.len()).min(MEMORY / bytes.max(1));
        Self { copies: (1..threads).map(|_| main.clone()).collect(), main }
    }

    pub fn routers(&mut self) -> impl Iterator<Item = &mut Router> {
        self.copies.iter_mut().chain([&mut self.main])
    }

    /// Runs the jobs and merges their results. A job has to leave its router's routes as they were.
    /// `progress` is called on this thread.
    pub fn run<Job: Sync>(
        &mut self,
        jobs: &[Job],
        keep: Keep,
        work: impl Fn(&mut Router, &Job) -> Vec<Reroute> + Sync,
        progress: impl Fn(&Router),
    ) {
        let lag = (jobs.len() / JOBS_PER_LAG).clamp(MIN_LAG, MAX_LAG);
        for jobs in jobs.chunks(JOBS_AT_ONCE) {
            let tasks = self.main.tasks.clone();
            let results: Vec<OnceLock<Vec<Reroute>>> = jobs.iter().map(|_| OnceLock::new()).collect();
            let next = AtomicUsize::new(0);
            let serve = |router: &mut Router, progress: &dyn Fn(&Router)| {
                for (net, task) in tasks.iter().enumerate() {
                    router.tasks[net].terminals = Arc::clone(&task.terminals);
                    router.install(net, &task.route);
                }
                let mut merged = 0;
                loop {
                    let number = next.fetch_add(1, Ordering::Relaxed);
                    let guard = results.get(number).map(ResultGuard);
                    let known = if guard.is_some() { (number + 1).saturating_sub(lag) } else { jobs.len() };
                    for result in &results[merged..known] {
                        router.merge(result.wait(), keep);
                    }
                    merged = known;
                    let Some(guard) = guard else { break };
                    let _ = guard.0.set(work(router, &jobs[number]));
                    progress(router);
                }
            };
            rayon::in_place_scope(|scope| {
                for copy in &mut self.copies {
                    scope.spawn(|_| serve(copy, &|_| {}));
                }
                serve(&mut self.main, &progress);
            });
        }
    }
}

impl Router {
    /// Lays a route, and returns the record of that.
    pub fn reroute(&mut self, net: usize, new: Arc<Route>) -> Reroute {
        Reroute { net, old: self.install(net, &new), new }
    }

    /// The record of a route that is not laid.
    pub fn propose(&self, net: usize, new: Arc<Route>) -> Reroute {
        Reroute { net, old: Arc::clone(&self.tasks[net].route), new }
    }

    pub fn undo(&mut self, reroutes: &[Reroute]) {
        for reroute in reroutes.iter().rev() {
            self.install(reroute.net, &reroute.old);
        }
    }

    fn merge(&mut self, reroutes: &[Reroute], keep: Keep) {
        let is_stale = reroutes.iter().any(|it| !Arc::ptr_eq(&it.old, &self.tasks[it.net].route));
        if is_stale || (keep == Keep::Needed && !reroutes.iter().any(|it| self.has_clash(it.net))) {
            return;
        }
        for reroute in reroutes {
            self.install(reroute.net, &reroute.new);
        }
        if keep == Keep::Legal && reroutes.iter().any(|it| self.has_clash(it.net)) {
            self.undo(reroutes);
        }
    }
}
