//! The contract of a cloud's client.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::problems::invalid_spec;
use super::{HasKinds, SecretData};
use crate::api::Capabilities;
use crate::gate::{Gate, Rate, Rules};
use crate::guard::{Problem, Reason, UNNAMED_ACCOUNT};

/// A client for one account of one cloud. It is shared by all objects of a ProviderConfig.
pub trait Cloud: HasKinds + Send + Sync + 'static {
    /// The API group of its kinds.
    const GROUP: &'static str;

    /// Whether a ClusterProviderConfig may use the identity of settle's own Pod in place of a Secret.
    const HAS_INJECTED_IDENTITY: bool = false;

    /// For a config that sets no rateLimit.
    const RATE: Rate = Rate::USUAL;

    /// What its ProviderConfig has beside the credentials.
    type Settings: DeserializeOwned + JsonSchema + Send;

    /// Makes no call. Services that share a host are told apart with [`Gate::name_service`].
    fn new(access: Access<'_, Self::Settings>) -> Result<Self, Problem>;

    /// Logs in if need be, and names the account and region. The text is stored, so it must never change.
    /// This is also the time to [`Gate::share_pace`].
    fn account(&self) -> impl Future<Output = Result<String, Problem>> + Send;

    /// What the account offers. `None` leaves it at what the config's status says.
    fn capabilities(&self, _earlier: &Capabilities) -> impl Future<Output = Option<Capabilities>> + Send {
        async { None }
    }

    fn gate(&self) -> &Gate;
}

/// What a ProviderConfig provides.
pub struct Access<'a, S> {
    pub settings: S,
    /// The whole Secret, and its key that holds the credentials. `None` stands for the Pod's identity.
    pub secret: Option<(&'a SecretData, &'a str)>,
    pub ca: Option<&'a [u8]>,
    pub rules: &'a Rules,
}

impl<'a, S> Access<'a, S> {
    pub fn require_secret(&self) -> Result<(&'a SecretData, &'a str), Problem> {
        self.secret.ok_or_else(|| invalid_spec("the config needs spec.credentials.secretRef"))
    }

    /// Reads the credentials as text, and says where they are if `parse` finds fault with them.
    pub fn parse<T>(&self, parse: impl FnOnce(&str) -> Result<T, String>) -> Result<T, Problem> {
        let (secret, key) = self.require_secret()?;
        crate::text::credentials(secret.require(key)?)
            .and_then(|text| parse(&text))
            .map_err(|cause| Problem::new(Reason::InvalidCredentials, format!("{}: {cause}", self.origin())))
    }

    /// Where the credentials are, for messages.
    pub fn origin(&self) -> String {
        self.secret.map_or_else(
            || "the Pod's identity".to_owned(),
            |(secret, key)| format!("{}, key {key}", secret.key),
        )
    }
}

/// A proxy's passing 404 looks like a cloud that cannot name accounts, so that takes two answers.
pub async fn name_account<F>(ask: impl Fn() -> F) -> Result<String, Problem>
where
    F: Future<Output = Result<String, Problem>>,
{
    match ask().await? {
        name if name.starts_with(UNNAMED_ACCOUNT) => ask().await,
        name => Ok(name),
    }
}
