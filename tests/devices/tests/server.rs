//! Burn's own server, in this process and on a loopback port.

use std::net::{Ipv4Addr, TcpListener};
use std::thread;

use burn::remote::RemoteHost;
use burn::server::{RemoteServer, WebSocketTransport};
use burn::tensor::Device;
use tokio::runtime::Runtime;

/// Starts `server`, which runs until the tests end, and returns its first device as a client sees
/// it.
pub fn connect(server: RemoteServer) -> Device {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let host = RemoteHost::websocket(&format!("ws://{}", listener.local_addr().unwrap()));
    // The blocking `serve` would take over Ctrl+C.
    let serving = server.serve_async(WebSocketTransport::from_listener(listener));
    thread::spawn(|| Runtime::new().unwrap().block_on(serving).unwrap());
    Device::remote_options(&host).init().unwrap()
}
