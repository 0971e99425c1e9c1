//! What each fuzz target asserts, as functions of its input, so that `cargo test` can replay the seeds.

pub mod boards;
pub mod harness;
pub mod server;

/// A libFuzzer target under `cargo fuzz`, and otherwise a program that replays the files that it is given.
#[macro_export]
macro_rules! target {
    ($property:path) => {
        #[cfg(fuzzing)]
        libfuzzer_sys::fuzz_target!(|data: &[u8]| $property(data));

        #[cfg(not(fuzzing))]
        fn main() -> std::io::Result<()> {
            std::env::args_os().skip(1).try_for_each(|file| std::fs::read(file).map(|data| $property(&data)))
        }
    };
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::path::{Path, PathBuf};

    type Property = fn(&[u8]);

    const TARGETS: &[(&str, Property)] = &[
        ("drc", crate::boards::drc),
        ("kicad_reader", crate::boards::kicad_reader),
        ("router", crate::boards::router),
        ("server", crate::server::operations),
        ("line_framing", crate::harness::line_framing),
        ("schema_generator", crate::harness::schema_generator),
        ("script_readers", crate::harness::script_readers),
        ("sse_framing", crate::harness::sse_framing),
    ];

    fn files_in(folder: &str) -> Vec<PathBuf> {
        let entries = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder).read_dir().expect(folder);
        entries.map(|entry| entry.unwrap().path()).collect()
    }

    #[test]
    fn every_target_is_listed() {
        let files = files_in("fuzz_targets");
        let names: BTreeSet<&str> = files.iter().filter_map(|path| path.file_stem()?.to_str()).collect();
        assert_eq!(names, TARGETS.iter().map(|(name, _)| *name).collect());
    }

    #[test]
    fn every_seed_has_its_targets_property() {
        for (name, property) in TARGETS {
            let seeds = files_in(&format!("seeds/{name}"));
            assert!(!seeds.is_empty(), "{name} has no seeds");
            for seed in seeds {
                println!("{}", seed.display());
                property(&std::fs::read(seed).unwrap());
            }
        }
    }
}
