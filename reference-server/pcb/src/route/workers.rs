//! Routes nets side by side, with a result that does not depend on the number of threads.
//!
//! Each thread has its own copy of the router. Jobs are numbered, and job `n` runs on the state that
//! follows from the results of all jobs up to `n - lag`, merged in order. That state is the same on
//! whichever thread it is built, and up to `lag` jobs can run at once.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::router::{Route, Router, Task};

/// How many jobs may run at once: a share of all, within limits. A longer lag would make more results
/// useless when they are merged.
const JOBS_PER_LAG: usize = 8;
const MIN_LAG: usize = 4;
const MAX_LAG: usize = 16;
/// All threads catch up after this many jobs, so that their results can be dropped.
const JOBS_AT_ONCE: usize = 512;
/// How many nets a thread takes at a time when it only looks at them.
const NETS_AT_ONCE: usize = 8;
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
    /// One thread for each copy, if there is any. With the shared pool, copies would change threads and
    /// cores all the time, and lose their caches.
    pool: Option<ThreadPool>,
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
        let pool =
            if threads > 1 { ThreadPoolBuilder::new().num_threads(threads - 1).build().ok() } else { None };
        let copies = pool.as_ref().map_or(0, ThreadPool::current_num_threads);
        Self { copies: (0..copies).map(|_| main.clone()).collect(), main, pool }
    }

    /// Gives every copy the main router's routes and `work` to do, while this thread does `main_work`.
    fn side_by_side(&mut self, work: impl Fn(&mut Router) + Sync, main_work: impl FnOnce(&mut Router)) {
        let Some(pool) = &self.pool else { return main_work(&mut self.main) };
        let tasks = self.main.tasks.clone();
        pool.in_place_scope(|scope| {
            for copy in &mut self.copies {
                scope.spawn(|_| {
                    copy.catch_up(&tasks);
                    work(copy);
                });
            }
            main_work(&mut self.main);
        });
    }

    /// What `look` finds for each net. Every thread reads only its own router.
    pub fn for_each_net<T: Send + Sync>(&mut self, look: impl Fn(&Router, usize) -> T + Sync) -> Vec<T> {
        let results: Vec<OnceLock<T>> = self.main.tasks.iter().map(|_| OnceLock::new()).collect();
        let next = AtomicUsize::new(0);
        let serve = |router: &mut Router| {
            loop {
                let first = next.fetch_add(NETS_AT_ONCE, Ordering::Relaxed);
                if first >= results.len() {
                    break;
                }
                for (net, result) in results.iter().enumerate().skip(first).take(NETS_AT_ONCE) {
                    result.get_or_init(|| look(router, net));
                }
            }
        };
        self.side_by_side(serve, serve);
        results.into_iter().filter_map(OnceLock::into_inner).collect()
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
            let results: Vec<OnceLock<Vec<Reroute>>> = jobs.iter().map(|_| OnceLock::new()).collect();
            let next = AtomicUsize::new(0);
            let serve = |router: &mut Router, progress: &dyn Fn(&Router)| {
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
            self.side_by_side(|copy| serve(copy, &|_| {}), |main| serve(main, &progress));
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

    fn catch_up(&mut self, tasks: &[Task]) {
        for (net, task) in tasks.iter().enumerate() {
            self.tasks[net].terminals = Arc::clone(&task.terminals);
            self.install(net, &task.route);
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
