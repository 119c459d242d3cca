//! Simulates name servers, and runs one round against them.

use super::*;

pub type Outcome = Result<Reply, Failure>;

pub const TRUE_ADDRESS: IpAddr = IpAddr::V4(std::net::Ipv4Addr::new(192, 0, 2, 1));

pub fn code(rcode: Rcode) -> Outcome {
    Ok(Reply { rcode, ..Reply::default() })
}

pub fn record(question: &Question, address: IpAddr) -> Outcome {
    Ok(Reply {
        addresses: Vec::from_iter((question.record == RecordType::A).then_some(address)),
        ..Reply::default()
    })
}

/// A server as one letter: `o` healthy, `-` silent, `r` a closed port, `n` a resolver of another
/// domain, `f` SERVFAIL for everything, `x` for cluster names, `u` no upstream, `U` UDP only,
/// `T` TCP only, `L` a local error for every query.
pub fn serve(letter: char, question: &Question) -> Outcome {
    let is_inside = question.name.ends_with("cluster.local");
    match (letter, question.transport) {
        ('-', _) | ('U', Transport::Tcp) | ('T', Transport::Udp) => Err(Failure::Timeout),
        ('r', _) => Err(Failure::Refused),
        ('L', _) => Err(Failure::Local("too many open files".into())),
        ('f', _) => code(Rcode::ServFail),
        ('x', _) if is_inside => code(Rcode::ServFail),
        ('u', _) if !is_inside => code(Rcode::ServFail),
        _ if question.name == "kubernetes.default.svc.cluster.local" && letter != 'n' => {
            record(question, TRUE_ADDRESS)
        }
        _ if question.name.ends_with(".cloud.test") => record(question, TRUE_ADDRESS),
        _ => code(Rcode::NxDomain),
    }
}

/// The address of a server says which letter it plays.
pub fn server(network: [u8; 2], index: usize, letter: char) -> SocketAddr {
    ([network[0], network[1], index as u8, letter as u8], 53).into()
}

pub fn as_addressed(question: &Question) -> Outcome {
    let IpAddr::V4(address) = question.server.ip() else {
        return Err(Failure::Unreachable("no route".into()));
    };
    serve(address.octets()[3].into(), question)
}

/// `own` is `=` where resolv.conf names the Service, and starts with `@` for a link-local address.
/// `pods` is `?` where they are unknown.
pub fn plan(own: &str, service: &str, pods: &str) -> Plan {
    let group = |network, letters: &str| -> Vec<_> {
        letters.chars().enumerate().map(|(index, letter)| server(network, index, letter)).collect()
    };
    let service_ips = group([10, 2], service);
    let nameservers = match own.strip_prefix('@') {
        _ if own == "=" => service_ips.clone(),
        Some(cache) => group([169, 254], cache),
        None => group([10, 1], own),
    };
    let search = ["default.svc.cluster.local", "svc.cluster.local", "cluster.local"]
        .map(String::from)
        .into();
    let dns = DnsPlan {
        resolv_conf: ResolvConf { nameservers, search, ndots: 5, ..ResolvConf::default() },
        service_ips,
        pods: if pods == "?" { DnsPods::Unknown } else { DnsPods::Ready(group([10, 3], pods)) },
        ..DnsPlan::default()
    };
    let targets = ["a.cloud.test", "b.cloud.test"].map(Target::example).into();
    Plan { targets, dns, ..Plan::default() }
}

pub struct Run {
    pub report: Report,
    pub judged: BTreeSet<Subject>,
    pub failing_pods: Vec<SocketAddr>,
    /// For an agent's next round.
    pub history: DnsHistory,
    pub queries: Vec<Query>,
    pub observed: Observed,
}

impl Run {
    pub fn new(
        plan: &Plan,
        history: &DnsHistory,
        seed: u64,
        mut world: impl FnMut(&Question) -> Outcome,
    ) -> Self {
        Self::timed(plan, history, seed, |query| (world(&query.question), Duration::ZERO))
    }

    pub fn timed(
        plan: &Plan,
        history: &DnsHistory,
        seed: u64,
        world: impl FnMut(&Query) -> (Outcome, Duration),
    ) -> Self {
        let (observed, queries) = observe(plan, history, seed, world);
        let judged = judge(plan, history, &observed);
        let (failing_pods, subjects) = (judged.failing_pods.clone(), judged.verdict.judged.clone());
        let coverage = if history.coverage == Coverage::All {
            Coverage::InTurn(0)
        } else {
            history.coverage.next()
        };
        let history = history.after(&judged, coverage);
        let report = ResultStore::default().with_one(
            RoundResult::of_dns(judged, &observed, plan),
            plan,
            Timestamp::UNIX_EPOCH,
        );
        Self { report, judged: subjects, failing_pods, history, queries, observed }
    }

    /// Such as `dns_name_not_found:a.test`; a warning is in brackets.
    pub fn findings(&self) -> String {
        let findings = self.report.findings.iter().map(|finding| {
            let target =
                finding.target.as_ref().map(|target| format!(":{target}")).unwrap_or_default();
            let text = format!("{}{target}", finding.code);
            if finding.level == Level::Warning { format!("({text})") } else { text }
        });
        findings.collect::<Vec<_>>().join(" ")
    }

    pub fn addresses(&self) -> Vec<IpAddr> {
        self.observed.lookups.iter().flat_map(|(lookup, _)| lookup.addresses().to_vec()).collect()
    }
}

/// Runs a round's inquiries. `world` gets the two halves of a paired query one after the other.
pub fn observe(
    plan: &Plan,
    history: &DnsHistory,
    seed: u64,
    mut world: impl FnMut(&Query) -> (Outcome, Duration),
) -> (Observed, Vec<Query>) {
    let mut queries = Vec::new();
    let mut answer = |query: &Query| {
        let mut ask = |record| {
            queries.push(Query {
                question: Question { record, ..query.question.clone() },
                ..query.clone()
            });
            let (outcome, duration) = world(queries.last().unwrap());
            Answer { outcome, duration, aaaa: None }
        };
        let first = ask(query.question.record);
        let aaaa = (query.manner == Manner::Paired).then(|| Box::new(ask(RecordType::Aaaa)));
        let waits = first.is_silence() || aaaa.as_deref().is_some_and(Answer::is_silence);
        (waits.then_some(Step::Resolve), Answer { aaaa, ..first })
    };
    let survey = Survey::new(plan, history);
    let mut choice = Choice::Undecided;
    let wanted = |log: &_| {
        if choice == Choice::Undecided {
            choice = survey.choose(log);
        }
        survey.wanted(log)
    };
    let servers = rehearse(seed, wanted, &mut answer);
    let Choice::Made(resolver) = choice else { panic!("the lookups would wait for ever") };
    let look_up = |name| {
        let lookup = Lookup { name, plan: &plan.dns, resolver: resolver? };
        let lookup =
            lookup.finish(&rehearse(seed, |log| lookup.wanted(log), &mut answer), Duration::ZERO);
        let requeried = Requery::new(&lookup, &plan.dns, history.is_thorough()).map(|requery| {
            requery.finish(&rehearse(seed, |log| requery.wanted(log), &mut answer), Duration::ZERO)
        });
        Some((lookup, requeried.unwrap_or_default()))
    };
    let lookups = plan.names_to_resolve().into_iter().filter_map(look_up).collect();
    let mut observed = Observed { servers, resolver, lookups, ..Observed::default() };
    if let Some(sample) =
        resolver.and_then(|resolver| survey.sample(resolver, observed.is_doubtful()))
    {
        observed.sample = rehearse(seed, |log| sample.wanted(log), &mut answer);
    }
    (observed, queries)
}

pub fn run(plan: &Plan, world: impl FnMut(&Question) -> Outcome) -> Run {
    Run::new(plan, &DnsHistory::default(), 0, world)
}

/// A healthy cluster, but for the questions that `odd` answers.
pub fn except(odd: impl Fn(&Question) -> Option<Outcome>) -> impl Fn(&Question) -> Outcome {
    move |question| odd(question).unwrap_or_else(|| as_addressed(question))
}
