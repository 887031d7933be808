//! Takes an account's secrets out of what its cloud says. Errors repeat headers and bodies.

use std::collections::VecDeque;

use secrecy::{ExposeSecret, SecretString};

/// Only the latest few can still turn up.
const TOKENS_KEPT: usize = 8;

#[derive(Default)]
pub(super) struct Redaction {
    credentials: Vec<SecretString>,
    tokens: VecDeque<SecretString>,
}

impl Redaction {
    pub fn add_credential(&mut self, secret: SecretString) {
        self.credentials.push(secret);
    }

    pub fn add_token(&mut self, token: SecretString) {
        self.tokens.retain(|known| known.expose_secret() != token.expose_secret());
        self.tokens.push_front(token);
        self.tokens.truncate(TOKENS_KEPT);
    }

    pub fn apply(&self, text: &str) -> String {
        let secrets = self.credentials.iter().chain(&self.tokens);
        secrets.fold(text.to_owned(), |text, secret| without(&text, secret.expose_secret()))
    }
}

/// Also as it stands in a JSON body, where quotes and backslashes are escaped.
pub fn without(text: &str, secret: &str) -> String {
    if secret.is_empty() {
        return text.to_owned();
    }
    let json = serde_json::Value::from(secret).to_string();
    let escaped = &json[1..json.len() - 1];
    let text = text.replace(secret, "[secret]");
    if escaped == secret { text } else { text.replace(escaped, "[secret]") }
}
