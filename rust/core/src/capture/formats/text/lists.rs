//! Lists of numbers as scripts, spreadsheets and MATLAB print them.
//!
//! Short numbers are converted in vectorised batches. With `fast-float2` alone, `dorf.read` takes up to 1.5 times
//! as long on large tables and logs (`benches/tables.py`).

use base64::Engine;

use crate::capture::error::Reason;
use crate::support::simd::kernel;

pub const BAD_LIST: Reason = "lines whose list of numbers is cut or damaged";

const BYTES: u64 = 0x0101_0101_0101_0101;

/// Whether a byte stands between the numbers of a list. Without branches, so that it is vectorised.
#[inline(always)]
fn is_gap(byte: u8) -> bool {
    b" \t\r\n,;|\"'()[]".iter().fold(false, |is_gap, &gap| is_gap | (byte == gap))
}

/// The `N` bytes from `at`, with spaces after the end.
#[inline(always)]
fn bytes_at<const N: usize>(text: &[u8], at: usize) -> [u8; N] {
    let rest = text.get(at..).unwrap_or_default();
    rest.first_chunk().copied().unwrap_or_else(|| {
        let mut bytes = [b' '; N];
        bytes[..rest.len()].copy_from_slice(rest);
        bytes
    })
}

/// A bit for each of the 64 bytes from `at`, set where it is a gap.
#[inline(always)]
fn gaps_at(text: &[u8], at: usize) -> u64 {
    let flags = bytes_at::<64>(text, at).map(|byte| u8::from(is_gap(byte)));
    let packed = |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rev().fold(0, |bits, eight| bits << 8 | packed(eight))
}

/// The number that eight digits make, the first in the lowest byte.
#[inline(always)]
fn of_digits(digits: u64) -> i32 {
    let pairs = (digits.wrapping_mul(10).wrapping_add(digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let four = |pairs: u32| (pairs & 0xff) * 100 + (pairs >> 16);
    (four(pairs as u32) * 10_000 + four((pairs >> 32) as u32)).cast_signed()
}

/// A one in each byte that is above 9.
#[inline(always)]
fn non_digits(digits: u64) -> u64 {
    ((digits.wrapping_add(BYTES * 0x76) | digits) >> 7) & BYTES
}

/// The plain number in the first `length` bytes of `word`, or NaN for anything else. It has no branch, so that
/// it is vectorised.
#[inline(always)]
fn short_number(word: u64, length: u64) -> f32 {
    let is_negative = word & 0xff == u64::from(b'-');
    let zeros = (BYTES * 0x30) ^ if is_negative { u64::from(b'-' ^ b'0') } else { 0 };
    let digits = (word ^ zeros) << (length.wrapping_neg().wrapping_mul(8) & 63);
    let point = non_digits(digits);
    let (has_point, before) = (point != 0, point.wrapping_sub(1));
    let its_byte = (point << 8).wrapping_sub(point);
    let is_plain = (point & before == 0) & (digits & its_byte == (BYTES * u64::from(b'.' ^ b'0')) & its_byte);
    let has_digits = (length <= 8) & (length > u64::from(is_negative) + u64::from(has_point));
    let joined = if has_point { (digits & before) << 8 | digits & !(before | its_byte) } else { digits };
    // Seven digits and their power of ten are exact in an f32, so the quotient is rounded once.
    let magnitude = of_digits(joined) as f32 / of_digits(if has_point { point } else { 1 << 56 }) as f32;
    let number = f32::from_bits(magnitude.to_bits() | u32::from(is_negative) << 31);
    if is_plain & has_digits { number } else { f32::NAN }
}

/// A number with 16 to 24 digits and one point among its first, as Python prints a float. Its first 15 digits are
/// more than an f32 holds, so the others are only checked.
#[inline(always)]
fn long_decimal(token: &[u8]) -> Option<f64> {
    const SCALES: [f64; 4] = [1e-15, 1e-14, 1e-13, 1e-12];
    let is_negative = token.first() == Some(&b'-');
    let text = token.get(usize::from(is_negative)..).filter(|text| (16..=24).contains(&text.len()))?;
    let [first, second, last] =
        [0, 8, text.len() - 8].map(|at| u64::from_le_bytes(bytes_at(text, at)) ^ (BYTES * 0x30));
    let point = non_digits(first);
    let place = point.trailing_zeros() as usize / 8;
    let scale = SCALES.get(place).filter(|_| point.is_power_of_two() && text[place] == b'.')?;
    let joined = (first & (point - 1)) << 8 | first & !((point << 8) - 1);
    let magnitude = (f64::from(of_digits(joined)) * 1e8 + f64::from(of_digits(second))) * scale;
    (non_digits(second) | non_digits(last) == 0 && joined != 0).then_some(if is_negative {
        -magnitude
    } else {
        magnitude
    })
}

/// The number that starts at `at`, and where it ends.
#[inline]
fn number_at(text: &[u8], at: usize) -> Option<(f32, usize)> {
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
    // A lone number is not worth a batch.
    if text.len() <= 32
        && let Ok(number) = fast_float2::parse::<f64, _>(text)
    {
        out.push(number as f32);
        return Ok(());
    }
    read_long_list(text, out)
}

/// Adds the signed bytes in base64 `text` to `out`.
pub fn read_base64(text: &[u8], out: &mut Vec<f32>) -> Result<(), Reason> {
    let bytes = base64::engine::general_purpose::STANDARD.decode(text).map_err(|_| BAD_LIST)?;
    out.extend(bytes.iter().map(|byte| f32::from(byte.cast_signed())));
    Ok(())
}

/// The places of a list's numbers, gathered so that they can be converted together.
struct Batch {
    starts: [u32; Self::ROOM],
    ends: [u32; Self::ROOM],
    /// There is one end fewer while a number goes on into the next block.
    counts: (usize, usize),
}

impl Batch {
    const ROOM: usize = 128;

    /// Notes the places of the set `bits` of the block at `block`.
    #[inline(always)]
    fn note(places: &mut [u32; Self::ROOM], count: &mut usize, block: usize, mut bits: u64) {
        let more = bits.count_ones() as usize;
        // Going on to a whole number of eights makes the loop's end predictable.
        for eight in places[*count..].as_chunks_mut::<8>().0.iter_mut().take(more.div_ceil(8)) {
            for place in eight {
                *place = block as u32 + bits.trailing_zeros();
                bits &= bits.wrapping_sub(1);
            }
        }
        *count += more;
    }

    /// Adds the numbers that have ended to `out`, and forgets them.
    #[inline(always)]
    fn convert(&mut self, text: &[u8], out: &mut Vec<f32>) -> Result<(), Reason> {
        let (count, first) = (self.counts.1, out.len());
        let mut words = [0; Self::ROOM];
        for (word, &start) in words.iter_mut().zip(&self.starts[..count]) {
            *word = u64::from_le_bytes(bytes_at(text, start as usize));
        }
        out.resize(first + count.next_multiple_of(16), 0.0);
        for (((number, &word), &start), &end) in
            out[first..].iter_mut().zip(&words).zip(&self.starts).zip(&self.ends)
        {
            *number = short_number(word, end.wrapping_sub(start).into());
        }
        out.truncate(first + count);
        if out[first..].iter().fold(false, |any, number| any | number.is_nan()) {
            let mut kept = first;
            for (index, (&start, &end)) in self.starts.iter().zip(&self.ends[..count]).enumerate() {
                let (number, token) = (out[first + index], &text[start as usize..end as usize]);
                out[kept] = match number {
                    _ if !number.is_nan() => number,
                    _ if token.starts_with(b"np.") => continue,
                    _ => {
                        long_decimal(token).or_else(|| fast_float2::parse(token).ok()).ok_or(BAD_LIST)? as f32
                    }
                };
                kept += 1;
            }
            out.truncate(kept);
        }
        self.starts[0] = self.starts[count];
        self.counts = (self.counts.0 - count, 0);
        Ok(())
    }
}

kernel! {
    fn read_long_list<'a>(_simd: S, text: &'a [u8], out: &'a mut Vec<f32>) -> Result<(), Reason> {
        let mut batch = Batch { starts: [0; Batch::ROOM], ends: [0; Batch::ROOM], counts: (0, 0) };
        let mut follows_gap = 1;
        // The last block reaches past the text, so that its last number ends.
        for block in (0..=text.len()).step_by(64) {
            let gaps = gaps_at(text, block);
            let changes = gaps ^ (gaps << 1 | follows_gap);
            Batch::note(&mut batch.starts, &mut batch.counts.0, block, changes & !gaps);
            Batch::note(&mut batch.ends, &mut batch.counts.1, block, changes & gaps);
            follows_gap = gaps >> 63;
            if batch.counts.0 >= Batch::ROOM - 32 || block + 64 > text.len() {
                batch.convert(text, out)?;
            }
        }
        Ok(())
    }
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
            for rest in [
                "",
                ".",
                ".5",
                ".025",
                ".1234567",
                ".12345678",
                ".123456789012345",
                ".00012345678901234",
                ".123456789012345e-3",
                "e2",
                ".5E-3",
            ] {
                let text = format!("{whole}{rest}");
                let number = text.parse::<f64>().unwrap() as f32;
                assert_eq!(list(read_list, &format!("{text}, {text}")), Some(vec![number; 2]), "{text}");
            }
        }
    }

    #[test]
    fn numbers_may_lie_anywhere_in_a_long_list() {
        let numbers: Vec<f32> = (0..300)
            .map(|index: i32| ((index * 7919) % 20_001 - 10_000) as f32 / [1.0, 8.0, 3.0][index as usize % 3])
            .collect();
        for (indent, gap) in (0..70).flat_map(|indent| [(indent, ","), (indent, ", ")]) {
            let text = " ".repeat(indent) + &numbers.iter().map(f32::to_string).collect::<Vec<_>>().join(gap);
            assert_eq!(list(read_list, &text).unwrap(), numbers);
        }
        assert_eq!(list(read_list, &"1,".repeat(100)).unwrap(), [1.0; 100]);
    }

    #[test]
    fn a_damaged_list_is_no_list() {
        for text in ["1 2-3", "1 - 2", "1 2x", "1 . 2", "1 -. 2", "1.2.3", "12:30", "1 \u{ff}"] {
            assert_eq!(list(read_list, text), None, "{text}");
        }
        assert_eq!(list(read_list, "[np.int8(-5), np.float64(0.5)]"), Some(vec![-5.0, 0.5]));
    }

    #[test]
    fn complex_numbers_are_read_in_every_style() {
        let parts = [1.0, 2.0, 3.0, -4.0, 5.0, -6.0, 0.0, 7.0, 8.0, 0.0, -9.0, 1.0];
        assert_eq!(list(read_complex_list, "(1+2j),3 - 4i,5+-6i 7j;8 -9. +1.e0J").unwrap(), parts);
    }
}
