//! Hands out the right to disrupt, and wakes those who wait for it.
//!
//! A slot is claimed before its operation is saved, and all that counts is rebuilt from the saved statuses before the
//! first reconcile. So the limits hold across restarts and a change of leader.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use kube::Resource;
use kube::core::{Selector, SelectorExt};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::kubernetes_problem;
use super::{Fleet, is_managed};
use crate::api::{BUDGET, Key, Object, Part};
use crate::budget::{Budget, Member, Rollouts, Sizes};
use crate::clock;
use crate::guard::{Problem, Reason, Record};
use crate::memo::Memos;

/// A budget's status is counted at most this often.
const TALLY_DELAY: Duration = Duration::from_secs(1);

type BudgetList = Result<Arc<[Object]>, Problem>;

#[derive(Default)]
pub(super) struct Slots {
    ledger: Mutex<Ledger>,
    /// By namespace and selector.
    sizes: Mutex<HashMap<String, HashMap<String, Sizes>>>,
    live_budgets: Memos<String, BudgetList>,
    offer: Notify,
    budgets_were_edited: AtomicBool,
}

#[derive(Default)]
struct Ledger {
    rollouts: Rollouts,
    /// Each with what it was told.
    waiting: BTreeMap<Key, (Member, Problem)>,
}

/// The budgets of each namespace that is asked about, read once.
struct View<'a> {
    fleet: &'a Fleet,
    read: RefCell<HashMap<String, Rc<[Budget]>>>,
}

impl View<'_> {
    fn take(&self, namespace: &str, objects: &mut dyn Iterator<Item = &Object>) -> Rc<[Budget]> {
        let mut objects = Vec::from_iter(objects);
        objects.sort_by_key(|object| &object.meta().name);
        let budgets: Rc<[Budget]> =
            objects.into_iter().map(|object| self.fleet.read_budget(object)).collect();
        self.read.borrow_mut().insert(namespace.to_owned(), budgets.clone());
        budgets
    }

    fn admit(&self, rollouts: &Rollouts, key: &Key, member: &Member) -> Result<(), Problem> {
        let budgets = |namespace: &str| {
            let known = self.read.borrow().get(namespace).cloned();
            known.unwrap_or_else(|| {
                self.take(namespace, &mut self.fleet.budgets_in(namespace).iter().map(|it| &**it))
            })
        };
        rollouts.admit((key, member), self.fleet.settings.account_limits, &budgets)
    }
}

fn member(object: &Object, record: &Record) -> Member {
    let account = record.binding.as_ref().map(|binding| binding.account_and_project()).unwrap_or_default();
    Member { account, labels: object.labels(), part: object.standing.part }
}

impl Fleet {
    fn view(&self) -> View<'_> {
        View { fleet: self, read: RefCell::default() }
    }

    /// Whether a claim would succeed, going by the cache. If not, `key` is woken when that may have changed.
    pub fn ask_for_slot(&self, key: &Key, object: &Object, record: &Record) -> Result<(), Problem> {
        self.slots.ledger.lock().ask(&self.view(), key, &member(object, record))
    }

    /// The budget that came in the same `kubectl apply` may not be in the cache yet, so they are listed live.
    pub async fn claim_slot(&self, key: &Key, object: &Object, record: &Record) -> Result<(), Problem> {
        let list = async {
            self.live_in(BUDGET, key.namespace())
                .await
                .map(Into::into)
                .map_err(|error| kubernetes_problem("DisruptionBudgets", &error))
        };
        let live = self.slots.live_budgets.get(key.namespace().to_owned(), list).await?;
        let view = self.view();
        view.take(key.namespace(), &mut live.iter());
        self.slots.ledger.lock().claim(&view, key, member(object, record))?;
        self.offer_slots_soon(false);
        Ok(())
    }

    /// A claim in a rehearsal, where the cache has budgets that the cluster has yet to get.
    pub fn suppose_slot(&self, key: &Key, object: &Object, record: &Record) -> Result<(), Problem> {
        self.slots.ledger.lock().claim(&self.view(), key, member(object, record))
    }

    /// The names of the budgets that select `object`.
    pub fn budgets_over(&self, key: &Key, object: &Object) -> BTreeSet<String> {
        let mut budgets = self.budgets_in(key.namespace());
        budgets.retain(|budget| self.read_budget(budget).selects(&object.labels()));
        budgets.iter().filter_map(|budget| budget.meta().name.clone()).collect()
    }

    /// Makes the ledger agree with a saved status, whatever the limits.
    pub fn enter_slot(&self, key: &Key, object: &Object, record: &Record, is_waiting: bool) {
        let mut ledger = self.slots.ledger.lock();
        let has_changed = ledger.rollouts.enter(key, object.standing.part, || member(object, record));
        let has_left = !is_waiting && ledger.waiting.remove(key).is_some();
        drop(ledger);
        if has_changed || has_left {
            self.offer_slots_soon(false);
        }
    }

    pub fn stop_waiting_for_slot(&self, key: &Key) {
        if self.slots.ledger.lock().waiting.remove(key).is_some() {
            self.offer_slots_soon(false);
        }
    }

    pub(super) fn release_slot(&self, key: &Key) {
        let mut ledger = self.slots.ledger.lock();
        let was_there = ledger.rollouts.remove(key) | ledger.waiting.remove(key).is_some();
        drop(ledger);
        if was_there {
            self.offer_slots_soon(false);
        }
    }

    pub(super) fn offer_slots_soon(&self, budgets_were_edited: bool) {
        self.slots.budgets_were_edited.fetch_or(budgets_were_edited, Ordering::Relaxed);
        self.slots.offer.notify_one();
    }

    /// An offer looks at all who wait, so a fleet that leaves the line at once must not cause one each.
    pub(super) async fn keep_offering_slots(&self) {
        loop {
            self.slots.offer.notified().await;
            let began = Instant::now();
            self.offer_slots(self.slots.budgets_were_edited.swap(false, Ordering::Relaxed));
            tokio::time::sleep(began.elapsed() * 10).await;
        }
    }

    /// Wakes the first who may go, whose claim wakes the next. It also wakes all who now wait for another reason, and
    /// with `words_count`, all whose message is out of date.
    fn offer_slots(&self, words_count: bool) {
        let (view, ledger) = (self.view(), self.slots.ledger.lock());
        let mut offered = BTreeSet::new();
        for (key, (member, told)) in &ledger.waiting {
            let queue = (&member.account, &key.namespace);
            let has_news = match view.admit(&ledger.rollouts, key, member) {
                Ok(()) => offered.insert(queue) || told.reason != Reason::DisruptionLimit,
                Err(problem) => problem.reason != told.reason || (words_count && problem != *told),
            };
            if has_news {
                self.wake(key);
            }
        }
    }

    fn budgets_in(&self, namespace: &str) -> Vec<Arc<Object>> {
        self.cached_in(BUDGET, namespace, |_| true)
    }

    pub fn read_budget(&self, object: &Object) -> Budget {
        let key = Key::of(BUDGET.0, BUDGET.1, object.meta());
        let namespace = key.namespace().to_owned();
        let sizes = |selector: &Selector| {
            let count = || {
                let mut sizes = Sizes::new();
                for (key, _) in self.managed_in(&namespace, |it| selector.matches(&it.labels())) {
                    *sizes.entry(key.kind_id()).or_default() += 1;
                }
                sizes
            };
            let mut known = self.slots.sizes.lock();
            known
                .entry(namespace.clone())
                .or_default()
                .entry(selector.to_string())
                .or_insert_with(count)
                .clone()
        };
        Budget::read(key, object, clock::now(), sizes)
    }

    pub fn managed_in(&self, namespace: &str, counts: impl Fn(&Object) -> bool) -> Vec<(Key, Arc<Object>)> {
        let mut found = Vec::new();
        for &(group, kind) in self.stores.objects.keys().filter(|kind| is_managed(**kind)) {
            let objects = self.cached_in((group, kind), namespace, &counts).into_iter();
            found.extend(objects.map(|object| (Key::of(group, kind, object.meta()), object)));
        }
        found
    }

    /// Reacts to a watch event of a managed object.
    pub(super) fn recount_budgets(&self, key: &Key, old: Option<&Object>, new: Option<&Object>) {
        let has_moved = old.map(Object::labels) != new.map(Object::labels);
        if has_moved {
            self.slots.sizes.lock().remove(key.namespace());
        }
        if has_moved || old.map(|it| it.standing) != new.map(|it| it.standing) {
            for budget in self.budgets_in(key.namespace()) {
                self.wake_after(&Key::of(BUDGET.0, BUDGET.1, budget.meta()), TALLY_DELAY);
            }
        }
    }
}

impl Ledger {
    fn claim(&mut self, view: &View<'_>, key: &Key, mut member: Member) -> Result<(), Problem> {
        self.ask(view, key, &member)?;
        member.part = Part { is_running: true, is_down: false, ..member.part };
        self.rollouts.enter(key, member.part, || member.clone());
        self.waiting.remove(key);
        Ok(())
    }

    fn ask(&mut self, view: &View<'_>, key: &Key, member: &Member) -> Result<(), Problem> {
        // Joining the line under the same lock leaves no gap in which a slot could come free unnoticed.
        view.admit(&self.rollouts, key, member)
            .inspect_err(|problem| drop(self.waiting.insert(key.clone(), (member.clone(), problem.clone()))))
    }
}
