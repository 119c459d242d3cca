//! Chooses the server that lookups go to, and the sample that measures loss on the way to it.

use super::{
    health::{Health, NameCheck},
    lookup::Resolver,
    sample::Sample,
    series::DnsLog,
    survey::Survey,
};
use crate::{
    diagnose::Coverage,
    model::{Question, RecordType, ServerRole, Transport, Wanted},
};

/// The server for lookups, which is chosen while the survey still runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    Undecided,
    /// `None` when no server answers.
    Made(Option<Resolver>),
}

impl Survey<'_> {
    /// The first server that answers everything. A nameserver that may only be slow is waited for,
    /// since workloads wait for it too, and it may give other addresses.
    pub fn choose(&self, log: &DnsLog) -> Choice {
        let servers = self.health(log);
        let choice = self.best(&servers, log);
        let Choice::Made(Some(chosen)) = choice else { return choice };
        let mut earlier =
            servers.iter().take_while(|health| health.server.address != chosen.server.address);
        let may_be_slow = |health: &Health<'_>| {
            health.server.role == ServerRole::ResolvConf
                && health
                    .over(health.usual)
                    .any(|check| !check.passes() && check.main.first().is_none())
        };
        if earlier.any(may_be_slow) { Choice::Undecided } else { choice }
    }

    /// The loss sample that this round needs, if any. `is_doubtful` if some other query has failed.
    pub fn sample(&self, resolver: Resolver, is_doubtful: bool) -> Option<Sample> {
        let knows_cluster = resolver.answers == Some(Wanted::Cluster);
        let was_lossy = self.history.was_lossy();
        let pairs = match self.history.coverage {
            _ if knows_cluster && was_lossy => Sample::MAX_PAIRS,
            Coverage::All if knows_cluster => Sample::CHECK_PAIRS,
            _ if is_doubtful || was_lossy => Sample::WAVE,
            _ => return None,
        };
        Some(Sample { question: self.known_question(resolver)?, pairs, may_grow: knows_cluster })
    }

    /// A question over UDP that the resolver has just answered.
    pub fn known_question(&self, resolver: Resolver) -> Option<Question> {
        let name = match resolver.answers {
            _ if resolver.transport == Transport::Tcp => return None,
            Some(Wanted::Cluster) => self.cluster_name.as_str(),
            Some(Wanted::External) => self.outside_names.first()?,
            None => return None,
        };
        let (server, name) = (resolver.server.address, name.to_owned());
        Some(Question { server, transport: Transport::Udp, record: RecordType::A, name })
    }

    /// The first server that passes every check, or else the one that passes most.
    fn best(&self, servers: &[Health<'_>], log: &DnsLog) -> Choice {
        let is_dead = |it: &&Health<'_>| it.server.role == ServerRole::ResolvConf && !it.replies();
        let dead_nameservers = servers.iter().take_while(is_dead).count();
        let mut best: Option<(usize, Resolver)> = None;
        for health in servers {
            // Try the other transport only if the usual one gets no reply at all.
            let to_try = if health.replies_over(health.usual) { 1 } else { 2 };
            for transport in self.transports().into_iter().take(to_try) {
                let checks = || health.over(transport);
                let is_answered = |check: &&NameCheck<'_>| {
                    check.main.reply().is_some() && !check.is_domain_guessed
                };
                let answers = checks().find(is_answered).map(|check| check.kind);
                let resolver =
                    Resolver { server: health.server, transport, answers, dead_nameservers };
                if checks().all(NameCheck::passes) {
                    return Choice::Made(Some(resolver));
                }
                if !checks().all(|check| check.main.is_settled()) {
                    return Choice::Undecided;
                }
                let passes = checks().filter(|check| check.passes()).count();
                if checks().any(NameCheck::replies) && best.is_none_or(|(most, _)| passes > most) {
                    best = Some((passes, resolver));
                }
            }
        }
        let is_over = || self.wanted(log).iter().all(|query| log.observation(query).is_some());
        match best {
            None if !is_over() => Choice::Undecided,
            best => Choice::Made(best.map(|(_, resolver)| resolver)),
        }
    }
}
