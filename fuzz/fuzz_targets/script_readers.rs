#![cfg_attr(fuzzing, no_main)]

mcprove_fuzz_targets::target!(mcprove_fuzz_targets::harness::script_readers);
