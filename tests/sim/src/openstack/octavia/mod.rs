//! Octavia's API, which locks a balancer's whole tree for each change, and stores new values before the work.

mod hooks;
mod traffic;

use std::time::Duration;

use serde_json::{Value, json};

pub use self::hooks::hooks;
pub use self::traffic::{check_members, is_served};
use super::paths::{BALANCERS, L7_POLICIES, L7_RULES, LISTENERS, MEMBERS, MONITORS, POOLS, PORTS};
use super::rest::{self, Store};
use super::wire::{Outcome, Refusal, Reply, Request, items, microseconds, text};

const STATUS: &str = "provisioning_status";
/// A balancer turns active a moment after its part has.
const LAG: Duration = Duration::from_millis(50);

/// A collection's parent, and the attribute that has its id.
fn parent_of(path: &str) -> Option<(&'static str, &'static str)> {
    match path {
        LISTENERS | POOLS => Some((BALANCERS, "loadbalancer_id")),
        MEMBERS | MONITORS => Some((POOLS, "pool_id")),
        L7_POLICIES => Some((LISTENERS, "listener_id")),
        L7_RULES => Some((L7_POLICIES, "l7policy_id")),
        _ => None,
    }
}

pub fn route(store: &mut Store, request: &Request, path: &[&str]) -> Outcome {
    let user = request.user()?;
    let (name, above, rest) = match path {
        ["lab", MEMBERS, id] => {
            store.set(MEMBERS, id, request.body.clone());
            return Ok(Reply::empty(204));
        }
        ["v2", "lbaas", "providers"] => {
            return Ok(Reply::json(200, json!({"providers": [{"name": "amphora"}]})));
        }
        ["v2", "lbaas", "flavors"] => return Ok(Reply::json(200, json!({"flavors": []}))),
        ["v2", "lbaas", "availabilityzones"] => {
            return Ok(Reply::json(200, json!({"availability_zones": []})));
        }
        ["v2", "lbaas", BALANCERS, id, "failover"] => {
            request.require_admin("failover")?;
            store.set(BALANCERS, id, json!({STATUS: "ACTIVE"}));
            return Ok(Reply::empty(202));
        }
        ["v2", "lbaas", parent, id, name @ (MEMBERS | L7_RULES), rest @ ..] => {
            let (path, attribute) =
                parent_of(name).filter(|it| it.0 == *parent).ok_or_else(Refusal::no_route)?;
            if let Err(missing) = store.find(user, path, id) {
                let body = json!({"code": 404, "title": "Bad Request", "description": missing.message});
                return Ok(Reply::json(404, body));
            }
            (*name, Some((attribute, *id)), rest)
        }
        ["v2", "lbaas", name @ (BALANCERS | LISTENERS | POOLS | MONITORS | L7_POLICIES), rest @ ..] => {
            (*name, None, rest)
        }
        _ => return Err(Refusal::no_route()),
    };
    let member = if name == L7_POLICIES { "l7policy" } else { name.trim_end_matches('s') };
    let mut given = request.body[member].clone();
    let (status, id) = match (request.method.as_str(), rest) {
        ("GET", []) => return rest::list_below(store, name, request, above),
        ("GET", [id]) => (200, (*id).to_owned()),
        ("POST", []) if given.is_object() => {
            above.into_iter().for_each(|(attribute, id)| given[attribute] = id.into());
            if let (POOLS, Some(listener)) = (name, given["listener_id"].as_str()) {
                given["loadbalancer_id"] = store.find(user, LISTENERS, listener)?["loadbalancer_id"].clone();
            }
            require_open(store, request, name, &given)?;
            let id = store.create(user, name, &given)?;
            work_on(store, request, (name, &id), "create")?;
            (201, id)
        }
        ("PUT", [id]) => {
            let item = store.find_to_change(user, name, id)?;
            require_open(store, request, name, &item)?;
            if name == BALANCERS && item[STATUS] != "ACTIVE" {
                return Err(invalid_state(&item));
            }
            store.update(user, name, id, &given)?;
            work_on(store, request, (name, id), "update")?;
            (200, (*id).to_owned())
        }
        ("DELETE", [id]) => {
            require_deletable(store, request, name, &store.find_to_change(user, name, id)?)?;
            return work_on(store, request, (name, id), "delete").map(|()| Reply::empty(204));
        }
        _ => return Err(Refusal::no_route()),
    };
    Ok(Reply::json(status, json!({member: rest::show(store, name, request, store.find(user, name, &id)?)})))
}

/// Each with its collection, the nearest first.
fn ancestors(
    store: &Store,
    request: &Request,
    path: &str,
    item: &Value,
) -> Outcome<Vec<(&'static str, Value)>> {
    let Some((parent, attribute)) = parent_of(path) else { return Ok(Vec::new()) };
    let found = store.find(request.user()?, parent, text(&item[attribute]))?;
    Ok([vec![(parent, found.clone())], ancestors(store, request, parent, found)?].concat())
}

fn require_open(store: &Store, request: &Request, path: &str, item: &Value) -> Outcome<()> {
    let above = ancestors(store, request, path, item)?;
    match above.iter().find(|(path, it)| *path != LISTENERS && it[STATUS] != "ACTIVE") {
        Some((path, it)) => {
            Err(Refusal::new(409, format!("{path} {} is immutable and cannot be updated.", text(&it["id"]))))
        }
        None => Ok(()),
    }
}

fn invalid_state(balancer: &Value) -> Refusal {
    let (state, id) = (text(&balancer[STATUS]), text(&balancer["id"]));
    Refusal::new(409, format!("Invalid state {state} of loadbalancer resource {id}"))
}

fn require_deletable(store: &Store, request: &Request, path: &str, item: &Value) -> Outcome<()> {
    let id = text(&item["id"]);
    let has = |path, attribute| !store.table(path).having(attribute, id).is_empty();
    let has_parts = has(LISTENERS, "loadbalancer_id") || has(POOLS, "loadbalancer_id");
    match path {
        BALANCERS if has_parts && request.param("cascade").is_none() => Err(Refusal::new(
            400,
            format!("Validation failure: Cannot delete Load Balancer {id} - it has children"),
        )),
        BALANCERS if text(&item[STATUS]).starts_with("PENDING") => Err(invalid_state(item)),
        POOLS if has(L7_POLICIES, "redirect_pool_id") => {
            Err(Refusal::new(409, format!("Pool {id} is in use by L7 policy")))
        }
        _ => require_open(store, request, path, item),
    }
}

/// The tags `lab_delay=SECONDS` and `lab_fail=CHANGE` steer it.
fn work_on(store: &mut Store, request: &Request, (path, id): (&str, &str), change: &str) -> Outcome<()> {
    let item = store.find_to_change(request.user()?, path, id)?;
    let tag = |name: &str| {
        items(&item["tags"]).iter().find_map(|it| text(it).strip_prefix(name)?.strip_prefix('='))
    };
    let delay = tag("lab_delay")
        .and_then(|it| Duration::try_from_secs_f64(it.parse().ok()?).ok())
        .unwrap_or_default();
    let pending =
        json!({STATUS: format!("PENDING_{}", change.to_uppercase()), "updated_at": microseconds(store.now)});
    store.set(path, id, pending);
    let outcome = match change {
        _ if tag("lab_fail") == Some(change) => Some(json!({STATUS: "ERROR"})),
        "delete" => None,
        _ => Some(json!({STATUS: "ACTIVE"})),
    };
    if outcome.is_none() && item["_has_made_its_port"] == true {
        store.later_by(delay, PORTS, text(&item["vip_port_id"]), None);
    }
    store.later_by(delay, path, id, outcome);
    let mut above = ancestors(store, request, path, &item)?;
    let pool = if path == POOLS { id } else { text(&item["pool_id"]) };
    let served =
        store.table(LISTENERS).having("default_pool_id", pool).into_iter().filter(|_| !pool.is_empty());
    above.extend(served.map(|it| (LISTENERS, it.clone())));
    for (path, parent) in above {
        // An amphora reads every certificate again for each change.
        let state = if hooks::lacks_a_certificate(store, &parent) { "ERROR" } else { "ACTIVE" };
        let delay = if path == BALANCERS { delay + LAG } else { delay };
        store.set(path, text(&parent["id"]), json!({STATUS: "PENDING_UPDATE"}));
        store.later_by(delay, path, text(&parent["id"]), Some(json!({STATUS: state})));
    }
    Ok(())
}
