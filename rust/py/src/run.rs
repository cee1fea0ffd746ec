//! Running core code from Python.

use std::fmt::Display;

use dorf_core::support::pool;
use pyo3::prelude::*;

pyo3::import_exception!(dorf.errors, DorfError);

/// A core error as the `DorfError` that Python sees.
pub fn to_python(error: impl Display) -> PyErr {
    DorfError::new_err(error.to_string())
}

/// Work on at most this many values takes a few tenths of a millisecond.
const BRIEF: usize = 400_000;

/// [`detached`], for work that does a few operations on each of about `values` values.
pub fn sized<T: Send, E: Display + Send>(
    py: Python<'_>,
    values: usize,
    work: impl FnOnce() -> Result<T, E> + Send,
) -> PyResult<T> {
    if values <= BRIEF { py.detach(|| pool::alone(work)).map_err(to_python) } else { detached(py, work) }
}

/// Like [`sized`], for work that takes a millisecond or two at that size. Only the main thread uses the pool
/// for it, since other threads already run side by side and keep the cores busy.
pub fn awaited<T: Send, E: Display + Send>(
    py: Python<'_>,
    values: usize,
    work: impl FnOnce() -> Result<T, E> + Send,
) -> PyResult<T> {
    if pool::threads() > 1 && is_main(py)? { detached(py, work) } else { sized(py, values, work) }
}

/// Runs `work` in dorf's thread pool with the GIL released. On the main thread, Ctrl-C stops it at its next checkpoint.
pub fn detached<T: Send, E: Display + Send>(
    py: Python<'_>,
    work: impl FnOnce() -> Result<T, E> + Send,
) -> PyResult<T> {
    let (is_main, poll) = (is_main(py)?, || Python::attach(|py| py.check_signals()));
    py.detach(|| if is_main { pool::watch(work, poll) } else { Ok(pool::install(work)) })?.map_err(to_python)
}

fn is_main(py: Python<'_>) -> PyResult<bool> {
    let threading = py.import("threading")?;
    threading.call_method0("main_thread")?.getattr("ident")?.eq(threading.call_method0("get_ident")?)
}
