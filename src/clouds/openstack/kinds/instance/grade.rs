//! What a server and its action log show of a change (G3).

use super::prelude::*;
use super::server::Action;
use super::state;

pub fn grade(change: &Change, request_id: Option<&str>, observed: &Observed) -> Grade {
    let server = &observed.server;
    let shown = |done: bool| if done { Grade::Done } else { Grade::NoTrace };
    let health = state::health(observed);
    let logged = |name, after: &Option<String>| Trail::of(observed, name, request_id, after.as_deref());
    let reaches = |name, after, statuses: &[&str]| match server.rests_in(statuses) {
        true => Grade::Done,
        false => logged(name, after).failure(observed),
    };
    match change {
        // Anything but the server's absence leaves a deletion unfinished, and the guard sees that itself.
        Change::Delete if server.status == "SOFT_DELETED" => Grade::Done,
        Change::Delete | Change::ForceDelete => {
            let going = server.status == "DELETED"
                || matches!(server.task_state.as_deref(), Some("deleting" | "soft-deleting"));
            if going { Grade::Pending } else { Grade::NoTrace }
        }
        Change::Rename { name } => shown(server.name == *name),
        Change::Describe { description } => shown(server.description.as_ref() == Some(description)),
        Change::Metadata { key, value } => shown(server.metadata.get(key) == value.as_ref()),
        Change::Tag { tag, present, .. } => shown(super::diff::has_tag(&server.tags, tag) == *present),
        Change::KeepVolume { volume } => shown(server.volumes_deleted_with_it().all(|id| id != volume)),
        Change::DeleteVolumeWithServer { volume } => {
            shown(server.volumes_deleted_with_it().any(|id| id == volume))
        }
        Change::KeepPort { port } => shown(observed.port(port).is_none()),
        _ if matches!(health, Health::Busy) => Grade::Pending,
        Change::SecurityGroups { port, groups } => {
            shown(observed.port(port).is_some_and(|it| super::interfaces::has_exactly(it, groups)))
        }
        Change::Attach { interface, ports_before } => {
            shown(observed.ports.iter().any(|port| interface.fits(port) && !ports_before.contains(&port.id)))
        }
        Change::Detach { port } => shown(health.takes_changes() && observed.port(port).is_none()),
        Change::Resize { flavor, after } => resize(flavor, &logged("resize", after), &health, observed),
        // These are follow-ups, and the resize that they belong to is what gets graded.
        Change::ConfirmResize | Change::RevertResize => Grade::NoTrace,
        Change::Rebuild { image, .. } if observed.actions.is_empty() => match (request_id, health) {
            (Some(_), Health::Usable | Health::Ailing(_)) if server.image_id() == Some(image) => Grade::Done,
            // Taking it for lost would wipe the disk again on the same approval.
            _ => Grade::Failed(
                "Nova hides its action log, so nothing shows that the rebuild worked".to_owned(),
            ),
        },
        Change::Rebuild { image, after, was_off } => match logged("rebuild", after) {
            // Nova shows it running for a moment, before it turns it off again.
            Trail { ours: Some(action), later }
                if *was_off && server.status == "ACTIVE" && !action.failed() && later.is_empty() =>
            {
                Grade::Pending
            }
            // With the image unchanged, only the log tells a rebuild that is done from one that never began.
            Trail { ours: Some(action), .. } if !action.failed() && health.takes_changes() => {
                shown(server.image_id() == Some(image))
            }
            trail => trail.failure(observed),
        },
        // Taking it for lost would reboot it twice.
        Change::Reboot { .. } if observed.actions.is_empty() => Grade::Shown,
        Change::Reboot { after, .. } => match logged("reboot", after) {
            Trail { ours: Some(action), .. } if !action.failed() && health.takes_changes() => Grade::Done,
            trail => trail.failure(observed),
        },
        // Only the image shows that.
        Change::Snapshot { .. } => Grade::NoTrace,
        Change::Start { after } => reaches("start", after, &["ACTIVE"]),
        Change::Stop { after } => reaches("stop", after, &["SHUTOFF"]),
        Change::Shelve { after } => reaches("shelve", after, &["SHELVED", "SHELVED_OFFLOADED"]),
        Change::ShelveOffload { after } => reaches("shelveOffload", after, &["SHELVED_OFFLOADED"]),
        Change::Unshelve { after } => reaches("unshelve", after, &["ACTIVE", "SHUTOFF"]),
    }
}

/// Nova accepts a resize that it cannot place, and then puts the server back with no fault to show for it.
fn resize(flavor: &str, trail: &Trail<'_>, health: &Health, observed: &Observed) -> Grade {
    let followed_by = |name: &str| trail.later.iter().any(|action| action.action == name);
    match health {
        Health::Unconfirmed(_) if observed.server.flavor.id == flavor => Grade::Unconfirmed,
        Health::Usable | Health::Ailing(_) | Health::Held(_) if observed.server.flavor.id == flavor => {
            Grade::Done
        }
        Health::Failed { .. } => trail.failure(observed),
        _ if followed_by("revertResize") => Grade::Reverted,
        _ if followed_by("confirmResize") && trail.ours.is_some_and(|action| !action.failed()) => {
            Grade::Failed("someone else resized the server again".to_owned())
        }
        _ => trail.failure(observed),
    }
}

/// Our call in the action log, and what was logged after it.
struct Trail<'a> {
    ours: Option<&'a Action>,
    later: Vec<&'a Action>,
}

impl<'a> Trail<'a> {
    /// Without a request id, which a lost reply takes with it, the first action of that name is taken for ours.
    fn of(observed: &'a Observed, name: &str, request_id: Option<&str>, after: Option<&str>) -> Self {
        let actions = observed.actions_since(after);
        let by_id = actions.iter().position(|it| {
            it.action == name && request_id.is_some() && it.request_id.as_deref() == request_id
        });
        let by_name = actions.iter().position(|it| it.action == name);
        let mut from_ours = actions.into_iter().skip(by_id.or(by_name).unwrap_or(usize::MAX));
        Self { ours: from_ours.next(), later: from_ours.collect() }
    }

    /// For a server that has come to rest without the change. An entry with no error may just be ahead of
    /// the server that was read, so it proves nothing.
    fn failure(&self, observed: &Observed) -> Grade {
        let broke = observed.server.status == "ERROR";
        let Some(action) = self.ours.filter(|action| action.failed() || broke) else { return Grade::NoTrace };
        let request = action.request_id.as_deref().unwrap_or("unknown");
        let cause = match (observed.server.fault().filter(|_| broke), action.failed_event.as_deref()) {
            (Some(fault), _) => fault.trim_end_matches('.').to_owned(),
            (None, Some("cold_migrate" | "conductor_migrate_server")) => {
                "it could not be scheduled, most likely as no host has room for the flavor".to_owned()
            }
            (None, Some("compute_resize_instance")) => {
                "the source host refused, most likely as the disk would shrink".to_owned()
            }
            (None, Some(event)) => format!("it went wrong in {event}"),
            (None, None) => "only the cloud's operator can see why".to_owned(),
        };
        Grade::Failed(format!("Nova's action log shows that {} {request} failed: {cause}", action.action))
    }
}

#[cfg(test)]
mod tests {
    use super::super::server::{Reference, Server};
    use super::*;

    /// `log` is oldest first; a `!` marks an action that failed. Request ids count up from req-0.
    fn observed(status: &str, task: Option<&str>, flavor: &str, log: &[&str]) -> Observed {
        let action = |(number, name): (usize, &&str)| Action {
            action: name.trim_end_matches('!').into(),
            request_id: Some(format!("req-{number}")),
            message: name.ends_with('!').then(|| "Error".into()),
            ..Action::default()
        };
        let server = Server {
            status: status.into(),
            task_state: task.map(Into::into),
            flavor: Reference { id: flavor.into() },
            ..Server::default()
        };
        Observed {
            server,
            actions: log.iter().enumerate().map(action).rev().collect(),
            ..Observed::default()
        }
    }

    fn resize_after(position: &str, observed: &Observed) -> Grade {
        grade(&Change::Resize { flavor: "new".into(), after: Some(position.into()) }, None, observed)
    }

    #[test]
    fn a_resize_is_graded_through_each_state_that_nova_shows() {
        for (status, task, flavor, log, expected) in [
            ("ACTIVE", None, "old", &["create"][..], Grade::NoTrace),
            ("RESIZE", Some("resize_finish"), "new", &[], Grade::Pending),
            ("VERIFY_RESIZE", None, "new", &["create", "resize"], Grade::Unconfirmed),
            ("VERIFY_RESIZE", None, "new", &["create", "resize", "confirmResize"], Grade::Pending),
            ("VERIFY_RESIZE", Some("powering-off"), "old", &[], Grade::Pending),
            ("ACTIVE", None, "new", &["create", "resize", "confirmResize"], Grade::Done),
            ("SHUTOFF", None, "new", &["create", "resize", "confirmResize"], Grade::Done),
            ("ACTIVE", None, "old", &["create", "resize", "revertResize"], Grade::Reverted),
            ("ACTIVE", None, "old", &["create", "resize"], Grade::NoTrace),
            ("NEVER_HEARD_OF", None, "new", &["create", "resize"], Grade::Pending),
        ] {
            let grade = resize_after("req-0", &observed(status, task, flavor, log));
            assert_eq!(grade, expected, "{status} {flavor} {log:?}");
        }
    }

    #[test]
    fn a_silent_failure_is_found_in_the_log_but_an_earlier_one_is_not_ours() {
        let server = observed("ACTIVE", None, "old", &["create", "resize!"]);
        assert!(matches!(resize_after("req-0", &server), Grade::Failed(cause) if cause.contains("req-1")));
        assert_eq!(resize_after("req-1", &server), Grade::NoTrace);
    }

    #[test]
    fn a_server_in_error_is_not_resized_whatever_flavor_it_shows() {
        let server = observed("ERROR", None, "new", &["create", "resize"]);
        assert!(matches!(resize_after("req-0", &server), Grade::Failed(_)));
    }

    #[test]
    fn a_rebuild_is_never_taken_for_lost_where_the_log_is_hidden() {
        let mut server = observed("ACTIVE", None, "old", &[]);
        server.server.image = Some("same".into());
        let rebuild = Change::Rebuild { image: "same".into(), after: None, was_off: false };
        assert_eq!(grade(&rebuild, Some("req-1"), &server), Grade::Done);
        assert!(matches!(grade(&rebuild, None, &server), Grade::Failed(_)));
    }

    #[test]
    fn a_rebuild_of_a_server_that_was_off_ends_when_it_is_off_again() {
        let graded = |status, log| {
            let mut server = observed(status, None, "old", log);
            server.server.image = Some("same".into());
            grade(&Change::Rebuild { image: "same".into(), after: None, was_off: true }, None, &server)
        };
        assert_eq!(graded("ACTIVE", &["rebuild"]), Grade::Pending);
        assert_eq!(graded("SHUTOFF", &["rebuild"]), Grade::Done);
        assert_eq!(graded("ACTIVE", &["rebuild", "start"]), Grade::Done);
    }

    #[test]
    fn an_active_server_whose_guest_is_lost_is_ailing_and_still_takes_changes() {
        let mut server = observed("ACTIVE", None, "new", &["create", "resize", "confirmResize"]);
        server.server.power_state = Some(0);
        assert!(matches!(state::health(&server), Health::Ailing(_)));
        assert_eq!(resize_after("req-0", &server), Grade::Done);
    }

    #[test]
    fn an_administrators_migration_is_not_ours_to_confirm() {
        let migrated =
            observed("VERIFY_RESIZE", None, "old", &["create", "resize", "confirmResize", "migrate"]);
        assert!(matches!(state::health(&migrated), Health::Busy));
    }
}
