//! The columns beside a table's values: its clock, and who sent and received each frame.

use super::grid::{Grid, commonest};
use crate::capture::error::Error;
use crate::capture::formats::text::cells::{Kind, content};
use crate::capture::formats::text::scalars::{scalar, time_of_day};
use crate::capture::frame::Mac;
use crate::capture::rows::{Clock, Decision, Name, Series, Unit};
use crate::capture::tones::channel_khz;

const ANTENNAS: [&str; 10] = ["antenna", "ant", "pair", "core", "chain", "link", "stream", "nss", "rx", "tx"];
const RADIOS: [&str; 14] = [
    "node",
    "device",
    "dev",
    "receiver",
    "port",
    "sensor",
    "board",
    "esp",
    "sender",
    "transmitter",
    "src",
    "source",
    "peer",
    "ap",
];

#[derive(Default)]
pub struct Columns {
    pub clock: Option<Clock>,
    /// The column of each of the clock's series, and whether it holds times of day.
    pub series: Vec<(usize, bool)>,
    pub transmitter: Option<usize>,
    /// The columns that number receivers or senders, whose frames are never mixed.
    pub radios: Vec<usize>,
    /// Where each link of a frame has a row of its own, the columns that tell them apart, and their cells in the
    /// rows of one frame.
    pub antennas: Vec<usize>,
    pub links: Vec<Vec<u8>>,
    pub rssi: Option<usize>,
    pub channel: Option<usize>,
}

/// The columns whose names say that they tell antennas, receivers or senders apart.
pub fn naming_radios(grid: &Grid<'_>) -> impl Iterator<Item = usize> {
    let kinds = [&ANTENNAS[..], &RADIOS].concat();
    let words =
        [&kinds[..], &["id", "name", "mac", "ip", "idx", "index", "no", "num", "number", "spatial"]].concat();
    (0..grid.names.len()).filter(move |&column| {
        let name = &grid.names[column];
        name.numbers.is_empty() && name.has(&kinds) && name.has_only(&words)
    })
}

/// The cells of a row in these `columns`, as one name.
pub fn key<'a>(columns: &[usize], cell: impl Fn(usize) -> &'a [u8]) -> Vec<u8> {
    columns.iter().map(|&column| cell(column)).collect::<Vec<_>>().join(&b',')
}

/// A MAC address, also without the marks between its bytes.
pub fn address(cell: &[u8]) -> Option<Mac> {
    Mac::parse(cell).or_else(|| {
        let digits = str::from_utf8(cell).ok().filter(|digits| digits.len() == 12)?;
        u64::from_str_radix(digits, 16).ok()?.to_be_bytes()[2..].try_into().ok().map(Mac)
    })
}

pub fn carrier_khz(cell: &[u8], decimal: u8) -> Option<u32> {
    channel_khz(scalar(cell, decimal).filter(|channel| channel.fract() == 0.0)? as u32)
}

/// A clock's reading in a cell.
pub fn reading(cell: &[u8], is_time_of_day: bool, decimal: u8) -> Option<f64> {
    if is_time_of_day { Some(time_of_day(cell)?.0) } else { scalar(cell, decimal) }
}

impl Columns {
    /// What the `others`, which are no values, hold.
    pub fn find(grid: &Grid<'_>, others: &[usize], decision: &mut Decision) -> Result<Self, Error> {
        let most = |column: usize, is_meant: &dyn Fn(&[u8]) -> bool| {
            4 * grid.column(column).filter(|cell| is_meant(cell)).count() >= 3 * grid.rows.len()
        };
        let named = |is_name: &dyn Fn(&Name) -> bool, is_cell: &dyn Fn(&[u8]) -> bool| {
            others.iter().copied().find(|&column| is_name(&grid.names[column]) && most(column, is_cell))
        };
        let is_destination = |name: &Name| {
            name.has(&["dst", "dest", "dmac", "destination", "rx", "receiver", "node", "device"])
        };
        let is_source = |name: &Name| {
            name.has(&["mac", "src", "source", "smac", "tx", "sender", "addr", "address", "transmitter"])
                && !is_destination(name)
        };
        let transmitter = named(&is_source, &|cell| address(cell).is_some())
            .or_else(|| named(&|name| !is_destination(name), &|cell| Mac::parse(cell).is_some()));
        let is_level =
            |cell: &[u8]| scalar(cell, grid.decimal).is_some_and(|dbm| (-127.0..0.0).contains(&dbm));
        let rssi =
            named(&Name::is_rssi, &is_level).or_else(|| named(&|name| name.words.is_empty(), &is_level));
        let is_channel = |name: &Name| {
            name.has(&["channel", "ch", "chan"])
                && name.has_only(&["channel", "ch", "chan", "primary", "wifi", "wi", "fi", "rx"])
        };
        let channel = named(&is_channel, &|cell| carrier_khz(cell, grid.decimal).is_some());

        let mut columns = Self { transmitter, rssi, channel, ..Self::default() };
        columns.find_radios(grid, others);
        columns.find_clock(grid, others, decision)?;
        Ok(columns)
    }

    fn keys(grid: &Grid<'_>, columns: &[usize]) -> Vec<Vec<u8>> {
        grid.rows.iter().map(|row| key(columns, |column| content(row[column]))).collect()
    }

    /// Rows of several antennas are the links of one frame if they share their time, and otherwise radios.
    fn find_radios(&mut self, grid: &Grid<'_>, others: &[usize]) {
        let distinct = |columns: &[usize]| {
            let mut keys = Self::keys(grid, columns);
            keys.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
            keys.dedup();
            keys
        };
        let is_radio = |column: &usize| {
            others.contains(column)
                && Some(*column) != self.transmitter
                && distinct(&[*column]).len() <= (3 * grid.rows.len()).div_ceil(4)
        };
        let named: Vec<usize> = naming_radios(grid).filter(is_radio).collect();
        if named.is_empty() {
            return;
        }
        let (radios, antennas): (Vec<usize>, Vec<usize>) =
            named.iter().partition(|&&column| grid.names[column].has(&RADIOS));
        let times = Vec::from_iter(others.iter().copied().filter(|&column| grid.names[column].is_time()));
        let (links, keys, times) =
            (distinct(&antennas), Self::keys(grid, &antennas), Self::keys(grid, &times));
        let within_frame =
            (1..keys.len()).filter(|&row| keys[row] != keys[row - 1] && times[row] == times[row - 1]);
        if links.len() > 1 && 5 * within_frame.count() >= 2 * keys.len() {
            (self.radios, self.antennas, self.links) = (radios, antennas, links);
        } else {
            self.radios = named;
        }
    }

    fn find_clock(
        &mut self,
        grid: &Grid<'_>,
        others: &[usize],
        decision: &mut Decision,
    ) -> Result<(), Error> {
        // Each receiver has a clock of its own.
        let keys = Self::keys(grid, &[&self.radios[..], &self.antennas].concat());
        let usual = commonest(keys.iter());
        let rows = grid.rows.iter().zip(&keys).filter(|&(_, key)| Some(key) == usual);
        let (rows, mut all) = (Vec::from_iter(rows.map(|(row, _)| row)), Vec::new());
        for &column in others.iter().filter(|&&column| Some(column) != self.transmitter) {
            let cells = || rows.iter().map(|row| content(row[column]));
            let unit = cells().find_map(time_of_day).filter(|_| grid.kinds[column] == Kind::Text);
            let readings: Vec<f64> =
                cells().filter_map(|cell| reading(cell, unit.is_some(), grid.decimal)).collect();
            if 4 * readings.len() >= 3 * rows.len() && !cells().any(|cell| Mac::parse(cell).is_some()) {
                let (label, name) = ((column + 1).to_string(), grid.names[column].clone());
                all.push(Series {
                    label,
                    name,
                    readings,
                    unit: unit.map(|(_, period)| Unit::OfCycle(period)),
                });
                self.series.push((column, unit.is_some()));
            }
        }
        self.clock = Clock::find(&all, decision)?;
        Ok(())
    }

    /// Each column that is used, in words.
    pub fn describe(&self, grid: &Grid<'_>, rate_hz: Option<f64>) -> Vec<String> {
        let none = rate_hz.map_or("none".to_owned(), |rate_hz| format!("none; {rate_hz} frames a second"));
        let name = |series: usize| format!("column {}", grid.describe(self.series[series].0));
        let clock = self.clock.as_ref().map_or(none, |clock| clock.describe(name));
        let roles = [
            ("transmitter", self.transmitter.as_slice()),
            ("receiver or sender", &self.radios),
            ("link", &self.antennas),
            ("RSSI", self.rssi.as_slice()),
            ("channel", self.channel.as_slice()),
        ];
        let used = roles.into_iter().flat_map(|(role, columns)| {
            columns.iter().map(move |&column| format!("{role}: column {}", grid.describe(column)))
        });
        [format!("clock: {clock}")].into_iter().chain(used).collect()
    }
}
