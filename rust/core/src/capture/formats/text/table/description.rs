//! A table's reading in words.

use super::columns::Columns;
use super::grid::Grid;
use crate::capture::rows::{Reading, Unit};

/// How the table is read, and what could have been read otherwise.
pub fn describe(
    grid: &Grid<'_>,
    values: &[usize],
    reading: &Reading,
    columns: &Columns,
) -> (Vec<String>, Vec<String>) {
    let name = |column: usize| match &grid.names[column].text {
        text if text.is_empty() => (column + 1).to_string(),
        text => format!("'{text}'"),
    };
    let place = match *values {
        [only] => format!("column {}", name(only)),
        [first, .., last] => format!("columns {} to {}", name(first), name(last)),
        [] => String::new(),
    };
    let clock = columns.clock.as_ref().map_or("none".to_owned(), |clock| {
        let unit = if matches!(clock.unit, Unit::OfCycle(_)) { "as" } else { "in" };
        format!("column {}, {unit} {}", name(clock.column), clock.unit.name())
    });
    let mut description = vec![
        format!("values: {place}, as {}", reading.parts.describe()),
        format!("tones: {}", reading.describe()),
        format!("clock: {clock}"),
    ];
    let roles = [
        ("transmitter", columns.transmitter),
        ("receiver", columns.receiver),
        ("RSSI", columns.rssi),
        ("channel", columns.channel),
    ];
    description.extend(
        roles.into_iter().filter_map(|(role, column)| Some(format!("{role}: column {}", name(column?)))),
    );

    let are_parts_named = grid.is_complex || grid.names[values[0]].quantity().is_some();
    let mut doubts = reading.doubts(are_parts_named);
    if let (None, Some((column, units))) = (&columns.clock, &columns.doubtful_clock) {
        doubts.push(Unit::doubt(&format!("column {}", name(*column)), units));
    }
    (description, doubts)
}
