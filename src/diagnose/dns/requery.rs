//! Checks a finished lookup by asking again: at the same server, at others, and with EDNS.
//!
//! No target waits for these. A healthy name is asked again only in a thorough round.

use std::{net::IpAddr, time::Duration};

use super::{
    lookup::{LookupResult, needs_other_dns},
    series::{DnsLog, is_failure, most_informative, stalled_or, usable},
    step::{LookupOutcome, SearchStep},
};
use crate::model::{
    Answer, DnsPlan, ExistenceCounts, Manner, Query, QueryTally, Question, RecordType,
    ResponseKind, Server, ServerRole, Transport,
};

/// Chooses the queries that follow a lookup.
pub struct Requery<'a> {
    lookup: &'a LookupResult,
    plan: &'a DnsPlan,
    /// The full name that the lookup found, or should have found.
    name: String,
    /// The lookup's own step for that name, whose answers are counted with the repeats.
    step: Option<&'a SearchStep>,
    /// The record types to ask for. Empty if the lookup is only timed again.
    records: Vec<RecordType>,
    is_slow: bool,
}

/// What the further queries showed.
#[derive(Clone, Debug, Default)]
pub struct RequeryResult {
    pub(super) name: String,
    pub(super) counts: Vec<ExistenceCounts>,
    pub(super) addresses: Vec<IpAddr>,
    /// Errors and silences from the server that answered the same question at other tries.
    pub(super) losses: usize,
    /// The tries with EDNS, if all of them failed and no plain one did.
    pub(super) failing_edns: Option<QueryTally>,
    /// For each step of a slow lookup, how long A and AAAA took the second time.
    pub(super) second_times: Vec<Option<[Duration; 2]>>,
}

impl<'a> Requery<'a> {
    /// `None` if there is nothing to ask.
    pub fn new(lookup: &'a LookupResult, plan: &'a DnsPlan, is_thorough: bool) -> Option<Self> {
        let found = lookup.found();
        let is_denied = lookup.as_is().is_some_and(|step| step.outcome == LookupOutcome::NotFound);
        let is_half_denied = found.is_some_and(|step| {
            step.responses[0].iter().any(|it| it.kind == ResponseKind::NXDOMAIN)
        });
        // Each repeat of a long answer would cost a TCP connection.
        let is_cheap = found.is_some_and(|found| !found.needed_tcp());
        let records = match found {
            _ if is_half_denied => vec![RecordType::A, RecordType::Aaaa],
            Some(found)
                if is_cheap && (is_thorough || found.is_partial || lookup.hijack().is_some()) =>
            {
                let has_v4 = found.result.a.kind == ResponseKind::Answered;
                vec![if has_v4 { RecordType::A } else { RecordType::Aaaa }]
            }
            None if is_denied || needs_other_dns(&lookup.name, plan) => vec![RecordType::A],
            _ => Vec::new(),
        };
        let is_slow = found.is_some() && lookup.wait().is_some_and(|wait| wait > SLOW);
        if records.is_empty() && !is_slow {
            return None;
        }
        let name = match found {
            Some(found) if !lookup.is_autopath() => found.result.name.clone(),
            _ => full_name(&lookup.name, plan),
        };
        let step = found.or_else(|| lookup.walk.iter().find(|step| step.result.name == name));
        Some(Self { lookup, plan, name, step, records, is_slow })
    }

    pub fn wanted(&self, log: &DnsLog) -> Vec<Query> {
        let mut wanted = Vec::new();
        for (server, times) in self.servers_to_ask(log) {
            for &record in &self.records {
                let repeat = |attempt| self.query(server, record, attempt, Manner::Plain);
                wanted.extend((1..=times).map(repeat));
            }
        }
        if let Some(&record) = self.records.first().filter(|_| self.tries_edns()) {
            let edns = |attempt| self.query(self.server(), record, attempt, Manner::Edns);
            let fails = log.state(&edns(0)).is_some_and(|it| stalled_or(it, |it| !has_records(it)));
            wanted.extend((0..if fails { EDNS_TRIES } else { 1 }).map(edns));
        }
        wanted.extend(self.second_walk());
        wanted
    }

    /// Whether it times the lookup again.
    pub fn is_timed(&self) -> bool {
        self.is_slow
    }

    /// `lag` is how long this process was held up meanwhile, which is not the server's time.
    pub fn finish(&self, log: &DnsLog, lag: Duration) -> RequeryResult {
        let servers = self.servers_to_ask(log);
        let counts = servers.iter().flat_map(|(server, _)| {
            self.records.iter().map(|&record| self.count(*server, record, log))
        });
        let counts: Vec<_> = counts.filter(|count| count.exists + count.missing > 0).collect();
        let repeats =
            || self.records.iter().flat_map(|&record| self.repeats(self.server(), record, log));
        let addresses = repeats().filter_map(usable).flat_map(|reply| &reply.addresses).copied();
        let losses = repeats().filter(|answer| is_failure(answer)).count();

        let edns = log.observations().filter(|(query, _)| query.manner == Manner::Edns);
        let edns: Vec<_> =
            edns.map(|(_, answer)| answer).filter(|it| !it.is_local_error()).collect();
        let plain_is_clean = self
            .records
            .first()
            .is_some_and(|&record| self.repeats(self.server(), record, log).all(has_records));
        let edns_fails = plain_is_clean
            && edns.len() == usize::from(EDNS_TRIES)
            && !edns.iter().copied().any(has_records);
        let tally = QueryTally::new(most_informative(edns.iter().copied()), edns.len(), edns.len());
        let second_times = self.second_walk().map(|query| {
            let first = log.observation(&query).filter(|answer| usable(answer).is_some())?;
            Some(first.halves().map(|answer| answer.duration.saturating_sub(lag)))
        });
        RequeryResult {
            name: self.name.clone(),
            addresses: addresses.collect(),
            losses: if repeats().any(|answer| usable(answer).is_some()) { losses } else { 0 },
            counts,
            failing_edns: edns_fails.then_some(tally),
            second_times: second_times.collect(),
        }
    }

    /// Whom to ask, and how often. The pods are asked only if the resolver contradicts itself.
    fn servers_to_ask(&self, log: &DnsLog) -> Vec<(Server, u8)> {
        let repeats = if self.lookup.found().is_some() { REPEATS } else { REPEATS + 2 };
        let mut servers = vec![(self.server(), repeats)];
        let is_split = self.records.iter().any(|&record| {
            let count = self.count(self.server(), record, log);
            count.exists > 0 && count.missing > 0
        });
        let service = ServerRole::Service.servers(&self.plan.service_ips);
        let service = service.filter(|_| self.lookup.found().is_none());
        let pods = ServerRole::Pod.servers(self.plan.pods.addresses());
        let pods = pods.filter(|_| is_split).take(MAX_PODS);
        let nameservers = self.plan.nameservers().skip(self.lookup.resolver.dead_nameservers);
        let others = nameservers.chain(service.take(1)).map(|server| (server, 1));
        for (server, times) in others.chain(pods.map(|pod| (pod, POD_REPEATS))) {
            if servers.iter().all(|(known, _)| known.address != server.address) {
                servers.push((server, times));
            }
        }
        servers
    }

    fn count(&self, server: Server, record: RecordType, log: &DnsLog) -> ExistenceCounts {
        let mut count = ExistenceCounts { server, record, exists: 0, missing: 0 };
        let step = self.step.filter(|step| step.server == server).map(|step| &step.result);
        let first =
            step.map(|it| if record == RecordType::A { &it.a } else { &it.aaaa }.kind.clone());
        for kind in
            self.repeats(server, record, log).map(|it| ResponseKind::of(Some(it))).chain(first)
        {
            match kind {
                ResponseKind::Answered => count.exists += 1,
                // Where A is asked too, an empty answer for AAAA still says that the name exists.
                ResponseKind::Empty | ResponseKind::Alias(_) if record != self.records[0] => {
                    count.exists += 1
                }
                kind if kind.is_final() => count.missing += 1,
                _ => {}
            }
        }
        count
    }

    fn repeats<'l>(
        &self,
        server: Server,
        record: RecordType,
        log: &'l DnsLog,
    ) -> impl Iterator<Item = &'l Answer> + use<'l> {
        let repeats = log.observations().filter(move |(Query { question, attempt, manner }, _)| {
            (question.server, question.record, *manner) == (server.address, record, Manner::Plain)
                && *attempt > 0
        });
        repeats.map(|(_, answer)| answer)
    }

    fn tries_edns(&self) -> bool {
        self.lookup.found().is_some() && self.lookup.resolver.transport == Transport::Udp
    }

    /// A slow lookup's steps once more, now that a cache may hold their answers.
    fn second_walk(&self) -> impl Iterator<Item = Query> {
        let transport = self.lookup.resolver.transport;
        let manner = if transport == Transport::Udp { Manner::Paired } else { Manner::Plain };
        self.lookup.walk.iter().filter(|_| self.is_slow).map(move |step| {
            let (server, name) = (step.server.address, step.result.name.clone());
            Question { server, transport, record: RecordType::A, name }.attempt(0, manner)
        })
    }

    fn server(&self) -> Server {
        self.step.map_or(self.lookup.resolver.server, |step| step.server)
    }

    fn query(&self, server: Server, record: RecordType, attempt: u8, manner: Manner) -> Query {
        let (transport, name) = (self.lookup.resolver.transport, self.name.clone());
        Question { server: server.address, transport, record, name }.attempt(attempt, manner)
    }
}

fn has_records(answer: &Answer) -> bool {
    usable(answer).is_some_and(|reply| reply.truncated || !reply.addresses.is_empty())
}

/// What a name that was not found was most likely meant to become.
fn full_name(name: &str, plan: &DnsPlan) -> String {
    let suffix = match plan.resolv_conf.search.first() {
        _ if name.ends_with(".svc") => Some(plan.pod_cluster_domain().unwrap_or("cluster.local")),
        first => first.map(String::as_str).filter(|_| !name.contains('.')),
    };
    suffix
        .map_or_else(|| name.trim_end_matches('.').to_owned(), |suffix| format!("{name}.{suffix}"))
}

/// A workload's whole lookup should take no longer.
pub const SLOW: Duration = Duration::from_secs(1);
/// With the lookup's own two answers, a name that half of the replicas lack is missed once in 128.
const REPEATS: u8 = 5;
const POD_REPEATS: u8 = 3;
const EDNS_TRIES: u8 = 4;
const MAX_PODS: usize = 4;
