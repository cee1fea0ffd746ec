//! Exact products of bytes, with several features in each 32-bit word of a matrix product.
//!
//! The left factor's features are bytes, and the right one's are bytes less [`SHIFT`]. The words and their whole sums
//! pass through [`accumulate`] as the bits of floats.

use crate::support::matrix::{Operands, Term, accumulate};
use crate::support::simd::Lanes;

pub const SHIFT: u8 = 128;

/// The most features that this processor multiplies and adds in one step.
#[derive(Clone, Copy)]
pub enum Words {
    Pairs,
    #[cfg(target_arch = "x86_64")]
    Quads(x86::Vnni),
}

impl Words {
    pub fn best() -> Self {
        #[cfg(target_arch = "x86_64")]
        if let Some(vnni) = x86::Vnni::detect() {
            return Self::Quads(vnni);
        }
        Self::Pairs
    }

    pub fn features(self) -> usize {
        if matches!(self, Self::Pairs) { 2 } else { 4 }
    }

    /// Writes `features` less `shift` at the start of `words`.
    pub fn pack(self, features: &[u8], shift: u8, words: &mut [f32]) {
        if matches!(self, Self::Pairs) {
            let slots = bytemuck::cast_slice_mut::<_, i16>(words).iter_mut();
            slots.zip(features).for_each(|(slot, &value)| *slot = i16::from(value) - i16::from(shift));
        } else {
            let slots = bytemuck::cast_slice_mut::<_, u8>(words).iter_mut();
            slots.zip(features).for_each(|(slot, value)| *slot = value.wrapping_sub(shift));
        }
    }

    pub fn add_product(self, operands: Operands) {
        #[cfg(target_arch = "x86_64")]
        if let Self::Quads(vnni) = self {
            return vnni.add_product(operands);
        } else if let Some(simd) = pulp::x86::V3::try_new() {
            return x86::add_pairs(simd, operands);
        }
        #[cfg(target_arch = "aarch64")]
        if let Some(simd) = pulp::aarch64::Neon::try_new() {
            return accumulate(simd, Pairs, operands);
        }
        accumulate(pulp::Scalar::new(), Pairs, operands);
    }
}

#[derive(Clone, Copy)]
struct Pairs;

impl Term<pulp::Scalar> for Pairs {
    #[inline(always)]
    fn join(
        self,
        left: Lanes<pulp::Scalar>,
        right: Lanes<pulp::Scalar>,
        sum: Lanes<pulp::Scalar>,
    ) -> Lanes<pulp::Scalar> {
        let [[a, b], [c, d]] = [left, right].map(|word| word.to_bits::<[i16; 2]>().map(i32::from));
        sum.with_bits(sum.to_bits::<i32>().wrapping_add(a * c + b * d))
    }
}

#[cfg(target_arch = "aarch64")]
mod arm {
    use std::arch::aarch64::{vmulq_s16, vpadalq_s16};

    use pulp::aarch64::Neon;

    use super::{Lanes, Pairs, Term};

    impl Term<Neon> for Pairs {
        #[inline(always)]
        fn join(self, left: Lanes<Neon>, right: Lanes<Neon>, sum: Lanes<Neon>) -> Lanes<Neon> {
            // SAFETY: such lanes exist only where NEON does. A byte times a shifted one fits 16 bits.
            sum.with_bits(unsafe { vpadalq_s16(sum.to_bits(), vmulq_s16(left.to_bits(), right.to_bits())) })
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{_mm256_add_epi32, _mm256_madd_epi16, _mm512_dpbusd_epi32};

    use pulp::x86::{V3, V4};

    use super::{Lanes, Operands, Pairs, Term, accumulate};

    impl Term<V3> for Pairs {
        #[inline(always)]
        fn join(self, left: Lanes<V3>, right: Lanes<V3>, sum: Lanes<V3>) -> Lanes<V3> {
            // SAFETY: such lanes exist only where AVX2 does.
            sum.with_bits(unsafe {
                _mm256_add_epi32(sum.to_bits(), _mm256_madd_epi16(left.to_bits(), right.to_bits()))
            })
        }
    }

    pub fn add_pairs(simd: V3, operands: Operands) {
        #[target_feature(enable = "avx2,fma")]
        fn with_avx2(simd: V3, operands: Operands) {
            accumulate(simd, Pairs, operands);
        }
        // SAFETY: `simd` proves that the processor has them.
        unsafe { with_avx2(simd, operands) }
    }

    /// Proves that the processor has AVX-512 with its instructions for neural networks.
    #[derive(Clone, Copy)]
    pub struct Vnni(V4);

    impl Vnni {
        pub fn detect() -> Option<Self> {
            V4::try_new().filter(|_| is_x86_feature_detected!("avx512vnni")).map(Self)
        }

        pub fn add_product(self, operands: Operands) {
            #[target_feature(enable = "avx512f,avx512bw,avx512cd,avx512dq,avx512vl,avx512vnni")]
            fn with_vnni(vnni: Vnni, operands: Operands) {
                accumulate(vnni.0, vnni, operands);
            }
            // SAFETY: `self` proves that the processor has them.
            unsafe { with_vnni(self, operands) }
        }
    }

    impl Term<V4> for Vnni {
        #[inline(always)]
        fn join(self, left: Lanes<V4>, right: Lanes<V4>, sum: Lanes<V4>) -> Lanes<V4> {
            // SAFETY: `self` proves that the processor has the instruction.
            sum.with_bits(unsafe { _mm512_dpbusd_epi32(sum.to_bits(), left.to_bits(), right.to_bits()) })
        }
    }
}
