//! What the kinds of provider-openstack share: API groups, the region and the project.

use crate::cli::convert::prelude::*;

pub const BLOCK_STORAGE: &[&str] =
    &["blockstorage.openstack.crossplane.io/v1alpha1", "blockstorage.openstack.m.crossplane.io/v1alpha1"];
pub const COMPUTE: &[&str] =
    &["compute.openstack.crossplane.io/v1alpha1", "compute.openstack.m.crossplane.io/v1alpha1"];
/// Nova's stand-ins for Neutron were gone before the namespaced groups came.
pub const OLD_COMPUTE: &[&str] = &["compute.openstack.crossplane.io/v1alpha1"];
pub const NETWORKING: &[&str] =
    &["networking.openstack.crossplane.io/v1alpha1", "networking.openstack.m.crossplane.io/v1alpha1"];

pub const REGION: Rule = With(region);
pub const PROJECT: Rule = All(&[FilledIn(&["tenantId"]), Dropped("tenantId", Level::Warning, NO_PROJECT)]);
pub const PROJECT_ID: Rule =
    All(&[FilledIn(&["projectId"]), Dropped("projectId", Level::Warning, NO_PROJECT)]);
const NO_PROJECT: &str =
    "dropped, since the credentials decide the project. MAKE SURE that they are for this one";

/// What most of Neutron's kinds have.
pub const NEUTRON: Rule =
    All(&[Text(&["description"]), Texts(&["tags"]), REGION, PROJECT, Unsupported(&["valueSpecs"])]);

fn region(fields: &mut Fields, source: &Source) {
    let Some(region) = fields.text("region") else { return };
    let config = source.input.config_of(source.entry);
    if config.is_some_and(|config| source.input.regions_of(config) == [&*region]) {
        return fields.note("region", "moved to the config");
    }
    let warning = format!(
        "dropped, since the ProviderConfig sets the region. MAKE SURE that its spec.region is {region:?}, or \
         settle works in another region"
    );
    fields.warn("region", warning);
}

pub fn region_of_config(spec: &mut Fields, source: &Source) {
    let regions = source.input.regions_of(source.entry);
    let named = Vec::from_iter(regions.iter().copied().filter(|region| !region.is_empty()));
    match named[..] {
        [region] if regions.len() == 1 => {
            spec.note("region", format!("set to {region:?}, which all its objects in the input name"));
            spec.put("region", region);
        }
        // An object that names none is in the Secret's region, which may be another.
        [] | [_] => {}
        _ => {
            let error = format!(
                "its objects are in {}, and a config has one region; give each its own",
                named.join(" and ")
            );
            spec.error("region", error);
        }
    }
}
