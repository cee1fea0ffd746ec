//! Small summaries that several stages use.

use super::simd::{dot, kernel};

/// The value that `share` of `values` lie below; 0 if there are none. Reorders `values`.
pub fn quantile(values: &mut [f32], share: f32) -> f32 {
    if values.is_empty() {
        return 0.0;
    }
    let rank = ((values.len() as f32 * share) as usize).min(values.len() - 1);
    *values.select_nth_unstable_by(rank, f32::total_cmp).1
}

/// The middle value, or the mean of the two middle ones; 0 if there are none.
pub fn median(mut values: Vec<f32>) -> f32 {
    let (upper, count) = (quantile(&mut values, 0.5), values.len());
    let lower = values[..count / 2].iter().copied().reduce(f32::max).filter(|_| count % 2 == 0);
    (upper + lower.unwrap_or(upper)) / 2.0
}

/// The position of the first largest of non-negative `values`.
#[inline(always)]
pub fn argmax(values: &[f32]) -> usize {
    // Non-negative floats order as their bits do, and integer maxima vectorise.
    let top = values.iter().map(|value| value.to_bits()).fold(0, u32::max);
    values.iter().position(|value| value.to_bits() == top).unwrap_or(0)
}

/// The largest magnitude in `values`.
#[inline(always)]
pub fn peak(values: &[f32]) -> f32 {
    f32::from_bits(values.iter().map(|value| value.abs().to_bits()).fold(0, u32::max))
}

kernel! {
    /// The root mean square, safe from overflow.
    pub fn rms<'a>(simd: S, values: &'a [f32]) -> f32 {
        let largest = peak(values);
        let mut sum = 0.0;
        let mut scaled = [0.0; 256];
        for block in values.chunks(scaled.len()) {
            let scaled = &mut scaled[..block.len()];
            scaled.iter_mut().zip(block).for_each(|(scaled, value)| *scaled = value * reciprocal(largest));
            sum += f64::from(dot(simd, scaled, scaled));
        }
        largest * (sum / values.len() as f64).sqrt() as f32
    }
}

kernel! {
    pub fn is_finite<'a>(_simd: S, values: &'a [f32]) -> bool {
        peak(values).is_finite()
    }
}

/// `1 / value`, or 0 where that is not finite.
#[inline(always)]
pub fn reciprocal(value: f32) -> f32 {
    if value.abs() >= f32::MIN_POSITIVE { 1.0 / value } else { 0.0 }
}

/// Where a parabola through three evenly spaced values peaks, in steps from the middle one.
#[inline(always)]
pub fn vertex(before: f32, at: f32, after: f32) -> f32 {
    let bend = 2.0 * at - before - after;
    if bend > 0.0 { (0.5 * (after - before) / bend).clamp(-0.5, 0.5) } else { 0.0 }
}
