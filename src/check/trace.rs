//! Traces a target's fault, once for as long as it looks the same.

use super::{context::Round, driver::drive};
use crate::{
    diagnose::trace::TracePlanner,
    model::{Target, Trace, Unlocated, Via},
    probe,
};

#[derive(Default)]
pub struct TraceMonitor {
    known: Option<(TracePlanner, Trace)>,
    rounds: usize,
}

impl TraceMonitor {
    /// `None` when tracing is off, or there is no steady fault.
    pub async fn observe(
        &mut self,
        target: &Target,
        fault: Option<TracePlanner>,
        round: &Round<'_>,
    ) -> Option<Trace> {
        let known = self.known.take();
        let fault = fault.filter(|_| round.plan.trace)?;
        if fault.failing.is_some() && target.via != Via::Direct {
            return Some(Unlocated::Proxy.into());
        }
        self.rounds += 1;
        let trace = match known {
            Some((traced, trace)) if traced == fault && !self.is_due_again(&trace) => trace,
            _ => {
                let run = || run(target, &fault, round);
                round.context.traces.get(fault.clone(), round.began, run).await
            }
        };
        Some(self.known.insert((fault, trace)).1.clone())
    }

    fn is_due_again(&self, trace: &Trace) -> bool {
        match trace.place {
            Err(Unlocated::Busy) => true,
            Err(Unlocated::Unsteady) => self.rounds.is_multiple_of(ROUNDS_BETWEEN_TRIES),
            _ => false,
        }
    }
}

async fn run(target: &Target, planner: &TracePlanner, round: &Round<'_>) -> Trace {
    let Some(_turn) = round.context.limits.trace().await else { return Unlocated::Busy.into() };
    let wanted = |log: &_| {
        round.note_progress();
        planner.wanted(log)
    };
    let log = drive(wanted, async |probe, _| probe::probe_hop(&target.host, &probe).await).await;
    planner.verdict(&log).unwrap_or_else(|| Unlocated::Unsteady.into())
}

const ROUNDS_BETWEEN_TRIES: usize = 10;
