//! Makes a [`ManagedKind`] of every [`RestKind`].

use std::sync::Arc;

use super::field::{Shape, members};
use super::*;
use crate::clouds::openstack::lookup::require_place;

#[derive(Deserialize)]
#[serde(untagged)]
pub enum AnyChange<A> {
    Shared(Change),
    Own(A),
}

impl<N: RestKind> Kind for N {
    const INFO: Info = N::KIND;
    const LISTS_ALL_PLACES: bool = N::COLLECTION.parent_in_url().is_none();

    type Cloud = OpenStack;
    type Spec = N::Spec;
    type Details = N::Details;
    /// The id in each of its [`Mending::Parent`] rows.
    type Place = Entries;
    type Desired = Desired;
    type Observed = Observed;
    type Change = AnyChange<N::Action>;

    fn search(cloud: &OpenStack, spec: &N::Spec, resolver: &mut Resolver<'_>) -> Result<Search<Entries>> {
        let mut search = Search::by_mark(Entries::new());
        for field in parent_rows::<N>() {
            let (Shape::Link(to, _), Some(id)) = (field.shape, field.value(&json!(spec), resolver)?) else {
                search.place.extend(N::default_parent(cloud).map(|id| (field.name.to_owned(), id)));
                continue;
            };
            let parent = resolver.need(to.id(), text(&id))?;
            if let Some(parent) = parent.filter(|it| it.is_being_updated && resolver.is_new()) {
                // It may be removing the very thing that this one would find, as a group does its default rules.
                return Err(resolver.waiting_for(&parent.key));
            }
            search.place.insert(field.name.to_owned(), text(&id).to_owned());
        }
        if let Some(key) = N::KEY.filter(|_| N::IS_FOUND_BY_KEY) {
            search.key = Some(key(&members(N::FIELDS, &json!(spec), resolver)?.into()));
        }
        Ok(search)
    }

    async fn read(cx: &Context<'_, Self>, id: &str) -> Result<Option<Observed>> {
        require_place(members_of::<N>(cx.place).values().all(|id| !id.is_empty()))?;
        if let Some(parent) = parent_in_url::<N>(cx.place) {
            return N::COLLECTION.read_below(cx.cloud, &parent.1, id).await;
        }
        Ok(<N as RestKind>::read(cx.cloud, id).await?.filter(|it| is_in::<N>(cx.place, it)))
    }

    async fn list(cx: &Context<'_, Self>) -> Result<Vec<Observed>> {
        match parent_in_url::<N>(cx.place) {
            Some((member, id)) => N::COLLECTION.having(cx.cloud, &[(member, &id)]).await,
            None => <N as RestKind>::list(cx.cloud).await,
        }
    }

    fn within(place: &Entries, listed: Arc<Observed>) -> Option<Arc<Observed>> {
        is_in::<N>(place, &listed).then_some(listed)
    }

    async fn find(cx: &Context<'_, Self>, key: &str) -> Result<Vec<Observed>> {
        let mut all = <N as RestKind>::find(cx.cloud, &members_of::<N>(cx.place), key).await?;
        all.retain(|it| N::holds(it, key));
        Ok(all)
    }

    async fn related_marks(cx: &Context<'_, Self>, observed: &Observed) -> Result<Vec<Option<Mark>>> {
        <N as RestKind>::related_marks(cx.cloud, observed).await
    }

    async fn survey(cloud: &OpenStack, survey: &mut Survey<'_>) -> Option<()> {
        <N as RestKind>::survey(cloud, survey).await
    }

    fn summary(observed @ Observed { attributes, mark, .. }: &Observed) -> Summary {
        let owner = match N::COLLECTION.mark {
            MarkIn::Nowhere => Owner::NoRoom,
            MarkIn::FinalDescription => mark.clone().map_or(Owner::Unmarked, Owner::MarkedForGood),
            MarkIn::Description | MarkIn::Metadata | MarkIn::Tags => mark.clone().into(),
        };
        Summary {
            key: N::KEY.map(|key| key(attributes)),
            likeness: likeness::<N>(attributes, mark.as_ref()),
            created_at: N::COLLECTION.id_is_name.then(|| observed.get("created_at")).flatten(),
            label: label::<N>(attributes).filter(|_| !observed.is_foreign),
            ..Summary::new(&observed.id, observed.state(), observed.health(), owner)
        }
    }

    fn details(observed: &Observed) -> N::Details {
        N::observe(observed)
    }

    fn connection(desired: &Desired, observed: &Observed) -> Entries {
        desired.connection.clone().unwrap_or_else(|| <N as RestKind>::connection(observed))
    }
}

impl<N: RestKind> Compare for N {
    fn likeness(desired: &Desired) -> Option<String> {
        N::KEY.and_then(|_| likeness::<N>(&desired.members_at_create().into(), Some(&desired.mark)))
    }

    fn label(desired: &Desired) -> Option<Label> {
        label::<N>(&desired.members_at_create().into())
    }

    async fn resolve(
        cx: &Context<'_, Self>,
        spec: &N::Spec,
        observed: Option<&Observed>,
        resolver: &mut Resolver<'_>,
    ) -> Result<Desired> {
        let in_use = observed.map(Observed::mentioned_ids).unwrap_or_default();
        let mut links = Links { cloud: cx.cloud, resolver, in_use };
        let mut desired = Desired::resolve(N::FIELDS, json!(spec), &mut links).await?;
        links.require_shared_in_the_cloud().await?;
        // Or a replacement would delete the old one, and then be refused.
        for field in N::FIELDS.iter().filter(|it| it.needs.is_some() && !desired.value(it.name).is_null()) {
            let is_shown = observed.is_some_and(|it| it.attributes.get(field.member()).is_some());
            if let Some(needs) = field.needs.filter(|_| !is_shown) {
                Box::pin(cx.cloud.require(N::COLLECTION.service, field.name, needs)).await?;
            }
        }
        for field in parent_rows::<N>().filter(|it| !it.is_required) {
            cx.place.get(field.name).into_iter().for_each(|id| desired.set(field.name, id));
        }
        // Boxed, or every pass would carry room for all their look-ups.
        if let Some((field, parent)) =
            parent_rows::<N>().next().zip(N::COLLECTION.parent).filter(|_| observed.is_none())
        {
            Box::pin(parents::required(
                &links,
                parent.collection,
                text(desired.value(field.name)),
                field.name,
            ))
            .await?;
        }
        if N::COLLECTION.is_repaired_by_update {
            desired.repair(observed);
        }
        Box::pin(N::adjust(&mut desired, spec, observed, &mut links)).await?;
        if N::COLLECTION.names_are_unique && observed.is_none() {
            Box::pin(names::require_free(&links, N::COLLECTION, &desired.members_at_create().into())).await?;
        }
        if let Some(old) = observed.filter(|_| N::COLLECTION.edits_await_replacement) {
            desired.leave_edits_to_replacement(old);
        }
        Ok(desired)
    }

    fn targets(desired: &Desired) -> Vec<Target> {
        desired.targets()
    }

    fn diff(desired: &Desired, observed: &Observed, applied: &[&str]) -> Vec<Difference> {
        desired.differences(observed, applied)
    }

    /// `observed` does not speak for a predecessor.
    fn may_use(observed: &Observed, _: &str, id: &str) -> bool {
        N::IS_SUPERSEDED || observed.mentioned_ids().iter().any(|it| it == id)
    }

    fn dependants_let_go(desired: &Desired) -> crate::guard::LettingGo {
        desired.dependants_let_go
    }

    fn predecessor_stays(desired: &Desired) -> Option<Problem> {
        desired.predecessor_stays.clone()
    }

    fn findings(desired: &Desired) -> Findings {
        desired.findings.clone()
    }

    fn teardown(spec: Option<&N::Spec>, observed: &Observed) -> Vec<Step> {
        Vec::from_iter(
            spec.and_then(|it| N::unlocking(it, observed)).into_iter().chain(N::deletion(observed)),
        )
    }

    fn copy(spec: &N::Spec, observed: &Observed) -> Option<Result<Step>> {
        <N as RestKind>::copy(spec, observed)
    }

    fn withdrawal(spec: Option<&N::Spec>, observed: &Observed, applied: &[&str]) -> Option<Step> {
        <N as RestKind>::withdrawal(spec, observed, applied)
    }

    fn mark(_: &Observed, mark: Option<&Mark>) -> Option<Step> {
        let can_change = matches!(N::COLLECTION.mark, MarkIn::Description | MarkIn::Metadata | MarkIn::Tags);
        can_change.then(|| Change::Mark { mark: mark.map(Mark::to_string) }.step(N::COLLECTION))
    }
}

impl<N: RestKind> Preflight for N {
    const FINDS_ITS_LANE: bool = parents::has_a_lane(N::COLLECTION);

    async fn find_lane(cx: &Context<'_, Self>, subject: Candidate<'_, Self>) -> Result<Option<String>> {
        parents::lane(cx.cloud, N::COLLECTION, &attributes_of(subject)).await
    }

    async fn require_parent(cx: &Context<'_, Self>, subject: Candidate<'_, Self>) -> Result<()> {
        match subject {
            Candidate::Existing(it) if N::COLLECTION.takes_one_change => parents::require_idle(cx.cloud, it),
            _ if N::COLLECTION.parent.is_none() => Ok(()),
            _ => Box::pin(parents::require_open(cx.cloud, N::COLLECTION, &attributes_of(subject))).await,
        }
    }

    async fn contents(cx: &Context<'_, Self>, observed: &Observed) -> Result<Vec<Blocker>> {
        N::blockers(cx.cloud, observed).await
    }

    async fn users_of_whole(cx: &Context<'_, Self>, observed: &Observed) -> Result<Vec<Blocker>> {
        <N as RestKind>::users_of_whole(cx.cloud, observed).await
    }

    async fn check_replacement(cx: &Context<'_, Self>, desired: &Desired, old: &Observed) -> Result<()> {
        N::check_new(cx.cloud, &desired.members_at_create().into(), old).await
    }
}

impl<N: RestKind> Apply for N {
    async fn create(cx: &Context<'_, Self>, permit: &Permit, desired: &Desired, new: &NewIdentity) -> Answer {
        let request = <N as RestKind>::create(desired.members_at_create(), &new.mark);
        let answer = cx.cloud.write(permit, request.with_token(desired.token.clone())).await;
        if N::COLLECTION.service.quotes_members { desired.naming_the_field(answer) } else { answer }
    }

    async fn send(
        cx: &Context<'_, Self>,
        permit: &Permit,
        call: &TypedCall<Self::Change>,
        observed: &Observed,
        desired: Option<&Desired>,
    ) -> Answer {
        let request = match &call.change {
            AnyChange::Shared(change) => send::request::<N, _>(change, call, observed, desired),
            AnyChange::Own(action) => action.request(observed, desired),
        };
        let Some(request) = request else { return not_prepared() };
        cx.cloud.write(permit, request.with_token(desired.and_then(|it| it.token.clone()))).await
    }

    fn grade(call: &TypedCall<Self::Change>, observed: &Observed) -> Grade {
        match &call.change {
            AnyChange::Shared(change) => send::grade::<N, _>(change, call, observed),
            AnyChange::Own(action) => action.grade(observed),
        }
    }

    async fn trace(cx: &Context<'_, Self>, call: &Call) -> Result<Option<Grade>> {
        <N as RestKind>::trace(cx.cloud, call).await
    }
}

fn attributes_of<N: RestKind>(subject: Candidate<'_, N>) -> Value {
    match subject {
        Candidate::Existing(observed) => observed.attributes.clone(),
        Candidate::New(desired) => desired.members_at_create().into(),
    }
}

/// Its member and its id, unless the place is the whole account.
fn parent_in_url<N: RestKind>(place: &Entries) -> Option<(&'static str, String)> {
    let member = N::COLLECTION.parent_in_url()?.member;
    Some((member, members_of::<N>(place).remove(member).filter(|id| !id.is_empty())?))
}

fn parent_rows<N: RestKind>() -> impl Iterator<Item = &'static Field> {
    N::FIELDS.iter().filter(|field| matches!(field.mending, Mending::Parent))
}

/// A place in the service's words.
fn members_of<N: RestKind>(place: &Entries) -> Entries {
    parent_rows::<N>()
        .map(|field| (field.member(), place.get(field.name).cloned().unwrap_or_default()))
        .collect()
}

fn is_in<N: RestKind>(place: &Entries, observed: &Observed) -> bool {
    members_of::<N>(place).iter().all(|(member, id)| observed.text(member) == id)
}

fn likeness<N: RestKind>(attributes: &Value, mark: Option<&Mark>) -> Option<String> {
    match N::COLLECTION.mark {
        MarkIn::FinalDescription | MarkIn::Tags => mark.map(Mark::to_string),
        _ => <N as RestKind>::likeness(attributes),
    }
}

/// Of a kind that has names, settle makes none without one. The ports and volumes that Nova makes have none.
fn label<N: RestKind>(attributes: &Value) -> Option<Label> {
    let required = N::FIELDS.iter().find(|field| field.is_required).map(Field::member);
    let home = N::COLLECTION.parent.map(|it| it.member.to_owned()).or(required);
    let (name, parent) = (text(&attributes["name"]), home.map_or("", |member| text(&attributes[member])));
    let has_names = N::FIELDS.iter().any(|field| matches!(field.shape, Shape::Name));
    let is_known = N::KEY.is_none()
        && !N::COLLECTION.names_are_unique
        && !(if has_names { name } else { parent }).is_empty();
    is_known.then(|| Label { name: name.to_owned(), parent: parent.to_owned() })
}
