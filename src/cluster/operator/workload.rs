//! Asks a namespace about its pods, and about the rules that apply to them.

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use k8s_openapi::api::{
    core::v1::{Event, LimitRange, LimitRangeItem, Pod},
    networking::v1::NetworkPolicy,
};
use kube::{
    api::{Api, AttachParams, AttachedProcess},
    core::{Selector, SelectorExt},
};
use tokio::time::timeout;

use super::{
    Error, Filter, Kind, Namespace,
    stage::{Stage, describe},
};

impl Namespace {
    /// The stage of `container` in each pod that has these labels, by the pod's name.
    pub async fn stages(
        &self,
        labels: &str,
        container: &str,
    ) -> Result<HashMap<String, Stage>, Error> {
        let filter = Filter { labels: Some(labels), ..self.filter() };
        let stage = |pod: Pod| Some((pod.metadata.name.clone()?, Stage::of(&pod, container)));
        Ok(self.cluster.list(Kind::POD, filter, stage).await?.items.into_iter().collect())
    }

    /// The last warning about a pod, which is where a CNI's failure shows.
    pub async fn last_warning(&self, pod: &str) -> Option<String> {
        let fields = format!("involvedObject.name={pod},type=Warning");
        let filter = Filter { fields: Some(&fields), ..self.filter() };
        let text = |event: Event| Some(describe(&event.reason, &event.message));
        self.cluster.list(Kind::EVENT, filter, text).await.ok()?.items.pop()
    }

    /// Opens the stdin of a running container. This needs a route to its kubelet.
    pub async fn attach(&self, pod: &str, container: &str) -> Result<AttachedProcess, Error> {
        self.cluster.renew_credentials().await?;
        let pods = Api::<Pod>::namespaced(self.cluster.client.clone(), &self.name);
        let streams = AttachParams::default().stdin(true).stdout(false).stderr(false);
        match timeout(ATTACH_TIMEOUT, pods.attach(pod, &streams.container(container))).await {
            Ok(attached) => attached.map_err(|error| {
                Error::from(error).needing("`get` and `create`", "pods/attach", Some(&self.name))
            }),
            Err(_) => Err(Error::timed_out(ATTACH_TIMEOUT)),
        }
    }

    /// The bounds of all its LimitRanges.
    pub async fn limit_ranges(&self) -> Result<Vec<LimitRangeItem>, Error> {
        let bounds = |range: LimitRange| Some(range.spec?.limits);
        Ok(self.cluster.list(Kind::LIMIT_RANGE, self.filter(), bounds).await?.items.concat())
    }

    /// The names of the NetworkPolicies that limit the egress of a pod with these labels.
    pub async fn egress_policies(
        &self,
        labels: &BTreeMap<String, String>,
    ) -> Result<Vec<String>, Error> {
        let name_if_it_applies = |policy: NetworkPolicy| {
            let spec = policy.spec?;
            let selector = Selector::try_from(spec.pod_selector.unwrap_or_default()).ok()?;
            let limits_egress = spec.policy_types?.iter().any(|kind| kind == "Egress");
            policy.metadata.name.filter(|_| limits_egress && selector.matches(labels))
        };
        Ok(self.cluster.list(Kind::NETWORK_POLICY, self.filter(), name_if_it_applies).await?.items)
    }

    fn filter(&self) -> Filter<'_> {
        Filter { namespace: Some(&self.name), ..Filter::default() }
    }
}

const ATTACH_TIMEOUT: Duration = Duration::from_secs(10);
