//! A proxy between the operator and a cloud that records every call and can lose, hold or fake it.

mod relay;
mod routes;
mod rules;
mod tls;

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Instant;

use axum::body::Bytes;
use axum::http::{HeaderMap, Request};
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::watch;

use self::relay::Relay;
use self::routes::Routes;
use self::rules::Rule;
pub use self::rules::{Fault, Injected};
pub use self::tls::PrivateCa;
use crate::serve::{Serving, serve};

/// How the names of AWS's operations that change nothing begin.
const AWS_READS: [&str; 3] = ["Describe", "GetCallerIdentity", "AssumeRole"];

/// One request, as it arrived.
#[derive(Clone, Debug)]
pub struct Call {
    pub method: String,
    /// The upstream's path, without the proxy's prefix or the query.
    pub path: String,
    /// Still percent-encoded.
    pub query: String,
    /// The operation of a call to AWS, such as `CreateWorkspaces` or `AssumeRole`.
    pub target: Option<String>,
    pub headers: HeaderMap,
    /// `Null` when the call has no JSON body.
    pub body: Value,
    pub at: Instant,
    /// Whether the call has been sent on to the cloud.
    pub forwarded: bool,
    /// What the cloud answered, even if the caller never heard it; or the status of a [`Fault::Reply`].
    pub status: Option<u16>,
    /// `Null` until the cloud has answered with JSON.
    pub reply: Value,
}

impl Call {
    pub fn of(request: &Request<Bytes>) -> Self {
        Self {
            method: request.method().to_string(),
            path: request.uri().path().to_owned(),
            query: request.uri().query().unwrap_or_default().to_owned(),
            target: aws_operation(request),
            headers: request.headers().clone(),
            body: serde_json::from_slice(request.body()).unwrap_or_default(),
            at: Instant::now(),
            forwarded: false,
            status: None,
            reply: Value::Null,
        }
    }

    pub fn is_login(&self) -> bool {
        self.method == "POST" && self.path.ends_with("/auth/tokens")
    }

    pub fn is_write(&self) -> bool {
        // AWS posts everything, so only the operation tells.
        if let Some(target) = &self.target {
            return !AWS_READS.iter().any(|prefix| target.starts_with(prefix));
        }
        let only_validates = self.method == "POST" && self.path.ends_with("/validate");
        let only_reads = only_validates || self.action() == Some("os-getConsoleOutput");
        !matches!(self.method.as_str(), "GET" | "HEAD") && !self.is_login() && !only_reads
    }

    /// The key of a `POST .../action` body, such as `resize`.
    pub fn action(&self) -> Option<&str> {
        let is_action = self.method == "POST" && self.path.ends_with("/action");
        self.body.as_object().filter(|_| is_action)?.keys().next().map(String::as_str)
    }
}

/// The JSON protocol names it in a header, after the service; STS names it in a form.
fn aws_operation(request: &Request<Bytes>) -> Option<String> {
    let header = |name: &str| request.headers().get(name)?.to_str().ok();
    if let Some(target) = header("x-amz-target") {
        return target.rsplit('.').next().map(str::to_owned);
    }
    header("content-type").filter(|it| it.starts_with("application/x-www-form-urlencoded"))?;
    let form = str::from_utf8(request.body()).ok()?;
    form.split('&').find_map(|field| field.strip_prefix("Action=")).map(str::to_owned)
}

/// Stops when dropped.
pub struct Proxy {
    auth_url: String,
    ca_pem: Option<String>,
    relay: Arc<Relay>,
    _serving: Serving,
    /// Calls outlive their connections; dropping this ends them.
    _running: watch::Sender<()>,
}

impl Proxy {
    pub async fn start(upstream_auth_url: &str) -> io::Result<Self> {
        Self::listen(upstream_auth_url, None, None).await
    }

    /// For callers behind a relay, who reach this loopback port under another address.
    pub async fn start_behind(upstream_auth_url: &str, relay: SocketAddr) -> io::Result<Self> {
        Self::listen(upstream_auth_url, None, Some(relay)).await
    }

    /// Serves HTTPS under a fresh private CA; see [`Self::ca_pem`].
    pub async fn start_tls(upstream_auth_url: &str) -> io::Result<Self> {
        Self::listen(upstream_auth_url, Some(PrivateCa::new().map_err(io::Error::other)?), None).await
    }

    async fn listen(
        upstream_auth_url: &str,
        ca: Option<PrivateCa>,
        outside: Option<SocketAddr>,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, outside.map_or(0, |it| it.port()))).await?;
        let scheme = if ca.is_some() { "https" } else { "http" };
        let routes = Routes::new(format!("{scheme}://{}", outside.unwrap_or(listener.local_addr()?)));
        let auth_url = routes.through_proxy(upstream_auth_url).ok_or_else(|| {
            let message = format!("{upstream_auth_url} is not an http URL on loopback");
            io::Error::new(io::ErrorKind::InvalidInput, message)
        })?;
        let (ca_pem, acceptor) = ca.map(|ca| (ca.pem, ca.acceptor)).unzip();
        let relay = Arc::new(Relay::new(routes).map_err(io::Error::other)?);
        let (running, stopped) = watch::channel(());
        let shared = relay.clone();
        let serving = serve(listener, acceptor, move |request| {
            let (relay, mut stopped) = (shared.clone(), stopped.clone());
            // A task of its own, so that the call completes even if the caller dies.
            let call = tokio::spawn(async move {
                tokio::select! {
                    reply = relay.handle(request) => reply,
                    _ = stopped.changed() => None,
                }
            });
            async { call.await.ok().flatten() }
        });
        Ok(Self { auth_url, ca_pem, relay, _serving: serving, _running: running })
    }

    /// Stands for the upstream's URL, be that Keystone's or a bare origin.
    /// The catalog that a login here returns leads back through the proxy, for every service.
    pub fn auth_url(&self) -> String {
        self.auth_url.clone()
    }

    /// The same for a second upstream, which gets another path on the same port.
    pub fn auth_url_of(&self, upstream_auth_url: &str) -> Option<String> {
        self.relay.routes.through_proxy(upstream_auth_url)
    }

    pub fn ca_pem(&self) -> Option<String> {
        self.ca_pem.clone()
    }

    /// Everything that has arrived, in order.
    pub fn calls(&self) -> Vec<Call> {
        self.relay.calls.lock().clone()
    }

    /// Applies `fault` to the next `times` calls that match; `usize::MAX` means always.
    /// Of the live rules that match a call, the oldest wins.
    pub fn inject(
        &self,
        when: impl Fn(&Call) -> bool + Send + Sync + 'static,
        fault: Fault,
        times: usize,
    ) -> Injected {
        let rule = Arc::new(Rule::new(Box::new(when), fault, times));
        self.relay.rules.lock().push(rule.clone());
        Injected(rule)
    }
}
