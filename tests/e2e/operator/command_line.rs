//! Help, completions, colour, and the messages for what cannot be reached.

use std::time::{Duration, Instant};

use harness::{Link, Output, Port, Proxy, Scenario, command, output, output_with_input};
use proxmox_simulator::{Fault, Guest, Simulator};
use serde_json::json;

use super::support::*;
use crate::common::BINARY;

async fn bare(args: &[&str]) -> Output {
    let mut command = command(BINARY);
    command.args(args);
    output(command).await
}

/// Runs `script`, in which `$PLAN` is the command for this scenario.
async fn shell(scenario: &Scenario, script: &str) -> Output {
    let mut bash = command("bash");
    bash.args(["-o", "pipefail", "-c", script]).env("TERM", "xterm");
    bash.env("PLAN", format!("{BINARY} plan --config {}", scenario.config_file().display()));
    bash.env("KUBECONFIG", scenario.api_server().kubeconfig());
    output(bash).await
}

/// The promise is 10 s. Twice that tells a hang from a busy machine.
async fn promptly(run: impl Future<Output = Output>) -> Output {
    let started = Instant::now();
    let output = run.await;
    assert!(started.elapsed() < Duration::from_secs(20), "{}", output.text());
    output
}

#[tokio::test]
async fn version_help_and_completions_need_no_cluster() {
    let version = format!("proxmox-node-webhook {}\n", env!("CARGO_PKG_VERSION"));
    assert_eq!(bare(&["--version"]).await.success(), version);
    for name in ["run", "plan", "explain", "doctor", "completions"] {
        let example = format!("proxmox-node-webhook {name}");
        let help = bare(&[name, "--help"]).await.success();
        assert_has(help.split_once("Examples:").expect(&help).1, &[&example]);
    }
    for shell in ["zsh", "fish"] {
        assert_has(&bare(&["completions", shell]).await.success(), &["doctor", "kubeconfig"]);
    }
    let script = bare(&["completions", "bash"]).await.success()
        + r#"
        read -ra spec <<< "$(complete -p proxmox-node-webhook | sed 's/.*-F //')"
        COMP_WORDS=(proxmox-node-webhook plan --kube); COMP_CWORD=2
        "${spec[0]}" proxmox-node-webhook --kube plan; echo "${COMPREPLY[@]}""#;
    assert_eq!(output_with_input(command("bash"), &script).await.success(), "--kubeconfig\n");
    assert_eq!(bare(&["plan", "-o", "yaml"]).await.code, Some(2));
    assert_refused(&bare(&["plan", "--config", "absent.yaml"]).await, 2, &["absent.yaml"]);
}

#[tokio::test]
async fn colour_is_for_terminals_and_a_closed_pipe_is_no_error() {
    let scenario = scenario().build().await;
    let guest = scenario.pve().seed(Guest::vm(101));
    scenario.kubelet("worker", &guest).register().await;
    let is_coloured =
        async |script| shell(&scenario, script).await.success().contains("\u{1b}[32m");
    assert!(is_coloured(r#"script -qec "$PLAN" /dev/null"#).await);
    assert!(!is_coloured(r#"NO_COLOR=1 script -qec "$PLAN" /dev/null"#).await);
    assert!(!is_coloured("$PLAN").await);
    let cut_short = shell(&scenario, "$PLAN | true").await;
    assert_eq!((cut_short.code, cut_short.stderr.as_str()), (Some(0), ""));
}

#[tokio::test]
async fn a_long_scan_shows_progress_on_a_terminal_only() {
    let slow = |_| Simulator::builder().service_time(Duration::from_millis(100));
    let scenario = scenario().proxmox(slow).build().await;
    for vmid in 100..190 {
        scenario.pve().seed(Guest::vm(vmid));
    }
    let on_terminal = shell(&scenario, r#"script -qec "$PLAN" /dev/null"#).await.success();
    assert_has(&on_terminal, &["Reading guests [", "/90"]);
    let piped = shell(&scenario, "$PLAN").await;
    assert_eq!(piped.stderr, "");
    assert!(!piped.success().contains("Reading guests"));
}

#[tokio::test]
async fn an_unknown_node_gets_one_message_without_waiting_for_proxmox() {
    let scenario = scenario().build().await;
    let kubelet = scenario.kubelet("worker", &scenario.pve().seed(Guest::vm(101)));
    kubelet.register().await;
    scenario.pve().inject(Fault::hang());
    let slip = kubelet.name().replace("worker", "wroker");
    let output = promptly(scenario.cli(&["explain", &slip])).await;
    assert_refused(&output, 1, &["there is no Node", &format!("did you mean {}?", kubelet.name())]);
}

#[tokio::test]
async fn an_unreachable_proxmox_gets_one_message() {
    let scenario = scenario().build().await;
    let kubelet = scenario.kubelet("worker", &scenario.pve().seed(Guest::vm(101)));
    kubelet.register().await;
    let region = format!("cannot read region {}", scenario.pve().region);
    for (fault, cause) in [(Fault::refuse(), "refused"), (Fault::hang(), "answer")] {
        scenario.pve().clear_faults();
        scenario.pve().inject(fault);
        let explain = ["explain", kubelet.name()];
        let (plan, explain) =
            tokio::join!(promptly(scenario.cli(&["plan"])), promptly(scenario.cli(&explain)));
        assert_refused(&plan, 1, &[&region, cause, "doctor"]);
        assert_refused(&explain, 1, &[&region, cause, "doctor"]);
    }
    scenario.configure_cluster(0, json!({"fallback_urls": scenario.pve().server.urls()}));
    assert_refused(&promptly(scenario.cli(&["plan"])).await, 1, &[&region, "no URL answered"]);
}

#[tokio::test]
async fn an_unreachable_api_server_gets_one_message() {
    let scenario = scenario().build().await;
    scenario.pve().seed(Guest::vm(101));
    let (closed, silent) =
        (Port::reserve(), Proxy::start(vec![scenario.api_server().address()]).await);
    silent.set(Link::Silent);
    for address in [closed.address(), silent.address()] {
        let kubeconfig = scenario.api_server().kubeconfig_for(address, "token");
        let kubeconfig = scenario.write_file("kubeconfig", kubeconfig);
        let run = |args: &[&str]| {
            let mut command = scenario.command();
            command.args(args).args(["--config", "config.yaml"]).env("KUBECONFIG", &kubeconfig);
            promptly(output(command))
        };
        let (plan, doctor) = tokio::join!(run(&["plan"]), run(&["doctor", "-o", "json"]));
        let cause = format!("cannot reach Kubernetes at https://{address}");
        assert_refused(&plan, 1, &[&cause]);
        let diagnosis = Diagnosis::from(&doctor);
        diagnosis.assert("fail", "api-server", &cause, "--kubeconfig");
        assert!(diagnosis.with("ok").contains(&"credentials"), "Proxmox is checked all the same");
    }
}
