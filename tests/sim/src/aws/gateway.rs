//! The way from an HTTP request to its service, and back through the journal.

use tokio::time::Instant;

use axum::body::{Body, Bytes};
use axum::http::{HeaderValue, Method, Request, StatusCode, header};
use axum::response::Response;
use serde_json::Value;

use super::auth::{Claim, Denial};
use super::cloud::Cloud;
use super::refusal::{Answer, Refusal};
use super::{sts, tags};
use crate::journal::{Exchange, Journal};

const JSON: &str = "application/x-amz-json-1.1";
const FORM: &str = "application/x-www-form-urlencoded";

pub fn answer(cloud: &mut Cloud, journal: &Journal, request: &Request<Bytes>) -> Response {
    let is_sts = header_of(request, "content-type").is_some_and(|it| it.starts_with(FORM));
    let (operation, body) = if is_sts {
        let form = sts::parse_form(request.body());
        (form["Action"].as_str().unwrap_or_default().to_owned(), form)
    } else {
        let target = header_of(request, "x-amz-target").and_then(|it| it.strip_prefix("WorkspacesService."));
        (target.unwrap_or_default().to_owned(), serde_json::from_slice(request.body()).unwrap_or_default())
    };
    let claim = Claim {
        authorization: header_of(request, "authorization"),
        session_token: header_of(request, "x-amz-security-token"),
    };
    let speaks_sts = is_sts && cloud.settings.serves_sts;
    let answer = if speaks_sts {
        sts::answer(&mut cloud.keys, &claim, &operation, &body)
    } else {
        check_protocol(request, &operation).and_then(|()| ask_workspaces(cloud, &claim, &operation, &body))
    };

    let (status, reply) = status_and_body(&answer);
    let request_id = crate::host::uuid().to_string();
    let response = if speaks_sts {
        respond(status, "text/xml", sts::document(&operation, &answer, &request_id), &request_id)
    } else {
        respond(status, JSON, reply.to_string(), &request_id)
    };
    journal.record(Exchange {
        writes: !is_sts && !operation.starts_with("Describe"),
        operation,
        method: request.method().to_string(),
        path: request.uri().path().to_owned(),
        query: request.uri().query().unwrap_or_default().to_owned(),
        request: body,
        status,
        error: answer.map_or_else(|refusal| Some(refusal.to_string()), |reply| failed_items(&reply)),
        reply,
        at: Instant::now().into_std(),
    });
    response
}

pub fn status_and_body(answer: &Answer) -> (u16, Value) {
    match answer {
        Ok(reply) => (200, reply.clone()),
        Err(refusal) => (refusal.status, refusal.exception()),
    }
}

fn check_protocol(request: &Request<Bytes>, operation: &str) -> Result<(), Refusal> {
    if request.headers().contains_key("smithy-protocol") {
        let message = "The client has left AWS JSON 1.1, which is all that the simulator speaks.";
        // Such a client cannot read the reply, so the test's output has to say it.
        eprintln!("settle-sim: {message}");
        return Err(Refusal::new("UnsupportedProtocolException", message));
    }
    if request.method() != Method::POST || header_of(request, "content-type") != Some(JSON) {
        return Err(Refusal::unknown_operation(operation));
    }
    Ok(())
}

fn ask_workspaces(cloud: &mut Cloud, claim: &Claim, operation: &str, body: &Value) -> Answer {
    let caller = cloud.keys.identify(claim, "workspaces").map_err(Denial::by_workspaces)?;
    let region = cloud.region(caller.identity.account, &caller.region);
    if region.settings.throttles {
        region.throttle.admit(Instant::now())?;
    }
    if operation == "DeleteTags" {
        tags::check_may_delete(region, body)?;
    }
    region.perform(operation, body)
}

fn failed_items(reply: &Value) -> Option<String> {
    let items = reply["FailedRequests"].as_array().filter(|items| !items.is_empty())?;
    let words =
        |item: &Value| ["ErrorCode", "ErrorMessage"].map(|it| item[it].as_str().unwrap_or("")).join(": ");
    Some(items.iter().map(words).collect::<Vec<_>>().join("; "))
}

fn header_of<'a>(request: &'a Request<Bytes>, name: &str) -> Option<&'a str> {
    request.headers().get(name)?.to_str().ok()
}

fn respond(status: u16, content_type: &'static str, body: String, request_id: &str) -> Response {
    let mut response = Response::new(Body::from(body));
    *response.status_mut() = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_REQUEST);
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    if let Ok(id) = request_id.parse() {
        response.headers_mut().insert("x-amzn-requestid", id);
    }
    response
}
