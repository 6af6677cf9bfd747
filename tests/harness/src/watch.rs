//! The changes to a collection, as they happen.

use reqwest::{RequestBuilder, Response};

pub struct Watch {
    request: RequestBuilder,
    revision: String,
    response: Response,
    unread: Vec<u8>,
}

impl Watch {
    pub(crate) async fn start(request: RequestBuilder, revision: String) -> Self {
        let response = open(&request, &revision).await;
        Self { request, revision, response, unread: Vec::new() }
    }

    /// The next event's JSON, unparsed.
    pub async fn next_line(&mut self) -> String {
        loop {
            if let Some(end) = self.unread.iter().position(|byte| *byte == b'\n') {
                let line = String::from_utf8(self.unread.drain(..=end).collect()).expect("UTF-8");
                let revision = line.split(r#""resourceVersion":""#).nth(1);
                let revision = revision.and_then(|rest| rest.split('"').next());
                self.revision = revision.unwrap_or_else(|| panic!("no event: {line}")).into();
                return line;
            }
            match self.response.chunk().await {
                Ok(Some(chunk)) => self.unread.extend_from_slice(&chunk),
                // The API server drops a watcher that falls behind, and our client has a time limit.
                _ => {
                    self.unread.clear();
                    self.response = open(&self.request, &self.revision).await;
                }
            }
        }
    }
}

async fn open(request: &RequestBuilder, revision: &str) -> Response {
    let request = request.try_clone().expect("no body").query(&[("resourceVersion", revision)]);
    request.send().await.and_then(Response::error_for_status).expect("a watch")
}
