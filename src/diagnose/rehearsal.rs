//! Runs an inquiry without a network or a clock, for the tests.

use crate::model::{Log, State, Step};

/// `world` gives each experiment's observation, and the step at which it would wait out its time.
///
/// Prompt answers come first, then stalls, then time-outs; `seed` orders each group. Now and then
/// a prompt answer is slow enough to stall too.
pub fn rehearse<E: Clone + PartialEq, O>(
    seed: u64,
    mut wanted: impl FnMut(&Log<E, O>) -> Vec<E>,
    mut world: impl FnMut(&E) -> (Option<Step>, O),
) -> Log<E, O> {
    const STALL: u32 = 100;
    const TIMEOUT: u32 = 500;
    let mut dice = fastrand::Rng::with_seed(seed);
    let (mut log, mut now) = (Log::default(), 0);
    let mut events = Vec::new();
    while now < 20 * TIMEOUT {
        let wanted = wanted(&log);
        if wanted.iter().all(|experiment| log.observation(experiment).is_some()) {
            return log;
        }
        for experiment in wanted {
            if log.state(&experiment).is_some() {
                continue;
            }
            log.record(experiment.clone(), State::Running);
            let (waits_at, observation) = world(&experiment);
            let (stalls_at, takes) = match waits_at {
                Some(step) => (Some(step), TIMEOUT),
                None if seed != 0 && dice.u8(..8) == 0 => (Some(Step::Handshake), 2 * STALL),
                None => (None, 0),
            };
            events.extend(
                stalls_at.map(|step| (now + STALL, experiment.clone(), State::Stalled(step))),
            );
            events.push((now + takes + dice.u32(1..10), experiment, State::Done(observation)));
        }
        let next = (0..events.len())
            .min_by_key(|&index| events[index].0)
            .expect("the inquiry waits for nothing");
        let (time, experiment, state) = events.swap_remove(next);
        now = time;
        log.record(experiment, state);
    }
    panic!("the inquiry does not end");
}
