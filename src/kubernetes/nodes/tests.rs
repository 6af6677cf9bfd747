//! The watch against an API server that goes silent or back in time, by a virtual clock.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use http::{StatusCode, Uri};
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::sleep;

use super::NodeStore;
use crate::metrics::Metrics;
use crate::settings::Settings;

#[derive(Clone, Copy, Default, PartialEq)]
enum Fault {
    #[default]
    None,
    Down,
    NoWatches,
    /// These three strike once.
    LostList,
    HalfList,
    SilentWatch,
}

/// It has one Node, and its watches carry no events.
#[derive(Default)]
struct Server {
    node: &'static str,
    revision: u64,
    fault: Fault,
    requests: u32,
    whole_lists: u32,
}

type Shared = Arc<Mutex<Server>>;

async fn answer(server: Shared, uri: Uri) -> Response {
    let has = |part| uri.query().unwrap_or_default().contains(part);
    let (is_watch, is_whole) = (has("watch=true"), has("limit=100"));
    let (fault, list) = {
        let mut server = server.lock();
        server.requests += 1;
        server.whole_lists += u32::from(is_whole);
        let fault = match server.fault {
            Fault::LostList | Fault::HalfList if is_whole => std::mem::take(&mut server.fault),
            Fault::SilentWatch if is_watch => std::mem::take(&mut server.fault),
            Fault::NoWatches if is_watch => Fault::Down,
            Fault::Down => Fault::Down,
            _ => Fault::None,
        };
        let version = server.revision.to_string();
        let node = json!({"metadata": {"name": server.node, "resourceVersion": version}});
        (fault, json!({"metadata": {"resourceVersion": version}, "items": [node]}).to_string())
    };
    let ending_after = |start: &'static str, pause| {
        let parts = stream::iter([start]).chain(stream::once(sleep(pause)).map(|()| ""));
        Body::from_stream(parts.map(Ok::<_, Infallible>)).into_response()
    };
    match fault {
        Fault::Down => (StatusCode::SERVICE_UNAVAILABLE, "it is down").into_response(),
        Fault::LostList => std::future::pending().await,
        Fault::HalfList => ending_after(r#"{"items": ["#, Duration::MAX),
        Fault::SilentWatch => ending_after("", Duration::MAX),
        _ if has("timeoutSeconds=10") => ending_after("", Duration::from_secs(10)),
        _ if is_watch => ending_after("", Duration::from_secs(290)),
        _ => list.into_response(),
    }
}

fn watching(fault: Fault) -> (Shared, NodeStore) {
    let server =
        Arc::new(Mutex::new(Server { node: "old", revision: 100, fault, ..Server::default() }));
    let (shared, store) = (server.clone(), NodeStore::new(Metrics::default()));
    let router = axum::Router::new().fallback(move |uri: Uri| answer(shared.clone(), uri));
    let (client, watched) = (kube::Client::new(router, "default"), store.clone());
    tokio::spawn(async move { watched.watch(client, &Settings::default(), |_| {}).await });
    (server, store)
}

fn names(store: &NodeStore) -> Vec<String> {
    store.node_index().nodes().map(|node| node.name.to_string()).collect()
}

async fn pass(seconds: u64) {
    sleep(Duration::from_secs(seconds)).await;
}

#[tokio::test(start_paused = true)]
async fn a_list_that_is_lost_or_stops_half_way_is_asked_for_again() {
    for fault in [Fault::LostList, Fault::HalfList] {
        let (_, store) = watching(fault);
        pass(40).await;
        assert_eq!(names(&store), ["old"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_restore_is_noticed_whether_the_revision_lies_behind_ours_or_has_overtaken_it() {
    for (fault, revision) in [(Fault::None, 50), (Fault::SilentWatch, 150), (Fault::Down, 150)] {
        let (server, store) = watching(Fault::None);
        pass(5).await;
        *server.lock() = Server { node: "restored", revision, fault, ..Server::default() };
        pass(6).await;
        server.lock().fault = Fault::None;
        pass(29).await;
        assert_eq!(names(&store), ["restored"]);
    }
}

#[tokio::test(start_paused = true)]
async fn only_a_long_outage_makes_the_store_stale() {
    let (server, store) = watching(Fault::None);
    pass(9).await;
    server.lock().fault = Fault::Down;
    pass(20).await;
    assert_eq!(store.stale_because(), None);
    pass(20).await;
    assert!(store.stale_because().is_some_and(|why| why.contains("it is down")));
    server.lock().fault = Fault::None;
    pass(4).await;
    assert_eq!(store.stale_because(), None);
}

#[tokio::test(start_paused = true)]
async fn whole_lists_are_rare() {
    for (fault, most_lists) in [(Fault::None, 1), (Fault::NoWatches, 50)] {
        let (server, store) = watching(fault);
        pass(600).await;
        let server = server.lock();
        assert!(server.whole_lists <= most_lists && server.requests <= 150, "{}", server.requests);
        assert_eq!(store.stale_because(), None);
    }
}
