//! The parts of a container's spec that the ephemeral one needs in order to see what it sees.
//!
//! Variables and volumes are copied as references, so the kubelet resolves them and this command
//! reads no Secret.

use std::{collections::BTreeSet, path::Path};

use serde_json::{Value, json};

use crate::{
    cluster::operator::{Container, Pod, Variable, Volume},
    discover::Variables,
    errand::{
        Error,
        briefing::Workload,
        inside::{CA_VARIABLES, SYSTEM_PATHS},
    },
    model::{list, printable},
};

#[derive(Clone)]
pub struct Mirror {
    variables: Vec<Variable>,
    env_from: Vec<Value>,
    volumes: BTreeSet<String>,
    user: u32,
    group: Option<u32>,
    /// The container whose processes, and so whose image, can be seen.
    target: Option<String>,
}

impl Mirror {
    pub fn of(pod: &Pod, container: Option<&str>) -> Result<(Self, Workload), Error> {
        let (spec, container) = (&pod.spec, choose(pod, container)?);
        let mut statuses =
            pod.status.container_statuses.iter().chain(&pod.status.init_container_statuses);
        let status =
            statuses.find(|status| status["name"] == container.name).unwrap_or(&Value::Null);
        let seen = |id: &str| u32::try_from(status["user"]["linux"][id].as_u64()?).ok();
        let [own, common] = [&container.security_context, &spec.security_context];
        let user = own.run_as_user.or(common.run_as_user).or(seen("uid")).filter(|user| *user != 0);
        // A container that keeps crashing would take its guest along, or keep it from starting.
        let shares_processes = user.is_some()
            && status["ready"] == true
            && !(spec.host_pid || spec.share_process_namespace);

        let variables = wanted(&container.env);
        let volumes = volumes(pod, container, &variables);
        let mounts = container.volume_mounts.iter().map(|mount| {
            let is_copied = volumes.contains(&mount.name) && mount.sub_path_expr.is_empty();
            let copy = format!("{}/{}", place_of(&mount.name), mount.sub_path);
            (mount.mount_path.clone(), is_copied.then(|| copy.trim_end_matches('/').to_owned()))
        });
        let origin_of = |variable: &Variable| {
            let own = || format!("the `env` of container `{}`", container.name);
            (
                variable.name.clone(),
                variable.value_from.as_ref().and_then(origin).unwrap_or_else(own),
            )
        };
        let workload = Workload {
            container: container.name.clone(),
            containers: spec.containers.len()
                + spec.init_containers.len()
                + spec.ephemeral_containers.len(),
            host_network: spec.host_network,
            dns_policy: spec.dns_policy.clone(),
            nameservers: spec.dns_config.nameservers.clone(),
            searches: spec.dns_config.searches.clone(),
            aliases: spec.host_aliases.iter().flat_map(|alias| alias.hostnames.clone()).collect(),
            origins: variables.iter().map(origin_of).collect(),
            other_origins: container.env_from.iter().filter_map(origin).collect(),
            mounts: mounts.collect(),
            shares_processes,
            started: pod.status.start_time,
            ..Workload::default()
        };
        let mirror = Self {
            variables,
            env_from: container.env_from.clone(),
            volumes,
            user: user.unwrap_or(IMAGE_USER),
            group: own.run_as_group.or(common.run_as_group).or(seen("gid")),
            target: shares_processes.then(|| container.name.clone()),
        };
        Ok((mirror, workload))
    }

    pub fn without_values(&self) -> Self {
        let mut copy = self.clone();
        let values = copy.variables.iter_mut().flat_map(|variable| &mut variable.value);
        values.for_each(|value| *value = "(as in the container)".to_owned());
        copy
    }

    pub fn apply(&self, mut manifest: Value) -> Value {
        if let Some(variables) = manifest["env"].as_array_mut() {
            variables.extend(self.variables.iter().map(|variable| {
                json!(Variable {
                    value_from: variable.value_from.as_ref().map(optional),
                    ..variable.clone()
                })
            }));
        }
        let mount =
            |name: &String| json!({"name": name, "mountPath": place_of(name), "readOnly": true});
        manifest["volumeMounts"] = self.volumes.iter().map(mount).collect();
        manifest["envFrom"] = self.env_from.iter().map(optional).collect();
        manifest["targetContainerName"] = json!(self.target);
        manifest["securityContext"]["runAsUser"] = json!(self.user);
        manifest["securityContext"]["runAsGroup"] = json!(self.group);
        manifest
    }
}

/// By default kubectl's choice, unless that is a mesh's proxy.
fn choose<'a>(pod: &'a Pod, name: Option<&str>) -> Result<&'a Container, Error> {
    let all = || pod.spec.containers.iter().chain(&pod.spec.init_containers);
    let named = |name: &str| all().find(|container| container.name == name);
    let by_default = || {
        let marked = pod.metadata.annotations.get("kubectl.kubernetes.io/default-container");
        let is_own = |it: &&Container| !matches!(it.name.as_str(), "istio-proxy" | "linkerd-proxy");
        marked.and_then(|name| named(name)).or_else(|| all().find(is_own)).or_else(|| all().next())
    };
    name.map_or_else(by_default, named).ok_or_else(|| {
        let names = list(all().map(|container| &container.name));
        Error::Failed(printable(&format!(
            "the pod has no such container. Pass --container with one of: {names}"
        )))
    })
}

/// The variables that `check` reads, and the earlier ones that those refer to.
fn wanted(variables: &[Variable]) -> Vec<Variable> {
    let mut wanted: Vec<Variable> = Vec::new();
    for variable in variables.iter().rev() {
        let name = variable.name.as_str();
        let reference = format!("$({name})");
        let is_used = wanted.iter().flat_map(|it| &it.value).any(|it| it.contains(&reference));
        if is_used || Variables::NAMES.contains(&name) || CA_VARIABLES.contains(&name) {
            wanted.push(variable.clone());
        }
    }
    wanted.reverse();
    wanted
}

/// The volumes that may hold a CA file or a resolver's setting. None with a token is among them.
fn volumes(pod: &Pod, container: &Container, variables: &[Variable]) -> BTreeSet<String> {
    let of_files = || variables.iter().filter(|it| CA_VARIABLES.contains(&it.name.as_str()));
    let values = || of_files().map(|it| it.value.as_deref().filter(|it| !it.contains("$(")));
    let paths = values().flatten().flat_map(|value| value.split(':')).chain(SYSTEM_PATHS);
    let paths: Vec<_> = paths.map(Path::new).filter(|path| path.is_absolute()).collect();
    // Only the kubelet knows a path that comes from a ConfigMap or a Secret.
    let has_unknown_path = values().any(|value| value.is_none());
    let may_have_unknown_path = has_unknown_path || !container.env_from.is_empty();

    let is_wanted = |volume: &&Volume| {
        let projects = |kind| {
            let sources = volume.projected.iter().filter_map(|it| it["sources"].as_array());
            sources.flatten().any(|source| source.get(kind).is_some())
        };
        let holds_secret = volume.secret.is_some() || projects("secret");
        let holds_config = volume.config_map.is_some() || volume.projected.is_some();
        let is_suspect =
            if holds_secret { has_unknown_path } else { holds_config && may_have_unknown_path };
        let mut mounts = container.volume_mounts.iter().filter(|mount| mount.name == volume.name);
        !projects("serviceAccountToken")
            && mounts.any(|mount| {
                let place = Path::new(&mount.mount_path);
                is_suspect || paths.iter().any(|it| it.starts_with(place) || place.starts_with(it))
            })
    };
    pod.spec.volumes.iter().filter(is_wanted).map(|volume| volume.name.clone()).collect()
}

/// A container whose Secret or ConfigMap has been deleted would otherwise wait for it for ever.
fn optional(source: &Value) -> Value {
    let mut source = source.clone();
    for key in ["secretRef", "secretKeyRef", "configMapRef", "configMapKeyRef"] {
        if let Some(reference) = source.get_mut(key).and_then(Value::as_object_mut) {
            reference.insert("optional".to_owned(), json!(true));
        }
    }
    source
}

/// Of a `valueFrom`, or an item of `envFrom`.
fn origin(source: &Value) -> Option<String> {
    let (key, reference) = source.as_object()?.iter().find(|(key, _)| key.ends_with("Ref"))?;
    let kind = if key.starts_with("secret") { "Secret" } else { "ConfigMap" };
    Some(format!("the {kind} `{}`", reference["name"].as_str()?))
}

/// An ephemeral container may use no `subPath`, and no volume may cover its program.
fn place_of(volume: &str) -> String {
    format!("/workload/{volume}")
}

/// Stands in for root, and for a user that only the workload's image knows.
const IMAGE_USER: u32 = 65532;

#[cfg(test)]
mod tests {
    use super::*;

    fn mirror(env: Value) -> (Value, Workload) {
        let mount = |name, path| json!({"name": name, "mountPath": path});
        let pod = json!({"spec": {
            "containers": [{"name": "istio-proxy"}, {"name": "app", "env": env, "volumeMounts": [
                {"name": "ca", "mountPath": "/etc/app/ca.pem", "subPath": "bundle"},
                mount("keys", "/etc/keys"), mount("token", "/etc/ssl/token"), mount("data", "/data")]}],
            "volumes": [
                {"name": "ca", "configMap": {}}, {"name": "keys", "secret": {}}, {"name": "data"},
                {"name": "token", "projected": {"sources": [{"serviceAccountToken": {}}]}}],
        }});
        let (mirror, workload) = Mirror::of(&serde_json::from_value(pod).unwrap(), None).unwrap();
        (mirror.apply(json!({"env": []})), workload)
    }

    fn names(items: &Value) -> Vec<&str> {
        items.as_array().unwrap().iter().map(|item| item["name"].as_str().unwrap()).collect()
    }

    #[test]
    fn copies_what_the_path_depends_on_and_no_credential() {
        let secret = json!({"secretKeyRef": {"name": "login", "key": "key"}});
        let (manifest, workload) = mirror(json!([
            {"name": "AWS_SECRET_ACCESS_KEY", "valueFrom": secret},
            {"name": "PASSWORD", "valueFrom": secret},
            {"name": "HTTPS_PROXY", "value": "http://app:$(PASSWORD)@proxy"},
            {"name": "AWS_CA_BUNDLE", "value": "/etc/app/ca.pem"},
        ]));
        assert_eq!(names(&manifest["env"]), ["PASSWORD", "HTTPS_PROXY", "AWS_CA_BUNDLE"]);
        assert_eq!(manifest["env"][0]["valueFrom"]["secretKeyRef"]["optional"], true);
        assert_eq!(names(&manifest["volumeMounts"]), ["ca"]);
        assert_eq!(workload.mounts["/etc/app/ca.pem"].as_deref(), Some("/workload/ca/bundle"));

        let (manifest, workload) = mirror(json!([{"name": "SSL_CERT_FILE", "valueFrom": secret}]));
        assert_eq!(names(&manifest["volumeMounts"]), ["ca", "keys"]);
        assert_eq!(workload.origins["SSL_CERT_FILE"], "the Secret `login`");
    }
}
