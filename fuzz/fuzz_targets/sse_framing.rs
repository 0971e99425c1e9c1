#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| mcprove_fuzz_targets::harness::sse_framing(data));
