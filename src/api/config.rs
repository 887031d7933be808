//! ProviderConfig and ClusterProviderConfig, around each cloud's own settings `S`.
//! Doc comments become `kubectl explain` text.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::spec::OBJECT_NAME;
use super::{Conditions, Key, Object, SecretKeyRef, parse};
use crate::guard::ObjectName;

/// How to reach one account of a cloud.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConfigSpec<S, R = SecretKeyRef> {
    pub credentials: Credentials<R>,
    /// A private certificate authority to trust, or the server's own self-signed certificate, in PEM form.
    pub ca_secret_ref: Option<R>,
    /// How fast settle may call the account. Configs of one account also keep to their highest rate together.
    pub rate_limit: Option<RateLimit>,
    /// How many resources that hold data may be deleted from one namespace at once, or within a minute, before
    /// settle waits for a person: a number, or Unlimited. The default is the operator's --max-deletions.
    #[schemars(with = "Option<IntOrString>", extend("x-kubernetes-validations" = [{
        "rule": "type(self) == int ? self >= 0 && self <= 1000000 : self.matches('^(Unlimited|[0-9]{1,6})$')",
        "message": "write a whole number, such as 50, or Unlimited",
    }]))]
    pub max_deletions: Option<MaxDeletions>,
    #[serde(flatten)]
    pub settings: S,
}

/// `None` is Unlimited.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "IntOrString")]
pub struct MaxDeletions(pub Option<usize>);

impl TryFrom<IntOrString> for MaxDeletions {
    type Error = &'static str;

    fn try_from(given: IntOrString) -> Result<Self, Self::Error> {
        let count = match given {
            IntOrString::String(text) if text == "Unlimited" => return Ok(Self(None)),
            IntOrString::String(text) => text.parse().ok(),
            IntOrString::Int(count) => count.try_into().ok(),
        };
        count.map(|count| Self(Some(count))).ok_or("write a whole number, or Unlimited")
    }
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RateLimit {
    /// The default is 3000, and for AWS 117.
    #[schemars(range(min = 6, max = 6_000_000))]
    pub calls_per_minute: Option<u32>,
    /// How many calls may go at once after a quiet time. The default is a second's worth, and for AWS 1.
    #[schemars(range(min = 1, max = 100_000))]
    pub burst: Option<u32>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Credentials<R> {
    /// The Secret key that holds the credentials.
    pub secret_ref: Option<R>,
    /// InjectedIdentity uses the identity of settle's own Pod, in place of a Secret.
    pub source: Option<Source>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
pub enum Source {
    Secret,
    InjectedIdentity,
}

/// How to reach one account of a cloud, for objects in several namespaces.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterConfigSpec<S> {
    #[serde(flatten)]
    pub config: ConfigSpec<S, NamespacedKeyRef>,
    /// The namespaces whose objects may use it. Absent means none, and {} means all.
    pub namespace_selector: Option<LabelSelector>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct NamespacedKeyRef {
    #[schemars(length(max = 63), pattern(OBJECT_NAME))]
    pub namespace: String,
    #[serde(flatten)]
    pub local: SecretKeyRef,
}

impl NamespacedKeyRef {
    pub fn secret(&self) -> Key {
        Key::secret(&self.namespace, &self.local.name)
    }
}

/// For reading what all clouds' configs share.
#[derive(Deserialize)]
pub struct AnySettings {}

impl<S: DeserializeOwned> ClusterConfigSpec<S> {
    /// Reads either kind. A ProviderConfig's Secrets are always those of its own namespace.
    pub fn of(key: &Key, config: &Object) -> Result<Self, String> {
        let Some(namespace) = &key.namespace else { return parse(&config.spec) };
        let ConfigSpec { credentials, ca_secret_ref, rate_limit, max_deletions, settings } =
            parse(&config.spec)?;
        let here = |local| NamespacedKeyRef { namespace: namespace.clone(), local };
        // The Pod's identity is the administrator's to hand out, so a tenant's config never has it.
        let credentials = Credentials { secret_ref: credentials.secret_ref.map(here), source: None };
        let ca_secret_ref = ca_secret_ref.map(here);
        let config = ConfigSpec { credentials, ca_secret_ref, rate_limit, max_deletions, settings };
        Ok(Self { config, namespace_selector: None })
    }

    pub fn secrets(&self) -> impl Iterator<Item = Key> {
        self.config.credentials.secret_ref.iter().chain(&self.config.ca_secret_ref).map(|it| it.secret())
    }
}

/// Whether the credentials work.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConfigStatus {
    /// The generation that the conditions speak of; -1 until settle has seen the object.
    #[serde(default = "super::status::unseen")]
    pub observed_generation: i64,
    #[serde(default, skip_serializing_if = "Conditions::is_empty")]
    pub conditions: Conditions,
    /// The other objects that the conditions name as missing, or in the way.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blocked_by: Vec<ObjectName>,
    /// The account and region that the credentials lead to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub account: Option<String>,
    #[serde(flatten)]
    pub capabilities: Capabilities,
    /// The account's resources that have this cluster's owner mark and no object. settle never deletes them, and
    /// `settle import` prints manifests for them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub strays: Option<Strays>,
}

#[serde_with::apply(Vec => #[serde(default, skip_serializing_if = "Vec::is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Capabilities {
    /// The services that the credentials lead to. Only OpenStack tells.
    pub services: Vec<ServiceStatus>,
    /// What will not work with them, each with the cause.
    pub limitations: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ServiceStatus {
    pub name: String,
    /// The newest that it speaks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub microversion: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extensions: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Strays {
    pub count: u32,
    /// The first 20.
    #[serde(default)]
    pub resources: Vec<Stray>,
    /// The count by namespace, where releases with lists of namespaces share the config. Each keeps its own part.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub namespaces: BTreeMap<String, u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Stray {
    pub kind: String,
    pub id: String,
    /// Its name in the cloud, if it has one.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// Where its object was. Only with `namespaces`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
}

impl Strays {
    const LISTED: usize = 20;

    /// Those that a release with these namespaces answers for. With no list, that is all of them.
    pub fn count_in(&self, watched: &[String]) -> u32 {
        let others = self.namespaces.iter().filter(|(it, _)| !watched.is_empty() && !watched.contains(it));
        others.fold(self.count, |left, (_, count)| left.saturating_sub(*count))
    }

    /// `None` if there are none. With `watched`, `own` is the part of those namespaces, and the rest stays as it was.
    pub fn after(earlier: Option<&Self>, mut own: Vec<Stray>, watched: &[String]) -> Option<Self> {
        let mut strays = earlier.filter(|_| !watched.is_empty()).cloned().unwrap_or_default();
        strays.namespaces.retain(|namespace, _| !watched.contains(namespace));
        strays.resources.retain(|it| it.namespace.as_ref().is_some_and(|it| !watched.contains(it)));
        let of_others = strays.namespaces.values().fold(0, |sum: u32, count| sum.saturating_add(*count));
        strays.count = of_others.saturating_add(own.len().try_into().unwrap_or(u32::MAX));
        for stray in &mut own {
            stray.namespace.take_if(|_| watched.is_empty());
            stray.namespace.iter().for_each(|it| *strays.namespaces.entry(it.clone()).or_default() += 1);
        }
        strays.resources.append(&mut own);
        strays.resources.sort();
        strays.resources.truncate(Self::LISTED);
        Some(strays).filter(|strays| strays.count > 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn some(namespace: &str, count: usize) -> Vec<Stray> {
        let stray = |number| Stray {
            kind: "Volume".to_owned(),
            id: format!("{number:02}-{namespace}"),
            name: String::new(),
            namespace: Some(namespace.to_owned()),
        };
        (0..count).map(stray).collect()
    }

    #[test]
    fn a_release_counts_only_the_strays_of_its_own_namespaces() {
        let [a, b, c] = ["a", "b", "c"].map(|namespace| [namespace.to_owned()]);
        let first = Strays::after(None, some("a", 2), &a);
        let both = Strays::after(first.as_ref(), some("b", 30), &b).unwrap();
        assert_eq!([&a[..], &b, &c, &[]].map(|watched| both.count_in(watched)), [2, 30, 0, 32]);
    }

    #[test]
    fn releases_that_share_a_config_keep_each_others_strays_and_come_to_rest() {
        let write = |earlier: &Option<Strays>, namespace: &str, count| {
            Strays::after(earlier.as_ref(), some(namespace, count), &[namespace.to_owned()])
        };
        let both = write(&write(&None, "east", 30), "west", 15);
        assert_eq!(both.as_ref().map(|it| (it.count, it.resources.len())), Some((45, 20)));
        assert_eq!([write(&both, "east", 30), write(&both, "west", 15)], [both.clone(), both.clone()]);
        assert_eq!(write(&write(&both, "east", 0), "west", 15), write(&None, "west", 15));
        assert_eq!(write(&write(&both, "east", 0), "west", 0), None);
    }

    #[test]
    fn a_config_that_is_not_shared_names_no_namespace() {
        let strays = Strays::after(None, some("east", 1), &[]);
        assert!(!serde_json::json!(strays).to_string().contains("namespace"));
    }
}
