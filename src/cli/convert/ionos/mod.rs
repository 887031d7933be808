//! Crossplane's IONOS provider: its config, datacenters and LANs, and what its kinds share.

mod kubernetes;
mod postgres;

use serde_json::Value;

use super::crossplane::config;
use super::crossplane::references::{self, Link};
use super::fields::Fields;
use super::identity::{Id, UUID};
use super::input::Source;
use super::peers::{Converter, Peer};
use super::rules;
use super::rules::Rule::{self, Choice, Name, Renamed, Switch, Text, With};
use crate::cli::manifests::Manifest;

const CONFIG: &[&str] = &["ionoscloud.crossplane.io/v1alpha1"];
const COMPUTE: &[&str] = &["compute.ionoscloud.crossplane.io/v1alpha1"];
const DAYS: &[&str] = &["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

pub const PEER: Peer = Peer {
    name: "Crossplane",
    groups: &["ionoscloud.crossplane.io"],
    api_version: "ionos.settle.dev/v1alpha1",
    converters: &[
        config::converter(
            CONFIG,
            ("ProviderConfig", "ClusterProviderConfig"),
            &[With(postgres::api_of_config)],
        ),
        DATACENTER,
        LAN,
        kubernetes::CLUSTER,
        kubernetes::NODE_POOL,
        postgres::CLUSTER,
        postgres::USER,
        postgres::DATABASE,
    ],
    advice: &[],
};

const DATACENTER: Converter = Converter {
    id: Id { pointer: "/status/atProvider/datacenterId", ..UUID },
    ..Converter::new(COMPUTE, ("Datacenter", "Datacenter"), "datacenter", DATACENTER_RULES)
};

const DATACENTER_RULES: &[Rule] = &[Name, Text(&["description", "location"]), Switch(&["secAuthProtection"])];

const LAN: Converter = Converter {
    id: Id { pointer: "/status/atProvider/lanId", translate: lan_id, has_key: true },
    ..Converter::new(COMPUTE, ("Lan", "Lan"), "LAN", LAN_RULES)
};

const LAN_RULES: &[Rule] =
    &[Name, With(datacenter), Switch(&["public"]), With(cross_connect), Renamed("ipv6Cidr", "ipv6CidrBlock")];

fn lan_id(id: &str, _: &Manifest) -> Option<String> {
    id.parse::<u32>().ok().map(|number| number.to_string())
}

/// The provider keeps each id and its references in an object of their own, `holder`.
fn parent(fields: &mut Fields, source: &Source, holder: &str, link: Link, ours: &str) {
    let mut holder = fields.object(holder);
    if !holder.has(link.key) && !references::is_given(&holder, link.stem) {
        holder.error(link.key, format!("is missing; set it, or {}Ref", link.stem));
    }
    let (id, reference) = link.one(&mut holder, source);
    holder.finish();
    fields.put(ours, id);
    fields.put(&format!("{ours}Ref"), reference);
}

fn datacenter(fields: &mut Fields, source: &Source) {
    let key = "datacenterId";
    parent(fields, source, "datacenterConfig", Link { key, stem: key, kind: "Datacenter" }, key);
}

fn lan(fields: &mut Fields, source: &Source) {
    let key = "lanId";
    parent(fields, source, "lanConfig", Link { key, stem: key, kind: "Lan" }, key);
}

/// Older releases have the plain id.
fn cross_connect(fields: &mut Fields, _: &Source) {
    if fields.peek("pcc").is_string() {
        return fields.copy(&["pcc"], Fields::text);
    }
    let mut holder = fields.object("pcc");
    references::discard(&mut holder, "PrivateCrossConnectId");
    fields.put("pcc", holder.text("PrivateCrossConnectId"));
    holder.finish();
}

fn maintenance_window(fields: &mut Fields, source: &Source) {
    const KEY: &str = "maintenanceWindow";
    let window = rules::convert(fields.object(KEY), source, &[Choice("dayOfTheWeek", DAYS), Text(&["time"])]);
    match ["dayOfTheWeek", "time"].map(|key| window.get(key).is_some_and(Value::is_string)) {
        [true, true] => fields.put(KEY, window),
        [false, false] => {}
        _ => fields.warn(KEY, "dropped, since it needs both dayOfTheWeek and time"),
    }
}

/// Rounding would resize the resource, so that is left to the user.
fn megabytes_as_gib(fields: &mut Fields, key: &str, ours: &str) {
    if !fields.has(key) {
        fields.error(key, "is missing; give it in MB");
    }
    match fields.integer(key) {
        Some(size) if size % 1024 != 0 => {
            let above = (i64::from(size) / 1024 + 1) * 1024;
            fields.error(
                key,
                format!(
                    "is {size} MB, and {ours} takes whole GiB; write a multiple of 1024, such as {above}"
                ),
            );
        }
        size => fields.put(ours, size.map(|size| size / 1024)),
    }
}
