//! How the numbers of a row make its values.

use std::f32::consts::{PI, TAU};

use num_complex::Complex32;

use super::smoothness::coherence;
use crate::capture::error::Reason;

const SIGNED: Reason = "rows of signed numbers that are neither amplitudes nor real and imaginary parts, as \
                        phases or standardised values are";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parts {
    /// Filters leave a few below zero, which count as zero.
    Amplitudes,
    Decibels,
    /// Two numbers for each value: side by side, or one in each half of the row.
    Pairs {
        form: Form,
        halves: bool,
    },
    /// An ESP32's signed bytes, printed as 0 to 255.
    UnsignedBytes,
    /// The bytes of an ESP32-C5's 12-bit words.
    TwelveBit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    RealFirst,
    ImaginaryFirst,
    Radians,
    Degrees,
    /// An amplitude, and a phase that processing has made useless.
    AmplitudeFirst,
}

/// Whether these can be the 106 bytes of 26 values in 12-bit words, low byte first, and two of padding.
pub fn is_twelve_bit(numbers: &[f32]) -> bool {
    let is_high_byte = |number: &f32| (-8.0..16.0).contains(number);
    numbers.len() == 106 && numbers[..104].iter().skip(1).step_by(2).all(is_high_byte)
}

/// The words in those bytes.
fn twelve_bit(numbers: &[f32]) -> impl Iterator<Item = f32> {
    let word = |&[low, high]: &[f32; 2]| i16::from_le_bytes([low as i16 as u8, high as i16 as u8]) << 4 >> 4;
    numbers.as_chunks().0.iter().take(52).map(move |bytes| word(bytes).into())
}

impl Parts {
    pub const COMPLEX: Self = Self::Pairs { form: Form::RealFirst, halves: false };

    /// What the numbers of `rows`, which are equally long, show themselves to be.
    pub fn of(rows: &[&[f32]]) -> Result<Self, Reason> {
        let numbers = || rows.iter().flat_map(|row| row.iter().copied()).filter(|number| number.is_finite());
        let share = |is_meant: fn(f32) -> bool| {
            let nonzero = || numbers().filter(|&number| number != 0.0);
            nonzero().filter(|&number| is_meant(number)).count() as f32 / nonzero().count().max(1) as f32
        };
        let (negative, is_even) = (share(|number| number < 0.0), rows[0].len().is_multiple_of(2));
        let are_whole = numbers().all(|number| number as i32 as f32 == number);
        let largest = numbers().fold(0.0, |largest, number| number.abs().max(largest));
        if are_whole && largest <= 255.0 && is_even {
            if rows.iter().all(|row| is_twelve_bit(row)) && largest > 64.0 {
                return Ok(Self::TwelveBit);
            }
            let roughness = |read: fn(f32) -> f32| {
                let threes = rows.iter().flat_map(|row| row.windows(3));
                threes.map(|three| (read(three[2]) - read(three[0])).abs()).sum::<f32>()
            };
            if negative == 0.0 && largest > 127.0 && roughness(signed_byte) < 0.8 * roughness(|byte| byte) {
                return Ok(Self::UnsignedBytes);
            }
        }
        if let Some(halves) =
            [true, false].into_iter().find(|&halves| is_even && !are_whole && are_polar(rows, halves))
        {
            return Ok(Self::Pairs { form: Form::Radians, halves }.checked(rows));
        }
        if !(0.1..=0.9).contains(&negative) {
            return Ok(if negative < 0.1 { Self::Amplitudes } else { Self::Decibels });
        }
        // An ESP32 stores the imaginary part first, and scripts write the real one first. Its numbers are bytes, or
        // 12-bit words, or bytes times a gain, with nulls that are zero.
        let is_null = |place: usize| rows.iter().all(|row| row[place] == 0.0);
        let is_wider = rows[0].len() == 52 || (rows[0].len() <= 384 && (0..rows[0].len()).any(is_null));
        let is_intel = rows[0].len().is_multiple_of(60) && !(0..rows[0].len()).any(is_null);
        let is_esp32 = are_whole && !is_intel && (largest <= 255.0 || (largest <= 2048.0 && is_wider));
        let form = if is_esp32 { Form::ImaginaryFirst } else { Form::RealFirst };
        let halves = !alternate(rows);
        let pairs = Self::Pairs { form, halves };
        let is_sound = is_even && (!halves || pairs.has_steady_magnitudes(rows));
        if is_sound { Ok(pairs) } else { Err(SIGNED) }
    }

    /// These parts, with phases in the unit in which they are smooth, or without them if there is none.
    pub fn checked(self, rows: &[&[f32]]) -> Self {
        let Self::Pairs { form: Form::Radians, halves } = self else { return self };
        let smoothness = |form| {
            let values = |row| {
                Self::Pairs { form, halves }
                    .values(row)
                    .into_iter()
                    .map(|value| value.unscale(value.norm_sqr().sqrt().max(1e-30)))
            };
            rows.iter().map(|row| coherence(&values(row).collect::<Vec<_>>())).sum::<f32>()
                / rows.len() as f32
        };
        let largest = rows
            .iter()
            .flat_map(|row| pairs(row, halves))
            .fold(0.0, |most, (_, phase)| phase.abs().max(most));
        let form = match smoothness(Form::Radians) > 0.4 {
            true => Form::Radians,
            false if largest > 90.0 && smoothness(Form::Degrees) > 0.4 => Form::Degrees,
            false => Form::AmplitudeFirst,
        };
        Self::Pairs { form, halves }
    }

    /// Whether the magnitudes keep their shape from row to row while the numbers do not, as the phase jumps.
    fn has_steady_magnitudes(self, rows: &[&[f32]]) -> bool {
        let magnitudes = |row: &[f32]| self.values(row).iter().map(|value| value.norm()).collect::<Vec<_>>();
        let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
        let similarity = |a: &[f32], b: &[f32]| dot(a, b) / (dot(a, a) * dot(b, b)).sqrt();
        let is_steady = |&(a, b): &(&&[f32], &&[f32])| {
            similarity(&magnitudes(a), &magnitudes(b)) > 0.95 && similarity(a, b).abs() < 0.9
        };
        3 * rows.iter().zip(rows.iter().rev()).filter(is_steady).count() >= rows.len()
    }

    pub fn has_phase(self) -> bool {
        !matches!(self, Self::Amplitudes | Self::Decibels | Self::Pairs { form: Form::AmplitudeFirst, .. })
    }

    pub fn is_imaginary_first(self) -> bool {
        matches!(self, Self::Pairs { form: Form::ImaginaryFirst, .. } | Self::UnsignedBytes | Self::TwelveBit)
    }

    pub fn values(self, numbers: &[f32]) -> Vec<Complex32> {
        let mut values = Vec::new();
        self.write(numbers, &mut values);
        values
    }

    /// Puts the values of a row in `out`, with their two parts in stored order.
    pub fn write(self, numbers: &[f32], out: &mut Vec<Complex32>) {
        // Unlike `max`, this keeps a NaN.
        let amplitude = |number: f32| if number < 0.0 { 0.0 } else { number };
        out.clear();
        match self {
            Self::Amplitudes => out.extend(numbers.iter().map(|&number| Complex32::from(amplitude(number)))),
            Self::Decibels => out.extend(numbers.iter().map(|db| Complex32::from(10f32.powf(db / 20.0)))),
            Self::Pairs { form: Form::RealFirst | Form::ImaginaryFirst, halves: false } => {
                out.extend_from_slice(bytemuck::cast_slice(&numbers[..numbers.len() & !1]));
            }
            Self::Pairs { form, halves } => {
                out.extend(pairs(numbers, halves).map(|(first, second)| match form {
                    Form::RealFirst | Form::ImaginaryFirst => Complex32::new(first, second),
                    Form::Radians => Complex32::from_polar(amplitude(first), second),
                    Form::Degrees => Complex32::from_polar(amplitude(first), second.to_radians()),
                    Form::AmplitudeFirst => amplitude(first).into(),
                }))
            }
            Self::UnsignedBytes => {
                out.extend(
                    pairs(numbers, false)
                        .map(|(first, second)| Complex32::new(signed_byte(first), signed_byte(second))),
                );
            }
            Self::TwelveBit => Self::COMPLEX.write(&twelve_bit(numbers).collect::<Vec<_>>(), out),
        }
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::Amplitudes => "amplitudes",
            Self::Decibels => "amplitudes in decibels",
            Self::Pairs { form: Form::RealFirst, .. } => "real and imaginary parts",
            Self::Pairs { form: Form::ImaginaryFirst, .. } => "imaginary and real parts",
            Self::Pairs { form: Form::Radians, .. } => "amplitudes and phases in radians",
            Self::Pairs { form: Form::Degrees, .. } => "amplitudes and phases in degrees",
            Self::Pairs { form: Form::AmplitudeFirst, .. } => {
                "amplitudes, without their phases, which are like noise"
            }
            Self::UnsignedBytes => "imaginary and real parts, printed as unsigned bytes",
            Self::TwelveBit => "imaginary and real parts in 12-bit words",
        }
    }
}

fn signed_byte(byte: f32) -> f32 {
    if byte > 127.0 { byte - 256.0 } else { byte }
}

fn pairs(row: &[f32], halves: bool) -> impl Iterator<Item = (f32, f32)> {
    let (step, apart) = if halves { (1, row.len() / 2) } else { (2, 1) };
    (0..row.len() / 2).map(move |index| (row[step * index], row[step * index + apart]))
}

/// Whether the first of each pair is an amplitude and the second an angle that takes both signs or goes round.
fn are_polar(rows: &[&[f32]], halves: bool) -> bool {
    let all = || rows.iter().flat_map(|row| pairs(row, halves));
    if all().any(|(_, phase)| phase.abs() > TAU + 0.01) {
        return false;
    }
    let tenth = all().count() / 10;
    let outnumber_a_tenth =
        |is_meant: fn((f32, f32)) -> bool| all().filter(|&pair| is_meant(pair)).count() > tenth;
    let takes_both_signs =
        outnumber_a_tenth(|(_, phase)| phase < 0.0) && outnumber_a_tenth(|(_, phase)| phase > 0.0);
    let goes_round = outnumber_a_tenth(|(_, phase)| phase > 1.5 * PI)
        && outnumber_a_tenth(|(amplitude, _)| amplitude > 2.0 * TAU);
    !outnumber_a_tenth(|(amplitude, _)| amplitude < 0.0) && (takes_both_signs || goes_round)
}

/// Whether numbers are no more like their neighbour than like the next but one, as parts side by side are.
fn alternate(rows: &[&[f32]]) -> bool {
    let (mut nearer, mut further) = (0, 0);
    for three in rows.iter().flat_map(|row| row.windows(3)) {
        let (next, next_but_one) = ((three[1] - three[0]).abs(), (three[2] - three[0]).abs());
        nearer += usize::from(next < next_but_one);
        further += usize::from(next > next_but_one);
    }
    2 * nearer < 3 * further
}
