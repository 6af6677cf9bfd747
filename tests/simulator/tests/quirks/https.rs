use std::io::ErrorKind;

use hyper::ext::ReasonPhrase;
use proxmox_simulator::{Certificate, Fault, Server, TOKEN_ID, TOKEN_SECRET};
use reqwest::{Client, Response};
use tokio::net::TcpStream;

use super::*;

struct Lab {
    pve: Simulator,
    server: Server,
    client: Client,
}

impl Lab {
    async fn start(certificate: Certificate) -> Self {
        #[expect(
            deprecated,
            reason = "ring lacks post-quantum key exchange, which tests do not need"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let pve = lab();
        let server = Server::start_with(&pve, certificate).await.unwrap();
        let ca = reqwest::Certificate::from_pem(server.ca_pem().as_bytes()).unwrap();
        let client = Client::builder()
            .no_proxy()
            .tls_certs_only([ca])
            .redirect(reqwest::redirect::Policy::none());
        Self { pve, server, client: client.build().unwrap() }
    }

    async fn get(&self, path: &str) -> reqwest::Result<Response> {
        let request = self.client.get(self.server.url("pve1") + path);
        request
            .header("authorization", format!("PVEAPIToken={TOKEN_ID}={TOKEN_SECRET}"))
            .send()
            .await
    }

    /// Reads the whole reply, so that the connection can be used again.
    async fn read(&self, path: &str) -> Value {
        self.get(path).await.unwrap().json().await.unwrap()
    }

    async fn refuses(&self, host: &str) -> bool {
        let connection = TcpStream::connect(self.server.address(host)).await;
        connection.is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused)
    }
}

#[tokio::test]
async fn an_error_is_in_the_reason_phrase_and_closes_the_connection() {
    let lab = Lab::start(Certificate::Valid).await;
    assert_eq!(lab.read(CONFIG).await["data"]["name"], "worker-1");
    let error = lab.get("/nodes/pve1/qemu/101/config").await.unwrap();
    let reason = error.extensions().get::<ReasonPhrase>().unwrap();
    assert!(reason.as_bytes().ends_with(b"101.conf' does not exist"));
    error.bytes().await.unwrap();
    assert_eq!(lab.server.connections(), 1);
    lab.read(CONFIG).await;
    assert_eq!(lab.server.connections(), 2);
}

#[tokio::test]
async fn a_connection_ends_after_100_requests_or_5_idle_seconds() {
    let lab = Lab::start(Certificate::Valid).await;
    for request in 0..=100 {
        lab.read("/version").await;
        assert_eq!(lab.server.connections(), 1 + request / 100);
    }
    pass(6).await;
    lab.read("/version").await;
    assert_eq!(lab.server.connections(), 3);
}

#[tokio::test]
async fn bad_certificates_fail_for_their_own_reason() {
    for (certificate, cause) in [
        (Certificate::WrongName, "NotValidForName"),
        (Certificate::OtherIssuer, "UnknownIssuer"),
        (Certificate::Expired, "Expired"),
    ] {
        let lab = Lab::start(certificate).await;
        let error = format!("{:?}", lab.get("/version").await.unwrap_err());
        assert!(error.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn ports_close_and_open_at_once() {
    let lab = Lab::start(Certificate::Valid).await;
    lab.read("/version").await;
    lab.pve.inject(Fault::refuse().via("pve1"));
    lab.pve.host_offline("pve3");
    assert!(lab.refuses("pve1").await && !lab.refuses("pve2").await && lab.refuses("pve3").await);
    assert!(lab.get("/version").await.is_err(), "an open connection must fail too");
    lab.pve.heal();
    assert_eq!(lab.get("/version").await.unwrap().status(), 200);
}

#[tokio::test]
async fn faults_come_through_the_socket() {
    let lab = Lab::start(Certificate::Valid).await;
    lab.pve.inject(Fault::redirect(&lab.server.url("pve2")));
    assert_eq!(lab.get("/version").await.unwrap().headers()["location"], lab.server.url("pve2"));
    lab.pve.inject(Fault::status(595));
    assert_eq!(lab.get("/version").await.unwrap().status().as_u16(), 595);

    lab.pve.inject(Fault::hang());
    let in_flight = async |count| {
        while lab.pve.traffic().in_flight != count {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::select! {
        reply = lab.get("/version") => panic!("a hung request ended in {reply:?}"),
        () = in_flight(1) => {}
    }
    let noticed = tokio::time::timeout(Duration::from_secs(30), in_flight(0)).await;
    noticed.expect("the server notices that the client has left");
}

#[tokio::test]
async fn an_old_version_ends_a_bodiless_reply_without_a_length_or_close_notify() {
    let lab = Lab::start(Certificate::Valid).await;
    lab.pve.set_version(proxmox_simulator::Version::Pve8Early);
    lab.pve.inject(Fault::status(595));
    let reply = lab.get("/version").await.unwrap();
    assert_eq!((reply.status().as_u16(), reply.content_length()), (595, None));
    let error = format!("{:?}", reply.bytes().await.unwrap_err());
    assert!(error.contains("close_notify"), "{error}");
}
