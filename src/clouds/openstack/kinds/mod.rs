//! A module per kind, parents first.

mod prelude;

crate::kind::kinds! {
    super::client::OpenStack:
    network::Network,
    subnet::Subnet,
    router::Router,
    router_interface::RouterInterface,
    security_group::SecurityGroup,
    address_group::AddressGroup,
    security_group_rule::SecurityGroupRule,
    port::Port,
    floating_ip::FloatingIP,
    key_pair::KeyPair,
    server_group::ServerGroup,
    image::Image,
    volume::Volume,
    snapshot::Snapshot,
    volume_backup::VolumeBackup,
    instance::Instance,
    volume_attach::VolumeAttach,
    tls_certificate::TLSCertificate,
    load_balancer::LoadBalancer,
    pool::Pool,
    listener::Listener,
    pool_member::PoolMember,
    health_monitor::HealthMonitor,
    l7_policy::L7Policy,
    dns_zone::DNSZone,
    dns_record_set::DNSRecordSet,
}
