//! Requests, files and replies that are too large or too deep.

use futures::future::join_all;
use harness::{Replica, eventually, keys, output, review};
use http::Method;
use proxmox_simulator::{Endpoint, Fault, Guest};
use serde_json::{Value, json};

use super::wire::{assert_refusal, last_words, post, send};
use super::{MIB, assert_still_admits};
use crate::common::{assert_complete, scenario};

async fn answer_to(replica: &Replica, body: String) -> (u16, String) {
    let response = replica.request(Method::POST, "/mutate").body(body).send().await.unwrap();
    (response.status().as_u16(), response.text().await.unwrap())
}

#[tokio::test]
async fn a_node_as_large_as_etcd_takes_is_labelled_and_guarded() {
    // Every watcher of a shared server would have to read it.
    let s = scenario().exclusive().build().await;
    let vm = s.pve().seed(Guest::vm(101));
    let _replica = s.start().await;
    let with_bulk = |bytes: usize| {
        let images = json!([{"names": ["x".repeat(bytes)]}]);
        s.kubelet("huge", &vm).edit(|node| node["status"]["images"] = images)
    };

    let refusal = with_bulk(3 * MIB / 2).try_register().await;
    assert!(refusal.body.to_string().contains("too large"), "{}", refusal.status);
    let kubelet = with_bulk(3 * MIB / 2 - 16_000);
    assert_complete(&kubelet.register().await, s.pve(), 101);
    let unlabelled = json!({"metadata": {"labels": {keys::ZONE: null}}});
    assert_complete(&kubelet.patch(unlabelled).await.node(), s.pve(), 101);
}

#[tokio::test]
async fn a_body_may_have_8_mib_and_no_more() {
    let s = scenario().build().await;
    let vm = s.pve().seed(Guest::vm(101));
    let replica = s.start().await;

    let mut body = review(s.kubelet("w1", &vm).manifest(), None).to_string();
    body += &" ".repeat(8 * MIB - body.len());
    let (status, answer) = answer_to(&replica, body).await;
    assert!(status == 200 && answer.contains("JSONPatch"), "{status} {answer}");

    let announced = post(&format!("content-length: {}", 8 * MIB + 1), 0);
    let chunk = format!("{:x}\r\n{}", 8 * MIB + 1, " ".repeat(8 * MIB + 1));
    let unannounced = [post("transfer-encoding: chunked", 0), chunk.into_bytes()].concat();
    for request in [announced, unannounced] {
        let answer = last_words(send(&s, &replica, &request).await).await;
        assert_refusal(&answer, 413, "larger than 8 MiB");
    }
    assert_still_admits(&s).await;
}

#[tokio::test]
async fn a_head_may_have_32_kib() {
    let s = scenario().build().await;
    let replica = s.start().await;

    let head = |bytes: usize| post(&format!("filler: {}", "x".repeat(bytes)), 0);
    assert_refusal(&last_words(send(&s, &replica, &head(31 << 10)).await).await, 400, "EOF");
    let endless = &head(64 << 10)[..32 << 10];
    assert_refusal(&last_words(send(&s, &replica, endless).await).await, 431, "Too Large");
}

#[tokio::test]
async fn all_bodies_together_may_have_32_mib() {
    let s = scenario().build().await;
    let replica = s.start().await;
    let unfinished = post(&format!("content-length: {}", 8 * MIB), 8 * MIB - 1);
    let before = replica.memory();

    // They are all dropped after 5 s, which a busy machine may need to send them.
    eventually("a request is turned away while four hold 8 MiB each", async || {
        let _held = join_all((0..4).map(|_| send(&s, &replica, &unfinished))).await;
        for _ in 0..20 {
            let (status, answer) = answer_to(&replica, " ".repeat(100)).await;
            if status == 429 {
                return answer.contains("hold 32 MiB already");
            }
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
        false
    })
    .await;

    let hog = async || last_words(send(&s, &replica, &unfinished).await).await;
    join_all((0..24).map(|_| hog())).await;
    let growth = replica.peak_memory() - before;
    // Buffers double as they grow, and the allocator keeps some of what they leave.
    assert!(growth < 3.0 * 32.0, "192 MiB were sent, and {growth} MiB were taken");
    assert_still_admits(&s).await;
}

#[tokio::test]
async fn json_may_be_64_levels_deep() {
    let s = scenario().build().await;
    let vm = s.pve().seed(Guest::vm(101));
    let replica = s.start().await;
    let kubelet = s.kubelet("w1", &vm).edit(|node| node["nest"] = "NEST".into());
    let plain = review(kubelet.manifest(), None).to_string();
    // The review, its request and the Node are the first three levels.
    let nested = |depth: usize| {
        plain.replace(r#""NEST""#, &("[".repeat(depth - 3) + &"]".repeat(depth - 3)))
    };

    let (status, answer) = answer_to(&replica, nested(64)).await;
    assert!(status == 200 && answer.contains("JSONPatch"), "{status} {answer}");
    for depth in [65, 1_000_000] {
        let (status, answer) = answer_to(&replica, nested(depth)).await;
        assert!(status == 400 && answer.contains("deeper than 64 levels"), "{status} {answer}");
    }
    assert_still_admits(&s).await;
}

#[tokio::test]
async fn an_endless_or_self_multiplying_configuration_is_refused() {
    let s = scenario().build().await;
    let level = |it: usize| format!("a{it}: &a{it} [{}]\n", format!("*a{},", it - 1).repeat(9));
    let bomb = format!("a0: &a0 [x]\n{}", (1..12).map(level).collect::<String>());

    for (file, cause) in [
        ("/dev/zero".into(), "larger than 1 MiB"),
        (s.write_file("bomb.yaml", bomb), "with aliases expanded"),
    ] {
        let mut run = s.command();
        run.args(["run", "--no-webhook", "--config"]).arg(file);
        let refusal = output(run).await;
        assert!(refusal.code == Some(2) && refusal.stderr.contains(cause), "{refusal:?}");
    }
}

#[tokio::test]
async fn an_oversized_reply_from_proxmox_is_an_outage_and_is_not_kept() {
    let s = scenario().build().await;
    let vm = s.pve().seed(Guest::vm(101));
    let replica = s.replica().args(["-v=4"]).start().await;
    s.route_webhook(replica.webhook_address()).await;
    let before = replica.memory();

    s.pve().inject(Fault::oversized(MIB + 1).endpoint(Endpoint::Config));
    let kubelet = s.kubelet("w1", &vm).external().node_ip("192.0.2.10");
    assert_eq!(kubelet.register().await.binding(), None::<Value>);
    replica.until_logged("the answer is longer than 1 MiB").await;
    s.pve().inject(Fault::oversized(32 * MIB + 1).endpoint(Endpoint::Resources));
    replica.until_logged("the answer is longer than 32 MiB").await;
    assert!(replica.peak_memory() - before < 16.0);

    s.pve().clear_faults();
    assert_complete(&kubelet.until_initialized().await, s.pve(), 101);
}
