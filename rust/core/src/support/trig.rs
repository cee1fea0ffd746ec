//! Trigonometry on SIMD lanes, good to about 1e-6. Angles are in turns, so wrapping is rounding.

use crate::support::simd::{ComplexLanes, Lanes, Simd};

// Least-squares fits on Chebyshev nodes, in powers of x^2: sin(2 pi x) / x and cos(2 pi x) for |x| <= 1/2, and
// atan(x) / (2 pi x) for |x| <= 1.
#[allow(clippy::approx_constant)]
const SINE: [f32; 6] = [6.283_185, -41.341_59, 81.599_945, -76.614_47, 41.342_884, -12.471_244];
const COSINE: [f32; 7] = [1.0, -19.739_204, 64.939_12, -85.450_14, 60.167_63, -25.967_6, 6.528_658_4];
const ARCTANGENT: [f32; 8] = [
    0.159_154_92,
    -0.053_049_46,
    0.031_782_024,
    -0.022_308_089,
    0.015_766_043,
    -0.009_448_567,
    0.003_846_168_5,
    -0.000_743_058_34,
];

#[inline(always)]
fn polynomial<S: Simd, const N: usize>(x: Lanes<S>, coefficients: [f32; N]) -> Lanes<S> {
    let mut value = x.like(coefficients[N - 1]);
    for power in (0..N - 1).rev() {
        value = value.mul_add(x, x.like(coefficients[power]));
    }
    value
}

/// The same angle, from -1/2 to 1/2.
#[inline(always)]
pub fn wrap<S: Simd>(turns: Lanes<S>) -> Lanes<S> {
    turns - turns.round()
}

/// `exp(2 pi j turns)`.
#[inline(always)]
pub fn phasor<S: Simd>(turns: Lanes<S>) -> ComplexLanes<S> {
    let x = wrap(turns);
    ComplexLanes { re: polynomial(x * x, COSINE), im: x * polynomial(x * x, SINE) }
}

/// The angle of `z`, from -1/2 to 1/2; 0 for 0.
#[inline(always)]
pub fn angle<S: Simd>(z: ComplexLanes<S>) -> Lanes<S> {
    let (x, y, zero) = (z.re.abs(), z.im.abs(), z.re.like(0.0));
    let ratio = x.min(y) / x.max(y).max(x.like(f32::MIN_POSITIVE));
    let octant = ratio * polynomial(ratio * ratio, ARCTANGENT);
    let quadrant = (x.like(0.25) - octant).if_else(y.above(x), octant);
    let half = (x.like(0.5) - quadrant).if_else(zero.above(z.re), quadrant);
    (-half).if_else(zero.above(z.im), half)
}
