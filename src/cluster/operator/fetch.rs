//! The two ways to an agent's `/report` through the API server.

use bytes::Bytes;
use http::{Request, header};
use http_body_util::Empty;
use hyper_util::rt::TokioIo;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{Api, Portforwarder};
use tokio::io::DuplexStream;

use super::{AgentPod, Cluster, Error, Reply, causes, read, segment};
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
    /// The body of the pod's `/report`. The caller sets the deadline.
    pub async fn fetch_report(&self, pod: &AgentPod, route: Route) -> Result<Reply, Error> {
        let namespace = Some(pod.namespace.as_str());
        match route {
            Route::Proxy => {
                let reply = self.by_proxy(pod).await;
                reply.map_err(|error| error.needing("`get`", "pods/proxy", namespace))
            }
            Route::PortForward => {
                let reply = self.by_port_forward(pod).await;
                reply.map_err(|error| {
                    error.needing("`get` and `create`", "pods/portforward", namespace)
                })
            }
        }
    }

    async fn by_proxy(&self, pod: &AgentPod) -> Result<Reply, Error> {
        let (namespace, name, port) = (segment(&pod.namespace), segment(&pod.name), pod.port);
        let url = format!("/api/v1/namespaces/{namespace}/pods/{name}:{port}/proxy/report");
        self.get(&url, MAX_REPORT_BYTES).await
    }

    async fn by_port_forward(&self, pod: &AgentPod) -> Result<Reply, Error> {
        let pods = Api::<Pod>::namespaced(self.client.clone(), &pod.namespace);
        let mut tunnel = Tunnel(pods.portforward(&pod.name, &[pod.port]).await?);
        let (Some(stream), Some(complaint)) =
            (tunnel.0.take_stream(pod.port), tunnel.0.take_error(pod.port))
        else {
            return Err(Error::Failed("the tunnel lacks the agent's port".to_owned()));
        };
        // The kubelet's words say more than the closed stream that follows them.
        tokio::select! {
            biased;
            Some(complaint) = complaint => Err(Error::Failed(printable(&complaint))),
            reply = ask_through(stream) => reply,
        }
    }
}

/// kube leaves the tunnel's task and connection running when its handle is dropped.
struct Tunnel(Portforwarder);

impl Drop for Tunnel {
    fn drop(&mut self) {
        self.0.abort();
    }
}

async fn ask_through(stream: DuplexStream) -> Result<Reply, Error> {
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream))
        .await
        .map_err(|error| causes(&error))?;
    let exchange = async move {
        let request = Request::get("/report")
            .header(header::HOST, "localhost")
            .header(header::CONNECTION, "close")
            .body(Empty::<Bytes>::new())
            .map_err(|error| causes(&error))?;
        let response = sender.send_request(request).await.map_err(|error| causes(&error))?;
        read(response, MAX_REPORT_BYTES).await
    };
    tokio::select! {
        biased;
        reply = exchange => reply,
        Err(error) = connection => Err(causes(&error)),
    }
}

/// Room for the details of several hundred failing targets.
const MAX_REPORT_BYTES: usize = 8 << 20;
