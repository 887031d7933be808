// `run` puts the crate's modules before this. The file is in no crate, since libFuzzer brings its own `main`.

libfuzzer_sys::fuzz_target!(|file: &[u8]| match std::env::var("SETTLE_FUZZ_READER").as_deref() {
    Ok("credentials") => checks::parsers::files::read_credentials(file),
    _ => checks::parsers::files::read_manifests(file),
});
