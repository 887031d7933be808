//! Leaving service and returning to it (G14), and the copy before a loss (G8).

use super::*;

/// A pass in which the one member has `traffic`, and the one check passes by `sign`, if at all.
fn pass(scene: &mut Scene, traffic: Traffic, sign: Option<&str>) -> String {
    scene.pass_with(|desired| desired.readiness = Some(Box::new(readiness(traffic, sign))))
}

fn readiness(traffic: Traffic, sign: Option<&str>) -> Readiness {
    Readiness {
        drains: true,
        members: vec![Member { name: "member".into(), traffic, is_last: false }],
        checks: vec![Check { passes: sign.is_some(), sign: sign.map(str::to_owned), ..Check::default() }],
        min_ready: SignedDuration::from_secs(20),
        timeout: SignedDuration::from_secs(100),
        ..Readiness::default()
    }
}

fn unconfirmed() -> Scene {
    let mut scene = Scene::edited("medium");
    scene.fix = Step { restarts: true, ..step("Resize", Impact::Disruptive) }.into();
    assert_eq!(pass(&mut scene, Traffic::On, Some("first boot")), "wait Draining");
    assert_eq!(pass(&mut scene, Traffic::Drained, Some("first boot")), "send Resize");
    scene.await_confirmation("medium");
    scene
}

#[test]
fn what_the_last_boot_left_behind_proves_nothing() {
    let mut scene = unconfirmed();
    for (seconds, verdict) in [(0, "wait Verifying"), (99, "wait Verifying"), (1, "send Revert")] {
        scene.wait(seconds);
        assert_eq!(pass(&mut scene, Traffic::Drained, Some("first boot")), verdict);
    }
}

#[test]
fn a_check_that_fails_in_between_starts_the_time_anew() {
    let mut scene = unconfirmed();
    for sign in [Some("second boot"), None, Some("second boot"), Some("second boot")] {
        assert_eq!(pass(&mut scene, Traffic::Drained, sign), "wait Verifying");
        scene.wait(15);
    }
    assert_eq!(pass(&mut scene, Traffic::Drained, Some("second boot")), "send Confirm");
}

#[test]
fn checks_that_cannot_be_read_neither_confirm_nor_revert() {
    let mut scene = unconfirmed();
    let unknown = Some(Problem::new(Reason::CloudUnavailable, "no"));
    for sign in [None, Some("second boot")] {
        let unread = Readiness { unknown: unknown.clone(), ..readiness(Traffic::Drained, sign) };
        assert_eq!(scene.pass_with(|it| it.readiness = Some(Box::new(unread))), "wait CloudUnavailable");
        scene.wait(200);
    }
}

#[test]
fn whoever_confirms_also_decides_about_a_guest_that_is_not_well() {
    let mut scene = Scene { confirmation: Confirmation::External, ..unconfirmed() };
    for _ in 0..2 {
        assert_eq!(pass(&mut scene, Traffic::Drained, None), "wait AwaitingConfirmation");
        scene.wait(200);
    }
}

#[test]
fn a_step_that_is_held_drains_nothing_and_gives_back_what_it_has_drained() {
    let mut scene = Scene::edited("medium");
    assert_eq!(pass(&mut scene, Traffic::On, None), "wait Draining");
    scene.intent.paused = true;
    pass(&mut scene, Traffic::Drained, None);
    assert_eq!(scene.record.phase(), Some(Phase::Restoring));
    assert_eq!((pass(&mut scene, Traffic::On, None), scene.record.phase()), ("wait Paused".to_owned(), None));
}

#[test]
fn a_copy_comes_after_the_consent_and_the_loss_after_the_copy() {
    let mut scene = Scene { fix: step("Rebuild", Impact::Destructive).into(), ..Scene::edited("medium") };
    let copy = Step { effect: Effect::Copies("a copy".into()), ..step("Snapshot", Impact::InPlace) };
    scene.resource().copy = Some(Box::new(Ok(copy)));
    scene.approve();
    assert_eq!(scene.pass(), "send Snapshot");
    scene.resource().grade = Grade::Failed("no room".into());
    assert_eq!(scene.pass(), "wait RetryScheduled");
    assert_eq!(scene.pass_after(60), "send Snapshot");
    scene.resource().grade = Grade::Done;
    assert_eq!(scene.pass(), "send Rebuild");
}
