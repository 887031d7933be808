//! What a plain REST kind says of itself. Only the items with no default are needed, and most kinds add `blockers`.

use serde::de::DeserializeOwned;

use super::*;

/// A method that has a namesake in [`ManagedKind`](crate::kind::ManagedKind) does what that says.
pub trait RestKind: Send + Sync + 'static {
    const COLLECTION: &'static Collection;
    const KIND: Info;
    /// In the order in which they are mended. A stored stamp is made of them in this order, so add rows, and move none.
    const FIELDS: &'static [Field];
    /// From a resource's attributes: what its place has only one of. Without it, the resource is searched by its mark.
    const KEY: Option<fn(&Value) -> String> = None;
    /// False if the key takes a call to work out. It is then searched by its mark, and the key finds a successor.
    const IS_FOUND_BY_KEY: bool = true;
    /// Whether an edit can add a new resource beside the old one, by [`superseding`].
    const IS_SUPERSEDED: bool = false;
    /// The members that a [successor](superseding) takes over where the spec leaves them open (G13).
    const INHERITED: &'static [&'static str] = &[];

    type Spec: DeserializeOwned + Serialize + JsonSchema + Send + Sync;
    type Details: Serialize + JsonSchema;
    /// The writes that only this kind has.
    type Action: Action;

    /// `status.atProvider`.
    fn observe(observed: &Observed) -> Self::Details;

    /// What the rows cannot say, as it depends on the resource or on others.
    fn adjust(
        _desired: &mut Desired,
        _spec: &Self::Spec,
        _observed: Option<&Observed>,
        _links: &mut Links<'_, '_>,
    ) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// What would be deleted along with it, or keeps it from being deleted (G7).
    fn blockers(
        _cloud: &OpenStack,
        _observed: &Observed,
    ) -> impl Future<Output = Result<Vec<Blocker>>> + Send {
        async { Ok(Vec::new()) }
    }

    /// Whether a create with the attributes `new` would work once `old` has been deleted (G12).
    fn check_new(
        _cloud: &OpenStack,
        _new: &Value,
        _old: &Observed,
    ) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    fn connection(observed: &Observed) -> Entries {
        [("id".to_owned(), observed.id.clone())].into()
    }

    fn survey(cloud: &OpenStack, survey: &mut Survey<'_>) -> impl Future<Output = Option<()>> + Send {
        async {
            for observed in import::whole(cloud, survey, Self::COLLECTION, Self::FIELDS).await?.iter() {
                import::add(survey, Self::FIELDS, observed, json!({}));
            }
            Some(())
        }
    }

    // For a kind with no room for a mark.

    fn likeness(_attributes: &Value) -> Option<String> {
        None
    }

    fn related_marks(
        _cloud: &OpenStack,
        _observed: &Observed,
    ) -> impl Future<Output = Result<Vec<Option<Mark>>>> + Send {
        async { Ok(vec![None]) }
    }

    // For a kind that is part of another, or has laid something on its dependants.

    fn users_of_whole(
        _cloud: &OpenStack,
        _observed: &Observed,
    ) -> impl Future<Output = Result<Vec<Blocker>>> + Send {
        async { Ok(Vec::new()) }
    }

    fn withdrawal(_spec: Option<&Self::Spec>, _observed: &Observed, _applied: &[&str]) -> Option<Step> {
        None
    }

    // For a kind whose data can be copied before it is lost.

    fn copy(_spec: &Self::Spec, _observed: &Observed) -> Option<Result<Step>> {
        None
    }

    fn trace(_cloud: &OpenStack, _call: &Call) -> impl Future<Output = Result<Option<Grade>>> + Send {
        async { Ok(None) }
    }

    // For a kind whose calls are not the usual ones.

    fn read(cloud: &OpenStack, id: &str) -> impl Future<Output = Result<Option<Observed>>> + Send {
        async {
            let mut found = Self::COLLECTION.read(cloud, id).await?;
            if let Some(observed) = &mut found {
                membership::read_into(cloud, Self::FIELDS, observed).await?;
            }
            Ok(found)
        }
    }

    fn list(cloud: &OpenStack) -> impl Future<Output = Result<Vec<Observed>>> + Send {
        async {
            let mut all = Self::COLLECTION.all(cloud).await?;
            membership::read_into_marked(cloud, Self::FIELDS, &mut all).await?;
            Ok(all)
        }
    }

    /// At least all that hold the key. `place` is in the service's words.
    fn find(
        cloud: &OpenStack,
        place: &Entries,
        _key: &str,
    ) -> impl Future<Output = Result<Vec<Observed>>> + Send {
        let filters = Vec::from_iter(place.iter().map(|(member, id)| (member.as_str(), id.as_str())));
        async move {
            if filters.is_empty() {
                Self::list(cloud).await
            } else {
                Self::COLLECTION.having(cloud, &filters).await
            }
        }
    }

    /// For a key that a spec can write in several ways.
    fn holds(observed: &Observed, key: &str) -> bool {
        Self::KEY.is_some_and(|key_of| key_of(&observed.attributes) == key)
    }

    fn create(members: Members, mark: &Mark) -> Request {
        Self::COLLECTION.post(members, mark)
    }

    fn update(observed: &Observed, members: Members) -> Request {
        observed.update(members)
    }

    fn delete(observed: &Observed) -> Request {
        observed.call(Method::DELETE, &[])
    }

    /// Where the spec may leave its [`Mending::Parent`] row out.
    fn default_parent(_cloud: &OpenStack) -> Option<String> {
        None
    }

    /// What has to come before the deletion, where the spec allows it.
    fn unlocking(_spec: &Self::Spec, _observed: &Observed) -> Option<Step> {
        None
    }

    fn deletion(observed: &Observed) -> Option<Step> {
        (!matches!(observed.health(), Health::Going)).then(|| Change::Delete.step(observed.collection))
    }
}

/// It is saved in status before it is sent, so it holds no secret and only ever gains fields.
pub trait Action: DeserializeOwned + Send + Sync {
    /// `None` if it needs the spec, and that is missing.
    fn request(&self, observed: &Observed, desired: Option<&Desired>) -> Option<Request>;

    /// What `observed` shows of it, once it may have been sent.
    fn grade(&self, observed: &Observed) -> Grade;
}

#[derive(Deserialize)]
pub enum NoAction {}

impl Action for NoAction {
    fn request(&self, _: &Observed, _: Option<&Desired>) -> Option<Request> {
        match *self {}
    }

    fn grade(&self, _: &Observed) -> Grade {
        match *self {}
    }
}
