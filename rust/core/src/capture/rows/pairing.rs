//! Whether the numbers of a row are single values or pairs, and which numbers belong together.

use std::f32::consts::{PI, TAU};

use super::fields::is_known_count;
use super::parts::{Form, Parts, is_twelve_bit};
use super::scale::Scale;
use super::smoothness::{mean, roughness, step};
use super::window::Column;
use crate::support::statistics::quantile;

/// The log-odds of parts that the signs or the range of the numbers contradict.
pub const CONTRADICTED: f32 = -14.0;

/// The columns that hold one part of the values. Those that never change are left out, as nulls can be any number.
struct Part<'a> {
    first: Option<&'a Column>,
    negative: f32,
    largest: f32,
}

impl<'a> Part<'a> {
    fn new(columns: impl Iterator<Item = &'a Column>) -> Self {
        let moving: Vec<&Column> = columns.filter(|column| column.moves).collect();
        let largest = quantile(&mut moving.iter().map(|column| column.largest()).collect::<Vec<_>>(), 0.9);
        Self {
            first: moving.first().copied(),
            negative: mean(moving.iter().map(|column| column.negative)),
            largest,
        }
    }

    /// Amplitudes have one sign, but for the few that a filter has pushed past zero.
    fn has_one_sign(&self) -> bool {
        !(0.1..=0.9).contains(&self.negative)
    }

    /// Negative amplitudes can only be decibels.
    fn scale(&self) -> Scale {
        if self.negative < 0.1 { Scale::Linear } else { Scale::Decibels }
    }

    fn reaches(&self, bound: f32) -> bool {
        (0.95 * bound..1.002 * bound).contains(&self.largest)
    }
}

/// A few rows, with the roughness that their numbers have as they stand.
struct Pairing<'a> {
    rows: Vec<&'a [f32]>,
    alone: [f32; 2],
    /// Whether names say which numbers belong together.
    is_named: bool,
}

/// The roughness of magnitudes from row to row, and along the rows.
fn roughness_of(rows: &[Vec<f32>]) -> [f32; 2] {
    // The receiver's gain jumps between some frames, so the calmer steps are the telling ones.
    let mut in_time: Vec<f32> = rows.windows(2).map(|pair| roughness(&pair[0], &pair[1])).collect();
    let along = mean(rows.iter().step_by(4).map(|row| roughness(row, &row[1..])));
    [quantile(&mut in_time, 0.3) + 1e-4, along + 1e-4]
}

impl Pairing<'_> {
    /// The right pairing gives magnitudes that are far smoother than the numbers. Any pairing halves the roughness.
    fn gain(&self, parts: Parts) -> f32 {
        let mut values = Vec::new();
        let magnitudes = |row: &&[f32]| {
            parts.without_phases().write(row, &mut values);
            values.iter().map(|value| value.norm_sqr().sqrt()).collect()
        };
        let [in_time, along] = roughness_of(&self.rows.iter().map(magnitudes).collect::<Vec<_>>());
        let is_in_order = parts.apart == 1 || (parts.is_cartesian() && 2 * parts.apart == self.rows[0].len());
        let along = if is_in_order || self.rows.len() == 1 { self.alone[1] / along } else { 0.0 };
        4.0 * ((self.alone[0] / in_time).max(along) / 4.0).ln()
    }

    /// Real and imaginary parts take both signs, are about equally large, and do not follow each other.
    fn cartesian(&self, apart: usize, [first, second]: &[Part<'_>; 2]) -> (Parts, f32) {
        let parts = Parts { apart, ..Parts::of(Form::Cartesian) };
        let one_signed = [first, second].iter().filter(|part| !(0.02..0.98).contains(&part.negative)).count();
        let are_angles = [first, second].iter().all(|part| part.reaches(PI) && part.largest > 0.98 * PI);
        if one_signed == 2 || are_angles {
            return (parts, CONTRADICTED);
        }
        let pairs = self.rows.iter().flat_map(|row| parts.pairs(row));
        let same_sign = mean(pairs.filter(|(a, b)| (a * b).is_normal()).map(|(a, b)| (a * b).signum()));
        let inequality = 5.0 * (step(first.largest, second.largest).abs() - 0.35).max(0.0);
        (
            parts,
            self.gain(parts)
                - 4.0 * (inequality + one_signed as f32)
                - 20.0 * (same_sign.abs() - 0.6).max(0.0),
        )
    }

    /// Phases fill a whole turn, or else each row of them starts within one, as unwrapping leaves it.
    fn polar(
        &self,
        parts: Parts,
        phase_first: bool,
        amplitudes: &Part<'_>,
        phases: &Part<'_>,
    ) -> (Parts, f32) {
        let starts_within =
            |bound: f32| phases.first.is_some_and(|first| first.largest() < 1.002 * bound && !first.is_whole);
        let is_wrapped = [PI, TAU, 180.0, 360.0]
            .into_iter()
            .any(|bound| phases.reaches(bound) && !amplitudes.reaches(bound));
        let in_degrees = !starts_within(TAU)
            && phases.largest > TAU
            && phases.first.is_some_and(|first| first.largest() <= 360.0);
        let parts = Parts {
            form: Form::Polar { phase_first, radians: if in_degrees { PI / 180.0 } else { 1.0 } },
            ..parts
        };
        let odds = match amplitudes.has_one_sign() && phases.negative > 0.1 {
            true if is_wrapped || starts_within(PI) => 8.0 + self.gain(parts).max(-4.0),
            // With few rows, phases in degrees need not reach their bound.
            true if (100.0..=180.0).contains(&phases.largest) => self.gain(parts).max(0.0),
            _ if is_wrapped => self.gain(parts),
            // Unwrapped or sanitised phases can be any numbers.
            _ if self.is_named && amplitudes.has_one_sign() => self.gain(parts).max(0.0),
            _ => CONTRADICTED,
        };
        (parts, odds)
    }
}

/// The ways to make values of `rows`, with their log-odds. Names or options may have told `apart` and the `scale`.
pub fn candidates(
    rows: &[&[f32]],
    columns: &[Column],
    apart: Option<usize>,
    scale: Option<Scale>,
) -> Vec<(Parts, f32)> {
    let rows: Vec<&[f32]> = rows.chunks(4).step_by(rows.len().div_ceil(16)).flatten().copied().collect();
    let sizes: Vec<Vec<f32>> =
        rows.iter().map(|row| row.iter().map(|number| number.abs()).collect()).collect();
    let (pairing, count, mut found) =
        (Pairing { alone: roughness_of(&sizes), rows, is_named: apart.is_some() }, columns.len(), Vec::new());
    let amplitudes = |part: &Part<'_>, apart| Parts {
        form: Form::Amplitudes,
        apart,
        scale: scale.unwrap_or(part.scale()),
    };
    let is_possible = |&distance: &usize| {
        let is_likely = distance <= 16 || 2 * distance == count || is_known_count(distance);
        count.is_multiple_of(2 * distance) && apart.map_or(is_likely, |known| known == distance)
    };
    for apart in (1..=count / 2).filter(is_possible) {
        let parts @ [first, second] =
            &[0, 1].map(|part| Part::new(columns.chunks(apart).skip(part).step_by(2).flatten()));
        let pairs = [
            pairing.cartesian(apart, parts),
            pairing.polar(amplitudes(first, apart), false, first, second),
            pairing.polar(amplitudes(second, apart), true, second, first),
        ];
        // Most files have the parts side by side, or in the two halves of the row.
        let prior = if apart == 1 || 2 * apart == count { 0.0 } else { -1.0 };
        found.extend(pairs.map(|(parts, odds)| (parts, prior + odds)));
    }
    if apart.is_none() {
        let all = Part::new(columns.iter());
        let has_sign = all.has_one_sign() || scale == Some(Scale::Decibels);
        found.push((amplitudes(&all, 1), if has_sign { 0.0 } else { CONTRADICTED + 2.0 }));
        let are_bytes = columns.iter().all(|column| column.is_whole && column.largest() <= 255.0);
        let exceeds = |bound: f32| are_bytes && columns.iter().any(|column| column.largest() > bound);
        if all.negative == 0.0 && count.is_multiple_of(2) && exceeds(127.0) {
            found.push((Parts::of(Form::UnsignedBytes), pairing.gain(Parts::of(Form::UnsignedBytes))));
        }
        if exceeds(64.0) && pairing.rows.iter().all(|row| is_twelve_bit(row)) {
            found.push((Parts::of(Form::TwelveBit), 20.0));
        }
    }
    found
}
