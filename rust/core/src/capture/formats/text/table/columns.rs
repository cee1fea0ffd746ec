//! The columns beside a table's values: its clock, and who sent and received each frame.

use super::grid::{Grid, commonest};
use crate::capture::formats::text::cells::Kind;
use crate::capture::formats::text::scalars::{scalar, time_of_day};
use crate::capture::frame::Mac;
use crate::capture::rows::{Name, Unit};
use crate::capture::tones::channel_khz;

/// More different names than this in a sample are no receivers.
const MOST_RECEIVERS: usize = 8;

#[derive(Default)]
pub struct Columns {
    pub clock: Option<TimeColumn>,
    /// A clock whose unit is open, with the units that fit.
    pub doubtful_clock: Option<(usize, Vec<Unit>)>,
    pub transmitter: Option<usize>,
    pub receiver: Option<usize>,
    pub rssi: Option<usize>,
    pub channel: Option<usize>,
}

pub struct TimeColumn {
    pub column: usize,
    pub unit: Unit,
    pub sample: Vec<f64>,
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
pub fn reading(cell: &[u8], unit: Unit, decimal: u8) -> Option<f64> {
    let reading =
        if matches!(unit, Unit::OfCycle(_)) { time_of_day(cell)?.0 } else { scalar(cell, decimal)? };
    (reading.abs() < 1e20).then_some(reading)
}

impl Columns {
    /// What the `others`, which are no values, hold.
    pub fn find(grid: &Grid<'_>, others: &[usize]) -> Self {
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

        let names_receiver = |name: &Name| {
            const KINDS: [&str; 12] = [
                "node", "device", "dev", "receiver", "rx", "port", "core", "antenna", "link", "sensor",
                "board", "esp",
            ];
            name.has(&KINDS)
                && name.has_only(&[&KINDS[..], &["id", "name", "mac", "ip", "idx", "index"]].concat())
        };
        let receiver =
            others.iter().copied().filter(|&column| names_receiver(&grid.names[column])).find(|&column| {
                let mut names: Vec<&[u8]> = grid.column(column).collect();
                names.sort_unstable();
                names.dedup();
                names.len() <= MOST_RECEIVERS.min(grid.rows.len().div_ceil(2))
            });
        let mut columns = Self { transmitter, receiver, rssi, channel, ..Self::default() };
        columns.find_clock(grid, others);
        columns
    }

    /// Takes the radio's clock before the host's, and otherwise the finest.
    fn find_clock(&mut self, grid: &Grid<'_>, others: &[usize]) {
        // Each receiver has a clock of its own.
        let receivers: Vec<&[u8]> =
            self.receiver.map_or(vec![&[]; grid.rows.len()], |column| grid.column(column).collect());
        let usual = commonest(receivers.iter().copied());
        let mut best = None;
        for &column in others.iter().filter(|&&column| Some(column) != self.transmitter) {
            let name = &grid.names[column];
            let cells = || {
                grid.column(column)
                    .zip(&receivers)
                    .filter(|&(_, &receiver)| Some(receiver) == usual)
                    .map(|(cell, _)| cell)
            };
            let is_count = name.has(&[
                "seq", "sequence", "id", "index", "idx", "count", "counter", "no", "num", "number", "frame",
                "packet", "pkt", "sample", "label", "unnamed", "len",
            ]);
            let cycle = cells()
                .find_map(time_of_day)
                .filter(|_| grid.kinds[column] == Kind::Text)
                .map(|(_, period)| Unit::OfCycle(period));
            let sample: Vec<f64> = cells()
                .filter_map(|cell| reading(cell, cycle.unwrap_or(Unit::Seconds), grid.decimal))
                .collect();
            if (is_count && !name.is_time())
                || 4 * sample.len() < 3 * cells().count()
                || cells().any(|cell| Mac::parse(cell).is_some())
            {
                continue;
            }
            let ticks = sample.windows(2).filter(|pair| pair[0] != pair[1]).count();
            let units = cycle.map_or_else(|| Unit::fitting(name, &sample), |unit| vec![unit]);
            let rank =
                (ticks > 0, name.is_radio_time(), ticks, name.is_time(), Unit::step(&sample).is_some());
            match units[..] {
                [] => {}
                [unit] if best.is_none_or(|best| rank > best) => {
                    (best, self.clock) = (Some(rank), Some(TimeColumn { column, unit, sample }));
                }
                [_] => {}
                _ => self.doubtful_clock = Some((column, units)),
            }
        }
    }
}
