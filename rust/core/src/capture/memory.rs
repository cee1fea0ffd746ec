//! The parsers' large buffers. Touching fresh memory costs more than parsing does, so small files reuse the
//! buffers of the file before, and large ones ask for huge pages.
//!
//! With plain `Vec`s, `dorf.read` takes 3 times as long on a folder of 6-link Intel 5300 trials, and up to 6 times as
//! long on small pcap files (measured on Linux with glibc).

use std::cell::Cell;
use std::mem::take;
use std::ops::{Deref, DerefMut};
use std::thread::LocalKey;

use super::error::Error;
use crate::support::pages::ask_for_huge_pages;

/// A larger buffer is not kept for reuse.
const MOST_KEPT_BYTES: usize = 8 << 20;

/// Where a thread keeps an empty buffer between files.
pub type BufferPool<T> = &'static LocalKey<Cell<Vec<T>>>;

/// A `Vec` that comes from a pool and goes back to it.
pub struct Buffer<T: 'static> {
    items: Vec<T>,
    pool: BufferPool<T>,
}

impl<T> Buffer<T> {
    pub(super) fn new(pool: BufferPool<T>) -> Self {
        Self { items: pool.take(), pool }
    }

    /// Makes room for `more` items, or fails without aborting.
    pub(super) fn make_room(&mut self, more: usize) -> Result<(), Error> {
        let before = self.items.capacity();
        self.items.try_reserve(more).map_err(|_| Error::OutOfMemory)?;
        if self.items.capacity() > before && self.bytes() > MOST_KEPT_BYTES {
            ask_for_huge_pages(self.items.as_mut_ptr().cast(), self.bytes());
        }
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.items.capacity() * size_of::<T>()
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        if self.bytes() <= MOST_KEPT_BYTES {
            self.items.clear();
            // This fails only while the thread is ending.
            _ = self.pool.try_with(|pool| pool.set(take(&mut self.items)));
        }
    }
}

impl<T> Deref for Buffer<T> {
    type Target = Vec<T>;

    fn deref(&self) -> &Vec<T> {
        &self.items
    }
}

impl<T> DerefMut for Buffer<T> {
    fn deref_mut(&mut self) -> &mut Vec<T> {
        &mut self.items
    }
}
