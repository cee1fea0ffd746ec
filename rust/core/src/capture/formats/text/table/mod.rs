//! A table with a row for each frame, in whatever columns a script gave it.

mod columns;
mod description;
mod grid;
mod line_feeds;
mod margins;
mod named;
mod values;

use num_complex::Complex32;

use super::cells::{self, Run};
use super::scalars::scalar;
use crate::capture::encoding::{Encoding, pack_integers};
use crate::capture::error::Reason;
use crate::capture::frame::{Frame, Junk, Links, Shape, Storage};
use crate::capture::log::Log;
use crate::capture::rows::{Clock, Evidence, Layout, NULLS_MISPLACED, Reading};
use crate::capture::tones::{Order, Plan};
use columns::Columns;
use description::describe;
use grid::Grid;
use line_feeds::SHIFTED;
use values::{Notation, Values};

pub const NOT_CSI: Reason =
    "rows that are no CSI: they have no nulls, and do not change smoothly from tone to tone";
const BAD_CELLS: Reason = "lines without the table's columns";
const OTHER_LENGTH: Reason = "lines with another count of numbers";
const NOT_FINITE: Reason = "lines with NaN or infinity";
const NO_TIME: Reason = "lines without a time";
/// Rows of other layouts than the sample's are taken in as they come, up to this many layouts.
const MOST_READINGS: usize = 8;

pub struct Table {
    separator: u8,
    decimal: u8,
    width: usize,
    notation: Notation,
    /// The cells to read the numbers from. A run counts as one.
    values: Vec<usize>,
    run: Option<Run>,
    columns: Columns,
    clock: Option<Clock>,
    /// Each with the count of numbers in its rows. The sample's comes first.
    readings: Vec<(usize, Reading)>,
    /// Whether the nulls are near zero, and not junk, so that each row can be checked by them.
    has_quiet_nulls: bool,
    /// Whether the logger wrote each 10 as 13, 10.
    has_line_feeds: bool,
    header: Vec<u8>,
    receivers: Vec<Vec<u8>>,
    description: Vec<String>,
    doubts: Vec<String>,
    scratch: Scratch,
}

#[derive(Default)]
struct Scratch {
    text: Vec<u8>,
    numbers: Vec<f32>,
    values: Vec<Complex32>,
    power: Vec<f32>,
    tones: Vec<Complex32>,
    integers: Vec<[i16; 2]>,
}

impl Table {
    /// The table that `lines` start, and the place of its first row among them.
    pub fn learn(lines: &[&[u8]], upper_first: Option<bool>) -> Result<(Self, usize), Reason> {
        let bare: Vec<_> = lines.iter().map(|line| cells::bare(line)).collect();
        let mut grid = Grid::new(&bare.iter().map(AsRef::as_ref).collect::<Vec<_>>())?;
        let has_line_feeds = line_feeds::drop_shifted_rows(lines, &mut grid)?;
        let Values { columns: value_columns, run, reading, sample } = Values::find(&grid, upper_first)
            .map_err(|reason| if has_line_feeds { SHIFTED } else { reason })?;

        let mut is_value = vec![false; grid.kinds.len()];
        value_columns.iter().for_each(|&column| is_value[column] = true);
        let is_beside_run = |column: usize| {
            run.is_none_or(|run| column < run.before || column >= grid.kinds.len() - run.after)
        };
        let others: Vec<usize> =
            (0..grid.kinds.len()).filter(|&column| !is_value[column] && is_beside_run(column)).collect();
        let columns = Columns::find(&grid, &others);
        let power =
            |row: &Vec<f32>| reading.parts.values(row).iter().map(Complex32::norm_sqr).collect::<Vec<_>>();
        let quiet = sample
            .iter()
            .filter(|row| reading.layout.has_nulls(&power(row), reading.layout.junk_values()))
            .count();
        let (description, doubts) = describe(&grid, &value_columns, &reading, &columns);
        let table = Self {
            separator: grid.separator,
            decimal: grid.decimal,
            width: grid.kinds.len(),
            notation: Notation::of(&grid, value_columns[0]),
            values: if let Some(run) = run { vec![run.before] } else { value_columns },
            run,
            clock: columns.clock.as_ref().map(|clock| Clock::new(clock.unit, &clock.sample)),
            columns,
            has_quiet_nulls: reading.evidence == Evidence::Nulls && 3 * quiet >= sample.len(),
            readings: vec![(sample[0].len(), reading)],
            has_line_feeds,
            header: grid.header.map_or(Vec::new(), |header| bare[header].to_vec()),
            receivers: Vec::new(),
            description,
            doubts,
            scratch: Scratch::default(),
        };
        Ok((table, grid.header.map_or(0, |header| header + 1)))
    }

    pub fn has_nulls(&self) -> bool {
        self.readings[0].1.evidence == Evidence::Nulls
    }

    /// Tells `log` how the table is read.
    pub fn announce(&mut self, log: &mut Log) {
        (log.is_table, log.has_clock) = (true, self.clock.is_some());
        (log.layout, log.doubts) = (std::mem::take(&mut self.description), std::mem::take(&mut self.doubts));
        let (count, reading) = &self.readings[0];
        if self.clock.is_none() && reading.evidence == Evidence::Nothing {
            log.fewest_frames = count / if reading.parts.has_phase() { 2 } else { 1 };
        }
        if !self.header.is_empty() {
            log.header = [&self.header[..], b"\n"].concat();
        }
    }

    pub fn read_line(&mut self, line: &[u8], log: &mut Log) {
        let line = cells::bare(line);
        if let Err(reason) = self.read_row(&line, log)
            && *line != self.header
            && line.iter().any(u8::is_ascii_alphanumeric)
        {
            log.skip(reason);
        }
    }

    /// Whether a last line without a line end has all its numbers.
    pub fn is_whole(&mut self, line: &[u8]) -> bool {
        let line = cells::bare(line);
        self.cells_and_numbers(&line).is_ok()
            && self.readings.iter().any(|(count, _)| *count == self.scratch.numbers.len())
    }

    /// The cells of a row. Its numbers are left in the scratch.
    fn cells_and_numbers<'a>(&mut self, line: &'a [u8]) -> Result<Vec<&'a [u8]>, Reason> {
        let width = self.run.map_or(self.width, |run| run.before + 1 + run.after);
        let mut cells = Vec::with_capacity(width);
        cells::split(line, self.separator, self.run, &mut cells);
        // A list cannot be mistaken for another cell, so text after it may be missing or hold a separator.
        if cells.len() != width
            && !(self.run.is_none() && self.values.len() == 1 && self.values[0] < cells.len().min(width - 1))
        {
            return Err(BAD_CELLS);
        }
        let Scratch { text, numbers, .. } = &mut self.scratch;
        numbers.clear();
        self.values.iter().try_for_each(|&column| self.notation.read(cells[column], text, numbers))?;
        Ok(cells)
    }

    /// The place among the readings of the one that the row in the scratch bears out.
    fn reading_of_row(&mut self) -> Result<usize, Reason> {
        let Scratch { numbers, values, power, .. } = &mut self.scratch;
        let (usual_count, usual) = &self.readings[0];
        usual.parts.write(numbers, values);
        if !self.has_quiet_nulls {
            return if numbers.len() == *usual_count { Ok(0) } else { Err(OTHER_LENGTH) };
        }
        power.clear();
        power.extend(values.iter().map(|value| value.norm_sqr().max(0.0)));
        // Where most frames are legacy ones, an ESP32's HT frames join them with the legacy field that they start with.
        let is_legacy = usual.layout.plan == Plan::Legacy && usual.layout.end() == 64;
        let starts_alike = is_legacy
            && numbers.len() * 64 == values.len() * usual_count
            && [128, 188, 190, 192, 306].contains(&values.len());
        let fits = |(count, reading): &(usize, Reading)| {
            (*count == numbers.len() || (starts_alike && count == usual_count))
                && reading.layout.has_nulls(power, reading.layout.junk_values())
        };
        if let Some(place) = self.readings.iter().position(fits) {
            return Ok(place);
        }
        if numbers.len() == *usual_count && power.iter().all(|&power| power == 0.0) {
            return Ok(0);
        }
        let unfit = if numbers.len() == *usual_count { NULLS_MISPLACED } else { OTHER_LENGTH };
        let has_whole_values = !usual.parts.has_phase() || numbers.len().is_multiple_of(2);
        let with_guards = Layout::with_nulls(values.len()).into_iter().filter(Layout::has_guards);
        if self.readings.len() == MOST_READINGS
            || !has_whole_values
            || Layout::by_nulls(with_guards, power, 2).is_none()
        {
            return Err(unfit);
        }
        let reading = Reading::of(&[numbers], Some(usual.parts), None).ok();
        let reading = reading.filter(|reading| {
            reading.evidence == Evidence::Nulls
                && reading.is_plausible()
                && reading.layout.has_nulls(power, 2)
        });
        self.readings
            .push((numbers.len(), reading.filter(|reading| reading.parts == usual.parts).ok_or(unfit)?));
        Ok(self.readings.len() - 1)
    }

    fn read_row(&mut self, line: &[u8], log: &mut Log) -> Result<(), Reason> {
        let cells = self.cells_and_numbers(line)?;
        if self.has_line_feeds && line_feeds::is_shifted(&self.scratch.numbers) {
            return Err(SHIFTED);
        }
        let place = self.reading_of_row()?;
        let (reading, Scratch { values, tones, integers, numbers, .. }) =
            (&self.readings[place].1, &mut self.scratch);
        reading.gather(values, tones);
        let (has_phase, layout) = (reading.parts.has_phase(), &reading.layout);
        let (encoding, packed): (_, &[u8]) = if pack_integers(tones, integers) {
            (Encoding::Int16, bytemuck::cast_slice(integers))
        } else if !tones.iter().fold(true, |all, value| all & value.is_finite()) {
            return Err(NOT_FINITE);
        } else if has_phase {
            (Encoding::Pair32, bytemuck::cast_slice(tones))
        } else {
            numbers.clear();
            numbers.extend(tones.iter().map(|value| value.re));
            (Encoding::Real32, bytemuck::cast_slice(numbers))
        };

        // The cells after a run are counted from the row's end.
        let cell = |column: usize| {
            let place = self
                .run
                .filter(|run| column > run.before)
                .map_or(column, |_| column + cells.len() - self.width);
            cells.get(place).map_or(&[][..], |cell| cells::content(cell))
        };
        let links = match layout.links {
            links if layout.lead > 0 => Links::grid(1, links),
            9 => Links::grid(3, 3),
            links @ 10.. => Links::grid(4, links / 4),
            links => Links::grid(links, 1),
        };
        let carrier_khz =
            self.columns.channel.and_then(|column| columns::carrier_khz(cell(column), self.decimal));
        let mut shape = Shape { has_phase, ..Shape::new(None, links, layout.plan, carrier_khz) };
        if let Some(name) = self.columns.receiver.map(cell) {
            let known = self.receivers.iter().position(|other| other == name);
            shape.receiver = u8::try_from(known.unwrap_or(self.receivers.len())).map_err(|_| BAD_CELLS)?;
            self.receivers.extend(known.is_none().then(|| name.to_vec()));
        }
        let storage = Storage {
            encoding,
            order: Order::USED,
            tones: layout.plan.count() as u16,
            imaginary_first: reading.parts.is_imaginary_first(),
            junk: Junk::Zeros,
        };
        let mut frame = Frame::new(shape, storage);
        if let (Some(clock), Some(column)) = (&mut self.clock, &self.columns.clock) {
            frame.time = clock
                .seconds(columns::reading(cell(column.column), column.unit, self.decimal).ok_or(NO_TIME)?);
        }
        frame.transmitter = self.columns.transmitter.and_then(|column| columns::address(cell(column)));
        let rssi_dbm = self.columns.rssi.and_then(|column| scalar(cell(column), self.decimal));
        frame.rssi_dbm =
            rssi_dbm.filter(|dbm| (-128.0..=0.0).contains(dbm)).map_or(f32::NAN, |dbm| dbm as f32);
        log.push(frame, [packed]);
        Ok(())
    }
}
