//! The volumes that Nova makes for its servers.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::json;

use super::wire::{Outcome, Refusal, Reply, Request, microseconds};

pub const VOLUME_TYPES: [&str; 2] = ["__DEFAULT__", "Standard"];

#[derive(Default)]
pub struct Cinder {
    pub volumes: BTreeMap<String, Volume>,
}

pub struct Volume {
    pub project: &'static str,
    pub size: u64,
    pub kind: String,
    /// The image it was filled from.
    pub image: Option<String>,
    pub server: Option<String>,
    pub created: Timestamp,
}

impl Cinder {
    pub fn route(&self, request: &Request, path: &[&str]) -> Outcome {
        request.user()?;
        match (request.method.as_str(), path) {
            ("GET", ["volumes", id]) => self.show(request, id),
            ("GET", ["types"]) => {
                let types = VOLUME_TYPES.map(|name| json!({"id": name.to_lowercase(), "name": name}));
                Ok(Reply::json(200, json!({"volume_types": types})))
            }
            _ => Err(Refusal::no_route()),
        }
    }

    fn show(&self, request: &Request, id: &str) -> Outcome {
        let user = request.user()?;
        let volume = self.volumes.get(id).filter(|volume| user.may_see(volume.project));
        let volume = volume.ok_or_else(|| Refusal::new(404, format!("Volume {id} could not be found.")))?;
        let attachment = |server| json!({"id": id, "volume_id": id, "server_id": server});
        let mut view = json!({
            "id": id,
            "name": "",
            "description": "",
            "status": if volume.server.is_some() { "in-use" } else { "available" },
            "size": volume.size,
            "volume_type": volume.kind,
            "bootable": volume.image.is_some().to_string(),
            "attachments": volume.server.iter().map(attachment).collect::<Vec<_>>(),
            "availability_zone": "nova",
            "metadata": {},
            "created_at": microseconds(volume.created),
            "os-vol-tenant-attr:tenant_id": volume.project,
        });
        if let Some(image) = &volume.image {
            view["volume_image_metadata"] = json!({"image_id": image});
        }
        Ok(Reply::json(200, json!({"volume": view})))
    }
}
