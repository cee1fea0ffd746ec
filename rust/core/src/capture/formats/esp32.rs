//! ESP32 logs: a line of text for each frame, from ESP32-CSI-Tool, esp-csi or esp-radar.
//!
//! Column names vary between the tools and positions do not, so the columns are counted from the MAC address.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use crate::capture::clock::WrappingClock;
use crate::capture::error::Reason;
use crate::capture::frame::{Junk, Mac};
use crate::capture::log::{DAMAGED, Log};
use crate::capture::records::Scan;
use crate::capture::tones::channel_khz;

use super::esp32_fields::{self, Radio};

const MARK: &[u8] = b"CSI_DATA";
const LONGEST_LINE: usize = 1 << 14;
const BAD_COLUMNS: Reason = "lines with missing, reordered or damaged columns";
const NO_INTEGER: Reason =
    "lines with a column that is no plain integer (mind a spreadsheet's number format)";
const BAD_LIST: Reason = "lines whose list of numbers is cut or damaged";

#[derive(Default)]
pub struct Esp32 {
    clock: WrappingClock,
    /// The current line's numbers, as little-endian i16.
    numbers: Vec<[u8; 2]>,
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
    let marks = memchr::memchr_iter(b'_', line).filter_map(|underscore| underscore.checked_sub(3));
    marks.into_iter().find_map(|at| Some((at, row_separator(&line[at..])?)))
}

/// Whether a line without a row is a header or holds nothing.
fn is_furniture(line: &[u8]) -> bool {
    !line.iter().any(u8::is_ascii_alphanumeric) || has_column_names(line)
}

fn has_column_names(text: &[u8]) -> bool {
    ["mac", "rssi", "noise_floor"].iter().all(|name| has_word(text, name.as_bytes()))
}

fn has_word(text: &[u8], word: &[u8]) -> bool {
    text.windows(word.len()).any(|part| part.eq_ignore_ascii_case(word))
}

/// Whether `text` is what is left of a row, and not something that a terminal or a spreadsheet puts before one.
fn is_wreckage(text: &[u8]) -> bool {
    !text.is_empty() && (MARK.starts_with(text) || text.contains(&0) || str::from_utf8(text).is_err())
}

fn unquoted(cell: &[u8]) -> &[u8] {
    let is_content = |byte: &u8| !matches!(byte, b'"' | b' ' | b'\t');
    let start = cell.iter().position(is_content).unwrap_or(cell.len());
    &cell[start..cell.iter().rposition(is_content).map_or(start, |last| last + 1)]
}

/// A whole number, also where a spreadsheet gave it zeros after the point.
fn integer(cell: &[u8]) -> Option<i64> {
    let (whole, fraction) =
        cell.split_at(cell.iter().position(|byte| b".,".contains(byte)).unwrap_or(cell.len()));
    let exact = fraction.len() <= 3 && fraction.iter().skip(1).all(|&digit| digit == b'0');
    str::from_utf8(whole).ok().filter(|_| exact)?.parse().ok()
}

impl Esp32 {
    fn read_line(&mut self, line: &[u8], log: &mut Log) {
        let mut row = find_row(line);
        match row {
            None if !is_furniture(line) => {
                log.skip("lines without CSI_DATA and a separator before their columns")
            }
            None if is_wreckage(line) => log.skip(DAMAGED),
            Some((start, _)) if is_wreckage(&line[..start]) => log.skip(DAMAGED),
            _ => {}
        }
        // A lost line end leaves several rows on one line.
        while let Some((start, separator)) = row {
            let body = start + MARK.len();
            row = find_row(&line[body..]).map(|(at, separator)| (body + at, separator));
            let text = &line[body..row.map_or(line.len(), |(at, _)| at)];
            match self.read_row(text, separator, log) {
                Err(_) if start > 0 && is_furniture(line) => {}
                Err(reason) => log.skip(reason),
                Ok(()) => {}
            }
        }
    }

    /// Reads what follows the mark.
    fn read_row(&mut self, text: &[u8], separator: u8, log: &mut Log) -> Result<(), Reason> {
        let head = self.read_numbers(text, separator)?;
        let mut cells: Vec<&[u8]> = head.split(|&byte| byte == separator).skip(1).collect();
        cells.pop_if(|cell| unquoted(cell).is_empty());
        let (place, transmitter) = cells
            .iter()
            .enumerate()
            .find_map(|(place, cell)| Some((place, Mac::parse(unquoted(cell))?)))
            .ok_or(BAD_COLUMNS)?;
        let (before, columns) = cells.split_at(place);
        // Half of a quoted cell, such as "1,000", would move every column after it.
        if columns.iter().any(|cell| cell.starts_with(b"\"") != cell.ends_with(b"\"")) {
            return Err(NO_INTEGER);
        }
        let column = |index: usize| integer(unquoted(columns[index])).ok_or(NO_INTEGER);

        let is_tool = before.len() == 1 && unquoted(before[0]).first().is_some_and(u8::is_ascii_alphabetic);
        // ESP32-CSI-Tool does not print the flag, but its lists have the junk.
        let junk = if is_tool || column(columns.len() - 1)? != 0 { Junk::FirstWord } else { Junk::None };
        let carrier = |index| u32::try_from(column(index)?).ok().and_then(channel_khz).ok_or(BAD_COLUMNS);
        let (dialect, mut frame, microseconds) = match columns.len() {
            12 if !is_tool => {
                ("esp-csi-c5-c6", esp32_fields::single(&self.numbers, carrier(6)?, junk)?, column(7)?)
            }
            count if count >= 22 + usize::from(is_tool) => {
                let (width, stbc, secondary) = (column(5)?, column(9)?, column(15)?);
                if !matches!((width, stbc, secondary), (0..=1, 0..=3, 0..=2)) {
                    return Err(BAD_COLUMNS);
                }
                let side = [0, 1, -1][secondary as usize];
                let radio =
                    Radio { primary_khz: carrier(14)?, side, wide: width == 1, stbc: stbc != 0, junk };
                let dialect = match before.len() {
                    _ if is_tool => "esp32-csi-tool",
                    0 | 1 => "esp-csi",
                    _ => "esp-radar",
                };
                (dialect, radio.frame(self.numbers.len())?, column(16)?)
            }
            _ => return Err(BAD_COLUMNS),
        };
        frame.transmitter = Some(transmitter);
        frame.rssi_dbm = column(1)? as f32;
        // The tools print the unsigned clock with %d, so it turns negative after 36 minutes.
        frame.time = self.clock.seconds(microseconds as u32);
        log.dialect.get_or_insert(dialect);
        log.push(frame, [self.numbers.as_flattened()]);
        Ok(())
    }

    /// Reads the row's list, in brackets or in base64, and gives the text before it.
    fn read_numbers<'a>(&mut self, text: &'a [u8], separator: u8) -> Result<&'a [u8], Reason> {
        self.numbers.clear();
        let Some(open) = memchr::memrchr(b'[', text) else {
            let end = text.iter().rposition(|&byte| byte != separator).map_or(0, |last| last + 1);
            let last = memchr::memrchr(separator, &text[..end]).ok_or(BAD_LIST)?;
            let bytes = BASE64.decode(unquoted(&text[last + 1..end])).map_err(|_| BAD_LIST)?;
            self.numbers.extend(bytes.iter().map(|byte| i16::from(byte.cast_signed()).to_le_bytes()));
            return Ok(&text[..last]);
        };
        let (mut negative, mut magnitude) = (false, None::<i32>);
        for &byte in &text[open + 1..] {
            match byte {
                b'0'..=b'9' => {
                    magnitude = Some((10 * magnitude.unwrap_or(0) + i32::from(byte - b'0')).min(1 << 16))
                }
                b'-' if !negative && magnitude.is_none() => negative = true,
                b' ' | b',' | b';' | b'\t' | b'|' | b'"' | b']' if magnitude.is_some() || !negative => {
                    if let Some(magnitude) = magnitude.take() {
                        let number = i16::try_from(if negative { -magnitude } else { magnitude });
                        self.numbers.push(number.map_err(|_| BAD_LIST)?.to_le_bytes());
                    }
                    negative = false;
                    if byte == b']' {
                        return Ok(&text[..open]);
                    }
                }
                _ => break,
            }
        }
        Err(BAD_LIST)
    }
}

impl Scan for Esp32 {
    fn recognises(&self, bytes: &[u8], at: usize, at_end: bool) -> Option<bool> {
        (at_end || bytes.len() >= at + MARK.len() + 4).then(|| row_separator(&bytes[at..]).is_some())
    }

    fn resembles(&self, bytes: &[u8]) -> bool {
        let start = &bytes[..bytes.len().min(LONGEST_LINE)];
        has_column_names(start) || has_word(start, MARK)
    }

    fn scan(&mut self, bytes: &[u8], position: u64, at_end: bool, log: &mut Log) -> usize {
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
            self.read_line(window[..length].trim_ascii_end(), log);
            done += length;
        }
    }
}

impl Esp32 {
    /// Whether a last line without a line end was finished.
    fn is_whole(&mut self, line: &[u8]) -> bool {
        let Some((start, separator)) = find_row(line) else { return false };
        // Base64 that was cut can look whole, but the lists that it carries have lengths that fit a layout.
        self.read_numbers(&line[start..], separator).is_ok()
            && (line.contains(&b']') || self.numbers.len() >= 104)
    }
}
