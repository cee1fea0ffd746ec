//! PicoScenes. A frame is a length, a mark, named segments and the 802.11 frame; the CSI is the card's own.

use crate::capture::bytes::{u16_at, u32_at, u64_at};
use crate::capture::error::Reason;
use crate::capture::frame::{Chip, Frame, Mac};
use crate::capture::log::{DAMAGED, Log};
use crate::capture::records::{Records, Start};
use crate::capture::tones::plausible_khz;
use crate::capture::wrapping_clock::WrappingClock;

use super::{COUNTS_DISAGREE, NO_CSI, UNKNOWN_TONES, atheros, feitcsi, intel5300};

pub const MARK: u32 = 0x2015_0315;
/// Where the segments start in a frame of version 1. Later ones count their 802.11 frames there.
const SEGMENTS: usize = 11;
pub const LONGEST_FRAME: usize = 4 << 20;

#[derive(Default)]
pub struct PicoScenes {
    clock: WrappingClock,
    /// The card's clock minus the host's, in microseconds, at the latest frame that had both.
    card_ahead: u32,
}

fn segments_start(frame: &[u8]) -> usize {
    SEGMENTS + if u16_at(frame, 8) >= 2 { 2 } else { 0 }
}

struct Segment<'a> {
    name: &'a [u8],
    version: u16,
    body: &'a [u8],
}

impl<'a> Segment<'a> {
    /// The segment that `bytes` start with, and what follows it.
    fn split(bytes: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let (length, rest) = bytes.split_first_chunk()?;
        let (segment, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        let (&name_length, segment) = segment.split_first()?;
        let (name, segment) = segment.split_at_checked(name_length.into())?;
        let (version, body) = segment.split_first_chunk()?;
        let name = name.strip_suffix(b"\0").unwrap_or(name);
        Some((Self { name, version: u16::from_le_bytes(*version), body }, rest))
    }
}

/// The segment named `CSI`.
struct Csi<'a> {
    device: u16,
    high_efficiency: bool,
    width_mhz: u16,
    carrier_hz: u64,
    tones: u16,
    streams: u8,
    rx: u8,
    selection: u8,
    shift: i16,
    values: &'a [u8],
}

impl<'a> Csi<'a> {
    fn parse(&Segment { version, body, .. }: &Segment<'a>) -> Result<Self, Reason> {
        // Each version adds fields: a tone offset, a count of estimates, a firmware byte, a second carrier.
        let (radio, counts, selection, values) = match version {
            1 => (2, 25, 30, 35),
            2 => (2, 25, 30, 37),
            3 => (2, 25, 32, 39),
            4 => (3, 26, 33, 40),
            5..=7 => (3, 35, 42, 49),
            _ => return Err("with a CSI segment newer than version 7"),
        };
        let stored = body
            .get(values..)
            .and_then(|rest| rest.get(..u32_at(body, values - 4) as usize))
            .ok_or(DAMAGED)?;
        let estimates = if version >= 3 { u16_at(body, selection - 2).max(1) } else { 1 };
        Ok(Self {
            device: u16_at(body, 0),
            high_efficiency: matches!(body[radio], 3 | 4),
            width_mhz: u16_at(body, radio + 1),
            carrier_hz: u64_at(body, radio + 3),
            tones: u16_at(body, counts),
            streams: body[counts + 2].saturating_add(body[counts + 4]),
            rx: body[counts + 3],
            selection: body[selection],
            shift: if version >= 2 { u16_at(body, selection + 1).cast_signed() } else { 0 },
            values: &stored[..stored.len() / usize::from(estimates)],
        })
    }

    /// The frame, and for an AX card how its tones are stored.
    fn frame(&self) -> Result<(Frame, Option<feitcsi::Tones>), Reason> {
        let Self { rx, streams, .. } = *self;
        let length = self.values.len();
        match self.device {
            0x5300 => {
                let tx = (1..=3)
                    .find(|&tx| intel5300::packed_length(rx, tx) == Some(length))
                    .ok_or(COUNTS_DISAGREE)?;
                Ok((intel5300::frame(rx, tx, self.selection, self.width_mhz == 40)?, None))
            }
            0x9300 => {
                let frame = (1..=4).find_map(|tx| atheros::frame(Chip::Qca9300, rx, tx, self.tones, length));
                Ok((frame.ok_or(COUNTS_DISAGREE)?, None))
            }
            0x2000 | 0x2100 => {
                if !matches!((rx, streams), (1..=4, 1..=4))
                    || !length.is_multiple_of(4 * usize::from(rx * streams))
                {
                    return Err(COUNTS_DISAGREE);
                }
                let stored = length / (4 * usize::from(rx * streams));
                let tones = feitcsi::Tones::new(stored, self.high_efficiency).ok_or(UNKNOWN_TONES)?;
                let chip = if self.device == 0x2000 { Chip::Ax200 } else { Chip::Ax210 };
                Ok((tones.frame(chip, rx, streams), Some(tones)))
            }
            _ => Err("from a device other than an Intel 5300, AX200, AX210 or QCA9300"),
        }
    }
}

/// The RSSI in `RxSBasic`, which ends with the noise floor, the total and three chains.
fn basic_rssi_dbm(basic: &Segment<'_>) -> f32 {
    match (basic.version, basic.body) {
        (1..=4, &[.., noise, rssi, _, _, _]) => match (noise.cast_signed(), rssi.cast_signed()) {
            (_, dbm @ -127..=-1) => dbm.into(),
            (noise @ -126..=-1, above_noise @ 1..) => f32::from(noise) + f32::from(above_noise),
            _ => f32::NAN,
        },
        _ => f32::NAN,
    }
}

impl PicoScenes {
    /// The card's clock in `RxSBasic`. Where that is zero, the host's stands in, which version 4 added.
    fn basic_microseconds(&mut self, basic: &Segment<'_>) -> u32 {
        let card = u32_at(basic.body, 2);
        if basic.version < 4 || basic.body.len() < 18 {
            return card;
        }
        let host = (u64_at(basic.body, 10) / 1000) as u32;
        if card != 0 {
            self.card_ahead = card.wrapping_sub(host);
        }
        host.wrapping_add(self.card_ahead)
    }
}

impl Records for PicoScenes {
    fn start(&self, bytes: &[u8]) -> Start {
        if bytes.len() < SEGMENTS + 8 {
            return Start::Unknown;
        }
        let (length, first) = ((u32_at(bytes, 0) as usize).saturating_add(4), segments_start(bytes));
        // The 802.11 frames that PicoScenes sends carry the mark too, but no segment name after it.
        let is_named = bytes[first + 5].is_ascii_alphabetic() && (u32_at(bytes, first) as usize) < length;
        let is_frame = u32_at(bytes, 4) == MARK && (first..=LONGEST_FRAME).contains(&length) && is_named;
        if is_frame { Start::Record(length) } else { Start::Nothing }
    }

    fn read(&mut self, record: &[u8], log: &mut Log) -> Result<(), Reason> {
        let first = segments_start(record);
        let (mut basic, mut card_header, mut csi, mut rest) = (None, None, None, &record[first..]);
        for _ in 0..record[SEGMENTS - 1] {
            let segment;
            (segment, rest) = Segment::split(rest).ok_or(DAMAGED)?;
            match segment.name {
                b"RxSBasic" if segment.body.len() >= 10 => basic = Some(segment),
                b"MVMExtra" => card_header = segment.body.get(2..2 + feitcsi::HEADER),
                b"CSI" => csi = Some(Csi::parse(&segment)?),
                _ => {}
            }
        }
        let csi = csi.filter(|csi| !csi.values.is_empty()).ok_or(NO_CSI)?;
        let (mut frame, tones) = csi.frame()?;
        if csi.shift.unsigned_abs() > 2048 {
            return Err(DAMAGED);
        }
        // On AX cards the clock in `RxSBasic` is zero for HT frames. Recent builds blank the card's header instead.
        let is_filled =
            |header: &&[u8]| feitcsi::microseconds(header) != 0 || !feitcsi::rssi_dbm(header).is_nan();
        let (microseconds, rssi_dbm) = match (card_header.filter(is_filled), basic) {
            (Some(header), _) => (feitcsi::microseconds(header), feitcsi::rssi_dbm(header)),
            (None, Some(basic)) => (self.basic_microseconds(&basic), basic_rssi_dbm(&basic)),
            (None, None) => return Err("without a timestamp"),
        };
        frame.time = self.clock.seconds(microseconds);
        frame.rssi_dbm = rssi_dbm;
        frame.transmitter =
            Mac::sender_of(if first > SEGMENTS { rest.get(4..).unwrap_or_default() } else { rest });
        frame.shape.shift = csi.shift;
        frame.shape.carrier_khz = plausible_khz(csi.carrier_hz / 1000);
        match tones {
            Some(tones) => log.push(frame, tones.parts(csi.values)),
            None => log.push(frame, [csi.values]),
        }
        Ok(())
    }
}
