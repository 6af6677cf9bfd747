//! `run`: starts every part, and stops them in order.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use kube::Client;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::SetOnce;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};
use tokio_rustls::TlsAcceptor;

use super::args::Run;
use super::{Failure, lead, wiring};
use crate::admission::{self, Webhook};
use crate::config;
use crate::evaluate::Evaluator;
use crate::kubernetes;
use crate::server::{Shutdown, reserve_files, serve};
use crate::telemetry::{Metrics, Probes, init_logs};
use crate::tls::{self, Certificates, SelfManaged};

const POD_NAMESPACE: &str = "/var/run/secrets/kubernetes.io/serviceaccount/namespace";
/// Beyond a review's own deadline, for its body to arrive and its answer to leave.
const DRAIN_MARGIN: Duration = Duration::from_secs(7);

/// The parts that run for ever. If one ends, the process does, and Kubernetes starts a whole one.
#[derive(Default)]
struct Tasks(JoinSet<&'static str>);

impl Tasks {
    fn spawn(&mut self, name: &'static str, task: impl Future<Output = ()> + Send + 'static) {
        self.0.spawn(async move {
            task.await;
            name
        });
    }
}

pub async fn run(arguments: Run) -> Result<(), Failure> {
    let config = config::load(&arguments.config)?;
    init_logs(arguments.log_format, arguments.verbosity);
    config.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    reserve_files();
    let mut terminate = signal(SignalKind::terminate()).context("cannot listen for SIGTERM")?;
    let mut interrupt = signal(SignalKind::interrupt()).context("cannot listen for SIGINT")?;

    let (client, server) =
        kubernetes::connect(arguments.kubeconfig.as_deref()).await.map_err(Failure::usage)?;
    let namespace = arguments.namespace.clone().unwrap_or_else(default_namespace);
    let metrics = Metrics::default();
    let (evaluator, leases) = wiring::evaluator(&config, &arguments.controllers, &client, &metrics)
        .map_err(Failure::usage)?;
    let longest_review = evaluator.rules.settings.admission.deadline;
    tracing::info!(
        version = env!("CARGO_PKG_VERSION"),
        server,
        dry_run = arguments.dry_run,
        "starting"
    );

    let (mut tasks, shutdown) = (Tasks::default(), Shutdown::default());
    let certificates = (!arguments.no_webhook).then(Certificates::default);
    let probes = Probes {
        metrics: metrics.clone(),
        nodes: evaluator.nodes.clone(),
        inventory: evaluator.inventory.clone(),
        certificates: certificates.clone(),
        leaving: shutdown.announced.clone(),
        started: Instant::now(),
        has_scanned: false.into(),
    };
    let admin = arguments
        .admin_listen
        .bind()
        .context("cannot listen on --admin-listen; choose another address")?;
    tasks.spawn("the admin server", serve(admin, None, probes.router(), Shutdown::default()));
    follow_the_world(&mut tasks, &evaluator, &client);
    tasks.spawn(
        "the look-out",
        lead::warn_of_incumbent(leases, evaluator.rules.clone(), metrics.clone()),
    );

    // These two end by themselves, but only in a shutdown.
    let mut finishing = Tasks::default();
    if let Some(certificates) = certificates {
        let listener =
            arguments.listen.bind().context("cannot listen on --listen; choose another address")?;
        let acceptor =
            TlsAcceptor::from(certificates.server_config().context("cannot set up TLS")?);
        keep_certificate(&mut tasks, &arguments, &client, &namespace, certificates);
        let own_user = Arc::new(SetOnce::new());
        tokio::spawn(learn_own_user(client.clone(), own_user.clone()));
        let (evaluator, metrics) = (evaluator.clone(), metrics.clone());
        let router =
            admission::router(Webhook { evaluator, metrics, own_user, dry_run: arguments.dry_run });
        finishing.spawn("the webhook", serve(listener, Some(acceptor), router, shutdown.clone()));
    }
    let lease = (!arguments.dry_run).then_some((namespace, arguments.lease_name));
    finishing.spawn(
        "the controller",
        lead::lead(client, lease, evaluator, metrics, shutdown.announced.clone()),
    );

    let ended = tokio::select! {
        _ = terminate.recv() => None,
        _ = interrupt.recv() => None,
        ended = tasks.0.join_next() => ended,
        ended = finishing.0.join_next() => ended,
    };
    if let Some(ended) = ended {
        let what = ended.map_or_else(|panic| panic.to_string(), |name| format!("{name} has ended"));
        return Err(anyhow!("{what}; this is a bug, please report it").into());
    }
    tracing::info!("shutting down");
    shutdown.announced.cancel();
    sleep(arguments.shutdown_delay).await;
    shutdown.begun.cancel();
    if timeout(longest_review + DRAIN_MARGIN, finishing.0.join_all()).await.is_err() {
        tracing::warn!("leaving with requests still in flight");
    }
    Ok(())
}

fn default_namespace() -> String {
    std::fs::read_to_string(POD_NAMESPACE)
        .map_or_else(|_| "kube-system".into(), |it| it.trim().into())
}

fn follow_the_world(tasks: &mut Tasks, evaluator: &Evaluator, client: &Client) {
    let Evaluator { inventory, nodes, rules, .. } = evaluator.clone();
    let client = client.clone();
    tasks.spawn("the inventory", async move { inventory.run().await });
    tasks.spawn("the Node watch", async move {
        nodes.watch(client, &rules.settings, |fault| tracing::warn!("{fault}")).await;
    });
}

fn keep_certificate(
    tasks: &mut Tasks,
    arguments: &Run,
    client: &Client,
    namespace: &str,
    into: Certificates,
) {
    if let Some((cert, key)) =
        arguments.tls_cert_file.clone().zip(arguments.tls_private_key_file.clone())
    {
        tasks.spawn("the certificate's reload", tls::follow_files(cert, key, into));
    } else if let Some((secret, webhook_config)) =
        arguments.tls_secret.clone().zip(arguments.webhook_config.clone())
    {
        let options = SelfManaged {
            namespace: namespace.to_owned(),
            secret,
            dns_names: arguments.tls_dns_name.clone(),
            webhook_config,
            leaf_lifetime: arguments.tls_leaf_lifetime.unwrap_or(tls::DEFAULT_LEAF_LIFETIME),
        };
        tasks.spawn("the certificate's renewal", tls::self_manage(client.clone(), options, into));
    }
}

async fn learn_own_user(client: Client, into: Arc<SetOnce<String>>) {
    for attempt in 0u64.. {
        match kubernetes::own_user_name(&client).await {
            // Nobody else sets it.
            Ok(name) => return drop(into.set(name)),
            Err(error) if attempt == 0 => {
                tracing::warn!("the webhook waits to learn our user name: {error}")
            }
            Err(_) => {}
        }
        sleep(Duration::from_millis(500)).await;
    }
}
