//! A first look: each profile once, and twice more if it is not answered.

use std::time::Duration;

use super::{GreetingLog, Situation, Usual, fate, is_answered};
use crate::model::{Fate, Greeting, Profile};

pub struct Glance {
    pub profiles: Vec<&'static Profile>,
    pub situation: Situation,
    pub timeout: Duration,
}

impl Glance {
    /// For each profile.
    pub const MOST_ATTEMPTS: usize = 3;

    pub fn wanted(&self, log: &GreetingLog) -> Vec<Greeting> {
        let open = self.profiles.iter().filter(|profile| !is_answered(log, &profile.hello));
        open.flat_map(|profile| self.greetings(profile, log)).collect()
    }

    pub fn fates(&self, log: &GreetingLog) -> Vec<(&'static Profile, Fate)> {
        self.profiles.iter().map(|profile| (*profile, fate(log, &profile.hello, 2))).collect()
    }

    fn greetings(&self, profile: &Profile, log: &GreetingLog) -> Vec<Greeting> {
        let short = self.situation.short_patience(self.timeout);
        let greeting =
            |attempt, patience| Greeting { hello: Some(profile.hello.clone()), attempt, patience };
        let is_post_quantum = profile.hello.is_post_quantum();
        let patience = match self.situation.usual {
            // It shares what is known to fail, so nobody need wait to see it fail too.
            Usual::PostQuantumFails if is_post_quantum => {
                return vec![greeting(0, short), greeting(1, short)];
            }
            // A proof follows, with the whole time-out.
            Usual::BothPass => short,
            Usual::PostQuantumFails | Usual::ClassicalFails => self.timeout,
        };
        match log.observation(&greeting(0, short)) {
            None => vec![greeting(0, short)],
            Some(_) => vec![greeting(1, patience), greeting(2, patience)],
        }
    }
}
