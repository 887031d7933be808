//! An Instance's spec with ids for its names, and the contents of its Secret.

use std::collections::BTreeMap;

use secrecy::SecretString;

use super::disks::Disk;
use super::image::Origin;
use super::interface::Interface;
use super::spec::InstanceSpec;
use crate::clouds::openstack::prelude::*;

pub struct Desired {
    /// With the ids that its references stand for.
    pub spec: InstanceSpec,
    pub name: String,
    pub flavor_id: String,
    pub flavor_label: String,
    /// What `imageId` or `imageName` stands for, if the server or one of its disks uses it.
    pub image_id: Option<String>,
    pub disks: Vec<Disk>,
    /// They are other objects', so they outlive the server whatever `disks` says.
    pub volumes_to_keep: Vec<String>,
    /// How the server differs from `disks`, which takes more than the server to tell.
    pub disk_differences: Vec<Difference>,
    pub interfaces: Option<Vec<Interface>>,
    /// Those of them that have to wait, and for what.
    pub not_attachable: Vec<(Interface, Problem)>,
    /// What they wait for is waiting for an interface that this server gives up (G13).
    pub makes_way: bool,
    /// The ports that those interfaces have so far.
    pub matched_ports: Vec<String>,
    /// Ids, sorted.
    pub security_groups: Option<Vec<String>>,
    /// Otherwise they are set once the server is there.
    pub create_takes_groups: bool,
    /// By id, what the spec calls its networks, ports and security groups.
    pub names: Entries,
    pub has_run: bool,
    pub reboots: [super::reboot::Request; 2],
    /// Of a server that is off, though the spec does not ask for that.
    pub stopped_by: Option<Author>,
    /// In base64. A running server does not mind if its Secret has gone; only a rebuild does.
    pub user_data: Result<Option<SecretString>>,
    /// The server's metadata, for a rebuild to keep.
    pub current_metadata: BTreeMap<String, String>,
    /// The newest that Nova speaks.
    pub microversion: u16,
}

impl Desired {
    /// The image that the root disk is made from, unless a block device is the root disk.
    pub fn root_image(&self) -> Option<&str> {
        self.image_id.as_deref().filter(|_| !self.disks.iter().any(Disk::boots))
    }

    pub fn name_of<'a>(&'a self, id: &'a str) -> &'a str {
        self.names.get(id).map_or(id, String::as_str)
    }

    pub fn image_origin(&self) -> Option<Origin> {
        Some(Origin::new(self.image_id.as_ref()?, self.spec.image_name.as_deref()))
    }

    /// Nova adds no entry for an image root to a list that it is given, so this has one.
    pub fn disks_to_create(&self) -> Vec<Disk> {
        let as_sent = |disk: &Disk| {
            let is_kept = disk.uuid.as_ref().is_some_and(|id| self.volumes_to_keep.contains(id));
            Disk { delete_on_termination: disk.delete_on_termination && !is_kept, ..disk.clone() }
        };
        self.root_image().map(Disk::local_root).into_iter().chain(self.disks.iter().map(as_sent)).collect()
    }

    pub fn user_data(&self) -> Option<&SecretString> {
        self.user_data.as_ref().ok()?.as_ref()
    }
}
