use proxmox_simulator::{Agent, Endpoint, Failure, Fault};
use serde_json::json;
use tokio::task::JoinSet;

use super::*;

/// Starts requests and lets them all arrive.
async fn burst(pve: &Simulator, path: &'static str, count: usize) -> JoinSet<Reply> {
    let mut requests = JoinSet::new();
    for pve in std::iter::repeat_n(pve.clone(), count) {
        requests.spawn(async move { get(&pve, path).await });
    }
    tokio::task::yield_now().await;
    requests
}

fn busy_lab() -> Simulator {
    with_worker(Simulator::builder().service_time(Duration::from_millis(10)))
}

#[tokio::test(start_paused = true)]
async fn three_workers_serve_a_burst() {
    let pve = busy_lab();
    assert_eq!(timed(burst(&pve, CONFIG, 30).await.join_all()).await.1, 100);
    let traffic = pve.traffic();
    assert_eq!((traffic.count(Endpoint::Config), traffic.in_flight), (30, 0));
    assert_eq!(
        (traffic.peak_in_flight, traffic.peak_for("pve2"), traffic.peak_for("pve1")),
        (30, 30, 0)
    );
}

#[tokio::test(start_paused = true)]
async fn waiting_for_a_dead_host_occupies_no_worker() {
    let pve = busy_lab();
    pve.host_offline("pve2");
    let _waiting = burst(&pve, CONFIG, 6).await;
    pass(1).await;
    assert_eq!(timed(get(&pve, LISTING)).await.1, 10);
    assert_eq!(pve.traffic().in_flight, 6);
}

#[tokio::test(start_paused = true)]
async fn three_silent_agents_hold_up_status_but_not_config() {
    let pve = lab();
    pve.edit(101, |guest| guest.agent = Agent::NotRunning);
    let _pings = burst(&pve, AGENT, 3).await;
    assert_eq!(timed(get(&pve, CONFIG)).await.1, 0);
    assert_eq!(timed(get(&pve, STATUS)).await.1, 3000);
}

#[tokio::test(start_paused = true)]
async fn a_hung_request_is_in_flight_until_its_client_gives_up() {
    let pve = lab();
    pve.inject(Fault::hang().target("pve2"));
    let mut hung = burst(&pve, CONFIG, 2).await;
    pass(3600).await;
    pve.reset_traffic();
    get(&pve, LISTING).await;
    hung.shutdown().await;
    let traffic = pve.traffic();
    assert_eq!((traffic.total, traffic.peak_in_flight, traffic.in_flight), (1, 3, 0));
    let log: Vec<_> = pve.requests().iter().map(|one| (one.endpoint, one.status)).collect();
    assert_eq!(log, [(Endpoint::Resources, Some(200))]);
}

#[tokio::test(start_paused = true)]
async fn faults_hit_only_what_they_are_aimed_at() {
    let pve = lab();
    let junk = pve.inject(Fault::junk().via("pve1").path("/version"));
    pve.inject(Fault::empty_list().endpoint(Endpoint::Resources).times(1));
    assert!(serde_json::from_slice::<Value>(&get(&pve, "/version").await.body).is_err());
    assert_eq!(get_via(&pve, "pve2", "/version").await.data()["release"], "8.4");
    assert_eq!(data(&pve, LISTING).await, json!([]));
    assert_eq!(row(&pve, 101).await["vmid"], 101);
    pve.remove_fault(junk);
    assert_eq!(data(&pve, "/version").await["version"], "8.4.1");

    pve.inject(Fault::delay(Duration::from_secs(2)));
    assert_eq!(timed(data(&pve, CONFIG)).await.1, 2000);
    pve.inject(Fault::status(401));
    assert_eq!(timed(get(&pve, CONFIG)).await.1, 3000);
    pve.inject(Fault::oversized(1 << 20));
    assert_eq!(get(&pve, CONFIG).await.body.len(), 1 << 20);
    pve.inject(Fault::close());
    assert_eq!(pve.handle("pve1", Request::get("/version")).await, Err(Failure::Closed));
}

#[tokio::test(start_paused = true)]
async fn a_large_listing_is_rendered_once_until_something_changes() {
    let pve = Simulator::builder().build();
    for vmid in 100..5100 {
        pve.seed(Guest::vm(vmid));
    }
    let first = get(&pve, LISTING).await;
    assert_eq!(first.data().as_array().unwrap().len(), 5000);
    assert_eq!(get(&pve, LISTING).await.body.as_ptr(), first.body.as_ptr());
    pve.destroy(100);
    assert!(get(&pve, LISTING).await.body.len() < first.body.len());
}
