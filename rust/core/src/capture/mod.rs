//! Reading CSI captures.
//!
//! A [`Parser`] detects the format and turns bytes into a [`Log`] of [`Frame`]s, whose values stay packed.
//! [`select()`] picks one transmitter and shape, [`usable()`] finds the links and tones that hold the channel, and
//! [`unpack()`] writes them into an array. A [`Stream`] does the same, piece by piece, for a live source.

mod bytes;
mod encoding;
mod error;
mod following;
mod formats;
mod frame;
mod log;
mod memory;
mod modes;
mod occupancy;
mod parser;
mod records;
pub mod rows;
mod running_clock;
mod select;
mod stream;
#[cfg(test)]
mod tests;
mod tones;
mod unpack;
mod usable;
mod wrapping_clock;

pub use error::{Error, Tally};
pub use formats::{Format, Sender};
pub use frame::{Chip, Frame, Link, Links, Mac, Shape};
pub use log::{Log, Overrides};
pub use parser::Parser;
pub use select::{Choice, Group, Selection, groups, select, transmitters};
pub use stream::{Batch, Stream};
pub use unpack::{View, unpack};
pub use usable::usable;
