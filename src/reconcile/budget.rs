//! The status of a DisruptionBudget. Admission reads only `retriedAt` from it.

use kube::Resource;

use super::report::write_status;
use super::schedule::Next;
use crate::api::{BUDGET, BudgetStatus, Key, Object, parse};
use crate::budget::tally;
use crate::clock;
use crate::fleet::Fleet;

pub async fn reconcile(fleet: &Fleet, object: &Object) -> kube::Result<Next> {
    let key = Key::of(BUDGET.0, BUDGET.1, object.meta());
    // The time is taken first, so that whatever the count misses has ended after it.
    let (now, budget) = (clock::now(), fleet.read_budget(object));
    let selected = fleet.managed_in(key.namespace(), |member| budget.selects(&member.labels()));
    let status = tally(budget, object, &selected, now);
    if parse::<BudgetStatus>(&object.status).as_ref() != Ok(&status) {
        write_status(fleet, &key, object, &status).await?;
    }
    let poll_interval = fleet.settings.poll_interval;
    Ok(Next::Poll(status.next_window.map_or(poll_interval, clock::until).min(poll_interval)))
}
