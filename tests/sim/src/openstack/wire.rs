//! Requests, replies and refusals, as every service sees them.

use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::{self, HeaderMap};
use axum::response::Response;
use jiff::Timestamp;
use reqwest::Url;
use serde_json::{Value, json};

use super::keystone::User;

pub type Outcome<T = Reply> = Result<T, Refusal>;

pub struct Request {
    pub id: String,
    pub method: String,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Value,
    pub now: Timestamp,
    /// `None` without a valid token.
    pub user: Option<&'static User>,
    /// The minor part of Nova's microversion.
    pub version: u16,
}

impl Request {
    pub fn parse(request: http::Request<Bytes>, origin: &str, now: Timestamp) -> Self {
        let (head, body) = request.into_parts();
        let mut url = Url::parse(origin).expect("the origin is made from a socket address");
        url.set_path(head.uri.path());
        url.set_query(head.uri.query());
        Self {
            id: new_request_id(),
            method: head.method.to_string(),
            url,
            headers: head.headers,
            body: serde_json::from_slice(&body).unwrap_or_default(),
            now,
            user: None,
            version: 1,
        }
    }

    pub fn user(&self) -> Outcome<&'static User> {
        self.user.ok_or_else(Refusal::unauthorized)
    }

    pub fn require_admin(&self, policy: &str) -> Outcome<()> {
        let refusal =
            || Refusal::new(403, format!("Policy doesn't allow os_compute_api:{policy} to be performed."));
        self.user()?.admin.then_some(()).ok_or_else(refusal)
    }

    pub fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The path's segments, decoded.
    pub fn segments(&self) -> Vec<String> {
        let decode = |segment| percent_encoding::percent_decode_str(segment).decode_utf8_lossy().into_owned();
        self.url.path().split('/').filter(|segment| !segment.is_empty()).map(decode).collect()
    }

    pub fn params(&self, name: &str) -> Vec<String> {
        self.url.query_pairs().filter(|(key, _)| key == name).map(|(_, value)| value.into_owned()).collect()
    }

    pub fn param(&self, name: &str) -> Option<String> {
        self.params(name).pop()
    }

    /// The page size asked for, cut to `cap`; zero asks for the cap.
    pub fn limit(&self, cap: usize) -> Outcome<usize> {
        match self.param("limit").map(|limit| limit.parse::<usize>()) {
            None | Some(Ok(0)) => Ok(cap),
            Some(Ok(limit)) => Ok(limit.min(cap)),
            Some(Err(_)) => Err(Refusal::new(400, "limit must be an integer")),
        }
    }

    /// This request's URL with another marker.
    pub fn page_after(&self, marker: &str) -> Url {
        let mut url = self.url.clone();
        let kept = self.url.query_pairs().filter(|(key, _)| key != "marker");
        url.query_pairs_mut().clear().extend_pairs(kept).append_pair("marker", marker);
        url
    }
}

pub struct Reply {
    status: u16,
    headers: Vec<(&'static str, String)>,
    pub body: String,
    /// How long the caller waits for this reply.
    pub blocks_for: Duration,
}

impl Reply {
    pub fn empty(status: u16) -> Self {
        Self { status, headers: Vec::new(), body: String::new(), blocks_for: Duration::ZERO }
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self { body: body.to_string(), ..Self::empty(status) }.header("content-type", "application/json")
    }

    pub fn header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    pub fn into_response(self) -> Response {
        let head = Response::builder().status(self.status);
        let head = self.headers.into_iter().fold(head, |head, (name, value)| head.header(name, value));
        head.body(Body::from(self.body)).expect("no header holds a caller's text")
    }
}

/// An error before a service has wrapped it in its own way.
#[derive(Debug)]
pub struct Refusal {
    pub status: u16,
    pub message: String,
    kind: String,
}

impl Refusal {
    pub fn new(status: u16, message: impl Into<String>) -> Self {
        Self::typed(status, "HTTPBadRequest", message)
    }

    pub fn typed(status: u16, kind: &str, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), kind: kind.to_owned() }
    }

    pub fn unauthorized() -> Self {
        Self::new(401, "The request you have made requires authentication.")
    }

    pub fn no_route() -> Self {
        Self::typed(404, "HTTPNotFound", "The resource could not be found.")
    }

    fn title(&self) -> &'static str {
        http::StatusCode::from_u16(self.status).ok().and_then(|code| code.canonical_reason()).unwrap_or("")
    }

    /// Also the form of a 401 from Nova, Neutron and Cinder, where Keystone's middleware answers.
    pub fn keystone(self) -> Reply {
        let error = json!({"code": self.status, "title": self.title(), "message": self.message});
        Reply::json(self.status, json!({"error": error}))
    }

    /// Cinder's form too.
    pub fn nova(self) -> Reply {
        let kind = match self.status {
            400 => "badRequest",
            401 => return self.keystone(),
            403 => "forbidden",
            404 => "itemNotFound",
            409 => "conflictingRequest",
            _ => "computeFault",
        };
        Reply::json(self.status, json!({kind: {"code": self.status, "message": self.message}}))
    }

    pub fn neutron(self) -> Reply {
        if self.status == 401 {
            return self.keystone();
        }
        let error = json!({"type": self.kind, "message": self.message, "detail": ""});
        Reply::json(self.status, json!({"NeutronError": error}))
    }

    pub fn octavia(self) -> Reply {
        if self.status == 401 {
            return self.keystone();
        }
        Reply::json(
            self.status,
            json!({"faultcode": "Client", "faultstring": self.message, "debuginfo": null}),
        )
    }

    pub fn designate(self) -> Reply {
        let kind = match self.kind.as_str() {
            _ if self.status == 401 => return self.keystone(),
            "ZoneNotFound" => "zone_not_found",
            "RecordsetNotFound" => "recordset_not_found",
            "RecordsetExists" => "duplicate_recordset",
            "HTTPBadRequest" => "bad_request",
            other => other,
        };
        Reply::json(self.status, json!({"code": self.status, "type": kind, "message": self.message}))
    }

    pub fn barbican(self) -> Reply {
        let description = match self.kind.as_str() {
            _ if self.status == 401 => return self.keystone(),
            "SecretNotFound" => "Secret not found.",
            _ => &self.message,
        };
        Reply::json(
            self.status,
            json!({"code": self.status, "title": self.title(), "description": description}),
        )
    }

    /// Glance answers in HTML.
    pub fn glance(self) -> Reply {
        let (title, message) = (self.title(), format!("{}<br /><br />\n\n\n", self.message));
        Reply::json(
            self.status,
            json!({"message": message, "code": format!("{} {title}", self.status), "title": title}),
        )
    }
}

pub fn new_id() -> String {
    crate::host::uuid().to_string()
}

pub fn new_secret() -> String {
    crate::host::uuid().simple().to_string()
}

pub fn new_request_id() -> String {
    format!("req-{}", new_id())
}

pub fn whole_seconds(time: Timestamp) -> String {
    format!("{time:.0}")
}

/// Nova's other time format, which has no zone.
pub fn microseconds(time: Timestamp) -> String {
    time.strftime("%Y-%m-%dT%H:%M:%S%.6f").to_string()
}

/// A JSON string, or the empty one.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A JSON array, or the empty one.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
