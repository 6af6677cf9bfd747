//! Text from Proxmox, a guest agent or a Node stays text.

use base64::prelude::{BASE64_STANDARD, Engine};
use harness::{Replica, Scenario, eventually, keys, review};
use proxmox_simulator::{Agent, Endpoint, Fault, Guest, PASSWORD, USERNAME};
use serde_json::{Value, json};

use crate::common::{assert_complete, scenario};

/// Tries to end a JSON string and a line, colour the terminal, set its title and reverse the text.
const HOSTILE: &str = "evil\"}\r\nFORGED \u{1b}[31m\u{1b}]0;x\u{7}\u{9b}2J\u{202e}\u{2028}/../~0";

#[track_caller]
fn assert_inert(text: &str) {
    let is_active = |it: char| (it.is_control() && it != '\n') || "\u{202e}\u{2028}".contains(it);
    for line in text.split('\n') {
        assert!(!line.contains(is_active) && !line.trim_start().starts_with("FORGED"), "{line:?}");
    }
}

/// Lets [`HOSTILE`] in by every door, and returns the replica that has logged it.
async fn feed_hostile_text(s: &Scenario, format: &str) -> Replica {
    s.configure(json!({
        "labels": {"tags": ["*"], "pool": true},
        "features": {"network": {"mode": "auto"}},
    }));
    let vm = Guest::vm(101).name(HOSTILE).sku(HOSTILE).pool(HOSTILE).tags(&[HOSTILE, "fine"]);
    let vm = vm.agent(Agent::Running).addresses(&["192.0.2.21/24"]);
    let vm = s.pve().seed(vm.inner_interface(
        HOSTILE,
        HOSTILE,
        &[&format!("{}/24", HOSTILE.replace('/', ""))],
    ));
    let locked = s.pve().seed(Guest::vm(102).locked(HOSTILE));
    s.pve().set_ha_group(HOSTILE, "pve1", &[101]);
    let replica = s.replica().args(["-v=5", "--log-format", format]).start().await;
    s.route_webhook(replica.webhook_address()).await;

    let kubelet = s.kubelet("w1", &vm).external();
    assert_complete(&kubelet.register().await, s.pve(), 101);
    let node = kubelet.until_initialized().await;
    assert_eq!(node.addresses("InternalIP"), ["192.0.2.21"]);
    assert_eq!(node.label("tag.proxmox-node-webhook/fine"), Some("true"));
    assert_inert(&kubelet.until_event("LabelInvalid").await.note);

    let liar = s.kubelet("liar", &locked).external().node_ip("192.0.2.10").version(HOSTILE);
    let liar = liar.annotation(keys::PROVIDED_NODE_IP, HOSTILE).annotation(keys::OWNED, HOSTILE);
    let liar = liar.provider_id(&format!("proxmox://{HOSTILE}/102"));
    liar.register().await;
    // Only a client that goes past the API server can send such a name.
    let nameless =
        s.kubelet("nameless", &locked).edit(|node| node["metadata"]["name"] = HOSTILE.into());
    replica.review(&review(nameless.manifest(), None)).await;

    let error = json!({"message": format!("outage {HOSTILE}")}).to_string();
    s.pve().inject(Fault::reply(500, "Error", error).endpoint(Endpoint::Resources));
    replica.until_logged("outage evil").await;
    s.pve().clear_faults();
    for kubelet in [&kubelet, &liar] {
        kubelet.events().await.iter().for_each(|event| assert_inert(&event.note));
    }
    assert_inert(&replica.metrics().await.text);
    replica
}

#[tokio::test]
async fn hostile_text_adds_no_line_to_a_text_log_and_moves_no_terminal() {
    let s = scenario().build().await;
    let log = feed_hostile_text(&s, "text").await.log();
    assert!(log.contains("FORGED"), "{log}");
    assert_inert(&log);
}

#[tokio::test]
async fn hostile_text_leaves_each_line_of_a_json_log_one_record() {
    let s = scenario().build().await;
    let replica = feed_hostile_text(&s, "json").await;
    replica.terminate().await;
    assert_inert(&replica.log());
    for line in replica.log().lines() {
        let record: Value = serde_json::from_str(line).unwrap_or_else(|_| panic!("{line:?}"));
        assert_inert(record["message"].as_str().unwrap());
    }
}

#[tokio::test]
async fn a_hosts_name_stays_one_segment_of_the_url() {
    let s = scenario().build().await;
    let hosts = ["../access/users", "pve1/../../version?x=", "pve1#", "%2e%2e", "..\\version"];
    let list = |vmid: u32, host: &str| {
        let row = json!({"type": "qemu", "vmid": vmid, "node": host, "status": "running"});
        let listing = json!({"data": [row]}).to_string();
        s.pve().inject(Fault::reply(200, "OK", listing).endpoint(Endpoint::Resources));
    };
    // No escaping can keep this one from becoming "..".
    list(199, ".\t.");
    let replica = s.replica().start().await;
    replica.until_logged("not what Proxmox sends").await;
    assert!(s.pve().requests().iter().all(|it| !it.path_and_query.contains("/199/")));

    for (vmid, host) in (200..).zip(hosts) {
        list(vmid, host);
        let tail = format!("/qemu/{vmid}/config?current=1");
        let request = eventually(&format!("the guest on {host:?} is read"), async || {
            s.pve()
                .requests()
                .into_iter()
                .find(|it| it.path_and_query.contains(&format!("/{vmid}/")))
        })
        .await;
        let path = request.path_and_query;
        let segment = path.strip_prefix("/api2/json/nodes/").and_then(|it| it.strip_suffix(&tail));
        assert!(
            segment.is_some_and(|it| !it.contains(['/', '\\', '?', '#'])),
            "{host:?} led to {path}"
        );
    }
}

#[tokio::test]
async fn tags_and_a_forged_record_of_ownership_steer_no_patch() {
    let s = scenario().config(json!({"labels": {"tags": ["*"]}})).build().await;
    let vm = s.pve().seed(Guest::vm(101).tags(&["a/b", "../../spec", "~1", "fine"]));
    let replica = s.start().await;
    let honest = s.kubelet("w1", &vm);
    let born = honest.register().await;
    let owned = born.annotation(keys::OWNED).unwrap();
    let forged =
        owned.replace(keys::ZONE, "../../spec/taints").replace(keys::REGION, "kubernetes.io/os");
    assert_ne!(forged, owned);

    let kubelet = honest.annotation(keys::OWNED, &forged);
    let answer = replica.review(&review(kubelet.manifest(), None)).await;
    let patch = BASE64_STANDARD.decode(answer["patch"].as_str().unwrap()).unwrap();
    let patch: json_patch::Patch = serde_json::from_slice(&patch).unwrap();
    for operation in &patch.0 {
        let path: Vec<_> = operation.path().tokens().map(|it| it.decoded().into_owned()).collect();
        let is_ours = match path.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["metadata", "labels", key] => born.label(key).is_some() && key != "kubernetes.io/os",
            ["metadata", "annotations", key] => born.annotation(key).is_some(),
            ["spec", "providerID"] => true,
            _ => false,
        };
        assert!(is_ours, "{operation}");
    }
    let tags = born.labels().into_keys().filter(|key| key.starts_with("tag."));
    assert_eq!(tags.collect::<Vec<_>>(), ["tag.proxmox-node-webhook/fine"]);
}

#[tokio::test]
async fn credentials_follow_no_redirect() {
    let password =
        json!({"token_id": null, "token_secret": null, "username": USERNAME, "password": PASSWORD});
    for credentials in [json!({}), password] {
        let s = scenario().build().await;
        let bait = s.pve().server.url("pve2");
        s.configure_cluster(0, credentials);
        // The other host has a certificate that the product trusts, so nothing else would stop it.
        s.pve().inject(Fault::redirect(&format!("{bait}/version")).via("pve1"));
        let replica = s.replica().start().await;

        replica.until_logged("redirects are not followed").await;
        assert!(s.pve().requests().iter().all(|request| request.via == "pve1"));
    }
}
