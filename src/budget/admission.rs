//! Whether one more step may start, given those that are running and those that have failed.

use std::collections::BTreeMap;
use std::rc::Rc;

use jiff::Timestamp;

use super::limits::{Budget, Labels, with_retry_of};
use super::window::Opening;
use crate::api::{Key, Part};
use crate::guard::words::name_some;
use crate::guard::{Account, Problem, Reason};

/// Forgetting a success only makes a rollout more careful than it need be.
const SUCCESSES_KEPT: usize = 64;

/// What holds for every account.
#[derive(Clone, Copy)]
pub struct AccountLimits {
    pub max_disruptions: usize,
    /// For the objects whose budgets do not say.
    pub halt_after_failures: Option<usize>,
}

#[derive(Clone, PartialEq)]
pub struct Member {
    pub account: Account,
    pub labels: Labels,
    pub part: Part,
    /// A parent's change and the letting go of its dependants are one disruption, in the slot that the parent has.
    pub has_a_slot: bool,
}

/// All that admission goes by, which is little: what takes a slot, what has failed, and the latest successes.
#[derive(Default)]
pub struct Rollouts {
    active: BTreeMap<Key, Member>,
    successes: BTreeMap<(Timestamp, Key), Member>,
}

/// The budgets of a namespace.
type Budgets<'a> = &'a dyn Fn(&str) -> Rc<[Budget]>;

impl Rollouts {
    /// Returns whether anything has changed. Most objects have no part, so `member` is made only on demand.
    pub fn enter(&mut self, key: &Key, part: Part, member: impl Fn() -> Member) -> bool {
        // Its time has been corrected, after the clock went back. One in the future would hide every failure.
        if let Some(ended_at) = part.done_at.or(part.failed_at) {
            self.successes.retain(|(time, other), _| *time <= ended_at || other != key);
        }
        if let Some(time) = part.done_at
            && (self.successes.len() < SUCCESSES_KEPT
                || self.successes.keys().next().is_some_and(|it| it.0 < time))
        {
            self.successes.entry((time, key.clone())).or_insert_with(&member);
            if self.successes.len() > SUCCESSES_KEPT {
                self.successes.pop_first();
            }
        }
        if !part.takes_a_slot() && part.failed_at.is_none() {
            return self.remove(key);
        }
        let member = member();
        self.active.insert(key.clone(), member.clone()) != Some(member)
    }

    pub fn remove(&mut self, key: &Key) -> bool {
        self.active.remove(key).is_some()
    }

    /// Of several obstacles it names one that needs a person, or else the one that lasts longest.
    pub fn admit(
        &self,
        (key, member): (&Key, &Member),
        limits: AccountLimits,
        budgets: Budgets<'_>,
    ) -> Result<(), Problem> {
        let own = budgets(key.namespace());
        let own = Vec::from_iter(own.iter().filter(|budget| budget.selects(&member.labels)));
        let mut obstacles = Vec::new();
        for budget in &own {
            let of_the_budget = |problem: Problem| problem.about([&budget.key]);
            obstacles.extend(budget.fault.clone().or_else(|| closed(budget)).map(of_the_budget));
            // What is down already can be disrupted no further, and the step may be its cure.
            obstacles.extend(
                self.within_budget(budget, (key, member))
                    .err()
                    .filter(|_| !member.part.is_down)
                    .map(of_the_budget),
            );
        }
        if !member.part.is_down {
            let halt_after =
                limits.halt_after_failures.filter(|_| own.iter().all(|it| it.halt_after.is_none()));
            let limits = AccountLimits { halt_after_failures: halt_after, ..limits };
            obstacles.extend(self.within_account((key, member), limits, budgets).err());
        }
        let gravity = |it: &Problem| std::cmp::Reverse((it.reason.needs_a_person(), it.until));
        obstacles.into_iter().min_by_key(gravity).map_or(Ok(()), Err)
    }

    fn within_budget(&self, budget: &Budget, (key, member): (&Key, &Member)) -> Result<(), Problem> {
        let covers =
            |other: &Key, it: &Member| other.namespace == key.namespace && budget.selects(&it.labels);
        let scope = Scope::new(self, key, &covers, &|_, it| !budget.forgives(&it.part));
        budget.halted(&scope.failed).map_or(Ok(()), Err)?;
        let name = budget.key.to_string();
        if budget.most == Some(0) {
            let message = format!("{name} allows none; raise its maxConcurrent");
            return Err(Problem::new(Reason::DisruptionLimit, message));
        }
        if member.has_a_slot {
            return Ok(());
        }
        scope.require_room(budget.most, |_| true, |most| format!("{name} allows {most} at a time"))?;
        let of_its_kind = |most| format!("{name} allows {most} of this kind at a time");
        let most = budget.most_by_kind.get(&key.kind_id()).copied();
        scope.require_room(most, |other| other.kind_id() == key.kind_id(), of_its_kind)?;
        scope.require_caution(budget.halt_after, &name)
    }

    fn within_account(
        &self,
        (key, member): (&Key, &Member),
        limits: AccountLimits,
        budgets: Budgets<'_>,
    ) -> Result<(), Problem> {
        let is_the_accounts = |other: &Key, it: &Member| {
            let takes_over = |budget: &Budget| budget.halt_after.is_some() || budget.forgives(&it.part);
            !budgets(other.namespace()).iter().any(|budget| budget.selects(&it.labels) && takes_over(budget))
        };
        let scope = Scope::new(self, key, &|_, it| it.account.may_be(&member.account), &is_the_accounts);
        if limits.halt_after_failures.is_some_and(|limit| scope.failed.len() >= limit) {
            return Err(account_halted(key, &scope.failed));
        }
        if member.has_a_slot {
            return Ok(());
        }
        let allows = |most| format!("the account allows {most} at a time (--max-disruptions)");
        scope.require_room(Some(limits.max_disruptions), |_| true, allows)?;
        scope.require_caution(limits.halt_after_failures, "the account")
    }
}

/// What a budget or an account covers, as `asker` sees it.
struct Scope<'a> {
    asker: &'a Key,
    /// The others that take a slot.
    disrupted: Vec<(&'a Key, Part)>,
    failed: Vec<&'a Key>,
    /// Nothing has succeeded since the last failure.
    is_failing: bool,
}

type Test<'a> = &'a dyn Fn(&Key, &Member) -> bool;

impl<'a> Scope<'a> {
    fn new(rollouts: &'a Rollouts, asker: &'a Key, covers: Test<'_>, failure_counts: Test<'_>) -> Self {
        let (mut disrupted, mut failed, mut last_failure) = (Vec::new(), Vec::new(), None);
        for (key, member) in rollouts.active.iter().filter(|(key, member)| covers(key, member)) {
            if member.part.takes_a_slot() && key != asker {
                disrupted.push((key, member.part));
            }
            if member.part.failed_at.is_some() && failure_counts(key, member) {
                failed.push(key);
                last_failure = last_failure.max(member.part.failed_at);
            }
        }
        let is_failing = last_failure.is_some_and(|failure| {
            let mut later = rollouts.successes.iter().rev().take_while(|((time, _), _)| *time > failure);
            !later.any(|((_, key), member)| covers(key, member))
        });
        Self { asker, disrupted, failed, is_failing }
    }

    /// The words do not change as slots change hands or more get stuck, or each would cost a write to all who wait.
    fn require_room(
        &self,
        most: Option<usize>,
        counts: impl Fn(&Key) -> bool,
        allows: impl Fn(usize) -> String,
    ) -> Result<(), Problem> {
        let disrupted = || self.disrupted.iter().filter(|(key, _)| counts(key));
        let Some(most) = most.filter(|most| disrupted().count() >= *most) else { return Ok(()) };
        let mut message = format!("{}; the next goes when one of them is usable again", allows(most));
        let stuck = disrupted().filter(|(_, part)| part.is_down || part.is_stuck);
        let first = stuck.map(|(key, _)| *key).min_by_key(|key| key.namespace != self.asker.namespace);
        let stuck = Vec::from_iter(first.map(|key| key.as_seen_by(self.asker)));
        if !stuck.is_empty() {
            message.push_str(&format!(". Look at {}, which may need a person", name_some(&stuck)));
        }
        Err(Problem::new(Reason::DisruptionLimit, message).about(stuck))
    }

    /// While steps fail, no more are at risk than may still fail. So a bad change stops at the limit, not past it.
    fn require_caution(&self, halt_after: Option<usize>, name: &str) -> Result<(), Problem> {
        let running = self.disrupted.iter().filter(|(key, part)| !part.is_down && !self.failed.contains(key));
        let at_risk = running.count() + self.failed.iter().filter(|key| **key != self.asker).count();
        let Some(limit) = halt_after.filter(|limit| self.is_failing && at_risk >= *limit) else {
            return Ok(());
        };
        let message = format!(
            "a step has failed, and {name} halts after {limit} failures; the next goes when one that is running \
             has succeeded"
        );
        Err(Problem::new(Reason::DisruptionLimit, message))
    }
}

fn closed(budget: &Budget) -> Option<Problem> {
    let Opening { time, local } = budget.next_window.as_ref()?;
    let message = format!("{} allows it only in its windows; the next opens on {local}", budget.key);
    Some(Problem::new(Reason::OutsideWindow, message).until(*time))
}

fn account_halted(asker: &Key, failed: &[&Key]) -> Problem {
    let subjects = Vec::from_iter(failed.iter().map(|key| key.as_seen_by(asker)));
    let names = name_some(&subjects);
    let own = Vec::from_iter(failed.iter().copied().filter(|key| key.namespace == asker.namespace));
    let remedy = match own.is_empty() {
        true => "Their owners have to correct or retry them. To exempt this object, select it with a DisruptionBudget \
                 that sets haltAfterFailures"
            .to_owned(),
        false => format!("Correct what failed, or go on{}", with_retry_of(&own)),
    };
    let message = format!("the account's rollouts have halted, since steps failed for {names}. {remedy}");
    Problem::new(Reason::RolloutHalted, message).about(subjects)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn member(part: Part) -> Member {
        Member { account: Account::default(), labels: Labels::new(), part, has_a_slot: false }
    }

    fn enter(rollouts: &mut Rollouts, name: &str, part: Part) {
        rollouts.enter(&Key::secret("ns", name), part, || member(part));
    }

    fn admit(rollouts: &Rollouts, max_disruptions: usize) -> Result<(), Problem> {
        let limits = AccountLimits { max_disruptions, halt_after_failures: Some(2) };
        rollouts.admit((&Key::secret("ns", "asker"), &member(Part::default())), limits, &|_| Rc::from([]))
    }

    #[test]
    fn who_waits_is_told_the_same_as_more_get_stuck() {
        let (mut rollouts, down) = (Rollouts::default(), Part { is_down: true, ..Part::default() });
        enter(&mut rollouts, "a", down);
        enter(&mut rollouts, "b", Part { is_running: true, ..Part::default() });
        let told = admit(&rollouts, 2).unwrap_err();
        assert!(told.message.contains("Look at Secret ns/a"), "{told:?}");
        enter(&mut rollouts, "b", down);
        assert_eq!(admit(&rollouts, 2), Err(told));
    }

    #[test]
    fn a_success_whose_time_was_corrected_hides_no_later_failure() {
        let (mut rollouts, at) = (Rollouts::default(), |second| Timestamp::from_second(second).ok());
        enter(&mut rollouts, "a", Part { done_at: at(9000), ..Part::default() });
        enter(&mut rollouts, "a", Part { done_at: at(10), ..Part::default() });
        enter(&mut rollouts, "b", Part { failed_at: at(20), ..Part::default() });
        enter(&mut rollouts, "c", Part { is_running: true, ..Part::default() });
        assert!(admit(&rollouts, 10).unwrap_err().message.starts_with("a step has failed"));
    }
}
