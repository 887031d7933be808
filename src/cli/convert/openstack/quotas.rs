//! The provider has a kind for each service's quota. Those of one project become one ProjectQuota.

use super::common::{BLOCK_STORAGE, COMPUTE, NETWORKING, REGION};
use super::identity::hex;
use crate::cli::convert::crossplane::managed;
use crate::cli::convert::input::{Entry, Fact};
use crate::cli::convert::parts;
use crate::cli::convert::prelude::*;

const KIND: &str = "ProjectQuota";
const GONE: &str = "dropped; Nova no longer has this limit";

pub const OF_NOVA: Converter = quota(COMPUTE, "QuotasetV2").with_rules(&[
    PROJECT,
    With(|fields, _| {
        section(
            fields,
            "compute",
            &["instances", "cores", "ram", "keyPairs", "serverGroups", "serverGroupMembers", "metadataItems"],
        );
        let networking = ["fixedIps", "floatingIps", "securityGroups", "securityGroupRules"];
        for key in networking.into_iter().chain([
            "injectedFiles",
            "injectedFileContentBytes",
            "injectedFilePathBytes",
        ]) {
            fields.discard(key, Level::Note, GONE);
        }
    }),
]);

pub const OF_NEUTRON: Converter = quota(NETWORKING, "QuotaV2").with_rules(&[
    PROJECT,
    With(|fields, _| {
        let keys = [
            "network",
            "subnet",
            "port",
            "router",
            "floatingip",
            "securityGroup",
            "securityGroupRule",
            "subnetpool",
            "rbacPolicy",
        ];
        section(fields, "network", &keys);
    }),
]);

pub const OF_CINDER: Converter = quota(BLOCK_STORAGE, "QuotasetV3").with_rules(&[
    PROJECT,
    With(|fields, _| {
        section(
            fields,
            "volume",
            &[
                "volumes",
                "gigabytes",
                "perVolumeGigabytes",
                "snapshots",
                "backups",
                "backupGigabytes",
                "groups",
            ],
        );
    }),
]);

const PROJECT: Rule = All(&[Parent("projectId", "Project"), REGION]);

const fn quota(api_versions: &'static [&'static str], kind: &'static str) -> Converter {
    // Terraform's id is `PROJECT/REGION`.
    let id = IdFormat { translate: |id, manifest| hex(id.split('/').next()?, manifest), ..UUID_AND_KEY };
    converter(api_versions, (kind, KIND), "quota").with_id(id).converted_by(convert)
}

fn convert(source: &Source, converter: &Converter) -> Converted {
    let project = Vec::from_iter(source.entry.project().map(Fact::OfProject));
    let first = source.input.beside(source.entry, KIND, &project).next().filter(|_| !project.is_empty());
    match first.filter(|it: &&Entry| it.position != source.entry.position) {
        Some(first) => parts::convert_into(source, converter.rules, first, "projectId"),
        None => {
            let warning = "deleting a ProjectQuota resets the project's limits, where the provider left them; set \
                           deletionPolicy: Orphan to keep them";
            source.notes.add(Level::Warning, "kind", warning);
            managed::convert(source, converter)
        }
    }
}

fn section(fields: &mut Fields, name: &str, keys: &[&str]) {
    let mut limits = serde_json::Map::from_iter(
        keys.iter().filter_map(|key| Some(((*key).to_owned(), fields.integer(key)?.into()))),
    );
    // The provider writes these numbers as text.
    let mut by_type = if name == "volume" { fields.text_map("volumeTypeQuota") } else { Default::default() };
    for (key, limit) in &mut by_type {
        match limit.as_str().and_then(|it| it.trim().parse::<i32>().ok()) {
            Some(number) => *limit = number.into(),
            None => fields.error("volumeTypeQuota", format!("has no whole number for {key:?}; correct it")),
        }
    }
    limits.extend((!by_type.is_empty()).then(|| ("volumeTypeQuota".to_owned(), by_type.into())));
    fields.put(name, limits);
}
