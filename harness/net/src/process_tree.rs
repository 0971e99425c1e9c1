//! What a server's process has started, and how much memory all of that holds.

use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

/// A process and its descendants at one moment.
pub struct ProcessTree {
    pub descendants: Vec<Descendant>,
    pub resident_bytes: u64,
}

pub struct Descendant {
    pub name: String,
    id: Pid,
    /// Tells it from a later process with the same id.
    start_time: u64,
}

fn read_processes(wanted: ProcessesToUpdate<'_>) -> System {
    let mut system = System::new();
    system.refresh_processes_specifics(
        wanted,
        true,
        ProcessRefreshKind::nothing().without_tasks().with_memory(),
    );
    system
}

impl ProcessTree {
    pub fn of(root: u32) -> Self {
        let system = read_processes(ProcessesToUpdate::All);
        let root = Pid::from_u32(root);
        let resident_bytes = system.process(root).map_or(0, sysinfo::Process::memory);
        let mut tree = Self { descendants: Vec::new(), resident_bytes };
        // On Windows an orphan keeps its parent's id, which a later process may get.
        let since = system.process(root).map_or(0, sysinfo::Process::start_time);
        let mut parents = vec![root];
        while let Some(parent) = parents.pop() {
            for (id, process) in
                system.processes().iter().filter(|(_, process)| process.start_time() >= since)
            {
                let is_new = *id != root && tree.descendants.iter().all(|known| known.id != *id);
                if process.parent() == Some(parent) && process.status() != ProcessStatus::Zombie && is_new {
                    let name = process.name().to_string_lossy().into_owned();
                    tree.descendants.push(Descendant { name, id: *id, start_time: process.start_time() });
                    tree.resident_bytes += process.memory();
                    parents.push(*id);
                }
            }
        }
        tree
    }

    /// Those that an earlier look did not find.
    pub fn started_since(self, earlier: &Self) -> Vec<Descendant> {
        let is_new = |process: &Descendant| earlier.descendants.iter().all(|known| known.id != process.id);
        self.descendants.into_iter().filter(is_new).collect()
    }
}

impl Descendant {
    pub fn is_running(&self) -> bool {
        read_processes(ProcessesToUpdate::Some(&[self.id])).process(self.id).is_some_and(|process| {
            process.start_time() == self.start_time && process.status() != ProcessStatus::Zombie
        })
    }
}
