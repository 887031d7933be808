//! Who made and last changed a resource, and when.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::USERNAME;
use super::wire::merged;

const USER_ID: &str = "3f1d7c52-8a0e-4b96-b2d4-6e5a9c07f813";

#[derive(Clone)]
pub struct Audit {
    pub created: Timestamp,
    pub etag: String,
    modified: Timestamp,
    creator: &'static str,
}

impl Audit {
    pub fn now() -> Self {
        Self::at(this_second())
    }

    pub fn at(created: Timestamp) -> Self {
        Self { created, etag: new_etag(), modified: created, creator: USERNAME }
    }

    /// Of a user or a database that was made in SQL.
    pub fn unmanaged() -> Self {
        Self { creator: "ionos:identity:::users/_unmanaged_", ..Self::now() }
    }

    pub fn touch(&mut self) {
        self.modified = this_second().max(self.modified);
        self.etag = new_etag();
    }

    pub fn metadata(&self) -> Value {
        json!({
            "createdDate": self.created, "createdBy": self.creator, "createdByUserId": USER_ID,
            "lastModifiedDate": self.modified, "lastModifiedBy": self.creator,
            "lastModifiedByUserId": USER_ID,
        })
    }

    pub fn cloud_api_metadata(&self, state: &str) -> Value {
        merged(self.metadata(), json!({"etag": self.etag, "state": state}))
    }
}

/// IONOS's dates have no fractions.
pub fn this_second() -> Timestamp {
    Timestamp::from_second(crate::host::date().as_second()).unwrap_or_default()
}

fn new_etag() -> String {
    crate::host::uuid().simple().to_string()
}
