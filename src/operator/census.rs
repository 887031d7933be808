//! Counts the cached objects for a scrape. Nothing is kept between scrapes, so no gauge can go stale.

use std::collections::HashMap;

use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use crate::api::{Object, Standing};
use crate::fleet::Stores;
use crate::metrics::{Labels, of_kind};

const STATES: [&str; 5] = ["unseen", "ready", "reconciling", "stalled", "deleting"];

fn state(object: &Object) -> &'static str {
    match object.standing {
        Standing { hold: Some(reason), .. } if reason.needs_a_person() => "stalled",
        _ if object.deleted_at().is_some() => "deleting",
        Standing { generation, .. } if generation != object.generation() => "unseen",
        Standing { ready: true, .. } => "ready",
        _ => "reconciling",
    }
}

pub fn take(stores: &Stores, registry: &mut Registry) {
    let [objects, unready, unsynced] = std::array::from_fn(|_| Family::<Labels, Gauge>::default());
    for (&kind, stores) in &stores.objects {
        let mut alike = HashMap::<_, i64>::new();
        for object in stores.iter().flat_map(|store| store.state()) {
            *alike.entry((state(&object), object.standing.hold, object.standing.unsynced)).or_default() += 1;
        }
        // A state with no objects is a zero, not a gap in a graph.
        let none = STATES.map(|state| ((state, None, false), 0));
        for ((state, hold, is_unsynced), count) in alike.into_iter().chain(none) {
            objects.get_or_create(&of_kind(kind, &[("state", state)])).inc_by(count);
            unsynced.get_or_create(&of_kind(kind, &[])).inc_by(if is_unsynced { count } else { 0 });
            if let Some(reason) = hold {
                let labels = of_kind(kind, &[("state", state), ("reason", &reason.to_string())]);
                unready.get_or_create(&labels).inc_by(count);
            }
        }
    }
    registry.register("objects", "Objects by state", objects);
    registry.register("unready_objects", "Objects that are not Ready, by the reason", unready);
    registry.register("unsynced_objects", "Objects whose last exchange with the cloud failed", unsynced);
}
