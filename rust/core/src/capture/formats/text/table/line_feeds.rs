//! A serial port in text mode puts a 13 before each byte of 10. The rest of the row is shifted, and its tail is lost.

use crate::capture::error::Reason;

pub const SHIFTED: Reason =
    "lines that lost their end, as the logger wrote each 10 as 13, 10 (a serial port in text mode)";

/// Takes out the 13s, and fills the row up to `count` numbers with zeros. Returns how many it lacked.
pub fn undo(numbers: &mut Vec<f32>, count: usize) -> usize {
    let is_added: Vec<bool> = (0..numbers.len()).map(|at| numbers[at..].starts_with(&[13.0, 10.0])).collect();
    let mut is_added = is_added.into_iter();
    numbers.retain(|_| is_added.next() == Some(false));
    let lost = count.saturating_sub(numbers.len());
    numbers.extend(std::iter::repeat_n(0.0, lost));
    lost
}

/// If nearly every 10 in the rows follows a 13, undoes that, and returns the most numbers that a row lost.
pub fn undo_all(rows: &mut [Vec<f32>], count: usize) -> Option<usize> {
    let tens = || rows.iter().flat_map(|row| row.windows(2)).filter(|pair| pair[1] == 10.0);
    let pairs = tens().filter(|pair| pair[0] == 13.0).count();
    let is_shifted = pairs >= 4 && 20 * pairs >= 19 * tens().count();
    rows.iter_mut().filter(|_| is_shifted).map(|row| undo(row, count)).filter(|&lost| 4 * lost <= count).max()
}
