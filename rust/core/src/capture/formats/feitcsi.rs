//! FeitCSI for the Intel AX200 and AX210. A record is the card's own 272-byte header and the CSI.

use crate::capture::bytes::u32_at;
use crate::capture::encoding::Encoding;
use crate::capture::error::Reason;
use crate::capture::frame::{Chip, Frame, Junk, Links, Mac, Shape, Storage};
use crate::capture::log::Log;
use crate::capture::records::{Records, Start};
use crate::capture::tones::{Order, Plan, plausible_khz};
use crate::capture::wrapping_clock::WrappingClock;

use super::{UNKNOWN_TONES, total_dbm};

pub const HEADER: usize = 272;

#[derive(Default)]
pub struct FeitCsi {
    clock: WrappingClock,
}

/// The card's microsecond clock in its `header`.
pub fn microseconds(header: &[u8]) -> u32 {
    u32_at(header, 88)
}

pub fn rssi_dbm(header: &[u8]) -> f32 {
    let stored = [60, 64].map(|at| u32_at(header, at));
    total_dbm(stored.into_iter().filter(|rssi| (1..128).contains(rssi)).map(|rssi| -(rssi as i16)))
}

/// How an AX card stores the tones of one link.
pub struct Tones {
    plan: Plan,
    stored: usize,
    /// Filler that some firmware puts between the halves of a 160 MHz frame.
    filler: usize,
}

impl Tones {
    pub fn new(stored: usize, high_efficiency: bool) -> Option<Self> {
        let (plan, filler) = match (stored, high_efficiency) {
            (52, _) => (Plan::Legacy, 0),
            (56, _) => (Plan::Ht20, 0),
            (114, _) => (Plan::Ht40, 0),
            (242, false) => (Plan::Vht80, 0),
            (242, true) => (Plan::He20, 0),
            (484, false) => (Plan::Vht160, 0),
            (484, true) => (Plan::He40, 0),
            (498, _) => (Plan::Vht160, 14),
            (996, _) => (Plan::He80, 0),
            (1992, _) => (Plan::He160, 0),
            (2020, _) => (Plan::He160, 28),
            _ => return None,
        };
        Some(Self { plan, stored, filler })
    }

    pub fn frame(&self, chip: Chip, rx: u8, tx: u8) -> Frame {
        let (order, tones) = (Order::USED, (self.stored - self.filler) as u16);
        // FeitCSI's own reader takes the real part first, which makes echoes arrive before the direct path.
        let storage =
            Storage { encoding: Encoding::Int16, order, tones, imaginary_first: true, junk: Junk::Pilots };
        Frame::new(Shape::new(Some(chip), Links::grid(rx, tx), self.plan, None), storage)
    }

    /// `values`, which are whole links, without the filler.
    pub fn parts<'a>(&self, values: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        let (half, filler) = (2 * (self.stored - self.filler), 4 * self.filler);
        values.chunks_exact(4 * self.stored).flat_map(move |link| [&link[..half], &link[half + filler..]])
    }
}

impl Records for FeitCsi {
    fn start(&self, bytes: &[u8]) -> Start {
        if bytes.len() < 56 {
            return Start::Unknown;
        }
        let (rx, tx, tones) = (usize::from(bytes[46]), usize::from(bytes[47]), u32_at(bytes, 52) as usize);
        let length = u32_at(bytes, 0) as usize;
        if !(matches!((rx, tx, tones), (1..=4, 1..=4, 1..=4096)) && length == 4 * rx * tx * tones) {
            return Start::Nothing;
        }
        if Tones::new(tones, false).is_some() {
            Start::Record(HEADER + length)
        } else {
            Start::Plausible(HEADER + length)
        }
    }

    fn read(&mut self, record: &[u8], log: &mut Log) -> Result<(), Reason> {
        const HE: u32 = 4;
        let tones = Tones::new(u32_at(record, 52) as usize, u32_at(record, 92) >> 8 & 7 == HE)
            .ok_or(UNKNOWN_TONES)?;
        let mut frame = tones.frame(Chip::IntelAx2xx, record[46], record[47]);
        frame.time = self.clock.seconds(microseconds(record));
        frame.transmitter = Mac::at(record, 68);
        frame.rssi_dbm = rssi_dbm(record);
        frame.shape.carrier_khz = plausible_khz(u32_at(record, 176).into());
        log.push(frame, tones.parts(&record[HEADER..]));
        Ok(())
    }
}
