//! What OpenStack's replies mean: their bodies, and which errors may be tried again (G5).

use reqwest::StatusCode;

use super::service::{Error, Refusal, Service};
use crate::gate::{self, Gate, Reply};
use crate::kind::prelude::*;

/// What `read` makes of the error, if the reply holds one of the service's own.
fn with_error<T>(service: &Service, reply: &Reply, read: impl FnOnce(Error<'_>) -> Option<T>) -> Option<T> {
    read((service.error)(&serde_json::from_slice::<Value>(&reply.body).ok()?)?)
}

/// "Nova answered 409: …". Nova repeats invalid input in its errors, so `conceal` is taken out.
pub fn describe(gate: &Gate, service: &Service, reply: &Reply, conceal: Option<&str>) -> String {
    let said =
        with_error(service, reply, |error| Some(gate::without(error.message, conceal.unwrap_or_default())));
    let (name, status) = (service.name, reply.status);
    match said.map(|text| gate.quote(&text)) {
        Some(text) => format!("{name} answered {}: {}", status.as_u16(), text.trim_end_matches('.')),
        None => format!("{name} answered {status}"),
    }
}

/// Only the service's own 404 about this very id proves that a resource does not exist (G6).
pub fn denies(service: &Service, reply: &Reply, id: &str) -> bool {
    reply.status == StatusCode::NOT_FOUND
        && with_error(service, reply, |error| Some((service.denies)(&error, id))) == Some(true)
}

/// For a read of what the cloud may lack, or its policy may hide.
pub fn is_hidden_or_missing(reply: &Reply) -> bool {
    matches!(reply.status, StatusCode::FORBIDDEN | StatusCode::NOT_FOUND)
}

fn known_refusal(service: &Service, reply: &Reply) -> Option<&'static Refusal> {
    with_error(service, reply, |error| {
        service.refusals.iter().find(|it| it.fits(reply.status.as_u16(), &error))
    })
}

pub fn failed_read(gate: &Gate, service: &Service, reply: &Reply) -> Problem {
    let said = describe(gate, service, reply, None);
    match reply.status {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => denied(reply.status, &said),
        _ if known_refusal(service, reply).is_some_and(|it| it.reason == Reason::Throttled) => {
            gate.throttle_for(reply.header("retry-after"))
        }
        _ => unavailable(said),
    }
}

fn denied(status: StatusCode, said: &str) -> Problem {
    if status == StatusCode::UNAUTHORIZED {
        // The login worked, so this is the cloud's fault, and may well pass.
        let message = format!("{said}, to a token that Keystone has just issued");
        return unavailable(message);
    }
    Problem::new(Reason::Forbidden, format!("{said}; give the user a role that allows this"))
}

pub fn answer(gate: &Gate, service: &Service, reply: &Reply, conceal: Option<&str>) -> Answer {
    if reply.status.is_success() {
        return Answer::Accepted(Receipt { request_id: gate.request_id(reply), id: None });
    }
    let (said, status) = (describe(gate, service, reply, conceal), reply.status.as_u16());
    if let Some(known) = known_refusal(service, reply) {
        let remedy = known.remedy.map(|remedy| format!("; {remedy}")).unwrap_or_default();
        return match known.reason {
            Reason::Throttled => Answer::Refused(gate.throttle_for(reply.header("retry-after"))),
            Reason::CloudUnavailable => Answer::Unclear(unavailable(said)),
            reason => Answer::Refused(Problem::new(reason, said + &remedy)),
        };
    }
    Answer::Refused(match status {
        401 | 403 => denied(reply.status, &said),
        // A server that is still being scheduled answers an action with 404.
        404 | 409 | 412 | 423 | 425 => Problem::new(Reason::Refused, said),
        400..=407 | 409..=451 => Problem::new(Reason::Rejected, said),
        _ => return Answer::Unclear(unavailable(said)),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::service::{CINDER, NEUTRON, NOVA};
    use super::*;

    fn reply(status: u16, body: &str) -> Reply {
        let status = StatusCode::from_u16(status).unwrap();
        Reply { status, headers: Default::default(), body: body.into() }
    }

    fn nova(status: u16, message: &str) -> Reply {
        reply(status, &json!({"someError": {"code": status, "message": message}}).to_string())
    }

    fn neutron(status: u16, kind: &str, message: &str) -> Reply {
        reply(status, &json!({"NeutronError": {"type": kind, "message": message}}).to_string())
    }

    fn classify(service: &Service, reply: &Reply) -> String {
        match answer(&Gate::for_tests(), service, reply, Some("c2VjcmV0")) {
            Answer::Accepted(_) => "accepted".into(),
            Answer::Refused(problem) => format!("{}: {}", problem.reason, problem.message),
            Answer::Unclear(_) => "unclear".into(),
        }
    }

    fn assert_all(service: &Service, cases: &[(Reply, &str)]) {
        for (reply, expected) in cases {
            let outcome = classify(service, reply);
            assert!(outcome.starts_with(expected), "{outcome} for {expected}");
        }
    }

    #[test]
    fn refusals_are_told_apart_by_code_and_type_and_else_by_phrase() {
        let of_nova = [
            (nova(403, "Quota exceeded for cores: Requested 19996"), "QuotaExceeded"),
            (
                nova(403, "Project p is over a limit for [Resource servers is over limit of 1]"),
                "QuotaExceeded",
            ),
            (nova(403, "Only volume-backed servers are allowed for flavors with zero disk."), "Rejected"),
            (nova(400, "No valid host was found. No valid host found for resize"), "unclear"),
            (nova(403, "Policy doesn't allow os_compute_api:servers:resize"), "Forbidden"),
            (nova(409, "Cannot 'resize' instance x while it is in vm_state resized"), "Refused"),
            (nova(404, "Instance x could not be found."), "Refused"),
            (nova(400, "When resizing, instances must change flavor!"), "Rejected"),
            (nova(400, "Invalid volume: volume 'v' status must be 'available'."), "Refused"),
            (nova(400, "Fixed IP address 10.0.0.1 is already in use on instance x."), "Refused"),
            (nova(409, "Multiple possible networks found, use a Network ID."), "Rejected"),
            (nova(500, "Unexpected API Error."), "unclear"),
            (reply(408, ""), "unclear"),
            (reply(499, ""), "unclear"),
            (reply(303, ""), "unclear"),
            (reply(202, ""), "accepted"),
        ];
        assert_all(&NOVA, &of_nova);
        let of_neutron = [
            (neutron(409, "OverQuota", "."), "QuotaExceeded"),
            (neutron(400, "BadRequest", "10.6.0.0/25 overlaps with another subnet."), "Refused"),
            (neutron(409, "SubnetInUse", "."), "Refused"),
            (neutron(409, "OverlappingAllocationPools", "."), "Rejected"),
        ];
        assert_all(&NEUTRON, &of_neutron);
        let over_limit = reply(413, r#"{"overLimit": {"message": "VolumeLimitExceeded"}}"#);
        assert_all(&CINDER, &[(over_limit, "QuotaExceeded"), (reply(413, "<html>"), "Rejected")]);
    }

    #[test]
    fn a_users_own_name_is_no_sign_of_a_quota() {
        let of_nova = [
            (nova(400, "Invalid key_name provided: quota exceeded"), "Rejected"),
            (nova(409, "Key pair 'quota' already exists."), "Refused"),
            (nova(403, "Image is over a limit for is not allowed"), "Forbidden"),
            (nova(403, "Image quota exceeded is not allowed"), "Forbidden"),
        ];
        assert_all(&NOVA, &of_nova);
        let invalid =
            neutron(400, "HTTPBadRequest", "Invalid input for name. Reason: 'quota in use ' is padded");
        assert_all(&NEUTRON, &[(invalid, "Rejected")]);
        assert_all(&CINDER, &[(nova(400, "Volume type with name quota could not be found."), "Rejected")]);
    }

    #[test]
    fn neither_user_data_nor_a_foreign_page_is_quoted() {
        assert_eq!(
            classify(&NOVA, &nova(400, "Value: c2VjcmV0.")),
            "Rejected: Nova answered 400: Value: [secret]"
        );
        let page = reply(400, "<html>internal page</html>");
        assert_eq!(classify(&NOVA, &page), "Rejected: Nova answered 400 Bad Request");
    }

    #[test]
    fn only_the_service_can_deny_a_resource() {
        assert!(denies(&NOVA, &nova(404, "Instance abc could not be found."), "abc"));
        assert!(!denies(&NOVA, &nova(404, "The resource could not be found."), "abc"));
        assert!(!denies(&NOVA, &reply(404, "<html>/servers/abc not found</html>"), "abc"));
    }
}
