//! Which delay bins carry motion: those that change most over [`LAG_S`]. A static path does not change at all.

use crate::delay::DelayTransform;
use crate::packets::Frames;
use crate::series::Rows;
use crate::support::simd::kernel;

/// Long enough for a slow hand to turn a path, and too short for a room to drift.
pub const LAG_S: f64 = 0.08;

/// The `count` bins of a link's `tones` that move most, as complex rows. A profile with fewer repeats some.
pub fn moving(tones: &Frames, transform: &DelayTransform, count: usize, rate_hz: f64) -> Rows {
    let mut profile = Frames::zeros(tones.count(), transform.size());
    for (packet, row) in tones.rows().zip(profile.values.chunks_exact_mut(transform.size())) {
        transform.place(packet.iter().copied(), row);
    }
    transform.run(&mut profile.values, &mut Vec::new());
    let ranked = ranked(&profile, &transform.bins(), rate_hz);
    let mut rows = Rows::zeros((2 * count, tones.count()));
    for (index, row) in rows.outer_iter_mut().enumerate() {
        let (bin, row) = (ranked[index / 2 % ranked.len()].0, row.into_slice().expect("a new row"));
        let parts = bytemuck::cast_slice::<_, f32>(&profile.values)[2 * bin + index % 2..]
            .chunks(2 * profile.channels);
        row.iter_mut().zip(parts).for_each(|(out, parts)| *out = parts[0]);
    }
    rows
}

/// `candidates` with the power of their change, the largest first.
pub fn ranked(profile: &Frames, candidates: &[usize], rate_hz: f64) -> Vec<(usize, f32)> {
    let squares = squared_changes(profile, ((LAG_S * rate_hz).round_ties_even() as usize).max(1));
    let mut bins: Vec<_> =
        candidates.iter().map(|&bin| (bin, squares[2 * bin] + squares[2 * bin + 1])).collect();
    bins.sort_by(|a, b| b.1.total_cmp(&a.1));
    bins
}

kernel! {
    fn squared_changes<'a>(_simd: S, profile: &'a Frames, lag: usize) -> Vec<f32> {
        let rows = bytemuck::cast_slice::<_, f32>(&profile.values).chunks_exact(2 * profile.channels);
        let mut squares = vec![0.0; 2 * profile.channels];
        for (before, after) in rows.clone().zip(rows.skip(lag)) {
            for ((square, before), after) in squares.iter_mut().zip(before).zip(after) {
                *square += (after - before) * (after - before);
            }
        }
        squares
    }
}
