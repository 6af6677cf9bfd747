//! A client that sends exactly the bytes it is given, and stops where it is told.

use std::sync::Arc;

use harness::{PATIENCE, Replica, Scenario};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

/// Opens a connection and sends `bytes`, or as many as the server takes.
pub async fn send(s: &Scenario, replica: &Replica, bytes: &[u8]) -> TlsStream<TcpStream> {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(s.authority().pem().as_bytes()).unwrap()).unwrap();
    let provider = rustls::crypto::CryptoProvider::get_default().expect("the harness installs one");
    let builder = ClientConfig::builder_with_provider(provider.clone());
    let config = builder
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    let address = replica.webhook_address();
    let (name, tcp) = (ServerName::from(address.ip()), TcpStream::connect(address).await.unwrap());
    let mut stream = TlsConnector::from(Arc::new(config)).connect(name, tcp).await.unwrap();
    if stream.write_all(bytes).await.is_ok() {
        let _ = stream.flush().await;
    }
    stream
}

/// The head of a review with this header, and `filler` bytes after it.
pub fn post(header: &str, filler: usize) -> Vec<u8> {
    let head = format!("POST /mutate HTTP/1.1\r\nhost: x\r\nconnection: close\r\n{header}\r\n\r\n");
    [head.into_bytes(), vec![b' '; filler]].concat()
}

/// All that the server says until it closes the connection, which it must do.
pub async fn last_words(mut stream: impl AsyncRead + Unpin) -> String {
    let mut bytes = Vec::new();
    let closed = tokio::time::timeout(PATIENCE, stream.read_to_end(&mut bytes)).await;
    assert!(closed.is_ok(), "the connection stays open");
    String::from_utf8_lossy(&bytes).into()
}

#[track_caller]
pub fn assert_refusal(answer: &str, status: u16, cause: &str) {
    assert!(
        answer.starts_with(&format!("HTTP/1.1 {status}")) && answer.contains(cause),
        "{answer:?}"
    );
}
