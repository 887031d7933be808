//! What comes before the guard decides about an object that is being deleted, and after it has let go (G7, G11).

use std::time::Duration;

use super::driver::Driver;
use crate::api::{Key, Object, annotation};
use crate::guard::{Decision, Deletions, Found, Observed, Problem, Reading, Reason, Record, Situation};
use crate::kind::Password;
use crate::observe::{Freshness, Managed, Observation};

impl Driver {
    /// How much longer a deletion waits for others that may come with it.
    pub(super) fn gathering(&self, managed: &Managed) -> Option<Duration> {
        managed.intent.deleted_at.filter(|_| !managed.intent.keep)?;
        self.fleet.deletions.gathering(&managed.key)
    }

    /// For an object that is being deleted, it also looks at what else is going.
    pub(super) async fn observe(&self, managed: &Managed, freshness: Freshness) -> Observation {
        match managed.intent.deleted_at {
            Some(_) => Box::pin(self.observe_deleted(managed, freshness)).await,
            None => {
                let mut observation = self.kind.observe(&self.fleet, managed, freshness).await;
                observation.situation.withheld = self.move_forbids_create(managed);
                observation
            }
        }
    }

    async fn observe_deleted(&self, managed: &Managed, freshness: Freshness) -> Observation {
        let api_is_removed = if managed.intent.keep {
            Ok(false)
        } else {
            self.fleet.deletion_cause.api_is_removed(&managed.key).await
        };
        // Keeping does not wait for a cloud that hangs.
        let mut observation = match managed.intent.keep || api_is_removed == Ok(true) {
            true => {
                let unread = Problem::new(Reason::Deleting, "the cloud was not asked");
                Observation::failed(&self.fleet, managed, self.kind.info().traits, unread)
            }
            false => self.kind.observe(&self.fleet, managed, freshness).await,
        };
        observation.situation.deletions =
            api_is_removed.map(|api_is_removed| Deletions { api_is_removed, ..Deletions::default() });
        self.count_deletions(managed, &mut observation.situation);
        observation
    }

    pub(super) fn count_deletions(&self, managed: &Managed, situation: &mut Situation) {
        if let (Some(_), Ok(deletions)) = (managed.intent.deleted_at, &mut situation.deletions) {
            let around = self.fleet.deletions.around(&managed.key, &managed.object);
            *deletions = Deletions { api_is_removed: deletions.api_is_removed, ..around };
        }
    }

    /// For an object that the guard cannot be asked about.
    pub(super) async fn is_kept(&self, key: &Key, object: &Object) -> bool {
        object.deleted_at().is_some()
            && (object.is_flagged(annotation::KEEP)
                || self.fleet.deletion_cause.api_is_removed(key).await == Ok(true))
    }

    pub(super) async fn release(
        &self,
        mut managed: Managed,
        observation: &Observation,
        Decision { record, notes, .. }: Decision,
    ) -> kube::Result<()> {
        // A status that names no holder is too old to name the Secret.
        let is_old = record.binding.as_ref().is_some_and(|it| it.holder.is_none());
        let unnamed = || is_old.then(|| self.fleet.owned_secrets.owned_password(&managed.intent)).flatten();
        if let Some(secret) = password_secret(&managed, &record).or_else(unnamed) {
            let is_here = |reading: &Reading| {
                record.binding.as_ref().is_none_or(|it| it.account == reading.account.name)
            };
            match &observation.situation.observed {
                Observed::Read(reading) if matches!(reading.found, Found::Absent) && is_here(reading) => {
                    self.fleet.owned_secrets.attach_password((&managed.key, &managed.intent), &secret).await?
                }
                _ => {
                    let set_on = record.handle().filter(|_| record.has_applied(Password::FIELD));
                    self.fleet.owned_secrets.detach_password(&managed.intent, &secret, set_on).await?
                }
            }
        }
        self.set_finalizer(&mut managed, false).await?;
        self.announce(&managed, notes);
        Ok(())
    }

    /// From the moment that a resource may have the generated password, that does not go with the object.
    pub(super) async fn protect_password(&self, managed: &Managed, record: &Record) -> kube::Result<()> {
        match password_secret(managed, record) {
            Some(secret) => self.fleet.owned_secrets.detach_password(&managed.intent, &secret, None).await,
            None => Ok(()),
        }
    }
}

fn password_secret(managed: &Managed, record: &Record) -> Option<Key> {
    Some(Key::secret(managed.key.namespace(), record.password_secret.as_ref()?))
}
