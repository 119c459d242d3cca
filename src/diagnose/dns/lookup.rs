//! One name, looked up as a workload would: through the search list, for both families.

use std::{net::IpAddr, time::Duration};

use super::{DnsLog, Resolver, series::Series};
use crate::model::{DnsPlan, Query, Question, Rcode, RecordType, Server, ServerRole, Transport};

/// The inquiry into one name.
pub struct Lookup<'a> {
    pub name: &'a str,
    pub plan: &'a DnsPlan,
    pub resolver: Resolver,
}

/// How a lookup ended.
#[derive(Clone, Debug)]
pub struct LookedUp {
    pub name: String,
    pub duration: Duration,
    /// Queries that the probe's own limits spoilt.
    pub spoilt: usize,
    /// What a workload would have tried, in order, up to the first that has an address.
    pub(super) walk: Vec<Candidate>,
    /// The name by itself, where the walk ended at a suffix before reaching it.
    pub(super) absolute: Option<Candidate>,
}

/// The name with one suffix, or with none.
#[derive(Clone, Debug)]
pub(super) struct Candidate {
    pub name: String,
    pub suffix: Option<String>,
    pub outcome: Outcome,
    /// An answer was truncated.
    pub needed_tcp: bool,
    /// What the server did, in words.
    pub story: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Outcome {
    Pending,
    Found { addresses: Vec<IpAddr>, other_family: OtherFamily },
    Missing,
    Empty,
    Failed { silently: bool },
    Void,
}

/// What became of the query for the family that gave no address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum OtherFamily {
    Answered,
    Failed,
    Silent,
}

impl Lookup<'_> {
    pub fn wanted(&self, log: &DnsLog) -> Vec<Query> {
        let mut wanted = Vec::new();
        self.walk(log, &mut wanted);
        wanted
    }

    pub fn finish(&self, log: &DnsLog, duration: Duration) -> LookedUp {
        let (walk, absolute) = self.walk(log, &mut Vec::new());
        let spoilt = log.observations().filter(|(_, answer)| answer.is_void()).count();
        LookedUp { name: self.name.to_owned(), duration, spoilt, walk, absolute }
    }

    /// The nameserver that a workload turns to when this one fails on the name.
    pub fn next_resolver(&self, result: &LookedUp) -> Option<Resolver> {
        let Server { role, index, .. } = self.resolver.server;
        let has_failed =
            result.addresses().is_empty() && result.walk.iter().any(Candidate::has_failed);
        let address = *self.plan.resolv_conf.nameservers.get(index + 1)?;
        let server = Server { role, index: index + 1, address };
        (has_failed && role == ServerRole::ResolvConf)
            .then_some(Resolver { server, ..self.resolver })
    }

    /// The suffixes are asked all at once, which shows the same as asking in turn and is quicker.
    fn walk(&self, log: &DnsLog, wanted: &mut Vec<Query>) -> (Vec<Candidate>, Option<Candidate>) {
        let conf = &self.plan.resolv_conf;
        let is_rooted = self.name.ends_with('.');
        let absolute_first = is_rooted || self.name.matches('.').count() >= conf.ndots.into();
        let mut walk = Vec::new();
        if absolute_first {
            walk.push(self.candidate(None, log, wanted));
            if is_rooted || !matches!(walk[0].outcome, Outcome::Missing | Outcome::Empty) {
                return (walk, None);
            }
        }
        let fitting =
            conf.search.iter().filter(|suffix| self.name.len() + 1 + suffix.len() <= MAX_NAME);
        for suffix in fitting {
            let candidate = self.candidate(Some(suffix), log, wanted);
            let is_found = !candidate.addresses().is_empty();
            let may_be_hijack = !absolute_first && !self.is_short_name_in(suffix);
            walk.push(candidate);
            if is_found {
                return (walk, may_be_hijack.then(|| self.candidate(None, log, wanted)));
            }
        }
        if !absolute_first {
            walk.push(self.candidate(None, log, wanted));
        }
        (walk, None)
    }

    /// Whether the suffix is plainly meant to complete the name, as in `service.namespace`.
    fn is_short_name_in(&self, suffix: &str) -> bool {
        is_cluster_name(self.name, self.plan)
            || (suffix.starts_with("svc.") && self.name.matches('.').count() == 1)
    }

    fn candidate(&self, suffix: Option<&str>, log: &DnsLog, wanted: &mut Vec<Query>) -> Candidate {
        let name = match suffix {
            Some(suffix) => format!("{}.{suffix}", self.name),
            None => self.name.trim_end_matches('.').to_owned(),
        };
        let mut asked = vec![self.series(&name, RecordType::A, log)];
        // Nearly every suffixed name is NXDOMAIN, which holds for all types and needs no second query.
        if suffix.is_none() || asked[0].reply().is_some_and(|reply| reply.rcode == Rcode::NoError) {
            asked.push(self.series(&name, RecordType::Aaaa, log));
        }
        // Any one answer will do, so the attempts that are still out are not waited for.
        let open = || asked.iter().filter(|series| series.reply().is_none());
        wanted.extend(open().flat_map(Series::wanted));

        let replies = || asked.iter().filter_map(Series::reply);
        let addresses: Vec<_> =
            replies().flat_map(|reply| reply.addresses.iter().copied()).collect();
        let outcome = if open().any(|series| !series.is_over()) {
            Outcome::Pending
        } else if !addresses.is_empty() {
            let other_family = match open().find(|series| !series.is_void()) {
                None => OtherFamily::Answered,
                Some(series) if series.got_any_reply() => OtherFamily::Failed,
                Some(_) => OtherFamily::Silent,
            };
            Outcome::Found { addresses, other_family }
        } else if asked[0].reply().is_some()
            && replies().any(|reply| reply.rcode == Rcode::NxDomain)
        {
            Outcome::Missing
        } else if open().any(Series::is_void) {
            Outcome::Void
        } else if open().next().is_some() {
            Outcome::Failed { silently: !open().any(Series::got_any_reply) }
        } else {
            Outcome::Empty
        };
        let story = if outcome == Outcome::Pending { String::new() } else { self.story(&asked) };
        let needed_tcp =
            asked.iter().any(|series| series.question.transport != self.resolver.transport);
        Candidate { name, suffix: suffix.map(str::to_owned), outcome, needed_tcp, story }
    }

    fn series<'l>(&self, name: &str, record: RecordType, log: &'l DnsLog) -> Series<'l> {
        let server = self.resolver.server.address;
        let over = |transport| {
            Series::new(Question { server, transport, record, name: name.to_owned() }, log)
        };
        match over(self.resolver.transport) {
            first if first.reply().is_some_and(|reply| reply.truncated) => over(Transport::Tcp),
            first => first,
        }
    }

    fn story(&self, asked: &[Series<'_>]) -> String {
        let describe =
            |series: &Series<'_>| match series.question.transport == self.resolver.transport {
                true => series.describe(),
                false => format!("truncated, then over TCP {}", series.describe()),
            };
        match asked.iter().map(describe).collect::<Vec<_>>().as_slice() {
            [a, aaaa] if a != aaaa => format!("A {a}, AAAA {aaaa}"),
            stories => stories.first().cloned().unwrap_or_default(),
        }
    }
}

impl LookedUp {
    /// Where to connect. If a search suffix captured the name, its true addresses.
    pub fn addresses(&self) -> &[IpAddr] {
        self.hijack()
            .map(|(_, absolute)| absolute)
            .or(self.walk.last())
            .map_or(&[], Candidate::addresses)
    }

    /// Whether the query for one family failed, so that the name may have more addresses.
    pub fn is_partial(&self) -> bool {
        self.other_family() != OtherFamily::Answered
    }

    pub(super) fn other_family(&self) -> OtherFamily {
        match self.walk.last().map(|step| &step.outcome) {
            Some(Outcome::Found { other_family, .. }) => *other_family,
            _ => OtherFamily::Answered,
        }
    }

    /// The suffixed name that workloads get, and the absolute one that they should get.
    pub(super) fn hijack(&self) -> Option<(&Candidate, &Candidate)> {
        let (found, absolute) = (self.walk.last()?, self.absolute.as_ref()?);
        let true_addresses = absolute.addresses();
        let agree = found.addresses().iter().any(|address| true_addresses.contains(address));
        (!true_addresses.is_empty() && !agree).then_some((found, absolute))
    }
}

impl Candidate {
    pub fn has_failed(&self) -> bool {
        matches!(self.outcome, Outcome::Failed { .. })
    }

    pub fn addresses(&self) -> &[IpAddr] {
        match &self.outcome {
            Outcome::Found { addresses, .. } => addresses,
            _ => &[],
        }
    }
}

/// Whether the name can only be meant for the cluster's own zone or the search list.
pub fn is_cluster_name(name: &str, plan: &DnsPlan) -> bool {
    let name = name.trim_end_matches('.');
    let is_in = |domain: &str| {
        ["svc", "pod"].iter().any(|kind| name.ends_with(&format!(".{kind}.{domain}")))
    };
    !name.contains('.') || name.ends_with(".svc") || plan.pod_cluster_domain().is_some_and(is_in)
}

const MAX_NAME: usize = 253;
