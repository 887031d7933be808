//! A call to one of OpenStack's services, before it has a URL and a token.

use reqwest::Method;
use secrecy::SecretString;
use serde_json::Value;
use url::Url;

use super::endpoints::Service;
use crate::guard::Problem;

/// The last microversion that shows a server's flavor by id, the only thing that identifies a flavor.
const USUAL_MICROVERSION: u16 = 46;

#[derive(Clone)]
pub struct Request {
    pub(super) service: Service,
    pub(super) method: Method,
    /// Each is one segment of the URL, whatever characters it holds.
    path: Vec<String>,
    query: Vec<(&'static str, String)>,
    pub(super) body: Option<Value>,
    pub(super) microversion: u16,
    pub(super) revision: Option<u64>,
    pub(super) secret: Option<SecretString>,
}

impl Service {
    pub fn get(self, path: &[&str]) -> Request {
        self.call(Method::GET, path)
    }

    pub fn call(self, method: Method, path: &[&str]) -> Request {
        let path = path.iter().map(|segment| (*segment).to_owned()).collect();
        Request {
            service: self,
            method,
            path,
            query: Vec::new(),
            body: None,
            microversion: if self == Self::Nova { USUAL_MICROVERSION } else { 0 },
            revision: None,
            secret: None,
        }
    }
}

impl Request {
    pub fn query(mut self, name: &'static str, value: &str) -> Self {
        self.query.push((name, value.to_owned()));
        self
    }

    pub fn body(self, body: Value) -> Self {
        Self { body: Some(body), ..self }
    }

    /// Nova or Cinder gets this microversion, or its newest if that is older.
    pub fn up_to(self, microversion: u16) -> Self {
        Self { microversion, ..self }
    }

    /// Neutron refuses it if the resource has changed since.
    pub fn at_revision(self, revision: Option<u64>) -> Self {
        Self { revision, ..self }
    }

    /// A part of the body that no error may repeat.
    pub fn concealing(self, secret: Option<SecretString>) -> Self {
        Self { secret, ..self }
    }

    pub(super) fn url(&self, endpoint: &Url) -> Result<Url, Problem> {
        let mut url = crate::gate::url::below(endpoint, &self.path)?;
        if !self.query.is_empty() {
            url.query_pairs_mut().extend_pairs(&self.query);
        }
        Ok(url)
    }

    pub(super) fn service_name(&self) -> String {
        format!("{:?}", self.service)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_text_stays_one_segment_or_one_value() {
        let endpoint = "https://nova.example/v2.1".parse().unwrap();
        let request = Service::Nova.get(&["servers", "a/../b?c#d %"]).query("name", "x&y=z");
        assert_eq!(
            request.url(&endpoint).unwrap().as_str(),
            "https://nova.example/v2.1/servers/a%2F..%2Fb%3Fc%23d%20%25?name=x%26y%3Dz"
        );
        for segment in ["", ".", ".."] {
            assert!(Service::Nova.get(&["servers", "id", "tags", segment]).url(&endpoint).is_err());
        }
    }
}
