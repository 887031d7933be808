//! The constraints that AWS checks before an operation sees a request, as types.

use std::sync::LazyLock;

use regex::Regex;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::refusal::Refusal;

pub fn parse<T: DeserializeOwned>(body: &Value) -> Result<T, Refusal> {
    if !body.is_object() {
        return Err(Refusal::new("SerializationException", "The body is not a JSON object."));
    }
    T::deserialize(body)
        .map_err(|error| Refusal::new("ValidationException", format!("1 validation error detected: {error}")))
}

/// AWS leaves out a member that has no value.
pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            members.values_mut().for_each(drop_nulls);
        }
        _ => {}
    }
}

pub fn new_id(prefix: &str) -> String {
    format!("{prefix}-{:.9}", crate::host::uuid().simple().to_string())
}

macro_rules! strings_that_match {
    ($($name:ident = $pattern:literal;)*) => {$(
        #[derive(Clone, Serialize)]
        pub struct $name(pub String);

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                static PATTERN: LazyLock<Regex> =
                    LazyLock::new(|| Regex::new(concat!("^(", $pattern, ")$")).expect("a valid pattern"));
                let text = String::deserialize(input)?;
                if !PATTERN.is_match(&text) {
                    let (name, pattern) = (stringify!($name), $pattern);
                    return Err(D::Error::custom(format!("{name} {text:?} does not match {pattern}")));
                }
                Ok(Self(text))
            }
        }
    )*};
}

strings_that_match! {
    WorkspaceId = "ws-[0-9a-z]{8,63}";
    BundleId = "wsb-[0-9a-z]{8,63}";
    DirectoryId = "d-[0-9a-f]{8,63}|wsd-[0-9a-z]{8,61}";
    GroupId = "wsipg-[0-9a-z]{8,63}";
    SubnetId = "subnet-([0-9a-f]{8}|[0-9a-f]{17})";
    WorkspaceName = "[a-zA-Z0-9_()][a-zA-Z0-9_.()-]{1,63}";
    Tenancy = "SHARED|DEDICATED";
    WorkspaceType = "PERSONAL|POOLS";
    Protocol = "PCOIP|WSP";
    AcceleratorMode = "ENABLED_AUTO|DISABLED|INHERITED";
    AcceleratorProtocol = "TCP|NONE|INHERITED";
}

pub type UserName = Text<1, 63>;
pub type NonEmpty = Text<1, { usize::MAX }>;
pub type NextToken = Text<1, 2048>;
pub type Batch<T> = List<T, 1, 25>;

#[derive(Clone, Serialize)]
pub struct Text<const MIN: usize, const MAX: usize>(pub String);

impl<'de, const MIN: usize, const MAX: usize> Deserialize<'de> for Text<MIN, MAX> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let text = String::deserialize(input)?;
        within(&format!("the length of {text:?}"), text.chars().count(), MIN, MAX).map(|()| Self(text))
    }
}

pub struct List<T, const MIN: usize, const MAX: usize>(pub Vec<T>);

impl<'de, T: Deserialize<'de>, const MIN: usize, const MAX: usize> Deserialize<'de> for List<T, MIN, MAX> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let items = Vec::deserialize(input)?;
        within("the length of a list", items.len(), MIN, MAX).map(|()| Self(items))
    }
}

pub struct Limit(pub usize);

impl Limit {
    pub const MAX: usize = 25;
}

impl<'de> Deserialize<'de> for Limit {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let limit = usize::deserialize(input)?;
        within("the page size", limit, 1, Self::MAX).map(|()| Self(limit))
    }
}

fn within<E: Error>(what: &str, number: usize, min: usize, max: usize) -> Result<(), E> {
    match number {
        _ if number < min => Err(E::custom(format!("{what} must be at least {min}"))),
        _ if number > max => Err(E::custom(format!("{what} must be at most {max}"))),
        _ => Ok(()),
    }
}
