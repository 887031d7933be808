//! Requests, refusals and replies.

use std::collections::BTreeMap;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

/// Whom the token belongs to.
pub const USER: &str = "ops@example.com";

/// Every success is a 200.
pub type Outcome<T = Value> = Result<T, Refusal>;

pub struct Request<'a> {
    pub method: &'a str,
    /// The path's variable segments, by their names in the route.
    pub segments: BTreeMap<&'static str, String>,
    pub query: &'a str,
    pub body: &'a Value,
    pub writes: bool,
}

impl Request<'_> {
    pub fn segment(&self, name: &str) -> &str {
        self.segments.get(name).map_or("", String::as_str)
    }

    /// A boolean query parameter.
    pub fn flag(&self, name: &str) -> Outcome<Option<bool>> {
        let given =
            self.query.split('&').filter_map(|pair| pair.split_once('=')).find(|(key, _)| *key == name);
        let parse = |(_, value): (&str, &str)| value.to_ascii_lowercase().parse();
        given.map(parse).transpose().map_err(|_| Refusal::invalid(name, "must be true or false"))
    }
}

#[derive(Debug)]
pub struct Refusal {
    pub status: u16,
    pub message: String,
    code: Option<&'static str>,
}

impl Refusal {
    pub fn new(status: u16, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), code: None }
    }

    pub fn invalid(field: &str, why: &str) -> Self {
        Self::new(400, format!("Invalid input for {field}: {why}"))
    }

    pub fn code(self, code: &'static str) -> Self {
        Self { code: Some(code), ..self }
    }

    pub fn body(&self) -> Value {
        let entry = json!({"message": self.message, "status": self.status, "error_code": self.code});
        json!({"errors": [without_nulls(entry)], "message": self.message})
    }
}

pub fn response(status: u16, body: &Value) -> Response {
    (StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR), Json(body)).into_response()
}

/// Leaves out an object's optional fields that have no value.
pub fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}

pub fn new_id() -> String {
    crate::host::uuid().to_string()
}

pub fn new_hex_id() -> String {
    crate::host::uuid().simple().to_string()
}

pub fn timestamp() -> String {
    format!("{:.0}", crate::host::date())
}
