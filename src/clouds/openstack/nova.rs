//! Servers, as other kinds speak of them, and which volumes an import takes for a server's own.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::cinder::VOLUMES;
use super::prelude::*;
use super::rest::{Collection, MarkIn, Observed, import};

/// The statuses of a server that is stopped or shelved.
pub const OFF_STATUSES: &[&str] = &["SHUTOFF", "SHELVED", "SHELVED_OFFLOADED"];

pub const SERVERS: &Collection = &Collection {
    listing: &["detail"],
    mark: MarkIn::Metadata,
    // Nova lists a server before it answers the create; the window covers a call that was queued on its way.
    create: Windows::seconds(30, 30 * 60),
    ..Collection::new(&NOVA, ("Instance", "server"), ("servers", "server"))
};

/// In the metadata of the volumes that Kubernetes makes and attaches.
const CSI_KEY: &str = "cinder.csi.openstack.org/cluster";
pub const FIRST_DEVICES: [&str; 3] = ["/dev/vda", "/dev/sda", "/dev/xvda"];

/// Servers and volumes, neither of which can be described without the other.
pub struct Compute {
    servers: Arc<Vec<Observed>>,
    pub volumes: BTreeMap<String, Observed>,
}

impl Compute {
    pub async fn read(cloud: &OpenStack, survey: &mut Survey<'_>) -> Option<Self> {
        let servers = import::all(cloud, survey, SERVERS).await?;
        let volumes = import::in_cinder(cloud, survey, VOLUMES).await?;
        Some(Self { servers, volumes: volumes.iter().map(|it| (it.id.clone(), it.clone())).collect() })
    }

    pub fn servers(&self) -> Vec<&Observed> {
        self.servers.iter().filter(|server| !server.state().ends_with("DELETED")).collect()
    }

    /// Of one of a server's [`disks`].
    pub fn volume(&self, disk: &Value) -> &Value {
        self.volumes.get(text(&disk["id"])).map_or(&Value::Null, |it| &it.attributes)
    }

    /// A member is not told which volume boots, but that one is the first device. An image may show beside it.
    pub fn boot_disk<'a>(&self, server: &'a Observed) -> Option<&'a Value> {
        let device = |disk: &Value| {
            items(&self.volume(disk)["attachments"]).find(|it| it["server_id"] == *server.id)?["device"]
                .as_str()
        };
        let first =
            disks(server).min_by_key(|disk| device(disk).map_or((usize::MAX, ""), |it| (it.len(), it)))?;
        let is_the_root = FIRST_DEVICES.contains(&device(first).unwrap_or_default())
            && self.volume(first)["bootable"] == "true";
        (server.attributes["image"]["id"].is_null() || is_the_root).then_some(first)
    }
}

pub fn disks(server: &Observed) -> std::slice::Iter<'_, Value> {
    server.items("os-extended-volumes:volumes_attached").iter()
}

pub fn is_of_kubernetes(volume: &Value) -> bool {
    !volume["metadata"][CSI_KEY].is_null()
}

/// Whether it has an Instance already, whose `blockDevice` is more than the boot volume that an import gives it.
pub fn has_block_devices(survey: &Survey<'_>, server: &Observed) -> bool {
    survey.object_of(SERVERS.id(), &server.id).is_some_and(|(_, spec)| {
        items(&spec.for_provider["blockDevice"])
            .any(|disk| disk["sourceType"] != "volume" || disk["bootIndex"] != 0)
    })
}
