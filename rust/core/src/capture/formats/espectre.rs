//! ESPectre 3. Its HTTP body is a prefix and a record for each frame, and a record is a header and 64 tones.

use crate::capture::bytes::{u16_at, u32_at};
use crate::capture::encoding::Encoding;
use crate::capture::error::Reason;
use crate::capture::frame::{Frame, Junk, Links, Shape, Storage};
use crate::capture::log::{DAMAGED, Log};
use crate::capture::records::{Records, Start};
use crate::capture::tones::{Order, Plan, channel_khz};
use crate::capture::wrapping_clock::WrappingClock;

use super::UNKNOWN_TONES;

pub const MARK: [u8; 2] = [0x53, 0x43];
const PREFIX_MARK: &[u8] = b"ESPR";
const PREFIX: usize = 60;
const HEADER: usize = 64;
const LONGEST_VALUES: usize = 512;
const TONES: usize = 64;

#[derive(Default)]
pub struct Espectre {
    clock: WrappingClock,
}

/// Whether `bytes` are one whole record of version 7 or 8.
pub fn is_record(bytes: &[u8]) -> bool {
    bytes.len() >= HEADER
        && bytes.starts_with(&MARK)
        && matches!((bytes[2], usize::from(bytes[3])), (7 | 8, HEADER))
        && bytes.len() == HEADER + usize::from(u16_at(bytes, 12))
}

impl Espectre {
    pub fn read_record(&mut self, record: &[u8], log: &mut Log) -> Result<(), Reason> {
        const HAS_RADIO_CLOCK: u8 = 2;
        const LLTF: u8 = 1;
        let values: &[u8; 2 * TONES] = record[HEADER..].try_into().map_err(|_| UNKNOWN_TONES)?;
        let plan = if record[62] == LLTF { Plan::Legacy } else { Plan::Ht20 };
        let storage = Storage {
            encoding: Encoding::Int16,
            order: Order::full(TONES as i16, false),
            tones: TONES as u16,
            imaginary_first: true,
            junk: Junk::None,
        };
        let shape = Shape::new(None, Links::grid(1, 1), plan, channel_khz(record[42].into()));
        let mut frame = Frame::new(shape, storage);
        // The board's own clock is read a little after the frame came.
        frame.time =
            self.clock.seconds(u32_at(record, if record[5] & HAS_RADIO_CLOCK != 0 { 30 } else { 22 }));
        frame.rssi_dbm = record[43].cast_signed().into();
        log.dialect.get_or_insert("espectre");
        log.push(frame, [values.map(|byte| i16::from(byte.cast_signed()).to_le_bytes()).as_flattened()]);
        Ok(())
    }
}

impl Records for Espectre {
    fn start(&self, bytes: &[u8]) -> Start {
        if !PREFIX_MARK.starts_with(&bytes[..bytes.len().min(PREFIX_MARK.len())]) {
            return Start::Nothing;
        }
        if bytes.len() < PREFIX {
            return Start::Unknown;
        }
        let record = usize::from(u16_at(bytes, 32));
        let fits =
            usize::from(u16_at(bytes, 6)) == PREFIX && (HEADER..=HEADER + LONGEST_VALUES).contains(&record);
        if fits { Start::Record(PREFIX + record) } else { Start::Nothing }
    }

    fn read(&mut self, frame: &[u8], log: &mut Log) -> Result<(), Reason> {
        log.container.get_or_insert("espr");
        match &frame[PREFIX..] {
            record if is_record(record) => self.read_record(record, log),
            [_, _, 7 | 8, ..] => Err(DAMAGED),
            _ => Err("ESPectre records of a version other than 7 or 8"),
        }
    }
}
