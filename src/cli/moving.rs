//! `settle move`. It makes the new object, waits until the operator has handed the resource over, and deletes the old one.

use std::collections::BTreeMap;

use kube::api::{DeleteParams, DynamicObject, Patch, PatchParams, PostParams, Preconditions};
use kube::{Api, ResourceExt};
use serde::Deserialize;
use serde_json::{Value, json};

use super::catch_up::once_judged;
use super::cluster::{Cluster, ClusterFlags, api_of, explain, has_code};
use super::kinds::{self, command_for};
use super::selection::{fetch_named, named};
use super::snapshot::Snapshot;
use super::terminal;
use crate::api::{Key, Object, Status, annotation, parse};
use crate::catalog;
use crate::fleet::{Fleet, is_managed};
use crate::guard::words::{FIELD_MANAGER, name_some};
use crate::operator::cluster::holder;
use crate::operator::{AccessArgs, BehaviorArgs, object_name};
use crate::reconcile::Driver;

#[derive(clap::Args)]
#[command(
    after_help = "The resource keeps its id and its name, and only its owner mark changes. Nothing moves if the new object would \
change anything else. The old object is deleted, unless others still refer to it.

If the object comes from Git, move it there: first give it the annotation \
settle.dev/moved-to: NEW-NAME. In a second commit, rename it, with settle.dev/moved-from: OLD-NAME in place of that.

Examples:
  settle move instance/web shop
  settle move -n staging volume/data production/data"
)]
pub struct Args {
    /// KIND/NAME
    object: String,

    /// NAME, or NAMESPACE/NAME
    #[arg(value_name = "NEW_NAME")]
    to: String,

    /// Only check that it would work
    #[arg(long)]
    dry_run: bool,

    /// The operator's own --scope
    #[arg(long, env = "SETTLE_SCOPE", default_value = "default")]
    scope: String,

    #[command(flatten)]
    reach: AccessArgs,

    #[command(flatten)]
    cluster: ClusterFlags,
}

pub async fn run(args: Args) -> Result<(), String> {
    let cluster = args.cluster.connect().await?;
    let keys = named(std::slice::from_ref(&args.object), &cluster.namespace)?.concat();
    let found = fetch_named(&cluster, &keys).await?.pop().filter(|(key, _)| is_managed(key.kind_id()));
    let (old, object) = found.ok_or("name one object that stands for a resource, as in instance/web")?;
    let new = old.beside(&args.to);
    for part in [new.namespace(), &new.name] {
        object_name(part).map_err(|remedy| format!("{part:?} is no name; {remedy}"))?;
    }
    if object.handle.is_none() || object.deleted_at().is_some() {
        return Err(format!(
            "{old} has no resource to move, or is being deleted; `{}` says how it stands",
            command_for("why", &old)
        ));
    }
    let holder = holder(&cluster.reader).await.map_err(|error| explain(&error))?;
    let mut settings = BehaviorArgs::default().for_a_dry_run(args.reach, holder);
    settings.scope = args.scope;
    let mut snapshot = Snapshot::take(&cluster, settings, &[old.clone(), new.clone()]).await?;
    // A move that was cut short goes on.
    let existing = snapshot.fleet.cache.get(&new);
    if existing.as_ref().is_some_and(|it| it.moved_to(&new).is_some()) {
        return Err(format!("{new} is left from an earlier move; delete it first, or choose another name"));
    }
    if existing.as_ref().is_some_and(|it| it.former(&new) != Some(old.clone()) || it.handle.is_some()) {
        return Err(format!("{new} exists already; choose another name"));
    }
    let mut whole = snapshot.whole(&old).ok_or_else(|| format!("{old} has gone"))?;
    let manifest = manifest_of(&whole, &old, &new);
    whole["metadata"]["annotations"][annotation::MOVED_TO] = new.path().into();
    let [announced, heir] =
        [&whole, &manifest].map(|it| Object::deserialize(it).map_err(|error| error.to_string()));
    let (announced, heir) = (announced?, heir?);
    snapshot.put(&old, announced);
    snapshot.put(&new, heir.clone());
    require_no_change(&snapshot, &new, &heir).await.map_err(|cause| cause + &advice_on(&old, &new))?;
    let users = users_of(&snapshot.fleet, &old);
    require_still_open(&snapshot.fleet, &users, (&new, &heir)).await?;
    let create = async |client| match existing {
        Some(_) => Ok(()),
        None => create(client, &new, &manifest).await,
    };
    create(cluster.reader.clone()).await?;
    if args.dry_run {
        return terminal::print(&format!("{old} can move to {new}, with no change to its resource.\n"));
    }

    let (client, params) =
        (cluster.client()?, PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..Default::default() });
    let consent =
        json!({"metadata": {"uid": object.uid(), "annotations": {annotation::MOVED_TO: new.path()}}});
    api_of(&client, &old)
        .patch(&old.name, &params, &Patch::Merge(consent))
        .await
        .map_err(|it| explain(&it))?;
    create(client.clone()).await?;
    until_handed_over(&cluster, (&old, object.clone()), &new).await?;
    terminal::print(&format!("{old} moved to {new}\n"))?;
    terminal::remark(format!(
        "If you keep a manifest of it, rename that too, and give it the annotation {}: {}",
        annotation::MOVED_FROM,
        old.path()
    ));
    if !users.is_empty() {
        terminal::remark(format!(
            "{old} stays, and passes references on to the new object, since these still lead to it: {}. Change or delete those, and then delete it.",
            name_some(&users)
        ));
        return Ok(());
    }
    let preconditions = Some(Preconditions { uid: object.uid(), resource_version: None });
    match api_of(&client, &old).delete(&old.name, &DeleteParams { preconditions, ..Default::default() }).await
    {
        Err(error) if !has_code(&error, 404) => {
            Err(format!("{old} stands for nothing now, but was not deleted: {}", explain(&error)))
        }
        _ => Ok(()),
    }
}

fn manifest_of(whole: &Value, old: &Key, new: &Key) -> Value {
    let mut annotations = whole["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
    // These are about the old object, or would have a GitOps tool prune the new one.
    let is_the_olds = |name: &str| {
        [annotation::APPROVE, annotation::MOVED_TO].contains(&name)
            || ["kubectl.kubernetes.io/", "argocd.argoproj.io/tracking-id", "meta.helm.sh/"]
                .iter()
                .any(|it| name.starts_with(it))
    };
    annotations.retain(|name, _| !is_the_olds(name));
    annotations.insert(annotation::MOVED_FROM.to_owned(), old.path().into());
    let mut spec = whole["spec"].clone();
    // The annotation gives the name only of the last object.
    if let Some(name) = whole["status"]["movedFrom"]["defaultName"].as_str()
        && whole["status"]["atProvider"]["name"] == name
    {
        spec["forProvider"]["name"] = name.into();
    }
    let labels = &whole["metadata"]["labels"];
    let metadata = json!({"name": new.name, "namespace": new.namespace, "labels": labels, "annotations": annotations, "generation": 1});
    json!({"apiVersion": whole["apiVersion"], "kind": whole["kind"], "metadata": metadata, "spec": spec})
}

fn advice_on(old: &Key, new: &Key) -> String {
    let place = new.namespace();
    match kinds::named(place).is_ok_and(|it| it.contains(&old.kind_id())) {
        _ if place == old.namespace() => String::new(),
        true => format!(". {place} was read as a namespace, since the new name takes no kind"),
        false => format!(
            ". In {place}, each reference has to lead to the resource that it leads to now: give it a namespace, and share \
             its target"
        ),
    }
}

/// In another namespace, a reference may lead to nothing, or to a namesake.
async fn require_no_change(snapshot: &Snapshot, key: &Key, heir: &Object) -> Result<(), String> {
    let kind = catalog::kinds().find(|it| it.id() == key.kind_id()).ok_or("no such kind")?;
    let plan =
        Driver { fleet: snapshot.fleet.clone(), kind }.plan(heir, false).await.map_err(|it| it.message)?;
    let changes = plan.forecast.steps.iter().flat_map(|it| &it.fields);
    let changes = Vec::from_iter(changes.map(|it| format!("{} from {} to {}", it.field, it.from, it.to)));
    let is_about_the_resource = |it: &crate::guard::Problem| it.reason == crate::guard::Reason::Unhealthy;
    match (plan.problem.filter(|it| !is_about_the_resource(it)), changes.is_empty()) {
        (None, true) => Ok(()),
        (_, false) => Err(format!(
            "nothing was moved, since {key} would change {}; let the old object settle, and check what its references mean in the new place",
            name_some(&changes)
        )),
        (Some(problem), _) => {
            Err(format!("nothing was moved, since {key} would not be Ready: {}", problem.message))
        }
    }
}

/// The objects whose references have led to `key`, and those that have moved to it.
fn users_of(fleet: &Fleet, key: &Key) -> Vec<Key> {
    let names_it = |user: &Key, object: &Object| {
        let pins = object.record().pins;
        pins.keys()
            .filter_map(|it| it.strip_prefix(key.kind)?.strip_prefix('/'))
            .any(|it| Key { kind: key.kind, ..user.beside(it) } == *key)
    };
    let of_kind = |(group, kind)| {
        let objects = fleet.cache.filter((group, kind), |it| it.spec.contains(&key.name)).into_iter();
        objects.filter_map(move |it| {
            Some(Key::of(group, kind, kube::Resource::meta(&*it))).filter(|user| names_it(user, &it))
        })
    };
    let mut users =
        Vec::from_iter(fleet.cache.managed_kinds().filter(|it| it.0 == key.group).flat_map(of_kind));
    let formers = fleet.cache.filter(key.kind_id(), |it| it.handle.is_none()).into_iter().filter_map(|it| {
        Some(Key::of(key.group, key.kind, kube::Resource::meta(&*it)))
            .filter(|own| it.moved_to(own).as_ref() == Some(key))
    });
    users.extend(formers);
    users.sort();
    users
}

async fn require_still_open(
    fleet: &Fleet,
    users: &[Key],
    (key, heir): (&Key, &Object),
) -> Result<(), String> {
    let former = heir.former(key).and_then(|it| it.namespace);
    for user in users.iter().filter(|it| it.namespace != key.namespace && former != key.namespace) {
        if !heir.is_shared_with(&fleet.namespaces.labels(user.namespace()).await.map_err(|it| it.message)?) {
            return Err(format!(
                "nothing was moved, since {user} refers to it, and could not in another namespace; first select {} in its spec.shareWith",
                user.namespace()
            ));
        }
    }
    Ok(())
}

async fn create(client: kube::Client, key: &Key, manifest: &Value) -> Result<(), String> {
    let api = Api::<DynamicObject>::namespaced_with(client, key.namespace(), key.api_resource());
    let object = DynamicObject::deserialize(manifest).map_err(|error| error.to_string())?;
    let params = PostParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..Default::default() };
    api.create(&params, &object)
        .await
        .map(drop)
        .map_err(|error| format!("{key} cannot be created: {}", explain(&error)))
}

async fn until_handed_over(
    cluster: &Cluster,
    (old, object): (&Key, Object),
    new: &Key,
) -> Result<(), String> {
    let read = async || {
        let heir = cluster
            .get(new)
            .await
            .map_err(|error| explain(&error))?
            .filter(|it| it.handle.is_none() && it.summary.stalled);
        if let Some(obstacle) =
            heir.and_then(|it| parse::<Status>(&it.status.json()).ok()?.conditions.obstacle().cloned())
        {
            return Err(format!("{new} has not taken over yet: {}", obstacle.message));
        }
        let object = cluster.get(old).await.map_err(|error| explain(&error))?;
        Ok(BTreeMap::from_iter(object.map(|it| (old.clone(), it))))
    };
    let has_let_go = |_: &Key, it: &Object| it.handle.is_none() && !it.has_finalizer();
    once_judged([(old.clone(), object)].into(), read, has_let_go, "moved yet").await.map(drop)
}
