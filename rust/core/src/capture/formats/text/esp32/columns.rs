//! The columns before an ESP32's list.
//!
//! Their names vary between the tools and their positions do not, so they are counted from the MAC address.

use crate::capture::error::Reason;
use crate::capture::formats::text::cells::unquoted;
use crate::capture::formats::text::scalars;
use crate::capture::frame::{Junk, Mac};
use crate::capture::tones::channel_khz;

pub const BAD_COLUMNS: Reason = "lines with missing, reordered or damaged columns";
pub const NO_INTEGER: Reason =
    "lines with a column that is no plain integer (mind a spreadsheet's number format)";
const MOST_CELLS: usize = 48;

/// The columns from the MAC address on, on the chips before the C5 and C6. A few more follow, `first_word` last.
const COLUMNS: [&str; 20] = [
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
/// The same on the C5 and C6.
const SHORT_COLUMNS: [&str; 12] = [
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

/// What a row's columns say.
pub struct Columns {
    pub dialect: &'static str,
    pub transmitter: Mac,
    pub rssi_dbm: f32,
    pub microseconds: u32,
    pub control: RxControl,
}

/// What is known of how a frame was received, and so of its list.
pub struct RxControl {
    pub primary_khz: Option<u32>,
    pub radio: Option<PhyColumns>,
    pub junk: Junk,
}

/// The columns that name the layout on the chips before the C5 and C6.
#[derive(Clone, Copy)]
pub struct PhyColumns {
    /// Where the secondary channel lies: 1 above, -1 below, 0 if there is none.
    pub side: i8,
    pub wide: bool,
    pub stbc: bool,
}

impl Columns {
    /// Reads the text between a row's mark and its list.
    pub fn read(head: &[u8], separator: u8) -> Result<Self, Reason> {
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
                    Some(PhyColumns {
                        side: [0, 1, -1][secondary as usize],
                        wide: width == 1,
                        stbc: stbc != 0,
                    }),
                    14,
                    16,
                )
            }
            _ => return Err(BAD_COLUMNS),
        };
        let primary_khz = u32::try_from(column(channel)?).ok().and_then(channel_khz).ok_or(BAD_COLUMNS)?;
        // The tools print the unsigned clock with %d, so it turns negative after 36 minutes.
        let (rssi_dbm, microseconds) = (column(1)? as f32, column(clock)? as u32);
        // ESP32-CSI-Tool does not print the flag, but its lists have the junk.
        let junk = match if is_tool { 1 } else { column(columns.len() - 1)? } {
            0 => Junk::None,
            1 => Junk::FirstWord,
            _ if radio.is_some() => Junk::FirstWord,
            _ => return Err(BAD_COLUMNS),
        };
        let control = RxControl { primary_khz: Some(primary_khz), radio, junk };
        Ok(Self { dialect, transmitter, rssi_dbm, microseconds, control })
    }
}

/// A whole number, also where a spreadsheet gave it zeros after the point.
fn integer(cell: &[u8]) -> Option<i64> {
    let (whole, fraction) =
        cell.split_at(cell.iter().position(|byte| b".,".contains(byte)).unwrap_or(cell.len()));
    let exact = fraction.len() <= 3 && fraction.iter().skip(1).all(|&digit| digit == b'0');
    str::from_utf8(whole).ok().filter(|_| exact)?.parse().ok()
}

/// The names of a table's columns from its MAC address on, if their numbers fit those of a tool.
pub fn names_after_mac(
    number: impl Fn(usize) -> Option<f64>,
    is_list: impl Fn(usize) -> bool,
) -> Option<&'static [&'static str]> {
    let fit = |names: &[&str], ranges: &[(&str, f64, f64)]| {
        ranges.iter().chain(&[("rssi", -127.0, 0.0), ("rate", 0.0, 31.0), ("channel", 1.0, 196.0)]).all(
            |&(name, low, high)| {
                names
                    .iter()
                    .position(|&other| other == name)
                    .and_then(&number)
                    .is_some_and(|number| (low..=high).contains(&number))
            },
        )
    };
    if is_list(SHORT_COLUMNS.len()) && fit(&SHORT_COLUMNS, &[("first_word", 0.0, 1.0)]) {
        return Some(&SHORT_COLUMNS);
    }
    let flags = [
        ("sig_mode", 0.0, 3.0),
        ("bandwidth", 0.0, 1.0),
        ("secondary_channel", 0.0, 2.0),
        ("ant", 0.0, 1.0),
        ("rx_state", 0.0, 255.0),
    ];
    fit(&COLUMNS, &flags).then_some(&COLUMNS)
}

/// Whether `line` is a header that puts the columns elsewhere than the tools do.
pub fn reorders_columns(line: &[u8]) -> bool {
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

pub fn has_column_names(text: &[u8]) -> bool {
    ["mac", "rssi", "noise_floor"].iter().all(|name| has_word(text, name.as_bytes()))
}

pub fn has_word(text: &[u8], word: &[u8]) -> bool {
    text.windows(word.len()).any(|part| part.eq_ignore_ascii_case(word))
}
