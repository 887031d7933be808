//! Turning names into ids, and checking that what a spec refers to exists.

use std::sync::Arc;
use std::time::Duration;

use super::client::OpenStack;
use super::reply::is_hidden_or_missing;
use super::request::Request;
use super::service::{CINDER, GLANCE, NOVA, Service, is_uuid};
use crate::kind::prelude::*;
use crate::memo::Memos;

/// A fleet that is applied at once asks for the same few names. Each answer serves this long.
pub(super) const SHARED_FOR: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Named {
    pub id: String,
    name: Option<String>,
    pub project_id: Option<String>,
    /// A network's, by id.
    pub subnets: Option<Vec<String>>,
    pub shared: Option<bool>,
    pub port_security_enabled: Option<bool>,
    /// A port's.
    pub network_id: Option<String>,
    /// An image's smallest disk, in GiB.
    pub min_disk: Option<u32>,
    /// An image's smallest memory, in MiB.
    pub min_ram: Option<u32>,
    status: Option<String>,
}

impl Named {
    pub fn by_id(id: &str) -> Self {
        Self { id: id.to_owned(), ..Self::default() }
    }

    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }

    /// One odd entry must not hide the others.
    pub fn read_leniently(item: Value) -> Result<Option<Self>, serde_json::Error> {
        Ok(serde_json::from_value(item).ok())
    }
}

/// A collection, and what is asked of it.
type Question = (&'static str, String);
type Matches = Result<Vec<Named>>;

pub struct Lookups(Memos<Question, Matches>);

impl Default for Lookups {
    fn default() -> Self {
        Self(Memos::new(SHARED_FOR))
    }
}

impl Lookups {
    /// An answer that found nothing is not kept: whoever is woken by its making has to see it.
    pub async fn shared(&self, asked: Question, fetch: impl Future<Output = Matches>) -> Matches {
        self.0.get_unless(asked, |kept| kept.as_ref().is_ok_and(Vec::is_empty), fetch).await
    }

    /// From a fetch that begins after this call.
    pub async fn fresh(&self, asked: Question, fetch: impl Future<Output = Matches>) -> Matches {
        self.0.get_unless(asked, Result::is_ok, fetch).await
    }
}

/// By collection, the names to offer for one that is not found. A typo may stay for days, so they are kept longer.
struct Choices(Memos<String, Arc<[String]>>);

impl Default for Choices {
    fn default() -> Self {
        Self(Memos::new(Duration::from_secs(60)))
    }
}

impl OpenStack {
    /// If `outcome` says that nothing has the name `asked`, adds the nearest names of the list `many`. That only adds
    /// to a message, so any trouble in getting them is ignored.
    pub(super) async fn offering_names<T>(
        &self,
        outcome: Result<T>,
        asked: &str,
        (listing, many): (Request, &str),
    ) -> Result<T> {
        let problem = match outcome {
            Err(problem) if problem.reason == Reason::NameNotFound && !is_uuid(asked) => problem,
            outcome => return outcome,
        };
        // A list of key pairs wraps each once more.
        let name = |item: Value| {
            Ok(item["name"].as_str().or(item["keypair"]["name"].as_str()).map(|name| self.gate.quote(name)))
        };
        let fetch = async { Arc::from(self.list(listing, many, name).await.unwrap_or_default()) };
        let names = Box::pin(self.kept::<Choices>().0.get(many.to_owned(), fetch)).await;
        Err(with_nearest(problem, asked, names.iter().map(String::as_str)))
    }

    pub(super) async fn image_by_name(&self, name: &str) -> Result<String> {
        // Without the operator, Glance takes whatever precedes a colon in the name for one.
        let request = GLANCE.get(&["images"]).query("name", &format!("eq:{name}"));
        let fetch = self.list(request, "images", |image| serde_json::from_value(image).map(Some));
        let mut found: Vec<Named> = self.kept::<Lookups>().0.get(("images", name.to_owned()), fetch).await?;
        found.retain(|image| image.name() == name);
        let outcome = the_one("image", name, "imageName", "imageId", &found);
        self.offering_names(outcome, name, (GLANCE.get(&["images"]), "images")).await
    }

    /// `None` if the image is deleted or hidden.
    pub(super) async fn image(&self, id: &str) -> Result<Option<Named>> {
        if !is_uuid(id) {
            return Ok(None);
        }
        let fetch = async {
            let request = GLANCE.get(&["images", id]);
            Ok(Vec::from_iter(self.get_unless::<Named>(&request, "image", is_hidden_or_missing).await?))
        };
        Ok(self.kept::<Lookups>().0.get(("image", id.to_owned()), fetch).await?.pop())
    }

    pub(super) async fn image_by_id(&self, id: &str, field: &str) -> Result<Named> {
        self.image(id).await?.ok_or_else(|| not_in_project("image with the id", id, field))
    }

    pub(super) async fn active_image(&self, id: &str, field: &str) -> Result<Named> {
        let image = self.image_by_id(id, field).await?;
        let Some(status) = image.status.as_deref().filter(|status| *status != "active") else {
            return Ok(image);
        };
        let (image, status) = (self.id_and_name(id, image.name()), self.gate.quote(status));
        let message = format!("image {image} is {status}; choose an active one, or have this one activated");
        Err(Problem::new(Reason::NotPossible, message))
    }

    /// "ID (NAME)", for a message.
    pub(super) fn id_and_name(&self, id: &str, name: &str) -> String {
        if name.is_empty() { id.to_owned() } else { format!("{id} ({})", self.gate.quote(name)) }
    }

    pub(super) async fn volume_has_a_mark(&self, id: &str) -> Result<bool> {
        if !self.offers(&CINDER).await? {
            return Ok(false);
        }
        let volume: Option<Value> = self.read_by_uuid(CINDER.get(&["volumes", id]), "volume", id).await?;
        Ok(volume.is_some_and(|it| it["metadata"][OWNER_KEY].is_string()))
    }

    /// Each need has a unit, the service's names for the limit and for its use, and an amount. A quota that cannot be
    /// read is left to the service.
    pub(super) async fn require_quota(
        &self,
        service: &'static Service,
        needs: &[(&str, &str, &str, u32)],
    ) -> Result<()> {
        if needs.iter().all(|(.., amount)| *amount == 0) {
            return Ok(());
        }
        let Ok(Some(limits)) = self.find::<Value>(service.get(&["limits"]), "limits").await else {
            return Ok(());
        };
        // No limit is written as -1.
        let read = |name: &str| limits["absolute"][name].as_u64();
        for (unit, limit, used, amount) in needs {
            let left = read(limit).zip(read(used)).map(|(limit, used)| limit.saturating_sub(used));
            if let Some(left) = left.filter(|left| *left < u64::from(*amount)) {
                let message = format!(
                    "the new one needs {amount} more {unit}, and the project's quota has {left} left; ask for more, \
                     or choose a smaller size"
                );
                return Err(Problem::new(Reason::QuotaExceeded, message));
            }
        }
        Ok(())
    }

    pub(super) async fn require_key_pair(&self, name: &str) -> Result<()> {
        let exists = self.exists(NOVA.get(&["os-keypairs", name]), "keypair", name).await?;
        let outcome = require_found(exists, "key pair named", name, "keyPair");
        self.offering_names(outcome, name, (NOVA.get(&["os-keypairs"]), "keypairs")).await
    }

    pub(super) async fn require_server_group(&self, id: &str) -> Result<()> {
        let exists = self.exists(NOVA.get(&["os-server-groups", id]), "server_group", id).await?;
        require_found(exists, "server group with the id (a name will not do)", id, "schedulerHints")
    }

    /// `member` is `volume`, `snapshot` or `backup`.
    pub(super) async fn require_in_cinder(&self, member: &'static str, id: &str, field: &str) -> Result<()> {
        let request = CINDER.get(&[&format!("{member}s"), id]);
        let exists = !self.offers(&CINDER).await? || self.exists(request, member, id).await?;
        require_found(exists, &format!("{member} with the id"), id, field)
    }

    pub(super) async fn require_server(&self, id: &str, field: &str) -> Result<()> {
        let exists = is_uuid(id) && self.exists(NOVA.get(&["servers", id]), "server", id).await?;
        require_found(exists, "server with the id", id, field)
    }

    pub(super) async fn volume_types(&self) -> Matches {
        let fetch = self.list(CINDER.get(&["types"]), "volume_types", Named::read_leniently);
        self.kept::<Lookups>().0.get(("volume types", String::new()), fetch).await
    }

    /// The id of the type that has `asked` as its name or id.
    pub(super) async fn volume_type(&self, asked: &str, field: &str) -> Result<String> {
        if !self.offers(&CINDER).await? {
            return Ok(asked.to_owned());
        }
        let types = self.volume_types().await?;
        let found = types.iter().find(|it| it.id == asked || it.name() == asked).map(|it| it.id.clone());
        found.ok_or_else(|| not_on_offer("volume type", asked, field, types.iter().map(Named::name)))
    }

    pub(super) async fn require_zone(&self, zone: &str) -> Result<()> {
        let fetch = async {
            let zones: Vec<Value> =
                self.get(NOVA.get(&["os-availability-zone"]), "availabilityZoneInfo").await?;
            let names = zones.iter().filter_map(|zone| zone["zoneName"].as_str());
            Ok(names.map(Named::by_id).collect())
        };
        let zones = self.kept::<Lookups>().0.get(("zones", String::new()), fetch).await?;
        let names = || zones.iter().map(|it| it.id.as_str());
        let missing = || not_on_offer("zone", zone, "availabilityZone", names());
        names().any(|it| it == zone).then_some(()).ok_or_else(missing)
    }

    pub(super) async fn offers(&self, service: &Service) -> Result<bool> {
        Ok(self.session().await?.endpoints.has(service))
    }

    async fn exists(&self, request: Request, member: &'static str, id: &str) -> Result<bool> {
        let fetch = async {
            // An id such as `detail` leads to a listing, which lacks the member.
            let found = self.find::<Value>(request, member).await?.filter(Value::is_object);
            Ok(Vec::from_iter(found.map(|_| Named::by_id(id))))
        };
        Ok(!self.kept::<Lookups>().shared((member, id.to_owned()), fetch).await?.is_empty())
    }
}

pub(super) fn prefer(found: &mut Vec<Named>, is_better: impl Fn(&Named) -> bool) {
    if found.iter().any(&is_better) {
        found.retain(is_better);
    }
}

pub fn not_possible(message: String) -> Result<()> {
    Err(Problem::new(Reason::NotPossible, message))
}

/// A resource that is looked for in no place would pass for absent (G6).
pub fn require_place(is_named: bool) -> Result<()> {
    let message = "status.binding.place lacks an id; correct or empty the status";
    is_named.then_some(()).ok_or_else(|| Problem::new(Reason::InvalidStatus, message))
}

pub fn require_found(exists: bool, what: &str, asked: &str, field: &str) -> Result<()> {
    if exists { Ok(()) } else { Err(not_in_project(what, asked, field)) }
}

pub fn not_in_project(what: &str, asked: &str, field: &str) -> Problem {
    not_found(format!(
        "the project has no {what} \"{asked}\"; correct spec.forProvider.{field}, or create it"
    ))
    .about([asked])
}

/// The same for what only the cloud's operator can create.
pub fn not_on_offer<'a>(
    noun: &str,
    asked: &str,
    field: &str,
    names: impl IntoIterator<Item = &'a str>,
) -> Problem {
    let message = format!("the project has no {noun} named \"{asked}\"; correct spec.forProvider.{field}");
    with_nearest(not_found(message).about([asked]), asked, names)
}

/// The id of the only match. `by_id` tells the user how to choose among several.
pub(super) fn the_one(noun: &str, name: &str, field: &str, by_id: &str, matches: &[Named]) -> Result<String> {
    match matches {
        [only] => Ok(only.id.clone()),
        [] => Err(not_in_project(&format!("{noun} named"), name, field)),
        several => {
            let mut ids: Vec<&str> = several.iter().map(|item| item.id.as_str()).collect();
            ids.sort_unstable();
            ids.truncate(5);
            let message = format!(
                "{} {noun}s are named \"{name}\" ({}); choose one by {by_id} in place of the name in \
                 spec.forProvider.{field}",
                several.len(),
                ids.join(", ")
            );
            Err(Problem::new(Reason::NameAmbiguous, message))
        }
    }
}
