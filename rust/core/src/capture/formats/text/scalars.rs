//! The one number or time in a cell, as the countries of the world write them.

/// A comma for a point, and a point for a comma.
fn other_mark(mark: u8) -> u8 {
    if mark == b',' { b'.' } else { b',' }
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
    let thousands = other_mark(decimal);
    out.clear();
    out.extend(
        text.iter().filter(|&&byte| byte != thousands).map(|&byte| if byte == decimal { b'.' } else { byte }),
    );
}

/// The one number in a cell, in a table with this `decimal` mark.
pub fn scalar(text: &[u8], decimal: u8) -> Option<f64> {
    let thousands = other_mark(decimal);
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
    let (mark, other) = (text[last], other_mark(text[last]));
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
    let value = |digits: &[u8]| {
        digits.iter().take(9).fold(0, |value, digit| 10 * value + u32::from(digit - b'0')) as f64
    };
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
    if let [.., half, b'm' | b'M'] = text {
        hours = hours % 12.0 + if half | 0x20 == b'p' { 12.0 } else { 0.0 };
    }
    // After colons, a hyphen starts the time zone.
    let marks: &[u8] = if text.contains(&b':') { b".,:" } else { b".,-_" };
    let fraction = groups
        .get(last + 1)
        .filter(|_| marks.contains(&groups[last].1))
        .map(|group| &group.0[..group.0.len().min(9)]);
    let fraction = fraction.map_or(0.0, |digits| value(digits) / f64::from(10u32.pow(digits.len() as u32)));
    Some((3600.0 * hours + 60.0 * minutes + seconds + fraction, period))
}

#[cfg(test)]
mod tests {
    use super::*;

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
