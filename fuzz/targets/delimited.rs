#![no_main]

libfuzzer_sys::fuzz_target!(init: pointsieve_fuzz::ignore_decoders_panics(), |data: &[u8]| {
    pointsieve_fuzz::texts::delimited(data);
});
