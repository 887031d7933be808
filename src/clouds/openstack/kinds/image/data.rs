//! How an image gets its data: it is made hidden, Glance downloads, and it is published once the checksum matches.

use super::super::prelude::*;
use super::ImageSpec;
use crate::clouds::openstack::glance::{IMAGES, VERIFIED};
use crate::guard;

const DOWNLOAD: Windows = Windows::seconds(30, 6 * 60 * 60);
/// Glance puts an image whose import has failed back to `queued`. This is all that tells, until the next import.
const FAILED_STORES: &str = "os_glance_failed_import";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Import {
    url: String,
    /// When the image last changed, if it shows an earlier failure.
    failed_at: Option<String>,
}

impl Action for Import {
    fn request(&self, image: &Observed, _: Option<&Desired>) -> Option<Request> {
        Some(
            image
                .call(Method::POST, &["import"])
                .body(json!({"method": {"name": "web-download", "uri": self.url}})),
        )
    }

    fn grade(&self, image: &Observed) -> Grade {
        match image.state() {
            "queued" if failed_at(image).is_some_and(|it| Some(it) != self.failed_at) => Grade::Failed(
                "Glance could not download the URL, or refused what it got; check that the cloud can reach it, and diskFormat"
                    .to_owned(),
            ),
            "queued" => Grade::NoTrace,
            _ => grade_by(true, &image.health()),
        }
    }
}

fn failed_at(image: &Observed) -> Option<String> {
    image.get::<String>(FAILED_STORES).and(image.get("updated_at"))
}

/// Each as the spec would write it, the stronger first.
pub fn checksums(image: &Observed) -> impl Iterator<Item = String> {
    let hashes = [(image.text("os_hash_algo"), "os_hash_value"), ("md5", "checksum")];
    hashes
        .into_iter()
        .filter_map(|(algorithm, name)| Some(format!("{algorithm}:{}", image.get::<String>(name)?)))
}

pub fn add(
    desired: &mut Desired,
    spec: &ImageSpec,
    observed: Option<&Observed>,
    resolver: &Resolver<'_>,
) -> Result<()> {
    let checksum = spec.checksum.as_deref().map(str::to_lowercase);
    let (for_checksum, for_url) = match observed {
        None if spec.url.is_none() => {
            return Err(invalid_spec(
                "a new image needs url, checksum and diskFormat; set them, or adopt an image with the annotation \
                 crossplane.io/external-name",
            ));
        }
        None => {
            let container = spec.container_format.as_deref().unwrap_or("bare");
            let at_first = json!({"container_format": container, "os_hidden": true, VERIFIED: false});
            desired.also_at_create.extend(without_nulls(at_first));
            (None, None)
        }
        Some(image) => {
            if image.attributes[VERIFIED] == false {
                desired.unset("hidden");
            }
            let stamps = spec.url.as_deref().map(guard::Value::text).zip(resolver.applied_stamp("url"));
            differences(
                spec,
                checksum.as_deref(),
                image,
                stamps.is_some_and(|(url, applied)| url.stamp != *applied),
            )
        }
    };
    let fields = [("url", &spec.url, "Import", for_url), ("checksum", &checksum, "Publish", for_checksum)];
    for (field, wanted, verb, difference) in fields {
        let target = wanted.as_deref().map(|it| Target::new(field, guard::Value::text(it)));
        if let Some(target) = target {
            desired.add(target.set_after_create_by(verb, Impact::InPlace), difference);
        }
    }
    Ok(())
}

/// In the checksum, and in the URL.
fn differences(
    spec: &ImageSpec,
    wanted: Option<&str>,
    image: &Observed,
    has_a_new_url: bool,
) -> (Option<Difference>, Option<Difference>) {
    let differs = |field, shown: &str, fix: Fix| Some(Difference::new(field, guard::Value::text(shown), fix));
    let Some(wanted) = wanted else { return (None, None) };
    if image.state() == "queued" {
        let import = |url: &String| {
            let import = Import { url: url.clone(), failed_at: failed_at(image) };
            differs("url", "(no data)", Step::new("Import", Impact::InPlace, DOWNLOAD, import).into())
        };
        let wait = Fix::Await(Problem::new(Reason::Updating, "the image has no data yet"));
        return (differs("checksum", "(no data)", wait), spec.url.as_ref().and_then(import));
    }
    let algorithm = |checksum: &str| checksum.split(':').next().unwrap_or_default().to_owned();
    let is_verified = image.attributes[VERIFIED] == true;
    match checksums(image).find(|it| algorithm(it) == algorithm(wanted)) {
        Some(has) if has == wanted && is_verified => (None, None),
        Some(has) if has == wanted => {
            let publish =
                Setting::new("checksum", json!({VERIFIED: true, "os_hidden": spec.hidden == Some(true)}));
            (
                differs(
                    "checksum",
                    "(not verified)",
                    publish.step("Publish", Impact::InPlace, IMAGES).into(),
                ),
                None,
            )
        }
        Some(has) if is_verified => (differs("checksum", &has, Fix::Replace), None),
        Some(_) if has_a_new_url => (None, Some(Difference::unreadable("url", Fix::Replace))),
        Some(has) => {
            let why = format!(
                "Glance got {has} from the URL, so the image stays hidden and nothing that refers to it starts. Correct \
                 checksum or url. To download the same URL again, delete this object and apply it again. A cloud that \
                 converts images changes their checksum"
            );
            (differs("checksum", &has, Fix::Impossible(why)), None)
        }
        None => {
            let known = Vec::from_iter(checksums(image).map(|it| algorithm(&it))).join(" and ");
            let why = format!("this cloud's Glance computes only [{known}]; give one of those");
            (differs("checksum", "unknown", Fix::Impossible(why)), None)
        }
    }
}
