//! Rows of numbers that do not say what they are: tables and arrays.
//!
//! [`Rows`] list the readings that they allow, and each module scores one question by its evidence: which numbers
//! are the values (`window`), how they pair up (`pairing`), which link and tone each value is (`layout`), their
//! `scale`, and the clock (`timing`). A [`Decision`] takes a candidate only if it wins clearly. Scores are log-odds.
//! All their weights were set by `benches/layouts.py`, which saves real captures in many forms and reads them back.

mod decision;
mod fields;
mod layout;
mod names;
mod pairing;
mod parts;
mod plausibility;
mod reading;
mod scale;
mod search;
mod smoothness;
mod timing;
mod window;

pub use decision::{Answers, CLEAR, Decision, Description, ranges};
pub use names::{Name, Quantity};
pub(super) use parts::{Form, Parts, is_twelve_bit};
pub(super) use plausibility::NOT_CSI;
pub use reading::Reading;
pub use search::Rows;
pub(super) use smoothness::{coherence, lagged};
pub use timing::{Clock, Series, Unit};

/// Fewer numbers in a row are not taken for CSI.
pub const FEWEST_NUMBERS: usize = 16;
/// Eight antennas with eight streams each.
pub const MOST_LINKS: usize = 64;
