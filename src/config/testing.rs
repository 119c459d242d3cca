//! Seeded property tests for the parsers of user input.

use proptest::{
    collection::vec,
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed, TestRunner},
};

/// Runs `test` on the same samples every time, and shrinks the first that panics.
pub fn check<S: Strategy>(samples: S, test: impl Fn(S::Value)) {
    check_some(512, samples, test);
}

/// Like [`check`], for samples that are slow to make.
pub fn check_some<S: Strategy>(cases: u32, samples: S, test: impl Fn(S::Value)) {
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(9779),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&samples, |sample| {
        test(sample);
        Ok(())
    });
    outcome.unwrap();
}

/// A format's own words in any order, with a stray character now and then.
pub fn soup(words: &'static [&'static str]) -> impl Strategy<Value = String> {
    let piece = prop_oneof![
        15 => select(words).prop_map(str::to_owned),
        1 => any::<char>().prop_map(String::from),
    ];
    vec(piece, 0..14).prop_map(|pieces| pieces.concat())
}
