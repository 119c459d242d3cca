//! Runs the client profiles and the trace after a target's diagnosis, and adds them to its findings.

use std::{net::IpAddr, rc::Rc};

use super::{
    RoundResult,
    clients::ProfileMonitor,
    context::Round,
    repro::{quote, quote_profiles},
    trace::TraceMonitor,
};
use crate::{
    diagnose::{
        Verdict,
        clients::BaselineOutcome,
        endpoint::{Connections, DialLog},
        fault::{self, Attempts},
    },
    model::{
        Cause, CheckStatus, ClientsBlocked, Code, Finding, Level, Plan, Subject, Survey, Target,
        Topic, Trace, Unlocated,
    },
    report::wording::clients,
};

/// The client profiles and the trace, and what they remember from round to round.
#[derive(Default)]
pub struct FollowUpMonitor {
    clients: ProfileMonitor,
    trace: TraceMonitor,
}

impl FollowUpMonitor {
    /// `listed` are the target's addresses, and `log` holds the round's connections.
    pub async fn observe(
        &mut self,
        target: &Target,
        listed: &[IpAddr],
        log: &DialLog,
        round: &Round<'_>,
    ) -> FollowUps {
        let survey = Box::pin(self.clients.observe(target, listed, log, round)).await;
        let blocked = || survey.as_ref().and_then(|(_, survey)| fault::blocked_profile(survey));
        let (topic, fault) = match Attempts::of(log).to_trace() {
            None => (Topic::Clients, blocked()),
            fault => (Topic::Path, fault),
        };
        let trace = Box::pin(self.trace.observe(target, fault, round)).await;
        FollowUps { survey, trace: trace.map(|trace| (topic, trace)) }
    }

    /// Sends at most one profile, if the budget has room after `connections`. Says whether it agrees.
    pub async fn recheck(
        &mut self,
        target: &Target,
        connections: &Connections,
        round: &Round<'_>,
    ) -> bool {
        Box::pin(self.clients.recheck(target, connections, round)).await
    }
}

/// What they have found.
#[derive(Clone, Default)]
pub struct FollowUps {
    survey: Option<(BaselineOutcome, Survey)>,
    /// With the topic of the fault that was followed.
    trace: Option<(Topic, Trace)>,
}

impl FollowUps {
    pub fn add_to(&self, result: &mut RoundResult, target: &Target, log: &DialLog, plan: &Plan) {
        result.add(self.verdict(target, plan), plan);
        let all = Attempts::of(log);
        let traced_at = |attempts: &Attempts<'_>| attempts.to_trace().map(|fault| fault.address);
        let mut worst = None;
        for finding in result.findings.iter_mut().map(Rc::make_mut) {
            let topic = finding.subject().topic;
            let attempts = all.behind(finding.code());
            match (topic, &self.survey) {
                (Topic::Clients, Some((_, survey))) => {
                    quote_profiles(finding, target, survey, &attempts);
                    worst = Some(finding.level);
                }
                (Topic::Path, Some((usual, survey))) if *usual != BaselineOutcome::BothPass => {
                    quote(finding, topic, target, &attempts);
                    finding.runtimes = Some(survey.clone());
                    worst = Some(finding.level);
                }
                _ => quote(finding, topic, target, &attempts),
            }
            let trace = match (topic, &self.trace) {
                (Topic::Path, Some((Topic::Path, _)))
                    if traced_at(&attempts) != traced_at(&all) =>
                {
                    Unlocated::Busy.into()
                }
                (Topic::Path | Topic::Proxy, Some((Topic::Path, found)))
                | (Topic::Clients, Some((Topic::Clients, found))) => found.clone(),
                (Topic::Clients, Some(_)) => Unlocated::Busy.into(),
                _ if plan.trace && finding.code() == Code::IntermittentFailure => {
                    Unlocated::Unsteady.into()
                }
                _ => continue,
            };
            finding.trace = Some(Box::new(trace));
        }
        if let Some((_, survey)) = &self.survey {
            let failing = worst.map_or(CheckStatus::Ignored, CheckStatus::from);
            result.clients = clients::results(&target.name, survey, failing);
        }
    }

    fn verdict(&self, target: &Target, plan: &Plan) -> Verdict {
        let mut verdict = Verdict::default();
        if self.survey.is_some() || plan.clients.profiles().is_empty() {
            verdict.judge(Subject::of(&target.name, Topic::Clients));
        }
        if let Some((BaselineOutcome::BothPass, survey)) = &self.survey
            && let Some((profile, _)) =
                survey.outcomes.iter().find(|(_, outcome)| outcome.loss().is_some())
        {
            let level = if plan.clients.names(profile) { Level::Failure } else { Level::Warning };
            let cause = ClientsBlocked { endpoint: target.authority(), survey: survey.clone() };
            verdict.name(Finding::new(Cause::Clients(cause)).about(&target.name).at_level(level));
        }
        verdict
    }
}
