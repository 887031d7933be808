//! One contract's state, and the way from an HTTP request to its handler and into the journal.

use tokio::time::Instant;

use axum::body::Bytes;
use axum::http;
use axum::response::Response;
use serde_json::Value;

use super::clock::{Clock, Moment};
use super::compute::{self, Datacenter, Queue};
use super::dbaas::{self, Dbaas};
use super::kubernetes::Kubernetes;
use super::routes::{self, Route};
use super::wire::{Outcome, Refusal, Request};
use super::{Settings, auth};
use crate::journal::{Exchange, Journal};

pub struct Cloud {
    pub settings: Settings,
    pub contract: u32,
    pub clock: Clock,
    /// The clock's reading when the state last caught up, so that one request sees one time.
    pub now: Moment,
    pub datacenters: Vec<Datacenter>,
    pub requests: Queue,
    pub kubernetes: Kubernetes,
    pub dbaas: Dbaas,
    origin: String,
}

impl Cloud {
    pub fn new(settings: Settings, origin: String, contract: u32) -> Self {
        Self {
            settings,
            contract,
            clock: Clock::start(),
            now: Moment::ZERO,
            datacenters: Vec::new(),
            requests: Queue::default(),
            kubernetes: Kubernetes::default(),
            dbaas: Dbaas::default(),
            origin,
        }
    }

    /// The URL of `path` in the Cloud API.
    pub fn href(&self, path: &str) -> String {
        format!("{}{}/{path}", self.origin, routes::CLOUD_API)
    }

    pub fn catch_up(&mut self) {
        self.now = self.clock.read();
        dbaas::catch_up(self);
        self.kubernetes.catch_up(self.now);
        compute::catch_up(self);
    }

    pub fn answer(&mut self, request: http::Request<Bytes>, journal: &Journal) -> Response {
        self.catch_up();
        let (head, bytes) = request.into_parts();
        let target = head.uri.path_and_query().map_or("/", |it| it.as_str());
        let body = serde_json::from_slice(&bytes).unwrap_or(Value::Null);
        let mut request = Request::new(&self.origin, head.method.as_str(), target, body);
        request.headers = head.headers;

        let route = routes::find(&mut request);
        let operation = route.as_ref().map_or("Unknown", |route| route.operation(self, &request));
        let reply = self.admit(&request, route).unwrap_or_else(Refusal::into_reply);
        journal.record(Exchange {
            operation: operation.to_owned(),
            writes: request.writes(),
            method: request.method,
            path: request.url.path().to_owned(),
            query: request.url.query().unwrap_or_default().to_owned(),
            request: request.body,
            status: reply.status,
            reply: reply.body.clone(),
            error: reply.error.clone(),
            at: Instant::now().into_std(),
        });
        reply.into_response(request.api)
    }

    fn admit(&mut self, request: &Request, route: Outcome<&Route>) -> Outcome {
        let contract = auth::authenticate(request)?;
        let handler = route?.handler;
        if contract != self.contract {
            if request.writes() {
                return Err(Refusal::new(403, "Access Denied: the user lacks the privilege for this call"));
            }
            return handler(&mut Self::new(Settings::default(), self.origin.clone(), contract), request);
        }
        if request.writes() && request.method != "DELETE" {
            let media_type = request.header("content-type").and_then(|it| it.split(';').next());
            if media_type.map(str::trim) != Some("application/json") {
                return Err(Refusal::new(415, "The body must be application/json"));
            }
            if !request.body.is_object() {
                return Err(Refusal::new(400, "The body is not a JSON object"));
            }
        }
        handler(self, request)
    }
}
