//! A certificate that is due for renewal as it is issued would have the Secret rewritten without end.

use harness::{command, output, tool};

use crate::common::{BINARY, chart};

#[tokio::test]
async fn the_flag_refuses_less_than_three_seconds() {
    for (lifetime, is_refused) in [("0s", true), ("2999ms", true), ("3s", false)] {
        let mut run = command(BINARY);
        run.args(["run", "--config=/dev/null", "--tls-secret=a", "--tls-dns-name=a"]);
        run.args(["--webhook-config=a", "--tls-leaf-lifetime", lifetime]);
        let said = output(run).await;
        assert_eq!(said.stderr.contains("write 3s or more"), is_refused, "{said:?}");
    }
}

#[tokio::test]
async fn the_chart_refuses_zero() {
    for (lifetime, is_refused) in [("0s", true), ("0h0m", true), ("0h10m", false)] {
        let mut helm = command(tool("helm"));
        helm.args(["template", &chart(), "--set=existingConfigSecret=any"]);
        helm.arg(format!("--set=tls.lifetime={lifetime}"));
        let said = output(helm).await;
        assert_eq!(said.code != Some(0), is_refused, "{}", said.stderr);
        assert_eq!(said.stderr.contains("tls.lifetime must not be zero"), is_refused);
    }
}
