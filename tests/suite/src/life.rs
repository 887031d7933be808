//! The steps that every kind is taken through. Each claim is checked against the cloud's own list.

use serde_json::{Value, json};
use tokio::time::Instant;

use crate::json::{assert_conditions, condition, contains, is_ready, merged};
use crate::runner::scenario;
use crate::sample::{Impact, Marking, Recognition, Request, Sample, State};
use crate::stage::{Named, Stage};
use crate::values::Values;

const BUDGET: Named = ("DisruptionBudget", "closed");

pub struct Life<'a, S> {
    pub sample: &'a Sample,
    pub stage: S,
    /// The object under test.
    pub object: Named<'a>,
    /// What it has been asked to be.
    pub state: State,
    values: Values,
    /// The ids that the cloud listed before the test.
    others: Vec<String>,
    has_budget: bool,
}

/// The steps.
impl<'a, S: Stage> Life<'a, S> {
    /// With all that the sample needs Ready.
    pub async fn begin(sample: &'a Sample, stage: S) -> Self {
        let (object, state) = ((&*sample.kind, "subject"), sample.full.clone());
        let values = Values::named(object.1);
        let mut life = Self { sample, stage, object, state, values, others: Vec::new(), has_budget: false };
        for name in &sample.secrets {
            life.stage.create_tls_secret(name).await;
        }
        for need in &sample.needs {
            life.stage.create((&need.kind, &need.name), need.spec.clone(), None).await;
        }
        for need in life.needs() {
            let ready = life.until(need, "Ready", is_ready).await;
            life.values.remember(&format!("{}.", need.1), &ready["status"]["atProvider"]);
        }
        life.others = life.ours().await.iter().map(|item| sample.list.id_of(item)).collect();
        life
    }

    pub async fn create(&mut self, state: &State) {
        self.state = state.clone();
        self.stage.create(self.object, self.filled(&state.spec), None).await;
        self.ready().await;
        self.assert_mark(self.sample.mark != Marking::NoRoom).await;
    }

    pub async fn create_minimal_with_a_lost_reply(&mut self) {
        scenario("a minimal create, with its reply lost");
        let was_lost = self.stage.lose_next_reply();
        self.create(&self.sample.minimal).await;
        assert!(was_lost());
        self.until_created(1).await;
    }

    pub async fn vanish(&mut self) {
        scenario("a deletion in the cloud");
        self.send(&self.sample.removal).await;
        if self.sample.holds_data {
            let asking = self.until_reason("ApprovalRequired").await;
            assert!(
                asking["status"]["conditions"].to_string().contains("deleted outside settle"),
                "{asking}"
            );
            assert_eq!(self.ours().await, [] as [Value; 0]);
            self.stage.approve(&asking).await;
        }
        self.until_created(2).await;
        self.ready().await;
    }

    pub async fn create_full(&mut self) {
        scenario("a full create");
        self.create(&self.sample.full).await;
    }

    pub async fn rest(&mut self) {
        scenario("silence at rest");
        self.stage.assert_quiet().await;
        self.ready().await;
    }

    pub async fn try_held_edits(&mut self) {
        let asking = self.sample.needs_approval.iter().map(|patch| (patch, true));
        for (patch, asks) in asking.chain(self.sample.refused.iter().map(|patch| (patch, false))) {
            scenario(format!("the edit {patch}, which is to be held"));
            let (before, writes) = (self.id().await, self.stage.writes());
            self.set_spec(&merged(self.state.spec.clone(), patch.clone())).await;
            let held = self.until(self.object, "stalled", |it| !condition(it, "Stalled").is_null()).await;
            let stalled = condition(&held, "Stalled");
            assert_eq!(stalled["reason"] == "ApprovalRequired", asks, "{stalled}");
            self.set_spec(&self.state.spec).await;
            self.ready().await;
            assert_eq!((self.id().await, self.stage.writes()), (before, writes));
        }
    }

    /// From here on a budget holds every disruption, so each edit shows its impact by what it waits for.
    pub async fn close_budget(&mut self) {
        self.stage.create_budget(BUDGET.1, json!({"maxConcurrent": 0})).await;
        self.until(BUDGET, "seen", |_| true).await;
        self.has_budget = true;
    }

    /// Returns the token that it asked for, if any.
    pub async fn edit(&mut self, index: usize) -> Option<Value> {
        let edit = &self.sample.edits[index];
        scenario(format!("the edit {}", edit.spec));
        let (before, writes, mut token) = (self.only().await, self.stage.writes(), None);
        assert!(edit.shows.is_null() || !contains(&before, &self.filled(&edit.shows)), "it shows already");
        self.state = self.sample.after(index + 1);
        self.set_spec(&self.state.spec).await;
        if edit.impact == Impact::Destructive {
            let asking = self.until_reason("ApprovalRequired").await;
            assert_eq!(self.stage.writes(), writes, "it did not wait for approval");
            self.stage.approve(&asking).await;
            token = Some(asking["status"]["approvalToken"].clone());
        }
        if edit.impact != Impact::InPlace && self.has_budget {
            self.until_reason("DisruptionLimit").await;
            assert_eq!(self.stage.writes(), writes, "it did not wait for the budget");
            self.allow_disruptions(1).await;
            self.ready().await;
            self.allow_disruptions(0).await;
        }
        self.ready().await;
        assert_eq!(self.id().await != self.sample.list.id_of(&before), edit.new_id, "newId is wrong");
        assert_eq!(self.stage.writes() == writes, edit.shows.is_null(), "only what shows is written");
        self.assert_mark(self.sample.mark != Marking::NoRoom).await;
        token
    }

    pub async fn edit_each_field(&mut self, first: usize) {
        for index in first..self.sample.edits.len() {
            self.edit(index).await;
        }
    }

    /// After the last edit.
    pub async fn drift(&mut self) {
        scenario("drift");
        if std::mem::take(&mut self.has_budget) {
            self.stage.delete(BUDGET).await;
        }
        if self.sample.outside_change.is_empty() {
            let in_place = self.sample.edits.iter().find(|it| it.impact != Impact::Destructive && !it.new_id);
            return assert!(in_place.is_none(), "it can be changed in place, so it needs an outsideChange");
        }
        let (writes, expected) = (self.stage.writes(), self.filled(&self.state.shows));
        self.send(&self.sample.outside_change).await;
        self.eventually("the change to be undone", async |life| {
            let is_undone = life.stage.writes() != writes
                && matches!(&life.ours().await[..], [item] if contains(item, &expected));
            is_undone.then_some(())
        })
        .await;
        self.ready().await;
        self.assert_mark(self.sample.mark != Marking::NoRoom).await;
    }

    /// Returns the writes that it took.
    pub async fn restore_with_status(&mut self) -> Vec<String> {
        scenario("a restore with status");
        let (before, writes, backup) = (self.id().await, self.stage.writes(), self.backup(true).await);
        self.stage.restore(&backup).await;
        // The restored status says Ready, so only an edit shows that the operator has had its say.
        for policy in ["Orphan", "Delete"] {
            self.stage.patch(self.object, json!({"spec": {"deletionPolicy": policy}})).await;
            self.ready().await;
        }
        assert_eq!(self.id().await, before);
        self.stage.writes().split_off(writes.len())
    }

    /// Returns the writes that it took.
    pub async fn restore_without_status(&mut self) -> Vec<String> {
        scenario("a restore without status");
        let (before, writes, backup) = (self.id().await, self.stage.writes(), self.backup(false).await);
        self.stage.restore(&backup).await;
        let recognition = self.sample.recognised_by;
        if recognition == Recognition::Nothing {
            self.until_reason("NameTaken").await;
        } else {
            let found_by = match recognition {
                Recognition::Parent => json!("Parent"),
                Recognition::Likeness => json!("Likeness"),
                _ => json!("Mark"),
            };
            let ready = self.ready().await;
            assert_eq!(ready["status"]["binding"]["foundBy"], found_by, "recognisedBy is wrong");
        }
        if matches!(recognition, Recognition::Nothing | Recognition::Likeness) {
            self.remove(&[self.object]).await;
            self.adopt().await;
        }
        for need in self.needs() {
            self.until(need, "Ready", is_ready).await;
        }
        assert_eq!(self.id().await, before);
        self.stage.writes().split_off(writes.len())
    }

    pub async fn orphan(&mut self) {
        scenario("orphaning");
        let before = self.id().await;
        self.stage.patch(self.object, json!({"spec": {"deletionPolicy": "Orphan"}})).await;
        self.remove(&[self.object]).await;
        assert_eq!(self.id().await, before);
        self.assert_mark(self.sample.mark == Marking::Final).await;
    }

    /// Of what was orphaned.
    pub async fn adopt_under_another_name(&mut self) {
        scenario("adoption");
        self.object.1 = "heir";
        self.adopt().await;
        self.assert_mark(self.sample.mark != Marking::NoRoom).await;
    }

    pub async fn delete(&mut self) {
        scenario("deletion");
        self.remove(&[self.object]).await;
        assert_eq!(self.ours().await, [] as [Value; 0]);
    }

    /// Deletes whatever objects are left, and then the cloud has to be empty.
    pub async fn end(&mut self) {
        self.remove(&self.objects()).await;
        assert_eq!(self.stage.leftovers().await, [""; 0], "these have leaked");
    }
}

/// What the steps are made of.
impl<'a, S: Stage> Life<'a, S> {
    pub fn needs(&self) -> Vec<Named<'a>> {
        self.sample.needs.iter().map(|need| (&*need.kind, &*need.name)).collect()
    }

    /// Parents first.
    pub fn objects(&self) -> Vec<Named<'a>> {
        [self.needs(), vec![self.object]].concat()
    }

    pub fn filled(&self, template: &Value) -> Value {
        self.values.fill(template).unwrap()
    }

    pub async fn backup(&self, with_status: bool) -> Vec<Value> {
        let mut backup = Vec::new();
        for object in self.objects() {
            let stored = self.stage.get(object).await.unwrap();
            backup.push(if with_status { stored } else { merged(stored, json!({"status": null})) });
        }
        backup
    }

    /// In one write, so that the operator sees no state between.
    pub async fn set_spec(&self, for_provider: &Value) {
        let stored = self.stage.get(self.object).await.unwrap();
        let patch = patch_between(&stored["spec"]["forProvider"], &self.filled(for_provider));
        self.stage.patch(self.object, json!({"spec": {"forProvider": patch}})).await;
    }

    async fn adopt(&mut self) {
        let (before, id) = (self.id().await, self.values.fill_text("${id}").unwrap());
        self.stage.create(self.object, self.filled(&self.state.spec), Some(&id)).await;
        let ready = self.ready().await;
        assert_eq!((self.id().await, &ready["status"]["atProvider"]["id"]), (before, &json!(id)));
    }

    async fn allow_disruptions(&mut self, count: usize) {
        self.stage.patch(BUDGET, json!({"spec": {"maxConcurrent": count}})).await;
        self.until(BUDGET, "seen", |_| true).await;
    }

    pub async fn remove(&mut self, objects: &[Named<'_>]) {
        for object in objects {
            if self.stage.get(*object).await.is_some() {
                self.stage.delete(*object).await;
            }
        }
        for object in objects.iter().rev() {
            self.watch(*object, "gone", |it| it.is_none()).await;
        }
    }

    /// A call is asked again until the cloud takes it, as it may have to wait for the one before.
    async fn send(&mut self, requests: &[Request]) {
        for request in requests {
            let ((call, body), began) = (request.filled(&self.values).unwrap(), Instant::now());
            while let Err(refusal) = self.stage.call(&call, body.clone()).await {
                self.stage.wait(&format!("the cloud to take {refusal}"), began.elapsed()).await;
            }
        }
        self.stage.look_again();
    }

    async fn eventually<T>(&mut self, what: &str, probe: impl AsyncFn(&Self) -> Option<T>) -> T {
        let began = Instant::now();
        loop {
            match probe(self).await {
                Some(value) => return value,
                None => self.stage.wait(what, began.elapsed()).await,
            }
        }
    }

    async fn watch(
        &mut self,
        object: Named<'_>,
        what: &str,
        holds: impl Fn(Option<&Value>) -> bool,
    ) -> Value {
        let began = Instant::now();
        loop {
            let stored = self.stage.get(object).await;
            if holds(stored.as_ref()) {
                return stored.unwrap_or_default();
            }
            let ready = condition(stored.as_ref().unwrap_or(&Value::Null), "Ready");
            let what = format!("{} to be {what}; it is {}: {}", object.1, ready["reason"], ready["message"]);
            self.stage.wait(&what, began.elapsed()).await;
        }
    }

    /// Waits until the status speaks of the current generation and `holds`. Each status on the way is checked.
    pub async fn until(&mut self, object: Named<'_>, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let is_current = |it: &&Value| it["status"]["observedGeneration"] == it["metadata"]["generation"];
        self.watch(object, what, |it| {
            it.filter(is_current).inspect(|it| assert_conditions(it)).is_some_and(&holds)
        })
        .await
    }

    pub async fn until_reason(&mut self, reason: &str) -> Value {
        self.until(self.object, reason, |it| condition(it, "Ready")["reason"] == reason).await
    }

    /// Ready has to mean that the cloud shows what was asked for.
    pub async fn ready(&mut self) -> Value {
        let ready = self.until(self.object, "Ready", is_ready).await;
        self.values.remember("", &ready["status"]["atProvider"]);
        self.assert_shows().await;
        ready
    }

    async fn until_created(&mut self, times: usize) {
        // On a slow machine a call may miss its send-by time, which counts as refused.
        let is_create = |it: &&Value| it["verb"] == "Create" && it["outcome"] != "Refused";
        let creates =
            |it: &Value| it["status"]["history"].as_array().into_iter().flatten().filter(is_create).count();
        let object = self.until(self.object, "made", |it| is_ready(it) && creates(it) >= times).await;
        assert_eq!(creates(&object), times, "{object}");
    }

    /// What the cloud has now, and had not before the test.
    pub async fn ours(&self) -> Vec<Value> {
        let listing = &self.sample.list;
        let items = listing.fetch(&self.values, async |call, body| self.stage.call(call, body).await).await;
        items.unwrap().into_iter().filter(|item| !self.others.contains(&listing.id_of(item))).collect()
    }

    async fn only(&self) -> Value {
        let mut items = self.ours().await;
        assert_eq!(items.len(), 1, "the cloud has to have one, and has {}", json!(items));
        items.remove(0)
    }

    /// As the cloud's list has it.
    pub async fn id(&self) -> String {
        self.sample.list.id_of(&self.only().await)
    }

    pub async fn assert_shows(&self) -> Value {
        let (item, Value::Object(expected)) = (self.only().await, self.filled(&self.state.shows)) else {
            panic!("`shows` has to be a map")
        };
        for (name, expected) in &expected {
            assert!(contains(&item[name], expected), "{name} has to show {expected}, and is {}", item[name]);
        }
        item
    }

    async fn assert_mark(&self, expected: bool) {
        let item = self.assert_shows().await;
        assert_eq!(self.sample.list.is_marked(&item), expected, "whether it has a mark: {item}");
    }
}

/// The merge patch that turns one spec into another.
pub fn patch_between(old: &Value, new: &Value) -> Value {
    let (Some(old), Some(members)) = (old.as_object(), new.as_object()) else { return new.clone() };
    let removed =
        old.keys().filter(|name| !members.contains_key(*name)).map(|name| (name.clone(), Value::Null));
    let kept = members
        .iter()
        .map(|(name, it)| (name.clone(), patch_between(old.get(name).unwrap_or(&Value::Null), it)));
    Value::Object(removed.chain(kept).collect())
}
