//! Keeps a store in step with the API server, and reports each change once the store shows it.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::fmt::Debug;
use std::hash::Hash;
use std::pin::pin;
use std::sync::Arc;

use futures::StreamExt;
use kube::runtime::reflector::ObjectRef;
use kube::runtime::reflector::store::Writer;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Resource};
use serde::de::DeserializeOwned;

use crate::watch;

/// Runs for ever. `prepare` sees each object before the store does; `changed` gets the old and the new object.
pub async fn reflect<T>(
    api: Api<T>,
    kind: T::DynamicType,
    mut writer: Writer<T>,
    prepare: impl FnMut(&mut T),
    changed: impl Fn(Option<&T>, Option<&T>),
    failed: impl Fn(),
) where
    T: Resource + Clone + Debug + DeserializeOwned + Send + 'static,
    T::DynamicType: Clone + Eq + Hash,
{
    let store = writer.as_reader();
    let reference = |object: &T| ObjectRef::from_obj_with(object, kind.clone());
    let mut events = pin!(watch::with_backoff(api).modify(prepare));
    let mut is_missing = false;
    while let Some(event) = events.next().await {
        let event = match event {
            // A copy of the stored one shares its text, so a new list does not double the memory.
            Ok(watcher::Event::InitApply(object)) => {
                is_missing = false;
                let is_same = |old: &Arc<T>| {
                    (&old.meta().uid, &old.meta().resource_version)
                        == (&object.meta().uid, &object.meta().resource_version)
                };
                watcher::Event::InitApply(
                    store.get(&reference(&object)).filter(is_same).map_or(object, Arc::unwrap_or_clone),
                )
            }
            Ok(event) => {
                is_missing &= matches!(event, watcher::Event::Init);
                event
            }
            // A CRD that has gone is an empty kind, and stops no other.
            Err(watcher::Error::InitialListFailed(kube::Error::Api(status))) if status.code == 404 => {
                if !std::mem::replace(&mut is_missing, true) {
                    tracing::warn!(kind = %T::kind(&kind), "the CRD is missing; apply it, and settle goes on by itself");
                }
                writer.apply_watcher_event(&watcher::Event::Init);
                watcher::Event::InitDone
            }
            Err(error) => {
                tracing::warn!(kind = %T::kind(&kind), %error, "the watch failed, and will be started again");
                failed();
                continue;
            }
        };
        match &event {
            watcher::Event::Apply(object) | watcher::Event::Delete(object) => {
                let old = store.get(&reference(object));
                writer.apply_watcher_event(&event);
                changed(old.as_deref(), matches!(event, watcher::Event::Apply(_)).then_some(object));
            }
            // A new list stands for all the events that were missed before it.
            watcher::Event::InitDone => {
                let mut before: HashMap<_, _> =
                    store.state().into_iter().map(|old| (reference(&old), old)).collect();
                writer.apply_watcher_event(&event);
                let mut after = store.state();
                after.sort_by(by_name);
                for new in after {
                    changed(before.remove(&reference(&new)).as_deref(), Some(&new));
                }
                let mut gone = Vec::from_iter(before.into_values());
                gone.sort_by(by_name);
                gone.iter().for_each(|old| changed(Some(old), None));
            }
            watcher::Event::Init | watcher::Event::InitApply(_) => writer.apply_watcher_event(&event),
        }
    }
}

/// A store's own order is random, and a simulated history could not be replayed with that.
fn by_name<T: Resource>(a: &Arc<T>, b: &Arc<T>) -> Ordering {
    (&a.meta().namespace, &a.meta().name).cmp(&(&b.meta().namespace, &b.meta().name))
}
