//! Subnet pools. No subnet takes its block from one.

use ipnet::IpNet;
use serde_json::Value;

use crate::openstack::rest::{Hooks, Store, Write};
use crate::openstack::wire::{Outcome, Refusal, items, text};

pub const HOOKS: Hooks = Hooks { admit, ..Hooks::NONE };

fn blocks(pool: &Value) -> Vec<IpNet> {
    IpNet::aggregate(&items(&pool["prefixes"]).iter().filter_map(|it| text(it).parse().ok()).collect())
}

fn admit(_: &mut Store, write: &Write, pool: &mut Value) -> Outcome<()> {
    let all = blocks(pool);
    if !write.old.map(blocks).unwrap_or_default().iter().all(|old| all.iter().any(|it| it.contains(old))) {
        return Err(Refusal::typed(
            400,
            "IllegalSubnetPoolPrefixUpdate",
            "Existing prefixes must be a subset of the new.",
        ));
    }
    pool["prefixes"] = all.iter().map(IpNet::to_string).collect();
    // Neutron shows these as text.
    for (name, usual) in [("min_prefixlen", "8"), ("default_prefixlen", "8"), ("max_prefixlen", "32")] {
        pool[name] = match &pool[name] {
            Value::Null => usual.into(),
            Value::Number(number) => number.to_string().into(),
            text => text.clone(),
        };
    }
    Ok(())
}
