//! KeyPair: a public key, which Nova copies into new servers. Its id is its name, and it belongs to the user.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::prelude::*;
use crate::guard;

/// From here on a name may hold dots and at signs.
const DOTS_IN_NAMES: u16 = 92;

pub struct KeyPair;

/// The key pair as it should be. Nova cannot change one, so any edit replaces it. Servers keep the key they have.
#[serde_with::apply(Option => #[serde(default, deserialize_with = "blank::as_none")])]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
pub struct KeyPairSpec {
    /// The key pair's name. Defaults to the object's.
    #[schemars(length(max = 255), pattern("^[-_.@ a-zA-Z0-9]*$"))]
    name: Option<String>,
    /// An SSH public key, as in id_ed25519.pub. Its comment is not compared.
    #[schemars(length(max = 16384))]
    #[x_kube(validation = Rule::new(r"self.matches('^\\x{FEFF}?\\s*(ssh|ecdsa|sk)-\\S+\\s+[A-Za-z0-9+/]{16,}') && !self.contains('PRIVATE KEY')")
        .message("write an SSH public key, such as the contents of id_ed25519.pub, and never a private one"))]
    public_key: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KeyPairObservation {
    fingerprint: Option<String>,
}

impl RestKind for KeyPair {
    const COLLECTION: &Collection = &Collection {
        mark: MarkIn::Nowhere,
        id_is_name: true,
        // A listing wraps each once more.
        reshape: |members| {
            if let Some(Value::Object(inner)) = members.remove("keypair") {
                *members = inner;
            }
        },
        required: &["public_key"],
        delete: Windows::seconds(30, 5 * 60),
        ..Collection::new(&NOVA, ("KeyPair", "key pair"), ("os-keypairs", "keypair"))
    };
    const KIND: Info = Info {
        columns: &[("FINGERPRINT", "fingerprint")],
        dependants_follow: true,
        ..Self::COLLECTION.info("An SSH public key in OpenStack Nova.", None)
    };
    const FIELDS: &[Field] = &[
        NAME.mended(Replace),
        Field::new("publicKey", CreateOnly)
            .spelled(|key| key.trim_start_matches('\u{feff}').trim().replace('\r', "")),
    ];
    /// Nova's usual database does not tell "Web" from "web".
    const KEY: Option<fn(&Value) -> String> = Some(|key| text(&key["name"]).to_lowercase());

    type Spec = KeyPairSpec;
    type Details = KeyPairObservation;
    type Action = NoAction;

    async fn adjust(
        desired: &mut Desired,
        _: &KeyPairSpec,
        observed: Option<&Observed>,
        links: &mut Links<'_, '_>,
    ) -> Result<()> {
        if text(desired.value("name")).contains(['.', '@'])
            && observed.is_none_or(|it| desired.differs("name", it))
        {
            links.cloud.require_microversion("a dot or an @ in name", DOTS_IN_NAMES).await?;
        }
        let value = |key: &str| {
            let material = material(key);
            // Keys of one type start alike, so the end is what tells them apart.
            let end = &material[material.floor_char_boundary(material.len().saturating_sub(16))..];
            guard::Value::labelled(&material, &format!("…{end}"))
        };
        let wanted = value(text(desired.value("publicKey")));
        desired.compare("publicKey", wanted, observed.map(|it| value(it.text("public_key"))), Fix::Replace);
        Ok(())
    }

    fn observe(observed: &Observed) -> KeyPairObservation {
        KeyPairObservation { fingerprint: observed.get("fingerprint") }
    }

    fn likeness(attributes: &Value) -> Option<String> {
        Some(digest([material(text(&attributes["public_key"]))]))
    }

    async fn related_marks(cloud: &OpenStack, observed: &Observed) -> Result<Vec<Option<Mark>>> {
        Ok(cloud.server_marks().await?.made_with(&observed.id))
    }

    async fn check_new(_: &OpenStack, new: &Value, _: &Observed) -> Result<()> {
        let message =
            "spec.forProvider.publicKey is cut short or garbled; paste the whole line of the .pub file";
        is_whole(text(&new["public_key"])).then_some(()).ok_or_else(|| invalid_spec(message))
    }

    fn create(members: Members, mark: &Mark) -> Request {
        Self::COLLECTION.post(members, mark).up_to(DOTS_IN_NAMES)
    }

    fn deletion(observed: &Observed) -> Option<Step> {
        let loses = Some("its public key, though the servers that were built with that still accept it");
        Some(Step { loses, ..Change::Delete.step(observed.collection) })
    }

    async fn survey(cloud: &OpenStack, survey: &mut Survey<'_>) -> Option<()> {
        for observed in import::all(cloud, survey, Self::COLLECTION).await?.iter() {
            let key = observed.text("public_key").trim();
            if ["ssh-", "ecdsa-", "sk-"].iter().any(|start| key.starts_with(start)) {
                import::add(survey, Self::FIELDS, observed, json!({"publicKey": key}));
            } else {
                survey.remark(format!("key pair {} is left out, since it is no SSH key", observed.id));
            }
        }
        Some(())
    }
}

/// Each line's type and key, without its comment.
fn material(key: &str) -> String {
    let lines = key.lines().flat_map(|line| line.split_whitespace().take(2));
    Vec::from_iter(lines).join(" ")
}

/// A key is a row of fields, each after its length, and the first repeats its type. A certificate has more.
fn is_whole(key: &str) -> bool {
    let mut words = key.split_whitespace();
    let (sort, encoded) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    let Ok(bytes) = BASE64_STANDARD.decode(encoded) else { return false };
    let (mut rest, mut fields) = (&bytes[..], Vec::new());
    while let Some((length, after)) = rest.split_first_chunk()
        && let Some((field, after)) = after.split_at_checked(u32::from_be_bytes(*length) as usize)
    {
        fields.push(field);
        rest = after;
    }
    fields.first() == Some(&sort.as_bytes())
        && ((rest.is_empty() && fields.len() > 1) || sort.contains("-cert-"))
}
