//! Which columns of a table hold the CSI.

use super::cells::{self, Kind, Run};
use super::lists::{self, BAD_LIST};
use super::scalars;
use super::schema::{Grid, TOO_NARROW, commonest};
use crate::capture::error::Reason;
use crate::capture::rows::{Evidence, FEWEST_NUMBERS, Form, Layout, Name, Parts, Quantity, Reading};

pub const NOT_CSI: Reason =
    "rows that are no CSI: they have no nulls, and do not change smoothly from tone to tone";
/// The most columns of other numbers on either side of the values.
const MOST_BESIDE: usize = 32;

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

/// Columns whose names differ only in their numbers.
struct Family {
    words: Vec<String>,
    quantity: Option<Quantity>,
    is_csi: bool,
    columns: Vec<usize>,
    count: usize,
}

fn families(grid: &Grid<'_>, are_lists: bool) -> Vec<Family> {
    const MOST: usize = 256;
    let mut families = Vec::<Family>::new();
    for (column, (name, kind)) in grid.names.iter().zip(&grid.kinds).enumerate() {
        let belongs = if are_lists {
            matches!(kind, Kind::List(_))
        } else {
            *kind != Kind::Empty && !name.numbers.is_empty()
        };
        let known = families.iter().position(|family| family.words == name.words);
        if !belongs || (known.is_none() && families.len() == MOST) {
            continue;
        }
        let place = known.unwrap_or_else(|| {
            let (words, quantity, is_csi) = (name.words.clone(), name.quantity(), name.is_csi());
            families.push(Family { words, quantity, is_csi, columns: Vec::new(), count: 0 });
            families.len() - 1
        });
        families[place].columns.push(column);
        families[place].count += kind.count().max(1);
    }
    families.retain(|family| family.count >= FEWEST_NUMBERS / 2);
    for family in &mut families {
        sort_by_name(&mut family.columns, &grid.names);
    }
    families
}

/// Puts `csi_2` before `csi_10`, and `sc-26` before `sc26`.
fn sort_by_name(columns: &mut [usize], names: &[Name]) {
    let are_negative = |place: usize| {
        let mut numbers = columns.iter().filter_map(|&column| names[column].numbers.get(place));
        numbers.all(|&number| number <= 0)
    };
    // Where all have a hyphen, it is no minus sign.
    let signs: Vec<i64> = (0..4).map(|place| if are_negative(place) { -1 } else { 1 }).collect();
    columns.sort_by_cached_key(|&column| {
        names[column]
            .numbers
            .iter()
            .zip(&signs)
            .map(|(&number, sign)| sign * i64::from(number))
            .collect::<Vec<_>>()
    });
}

/// The columns that the names point to, and what the names say of their numbers.
fn by_name(grid: &Grid<'_>) -> Option<(Vec<usize>, Option<Parts>)> {
    let are_lists = grid.kinds.iter().any(|kind| kind.count() >= FEWEST_NUMBERS);
    let families = families(grid, are_lists);
    // Antennas are also told apart by a letter, as in amp_a and amp_b.
    let of = |quantity: Option<Quantity>| {
        let alike = || families.iter().filter(move |family| family.quantity == quantity);
        let best = alike().rev().max_by_key(|family| (family.is_csi, family.count))?;
        let stem =
            |family: &Family| family.words.iter().filter(|word| word.len() > 1).cloned().collect::<Vec<_>>();
        let siblings = alike().filter(|family| family.count == best.count && stem(family) == stem(best));
        Some((siblings.flat_map(|family| family.columns.clone()).collect::<Vec<_>>(), best.count))
    };
    let paired = |first, second, form| {
        let ((first, count), (second, same)) = (of(Some(first))?, of(Some(second))?);
        let side_by_side = !are_lists && first.iter().zip(&second).all(|(a, b)| a.abs_diff(*b) == 1);
        let (columns, form) = match form {
            _ if !side_by_side => ([first, second].concat(), form),
            Form::RealFirst if second[0] < first[0] => {
                (second.into_iter().zip(first).flat_map(<[_; 2]>::from).collect(), Form::ImaginaryFirst)
            }
            _ => (first.into_iter().zip(second).flat_map(<[_; 2]>::from).collect(), form),
        };
        (count == same && !grid.is_complex)
            .then_some((columns, Some(Parts::Pairs { form, halves: !side_by_side })))
    };
    let alone = |quantity, parts| {
        of(quantity).filter(|&(_, count)| count >= FEWEST_NUMBERS).map(|(columns, _)| (columns, parts))
    };
    paired(Quantity::Real, Quantity::Imaginary, Form::RealFirst)
        .or_else(|| alone(None, None))
        .or_else(|| paired(Quantity::Amplitude, Quantity::Phase, Form::Radians))
        .or_else(|| alone(Some(Quantity::Amplitude), None))
        .or_else(|| alone(Some(Quantity::Decibels), Some(Parts::Decibels)))
}

/// The longest stretch of columns of numbers that no name claims for something else.
fn longest_stretch(grid: &Grid<'_>) -> Vec<usize> {
    let columns: Vec<usize> = grid
        .covered
        .clone()
        .unwrap_or(0..grid.kinds.len())
        .filter(|&column| grid.kinds[column] != Kind::Empty)
        .collect();
    let is_other = |&column: &usize| {
        let name = &grid.names[column];
        grid.kinds[column] != Kind::Number
            || (!name.words.is_empty() && (!name.is_csi() || name.quantity() == Some(Quantity::Phase)))
    };
    columns.split(is_other).max_by_key(|stretch| stretch.len()).unwrap_or_default().to_vec()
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

/// How many columns at either end are not CSI, such as a clock, the RSSI and a label, and the reading of the rest.
fn without_others(
    sample: &[Vec<f32>],
    width: usize,
    read: impl Fn((usize, usize)) -> Result<Reading, Reason>,
) -> Result<((usize, usize), Reading), Reason> {
    const SLACK: usize = 2;
    let count = sample[0].len() / width;
    let is_foreign = foreign_columns(sample, width);
    let reach = |columns: &mut dyn Iterator<Item = &bool>| {
        let mut reach = 0;
        for (place, _) in
            columns.enumerate().take(MOST_BESIDE.min(count / 3)).filter(|&(_, &is_foreign)| is_foreign)
        {
            reach = if place <= reach + SLACK + 1 { place + 1 } else { reach };
        }
        reach
    };
    let (before, after) = (reach(&mut is_foreign.iter()), reach(&mut is_foreign.iter().rev()));

    // Nulls look foreign too, so the longest row in which they are in place wins.
    let can_have_nulls = |left: usize| {
        !Layout::with_nulls(left).is_empty()
            || (width == 1 && left.is_multiple_of(2) && !Layout::with_nulls(left / 2).is_empty())
    };
    // A single null at the start can as well be a column of zeros.
    let has_telling_nulls = |reading: &Reading| {
        reading.evidence == Evidence::Nulls
            && (reading.layout.has_guards() || !reading.layout.order.upper_first)
    };
    for trimmed in
        (0..=before + after + 2 * SLACK).filter(|&trimmed| trimmed < count && can_have_nulls(count - trimmed))
    {
        let trims = (0..=trimmed.min(before + SLACK))
            .rev()
            .map(|before| (before, trimmed - before))
            .filter(|trim| trim.1 <= after + SLACK);
        let readings = trims.filter_map(|trim| Some((trim, read(trim).ok().filter(has_telling_nulls)?)));
        if let Some(found) =
            readings.reduce(|best, next| if next.1.roughness < best.1.roughness { next } else { best })
        {
            return Ok(found);
        }
    }
    let with = |trim| read(trim).map(|reading| (trim, reading));
    if count < before + after + FEWEST_NUMBERS {
        return Err(NOT_CSI);
    }
    // Pairs with one number too many have it at the end that leaves them smoother.
    with((before, after)).or_else(|reason| {
        let readings =
            [(before + 1, after), (before, after + 1)].into_iter().filter_map(|trim| with(trim).ok());
        readings.min_by(|a, b| a.1.roughness.total_cmp(&b.1.roughness)).ok_or(reason)
    })
}

/// For each column, whether it behaves unlike most: it counts up, hardly changes, stays negative or is far larger.
fn foreign_columns(sample: &[Vec<f32>], width: usize) -> Vec<bool> {
    struct Traits {
        distinct: usize,
        largest: f32,
        is_negative: bool,
        rises: bool,
    }
    let traits_of = |column: usize| {
        let mut numbers: Vec<f32> = sample.iter().map(|row| row[width * column]).collect();
        let rises = numbers.len() >= 8 && numbers.is_sorted_by(|a, b| a < b);
        numbers.sort_by(f32::total_cmp);
        numbers.dedup();
        let (lowest, highest) = (numbers[0], numbers[numbers.len() - 1]);
        Traits { distinct: numbers.len(), largest: highest.max(-lowest), is_negative: highest < 0.0, rises }
    };
    let traits: Vec<Traits> = (0..sample[0].len() / width).map(traits_of).collect();
    let usual = |measure: fn(&Traits) -> f32, rank: usize| {
        let mut measures: Vec<f32> = traits.iter().map(measure).collect();
        *measures.select_nth_unstable_by(rank, f32::total_cmp).1
    };
    let (distinct, largest) = (
        usual(|column| column.distinct as f32, traits.len() / 2),
        usual(|column| column.largest, traits.len() * 2 / 3),
    );
    let few_are_negative = 10 * traits.iter().filter(|column| column.is_negative).count() < traits.len();
    let most_rise = 2 * traits.iter().filter(|column| column.rises).count() > traits.len();
    let is_foreign = |column: &Traits| {
        (column.rises && !most_rise)
            || column.largest == 0.0
            || column.largest > 8.0 * largest
            || (distinct >= 3.0 && column.distinct as f32 <= (distinct / 6.0).max(1.0))
            || (column.is_negative && few_are_negative)
    };
    traits.iter().map(is_foreign).collect()
}
