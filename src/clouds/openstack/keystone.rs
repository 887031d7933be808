//! One token per account: shared, renewed early, and never asked for in a tight loop.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use reqwest::{Method, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde::de::IgnoredAny;
use tokio::time::Instant;
use url::Url;

use super::credentials::{Credentials, Identity, Named, Scope};
use super::endpoints::{CatalogEntry, Endpoints};
use super::reply;
use super::service::KEYSTONE;
use super::single_sign_on;
use crate::gate::memory::Claim;
use crate::gate::{Gate, LONGEST_NAME, LONGEST_TOKEN, Reply};
use crate::kind::prelude::*;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// For a token that does not say when it was issued, or lives implausibly long.
const USUAL_LIFETIME: Duration = Duration::from_secs(3600);

pub struct Session {
    pub token: SecretString,
    /// Empty with domain or system scope.
    pub project_id: String,
    /// Set with domain scope.
    pub domain_id: Option<String>,
    /// The scope, in the words that begin the account's name. They are stored, so they must never change.
    pub scope: String,
    pub user_id: Option<String>,
    /// The ids of its roles admin and manager, as far as it has them.
    pub administers_with: Vec<String>,
    /// It is an application credential's, and may neither create nor delete one.
    pub is_restricted: bool,
    pub endpoints: Endpoints,
    /// At half its life, so that the services can go on using it for the work that a call sets off.
    renew_at: Instant,
    expires_at: Instant,
    _memory: Claim,
}

impl Session {
    pub fn require_project(&self) -> Result<()> {
        if !self.project_id.is_empty() {
            return Ok(());
        }
        let message = format!(
            "this lives in a project, and the credentials are for {}; name a config with a project in \
             spec.providerConfigRef",
            self.scope
        );
        Err(Problem::new(Reason::Forbidden, message))
    }
}

pub struct Keystone {
    pub credentials: Credentials,
    /// The Secret's name, for messages.
    source: String,
    origin: String,
    state: Mutex<State>,
    logging_in: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct State {
    session: Option<Arc<Session>>,
    user_id: Option<String>,
    failure: Option<Problem>,
    after_failure: Pause,
    after_rejection: Pause,
}

impl State {
    /// Renewing early is only a precaution, so the old token serves while Keystone is slow or away.
    fn unexpired(&self) -> Option<Arc<Session>> {
        self.session.clone().filter(|session| Instant::now() < session.expires_at)
    }

    /// `None` if it is time for a login.
    fn answer(&self) -> Option<Result<Arc<Session>>> {
        if let Some(session) = self.session.as_ref().filter(|session| Instant::now() < session.renew_at) {
            return Some(Ok(session.clone()));
        }
        let problem = self.failure.clone().filter(|_| !self.after_failure.is_over())?;
        Some(self.unexpired().ok_or(problem))
    }
}

/// A wait that doubles while its cause keeps coming back.
#[derive(Default)]
struct Pause(Option<(Instant, Duration)>);

impl Pause {
    fn is_over(&self) -> bool {
        self.0.is_none_or(|(began, length)| began.elapsed() >= length)
    }

    fn begin(&mut self) {
        let recent = self.0.filter(|(began, _)| began.elapsed() < LONGEST_PAUSE * 3);
        self.0 =
            Some((Instant::now(), recent.map_or(FIRST_PAUSE, |(_, length)| (length * 2).min(LONGEST_PAUSE))));
    }
}

impl Keystone {
    pub fn new(credentials: Credentials, source: String) -> Self {
        let origin = tokens_url(&credentials.auth_url)[url::Position::BeforeHost..].to_owned();
        Self { credentials, source, origin, state: Mutex::default(), logging_in: Default::default() }
    }

    /// Who vouches for the project. The path counts, since one host may lead to several owners' servers.
    pub fn origin(&self) -> &str {
        &self.origin
    }

    /// From the last login.
    pub fn user_id(&self) -> Option<String> {
        self.state.lock().user_id.clone()
    }

    pub async fn session(&self, gate: &Gate) -> Result<Arc<Session>> {
        if let Some(answer) = self.state.lock().answer() {
            return answer;
        }
        let old = self.state.lock().unexpired();
        let _turn = match (self.logging_in.try_lock(), old) {
            (Ok(turn), _) => turn,
            (Err(_), Some(old)) => return Ok(old),
            (Err(_), None) => self.logging_in.lock().await,
        };
        if let Some(answer) = self.state.lock().answer() {
            return answer;
        }
        let outcome = Box::pin(self.log_in(gate)).await;
        let mut state = self.state.lock();
        match outcome {
            Ok(session) => {
                (state.failure, state.after_failure) = Default::default();
                state.user_id.clone_from(&session.user_id);
                Ok(state.session.insert(Arc::new(session)).clone())
            }
            Err(problem) => {
                state.after_failure.begin();
                state.failure = Some(problem.clone());
                state.unexpired().ok_or(problem)
            }
        }
    }

    /// A service answered 401 to `rejected`. Gives another session, unless one was tried too recently.
    pub async fn replace(&self, gate: &Gate, rejected: &Arc<Session>) -> Result<Option<Arc<Session>>> {
        {
            let mut state = self.state.lock();
            if state.session.as_ref().is_some_and(|current| Arc::ptr_eq(current, rejected)) {
                if !state.after_rejection.is_over() {
                    return Ok(None);
                }
                state.after_rejection.begin();
                state.session = None;
            }
        }
        self.session(gate).await.map(Some)
    }

    /// A token of another user's in a project. `None` if Keystone refuses that.
    pub async fn token_of(
        &self,
        gate: &Gate,
        (user, password): (&str, SecretString),
        project: &str,
    ) -> Result<Option<SecretString>> {
        gate.conceal_token(password.clone());
        let identity = Identity::Password { user: Named::Id { id: user.to_owned() }, password };
        let body = identity.login_body(Some(&Scope::Project(Named::Id { id: project.to_owned() })));
        match self.ask_for_token(gate, &body).await {
            Err(problem) if problem.reason == Reason::CredentialsRejected => Ok(None),
            outcome => outcome.map(|(token, _)| Some(token)),
        }
    }

    async fn ask_for_token(&self, gate: &Gate, body: &Value) -> Result<(SecretString, Reply)> {
        let url = tokens_url(&self.credentials.auth_url);
        let reply = gate.read(gate.request(Method::POST, url.clone()).json(body)).await?;
        Ok((token_in(gate, &reply).ok_or_else(|| self.refusal(gate, &url, &reply))?, reply))
    }

    async fn log_in(&self, gate: &Gate) -> Result<Session> {
        let (Credentials { auth_url, identity, scope, .. }, began) = (&self.credentials, Instant::now());
        gate.name_service(KEYSTONE.name, &below(auth_url, &[]));
        let body = match identity {
            Identity::SingleSignOn(settings) => {
                let token = single_sign_on::unscoped_token(gate, auth_url, settings, &self.source).await?;
                Identity::Token { token }.login_body(scope.as_ref())
            }
            own => own.login_body(scope.as_ref()),
        };
        let (token, reply) = self.ask_for_token(gate, &body).await?;
        // The catalog's URLs are kept, and so are the last few tokens.
        let memory = gate.share().claim(reply.body.len() + 8 * token.expose_secret().len())?;
        let Token {
            project,
            domain,
            system,
            user,
            roles,
            application_credential,
            catalog,
            issued_at,
            expires_at,
        } = gate.parse::<TokenReply>(KEYSTONE.name, &reply)?.token;
        let invalid =
            |cause: String| Problem::new(Reason::InvalidCredentials, format!("{}: {cause}", self.source));
        // Every cloud has a system and a default domain. Keystone's own entry in the catalog tells whose they are.
        let own_entry = catalog.iter().find(|it| it.kind.as_deref() == Some(KEYSTONE.types[0]));
        let cloud = own_entry.and_then(|it| it.id.as_deref()).or(auth_url.host_str()).unwrap_or_default();
        let scope = match (&project, &domain, system) {
            (Some(project), ..) => format!("project {}", project.id),
            (None, Some(domain), _) => format!("domain {} of Keystone {cloud}", domain.id),
            (None, None, Some(_)) => format!("the system of Keystone {cloud}"),
            _ => return Err(invalid("the login names no project; add project_name or project_id".into())),
        };
        let endpoints =
            Endpoints::choose(&catalog, &self.credentials).map_err(|it| invalid(gate.quote(&it)))?;
        // These two name the account in every status.
        if scope.len().max(endpoints.region.len()) > LONGEST_NAME {
            return Err(invalid(
                "the project's id or the region is too long to be Keystone's; check auth_url".into(),
            ));
        }
        endpoints.urls().for_each(|(service, url)| gate.name_service(service, url));
        // Both times come from Keystone's clock, so ours may be off by any amount.
        let lifetime =
            issued_at.zip(expires_at).and_then(|(from, to)| Duration::try_from(to.duration_since(from)).ok());
        let lifetime = lifetime.unwrap_or(USUAL_LIFETIME).clamp(FIRST_PAUSE * 2, USUAL_LIFETIME * 24);
        Ok(Session {
            token,
            project_id: project.map(|it| it.id).unwrap_or_default(),
            domain_id: domain.map(|it| it.id),
            scope,
            user_id: user.map(|user| user.id),
            administers_with: roles
                .iter()
                .filter(|it| it["name"] == "admin" || it["name"] == "manager")
                .filter_map(|it| it["id"].as_str().map(str::to_owned))
                .collect(),
            is_restricted: application_credential.is_some_and(|it| it["restricted"] != false),
            endpoints,
            renew_at: began + lifetime / 2,
            expires_at: began + lifetime,
            _memory: memory,
        })
    }

    fn refusal(&self, gate: &Gate, url: &Url, reply: &Reply) -> Problem {
        let (said, source) = (reply::describe(gate, &KEYSTONE, reply, None), &self.source);
        match reply.status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                let message = format!(
                    "{said}; check the user name, password, domain and project, or the application credential, in {source}"
                );
                Problem::new(Reason::CredentialsRejected, message)
            }
            StatusCode::NOT_FOUND
                if matches!(self.credentials.identity, Identity::ApplicationCredential { .. })
                    && reply::denies(&KEYSTONE, reply, "Application Credential") =>
            {
                let message = format!(
                    "{said}. It has been deleted, perhaps along with its user; put a new one into {source}"
                );
                Problem::new(Reason::CredentialsRejected, message)
            }
            StatusCode::NOT_FOUND if reply::denies(&KEYSTONE, reply, "Could not find project") => {
                let message =
                    format!("{said}. It has been deleted; put credentials for another into {source}");
                Problem::new(Reason::CredentialsRejected, message)
            }
            status if status.is_server_error() || status == StatusCode::REQUEST_TIMEOUT => {
                unavailable(format!("{said}; if that lasts, check Keystone, and auth_url in {source}"))
            }
            _ => Problem::new(
                Reason::InvalidCredentials,
                format!("{url} gave no token ({said}); check auth_url in {source}"),
            ),
        }
    }
}

#[derive(Deserialize)]
struct TokenReply {
    token: Token,
}

#[derive(Deserialize)]
struct Token {
    project: Option<Identified>,
    domain: Option<Identified>,
    system: Option<IgnoredAny>,
    user: Option<Identified>,
    #[serde(default)]
    roles: Vec<Value>,
    application_credential: Option<Value>,
    #[serde(default)]
    catalog: Vec<CatalogEntry>,
    issued_at: Option<Timestamp>,
    expires_at: Option<Timestamp>,
}

#[derive(Deserialize)]
struct Identified {
    id: String,
}

/// It is kept out of all that is quoted from here on.
pub fn token_in(gate: &Gate, reply: &Reply) -> Option<SecretString> {
    let token =
        reply.header("x-subject-token").filter(|it| reply.status.is_success() && it.len() <= LONGEST_TOKEN);
    token.map(SecretString::from).inspect(|it| gate.conceal_token(it.clone()))
}

fn tokens_url(auth_url: &Url) -> Url {
    below(auth_url, &["auth", "tokens"])
}

pub fn below(auth_url: &Url, path: &[&str]) -> Url {
    let mut url = auth_url.clone();
    let root = auth_url.path().trim_end_matches('/');
    url.set_path(&format!("{}/v3", root.strip_suffix("/v3").unwrap_or(root)));
    url.path_segments_mut().into_iter().for_each(|mut segments| _ = segments.extend(path));
    url
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_in_auth_url_is_optional() {
        for version in ["", "/v3", "/v3/"] {
            let given = format!("https://cloud.example/identity{version}").parse().unwrap();
            assert_eq!(tokens_url(&given).as_str(), "https://cloud.example/identity/v3/auth/tokens");
        }
    }
}
