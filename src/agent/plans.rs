//! Where each round's plan comes from, and where its report goes besides the port.

use std::{error::Error, time::Duration};

use tokio::time::sleep_until;

use super::settings::Settings;
use crate::{
    cluster::conditions::Conditions,
    config::{Config, Flags},
    discover::Discovery,
    model::{Plan, Report},
    plan::{Mode, plan},
    report,
};

pub trait Plans {
    fn plan(&mut self) -> Plan;

    /// The time between rounds as of the last plan, where that can change.
    fn interval(&self) -> Option<Duration> {
        None
    }

    /// Takes each round's report, with its confirmed findings.
    fn publish(&mut self, _report: &Report) {}

    /// Waits briefly for what the first plan should know.
    async fn settle(&mut self) {}

    /// Resolves when the next plan would differ from the last.
    async fn changed(&mut self) {
        std::future::pending().await
    }
}

/// The same plan every round.
impl Plans for Plan {
    fn plan(&mut self) -> Plan {
        self.clone()
    }
}

/// Plans that follow the pod's files and the Kubernetes API.
pub struct Discovered {
    settings: Settings,
    discovery: Discovery,
    conditions: Option<Conditions>,
}

impl Discovered {
    /// `interval` is the flag's.
    pub fn start(flags: &Flags, interval: Option<Duration>) -> Result<Self, Box<dyn Error>> {
        let (settings, discovery) = Settings::start(flags, interval)?;
        Ok(Self { settings, discovery, conditions: None })
    }

    pub fn config(&self) -> &Config {
        &self.settings.config
    }

    /// From now on, reports also go on the Node.
    pub fn write_conditions(&mut self) -> Result<(), &'static str> {
        let (api, node) = self.discovery.api().zip(self.config().node.name.clone()).ok_or(
            "--node-conditions needs the Kubernetes API. Run in a pod with a service account token \
             and NODE_NAME, and without --no-kubernetes.",
        )?;
        self.conditions = Some(Conditions::start(api, node));
        Ok(())
    }
}

impl Plans for Discovered {
    fn plan(&mut self) -> Plan {
        self.settings.look(&mut self.discovery);
        let mut plan = plan(&self.settings.config, &self.discovery.environment(), Mode::Agent);
        plan.node.reload_problem.clone_from(&self.settings.problem);
        plan.node.config_digest = Some(self.settings.digest.clone());
        if let Some(problem) = self.conditions.as_ref().and_then(Conditions::problem) {
            plan.node.api_problems.get_or_insert_default().push(problem);
        }
        plan
    }

    fn interval(&self) -> Option<Duration> {
        Some(self.config().interval)
    }

    fn publish(&mut self, report: &Report) {
        if let Some(conditions) = &self.conditions {
            conditions.set(report::conditions::of(report, &self.config().conditions));
        }
    }

    async fn settle(&mut self) {
        self.discovery.settle().await;
    }

    async fn changed(&mut self) {
        while !self.settings.take_news() {
            let Some(due) = self.settings.next_look() else {
                return self.discovery.changed().await;
            };
            tokio::select! {
                () = self.discovery.changed() => return,
                () = sleep_until(due) => self.settings.look(&mut self.discovery),
            }
        }
    }
}
