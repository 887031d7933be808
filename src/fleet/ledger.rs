//! Counts the disruptive operations that are open in each account, and limits them.
//!
//! A slot is claimed before the operation is saved, and the ledger is rebuilt from the saved operations
//! before the first reconcile, so the limit holds across restarts.

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::Mutex;

use crate::api::Key;
use crate::guard::{Problem, Reason, Record};

pub struct Ledger {
    limit: usize,
    accounts: Mutex<BTreeMap<String, Slots>>,
}

#[derive(Default)]
struct Slots {
    holders: BTreeSet<Key>,
    waiting: BTreeSet<Key>,
}

impl Ledger {
    pub fn new(limit: usize) -> Self {
        Self { limit, accounts: Mutex::default() }
    }

    /// Whether a claim would succeed just now.
    pub fn check(&self, account: &str, key: &Key) -> Result<(), Problem> {
        self.accounts.lock().get(account).map_or(Ok(()), |slots| self.has_room(slots, key))
    }

    pub fn claim(&self, account: &str, key: &Key) -> Result<(), Problem> {
        let mut accounts = self.accounts.lock();
        let slots = accounts.entry(account.to_owned()).or_default();
        self.has_room(slots, key)?;
        slots.waiting.remove(key);
        slots.holders.insert(key.clone());
        Ok(())
    }

    fn has_room(&self, slots: &Slots, key: &Key) -> Result<(), Problem> {
        if slots.holders.len() < self.limit || slots.holders.contains(key) {
            return Ok(());
        }
        let message = format!(
            "the account has {} disruptive operations open, which is all that --max-disruptions allows",
            self.limit
        );
        Err(Problem::new(Reason::DisruptionLimit, message))
    }

    /// Puts `key` in line for the next free slot.
    pub fn queue(&self, account: &str, key: &Key) {
        self.accounts.lock().entry(account.to_owned()).or_default().waiting.insert(key.clone());
    }

    /// Enters a saved operation whatever the limit. Returns whether there was one.
    pub fn enter(&self, key: &Key, record: &Record) -> bool {
        let disrupts = record.operation.as_ref().is_some_and(|operation| operation.disrupts());
        let Some(binding) = record.binding.as_ref().filter(|_| disrupts) else { return false };
        self.accounts.lock().entry(binding.account.clone()).or_default().holders.insert(key.clone());
        true
    }

    /// Frees whatever `key` holds, takes it out of line, and names who is next if there is room.
    pub fn release(&self, key: &Key) -> Option<Key> {
        self.accounts.lock().values_mut().find_map(|slots| {
            let was_here = slots.holders.remove(key) | slots.waiting.remove(key);
            if was_here && slots.holders.len() < self.limit { slots.waiting.first().cloned() } else { None }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_freed_slot_goes_to_the_first_who_still_waits() {
        let [a, b, c] = ["a", "b", "c"].map(|name| Key::secret("ns", name));
        let ledger = Ledger::new(1);
        ledger.claim("account", &a).unwrap();
        ledger.claim("another account", &Key::secret("ns", "d")).unwrap();
        for waiter in [&b, &c] {
            assert_eq!(ledger.claim("account", waiter).unwrap_err().reason, Reason::DisruptionLimit);
            ledger.queue("account", waiter);
        }
        assert_eq!(ledger.release(&a), Some(b.clone()));
        assert_eq!(ledger.release(&b), Some(c.clone()), "b no longer needed its turn, and passes it on");
        ledger.claim("account", &c).unwrap();
    }
}
