//! The Atheros CSI Tool.
//!
//! A record is a u16 length, a 25-byte header, the CSI and the 802.11 frame. Integers are in the byte order of
//! the machine that logged them, which some loggers announce with one leading byte. Some write the length in the
//! other order.

use crate::capture::bytes::{u16_at, u64_at};
use crate::capture::encoding::Encoding;
use crate::capture::error::Reason;
use crate::capture::frame::{Chip, Frame, Junk, Links, Mac, Shape, Storage};
use crate::capture::log::Log;
use crate::capture::records::{Records, Start};
use crate::capture::tones::{Order, Plan};
use crate::capture::wrapping_clock::WrappingClock;

use super::{COUNTS_DISAGREE, NO_CSI};

const VALUES: usize = 2 + 25;
const ABSENT: u8 = 128;
/// What the driver assumes, and what applies when a logger leaves the field at zero.
const NOMINAL_NOISE_DBM: i8 = -95;

#[derive(Default)]
pub struct Atheros {
    clock: WrappingClock,
}

/// A frame of `rx` antennas and `tx` streams, if its values take `length` bytes.
pub fn frame(chip: Chip, rx: u8, tx: u8, tones: u16, length: usize) -> Option<Frame> {
    let plan = match tones {
        56 => Plan::Ht20,
        114 => Plan::Ht40,
        _ => return None,
    };
    let needed = (20 * usize::from(rx) * usize::from(tx) * usize::from(tones)).div_ceil(8);
    // The hardware writes whole words.
    if !(matches!(rx, 1..=4) && matches!(tx, 1..=4) && (needed..needed + 4).contains(&length)) {
        return None;
    }
    let encoding = Encoding::Atheros { antennas: rx };
    let storage = Storage { encoding, order: Order::USED, tones, imaginary_first: true, junk: Junk::None };
    Some(Frame::new(Shape::new(Some(chip), Links::grid(rx, tx), plan, None), storage))
}

struct Header<'a> {
    bytes: &'a [u8],
    big_endian: bool,
    /// Whether the length before it is in the other byte order.
    is_mixed: bool,
}

impl<'a> Header<'a> {
    /// The header in the byte order in which its lengths add up.
    fn parse(bytes: &'a [u8]) -> Option<Self> {
        let orders = [(false, false), (true, false), (false, true), (true, true)];
        orders.into_iter().map(|(big_endian, is_mixed)| Self { bytes, big_endian, is_mixed }).find(|header| {
            (2300..=6100).contains(&header.channel_mhz())
                && header.length() == VALUES + header.csi_length() + header.number(25)
        })
    }

    fn number(&self, at: usize) -> usize {
        let stored = u16_at(self.bytes, at);
        usize::from(if self.big_endian { stored.swap_bytes() } else { stored })
    }

    fn length(&self) -> usize {
        let stated = self.number(0) as u16;
        2 + usize::from(if self.is_mixed { stated.swap_bytes() } else { stated })
    }

    fn csi_length(&self) -> usize {
        self.number(10)
    }

    fn channel_mhz(&self) -> usize {
        self.number(12)
    }

    fn microseconds(&self) -> u32 {
        let stored = u64_at(self.bytes, 2);
        (if self.big_endian { stored.swap_bytes() } else { stored }) as u32
    }

    fn frame(&self) -> Option<Frame> {
        frame(Chip::Ar9300, self.bytes[19], self.bytes[20], self.bytes[18].into(), self.csi_length())
    }

    fn is_certain(&self) -> bool {
        let [width, tones, rx, tx] = [17, 18, 19, 20].map(|at| self.bytes[at]);
        let empty = self.csi_length() == 0 && width <= 1 && matches!(tones, 0 | 56 | 114) && rx.max(tx) <= 4;
        empty || self.frame().is_some()
    }
}

impl Records for Atheros {
    fn start(&self, bytes: &[u8]) -> Start {
        if bytes.len() < VALUES {
            return Start::Unknown;
        }
        match Header::parse(bytes) {
            Some(header) if header.is_certain() => Start::Record(header.length()),
            Some(header) => Start::Plausible(header.length()),
            None if !matches!(bytes[0], 0x00 | 0xff) => Start::Nothing,
            None if bytes.len() == VALUES => Start::Unknown,
            // The byte-order flag.
            None if Header::parse(&bytes[1..]).is_some_and(|header| header.is_certain()) => {
                Start::Plausible(1)
            }
            None => Start::Nothing,
        }
    }

    fn read(&mut self, record: &[u8], log: &mut Log) -> Result<(), Reason> {
        if let [flag] = record {
            let dialect =
                if *flag == 0 { "little-endian, flag byte 0x00" } else { "big-endian, flag byte 0xff" };
            log.dialect.get_or_insert(dialect);
            log.header = vec![*flag];
            return Ok(());
        }
        let header = Header::parse(record).ok_or(COUNTS_DISAGREE)?;
        let dialect = match (header.big_endian, header.is_mixed) {
            (false, false) => "little-endian, no flag byte",
            (true, false) => "big-endian, no flag byte",
            (false, true) => "little-endian, big-endian lengths",
            (true, true) => "big-endian, little-endian lengths",
        };
        log.dialect.get_or_insert(dialect);
        if header.csi_length() == 0 {
            return Err(NO_CSI);
        }
        let mut frame = header.frame().ok_or(COUNTS_DISAGREE)?;
        let (values, mpdu) = record[VALUES..].split_at(header.csi_length());
        frame.time = self.clock.seconds(header.microseconds());
        frame.transmitter = Mac::sender_of(mpdu);
        frame.shape.carrier_khz = Some(1000 * header.channel_mhz() as u32);
        if record[21] != ABSENT {
            let noise = Some(record[15].cast_signed()).filter(|&dbm| dbm < 0).unwrap_or(NOMINAL_NOISE_DBM);
            frame.rssi_dbm = f32::from(noise) + f32::from(record[21].cast_signed());
        }
        log.push(frame, [values]);
        Ok(())
    }
}
