//! The keys under `clusters`. Each region of the fixture can be read only if its keys are.

use harness::{Authority, Port};
use proxmox_simulator::{Guest, PASSWORD, TOKEN_ID, TOKEN_SECRET, USERNAME};
use serde_json::Value;

use super::json::items;
use super::surface::fixture;
use crate::common::scenario;

#[tokio::test]
async fn every_key_of_a_cluster_is_read() {
    let (scenario, closed) = (scenario().build().await, Port::reserve());
    let server = &scenario.pve().server;
    scenario.pve().seed(Guest::vm(101));
    scenario.write_file("ca.pem", server.ca_pem());
    scenario.write_file("other-ca.pem", Authority::generate().pem());
    scenario.write_file("id", TOKEN_ID);
    scenario.write_file("secret", TOKEN_SECRET);
    let mut file = fixture("clusters.yaml");
    for (name, value) in [
        ("$URL", &*server.url("pve1")),
        ("$CLOSED", &format!("https://{}", closed.address())),
        ("$CA", server.ca_pem()),
        ("$TOKEN_ID", TOKEN_ID),
        ("$TOKEN_SECRET", TOKEN_SECRET),
        ("$USER", USERNAME),
        ("$PASSWORD", PASSWORD),
    ] {
        file = file.replace(name, &Value::from(value).to_string());
    }
    scenario.configure(serde_saphyr::from_str(&file).unwrap());

    let output = scenario.cli(&["plan", "-o", "json"]).await;
    let plan: Value = serde_json::from_str(&output.stdout).expect(&output.stderr);
    let is_read = |region: &&Value| region["guests"] == 1 && region["error"].is_null();
    let (read, unread): (Vec<_>, Vec<_>) = items(&plan["regions"]).iter().partition(is_read);
    assert!(matches!(unread[..], [it] if it["region"] == "untrusted"), "{unread:?}");
    assert!(unread[0]["error"].is_string());
    assert_eq!(read.len() + 1, items(&scenario.configuration()["clusters"]).len());
    assert_eq!(output.code, Some(1), "a region could not be read");
    assert!(!output.stderr.contains("unknown key"), "{}", output.stderr);
}
