//! Cutting a line into cells. Quotes and brackets keep a list in one.

use std::borrow::Cow;

use super::lines::SHORTEST_BASE64;
use super::lists::{self, BAD_LIST};
use super::scalars;
use crate::capture::error::Reason;
use crate::capture::frame::Mac;

/// The likeliest first. A space stands for any run of spaces.
const SEPARATORS: [u8; 5] = *b"\t;|, ";
/// What the Arduino monitor puts after its time.
const ARROW: &[u8] = b" -> ";
/// A cell with this many numbers is a list.
const SHORTEST_LIST: usize = 8;

/// A line without what terminals, editors and JSON put around its cells.
pub fn bare(line: &[u8]) -> Cow<'_, [u8]> {
    fn trimmed(line: &[u8]) -> &[u8] {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        match trim(line, |byte| b" \r\n".contains(byte)) {
            [b'{', inside @ .., b'}'] | [b'{', inside @ .., b'}', b','] => inside,
            // A spreadsheet that did not know the separator takes each line for one cell.
            [b'"', inside @ .., b'"'] if has_doubled_quotes_only(inside) && !inside.starts_with(b"[") => {
                inside
            }
            line => line,
        }
    }
    if line.iter().fold(true, |is_plain, &byte| is_plain & (byte != 0x1b) & byte.is_ascii()) {
        return trimmed(line).into();
    }
    // Typography has a minus sign of its own, and spaces between thousands.
    let typed = String::from_utf8_lossy(line).replace('\u{2212}', "-").replace(['\u{a0}', '\u{202f}'], "");
    let line = typed.as_bytes();
    let mut parts = line.split(|&byte| byte == 0x1b);
    let mut plain = parts.next().unwrap_or_default().to_vec();
    for part in parts {
        plain.extend(
            &part[part.iter().position(u8::is_ascii_alphabetic).map_or(part.len(), |last| last + 1)..],
        );
    }
    trimmed(&plain).to_vec().into()
}

fn has_doubled_quotes_only(text: &[u8]) -> bool {
    memchr::memchr_iter(b'"', text).all(|at| text[at + 1..].starts_with(b"\"") || text[..at].ends_with(b"\""))
}

#[inline]
fn trim(text: &[u8], is_blank: impl Fn(&u8) -> bool) -> &[u8] {
    let start = text.iter().position(|byte| !is_blank(byte)).unwrap_or(text.len());
    &text[start..text.iter().rposition(|byte| !is_blank(byte)).map_or(start, |last| last + 1)]
}

/// The length of the cell that `text` starts with.
fn cell_length(text: &[u8], separator: u8) -> usize {
    let mut at = 0;
    while let Some(&byte) = text.get(at) {
        match byte {
            _ if byte == separator => return at,
            b'"' => at += 1 + memchr::memchr(b'"', &text[at + 1..]).unwrap_or(text.len()),
            b'[' => {
                let mut depth = 0;
                let mut brackets = memchr::memchr2_iter(b'[', b']', &text[at..]);
                let close = brackets.find(|&place| {
                    depth += if text[at + place] == b'[' { 1 } else { -1 };
                    depth == 0
                });
                at += close.unwrap_or(text.len());
            }
            _ => {}
        }
        at += 1;
    }
    text.len()
}

/// Cells side by side that are taken as one: all but the first `before` and the last `after` of a line.
#[derive(Clone, Copy)]
pub struct Run {
    pub before: usize,
    pub after: usize,
}

/// Puts the cells of a bare line in `cells`.
pub fn split<'a>(line: &'a [u8], separator: u8, run: Option<Run>, cells: &mut Vec<&'a [u8]>) {
    let unspaced = |text: &'a [u8]| if separator == b' ' { text.trim_ascii() } else { text };
    let mut rest = Some(line);
    cells.clear();
    if line.get(2) == Some(&b':')
        && let Some(at) = line.windows(ARROW.len()).take(16).position(|part| part == ARROW)
    {
        cells.push(&line[..at]);
        rest = Some(&line[at + ARROW.len()..]);
    }
    while let Some(mut text) = rest.map(unspaced) {
        if let Some(Run { after, .. }) = run.filter(|run| run.before == cells.len()) {
            let first = cells.len();
            for _ in 0..after {
                let unquoted = text.strip_suffix(b"\"").and_then(|text| memchr::memrchr(b'"', text));
                let Some(at) = memchr::memrchr(separator, &text[..unquoted.unwrap_or(text.len())]) else {
                    break;
                };
                cells.push(&text[at + 1..]);
                text = unspaced(&text[..at]);
            }
            cells.push(text);
            return cells[first..].reverse();
        }
        let length = cell_length(text, separator);
        cells.push(&text[..length]);
        rest = text.get(length + 1..);
    }
}

pub fn unquoted(cell: &[u8]) -> &[u8] {
    trim(cell, |byte| matches!(byte, b'"' | b'\'' | b' ' | b'\t' | b'{' | b'}'))
}

/// The label and the content of a cell such as `rssi=-40` or `"csi": [1, 2]`. Most have no label.
pub fn labelled(cell: &[u8]) -> (&[u8], &[u8]) {
    const LONGEST_LABEL: usize = 48;
    let (mut label, mut content) = (&cell[..0], unquoted(cell));
    // A logger's own label can come first, as in `I (50) csi: time=12`.
    while content.first().is_some_and(u8::is_ascii_alphabetic)
        && let Some(at) = content.iter().take(LONGEST_LABEL).position(|byte| b":=".contains(byte))
        && Mac::parse(content).is_none()
    {
        (label, content) = (unquoted(&content[..at]), unquoted(&content[at + 1..]));
    }
    (label, content)
}

pub fn content(cell: &[u8]) -> &[u8] {
    labelled(cell).1
}

/// The part of a cell that holds its numbers.
pub fn list(cell: &[u8]) -> Result<&[u8], Reason> {
    let content = content(cell);
    let Some(open) = memchr::memchr(b'[', content) else { return Ok(content) };
    Ok(&content[open..open + memchr::memrchr(b']', &content[open..]).ok_or(BAD_LIST)?])
}

/// Adds the real numbers in `text` to `out`. They can be in base64.
pub fn read_numbers(text: &[u8], out: &mut Vec<f32>) -> Result<(), Reason> {
    let is_base64 = text.len() >= SHORTEST_BASE64
        && text[..40].iter().all(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(byte));
    if is_base64 { lists::read_base64(text, out) } else { lists::read_list(text, out) }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Empty,
    Number,
    /// This many numbers, or complex numbers.
    List(usize),
    /// A few numbers, as cutting a line at the wrong separator leaves.
    Several,
    Text,
}

impl Kind {
    /// The kind of a cell, and whether it holds complex numbers.
    pub fn of(cell: &[u8], scratch: &mut Vec<f32>) -> (Self, bool) {
        let size = cell.strip_prefix(b"-").unwrap_or(cell);
        let digits = size.iter().filter(|byte| byte.is_ascii_digit()).count();
        let is_plain = digits > 0 && digits + usize::from(size.contains(&b'.')) == size.len();
        if cell.len() <= 32 && (is_plain || fast_float2::parse::<f64, _>(cell).is_ok()) {
            return (Self::Number, false);
        }
        let Ok(text) = list(cell) else { return (Self::Text, false) };
        let is_scalar = || [b'.', b','].iter().any(|&mark| scalars::scalar(text, mark).is_some());
        scratch.clear();
        let is_complex = read_numbers(text, scratch).is_err();
        if is_complex && !read_complex(text, scratch) {
            return (if is_scalar() { Self::Number } else { Self::Text }, false);
        }
        let kind = match scratch.len() >> usize::from(is_complex) {
            0 => Self::Empty,
            1 => Self::Number,
            count @ SHORTEST_LIST.. => Self::List(count),
            _ if is_scalar() => Self::Number,
            _ if cell.iter().any(|byte| b"\"[".contains(byte)) => Self::Text,
            _ => Self::Several,
        };
        (kind, is_complex)
    }

    pub fn count(self) -> usize {
        match self {
            Self::Number => 1,
            Self::List(count) => count,
            _ => 0,
        }
    }
}

/// Puts the parts of `text` in `out`, if it is one complex number with decimal commas, or else a list of them.
fn read_complex(text: &[u8], out: &mut Vec<f32>) -> bool {
    let mut read = |text: &[u8]| {
        out.clear();
        lists::read_complex_list(text, out).ok().map(|()| out.len())
    };
    if text.len() < 64 {
        let mut plain = Vec::new();
        scalars::with_points(text, b',', &mut plain);
        if read(&plain) == Some(2) {
            return true;
        }
    }
    read(text).is_some()
}

/// The separator of a few bare `rows`: the likeliest that cuts them into whole numbers and lists.
pub fn separator_of(rows: &[&[u8]]) -> u8 {
    let (mut cells, mut scratch) = (Vec::new(), Vec::new());
    let present: Vec<u8> = SEPARATORS
        .into_iter()
        .filter(|&separator| {
            2 * rows.iter().filter(|row| cell_length(row, separator) < row.len()).count() > rows.len()
        })
        .collect();
    let is_clean = |&separator: &u8| {
        let spoilt = rows.iter().filter(|row| {
            split(row, separator, None, &mut cells);
            cells.iter().take(64).any(|cell| Kind::of(cell, &mut scratch).0 == Kind::Several)
        });
        4 * spoilt.count() <= rows.len()
    };
    match present[..] {
        [] => b',',
        [only] => only,
        _ => present.iter().copied().find(is_clean).unwrap_or(present[0]),
    }
}
