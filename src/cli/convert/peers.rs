//! The operators whose kinds convert, and which converter takes a manifest.

use serde_json::Value;

use super::identity::{self, Id};
use super::input::Source;
use super::notes::{Level, Notes};
use super::parts::Part;
use super::rules::Rule;
use super::{aiven, crossplane, ionos, openstack};
use crate::cli::manifests::Manifest;

pub const PEERS: [&Peer; 3] = [&openstack::PEER, &ionos::PEER, &aiven::PEER];

pub struct Peer {
    pub name: &'static str,
    /// How its API groups end. Many operators have a `Cluster` or a `ProviderConfig`.
    pub groups: &'static [&'static str],
    /// That of the kinds which its own become.
    pub api_version: &'static str,
    pub converters: &'static [Converter],
    /// What to do about kinds that look as if they should convert.
    pub advice: &'static [(&'static str, &'static str)],
}

/// One foreign kind.
pub struct Converter {
    pub api_versions: &'static [&'static str],
    pub kind: &'static str,
    /// Our kind, or "" for what becomes a part of another object.
    pub becomes: &'static str,
    /// What the cloud calls the resource.
    pub noun: &'static str,
    pub id: Id,
    /// How to read `spec.forProvider`, or the `spec` of a kind that has none.
    pub rules: &'static [Rule],
    /// Fields of `initProvider` that `ignoreDrift` knows by another name.
    pub renamed: &'static [(&'static str, &'static str)],
    pub convert: fn(&Source) -> Outcome,
}

impl Converter {
    /// For a managed resource of Crossplane's with a UUID, as most are.
    pub const fn new(
        api_versions: &'static [&'static str],
        (kind, becomes): (&'static str, &'static str),
        noun: &'static str,
        rules: &'static [Rule],
    ) -> Self {
        let convert = crossplane::convert;
        Self { api_versions, kind, becomes, noun, id: identity::UUID, rules, renamed: &[], convert }
    }
}

/// What one manifest became.
#[derive(Default)]
pub struct Outcome {
    pub objects: Vec<Value>,
    pub part: Option<Part>,
}

impl From<Value> for Outcome {
    fn from(object: Value) -> Self {
        Self { objects: vec![object], part: None }
    }
}

impl Peer {
    fn of(manifest: &Manifest) -> Option<&'static Self> {
        let (group, _) = manifest.text("/apiVersion").split_once('/')?;
        PEERS.into_iter().find(|peer| peer.groups.iter().any(|end| group.ends_with(end)))
    }

    fn converters_for(&self, manifest: &Manifest) -> Vec<&'static Converter> {
        self.converters.iter().filter(|it| it.kind.eq_ignore_ascii_case(manifest.text("/kind"))).collect()
    }
}

pub fn find(manifest: &Manifest) -> Option<(&'static Peer, &'static Converter)> {
    let peer = Peer::of(manifest)?;
    let takes_it = |converter: &&Converter| converter.api_versions.contains(&manifest.text("/apiVersion"));
    Some((peer, peer.converters_for(manifest).into_iter().find(takes_it)?))
}

pub fn becomes(manifest: &Manifest) -> Option<&'static str> {
    Some(find(manifest)?.1.becomes)
}

/// Says why no converter takes a manifest.
pub fn leave_out(manifest: &Manifest, notes: &Notes) -> Outcome {
    let kind = manifest.text("/kind");
    let Some(peer) = Peer::of(manifest).filter(|_| kind != "ProviderConfigUsage") else {
        notes.add(Level::Note, "kind", "has no converter, so the object is left out");
        return Outcome::default();
    };
    let known = Vec::from_iter(peer.converters_for(manifest).iter().flat_map(|it| it.api_versions).copied());
    if known.is_empty() {
        let advice = peer.advice.iter().find(|(about, _)| *about == kind);
        let advice = advice.map_or_else(|| format!("leave it to {}", peer.name), |(_, it)| (*it).to_owned());
        notes.add(Level::Warning, "kind", format!("has no counterpart, so the object is LEFT OUT; {advice}"));
    } else {
        notes.add(Level::Error, "apiVersion", format!("must be {}", known.join(" or ")));
    }
    Outcome::default()
}

pub fn kinds() -> Vec<&'static str> {
    let mut kinds = Vec::from_iter(PEERS.iter().flat_map(|peer| peer.converters).map(|it| it.kind));
    kinds.sort_unstable();
    kinds.dedup();
    kinds
}
