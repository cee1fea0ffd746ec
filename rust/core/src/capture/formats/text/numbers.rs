//! Numbers as scripts, spreadsheets and MATLAB print them.

use crate::capture::error::Reason;

pub const BAD_LIST: Reason = "lines whose list of numbers is cut or damaged";

/// Whether each byte stands between the numbers of a list.
static IS_GAP: [bool; 256] = {
    let (gaps, mut table, mut index) = (b" \t\r\n,;|\"'()[]", [false; 256], 0);
    while index < gaps.len() {
        table[gaps[index] as usize] = true;
        index += 1;
    }
    table
};

#[inline(always)]
fn is_gap(byte: u8) -> bool {
    IS_GAP[usize::from(byte)]
}

/// The eight bytes from `at`, with spaces after the end.
#[inline(always)]
fn word_at(text: &[u8], at: usize) -> u64 {
    let rest = text.get(at..).unwrap_or_default();
    u64::from_le_bytes(
        rest.first_chunk()
            .copied()
            .unwrap_or_else(|| std::array::from_fn(|at| rest.get(at).copied().unwrap_or(b' '))),
    )
}

/// The number that the digits at the start of `word` make, and their count. It takes no branch, as the lengths of
/// CSI's numbers cannot be predicted.
#[inline(always)]
fn digits(word: u64) -> (u32, usize) {
    const BYTES: u64 = 0x0101_0101_0101_0101;
    let values = word ^ (BYTES * 0x30);
    let count =
        (((values.wrapping_add(BYTES * 0x76) | values) & (BYTES * 0x80)).trailing_zeros() / 8) as usize;
    let values = values.unbounded_shl(64 - 8 * count as u32);
    let pairs = (values.wrapping_mul(2561) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(6_553_601) >> 16) & 0x0000_ffff_0000_ffff;
    ((fours.wrapping_mul(42_949_672_960_001) >> 32) as u32, count)
}

/// The number that starts at `at`, and where it ends.
#[inline(always)]
fn number_at(text: &[u8], at: usize) -> Option<(f32, usize)> {
    const POWERS: [f64; 9] = [1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8];
    let word = word_at(text, at);
    let is_negative = word as u8 == b'-';
    let word = word >> (8 * u32::from(is_negative));
    let (whole, count) = digits(word);
    let signed = |magnitude: f32| f32::from_bits(magnitude.to_bits() | u32::from(is_negative) << 31);
    if (1..7).contains(&count) {
        let (end, next) = (at + usize::from(is_negative) + count, (word >> (8 * count)) as u8);
        if next != b'.' && next | 0x20 != b'e' {
            return Some((signed(whole as i32 as f32), end));
        }
        let word = word_at(text, end + 1);
        let (fraction, places) = digits(word);
        if next == b'.' && places < 8 && (word >> (8 * places)) as u8 | 0x20 != b'e' {
            let magnitude = (f64::from(whole) * POWERS[places] + f64::from(fraction)) / POWERS[places];
            return Some((signed(magnitude as f32), end + 1 + places));
        }
    }
    let (number, length) = fast_float2::parse_partial::<f64, _>(&text[at..]).ok()?;
    Some((number as f32, at + length))
}

/// Where the number starts in what NumPy 2 prints for one in a list, such as `np.int8(5)`.
fn inside_numpy(text: &[u8], at: usize) -> Result<usize, Reason> {
    let name = text[at..].strip_prefix(b"np.").ok_or(BAD_LIST)?;
    Ok(at + 3 + name.iter().take(12).position(|&byte| byte == b'(').ok_or(BAD_LIST)?)
}

/// Adds the real numbers of a list to `out`.
pub fn read_list(text: &[u8], out: &mut Vec<f32>) -> Result<(), Reason> {
    let mut at = 0;
    while let Some(&byte) = text.get(at) {
        if is_gap(byte) {
            at += 1;
        } else if let Some((number, end)) = number_at(text, at) {
            if text.get(end).is_some_and(|&byte| !is_gap(byte)) {
                return Err(BAD_LIST);
            }
            out.push(number);
            at = end + 1;
        } else {
            at = inside_numpy(text, at)?;
        }
    }
    Ok(())
}

/// Adds the real and imaginary parts of a list such as `(1+2j), 3 - 4i, 5+-6i, 7j, 0` to `out`.
pub fn read_complex_list(text: &[u8], out: &mut Vec<f32>) -> Result<(), Reason> {
    let is_unit = |at: usize| text.get(at).is_some_and(|byte| matches!(byte | 0x20, b'i' | b'j'));
    let after_spaces = |at: usize| at + text[at..].iter().take_while(|&&byte| byte == b' ').count();
    let imaginary_at = |at: usize| {
        let sign_at = after_spaces(at);
        let sign = *text.get(sign_at).filter(|byte| matches!(byte, b'+' | b'-'))?;
        let (number, end) = number_at(text, after_spaces(sign_at + 1))?;
        is_unit(end).then_some((if sign == b'-' { -number } else { number }, end + 1))
    };
    let mut at = 0;
    while let Some(&byte) = text.get(at) {
        if is_gap(byte) {
            at += 1;
        } else if let Some((number, end)) = number_at(text, at) {
            let (parts, end) = match imaginary_at(end) {
                _ if is_unit(end) => ([0.0, number], end + 1),
                Some((imaginary, end)) => ([number, imaginary], end),
                None => ([number, 0.0], end),
            };
            if text.get(end).is_some_and(|&byte| !is_gap(byte)) {
                return Err(BAD_LIST);
            }
            out.extend(parts);
            at = end + 1;
        } else {
            at = inside_numpy(text, at)?;
        }
    }
    Ok(())
}

/// Whether `text` has the marks of thousands, as in 1,234,567.8.
fn is_grouped(text: &[u8], mark: u8) -> bool {
    let mut groups = text.split(|&byte| byte == mark);
    let first = groups.next().unwrap_or_default().iter().filter(|byte| byte.is_ascii_digit()).count();
    (1..=3).contains(&first)
        && groups.all(|group| group.iter().take_while(|byte| byte.is_ascii_digit()).count() == 3)
}

/// `text` with a point for its `decimal` mark, and without the other mark, which parts thousands.
pub fn with_points(text: &[u8], decimal: u8, out: &mut Vec<u8>) {
    let thousands = if decimal == b',' { b'.' } else { b',' };
    out.clear();
    out.extend(
        text.iter().filter(|&&byte| byte != thousands).map(|&byte| if byte == decimal { b'.' } else { byte }),
    );
}

/// The one number in a cell, in a table with this `decimal` mark.
pub fn scalar(text: &[u8], decimal: u8) -> Option<f64> {
    let thousands = if decimal == b',' { b'.' } else { b',' };
    if decimal == b'.' && !text.contains(&b',') {
        return fast_float2::parse(text).ok();
    }
    if text.contains(&thousands) && !is_grouped(text, thousands) {
        // A spreadsheet leaves as it is what it did not take for a number.
        return fast_float2::parse(text).ok();
    }
    let mut plain = Vec::new();
    with_points(text, decimal, &mut plain);
    fast_float2::parse(plain).ok()
}

/// The decimal mark that a cell shows, if it is a number that reads in only one way.
pub fn decimal_mark(text: &[u8]) -> Option<u8> {
    let last = memchr::memrchr2(b'.', b',', text)?;
    let (mark, other) = if text[last] == b',' { (b',', b'.') } else { (b'.', b',') };
    let is_repeated = text[..last].contains(&mark);
    let can_be_thousands = is_grouped(text, mark)
        && !text.contains(&other)
        && !text[..last].ends_with(b"-0")
        && !text.starts_with(b"0");
    let decimal = if is_repeated { other } else { mark };
    (is_repeated || !can_be_thousands).then_some(decimal).filter(|&decimal| scalar(text, decimal).is_some())
}

/// The seconds since midnight in a date or a time, and the seconds after which they start again. Days are left
/// out, since their order is a matter of country, and only the time between frames counts.
pub fn time_of_day(text: &[u8]) -> Option<(f64, u32)> {
    const MOST_GROUPS: usize = 10;
    let (mut groups, mut count, mut start) = ([(&text[..0], 0); MOST_GROUPS], 0, 0);
    for group in text.split(|byte| !byte.is_ascii_digit()) {
        start += group.len() + 1;
        if !group.is_empty() {
            *groups.get_mut(count)? = (group, text.get(start - 1).copied().unwrap_or(0));
            count += 1;
        }
    }
    let groups = &groups[..count];
    let value =
        |digits: &[u8]| digits.iter().fold(0.0, |value, digit| 10.0 * value + f64::from(digit - b'0'));
    let lengths = |wanted: &[usize]| {
        groups.len() >= wanted.len()
            && groups.iter().zip(wanted).all(|(group, &length)| group.0.len() == length)
    };
    let (fields, last, period) = match groups.iter().position(|&(_, after)| after == b':') {
        Some(at) if groups.get(at + 1)?.1 == b':' => {
            ([groups[at].0, groups[at + 1].0, groups.get(at + 2)?.0], at + 2, 86_400)
        }
        // A spreadsheet shows a time with a fraction as minutes and seconds.
        Some(0) if count == 3 => ([&text[..0], groups[0].0, groups[1].0], 1, 3600),
        Some(at) => ([groups[at].0, groups[at + 1].0, &text[..0]], count - 1, 86_400),
        None if lengths(&[4, 2, 2, 2, 2, 2]) => ([groups[3].0, groups[4].0, groups[5].0], 5, 86_400),
        None if lengths(&[8, 6]) && groups[0].1 != b'.' => {
            ([0, 2, 4].map(|at| &groups[1].0[at..at + 2]), 1, 86_400)
        }
        None => return None,
    };
    let [mut hours, minutes, seconds] = fields.map(value);
    if hours >= 24.0 || minutes >= 60.0 || seconds > 60.0 {
        return None;
    }
    let has = |word: &[u8]| text.windows(2).any(|pair| pair.eq_ignore_ascii_case(word));
    if has(b"am") || has(b"pm") {
        hours = hours % 12.0 + if has(b"pm") { 12.0 } else { 0.0 };
    }
    // After colons, a hyphen starts the time zone.
    let marks: &[u8] = if text.contains(&b':') { b".,:" } else { b".,-_" };
    let fraction = groups
        .get(last + 1)
        .filter(|_| marks.contains(&groups[last].1))
        .map(|group| &group.0[..group.0.len().min(9)]);
    let fraction = fraction.map_or(0.0, |digits| value(digits) / 10f64.powi(digits.len() as i32));
    Some((3600.0 * hours + 60.0 * minutes + seconds + fraction, period))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(read: fn(&[u8], &mut Vec<f32>) -> Result<(), Reason>, text: &str) -> Option<Vec<f32>> {
        let mut out = Vec::new();
        read(text.as_bytes(), &mut out).ok().map(|()| out)
    }

    #[test]
    fn the_quick_paths_agree_with_the_standard_library() {
        for whole in ["0", "-7", "42", "-128", "65535", "999999", "1234567", "-12345678", "123456789012"] {
            for rest in ["", ".", ".5", ".025", ".1234567", ".12345678", ".123456789012345", "e2", ".5E-3"] {
                let text = format!("{whole}{rest}");
                let number = text.parse::<f64>().unwrap() as f32;
                assert_eq!(list(read_list, &format!("{text}, {text}")), Some(vec![number; 2]), "{text}");
            }
        }
    }

    #[test]
    fn a_damaged_list_is_no_list() {
        for text in ["1 2-3", "1 - 2", "1 2x", "1.2.3", "12:30", "1 \u{ff}"] {
            assert_eq!(list(read_list, text), None, "{text}");
        }
        assert_eq!(list(read_list, "[np.int8(-5), np.float64(0.5)]"), Some(vec![-5.0, 0.5]));
    }

    #[test]
    fn complex_numbers_are_read_in_every_style() {
        let parts = [1.0, 2.0, 3.0, -4.0, 5.0, -6.0, 0.0, 7.0, 8.0, 0.0, -9.0, 1.0];
        assert_eq!(list(read_complex_list, "(1+2j),3 - 4i,5+-6i 7j;8 -9. +1.e0J").unwrap(), parts);
    }

    #[test]
    fn marks_of_thousands_and_decimals_are_told_apart() {
        let marks = ["1,5", "1.234,5", "1,234,567", "0,125", "1,234", "1.234"]
            .map(|text| decimal_mark(text.as_bytes()));
        assert_eq!(marks, [Some(b','), Some(b','), Some(b'.'), Some(b','), None, None]);
        assert_eq!(scalar(b"1.234,5", b','), Some(1234.5));
    }

    #[test]
    fn times_are_read_whatever_the_date() {
        for text in [
            "2026-03-06T16:49:37.25",
            "06/03/2026 4:49:37,250 PM",
            "16:49:37.25",
            "2026-03-06_16-49-37-250",
            "20260306_164937_25",
            "2026-03-06T16:49:37.25-05:00",
            "16:49:37:250",
        ] {
            assert_eq!(time_of_day(text.as_bytes()), Some((60_577.25, 86_400)), "{text}");
        }
        assert_eq!(time_of_day(b"2026-03-06"), None);
    }
}
