//! Receiving UDP packets on a thread that never needs the GIL.
//!
//! A packet's time is its arrival. A Python thread would be late by milliseconds whenever another one
//! computes, and at 16,000 packets a second it would lose them too.

use std::collections::VecDeque;
use std::io;
use std::net::UdpSocket;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant, UNIX_EPOCH};

use dorf_core::capture::Sender;
use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;
use socket2::SockRef;

const LARGEST_PACKET: usize = 1 << 16;
/// Two seconds of 4 x 4 links at 80 MHz and 1,000 frames a second. Packets past it are dropped, and counted.
const BACKLOG_BYTES: usize = 32 << 20;
const SOCKET_BUFFER: usize = 1 << 22;
const WAKE_EVERY: Duration = Duration::from_millis(50);

/// The time of arrival, and the payload.
type Datagram = (f64, Vec<u8>);

/// Seconds since 1970 that never step when the computer's clock is set.
#[derive(Clone, Copy)]
struct SteadyClock {
    start: Instant,
    since_1970: Duration,
}

impl SteadyClock {
    fn new() -> Self {
        Self { start: Instant::now(), since_1970: UNIX_EPOCH.elapsed().unwrap_or_default() }
    }

    /// In whole microseconds, as a pcap file holds them, so that a recording has the times that its marks were set by.
    fn now_s(self) -> f64 {
        (self.since_1970 + self.start.elapsed()).as_micros() as f64 / 1e6
    }
}

/// What the listening thread has heard.
#[derive(Default)]
struct Backlog {
    waiting: VecDeque<(Sender, Datagram)>,
    bytes: usize,
    dropped: u64,
    foreign: u64,
}

fn locked(backlog: &Mutex<Backlog>) -> MutexGuard<'_, Backlog> {
    backlog.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A bound socket, and the packets with CSI that have arrived on it.
#[pyclass(module = "dorf._core.udp")]
struct Receiver {
    #[pyo3(get)]
    port: u16,
    clock: SteadyClock,
    backlog: Arc<Mutex<Backlog>>,
    closed: Arc<AtomicBool>,
    listener: Option<JoinHandle<()>>,
}

#[pymethods]
impl Receiver {
    #[new]
    #[pyo3(signature = (host, port, backlog_bytes = BACKLOG_BYTES))]
    fn bind(host: &str, port: u16, backlog_bytes: usize) -> PyResult<Self> {
        let socket = UdpSocket::bind((host, port)).map_err(with_errno)?;
        socket.set_read_timeout(Some(WAKE_EVERY))?;
        // A system that allows less keeps its default.
        let _ = SockRef::from(&socket).set_recv_buffer_size(SOCKET_BUFFER);
        let port = socket.local_addr()?.port();
        let (clock, backlog, closed) = (SteadyClock::new(), Arc::default(), Arc::default());
        let (heard, stop) = (Arc::clone(&backlog), Arc::clone(&closed));
        let listener =
            thread::Builder::new().spawn(move || listen(&socket, clock, &heard, backlog_bytes, &stop))?;
        Ok(Self { port, clock, backlog, closed, listener: Some(listener) })
    }

    /// The oldest packets that wait, up to about `most_bytes`, as `(address, node, datagrams)` for each sender.
    fn take(&self, most_bytes: usize) -> Vec<(String, Option<u8>, Vec<Datagram>)> {
        let mut senders: Vec<(Sender, Vec<Datagram>)> = Vec::new();
        let mut backlog = locked(&self.backlog);
        let left = backlog.bytes.saturating_sub(most_bytes);
        while backlog.bytes > left
            && let Some((sender, datagram)) = backlog.waiting.pop_front()
        {
            backlog.bytes -= size_in_backlog(&datagram.1);
            match senders.iter_mut().find(|(known, _)| *known == sender) {
                Some((_, datagrams)) => datagrams.push(datagram),
                None => senders.push((sender, vec![datagram])),
            }
        }
        senders
            .into_iter()
            .map(|(sender, datagrams)| (sender.address.to_string(), sender.node, datagrams))
            .collect()
    }

    /// The time on the clock of the packets.
    #[getter]
    fn now_s(&self) -> f64 {
        self.clock.now_s()
    }

    /// Whether packets wait.
    #[getter]
    fn has_more(&self) -> bool {
        locked(&self.backlog).bytes > 0
    }

    /// How many packets found the backlog full.
    #[getter]
    fn dropped(&self) -> u64 {
        locked(&self.backlog).dropped
    }

    /// How many packets held no CSI.
    #[getter]
    fn foreign(&self) -> u64 {
        locked(&self.backlog).foreign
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

fn size_in_backlog(payload: &[u8]) -> usize {
    size_of::<(Sender, Datagram)>() + payload.len()
}

/// Junk is dropped here, so that a flood of it takes no room from the boards.
fn listen(
    socket: &UdpSocket,
    clock: SteadyClock,
    backlog: &Mutex<Backlog>,
    most_bytes: usize,
    stop: &AtomicBool,
) {
    let mut buffer = vec![0; LARGEST_PACKET];
    while !stop.load(Ordering::Relaxed) {
        // On a bound UDP socket an error is a time-out or a signal.
        let Ok((size, from)) = socket.recv_from(&mut buffer) else { continue };
        let (time, payload) = (clock.now_s(), &buffer[..size]);
        let sender = Sender::of(from.ip().to_canonical(), payload);
        let mut backlog = locked(backlog);
        match sender {
            None => backlog.foreign += 1,
            Some(_) if backlog.bytes + size_in_backlog(payload) > most_bytes => backlog.dropped += 1,
            Some(sender) => {
                backlog.bytes += size_in_backlog(payload);
                backlog.waiting.push_back((sender, (time, payload.to_vec())));
            }
        }
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Receiver>()
}
