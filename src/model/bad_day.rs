//! Chosen bad days for the model's replica, with the default timings on a virtual clock.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use proxmox_simulator::{Agent, Fault, Guest, Simulator, TOKEN_ID};
use tokio::time::{Instant, sleep};

use super::api::Api;
use super::replica::Replica;
use super::site::{Pve, Site, uuid_of};
use super::truth::Truth;
use crate::domain::{Node, Taint, keys};
use crate::settings::{NetworkMode, Settings};

struct Day {
    api: Api,
    pve: Simulator,
    replica: Option<Replica>,
}

impl Day {
    /// The region `lab`, with the hosts `pve1` and on, of which the first has the only URL.
    fn new(hosts: u32) -> Self {
        let hosts: Vec<_> = (1..=hosts).map(|number| format!("pve{number}")).collect();
        let hosts: Vec<_> = hosts.iter().map(String::as_str).collect();
        let pve =
            Simulator::builder().hosts(&hosts).service_time(Duration::from_millis(10)).build();
        let truth = Truth::new(Site::default(), Settings::default());
        let day = Self { api: Api(Arc::new(Mutex::new(truth))), pve, replica: None };
        day.add_region("lab", &day.pve);
        day
    }

    fn add_region(&self, region: &str, simulator: &Simulator) {
        let pve = Pve::new(simulator.clone(), vec!["pve1".into()], true);
        self.api.0.lock().site.clusters.insert(region.into(), pve);
    }

    /// A guest, and its tainted Node `wVMID` that the webhook has missed.
    fn join(&self, guest: Guest) -> Guest {
        let guest = self.pve.seed(guest);
        let (name, system_uuid) = (format!("w{}", guest.vmid).into(), uuid_of(&guest));
        let taints = vec![Taint { key: keys::UNINITIALIZED.into(), ..Taint::default() }];
        self.api.0.lock().store(Node { name, system_uuid, taints, ..Node::default() });
        guest
    }

    fn start(&mut self) {
        self.replica = Some(Replica::start(&self.api, true));
    }

    /// Every Node posts its status, for ever.
    fn post_status_every(&self, seconds: u64) {
        let api = self.api.clone();
        tokio::spawn(async move {
            loop {
                sleep(Duration::from_secs(seconds)).await;
                let truth = &mut *api.0.lock();
                for node in truth.nodes.values().cloned().collect::<Vec<_>>() {
                    truth.store(node);
                }
            }
        });
    }

    /// Fails unless the Node of each of these VMIDs passes the test in time. A deleted one is `None`.
    async fn within(
        &self,
        seconds: u64,
        vmids: impl IntoIterator<Item = u32>,
        test: impl Fn(Option<&Node>) -> bool,
    ) {
        let (began, vmids) = (Instant::now(), Vec::from_iter(vmids));
        self.api.0.lock().site.take_note();
        loop {
            sleep(Duration::from_millis(500)).await;
            let truth = &mut *self.api.0.lock();
            truth.site.take_note();
            assert_eq!(truth.violation, None);
            let fails = |vmid: &&u32| !test(truth.nodes.get(&*format!("w{vmid}")));
            let failing: Vec<_> = vmids.iter().filter(fails).collect();
            if failing.is_empty() {
                return println!("done after {:?}", began.elapsed());
            }
            let story = || truth.story[truth.story.len().saturating_sub(10)..].join("\n");
            assert!(began.elapsed().as_secs() < seconds, "{}\nnot yet: {failing:?}", story());
        }
    }

    fn events(&self, text: &str) -> usize {
        self.api.0.lock().story.iter().filter(|line| line.contains(text)).count()
    }
}

fn is_initialized(node: Option<&Node>) -> bool {
    node.is_some_and(|it| it.provider_id.is_some() && !it.has_taint(keys::UNINITIALIZED))
}

fn on(vmid: u32, hosts: u32) -> Guest {
    Guest::vm(vmid).host(format!("pve{}", 1 + vmid % hosts))
}

#[tokio::test(start_paused = true)]
async fn agents_that_do_not_run_keep_no_node_tainted_and_one_that_does_is_heard() {
    let mut day = Day::new(3);
    day.api.0.lock().settings.features.network.mode = NetworkMode::Auto;
    (100..200).for_each(|vmid| drop(day.join(on(vmid, 3).agent(Agent::NotRunning))));
    day.post_status_every(10);
    day.start();
    day.within(20, 100..200, is_initialized).await;

    sleep(Duration::from_secs(120)).await;
    day.join(on(200, 3).agent(Agent::Running).addresses(&["192.0.2.21/24"]));
    day.within(15, [200], |node| is_initialized(node) && !node.unwrap().addresses.is_empty()).await;
}

#[tokio::test(start_paused = true)]
async fn a_heartbeat_does_not_undo_the_reads_from_a_slow_proxmox() {
    let mut day = Day::new(3);
    (100..200).for_each(|vmid| drop(day.join(on(vmid, 3))));
    day.pve.inject(Fault::delay(Duration::from_secs(2)));
    day.post_status_every(3);
    day.start();
    // Three reads for each Node, four at a time, take 150 s.
    day.within(180, 100..200, is_initialized).await;
}

#[tokio::test(start_paused = true)]
async fn hosts_that_hang_at_the_start_hold_up_no_node_on_another() {
    for (hosts, hung) in [(3, 1), (7, 3)] {
        let mut day = Day::new(hosts);
        let vmids = 100..100 + 12 * hosts;
        vmids.clone().for_each(|vmid| drop(day.join(on(vmid, hosts))));
        for number in 2..2 + hung {
            day.pve.inject(Fault::hang().target(&format!("pve{number}")));
        }
        day.start();
        let healthy = vmids.clone().filter(|vmid| !(1..=hung).contains(&(vmid % hosts)));
        day.within(35, healthy, is_initialized).await;

        sleep(Duration::from_secs(600)).await;
        day.pve.heal();
        day.within(120, vmids, is_initialized).await;
    }
}

#[tokio::test(start_paused = true)]
async fn nodes_follow_their_vms_away_from_a_host_that_hung() {
    let mut day = Day::new(3);
    day.api.0.lock().settings.deletion.grace = Duration::from_secs(5);
    (100..130).for_each(|vmid| drop(day.join(Guest::vm(vmid).host("pve2"))));
    day.join(Guest::vm(130).host("pve3"));
    day.start();
    day.within(30, 100..131, is_initialized).await;
    let set_ready = |ready| {
        let truth = &mut *day.api.0.lock();
        for node in truth.nodes.values().cloned().collect::<Vec<_>>() {
            truth.store(Node { ready, ..node });
        }
    };
    set_ready(true);
    sleep(Duration::from_secs(5)).await;

    day.pve.inject(Fault::hang().target("pve2"));
    set_ready(false);
    sleep(Duration::from_secs(5)).await;
    day.pve.host_offline("pve2");
    (100..130).for_each(|vmid| day.pve.fail_over(vmid, "pve3"));
    day.pve.destroy(130);
    let has_followed =
        |node: &Node| node.label(keys::ZONE) == Some("pve3") && &*node.name != "w130";
    day.within(25, 100..131, |node| node.is_none_or(has_followed)).await;
    assert_eq!(day.api.0.lock().nodes.len(), 30);
}

#[tokio::test(start_paused = true)]
async fn a_regions_last_guests_move_and_go() {
    let mut day = Day::new(3);
    let west = Simulator::builder().name("west").build();
    west.seed(Guest::vm(900));
    day.add_region("west", &west);
    (101..=102).for_each(|vmid| drop(day.join(Guest::vm(vmid))));
    day.start();
    day.within(30, 101..=102, is_initialized).await;

    west.restore(day.pve.destroy(101));
    day.pve.destroy(102);
    day.within(30, [101], |node| node.unwrap().label(keys::REGION) == Some("west")).await;
    day.within(90, [102], |node| node.is_none()).await;
}

#[tokio::test(start_paused = true)]
async fn a_token_that_lost_its_rights_deletes_not_even_the_node_of_a_destroyed_guest() {
    let mut day = Day::new(3);
    day.join(Guest::vm(101));
    day.start();
    day.within(30, [101], is_initialized).await;

    day.pve.set_rights(TOKEN_ID, &[]);
    day.pve.destroy(101);
    for _ in 0..2 {
        sleep(Duration::from_secs(600)).await;
        day.within(0, [101], is_initialized).await;
        day.start();
    }
}

#[tokio::test(start_paused = true)]
async fn a_lock_that_stays_holds_back_deletions_for_one_hour_in_all() {
    let mut day = Day::new(3);
    (101..=102).for_each(|vmid| drop(day.join(Guest::vm(vmid))));
    day.pve.begin_restore(Guest::vm(500));
    day.start();
    day.within(30, 101..=102, is_initialized).await;

    sleep(Duration::from_secs(3300)).await;
    day.pve.destroy(101);
    sleep(Duration::from_secs(240)).await;
    day.within(0, [101], is_initialized).await;
    day.within(150, [101], |node| node.is_none()).await;

    // Another restore has an hour of its own.
    day.pve.begin_restore(Guest::vm(501));
    day.pve.destroy(102);
    sleep(Duration::from_secs(3500)).await;
    day.within(0, [102], is_initialized).await;
}

#[tokio::test(start_paused = true)]
async fn a_fault_whose_text_keeps_changing_is_one_event_for_each_node() {
    let mut day = Day::new(3);
    day.join(Guest::vm(101));
    day.start();
    for second in 0..300 {
        day.pve.inject(Fault::reply(502, &format!("request {second} failed"), ""));
        sleep(Duration::from_secs(1)).await;
    }
    assert_eq!(day.events("LookupFailed"), 1);
}

#[tokio::test(start_paused = true)]
async fn a_label_that_somebody_keeps_undoing_costs_few_writes() {
    let mut day = Day::new(3);
    day.join(Guest::vm(101));
    day.start();
    day.within(30, [101], is_initialized).await;
    for _ in 0..1200 {
        sleep(Duration::from_millis(10)).await;
        let truth = &mut *day.api.0.lock();
        let mut node = truth.nodes["w101"].clone();
        if node.labels.remove(keys::ZONE).is_some() {
            truth.store(node);
        }
    }
    assert!(day.events("Labelled") <= 10, "{} writes", day.events("Labelled"));
    assert_eq!(day.events("WriteFailed"), 1);
    day.within(30, [101], |node| node.unwrap().label(keys::ZONE).is_some()).await;
}
