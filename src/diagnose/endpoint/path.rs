//! The diagnoses of a target's addresses, to the causes that its findings are about.

use std::{net::SocketAddr, sync::Arc};

use super::{Diagnosis, ProbePlanner, diagnosis::Decision, matrix::Matrix};
use crate::{
    diagnose::Verdict,
    model::{
        Cause, Failure, Finding, Host, Level, Origin, PathCase, PathCause, PathFault, Step,
        StepFailure, Subject, Target, Topic, Via,
    },
};

/// One address and what is wrong with it.
pub(super) struct Judged {
    pub address: SocketAddr,
    pub diagnosis: Diagnosis,
}

pub(super) fn judge(
    planner: &ProbePlanner<'_>,
    matrices: &[Matrix<'_>],
    verdict: &mut Verdict,
) -> Vec<Judged> {
    let diagnoses = matrices.iter().zip(planner.diagnoses(matrices));
    let mut all: Vec<_> = diagnoses
        .filter(|(matrix, _)| !matrix.is_behind_a_sidecar())
        .filter_map(|(matrix, diagnosis)| {
            Some(Judged { address: matrix.address, diagnosis: diagnosis? })
        })
        .filter(|judged| judged.diagnosis.decision != Decision::Unmeasured)
        .collect();
    forgive_other_loopback(planner.target, &mut all);
    if !all.is_empty() {
        name_causes(planner, &all, verdict);
    }
    all
}

pub(super) fn diagnosed(fault: PathFault) -> Finding {
    let (name, cause) = (fault.target.name.clone(), fault.cause.clone());
    let diagnosed = Finding::new(Cause::Path(Box::new(fault)));
    match cause {
        PathCause::ProxyUnreachable | PathCause::ProxyWantsCredentials => diagnosed,
        PathCause::OldServer => diagnosed.about(&name).at_level(Level::Warning),
        PathCause::TooSlow(_) => diagnosed.about(&name).at_level(Level::Failure),
        _ => diagnosed.about(&name),
    }
}

fn name_causes(planner: &ProbePlanner<'_>, all: &[Judged], verdict: &mut Verdict) {
    let target = planner.target;
    let having = |test: &dyn Fn(&PathCause) -> bool| -> Vec<&Judged> {
        all.iter().filter(|judged| judged.diagnosis.causes().iter().any(test)).collect()
    };
    let name = |cause: PathCause, at: &[&Judged], verdict: &mut Verdict| {
        if !at.is_empty() {
            verdict.name(diagnosed(PathFault {
                cases: at.iter().map(|judged| judged.case(planner.history.is_rechecked)).collect(),
                tried: all.len(),
                hosts_file: planner.addresses.hosts_file.clone(),
                earlier_loss: planner.history.loss,
                ..PathFault::untried(target, cause)
            }));
        }
    };

    let mut cut_off = Vec::new();
    if let Via::Proxy(_) = &target.via {
        verdict.judge(Subject::node_wide(Topic::Proxy));
        cut_off = having(&fails_to_connect);
        name(PathCause::ProxyUnreachable, &cut_off, verdict);
        let unauthorised = having(
            &|cause| matches!(cause, PathCause::NotSent(end) if end.cause.is_about_credentials()),
        );
        name(PathCause::ProxyWantsCredentials, &unauthorised, verdict);
        cut_off.extend(unauthorised);
        if cut_off.len() == all.len() {
            return;
        }
    }
    verdict.judge(Subject::of(&target.name, Topic::Path));

    let mut named: Vec<&PathCause> = Vec::new();
    for cause in all.iter().flat_map(|judged| judged.diagnosis.causes()) {
        if keeps_its_name(cause) && !named.contains(&cause) {
            named.push(cause);
            name(cause.clone(), &having(&|other| other == cause), verdict);
        }
    }

    let (mut dead, reached): (Vec<_>, Vec<_>) = all.iter().partition(|judged| judged.is_dead());
    dead.retain(|judged| !cut_off.iter().any(|other| other.address == judged.address));
    // The address that got furthest says the most.
    dead.sort_by_key(|judged| judged.diagnosis.causes().iter().any(fails_to_connect));
    let cause = match dead.first().and_then(|first| first.diagnosis.causes().first()) {
        Some(cause) if reached.is_empty() => cause.clone(),
        _ => PathCause::SomeAddresses { reached: reached.iter().map(|it| it.address).collect() },
    };
    name(cause, &dead, verdict);

    if dead.is_empty() && named.into_iter().all(is_only_a_warning) {
        name(PathCause::Intermittent, &having(&|cause| *cause == PathCause::Intermittent), verdict);
    }
}

impl Judged {
    fn case(&self, is_rechecked: bool) -> PathCase {
        let Diagnosis { evidence, origin, .. } = &self.diagnosis;
        let origin = if is_rechecked { Origin::EarlierRound } else { origin.clone() };
        PathCase { address: self.address, evidence: Arc::clone(evidence), origin }
    }

    fn is_dead(&self) -> bool {
        matches!(self.diagnosis.causes(), [it] if !keeps_its_name(it) && *it != PathCause::Intermittent)
    }
}

/// These causes are reported by name. All others become `some_addresses_failing` if another address works.
fn keeps_its_name(cause: &PathCause) -> bool {
    use PathCause::{BlackHole, LargeDropped, PostQuantumRejected, SplitDropped};
    is_only_a_warning(cause)
        || matches!(cause, SplitDropped | LargeDropped | PostQuantumRejected | BlackHole(..))
}

fn is_only_a_warning(cause: &PathCause) -> bool {
    use PathCause::{ClassicalRejected, ConnectsDelayed, MtuSuspected, OldServer, Slow};
    matches!(
        cause,
        ClassicalRejected | MtuSuspected | OldServer | Slow(..) | ConnectsDelayed { .. }
    )
}

fn fails_to_connect(cause: &PathCause) -> bool {
    matches!(cause, PathCause::NotSent(StepFailure { step: Step::Connect, .. }))
}

/// `localhost` has an address in each family, and a server need listen on only one.
fn forgive_other_loopback(target: &Target, all: &mut Vec<Judged>) {
    let refused =
        [PathCause::NotSent(StepFailure { step: Step::Connect, cause: Failure::Refused })];
    let is_localhost =
        matches!(target.first_hop(), Some((Host::Name(name), _)) if name == "localhost");
    if is_localhost && all.iter().any(|judged| judged.diagnosis.causes() != refused) {
        all.retain(|judged| judged.diagnosis.causes() != refused);
    }
}
