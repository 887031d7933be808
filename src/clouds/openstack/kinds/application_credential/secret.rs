//! A credential's secret, and the suffix of its name.
//!
//! Keystone shows a secret once, but takes one from the client. Each is a hash of the object's generated password and the
//! credential's name. That password is saved before any create, so no lost reply can lose a secret.

use std::fmt;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use sha2::{Digest, Sha256};

use crate::kind::prelude::*;

/// Short hashes of what Keystone does not show. Two credentials of a user cannot share a name, so each gets a serial too.
#[derive(PartialEq)]
pub struct Suffix {
    pub password: String,
    pub rotation: String,
    pub roles: String,
    pub serial: String,
}

const PART: usize = 6;

pub fn short<T: AsRef<str>>(parts: impl IntoIterator<Item = T>) -> String {
    digest(parts)[..PART].to_owned()
}

impl Suffix {
    /// The name without it. One that settle did not make has none.
    pub fn split(name: &str) -> (&str, Option<Self>) {
        let is_one =
            |(_, end): &(&str, &str)| end.len() == 4 * PART && end.bytes().all(|it| it.is_ascii_hexdigit());
        let Some((start, end)) = name.rsplit_once('-').filter(is_one) else { return (name, None) };
        let [password, rotation, roles, serial] = [0, 1, 2, 3].map(|at| end[at * PART..][..PART].to_owned());
        (start, Some(Self { password, rotation, roles, serial }))
    }
}

impl fmt::Display for Suffix {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "-{}{}{}{}", self.password, self.rotation, self.roles, self.serial)
    }
}

/// Credentials are made with it, so the recipe must never change.
pub fn secret_of(password: &Password, name: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(format!("{name}\n{}", password.expose())))
}
