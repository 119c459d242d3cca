//! Fetches an agent's `/report` through the API server, by the pod proxy or by port-forward.

use bytes::Bytes;
use http::{Request, StatusCode, header};
use http_body_util::Empty;
use hyper_util::rt::TokioIo;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    api::{Api, Portforwarder},
    client::Body,
};
use tokio::io::DuplexStream;

use super::{
    AgentPod, Cluster, Error, Kind, Reply, collect,
    error::{Status, refusal, root_cause},
    response::read,
    segment,
};
use crate::model::printable;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// Needs a route from the control plane to the pod.
    Proxy,
    /// Needs a route from the control plane to the kubelet.
    PortForward,
}

impl Route {
    pub fn other(self) -> Self {
        match self {
            Self::Proxy => Self::PortForward,
            Self::PortForward => Self::Proxy,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Proxy => "pod proxy",
            Self::PortForward => "port-forward",
        }
    }
}

impl Cluster {
    /// The body of the pod's `/report`, of at most `limit` bytes. The caller sets the deadline, and retries.
    pub async fn fetch_report(
        &self,
        pod: &AgentPod,
        route: Route,
        limit: usize,
    ) -> Result<Reply, Error> {
        let namespace = Some(pod.namespace.as_str());
        match route {
            Route::Proxy => {
                let reply = self.by_proxy(pod, limit).await;
                reply.map_err(|error| error.needing("`get`", "pods/proxy", namespace))
            }
            Route::PortForward => {
                let reply = self.by_port_forward(pod, limit).await;
                reply.map_err(|error| {
                    error.needing("`get` and `create`", "pods/portforward", namespace)
                })
            }
        }
    }

    /// Asks the API server about the pod itself, once. The only errors are faults of the API.
    pub async fn check_api(&self, pod: &AgentPod) -> Result<(), Error> {
        let pods = Kind::POD.path(Some(&pod.namespace));
        let url = format!("{pods}?limit=1&fieldSelector=metadata.name%3D{}", segment(&pod.name));
        let request = Request::get(url).body(Body::empty());
        let reply = self.in_time(async { read(self.send(request).await?, MAX_POD_BYTES).await });
        reply.await.err().filter(Error::is_api_fault).map_or(Ok(()), Err)
    }

    async fn by_proxy(&self, pod: &AgentPod, limit: usize) -> Result<Reply, Error> {
        let pods = Kind::POD.path(Some(&pod.namespace));
        let url = format!("{pods}/{}:{}/proxy{REPORT}", segment(&pod.name), pod.port);
        let response = self.send(Request::get(url).body(Body::empty())).await?;
        let (status, reply) = collect(response, limit).await?;
        if status.is_success() {
            return Ok(reply);
        }
        // Only the message tells a pod that is out of reach from a fault of the control plane.
        let is_own = serde_json::from_slice(&reply.body).is_ok_and(|Status { message, .. }| {
            !message.contains(OUT_OF_REACH) || message.contains(NO_TUNNEL)
        });
        let error = refusal(status.as_u16(), &reply.body);
        Err(if is_own || status == StatusCode::TOO_MANY_REQUESTS { error } else { error.relayed() })
    }

    async fn by_port_forward(&self, pod: &AgentPod, limit: usize) -> Result<Reply, Error> {
        let pods = Api::<Pod>::namespaced(self.client.clone(), &pod.namespace);
        let tunnel = pods.portforward(&pod.name, &[pod.port]).await;
        let mut tunnel = Tunnel(tunnel.map_err(|error| match &error {
            kube::Error::Api(status) if is_about_the_kubelet(status.code, &status.message) => {
                Error::from(error).relayed()
            }
            _ => error.into(),
        })?);
        let (Some(stream), Some(kubelet_error)) =
            (tunnel.0.take_stream(pod.port), tunnel.0.take_error(pod.port))
        else {
            return Err(Error::Failed("the tunnel lacks the agent's port".to_owned()));
        };
        // The kubelet's error says more than the closed stream that follows them.
        tokio::select! {
            biased;
            Some(kubelet_error) = kubelet_error => Err(Error::Failed(printable(&kubelet_error))),
            reply = ask_through(stream, limit) => reply.map_err(Error::relayed),
        }
    }
}

/// Whether the API server works, and could not reach the kubelet. Its own trouble is 502 or more.
fn is_about_the_kubelet(code: u16, message: &str) -> bool {
    (code == 500 || message.contains(OUT_OF_REACH)) && !message.contains(NO_TUNNEL)
}

/// kube leaves the tunnel's task and connection running when its handle is dropped.
struct Tunnel(Portforwarder);

impl Drop for Tunnel {
    fn drop(&mut self) {
        self.0.abort();
    }
}

async fn ask_through(stream: DuplexStream, limit: usize) -> Result<Reply, Error> {
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream))
        .await
        .map_err(|error| Error::Failed(root_cause(&error)))?;
    let exchange = async move {
        let request = Request::get(REPORT)
            .header(header::HOST, "localhost")
            .header(header::CONNECTION, "close")
            .body(Empty::<Bytes>::new())
            .map_err(|error| Error::Failed(root_cause(&error)))?;
        let response = sender
            .send_request(request)
            .await
            .map_err(|error| Error::Failed(root_cause(&error)))?;
        read(response, limit).await
    };
    tokio::select! {
        biased;
        reply = exchange => reply,
        Err(error) = connection => Err(Error::Failed(root_cause(&error))),
    }
}

/// Without the raw observations, which are most of a failing node's report.
const REPORT: &str = "/report?brief";
const OUT_OF_REACH: &str = "error trying to reach service";
/// What Konnectivity says when it has no tunnel to any node.
const NO_TUNNEL: &str = "No agent available";
/// etcd stores no object above 1.5 MiB.
const MAX_POD_BYTES: usize = 2 << 20;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_of_the_control_plane_is_not_the_kubelets() {
        for (code, message, expected) in [
            (500, "error dialing backend: dial tcp 10.0.0.1:10250: i/o timeout", true),
            (503, "error trying to reach service: connection refused", true),
            (500, "error dialing backend: No agent available", false),
            (503, "apiserver is shutting down", false),
            (429, "too many requests", false),
        ] {
            assert_eq!(is_about_the_kubelet(code, message), expected, "{message}");
        }
    }
}
