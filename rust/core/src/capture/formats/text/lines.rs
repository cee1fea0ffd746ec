//! Where a line ends, and whether it can be a row.

use crate::capture::rows::FEWEST_NUMBERS;

/// A row shows its numbers within this many bytes.
const LONGEST_START: usize = 2048;

/// Whether text starts with a line of many numbers, or `None` if it ends before that shows.
pub fn has_many_numbers(text: &[u8]) -> Option<bool> {
    let (mut count, mut before) = (0, b' ');
    let mut is_in_list = false;
    for &byte in text.iter().take(LONGEST_START) {
        is_in_list = (is_in_list || (byte == b'[' && before != 0x1b)) && byte != b']';
        let has_ended = if is_in_list { before == b'\n' && byte != b' ' } else { b"\r\n".contains(&byte) };
        if has_ended || (byte < b' ' && !b"\t\r\n\x1b".contains(&byte)) {
            return Some(false);
        }
        count += usize::from(byte.is_ascii_digit() && b" \t,;|[(\"-".contains(&before));
        if count == FEWEST_NUMBERS {
            return Some(true);
        }
        before = byte;
    }
    (text.len() >= LONGEST_START).then_some(false)
}

/// The length of the line that `bytes` start with, if it has ended. NumPy prints a long list over several lines,
/// and indents all but the first.
pub fn line_length(bytes: &[u8], at_end: bool) -> Option<usize> {
    let count = |bracket, text| memchr::memchr_iter(bracket, text).count().cast_signed();
    let (mut start, mut depth) = (0, 0);
    loop {
        let end = start + memchr::memchr2(b'\n', b'\r', &bytes[start..])?;
        let after = end + if bytes[end..].starts_with(b"\r\n") { 2 } else { 1 };
        if bytes.get(after).is_none_or(|&next| next == b' ') {
            depth += count(b'[', &bytes[start..end])
                - count(b']', &bytes[start..end])
                - count(0x1b, &bytes[start..end]);
            if depth > 0 && after < bytes.len() {
                start = after;
                continue;
            } else if depth > 0 && !at_end {
                return None;
            }
        }
        return Some(end + 1);
    }
}
