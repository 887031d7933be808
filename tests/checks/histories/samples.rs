//! Objects drawn from the kinds' samples, so that a kind takes part by being registered.

use std::sync::{LazyLock, OnceLock};

use fastrand::Rng;
use serde_json::{Value, json};
use settle_suite::{Impact, Marking, Sample, State, Values, contains, merged, patch_between};

use super::estate::{Estate, Member, allow_loss_if_auto};
use crate::rig::*;

/// What these show depends on every state that they have been in, so their user makes one edit at a time.
const KEEP_A_HISTORY: [&str; 2] = ["FlinkApplication", "FlinkApplicationDeployment"];

/// One object of a sample's kind, with all that it needs.
struct Family {
    sample: &'static Sample,
    subject: String,
    /// How many of the edits it has had. `None` for the minimal one, which has none.
    edits: Option<usize>,
    /// Its spec is off the sample's path, by an edit that is to be taken back.
    is_astray: bool,
    was_meddled_with: bool,
}

pub struct Samples(Vec<Family>);

impl Samples {
    /// Each kind in its turn, beside up to two of other clouds.
    pub fn draw(turn: u64, chance: &mut Rng) -> Self {
        let mut families = vec![Family::of(&SAMPLES[turn as usize % SAMPLES.len()])];
        for _ in 0..2 {
            let new = Family::of(chance.choice(&*SAMPLES).unwrap());
            let clashes = |old: &Family| {
                old.sample.cloud == new.sample.cloud || old.members().iter().any(|it| new.has(&it.name))
            };
            if !families.iter().any(clashes) {
                families.push(new);
            }
        }
        Self(families)
    }

    fn family_of(&self, name: &str) -> &Family {
        self.0.iter().find(|family| family.has(name)).unwrap()
    }

    /// Unless it is on its way out, or its status has been lost.
    fn subject(&mut self, object: &Value) -> Option<&mut Family> {
        let is_open = !is_deleted(object) && object["status"]["binding"].is_object();
        self.0.iter_mut().find(|family| is_open && family.subject == name_of(object))
    }
}

impl Estate for Samples {
    fn members(&self) -> Vec<Member> {
        self.0.iter().flat_map(Family::members).collect()
    }

    fn pick(&self, chance: &mut Rng) -> Member {
        let mut members = chance.choice(&self.0).unwrap().members();
        let index = if chance.u8(..4) == 0 { chance.usize(..members.len()) } else { members.len() - 1 };
        members.swap_remove(index)
    }

    fn apply(&mut self, rig: &Rig, name: &str, chance: &mut Rng) {
        self.0.iter_mut().find(|family| family.has(name)).unwrap().apply(rig, name, chance);
    }

    fn dependants(&self, name: &str) -> Vec<String> {
        let members = self.family_of(name).members().into_iter();
        members.map(|it| it.name).skip_while(|it| it != name).skip(1).take(1).collect()
    }

    fn edit(&mut self, rig: &Rig, object: &Value, chance: &mut Rng) {
        if let Some(family) = self.subject(object).filter(|family| family.needs_are_ready(rig)) {
            family.edit(rig, object, chance);
        }
    }

    async fn meddle(&mut self, rig: &Rig, object: &Value, chance: &mut Rng) {
        let Some(family) = self.subject(object) else { return };
        let (sample, values) = (family.sample, family.values(rig));
        let requests = match family.edits {
            None => &sample.removal,
            Some(_) if KEEP_A_HISTORY.contains(&&*sample.kind) && !is_ready(object) => return,
            Some(edits) if edits == sample.edits.len() && !family.is_astray => &sample.outside_change,
            Some(_) => return family.edit(rig, object, chance),
        };
        for (call, body) in requests.iter().filter_map(|request| request.filled(&values).ok()) {
            let status = rig.world.clouds.call(&sample.cloud, &call, body.clone()).await.0;
            rig.tell(format_args!("OUTSIDER on {}: {call} {body} → {status}", family.subject));
            family.was_meddled_with = true;
        }
    }

    fn may_lose_status(&self, name: &str) -> bool {
        let family = self.family_of(name);
        name != family.subject || !(family.was_meddled_with || family.is_astray)
    }

    fn stop_editing(&mut self, rig: &Rig) {
        // Its user has lifted any protection of one that is being deleted, and does not put that back.
        let stays = |family: &Family| rig.get(&family.subject).is_some_and(|it| !is_deleted(&it));
        self.0.iter_mut().filter(|it| it.is_astray && stays(it)).for_each(|it| it.return_to_the_path(rig));
    }

    async fn assert_clouds_match(&self, rig: &Rig) {
        for family in &self.0 {
            let (Family { sample, subject, .. }, listed) = (family, family.listed(rig).await);
            let shows = family.values(rig).fill(&family.state().shows).unwrap();
            let item = listed.iter().find(|item| contains(item, &shows));
            let item = item
                .unwrap_or_else(|| panic!("{subject} is Ready, and none shows {shows}: {}", json!(listed)));
            assert_eq!(
                sample.list.is_marked(item),
                sample.mark != Marking::NoRoom,
                "whether it has a mark: {item}"
            );
            assert_eq!(listed.len(), others_listed(sample) + 1, "{subject} has a twin: {}", json!(listed));
        }
    }
}

impl Family {
    fn of(sample: &'static Sample) -> Self {
        let subject = sample.kind.to_lowercase();
        Self { sample, subject, edits: None, is_astray: false, was_meddled_with: false }
    }

    fn members(&self) -> Vec<Member> {
        let needs = self.sample.needs.iter().map(|need| Member::new(&need.name, &need.kind));
        needs.chain([Member { name: self.subject.clone(), sample: self.sample }]).collect()
    }

    fn has(&self, name: &str) -> bool {
        self.subject == name || self.sample.needs.iter().any(|need| need.name == name)
    }

    fn state(&self) -> State {
        self.edits.map_or_else(|| self.sample.minimal.clone(), |edits| self.sample.after(edits))
    }

    fn needs_are_ready(&self, rig: &Rig) -> bool {
        self.sample.needs.iter().all(|need| rig.get(&need.name).is_some_and(|it| is_ready(&it)))
    }

    fn values(&self, rig: &Rig) -> Values {
        let mut values = Values::named(&self.subject);
        let needs = self.sample.needs.iter().map(|need| (&need.name, format!("{}.", need.name)));
        for (name, prefix) in needs.chain([(&self.subject, String::new())]) {
            values.remember(&prefix, &rig.get(name).unwrap_or_default()["status"]["atProvider"]);
        }
        values
    }

    fn apply(&mut self, rig: &Rig, name: &str, chance: &mut Rng) {
        let Sample { cloud, kind, needs, secrets, .. } = self.sample;
        rig.take_role_for(self.sample);
        secrets.iter().filter(|it| rig.get(it).is_none()).for_each(|it| rig.set_tls_secret(it, it));
        let mut parents = needs.iter().take_while(|need| need.name != name);
        if !parents.all(|need| rig.get(&need.name).is_some_and(|it| !is_deleted(&it))) {
            return;
        }
        if let Some(need) = needs.iter().find(|need| need.name == name) {
            return rig.apply(cloud, &need.kind, name, need.spec.clone());
        }
        *self = Self { edits: (chance.u8(..4) > 0).then_some(0), ..Self::of(self.sample) };
        let spec = self.state().spec;
        // An id can be written down only once it is there to stay.
        if Values::default().fill(&spec).is_ok() || self.needs_are_ready(rig) {
            rig.apply(cloud, kind, name, self.values(rig).fill(&spec).unwrap());
        }
    }

    fn edit(&mut self, rig: &Rig, object: &Value, chance: &mut Rng) {
        let (sample, Some(done)) = (self.sample, self.edits) else { return };
        if self.is_astray {
            return self.return_to_the_path(rig);
        }
        let last = sample.edits.len();
        let next = match (KEEP_A_HISTORY.contains(&&*sample.kind), chance.u8(..6)) {
            (true, _) if is_ready(object) => done + 1,
            (true, _) => return,
            (_, 0..=2) if done == 0 && !sample.needs_approval.is_empty() => {
                let patch = chance.choice(&sample.needs_approval).unwrap();
                self.is_astray = self.set_spec(rig, &merged(self.state().spec, patch.clone()), true);
                return;
            }
            (_, 0) if done > 0 => {
                let loses_data = sample.edits[done - 1].impact == Impact::Destructive;
                self.is_astray = self.set_spec(rig, &sample.after(done - 1).spec, loses_data);
                return;
            }
            _ => done + chance.usize(1..=3),
        };
        let next = next.min(last);
        let loses_data = sample.edits[done..next].iter().any(|edit| edit.impact == Impact::Destructive);
        if next > done && self.set_spec(rig, &sample.after(next).spec, loses_data) {
            self.edits = Some(next);
        }
    }

    fn return_to_the_path(&mut self, rig: &Rig) {
        let undone = self.edits.and_then(|done| self.sample.edits[..done].last());
        let loses_data = undone.is_none_or(|edit| edit.impact == Impact::Destructive);
        self.is_astray = !self.set_spec(rig, &self.state().spec, loses_data);
    }

    /// False if an id that it needs is not known, or the object has gone.
    fn set_spec(&self, rig: &Rig, spec: &Value, loses_data: bool) -> bool {
        let (Some(object), Ok(spec)) = (rig.get(&self.subject), self.values(rig).fill(spec)) else {
            return false;
        };
        rig.edit(&self.subject, patch_between(&object["spec"]["forProvider"], &spec));
        if loses_data {
            allow_loss_if_auto(rig, &self.subject);
        }
        true
    }

    async fn listed(&self, rig: &Rig) -> Vec<Value> {
        let send = async |call: &str, body| match rig.world.clouds.call(&self.sample.cloud, call, body).await
        {
            (..300, reply) => Ok(reply),
            (status, reply) => Err(format!("{call}: {status} {reply}")),
        };
        self.sample.list.fetch(&self.values(rig), send).await.unwrap()
    }
}

/// How many items the sample's list has with the needs alone. A calm cloud of its own tells, on a thread of its own.
fn others_listed(sample: &'static Sample) -> usize {
    static COUNTS: LazyLock<Vec<OnceLock<usize>>> = LazyLock::new(|| vec![OnceLock::new(); SAMPLES.len()]);
    let count = move || {
        simulate(0, Settings::default(), async |rig| {
            rig.take_role_for(sample);
            sample.secrets.iter().for_each(|it| rig.set_tls_secret(it, it));
            sample.needs.iter().for_each(|it| rig.apply(&sample.cloud, &it.kind, &it.name, it.spec.clone()));
            rig.until_all_ready().await;
            Family::of(sample).listed(rig).await.len()
        })
    };
    let index = SAMPLES.iter().position(|it| it.kind == sample.kind).unwrap();
    *COUNTS[index].get_or_init(|| std::thread::spawn(count).join().unwrap())
}
