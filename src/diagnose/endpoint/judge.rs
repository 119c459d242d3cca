//! Turns a round's connections to one target into its lines and causes.

use std::net::SocketAddr;

use super::{
    Addresses, DialLog, HistoryUpdate, ProbePlanner, Time, certificate, lines, path, request,
};
use crate::{
    diagnose::Verdict,
    model::{
        AddressDetails, Area, Attempt, Check, CheckStatus, Dial, HelloTally, HttpReply, PathCause,
        PathFault, Subject, Target, Topic, Via,
    },
};

/// All the connections that a round made to one target.
#[derive(Clone, Debug)]
pub struct Connections {
    pub addresses: Addresses,
    pub log: DialLog,
}

impl Connections {
    /// The HTTP replies of each address, oldest first.
    pub fn replies(&self) -> impl Iterator<Item = Vec<&HttpReply>> {
        self.addresses.chosen.iter().map(|&address| {
            let mut replies: Vec<_> = self
                .attempts(address)
                .filter_map(|(_, attempt)| attempt.reply.as_deref())
                .collect();
            replies.sort_by_key(|reply| reply.sent);
            replies
        })
    }

    fn attempts(&self, address: SocketAddr) -> impl Iterator<Item = (&Dial, &Attempt)> {
        self.log.observations().filter(move |(dial, _)| dial.address == address)
    }
}

pub fn judge(
    planner: &ProbePlanner<'_>,
    log: &DialLog,
    time: Time,
    verdict: &mut Verdict,
) -> (HistoryUpdate, Vec<AddressDetails>) {
    let ProbePlanner { target, addresses, history, .. } = planner;
    let matrices = planner.matrices(log);
    lines::report(target, history.all_hellos, addresses, &matrices, verdict);
    // A new config may take away the very thing that a finding was about.
    let is_gone = [
        (matches!(target.via, Via::Direct), Subject::node_wide(Topic::Proxy)),
        (!target.tls, Subject::of(&target.name, Topic::Certificate)),
        (!target.tls, Subject::of(&target.name, Topic::Clients)),
        (target.request.is_none(), Subject::of(&target.name, Topic::Request)),
    ];
    verdict.judged.extend(is_gone.into_iter().filter_map(|(is_gone, it)| is_gone.then_some(it)));
    let judged = path::judge(planner, &matrices, verdict);
    // An address with a sound path stays under test for its certificate or its request too.
    let mut at_fault = certificate::judge(target, &matrices, time, verdict);
    at_fault.extend(request::judge(target, &matrices, verdict));

    let details = matrices.iter().map(|matrix| {
        let own = judged.iter().find(|judged| judged.address == matrix.address);
        let records = own.into_iter().flat_map(|own| &own.diagnosis.evidence.records);
        // The hellos of a diagnosis are summed up in its records, and would only take memory here.
        let kept = matrix.all().filter(|(dial, _)| !dial.purpose.is_part_of_a_diagnosis());
        AddressDetails {
            address: matrix.address,
            attempts: kept.map(|(dial, attempt)| (*dial, attempt.clone())).collect(),
            hellos: records.filter_map(HelloTally::of).collect(),
        }
    });
    let details = details.collect();

    let mut update = HistoryUpdate { listed: addresses.listed.clone(), ..HistoryUpdate::default() };
    for path::Judged { address, diagnosis } in judged {
        let is_sound = diagnosis.causes().is_empty();
        match is_sound && !at_fault.contains(&address) {
            true => update.working.push(address),
            false => update.failing.push(address),
        }
        if !is_sound && update.diagnoses.iter().all(|known| known.evidence != diagnosis.evidence) {
            update.diagnoses.push(diagnosis);
        }
    }
    (update, details)
}

/// Accounts for a target that had no address to try.
pub fn skip(target: &Target, verdict: &mut Verdict) {
    let why = match &target.via {
        Via::UnsupportedProxy { scheme } => {
            let cause = PathCause::ProxyUnsupported { scheme: scheme.clone() };
            verdict.name(path::diagnosed(PathFault::untried(target, cause)));
            "its proxy is not supported"
        }
        _ => "no address to connect to",
    };
    verdict.line(
        Check::new(Area::Endpoint, "connect", CheckStatus::Skipped, why).about(&target.name),
        &[Topic::Path],
    );
}
