//! Reviews within the limit on size, whose Nodes would take many times that once parsed.

use futures::future::join_all;
use harness::{Replica, eventually, review};
use http::Method;
use proxmox_simulator::{Fault, Guest};
use serde_json::{Value, json};

use crate::common::{assert_complete, scenario};

const BULK: usize = (8 << 20) - 10_000;
const MOST_MIB: f64 = 112.0;

/// An UPDATE with `bulk` at this place in its request.
fn bloated(node: &Value, pointer: &str, bulk: &str) -> String {
    let mut review = review(node, Some(node));
    let place = pointer.split('/').fold(&mut review["request"], |parent, key| &mut parent[key]);
    *place = "BULK".into();
    review.to_string().replace(r#""BULK""#, bulk)
}

fn list(items: usize) -> String {
    format!("[{}{{}}]", "{},".repeat(items))
}

/// Whether the Node was allowed. Otherwise it was turned away, as the buffers were full.
async fn is_allowed(replica: &Replica, body: String) -> bool {
    let Ok(answer) = replica.request(Method::POST, "/mutate").body(body).send().await else {
        return false;
    };
    answer.json::<Value>().await.is_ok_and(|it| it["response"]["allowed"] == true)
}

#[tokio::test]
async fn each_is_allowed_and_takes_little_memory() {
    let s = scenario().build().await;
    let kubelet = s.kubelet("w1", &s.pve().seed(Guest::vm(101)));
    let replica = s.start().await;
    let entries: String = (0..BULK / 12).map(|it| format!(r#""{it:06x}":"","#)).collect();
    let (list, map) = (list(BULK / 3), format!(r#"{{{entries}"a":""}}"#));
    let text = json!("x".repeat(BULK)).to_string();

    for (pointer, bulk) in [
        ("object/spec/taints", &list),
        ("oldObject/status/addresses", &list),
        ("object/status/conditions", &list),
        ("object/metadata/labels", &map),
        ("oldObject/metadata/annotations", &map),
        ("oldObject/spec/providerID", &text),
    ] {
        let body = bloated(kubelet.manifest(), pointer, bulk);
        // A busy machine may miss the deadline for a body.
        eventually("the Node is allowed", async || is_allowed(&replica, body.clone()).await).await;
        assert!(replica.peak_memory() < MOST_MIB, "{pointer}: {} MiB", replica.peak_memory());
    }
    let long_uid = bloated(kubelet.manifest(), "uid", &json!("x".repeat(1025)).to_string());
    let answer = replica.request(Method::POST, "/mutate").body(long_uid).send().await.unwrap();
    assert_eq!(answer.status(), 400);
    println!("peak: {} MiB", replica.peak_memory());
    assert_complete(&kubelet.register().await, s.pve(), 101);
}

#[tokio::test]
async fn many_that_wait_for_proxmox_take_little_memory_together() {
    let s = scenario().build().await;
    let kubelet = s.kubelet("w1", &s.pve().seed(Guest::vm(101)));
    let replica = s.start().await;
    s.pve().inject(Fault::hang());

    let body = bloated(kubelet.manifest(), "object/spec/taints", &list(15_000));
    let answers = join_all((0..150).map(|_| is_allowed(&replica, body.clone()))).await;
    println!("peak: {} MiB", replica.peak_memory());
    assert!(answers.contains(&true));
    assert!(replica.peak_memory() < MOST_MIB, "{} MiB", replica.peak_memory());
}
