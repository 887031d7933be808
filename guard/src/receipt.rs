//! What the cloud's answer to a call changes in the record. Only a refusal ends anything (G3).

use super::operation::later;
use super::*;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Receipt {
    pub request_id: Option<String>,
    /// The id of the resource that the call made.
    pub id: Option<String>,
}

#[derive(Clone, Debug)]
pub enum Answer {
    Accepted(Receipt),
    /// The call had no effect, for certain. `Reason::Rejected` means that the same call never will.
    Refused(Problem),
    /// A time-out, a 5xx or a broken connection: the call may have any effect, now or later.
    Unclear(Problem),
}

/// Enters the answer to `sent` into the record. `situation.now` is the time of the answer.
pub fn answered(situation: &Situation, record: &Record, sent: &Call, answer: &Answer) -> (Record, Vec<Note>) {
    let mut pass = Pass::new(situation, record);
    pass.enter(sent, answer);
    (pass.record, pass.notes)
}

impl Pass<'_> {
    fn enter(&mut self, sent: &Call, answer: &Answer) {
        let Some(operation) = self.record.operation.clone() else { return };
        let explains_any_absence = self.explains_any_absence(sent);
        let Some(open) = &mut self.record.operation else { return };
        let is_follow_up = open.follow_up.is_some();
        let slot = if is_follow_up { &mut open.follow_up } else { &mut open.call };
        // The record may have moved on while the call was out.
        let Some(call) = slot.as_mut().filter(|call| *call == sent) else { return };
        call.reckon_from_answer(self.situation);
        match answer {
            Answer::Unclear(problem) => call.error = Some(problem.message.clone()),
            Answer::Accepted(receipt) => {
                // The call has arrived, so only its visibility window is left to wait out.
                let latest_arrival = later(call.send_by, self.situation.timing.call_timeout);
                call.lost_after = later(self.situation.now, call.lost_after.duration_since(latest_arrival));
                call.accepted = true;
                call.request_id.clone_from(&receipt.request_id);
                if let Some(binding) = self.record.binding.as_mut().filter(|_| explains_any_absence) {
                    binding.visible_by = None;
                }
                if let Some(id) = receipt.id.clone().filter(|_| sent.makes_a_resource()) {
                    // The cloud has named what it made. Giving up on that early means a twin or a leak.
                    let patience = self.situation.traits.create.visible_within.saturating_mul(10);
                    call.lost_after = later(self.situation.now, patience);
                    match self.record.binding.as_mut().filter(|_| sent.creates) {
                        Some(binding) => binding.id = Some(id),
                        None => call.successor = Some(id),
                    }
                }
            }
            Answer::Refused(problem) => {
                *slot = None;
                open.reverting = false;
                self.note_refusal(&operation, sent, problem);
                if sent.creates {
                    self.create_ended(false, Outcome::Refused);
                }
                if !is_follow_up && !operation.has_several_calls() {
                    self.end_operation(Outcome::Refused, Some(problem.message.clone()));
                }
            }
        }
    }
}
