//! Tells DNS faults apart: first the servers, then the names that are looked up through one of them.

mod health;
mod lookup;
mod names;
mod series;
mod servers;
mod table;
#[cfg(test)]
mod tests;

use std::{net::SocketAddr, time::Duration};

pub use lookup::{LookedUp, Lookup};
pub use servers::{Choice, Resolver, Survey};

use super::{Hints, Observed, verdict::Verdict};
use crate::model::{Answer, DnsDetails, Log, Plan, Query, Target};

pub type DnsLog = Log<Query, Answer>;

pub(super) struct Judged {
    pub details: Vec<DnsDetails>,
    pub failing_pods: Vec<SocketAddr>,
}

pub(super) fn judge(
    plan: &Plan,
    hints: &Hints,
    observed: &Observed,
    verdict: &mut Verdict,
) -> Judged {
    let survey = Survey::new(plan, hints);
    let servers = survey.health(&observed.servers);
    for health in &servers {
        health.report(verdict);
    }
    let failing_pods =
        table::judge(plan, &servers, survey.served_domain(&observed.servers), verdict);
    names::judge(plan, observed, &servers, verdict);
    Judged { details: servers.iter().flat_map(health::Health::details).collect(), failing_pods }
}

pub(super) fn time_to_resolve(target: &Target, lookups: &[LookedUp]) -> Option<Duration> {
    let name = target.name_to_resolve()?;
    let lookup = lookups.iter().find(|lookup| lookup.name == name)?;
    (!lookup.addresses().is_empty()).then_some(lookup.duration)
}
