//! Describes a faulty cluster in one expression, and matches the causes that a round finds in it.

use std::time::Duration;

use crate::{
    diagnose::Verdict,
    diagnose::dns::{
        DnsHistory, DnsLog, Observed, judge,
        tests::world::{self, Outcome},
    },
    model::{
        Answer, DnsCause, Failure, Level, Manner, Plan, Query, Question, Rcode, RecordType, Reply,
        ResolvConf, ServerFault, State, Target, Transport,
    },
};

/// Makes rows of the form `case => [causes],`, where the causes are a pattern of [`Found`].
macro_rules! rows {
    ($($case:expr => $causes:pat $(if $guard:expr)?,)*) => {
        [$($case.rows(concat!(file!(), ": ", stringify!($case)), |found| {
            matches!(found, $causes $(if $guard)?)
        })),*].into_iter().flatten().collect()
    };
}

/// A cause with its level. Those about the servers are unwrapped, and a target's has its name.
#[derive(Debug)]
pub enum Found<'a> {
    Server(Level, &'a ServerFault),
    Node(Level, &'a DnsCause),
    For(&'a str, Level, &'a DnsCause),
}

/// A round that has been run, and what it must give.
pub struct Row {
    pub plan: Plan,
    pub history: DnsHistory,
    pub observed: Observed,
    source: &'static str,
    is_right: fn(&[Found<'_>]) -> bool,
}

impl Row {
    pub fn check(&self) -> Result<(), String> {
        let causes = judge(&self.plan, &self.history, &self.observed).verdict.causes;
        let found = causes.iter().map(|it| match (it.dns_cause().unwrap(), &it.target) {
            (cause, Some(target)) => Found::For(target, it.level, cause),
            (DnsCause::Servers { fault, .. }, None) => Found::Server(it.level, fault),
            (cause, None) => Found::Node(it.level, cause),
        });
        let found: Vec<_> = found.collect();
        if (self.is_right)(&found) {
            Ok(())
        } else {
            Err(format!("{}\ngave {found:?}", self.source))
        }
    }
}

/// A cluster, and the faults in it. Its targets are [`A`] and [`B`] unless told otherwise.
pub struct Case {
    plan: Plan,
    history: DnsHistory,
    faults: Vec<Fault>,
    edits: Vec<Box<Edit>>,
}

type Edit = dyn Fn(&mut Observed);

/// The servers are letters, as [`world::plan`] reads them.
pub fn cluster(nameservers: &str, service: &str, pods: &str) -> Case {
    let plan = world::plan(nameservers, service, pods);
    Case { plan, history: DnsHistory::default(), faults: Vec::new(), edits: Vec::new() }
}

/// resolv.conf names the Service, which works.
pub fn healthy() -> Case {
    cluster("=", "o", "?")
}

impl Case {
    pub fn plan(mut self, change: impl FnOnce(&mut Plan)) -> Self {
        change(&mut self.plan);
        self
    }

    pub fn conf(self, change: impl FnOnce(&mut ResolvConf)) -> Self {
        self.plan(|plan| change(&mut plan.dns.resolv_conf))
    }

    pub fn no_search_list(self) -> Self {
        self.conf(|conf| conf.search.clear())
    }

    pub fn ndots(self, ndots: u8) -> Self {
        self.conf(|conf| conf.ndots = ndots)
    }

    pub fn names(self, names: &[&str]) -> Self {
        self.plan(|plan| plan.targets = names.iter().map(|name| Target::example(name)).collect())
    }

    pub fn history(self, history: DnsHistory) -> Self {
        Self { history, ..self }
    }

    /// Every query that [`selects`] picks ends so. The first fault that picks a query decides.
    pub fn all(self, queries: &'static str, outcome: Outcome) -> Self {
        self.first(usize::MAX, queries, outcome)
    }

    pub fn first(mut self, times: usize, queries: &'static str, outcome: Outcome) -> Self {
        self.faults.push(Fault { queries, times, outcome: Some(outcome), takes: Duration::ZERO });
        self
    }

    pub fn slow(self, queries: &'static str, millis: u64) -> Self {
        self.slow_at_first(usize::MAX, queries, millis)
    }

    pub fn slow_at_first(mut self, times: usize, queries: &'static str, millis: u64) -> Self {
        let takes = Duration::from_millis(millis);
        self.faults.push(Fault { queries, times, outcome: None, takes });
        self
    }

    /// Changes the observations after the round, where a rule needs an exact count.
    pub fn observed(mut self, edit: impl Fn(&mut Observed) + 'static) -> Self {
        self.edits.push(Box::new(edit));
        self
    }

    pub fn sample_loses(self, lost: u8) -> Self {
        self.observed(move |observed| observed.sample = silences(lost, 16))
    }

    pub fn kept_socket_loses(self, lost: u8) -> Self {
        self.observed(move |observed| observed.kept_socket = silences(lost, 2))
    }

    /// The repeats of the first name fail this often, and are answered at other tries.
    pub fn lookup_loses(self, lost: usize) -> Self {
        self.observed(move |observed| observed.lookups[0].1.losses = lost)
    }

    pub fn verdict(self) -> Verdict {
        let Row { plan, history, observed, .. } = self.rows("", |_| true).swap_remove(0);
        judge(&plan, &history, &observed).verdict
    }

    /// Runs the round. Where no fault counts queries, it also runs with answers in other orders.
    pub fn rows(self, source: &'static str, is_right: fn(&[Found<'_>]) -> bool) -> Vec<Row> {
        let orders = if self.faults.is_empty() && self.edits.is_empty() { 4 } else { 1 };
        let run = |seed| {
            let mut faults = self.faults.clone();
            let answer = |query: &Query| {
                let picks =
                    |it: &&mut Fault| it.times > 0 && selects(it.queries, query, &self.plan);
                let usual = || world::as_addressed(&query.question);
                let Some(fault) = faults.iter_mut().find(picks) else {
                    return (usual(), Duration::ZERO);
                };
                fault.times -= 1;
                (fault.outcome.clone().unwrap_or_else(usual), fault.takes)
            };
            let (mut observed, _) = world::observe(&self.plan, &self.history, seed, answer);
            self.edits.iter().for_each(|edit| edit(&mut observed));
            Row {
                plan: self.plan.clone(),
                history: self.history.clone(),
                observed,
                source,
                is_right,
            }
        };
        (0..orders).map(run).collect()
    }
}

#[derive(Clone)]
struct Fault {
    queries: &'static str,
    times: usize,
    /// `None` leaves the answer as it is.
    outcome: Option<Outcome>,
    takes: Duration,
}

/// Whether the query fits every word, as in `AAAA udp pod1 *.corp.test`.
fn selects(words: &str, Query { question, attempt, manner }: &Query, plan: &Plan) -> bool {
    let is_at = |servers: &[_], index: usize| servers.get(index) == Some(&question.server);
    words.split(' ').all(|word| match word {
        "A" => question.record == RecordType::A,
        "AAAA" => question.record == RecordType::Aaaa,
        "PTR" => question.record == RecordType::Ptr,
        "udp" => question.transport == Transport::Udp,
        "tcp" => question.transport == Transport::Tcp,
        "edns" => *manner == Manner::Edns,
        "paired" => *manner == Manner::Paired,
        "repeat" => *attempt > 0 && *manner == Manner::Plain,
        "nameserver0" => is_at(&plan.dns.resolv_conf.nameservers, 0),
        "nameserver1" => is_at(&plan.dns.resolv_conf.nameservers, 1),
        "service" => is_at(&plan.dns.service_ips, 0),
        "pod0" => is_at(plan.dns.pods.addresses(), 0),
        "pod1" => is_at(plan.dns.pods.addresses(), 1),
        "uncached" => question.name.starts_with("nodeprobe-"),
        "cluster-name" => question.name == "kubernetes.default.svc.cluster.local",
        name => {
            name.strip_prefix('*').map_or(question.name == name, |it| question.name.ends_with(it))
        }
    })
}

/// A log of pairs of queries, of which the first `lost` lose their first query.
fn silences(lost: u8, pairs: u8) -> DnsLog {
    let mut log = DnsLog::default();
    for attempt in 0..pairs {
        let server = ResolvConf::LOCAL_SERVER;
        let question =
            Question { server, transport: Transport::Udp, record: RecordType::A, name: A.into() };
        let answer = |outcome, aaaa| Answer { outcome, duration: Duration::ZERO, aaaa };
        let first = if attempt < lost { SILENCE } else { EMPTY };
        let both = answer(first, Some(Box::new(answer(EMPTY, None))));
        log.record(Query { question, attempt, manner: Manner::Paired }, State::Done(both));
    }
    log
}

pub fn address(address: &str) -> Outcome {
    Ok(Reply { addresses: vec![address.parse().unwrap()], ..Reply::default() })
}

pub fn reply(change: impl FnOnce(&mut Reply)) -> Outcome {
    let mut reply = Reply::default();
    change(&mut reply);
    Ok(reply)
}

/// The probe's own limits kept the query from being sent.
pub fn local_error() -> Outcome {
    Err(Failure::Local("too many open files".into()))
}

const fn code(rcode: Rcode) -> Outcome {
    let addresses = Vec::new();
    Ok(Reply { rcode, truncated: false, addresses, pointer: None, alias: None, renamed: None })
}

pub const A: &str = "a.cloud.test";
pub const B: &str = "b.cloud.test";
pub const SILENCE: Outcome = Err(Failure::Timeout);
pub const EMPTY: Outcome = code(Rcode::NoError);
pub const NXDOMAIN: Outcome = code(Rcode::NxDomain);
pub const SERVFAIL: Outcome = code(Rcode::ServFail);
pub const REFUSED: Outcome = code(Rcode::Refused);
pub const FORMERR: Outcome = code(Rcode::FORMERR);
