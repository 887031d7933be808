//! Which fields a spec manages, and how a server differs from them.

use super::change::{KEEPS_VOLUMES, REBUILD_WITH_KEY_PAIR, REBUILD_WITH_USER_DATA};
use super::create::{TAGS_AT_CREATE, scheduler_hints};
use super::prelude::*;
use super::spec::PowerState;
use super::{interfaces, reboot, user_data, volumes};
use crate::guard::Value;

/// Nova's usual database does not tell "Web" from "web".
pub fn has_tag(tags: &[String], tag: &str) -> bool {
    tags.iter().any(|other| other.to_lowercase() == tag.to_lowercase())
}

pub fn targets(desired: &Desired) -> Vec<Target> {
    let spec = &desired.spec;
    let text = |field, text: Option<&str>| text.map(|text| Target::new(field, Value::text(text)));
    let image = |id| Value::labelled(id, spec.image_name.as_deref().unwrap_or(id));
    let optional = [
        text("name", Some(&desired.name)),
        text("description", spec.description.as_deref()),
        Some(Target::new("flavor", Value::labelled(&desired.flavor_id, &desired.flavor_label))),
        desired.root_image().map(|id| Target::new("image", image(id))),
        text("keyPair", spec.key_pair.as_deref()),
        text("availabilityZone", spec.zone()),
        text("configDrive", spec.config_drive.map(|on| if on { "true" } else { "false" })),
        user_data::value(spec).map(|value| Target::new("userData", value)),
        spec.scheduler_hints
            .as_ref()
            .map(|_| Target::new("schedulerHints", Value::text(&json!(scheduler_hints(spec)).to_string()))),
        spec.power_state.map(power),
        // A server is there to run. The stamp is another, so that asking for `active` is an edit.
        (spec.power_state.is_none() && desired.has_run)
            .then(|| Target::new("powerState", Value::labelled("running", "active"))),
    ];
    let metadata = Fields::default().with_map("metadata", spec.metadata.as_ref()).targets();
    let tag = |tag| {
        Target::new(format!("tags.{tag}"), Value::text("set"))
            .set_by_create_if(desired.microversion >= TAGS_AT_CREATE)
    };
    let tags = spec.distinct_tags().into_iter().map(tag);
    let lists = volumes::targets(desired).into_iter().chain(interfaces::targets(desired));
    optional
        .into_iter()
        .flatten()
        .chain(metadata)
        .chain(tags)
        .chain(lists)
        .chain(reboot::targets(desired))
        .collect()
}

/// Nova starts every new server.
fn power(state: PowerState) -> Target {
    let target = |text| Target::new("powerState", Value::text(text));
    match state {
        PowerState::Active => target("active"),
        PowerState::Shutoff => target("shutoff").set_after_create_by("Stop", Impact::Disruptive),
        PowerState::ShelvedOffloaded => {
            target("shelved_offloaded").set_after_create_by("Shelve", Impact::Disruptive)
        }
    }
}

pub fn differences(desired: &Desired, observed: &Observed, applied: &[&str]) -> Vec<Difference> {
    let mut diff = Diff { desired, observed, applied, found: Vec::new() };
    // A shelved server takes little else, so it wakes first. Any other change of power comes last.
    let power_first = observed.server.is_shelved();
    if power_first {
        diff.power();
    }
    diff.kept_volumes();
    diff.found.extend(desired.disk_differences.iter().cloned());
    diff.labels();
    diff.metadata();
    diff.tags();
    diff.found.extend(interfaces::differences(desired, observed, applied));
    // Before a rebuild, so that the flavor is large enough for the new image.
    diff.flavor();
    diff.root_disk();
    diff.fixed_at_creation();
    diff.found.extend(reboot::differences(desired, observed));
    if !power_first {
        diff.power();
    }
    diff.found
}

struct Diff<'a> {
    desired: &'a Desired,
    observed: &'a Observed,
    applied: &'a [&'a str],
    found: Vec<Difference>,
}

impl<'a> Diff<'a> {
    fn add(&mut self, field: impl Into<String>, observed: Value, fix: impl Into<Fix>) {
        self.found.push(Difference::new(field, observed, fix));
    }

    fn applied_under(&self, prefix: &'a str) -> impl Iterator<Item = &'a str> + use<'a> {
        self.applied.iter().filter_map(move |field| field.strip_prefix(prefix))
    }

    fn kept_volumes(&mut self) {
        let desired = self.desired;
        for volume in desired.volumes_to_keep.iter().filter(|_| desired.microversion >= KEEPS_VOLUMES) {
            let step = Change::KeepVolume { volume: volume.clone() }.step();
            self.add(format!("deleteOnTermination.{volume}"), Value::text("true"), step);
        }
    }

    fn labels(&mut self) {
        let (desired, server) = (self.desired, &self.observed.server);
        if server.name != desired.name {
            self.add("name", Value::text(&server.name), Change::Rename { name: desired.name.clone() }.step());
        }
        if let Some(description) =
            desired.spec.description.clone().filter(|it| server.description.as_ref() != Some(it))
        {
            let shown = Value::optional(server.description.as_deref());
            self.add("description", shown, Change::Describe { description }.step());
        }
    }

    fn metadata(&mut self) {
        let (Some(wanted), observed) = (&self.desired.spec.metadata, self.observed) else { return };
        let dropped =
            self.applied_under("metadata.").filter(|key| !wanted.contains_key(*key)).map(|key| (key, None));
        for (key, value) in dropped.chain(wanted.iter().map(|(key, value)| (key.as_str(), Some(value)))) {
            let actual = observed.server.metadata.get(key);
            if actual != value {
                let change = Change::Metadata { key: key.to_owned(), value: value.cloned() };
                let shown = Value::optional(actual.map(String::as_str));
                self.add(format!("metadata.{key}"), shown, change.through_nova(self.desired, observed));
            }
        }
    }

    fn tags(&mut self) {
        let (spec, observed) = (&self.desired.spec, self.observed);
        let Some(wanted) = &spec.tags else { return };
        let dropped = self.applied_under("tags.").filter(|tag| !has_tag(wanted, tag)).map(|tag| (tag, false));
        for (tag, present) in dropped.chain(spec.distinct_tags().into_iter().map(|tag| (tag, true))) {
            if has_tag(&observed.server.tags, tag) != present {
                let shown = if present { Value::none() } else { Value::text("set") };
                let change = Change::tag(tag, present, &observed.server.tags);
                self.add(format!("tags.{tag}"), shown, change.through_nova(self.desired, observed));
            }
        }
    }

    fn flavor(&mut self) {
        let (observed, actual) = (self.observed, &self.observed.server.flavor.id);
        if *actual != self.desired.flavor_id {
            let change =
                Change::Resize { flavor: self.desired.flavor_id.clone(), after: observed.log_position() };
            let shown = Value::labelled(actual, observed.flavor_name.as_ref().unwrap_or(actual));
            self.add("flavor", shown, change.through_nova(self.desired, observed));
        }
    }

    /// What a rebuild can change. It wipes the root disk, but keeps the server's id, ports and volumes.
    fn root_disk(&mut self) {
        let (desired, observed) = (self.desired, self.observed);
        let own_image = observed.server.image_id().filter(|_| !desired.disks.iter().any(Disk::boots));
        let rebuild = |needs: u16| match (&desired.user_data, own_image) {
            // Any rebuild carries the user data, and going without it would boot a server that nobody set up.
            (Err(problem), _) if !problem.reason.needs_a_person() => Fix::Await(problem.clone()),
            (Err(problem), _) => Fix::Impossible(problem.message.clone()),
            (Ok(_), Some(own)) if desired.microversion >= needs => {
                let image = desired.root_image().unwrap_or(own).to_owned();
                Change::Rebuild { image, after: observed.log_position(), was_off: observed.server.is_off() }
                    .through_nova(desired, observed)
            }
            _ => Fix::Replace,
        };
        if desired.root_image().is_some_and(|id| observed.server.image_id() != Some(id)) {
            self.add("image", Value::optional(observed.server.image_id()), rebuild(1));
        }
        if desired.spec.key_pair.is_some() && desired.spec.key_pair != observed.server.key_name {
            let shown = Value::optional(observed.server.key_name.as_deref());
            self.add("keyPair", shown, rebuild(REBUILD_WITH_KEY_PAIR));
        }
        self.found.push(Difference::unreadable("userData", rebuild(REBUILD_WITH_USER_DATA)));
    }

    fn fixed_at_creation(&mut self) {
        let (spec, server) = (&self.desired.spec, &self.observed.server);
        // An offloaded server is in no zone.
        if spec.zone().is_some_and(|zone| !server.zone.is_empty() && zone != server.zone) {
            self.add("availabilityZone", Value::text(&server.zone), Fix::Replace);
        }
        match (spec.config_drive, server.config_drive) {
            (Some(true), false) => self.add("configDrive", Value::text("false"), Fix::Replace),
            // A cloud may force one on every server, so having one is no drift. Turning it off is still an edit.
            (Some(false), true) if self.applied.contains(&"configDrive") => {
                self.found.push(Difference::unreadable("configDrive", Fix::Replace))
            }
            _ => {}
        }
        // An empty list that was never anything else asks for no change.
        let hints_matter = spec.scheduler_hints.is_none() || !scheduler_hints(spec).is_empty();
        if hints_matter || self.applied.contains(&"schedulerHints") {
            self.found.push(Difference::unreadable("schedulerHints", Fix::Replace));
        }
    }

    fn power(&mut self) {
        let Some(wanted) = self.desired.spec.power_state else { return self.unasked_stop() };
        let (status, after) = (self.observed.server.status.as_str(), self.observed.log_position());
        let change = match (status, wanted) {
            ("SHELVED" | "SHELVED_OFFLOADED", PowerState::Active | PowerState::Shutoff) => {
                Change::Unshelve { after }
            }
            ("SHELVED", PowerState::ShelvedOffloaded) => Change::ShelveOffload { after },
            ("ACTIVE" | "SHUTOFF", PowerState::ShelvedOffloaded) => Change::Shelve { after },
            ("ACTIVE", PowerState::Shutoff) => Change::Stop { after },
            ("SHUTOFF", PowerState::Active) => Change::Start { after },
            _ => return,
        };
        let mut step = change.step();
        // It wakes up running, so the step counts as the stop that it leads to.
        if wanted == PowerState::Shutoff {
            step.impact = Impact::Disruptive;
        }
        self.add("powerState", Value::text(&status.to_lowercase()), step);
    }

    fn unasked_stop(&mut self) {
        let (desired, server) = (self.desired, &self.observed.server);
        if !desired.has_run || !server.is_off() {
            return;
        }
        let cause = desired.stopped_by.as_ref().map(|author| format!("Nova's log shows {author}. "));
        let message = format!(
            "{}settle does not start a server whose spec has no powerState; set that to active to start it, or to {} to \
             keep it off",
            cause.unwrap_or_default(),
            if server.is_shelved() { "shelved_offloaded" } else { "shutoff" }
        );
        let fix = Fix::Await(Problem::new(Reason::ResourceHeld, message));
        self.add("powerState", Value::text(&server.status.to_lowercase()), fix);
    }
}
