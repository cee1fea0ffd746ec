//! Where a line ends, and whether it can be a row.

use crate::capture::rows::FEWEST_NUMBERS;

/// A row shows its numbers within this many bytes.
const LONGEST_START: usize = 2048;
/// The characters of the shortest list in base64, which has 104 bytes.
pub const SHORTEST_BASE64: usize = 139;
/// No list is nested deeper. Without a limit, each line of open brackets would be followed to the end of the input.
const DEEPEST: isize = 8;

/// Whether text starts with a line of many numbers, or `None` if it ends before that shows.
pub fn has_many_numbers(text: &[u8]) -> Option<bool> {
    let (mut count, mut before, mut letters) = (0, b' ', 0);
    let mut is_in_list = false;
    for &byte in text.iter().take(LONGEST_START) {
        // Most bytes are digits within a number, which can change nothing but the count of letters.
        if !(byte.is_ascii_digit() && before.is_ascii_digit()) {
            is_in_list = (is_in_list || (byte == b'[' && before != 0x1b)) && byte != b']';
            let has_ended =
                if is_in_list { before == b'\n' && byte != b' ' } else { matches!(byte, b'\r' | b'\n') };
            if has_ended || (byte < b' ' && !matches!(byte, b'\t' | b'\r' | b'\n' | 0x1b)) {
                return Some(false);
            }
            let follows_gap = matches!(before, b' ' | b'\t' | b',' | b';' | b'|' | b'[' | b'(' | b'"' | b'-');
            count += usize::from(byte.is_ascii_digit() && follows_gap);
        }
        letters = if byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/') { letters + 1 } else { 0 };
        if count == FEWEST_NUMBERS || (letters == SHORTEST_BASE64 && count > 0) {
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
        if start > 0 && starts_another_list(&bytes[..end], start) {
            return Some(start);
        }
        let after = end + if bytes[end..].starts_with(b"\r\n") { 2 } else { 1 };
        if bytes.get(after).is_none_or(|&next| next == b' ') {
            depth += count(b'[', &bytes[start..end])
                - count(b']', &bytes[start..end])
                - count(0x1b, &bytes[start..end]);
            if (1..=DEEPEST).contains(&depth) && (after < bytes.len() || !at_end) {
                start = after;
                continue;
            }
        }
        return Some(end + 1);
    }
}

/// Whether the line at `start` opens a list among the numbers of one that is still open. A list holds numbers or
/// lists, never both, so the open one was cut short and this line is the next row.
fn starts_another_list(text: &[u8], start: usize) -> bool {
    let Some(at) = memchr::memchr2(b'[', b']', &text[start..]).map(|at| start + at) else { return false };
    let mut since_bracket = text[..at].iter().rev().take_while(|byte| !b"[]".contains(byte));
    text[at] == b'[' && text[at - 1] != 0x1b && since_bracket.any(u8::is_ascii_digit)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_line(text: &str) -> &str {
        &text[..line_length(text.as_bytes(), true).unwrap()]
    }

    #[test]
    fn a_line_goes_on_while_its_list_does() {
        for line in
            ["0,[1 2\n 3 4]\n", "0,[[1 2]\n [3 4]]\n", "0,[\n [1],\n [2]\n ]\n", "[1\n 2],5,[3\n 4]\n"]
        {
            assert_eq!(first_line(&format!("{line} 1,[5 6]\n")), line);
        }
        for cut in [" 0,[1 2\n", " 0,[[1 2],\n", " [1 2\n 3\n"] {
            assert_eq!(first_line(&format!("{cut} 1,[5 6]\n 2,[7 8]\n")), cut);
        }
    }

    #[test]
    fn open_brackets_are_not_followed_for_long() {
        assert_eq!(first_line(&" [\n".repeat(1000)).lines().count(), 9);
    }
}
