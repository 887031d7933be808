//! What a cloud offers, and what of settle's will therefore not work there.

use super::prelude::*;
use super::service::{BARBICAN, DESIGNATE, GLANCE, KEYSTONE, OCTAVIA, SERVICES, Service};
use crate::api::{Capabilities, ServiceStatus};

/// Each with what needs it.
const NEEDS_OF_SERVICES: &[(&Service, &str)] = &[
    (&NOVA, "Instance, KeyPair, ServerGroup, VolumeAttach and Flavor"),
    (&NEUTRON, "the networking kinds and Instance"),
    (&GLANCE, "Image, and a server or a volume from an image"),
    (&CINDER, "Volume, VolumeAttach, Snapshot, VolumeBackup and VolumeType"),
    (&OCTAVIA, "LoadBalancer, Listener, Pool, PoolMember, HealthMonitor and L7Policy"),
    (&DESIGNATE, "DNSZone and DNSRecordSet"),
    (&BARBICAN, "TLSCertificate"),
];

const NEEDS_OF_MICROVERSIONS: &[(&Service, u16, &str)] = &[
    (&NOVA, 19, "an Instance's description"),
    (&NOVA, 26, "an Instance's tags"),
    (&NOVA, 37, "an Instance with no network"),
    (&NOVA, 49, "a VolumeAttach's tag"),
    (&NOVA, 57, "a change of keyPair or userData that keeps the server"),
    (&NOVA, 60, "a volume on two servers"),
    (&NOVA, 61, "Flavor"),
    (&NOVA, 64, "a ServerGroup's rules"),
    (&NOVA, 67, "a blockDevice's volumeType"),
    (&NOVA, 85, "a change of a blockDevice's deleteOnTermination"),
    (&NOVA, 92, "a dot or an @ in a KeyPair's name"),
    (&CINDER, 42, "growing a Volume while it is attached"),
    (&CINDER, 47, "a Volume from a backup"),
    (&OCTAVIA, 15, "tlsCiphers"),
    (&OCTAVIA, 18, "tlsVersions"),
    (&OCTAVIA, 24, "alpnProtocols"),
    (&OCTAVIA, 26, "a LoadBalancer's additionalVips"),
    (&OCTAVIA, 27, "a Listener's HSTS"),
    (&OCTAVIA, 29, "a LoadBalancer's vipSecurityGroupIds"),
    (&OCTAVIA, 30, "a PoolMember's requestSriov"),
];

const NEEDS_OF_EXTENSIONS: &[(&str, &str)] = &[
    ("standard-attr-description", "owner marks in Neutron, and so most networking kinds"),
    ("router", "Router, RouterInterface and FloatingIP"),
    ("security-group", "SecurityGroup and SecurityGroupRule"),
    ("address-group", "AddressGroup"),
    ("standard-attr-tag", "tags in Neutron"),
    ("port-security", "portSecurityEnabled"),
    ("allowed-address-pairs", "a Port's allowedAddressPairs"),
    ("extraroute", "a Router's routes"),
    ("dns-integration", "dnsName and dnsDomain"),
    ("subnet-dns-publish-fixed-ip", "a Subnet's dnsPublishFixedIp"),
    ("vlan-transparent", "a Network's transparentVlan"),
    ("provider", "a Network's segments"),
    ("qos", "QoSPolicy and qosPolicyId"),
    ("rbac-policies", "RBACPolicy"),
    ("trunk", "Trunk"),
    ("subnet_allocation", "SubnetPool"),
    ("floating-ip-port-forwarding-description", "PortForwarding"),
];

/// The answers last as long as the token, so this makes few calls.
pub async fn discover(cloud: &OpenStack, earlier: &Capabilities) -> Option<Capabilities> {
    let session = cloud.session().await.ok()?;
    let (mut found, mut is_complete) = (Capabilities::default(), true);
    let lacking = |what: &str, cause: String| format!("{what}: {cause}");
    if session.require_project().is_err() {
        let cause = format!("the credentials are for {}", session.scope);
        found.limitations.push(lacking(
            "the kinds that live in a project, and on current releases Flavor, VolumeType and ProjectQuota",
            cause,
        ));
    }
    for (service, needs) in NEEDS_OF_SERVICES.iter().filter(|(it, _)| !session.endpoints.has(it)) {
        found.limitations.push(lacking(needs, format!("the catalog has no {}", service.name)));
    }
    for service in [&KEYSTONE].iter().chain(SERVICES).filter(|it| session.endpoints.has(it)) {
        let mut status = ServiceStatus { name: service.name.to_owned(), ..ServiceStatus::default() };
        if let Some(major) = service.microversions.as_ref().map(|it| it.major) {
            let newest = cloud.microversion(service).await.inspect_err(|_| is_complete = false).ok();
            status.microversion = newest.map(|minor| format!("{major}.{minor}"));
            for (of, minor, needs) in NEEDS_OF_MICROVERSIONS {
                if of.name == service.name && newest.is_some_and(|it| it < *minor) {
                    found
                        .limitations
                        .push(lacking(needs, format!("{} is older than {major}.{minor}", of.name)));
                }
            }
        }
        if service.name == NEUTRON.name
            && let Ok(aliases) = cloud.extensions().await.inspect_err(|_| is_complete = false)
        {
            for (alias, needs) in NEEDS_OF_EXTENSIONS.iter().filter(|(it, _)| !aliases.contains(*it)) {
                found.limitations.push(lacking(needs, format!("Neutron lacks the extension {alias}")));
            }
            status.extensions = aliases.iter().cloned().collect();
        }
        found.services.push(status);
    }
    // An outage changes no status.
    (is_complete || earlier.services.is_empty()).then_some(found)
}
