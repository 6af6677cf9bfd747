//! The header that says who we are: an API token, or a ticket got with a password.

use std::time::Duration;

use http::header::{AUTHORIZATION, COOKIE, HeaderName, HeaderValue};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use tokio::time::Instant;

use super::ErrorKind;
use crate::config::SecretSource;

/// A ticket lasts two hours.
const RENEW_AFTER: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub struct Credential {
    pub header: (HeaderName, HeaderValue),
    /// Struck from any text that the server sends back.
    pub secret: SecretString,
}

#[derive(Clone)]
pub struct Ticket {
    pub credential: Credential,
    issued: Instant,
}

#[derive(Deserialize)]
pub struct Login {
    ticket: String,
    #[serde(rename = "NeedTFA", default)]
    need_tfa: super::lenient::Number,
}

pub async fn token(id: &SecretSource, secret: &SecretSource) -> Result<Credential, ErrorKind> {
    let id = id.read_off_thread().await.map_err(ErrorKind::Credentials)?;
    let secret = secret.read_off_thread().await.map_err(ErrorKind::Credentials)?;
    let value = format!("PVEAPIToken={}={}", id.expose_secret(), secret.expose_secret());
    Ok(Credential { header: (AUTHORIZATION, sensitive(&value)?), secret })
}

pub fn login_form(username: &str, password: &SecretString) -> SecretString {
    url::form_urlencoded::Serializer::new(String::new())
        .append_pair("username", username)
        .append_pair("password", password.expose_secret())
        .finish()
        .into()
}

impl Ticket {
    pub fn new(login: Login) -> Result<Self, ErrorKind> {
        if login.need_tfa.is_set() {
            let problem = "the user has two-factor authentication; use an API token";
            return Err(ErrorKind::Credentials(problem.into()));
        }
        let header = (COOKIE, sensitive(&format!("PVEAuthCookie={}", login.ticket))?);
        let credential = Credential { header, secret: login.ticket.into() };
        Ok(Self { credential, issued: Instant::now() })
    }

    pub fn is_fresh(&self) -> bool {
        self.issued.elapsed() < RENEW_AFTER
    }
}

fn sensitive(value: &str) -> Result<HeaderValue, ErrorKind> {
    let mut value = HeaderValue::from_str(value).map_err(|_| {
        ErrorKind::Credentials(
            "the credentials hold a line break or control character; remove it".into(),
        )
    })?;
    value.set_sensitive(true);
    Ok(value)
}
