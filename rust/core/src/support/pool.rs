//! The thread pools. All parallel code runs inside [`install`], [`watch`] or [`alone`].
//!
//! Work that a signal may stop has a pool to itself, so that stopping it leaves other threads' work running.
//! Rayon's global pool hangs in a forked child, whose threads are gone. So the pools are stored with the id of the
//! process that built them, and a child builds its own without touching a lock that it inherited.

use std::cell::Cell;
use std::ptr;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{Error, Result};

/// Each pool is built at its first use. Its threads end when the last work in it does, once it has been replaced.
#[derive(Default)]
struct Pools {
    /// Zero means `RAYON_NUM_THREADS`, or else one thread per core.
    threads: usize,
    /// The plain one, and the watched one.
    built: [Option<Arc<ThreadPool>>; 2],
}

static CURRENT: AtomicPtr<(u32, Mutex<Pools>)> = AtomicPtr::new(ptr::null_mut());
/// The process whose watched work must stop. A forked child is not it.
static STOPPING: AtomicU32 = AtomicU32::new(0);
thread_local!(static WATCHED_IN: Cell<Option<u32>> = const { Cell::new(None) });
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Runs `work` where rayon's parallel iterators use dorf's pool.
pub fn install<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    pool(false).install(work)
}

/// Like [`install`], for the one thread that receives signals, which calls `poll` now and then. If that fails,
/// `work` stops at its next [`checkpoint`].
pub fn watch<R: Send, E>(
    work: impl FnOnce() -> R + Send,
    mut poll: impl FnMut() -> std::result::Result<(), E>,
) -> std::result::Result<R, E> {
    let (sender, receiver) = mpsc::channel();
    let outcome = pool(true).in_place_scope(|scope| {
        scope.spawn(move |_| drop(sender.send(work())));
        loop {
            match receiver.recv_timeout(POLL_INTERVAL) {
                Ok(result) => return Some(Ok(result)),
                Err(RecvTimeoutError::Disconnected) => return None,
                Err(RecvTimeoutError::Timeout) => {}
            }
            if let Err(reason) = poll() {
                STOPPING.store(std::process::id(), Ordering::Relaxed);
                drop(receiver.recv());
                STOPPING.store(0, Ordering::Relaxed);
                return Some(Err(reason));
            }
        }
    });
    outcome.expect("the scope passes on the panic of work that gave no result")
}

/// Runs `work` on this thread, parallel iterators included. Waking the pool takes longer than brief work does.
pub fn alone<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    thread_local!(static OWN: ThreadPool = {
        let builder = ThreadPoolBuilder::new().num_threads(1).use_current_thread();
        builder.build().expect("threads of the pool do not call this")
    });
    OWN.with(|own| own.install(work))
}

/// Long loops call this between their steps.
pub fn checkpoint() -> Result<()> {
    if WATCHED_IN.get() == Some(STOPPING.load(Ordering::Relaxed)) { Err(Error::Interrupted) } else { Ok(()) }
}

/// The number of threads in a pool.
pub fn threads() -> usize {
    let (asked, any) = {
        let pools = pools();
        (pools.threads, pools.built.iter().flatten().next().cloned())
    };
    if asked > 0 { asked } else { any.unwrap_or_else(|| pool(true)).current_num_threads() }
}

/// Resizes the pools. Zero means `RAYON_NUM_THREADS`, or else one thread per core.
pub fn set_threads(count: usize) {
    let mut pools = pools();
    if count == 0 || count != pools.threads {
        *pools = Pools { threads: count, built: [None, None] };
    }
}

fn pool(is_watched: bool) -> Arc<ThreadPool> {
    let mut pools = pools();
    let builder = ThreadPoolBuilder::new().num_threads(pools.threads);
    let builder = builder.start_handler(move |_| WATCHED_IN.set(is_watched.then(std::process::id)));
    let build = || Arc::new(builder.build().expect("the system can start threads"));
    pools.built[usize::from(is_watched)].get_or_insert_with(build).clone()
}

fn pools() -> MutexGuard<'static, Pools> {
    loop {
        let seen = CURRENT.load(Ordering::Acquire);
        // SAFETY: the pointer is null or comes from `Box::into_raw` below, and is never freed.
        if let Some((_, pools)) = unsafe { seen.as_ref() }.filter(|owned| owned.0 == std::process::id()) {
            return pools.lock().unwrap_or_else(PoisonError::into_inner);
        }
        // A parent's pools are leaked, since their threads cannot be joined. So are the still empty pools
        // of a thread that lost the race to store its own.
        let fresh = Box::into_raw(Box::new((std::process::id(), Mutex::default())));
        let _ = CURRENT.compare_exchange(seen, fresh, Ordering::AcqRel, Ordering::Acquire);
    }
}
