//! The options of a login by OpenID Connect, under the official client's names.

use secrecy::SecretString;
use url::Url;

use super::connection::web_url;
use super::settings::Settings;

#[derive(Clone, Debug)]
pub struct SingleSignOn {
    /// What Keystone calls the provider.
    pub identity_provider: String,
    pub protocol: String,
    pub grant: Grant,
}

#[derive(Clone, Debug)]
pub enum Grant {
    AccessToken(SecretString),
    Client(Box<Client>),
}

#[derive(Clone, Debug)]
pub struct Client {
    pub id: String,
    pub secret: SecretString,
    pub endpoint: TokenEndpoint,
    pub scope: String,
    /// The member of the provider's reply that Keystone is to get.
    pub token_type: String,
}

#[derive(Clone, Debug)]
pub enum TokenEndpoint {
    Given(Url),
    /// The document at this URL names it.
    Discovered(Url),
}

impl SingleSignOn {
    pub(super) fn of_access_token(settings: &Settings) -> Result<Self, String> {
        Self::new(settings, Grant::AccessToken(settings.require(&["access_token"])?.trim().into()))
    }

    pub(super) fn of_client(settings: &Settings) -> Result<Self, String> {
        let url = |key| web_url(settings.require(&[key])?).map_err(|problem| format!("{key} {problem}"));
        let client = Client {
            id: settings.require(&["client_id"])?.to_owned(),
            secret: settings.require(&["client_secret"])?.into(),
            endpoint: match settings.has(&["access_token_endpoint"]) {
                true => TokenEndpoint::Given(url("access_token_endpoint")?),
                false => TokenEndpoint::Discovered(url("discovery_endpoint")?),
            },
            scope: settings.get(&["openid_scope"])?.unwrap_or("openid profile").to_owned(),
            token_type: settings.get(&["access_token_type"])?.unwrap_or("access_token").to_owned(),
        };
        Self::new(settings, Grant::Client(Box::new(client)))
    }

    fn new(settings: &Settings, grant: Grant) -> Result<Self, String> {
        let required = |key| settings.require(&[key]).map(|it| it.trim().to_owned());
        Ok(Self { identity_provider: required("identity_provider")?, protocol: required("protocol")?, grant })
    }

    pub(super) fn secret(&self) -> &SecretString {
        match &self.grant {
            Grant::AccessToken(token) => token,
            Grant::Client(client) => &client.secret,
        }
    }
}
