//! Huge pages for large arrays. Touching fresh memory in small pages costs more than most stages do.

use ndarray::{Array, Dimension, IntoDimension};

use crate::{Error, Result};

/// The most values in any one result.
pub const MAX_VALUES: u64 = 1 << 32;

#[cfg(target_os = "linux")]
pub fn ask_for_huge_pages(start: *mut u8, bytes: usize) {
    // Whole pages around the buffer: advising a part would split its mapping, which then could not grow in place.
    let before = start.addr() % 4096;
    // SAFETY: the advice changes how memory is backed, never what it holds, and a refusal is harmless.
    unsafe { libc::madvise(start.wrapping_sub(before).cast(), before + bytes, libc::MADV_HUGEPAGE) };
}

#[cfg(not(target_os = "linux"))]
pub fn ask_for_huge_pages(_start: *mut u8, _bytes: usize) {}

/// Smaller arrays come from memory that the allocator has in use anyway.
const LEAST_BYTES: usize = 4 << 20;

/// `count` zeros, or `None` if there is no memory for them.
pub fn zeroed<T: bytemuck::Zeroable>(count: usize) -> Option<Vec<T>> {
    let mut values: Vec<T> = bytemuck::try_zeroed_vec(count).ok()?;
    if size_of_val(&values[..]) >= LEAST_BYTES {
        ask_for_huge_pages(values.as_mut_ptr().cast(), size_of_val(&values[..]));
    }
    Some(values)
}

/// A large result. Running out of memory for it is an error, where `Array::zeros` would abort.
pub fn zeros<Shape: IntoDimension>(shape: Shape) -> Result<Array<f32, Shape::Dim>> {
    let shape = shape.into_dimension();
    let count = shape.size();
    if count as u64 > MAX_VALUES {
        return Err(Error::TooManyValues { count, limit: MAX_VALUES });
    }
    let values = zeroed(count).ok_or(Error::OutOfMemory { megabytes: count / 250_000 })?;
    Ok(Array::from_shape_vec(shape, values).expect("the count is the shape's"))
}
