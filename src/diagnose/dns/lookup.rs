//! Looks one name up as a workload would: through the search list, for both address families.

use std::{net::IpAddr, time::Duration};

use super::{
    libraries::{Answers, Pair},
    series::DnsLog,
    step::{LookupOutcome, SearchStep},
};
use crate::model::{DnsPlan, Query, Server, ServerRole, Transport, Walk, Wanted};

/// Where lookups are sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resolver {
    pub server: Server,
    pub transport: Transport,
    /// The kind of name that it has answered, the cluster's by preference.
    pub answers: Option<Wanted>,
    /// How many of resolv.conf's first servers never replied, and so are not worth another wait.
    pub dead_nameservers: usize,
}

/// Chooses the queries that look one name up.
pub struct Lookup<'a> {
    pub name: &'a str,
    pub plan: &'a DnsPlan,
    pub resolver: Resolver,
}

/// How a lookup ended.
#[derive(Clone, Debug)]
pub struct LookupResult {
    pub name: String,
    pub duration: Duration,
    /// Queries that failed for a local reason, such as a lack of file descriptors.
    pub local_errors: usize,
    pub(super) resolver: Resolver,
    /// What a workload would have tried, in order, up to the first that has an address.
    pub(super) walk: Vec<SearchStep>,
    /// The name by itself, where the walk ended at a suffix before reaching it.
    pub(super) absolute: Option<SearchStep>,
}

impl Lookup<'_> {
    pub fn wanted(&self, log: &DnsLog) -> Vec<Query> {
        let (walk, absolute) = self.walk(log);
        walk.into_iter().chain(absolute).flat_map(|step| step.wanted).collect()
    }

    pub fn finish(&self, log: &DnsLog, duration: Duration) -> LookupResult {
        let (mut walk, absolute) = self.walk(log);
        // The agent keeps one of these for each name.
        walk.shrink_to_fit();
        LookupResult {
            name: self.name.to_owned(),
            duration,
            local_errors: log.observations().filter(|(_, answer)| answer.is_local_error()).count(),
            resolver: self.resolver,
            walk,
            absolute,
        }
    }

    /// The suffixes are asked all at once, which shows the same as asking in turn and is quicker.
    fn walk(&self, log: &DnsLog) -> (Vec<SearchStep>, Option<SearchStep>) {
        let conf = &self.plan.resolv_conf;
        let Resolver { server, transport, .. } = self.resolver;
        // When a nameserver fails, a workload turns to those after it in resolv.conf.
        let later = || self.plan.nameservers().skip(server.index + 1);
        let fallbacks = || later().filter(|_| server.role == ServerRole::ResolvConf);
        let ask = |suffix| SearchStep::read(self.name, suffix, server, fallbacks(), transport, log);
        let as_is_first = conf.tries_as_is_first(self.name);
        let mut walk = Vec::new();
        if as_is_first {
            walk.push(ask(None));
            if self.name.ends_with('.') || walk[0].outcome != LookupOutcome::NotFound {
                return (walk, None);
            }
        }
        let fitting =
            conf.search.iter().filter(|suffix| self.name.len() + 1 + suffix.len() <= MAX_NAME);
        for suffix in fitting {
            let step = ask(Some(suffix));
            let is_found = step.outcome == LookupOutcome::Found;
            let may_be_hijack = !as_is_first && !self.is_short_name_in(suffix) && !step.is_autopath;
            walk.push(step);
            if is_found {
                return (walk, may_be_hijack.then(|| ask(None)));
            }
        }
        if !as_is_first {
            walk.push(ask(None));
        }
        (walk, None)
    }

    /// Whether the suffix is plainly meant to complete the name, as in `service.namespace`.
    fn is_short_name_in(&self, suffix: &str) -> bool {
        !self.name.contains('.')
            || self.name.ends_with(".svc")
            || (suffix.starts_with("svc.") && self.name.matches('.').count() == 1)
    }
}

impl LookupResult {
    /// Where to connect. If a search suffix captured the name, its true addresses.
    pub fn addresses(&self) -> &[IpAddr] {
        self.found().map_or(&[], |found| &found.result.addresses)
    }

    /// Whether the query for one family failed, so that the name may have more addresses.
    pub fn is_partial(&self) -> bool {
        self.found().is_some_and(|found| found.is_partial)
    }

    /// The step that gave the addresses.
    pub(super) fn found(&self) -> Option<&SearchStep> {
        let last = self.walk.last().filter(|last| last.outcome == LookupOutcome::Found);
        self.hijack().map(|(_, absolute)| absolute).or(last)
    }

    /// The step that asked for the name without a suffix, if the walk came to it.
    pub(super) fn as_is(&self) -> Option<&SearchStep> {
        self.walk.iter().find(|step| step.suffix.is_none())
    }

    /// The sum of the times of all responses. `None` if some question got no final answer.
    pub(super) fn wait(&self) -> Option<Duration> {
        let mut last = self.walk.iter().filter_map(|step| step.responses.last()).flatten();
        let all = self.walk.iter().flat_map(|step| step.responses.as_flattened());
        last.all(|it| it.kind.is_final()).then(|| all.map(|it| it.after).sum())
    }

    /// The suffixed name that workloads get, and the absolute one that they should get.
    pub(super) fn hijack(&self) -> Option<(&SearchStep, &SearchStep)> {
        let (found, absolute) = (self.walk.last()?, self.absolute.as_ref()?);
        let true_addresses = &absolute.result.addresses;
        let agree = found.result.addresses.iter().any(|address| true_addresses.contains(address));
        (!true_addresses.is_empty() && !agree).then_some((found, absolute))
    }

    /// The input for the models of glibc, musl and Go. `read` gives each step's responses.
    pub(super) fn answers(&self, read: impl Fn(usize, &SearchStep) -> Vec<Pair>) -> Answers {
        let mut answers = Answers::default();
        for (index, step) in self.walk.iter().enumerate() {
            match step.suffix {
                Some(_) => answers.suffixed.push(read(index, step)),
                None => answers.as_is = read(index, step),
            }
        }
        // A library that passes over the suffix which has the name goes on to the name itself.
        if let Some(last) = self.walk.last().filter(|_| {
            self.absolute.as_ref().is_some_and(|own| own.outcome == LookupOutcome::Found)
                || self.is_autopath()
        }) {
            answers.as_is = read(self.walk.len() - 1, last);
        }
        answers
    }

    pub(super) fn is_autopath(&self) -> bool {
        self.walk.last().is_some_and(|last| last.is_autopath)
    }

    pub(super) fn evidence(&self) -> Walk {
        let Resolver { server, transport, .. } = self.resolver;
        let steps = self.walk.iter().map(|step| step.result.clone()).collect();
        Walk { name: self.name.clone(), server, transport, steps }
    }
}

/// Whether the name can only be meant for the cluster's own zone or the search list.
pub fn is_cluster_name(name: &str, plan: &DnsPlan) -> bool {
    let name = name.trim_end_matches('.');
    let zone = plan.pod_cluster_domain().and_then(|domain| name.strip_suffix(domain));
    !name.contains('.')
        || name.ends_with(".svc")
        || zone.is_some_and(|zone| zone.ends_with(".svc.") || zone.ends_with(".pod."))
}

/// Whether it is a Service's or a pod's name, in a pod that was not set up for the cluster's DNS.
pub fn needs_other_dns(name: &str, plan: &DnsPlan) -> bool {
    !plan.resolv_conf.searches_cluster()
        && (name.ends_with(".svc") || name.contains(".svc.") || name.contains(".pod."))
}

/// The longest name that DNS allows, in bytes.
pub const MAX_NAME: usize = 253;
