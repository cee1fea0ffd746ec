//! The Linux 802.11n CSI Tool for the Intel 5300.
//!
//! A record is a big-endian u16 length, a code byte and a body. Only code 0xBB holds CSI. Some loggers write
//! the length little-endian. A CSI record shows which, since its antenna counts give its length too.

use crate::capture::bytes::{u16_at, u32_at};
use crate::capture::encoding::Encoding;
use crate::capture::error::Reason;
use crate::capture::frame::{Chip, Frame, Junk, Links, Mac, Shape, Storage};
use crate::capture::log::Log;
use crate::capture::records::{Records, Start};
use crate::capture::tones::{Order, Plan};
use crate::capture::wrapping_clock::WrappingClock;

use super::{COUNTS_DISAGREE, total_dbm};

const CSI_CODE: u8 = 0xbb;
/// The 802.11 frame that monitor mode logs before each CSI record.
const PACKET_CODE: u8 = 0xc1;
const BODY: usize = 3;
const VALUES: usize = BODY + 20;
const LONGEST_RECORD: usize = 4096;

#[derive(Default)]
pub struct Intel5300 {
    clock: WrappingClock,
    /// CSI records name no transmitter. The latest 802.11 frame does, if those are logged.
    transmitter: Option<Mac>,
    /// Where that frame starts in the input, until its CSI has come.
    packet_position: Option<u64>,
    frames: u64,
    /// Whether the latest CSI record had a little-endian length.
    is_little_endian: bool,
}

/// The bytes that the values of `rx` antennas and `tx` streams take, if the card can report that many.
pub fn packed_length(rx: u8, tx: u8) -> Option<usize> {
    (matches!(rx, 1..=3) && matches!(tx, 1..=3)).then(|| 60 * usize::from(rx * tx) + 12)
}

/// A frame whose stored row `i` came from the antenna in bits `2i` and `2i + 1` of `selection`.
#[inline]
pub fn frame(rx: u8, tx: u8, selection: u8, wide: bool) -> Result<Frame, Reason> {
    // Tools that write this format for other cards leave the field at zero.
    let selection = if selection == 0 { 0b10_01_00 } else { selection };
    let antenna = |row: u8| selection >> (2 * row) & 3;
    let links = Links::of_antennas((0..rx).map(antenna).filter(|&antenna| antenna < 3), tx);
    if links.count() != usize::from(rx * tx) {
        return Err("with an impossible antenna order");
    }
    let rows = (0..rx).fold(0, |rows, row| rows | row << (2 * antenna(row)));
    let plan = if wide { Plan::Grouped40 } else { Plan::Grouped20 };
    let encoding = Encoding::Intel5300 { rows, streams: tx };
    let storage =
        Storage { encoding, order: Order::USED, tones: 30, imaginary_first: false, junk: Junk::None };
    Ok(Frame::new(Shape::new(Some(Chip::Iwl5300), links, plan, None), storage))
}

/// The length of the record that starts with `bytes`, with the two bytes that state it.
#[inline]
fn stated_length(bytes: &[u8], is_little_endian: bool) -> usize {
    let stated = u16_at(bytes, 0);
    2 + usize::from(if is_little_endian { stated } else { stated.swap_bytes() })
}

#[inline]
fn is_consistent(header: &[u8], length: usize) -> bool {
    let stated = usize::from(u16_at(header, BODY + 16));
    packed_length(header[BODY + 8], header[BODY + 9]) == Some(stated) && length == VALUES + stated
}

impl Records for Intel5300 {
    #[inline]
    fn start(&self, bytes: &[u8]) -> Start {
        let [_, _, code, ..] = *bytes else { return Start::Unknown };
        let length = stated_length(bytes, self.is_little_endian);
        let swapped = stated_length(bytes, !self.is_little_endian);
        let fits = |length: usize| (BODY..=LONGEST_RECORD).contains(&length);
        match code {
            _ if !fits(length) && !fits(swapped) => Start::Nothing,
            CSI_CODE if bytes.len() < VALUES => Start::Unknown,
            CSI_CODE if is_consistent(bytes, length) => Start::Record(length),
            CSI_CODE if is_consistent(bytes, swapped) => Start::Record(swapped),
            // A log in monitor mode starts with such a record, before any CSI has shown the byte order.
            PACKET_CODE if !fits(length) && self.frames == 0 => Start::Plausible(swapped),
            _ if !fits(length) => Start::Nothing,
            _ => Start::Plausible(length),
        }
    }

    #[inline]
    fn read(&mut self, record: &[u8], log: &mut Log) -> Result<(), Reason> {
        match record[2] {
            CSI_CODE if record.len() >= VALUES && is_consistent(record, record.len()) => {}
            CSI_CODE => return Err(COUNTS_DISAGREE),
            PACKET_CODE => {
                self.transmitter = Mac::sender_of(&record[BODY..]).or(self.transmitter);
                // A log that was cut can start with CSI whose 802.11 frame is gone.
                if let (1, [first]) = (self.frames, &mut log.frames[..]) {
                    first.transmitter = first.transmitter.or(self.transmitter);
                }
                self.packet_position = Some(log.position);
                return Err("802.11 frames logged beside the CSI");
            }
            _ => return Err("records of unknown kinds"),
        }
        self.is_little_endian = stated_length(record, true) == record.len();
        if self.is_little_endian {
            log.dialect.get_or_insert("little-endian lengths");
        }
        let body = &record[BODY..];
        let mut frame = frame(body[8], body[9], body[15], u16_at(body, 18) & 0x800 != 0)?;
        frame.time = self.clock.seconds(u32_at(body, 0));
        let live = body[10..13].iter().filter(|&&rssi| rssi != 0).map(|&rssi| i16::from(rssi));
        frame.rssi_dbm = total_dbm(live) - 44.0 - f32::from(body[14]);
        frame.transmitter = self.transmitter;
        log.position = self.packet_position.take().unwrap_or(log.position);
        self.frames += 1;
        log.push(frame, [&record[VALUES..]]);
        Ok(())
    }
}
