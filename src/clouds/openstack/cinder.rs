//! Volumes, snapshots and backups, as several kinds speak of them.

use super::nova::SERVERS;
use super::prelude::*;
use super::rest::{Collection, Links, MarkIn, Members, Observed};

pub const VOLUMES: &Collection = &Collection {
    listing: &["detail"],
    mark: MarkIn::Metadata,
    reshape: find_mark_of_restored,
    required: &["status", "size", "metadata", "attachments"],
    health,
    grade_deletion,
    create: Windows::seconds(30, 60 * 60),
    // Cinder changes the status before it answers; the ten seconds are for a lagging replica.
    change: Windows::seconds(10, 10 * 60),
    delete: SLOW,
    ..Collection::new(&CINDER, ("Volume", "volume"), ("volumes", "volume"))
};

pub const SNAPSHOTS: &Collection = &Collection {
    mark: MarkIn::Metadata,
    required: &["status", "volume_id", "metadata"],
    ..of_copies(("Snapshot", "snapshot"), ("snapshots", "snapshot"))
};

/// Only from 3.43 has a backup metadata, so its mark is in its description.
pub const BACKUPS: &Collection = &Collection {
    // The first that takes a zone.
    microversion: Some(51),
    required: &["status"],
    ..of_copies(("VolumeBackup", "backup"), ("backups", "backup"))
};

const fn of_copies(kind: (&'static str, &'static str), path: (&'static str, &'static str)) -> Collection {
    Collection {
        listing: &["detail"],
        health: health_of_copy,
        grade_deletion,
        create: Windows::seconds(30, 6 * 60 * 60),
        delete: SLOW,
        ..Collection::new(&CINDER, kind, path)
    }
}

fn health_of_copy(copy: &Observed) -> Health {
    match copy.state() {
        "available" => Health::Usable,
        "deleting" => Health::Going,
        "error" => {
            let cause = copy.get("fail_reason").unwrap_or_else(|| "Cinder gives no cause".to_owned());
            Health::Failed { cause, empty: true }
        }
        status if status.starts_with("error") => {
            Health::Held("only an administrator can reset that".to_owned())
        }
        _ => Health::Busy,
    }
}

/// Set on a volume that still has its mark where [`find_mark_of_restored`] looks.
pub const IS_RESTORED: &str = "settle:restored";

/// A restore replaces a volume's metadata with the backup's, another object's mark included. So a volume that is made from
/// one has its mark as its description, until the restore is over.
fn find_mark_of_restored(volume: &mut Members) {
    let description = Description::parse(volume.get("description").and_then(Value::as_str));
    let (Some(mark), "") = (description.mark, &*description.text) else { return };
    if let Some(Value::Object(metadata)) = volume.get_mut("metadata") {
        metadata.insert(OWNER_KEY.to_owned(), mark.to_string().into());
        volume.extend([("description".to_owned(), "".into()), (IS_RESTORED.to_owned(), true.into())]);
    }
}

/// The id in `field` or behind its twin, of what a resource is made from. `shown` is what an existing resource says it
/// was. Once it has been made, the source may go.
pub async fn source_behind(
    links: &mut Links<'_, '_>,
    (of, field): (&'static Collection, &str),
    (id, twin): (&Option<String>, &Option<ObjectRef>),
    shown: Option<Option<String>>,
) -> Result<Option<String>> {
    match (id, twin) {
        (Some(id), _) => {
            if shown.is_none() {
                links.cloud.require_in_cinder(of.one, id, field).await?;
            }
            Ok(Some(id.to_lowercase()))
        }
        (None, Some(reference)) => {
            let (resolver, field) = (&mut *links.resolver, format!("{field}Ref"));
            let followed = resolver.source(of.id(), &field, reference).map(|it| it.id);
            let as_found = shown.flatten().filter(|_| resolver.is_first_look());
            resolver
                .pin(&field, &reference.to_string(), async { as_found.map_or(followed, Ok) })
                .await
                .map(Some)
        }
        (None, None) => Ok(None),
    }
}

/// For what may copy or wipe the whole volume.
pub const SLOW: Windows = Windows::seconds(10, 6 * 60 * 60);

/// The attribute into which a read by id puts why a volume is in an error state.
pub const CAUSE: &str = "settle:cause";

fn health(volume: &Observed) -> Health {
    let cause = || volume.get(CAUSE).unwrap_or_else(|| "Cinder gives no cause".to_owned());
    match volume.state() {
        // A shelved server keeps its volumes reserved, and a backup may take hours. All of these take changes.
        "available" | "in-use" | "reserved" | "attaching" | "detaching" | "backing-up" | "uploading" => Health::Usable,
        "awaiting-transfer" => Health::Ailing(
            "it is on offer to another project, and no server can have it meanwhile; to take that back, find the offer \
             with `openstack volume transfer request list`, and withdraw it with `openstack volume transfer request delete`"
                .to_owned(),
        ),
        "deleting" => Health::Going,
        // The guard takes it for empty only if it saw the create itself fail.
        "error" => Health::Failed { cause: cause(), empty: true },
        status if status.starts_with("error") => Health::Held(format!(
            "{}. An administrator can end that with: openstack volume set --state STATE {}",
            cause().trim_end_matches('.'),
            volume.id
        )),
        _ => Health::Busy,
    }
}

/// The servers that have it, sorted.
pub fn holders(volume: &Observed) -> Vec<String> {
    let ids = volume.items("attachments").iter().filter_map(|it| it["server_id"].as_str());
    std::collections::BTreeSet::from_iter(ids).into_iter().map(str::to_owned).collect()
}

/// The kind that stands for a volume on a server.
pub const ATTACHMENT_KIND: &str = "VolumeAttach";

/// A wait for `server` to give up the volume, or a stall if nothing is about to detach it.
pub fn until_detached(
    resolver: &Resolver<'_>,
    (server, volume): (&str, &str),
    obstacle: &str,
    remedy: &str,
) -> Problem {
    let attachment = format!("{server}/{volume}");
    let holders = [((OpenStack::GROUP, ATTACHMENT_KIND), &*attachment), (SERVERS.id(), server)];
    resolver.until_freed(&holders, obstacle, remedy)
}

/// Whether no server but those of `own` keeps the volume from being attached.
pub async fn require_detached(
    cloud: &OpenStack,
    id: &str,
    own: &[&str],
    resolver: &Resolver<'_>,
) -> Result<()> {
    if !cloud.offers(&CINDER).await? {
        return Ok(());
    }
    let volume = VOLUMES.read(cloud, id).await?.filter(|it| it.attributes["multiattach"] != true);
    let Some(volume) = volume else { return Ok(()) };
    let Some(server) = holders(&volume).into_iter().find(|it| !own.contains(&it.as_str())) else {
        return Ok(());
    };
    let obstacle =
        format!("volume {} is attached to server {server}", cloud.id_and_name(id, volume.text("name")));
    let remedy = "unmount it there, and then delete its VolumeAttach or detach it, or choose another volume";
    Err(until_detached(resolver, (&server, id), &obstacle, remedy))
}

/// Whether a server can have the volume once the server `leaving` has let go of it (G12).
pub async fn require_attachable(cloud: &OpenStack, id: &str, leaving: &str) -> Result<()> {
    let Some(volume) = VOLUMES.read(cloud, id).await? else { return Ok(()) };
    let id = cloud.id_and_name(id, volume.text("name"));
    let message = match (holders(&volume).iter().find(|server| *server != leaving), volume.state()) {
        (Some(_), _) if volume.attributes["multiattach"] == true => return Ok(()),
        (Some(server), _) => {
            format!("volume {id} is attached to server {server}; unmount and detach it there first")
        }
        // A shelved server keeps its volumes reserved, and Cinder does not say for whom.
        (None, "available" | "in-use" | "reserved") => return Ok(()),
        (None, status) => format!("volume {id} is {status}, and can be attached only once it is available"),
    };
    Err(Problem::new(Reason::InUse, message))
}
