//! How each of OpenStack's services speaks. The client knows no service but by its descriptor here.

use reqwest::Method;
use serde_json::Value;

use crate::guard::Reason::{
    self, CloudBusy, CloudUnavailable, NameTaken, ParentBusy, QuotaExceeded, Refused, Rejected, Throttled,
};

pub struct Service {
    pub name: &'static str,
    /// Its types in a catalog, the official one first.
    pub types: &'static [&'static str],
    /// Many clouds lack it, and some have one for all regions.
    pub is_optional: bool,
    /// Without a project in the token, it shows nothing or refuses.
    pub needs_project: bool,
    /// The segment that a catalog's URL may lack.
    pub version: &'static str,
    pub microversions: Option<Microversions>,
    /// Any other text is no resource's id, and might name another route, such as /servers/detail.
    pub is_id: fn(&str) -> bool,
    pub pages: Pages,
    /// The `limit` to ask for.
    pub page_size: &'static str,
    /// The filter without which a listing also shows what other projects have.
    pub project_filter: Option<&'static str>,
    /// Whether a listing takes the filter `id`.
    pub filters_by_id: bool,
    /// Whether a body holds one resource under its name, as `{"network": {…}}`.
    pub wraps: bool,
    pub update: &'static Method,
    /// Set if an update is a JSON Patch, of this media type.
    pub patch_type: Option<&'static str>,
    /// `None` for a body that is not the service's own, such as a proxy's. That is never quoted.
    pub error: fn(&Value) -> Option<Error<'_>>,
    /// Whether a 404 is about the resource with this id. Only then does it prove absence (G6).
    pub denies: fn(&Error<'_>, &str) -> bool,
    /// Whether a refusal names the members of the body that it is about.
    pub quotes_members: bool,
    /// The refusals that mean something else than their status code. The first that fits counts.
    pub refusals: &'static [Refusal],
}

pub struct Microversions {
    pub service_type: &'static str,
    pub major: u16,
    /// For a request that names none. 0 sends no header.
    pub usual: u16,
    /// For clouds that do not know `OpenStack-API-Version` yet.
    pub older_header: Option<&'static str>,
    /// Its versions are listed above the segment `version`, and not at it.
    pub are_at_root: bool,
}

/// What not every cloud's service has.
#[derive(Clone, Copy)]
pub enum Needs {
    /// The minor part.
    Version(u16),
    Extension(&'static str),
}

#[derive(Clone, Copy)]
pub enum Pages {
    /// From a page and the name of its list: the link that holds the next page's marker.
    Linked(fn(&Page<'_>, &str) -> Option<Value>),
    /// By offset, and nothing says whether there is more.
    Offset,
    /// By offset, while a page has a `next`. Each page repeats one item, which shows whether a deletion has hidden another.
    Overlapping,
}

/// Gives a page's members by name.
pub type Page<'a> = dyn Fn(&str) -> Value + 'a;

pub struct Error<'a> {
    pub kind: &'a str,
    pub message: &'a str,
}

/// It fits an error that has the status, and one entry of each list that is not empty.
pub struct Refusal {
    pub status: u16,
    pub types: &'static [&'static str],
    /// In lower case. A message repeats the user's names, but never at its start.
    pub starts: &'static [&'static str],
    /// In lower case, and only for what neither a type nor a start tells.
    pub mentions: &'static [&'static str],
    /// `CloudUnavailable` is for work that was tried and failed. That counts as a try, and a read grades it.
    pub reason: Reason,
    pub remedy: Option<&'static str>,
}

/// Those that are looked for in the catalog.
pub const SERVICES: &[&Service] = &[&NOVA, &NEUTRON, &GLANCE, &CINDER, &OCTAVIA, &DESIGNATE, &BARBICAN];

/// What most of them have in common.
const USUAL: Service = Service {
    name: "",
    types: &[],
    is_optional: false,
    needs_project: true,
    version: "",
    microversions: None,
    is_id: is_uuid,
    pages: Pages::Linked(|page, list| {
        let links = page(&format!("{list}_links"));
        Some(links.as_array()?.iter().find(|link| link["rel"] == "next")?["href"].clone())
    }),
    page_size: "1000",
    project_filter: None,
    filters_by_id: true,
    wraps: true,
    update: &Method::PUT,
    patch_type: None,
    error: wrapped_error,
    denies: |error, id| error.message.contains(id),
    quotes_members: false,
    refusals: &[],
};

/// It is reached at the URL in the credentials, whatever the catalog says.
pub const KEYSTONE: Service = Service {
    name: "Keystone",
    types: &["identity"],
    needs_project: false,
    version: "v3",
    // Those from LDAP have 64 digits.
    is_id: |text| {
        is_uuid(text) || ([32, 64].contains(&text.len()) && text.bytes().all(|it| it.is_ascii_hexdigit()))
    },
    // An older one cuts a list short, and has no link to the rest.
    pages: Pages::Linked(|page, _| {
        Some(page("links")["next"].clone()).filter(|link| !link.is_null() || page("truncated") == true)
    }),
    filters_by_id: false,
    update: &Method::PATCH,
    refusals: &[
        Refusal { remedy: Some("choose another name"), ..Refusal::new(409, NameTaken) },
        Refusal {
            starts: &["could not find domain"],
            remedy: Some("domainId takes an id, such as default, and no name"),
            ..Refusal::new(404, Rejected)
        },
        Refusal {
            starts: &["could not find user"],
            remedy: Some("give a user's id, or name its object in the field that ends in Ref or Refs"),
            ..Refusal::new(404, Rejected)
        },
        Refusal {
            mentions: &["not allowed for managing additional application credentials"],
            remedy: Some("name a User in userIdRef, or use a config with a password"),
            ..Refusal::new(403, Rejected)
        },
    ],
    ..USUAL
};

/// The type of one of its errors only repeats the status, so phrases have to tell them apart.
pub const NOVA: Service = Service {
    name: "Nova",
    types: &["compute"],
    version: "v2.1",
    microversions: Some(Microversions {
        service_type: "compute",
        major: 2,
        // The last that shows a server's flavor by id, the only thing that identifies a flavor.
        usual: 46,
        older_header: Some("X-OpenStack-Nova-API-Version"),
        are_at_root: false,
    }),
    refusals: &[
        Refusal { starts: &["quota exceeded", "maximum number of"], ..Refusal::new(403, QuotaExceeded) },
        // With unified limits.
        Refusal {
            starts: &["project "],
            mentions: &["is over a limit for"],
            ..Refusal::new(403, QuotaExceeded)
        },
        Refusal {
            starts: &["only volume-backed servers"],
            remedy: Some(
                "add a blockDevice with sourceType: image and a volumeSize, or choose a flavor with a disk",
            ),
            ..Refusal::new(403, Rejected)
        },
        // Up to Train, the answer to a resize waits for the scheduler.
        Refusal { starts: &["no valid host"], ..Refusal::new(400, CloudUnavailable) },
        Refusal { types: &["overLimit"], ..Refusal::new(413, QuotaExceeded) },
        Refusal {
            starts: &["multiple possible networks"],
            remedy: Some("choose one in spec.forProvider.network"),
            ..Refusal::new(409, Rejected)
        },
        Refusal { starts: &["flavor with "], ..Refusal::new(409, NameTaken) },
        BELOW_USE,
        Refusal { mentions: VOLUME_IS_BUSY, ..Refusal::new(400, Refused) },
        Refusal {
            mentions: &["already allocated", "requires a subnet", "requires a fixedip"],
            ..Refusal::new(400, Refused)
        },
    ],
    ..USUAL
};

pub const NEUTRON: Service = Service {
    name: "Neutron",
    types: &["network"],
    version: "v2.0",
    project_filter: Some("project_id"),
    quotes_members: true,
    refusals: &[
        Refusal {
            types: &["OverQuota", "SubnetPoolQuotaExceeded", "ExternalDNSOverQuota"],
            ..Refusal::new(409, QuotaExceeded)
        },
        // Conflicts within one request, which no waiting ends.
        Refusal {
            types: &[
                "AddressPairAndPortSecurityRequired",
                "GatewayConflictWithAllocationPools",
                "OverlappingAllocationPools",
                "PortSecurityPortHasSecurityGroup",
                "SecurityGroupCannotUpdateDefault",
                "SecurityGroupDefaultAlreadyExists",
            ],
            ..Refusal::new(409, Rejected)
        },
        BELOW_USE,
        Refusal {
            starts: &["bad port_forwarding request"],
            mentions: &["duplicate", "collision"],
            remedy: Some(
                "another forwarding has that external port, or leads to that internal one; choose another",
            ),
            ..Refusal::new(400, NameTaken)
        },
        // These types serve both for the state of another resource and for a request that is plain wrong.
        Refusal {
            types: &["BadRequest", "InvalidInput", "InvalidRoutes"],
            mentions: &[
                "in use",
                "already allocated",
                "overlaps with",
                "must have a gateway ip",
                "nexthop is not connected",
                "has existing allocations",
                "associated to a floating ip",
                // The port changed after it was read.
                "does not have fixed ip",
                "has multiple fixed ipv4",
                "has no fixed ipv4",
            ],
            ..Refusal::new(400, Refused)
        },
    ],
    ..USUAL
};

pub const GLANCE: Service = Service {
    name: "Glance",
    types: &["image"],
    version: "v2",
    pages: Pages::Linked(|page, _| Some(page("next")).filter(|link| !link.is_null())),
    project_filter: Some("owner"),
    wraps: false,
    update: &Method::PATCH,
    patch_type: Some("application/openstack-images-v2.1-json-patch"),
    // The message is the body of its HTML page.
    error: |body| {
        Some(Error { kind: body["title"].as_str()?, message: body["message"].as_str()?.split("<br").next()? })
    },
    refusals: &[
        Refusal::new(413, QuotaExceeded),
        Refusal {
            mentions: &["is protected and cannot be deleted"],
            remedy: Some("set protected to false"),
            ..Refusal::new(403, Refused)
        },
    ],
    ..USUAL
};

pub const CINDER: Service = Service {
    name: "Cinder",
    types: &["block-storage", "volumev3", "volume"],
    version: "v3",
    microversions: Some(Microversions {
        service_type: "volume",
        major: 3,
        usual: 0,
        older_header: None,
        are_at_root: false,
    }),
    refusals: &[
        Refusal { types: &["overLimit"], ..Refusal::new(413, QuotaExceeded) },
        Refusal { types: &["overLimitFault"], ..Refusal::new(413, Throttled) },
        Refusal { mentions: &["metadata is not allowed for volumes in"], ..Refusal::new(400, CloudBusy) },
        Refusal { mentions: VOLUME_IS_BUSY, ..Refusal::new(400, Refused) },
        Refusal { starts: &["volume type "], ..Refusal::new(409, NameTaken) },
        BELOW_USE,
        Refusal { mentions: &["must be available", "must be 'available'"], ..Refusal::new(400, Refused) },
    ],
    ..USUAL
};

/// Its errors have no type.
pub const OCTAVIA: Service = Service {
    name: "Octavia",
    types: &["load-balancer"],
    is_optional: true,
    version: "v2",
    // It always speaks its newest.
    microversions: Some(Microversions {
        service_type: "load-balancer",
        major: 2,
        usual: 0,
        older_header: None,
        are_at_root: true,
    }),
    project_filter: Some("project_id"),
    // The second is its form for a parent in the URL that is missing.
    error: |body| {
        Some(Error { kind: "", message: body["faultstring"].as_str().or(body["description"].as_str())? })
    },
    refusals: &[
        Refusal { starts: &["quota has been met"], ..Refusal::new(403, QuotaExceeded) },
        Refusal { mentions: &["is immutable", "invalid state"], ..Refusal::new(409, ParentBusy) },
        // It says the same when Barbican is down.
        Refusal {
            starts: &["could not retrieve certificate"],
            remedy: Some("check that Barbican has that secret, and that this project may read it"),
            ..Refusal::new(400, Refused)
        },
        Refusal { starts: &["provider "], mentions: &["port security"], ..Refusal::new(500, Rejected) },
        Refusal { starts: &["provider "], ..Refusal::new(501, Rejected) },
    ],
    ..USUAL
};

pub const DESIGNATE: Service = Service {
    name: "Designate",
    types: &["dns"],
    is_optional: true,
    version: "v2",
    pages: Pages::Linked(|page, _| Some(page("links")["next"].clone()).filter(|link| !link.is_null())),
    // A number above the cloud's own limit is refused.
    page_size: "max",
    wraps: false,
    update: &Method::PATCH,
    error: |body| {
        let kind = body["type"].as_str()?;
        let said = body["errors"]["errors"][0]["message"].as_str().or(body["message"].as_str());
        Some(Error { kind, message: said.unwrap_or(kind) })
    },
    denies: |error, _| ["zone_not_found", "recordset_not_found"].contains(&error.kind),
    refusals: &[
        Refusal { types: &["over_quota"], ..Refusal::new(413, QuotaExceeded) },
        Refusal {
            types: &["duplicate_zone"],
            remedy: Some(
                "another project has a zone of that name; choose another, or have the zone transferred",
            ),
            ..Refusal::new(409, NameTaken)
        },
        Refusal { types: &["illegal_child", "illegal_parent"], ..Refusal::new(403, Rejected) },
        // A CNAME shares its name with nothing, and the other record set may be on its way out.
        Refusal {
            types: &["invalid_recordset_location"],
            mentions: &["cname recordsets may not share"],
            ..Refusal::new(400, Refused)
        },
    ],
    ..USUAL
};

pub const BARBICAN: Service = Service {
    name: "Barbican",
    types: &["key-manager"],
    is_optional: true,
    version: "v1",
    pages: Pages::Overlapping,
    page_size: "100",
    wraps: false,
    error: |body| Some(Error { kind: body["title"].as_str()?, message: body["description"].as_str()? }),
    // The second is what older releases say.
    denies: |error, _| {
        ["Secret not found", "your secret is in another castle"].iter().any(|it| error.message.contains(it))
    },
    refusals: &[Refusal { starts: &["quota reached"], ..Refusal::new(403, QuotaExceeded) }],
    ..USUAL
};

/// A quota's limit is taken once the use has fallen.
const BELOW_USE: Refusal = Refusal {
    starts: &["quota "],
    mentions: &["greater than"],
    remedy: Some("raise the limit, or delete some of what the project has"),
    ..Refusal::new(400, Refused)
};

/// Cinder answers a wrong state with 400, and Nova passes that on.
const VOLUME_IS_BUSY: &[&str] = &["in use", "in-use", "status must be", "already attached"];

impl Refusal {
    const fn new(status: u16, reason: Reason) -> Self {
        Self { status, types: &[], starts: &[], mentions: &[], reason, remedy: None }
    }

    pub fn fits(&self, status: u16, error: &Error<'_>) -> bool {
        let message = error.message.to_lowercase();
        status == self.status
            && (self.types.is_empty() || self.types.contains(&error.kind))
            && (self.starts.is_empty() || self.starts.iter().any(|start| message.starts_with(start)))
            && (self.mentions.is_empty() || self.mentions.iter().any(|phrase| message.contains(phrase)))
    }
}

/// `{"itemNotFound": {"message": …}}`, or `{"NeutronError": {"type": …, "message": …}}`.
fn wrapped_error(body: &Value) -> Option<Error<'_>> {
    body.as_object()?.iter().find_map(|(name, error)| {
        Some(Error { kind: error["type"].as_str().unwrap_or(name), message: error["message"].as_str()? })
    })
}

pub fn is_uuid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && text.chars().all(|letter| letter == '-' || letter.is_ascii_hexdigit())
}

/// The id at the end of a resource's URL. Other text stays as it is.
pub fn id_in_url(url: &str) -> &str {
    url.trim_end_matches('/').rsplit('/').next().unwrap_or(url)
}
