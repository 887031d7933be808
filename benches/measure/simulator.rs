//! The simulated OpenStack, with a log of the calls that reach it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::Request;
use axum::serve::ListenerExt;
use parking_lot::Mutex;
use settle_sim::openstack::Settings;

#[derive(Clone, Copy)]
pub struct Call {
    pub arrived: Instant,
    pub writes: bool,
    /// It asks for a page of the project's servers or ports.
    pub lists: bool,
}

pub struct Simulator {
    pub clouds_yaml: String,
    calls: Arc<Mutex<Vec<Call>>>,
}

impl Simulator {
    pub async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        // Long enough that every server is seen while it is being built.
        let settings = Settings { step_delay: Duration::from_secs(2), ..Settings::default() };
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let cloud = Arc::new(settle_sim::openstack::Simulator::without_a_port(settings, origin));
        let simulator = Self { clouds_yaml: cloud.clouds_yaml(), calls: Arc::default() };
        let calls = simulator.calls.clone();
        let answer = async move |request: Request| {
            let (head, body) = request.into_parts();
            let (path, query) = (head.uri.path(), head.uri.query().unwrap_or_default());
            calls.lock().push(Call {
                arrived: Instant::now(),
                writes: head.method != "GET" && !path.ends_with("/tokens"),
                lists: path.ends_with("/servers/detail")
                    || (path.ends_with("/ports") && !query.contains("device_id=")),
            });
            let body = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
            cloud.answer(Request::from_parts(head, body)).await
        };
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        simulator
    }

    pub fn calls_since(&self, time: Instant) -> Vec<Call> {
        let calls = self.calls.lock();
        calls[calls.partition_point(|call| call.arrived < time)..].to_vec()
    }
}
