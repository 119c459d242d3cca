//! Turns the diagnoses of a target's addresses into findings.

use std::{net::SocketAddr, sync::Arc};

use super::{Diagnosis, ProbePlanner, matrix::Matrix};
use crate::{
    diagnose::Assessment,
    model::{
        AddressEvidence, Cause, Failure, Finding, Level, Origin, PathCause, PathFault, Step,
        StepFailure, Subject, Target, Topic, Via,
    },
};

/// Returns the addresses that were judged, each with its own diagnosis or the one that it borrowed.
pub(super) fn judge(
    planner: &ProbePlanner<'_>,
    matrices: &[Matrix<'_>],
    assessment: &mut Assessment,
) -> Vec<(SocketAddr, Diagnosis)> {
    let diagnoses = matrices.iter().zip(planner.diagnoses(matrices));
    let mut all: Vec<_> = diagnoses
        .filter(|(matrix, _)| !matrix.is_behind_a_sidecar)
        .filter_map(|(matrix, diagnosis)| Some((matrix.address, diagnosis?)))
        .collect();
    forgive_other_loopback(planner.target, &mut all);
    if !all.is_empty() {
        name_causes(planner, &all, assessment);
    }
    all
}

pub(super) fn finding(fault: PathFault) -> Finding {
    let is_the_proxys = matches!(
        fault.cause,
        PathCause::ProxyUnreachable | PathCause::ProxyWantsCredentials | PathCause::ProxyNotTls
    );
    let (target, level) =
        ((!is_the_proxys).then(|| fault.target.name.clone()), fault.cause.traits().level);
    Finding { target, level, ..Finding::new(Cause::Path(Box::new(fault))) }
}

fn name_causes(
    planner: &ProbePlanner<'_>,
    all: &[(SocketAddr, Diagnosis)],
    assessment: &mut Assessment,
) {
    let ProbePlanner { target, history, .. } = planner;
    let having = |test: &dyn Fn(&PathCause) -> bool| -> Vec<_> {
        all.iter().filter(|(_, diagnosis)| diagnosis.causes.iter().any(test)).collect()
    };
    let name = |cause: PathCause, at: &[&(SocketAddr, Diagnosis)], assessment: &mut Assessment| {
        let cases =
            at.iter().map(|(address, Diagnosis { evidence, origin, .. })| AddressEvidence {
                address: *address,
                evidence: Arc::clone(evidence),
                origin: if history.is_rechecked { Origin::EarlierRound } else { origin.clone() },
            });
        if !at.is_empty() {
            assessment.add_finding(finding(PathFault {
                cases: cases.collect(),
                tried: all.len(),
                hosts_file: planner.addresses.hosts_file.clone(),
                earlier_loss: history.loss,
                ..PathFault::untried(target, cause)
            }));
        }
    };
    let mut cut_off = Vec::new();
    if let Via::Proxy(_) = &target.via {
        assessment.mark_judged(Subject::node_wide(Topic::Proxy));
        cut_off = having(&fails_to_connect);
        name(PathCause::ProxyUnreachable, &cut_off, assessment);
        let unauthorised = having(
            &|cause| matches!(cause, PathCause::NotSent(end) if end.cause.is_about_credentials()),
        );
        name(PathCause::ProxyWantsCredentials, &unauthorised, assessment);
        let plain = having(&|cause| {
            matches!(cause, PathCause::NotSent(StepFailure { cause: Failure::NotTls(_), .. }))
        });
        name(PathCause::ProxyNotTls, &plain, assessment);
        cut_off.extend(unauthorised.into_iter().chain(plain));
        if cut_off.len() == all.len() {
            return;
        }
    }
    assessment.mark_judged(Subject::of(&target.name, Topic::Path));

    // An outage is named below, by how many addresses have it, and loss only if nothing else explains it.
    let mut named: Vec<&PathCause> = Vec::new();
    for cause in all.iter().flat_map(|(_, diagnosis)| &diagnosis.causes) {
        if !cause.traits().is_outage && *cause != PathCause::Intermittent && !named.contains(&cause)
        {
            named.push(cause);
            name(cause.clone(), &having(&|other| other == cause), assessment);
        }
    }

    let (mut dead, reached): (Vec<_>, Vec<_>) =
        all.iter().partition(|(_, it)| matches!(&it.causes[..], [only] if only.traits().is_outage));
    dead.retain(|(address, _)| !cut_off.iter().any(|(other, _)| other == address));
    // The address that got furthest says the most.
    dead.sort_by_key(|(_, diagnosis)| diagnosis.causes.iter().any(fails_to_connect));
    let cause = match dead.first().and_then(|(_, diagnosis)| diagnosis.causes.first()) {
        Some(cause) if reached.is_empty() => cause.clone(),
        _ => PathCause::SomeAddresses { reached: reached.iter().map(|(it, _)| *it).collect() },
    };
    name(cause, &dead, assessment);

    if dead.is_empty() && named.iter().all(|cause| cause.traits().level == Level::Warning) {
        name(
            PathCause::Intermittent,
            &having(&|cause| *cause == PathCause::Intermittent),
            assessment,
        );
    }
}

fn fails_to_connect(cause: &PathCause) -> bool {
    matches!(cause, PathCause::NotSent(StepFailure { step: Step::Connect, .. }))
}

/// `localhost` has an address in each family, and a server need listen on only one.
fn forgive_other_loopback(target: &Target, all: &mut Vec<(SocketAddr, Diagnosis)>) {
    let refused =
        [PathCause::NotSent(StepFailure { step: Step::Connect, cause: Failure::Refused })];
    if target.is_localhost() && all.iter().any(|(_, diagnosis)| diagnosis.causes != refused) {
        all.retain(|(_, diagnosis)| diagnosis.causes != refused);
    }
}
