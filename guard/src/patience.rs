//! Every wait has an end (G13). One that lasts, with nothing under way to end it, is shown as a stall.
//!
//! That changes what a person is told, and never what is sent.

use jiff::SignedDuration;

use super::operation::later;
use super::record::Waiting;
use super::words::with_retry;
use super::*;

/// In multiples of `settle_for`: for what nobody is known to be working on, and for the cloud's own work.
const BRIEF: i32 = 10;
const LONG: i32 = 120;

/// `is_being_cured` says whether another object is at work on something that may end the problem.
pub fn limit_wait(
    situation: &Situation,
    Decision { verdict, record, .. }: &mut Decision,
    is_being_cured: impl FnOnce(&Problem, &Record) -> bool,
) {
    let Situation { now, timing, intent, .. } = situation;
    let (problem, reason) = match verdict {
        Verdict::Wait(problem) => (&*problem, problem.reason),
        // Asking again does not end the wait, or a stall would come and go with every try.
        Verdict::Act { call, progress, .. } => {
            let refused =
                record.attempts.iter().filter(|it| it.verb == call.verb && it.subject == call.subject);
            let refusal =
                refused.filter_map(|it| it.refusal.as_ref()).find(|it| it.generation == intent.generation);
            (&*progress, refusal.map_or(progress.reason, |it| it.reason))
        }
        Verdict::Settled | Verdict::Stalled(_) | Verdict::Release => return record.waiting = None,
    };
    // These come between two tries, and say nothing of what the tries wait for.
    let is_timed = reason == Reason::Verifying || (reason == Reason::Draining && problem.until.is_some());
    if is_timed || matches!(reason, Reason::Throttled | Reason::Queued | Reason::DisruptionLimit) {
        return;
    }
    let teardown = record.operation.as_ref().filter(|it| it.has_several_calls() && !record.is_creating());
    let (since, patience) = match (teardown, patience(situation, reason)) {
        // It outlives its calls, each of which may begin well and come to nothing.
        (Some(operation), _)
            if matches!(reason, Reason::Deleting | Reason::Replacing | Reason::RetryScheduled) =>
        {
            record.waiting = None;
            (operation.started_at, timing.spacing(LONG))
        }
        (_, Some(patience)) => {
            let subjects = problem.subjects.iter().map(Subject::to_string);
            let cause =
                digest([reason.to_string(), intent.generation.to_string()].into_iter().chain(subjects));
            let since =
                record.waiting.take().filter(|it| it.cause == cause).map_or(*now, |it| it.since.min(*now));
            record.waiting = Some(Waiting { cause, since });
            (since, patience)
        }
        (_, None) => return record.waiting = None,
    };
    if *now < later(since, patience) || is_being_cured(problem, record) {
        return;
    }
    let mut message = format!("no progress since {since:.0}: {}", problem.message);
    if let Some(steps) = steps(situation, record, reason, problem) {
        message = format!("{}. {steps}", message.trim_end_matches(['.', ' ']));
    }
    let stall = Problem { reason, message, has_lasted: true, ..problem.clone() };
    match verdict {
        Verdict::Act { progress, .. } => *progress = stall,
        _ => *verdict = Verdict::Stalled(stall),
    }
}

/// `None` for a wait that ends by itself, or that a person has asked for.
fn patience(Situation { observed, timing, .. }: &Situation, reason: Reason) -> Option<SignedDuration> {
    use Reason::*;
    let is_busy = matches!(observed, Observed::Read(reading)
        if matches!(&reading.found, Found::Present(it) if matches!(it.health, Health::Busy | Health::Going)));
    Some(timing.spacing(match reason {
        Refused if is_busy => LONG,
        Refused
        | QuotaExceeded
        | InUse
        | ReferenceNotReady
        | AwaitingDependants
        | Draining
        | Restoring
        | Unhealthy
        | RetryingDaily
        | ProviderConfigMissing
        | CredentialsDeleting => BRIEF,
        // A Secret may come from a resource that takes long to make.
        Overdue
        | Deleting
        | CloudBusy
        | ParentBusy
        | AwaitingConfirmation
        | CloudUnavailable
        | KubernetesUnavailable
        | SecretMissing => LONG,
        _ => return None,
    }))
}

/// `None` where the problem's own message has them.
fn steps(situation: &Situation, record: &Record, reason: Reason, problem: &Problem) -> Option<String> {
    use Reason::*;
    let (address, noun) = (&situation.intent.address, situation.traits.noun);
    let is_a_refusal =
        record.attempts.iter().filter_map(|it| it.refusal.as_ref()).any(|it| it.reason == reason);
    let steps = match reason {
        QuotaExceeded => "Free some of the quota, or ask the cloud's operator for more",
        RetryingDaily => {
            let remedy = match record.attempts.iter().any(|it| it.tries > 0 && it.failure.is_none()) {
                true => "To make the change last, stop what undoes it, or list the field in ignoreDrift",
                false => "Remove the cause, or ask the cloud's operator for it",
            };
            return Some(format!("{remedy}. Then try again{}", with_retry(address)));
        }
        _ if is_a_refusal && situation.intent.deleted_at.is_none() => {
            "settle keeps asking; remove what the cloud objects to, or change the spec"
        }
        _ if is_a_refusal => "settle keeps asking; remove what the cloud objects to",
        Overdue | Deleting | Replacing | RetryScheduled | CloudBusy | ParentBusy => {
            "Ask the cloud's operator"
        }
        CloudUnavailable if situation.intent.deleted_at.is_none() => {
            "Check the endpoint in the credentials, and that settle's Pod can reach it"
        }
        ReferenceNotReady | AwaitingDependants | Draining | Restoring
            if problem.objects().next().is_some() =>
        {
            return Some(format!("See what holds that up with: settle why {address}"));
        }
        _ => return None,
    };
    Some(match situation.intent.deleted_at {
        Some(_) => {
            format!("{steps}, or set deletionPolicy: Orphan to let this object go and leave the {noun}")
        }
        None => steps.to_owned(),
    })
}
