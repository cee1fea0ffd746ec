//! Receiving UDP packets on a thread that never needs the GIL.
//!
//! A packet's time is its arrival. A Python thread would be late by milliseconds whenever another one
//! computes, and at 16,000 packets a second it would lose them too.

use std::io;
use std::net::UdpSocket;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;
use socket2::SockRef;

/// Above the size of any packet with CSI.
const LARGEST_PACKET: usize = 4096;
/// Eight seconds of 4 x 4 links at 1,000 frames a second. Packets past it are dropped, and counted.
const BACKLOG: usize = 1 << 17;
const SOCKET_BUFFER: usize = 1 << 22;
const WAKE_EVERY: Duration = Duration::from_millis(50);

type Datagram = (f64, Vec<u8>);

/// A bound socket, and the packets that have arrived on it.
#[pyclass(module = "dorf._core.udp")]
struct Receiver {
    #[pyo3(get)]
    port: u16,
    arrived: Mutex<mpsc::Receiver<Datagram>>,
    dropped: Arc<AtomicU64>,
    closed: Arc<AtomicBool>,
    listener: Option<JoinHandle<()>>,
}

#[pymethods]
impl Receiver {
    #[new]
    #[pyo3(signature = (host, port, backlog = BACKLOG))]
    fn bind(host: &str, port: u16, backlog: usize) -> PyResult<Self> {
        let socket = UdpSocket::bind((host, port)).map_err(with_errno)?;
        socket.set_read_timeout(Some(WAKE_EVERY))?;
        // A system that allows less keeps its default.
        let _ = SockRef::from(&socket).set_recv_buffer_size(SOCKET_BUFFER);
        let port = socket.local_addr()?.port();
        let (sender, arrived) = mpsc::sync_channel(backlog);
        let closed = Arc::new(AtomicBool::new(false));
        let dropped = Arc::new(AtomicU64::new(0));
        let (stop, count) = (Arc::clone(&closed), Arc::clone(&dropped));
        let listener = thread::Builder::new().spawn(move || listen(&socket, &sender, &count, &stop))?;
        Ok(Self { port, arrived: Mutex::new(arrived), dropped, closed, listener: Some(listener) })
    }

    /// The `(seconds since binding, payload)` of the oldest packets that wait, at most `most` of them.
    fn take(&mut self, most: usize) -> Vec<Datagram> {
        self.arrived.get_mut().map(|arrived| arrived.try_iter().take(most).collect()).unwrap_or_default()
    }

    /// How many packets found the backlog full.
    #[getter]
    fn dropped(&self) -> u64 {
        self.dropped.load(Ordering::Relaxed)
    }

    /// Frees the port.
    fn close(&mut self) {
        self.closed.store(true, Ordering::Relaxed);
        self.listener.take().map(JoinHandle::join);
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        self.close();
    }
}

/// The number tells an address that is not up yet from one that is taken.
fn with_errno(error: io::Error) -> PyErr {
    PyOSError::new_err((error.raw_os_error(), error.to_string()))
}

fn listen(socket: &UdpSocket, sender: &mpsc::SyncSender<Datagram>, dropped: &AtomicU64, stop: &AtomicBool) {
    let (start, mut buffer) = (Instant::now(), [0; LARGEST_PACKET]);
    while !stop.load(Ordering::Relaxed) {
        // On a bound UDP socket an error is a time-out, a signal or one oversized packet.
        if let Ok(size) = socket.recv(&mut buffer)
            && sender.try_send((start.elapsed().as_secs_f64(), buffer[..size].to_vec())).is_err()
        {
            dropped.fetch_add(1, Ordering::Relaxed);
        }
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Receiver>()
}
