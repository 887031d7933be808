//! Trunks, and the ports that they carry.

use serde_json::{Value, json};

use crate::openstack::paths::{PORTS, TRUNKS};
use crate::openstack::rest::{Hooks, Store};
use crate::openstack::wire::{Outcome, Refusal, Reply, Request, items, text};

pub const HOOKS: Hooks = Hooks { release: |_, trunk| require_unlocked(trunk), ..Hooks::NONE };

fn require_unlocked(trunk: &Value) -> Outcome<()> {
    let refusal = || {
        Refusal::typed(409, "TrunkDisabled", format!("Trunk {} is currently disabled.", text(&trunk["id"])))
    };
    (trunk["admin_state_up"] == true).then_some(()).ok_or_else(refusal)
}

pub fn act(store: &mut Store, request: &Request, id: &str, action: &str) -> Outcome {
    let trunk = store.find_to_change(request.user()?, TRUNKS, id)?;
    require_unlocked(&trunk)?;
    let mut all = items(&trunk["sub_ports"]).to_vec();
    for given in items(&request.body["sub_ports"]) {
        store.find(request.user()?, PORTS, text(&given["port_id"]))?;
        let clashes = |it: &Value| {
            it["port_id"] == given["port_id"] || it["segmentation_id"] == given["segmentation_id"]
        };
        match (action, all.iter().position(clashes)) {
            ("add_subports", None) => all.push(given.clone()),
            ("add_subports", Some(_)) => {
                return Err(Refusal::typed(409, "DuplicateSubPort", "The port or its id is in use."));
            }
            (_, Some(at)) => drop(all.remove(at)),
            (_, None) => {
                return Err(Refusal::typed(404, "SubPortNotFound", "The subport could not be found."));
            }
        }
    }
    store.set(TRUNKS, id, json!({"sub_ports": all}));
    Ok(Reply::json(200, json!({"id": id})))
}
