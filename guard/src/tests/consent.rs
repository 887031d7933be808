//! Data loss needs consent (G8).

use super::*;

fn needing(fix: impl Into<Fix>) -> Scene {
    let mut scene = Scene::settled();
    scene.fix = fix.into();
    scene
}

fn rebuild() -> Step {
    step("Rebuild", Impact::Destructive)
}

#[test]
fn a_token_fits_one_change_of_one_object_once() {
    let mut scene = Scene::approved(rebuild(), "medium");
    scene.edit("large");
    assert_eq!(scene.pass(), "stall ApprovalRequired");
    scene.edit("medium");
    let restored =
        Situation { intent: Intent { uid: "new".into(), ..scene.intent.clone() }, ..scene.situation() };
    assert_eq!(scene.pass_in(restored), "stall ApprovalRequired");
    assert_eq!(scene.pass(), "send Rebuild");
    scene.finish(Grade::Done);
    assert_eq!(scene.pass(), "settled");

    scene.actual = "small";
    scene.pass();
    assert_eq!(scene.pass_after(3600), "stall ApprovalRequired");
}

#[test]
fn an_approval_ends_when_its_held_step_is_called_off() {
    let mut scene = Scene::approved(rebuild(), "large");
    let while_held = |scene: &mut Scene| {
        let withheld = Some(Problem::new(Reason::OutsideWindow, "not now"));
        scene.pass_in(Situation { withheld, ..scene.situation() })
    };
    assert_eq!([while_held(&mut scene), while_held(&mut scene)], ["wait OutsideWindow"; 2]);
    scene.edit("small");
    assert_eq!(scene.pass(), "settled");
    scene.edit("large");
    assert_eq!(scene.pass(), "stall ApprovalRequired");
    scene.approve();
    assert_eq!([while_held(&mut scene), scene.pass()], ["wait OutsideWindow", "send Rebuild"]);
}

#[test]
fn an_approval_ends_when_its_step_has_come_to_nothing_and_is_called_off() {
    let mut scene = Scene::approved(rebuild(), "large");
    assert_eq!(scene.pass(), "send Rebuild");
    scene.refuse(Reason::CloudBusy);
    scene.edit("small");
    assert_eq!(scene.pass_after(3600), "settled");
    scene.edit("large");
    assert_eq!(scene.pass(), "stall ApprovalRequired");
}

#[test]
fn auto_waives_approval_only_for_a_witnessed_edit() {
    let auto = |change: fn(&mut Scene)| {
        let mut scene = needing(rebuild());
        scene.intent.policy.edits_may_destroy = true;
        change(&mut scene);
        let first = scene.pass();
        scene.wait(30);
        if first.starts_with("wait") { scene.pass() } else { first }
    };
    assert_eq!(auto(|scene| scene.edit("large")), "send Rebuild");
    assert_eq!(auto(|scene| scene.actual = "large"), "stall ApprovalRequired", "drift");
    assert_eq!(auto(|scene| scene.wanted = "large"), "stall ApprovalRequired", "a referent changed");
    assert_eq!(auto(|scene| scene.resource = None), "stall ApprovalRequired", "it vanished");
    let edit_with_status_lost = |scene: &mut Scene| {
        scene.edit("large");
        scene.record = Record::default();
    };
    assert_eq!(auto(edit_with_status_lost), "stall ApprovalRequired");
    let edit_under_orphan = |scene: &mut Scene| {
        scene.edit("large");
        scene.intent.policy.on_deletion = OnDeletion::Orphan;
    };
    assert_eq!(auto(edit_under_orphan), "stall ApprovalRequired");
}

#[test]
fn a_replacement_is_one_operation_and_creates_only_after_absence() {
    let mut scene = Scene::approved(Fix::Replace, "large");
    assert_eq!(scene.pass(), "send Delete");
    scene.resource().grade = Grade::Pending;
    assert_eq!(scene.pass(), "wait Replacing");
    scene.resource = None;
    assert_eq!(scene.pass_after(10), "send Create");
    scene.refuse(Reason::QuotaExceeded);
    assert_eq!(scene.pass_after(600), "send Create");
    scene.appear("id-2");
    scene.finish(Grade::Done);
    assert_eq!(scene.pass(), "settled");
    assert_eq!(scene.record.history.iter().map(|it| &*it.verb).collect::<Vec<_>>(), ["Replace"]);
}

#[test]
fn a_replacement_that_has_destroyed_nothing_ends_when_the_spec_goes_back() {
    let mut scene = Scene::approved(Fix::Replace, "large");
    scene.pass();
    scene.refuse(Reason::Refused);
    scene.edit("small");
    scene.resource().health = Health::Busy;
    assert_eq!(scene.pass_after(600), "wait CloudBusy");
    assert_eq!(scene.record.operation, None);
}

#[test]
fn a_destructive_step_that_failed_has_used_up_its_consent() {
    for auto in [false, true] {
        let mut scene = needing(rebuild());
        scene.intent.policy.edits_may_destroy = auto;
        scene.edit("large");
        if !auto {
            scene.approve();
        }
        assert_eq!(scene.pass(), "send Rebuild");
        scene.finish(Grade::Failed("halfway".into()));
        assert_eq!(scene.pass_after(600), "stall ApprovalRequired");
    }
}

#[test]
fn a_failed_resource_is_replaced_without_approval_only_if_it_never_ran() {
    let failed = |empty| Health::Failed { cause: "no room".into(), empty };
    for (empty, verdict) in [(true, "send Delete"), (false, "stall ResourceFailed")] {
        let mut scene = Scene::creating();
        scene.appear("id-1");
        scene.resource().health = failed(empty);
        assert_eq!(scene.pass_after(2 * 86_400), "stall ResourceFailed");
        scene.edit("large");
        assert_eq!(scene.pass(), verdict);
    }
    let mut found = Scene::settled();
    found.resource().health = failed(true);
    found.edit("large");
    assert_eq!(found.pass(), "stall ResourceFailed", "settle did not see it being made");
}

#[test]
fn a_field_that_cannot_be_read_back_differs_only_when_it_is_edited() {
    let mut scene = Scene::settled();
    let unreadable = |it: &mut Desired| it.differences = vec![Difference::unreadable("size", rebuild())];
    assert_eq!(scene.pass_with(unreadable), "settled");
    scene.edit("large");
    assert_eq!(scene.pass_with(unreadable), "stall ApprovalRequired");
}

#[test]
fn an_edit_beside_a_referent_that_changed_is_no_consent() {
    let mut scene = needing(rebuild());
    scene.intent.policy.edits_may_destroy = true;
    scene.record.pins.insert("ServerGroup/web".into(), "old".into());
    scene.edit("large");
    let repin = |it: &mut Desired| drop(it.pins.insert("ServerGroup/web".into(), "new".into()));
    assert_eq!(scene.pass_with(repin), "stall ApprovalRequired");
}

#[test]
fn an_approved_replacement_deletes_nothing_while_its_create_would_be_refused() {
    let mut scene = Scene::settled();
    (scene.fix, scene.withheld) = (Fix::Replace, Some(Reason::NotPossible));
    scene.edit("large");
    scene.approve();
    assert_eq!((&*scene.pass(), &scene.record.operation), ("stall NotPossible", &None));
    scene.withheld = None;
    assert_eq!(scene.pass(), "send Delete");
}
