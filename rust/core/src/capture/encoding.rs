//! How values are packed. Each function gives the two parts, in stored order, of the lowest bits of a word.

use num_complex::Complex32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// For each tone 3 spare bits, then two i8 for each row and stream. `rows` holds the stored row of each
    /// antenna, two bits apiece.
    Intel5300 { rows: u8, streams: u8 },
    /// For each tone, stream and antenna, two signed 10-bit numbers.
    Atheros { antennas: u8 },
    /// For each link and tone, two i16.
    Int16,
    /// For each link and tone, a word with two signed 8-bit magnitudes and a 5-bit exponent (bcm4358).
    Float8,
    /// The same with 11-bit magnitudes and a 6-bit exponent (bcm4366c0).
    Float11,
    /// For each link and tone, an amplitude as an f32.
    Real32,
    /// For each link and tone, two f32.
    Pair32,
}

#[inline(always)]
fn signed(word: u32, lowest: u32, bits: u32) -> i32 {
    (word << (32 - lowest - bits)).cast_signed() >> (32 - bits)
}

#[inline(always)]
pub(super) fn integers<const BITS: u32>(word: u32) -> (f32, f32) {
    (signed(word, 0, BITS) as f32, signed(word, BITS, BITS) as f32)
}

#[inline(always)]
pub(super) fn floats<const MAGNITUDE: u32, const EXPONENT: u32>(word: u32) -> (f32, f32) {
    let scale = (signed(word, 0, EXPONENT) + 127).cast_unsigned() << 23;
    let part = |lowest: u32| {
        let magnitude = (word >> lowest & ((1 << MAGNITUDE) - 1)).cast_signed() as f32;
        magnitude * f32::from_bits(scale | (word >> (lowest + MAGNITUDE)) << 31)
    };
    (part(EXPONENT + MAGNITUDE + 1), part(EXPONENT))
}

/// Puts `values` in `out` as [`Encoding::Int16`] holds them, and says whether they are all such whole numbers.
pub(super) fn pack_integers(values: &[Complex32], out: &mut Vec<[i16; 2]>) -> bool {
    // Adding this rounds a small number into the lowest bits, which is vectorised where a cast is not.
    const SHIFT: f32 = 12_582_912.0;
    let parts: &[f32] = bytemuck::cast_slice(values);
    out.resize(values.len(), [0; 2]);
    let mut are_whole = true;
    for (out, &part) in out.as_flattened_mut().iter_mut().zip(parts) {
        let integer = (part + SHIFT).to_bits() as i16;
        are_whole &= f32::from(integer) == part;
        *out = integer.to_le();
    }
    are_whole
}
