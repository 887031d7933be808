//! InstanceV2 into Instance. The provider wraps Terraform's, so Terraform's defaults are the ones to keep.

mod disks;
mod network;
#[cfg(test)]
mod tests;

use serde_json::{Value, json};

use super::crossplane::{self, Evidence, Target, drop_references};
use super::fields::Fields;
use super::notes::{Level, Notes};
use super::{Converter, validate};
use crate::cli::manifests::Manifest;
use crate::clouds::openstack::InstanceSpec;

pub const CONVERTER: Converter = Converter {
    kind: "InstanceV2",
    api_versions: &["compute.openstack.crossplane.io/v1alpha1", "compute.openstack.m.crossplane.io/v1alpha1"],
    convert,
};

const TARGET: Target = Target {
    api_version: "openstack.settle.dev/v1alpha1",
    kind: "Instance",
    noun: "server",
    renamed: &[("availabilityZoneHints", "availabilityZone"), ("networkMode", "network")],
    for_provider,
};

const NO_FLOATING_IP: &str =
    "dropped; a server keeps the floating IP that it has, and a FloatingIP object can adopt it";
const NO_ACCESS_IP: &str = "dropped; the server's addresses are in status.atProvider.addresses";

const NO_EQUIVALENT: [(&str, Level, &str); 6] = [
    ("accessIpV4", Level::Warning, NO_ACCESS_IP),
    ("accessIpV6", Level::Warning, NO_ACCESS_IP),
    ("floatingIp", Level::Warning, NO_FLOATING_IP),
    (
        "adminPassSecretRef",
        Level::Error,
        "has no equivalent; remove it, and use keyPair or userData to log in",
    ),
    ("personality", Level::Error, "has no equivalent; remove it, and write the files from userData"),
    ("volume", Level::Error, "has no equivalent; remove it, and give each volume a VolumeAttach"),
];

fn convert(manifest: &Manifest, notes: &Notes) -> Value {
    let instance = crossplane::convert(manifest, &TARGET, notes);
    validate::check::<InstanceSpec>(&instance["spec"]["forProvider"], notes);
    instance
}

fn for_provider(fields: &mut Fields, evidence: &Evidence) {
    fields.copy(&["name"], Fields::text);
    flavor(fields, evidence);
    vendor_options(fields);
    disks::convert(fields, evidence);
    network::convert(fields, evidence);
    drop_references(fields, "securityGroups");
    // To Terraform an empty list is "not set". Copied, it would take every group away.
    fields.copy(&["securityGroups"], Fields::texts);
    drop_references(fields, "keyPair");
    fields.copy(&["keyPair", "userData"], Fields::text);
    fields.copy(&["configDrive", "stopBeforeDestroy", "forceDelete"], Fields::flag);
    placement(fields, evidence);
    scheduler_hints(fields);
    metadata_and_tags(fields);
    power_state(fields);
    for (key, level, why) in NO_EQUIVALENT {
        fields.discard(key, level, why);
    }
}

fn flavor(fields: &mut Fields, evidence: &Evidence) {
    let is_given =
        ["flavorId", "flavorName", "flavorIdRef", "flavorIdSelector"].iter().any(|key| fields.has(key));
    drop_references(fields, "flavorId");
    let pair = ["flavorId", "flavorName"].map(|key| (key, fields.text(key)));
    if is_given {
        evidence.put_one_of(fields, TARGET.noun, pair);
    } else if let Some(id) = evidence.observed("flavorId") {
        fields.note("flavorId", "taken from status.atProvider, since an Instance needs a flavor");
        fields.put("flavorId", id);
    } else {
        fields.error("flavorName", "no flavor is set; set either flavorName or flavorId");
    }
}

fn vendor_options(fields: &mut Fields) {
    let mut options = fields.block("vendorOptions");
    if options.flag("ignoreResizeConfirmation") {
        options.warn(
            "ignoreResizeConfirmation",
            "true became resize.confirm: External. It does not skip confirmation: it means that settle never \
             confirms a resize, and waits for the cloud or a person to do it. To have settle confirm, set \
             resize.confirm: Auto",
        );
        fields.put("resize", json!({"confirm": "External"}));
    }
    fields.put("detachPortsBeforeDestroy", options.flag("detachPortsBeforeDestroy"));
    options.finish();
}

fn placement(fields: &mut Fields, evidence: &Evidence) {
    if let Some(region) = fields.text("region") {
        let warning = format!(
            "dropped, since the ProviderConfig sets the region. MAKE SURE that its spec.region is \
             {region:?}, or settle works in another region"
        );
        fields.warn("region", warning);
    }
    let (level, why) = if evidence.filled_in_by_provider("hypervisorHostname") {
        (Level::Note, "dropped; the provider filled it in")
    } else {
        (Level::Error, "has no equivalent; remove it, or pin the host with availabilityZone: ZONE::NODE")
    };
    fields.discard("hypervisorHostname", level, why);

    let (zone, hints) = (fields.text("availabilityZone"), fields.text("availabilityZoneHints"));
    // Hints read ZONE:HOST:NODE. Beside them, the provider fills in the zone that the server landed in.
    let hinted_zone = hints.as_deref().map(|hints| hints.split(':').next().unwrap_or_default());
    match hinted_zone {
        Some(hinted) if !hinted.is_empty() && zone.as_ref().is_some_and(|zone| zone != hinted) => {
            fields.error("availabilityZoneHints", "names another zone than availabilityZone; remove one");
        }
        Some(_) => fields.note("availabilityZoneHints", "became availabilityZone"),
        None => {}
    }
    fields.put("availabilityZone", hints.or(zone));
}

fn scheduler_hints(fields: &mut Fields) {
    let entries = fields.objects("schedulerHints").into_iter().map(|mut hints| {
        hints.copy(&["group", "targetCell", "buildNearHostIp"], Fields::text);
        hints.copy(&["differentHost", "sameHost", "query", "differentCell"], Fields::texts);
        hints.copy(&["additionalProperties"], Fields::text_map);
        hints.finish()
    });
    let entries: Vec<_> = entries.filter(|hints| *hints != json!({})).collect();
    if entries.len() > 1 {
        fields.warn(
            "schedulerHints",
            "has several entries, and settle merges them; check that all should apply",
        );
    }
    fields.put("schedulerHints", entries);
}

fn metadata_and_tags(fields: &mut Fields) {
    let metadata = fields.text_map("metadata");
    for key in metadata.keys() {
        let allowed = |character: char| character.is_ascii_alphanumeric() || "_:. -".contains(character);
        if !(1..=255).contains(&key.len()) || !key.chars().all(allowed) {
            let rule =
                "Nova allows only letters, digits, spaces and - _ : . in a key, and at most 255; rename it";
            fields.error(&format!("metadata.{key}"), rule);
        } else if ["settle-owner", "settle-image"].contains(&key.as_str()) {
            fields.error(&format!("metadata.{key}"), "is settle's own key; remove it");
        }
    }
    fields.put("metadata", metadata);

    let tags = fields.texts("tags");
    for tag in tags.iter().filter(|tag| tag.contains([',', '/'])) {
        fields.error("tags", format!("Nova allows no comma or slash in a tag; rename {tag:?}"));
    }
    fields.put("tags", tags);
}

fn power_state(fields: &mut Fields) {
    if !fields.has("powerState") {
        fields.note(
            "powerState",
            "set to active, the provider's default; remove it to let others stop the server",
        );
    }
    let state = fields.choice("powerState", &["active", "shutoff", "shelved_offloaded"]);
    fields.put("powerState", state.unwrap_or("active"));
}
