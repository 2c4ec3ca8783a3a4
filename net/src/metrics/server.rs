//! `GET /metrics`, over plain HTTP.

use std::convert::Infallible;
use std::future::ready;
use std::io;
use std::net::SocketAddr;
use std::sync::Weak;
use std::time::Duration;

use hyper::header::{ALLOW, CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::driver::Driver;

/// How many connections are served at a time. More wait in the system's queue.
const MAX_CONNECTIONS: usize = 16;

/// The size of a request's head. Its body is never read.
const MAX_REQUEST: usize = 16 << 10;

/// How long a connection may take over its one request and the answer.
const DEADLINE: Duration = Duration::from_secs(5);

/// The pause after a failure to accept, as when the process has no file descriptor left.
const RETRY: Duration = Duration::from_millis(100);

const OPENMETRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(crate) struct Server {
    listener: TcpListener,
    pub address: SocketAddr,
}

impl Server {
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        let listener = std::net::TcpListener::bind(address)?;
        listener.set_nonblocking(true)?;
        Ok(Self { address: listener.local_addr()?, listener: TcpListener::from_std(listener)? })
    }

    /// A connection does not keep the host, and so its network's store, open.
    pub async fn run(self, driver: Weak<Driver>) {
        let mut connections = JoinSet::new();
        loop {
            if connections.len() == MAX_CONNECTIONS {
                connections.join_next().await;
            }
            match self.listener.accept().await {
                Ok((stream, _)) => drop(connections.spawn(serve(stream, driver.clone()))),
                Err(error) => {
                    tracing::debug!("cannot accept a connection for metrics: {error}");
                    sleep(RETRY).await;
                }
            }
        }
    }
}

/// If it fails, the client has gone, stalled or sent nonsense, and is left to it.
async fn serve(stream: TcpStream, driver: Weak<Driver>) {
    let service = service_fn(|request| ready(Ok::<_, Infallible>(respond(&request, &driver))));
    let mut http = http1::Builder::new();
    http.keep_alive(false).half_close(true).max_buf_size(MAX_REQUEST);
    let _ = timeout(DEADLINE, http.serve_connection(TokioIo::new(stream), service)).await;
}

fn respond<B>(request: &Request<B>, driver: &Weak<Driver>) -> Response<String> {
    let response = |status, (name, value), body: String| {
        let mut response = Response::new(body);
        *response.status_mut() = status;
        response.headers_mut().insert(name, HeaderValue::from_static(value));
        response
    };
    let plain = (CONTENT_TYPE, "text/plain");
    match (request.uri().path(), request.method(), driver.upgrade()) {
        (_, _, None) => response(StatusCode::SERVICE_UNAVAILABLE, plain, "it has stopped\n".into()),
        ("/metrics", &Method::GET | &Method::HEAD, Some(driver)) => {
            response(StatusCode::OK, (CONTENT_TYPE, OPENMETRICS), super::render(&driver))
        }
        ("/metrics", ..) => {
            response(StatusCode::METHOD_NOT_ALLOWED, (ALLOW, "GET, HEAD"), String::new())
        }
        _ => response(StatusCode::NOT_FOUND, plain, "there is only /metrics\n".into()),
    }
}
