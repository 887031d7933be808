//! Credentials and manifests, through the same two readers that `make fuzz` gives to libFuzzer.

use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};
use settle::api::Key;
use settle::cli::manifests;
use settle::cli::output::Format;
use settle::kind::SecretData;
use settle_fuzz::{READERS, read_credentials, read_manifests};

use super::garble::garble;
use super::seeded;

#[test]
fn every_cloud_refuses_oversized_credentials_and_certificates_unread() {
    let refusals = |file: &str, ca: &str| {
        let entries = [("file", file), ("ca", ca)].map(|(key, text)| (key.to_owned(), text.into()));
        let secret = SecretData::new(Key::secret("shop", "cloud"), entries);
        READERS.map(|read| read(&secret).map(|problem| problem.message).unwrap_or_default())
    };
    for message in refusals(&"a".repeat(257 << 10), "") {
        assert!(message.contains("larger than 256 KiB"), "{message}");
    }
    let for_openstack = "OS_AUTH_URL=http://openstack.test\nOS_TOKEN=a-token";
    for (reader, file) in [for_openstack, "a-token", "a-token", ""].into_iter().enumerate() {
        let message = &refusals(file, &"a".repeat(513 << 10))[reader];
        assert!(message.contains("authority is larger than 512 KiB"), "{message}");
    }
}

/// In each, something long meets many things that are short, which a careless reader multiplies.
#[test]
fn the_worst_files_below_the_limit_are_read_or_refused() {
    let long = "A".repeat(120_000);
    for (start, repeated) in [
        (format!("export {long}=1"), " x"),
        (format!("export A={long}\n"), "B=$A\n"),
        (format!("export A={long}\n"), "if [ -z $A ]\n"),
        (format!("[{long}]\n"), "a=1\n"),
        (format!("clouds:\n a: &a {{k: {long}}}\n"), " b: *a\n"),
        (format!("auth_url: {long}\nregions:\n"), "- a\n"),
        (format!("{{\"{long}\": 0"), ",\"\":[]"),
    ] {
        read_credentials((start + &repeated.repeat(130_000 / repeated.len())).as_bytes());
    }
}

fn samples(names: &[&str]) -> Vec<Vec<u8>> {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");
    names.iter().map(|name| std::fs::read(format!("{folder}/{name}")).unwrap()).collect()
}

static CREDENTIALS: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    samples(&[
        "clouds.yaml",
        "openrc.sh",
        "provider-credentials.json",
        "aws-credentials",
        "ionos-credentials.json",
    ])
});
static MANIFESTS: LazyLock<Vec<Vec<u8>>> =
    LazyLock::new(|| samples(&["instancev2-2024.yaml", "instancev2-live.yaml"]));

const SYNTAX: [&str; 30] = [
    "\n", "\r", "\t", " ", ": ", "- ", "? ", "\"", "'", "\\", "[", "]", "{", "}", "&a ", "*a", "<<: ", "!!",
    "|", "#", "---\n", "$", "${", ":-", "$(", "`", "=", "&&", "\u{feff}", "é",
];

/// One of `samples`, with a few stretches replaced by syntax or by any bytes.
fn damaged(samples: &[Vec<u8>]) -> impl Strategy<Value = Vec<u8>> + use<> {
    let syntax = select(&SYNTAX[..]).prop_map(|text| text.as_bytes().to_vec());
    let piece = prop_oneof![6 => syntax, 1 => prop::collection::vec(any::<u8>(), 0..4)];
    let edits = prop::collection::vec((any::<Index>(), 0..12usize, piece), 1..6);
    (select(samples.to_vec()), edits).prop_map(|(mut file, edits)| {
        for (at, length, piece) in edits {
            let start = at.index(file.len() + 1);
            file.splice(start..(start + length).min(file.len()), piece);
        }
        file
    })
}

fn any_json() -> impl Strategy<Value = Value> {
    let text = || prop_oneof!["(?s).{0,12}", "[-+.:_0-9a-fxoyn~ \t\n#]{0,6}"];
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i32>().prop_map(Value::from),
        text().prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 20, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn damaged_credentials_are_read_or_refused(file in damaged(&CREDENTIALS)) {
        read_credentials(&file);
    }

    #[test]
    fn damaged_manifests_are_converted_or_refused(file in damaged(&MANIFESTS)) {
        read_manifests(&file);
    }

    #[test]
    #[ignore = "left to `make test-all`"]
    fn manifests_with_odd_values_are_converted_or_refused(file in select(MANIFESTS.clone()), seed: u64) {
        let mut object = manifests::parse("file", &file).unwrap().remove(0).object;
        garble(&mut object, &mut fastrand::Rng::with_seed(seed));
        read_manifests(object.to_string().as_bytes());
    }

    #[test]
    fn any_object_reads_back_from_its_yaml_and_its_json(spec in any_json()) {
        let object = json!({"apiVersion": "v1", "kind": "A", "spec": spec});
        for text in [Format::Yaml.render(&object).unwrap(), object.to_string()] {
            let read = manifests::parse("file", text.as_bytes());
            prop_assert_eq!(read.map(|mut all| all.remove(0).object), Ok(object.clone()), "{}", text);
        }
    }
}
