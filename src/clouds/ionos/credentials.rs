//! A token, or the JSON of the Crossplane provider.

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::RequestBuilder;
use secrecy::{ExposeSecret, SecretString};

use crate::kind::token;

pub struct Credentials {
    login: Login,
    pub host_url: Option<String>,
}

enum Login {
    Token(SecretString),
    Password { user: String, password: SecretString },
}

impl Credentials {
    pub fn parse(text: &str) -> Result<Self, String> {
        let Some(members) = token::json_object(text).transpose()? else {
            return Ok(Self { login: Login::Token(token::parse(text, "Bearer")?), host_url: None });
        };
        let member = |name| members.get(name)?.as_str().map(str::trim).filter(|text| !text.is_empty());
        let login = match (member("token"), member("user"), member("password")) {
            (Some(text), _, _) => Login::Token(token::parse(text, "Bearer")?),
            (None, Some(user), Some(encoded)) => {
                Login::Password { user: user.to_owned(), password: decode(encoded)? }
            }
            _ => return Err("its JSON needs a token, or a user and a password".to_owned()),
        };
        Ok(Self { login, host_url: member("host_url").map(str::to_owned) })
    }

    /// In each form that a cloud could repeat.
    pub fn secrets(&self) -> Vec<SecretString> {
        match &self.login {
            Login::Token(token) => vec![token.clone()],
            Login::Password { user, password } => {
                let header = BASE64_STANDARD.encode(format!("{user}:{}", password.expose_secret()));
                vec![header.into(), password.clone()]
            }
        }
    }

    pub fn is_token(&self) -> bool {
        matches!(self.login, Login::Token(_))
    }

    pub fn sign(&self, request: RequestBuilder) -> RequestBuilder {
        match &self.login {
            Login::Token(token) => request.bearer_auth(token.expose_secret()),
            Login::Password { user, password } => request.basic_auth(user, Some(password.expose_secret())),
        }
    }
}

fn decode(encoded: &str) -> Result<SecretString, String> {
    let password = BASE64_STANDARD.decode(encoded).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    let password =
        password.ok_or("its password is not in base64, as the Crossplane provider has it; encode it")?;
    // `echo password | base64` encodes the line end too.
    Ok(password.trim_end_matches(['\r', '\n']).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secret(text: &str) -> Result<String, String> {
        Credentials::parse(text)
            .map(|credentials| credentials.secrets().pop().unwrap().expose_secret().to_owned())
    }

    #[test]
    fn a_token_goes_before_a_password() {
        assert_eq!(secret("a.b.c\n").unwrap(), "a.b.c");
        assert_eq!(secret(r#"{"user": "u", "password": "cHcK", "token": "a.b.c"}"#).unwrap(), "a.b.c");
        assert_eq!(secret(r#"{"user": "u", "password": "cHcK", "token": ""}"#).unwrap(), "pw");
    }

    #[test]
    fn faults_are_named_without_quoting_the_file() {
        for (text, cause) in [
            (r#"{"user": "u", "password": "hunter2!"}"#, "base64"),
            (r#"{"user": "hunter2"}"#, "needs a token"),
            (r#"{"token": hunter2}"#, "line 1"),
        ] {
            let error = secret(text).unwrap_err();
            assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
        }
    }
}
