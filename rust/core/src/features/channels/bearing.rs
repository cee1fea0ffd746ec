//! How the direction of the motion, as the antennas see it, changes during the gesture.
//!
//! With `z` the change of a link's sub-bands, `P = sum |z|^2`, and `C = z_a conj(z_b)` for a link and each of the
//! next [`NEIGHBOURS`], the feature channels are the link's `ln(P / <P> + FAINT)` less its mean over the links, and
//! both parts of
//!
//! `sum C conj(<C>) / |<C>| / sqrt((P_a + FAINT <P_a>) (P_b + FAINT <P_b>))`.
//!
//! Counting each phase from the trial's own mean takes out the static channel and the receive chains' offsets.

use ndarray::{ArrayView2, Axis, Zip, s};

use super::{MotionContext, ripples, smoothed};
use crate::paths::moving::SUB_BANDS;
use crate::series::{self, Rows, TINY, column};
use crate::support::simd::{dot, kernel};

const NEIGHBOURS: usize = 3;
const SMOOTHING_FRAMES: f64 = 2.0;
const FAINT: f32 = 0.1;
const SHARE_SCALE: f32 = 2.0;
const TURN_SCALE: f32 = 4.0;
const COHERENCE_SCALE: f32 = 2.0;
const COHERENCE_OFFSET: f32 = 0.4;

pub(super) fn channels(context: &MotionContext) -> Rows {
    let links: Vec<_> = ripples::changes(context).axis_chunks_iter(Axis(0), 2 * SUB_BANDS).collect();
    let mut powers = Rows::zeros((links.len(), context.activity.len()));
    powers.outer_iter_mut().zip(&links).for_each(|(mut power, link)| power.assign(&series::power(*link)));
    let powers = smoothed(powers.view(), SMOOTHING_FRAMES).abs();
    let mean_powers = column(context.mean(&powers) + TINY);
    let shares = (&powers / &mean_powers + FAINT).ln();
    let shares = SHARE_SCALE * (&shares - shares.mean_axis(Axis(0)).expect("there is a link"));
    let sizes = (powers + FAINT * mean_powers).sqrt();

    let activity = context.activity.as_slice().expect("a new array");
    let pairs = (0..links.len()).flat_map(|own| (0..NEIGHBOURS).map(move |step| (own, step)));
    let pairs: Vec<_> =
        pairs.map(|(own, step)| (own, (own + 1 + step % (links.len() - 1).max(1)) % links.len())).collect();
    let products = pairs.iter().map(|&(own, other)| turned_products(links[own], links[other], activity));
    let products = smoothed(series::joined(products.collect()).view(), SMOOTHING_FRAMES);

    let mut rows = Rows::zeros((links.len() * (1 + 2 * NEIGHBOURS), activity.len()));
    rows.slice_mut(s![..;1 + 2 * NEIGHBOURS, ..]).assign(&shares);
    for (index, product) in products.outer_iter().enumerate() {
        let (own, other) = pairs[index / 2];
        let (scale, offset) = [(TURN_SCALE, 0.0), (COHERENCE_SCALE, COHERENCE_OFFSET)][index % 2];
        let terms =
            Zip::from(rows.row_mut(own + 1 + index)).and(product).and(sizes.row(own)).and(sizes.row(other));
        terms.for_each(|out, product, a, b| *out = scale * (product / (a * b) - offset));
    }
    rows
}

kernel! {
    /// The imaginary and the real part of `sum C conj(<C>) / |<C>|`.
    fn turned_products<'a>(simd: S, a: ArrayView2<'a, f32>, b: ArrayView2<'a, f32>, activity: &'a [f32]) -> Rows {
        let (frames, [a, b]) = (activity.len(), [a, b].map(|link| link.to_slice().expect("whole rows")));
        let (mut sums, mut products) = (vec![0.0; 2 * frames], vec![0.0; 2 * frames]);
        let (along, across) = products.split_at_mut(frames);
        for band in 0..SUB_BANDS {
            let (re, im) = (band * frames, (SUB_BANDS + band) * frames);
            let (a_re, a_im, b_re, b_im) = (&a[re..][..frames], &a[im..][..frames], &b[re..][..frames], &b[im..][..frames]);
            let across = &mut across[..frames];
            for at in 0..frames {
                along[at] = a_re[at] * b_re[at] + a_im[at] * b_im[at];
                across[at] = a_im[at] * b_re[at] - a_re[at] * b_im[at];
            }
            let (cos, sin) = (dot(simd, along, activity), dot(simd, across, activity));
            let length = (cos * cos + sin * sin).sqrt() + TINY * TINY;
            let (cos, sin, (turns, coherences)) = (cos / length, sin / length, sums.split_at_mut(frames));
            for (((turn, coherence), along), across) in turns.iter_mut().zip(coherences).zip(&*along).zip(&*across) {
                *turn += across * cos - along * sin;
                *coherence += along * cos + across * sin;
            }
        }
        Rows::from_shape_vec((2, frames), sums).expect("two rows")
    }
}
