//! Rows of numbers that do not say what they are: the lists of an ESP32, tables, and arrays.
//!
//! [`Parts`] says how numbers make values, and a [`Layout`] which link and tone each value is. A [`Reading`]
//! finds both from a sample of rows, by their nulls and their smoothness. [`Unit`] does the same for a clock.

mod layout;
mod names;
mod parts;
mod reading;
mod sample;
mod smoothness;
mod timing;

pub(super) use layout::{Layout, NULLS_MISPLACED};
pub use names::{Name, Quantity};
pub(super) use parts::is_twelve_bit;
pub use parts::{Form, Parts};
pub use reading::Reading;
pub use sample::Evidence;
pub(super) use smoothness::{Seams, coherence};
pub use timing::{Clock, Unit};

/// The rows that a decision rests on.
pub const SAMPLE_ROWS: usize = 32;
/// Fewer numbers in a row are not taken for CSI.
pub const FEWEST_NUMBERS: usize = 16;
/// Four antennas with 1,992 complex tones each fit.
pub const MOST_NUMBERS: usize = 16_384;
