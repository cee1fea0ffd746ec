//! An ESP32's buffer of signed bytes, from firmware that sends it without the columns that state its layout.
//!
//! The null tones stand in for those columns.

use crate::capture::error::Reason;
use crate::capture::frame::{Frame, Junk};
use crate::capture::log::Log;

use super::columns::{PhyColumns, RxControl};
use super::fields::Fields;

/// The nulls of an LLTF have less than this share of its mean power.
const QUIET: f32 = 0.1;

#[derive(Default)]
pub struct Buffers {
    fields: Fields,
    numbers: Vec<f32>,
}

impl Buffers {
    pub fn frame(&mut self, buffer: &[u8], primary_khz: Option<u32>) -> Result<Frame, Reason> {
        self.numbers.clear();
        self.numbers.extend(buffer.iter().map(|byte| f32::from(byte.cast_signed())));
        // In a whole FFT the first value is a null in either order, so anything there is junk.
        let is_fft = buffer.len() >= 128 && !matches!(buffer.len(), 228 | 234 | 468 | 490);
        let junk = if is_fft && buffer[..2] != [0, 0] { Junk::FirstWord } else { Junk::None };
        let control = RxControl { primary_khz, radio: phy_columns(&self.numbers), junk };
        let mut frame = self.fields.frame(&self.numbers, &control)?;
        // The buffer does not show on which side the secondary channel lies, so the primary stands for both.
        frame.shape.carrier_khz = primary_khz;
        frame.legacy_field.iter_mut().for_each(|field| field.offset_mhz = 0);
        Ok(Frame { was_misread: false, ..frame })
    }

    /// Adds the latest `frame` to `log`.
    pub fn push(&self, frame: Frame, log: &mut Log) {
        self.fields.push(frame, log);
    }
}

/// The columns that a row would have, if `numbers` start with an LLTF. Its tones ascend only where the board has a
/// secondary channel.
fn phy_columns(numbers: &[f32]) -> Option<PhyColumns> {
    let lltf = numbers.get(..128)?;
    let power = |places: std::ops::Range<usize>| {
        lltf[2 * places.start..2 * places.end].iter().map(|part| part * part).sum::<f32>()
            / places.len() as f32
    };
    let quiet = QUIET * power(2..64);
    let side = match numbers.len() / 2 {
        _ if power(27..38) < quiet => 0,
        _ if power(2..6).max(power(59..64)) >= quiet => return None,
        190 => -1,
        _ => 1,
    };
    Some(PhyColumns { side, wide: side != 0 && matches!(numbers.len() / 2, 192 | 306), stbc: false })
}
