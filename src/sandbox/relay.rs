//! Makes the API server seem far away. It adds latency, and does not limit bandwidth.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use bytes::BytesMut;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};

use super::api::RETRY;

const CHUNK: usize = 64 << 10;
const CHUNKS_IN_FLIGHT: usize = 4096;

pub async fn serve(listener: TcpListener, server: SocketAddr, round_trip: Duration) {
    let mut connections = JoinSet::new();
    loop {
        match listener.accept().await {
            Ok((client, _)) => drop(connections.spawn(connect(client, server, round_trip))),
            Err(_) => sleep(RETRY).await,
        }
        while connections.try_join_next().is_some() {}
    }
}

async fn connect(client: TcpStream, server: SocketAddr, round_trip: Duration) -> io::Result<()> {
    // Over a real link, TCP's own handshake takes one round trip.
    sleep(round_trip).await;
    let server = TcpStream::connect(server).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((from_client, to_client), (from_server, to_server)) = (client.into_split(), server.into_split());
    let one_way = round_trip / 2;
    tokio::try_join!(carry(from_client, to_server, one_way), carry(from_server, to_client, one_way)).map(drop)
}

/// Reading goes on while earlier bytes wait, so each byte is late by `delay` and no more.
async fn carry(mut source: OwnedReadHalf, mut sink: OwnedWriteHalf, delay: Duration) -> io::Result<()> {
    let (sender, mut in_flight) = mpsc::channel::<(Instant, BytesMut)>(CHUNKS_IN_FLIGHT);
    let reading = async move {
        let mut buffer = BytesMut::with_capacity(CHUNK);
        while source.read_buf(&mut buffer).await.is_ok_and(|size| size > 0) {
            sender.send((Instant::now() + delay, buffer.split())).await.map_err(io::Error::other)?;
            if buffer.capacity() < CHUNK / 4 {
                buffer.reserve(CHUNK);
            }
        }
        Ok(())
    };
    let writing = async move {
        while let Some((due, bytes)) = in_flight.recv().await {
            sleep_until(due).await;
            sink.write_all(&bytes).await?;
        }
        sink.shutdown().await
    };
    tokio::try_join!(reading, writing).map(drop)
}
