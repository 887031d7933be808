//! Requests for a reboot. Each is a field that cannot be read back, so only a new value counts.

use super::prelude::*;
use crate::api::annotation;
use crate::guard::Value;

/// The annotation and the spec have a field each, or a GitOps tool that undoes the one would ask again.
pub struct Request {
    field: &'static str,
    value: Option<String>,
    is_hard: bool,
}

pub fn requests(spec: &InstanceSpec, resolver: &Resolver<'_>) -> [Request; 2] {
    let (annotated, in_spec) = (resolver.annotation(annotation::REBOOT), spec.reboot.as_ref());
    [
        Request {
            field: annotation::REBOOT,
            value: annotated.map(str::to_owned),
            is_hard: annotated.is_some_and(|it| it.starts_with("hard")),
        },
        Request {
            field: "reboot",
            value: in_spec.and_then(|it| it.request.clone()),
            is_hard: in_spec.is_some_and(|it| it.hard == Some(true)),
        },
    ]
}

pub fn targets(desired: &Desired) -> impl Iterator<Item = Target> {
    desired.reboots.iter().filter_map(|it| Some(Target::new(it.field, Value::text(it.value.as_ref()?))))
}

/// A server that is off, or is to be, has no need of one. The request then counts as met.
pub fn differences(desired: &Desired, observed: &Observed) -> Vec<Difference> {
    let stays_on = desired.spec.power_state.is_none_or(|it| it == super::spec::PowerState::Active);
    let step = |hard| Change::Reboot { hard, after: observed.log_position() }.step();
    let requests = desired.reboots.iter().filter(|_| stays_on && !observed.server.is_off());
    requests.map(|it| Difference::unreadable(it.field, step(it.is_hard))).collect()
}
