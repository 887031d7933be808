//! One gate per ProviderConfig stands around every call to its cloud: where a call may go, how long it may take,
//! how fast they may follow each other, how many may be in flight, how large the answer may be, and what of it may be
//! repeated. It never sends anything twice.

mod address;
mod bound;
pub mod memory;
mod pace;
mod paging;
mod permit;
mod redaction;
mod reply;
pub mod reservation;
mod socket;
mod tls;
pub mod transport;
mod urgency;
pub mod url;
mod verifier;
pub mod weight;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use ::url::{Position, Url};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use parking_lot::Mutex;
use reqwest::{Method, RequestBuilder, StatusCode};
use secrecy::SecretString;
use sha2::{Digest, Sha256};
use tokio::time::Instant;

pub use address::HostPattern;
pub use pace::{Rate, SharedPaces, patiently};
pub use paging::Paging;
pub use permit::{Leadership, Permit};
pub use redaction::{LONGEST_TOKEN, without};
pub use reply::{Failure, Reply, cause_of, untrusted};
pub use tls::Tls;
pub use urgency::Urgency;

use crate::guard::{Problem, Reason};
use crate::metrics::METRICS;
use crate::unwatched;
use bound::{Access, Bound};
use memory::{BUFFERS, Claim, MIB, Memory, Share};
use pace::Pace;
use redaction::Redaction;
use reply::{chain, too_large, unreachable};
use reservation::Destinations;
use transport::{Broken, Transport};

const LONGEST_QUOTE: usize = 400;
/// No cloud has a longer id or name: 255 characters, of up to four bytes.
pub const LONGEST_NAME: usize = 1020;
/// The most that a connection buffers, which headers alone can fill.
const CONNECTION: usize = MIB / 2;
const REQUEST_ID_HEADERS: [&str; 4] =
    ["x-openstack-request-id", "x-compute-request-id", "x-amzn-requestid", "x-request-id"];

/// What the administrator has set for every account, and the config for its own.
#[derive(Clone)]
pub struct Rules {
    pub timeout: Duration,
    /// Empty allows every host.
    pub allowed_hosts: Vec<HostPattern>,
    /// This one is each config's own.
    pub rate: Rate,
    /// This one is that of the config's namespace.
    pub share: Arc<Share>,
    pub paces: Arc<SharedPaces>,
    pub transport: Arc<dyn Transport>,
}

impl Rules {
    pub fn new(timeout: Duration, allowed_hosts: Vec<HostPattern>) -> Self {
        Self {
            timeout,
            allowed_hosts,
            rate: Rate::USUAL,
            share: Arc::<Memory>::default().share_of("settle".to_owned()),
            paces: Arc::default(),
            transport: Arc::new(transport::Http::default()),
        }
    }
}

#[cfg(test)]
impl Gate {
    pub fn for_tests() -> Self {
        Self::new("test", &Rules::new(Duration::from_secs(600), Vec::new()), &Tls::default()).unwrap()
    }
}

pub struct Gate {
    /// The API group of its cloud.
    group: &'static str,
    http: reqwest::Client,
    rules: Rules,
    rate: Arc<Rate>,
    own_pace: Pace,
    shared_pace: OnceLock<Arc<Pace>>,
    endpoint: OnceLock<String>,
    /// Each one's URL, by its name.
    services: Mutex<BTreeMap<&'static str, String>>,
    destinations: Destinations,
    redaction: Mutex<Redaction>,
    _certificates: Claim,
}

impl Gate {
    pub fn new(group: &'static str, rules: &Rules, tls: &Tls<'_>) -> Result<Self, Problem> {
        Ok(Self {
            group,
            _certificates: rules.share.claim(tls.weight()?)?,
            http: rules.transport.client(tls)?,
            rules: rules.clone(),
            rate: Arc::new(rules.rate),
            own_pace: Pace::default(),
            shared_pace: OnceLock::new(),
            endpoint: OnceLock::new(),
            services: Mutex::default(),
            destinations: Destinations::default(),
            redaction: Mutex::default(),
        })
    }

    pub fn request(&self, method: Method, url: Url) -> RequestBuilder {
        self.http.request(method, url).header("Accept", "application/json")
    }

    /// From now on this gate shares one rate limit with every other that names the same account. With the endpoint
    /// in that name, nobody can slow an account by claiming its number.
    pub fn share_pace(&self, account: &str, endpoint: impl std::fmt::Debug) {
        // A short hash would let a tenant search for a URL of its own that has the same.
        self.endpoint.get_or_init(|| BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(format!("{endpoint:?}"))));
        self.shared_pace.get_or_init(|| {
            self.own_pace.forget_bounds();
            self.rules.paces.join(format!("{} {account} {endpoint:?}", self.group), &self.rate)
        });
    }

    /// The calls below `root` have a bound of their own. Any others share that of their host and port.
    pub fn name_service(&self, name: &'static str, root: &Url) {
        self.services.lock().insert(name, root.as_str().trim_end_matches('/').to_owned());
    }

    fn bound_of(&self, url: &Url) -> Arc<Bound> {
        let is_below = |root: &str| {
            url.as_str()
                .strip_prefix(root)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '?']))
        };
        let services = self.services.lock();
        let nearest = services.iter().filter(|(_, root)| is_below(root)).max_by_key(|(_, root)| root.len());
        let host = &url[Position::BeforeHost..Position::AfterPort];
        self.pace().bound(self.group, nearest.map_or("", |(name, _)| *name), host)
    }

    /// A hash of the endpoint that vouches for the account, once that is named.
    pub fn endpoint(&self) -> Option<&str> {
        self.endpoint.get().map(String::as_str)
    }

    /// For what a client keeps of a reply.
    pub fn share(&self) -> &Arc<Share> {
        &self.rules.share
    }

    /// The one that a 429 holds back.
    fn pace(&self) -> &Pace {
        self.shared_pace.get().map_or(&self.own_pace, |shared| shared)
    }

    /// For a cloud that says so in other ways than a 429.
    pub fn throttle(&self) -> Problem {
        self.throttle_for(None)
    }

    pub fn throttle_for(&self, retry_after: Option<&str>) -> Problem {
        METRICS.throttled(self.group);
        self.pace().throttle(retry_after)
    }

    /// For a write, before its record is saved (G1): waits for the rate limit, and for its [`reservation`].
    pub async fn take_turn(&self) -> Result<(), Problem> {
        self.keep_to_rate().await?;
        self.destinations.reserve().await?;
        self.pace().check_throttle()
    }

    /// It comes before the bound, or a config with a low rate would sit on the whole account's places.
    async fn keep_to_rate(&self) -> Result<(), Problem> {
        unwatched::note_read();
        let began = Instant::now();
        let turn = async {
            self.pace().check_throttle()?;
            self.own_pace.take_turn(*self.rate).await?;
            match self.pace().common_rate() {
                Some(rate) => self.pace().take_turn(rate).await,
                None => self.pace().check_throttle(),
            }
        };
        let turn = turn.await;
        METRICS.waited_for_turn(self.group, began.elapsed());
        turn
    }

    /// For calls that change no resource: reads and logins.
    pub async fn read(&self, request: RequestBuilder) -> Result<Reply, Failure> {
        self.keep_to_rate().await.map_err(Failure::NotSent)?;
        Box::pin(self.send(request, Access::Read)).await
    }

    pub async fn write(&self, permit: &Permit, request: RequestBuilder) -> Result<Reply, Failure> {
        self.pace().check_throttle().map_err(Failure::NotSent)?;
        permit.check().map_err(Failure::NotSent)?;
        Box::pin(self.send(request, Access::Write)).await
    }

    async fn send(&self, request: RequestBuilder, access: Access) -> Result<Reply, Failure> {
        let request = request.build().map_err(|error| {
            let cause = cause_of(&error);
            let message =
                format!("no request can be made ({cause}); check the config's endpoint and credentials");
            Failure::NotSent(Problem::new(Reason::Rejected, message))
        })?;
        address::check(request.url(), &self.rules.allowed_hosts).map_err(Failure::NotSent)?;
        let (bound, writes) = (self.bound_of(request.url()), access == Access::Write);
        let place = match reservation::place_at(&bound, access) {
            Some(reserved) => reserved,
            None if writes => Arc::new(bound.enter_at_once()),
            None => Arc::new(bound.wait(access).await.map_err(Failure::NotSent)?),
        };
        self.pace().check_throttle().map_err(Failure::NotSent)?;
        let (method, url, began) = (request.method().clone(), request.url().clone(), Instant::now());
        let buffers = Arc::new(self.share().claim(CONNECTION).map_err(Failure::NotSent)?);
        let flight = bound.begin(&request);
        let exchange = BUFFERS.scope(buffers.clone(), self.rules.transport.exchange(&self.http, request));
        let outcome = match tokio::time::timeout(self.rules.timeout, exchange).await {
            Ok(Ok(reply)) => {
                bound.answered(flight, &reply);
                Ok(reply)
            }
            Ok(Err(broken)) => Err(broken),
            Err(_) => {
                bound.timed_out(flight);
                Err(Broken::CutOff(bound.no_answer()))
            }
        };
        drop(place);
        let status = outcome.as_ref().ok().map(|reply| reply.status.as_u16());
        METRICS.cloud_called(self.group, writes, status, began.elapsed());
        // What is thrown away has taken time too.
        self.share().take_time(buffers.bytes() - CONNECTION).await;
        let reply = outcome.map_err(|broken| self.explain(&url, &broken))?;
        let (path, request_id) = (url.path(), self.request_id(&reply));
        // The id is what the cloud's support asks for. A read that finds nothing is an everyday answer.
        if reply.status.is_server_error() || (writes && !reply.status.is_success()) {
            tracing::warn!(%method, path, status, request_id, "cloud call failed");
        } else {
            tracing::debug!(%method, path, status, request_id, "cloud call");
        }
        if reply.status == StatusCode::TOO_MANY_REQUESTS {
            return Err(Failure::NotSent(self.throttle_for(reply.header("retry-after"))));
        }
        self.make_room_for(&url, &reply).await.map_err(Failure::MaybeSent)?;
        Ok(reply)
    }

    /// After this, the reply may be parsed in any way.
    async fn make_room_for(&self, url: &Url, reply: &Reply) -> Result<(), Problem> {
        let (share, headers) = (self.share(), reply.headers.values().map(|value| value.len()));
        let (weight, most) = (weight::of_json(&reply.body) + headers.sum::<usize>(), share.heaviest_reply());
        if weight > most {
            return Err(too_large(url, &format!("would take more than {} MiB of memory", most / MIB)));
        }
        share.hold(weight)?;
        share.take_time(weight).await;
        Ok(())
    }

    /// The cloud's own name for the call.
    pub fn request_id(&self, reply: &Reply) -> Option<String> {
        REQUEST_ID_HEADERS.into_iter().find_map(|name| reply.header(name)).map(|id| self.quote(id))
    }

    fn explain(&self, url: &Url, broken: &Broken) -> Failure {
        let error = match broken {
            Broken::Connection(error) | Broken::Exchange(error) => error,
            Broken::CutOff(problem) => return Failure::MaybeSent(problem.clone()),
        };
        let (host, cause) = (url.authority(), self.quote(&cause_of(&**error)));
        if matches!(broken, Broken::Exchange(_)) {
            let message =
                format!("{host}: {cause}; if that lasts, check the service, and any proxy before it");
            return Failure::MaybeSent(Problem::new(Reason::CloudUnavailable, message));
        }
        Failure::NotSent(if chain(&**error).any(|link| link.is::<address::LinkLocal>()) {
            address::link_local(host)
        } else if cause.contains("invalid peer certificate") {
            untrusted(host, &cause)
        } else {
            unreachable(host, &cause)
        })
    }

    /// Keeps `secret` out of everything that is quoted from now on.
    pub fn conceal(&self, secret: SecretString) {
        self.redaction.lock().add_credential(secret);
    }

    /// The same for one that a login has granted, and that another will replace.
    pub fn conceal_token(&self, token: SecretString) {
        self.redaction.lock().add_token(token);
    }

    pub fn parse<'r, T: serde::Deserialize<'r>>(
        &self,
        service: &str,
        reply: &'r Reply,
    ) -> Result<T, Problem> {
        serde_json::from_slice(&reply.body).map_err(|error| self.unreadable(service, &error))
    }

    pub fn unreadable(&self, service: &str, error: &serde_json::Error) -> Problem {
        let cause = self.quote(&error.to_string());
        let message =
            format!("{service}'s reply cannot be read: {cause}; check the endpoint, and any proxy before it");
        Problem::new(Reason::CloudUnavailable, message)
    }

    /// Makes the cloud's words fit for a status or a log: one short line, with no secret in it.
    pub fn quote(&self, text: &str) -> String {
        let text = self.redaction.lock().apply(text);
        let words = text.split(|letter: char| letter.is_whitespace() || letter.is_control());
        let line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
        match line.char_indices().nth(LONGEST_QUOTE) {
            Some((cut, _)) => format!("{}…", &line[..cut]),
            None => line,
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::StreamExt;

    use super::*;

    #[test]
    fn a_quote_is_one_short_line_without_secrets() {
        let gate = Gate::for_tests();
        gate.conceal("hunter2".into());
        (0..10).for_each(|number| gate.conceal_token(format!("token-{number}").into()));
        assert_eq!(
            gate.quote("bad\n\tpassword hunter2 \u{1b}[0m token-9"),
            "bad password [secret] [0m [secret]"
        );
        gate.conceal(r#"a"b\c"#.into());
        assert_eq!(gate.quote(r#"in {"password": "a\"b\\c"}"#), r#"in {"password": "[secret]"}"#);
        assert_eq!(gate.quote(&"é".repeat(1000)).chars().count(), LONGEST_QUOTE + 1);
    }

    #[tokio::test]
    async fn a_reply_that_never_ends_is_cut_off() {
        let endless = async || {
            let chunk = axum::body::Bytes::from(vec![b' '; 1 << 20]);
            axum::body::Body::from_stream(futures::stream::repeat(chunk).map(Ok::<_, std::io::Error>))
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap()).parse().unwrap();
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(endless)).into_future());
        let gate = Gate::for_tests();
        let problem = Problem::from(gate.read(gate.request(Method::GET, url)).await.err().unwrap());
        assert!(problem.message.contains("larger than 32 MiB"), "{problem:?}");
        assert_eq!(gate.share().used(), 0);
    }

    #[tokio::test]
    async fn replies_that_stop_halfway_hold_no_more_than_the_share() {
        let halfway = async || {
            let chunk = futures::stream::iter([Ok::<_, std::io::Error>(vec![b' '; 3 * MIB])]);
            axum::body::Body::from_stream(chunk.chain(futures::stream::pending()))
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url: Url = format!("http://{}/", listener.local_addr().unwrap()).parse().unwrap();
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(halfway)).into_future());
        let share = Arc::new(Memory::new(16 * MIB)).share_of("the namespace shop".to_owned());
        let rules = Rules { share, ..Rules::new(Duration::from_secs(3600), Vec::new()) };
        let gates = [(); 3].map(|()| Gate::new("test", &rules, &Tls::default()).unwrap());
        let calls = gates.iter().map(|gate| Box::pin(gate.read(gate.request(Method::GET, url.clone()))));
        let problem = Problem::from(futures::future::select_all(calls).await.0.err().unwrap());
        assert!(problem.message.starts_with("the namespace shop has used up its share"), "{problem:?}");
    }

    #[test]
    fn secrets_of_one_letter_do_not_blow_a_quote_up() {
        let mut redaction = Redaction::default();
        "[secret]".chars().for_each(|letter| redaction.add_token(letter.to_string().into()));
        assert!(redaction.apply(&"e".repeat(MIB)).len() < MIB / 8);
    }

    #[tokio::test]
    async fn a_write_past_its_send_by_time_never_leaves() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap()).parse().unwrap();
        let gate = Gate::for_tests();
        let expired = Permit::until(jiff::Timestamp::UNIX_EPOCH, &Arc::default());
        let outcome = gate.write(&expired, gate.request(Method::POST, url)).await;
        assert!(matches!(outcome, Err(Failure::NotSent(_))));
        assert_eq!(listener.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
    }
}
