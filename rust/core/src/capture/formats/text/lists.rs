//! Lists of numbers as scripts, spreadsheets and MATLAB print them.

use base64::Engine;

use crate::capture::error::Reason;

pub const BAD_LIST: Reason = "lines whose list of numbers is cut or damaged";

/// Whether a byte stands between the numbers of a list.
#[inline(always)]
fn is_gap(byte: u8) -> bool {
    matches!(
        byte,
        b' ' | b'\t' | b'\r' | b'\n' | b',' | b';' | b'|' | b'"' | b'\'' | b'(' | b')' | b'[' | b']'
    )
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

/// Adds the signed bytes in base64 `text` to `out`.
pub fn read_base64(text: &[u8], out: &mut Vec<f32>) -> Result<(), Reason> {
    let bytes = base64::engine::general_purpose::STANDARD.decode(text).map_err(|_| BAD_LIST)?;
    out.extend(bytes.iter().map(|byte| f32::from(byte.cast_signed())));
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

#[cfg(test)]
mod tests {
    use super::*;

    fn list(read: fn(&[u8], &mut Vec<f32>) -> Result<(), Reason>, text: &str) -> Option<Vec<f32>> {
        let mut out = Vec::new();
        read(text.as_bytes(), &mut out).ok().map(|()| out)
    }

    #[test]
    fn numbers_agree_with_the_standard_library() {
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
