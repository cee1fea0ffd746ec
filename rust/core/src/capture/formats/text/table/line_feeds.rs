//! A serial port in text mode puts a 13 before each byte of 10, which shifts the rest of the row.

use super::grid::Grid;
use crate::capture::error::Reason;
use crate::capture::formats::text::lists;

pub const SHIFTED: Reason =
    "lines that are shifted, as the logger wrote each 10 as 13, 10 (a serial port in text mode)";

pub fn is_shifted(numbers: &[f32]) -> bool {
    numbers.windows(2).any(|pair| pair == [13.0, 10.0])
}

/// If nearly every 10 in `grid` follows a 13, drops the rows that have such a pair, and says so. `lines` are its text.
pub fn drop_shifted_rows(lines: &[&[u8]], grid: &mut Grid<'_>) -> Result<bool, Reason> {
    // Searching the text is far quicker than reading its numbers.
    if !lines.iter().any(|line| has_pair(line)) {
        return Ok(false);
    }
    let mut numbers = Vec::new();
    let (mut tens, mut pairs, mut is_sound) = (0, 0, Vec::new());
    for row in &grid.rows {
        numbers.clear();
        row.iter().for_each(|cell| _ = lists::read_list(cell, &mut numbers));
        for pair in numbers.windows(2).filter(|pair| pair[1] == 10.0) {
            (tens, pairs) = (tens + 1, pairs + usize::from(pair[0] == 13.0));
        }
        is_sound.push(!is_shifted(&numbers));
    }
    if pairs < 8 || 20 * pairs < 19 * tens {
        return Ok(false);
    }
    let mut is_sound = is_sound.into_iter();
    grid.rows.retain(|_| is_sound.next() == Some(true));
    if grid.rows.is_empty() { Err(SHIFTED) } else { Ok(true) }
}

fn has_pair(line: &[u8]) -> bool {
    let is_gap = |byte: &&u8| b" ,;\t|\"".contains(byte);
    memchr::memmem::find_iter(line, b"13").any(|at| {
        let gap = line[at + 2..].iter().take_while(is_gap).count();
        gap > 0 && line[at + 2 + gap..].starts_with(b"10")
    })
}
