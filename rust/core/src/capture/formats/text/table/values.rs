//! Which columns of a table hold the CSI.

use std::ops::Range;

use super::grid::{Grid, MOST_NUMBERS, TOO_NARROW, TOO_WIDE, commonest};
use super::line_feeds;
use super::named::{by_name, longest_stretch, with_likely_antennas};
use crate::capture::error::{Error, Reason};
use crate::capture::formats::text::cells::{self, Kind, Run};
use crate::capture::formats::text::lists::{self, BAD_LIST};
use crate::capture::formats::text::scalars;
use crate::capture::rows::{Decision, FEWEST_NUMBERS, Reading, Rows, ranges};

/// The log-odds against leaving out a number of a list, or a column whose name says CSI.
const NAMED_TOLL: f32 = 2.0;

pub struct Values {
    /// The columns of the values, in the order in which their numbers make a row.
    pub columns: Vec<usize>,
    /// Set if they lie side by side, so that they are read as one cell. Rows may then differ in length.
    pub run: Option<Run>,
    pub notation: Notation,
    pub reading: Reading,
    /// The numbers in a row of the commonest length.
    pub count: usize,
    /// If the logger wrote each 10 as 13, 10, how many numbers a row may have lost to that.
    pub most_lost: Option<usize>,
}

/// How numbers are written.
#[derive(Clone, Copy)]
pub struct Notation {
    pub is_complex: bool,
    /// The decimal mark, if numbers must be rewritten before they are read.
    marked: Option<u8>,
}

impl Notation {
    fn of(grid: &Grid<'_>, column: usize) -> Self {
        let marked = (grid.has_marks && grid.kinds[column] == Kind::Number).then_some(grid.decimal);
        Self { is_complex: grid.is_complex, marked }
    }

    /// Adds the numbers of a cell to `out`.
    pub fn read(self, cell: &[u8], scratch: &mut Vec<u8>, out: &mut Vec<f32>) -> Result<(), Reason> {
        let mut text = cells::list(cell)?;
        if let Some(decimal) = self.marked.filter(|_| text.contains(&b',')) {
            scalars::with_points(text, decimal, scratch);
            text = scratch;
        }
        if self.is_complex { lists::read_complex_list(text, out) } else { cells::read_numbers(text, out) }
    }
}

/// The columns that the option `columns` lists, and the numbers within them that a suffix such as `[3..130]` picks.
fn listed(grid: &Grid<'_>, option: &str) -> Option<(Vec<usize>, Option<Range<usize>>)> {
    let sliced = option
        .strip_suffix(']')
        .and_then(|option| option.rsplit_once('['))
        .filter(|(_, slice)| slice.contains(".."));
    let columns =
        ranges(sliced.map_or(option, |(columns, _)| columns), |text| grid.find(text))?.into_iter().flatten();
    let slice = match sliced {
        Some((_, slice)) => ranges(slice, |text| text.parse::<usize>().ok()?.checked_sub(1))?.pop(),
        None => None,
    };
    let columns =
        columns.filter(|&column| grid.kinds[column] != Kind::Empty).take(MOST_NUMBERS + 1).collect();
    Some((columns, slice.map(|slice| *slice.start()..slice.end() + 1)))
}

/// Columns as the option `columns` lists them.
fn written(columns: &[usize]) -> String {
    let run = |run: &[usize]| match run {
        [first, .., last] => format!("{}..{}", first + 1, last + 1),
        _ => (run[0] + 1).to_string(),
    };
    columns.chunk_by(|a, b| a + 1 == *b).map(run).collect::<Vec<_>>().join(",")
}

impl Values {
    /// The table has at least `frames` rows.
    pub fn find(grid: &Grid<'_>, frames: usize, decision: &mut Decision) -> Result<Self, Error> {
        let known =
            decision.known("columns").map(|option| listed(grid, option).ok_or_else(|| decision.misfit()));
        let (is_known, named) = (known.is_some(), by_name(grid));
        let has_names = named.as_ref().is_some_and(|columns| grid.names[columns[0]].is_csi());
        if let Some(chosen) = named.as_ref().filter(|_| !is_known) {
            let mut answers = vec![written(chosen), written(&with_likely_antennas(grid, chosen))];
            answers.dedup();
            decision.leave_open("columns", &answers);
        }
        let (mut columns, slice) =
            known.unwrap_or_else(|| Ok((named.unwrap_or_else(|| longest_stretch(grid)), None)))?;
        let notation = Notation::of(grid, *columns.first().ok_or(Error::NotCsi(TOO_NARROW))?);

        let mut scratch = Vec::new();
        let numbers_of = |row: &Vec<&[u8]>| {
            let mut numbers = Vec::new();
            let read =
                columns.iter().try_for_each(|&column| notation.read(row[column], &mut scratch, &mut numbers));
            read.ok().map(|()| numbers)
        };
        let mut sample: Vec<Vec<f32>> = grid.rows.iter().filter_map(numbers_of).collect();
        let mut count = commonest(sample.iter().map(Vec::len)).ok_or(Error::NotCsi(BAD_LIST))?;
        if !(FEWEST_NUMBERS..=MOST_NUMBERS).contains(&count) {
            return Err(Error::NotCsi(if count < FEWEST_NUMBERS { TOO_NARROW } else { TOO_WIDE }));
        }
        let most_lost = line_feeds::undo_all(&mut sample, count);
        sample.retain(|row| row.len() == count);

        let first = &grid.names[columns[0]];
        let second = columns.iter().position(|&column| grid.names[column].quantity() != first.quantity());
        let second =
            second.filter(|&at| first.quantity().is_some() && grid.names[columns[at]].quantity().is_some());
        if !grid.is_complex {
            first.hint(second.map(|at| &grid.names[columns[at]]), decision);
        }
        let width = 1 + usize::from(grid.is_complex);
        // Whether each number has a cell of its own, so that other columns can pass for values.
        let are_cells = count == width * columns.len();
        let slice = slice.map_or(0..count, |slice| width * slice.start..width * slice.end);
        let rows: Option<Vec<&[f32]>> = sample.iter().map(|row| row.get(slice.clone())).collect();
        let option = |window: &Range<usize>| match (window.start / width, window.end / width) {
            (start, end) if are_cells => written(&columns[start..end]),
            _ if window.len() == count => written(&columns),
            (start, end) => format!("{}[{}..{end}]", written(&columns), start + 1),
        };
        let has_clock = grid.names.iter().any(|name| name.is_time());
        let rows = Rows {
            numbers: &rows.ok_or_else(|| decision.misfit())?,
            is_complex: grid.is_complex,
            apart: second.map(|at| at * count / columns.len()),
            margins: (!is_known && second.is_none())
                .then_some((if has_names || !are_cells { NAMED_TOLL } else { 0.0 }, &option)),
            dimensions: None,
            count: (are_cells && !has_names && !has_clock).then_some(frames),
        };
        let mut reading = Reading::find(&rows, decision)?;
        reading.window = slice.start + reading.window.start..slice.start + reading.window.end;
        if are_cells {
            columns = columns[reading.window.start / width..reading.window.end / width].to_vec();
            (count, reading.window) = (reading.window.len(), 0..reading.window.len());
        }
        if let Some(lost) = most_lost {
            reading.truncate(count.saturating_sub(lost) / 2);
        }

        let (first, last) = (columns[0], columns[columns.len() - 1]);
        let is_in_order =
            columns.iter().copied().eq((first..=last).filter(|&column| grid.kinds[column] != Kind::Empty));
        // Rows that are shorter than the header are filled up with empty cells.
        let is_filler = |&column: &usize| {
            grid.kinds[column] == Kind::Empty && grid.names[column].words == grid.names[last].words
        };
        let after = (last + 1..grid.kinds.len()).skip_while(is_filler).count();
        let is_run = are_cells && is_in_order && !(notation.marked.is_some() && grid.separator == b',');
        Ok(Self {
            columns,
            run: is_run.then_some(Run { before: first, after }),
            notation,
            reading,
            count,
            most_lost,
        })
    }
}
