//! Requests and replies, without a transport.

use std::fmt;

use bytes::Bytes;
use serde_json::{Value, json};

use crate::{TOKEN_ID, TOKEN_SECRET, Version};

pub(crate) const BASE_PATH: &str = "/api2/json";

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub method: http::Method,
    /// Starts with `/api2/json`.
    pub path_and_query: String,
    /// The value of the `Authorization` header.
    pub authorization: Option<String>,
    /// The value of the `Cookie` header.
    pub cookie: Option<String>,
    /// A form or a JSON object.
    pub body: Bytes,
}

impl Request {
    /// A GET without credentials. The path is below `/api2/json`.
    pub fn get(path: &str) -> Self {
        Self { path_and_query: format!("{BASE_PATH}{path}"), ..Self::default() }
    }

    pub fn post(path: &str, body: impl Into<Bytes>) -> Self {
        Self { method: http::Method::POST, body: body.into(), ..Self::get(path) }
    }

    pub fn token(self, id: &str, secret: &str) -> Self {
        Self { authorization: Some(format!("PVEAPIToken={id}={secret}")), ..self }
    }

    pub fn default_token(self) -> Self {
        self.token(TOKEN_ID, TOKEN_SECRET)
    }

    pub fn ticket(self, ticket: &str) -> Self {
        Self { cookie: Some(format!("PVEAuthCookie={ticket}")), ..self }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reply {
    pub status: u16,
    /// The reason phrase, which is where Proxmox puts an error's text.
    pub reason: String,
    pub body: Bytes,
    /// The `Location` header of a redirect.
    pub location: Option<String>,
}

impl Reply {
    /// The `data` member of the body, or null if there is none.
    pub fn data(&self) -> Value {
        let body = serde_json::from_slice::<Value>(&self.body).ok();
        body.and_then(|mut body| body.get_mut("data").map(Value::take)).unwrap_or_default()
    }

    pub(crate) fn bare(status: u16, reason: impl Into<String>) -> Self {
        Self { status, reason: reason.into(), body: Bytes::new(), location: None }
    }

    pub(crate) fn raw(body: impl Into<Bytes>) -> Self {
        Self { body: body.into(), ..Self::bare(200, "OK") }
    }

    pub(crate) fn ok(data: impl Into<Value>) -> Self {
        Self::raw(format!(r#"{{"data":{}}}"#, data.into()))
    }
}

/// Why no reply came. A request that hangs never returns at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    Refused,
    Closed,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Refused => "connection refused",
            Self::Closed => "connection closed before a reply",
        })
    }
}

impl std::error::Error for Failure {}

/// An error raised by an API handler. Its body depends on the version.
pub(crate) struct ApiError {
    status: u16,
    message: String,
    errors: Option<Value>,
}

impl ApiError {
    pub fn new(status: u16, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), errors: None }
    }

    pub fn parameter(name: &str, problem: &str) -> Self {
        let errors = Some(json!({ name: problem }));
        Self { errors, ..Self::new(400, "Parameter verification failed.") }
    }

    pub fn reply(self, version: Version) -> Reply {
        let mut body = json!({ "data": null });
        if let Some(errors) = self.errors {
            body["errors"] = errors;
        }
        if version >= Version::Pve8 {
            body["message"] = format!("{}\n", self.message).into();
        }
        Reply { body: body.to_string().into(), ..Reply::bare(self.status, self.message) }
    }
}
