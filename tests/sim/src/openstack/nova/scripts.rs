//! The states that each operation goes through, as recorded from real Nova.

use std::sync::Arc;
use std::time::Duration;

use super::block_devices::BlockDevice;
use super::flavors::Flavor;
use super::interfaces::Nic;
use super::jobs::Step::{self, *};
use super::server::VmState::{self, *};
use super::server::{Migration, Server};
use crate::openstack::Settings;

/// Every passing state lasts at least this long, so that a caller can meet it.
pub const BEAT: Duration = Duration::from_millis(30);
const LAB_CONFIRM_WINDOW: Duration = Duration::from_secs(2);
const BUILD_EVENT: &str = "compute__do_build_and_run_instance";

/// How long the hypervisor takes over one step for this server.
pub fn step_time(settings: &Settings, server: &Server) -> Duration {
    let own = server
        .metadata
        .get("lab_delay")
        .and_then(|text| Duration::try_from_secs_f64(text.parse().ok()?).ok());
    own.unwrap_or(settings.step_delay).saturating_add(BEAT)
}

fn hypervisor(settings: &Settings, server: &Server) -> Step {
    Wait(step_time(settings, server))
}

fn asked_to_fail(step: &str) -> Step {
    Fault(format!("lab_fail asked {step} to fail"))
}

pub fn build(settings: &Settings, server: &Server, nics: Vec<Nic>, devices: Vec<BlockDevice>) -> Vec<Step> {
    let mut steps = vec![Task("scheduling"), Wait(BEAT * 2)];
    if !server.flavor.fits_a_host() {
        steps.extend([
            Failed("conductor_schedule_and_build_instances"),
            Fault("No valid host was found. ".into()),
        ]);
        return steps;
    }
    steps.extend([NoTask, Wait(BEAT), Host(true), Task("networking"), Wait(BEAT), Plug(nics)]);
    steps.extend([Task("block_device_mapping"), Wait(BEAT), Attach(devices)]);
    steps.extend([Task("spawning"), hypervisor(settings, server)]);
    if server.fails_at("spawn") {
        steps.extend(give_up(server));
    } else {
        steps.extend([Launched, StartGuest, Become(Active), Passed(BUILD_EVENT)]);
    }
    steps.push(DeleteIfAsked);
    steps
}

/// For what fails on every host alike.
pub fn build_on_no_host(server: &Server) -> Vec<Step> {
    let start = [Task("scheduling"), Wait(BEAT * 2), Host(true), Task("networking"), Wait(BEAT)];
    start.into_iter().chain(give_up(server)).chain([DeleteIfAsked]).collect()
}

/// Nova looks for another host before it gives up, and the log shows no error.
fn give_up(server: &Server) -> [Step; 6] {
    let message = format!(
        "Exceeded maximum number of retries. Exhausted all hosts available for retrying build failures for \
         instance {}.",
        server.id
    );
    [UnplugAll, Host(false), Task("scheduling"), Passed(BUILD_EVENT), Wait(BEAT), Fault(message)]
}

pub fn abort_build(server: &Server) -> Vec<Step> {
    let message = format!(
        "Build of instance {} aborted: Failed to allocate the network(s), not rescheduling.",
        server.id
    );
    vec![UnplugAll, Host(false), Failed(BUILD_EVENT), Fault(message), DeleteIfAsked]
}

pub fn resize(settings: &Settings, server: &Server, flavor: Arc<Flavor>) -> Vec<Step> {
    let mut steps = vec![Task("resize_prep"), Wait(BEAT * 2)];
    // The two silent failures: the server goes back to what it was, with no fault.
    if !flavor.fits_a_host() {
        steps.extend([Failed("conductor_migrate_server"), Failed("cold_migrate"), NoTask]);
        return steps;
    }
    steps.extend([Passed("conductor_migrate_server"), Passed("cold_migrate"), Passed("compute_prep_resize")]);
    steps.push(Task("resize_migrating"));
    if server.image.is_some() && flavor.disk < server.flavor.disk {
        steps.extend([Wait(BEAT), Failed("compute_resize_instance"), NoTask]);
        return steps;
    }
    steps.extend([StopGuest, hypervisor(settings, server)]);
    if server.fails_at("migrate_disk") {
        steps.extend([Failed("compute_resize_instance"), asked_to_fail("migrate_disk")]);
        return steps;
    }
    steps.extend([Task("resize_migrated"), Passed("compute_resize_instance"), Wait(BEAT)]);
    steps.extend([SetFlavor(flavor), Task("resize_finish"), hypervisor(settings, server)]);
    if server.fails_at("finish_resize") {
        steps.extend([
            SetFlavor(server.flavor.clone()),
            Failed("compute_finish_resize"),
            asked_to_fail("finish_resize"),
        ]);
        return steps;
    }
    steps.extend((server.state == Active).then_some(StartGuest));
    steps.extend([Launched, Become(Resized), Passed("compute_finish_resize")]);
    let asked = server.metadata.get("lab_auto_confirm").is_some_and(|value| value == "true");
    if let Some(window) = settings.confirm_window.or(asked.then_some(LAB_CONFIRM_WINDOW)) {
        steps.extend([Wait(window), AutoConfirm]);
    }
    steps
}

/// Sets no task, so the server looks unconfirmed until the very end.
pub fn confirm(settings: &Settings, server: &Server, migration: &Migration) -> Vec<Step> {
    vec![hypervisor(settings, server), Become(migration.old_state), Passed("compute_confirm_resize")]
}

pub fn revert(settings: &Settings, server: &Server, migration: Migration) -> Vec<Step> {
    let mut steps = vec![Task("resize_reverting"), StopGuest, Wait(BEAT), Passed("compute_revert_resize")];
    steps.extend([SetFlavor(migration.old_flavor), hypervisor(settings, server), Launched]);
    steps.push(Passed("compute_finish_revert_resize"));
    match migration.old_state {
        // This reads VERIFY_RESIZE once more, with the old flavor.
        Stopped => steps.extend(stop(settings, server)),
        state => steps.extend([StartGuest, Become(state)]),
    }
    steps
}

pub fn stop(settings: &Settings, server: &Server) -> Vec<Step> {
    vec![
        Task("powering-off"),
        StopGuest,
        hypervisor(settings, server),
        Become(Stopped),
        Passed("compute_stop_instance"),
    ]
}

pub fn start(settings: &Settings, server: &Server) -> Vec<Step> {
    vec![
        Task("powering-on"),
        hypervisor(settings, server),
        StartGuest,
        Become(Active),
        Passed("compute_start_instance"),
    ]
}

pub fn reboot(settings: &Settings, server: &Server) -> Vec<Step> {
    let end = Passed("compute_reboot_instance");
    vec![Task("rebooting"), StopGuest, hypervisor(settings, server), StartGuest, Become(Active), end]
}

pub fn snapshot(settings: &Settings, server: &Server) -> Vec<Step> {
    vec![Task("image_uploading"), hypervisor(settings, server), NoTask, Passed("compute_snapshot_instance")]
}

/// An operation in which the lab's hypervisor takes no time.
pub fn quick(task: &'static str, state: VmState, event: &'static str) -> Vec<Step> {
    vec![Task(task), Wait(BEAT), Become(state), Passed(event)]
}

pub fn shelve(settings: &Settings, server: &Server) -> Vec<Step> {
    let mut steps = vec![Task("shelving"), StopGuest, hypervisor(settings, server)];
    if server.volume_backed {
        steps.extend([Host(false), Become(ShelvedOffloaded), Passed("compute_shelve_offload_instance")]);
    } else {
        steps.extend([
            Task("shelving_image_uploading"),
            Wait(BEAT),
            Become(Shelved),
            Task("shelving_offloading"),
        ]);
        steps.extend([hypervisor(settings, server), Host(false), Become(ShelvedOffloaded)]);
        steps.push(Passed("compute_shelve_instance"));
    }
    steps
}

/// Ends in `ACTIVE` even if the server was stopped before it was shelved.
pub fn unshelve(settings: &Settings, server: &Server) -> Vec<Step> {
    let mut steps = vec![Task("unshelving"), Wait(BEAT), Passed("schedule_instances")];
    steps.extend([Task("spawning"), hypervisor(settings, server)]);
    if server.fails_at("spawn") {
        steps.extend([Failed("compute_unshelve_instance"), NoTask]);
    } else {
        steps.extend([Host(true), Launched, StartGuest, Become(Active), Passed("compute_unshelve_instance")]);
    }
    steps
}

pub fn rebuild(settings: &Settings, server: &Server) -> Vec<Step> {
    let mut steps =
        vec![Task("rebuilding"), StopGuest, Passed("rebuild_server"), hypervisor(settings, server)];
    steps.extend([Task("rebuild_block_device_mapping"), Wait(BEAT)]);
    steps.extend([Task("rebuild_spawning"), hypervisor(settings, server)]);
    if server.fails_at("spawn") {
        steps.extend([Failed("compute_rebuild_instance"), asked_to_fail("spawn")]);
        return steps;
    }
    steps.extend([Launched, StartGuest, Become(Active), Passed("compute_rebuild_instance")]);
    if server.state == Stopped {
        steps.push(Wait(BEAT));
        steps.extend(stop(settings, server));
    }
    steps
}

/// `GET` answers 200 with `DELETED` for a moment before the 404.
pub fn terminate() -> Vec<Step> {
    vec![
        StopGuest,
        Wait(BEAT),
        Destroy,
        Become(Deleted),
        Passed("compute_terminate_instance"),
        Wait(BEAT),
        Forget,
    ]
}
