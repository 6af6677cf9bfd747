//! Serves a router over HTTP/1.1, within limits, and drains it at the end.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use http::header::{CONNECTION, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use socket2::{Domain, Socket, Type};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

const MOST_CONNECTIONS: u32 = 1024;
/// Beside the connections to our two ports.
const OTHER_FILES: u64 = 2048;
/// For the handshake, and again for the first request's headers.
const GREETING: Duration = Duration::from_secs(5);
/// Longer than the API server's 90 s, so that it closes first and never sends into a closing connection.
const IDLE: Duration = Duration::from_secs(120);
const LARGEST_HEAD: usize = 32 << 10;

/// `IP:PORT`, or `:PORT` for every IPv4 and IPv6 address.
#[derive(Clone, Copy, Debug)]
pub enum Listen {
    Everywhere(u16),
    At(SocketAddr),
}

impl FromStr for Listen {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let everywhere = text.strip_prefix(':').unwrap_or(text).parse().map(Self::Everywhere);
        everywhere
            .or_else(|_| text.parse().map(Self::At))
            .map_err(|_| "write IP:PORT, [IPV6]:PORT or :PORT")
    }
}

impl Listen {
    pub fn bind(self) -> io::Result<TcpListener> {
        match self {
            Self::At(address) => listen(address),
            // The kernel may have no IPv6.
            Self::Everywhere(port) => listen((Ipv6Addr::UNSPECIFIED, port).into())
                .or_else(|_| listen((Ipv4Addr::UNSPECIFIED, port).into())),
        }
    }
}

/// A container may start with a soft limit of 1,024, which our clients alone could use up.
pub fn reserve_files() {
    let needed = 2 * u64::from(MOST_CONNECTIONS) + OTHER_FILES;
    if let Ok(limit) = rlimit::increase_nofile_limit(needed)
        && limit < needed
    {
        tracing::warn!("only {limit} files may be open; raise the hard limit to {needed}");
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(MOST_CONNECTIONS as i32)?;
    TcpListener::from_std(socket.into())
}

#[derive(Clone, Default)]
pub struct Shutdown {
    /// We still serve, but ask clients not to come back.
    pub announced: CancellationToken,
    /// Only requests in flight are finished.
    pub begun: CancellationToken,
}

/// Returns when the shutdown has begun and the last request is answered.
pub async fn serve(
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    router: Router,
    shutdown: Shutdown,
) {
    let places = Arc::new(Semaphore::new(MOST_CONNECTIONS as usize));
    let mut was_full = false;
    while let Some(accepted) = shutdown.begun.run_until_cancelled(listener.accept()).await {
        let Ok((stream, _)) = accepted else {
            // Most likely out of file descriptors, which only time mends.
            sleep(Duration::from_millis(50)).await;
            continue;
        };
        let Ok(place) = places.clone().try_acquire_owned() else {
            if !std::mem::replace(&mut was_full, true) {
                tracing::warn!("{MOST_CONNECTIONS} connections are open; closing further ones");
            }
            continue;
        };
        was_full &= places.available_permits() < MOST_CONNECTIONS as usize / 2;
        let (tls, router, shutdown) = (tls.clone(), router.clone(), shutdown.clone());
        tokio::spawn(async move {
            let greeted_by = Instant::now() + GREETING;
            // Only latency is at stake.
            let _ = stream.set_nodelay(true);
            match tls {
                None => converse(stream, router, greeted_by, &shutdown).await,
                Some(tls) => match timeout_at(greeted_by, tls.accept(stream)).await {
                    Ok(Ok(mut stream)) => {
                        // Go's client dials ahead and pools the spare, which is idle like any other.
                        let first_byte = timeout(IDLE, stream.fill_buf());
                        if let Some(Ok(Ok(_))) =
                            shutdown.begun.run_until_cancelled(first_byte).await
                        {
                            converse(stream, router, Instant::now() + GREETING, &shutdown).await;
                        }
                    }
                    Ok(Err(error)) => tracing::debug!("a TLS handshake failed: {error}"),
                    Err(_) => tracing::debug!("a TLS handshake took more than {GREETING:?}"),
                },
            }
            drop(place);
        });
    }
    drop(listener);
    // The semaphore is never closed.
    let _ = places.acquire_many(MOST_CONNECTIONS).await;
}

async fn converse<S>(stream: S, router: Router, greeted_by: Instant, shutdown: &Shutdown)
where
    S: AsyncRead + AsyncWrite + Send + Unpin + 'static,
{
    let has_asked = AtomicBool::new(false);
    let router = TowerToHyperService::new(router);
    let service = service_fn(|request| {
        has_asked.store(true, Ordering::Relaxed);
        let (response, announced) = (router.call(request), shutdown.announced.clone());
        async move {
            let mut response = response.await?;
            if announced.is_cancelled() {
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            Ok::<_, std::convert::Infallible>(response)
        }
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(IDLE).max_buf_size(LARGEST_HEAD);
    let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service));
    let silent = async {
        sleep_until(greeted_by).await;
        if has_asked.load(Ordering::Relaxed) {
            std::future::pending::<()>().await;
        }
    };
    let mut silent = std::pin::pin!(silent);
    tokio::select! {
        _ = &mut connection => return,
        () = &mut silent => return,
        () = shutdown.begun.cancelled() => connection.as_mut().graceful_shutdown(),
    }
    tokio::select! {
        _ = connection => {}
        () = silent => {}
    }
}
