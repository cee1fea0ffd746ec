//! The columns that a table's header gives to the values, or at least to nothing else.

use super::grid::Grid;
use crate::capture::formats::text::cells::Kind;
use crate::capture::rows::{FEWEST_NUMBERS, Name, Quantity};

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
    // Bare names with two numbers are frequencies with decimals, which do not sort as two numbers do.
    let is_decimal =
        |&column: &usize| grid.names[column].words.is_empty() && grid.names[column].text.contains('.');
    for family in families.iter_mut().filter(|family| !family.columns.iter().any(is_decimal)) {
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

/// The columns that the names point to.
pub fn by_name(grid: &Grid<'_>) -> Option<Vec<usize>> {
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
    let paired = |first, second| {
        let ((first, count), (second, same)) = (of(Some(first))?, of(Some(second))?);
        let side_by_side = !are_lists && first.iter().zip(&second).all(|(a, b)| a.abs_diff(*b) == 1);
        let [first, second] = if second[0] < first[0] { [second, first] } else { [first, second] };
        let columns = match side_by_side {
            true => first.into_iter().zip(second).flat_map(<[_; 2]>::from).collect(),
            false => [first, second].concat(),
        };
        (count == same && !grid.is_complex).then_some(columns)
    };
    let alone =
        |quantity| of(quantity).filter(|&(_, count)| count >= FEWEST_NUMBERS).map(|(columns, _)| columns);
    let unnamed = || alone(None);
    paired(Quantity::Real, Quantity::Imaginary)
        .or_else(|| unnamed().filter(|columns| are_lists || grid.names[columns[0]].is_csi()))
        .or_else(|| paired(Quantity::Amplitude, Quantity::Phase))
        .or_else(|| alone(Some(Quantity::Amplitude)))
        .or_else(unnamed)
}

/// The `chosen` columns with those of equally many that may be further antennas, as `amp_left` and `amp_right` are.
pub fn with_likely_antennas(grid: &Grid<'_>, chosen: &[usize]) -> Vec<usize> {
    let first = &grid.names[chosen[0]];
    let mut families = families(grid, false);
    let Some(count) = families.iter().find(|family| family.words == first.words).map(|own| own.count) else {
        return chosen.to_vec();
    };
    // A name with one more word, such as `amp_filtered`, is of the same antenna.
    families.retain(|family| {
        let is_alike = family.quantity.is_none() || family.quantity == first.quantity();
        let is_plain = family.columns.iter().all(|&column| grid.kinds[column] == Kind::Number);
        let is_derived = family.words.len() > first.words.len()
            && first.words.iter().all(|word| family.words.contains(word));
        is_alike && is_plain && family.count == count && !is_derived
    });
    let others =
        families.into_iter().flat_map(|family| family.columns).filter(|column| !chosen.contains(column));
    chosen.iter().copied().chain(others).collect()
}

/// The longest stretch of columns of numbers that no name claims for something else.
pub fn longest_stretch(grid: &Grid<'_>) -> Vec<usize> {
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
