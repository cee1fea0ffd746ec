//! Which training fields and tones an ESP32's list of numbers holds.

use crate::capture::encoding::Encoding;
use crate::capture::error::Reason;
use crate::capture::frame::{Frame, Junk, LegacyField, Links, Shape, Storage};
use crate::capture::tones::{Order, Plan};

const NO_LAYOUT: Reason = "lines whose count of numbers fits no layout";

fn field(plan: Plan, order: Order, streams: u8, carrier_khz: u32, junk: Junk) -> Frame {
    let tones = order.range.map_or(52, |(low, high)| high.abs_diff(low) + 1);
    let storage = Storage { encoding: Encoding::Int16, order, tones, imaginary_first: true, junk };
    Frame::new(Shape::new(None, Links::grid(1, streams), plan, Some(carrier_khz)), storage)
}

/// The columns that decide the layout on the chips before the C5 and C6.
pub struct Radio {
    pub primary_khz: u32,
    /// Where the secondary channel lies: 1 above, -1 below, 0 if there is none.
    pub side: i8,
    pub wide: bool,
    pub stbc: bool,
    pub junk: Junk,
}

impl Radio {
    /// The frame that `count` numbers hold: an LLTF, then up to two HT-LTFs, which STBC makes two streams.
    pub fn frame(&self, count: usize) -> Result<Frame, Reason> {
        let upper_first = self.side == 0;
        let narrow = Order::full(64, upper_first);
        let between = |low, high, upper_first| Order { range: Some((low, high)), upper_first };
        let legacy = |order| Ok(field(Plan::Legacy, order, 1, self.primary_khz, self.junk));
        let (plan, order, streams) = match (count, self.side, self.wide) {
            (104, ..) => return legacy(Order { range: None, upper_first }),
            (128, ..) => return legacy(narrow),
            (256, _, false) => (Plan::Ht20, narrow, 1),
            (384, 0, _) => (Plan::Ht20, narrow, 2),
            (384, _, false) if self.stbc => (Plan::Ht20, narrow, 2),
            (380, -1, false) => (Plan::Ht20, between(-32, 30, false), 2),
            (376, 1, false) => (Plan::Ht20, between(-30, 31, false), 2),
            (384, _, true) => (Plan::Ht40, Order::full(128, true), 1),
            (612, -1 | 1, true) => (Plan::Ht40, between(-60, 60, true), 2),
            _ => return Err(NO_LAYOUT),
        };
        let towards_secondary_mhz = if plan == Plan::Ht40 { 10 * self.side } else { 0 };
        let carrier_khz = self.primary_khz.saturating_add_signed(1000 * i32::from(towards_secondary_mhz));
        let legacy_field =
            Some(LegacyField { upper_first, junk: self.junk, offset_mhz: -towards_secondary_mhz });
        Ok(Frame { legacy_field, ..field(plan, order, streams, carrier_khz, Junk::None) })
    }
}

/// The one field of a C5 or C6. Their rows name no secondary channel, so the nulls must show the order.
pub fn single(numbers: &[[u8; 2]], carrier_khz: u32, junk: Junk) -> Result<Frame, Reason> {
    let plan = match numbers.len() {
        106 => Plan::Legacy,
        114 | 128 => Plan::Ht20,
        234 | 256 => Plan::Ht40,
        490 | 512 => Plan::He20,
        _ => return Err(NO_LAYOUT),
    };
    let pairs = numbers.len() / 2;
    let power = |pair: usize| {
        numbers[2 * pair..][..2].iter().map(|&part| f32::from(i16::from_le_bytes(part)).powi(2)).sum::<f32>()
    };
    let middle = pairs / 2;
    let order = if pairs.is_multiple_of(2) {
        // The guard tones lie in the middle if the upper half comes first, and otherwise at the ends.
        let around = |pairs: [usize; 3]| pairs.map(power).iter().sum::<f32>();
        let upper_first = around([middle - 3, middle - 2, middle + 2]) < around([pairs - 3, pairs - 2, 2]);
        Order::full(pairs as i16, upper_first)
    } else {
        // The null at the carrier comes first, or else in the middle. At 40 MHz it always comes first.
        let hollow = 2.0 * power(middle) < power(middle - 2).min(power(middle + 2));
        let ascending = plan != Plan::Ht40 && hollow && (junk == Junk::FirstWord || power(middle) < power(0));
        Order { range: Some((-(middle as i16), middle as i16)), upper_first: !ascending }
    };
    // Only the tones that a legacy frame has too are certain in a full 20 MHz FFT.
    let plan = if pairs == 64 { Plan::Legacy } else { plan };
    Ok(field(plan, order, 1, carrier_khz, junk))
}
