//! ESP32 logs: a line of text for each frame, from ESP32-CSI-Tool, esp-csi or esp-radar.

pub mod buffer;
pub mod columns;
mod fields;
pub mod layout;

use crate::capture::error::Reason;
use crate::capture::frame::Frame;
use crate::capture::log::{DAMAGED, Log};
use crate::capture::wrapping_clock::WrappingClock;

use super::cells::unquoted;
use super::lists::{self, BAD_LIST};
use columns::{BAD_COLUMNS, Columns, NO_INTEGER, has_column_names, has_word, reorders_columns};
use fields::Fields;

const MARK: &[u8] = b"CSI_DATA";
const LONGEST_LINE: usize = 1 << 14;
pub const UNMARKED: Reason = "lines without CSI_DATA and a separator before their columns";
/// Column names are looked for this far into a line.
const LONGEST_HEADER: usize = 400;

#[derive(Default)]
pub struct Esp32 {
    clock: WrappingClock,
    fields: Fields,
    /// The current row's list.
    numbers: Vec<f32>,
}

/// The separator after the mark, if a row starts here. Spreadsheets add quotes and change the separator.
fn row_separator(text: &[u8]) -> Option<u8> {
    let (mark, rest) = text.split_at_checked(MARK.len())?;
    if !mark.eq_ignore_ascii_case(MARK) {
        return None;
    }
    rest.iter().take(4).copied().find(|byte| !b"\" ".contains(byte)).filter(|byte| b",;\t|".contains(byte))
}

/// Where the first row in `line` starts, and its separator.
fn find_row(line: &[u8]) -> Option<(usize, u8)> {
    let mut marks = memchr::memchr_iter(b'_', line).filter_map(|underscore| underscore.checked_sub(3));
    marks.find_map(|at| Some((at, row_separator(&line[at..])?)))
}

/// For each row of a line: where it starts, what follows its mark, and its separator. A lost line end leaves
/// several rows on one line.
fn rows(line: &[u8]) -> impl Iterator<Item = (usize, &[u8], u8)> {
    let mut next = find_row(line);
    std::iter::from_fn(move || {
        let (start, separator) = next?;
        let body = start + MARK.len();
        next = find_row(&line[body..]).map(|(at, separator)| (body + at, separator));
        Some((start, &line[body..next.map_or(line.len(), |(at, _)| at)], separator))
    })
}

/// Whether a row starts here, or `None` if more bytes are needed to tell.
pub fn starts_row(text: &[u8], at_end: bool) -> Option<bool> {
    (at_end || text.len() >= MARK.len() + 4).then(|| row_separator(text).is_some())
}

pub fn has_mark(line: &[u8]) -> bool {
    find_row(line).is_some()
}

/// Whether text without a sound row is meant to be a log all the same.
pub fn resembles(text: &[u8]) -> bool {
    let start = &text[..text.len().min(LONGEST_LINE)];
    has_column_names(start) || has_word(start, MARK)
}

/// Whether a row has a tool's columns, but a spreadsheet has rounded its clock.
pub fn is_reformatted(line: &[u8]) -> bool {
    rows(line).any(|(_, text, separator)| Esp32::default().row(text, separator).err() == Some(NO_INTEGER))
}

/// Counts a line that gives no frame, by its reason.
pub fn count_unread(line: &[u8], log: &mut Log) {
    Esp32::default().each_row(line, log, |_, _, log| log.skip(BAD_COLUMNS));
}

/// Whether a line without a row is a header or holds nothing.
fn is_furniture(line: &[u8]) -> bool {
    !line.iter().any(u8::is_ascii_alphanumeric) || has_column_names(line)
}

/// Whether `text` is what is left of a row, and not something that a terminal or a spreadsheet puts before one.
fn is_wreckage(text: &[u8]) -> bool {
    !text.is_empty() && (MARK.starts_with(text) || text.contains(&0) || str::from_utf8(text).is_err())
}

impl Esp32 {
    pub fn new(upper_first: Option<bool>) -> Self {
        Self { fields: Fields::new(upper_first), ..Self::default() }
    }

    /// Whether `line`, which follows the lines `before`, has a sound row of a known tool.
    pub fn takes<'a>(line: &[u8], mut before: impl Iterator<Item = &'a [u8]>) -> bool {
        rows(line).any(|(_, text, separator)| Self::default().row(text, separator).is_ok())
            && !before.any(reorders_columns)
    }

    pub fn scan(&mut self, bytes: &[u8], position: u64, at_end: bool, log: &mut Log) -> usize {
        let mut done = 0;
        loop {
            let window = &bytes[done..bytes.len().min(done + LONGEST_LINE)];
            let length = match memchr::memchr2(b'\n', b'\r', window) {
                Some(end) => end + 1,
                // With no line end in sight, cut before the next row.
                None if window.len() == LONGEST_LINE => {
                    find_row(&window[1..]).map_or(LONGEST_LINE - 2 * MARK.len(), |(at, _)| at + 1)
                }
                None if at_end && self.is_whole(window) => window.len(),
                None => return done,
            };
            log.position = position + done as u64;
            self.read_line(&window[..length], log);
            done += length;
        }
    }

    /// Reads a datagram, whose last line need not end.
    pub fn read_lines(&mut self, text: &[u8], log: &mut Log) {
        text.split(|byte| b"\n\r\0".contains(byte)).for_each(|line| self.read_line(line, log));
    }

    fn read_line(&mut self, line: &[u8], log: &mut Log) {
        self.each_row(line.trim_ascii_end(), log, |fields, (frame, dialect), log| {
            log.dialect.get_or_insert(dialect);
            fields.push(frame, log);
        });
    }

    /// Whether a last line without a line end was finished.
    fn is_whole(&mut self, line: &[u8]) -> bool {
        let Some((start, separator)) = find_row(line) else { return false };
        // Base64 has no closing mark, so it counts as whole from the 52 tones of the shortest list on.
        self.read_numbers(&line[start..], separator).is_ok()
            && (line.contains(&b']') || self.numbers.len() >= 2 * 52)
    }

    /// Hands each sound row of a line to `keep`, and counts the rest.
    fn each_row(
        &mut self,
        line: &[u8],
        log: &mut Log,
        keep: impl Fn(&Fields, (Frame, &'static str), &mut Log),
    ) {
        let mut rows = rows(line).peekable();
        match rows.peek() {
            None if !is_furniture(line) => log.skip(UNMARKED),
            None if is_wreckage(line) => log.skip(DAMAGED),
            Some(&(start, ..)) if is_wreckage(&line[..start]) => log.skip(DAMAGED),
            _ => {}
        }
        for (start, text, separator) in rows {
            match self.row(text, separator) {
                Ok(row) => keep(&self.fields, row, log),
                // A header can end with the mark.
                Err(_) if start > 0 && has_column_names(&line[..start.min(LONGEST_HEADER)]) => {}
                Err(reason) => log.skip(reason),
            }
        }
    }

    /// The frame in what follows the mark, and the dialect.
    fn row(&mut self, text: &[u8], separator: u8) -> Result<(Frame, &'static str), Reason> {
        let columns = Columns::read(self.read_numbers(text, separator)?, separator)?;
        let mut frame = self.fields.frame(&self.numbers, &columns.control)?;
        frame.transmitter = Some(columns.transmitter);
        frame.rssi_dbm = columns.rssi_dbm;
        frame.time = self.clock.seconds(columns.microseconds);
        Ok((frame, columns.dialect))
    }

    /// Reads the row's list, in brackets or in base64, and gives the text before it.
    fn read_numbers<'a>(&mut self, text: &'a [u8], separator: u8) -> Result<&'a [u8], Reason> {
        self.numbers.clear();
        // Labels, colour codes and messages have brackets too.
        let starts_list = |&open: &usize| {
            text[open - open.min(1)] != 0x1b
                && text.get(open + 1).is_none_or(|byte| !byte.is_ascii_alphabetic())
        };
        if let Some(open) = memchr::memchr_iter(b'[', text).find(starts_list) {
            let length = memchr::memchr(b']', &text[open..]).ok_or(BAD_LIST)?;
            lists::read_list(&text[open + 1..open + length], &mut self.numbers)?;
            return Ok(&text[..open]);
        }
        let text = &text[..memchr::memchr(0x1b, text).unwrap_or(text.len())];
        let end = text.iter().rposition(|&byte| byte != separator).map_or(0, |last| last + 1);
        let last = memchr::memrchr(separator, &text[..end]).ok_or(BAD_LIST)?;
        lists::read_base64(unquoted(&text[last + 1..end]), &mut self.numbers)?;
        Ok(&text[..last])
    }
}
