//! Every write to a server that exists: what it costs, and the request that makes it.

use secrecy::ExposeSecret;

use super::desired::Desired;
use super::image::IMAGE_KEY;
use super::interface::Interface;
use super::server::Observed;
use super::spec::PowerState;
use crate::clouds::openstack::prelude::*;

/// From here on a rebuild can change the key pair, and from the next the user data.
pub const REBUILD_WITH_KEY_PAIR: u16 = 54;
pub const REBUILD_WITH_USER_DATA: u16 = 57;
/// From here on an attachment's `delete_on_termination` can be changed.
pub const KEEPS_VOLUMES: u16 = 85;

/// Nova records a task before it answers, so a call shows at once; the ten seconds are for a lagging replica.
const QUICK: Windows = Windows::seconds(10, 5 * 60);
/// These copy disks.
pub const SLOW: Windows = Windows::seconds(10, 60 * 60);
/// Nova plugs and unplugs in the background, with no task to show for it.
const UNTRACKED: Windows = Windows::seconds(30, 5 * 60);

/// `after` is the newest entry of the action log before the call. A lost reply is traced from there.
#[serde_with::apply(Option => #[serde(default, skip_serializing_if = "Option::is_none")])]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all_fields = "camelCase")]
pub enum Change {
    Rename {
        name: String,
    },
    Describe {
        description: String,
    },
    // No value removes the key.
    Metadata {
        key: String,
        value: Option<String>,
    },
    // `all` is the whole new list, for a tag that cannot be addressed by itself.
    Tag {
        tag: String,
        present: bool,
        all: Option<Vec<String>>,
    },
    SecurityGroups {
        port: String,
        groups: Vec<String>,
    },
    Attach {
        interface: Interface,
        ports_before: Vec<String>,
    },
    Detach {
        port: String,
    },
    // Nova no longer deletes it with the server.
    KeepVolume {
        volume: String,
    },
    DeleteVolumeWithServer {
        volume: String,
    },
    // Like KeepVolume, for a port. It still carries the server's traffic, but no longer counts as its own.
    KeepPort {
        port: String,
    },
    Resize {
        flavor: String,
        after: Option<String>,
    },
    ConfirmResize,
    RevertResize,
    // The key pair, the user data and the metadata to keep come from the resolved spec when it is sent.
    Rebuild {
        image: String,
        after: Option<String>,
        #[serde(default)]
        was_off: bool,
    },
    Reboot {
        hard: bool,
        after: Option<String>,
    },
    Snapshot {
        name: String,
    },
    Start {
        after: Option<String>,
    },
    Stop {
        after: Option<String>,
    },
    Shelve {
        after: Option<String>,
    },
    ShelveOffload {
        after: Option<String>,
    },
    Unshelve {
        after: Option<String>,
    },
    Delete,
    ForceDelete,
}

impl Change {
    /// Nova garbles a tag in a URL unless it is ASCII. The whole list goes in a body, but would undo what
    /// someone else tags in the same instant, so it is only the fallback.
    pub fn tag(tag: &str, present: bool, current: &[String]) -> Self {
        let fits_a_url = tag.is_ascii() && !matches!(tag, "." | "..");
        let others = current.iter().filter(|other| other.to_lowercase() != tag.to_lowercase()).cloned();
        let all = (!fits_a_url).then(|| others.chain(present.then(|| tag.to_owned())).collect());
        Self::Tag { tag: tag.to_owned(), present, all }
    }

    pub fn step(&self) -> Step {
        use Impact::*;
        let (verb, impact, windows) = match self {
            Self::Rename { .. } => ("Rename", InPlace, QUICK),
            Self::Describe { .. } => ("Describe", InPlace, QUICK),
            Self::Metadata { value: Some(_), .. } => ("SetMetadata", InPlace, QUICK),
            Self::Metadata { value: None, .. } => ("RemoveMetadata", InPlace, QUICK),
            Self::Tag { present: true, .. } => ("AddTag", InPlace, QUICK),
            Self::Tag { present: false, .. } => ("RemoveTag", InPlace, QUICK),
            Self::SecurityGroups { .. } => ("SetSecurityGroups", InPlace, QUICK),
            Self::Attach { .. } => ("AttachInterface", InPlace, UNTRACKED),
            Self::Detach { .. } => ("DetachInterface", Disruptive, UNTRACKED),
            Self::KeepVolume { .. } => ("KeepVolume", InPlace, QUICK),
            Self::DeleteVolumeWithServer { .. } => ("SetDeleteOnTermination", InPlace, QUICK),
            Self::KeepPort { .. } => ("KeepPort", InPlace, QUICK),
            Self::Resize { .. } => ("Resize", Disruptive, SLOW),
            Self::ConfirmResize => ("ConfirmResize", InPlace, SLOW),
            Self::RevertResize => ("RevertResize", Disruptive, SLOW),
            Self::Rebuild { .. } => ("Rebuild", Destructive, SLOW),
            Self::Reboot { .. } => ("Reboot", Disruptive, QUICK),
            Self::Snapshot { .. } => ("Snapshot", Disruptive, SLOW),
            Self::Start { .. } => ("Start", InPlace, QUICK),
            Self::Stop { .. } => ("Stop", Disruptive, QUICK),
            Self::Shelve { .. } => ("Shelve", Disruptive, SLOW),
            Self::ShelveOffload { .. } => ("ShelveOffload", InPlace, SLOW),
            Self::Unshelve { .. } => ("Unshelve", InPlace, SLOW),
            Self::Delete => ("Delete", Destructive, QUICK),
            Self::ForceDelete => ("ForceDelete", Destructive, QUICK),
        };
        let subject = match self {
            Self::SecurityGroups { port, .. } | Self::Detach { port } | Self::KeepPort { port } => Some(port),
            Self::KeepVolume { volume } | Self::DeleteVolumeWithServer { volume } => Some(volume),
            _ => None,
        };
        let loses = matches!(self, Self::Rebuild { .. }).then_some("all that is on its root disk");
        let restarts = matches!(
            self,
            Self::Resize { .. }
                | Self::RevertResize
                | Self::Rebuild { .. }
                | Self::Reboot { .. }
                | Self::Start { .. }
                | Self::Stop { .. }
                | Self::Shelve { .. }
                | Self::Unshelve { .. }
        );
        Step { subject: subject.cloned(), loses, restarts, ..Step::new(verb, impact, windows, self) }
    }

    /// Its step, or why Nova would not take it even after the steps before it.
    pub fn through_nova(&self, desired: &Desired, observed: &Observed) -> Fix {
        let why = "Nova cannot change that on a shelved server; set powerState to active or shutoff first";
        let wakes = desired.spec.power_state.is_some_and(|it| it != PowerState::ShelvedOffloaded);
        if observed.server.is_shelved() && !wakes {
            Fix::Impossible(why.to_owned())
        } else {
            self.step().into()
        }
    }

    pub fn request(&self, id: &str, desired: Option<&Desired>) -> Request {
        let on_server = |method, rest: &[&str]| NOVA.call(method, &[&["servers", id], rest].concat());
        let action = |name: &str, body: Value| on_server(Method::POST, &["action"]).body(json!({name: body}));
        let update = |members: Value| on_server(Method::PUT, &[]).body(json!({"server": members}));
        let update_port = |port: &str, members: Value| {
            NEUTRON.call(Method::PUT, &["ports", port]).body(json!({"port": members}))
        };
        let set_flag = |volume: &str, is_deleted: bool| {
            on_server(Method::PUT, &["os-volume_attachments", volume])
                .body(json!({"volumeAttachment": {"volumeId": volume, "delete_on_termination": is_deleted}}))
                .up_to(KEEPS_VOLUMES)
        };
        match self {
            Self::Rename { name } => update(json!({"name": name})),
            Self::Describe { description } => update(json!({"description": description})),
            Self::Metadata { key, value: Some(value) } => {
                on_server(Method::POST, &["metadata"]).body(json!({"metadata": {key: value}}))
            }
            Self::Metadata { key, value: None } => on_server(Method::DELETE, &["metadata", key]),
            Self::Tag { all: Some(tags), .. } => {
                on_server(Method::PUT, &["tags"]).body(json!({"tags": tags}))
            }
            Self::Tag { tag, present, all: None } => {
                on_server(if *present { Method::PUT } else { Method::DELETE }, &["tags", tag])
            }
            // Nova adds and removes groups one at a time and by name. Neutron sets them all at once, by id.
            Self::SecurityGroups { port, groups } => update_port(port, json!({"security_groups": groups})),
            Self::Attach { interface, .. } => on_server(Method::POST, &["os-interface"])
                .body(json!({"interfaceAttachment": interface.as_attachment()})),
            Self::Detach { port } => on_server(Method::DELETE, &["os-interface", port]),
            Self::KeepVolume { volume } => set_flag(volume, false),
            Self::DeleteVolumeWithServer { volume } => set_flag(volume, true),
            // Nova finds the ports to delete by their device.
            Self::KeepPort { port } => update_port(port, json!({"device_id": "", "device_owner": ""})),
            Self::Resize { flavor, .. } => action("resize", json!({"flavorRef": flavor})),
            Self::ConfirmResize => action("confirmResize", Value::Null),
            Self::RevertResize => action("revertResize", Value::Null),
            Self::Rebuild { image, .. } => {
                let user_data = desired.and_then(Desired::user_data).cloned();
                action("rebuild", rebuild(image, desired)).up_to(REBUILD_WITH_USER_DATA).concealing(user_data)
            }
            Self::Reboot { hard, .. } => {
                action("reboot", json!({"type": if *hard { "HARD" } else { "SOFT" }}))
            }
            Self::Snapshot { name } => action("createImage", json!({"name": name})),
            Self::Start { .. } => action("os-start", Value::Null),
            Self::Stop { .. } => action("os-stop", Value::Null),
            Self::Shelve { .. } => action("shelve", Value::Null),
            Self::ShelveOffload { .. } => action("shelveOffload", Value::Null),
            Self::Unshelve { .. } => action("unshelve", Value::Null),
            Self::Delete => on_server(Method::DELETE, &[]),
            Self::ForceDelete => action("forceDelete", Value::Null),
        }
    }
}

fn rebuild(image: &str, desired: Option<&Desired>) -> Value {
    let mut body = json!({"imageRef": image});
    let Some(desired) = desired else { return body };
    // A rebuild replaces all metadata, so others' keys and the mark have to be sent along.
    let mut metadata = desired.current_metadata.clone();
    metadata.extend(desired.image_origin().map(|origin| (IMAGE_KEY.to_owned(), origin.to_string())));
    body["metadata"] = json!(metadata);
    if let Some(key_pair) =
        desired.spec.key_pair.as_ref().filter(|_| desired.microversion >= REBUILD_WITH_KEY_PAIR)
    {
        body["key_name"] = json!(key_pair);
    }
    if let Some(user_data) = desired.user_data().filter(|_| desired.microversion >= REBUILD_WITH_USER_DATA) {
        body["user_data"] = json!(user_data.expose_secret());
    }
    body
}
