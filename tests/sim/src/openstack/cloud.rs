//! The whole cloud's state, and the way from a request to its service.

use tokio::time::Instant;

use axum::body::Bytes;
use axum::http;
use jiff::Timestamp;

use super::Settings;
use super::cinder::Cinder;
use super::glance::Glance;
use super::keystone::Keystone;
use super::neutron::Neutron;
use super::nova::{self, Nova};
use super::wire::{Refusal, Reply, Request};

pub struct Cloud {
    pub settings: Settings,
    pub origin: String,
    pub keystone: Keystone,
    pub nova: Nova,
    pub neutron: Neutron,
    pub glance: Glance,
    pub cinder: Cinder,
    /// Time is counted from here, so that a step of the system clock disturbs no running job.
    started: (Timestamp, Instant),
}

impl Cloud {
    pub fn new(settings: Settings, origin: String) -> Self {
        let now = crate::host::date();
        Self {
            settings,
            origin,
            keystone: Keystone::seeded(),
            nova: Nova::seeded(),
            neutron: Neutron::seeded(now),
            glance: Glance::seeded(now),
            cinder: Cinder::default(),
            started: (now, Instant::now()),
        }
    }

    pub fn answer(&mut self, request: http::Request<Bytes>) -> Reply {
        let now = self.started.0 + self.started.1.elapsed();
        nova::catch_up(self, now);
        let mut request = Request::parse(request, &self.origin, now);
        request.user = self.keystone.token_holder(&request);
        let segments = request.segments();
        let path: Vec<&str> = segments.iter().map(String::as_str).collect();
        // The services' real paths do not overlap, so they share a port without prefixes.
        let reply = match path.as_slice() {
            ["v2.1", path @ ..] => nova::answer(self, &mut request, path),
            ["v2.0", path @ ..] => self.neutron.route(&request, path).unwrap_or_else(Refusal::neutron),
            ["v2", path @ ..] => self.glance.route(&request, path).unwrap_or_else(Refusal::glance),
            ["v3", path @ ..] if matches!(path, ["volumes" | "types", ..]) => {
                self.cinder.route(&request, path).unwrap_or_else(Refusal::nova)
            }
            path => {
                self.keystone.route(&request, path, self.settings.token_ttl).unwrap_or_else(Refusal::keystone)
            }
        };
        reply.header("x-openstack-request-id", request.id)
    }
}
