//! The causes at each of a target's addresses, to the findings about its path.

use std::net::SocketAddr;

use super::{
    matrix::{Matrix, Outcome},
    segment_size,
    table::{self, Cause},
    wording,
};
use crate::{
    diagnose::verdict::Verdict,
    model::{Failure, HelloTally, Host, Step, StepFailure, Subject, Target, Topic, Via},
};

/// What the experiments at one address showed.
#[derive(Clone, Debug, PartialEq)]
pub struct Diagnosis {
    pub(super) address: SocketAddr,
    symptoms: Vec<Outcome>,
    pub(super) causes: Vec<Cause>,
    pub(super) evidence: Vec<String>,
    pub(super) hellos: Vec<HelloTally>,
    pub(super) largest_segment: u16,
}

impl Diagnosis {
    /// `None` until the baseline has ended.
    pub(super) fn of(target: &Target, matrix: &Matrix<'_>) -> Option<Self> {
        let symptoms = matrix.symptoms()?;
        let causes = table::causes(matrix, matches!(target.via, Via::Proxy(_)));
        Some(Self {
            address: matrix.address,
            symptoms,
            evidence: if causes.is_empty() {
                Vec::new()
            } else {
                wording::evidence(target, matrix)
            },
            causes,
            hellos: wording::hello_tallies(matrix),
            largest_segment: segment_size::largest_passed(matrix),
        })
    }

    pub fn agrees_with(&self, other: &Self) -> bool {
        self.symptoms == other.symptoms && self.causes == other.causes
    }

    /// Whether the same symptoms, elsewhere or later, can be taken to have the same causes.
    pub(super) fn is_steady(&self) -> bool {
        let is_passing = |cause: &Cause| {
            matches!(cause, Cause::Intermittent | Cause::MtuSuspected | Cause::Unmeasured)
        };
        !self.causes.is_empty() && !self.causes.iter().any(is_passing)
    }
}

/// Where an address gets its diagnosis from.
pub(super) enum Source {
    /// Its own follow-ups.
    Own,
    /// Another diagnosis may turn out to fit it.
    Waiting,
    Borrowed(Diagnosis),
}

/// Spares the path a wave for each address and round: one diagnosis serves all that have its symptoms.
///
/// The first address in trouble leads, and the others wait for it; `diagnose` gives `None` until
/// then. Each family has its own leader, as IPv4 and IPv6 often take different paths.
pub(super) fn sources(
    matrices: &[Matrix<'_>],
    known: &[Diagnosis],
    diagnose: impl Fn(&Matrix<'_>) -> Option<Diagnosis>,
) -> Vec<Source> {
    let mut leaders = Vec::new();
    let mut source = |matrix: &Matrix<'_>| {
        let Some(trouble) = matrix.trouble() else { return Source::Own };
        let family = matrix.address.is_ipv4();
        let mut known =
            known.iter().filter(|diagnosis| diagnosis.address.is_ipv4() == family).peekable();
        let symptoms = matrix.symptoms();
        let fits = |diagnosis: &&Diagnosis| {
            diagnosis.is_steady() && Some(&diagnosis.symptoms) == symptoms.as_ref()
        };
        if known.peek().is_some() && symptoms.is_none() {
            return Source::Waiting;
        }
        if let Some(diagnosis) = known.find(fits) {
            return Source::Borrowed(diagnosis.clone());
        }
        match leaders.iter().find(|(led, _)| *led == (family, trouble)) {
            Some((_, None)) => Source::Waiting,
            Some((_, Some(diagnosis))) => match Some(diagnosis).filter(fits) {
                Some(diagnosis) => Source::Borrowed(diagnosis.clone()),
                None if symptoms.is_none() && diagnosis.is_steady() => Source::Waiting,
                None => Source::Own,
            },
            None => {
                leaders.push(((family, trouble), diagnose(matrix)));
                Source::Own
            }
        }
    };
    matrices.iter().map(&mut source).collect()
}

/// One address and what is wrong with it. The diagnosis may be another address's or round's.
pub(super) struct Case {
    pub address: SocketAddr,
    pub diagnosis: Diagnosis,
    pub is_from_earlier_round: bool,
}

pub(super) fn judge(
    target: &Target,
    known: &[Diagnosis],
    matrices: &[Matrix<'_>],
    verdict: &mut Verdict,
) -> Vec<Case> {
    let diagnose = |matrix: &Matrix<'_>| Diagnosis::of(target, matrix);
    let case = |(matrix, source): (&Matrix<'_>, Source)| {
        let diagnosis = match source {
            Source::Borrowed(diagnosis) => diagnosis,
            Source::Own | Source::Waiting => diagnose(matrix)?,
        };
        Some(Case {
            address: matrix.address,
            is_from_earlier_round: known.contains(&diagnosis),
            diagnosis,
        })
    };
    let mut cases: Vec<_> =
        matrices.iter().zip(sources(matrices, known, diagnose)).filter_map(case).collect();
    cases.retain(|case| case.diagnosis.causes != [Cause::Unmeasured]);
    forgive_other_loopback(target, &mut cases);
    if !cases.is_empty() {
        report(target, &cases, verdict);
    }
    cases
}

fn report(target: &Target, cases: &[Case], verdict: &mut Verdict) {
    let having = |test: &dyn Fn(&Cause) -> bool| -> Vec<&Case> {
        cases.iter().filter(|case| case.diagnosis.causes.iter().any(test)).collect()
    };
    let mut cut_off = Vec::new();
    if let Via::Proxy(proxy) = &target.via {
        verdict.judge(Subject::node_wide(Topic::Proxy));
        cut_off = having(&|cause| {
            matches!(cause, Cause::NotSent(StepFailure { step: Step::Connect, .. }))
        });
        if !cut_off.is_empty() {
            verdict.find(wording::proxy_unreachable(proxy, &cut_off, cases.len()));
        }
        let refusal =
            Cause::NotSent(StepFailure { step: Step::Proxy, cause: Failure::Status(407) });
        let unauthorised = having(&|cause| *cause == refusal);
        if !unauthorised.is_empty() {
            verdict.find(wording::proxy_credentials(proxy, &unauthorised));
        }
        cut_off.extend(unauthorised);
        if cut_off.len() == cases.len() {
            return;
        }
    }
    verdict.judge(Subject::of(&target.name, Topic::Path));

    let mut named = Vec::new();
    for cause in
        cases.iter().flat_map(|case| &case.diagnosis.causes).filter(|cause| is_named(cause))
    {
        if !named.contains(&cause) {
            named.push(cause);
            verdict.find(wording::finding(
                target,
                cause,
                &having(&|other| other == cause),
                cases.len(),
            ));
        }
    }

    let mut dead: Vec<_> = cases.iter().filter(|case| is_dead(case)).collect();
    let all_are_dead = dead.len() == cases.len();
    dead.retain(|case| !cut_off.iter().any(|other| other.address == case.address));
    // The address that got furthest says the most.
    dead.sort_by_key(|case| {
        matches!(case.diagnosis.causes[0], Cause::NotSent(StepFailure { step: Step::Connect, .. }))
    });
    match dead.first() {
        Some(first) if all_are_dead => {
            verdict.find(wording::finding(target, &first.diagnosis.causes[0], &dead, cases.len()));
        }
        Some(_) => verdict.find(wording::some_addresses(target, &dead, cases)),
        None => {}
    }

    let flaky = having(&|cause| *cause == Cause::Intermittent);
    let only_warnings =
        named.iter().all(|cause| matches!(cause, Cause::ClassicalRejected | Cause::MtuSuspected));
    if !flaky.is_empty() && dead.is_empty() && only_warnings {
        verdict.find(wording::finding(target, &Cause::Intermittent, &flaky, cases.len()));
    }
}

/// Causes that keep their name even when other addresses work.
fn is_named(cause: &Cause) -> bool {
    use Cause::{
        BlackHole, ClassicalRejected, LargeDropped, MtuSuspected, PostQuantumRejected, SplitDropped,
    };
    matches!(
        cause,
        SplitDropped
            | LargeDropped
            | PostQuantumRejected
            | BlackHole(_)
            | ClassicalRejected
            | MtuSuspected
    )
}

fn is_dead(case: &Case) -> bool {
    matches!(case.diagnosis.causes.as_slice(), [cause] if !is_named(cause) && *cause != Cause::Intermittent)
}

/// `localhost` has an address in each family, and a server need listen on only one.
fn forgive_other_loopback(target: &Target, cases: &mut Vec<Case>) {
    let refused = [Cause::NotSent(StepFailure { step: Step::Connect, cause: Failure::Refused })];
    let is_localhost =
        matches!(target.first_hop(), Some((Host::Name(name), _)) if name == "localhost");
    if is_localhost && cases.iter().any(|case| case.diagnosis.causes != refused) {
        cases.retain(|case| case.diagnosis.causes != refused);
    }
}
