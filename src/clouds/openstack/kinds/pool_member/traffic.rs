//! A member drains itself for as long as its Instance's status asks for that (G14).

use super::super::prelude::*;
use crate::api::Key;
use crate::clouds::openstack::drain::{DRAINED, ON, TRAFFIC, is_drained, is_working};
use crate::clouds::openstack::nova::{OFF_STATUSES, SERVERS};
use crate::clouds::openstack::octavia::MEMBERS;
use crate::guard::words::name_some;

pub const FIELD: Field = Field::new(TRAFFIC, Mending::By(step)).not_imported();

fn step(wanted: &Value, _: &Observed) -> Fix {
    let verb = if wanted == DRAINED { "Drain" } else { "Restore" };
    Setting::new(TRAFFIC, json!({TRAFFIC: wanted})).step(verb, Impact::InPlace, MEMBERS).into()
}

/// A server that is off gets none back, even if its object has lost its status.
pub fn is_unwanted<P>(server: &Referent<P>, member: Option<&Observed>) -> bool {
    let may_be_off = match server.is_in_maintenance {
        true => OFF_STATUSES.contains(&&*server.state),
        // A state such as RESIZE does not say whether the guest runs.
        false => server.state != "ACTIVE",
    };
    server.wants_no_traffic || (may_be_off && member.is_some_and(is_drained))
}

/// `asker` is its Instance, if that wants no traffic.
pub async fn follow(
    desired: &mut Desired,
    asker: Option<Key>,
    member: Option<&Observed>,
    links: &Links<'_, '_>,
) -> Result<()> {
    let Some(asker) = asker else {
        if member.is_some_and(|it| it.text(TRAFFIC) != ON) {
            desired.set(TRAFFIC, ON);
        }
        return Ok(());
    };
    desired.set(TRAFFIC, DRAINED);
    let message = format!("it gets no traffic until {asker} runs and is well");
    desired
        .findings
        .remarks
        .extend(member.filter(|it| is_drained(it)).map(|_| Note::new("Drained", message)));
    if let Some(member) = member.filter(|it| is_working(it))
        && let Some(wait) = for_the_others(member, &asker, links).await?
    {
        desired.fix(TRAFFIC, Fix::Await(wait));
    }
    Ok(())
}

/// The last one that works stays while others are only away for a while. A balancer's members take turns, so two cannot
/// each count on the other.
async fn for_the_others(member: &Observed, asker: &Key, links: &Links<'_, '_>) -> Result<Option<Problem>> {
    let all = MEMBERS.having(links.cloud, &[("pool_id", member.text("pool_id"))]).await?;
    if all.iter().any(|it| it.id != member.id && is_working(it)) {
        return Ok(None);
    }
    let instance_of = |it: &Observed| {
        links.resolver.returning((MEMBERS.id(), &it.id), (SERVERS.id(), "instanceId"), OFF_STATUSES)
    };
    let away = Vec::from_iter(
        all.iter().filter(|it| is_drained(it)).filter_map(instance_of).filter(|it| it != asker),
    );
    let message = format!(
        "it is the last member of its pool that works, and stays until {} is back. If that is gone for good, delete its \
         PoolMember. To go on without waiting, set readiness.ignoreMembers on {asker}",
        name_some(&away)
    );
    Ok((!away.is_empty()).then(|| Problem::new(Reason::InUse, message).about(&away)))
}
