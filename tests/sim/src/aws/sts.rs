//! The three STS calls, in the query protocol: a form in, XML out.

use jiff::SignedDuration;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::auth::{Claim, Denial, Identity, Keys};
use super::refusal::{Answer, Refusal};
use super::seed::{ACCOUNT, EXTERNAL_ID, ROLE_ARN, SECRET_KEY};

const VERSION: &str = "2011-06-15";

pub fn parse_form(body: &[u8]) -> Value {
    let decode = |text: &str| percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned();
    let body = String::from_utf8_lossy(body);
    let fields = body.split('&').filter_map(|field| field.split_once('='));
    fields.map(|(name, value)| (decode(name), decode(value))).collect()
}

pub fn answer(keys: &mut Keys, claim: &Claim, action: &str, form: &Value) -> Answer {
    let caller = keys.identify(claim, "sts").map_err(Denial::by_sts);
    match (action, form["Version"].as_str()) {
        ("GetCallerIdentity", Some(VERSION)) => {
            let Identity { account, arn, user_id } = caller?.identity;
            Ok(json!({"Account": account, "Arn": arn, "UserId": user_id}))
        }
        ("AssumeRole", Some(VERSION)) => {
            caller?;
            if form["ExternalId"].as_str().is_some_and(|id| id != EXTERNAL_ID) {
                return Err(not_authorized(action));
            }
            assume_role(keys, action, form["RoleSessionName"].as_str().unwrap_or_default(), form)
        }
        ("AssumeRoleWithWebIdentity", Some(VERSION)) => {
            if form["WebIdentityToken"].as_str().is_none_or(str::is_empty) {
                return Err(Refusal::new("InvalidIdentityToken", "The web identity token is empty."));
            }
            assume_role(keys, action, form["RoleSessionName"].as_str().unwrap_or("web-identity"), form)
        }
        _ => {
            Err(Refusal::new("InvalidAction", format!("Could not find operation {action} for this version")))
        }
    }
}

fn assume_role(keys: &mut Keys, action: &str, session: &str, form: &Value) -> Answer {
    let invalid =
        |field| Refusal::new("ValidationError", format!("{field} failed to satisfy its constraint"));
    let is_allowed = |it: char| it.is_ascii_alphanumeric() || "_+=,.@-".contains(it);
    if !(2..=64).contains(&session.len()) || !session.chars().all(is_allowed) {
        return Err(invalid("RoleSessionName"));
    }
    let seconds = form["DurationSeconds"].as_str().map_or(Some(3600), |text| text.parse().ok());
    let seconds =
        seconds.filter(|it| (900..=43_200).contains(it)).ok_or_else(|| invalid("DurationSeconds"))?;
    if form["RoleArn"] != ROLE_ARN {
        return Err(not_authorized(action));
    }
    let arn = format!("arn:aws:sts::{ACCOUNT}:assumed-role/settle/{session}");
    let user_id = format!("SIMULATEDROLE:{session}");
    let user = json!({"Arn": arn, "AssumedRoleId": user_id});
    let expires = crate::host::date() + SignedDuration::from_secs(seconds);
    let (key, token) = keys.issue(Identity { account: ACCOUNT, arn, user_id }, expires);
    Ok(json!({
        "AssumedRoleUser": user,
        "Credentials": {
            "AccessKeyId": key,
            "SecretAccessKey": SECRET_KEY,
            "SessionToken": token,
            "Expiration": format!("{expires:.0}"),
        },
    }))
}

fn not_authorized(action: &str) -> Refusal {
    Refusal::forbidden("AccessDenied", format!("Not authorized to perform sts:{action}"))
}

pub fn document(action: &str, answer: &Answer, request_id: &str) -> String {
    let (root, content) = match answer {
        Ok(result) => (
            format!("{action}Response"),
            json!({format!("{action}Result"): result, "ResponseMetadata": {"RequestId": request_id}}),
        ),
        Err(Refusal { code, message, .. }) => (
            "ErrorResponse".to_owned(),
            json!({"Error": {"Type": "Sender", "Code": code, "Message": message}, "RequestId": request_id}),
        ),
    };
    format!(r#"<{root} xmlns="https://sts.amazonaws.com/doc/{VERSION}/">{}</{root}>"#, xml(&content))
}

fn xml(value: &Value) -> String {
    match value {
        Value::Object(members) => {
            members.iter().map(|(name, member)| format!("<{name}>{}</{name}>", xml(member))).collect()
        }
        Value::String(text) => text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"),
        other => other.to_string(),
    }
}
