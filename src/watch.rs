//! A watch of the API server, which pauses ever longer while it fails.

use std::fmt::Debug;

use futures::{Stream, StreamExt, stream};
use kube::runtime::utils::Backoff;
use kube::runtime::watcher::{self, DefaultBackoff, Event, watcher};
use kube::{Api, Resource};
use serde::de::DeserializeOwned;

/// Never ends. A pause takes a minute at most.
///
/// kube's own `default_backoff` takes the `Init` before each list for a success, so it repeats a list that keeps
/// failing every second.
pub fn with_backoff<T>(api: Api<T>) -> impl Stream<Item = watcher::Result<Event<T>>>
where
    T: Resource + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let start = (watcher(api, watcher::Config::default()).boxed(), DefaultBackoff::default(), None);
    stream::unfold(start, |(mut events, mut backoff, pause)| async move {
        if let Some(pause) = pause {
            tokio::time::sleep(pause).await;
        }
        let event = events.next().await?;
        if matches!(event, Ok(Event::InitDone | Event::Apply(_) | Event::Delete(_))) {
            backoff.reset();
        }
        let pause = if event.is_err() { backoff.next() } else { None };
        Some((event, (events, backoff, pause)))
    })
}

#[cfg(test)]
mod tests {
    use std::pin::pin;
    use std::time::Duration;

    use axum::http::{Request, Response};
    use k8s_openapi::api::core::v1::Secret;
    use kube::Client;
    use kube::client::Body;
    use serde_json::json;
    use tokio::time::Instant;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_list_that_keeps_failing_is_tried_ever_more_rarely_until_one_succeeds() {
        let mut calls = 0;
        let api_server = tower::service_fn(move |_: Request<Body>| {
            calls += 1;
            let (code, body) = match calls {
                11 => (200, json!({"metadata": {"resourceVersion": "1"}, "items": []})),
                _ => (403, json!({"status": "Failure", "reason": "Forbidden", "code": 403})),
            };
            std::future::ready(
                Response::builder().status(code).body(Body::from(body.to_string().into_bytes())),
            )
        });
        let events = with_backoff(Api::<Secret>::default_namespaced(Client::new(api_server, "ns")));
        let failures = pin!(events.filter_map(async |event| event.is_err().then(Instant::now)));
        let failures: Vec<Instant> = failures.take(12).collect().await;
        let pauses = Vec::from_iter(failures.windows(2).map(|pair| pair[1] - pair[0]));
        let longest = Duration::from_secs(30)..=Duration::from_secs(61);
        assert!(pauses[6..10].iter().all(|it| longest.contains(it)), "{pauses:?}");
        assert!(pauses[0].max(pauses[10]) < Duration::from_secs(2), "{pauses:?}");
    }
}
