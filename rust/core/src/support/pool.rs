//! The thread pool. All parallel code runs inside [`install`], [`watch`] or [`alone`].
//!
//! Rayon's global pool hangs in a forked child, whose threads are gone. So the pool is stored with the id of
//! the process that built it, and a child builds its own. No lock is held that a child could inherit.

use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{Error, Result};

struct Owned {
    process: u32,
    pool: ThreadPool,
}

static CURRENT: AtomicPtr<Owned> = AtomicPtr::new(ptr::null_mut());
static STOPPING: AtomicBool = AtomicBool::new(false);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Runs `work` where rayon's parallel iterators use dorf's pool.
pub fn install<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    pool().install(work)
}

/// Like [`install`], while this thread calls `poll` now and then. If that fails, all work in the pool stops at
/// its next [`checkpoint`].
pub fn watch<R: Send, E>(
    work: impl FnOnce() -> R + Send,
    mut poll: impl FnMut() -> std::result::Result<(), E>,
) -> std::result::Result<R, E> {
    let (sender, receiver) = mpsc::channel();
    let outcome = pool().in_place_scope(|scope| {
        scope.spawn(move |_| drop(sender.send(work())));
        loop {
            match receiver.recv_timeout(POLL_INTERVAL) {
                Ok(result) => return Some(Ok(result)),
                Err(RecvTimeoutError::Disconnected) => return None,
                Err(RecvTimeoutError::Timeout) => {}
            }
            if let Err(reason) = poll() {
                STOPPING.store(true, Ordering::Relaxed);
                drop(receiver.recv());
                STOPPING.store(false, Ordering::Relaxed);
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
    if STOPPING.load(Ordering::Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
}

/// The number of threads in the pool.
pub fn threads() -> usize {
    pool().current_num_threads()
}

/// Resizes the pool. Zero means `RAYON_NUM_THREADS`, or else one thread per core.
pub fn set_threads(count: usize) {
    if count == 0 || current().is_none_or(|pool| pool.current_num_threads() != count) {
        build(count);
    }
}

fn pool() -> &'static ThreadPool {
    current().unwrap_or_else(|| build(0))
}

fn current() -> Option<&'static ThreadPool> {
    // SAFETY: the pointer is null or comes from `Box::leak` in `build`, and is never freed.
    let owned = unsafe { CURRENT.load(Ordering::Acquire).as_ref() }?;
    (owned.process == std::process::id()).then_some(&owned.pool)
}

/// A replaced pool is leaked: another thread may be using it, and after a fork it cannot be joined.
fn build(threads: usize) -> &'static ThreadPool {
    let pool = ThreadPoolBuilder::new().num_threads(threads).build().expect("the system can start threads");
    let owned: &'static Owned = Box::leak(Box::new(Owned { process: std::process::id(), pool }));
    CURRENT.store(ptr::from_ref(owned).cast_mut(), Ordering::Release);
    &owned.pool
}
