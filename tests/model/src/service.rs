//! The server as one of a service: its guest, and a pool member that follows its record with calls of its own (G14).

use jiff::SignedDuration;
use settle_guard::{self as guard, Check, Readiness, Traffic};

use crate::cloud::{Cloud, Phase, Reply, Thing, Verb, Write};
use crate::events::Action;
use crate::promises::Promise;
use crate::world::World;

/// Each is over after one tick.
const MONITOR_CYCLE: SignedDuration = SignedDuration::from_secs(5);
const DRAIN_FOR: SignedDuration = SignedDuration::from_secs(5);
const TIMEOUT: SignedDuration = SignedDuration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Service {
    member: Member,
    guest_is_up: bool,
    /// The guest never comes up on the other size.
    is_frail: bool,
    /// The status was lost, or an outsider has deleted the server or changed its size. Requests may fail from then on.
    is_excused: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Member {
    On,
    Draining,
    Drained,
    Restoring,
}

impl Service {
    pub fn readiness(&self) -> Readiness {
        let traffic = match self.member {
            Member::On => Traffic::On,
            Member::Draining | Member::Restoring => Traffic::Changing,
            Member::Drained => Traffic::Drained,
        };
        Readiness {
            drains: true,
            members: vec![guard::Member { name: "member".into(), traffic, is_last: false }],
            drain_for: DRAIN_FOR,
            checks: vec![Check { passes: self.guest_is_up, lags_by: MONITOR_CYCLE, ..Check::default() }],
            timeout: TIMEOUT,
            ..Readiness::default()
        }
    }
}

impl Cloud {
    /// At rest no resize is open, and no member is drained whose guest is up.
    pub fn is_in_service(&self) -> bool {
        let is_open = self.things.iter().any(|it| it.phase == Phase::Unconfirmed);
        self.service.is_none_or(|it| {
            !is_open && (it.member == Member::On || !it.guest_is_up || self.things.is_empty())
        })
    }
}

impl World {
    pub fn begin_service(&mut self, is_frail: bool) {
        self.bring_up(0);
        self.cloud.service =
            Some(Service { member: Member::On, guest_is_up: true, is_frail, is_excused: false });
    }

    fn wants_no_traffic(&self) -> bool {
        let maintenance = self.slots[0].object.as_ref().and_then(|it| it.status.record.maintenance.as_ref());
        maintenance.is_some_and(|it| it.wants_no_traffic())
    }

    pub fn service_actions(&self) -> impl Iterator<Item = Action> + use<> {
        let actions = self.cloud.service.map(|service| {
            let can_run = |it: &Thing| {
                matches!(it.phase, Phase::Running | Phase::Unconfirmed) && !(service.is_frail && it.spec.size)
            };
            let goal = if self.wants_no_traffic() { Member::Drained } else { Member::On };
            [
                (!service.guest_is_up && self.cloud.things.iter().any(can_run))
                    .then_some(Action::GuestComesUp),
                (service.member != goal).then_some(Action::MemberFollows),
            ]
        });
        actions.into_iter().flatten().flatten()
    }

    pub fn guest_comes_up(&mut self) {
        self.cloud.service.iter_mut().for_each(|it| it.guest_is_up = true);
    }

    /// It records its call in one step, and that ends in another.
    pub fn member_follows(&mut self) {
        let is_deleted = self.slots[0].object.as_ref().is_none_or(|it| it.is_deleted);
        let Some(service) = &mut self.cloud.service else { return };
        let may_restore = service.guest_is_up || service.is_excused || is_deleted;
        service.member = match service.member {
            Member::On => Member::Draining,
            Member::Draining => Member::Drained,
            Member::Drained => Member::Restoring,
            Member::Restoring => Member::On,
        };
        let is_safe = service.member != Member::Restoring || may_restore;
        self.require(is_safe, Promise::NoTrafficToAGuestThatIsDown);
    }

    pub fn witness_service(&mut self, write: Write, reply: Reply) {
        let Some(service) = self.cloud.service.as_mut().filter(|_| reply != Reply::NotNow) else { return };
        let Service { member, guest_is_up, is_excused, .. } = *service;
        service.guest_is_up &= write.verb == Verb::Confirm;
        match write.verb {
            Verb::Confirm => self.require(guest_is_up || is_excused, Promise::NoConfirmOfAGuestThatIsDown),
            Verb::Resize | Verb::Rebuild | Verb::Revert => {
                self.require(member == Member::Drained || is_excused, Promise::NoTrafficToAGuestThatIsDown);
            }
            _ => {}
        }
    }

    pub fn excuse_service(&mut self) {
        self.cloud.service.iter_mut().for_each(|it| it.is_excused = true);
    }
}
