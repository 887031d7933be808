//! A login by OpenID Connect: a provider's access token is traded for one of Keystone's, which has no scope yet.

use reqwest::Method;
use secrecy::{ExposeSecret, SecretString};
use url::{Url, form_urlencoded};

use super::credentials::{Client, Grant, SingleSignOn, TokenEndpoint, web_url};
use super::keystone::{below, token_in};
use super::reply::describe;
use super::service::KEYSTONE;
use crate::gate::{Gate, LONGEST_TOKEN, Reply};
use crate::kind::prelude::*;

const PROVIDER: &str = "the identity provider";

/// `source` names the Secret.
pub async fn unscoped_token(
    gate: &Gate,
    auth_url: &Url,
    SingleSignOn { identity_provider, protocol, grant }: &SingleSignOn,
    source: &str,
) -> Result<SecretString> {
    let (access_token, first_suspect) = match grant {
        Grant::AccessToken(token) => (token.clone(), "whether access_token has expired, and "),
        Grant::Client(client) => (access_token(gate, client, source).await?, ""),
    };
    let url = below(
        auth_url,
        &["OS-FEDERATION", "identity_providers", identity_provider, "protocols", protocol, "auth"],
    );
    let reply = gate.read(gate.request(Method::POST, url).bearer_auth(access_token.expose_secret())).await?;
    token_in(gate, &reply).ok_or_else(|| {
        let said = describe(gate, &KEYSTONE, &reply, None);
        refusal(
            &reply,
            format!(
                "{said}, to the access token; check {first_suspect}identity_provider and protocol in {source}"
            ),
        )
    })
}

async fn access_token(gate: &Gate, client: &Client, source: &str) -> Result<SecretString> {
    let url = match &client.endpoint {
        TokenEndpoint::Given(url) => url.clone(),
        TokenEndpoint::Discovered(url) => discover(gate, url, source).await?,
    };
    let form = form_urlencoded::Serializer::new(String::new())
        .extend_pairs([("grant_type", "client_credentials"), ("scope", &client.scope)])
        .finish();
    let request = gate
        .request(Method::POST, url)
        .basic_auth(&client.id, Some(client.secret.expose_secret()))
        .header("Content-Type", "application/x-www-form-urlencoded");
    let reply = gate.read(request.body(form)).await?;
    let body: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
    match body[&client.token_type].as_str() {
        Some(token) if reply.status.is_success() && token.len() <= LONGEST_TOKEN => {
            gate.conceal_token(token.into());
            Ok(token.into())
        }
        _ => {
            let code = body["error"].as_str().map(|it| format!(" ({})", gate.quote(it))).unwrap_or_default();
            let message = format!(
                "{PROVIDER} answered {}{code}, with no token; check client_id, client_secret and openid_scope in {source}",
                reply.status
            );
            Err(refusal(&reply, message))
        }
    }
}

async fn discover(gate: &Gate, url: &Url, source: &str) -> Result<Url> {
    let reply = gate.read(gate.request(Method::GET, url.clone())).await?;
    let document: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
    let endpoint = document["token_endpoint"].as_str().and_then(|it| web_url(it).ok());
    // The client's secret goes there.
    endpoint.filter(|it| it.scheme() == "https" || url.scheme() == "http").ok_or_else(|| {
        let message = format!(
            "{PROVIDER} answered {}, and named no token_endpoint that is as safe as itself; check discovery_endpoint in {source}",
            reply.status
        );
        refusal(&reply, message)
    })
}

fn refusal(reply: &Reply, message: String) -> Problem {
    if reply.status.is_server_error() {
        unavailable(message)
    } else {
        Problem::new(Reason::CredentialsRejected, message)
    }
}
