//! Chooses the image to run `check` from.

use super::Error;
use crate::{
    cluster::operator::{Cluster, DaemonSet, Filter},
    fleet::AGENT_LABELS,
    model::{list, printable},
};

/// The one that the user named, or the one that this build was released with.
///
/// Anyone who can create a DaemonSet can give it the agents' labels, and `pod` hands the image a
/// workload's Secrets. So an image that is found in the cluster is only ever shown.
pub async fn choose(
    cluster: &Cluster,
    asked: Option<&str>,
    namespace: &str,
) -> Result<String, Error> {
    if let Some(name) = asked.or(RELEASED).filter(|name| !name.is_empty()) {
        return Ok(with_tag(name));
    }
    let sets = installed(cluster, namespace).await;
    let candidates = list(sets.iter().filter_map(|set| {
        let image = set.image.as_ref().filter(|image| is_reference(image))?;
        Some(format!("{image} in the DaemonSet {}", set.name))
    }));
    let hint = match candidates.is_empty() {
        true => String::new(),
        false => format!(". Found in the cluster, and not verified: {}", printable(&candidates)),
    };
    Err(Error::Failed(format!(
        "this build has no image of its own. Pass --image with a nodeprobe image that you trust{hint}"
    )))
}

/// The API takes any text for an image, and the user may paste this one into a shell.
fn is_reference(image: &str) -> bool {
    image.chars().all(|it| it.is_ascii_alphanumeric() || "._-/:@".contains(it))
}

/// Those of all namespaces, or of this one if no more may be listed.
async fn installed(cluster: &Cluster, namespace: &str) -> Vec<DaemonSet> {
    for namespace in [None, Some(namespace)] {
        let filter = Filter { namespace, labels: Some(AGENT_LABELS), fields: None };
        if let Ok(sets) = cluster.daemon_sets(filter).await {
            return sets.items;
        }
    }
    Vec::new()
}

/// As in the chart, a name without a tag means this version, which is the one that the command needs.
fn with_tag(name: &str) -> String {
    // A colon before the last slash is the registry's port.
    let last = name.rsplit('/').next().unwrap_or(name);
    match last.contains([':', '@']) {
        true => name.to_owned(),
        false => format!("{name}:{}", env!("CARGO_PKG_VERSION")),
    }
}

const RELEASED: Option<&str> = option_env!("NODEPROBE_RELEASE_IMAGE");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_without_a_tag_or_digest_gets_this_version() {
        for name in ["nodeprobe", "registry.test:5000/team/nodeprobe"] {
            assert_eq!(with_tag(name), format!("{name}:{}", env!("CARGO_PKG_VERSION")));
        }
        for name in ["nodeprobe:latest", "registry.test:5000/nodeprobe@sha256:00"] {
            assert_eq!(with_tag(name), name);
        }
    }
}
