//! Image: a disk image in Glance, which downloads it from a URL.

mod data;

use super::prelude::*;
use crate::clouds::openstack::glance::{IMAGES, VERIFIED, is_a_property};
use crate::clouds::openstack::rest::tags::TAGS;

pub struct Image;

/// The image as it should be. A field that is absent, null or "" is left as the cloud has it.
#[serde_with::apply(Option => #[serde(default, deserialize_with = "blank::as_none")])]
#[derive(Deserialize, Serialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
#[x_kube(validation = Rule::new("self.?url.orValue('') == '' || (self.?checksum.orValue('') != '' && self.?diskFormat.orValue('') != '')")
    .message("a url needs checksum and diskFormat; set both"))]
pub struct ImageSpec {
    /// The image's name. Defaults to the object's.
    #[schemars(length(max = 255))]
    name: Option<String>,
    /// Where Glance downloads the data. A new image needs it. Once the checksum has matched, changing it does nothing.
    #[schemars(length(max = 2048))]
    #[x_kube(validation = Rule::new("self == '' || self.matches('^https?://[^ ]+$')").message("write an http or https URL"))]
    url: Option<String>,
    /// What the data has to hash to, as sha512:HEX or md5:HEX. Changing it replaces the image.
    #[schemars(length(max = 140))]
    #[x_kube(validation = Rule::new("self.matches('^(sha512:[0-9a-fA-F]{128}|sha384:[0-9a-fA-F]{96}|sha256:[0-9a-fA-F]{64}|md5:[0-9a-fA-F]{32})?$')")
        .message("write the algorithm, a colon and all of the hash, such as sha512:cf83e1…"))]
    checksum: Option<String>,
    /// Such as qcow2, raw or iso. Changing it replaces the image.
    #[schemars(length(max = 20))]
    disk_format: Option<String>,
    /// Defaults to bare. Changing it replaces the image.
    #[schemars(length(max = 20))]
    container_format: Option<String>,
    /// Who may use it. As a rule, only an administrator may choose public.
    visibility: Option<Visibility>,
    /// The smallest disk that it boots on, in GiB.
    min_disk_gb: Option<u32>,
    /// The least memory that it boots with, in MiB.
    min_ram_mb: Option<u32>,
    /// True makes Glance refuse to delete it.
    protected: Option<bool>,
    /// True leaves it out of listings, so that only its id or a reference finds it.
    hidden: Option<bool>,
    /// Properties to set, such as os_distro. Those that others have set are left alone.
    #[schemars(extend("maxProperties" = 128, "additionalProperties" = {"type": "string", "maxLength": 4096}))]
    properties: Option<Entries>,
    /// Tags to set. Tags that others have set are left alone. settle adds one with its owner mark.
    #[schemars(length(max = 100), inner(length(min = 1, max = 255)))]
    #[x_kube(validation = Rule::new("self.all(it, !it.startsWith('settle-owner=') && it != 'settle-unverified')")
        .message("settle-owner=… and settle-unverified are settle's own tags; remove them"))]
    tags: Option<Vec<String>>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Visibility {
    Private,
    Shared,
    Community,
    Public,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ImageObservation {
    name: Option<String>,
    /// It has its data, and that had the right checksum. Until then nothing that refers to it starts.
    usable: bool,
    /// What Glance computed.
    checksum: Option<String>,
    size_bytes: Option<u64>,
    visibility: Option<String>,
}

impl RestKind for Image {
    const COLLECTION: &Collection = IMAGES;
    const KIND: Info = Info {
        columns: &[("USABLE", "usable")],
        dependants_follow: true,
        ..IMAGES.info("An image in OpenStack Glance.", Some("its data, which its URL may no longer have"))
    };
    const FIELDS: &[Field] = &[
        NAME,
        // A cloud may convert what it downloads.
        Field::new("diskFormat", Mending::ReplaceIfEdited),
        Field::new("containerFormat", Mending::ReplaceIfEdited).usually("bare"),
        Field::new("visibility", IN_PLACE).usually("shared"),
        Field::new("minDiskGb", IN_PLACE).called("min_disk").usually("0"),
        Field::new("minRamMb", IN_PLACE).called("min_ram").usually("0"),
        Field::new("protected", IN_PLACE).usually("false"),
        Field::new("hidden", IN_PLACE).called("os_hidden").usually("false"),
        Field::new("properties", Mending::Metadata(&[])).called("metadata"),
        TAGS,
    ];

    type Spec = ImageSpec;
    type Details = ImageObservation;
    type Action = data::Import;

    async fn adjust(
        desired: &mut Desired,
        spec: &ImageSpec,
        observed: Option<&Observed>,
        links: &mut Links<'_, '_>,
    ) -> Result<()> {
        if let Some(name) = spec.properties.iter().flatten().map(|it| it.0).find(|it| !is_a_property(it)) {
            return Err(invalid_spec(format!(
                "{name} is Glance's own; remove it from spec.forProvider.properties"
            )));
        }
        data::add(desired, spec, observed, links.resolver)
    }

    fn observe(image: &Observed) -> ImageObservation {
        ImageObservation {
            name: image.get("name"),
            usable: image.state() == "active" && image.attributes[VERIFIED] == true,
            checksum: data::checksums(image).next(),
            size_bytes: image.get("size"),
            visibility: image.get("visibility"),
        }
    }

    async fn check_new(_: &OpenStack, _: &Value, old: &Observed) -> Result<()> {
        match old.attributes["protected"] == true {
            true => not_possible("the image is protected; set protected to false first".to_owned()),
            false => Ok(()),
        }
    }

    fn unlocking(spec: &ImageSpec, image: &Observed) -> Option<Step> {
        let unprotect = || {
            Setting::new("protected", json!({"protected": false})).step("Unprotect", Impact::InPlace, IMAGES)
        };
        (spec.protected == Some(false) && image.attributes["protected"] == true).then(unprotect)
    }

    /// A listing has either the hidden ones or the others, and one may pass from those to these between the two.
    async fn list(cloud: &OpenStack) -> Result<Vec<Observed>> {
        let session = cloud.session().await?;
        let mut all = IMAGES.having(cloud, &[("owner", &session.project_id), ("os_hidden", "true")]).await?;
        let shown = IMAGES.all(cloud).await?;
        let ids = std::collections::HashSet::<&str>::from_iter(shown.iter().map(|it| &*it.id));
        all.retain(|it| !ids.contains(&*it.id));
        all.extend(shown);
        Ok(all)
    }

    async fn survey(cloud: &OpenStack, survey: &mut Survey<'_>) -> Option<()> {
        let all = import::all_by(cloud, survey, IMAGES, || <Self as RestKind>::list(cloud)).await?;
        // Nova deletes what it has shelved a server into by itself.
        let is_of_nova = |it: &Observed| it.text("name").ends_with("-shelved") && it.mark.is_none();
        for image in all.iter().filter(|it| !is_of_nova(it)) {
            import::add(survey, Self::FIELDS, image, json!({"checksum": data::checksums(image).next()}));
        }
        Some(())
    }
}
