//! ESP32 logs: a line of text for each frame, from ESP32-CSI-Tool, esp-csi or esp-radar.
//!
//! Column names vary between the tools and positions do not, so the columns are counted from the MAC address.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use crate::capture::clock::WrappingClock;
use crate::capture::error::Reason;
use crate::capture::frame::{Frame, Junk, Mac};
use crate::capture::log::{DAMAGED, Log};
use crate::capture::tones::channel_khz;

use super::cells::unquoted;
use super::esp32_fields::{Columns, Fields, Radio};
use super::lists::{self, BAD_LIST};
use super::scalars;

const MARK: &[u8] = b"CSI_DATA";
const LONGEST_LINE: usize = 1 << 14;
const BAD_COLUMNS: Reason = "lines with missing, reordered or damaged columns";
const NO_INTEGER: Reason =
    "lines with a column that is no plain integer (mind a spreadsheet's number format)";
pub const UNMARKED: Reason = "lines without CSI_DATA and a separator before their columns";

/// The columns from the MAC address on, on the chips before the C5 and C6, and on those. `first_word` comes last.
pub const COLUMNS: [&str; 20] = [
    "mac",
    "rssi",
    "rate",
    "sig_mode",
    "mcs",
    "bandwidth",
    "smoothing",
    "not_sounding",
    "aggregation",
    "stbc",
    "fec_coding",
    "sgi",
    "noise_floor",
    "ampdu_cnt",
    "channel",
    "secondary_channel",
    "local_timestamp",
    "ant",
    "sig_len",
    "rx_state",
];
pub const SHORT_COLUMNS: [&str; 12] = [
    "mac",
    "rssi",
    "rate",
    "noise_floor",
    "fft_gain",
    "agc_gain",
    "channel",
    "local_timestamp",
    "sig_len",
    "rx_state",
    "len",
    "first_word",
];
const LONGEST_HEADER: usize = 400;
const MOST_CELLS: usize = 48;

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
    let marks = memchr::memchr_iter(b'_', line).filter_map(|underscore| underscore.checked_sub(3));
    marks.into_iter().find_map(|at| Some((at, row_separator(&line[at..])?)))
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

/// Whether `line` is a header that puts the columns elsewhere than the tools do.
fn reorders_columns(line: &[u8]) -> bool {
    let names: Vec<&[u8]> = line.split(|byte| b",;\t|".contains(byte)).map(unquoted).collect();
    let place = |name: &str| names.iter().position(|other| other.eq_ignore_ascii_case(name.as_bytes()));
    let Some(mac) = place("mac") else { return false };
    let agrees = |columns: &[&str]| {
        let mut needed = columns
            .iter()
            .enumerate()
            .filter(|(_, name)| ["rssi", "channel", "local_timestamp"].contains(name));
        needed.all(|(index, name)| place(name).is_none_or(|place| place == mac + index))
    };
    !agrees(&COLUMNS) && !agrees(&SHORT_COLUMNS)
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

/// A whole number, also where a spreadsheet gave it zeros after the point.
fn integer(cell: &[u8]) -> Option<i64> {
    let (whole, fraction) =
        cell.split_at(cell.iter().position(|byte| b".,".contains(byte)).unwrap_or(cell.len()));
    let exact = fraction.len() <= 3 && fraction.iter().skip(1).all(|&digit| digit == b'0');
    str::from_utf8(whole).ok().filter(|_| exact)?.parse().ok()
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
            self.each_row(window[..length].trim_ascii_end(), log, |fields, (frame, dialect), log| {
                log.dialect.get_or_insert(dialect);
                fields.push(frame, log);
            });
            done += length;
        }
    }

    /// Whether a last line without a line end was finished.
    fn is_whole(&mut self, line: &[u8]) -> bool {
        let Some((start, separator)) = find_row(line) else { return false };
        // Base64 that was cut can look whole, but the lists that it carries have lengths that fit a layout.
        self.read_numbers(&line[start..], separator).is_ok()
            && (line.contains(&b']') || self.numbers.len() >= 104)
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
        let head = self.read_numbers(text, separator)?;
        let (mut cells, mut count) = ([&head[..0]; MOST_CELLS], 0);
        for cell in head.split(|&byte| byte == separator).skip(1) {
            *cells.get_mut(count).ok_or(BAD_COLUMNS)? = cell;
            count += 1;
        }
        let cells = &cells[..count - usize::from(count > 0 && unquoted(cells[count - 1]).is_empty())];
        let (place, transmitter) = cells
            .iter()
            .enumerate()
            .find_map(|(place, cell)| Some((place, Mac::parse(unquoted(cell))?)))
            .ok_or(BAD_COLUMNS)?;
        let (before, columns) = cells.split_at(place);
        let is_tool = before.len() == 1 && unquoted(before[0]).first().is_some_and(u8::is_ascii_alphabetic);
        // Half of a quoted cell, such as "1,000", would move every column after it.
        if columns.iter().any(|cell| cell.starts_with(b"\"") != cell.ends_with(b"\"")) {
            return Err(NO_INTEGER);
        }
        let column = |index: usize| {
            let cell = unquoted(columns[index]);
            integer(cell)
                .ok_or_else(|| if scalars::scalar(cell, b'.').is_some() { NO_INTEGER } else { BAD_COLUMNS })
        };
        let (dialect, radio, channel, clock) = match columns.len() {
            12 if !is_tool => ("esp-csi-c5-c6", None, 6, 7),
            count if count >= 22 + usize::from(is_tool) => {
                let (width, stbc, secondary) = (column(5)?, column(9)?, column(15)?);
                if !matches!((width, stbc, secondary), (0..=1, 0..=3, 0..=2)) {
                    return Err(BAD_COLUMNS);
                }
                let dialect = match before.len() {
                    _ if is_tool => "esp32-csi-tool",
                    0 | 1 => "esp-csi",
                    _ => "esp-radar",
                };
                (
                    dialect,
                    Some(Radio { side: [0, 1, -1][secondary as usize], wide: width == 1, stbc: stbc != 0 }),
                    14,
                    16,
                )
            }
            _ => return Err(BAD_COLUMNS),
        };
        let primary_khz = u32::try_from(column(channel)?).ok().and_then(channel_khz).ok_or(BAD_COLUMNS)?;
        let (rssi_dbm, microseconds) = (column(1)?, column(clock)?);
        // ESP32-CSI-Tool does not print the flag, but its lists have the junk.
        let junk = match if is_tool { 1 } else { column(columns.len() - 1)? } {
            0 => Junk::None,
            1 => Junk::FirstWord,
            _ if radio.is_some() => Junk::FirstWord,
            _ => return Err(BAD_COLUMNS),
        };
        let mut frame = self.fields.frame(&self.numbers, &Columns { primary_khz, radio, junk })?;
        frame.transmitter = Some(transmitter);
        frame.rssi_dbm = rssi_dbm as f32;
        // The tools print the unsigned clock with %d, so it turns negative after 36 minutes.
        frame.time = self.clock.seconds(microseconds as u32);
        Ok((frame, dialect))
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
        let bytes = BASE64.decode(unquoted(&text[last + 1..end])).map_err(|_| BAD_LIST)?;
        self.numbers.extend(bytes.iter().map(|byte| f32::from(byte.cast_signed())));
        Ok(&text[..last])
    }
}
