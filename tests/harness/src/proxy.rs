//! A TCP relay on loopback: a network that can fail, or a Service in front of several replicas.

use std::net::SocketAddr;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    Up,
    /// Nothing gets through and nobody is told. What was sent arrives once the link is up again.
    Silent,
    /// Every connection, open or new, is closed.
    Closed,
    /// The connections that are open stay silent for ever, and new ones work.
    Rerouted,
}

pub struct Proxy {
    address: SocketAddr,
    link: watch::Sender<Link>,
    targets: watch::Sender<Vec<SocketAddr>>,
    task: JoinHandle<()>,
}

impl Proxy {
    /// Each new connection goes to the next of `targets` that accepts it.
    pub async fn start(targets: Vec<SocketAddr>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a loopback port");
        let address = listener.local_addr().expect("its address");
        let (link, targets) = (watch::Sender::new(Link::Up), watch::Sender::new(targets));
        let task = tokio::spawn(accept(listener, targets.subscribe(), link.subscribe()));
        Self { address, link, targets, task }
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn set(&self, link: Link) {
        self.link.send_replace(link);
    }

    /// Open connections stay where they are, as with a Service.
    pub fn set_targets(&self, targets: Vec<SocketAddr>) {
        self.targets.send_replace(targets);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn accept(
    listener: TcpListener,
    targets: watch::Receiver<Vec<SocketAddr>>,
    link: watch::Receiver<Link>,
) {
    let mut connections = JoinSet::new();
    for turn in 0.. {
        let Ok((client, _)) = listener.accept().await else { continue };
        let mut targets = targets.borrow().clone();
        let first = turn % targets.len().max(1);
        targets.rotate_left(first);
        connections.spawn(follow_link(relay(client, targets), link.clone()));
        while connections.try_join_next().is_some() {}
    }
}

async fn follow_link(relay: impl Future<Output = ()>, mut link: watch::Receiver<Link>) {
    tokio::pin!(relay);
    for changes in 0.. {
        let state = match *link.borrow_and_update() {
            Link::Closed => return,
            Link::Rerouted if changes > 0 => break,
            Link::Rerouted => Link::Up,
            state => state,
        };
        tokio::select! {
            biased;
            changed = link.changed() => if changed.is_err() { return },
            () = &mut relay, if state == Link::Up => return,
        }
    }
    std::future::pending().await
}

async fn relay(mut client: TcpStream, targets: Vec<SocketAddr>) {
    for target in targets {
        if let Ok(mut server) = TcpStream::connect(target).await {
            let _ = client.set_nodelay(true).and(server.set_nodelay(true));
            let _ = tokio::io::copy_bidirectional(&mut client, &mut server).await;
            return;
        }
    }
}
