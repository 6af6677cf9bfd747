//! Clients that are slow, or many.

use std::io::ErrorKind;
use std::time::Duration;

use futures::future::try_join_all;
use harness::{Scenario, eventually, repository};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use super::wire::{assert_refusal, last_words, post, send};
use super::{allow_many_files, assert_still_admits};
use crate::common::{BINARY, scenario};

#[tokio::test]
async fn a_client_that_stalls_at_any_step_is_dropped_and_delays_nobody() {
    let s = scenario().build().await;
    let replica = s.start().await;

    let silent = TcpStream::connect(replica.webhook_address()).await.unwrap();
    let silent_on_admin_port = TcpStream::connect(replica.admin_address()).await.unwrap();
    let mut in_handshake = TcpStream::connect(replica.webhook_address()).await.unwrap();
    in_handshake.write_all(b"\x16\x03\x01\x02\x00\x01").await.unwrap();
    let in_head = send(&s, &replica, b"POST /mutate HTTP/1.1\r\nhost: x").await;
    let in_body = send(&s, &replica, &post("content-length: 100", 10)).await;
    assert_still_admits(&s).await;

    for stream in [silent, silent_on_admin_port, in_handshake] {
        assert_eq!(last_words(stream).await, "");
    }
    assert_eq!(last_words(in_head).await, "");
    assert_refusal(&last_words(in_body).await, 408, "did not arrive within 5s");
}

#[tokio::test]
async fn a_spare_connection_is_kept_for_a_client_that_dials_ahead() {
    let s = scenario().build().await;
    let replica = s.start().await;

    let mut spare = send(&s, &replica, b"").await;
    last_words(TcpStream::connect(replica.webhook_address()).await.unwrap()).await;
    spare.write_all(&post("content-length: 0", 0)).await.unwrap();
    assert_refusal(&last_words(spare).await, 400, "AdmissionReview");
}

#[tokio::test]
async fn dripping_bytes_buys_no_time() {
    let s = scenario().build().await;
    let replica = s.start().await;

    let drip_after = async |start: &[u8]| {
        let (reading, mut writing) = tokio::io::split(send(&s, &replica, start).await);
        let dripping = async {
            while writing.write_all(b"x").await.is_ok() && writing.flush().await.is_ok() {
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
        };
        tokio::select! {
            answer = last_words(reading) => assert!(!answer.starts_with("HTTP/1.1 2"), "{answer}"),
            () = dripping => {}
        }
    };
    let body = post("content-length: 100000", 0);
    tokio::join!(drip_after(b"POST /mutate HTTP/1.1\r\nfiller: "), drip_after(&body));
}

#[tokio::test]
async fn the_1025th_connection_is_closed_and_leaves_files_for_the_rest_of_the_work() {
    allow_many_files();
    let s = Scenario::builder(repository().join("tests/e2e/abuse/few-files.sh")).build().await;
    let replica = s.replica().env("PRODUCT", BINARY).start().await;
    let connect = || TcpStream::connect(replica.webhook_address());
    let is_open = |stream: &TcpStream| {
        stream.try_read(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    };

    // On a busy machine the first may run out of time before the last is made.
    eventually("one is turned away while 1024 are open", async || {
        let held = try_join_all((0..1024).map(|_| connect())).await.unwrap();
        assert_eq!(last_words(connect().await.unwrap()).await, "");
        let mut probe = TcpStream::connect(replica.admin_address()).await.unwrap();
        probe.write_all(b"GET /healthz HTTP/1.0\r\n\r\n").await.unwrap();
        last_words(probe).await.contains(" 200 ") && held.iter().all(is_open)
    })
    .await;
    replica.until_logged("1024 connections are open").await;

    s.route_webhook(replica.webhook_address()).await;
    assert_still_admits(&s).await;
}
