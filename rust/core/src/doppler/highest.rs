//! The two highest local maxima of a periodogram, found bin by bin. A bin's steps hold at most one.

use super::refine::OVERSAMPLING;
use crate::support::simd::{Lanes, Simd};

const TWO_TO_23: f32 = 8_388_608.0;

/// Each maximum carries its place in its lowest bits: two for the step, and the next for the bin.
#[derive(Clone, Copy)]
pub(super) struct TwoHighest<S: Simd> {
    pub tops: [Lanes<S>; 2],
    bin_bits: u32,
}

impl<S: Simd> TwoHighest<S> {
    #[inline(always)]
    pub fn among(simd: S, bins: usize) -> Self {
        Self { tops: [Lanes::splat(simd, 0.0); 2], bin_bits: (bins.next_power_of_two() as u32 - 1) << 2 }
    }

    /// Takes the powers at the steps of a bin, and at the step on each side of it.
    #[inline(always)]
    pub fn add(&mut self, bin: usize, before: Lanes<S>, steps: [Lanes<S>; OVERSAMPLING], after: Lanes<S>) {
        let (tags, [first, middle, last]) = (self.bin_bits | 3, steps);
        let own = first.tagged(tags, 0).ordered(middle.tagged(tags, 1)).0.ordered(last.tagged(tags, 3)).0;
        let is_beaten = before.ordered(after).0.tagged(tags, 0).above(own);
        let lower;
        (self.tops[0], lower) =
            self.tops[0].ordered(own.like(0.0).if_else(is_beaten, own.tagged(0, (bin as u32) << 2)));
        self.tops[1] = self.tops[1].ordered(lower).0;
    }

    /// In steps from the first bin's first.
    #[inline(always)]
    pub fn places(&self) -> [Lanes<S>; 2] {
        let mut places = self.tops;
        for place in &mut places {
            let step = (place.tagged(!3, TWO_TO_23.to_bits()) - TWO_TO_23).min(place.like(2.0));
            *place = (place.tagged(!self.bin_bits, TWO_TO_23.to_bits()) - TWO_TO_23)
                .mul_add(place.like(0.75), step);
        }
        places
    }
}
