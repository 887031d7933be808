//! Who is calling. The signature goes unchecked, since a proxy on the way changes the signed path.

use std::collections::HashMap;

use jiff::Timestamp;

use super::refusal::Refusal;
use super::seed::{ACCESS_KEY, ACCOUNT, OTHER_ACCESS_KEY, OTHER_ACCOUNT};

#[derive(Clone)]
pub struct Identity {
    pub account: &'static str,
    pub arn: String,
    pub user_id: String,
}

pub struct Caller {
    pub identity: Identity,
    pub region: String,
}

/// The headers that carry a caller's claim.
pub struct Claim<'a> {
    pub authorization: Option<&'a str>,
    pub session_token: Option<&'a str>,
}

struct Key {
    identity: Identity,
    session_token: Option<String>,
    expires: Timestamp,
}

pub struct Keys(HashMap<String, Key>);

impl Keys {
    pub fn seeded() -> Self {
        let keys = [(ACCESS_KEY, ACCOUNT), (OTHER_ACCESS_KEY, OTHER_ACCOUNT)].map(|(id, account)| {
            let arn = format!("arn:aws:iam::{account}:user/settle");
            let identity = Identity { account, arn, user_id: format!("SIMULATEDUSER{account}") };
            (id.to_owned(), Key { identity, session_token: None, expires: Timestamp::MAX })
        });
        Self(keys.into())
    }

    /// Returns a temporary access key and its session token.
    pub fn issue(&mut self, identity: Identity, expires: Timestamp) -> (String, String) {
        let (id, token) = (format!("SIMULATEDSESSION{:04}", self.0.len()), crate::host::uuid().to_string());
        self.0.insert(id.clone(), Key { identity, session_token: Some(token.clone()), expires });
        (id, token)
    }

    pub fn identify(&self, claim: &Claim, service: &str) -> Result<Caller, Denial> {
        let header = claim.authorization.ok_or(Denial::Unsigned)?;
        let fields = header.strip_prefix("AWS4-HMAC-SHA256 ").ok_or(Denial::Malformed)?;
        let field = |name| fields.split(',').find_map(|it| it.trim().strip_prefix(name));
        let credential = field("SignedHeaders=").and(field("Signature=")).and(field("Credential="));
        let scope: Vec<_> = credential.ok_or(Denial::Malformed)?.split('/').collect();
        let [id, _date, region, signed_for, "aws4_request"] = scope[..] else {
            return Err(Denial::Malformed);
        };
        let key = self.0.get(id).filter(|key| key.session_token.as_deref() == claim.session_token);
        let key = key.ok_or(Denial::UnknownKey)?;
        if key.expires <= crate::host::date() {
            return Err(Denial::Expired);
        }
        if signed_for != service || region.is_empty() {
            return Err(Denial::WrongScope);
        }
        Ok(Caller { identity: key.identity.clone(), region: region.to_owned() })
    }
}

/// The two services have different codes for these.
#[derive(Clone, Copy)]
pub enum Denial {
    Unsigned,
    Malformed,
    UnknownKey,
    Expired,
    WrongScope,
}

impl Denial {
    pub fn by_workspaces(self) -> Refusal {
        let code = match self {
            Self::Unsigned => "MissingAuthenticationTokenException",
            Self::Malformed => "IncompleteSignatureException",
            Self::UnknownKey => "UnrecognizedClientException",
            Self::Expired => "ExpiredTokenException",
            Self::WrongScope => "InvalidSignatureException",
        };
        Refusal::new(code, self.message())
    }

    pub fn by_sts(self) -> Refusal {
        let code = match self {
            Self::Unsigned => "MissingAuthenticationToken",
            Self::Malformed => "IncompleteSignature",
            Self::UnknownKey => "InvalidClientTokenId",
            Self::Expired => "ExpiredToken",
            Self::WrongScope => "SignatureDoesNotMatch",
        };
        Refusal::forbidden(code, self.message())
    }

    fn message(self) -> &'static str {
        match self {
            Self::Unsigned => "Missing Authentication Token",
            Self::Malformed => "The Authorization header is not that of Signature Version 4.",
            Self::UnknownKey => "The security token included in the request is invalid.",
            Self::Expired => "The security token included in the request is expired",
            Self::WrongScope => "Credential should be scoped to a valid region and the correct service.",
        }
    }
}
