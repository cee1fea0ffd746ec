//! Which numbers of a row are the values. Unnamed columns of clocks, RSSI or labels can lie on either side.

use std::ops::Range;

use super::FEWEST_NUMBERS;
use super::fields::is_known_count;
use super::smoothness::median;

const MOST_WINDOWS: usize = 12;
/// A candidate that is this far behind the best is not looked at further.
pub const HOPELESS: f32 = 12.0;

/// A column of the sample.
pub struct Column {
    pub lowest: f32,
    pub highest: f32,
    /// The share of its numbers that are negative.
    pub negative: f32,
    pub is_whole: bool,
    pub moves: bool,
    rises: bool,
    distinct: usize,
}

impl Column {
    pub fn new(numbers: impl Iterator<Item = f32>) -> Self {
        let mut numbers: Vec<f32> =
            numbers.map(|number| if number.is_finite() { number } else { 0.0 }).collect();
        let (count, rises) = (numbers.len(), numbers.len() >= 8 && numbers.is_sorted_by(|a, b| a < b));
        let negative = numbers.iter().filter(|&&number| number < 0.0).count() as f32 / count as f32;
        numbers.sort_unstable_by(f32::total_cmp);
        numbers.dedup();
        let (distinct, is_whole) =
            (numbers.len(), numbers.iter().all(|&number| number as i32 as f32 == number));
        let [lowest, highest] =
            [numbers.first(), numbers.last()].map(|number| number.copied().unwrap_or(0.0));
        // A single row cannot show whether a column changes.
        let moves = distinct > 1 || (count == 1 && highest != 0.0);
        Self { lowest, highest, moves, negative, is_whole, rises, distinct }
    }

    pub fn largest(&self) -> f32 {
        self.highest.max(-self.lowest)
    }
}

/// For each column, the log-odds that it is no value. Nulls and junk also stand out, so standing out proves little.
fn foreign_odds(columns: &[&Column]) -> Vec<f32> {
    let moving: Vec<&Column> = columns.iter().copied().filter(|column| column.moves).collect();
    // Amplitudes and phases can each fill half of the row, so a column is compared with both halves.
    let halves = moving.split_at(moving.len() / 2);
    let usual = |measure: fn(&Column) -> f32| {
        [halves.0, halves.1].map(|half| median(half.iter().map(|c| measure(c))))
    };
    let is_rare = |has: fn(&Column) -> bool| 10 * moving.iter().filter(|c| has(c)).count() < moving.len();
    let ([first, second], [distinct, _]) = (usual(Column::largest), usual(|column| column.distinct as f32));
    let (rising_is_rare, negative_is_rare) = (is_rare(|c| c.rises), is_rare(|c| c.highest < 0.0));
    let whole_is_rare = is_rare(|column| column.is_whole);
    let odds = |column: &&Column| {
        let stands_out = column.largest() > 8.0 * first.max(second)
            || 6.0 * column.distinct as f32 <= distinct
            || (column.highest < 0.0 && negative_is_rare)
            || (column.is_whole && whole_is_rare);
        match column {
            _ if column.largest() == 0.0 => -0.7,
            _ if column.rises && rising_is_rare => 8.0,
            _ if !column.moves => 0.25,
            _ if stands_out => 0.0,
            _ => -7.0,
        }
    };
    columns.iter().map(odds).collect()
}

/// A first guess at the log-odds that the layouts of a window will have, in a row of `count` numbers. The whole row
/// is favoured, since junk in its nulls can look like other columns.
pub fn count_odds(window: &Range<usize>, count: usize) -> f32 {
    if is_known_count(window.len()) { 4.0 * f32::from(window.len() == count) } else { -4.0 }
}

/// The likely windows with their log-odds. A cell has `width` numbers, and each that is left out costs `toll`.
pub fn windows(columns: &[Column], width: usize, toll: f32) -> Vec<(Range<usize>, f32)> {
    let odds = foreign_odds(&columns.iter().step_by(width).collect::<Vec<_>>());
    let margins = |odds: &mut dyn Iterator<Item = &f32>| {
        let mut sums = vec![(0, 0.0)];
        for (place, odds) in odds.take(columns.len() / width / 2).enumerate() {
            sums.push((width * (place + 1), sums[place].1 + odds - toll));
        }
        sums.sort_by(|a, b| b.1.total_cmp(&a.1));
        sums.truncate(4 * MOST_WINDOWS);
        sums
    };
    let (before, after) = (margins(&mut odds.iter()), margins(&mut odds.iter().rev()));
    let pairs = before.iter().flat_map(|start| after.iter().map(move |end| (start, end)));
    let mut windows: Vec<_> =
        pairs.map(|(start, end)| (start.0..columns.len() - end.0, start.1 + end.1)).collect();
    let promise = |(window, odds): &(Range<usize>, f32)| odds + count_odds(window, columns.len());
    windows.retain(|(window, _)| window.len() >= FEWEST_NUMBERS);
    let least = windows.iter().map(promise).fold(f32::MIN, f32::max) - HOPELESS;
    windows.retain(|window| promise(window) > least);
    windows.sort_by(|a, b| promise(b).total_cmp(&promise(a)));
    windows.truncate(MOST_WINDOWS);
    windows
}
