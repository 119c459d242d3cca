//! Finds names that resolve for the probe, and yet fail or are slow in glibc, musl or Go.
//!
//! Each unusual answer is given to the libraries' models alone, with every other answer made
//! healthy. It is a cause only if it hurts one of them by itself.

use std::time::Duration;

use crate::{
    diagnose::dns::{
        facts::{NameFacts, RoundFacts},
        libraries::{self, Answers, Pair, TimedResponse},
        requery::SLOW,
        step::{LookupOutcome, SearchStep},
    },
    model::{DnsCause, Effect, Finding, Impact, Level, Library, ResponseKind, ServerRole},
};

pub fn only_aaaa_answered(_: &RoundFacts<'_>, name: &NameFacts<'_>) -> Option<Finding> {
    let impacts = impacts_of_one_family(name).filter(|_| !has_ipv4(name))?;
    Some(graded(impacts, |impacts| DnsCause::OnlyAaaaAnswered {
        walk: name.lookup.evidence(),
        impacts,
    }))
}

pub fn not_searched_by_musl(_: &RoundFacts<'_>, name: &NameFacts<'_>) -> Option<Finding> {
    let conf = name.conf;
    (name.last_step()?.suffix.is_some() && conf.tries_as_is_first(&name.lookup.name)).then(|| {
        let cause =
            DnsCause::NotSearchedByMusl { walk: name.lookup.evidence(), conf: conf.clone() };
        Finding::from(cause).at_level(Level::Warning)
    })
}

/// A search suffix that lacks the name should answer NXDOMAIN for both types.
pub fn suffix_failing(
    facts: &RoundFacts<'_>,
    name: &NameFacts<'_>,
    index: usize,
) -> Option<Finding> {
    let step = name.last_step().map(|_| &name.lookup.walk[index])?;
    let [a, aaaa] = step.responses[0].each_ref().map(|response| &response.kind);
    // Where AAAA fails for the name itself, its failure under a suffix is the same fault.
    let is_aaaa_fault = || !aaaa.is_final() && aaaa_failing(facts, name).is_some();
    if step.outcome == LookupOutcome::Unmeasured
        || (*a == ResponseKind::NXDOMAIN && (*aaaa == ResponseKind::NXDOMAIN || is_aaaa_fault()))
    {
        return None;
    }
    let suffix = step.suffix.clone()?;
    Some(graded(impacts_of_step(name, index)?, |impacts| DnsCause::SuffixFailing {
        suffix,
        server: step.server,
        result: step.result.clone(),
        impacts,
        conf: name.conf.clone(),
    }))
}

pub fn aaaa_failing(_: &RoundFacts<'_>, name: &NameFacts<'_>) -> Option<Finding> {
    let impacts = impacts_of_one_family(name).filter(|_| has_ipv4(name))?;
    Some(graded(impacts, |impacts| DnsCause::AaaaFailing {
        walks: vec![name.lookup.evidence()],
        impacts,
    }))
}

pub fn edns_failing(_: &RoundFacts<'_>, name: &NameFacts<'_>) -> Option<Finding> {
    let (server, tally) = (name.last_step()?.server, name.requeried.failing_edns.clone()?);
    let glibc = name.conf.edns.then_some(Library::Glibc);
    let libraries = glibc.into_iter().chain([Library::Go]).collect();
    let names = vec![(name.requeried.name.clone(), tally)];
    Some(DnsCause::EdnsFailing { server, names, libraries }.into())
}

/// Each step counts with the quicker of its two times, so a cold cache is not slow.
pub fn slow(_: &RoundFacts<'_>, name: &NameFacts<'_>) -> Option<Finding> {
    let NameFacts { lookup, requeried, .. } = name;
    name.last_step()?;
    if lookup.resolver.server.role != ServerRole::ResolvConf || requeried.second_times.is_empty() {
        return None;
    }
    let answers = lookup.answers(|index, step| {
        let mut responses = step.responses.clone();
        if let (Some(pair), Some(Some(times))) =
            (responses.last_mut(), requeried.second_times.get(index))
        {
            pair.iter_mut().zip(times).for_each(|(it, again)| it.after = it.after.min(*again));
        }
        responses
    });
    let (impacts, timeout) = (impacts_of(name, &answers)?, name.conf.timeout);
    let is_in_time = Impact::worst(&impacts) <= Some(Effect::Takes(timeout));
    let cause = DnsCause::Slow { walk: lookup.evidence(), names: 1, impacts, timeout };
    Some(Finding::from(cause).warning_if(is_in_time))
}

/// For a last step that has addresses of one type, and an error or NXDOMAIN for the other.
fn impacts_of_one_family(name: &NameFacts<'_>) -> Option<Vec<Impact>> {
    let last = name.last_step()?;
    let is_healthy = |response: &TimedResponse| {
        response.kind.is_final() && response.kind != ResponseKind::NXDOMAIN
    };
    if name.requeried.losses + last.losses > 0 || last.responses.last()?.iter().all(is_healthy) {
        return None;
    }
    impacts_of_step(name, name.lookup.walk.len() - 1)
}

/// The impact of one step's answers, leaving aside how long they took.
fn impacts_of_step(name: &NameFacts<'_>, odd: usize) -> Option<Vec<Impact>> {
    let at_once = |pair: &Pair| {
        pair.clone().map(|response| TimedResponse { after: Duration::ZERO, ..response })
    };
    let answers = name.lookup.answers(|index, step| match index == odd {
        true => step.responses.iter().map(at_once).collect(),
        false => healthy(step),
    });
    impacts_of(name, &answers)
}

/// The libraries that these answers hurt, if any. It leaves out one that healthy answers fail too.
fn impacts_of(name: &NameFacts<'_>, answers: &Answers) -> Option<Vec<Impact>> {
    let (lookup, conf) = (name.lookup, name.conf);
    let ideal = lookup.answers(|_, step| healthy(step));
    let impacts = Library::ALL.into_iter().filter_map(|library| {
        let resolve = |answers| libraries::resolve(library, &lookup.name, conf, answers);
        let effect = resolve(answers);
        (effect > Effect::Takes(SLOW) && resolve(&ideal) != Effect::Fails)
            .then_some(Impact { library, effect })
    });
    Some(impacts.collect::<Vec<_>>()).filter(|impacts| !impacts.is_empty())
}

fn healthy(step: &SearchStep) -> Vec<Pair> {
    let pair = match step.outcome {
        LookupOutcome::Found => [ResponseKind::Answered, ResponseKind::Empty],
        _ => [ResponseKind::NXDOMAIN; 2],
    };
    vec![pair.map(TimedResponse::at_once)]
}

fn has_ipv4(name: &NameFacts<'_>) -> bool {
    name.last_step().is_some_and(|step| step.result.addresses.iter().any(|it| it.is_ipv4()))
}

/// A failure if some library's lookup fails, and a warning for a delay alone.
fn graded(impacts: Vec<Impact>, cause: impl FnOnce(Vec<Impact>) -> DnsCause) -> Finding {
    let is_delay = Impact::worst(&impacts) < Some(Effect::Fails);
    Finding::from(cause(impacts)).warning_if(is_delay)
}
