//! The paths of the collections that hooks and Nova refer to.

pub const NETWORKS: &str = "networks";
pub const SUBNETS: &str = "subnets";
pub const ROUTERS: &str = "routers";
pub const PORTS: &str = "ports";
pub const SECURITY_GROUPS: &str = "security-groups";
pub const RULES: &str = "security-group-rules";
pub const FLOATING_IPS: &str = "floatingips";
pub const FORWARDINGS: &str = "port_forwardings";
pub const QOS_POLICIES: &str = "policies";
pub const SUBNET_POOLS: &str = "subnetpools";
pub const TRUNKS: &str = "trunks";
pub const VOLUMES: &str = "volumes";
pub const SNAPSHOTS: &str = "snapshots";
pub const BACKUPS: &str = "backups";
pub const SERVER_GROUPS: &str = "os-server-groups";
pub const KEY_PAIRS: &str = "os-keypairs";
pub const BALANCERS: &str = "loadbalancers";
pub const LISTENERS: &str = "listeners";
pub const POOLS: &str = "pools";
pub const MEMBERS: &str = "members";
pub const MONITORS: &str = "healthmonitors";
pub const L7_POLICIES: &str = "l7policies";
pub const L7_RULES: &str = "rules";
pub const ZONES: &str = "zones";
pub const RECORD_SETS: &str = "recordsets";
pub const SECRETS: &str = "secrets";
