//! SIMD lanes with operators, so that each kernel is written once for AVX-512, AVX2, NEON and plain code.
//!
//! A kernel is an `#[inline(always)]` function whose first argument is `simd: S` with `S: Simd`. The
//! [`kernel!`] macro wraps it in a function that picks the instruction set at run time. Everything a kernel
//! calls on [`Lanes`] must be inlined into it too, so use plain loops there, not closures.

use std::ops::{Add, AddAssign, Div, Mul, Neg, Sub};

use num_complex::Complex32;
pub use pulp::Simd;

/// The most lanes of any instruction set. Rows padded to a multiple of it suit them all.
pub const MAX_LANES: usize = 16;

/// One time step of up to [`MAX_LANES`] series.
pub type Step = [f32; MAX_LANES];

/// `length` rounded up to whole vectors.
pub const fn padded(length: usize) -> usize {
    length.next_multiple_of(MAX_LANES)
}

/// Defines `fn name(arguments)`, whose body runs with `simd` bound to the CPU's best instruction set `S`.
///
/// References in the arguments take the lifetime `'a`.
macro_rules! kernel {
    ($(#[$doc:meta])* $vis:vis fn $name:ident<$life:lifetime>($simd:ident: $set:ident, $($arg:ident: $type:ty),* $(,)?)
        $(-> $result:ty)? $body:block) => {
        $(#[$doc])*
        #[allow(clippy::needless_lifetimes, unused_parens)]
        $vis fn $name<$life>($($arg: $type),*) $(-> $result)? {
            struct Call<$life> { $($arg: $type),* }
            impl<$life> pulp::WithSimd for Call<$life> {
                type Output = ($($result)?);
                #[inline(always)]
                fn with_simd<$set: pulp::Simd>(self, $simd: $set) -> Self::Output {
                    let Call { $($arg),* } = self;
                    $body
                }
            }
            pulp::Arch::new().dispatch(Call { $($arg),* })
        }
    };
}
pub(crate) use kernel;

/// How many lanes this CPU's kernels have.
pub fn lanes() -> usize {
    kernel! {
        fn count<'a>(_simd: S, _unused: &'a ()) -> usize { S::F32_LANES }
    }
    count(&())
}

/// One vector of `f32`.
#[derive(Clone, Copy)]
pub struct Lanes<S: Simd> {
    simd: S,
    raw: S::f32s,
}

/// The outcome of comparing two [`Lanes`].
#[derive(Clone, Copy)]
pub struct Mask<S: Simd>(S::m32s);

impl<S: Simd> Lanes<S> {
    pub const COUNT: usize = S::F32_LANES;

    #[inline(always)]
    pub fn splat(simd: S, value: f32) -> Self {
        Self { simd, raw: simd.splat_f32s(value) }
    }

    /// Each lane's own number.
    #[inline(always)]
    pub fn numbers(simd: S) -> Self {
        Self::load(simd, &[0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.], 0)
    }

    /// The vector that starts at `values[at]`.
    #[inline(always)]
    pub fn load(simd: S, values: &[f32], at: usize) -> Self {
        Self { simd, raw: bytemuck::pod_read_unaligned(bytemuck::cast_slice(&values[at..at + Self::COUNT])) }
    }

    /// The first values of `values`, with zeros in the lanes past its end.
    #[inline(always)]
    pub fn load_partial(simd: S, values: &[f32]) -> Self {
        if Self::COUNT < MAX_LANES && values.len() >= Self::COUNT {
            return Self::load(simd, values, 0);
        }
        // SAFETY: the mask has no more lanes than `values`.
        Self {
            simd,
            raw: unsafe { simd.mask_load_ptr_f32s(Self::first(simd, values.len()), values.as_ptr()) },
        }
    }

    /// A plain mask. The one that `pulp` makes turns a load or a store into a call.
    #[inline(always)]
    fn first(simd: S, count: usize) -> pulp::MemMask<S::m32s> {
        pulp::MemMask::new(simd.mask_between_m32s(0, count.min(Self::COUNT) as u32).mask())
    }

    #[inline(always)]
    pub fn store(self, values: &mut [f32], at: usize) {
        values[at..at + Self::COUNT].copy_from_slice(bytemuck::cast_slice(std::slice::from_ref(&self.raw)));
    }

    /// Stores as many lanes as `values` holds.
    #[inline(always)]
    pub fn store_partial(self, values: &mut [f32]) {
        if Self::COUNT == MAX_LANES {
            // SAFETY: the mask has no more lanes than `values`.
            unsafe {
                self.simd.mask_store_ptr_f32s(
                    Self::first(self.simd, values.len()),
                    values.as_mut_ptr(),
                    self.raw,
                )
            }
        } else if values.len() >= Self::COUNT {
            self.store(values, 0)
        } else {
            // A masked store takes dozens of cycles on AMD's AVX2.
            self.simd.partial_store_f32s(values, self.raw)
        }
    }

    /// `value` in every lane.
    #[inline(always)]
    pub fn like(self, value: f32) -> Self {
        Self::splat(self.simd, value)
    }

    /// The same bits as another type, such as the processor's own.
    #[inline(always)]
    pub fn to_bits<T: bytemuck::Pod>(self) -> T {
        bytemuck::cast(self.raw)
    }

    #[inline(always)]
    pub fn with_bits(self, bits: impl bytemuck::Pod) -> Self {
        self.with(bytemuck::cast(bits))
    }

    #[inline(always)]
    fn with(self, raw: S::f32s) -> Self {
        Self { simd: self.simd, raw }
    }

    /// `self * factor + addend`, fused where the CPU can.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, addend: Self) -> Self {
        self.with(self.simd.mul_add_e_f32s(self.raw, factor.raw, addend.raw))
    }

    /// `minuend - self * factor`, fused where the CPU can.
    #[inline(always)]
    pub fn mul_sub_from(self, factor: Self, minuend: Self) -> Self {
        self.with(self.simd.negate_mul_add_e_f32s(self.raw, factor.raw, minuend.raw))
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        self.with(self.simd.max_f32s(self.raw, other.raw))
    }

    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        self.with(self.simd.min_f32s(self.raw, other.raw))
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        self.tagged(1 << 31, 0)
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        self.with(self.simd.sqrt_f32s(self.raw))
    }

    /// The nearest whole number, for magnitudes below 2^22.
    #[inline(always)]
    pub fn round(self) -> Self {
        let shift = self.like(12_582_912.0);
        (self + shift) - shift
    }

    #[inline(always)]
    pub fn above(self, other: Self) -> Mask<S> {
        Mask(self.simd.greater_than_f32s(self.raw, other.raw))
    }

    /// `self` where `mask` holds, else `other`.
    #[inline(always)]
    pub fn if_else(self, mask: Mask<S>, other: Self) -> Self {
        self.with(self.simd.select_f32s(mask.0, self.raw, other.raw))
    }

    /// `self` with the bits of `mask` replaced by those of `tag`.
    #[inline(always)]
    pub fn tagged(self, mask: u32, tag: u32) -> Self {
        let simd = self.simd;
        let kept = simd.and_u32s(simd.transmute_u32s_f32s(self.raw), simd.splat_u32s(!mask));
        self.with(simd.transmute_f32s_u32s(simd.or_u32s(kept, simd.splat_u32s(tag))))
    }

    /// The larger and the smaller of two non-negative vectors. Comparing their bits spares the float units.
    #[inline(always)]
    pub fn ordered(self, other: Self) -> (Self, Self) {
        let simd = self.simd;
        let (a, b) = (simd.transmute_u32s_f32s(self.raw), simd.transmute_u32s_f32s(other.raw));
        let (high, low) = (simd.max_u32s(a, b), simd.min_u32s(a, b));
        (self.with(simd.transmute_f32s_u32s(high)), self.with(simd.transmute_f32s_u32s(low)))
    }

    /// The lanes of both by turns.
    #[inline(always)]
    pub fn interleaved(self, other: Self) -> [Self; 2] {
        // The compiler vectorises this for four lanes, but not for more, so those name their instructions.
        #[cfg(target_arch = "x86_64")]
        // SAFETY: sixteen lanes exist only with AVX-512, and eight only with AVX2.
        unsafe {
            use std::arch::x86_64::*;
            if Self::COUNT == 16 {
                let (a, b) = (self.to_bits(), other.to_bits());
                let low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
                let high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
                return [
                    self.with_bits(_mm512_permutex2var_ps(a, low, b)),
                    self.with_bits(_mm512_permutex2var_ps(a, high, b)),
                ];
            } else if Self::COUNT == 8 {
                let (a, b) = (self.to_bits(), other.to_bits());
                let (low, high) = (_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
                return [
                    self.with_bits(_mm256_permute2f128_ps::<0x20>(low, high)),
                    self.with_bits(_mm256_permute2f128_ps::<0x31>(low, high)),
                ];
            }
        }
        let (own, others, mut both) = (self.to_array(), other.to_array(), [0.0; 2 * MAX_LANES]);
        for lane in 0..Self::COUNT {
            (both[2 * lane], both[2 * lane + 1]) = (own[lane], others[lane]);
        }
        [Self::load(self.simd, &both, 0), Self::load(self.simd, &both, Self::COUNT)]
    }

    /// The lanes, followed by zeros.
    #[inline(always)]
    pub fn to_array(self) -> [f32; MAX_LANES] {
        let mut values = [0.0; MAX_LANES];
        self.store(&mut values, 0);
        values
    }

    /// The same, of whole numbers below 2^23.
    #[inline(always)]
    pub fn to_indices(self) -> [u32; MAX_LANES] {
        bytemuck::cast((self + 8_388_608.0).tagged(!0 << 23, 0).to_array())
    }

    #[inline(always)]
    pub fn sum(self) -> f32 {
        self.simd.reduce_sum_f32s(self.raw)
    }

    #[inline(always)]
    pub fn largest(self) -> f32 {
        self.simd.reduce_max_f32s(self.raw)
    }
}

/// The sum of the products of two slices of one length.
#[inline(always)]
pub fn dot<S: Simd>(simd: S, a: &[f32], b: &[f32]) -> f32 {
    let lanes = Lanes::<S>::COUNT;
    let mut sums = [Lanes::splat(simd, 0.0); 2];
    let mut at = 0;
    while at + 2 * lanes <= a.len() {
        for sum in &mut sums {
            *sum = Lanes::load(simd, a, at).mul_add(Lanes::load(simd, b, at), *sum);
            at += lanes;
        }
    }
    while at < a.len() {
        sums[0] += Lanes::load_partial(simd, &a[at..]) * Lanes::load_partial(simd, &b[at..]);
        at += lanes;
    }
    (sums[0] + sums[1]).sum()
}

macro_rules! operator {
    ($name:ident, $method:ident, $simd_method:ident) => {
        impl<S: Simd> $name for Lanes<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.with(self.simd.$simd_method(self.raw, other.raw))
            }
        }

        impl<S: Simd> $name<f32> for Lanes<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: f32) -> Self {
                self.$method(self.like(other))
            }
        }
    };
}
operator!(Add, add, add_f32s);
operator!(Sub, sub, sub_f32s);
operator!(Mul, mul, mul_f32s);
operator!(Div, div, div_f32s);

impl<S: Simd> AddAssign for Lanes<S> {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl<S: Simd> Neg for Lanes<S> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        self.with(self.simd.neg_f32s(self.raw))
    }
}

/// A vector of complex numbers.
#[derive(Clone, Copy)]
pub struct ComplexLanes<S: Simd> {
    pub re: Lanes<S>,
    pub im: Lanes<S>,
}

impl<S: Simd> ComplexLanes<S> {
    #[inline(always)]
    pub fn splat(simd: S, value: Complex32) -> Self {
        Self { re: Lanes::splat(simd, value.re), im: Lanes::splat(simd, value.im) }
    }

    /// The vector at `at` of a row that holds all its real parts, then all its imaginary parts.
    #[inline(always)]
    pub fn load(simd: S, row: &[f32], at: usize) -> Self {
        Self { re: Lanes::load(simd, row, at), im: Lanes::load(simd, row, row.len() / 2 + at) }
    }

    #[inline(always)]
    pub fn store(self, row: &mut [f32], at: usize) {
        self.re.store(row, at);
        self.im.store(row, row.len() / 2 + at);
    }

    /// `self` times the conjugate of `other`.
    #[inline(always)]
    pub fn mul_conj(self, other: Self) -> Self {
        Self {
            re: self.im.mul_add(other.im, self.re * other.re),
            im: self.re.mul_sub_from(other.im, self.im * other.re),
        }
    }

    /// `self * factor + addend`.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self {
            re: self.im.mul_sub_from(factor.im, self.re.mul_add(factor.re, addend.re)),
            im: self.re.mul_add(factor.im, self.im.mul_add(factor.re, addend.im)),
        }
    }

    /// The same with a real `factor`.
    #[inline(always)]
    pub fn scale_add(self, factor: Lanes<S>, addend: Self) -> Self {
        Self { re: self.re.mul_add(factor, addend.re), im: self.im.mul_add(factor, addend.im) }
    }

    #[inline(always)]
    pub fn power(self) -> Lanes<S> {
        self.re.mul_add(self.re, self.im * self.im)
    }

    #[inline(always)]
    pub fn sum(self) -> Complex32 {
        Complex32::new(self.re.sum(), self.im.sum())
    }
}

impl<S: Simd> Add for ComplexLanes<S> {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { re: self.re + other.re, im: self.im + other.im }
    }
}

impl<S: Simd> Sub for ComplexLanes<S> {
    type Output = Self;
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { re: self.re - other.re, im: self.im - other.im }
    }
}

impl<S: Simd> Mask<S> {
    #[inline(always)]
    pub fn of_lane(simd: S, lane: usize) -> Self {
        let distance = (Lanes::numbers(simd) - lane as f32).abs();
        distance.like(0.5).above(distance)
    }

    /// A bit per lane, from the lowest up.
    #[inline(always)]
    pub fn bits(self, simd: S) -> u32 {
        const BITS: [u32; MAX_LANES] =
            [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768];
        let bits = bytemuck::pod_read_unaligned(bytemuck::cast_slice(&BITS[..S::F32_LANES]));
        Counts { simd, raw: simd.select_u32s(self.0, bits, simd.splat_u32s(0)) }.total()
    }

    #[inline(always)]
    pub fn any(self, simd: S) -> bool {
        // `M32_LANES` is 0 where a mask is a bool or a set of bits.
        simd.first_true_m32s(self.0) < S::F32_LANES
    }
}

/// A counter in each lane.
#[derive(Clone, Copy)]
pub struct Counts<S: Simd> {
    simd: S,
    raw: S::u32s,
}

impl<S: Simd> Counts<S> {
    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self { simd, raw: simd.splat_u32s(0) }
    }

    /// Counts one in the lanes where `mask` holds.
    #[inline(always)]
    pub fn add(&mut self, mask: Mask<S>) {
        let simd = self.simd;
        // A mask as wide as a vector holds -1 or 0 already.
        let minus_one = bytemuck::try_cast(mask.0).unwrap_or(simd.select_u32s(
            mask.0,
            simd.splat_u32s(u32::MAX),
            simd.splat_u32s(0),
        ));
        self.raw = simd.sub_u32s(self.raw, minus_one);
    }

    #[inline(always)]
    pub fn total(self) -> u32 {
        bytemuck::cast_slice::<_, u32>(std::slice::from_ref(&self.raw)).iter().sum()
    }

    /// The totals of four counters, each below 2^16. Two share each sum across the lanes.
    #[inline(always)]
    pub fn small_totals([a, b, c, d]: [Self; 4]) -> [u32; 4] {
        let (simd, shift) = (a.simd, a.simd.splat_u32s(16));
        let first = Self { simd, raw: simd.or_u32s(a.raw, simd.wrapping_dyn_shl_u32s(b.raw, shift)) }.total();
        let second =
            Self { simd, raw: simd.or_u32s(c.raw, simd.wrapping_dyn_shl_u32s(d.raw, shift)) }.total();
        [first & 0xffff, first >> 16, second & 0xffff, second >> 16]
    }
}
