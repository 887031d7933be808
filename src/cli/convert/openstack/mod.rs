//! Crossplane's provider-openstack. It wraps Terraform's provider, so Terraform's defaults are the ones to keep.

mod compute;
mod instance;
mod networks;
mod ports;
mod security;
mod volumes;

use super::crossplane::config;
use super::fields::Fields;
use super::input::Source;
use super::notes::Level;
use super::peers::Peer;
use super::rules::Rule::{self, *};
use super::rules::discard_filled_in;

const COMPUTE: &[&str] =
    &["compute.openstack.crossplane.io/v1alpha1", "compute.openstack.m.crossplane.io/v1alpha1"];
/// Nova's stand-ins for Neutron were gone before the namespaced groups came.
const OLD_COMPUTE: &[&str] = &["compute.openstack.crossplane.io/v1alpha1"];
const NETWORKING: &[&str] =
    &["networking.openstack.crossplane.io/v1alpha1", "networking.openstack.m.crossplane.io/v1alpha1"];
const OLD_CONFIG: &[&str] = &["openstack.crossplane.io/v1beta1"];
const CONFIG: &[&str] = &["openstack.m.crossplane.io/v1beta1"];
const CONFIG_RULES: &[Rule] = &[With(region_of_config)];

pub const PEER: Peer = Peer {
    name: "Crossplane",
    groups: &["openstack.crossplane.io", "openstack.m.crossplane.io", "openstack.upbound.io"],
    api_version: "openstack.settle.dev/v1alpha1",
    converters: &[
        config::converter(OLD_CONFIG, ("ProviderConfig", "ClusterProviderConfig"), CONFIG_RULES),
        config::converter(CONFIG, ("ProviderConfig", "ProviderConfig"), CONFIG_RULES),
        config::converter(CONFIG, ("ClusterProviderConfig", "ClusterProviderConfig"), CONFIG_RULES),
        instance::CONVERTER,
        compute::KEY_PAIR,
        compute::SERVER_GROUP,
        volumes::VOLUME,
        volumes::ATTACHMENT,
        networks::NETWORK,
        networks::SUBNET,
        networks::SUBNET_ROUTE,
        networks::ROUTER,
        networks::ROUTER_ROUTE,
        networks::ROUTER_INTERFACE,
        ports::PORT,
        ports::FLOATING_IP,
        ports::ASSOCIATION,
        ports::NOVA_FLOATING_IP,
        ports::NOVA_ASSOCIATION,
        security::GROUP,
        security::RULE,
        security::NOVA_GROUP,
    ],
    advice: &[
        ("VolumeAttachV3", "it attaches a volume to a host outside Nova, so leave it to Crossplane"),
        ("InterfaceAttachV2", "orphan it, and add its port to the Instance's network"),
        (
            "PortSecgroupAssociateV2",
            "orphan it, and list all of the port's groups in the Port's securityGroupIds",
        ),
    ],
};

const REGION: Rule = With(region);

/// What most of Neutron's kinds have.
const NEUTRON: Rule =
    All(&[Text(&["description"]), Texts(&["tags"]), REGION, With(project), Unsupported(&["valueSpecs"])]);

fn region(fields: &mut Fields, source: &Source) {
    let Some(region) = fields.text("region") else { return };
    if source
        .input
        .config_of(source.entry)
        .is_some_and(|config| source.input.regions_of(config) == [&*region])
    {
        return fields.note("region", "moved to the config");
    }
    let warning = format!(
        "dropped, since the ProviderConfig sets the region. MAKE SURE that its spec.region is {region:?}, or \
         settle works in another region"
    );
    fields.warn("region", warning);
}

fn region_of_config(spec: &mut Fields, source: &Source) {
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

fn project(fields: &mut Fields, source: &Source) {
    discard_filled_in(fields, source, "tenantId");
    let why = "dropped, since the credentials decide the project. MAKE SURE that they are for this one";
    fields.discard("tenantId", Level::Warning, why);
}
