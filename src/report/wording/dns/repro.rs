//! Picks the query that a ticket quotes for a name that fails, and one like it that passes.

use crate::{
    model::{
        DnsCause, QueryTally, Question, RecordType, ReproInfo, Reproduction, ResponseKind, Server,
        StepResult, Transport, Walk,
    },
    report::wording::repro::{of_query, query},
};

/// Empty where no single query fails every time. The DNS monitor adds the time and the source.
pub fn of(cause: &DnsCause) -> ReproInfo {
    let repro = match cause {
        DnsCause::NameNotFound { walk, counts } => of_walk(walk).map(|mut repro| {
            let knowing = counts.iter().find(|it| it.exists > 0 && it.missing == 0);
            if let (Some(pair), Some(knowing)) = (&mut repro.reproduce, knowing) {
                let (server, record) = (knowing.server.address, knowing.record);
                let name = walk.name.trim_end_matches('.').to_owned();
                pair.passes =
                    Some(query(&Question { server, transport: walk.transport, record, name }));
            }
            repro
        }),
        DnsCause::ProxyNotFound { walk, .. } | DnsCause::OnlyAaaaAnswered { walk, .. } => {
            of_walk(walk)
        }
        DnsCause::NamesFailing { walks, .. } | DnsCause::AaaaFailing { walks, .. } => {
            walks.iter().find_map(of_walk)
        }
        DnsCause::SuffixFailing { server, result, .. } => of_step(result, *server, Transport::Udp),
        _ => None,
    };
    repro.unwrap_or_default()
}

fn of_walk(walk: &Walk) -> Option<ReproInfo> {
    of_step(walk.decisive()?, walk.server, walk.transport)
}

fn of_step(result: &StepResult, server: Server, transport: Transport) -> Option<ReproInfo> {
    let asked = [(RecordType::A, &result.a), (RecordType::Aaaa, &result.aaaa)];
    let asked = asked.map(|(record, tally)| {
        (Question { server: server.address, transport, record, name: result.name.clone() }, tally)
    });
    let failing = asked.iter().filter(|(_, tally)| always_fails(tally));
    // Beside an error, NXDOMAIN is the healthy answer.
    let failed = failing.min_by_key(|(_, tally)| tally.failed == 0)?;
    let passed =
        asked.iter().find(|(_, tally)| tally.kind == ResponseKind::Answered && tally.failed == 0);
    let sample = |(question, tally): &(Question, &QueryTally)| {
        of_query(question, tally.to_string(), tally.kind == ResponseKind::Answered)
    };
    Some(ReproInfo {
        location: None,
        attempts: [failed].into_iter().chain(passed).map(sample).collect(),
        reproduce: Some(Box::new(Reproduction {
            fails: query(&failed.0),
            passes: passed.map(|(question, _)| query(question)),
        })),
    })
}

/// As `dig` would see it, which takes any reply with NOERROR for a pass.
fn always_fails(tally: &QueryTally) -> bool {
    matches!(tally.kind, ResponseKind::Code(_) | ResponseKind::Silence(_) | ResponseKind::Failed(_))
        && !tally.after_truncation
}
