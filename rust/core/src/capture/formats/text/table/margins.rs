//! Telling the values from unnamed columns of other numbers on either side of them.

use super::NOT_CSI;
use crate::capture::error::Reason;
use crate::capture::rows::{Evidence, FEWEST_NUMBERS, Layout, Reading};

/// The most columns of other numbers on either side of the values.
const MOST_BESIDE: usize = 32;

/// How many columns at either end are not CSI, such as a clock, the RSSI and a label, and the reading of the rest.
pub fn without_others(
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
