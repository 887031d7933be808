//! A server's block devices, with every default filled in.

use std::fmt;

use serde::Serialize;

use super::spec::{DestinationType, InstanceSpec, SourceType};

/// An entry of Nova's `block_device_mapping_v2`. Its JSON is also what the field's stamp is made of, so a new
/// member must be left out while it is unset.
#[serde_with::apply(Option => #[serde(skip_serializing_if = "Option::is_none")])]
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Disk {
    pub source_type: SourceType,
    pub destination_type: DestinationType,
    /// Missing for a blank disk, and until it is resolved for an image that `imageId` or `imageName` names.
    pub uuid: Option<String>,
    pub boot_index: i32,
    pub volume_size: Option<u32>,
    pub volume_type: Option<String>,
    pub delete_on_termination: bool,
    pub device_type: Option<String>,
    pub disk_bus: Option<String>,
    pub guest_format: Option<String>,
}

impl Disk {
    pub fn local_root(image: &str) -> Self {
        Self {
            source_type: SourceType::Image,
            destination_type: DestinationType::Local,
            uuid: Some(image.to_owned()),
            boot_index: 0,
            volume_size: None,
            volume_type: None,
            delete_on_termination: true,
            device_type: None,
            disk_bus: None,
            guest_format: None,
        }
    }

    pub fn is_local_root(&self) -> bool {
        self.boots()
            && (self.source_type, self.destination_type) == (SourceType::Image, DestinationType::Local)
    }

    pub fn boots(&self) -> bool {
        self.boot_index == 0
    }

    pub fn is_a_volume(&self) -> bool {
        self.destination_type == DestinationType::Volume
    }

    /// Set unless Nova makes the disk.
    pub fn given_volume(&self) -> Option<&str> {
        self.uuid.as_deref().filter(|_| self.source_type == SourceType::Volume)
    }

    pub fn borrows_image(&self) -> bool {
        self.source_type == SourceType::Image && self.uuid.is_none()
    }
}

/// "40 GiB boot volume from image".
impl fmt::Display for Disk {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(size) = self.volume_size {
            let unit = if self.guest_format.as_deref() == Some("swap") { "MiB" } else { "GiB" };
            write!(out, "{size} {unit} ")?;
        }
        let role = if self.boots() { "boot " } else { "" };
        if let Some(id) = self.given_volume() {
            return write!(out, "{role}volume {id}");
        }
        let place = if self.destination_type == DestinationType::Local { "disk" } else { "volume" };
        write!(out, "{role}{place} from {}", format!("{:?}", self.source_type).to_lowercase())
    }
}

pub fn disks(spec: &InstanceSpec) -> Vec<Disk> {
    let devices = spec.block_device.as_deref().unwrap_or_default();
    let default_boot_index = |index: usize, source: SourceType| {
        let can_boot = source == SourceType::Image || (source != SourceType::Blank && !spec.names_an_image());
        let boots = index == 0 && can_boot && devices.iter().all(|device| device.boot_index != Some(0));
        if boots { 0 } else { -1 }
    };
    let disks = devices.iter().enumerate().map(|(index, device)| Disk {
        source_type: device.source_type,
        destination_type: device.destination_type.unwrap_or(DestinationType::Volume),
        uuid: device.uuid.as_ref().map(|id| id.to_ascii_lowercase()),
        boot_index: device.boot_index.unwrap_or(default_boot_index(index, device.source_type)),
        volume_size: device.volume_size.filter(|size| *size > 0),
        volume_type: device.volume_type.clone(),
        delete_on_termination: device.delete_on_termination.unwrap_or(false),
        device_type: device.device_type.clone(),
        disk_bus: device.disk_bus.clone(),
        guest_format: device.guest_format.clone(),
    });
    disks.collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn boot_indexes(spec: serde_json::Value) -> Vec<i32> {
        disks(&serde_json::from_value(spec).unwrap()).iter().map(|disk| disk.boot_index).collect()
    }

    #[test]
    fn the_first_disk_boots_unless_something_else_does() {
        let (volume, image) = (json!({"sourceType": "volume", "uuid": "v"}), json!({"sourceType": "image"}));
        assert_eq!(boot_indexes(json!({"blockDevice": [volume, volume]})), [0, -1]);
        assert_eq!(boot_indexes(json!({"imageName": "x", "blockDevice": [volume]})), [-1]);
        assert_eq!(boot_indexes(json!({"imageName": "x", "blockDevice": [image]})), [0]);
        assert_eq!(
            boot_indexes(json!({"blockDevice": [image, {"sourceType": "volume", "bootIndex": 0}]})),
            [-1, 0]
        );
    }

    #[test]
    fn empty_strings_never_reach_nova() {
        let spec = json!({"blockDevice": [{"sourceType": "blank", "deviceType": "", "diskBus": null, "destinationType": ""}]});
        let expected = json!([{"source_type": "blank", "destination_type": "volume", "boot_index": -1, "delete_on_termination": false}]);
        assert_eq!(json!(disks(&serde_json::from_value(spec).unwrap())), expected);
    }
}
