//! A table with a row for each frame, in whatever columns a script gave it.

mod columns;
mod grid;
mod line_feeds;
mod named;
mod values;

use std::borrow::Cow;

use num_complex::Complex32;

use super::cells;
use super::esp32::layout::NULLS_MISPLACED;
use super::scalars::scalar;
use crate::capture::encoding::{Encoding, pack_integers};
use crate::capture::error::{Error, Reason};
use crate::capture::frame::{Frame, Junk, Links, Shape, Storage};
use crate::capture::log::Log;
use crate::capture::rows::{Answers, Decision, Description, MOST_LINKS, NOT_CSI, Reading, Rows};
use crate::capture::tones::{Order, Plan};
use columns::Columns;
use grid::Grid;
use values::Values;

const BAD_CELLS: Reason = "lines without the table's columns";
const OTHER_LENGTH: Reason = "lines with another count of numbers";
const NOT_FINITE: Reason = "lines with NaN or infinity";
const NO_TIME: Reason = "lines without a time";
const NO_LINKS: Reason = "frames that lack the row of a link";
/// A table is learned from four runs of this many lines, spread over those that were held.
const RUN: usize = 12;
const MOST_SAMPLED: usize = 512;
/// The values in an ESP32's buffer for an HT frame, with and without STBC and a secondary channel.
const ESP32_HT_VALUES: [usize; 5] = [128, 188, 190, 192, 306];
/// How often a row that fits no reading so far is given a reading of its own.
const MOST_ATTEMPTS: usize = 32;

pub struct Table {
    separator: u8,
    decimal: u8,
    width: usize,
    header: Vec<u8>,
    values: Values,
    columns: Columns,
    /// The readings of rows in other modes than the sample's, each with the count of numbers in its rows.
    others: Vec<(usize, Reading)>,
    attempts: usize,
    radios: Vec<Vec<u8>>,
    /// For each link that has a row of its own, whether the current frame has it yet.
    arrived: Vec<bool>,
    /// The time of that frame.
    started: f64,
    scratch: Scratch,
}

#[derive(Default)]
struct Scratch {
    text: Vec<u8>,
    numbers: Vec<f32>,
    values: Vec<Complex32>,
    tones: Vec<Complex32>,
    frame: Vec<Complex32>,
    integers: Vec<[i16; 2]>,
}

/// Whether these options say that a table has a column for each frame.
pub fn is_transposed(options: &Answers) -> bool {
    options.get("axes").is_some_and(|axes| !axes.starts_with("time"))
}

/// The lines of a table with its rows and columns exchanged.
fn transposed(lines: &[Cow<'_, [u8]>]) -> Result<Vec<Vec<u8>>, Reason> {
    let separator = cells::separator_of(&lines.iter().rev().take(7).map(AsRef::as_ref).collect::<Vec<_>>());
    let mut rows = vec![Vec::new(); lines.len()];
    lines.iter().zip(&mut rows).for_each(|(line, row)| cells::split(line, separator, None, row));
    let width = grid::commonest(rows.iter().map(Vec::len)).unwrap_or(0);
    // Titles are narrower, but a row that is missing among the others would shift the tones after it.
    rows.drain(..rows.iter().take_while(|row| row.len() != width).count());
    let column = |column: usize| rows.iter().map(|row| row[column]).collect::<Vec<_>>().join(&separator);
    if rows.iter().all(|row| row.len() == width) {
        Ok((0..width).map(column).collect())
    } else {
        Err(OTHER_LENGTH)
    }
}

impl Table {
    /// Learns a table from `lines`, which have their places in the input and start with some `titles`, and reads them.
    pub fn start(
        lines: &[(u64, &[u8])],
        titles: usize,
        needs_nulls: bool,
        description: &Description,
        log: &mut Log,
    ) -> Result<Self, Error> {
        let mut learn = |turns: bool| {
            let mut bare: Vec<_> = lines.iter().map(|(_, line)| cells::bare(line)).collect();
            if turns {
                bare = transposed(&bare).map_err(Error::NotCsi)?.into_iter().map(Cow::from).collect();
            }
            let (table, first_row) = Self::learn(&bare, titles, needs_nulls, description, log)?;
            Ok((table, bare, first_row.max(if turns { 0 } else { titles })))
        };
        let (mut table, bare, first_row) = match learn(is_transposed(&description.given)) {
            Err(Error::NotCsi(_)) if description.usual.values().any(is_transposed) => learn(true)?,
            learned => learned?,
        };
        for (place, line) in bare.iter().enumerate().skip(first_row) {
            log.position = lines.get(place).map_or(log.position, |(position, _)| *position);
            table.read_bare(line, log);
        }
        Ok(table)
    }

    /// The table, and the place of its first row among the lines. `log` is told how it is read.
    fn learn(
        lines: &[Cow<'_, [u8]>],
        titles: usize,
        needs_nulls: bool,
        description: &Description,
        log: &mut Log,
    ) -> Result<(Self, usize), Error> {
        let is_sampled =
            |&place: &usize| place <= titles || (place - titles - 1) % (lines.len() / 4).max(RUN) < RUN;
        let mut sample: Vec<&[u8]> =
            (0..lines.len()).filter(is_sampled).map(|place| &*lines[place]).collect();
        let mut grid = Grid::new(&sample).map_err(Error::NotCsi)?;
        // Where antennas or receivers take turns, a few runs of rows need not hold them all.
        if !columns::naming_radios(&grid).all(|column| grid.is_constant(column)) {
            sample = lines.iter().take(MOST_SAMPLED).map(AsRef::as_ref).collect();
            grid = Grid::new(&sample).map_err(Error::NotCsi)?;
        }
        let (first_row, mut decision) =
            (grid.header.map_or(0, |header| header + 1), Decision::new(description, grid.form()));
        let values = Values::find(&grid, lines.len() - first_row.max(titles), &mut decision)?;
        if needs_nulls && !values.reading.has_nulls {
            return Err(Error::NotCsi(NOT_CSI));
        }
        let width = grid.kinds.len();
        let mut is_other: Vec<bool> = (0..width)
            .map(|at| values.run.is_none_or(|run| at < run.before || at >= width - run.after))
            .collect();
        values.columns.iter().for_each(|&column| is_other[column] = false);
        let columns =
            Columns::find(&grid, &Vec::from_iter((0..width).filter(|&at| is_other[at])), &mut decision)?;
        if columns.links.len() * values.reading.links() > MOST_LINKS {
            return Err(Error::NotCsi("rows of more than the limit of 64 links"));
        }

        log.answers = decision.finish()?;
        (log.is_table, log.has_clock, log.rate_hz) = (true, columns.clock.is_some(), decision.rate_hz());
        let place = match values.columns[..] {
            [first, .., last] => format!("columns {} to {}", grid.describe(first), grid.describe(last)),
            _ => format!("column {}", grid.describe(values.columns[0])),
        };
        let [parts, tones] = &values.reading.description;
        let undone = values.most_lost.map_or("", |_| ", without the 13 that the logger put before each 10");
        log.layout = [
            vec![format!("values: {place}, as {parts}{undone}"), format!("tones: {tones}")],
            columns.describe(&grid, log.rate_hz),
        ]
        .concat();
        let header = grid.header.map_or(Vec::new(), |header| sample[header].to_vec());
        (log.form, log.header) =
            (decision.form, if header.is_empty() { Vec::new() } else { [&header[..], b"\n"].concat() });
        let (separator, decimal, arrived) = (grid.separator, grid.decimal, vec![false; columns.links.len()]);
        let (others, radios, scratch) = Default::default();
        Ok((
            Self {
                separator,
                decimal,
                width,
                header,
                values,
                columns,
                others,
                attempts: 0,
                radios,
                arrived,
                started: 0.0,
                scratch,
            },
            first_row,
        ))
    }

    pub fn read_line(&mut self, line: &[u8], log: &mut Log) {
        self.read_bare(&cells::bare(line), log);
    }

    fn read_bare(&mut self, line: &[u8], log: &mut Log) {
        if let Err(reason) = self.read_row(line, log)
            && *line != self.header
            && line.iter().any(u8::is_ascii_alphanumeric)
        {
            log.skip(reason);
            // A message of the firmware has words, and was no frame.
            let is_row = reason != BAD_CELLS
                && (reason == NOT_FINITE
                    || 2 * line.iter().filter(|byte| byte.is_ascii_alphabetic()).count() < line.len());
            log.missed += u32::from(
                (is_row || super::has_many_numbers(line) == Some(true)) && self.columns.links.is_empty(),
            );
        }
    }

    /// Whether a last line without a line end has all its numbers.
    pub fn is_whole(&mut self, line: &[u8]) -> bool {
        let count = self.cells_and_numbers(&cells::bare(line)).is_ok().then_some(self.scratch.numbers.len());
        count == Some(self.values.count) || self.others.iter().any(|other| Some(other.0) == count)
    }

    /// The cells of a row. Its numbers are left in the scratch.
    fn cells_and_numbers<'a>(&mut self, line: &'a [u8]) -> Result<Vec<&'a [u8]>, Reason> {
        let Values { run, columns, notation, .. } = &self.values;
        let width = run.map_or(self.width, |run| run.before + 1 + run.after);
        let mut cells = Vec::with_capacity(width);
        cells::split(line, self.separator, *run, &mut cells);
        // A list cannot be mistaken for another cell, so text after it may be missing or hold a separator.
        if cells.len() != width
            && !(run.is_none() && columns.len() == 1 && columns[0] < cells.len().min(width - 1))
        {
            return Err(BAD_CELLS);
        }
        let Scratch { text, numbers, .. } = &mut self.scratch;
        numbers.clear();
        let columns = if run.is_some() { &columns[..1] } else { columns };
        columns.iter().try_for_each(|&column| notation.read(cells[column], text, numbers))?;
        Ok(cells)
    }

    /// The place among the other readings of the one that the row in the scratch bears out, or `None` for the
    /// sample's. The row's values are left in the scratch.
    fn reading_of_row(&mut self, answers: &Answers) -> Result<Option<usize>, Reason> {
        let (Scratch { numbers, values, .. }, Values { reading: usual, count, .. }) =
            (&mut self.scratch, &self.values);
        let length = numbers.len();
        let mut fits = |reading: &Reading| {
            reading.parts.write(&numbers[reading.window.clone()], values);
            reading.fits(values)
        };
        // Where most frames are legacy ones, an ESP32's HT frames join them with the legacy field that they start with.
        let starts_alike =
            usual.plan == Plan::Legacy && ESP32_HT_VALUES.iter().any(|ht| ht * count == 64 * length);
        if length == *count && fits(usual) != Some(false) || starts_alike && fits(usual) == Some(true) {
            return Ok(None);
        }
        if let Some(place) =
            self.others.iter().position(|(count, other)| *count == length && fits(other) == Some(true))
        {
            return Ok(Some(place));
        }
        let unfit = if length == *count { NULLS_MISPLACED } else { OTHER_LENGTH };
        self.attempts += 1;
        if self.attempts > MOST_ATTEMPTS || !usual.has_nulls || usual.window.len() < *count {
            return Err(unfit);
        }
        let mut given = answers.clone();
        given.retain(|option, _| ["parts", "scale", "iq_order"].contains(&option.as_str()));
        let mut decision = Decision::new(&Description { given, ..Description::default() }, String::new());
        let rows =
            Rows { numbers: &[numbers], is_complex: self.values.notation.is_complex, ..Rows::default() };
        let reading = Reading::find(&rows, &mut decision).map_err(|_| unfit)?;
        reading.parts.write(numbers, values);
        // A row that was cut has nulls too, but not the whole of an FFT.
        let is_whole =
            decision.finish().is_ok_and(|answers| answers["tone_order"].starts_with(char::is_alphabetic));
        self.others.push((
            length,
            Some(reading).filter(|reading| is_whole && reading.fits(values) == Some(true)).ok_or(unfit)?,
        ));
        Ok(Some(self.others.len() - 1))
    }

    fn read_row(&mut self, line: &[u8], log: &mut Log) -> Result<(), Reason> {
        let cells = self.cells_and_numbers(line)?;
        if self
            .values
            .most_lost
            .is_some_and(|most| line_feeds::undo(&mut self.scratch.numbers, self.values.count) > most)
        {
            return Err(line_feeds::SHIFTED);
        }
        let reading =
            self.reading_of_row(&log.answers)?.map_or(&self.values.reading, |place| &self.others[place].1);
        let (Scratch { values, tones, frame: links, integers, numbers, .. }, columns) =
            (&mut self.scratch, &mut self.columns);
        reading.gather(values, tones);
        // The cells after a run are counted from the row's end.
        let cell = |column: usize| {
            let place = self
                .values
                .run
                .filter(|run| column > run.before)
                .map_or(column, |_| column + cells.len() - self.width);
            cells.get(place).map_or(&[][..], |cell| cells::content(cell))
        };
        let in_series = |series: usize| {
            columns::reading(cell(columns.series[series].0), columns.series[series].1, self.decimal)
        };
        let time =
            columns.clock.as_mut().map_or(Some(0.0), |clock| clock.seconds(in_series)).ok_or(NO_TIME)?;
        if let (arrived @ [_, ..], started) = (&mut self.arrived[..], &mut self.started) {
            let key = columns::key(&columns.antennas, cell);
            let link = columns.links.iter().position(|other| *other == key).ok_or(BAD_CELLS)?;
            if arrived.contains(&true)
                && (arrived[link] || time != *started || links.len() != arrived.len() * tones.len())
            {
                arrived.fill(false);
                log.skip(NO_LINKS);
                log.missed += 1;
            }
            links.resize(arrived.len() * tones.len(), Complex32::ZERO);
            links[link * tones.len()..][..tones.len()].copy_from_slice(tones);
            (arrived[link], *started) = (true, time);
            if arrived.contains(&false) {
                return Ok(());
            }
            arrived.fill(false);
            tones.clone_from(links);
        }

        let (encoding, packed): (_, &[u8]) = if pack_integers(tones, integers) {
            (Encoding::Int16, bytemuck::cast_slice(integers))
        } else if !tones.iter().fold(true, |all, value| all & value.is_finite()) {
            return Err(NOT_FINITE);
        } else if reading.has_phase() {
            (Encoding::Pair32, bytemuck::cast_slice(tones))
        } else {
            numbers.clear();
            numbers.extend(tones.iter().map(|value| value.re));
            (Encoding::Real32, bytemuck::cast_slice(numbers))
        };
        let count = (tones.len() / reading.plan.count()) as u8;
        let links =
            if reading.has_streams && count <= 2 { Links::grid(1, count) } else { Links::of_count(count) };
        let carrier_khz = columns.channel.and_then(|column| columns::carrier_khz(cell(column), self.decimal));
        let mut shape =
            Shape { has_phase: reading.has_phase(), ..Shape::new(None, links, reading.plan, carrier_khz) };
        if !columns.radios.is_empty() {
            let key = columns::key(&columns.radios, cell);
            let known = self.radios.iter().position(|other| *other == key);
            shape.receiver = u8::try_from(known.unwrap_or(self.radios.len())).map_err(|_| BAD_CELLS)?;
            self.radios.extend(known.is_none().then_some(key));
        }
        let (tones, imaginary_first) = (reading.plan.count() as u16, reading.imaginary_first);
        let storage = Storage { encoding, order: Order::USED, tones, imaginary_first, junk: Junk::Zeros };
        let rssi_dbm = columns.rssi.and_then(|column| scalar(cell(column), self.decimal));
        let frame = Frame {
            time,
            transmitter: columns.transmitter.and_then(|column| columns::address(cell(column))),
            rssi_dbm: rssi_dbm.filter(|dbm| (-128.0..=0.0).contains(dbm)).map_or(f32::NAN, |dbm| dbm as f32),
            ..Frame::new(shape, storage)
        };
        log.push(frame, [packed]);
        Ok(())
    }
}
