//! The guard's rules, one test each, on a toy kind with one field and on time that only the test moves.

mod clocks;
mod consent;
mod creating;
mod deleting;
mod forecast;
mod keys;
mod limits;
mod maintenance;
mod mass_deletion;
mod namesakes;
mod owning;
mod patience;
mod recognising;
mod succession;
mod unreadable;
mod updating;

use jiff::{SignedDuration, Timestamp};

use super::*;

const WINDOWS: Windows = Windows::seconds(10, 600);
/// Send-by, time-out and visibility window, and a second more.
const PAST_THE_WINDOW: i64 = 5 + 30 + 10 + 1;

fn step(verb: &'static str, impact: Impact) -> Step {
    Step::new(verb, impact, WINDOWS, serde_json::json!({}))
}

fn our_mark() -> Mark {
    Mark::new("scope", "group", "Kind", "namespace", "name", "here")
}

/// Makes the one field a password.
fn want_password(desired: &mut Desired, password: &str) {
    desired.targets = vec![Target::secret("password", Value::text(password))];
    desired.differences = vec![Difference::unreadable("password", step("SetPassword", Impact::InPlace))];
}

struct Scene {
    now: Timestamp,
    clock_steady_since: Timestamp,
    data: Option<&'static str>,
    intent: Intent,
    record: Record,
    /// The spec's value of the field `size`, and the cloud's.
    wanted: &'static str,
    actual: &'static str,
    fix: Fix,
    confirmation: Confirmation,
    resource: Option<Resource>,
    search: SearchResult,
    request: Option<Grade>,
    predecessors: Vec<Predecessor>,
    withheld: Option<Reason>,
    blocked: Option<Reason>,
    outage: Option<Reason>,
    deletions: Result<Deletions, Problem>,
    /// How long ago the reading began.
    staleness: i64,
    last_call: Option<Call>,
    /// Those of the last pass.
    notes: Vec<Note>,
}

impl Scene {
    fn empty() -> Self {
        let policy = Policy {
            may_create: true,
            may_update: true,
            may_delete: true,
            on_deletion: OnDeletion::Delete,
            edits_may_destroy: false,
            ignore_drift: Vec::new(),
        };
        let intent = Intent {
            uid: "uid".into(),
            namespace: "shop".into(),
            generation: 1,
            address: "thing/name".into(),
            deleted_at: None,
            mark: our_mark(),
            take_over_from: Vec::new(),
            adopt: None,
            take_over: None,
            status_is_restored: false,
            keep: false,
            disposable: false,
            paused: false,
            approvals: Vec::new(),
            retry: None,
            policy,
        };
        Self {
            now: Timestamp::UNIX_EPOCH,
            clock_steady_since: Timestamp::UNIX_EPOCH,
            data: Some("everything"),
            intent,
            record: Record::default(),
            wanted: "small",
            actual: "small",
            fix: step("Resize", Impact::Disruptive).into(),
            confirmation: Confirmation::default(),
            resource: None,
            search: SearchResult::default(),
            request: None,
            predecessors: Vec::new(),
            withheld: None,
            blocked: None,
            outage: None,
            deletions: Ok(Deletions { limit: Some(10), ..Deletions::default() }),
            staleness: 0,
            last_call: None,
            notes: Vec::new(),
        }
    }

    /// A resource with the object's mark is there, and no pass has seen it.
    fn found() -> Self {
        let mut scene = Self::empty();
        scene.appear("id-1");
        scene
    }

    fn creating() -> Self {
        let mut scene = Self::empty();
        assert_eq!(scene.pass(), "send Create");
        scene
    }

    /// Still within the window in which a read may miss it.
    fn just_created() -> Self {
        let mut scene = Self::creating();
        scene.appear("id-1");
        assert_eq!(scene.pass(), "settled");
        scene
    }

    fn settled() -> Self {
        let mut scene = Self::found();
        assert_eq!(scene.pass(), "settled");
        scene
    }

    fn edited(wanted: &'static str) -> Self {
        let mut scene = Self::settled();
        scene.edit(wanted);
        scene
    }

    /// An edit that needs `fix`, and has its approval.
    fn approved(fix: impl Into<Fix>, wanted: &'static str) -> Self {
        let mut scene = Self { fix: fix.into(), ..Self::edited(wanted) };
        scene.approve();
        scene
    }

    fn deleted() -> Self {
        let mut scene = Self::settled();
        scene.delete();
        scene
    }

    fn appear(&mut self, id: &str) {
        self.resource = Some(Resource {
            id: id.into(),
            handle: None,
            created_at: None,
            mark_is_final: false,
            claimed_by: None,
            relations: None,
            mark: Some(our_mark()),
            state: "SOME_STATE".into(),
            health: Health::Usable,
            twins: Vec::new(),
            unused: Vec::new(),
            grade: Grade::NoTrace,
            teardown: vec![step("Delete", Impact::Destructive)],
            copy: None,
            set_mark: Some(step("Mark", Impact::InPlace)),
            clear_mark: Some(step("Unmark", Impact::InPlace)),
        });
    }

    fn resource(&mut self) -> &mut Resource {
        self.resource.as_mut().unwrap()
    }

    fn edit(&mut self, wanted: &'static str) {
        self.wanted = wanted;
        self.intent.generation += 1;
    }

    fn delete(&mut self) {
        self.intent.deleted_at = Some(self.now);
    }

    fn wait(&mut self, seconds: i64) {
        self.now += SignedDuration::from_secs(seconds);
    }

    /// The cloud finishes the open call with `grade`.
    fn finish(&mut self, grade: Grade) {
        if grade == Grade::Done {
            self.actual = self.wanted;
        }
        (self.resource().grade, self.resource().health) = (grade, Health::Usable);
    }

    fn await_confirmation(&mut self, actual: &'static str) {
        self.actual = actual;
        self.resource().grade = Grade::Unconfirmed;
        self.resource().health = Health::Unconfirmed(Box::new(Provisional {
            field: "size".into(),
            origin: step("Resize", Impact::Disruptive),
            confirm: step("Confirm", Impact::InPlace),
            revert: step("Revert", Impact::Disruptive),
            how_to_confirm: "say yes".into(),
        }));
    }

    fn situation(&self) -> Situation {
        let reading = Reading {
            began: self.now - SignedDuration::from_secs(self.staleness),
            account: Account { name: "account".into(), endpoint: None },
            search: self.search.clone(),
            request: self.request.clone(),
            predecessors: self.predecessors.clone(),
            found: self.resource.clone().map_or(Found::Absent, |resource| Found::Present(Box::new(resource))),
        };
        let differs = self.resource.is_some() && self.actual != self.wanted;
        let desired = Desired {
            targets: vec![Target::new("size", Value::text(self.wanted))],
            differences: Vec::from_iter(
                differs.then(|| Difference::new("size", Value::text(self.actual), self.fix.clone())),
            ),
            confirmation: self.confirmation,
            ..Desired::default()
        };
        let half_a_minute = SignedDuration::from_secs(30);
        Situation {
            now: self.now,
            clock_steady_since: self.clock_steady_since,
            timing: Timing { settle_for: half_a_minute, call_timeout: half_a_minute },
            traits: Traits { noun: "thing", data: self.data, create: WINDOWS },
            intent: self.intent.clone(),
            observed: self.outage.map_or(Observed::Read(Box::new(reading)), |reason| {
                Observed::Unknown(Problem::new(reason, "no"))
            }),
            desired: Ok(desired),
            withheld: self.withheld.map(|reason| Problem::new(reason, "no")),
            deletions: self.deletions.clone(),
            blocked: self.blocked.map(|reason| Problem::new(reason, "no")),
        }
    }

    /// Decides, keeps the record as status would, and sums the verdict up: "send Resize", "stall Reverted".
    fn pass(&mut self) -> String {
        self.pass_in(self.situation())
    }

    fn pass_after(&mut self, seconds: i64) -> String {
        self.wait(seconds);
        self.pass()
    }

    fn pass_with(&mut self, change: impl FnOnce(&mut Desired)) -> String {
        let mut situation = self.situation();
        change(situation.desired.as_mut().unwrap());
        self.pass_in(situation)
    }

    fn pass_in(&mut self, situation: Situation) -> String {
        let decision = decide(&situation, &self.record);
        self.record = serde_json::from_value(serde_json::json!(decision.record)).unwrap();
        assert_eq!(self.record, decision.record, "the record survives being stored");
        self.notes = decision.notes;
        match decision.verdict {
            Verdict::Settled => "settled".into(),
            Verdict::Release => "release".into(),
            Verdict::Wait(problem) => format!("wait {}", problem.reason),
            Verdict::Stalled(problem) => format!("stall {}", problem.reason),
            Verdict::Act { call, .. } => {
                let operation = self.record.operation.as_ref().unwrap();
                assert_eq!(operation.follow_up.as_ref().or(operation.call.as_ref()), Some(&*call), "G1");
                if let Some(resource) = self.resource.as_mut().filter(|_| operation.follow_up.is_none()) {
                    resource.grade = Grade::NoTrace;
                }
                format!("send {}", self.last_call.insert(*call).verb)
            }
        }
    }

    fn answer(&mut self, answer: Answer) {
        (self.record, _) =
            answered(&self.situation(), &self.record, self.last_call.as_ref().unwrap(), &answer);
    }

    fn refuse(&mut self, reason: Reason) {
        self.answer(Answer::Refused(Problem::new(reason, "no")));
    }

    /// What the next pass would say.
    fn message(&self) -> String {
        match decide(&self.situation(), &self.record).verdict {
            Verdict::Wait(problem) | Verdict::Stalled(problem) => problem.message,
            verdict => panic!("{verdict:?} has no message"),
        }
    }

    fn note(&self, reason: &str) -> &Note {
        let note = self.notes.iter().find(|note| note.reason == reason);
        note.unwrap_or_else(|| panic!("no {reason} in {:?}", self.notes))
    }

    fn allow_writes(&mut self, allowed: bool) {
        let policy = &mut self.intent.policy;
        (policy.may_create, policy.may_update, policy.may_delete) = (allowed, allowed, allowed);
    }

    /// What the next pass would stall on.
    fn stall(&self) -> Problem {
        match decide(&self.situation(), &self.record).verdict {
            Verdict::Stalled(problem) => problem,
            verdict => panic!("{verdict:?} is no stall"),
        }
    }

    /// Copies the token from the message into the annotation.
    fn approve(&mut self) {
        let problem = self.stall();
        self.intent.approvals = vec![problem.message.rsplit_once("--token ").unwrap().1.into()];
        assert_eq!(self.intent.approvals, problem.approval.as_slice());
    }
}

#[test]
fn marks_and_stamps_keep_their_recipe() {
    assert_eq!(our_mark().to_string(), "871329571d3b0fb1636f93ed.here");
    assert_eq!(digest(["a", "bc"]), "3fafa1cf2f19");
    assert_ne!(digest(["a", "bc"]), digest(["ab", "c"]));
}
