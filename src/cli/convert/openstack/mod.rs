//! Crossplane's provider-openstack. It wraps Terraform's provider, so Terraform's defaults are the ones to keep.

mod balancers;
mod certificates;
mod common;
mod compute;
mod dns;
mod extensions;
mod identity;
mod instance;
mod networks;
mod offers;
mod ports;
mod quotas;
mod security;
mod volumes;

use super::crossplane::provider_config;
use super::prelude::*;

const OLD_CONFIG: &[&str] = &["openstack.crossplane.io/v1beta1"];
const CONFIG: &[&str] = &["openstack.m.crossplane.io/v1beta1"];
const CONFIG_RULES: &[Rule] = &[With(common::region_of_config)];

pub const PROVIDER: Provider = Provider {
    name: "Crossplane",
    groups: &["openstack.crossplane.io", "openstack.m.crossplane.io", "openstack.upbound.io"],
    api_version: "openstack.settle.dev/v1alpha1",
    converters: &[
        provider_config::converter(OLD_CONFIG, ("ProviderConfig", "ClusterProviderConfig"), CONFIG_RULES),
        provider_config::converter(CONFIG, ("ProviderConfig", "ProviderConfig"), CONFIG_RULES),
        provider_config::converter(CONFIG, ("ClusterProviderConfig", "ClusterProviderConfig"), CONFIG_RULES),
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
        balancers::BALANCER,
        balancers::LISTENER,
        balancers::POOL,
        balancers::MEMBER,
        balancers::MONITOR,
        balancers::POLICY,
        balancers::RULE,
        certificates::SECRET,
        dns::ZONE,
        dns::RECORD_SET,
        identity::PROJECT,
        identity::USER,
        identity::GROUP,
        identity::MEMBERSHIP,
        identity::ASSIGNMENT,
        identity::INHERITED_ASSIGNMENT,
        identity::CREDENTIAL,
        quotas::OF_NOVA,
        quotas::OF_NEUTRON,
        quotas::OF_CINDER,
        offers::FLAVOR,
        offers::FLAVOR_ACCESS,
        offers::VOLUME_TYPE,
        offers::VOLUME_TYPE_ACCESS,
        extensions::QOS_POLICY,
        extensions::BANDWIDTH_LIMIT,
        extensions::MINIMUM_BANDWIDTH,
        extensions::DSCP_MARKING,
        extensions::RBAC_POLICY,
        extensions::TRUNK,
        extensions::SUBNET_POOL,
        extensions::FORWARDING,
    ],
    advice: &[
        ("MembersV2", "orphan it, and have settle import write a PoolMember for each of its members"),
        ("RoleV3", "leave it to Crossplane; a RoleAssignment takes the role's name"),
        ("ContainerV1", "leave it to Crossplane; a Listener takes its URL as it is"),
        ("VolumeAttachV3", "it attaches a volume to a host outside Nova, so leave it to Crossplane"),
        ("InterfaceAttachV2", "orphan it, and add its port to the Instance's network"),
        (
            "PortSecgroupAssociateV2",
            "orphan it, and list all of the port's groups in the Port's securityGroupIds",
        ),
    ],
};
