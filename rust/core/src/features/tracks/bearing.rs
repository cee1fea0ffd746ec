//! How the direction of the motion, as the antennas see it, changes during the gesture.
//!
//! With `z` the change of a link's sub-bands, `P = sum |z|^2`, and `C = z_a conj(z_b)` for a link and each of the next
//! [`NEIGHBOURS`], the tracks are the link's `ln(P / <P> + FAINT)` less its mean over the links, and both parts of
//!
//! `sum C conj(<C>) / |<C>| / sqrt((P_a + FAINT <P_a>) (P_b + FAINT <P_b>))`.
//!
//! Counting each phase from the trial's own mean takes out the static channel and the receive chains' offsets.

use ndarray::{Axis, s};

use super::{Tracks, ripples, smoothed};
use crate::paths::moving::SUB_BANDS;
use crate::series::{self, Rows, TINY, column};

const NEIGHBOURS: usize = 3;
const SMOOTHING_FRAMES: f64 = 2.0;
const FAINT: f32 = 0.1;
const SHARE_SCALE: f32 = 2.0;
const TURN_SCALE: f32 = 4.0;
const COHERENCE_SCALE: f32 = 2.0;
const USUAL_COHERENCE: f32 = 0.4;

pub(super) fn tracks(tracks: &Tracks) -> Rows {
    let links: Vec<_> = ripples::changes(tracks).axis_chunks_iter(Axis(0), 2 * SUB_BANDS).collect();
    let total = |rows: Rows| smoothed(rows.sum_axis(Axis(0)).insert_axis(Axis(0)).view(), SMOOTHING_FRAMES);
    let (mut powers, mut shares) = (Vec::new(), Vec::new());
    for link in &links {
        let power = total(link.pow2()).abs();
        let usual = tracks.mean(&power)[0] + TINY;
        shares.push((&power / usual + FAINT).ln());
        powers.push(power + FAINT * usual);
    }
    let shares = series::joined(shares);
    let shares = SHARE_SCALE * (&shares - shares.mean_axis(Axis(0)).expect("there is a link"));

    let (re, im, mut rows) = (s![..SUB_BANDS, ..], s![SUB_BANDS.., ..], Vec::new());
    for (own, a) in links.iter().enumerate() {
        rows.push(shares.slice(s![own..=own, ..]).to_owned());
        for step in 0..NEIGHBOURS {
            let other = (own + 1 + step % (links.len() - 1).max(1)) % links.len();
            let b = links[other];
            let along = &a.slice(re) * &b.slice(re) + &a.slice(im) * &b.slice(im);
            let across = &a.slice(im) * &b.slice(re) - &a.slice(re) * &b.slice(im);
            let [cos, sin] = [&along, &across].map(|part| column(tracks.mean(part)));
            let length = (cos.pow2() + sin.pow2()).sqrt() + TINY * TINY;
            let (cos, sin) = (cos / &length, sin / &length);
            let size = powers[own].sqrt() * powers[other].sqrt();
            rows.push(TURN_SCALE * total(&across * &cos - &along * &sin) / &size);
            rows.push(COHERENCE_SCALE * (total(along * cos + across * sin) / size - USUAL_COHERENCE));
        }
    }
    series::joined(rows)
}
