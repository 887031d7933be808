//! A client that keeps sending requests to a balancer, and counts those that get no good answer.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::task::JoinSet;

/// More than a test has servers, so that each server is in the middle of a request at any time.
const CONNECTIONS: usize = 8;
const PAUSE: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub sent: usize,
    pub failed: usize,
}

pub struct Client {
    tally: Arc<Mutex<Tally>>,
    _connections: JoinSet<()>,
}

impl Client {
    pub fn start(url: &str) -> reqwest::Result<Self> {
        let http = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .timeout(Duration::from_secs(60))
            .build()?;
        let tally = Arc::<Mutex<Tally>>::default();
        let connection = |_| {
            let (http, url, tally) = (http.clone(), url.to_owned(), tally.clone());
            async move {
                loop {
                    let is_answered = http.get(&url).send().await.is_ok_and(|it| it.status().is_success());
                    {
                        let mut tally = tally.lock();
                        tally.sent += 1;
                        tally.failed += usize::from(!is_answered);
                    }
                    tokio::time::sleep(PAUSE).await;
                }
            }
        };
        let connections = (0..CONNECTIONS).map(connection).collect();
        Ok(Self { tally, _connections: connections })
    }

    /// Since the start, or since this was last asked.
    pub fn take_tally(&self) -> Tally {
        std::mem::take(&mut self.tally.lock())
    }
}
