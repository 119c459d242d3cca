//! Sends the client profiles to a target, once the usual two hellos have ended.

use std::{
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use super::{context::Round, driver::drive};
use crate::{
    diagnose::{
        clients::{Baseline, BaselineOutcome, HelloLog, InitialScan, ProfileCache, Proof},
        endpoint::{BUDGET, Connections, DialLog},
    },
    model::{
        Attempt, Dial, Hello, HelloProbe, Profile, ProfileOutcome, Purpose, Survey, Target, Via,
    },
    probe::{self, Progress, SourcePort},
};

type Outcomes = Vec<(&'static Profile, ProfileOutcome)>;

#[derive(Default)]
pub struct ProfileMonitor {
    cache: Option<ProfileCache>,
}

impl ProfileMonitor {
    /// `None` when no profile is to be sent, or the path is such that they would tell nothing.
    pub async fn observe(
        &mut self,
        target: &Target,
        listed: &[IpAddr],
        log: &DialLog,
        round: &Round<'_>,
    ) -> Option<(BaselineOutcome, Survey)> {
        let profiles = round.plan.clients.profiles();
        let known = self.cache.take();
        let baseline = Baseline::of(log).filter(|_| !profiles.is_empty())?;
        let mut known = known.filter(|cache| cache.applies(&profiles, baseline.usual, listed));
        if let Some(cache) = &mut known {
            let baseline = Baseline { address: cache.survey.address, ..baseline };
            let checked = ProfileSender { target, baseline, round }.scan(cache.next_round()).await;
            known.take_if(|cache| !cache.confirm(checked));
        }
        let cache = match known {
            Some(cache) => cache,
            None => {
                let outcomes = ProfileSender { target, baseline, round }.survey(profiles).await;
                ProfileCache::new(Survey { address: baseline.address, outcomes }, baseline.usual)
            }
        };
        Some((baseline.usual, self.cache.insert(cache).survey.clone()))
    }

    /// Whether the last survey may still hold. If not, the next one sends every profile.
    pub async fn recheck(
        &mut self,
        target: &Target,
        connections: &Connections,
        round: &Round<'_>,
    ) -> bool {
        let Some(cache) = &mut self.cache else { return true };
        let has_room = connections.log.iter().count() + InitialScan::MOST_ATTEMPTS <= BUDGET;
        let baseline =
            Baseline::of(&connections.log).filter(|it| has_room && it.usual == cache.usual);
        let Some(baseline) = baseline else { return true };
        let Some(profile) = cache.next_to_recheck() else { return true };
        let checked = ProfileSender { target, baseline, round }.scan(vec![profile]).await;
        let has_changed =
            checked.iter().any(|(own, outcome)| cache.is_contradicted_by(own, outcome));
        self.cache.take_if(|_| has_changed).is_none()
    }
}

struct ProfileSender<'a> {
    target: &'a Target,
    baseline: Baseline,
    round: &'a Round<'a>,
}

impl ProfileSender<'_> {
    async fn survey(&self, profiles: Vec<&'static Profile>) -> Outcomes {
        if self.baseline.usual != BaselineOutcome::BothPass {
            return self.shared(profiles.clone(), || self.scan(profiles)).await;
        }
        let mut outcomes = self.scan(profiles).await;
        let timeout = self.round.plan.timeout;
        let proof = Proof::of(&outcomes, self.baseline.short_time_limit(timeout), timeout);
        if proof.suspects.is_empty() {
            return outcomes;
        }
        let prove = async || proof.outcomes(&self.run(|log| proof.wanted(log)).await);
        for (profile, proven) in self.shared(proof.suspects.clone(), prove).await {
            if let Some((_, outcome)) = outcomes.iter_mut().find(|(own, _)| *own == profile) {
                *outcome = proven;
            }
        }
        outcomes
    }

    async fn scan(&self, profiles: Vec<&'static Profile>) -> Outcomes {
        if profiles.is_empty() {
            return Vec::new();
        }
        let scan =
            InitialScan { profiles, baseline: self.baseline, timeout: self.round.plan.timeout };
        scan.outcomes(&self.round.context.limits.paced(|| self.run(|log| scan.wanted(log))).await)
    }

    async fn shared<F: Future<Output = Outcomes>>(
        &self,
        profiles: Vec<&'static Profile>,
        work: impl FnOnce() -> F,
    ) -> Outcomes {
        // Behind a proxy, every target has the proxy's address.
        let beyond = (self.target.via != Via::Direct).then(|| self.target.authority());
        let key = (self.baseline.address, beyond, self.baseline.usual, profiles);
        self.round.context.surveys.get(key, self.round.began, work).await
    }

    async fn run(&self, wanted: impl Fn(&HelloLog) -> Vec<HelloProbe>) -> HelloLog {
        let wanted = |log: &_| {
            self.round.note_progress();
            wanted(log)
        };
        drive(wanted, |probe, _| self.send_hello(probe)).await
    }

    async fn send_hello(&self, probe: HelloProbe) -> Attempt {
        let Self { target, baseline: Baseline { address, .. }, round } = *self;
        let _socket = round.context.limits.profile_socket().await;
        let run = async || match &probe.hello {
            Some(hello) => probe::send_hello(target, address, hello, probe.time_limit).await,
            None => {
                probe::dial(
                    target,
                    &control(address),
                    SourcePort::Spare,
                    probe.time_limit,
                    &Progress::default(),
                )
                .await
            }
        };
        // Boxed only now, so that the hundreds which may wait for a socket take little memory.
        Box::pin(round.measure(run, Attempt::is_local_error)).await
    }
}

fn control(address: SocketAddr) -> Dial {
    Dial {
        address,
        hello: Some(Hello::POST_QUANTUM),
        request: false,
        purpose: Purpose::Sample,
        attempt: 0,
        delay: Duration::ZERO,
        timeout: None,
    }
}
