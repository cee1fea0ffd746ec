//! Which columns of a table hold the CSI.

use super::NOT_CSI;
use super::grid::{Grid, TOO_NARROW, commonest};
use super::margins::without_others;
use super::named::{by_name, longest_stretch};
use crate::capture::error::Reason;
use crate::capture::formats::text::cells::{self, Kind, Run};
use crate::capture::formats::text::lists::{self, BAD_LIST};
use crate::capture::formats::text::scalars;
use crate::capture::rows::{Evidence, FEWEST_NUMBERS, Parts, Reading};

/// The columns of the values, in the order in which their numbers make a row.
pub struct Values {
    pub columns: Vec<usize>,
    /// Set if they lie side by side, so that they are read as one cell. Rows may then differ in length.
    pub run: Option<Run>,
    pub reading: Reading,
    /// The numbers of the sample's rows of the commonest length.
    pub sample: Vec<Vec<f32>>,
}

/// How numbers are written.
#[derive(Clone, Copy)]
pub struct Notation {
    is_complex: bool,
    /// The decimal mark, if numbers must be rewritten before they are read.
    marked: Option<u8>,
}

impl Notation {
    pub fn of(grid: &Grid<'_>, column: usize) -> Self {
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
        if self.is_complex { lists::read_complex_list(text, out) } else { lists::read_list(text, out) }
    }
}

impl Values {
    pub fn find(grid: &Grid<'_>, upper_first: Option<bool>) -> Result<Self, Reason> {
        let named = by_name(grid);
        let is_named = named.is_some();
        let (mut columns, parts) = named.unwrap_or_else(|| (longest_stretch(grid), None));
        let notation = Notation::of(grid, *columns.first().ok_or(TOO_NARROW)?);
        let parts = if grid.is_complex { Some(Parts::COMPLEX) } else { parts };

        let mut scratch = Vec::new();
        let numbers_of = |row: &Vec<&[u8]>| {
            let mut numbers = Vec::new();
            columns
                .iter()
                .try_for_each(|&column| notation.read(row[column], &mut scratch, &mut numbers))
                .ok()
                .map(|()| numbers)
        };
        let mut sample: Vec<Vec<f32>> = grid.rows.iter().filter_map(numbers_of).collect();
        // A row that is all zero says nothing of the others.
        sample.retain(|row| row.iter().any(|&number| number != 0.0));
        let length = commonest(sample.iter().map(Vec::len))
            .filter(|&length| length >= FEWEST_NUMBERS)
            .ok_or(if sample.is_empty() { BAD_LIST } else { TOO_NARROW })?;
        sample.retain(|row| row.len() == length);

        let width = if grid.is_complex { 2 } else { 1 };
        let read = |(before, after): (usize, usize)| {
            let rows: Vec<&[f32]> =
                sample.iter().map(|row| &row[width * before..length - width * after]).collect();
            Reading::of(&rows, parts, upper_first)
                .and_then(|reading| if reading.is_plausible() { Ok(reading) } else { Err(NOT_CSI) })
        };
        // Whether each number has a cell of its own, so that other columns can pass for values.
        let are_cells = length == width * columns.len();
        let ((before, after), reading) = match is_named.then(|| read((0, 0))) {
            Some(Ok(reading))
                if reading.evidence != Evidence::Nothing
                    || !are_cells
                    || grid.names[columns[0]].is_csi()
                    || (parts.is_some() && !grid.is_complex) =>
            {
                ((0, 0), reading)
            }
            Some(Err(reason)) if !are_cells || (parts.is_some() && !grid.is_complex) => return Err(reason),
            _ if !are_cells => ((0, 0), read((0, 0))?),
            _ => without_others(&sample, width, read)?,
        };
        columns = columns[before..columns.len() - after].to_vec();
        sample.iter_mut().for_each(|row| *row = row[width * before..length - width * after].to_vec());

        let (first, last) = (columns[0], columns[columns.len() - 1]);
        let is_in_order =
            columns.iter().copied().eq((first..=last).filter(|&column| grid.kinds[column] != Kind::Empty));
        // Rows that are shorter than the header are filled up with empty cells.
        let is_filler = |&column: &usize| {
            grid.kinds[column] == Kind::Empty && grid.names[column].words == grid.names[last].words
        };
        let after = (last + 1..grid.kinds.len()).skip_while(is_filler).count();
        let is_run = are_cells && is_in_order && !(notation.marked.is_some() && grid.separator == b',');
        Ok(Self { columns, run: is_run.then_some(Run { before: first, after }), reading, sample })
    }
}
