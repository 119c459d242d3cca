//! Where each round's plan comes from.

use crate::{
    config::Config,
    discover::{self, Discovery},
    model::Plan,
    plan::{Mode, plan},
};

pub trait Plans {
    fn plan(&mut self) -> Plan;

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
    config: Config,
    discovery: Discovery,
}

impl Discovered {
    pub fn start(config: Config) -> Result<Self, discover::Error> {
        Ok(Self { discovery: Discovery::with_cluster(&config)?, config })
    }
}

impl Plans for Discovered {
    fn plan(&mut self) -> Plan {
        plan(&self.config, &self.discovery.surroundings(), Mode::Agent)
    }

    async fn settle(&mut self) {
        self.discovery.settle().await;
    }

    async fn changed(&mut self) {
        self.discovery.changed().await;
    }
}
