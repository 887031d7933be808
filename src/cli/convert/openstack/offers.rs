//! Flavors and volume types, with the projects that may use them.

use super::common::{BLOCK_STORAGE, COMPUTE, REGION};
use crate::cli::convert::parts::{self, Target};
use crate::cli::convert::prelude::*;

pub const FLAVOR: Converter = converter(COMPUTE, ("FlavorV2", "Flavor"), "flavor")
    // Any text is an id, but the object's own name is Crossplane's default for none.
    .with_id(IdFormat {
        translate: |id, manifest| {
            (id != manifest.text("/metadata/name") || id == manifest.text("/status/atProvider/id"))
                .then(|| id.to_owned())
        },
        ..UUID_AND_KEY
    })
    .with_rules(&[
        Name,
        Text(&["description"]),
        FilledIn(&["flavorId"]),
        Text(&["flavorId"]),
        Observed(&["vcpus", "ram", "disk"]),
        Amount(&["vcpus", "ram", "disk"]),
        Number(&["ephemeral", "swap"]),
        With(is_public),
        Map(&["extraSpecs"]),
        Dropped("rxTxFactor", Level::Note, "dropped; no hypervisor of Nova's uses it"),
        REGION,
    ]);

pub const FLAVOR_ACCESS: Converter = converter(COMPUTE, ("FlavorAccessV2", ""), "access")
    .converted_by(|source, it| {
        parts::convert_into_exact(
            source,
            it.rules,
            Target { kind: "Flavor", link: "flavorId", list: Some("projectIds") },
        )
    })
    .with_rules(&[Parent("flavorId", "Flavor"), Parent("tenantId", "Project"), REGION]);

pub const VOLUME_TYPE: Converter = converter(BLOCK_STORAGE, ("VolumeTypeV3", "VolumeType"), "volume type")
    .with_id(UUID_AND_KEY)
    .with_rules(&[Name, Text(&["description"]), Switch(&["isPublic"]), Map(&["extraSpecs"]), REGION]);

pub const VOLUME_TYPE_ACCESS: Converter = converter(BLOCK_STORAGE, ("VolumeTypeAccessV3", ""), "access")
    .converted_by(|source, it| {
        parts::convert_into_exact(
            source,
            it.rules,
            Target { kind: "VolumeType", link: "volumeTypeId", list: Some("projectIds") },
        )
    })
    .with_rules(&[Parent("volumeTypeId", "VolumeType"), Parent("projectId", "Project"), REGION]);

/// To Terraform a flavor is private by default, and to Nova public.
fn is_public(fields: &mut Fields, source: &Source) {
    take_observed(fields, source, "isPublic");
    let is_public = fields.flag("isPublic");
    fields.put_switch("isPublic", Some(is_public));
}
