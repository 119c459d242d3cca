//! Sends the client profiles to a target, once the usual two hellos have had their say.

use std::{
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use super::{bench::Round, driver::drive};
use crate::{
    diagnose::{
        clients::{Glance, GreetingLog, Proof, Rota, Situation, Usual},
        endpoint::{BUDGET, DialLog, Visit},
    },
    model::{Attempt, Dial, Fate, Greeting, Hello, Profile, Purpose, Survey, Target, Via},
    probe::{self, Progress, SourcePort},
};

type Fates = Vec<(&'static Profile, Fate)>;

#[derive(Default)]
pub struct ClientWatch {
    rota: Option<Rota>,
}

impl ClientWatch {
    /// `None` when no profile is to be sent, or the path is such that they would tell nothing.
    pub async fn observe(
        &mut self,
        target: &Target,
        listed: &[IpAddr],
        log: &DialLog,
        round: &Round<'_>,
    ) -> Option<(Usual, Survey)> {
        let profiles = round.plan.clients.profiles();
        let known = self.rota.take();
        let situation = Situation::of(log).filter(|_| !profiles.is_empty())?;
        let mut known = known.filter(|rota| rota.applies(&profiles, situation.usual, listed));
        if let Some(rota) = &mut known {
            let situation = Situation { address: rota.survey.address, ..situation };
            let checked = Surveyor { target, situation, round }.glance(rota.next_round()).await;
            known.take_if(|rota| !rota.confirm(checked));
        }
        let rota = match known {
            Some(rota) => rota,
            None => {
                let fates = Surveyor { target, situation, round }.survey(profiles).await;
                Rota::new(Survey { address: situation.address, fates }, situation.usual)
            }
        };
        Some((situation.usual, self.rota.insert(rota).survey.clone()))
    }

    /// Whether the last survey may still hold. If not, the next one sends every profile.
    pub async fn recheck(&mut self, target: &Target, visit: &Visit, round: &Round<'_>) -> bool {
        let Some(rota) = &mut self.rota else { return true };
        let has_room = visit.log.iter().count() + Glance::MOST_ATTEMPTS <= BUDGET;
        let situation = Situation::of(&visit.log).filter(|it| has_room && it.usual == rota.usual);
        let Some(situation) = situation else { return true };
        let Some(profile) = rota.next_to_recheck() else { return true };
        let checked = Surveyor { target, situation, round }.glance(vec![profile]).await;
        let has_changed = checked.iter().any(|(own, fate)| rota.is_contradicted_by(own, fate));
        self.rota.take_if(|_| has_changed).is_none()
    }
}

struct Surveyor<'a> {
    target: &'a Target,
    situation: Situation,
    round: &'a Round<'a>,
}

impl Surveyor<'_> {
    async fn survey(&self, profiles: Vec<&'static Profile>) -> Fates {
        if self.situation.usual != Usual::BothPass {
            return self.shared(profiles.clone(), || self.glance(profiles)).await;
        }
        let mut fates = self.glance(profiles).await;
        let timeout = self.round.plan.timeout;
        let proof = Proof::of(&fates, self.situation.short_patience(timeout), timeout);
        if proof.suspects.is_empty() {
            return fates;
        }
        let prove = async || proof.fates(&self.run(|log| proof.wanted(log)).await);
        for (profile, proven) in self.shared(proof.suspects.clone(), prove).await {
            if let Some((_, fate)) = fates.iter_mut().find(|(own, _)| *own == profile) {
                *fate = proven;
            }
        }
        fates
    }

    async fn glance(&self, profiles: Vec<&'static Profile>) -> Fates {
        if profiles.is_empty() {
            return Vec::new();
        }
        let glance =
            Glance { profiles, situation: self.situation, timeout: self.round.plan.timeout };
        glance.fates(&self.round.bench.limits.paced(|| self.run(|log| glance.wanted(log))).await)
    }

    async fn shared<F: Future<Output = Fates>>(
        &self,
        profiles: Vec<&'static Profile>,
        work: impl FnOnce() -> F,
    ) -> Fates {
        // Behind a proxy, every target has the proxy's address.
        let beyond = (self.target.via != Via::Direct).then(|| self.target.authority());
        let key = (self.situation.address, beyond, self.situation.usual, profiles);
        self.round.bench.surveys.get(key, self.round.began, work).await
    }

    async fn run(&self, wanted: impl Fn(&GreetingLog) -> Vec<Greeting>) -> GreetingLog {
        let wanted = |log: &_| {
            self.round.note_progress();
            wanted(log)
        };
        drive(wanted, |greeting, _| self.greet(greeting)).await
    }

    async fn greet(&self, greeting: Greeting) -> Attempt {
        let Self { target, situation: Situation { address, .. }, round } = *self;
        let _socket = round.bench.limits.greeting_socket().await;
        let run = async || match &greeting.hello {
            Some(hello) => probe::greet(target, address, hello, greeting.patience).await,
            None => {
                probe::dial(
                    target,
                    &control(address),
                    SourcePort::Spare,
                    greeting.patience,
                    &Progress::default(),
                )
                .await
            }
        };
        // Boxed only now, so that the hundreds which may wait for a socket take little memory.
        Box::pin(round.measure(run, Attempt::is_void)).await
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
