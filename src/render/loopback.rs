//! A server for one run of a renderer. It is on loopback, and each of its paths starts with a random token.

use std::convert::Infallible;
use std::io;

use bytes::Bytes;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use http::{Request, Response};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use ring::rand::{SystemRandom, generate};
use tokio::net::TcpListener;

pub struct Loopback {
    listener: TcpListener,
    /// Over plain HTTP, helm sends no token in a header.
    pub token: String,
    /// With the token.
    pub url: String,
}

impl Loopback {
    pub async fn bind() -> io::Result<Self> {
        let token = generate::<[u8; 24]>(&SystemRandom::new()).map_err(|_| io::Error::other("no random numbers"))?;
        let (listener, token) = (TcpListener::bind("127.0.0.1:0").await?, hex::encode(token.expose()));
        Ok(Self { url: format!("http://{}/{token}", listener.local_addr()?), listener, token })
    }

    /// Ends only if no more connections can be taken. It is for `reply` to check the token.
    pub async fn serve<F: Future<Output = Response<Full<Bytes>>>>(
        &self,
        reply: impl Fn(Request<Incoming>) -> F,
    ) -> io::Error {
        let (reply, mut connections) = (&reply, FuturesUnordered::new());
        loop {
            tokio::select! {
                accepted = self.listener.accept() => match accepted {
                    Ok((stream, _)) => {
                        let service = service_fn(|request| async move { Ok::<_, Infallible>(reply(request).await) });
                        connections.push(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
                    }
                    Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                    Err(error) => return error,
                },
                Some(_) = connections.next() => {}
            }
        }
    }
}
