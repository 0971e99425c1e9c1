#![cfg_attr(fuzzing, no_main)]

mcprove_fuzz_targets::target!(mcprove_fuzz_targets::boards::kicad_reader);
