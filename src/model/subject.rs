//! Names what a round can judge, such as the path to one target.

use super::{Code, Topic};

/// Something a round can judge. Its verdict may change while it stays broken.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Subject {
    pub topic: Topic,
    pub target: Option<String>,
}

impl Subject {
    /// What a finding with this code and target is a verdict on.
    pub fn answered_by(code: Code, target: Option<String>) -> Self {
        let topic = match (code, &target) {
            // Loss that belongs to no target was seen on the way to a nameserver.
            (Code::IntermittentFailure, None) => Topic::Resolver,
            // A proxy that wants other credentials refuses every target.
            (Code::ProxyRefused, None) => Topic::Proxy,
            (code, _) => code.entry().topic,
        };
        Self { topic, target }
    }

    pub fn node_wide(topic: Topic) -> Self {
        Self { topic, target: None }
    }

    pub fn of(target: &str, topic: Topic) -> Self {
        Self { topic, target: Some(target.to_owned()) }
    }
}
