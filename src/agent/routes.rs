//! What the agent serves. Every route reads the latest results; none starts a probe.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use http::{HeaderValue, Method, Request, Response, StatusCode, header};
use http_body_util::Full;
use tokio::sync::watch;

use super::watchdog::Watchdog;
use crate::{
    model::Report,
    report::{
        self,
        metrics::{self, AgentStats},
    },
};

/// The latest results. Each form is rendered once, for the first caller who asks.
pub struct Snapshot {
    report: Arc<Report>,
    stats: AgentStats,
    metrics: OnceLock<Option<Bytes>>,
    json: OnceLock<Option<Bytes>>,
    brief_json: OnceLock<Option<Bytes>>,
    page: OnceLock<Option<Bytes>>,
}

impl Snapshot {
    pub fn new(report: Arc<Report>, stats: AgentStats) -> Arc<Self> {
        Arc::new(Self {
            report,
            stats,
            metrics: OnceLock::new(),
            json: OnceLock::new(),
            brief_json: OnceLock::new(),
            page: OnceLock::new(),
        })
    }
}

#[derive(Clone)]
pub struct Routes {
    pub snapshots: watch::Receiver<Arc<Snapshot>>,
    pub watchdog: Watchdog,
}

impl Routes {
    pub fn respond<B>(&self, request: &Request<B>) -> Response<Full<Bytes>> {
        if !matches!(*request.method(), Method::GET | Method::HEAD) {
            let mut response =
                plain(StatusCode::METHOD_NOT_ALLOWED, "only GET and HEAD are served\n");
            response.headers_mut().insert(header::ALLOW, HeaderValue::from_static("GET, HEAD"));
            return response;
        }
        let snapshot = Arc::clone(&self.snapshots.borrow());
        let Snapshot { report, stats, .. } = &*snapshot;
        match request.uri().path() {
            "/metrics" => rendered(metrics::CONTENT_TYPE, &snapshot.metrics, || {
                metrics::render(report, stats).ok()
            }),
            "/report" if request.uri().query() == Some("brief") => {
                rendered("application/json", &snapshot.brief_json, || {
                    report::brief_json(report).ok()
                })
            }
            "/report" => rendered("application/json", &snapshot.json, || report::json(report).ok()),
            "/" => rendered("text/html; charset=utf-8", &snapshot.page, || {
                Some(report::page::render(report))
            }),
            "/healthz" if !self.watchdog.is_alive() => {
                plain(StatusCode::SERVICE_UNAVAILABLE, "the rounds have stopped\n")
            }
            "/healthz" | "/readyz" => plain(StatusCode::OK, "ok\n"),
            _ => plain(
                StatusCode::NOT_FOUND,
                "not found; try /, /metrics, /report, /healthz or /readyz\n",
            ),
        }
    }
}

fn rendered(
    content_type: &'static str,
    cache: &OnceLock<Option<Bytes>>,
    render: impl FnOnce() -> Option<String>,
) -> Response<Full<Bytes>> {
    match cache.get_or_init(|| render().map(Bytes::from)) {
        Some(body) => response(StatusCode::OK, content_type, body.clone()),
        None => plain(StatusCode::INTERNAL_SERVER_ERROR, "the report could not be encoded\n"),
    }
}

fn plain(status: StatusCode, text: &'static str) -> Response<Full<Bytes>> {
    response(status, "text/plain; charset=utf-8", Bytes::from_static(text.as_bytes()))
}

fn response(status: StatusCode, content_type: &'static str, body: Bytes) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::new(body));
    *response.status_mut() = status;
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CONTENT_SECURITY_POLICY, "default-src 'none'; style-src 'unsafe-inline'"),
    ];
    response
        .headers_mut()
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use jiff::Timestamp;
    use tokio::time::advance;

    use super::*;
    use crate::model::NodeInfo;

    #[tokio::test(start_paused = true)]
    async fn healthz_fails_when_the_rounds_hang_and_readyz_does_not() {
        let minute = Duration::from_secs(60);
        let report =
            Report::new(Timestamp::UNIX_EPOCH, NodeInfo::default(), Vec::new(), Vec::new());
        let stats = AgentStats {
            started: report.time,
            interval: minute,
            is_config_current: true,
            last_round: None,
            totals: Default::default(),
        };
        let (_sender, snapshots) = watch::channel(Snapshot::new(Arc::new(report), stats));
        let routes = Routes { snapshots, watchdog: Watchdog::new() };
        let status = |path| routes.respond(&Request::get(path).body(()).unwrap()).status().as_u16();

        routes.watchdog.expect_within(minute * 10);
        advance(minute * 10).await;
        assert_eq!(status("/healthz"), 200);
        advance(minute * 2).await;
        assert_eq!((status("/healthz"), status("/readyz")), (503, 200));
        routes.watchdog.expect_within(minute);
        assert_eq!(status("/healthz"), 200);
    }
}
