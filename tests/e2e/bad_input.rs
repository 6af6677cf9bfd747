//! Bad configurations, flags and requests are refused with their cause.

use harness::{Output, command, output, scratch, write_file};
use http::Method;
use proxmox_simulator::Guest;
use serde_json::{Value, json};

use crate::common::{BINARY, assert_complete, scenario};

const SECRET: &str = "hunter2-0f9e8d7c";

async fn run(config: &str, flags: &[&str]) -> Output {
    let folder = scratch();
    write_file(folder.path(), "config.yaml", config);
    let mut run = command(BINARY);
    run.current_dir(folder.path()).arg("run").args(flags);
    output(run).await
}

#[track_caller]
fn assert_refused(output: &Output, causes: &[&str]) {
    assert_eq!(output.code, Some(2), "{output:?}");
    for cause in causes {
        assert!(output.stderr.contains(cause), "{cause:?} is missing from:\n{}", output.stderr);
    }
    assert!(!output.text().contains(SECRET), "the secret is in:\n{}", output.text());
}

#[tokio::test]
async fn a_bad_configuration_exits_2_and_names_every_fault() {
    let config = format!(
        "clusters:
  - region: not a label
    url: http://root:{SECRET}@127.0.0.1:1
    token_id: kubernetes@pve!nodes
    token_secret: {SECRET}
  - region: west
    url: https://127.0.0.1:1
    ca_file: missing.pem
    username: root@pam
    password: {SECRET}
admission: {{deadline: {SECRET}}}
deletion: {{enable: true, max_per_minute: 0}}
"
    );
    let causes = [
        "clusters[0].region",
        "clusters[0].url",
        "clusters[1].ca_file",
        "admission.deadline",
        "deletion.enable",
        "`enabled`",
        "deletion.max_per_minute",
    ];
    assert_refused(&run(&config, &["--config=config.yaml", "--no-webhook"]).await, &causes);
}

#[tokio::test]
async fn broken_yaml_is_named_by_line_and_not_quoted() {
    let config = format!("clusters:\n  - region: lab\n    token_secret: {SECRET}: [\n");
    let output = run(&config, &["--cloud-config=config.yaml", "--no-webhook", "-v=9"]).await;
    assert_refused(&output, &["config.yaml", "line 3"]);
}

#[tokio::test]
async fn bad_usage_exits_2() {
    let cluster = json!({
        "region": "lab", "url": "https://127.0.0.1:1", "insecure": true,
        "token_id": "kubernetes@pve!nodes", "token_secret": SECRET,
    });
    let config = json!({"clusters": [cluster]}).to_string();
    let cases: [(&[&str], _); 4] = [
        (&["--config=missing.yaml", "--no-webhook"], "missing.yaml"),
        (&["--config=config.yaml"], "--no-webhook"),
        (&["--config=config.yaml", "--tls-cert-file=tls.crt"], "--tls-private-key-file"),
        (&["--config=config.yaml", "--no-webhook", "--controllers=route"], "cloud-node-lifecycle"),
    ];
    for (flags, cause) in cases {
        assert_refused(&run(&config, flags).await, &[cause]);
    }
}

#[tokio::test]
async fn a_malformed_request_gets_a_4xx_with_its_cause_and_the_server_goes_on() {
    let s = scenario().build().await;
    let vm = s.pve().seed(Guest::vm(101));
    let replica = s.start().await;

    let no_request = r#"{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}"#;
    let no_uid = r#"{"kind": "AdmissionReview", "request": {"operation": "CREATE"}}"#;
    let no_node = review("Node", json!({"metadata": {"labels": 7}})).to_string();
    for (method, path, body, status, cause) in [
        (Method::POST, "/mutate", "", 400, "AdmissionReview"),
        (Method::POST, "/mutate", "<html>", 400, "line 1"),
        (Method::POST, "/mutate", r#"{"request": {"#, 400, "EOF"),
        (Method::POST, "/mutate", no_request, 400, "request"),
        (Method::POST, "/mutate", no_uid, 400, "uid"),
        (Method::POST, "/mutate", &no_node, 400, "expected a map"),
        (Method::GET, "/mutate", "", 405, "POST"),
        (Method::POST, "/validate", "{}", 404, "/mutate"),
    ] {
        let request = replica.request(method, path).header("content-type", "application/json");
        let response = request.body(body.to_owned()).send().await.unwrap();
        let (got, text) = (response.status().as_u16(), response.text().await.unwrap());
        assert!(got == status && text.contains(cause), "{path} {body:?} got {got} {text:?}");
    }
    assert_complete(&s.kubelet("w1", &vm).register().await, s.pve(), 101);
}

#[tokio::test]
async fn a_review_of_another_kind_is_allowed_unchanged() {
    let s = scenario().build().await;
    let replica = s.replica().start().await;
    let response = replica.review(&review("Pod", json!({"metadata": {"name": "p"}}))).await;
    assert_eq!(response, json!({"uid": "u1", "allowed": true}));
}

fn review(kind: &str, object: Value) -> Value {
    json!({
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "request": {
            "uid": "u1",
            "kind": {"group": "", "version": "v1", "kind": kind},
            "operation": "CREATE",
            "userInfo": {"username": "admin"},
            "object": object,
        },
    })
}
