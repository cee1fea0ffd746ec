//! How the numbers of a row make its values.

use num_complex::Complex32;

use super::scale::Scale;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Parts {
    pub form: Form,
    /// How many places lie between the two numbers of a value. The row is blocks of this many first parts and
    /// second parts in turn.
    pub apart: usize,
    pub scale: Scale,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Amplitudes,
    Cartesian,
    /// An ESP32's signed bytes, printed as 0 to 255.
    UnsignedBytes,
    /// The bytes of an ESP32-C5's 12-bit words.
    TwelveBit,
    /// `radians` is the size of the phases' unit, or 0 if they are like noise and so are left out.
    Polar {
        phase_first: bool,
        radians: f32,
    },
}

/// Whether these can be the 106 bytes of 26 values in 12-bit words, low byte first, and two of padding.
pub fn is_twelve_bit(numbers: &[f32]) -> bool {
    let is_high_byte = |number: &f32| (-8.0..16.0).contains(number);
    numbers.len() == 106 && numbers[..104].iter().skip(1).step_by(2).all(is_high_byte)
}

impl Parts {
    pub const fn of(form: Form) -> Self {
        Self { form, apart: 1, scale: Scale::Linear }
    }

    /// The first and the second number of each value.
    pub(super) fn pairs(self, numbers: &[f32]) -> impl Iterator<Item = (f32, f32)> {
        let blocks = numbers.chunks_exact(2 * self.apart).map(move |block| block.split_at(self.apart));
        blocks.flat_map(|(firsts, seconds)| firsts.iter().copied().zip(seconds.iter().copied()))
    }

    /// Where among the numbers the amplitude of the value at `position` is.
    pub(super) fn amplitude_place(self, position: usize) -> usize {
        let Form::Polar { phase_first, .. } = self.form else { return position };
        position + self.apart * (position / self.apart + usize::from(phase_first))
    }

    pub(super) fn without_phases(self) -> Self {
        let Form::Polar { phase_first, .. } = self.form else { return self };
        Self { form: Form::Polar { phase_first, radians: 0.0 }, ..self }
    }

    pub fn has_phase(self) -> bool {
        !matches!(self.form, Form::Amplitudes | Form::Polar { radians: 0.0, .. })
    }

    pub(super) fn is_cartesian(self) -> bool {
        !matches!(self.form, Form::Amplitudes | Form::Polar { .. })
    }

    /// Puts the values of a row in `out`, with real and imaginary parts in stored order.
    pub fn write(self, numbers: &[f32], out: &mut Vec<Complex32>) {
        let pairs = self.pairs(numbers);
        let signed = |byte: f32| f32::from(byte as u8 as i8);
        out.clear();
        match self.form {
            Form::Amplitudes => {
                out.extend(numbers.iter().map(|&number| Complex32::from(self.scale.amplitude(number))))
            }
            Form::Cartesian if self.apart == 1 => {
                out.extend(bytemuck::cast_slice::<_, Complex32>(&numbers[..numbers.len() & !1]))
            }
            Form::Cartesian => pairs.for_each(|(first, second)| out.push(Complex32::new(first, second))),
            Form::UnsignedBytes => {
                out.extend(pairs.map(|(first, second)| Complex32::new(signed(first), signed(second))))
            }
            Form::TwelveBit => {
                let word = |bytes: &[f32]| {
                    f32::from(i16::from_le_bytes([0, 1].map(|at| bytes[at] as i16 as u8)) << 4 >> 4)
                };
                out.extend(
                    numbers.chunks_exact(4).map(|bytes| Complex32::new(word(bytes), word(&bytes[2..]))),
                );
            }
            Form::Polar { phase_first, radians } => pairs.for_each(|(first, second)| {
                let (amplitude, phase) = if phase_first { (second, first) } else { (first, second) };
                let amplitude = self.scale.amplitude(amplitude);
                out.push(if radians == 0.0 {
                    amplitude.into()
                } else {
                    Complex32::from_polar(amplitude, radians * phase)
                });
            }),
        }
    }

    /// The value of the option `parts` that selects this.
    pub(super) fn option(self) -> &'static str {
        match self.form {
            Form::Amplitudes => "amplitude",
            Form::Polar { phase_first: false, .. } => "amplitude-phase",
            Form::Polar { phase_first: true, .. } => "phase-amplitude",
            _ => "iq",
        }
    }

    pub(super) fn describe(self, imaginary_first: bool) -> String {
        let parts = if imaginary_first { "imaginary and real parts" } else { "real and imaginary parts" };
        let amplitudes = self.scale.describe();
        match self.form {
            Form::Amplitudes => amplitudes.to_owned(),
            Form::Cartesian => parts.to_owned(),
            Form::UnsignedBytes => format!("{parts}, printed as unsigned bytes"),
            Form::TwelveBit => format!("{parts} in 12-bit words"),
            Form::Polar { radians: 0.0, .. } => {
                format!("{amplitudes}, without their phases, which are like noise")
            }
            Form::Polar { radians: 1.0, .. } => format!("{amplitudes} and phases in radians"),
            Form::Polar { .. } => format!("{amplitudes} and phases in degrees"),
        }
    }
}
