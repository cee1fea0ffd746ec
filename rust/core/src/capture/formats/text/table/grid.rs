//! A table's lines as a grid of named columns.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use crate::capture::error::Reason;
use crate::capture::formats::text::cells::{self, Kind};
use crate::capture::formats::text::esp32::columns::names_after_mac;
use crate::capture::formats::text::lines::has_many_numbers;
use crate::capture::formats::text::scalars::{decimal_mark, scalar};
use crate::capture::frame::Mac;
use crate::capture::rows::{FEWEST_NUMBERS, Name};

pub const TOO_NARROW: Reason = "rows with fewer than 16 numbers side by side (a row must be one whole frame)";
pub const TOO_WIDE: Reason = "rows of more than the limit of 16,384 numbers (a row must be one frame)";
const ACCOUNTANTS: Reason =
    "rows whose negative numbers are written as (5) or 5- (mind a spreadsheet's number format)";
const LONGEST_NAME: usize = 100;
/// Four antennas with 1,992 complex tones each fit.
pub const MOST_NUMBERS: usize = 16_384;
/// Columns beside the values.
const MOST_OTHERS: usize = 1024;

/// The sample's rows that have the usual number of cells, and what is known of each column.
pub struct Grid<'a> {
    pub separator: u8,
    pub decimal: u8,
    /// Whether numbers have a decimal comma or marks of thousands.
    pub has_marks: bool,
    pub is_complex: bool,
    pub rows: Vec<Vec<&'a [u8]>>,
    pub kinds: Vec<Kind>,
    /// Empty where a column has none.
    pub names: Vec<Name>,
    /// The columns that one name in the header stands for, as `csi` does in `time,csi,label`.
    pub covered: Option<std::ops::Range<usize>>,
    /// Its place among the lines.
    pub header: Option<usize>,
}

/// The commonest of `items`, and of those the first.
pub fn commonest<T: Copy + Eq + Hash>(items: impl Iterator<Item = T> + Clone) -> Option<T> {
    let mut counts = HashMap::<T, usize>::new();
    items.clone().for_each(|item| *counts.entry(item).or_default() += 1);
    let most = counts.values().copied().max()?;
    items.into_iter().find(|item| counts[item] == most)
}

struct Line<'a> {
    cells: Vec<&'a [u8]>,
    kinds: Vec<Kind>,
    is_complex: bool,
    is_row: bool,
}

impl<'a> Line<'a> {
    fn new(text: &'a [u8], separator: u8) -> Self {
        let (mut cells, mut scratch, mut complex) = (Vec::new(), Vec::new(), 0);
        cells::split(text.strip_prefix(b"#").unwrap_or(text), separator, None, &mut cells);
        cells.truncate(MOST_NUMBERS + MOST_OTHERS + 1);
        cells.shrink_to_fit();
        let kind_of = |cell: &&[u8]| {
            let (kind, is_complex) = Kind::of(cell, &mut scratch);
            complex += kind.count() * usize::from(is_complex);
            kind
        };
        let kinds: Vec<Kind> = cells.iter().map(kind_of).collect();
        let count: usize = kinds.iter().map(|kind| kind.count()).sum();
        let is_row = count >= FEWEST_NUMBERS && !text.starts_with(b"# ") && !counts_up(&cells, &kinds);
        Self { cells, kinds, is_complex: 2 * complex > count, is_row }
    }

    fn names(&self) -> Vec<Name> {
        self.cells.iter().map(|cell| Name::new(&String::from_utf8_lossy(cells::unquoted(cell)))).collect()
    }
}

/// Whether the numbers of a line count up, as the names do that pandas gives to columns, or those of tones.
fn counts_up(cells: &[&[u8]], kinds: &[Kind]) -> bool {
    let numbers = cells.iter().zip(kinds).filter(|&(_, &kind)| kind == Kind::Number);
    let numbers: Vec<f64> =
        numbers.take(64).filter_map(|(cell, _)| scalar(cells::content(cell), b'.')).collect();
    // Tones lie 312.5 kHz apart, and their frequencies are written in kHz, MHz or Hz.
    let is_step = |step: f64| {
        [1.0, 2.0, 0.3125, 0.625, 312.5, 312_500.0].iter().any(|usual| (step / usual - 1.0).abs() < 0.03)
    };
    let steps = numbers.windows(2).filter(|pair| is_step(pair[1] - pair[0])).count();
    // The upper level of a pandas MultiIndex repeats each number.
    let repeats = numbers.windows(2).filter(|pair| pair[1] == pair[0]).count();
    let is_level =
        numbers.first() <= Some(&1.0) && (1..=3).contains(&steps) && steps + repeats + 1 == numbers.len();
    numbers.len() >= FEWEST_NUMBERS && (is_level || steps + 3 >= numbers.len())
}

/// The place of the header among the `lines` above a table of `width` columns.
fn header_among(lines: &[Line<'_>], width: usize) -> Option<usize> {
    let can_be_header = |line: &Line<'_>| {
        let is_damaged_row = line.cells.len() > 1 && line.cells.iter().any(|cell| cell.len() > LONGEST_NAME);
        !line.is_row && !is_damaged_row && line.kinds.iter().any(|&kind| kind != Kind::Empty)
    };
    let above = || (0..lines.len()).rev().filter(|&place| can_be_header(&lines[place]));
    let has_known_names = |&place: &usize| {
        let names = lines[place].names();
        names.len() > 1
            && names
                .iter()
                .any(|name| name.words.len() <= 3 && (name.is_csi() || name.is_time() || name.is_rssi()))
    };
    let is_filled =
        |&place: &usize| 2 * lines[place].kinds.iter().filter(|&&kind| kind == Kind::Empty).count() <= width;
    // A row of units can lie under the names, and a title can have as many cells as they.
    let as_wide = || above().filter(|&place| lines[place].cells.len() == width).filter(is_filled);
    as_wide().find(has_known_names).or_else(|| as_wide().next()).or_else(|| above().find(has_known_names))
}

/// Whether a cell is a negative number written as (5) or 5-.
fn is_accountants(cell: &[u8]) -> bool {
    matches!(cell, [b'(', number @ .., b')'] | [number @ .., b'-'] if scalar(number, b'.').is_some())
}

impl<'a> Grid<'a> {
    /// `texts` are bare lines, and start with any titles and header.
    pub fn new(texts: &[&'a [u8]]) -> Result<Self, Reason> {
        let last_rows = texts.iter().rev().copied().filter(|text| has_many_numbers(text) == Some(true));
        let separator = cells::separator_of(&last_rows.take(7).collect::<Vec<_>>());
        let lines: Vec<Line<'_>> = texts.iter().map(|text| Line::new(text, separator)).collect();
        let width = commonest(lines.iter().filter(|line| line.is_row).map(|line| line.cells.len()))
            .ok_or(TOO_NARROW)?;
        if width > MOST_NUMBERS + MOST_OTHERS {
            return Err(TOO_WIDE);
        }
        let is_usual = |line: &&Line<'_>| line.is_row && line.cells.len() == width;
        let usual: Vec<&Line<'_>> = lines.iter().filter(is_usual).collect();
        let kind_of = |column: usize| {
            let count =
                |is_meant: fn(Kind) -> bool| usual.iter().filter(|line| is_meant(line.kinds[column])).count();
            let lists =
                usual.iter().map(|line| line.kinds[column]).filter(|kind| matches!(kind, Kind::List(_)));
            match commonest(lists.clone()) {
                Some(list) if 2 * lists.count() > usual.len() => list,
                _ if 2 * count(|kind| kind == Kind::Number) > usual.len() => Kind::Number,
                _ if 2 * count(|kind| kind == Kind::Empty) >= usual.len() => Kind::Empty,
                _ => Kind::Text,
            }
        };
        let has_such_numbers =
            |line: &&&Line<'_>| line.cells.iter().any(|cell| is_accountants(cells::unquoted(cell)));
        // One such row can be a damaged one.
        if usual.iter().take(8).filter(has_such_numbers).count() > 1 {
            return Err(ACCOUNTANTS);
        }
        let kinds: Vec<Kind> = (0..width).map(kind_of).collect();

        let first_usual = lines.iter().position(|line| is_usual(&line)).unwrap_or(0);
        // Rows that name their own cells, as JSON objects do, have no header.
        let labels = usual[0].cells.iter().filter(|cell| !cells::labelled(cell).0.is_empty()).count();
        let header = header_among(&lines[..first_usual], width).filter(|_| 2 * labels <= width);
        let mut grid = Self {
            separator,
            decimal: b'.',
            has_marks: false,
            is_complex: 2 * usual.iter().filter(|line| line.is_complex).count() > usual.len(),
            rows: usual.iter().map(|line| line.cells.clone()).collect(),
            kinds,
            names: vec![Name::default(); width],
            covered: None,
            header,
        };
        grid.find_marks();
        match header {
            Some(header) => grid.name_from(lines[header].names()),
            None => grid.name_as_esp32(),
        }
        for (name, cell) in grid.names.iter_mut().zip(&grid.rows[0]) {
            let label = cells::labelled(cell).0;
            if !label.is_empty() && name.text.is_empty() {
                *name = Name::new(&String::from_utf8_lossy(label));
            }
        }
        Ok(grid)
    }

    /// The column that an option names by its name, or by its number from 1.
    pub fn find(&self, text: &str) -> Option<usize> {
        let numbered = text.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
        let named = || self.names.iter().position(|name| name.text.eq_ignore_ascii_case(text));
        numbered.or_else(named).filter(|&column| column < self.names.len())
    }

    pub fn describe(&self, column: usize) -> String {
        let text = &self.names[column].text;
        if text.is_empty() { (column + 1).to_string() } else { format!("'{text}'") }
    }

    /// What tables that are to be read alike have in common: the words of their names, and their count of numbers.
    pub fn form(&self) -> String {
        let mut words: Vec<&str> =
            self.names.iter().flat_map(|name| &name.words).map(String::as_str).collect();
        let mut seen = HashSet::new();
        words.retain(|word| seen.len() < 32 && seen.insert(*word));
        let count: usize = self.kinds.iter().map(|kind| kind.count().max(1)).sum();
        format!("table of {count} {}{}", if self.is_complex { "complex " } else { "" }, words.join(" "))
    }

    pub fn column(&self, column: usize) -> impl Iterator<Item = &'a [u8]> + Clone {
        self.rows.iter().map(move |row| cells::content(row[column]))
    }

    fn find_marks(&mut self) {
        let columns = (0..self.kinds.len()).filter(|&column| self.kinds[column] == Kind::Number);
        let cells = || columns.clone().flat_map(|column| self.column(column));
        let is_marked = |cell: &[u8]| {
            let weight = |&byte: &u8| 3 * usize::from(byte == b',') + usize::from(byte == b'.');
            cell.iter().map(weight).sum::<usize>() > 1 + usize::from(self.is_complex)
        };
        if !self.rows.iter().any(|row| columns.clone().any(|column| is_marked(row[column]))) {
            return;
        }
        // Where every comma has three digits after it, it is a decimal one unless the table is comma-separated.
        let unproven = if self.separator == b',' && !self.is_complex
            || cells().any(|cell| cell.contains(&b'.') && cell.contains(&b','))
        {
            b'.'
        } else {
            b','
        };
        let with_commas = cells().filter(|cell| is_marked(cell)).find_map(decimal_mark);
        self.decimal = with_commas.or_else(|| cells().find_map(decimal_mark)).unwrap_or(unproven);
        self.has_marks = true;
    }

    fn name_from(&mut self, mut names: Vec<Name>) {
        let width = self.names.len();
        let has_list = self.kinds.iter().any(|kind| matches!(kind, Kind::List(_)));
        let one_for_all = names
            .iter()
            .rposition(Name::is_csi)
            .filter(|_| names.len() + FEWEST_NUMBERS / 2 < width && !has_list);
        if let Some(place) = one_for_all.filter(|&place| names[place].numbers.is_empty()) {
            let after = names.split_off(place + 1);
            self.covered = Some(place..width - after.len());
            names.resize(width - after.len(), Name::default());
            names.extend(after);
        } else if names.len() + 1 == width
            && self.kinds[width - 1] != Kind::Empty
            && self.is_index(0)
            && names[0].is_time()
        {
            // R and pandas can leave the index out of the header.
            names.insert(0, Name::default());
        } else if names.len() > width
            && matches!(self.kinds[width - 1], Kind::List(_))
            && names[names.len() - 1].is_csi()
        {
            // A script cut the first cells off each row, such as an ESP32's CSI_DATA, and kept the header.
            names.drain(..names.len() - width);
        }
        names.resize(width, Name::default());
        self.names = names;
    }

    pub fn is_constant(&self, column: usize) -> bool {
        self.rows.iter().all(|row| row[column] == self.rows[0][column])
    }

    fn is_index(&self, column: usize) -> bool {
        let numbers: Vec<Option<f64>> = self.column(column).map(|cell| scalar(cell, b'.')).collect();
        numbers.windows(2).all(|pair| pair[0].is_some() && pair[0].map(|number| number + 1.0) == pair[1])
    }

    /// Names the columns after a MAC address, if they are those of an ESP32's tool.
    fn name_as_esp32(&mut self) {
        let first: Vec<&[u8]> = self.rows[0].iter().map(|cell| cells::content(cell)).collect();
        let Some(mac) = first.iter().position(|cell| Mac::parse(cell).is_some()) else { return };
        let number = |index: usize| scalar(first.get(mac + index)?, self.decimal);
        let is_list = |index: usize| matches!(self.kinds.get(mac + index), Some(Kind::List(_)));
        let columns = names_after_mac(number, is_list).unwrap_or_default();
        self.names[mac..].iter_mut().zip(columns).for_each(|(name, text)| *name = Name::new(text));
    }
}
