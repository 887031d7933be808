//! ProjectQuota: a project's limits in Nova, Neutron and Cinder.
//!
//! A quota has no create, no absence and no room for a mark. So a tag on the project holds the mark, and the quota counts
//! as there while the project has that tag, or a limit that is not the cloud's default.

mod limits;
mod spec;

use super::VolumeType;
use crate::clouds::openstack::identity::{PROJECTS, QUOTA_TAG, of_keystone, unless_forbidden};
use crate::clouds::openstack::prelude::*;
use crate::clouds::openstack::rest::{self, By, Collection, Links, RestKind, import};
use limits::{Limits, SECTIONS, Section};
use spec::ProjectQuotaSpec;

const QUOTAS: &Collection = &of_keystone(("ProjectQuota", "quota"), ("projects", "project"));
const PROJECT: &str = "projectId";

pub struct ProjectQuota;

#[derive(Hash)]
pub struct Quota {
    project: String,
    /// All of the project's.
    tags: Vec<String>,
    limits: Limits,
    /// Those that are not the cloud's defaults. They are worked out only where there is no tag.
    changed: Limits,
}

pub struct WantedQuota {
    project: String,
    limits: Limits,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type")]
pub enum QuotaChange {
    Set { section: String },
    Reset { section: String },
    Mark { mark: Option<String> },
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct QuotaObservation {
    /// Every limit as it is now, also those that the spec leaves out.
    limits: std::collections::BTreeMap<String, i64>,
}

impl Quota {
    fn mark(&self) -> Option<&str> {
        self.tags.iter().filter_map(|it| it.strip_prefix(QUOTA_TAG)).min()
    }

    /// `None` if it is absent.
    async fn of(cloud: &OpenStack, project: &rest::Observed, needs_changed: bool) -> Result<Option<Self>> {
        let (limits, changed) = Default::default();
        let mut quota = Self { project: project.id.clone(), tags: marked_tags(project), limits, changed };
        for section in SECTIONS {
            if !cloud.offers(section.service).await? {
                continue;
            }
            let limits = section.read(cloud, &project.id).await?;
            if needs_changed || quota.mark().is_none() {
                let defaults = section.defaults(cloud, &project.id).await?;
                let differs =
                    |(field, limit): &(String, i64)| defaults.get(field).is_some_and(|it| it != limit);
                quota.changed.extend(limits.clone().into_iter().filter(differs));
            }
            quota.limits.extend(limits);
        }
        Ok((quota.mark().is_some() || !quota.changed.is_empty()).then_some(quota))
    }
}

fn marked_tags(project: &rest::Observed) -> Vec<String> {
    Vec::deserialize(rest::marked_tags(&json!(project.sorted("tags")), project.mark.as_ref()))
        .unwrap_or_default()
}

fn has_the_tag(project: &rest::Observed) -> bool {
    project.items("tags").iter().any(|it| text(it).starts_with(QUOTA_TAG))
}

fn fields(limits: &Limits) -> Fields {
    limits.iter().fold(Fields::default(), |fields, (field, limit)| fields.with(field, Some(limit)))
}

impl Kind for ProjectQuota {
    const INFO: Info = QUOTAS.info("The limits of a project in OpenStack Nova, Neutron and Cinder.", None);

    type Cloud = OpenStack;
    type Spec = ProjectQuotaSpec;
    type Details = QuotaObservation;
    type Place = InAccount;
    type Desired = WantedQuota;
    type Observed = Quota;
    type Change = QuotaChange;

    fn search(
        _: &OpenStack,
        spec: &ProjectQuotaSpec,
        resolver: &mut Resolver<'_>,
    ) -> Result<Search<InAccount>> {
        Ok(Search::by_key(InAccount {}, project_of(spec, resolver)?))
    }

    async fn read(cx: &Context<'_, Self>, id: &str) -> Result<Option<Quota>> {
        let Some(project) = PROJECTS.read(cx.cloud, id).await? else { return Ok(None) };
        Quota::of(cx.cloud, &project, false).await
    }

    /// Each takes three calls, so those without a mark are left out.
    async fn list(cx: &Context<'_, Self>) -> Result<Vec<Quota>> {
        let mut all = Vec::new();
        for project in PROJECTS.all(cx.cloud).await?.iter().filter(|it| has_the_tag(it)) {
            all.extend(Quota::of(cx.cloud, project, false).await?);
        }
        Ok(all)
    }

    async fn find(cx: &Context<'_, Self>, project: &str) -> Result<Vec<Quota>> {
        Self::read(cx, project).await.map(Vec::from_iter)
    }

    async fn survey(cloud: &OpenStack, survey: &mut Survey<'_>) -> Option<()> {
        let takes_all = import::goes_beyond_the_project(survey);
        let listing = || async {
            if takes_all { PROJECTS.all(cloud).await } else { unless_forbidden(PROJECTS.all(cloud).await) }
        };
        for project in survey.read("quotas", listing).await?.iter().filter(|it| takes_all || has_the_tag(it))
        {
            let what = format!("the quota of {}", project.in_words(cloud));
            let Some(quota) = survey.read(&what, || Quota::of(cloud, project, true)).await? else { continue };
            let mut spec = limits::as_spec(&quota.changed);
            spec[PROJECT] = PROJECTS.link(&project.id);
            survey
                .add::<Self>(&project.id, project.text("name"), spec)
                .marked(quota.mark().map(Mark::parse).as_ref());
        }
        Some(())
    }

    fn summary(quota: &Quota) -> Summary {
        Summary::new(&quota.project, "PRESENT", Health::Usable, quota.mark().map(Mark::parse))
            .holding(&quota.project)
    }

    fn details(quota: &Quota) -> QuotaObservation {
        // There are three for each volume type.
        let is_told = |(field, limit): &(String, i64)| limits::volume_type(field).is_none() || *limit != -1;
        QuotaObservation { limits: quota.limits.clone().into_iter().filter(is_told).collect() }
    }

    fn connection(_: &WantedQuota, quota: &Quota) -> Entries {
        entries_of([("id", Some(&quota.project))])
    }
}

fn project_of(spec: &ProjectQuotaSpec, resolver: &mut Resolver<'_>) -> Result<String> {
    resolver.id_of(
        PROJECTS.id(),
        PROJECT,
        &spec.project_id.as_deref().map(str::to_lowercase),
        &spec.project_id_ref,
    )
}

impl Compare for ProjectQuota {
    async fn resolve(
        cx: &Context<'_, Self>,
        spec: &ProjectQuotaSpec,
        observed: Option<&Quota>,
        resolver: &mut Resolver<'_>,
    ) -> Result<WantedQuota> {
        let (project, limits) = (project_of(spec, resolver)?, limits::in_spec(&json!(spec)));
        let Some(quota) = observed.filter(|it| it.project == project) else {
            Links { cloud: cx.cloud, resolver, in_use: Vec::new() }
                .find(PROJECTS, By::Id, PROJECT, &project)
                .await?;
            return Ok(WantedQuota { project, limits });
        };
        for name in limits
            .keys()
            .filter(|it| !quota.limits.contains_key(*it))
            .filter_map(|it| limits::volume_type(it))
        {
            Links::await_whole(resolver, VolumeType::COLLECTION, name)?;
        }
        Ok(WantedQuota { project, limits })
    }

    fn targets(wanted: &WantedQuota) -> Vec<Target> {
        let limits = fields(&wanted.limits).targets().into_iter().map(|it| it.set_by_create_if(false));
        limits.chain(Fields::default().with(PROJECT, Some(&wanted.project)).targets()).collect()
    }

    fn diff(wanted: &WantedQuota, quota: &Quota, applied: &[&str]) -> Vec<Difference> {
        if wanted.project != quota.project {
            return vec![Difference::new(PROJECT, crate::guard::Value::text(&quota.project), Fix::Replace)];
        }
        fields(&wanted.limits).differences(&fields(&quota.limits), applied, |field| {
            let Some(Section { name, service, .. }) =
                Section::of(field).filter(|_| quota.limits.contains_key(field))
            else {
                return Fix::Impossible(
                    "this cloud has no such limit; correct it, or take it out of the spec".to_owned(),
                );
            };
            let unified =
                "Under unified limits Nova changes nothing; set those with `openstack limit create`";
            let step = Step::new(
                "SetLimits",
                Impact::InPlace,
                QUOTAS.change,
                QuotaChange::Set { section: (*name).to_owned() },
            );
            Step { if_ignored: (service.name == NOVA.name).then_some(unified), ..step.about(name) }.into()
        })
    }

    /// With the tag, each service is reset once. Whatever is still changed without it is reset until it is not.
    fn teardown(_: Option<&ProjectQuotaSpec>, quota: &Quota) -> Vec<Step> {
        let limits = if quota.mark().is_some() { &quota.limits } else { &quota.changed };
        let has_some = |section: &&Section| limits.keys().any(|it| it.starts_with(section.name));
        let reset = |section: &Section| {
            let change = QuotaChange::Reset { section: section.name.to_owned() };
            let step =
                Step::new("ResetLimits", Impact::Destructive, QUOTAS.delete, change).about(section.name);
            Step {
                insists: quota.mark().is_none(),
                loses: Some("its limits, for the cloud's defaults"),
                ..step
            }
        };
        SECTIONS.iter().filter(has_some).map(reset).chain(quota.mark().and(Self::mark(quota, None))).collect()
    }

    fn mark(_: &Quota, mark: Option<&Mark>) -> Option<Step> {
        Some(marking(mark, QUOTAS.change, QuotaChange::Mark { mark: mark.map(Mark::to_string) }))
    }
}

impl Preflight for ProjectQuota {}

impl Apply for ProjectQuota {
    async fn create(
        cx: &Context<'_, Self>,
        permit: &Permit,
        wanted: &WantedQuota,
        new: &NewIdentity,
    ) -> Answer {
        cx.cloud.write(permit, tag(Method::PUT, &wanted.project, &new.mark.to_string())).await
    }

    async fn send(
        cx: &Context<'_, Self>,
        permit: &Permit,
        call: &TypedCall<QuotaChange>,
        quota @ Quota { project, tags, .. }: &Quota,
        wanted: Option<&WantedQuota>,
    ) -> Answer {
        let request = match (&call.change, quota.mark()) {
            (QuotaChange::Set { section }, _) => Section::of(section).zip(wanted).map(|(section, wanted)| {
                section.update(
                    project,
                    &wanted.limits.clone().into_iter().filter(|it| call.covers(&it.0)).collect(),
                )
            }),
            (QuotaChange::Reset { section }, _) => {
                Section::of(section).map(|it| it.call(Method::DELETE, project))
            }
            (QuotaChange::Mark { mark: None }, old) => old.map(|old| tag(Method::DELETE, project, old)),
            (QuotaChange::Mark { mark: Some(new) }, None) => Some(tag(Method::PUT, project, new)),
            (QuotaChange::Mark { mark: Some(new) }, Some(_)) => {
                let others = tags.iter().filter(|it| !it.starts_with(QUOTA_TAG)).cloned();
                let tags = Value::from_iter(others.chain([format!("{QUOTA_TAG}{new}")]));
                Some(PROJECTS.call(Method::PUT, &[project, "tags"]).body(json!({"tags": tags})))
            }
        };
        let Some(request) = request else { return not_prepared() };
        cx.cloud.write(permit, request).await
    }

    fn grade(call: &TypedCall<QuotaChange>, quota: &Quota) -> Grade {
        match &call.change {
            QuotaChange::Set { .. } => call.grade_by(&fields(&quota.limits), &Health::Usable),
            QuotaChange::Reset { .. } if quota.mark().is_some() => Grade::Acknowledged,
            QuotaChange::Reset { section } => {
                grade_by(!quota.changed.keys().any(|it| it.starts_with(section)), &Health::Usable)
            }
            QuotaChange::Mark { mark } => grade_by(quota.mark() == mark.as_deref(), &Health::Usable),
        }
    }
}

fn tag(method: Method, project: &str, mark: &str) -> Request {
    PROJECTS.call(method, &[project, "tags", &format!("{QUOTA_TAG}{mark}")])
}
