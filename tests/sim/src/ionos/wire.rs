//! Requests, replies and refusals, as all three APIs see them.

use std::fmt::Display;

use axum::body::Body;
use axum::http::HeaderMap;
use axum::response::Response;
use reqwest::Url;
use serde_json::{Value, json};

use super::routes::Api;

pub type Outcome<T = Reply> = Result<T, Refusal>;

pub struct Request {
    pub api: Api,
    pub method: String,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Value,
    /// The segments that the route's wildcards matched.
    pub ids: Vec<String>,
}

impl Request {
    pub fn new(origin: &str, method: &str, target: &str, body: Value) -> Self {
        let (path, query) =
            target.split_once('?').map_or((target, None), |(path, query)| (path, Some(query)));
        let mut url = Url::parse(origin).expect("the origin is made from a socket address");
        url.set_path(path);
        url.set_query(query);
        let api = Api::split(url.path()).0;
        Self { api, method: method.to_owned(), url, headers: HeaderMap::new(), body, ids: Vec::new() }
    }

    pub fn id(&self, index: usize) -> &str {
        self.ids.get(index).map_or("", String::as_str)
    }

    pub fn writes(&self) -> bool {
        matches!(self.method.as_str(), "POST" | "PUT" | "PATCH" | "DELETE")
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn param(&self, name: &str) -> Option<String> {
        self.url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    }

    pub fn number(&self, name: &str, default: usize, min: usize, max: usize) -> Outcome<usize> {
        let Some(given) = self.param(name) else { return Ok(default) };
        let number = given.parse().ok().filter(|it| (min..=max).contains(it));
        number.ok_or_else(|| Refusal::new(400, format!("{name} must be a whole number from {min} to {max}")))
    }

    pub fn depth(&self) -> Outcome<usize> {
        self.number("depth", 0, 0, 10)
    }

    /// The URL of `path` under the base that this request used.
    pub fn href(&self, path: &str) -> String {
        format!("{}{}/{path}", self.url.origin().ascii_serialization(), Api::split(self.url.path()).1)
    }
}

pub struct Reply {
    pub status: u16,
    /// Null sends no body.
    pub body: Value,
    /// For the journal: what went wrong, also inside a 200.
    pub error: Option<String>,
    pub location: Option<String>,
    /// The body is a string to be sent as it is.
    pub is_yaml: bool,
}

impl Reply {
    pub fn new(status: u16, body: Value) -> Self {
        Self { status, body, error: None, location: None, is_yaml: false }
    }

    pub fn ok(body: Value) -> Self {
        Self::new(200, body)
    }

    pub fn into_response(self, api: Api) -> Response {
        let mut head = Response::builder().status(self.status);
        if api == Api::Cloud {
            // Nothing is throttled here; a 429 is the proxy's business.
            for (name, value) in [("limit", 600), ("burst", 300), ("remaining", 299)] {
                head = head.header(format!("x-ratelimit-{name}"), value);
            }
        }
        if let Some(location) = self.location {
            head = head.header("location", location);
        }
        let is_problem = api == Api::PostgresV1 && self.status >= 400;
        let response = match self.body {
            Value::Null => head.body(Body::empty()),
            Value::String(yaml) if self.is_yaml => {
                head.header("content-type", "application/yaml").body(yaml.into())
            }
            body => {
                let kind = if is_problem { "application/problem+json" } else { "application/json" };
                head.header("content-type", kind).body(body.to_string().into())
            }
        };
        response.expect("no header holds a caller's text")
    }
}

pub struct Refusal {
    status: u16,
    code: String,
    pub message: String,
}

impl Refusal {
    /// IONOS publishes no list of error codes, so these are plainly made up: no client may lean on them.
    pub fn new(status: u16, message: impl Into<String>) -> Self {
        Self::coded(status, &format!("simulated-{status}"), message)
    }

    pub fn coded(status: u16, code: &str, message: impl Into<String>) -> Self {
        Self { status, code: code.to_owned(), message: message.into() }
    }

    pub fn not_found() -> Self {
        Self::new(404, "Resource does not exist")
    }

    pub fn invalid(field: &str, problem: impl Display) -> Self {
        Self::new(422, format!("[(root).{field}] {problem}"))
    }

    pub fn into_reply(self) -> Reply {
        let messages = json!([{"errorCode": self.code, "message": self.message}]);
        let body = json!({"httpStatus": self.status, "messages": messages});
        Reply { error: Some(self.message), ..Reply::new(self.status, body) }
    }
}

/// Refuses the property `field` with a 422 unless `holds`.
pub fn ensure(holds: bool, field: &str, problem: impl Display) -> Outcome<()> {
    if holds { Ok(()) } else { Err(Refusal::invalid(&format!("properties.{field}"), problem)) }
}

pub fn new_id() -> String {
    crate::host::uuid().to_string()
}

/// A JSON string, or the empty one.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A JSON number that is whole and not negative, or zero.
pub fn whole(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

/// A JSON array, or the empty one.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// `base` with the keys of `changes` laid over it. A null removes its key.
pub fn merged(mut base: Value, changes: Value) -> Value {
    if let (Value::Object(base), Value::Object(changes)) = (&mut base, changes) {
        base.extend(changes);
        base.retain(|_, value| !value.is_null());
    }
    base
}
