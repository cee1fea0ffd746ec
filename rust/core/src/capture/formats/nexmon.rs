//! The UDP payloads of Nexmon CSI. Each holds one antenna and one stream of a frame.

use crate::capture::bytes::{u16_at, u32_at};
use crate::capture::encoding::Encoding;
use crate::capture::error::Reason;
use crate::capture::frame::{Chip, Junk, Link, Mac, Storage};
use crate::capture::tones::{Order, channel_khz};

pub const PORT: u16 = 5500;
pub const MARK: [u8; 2] = [0x11, 0x11];

/// What builds from before late 2019 write in place of a chip id.
const FILLER_ID: u16 = 0xdead;
const UBILOCATE_TRAILER: usize = 128;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// The first extractor, of 2018, for the Nexus 5. It names no channel, and can leave out the last value.
    Header14,
    /// Until December 2021: a four-byte mark, and integer chips store the imaginary part first.
    Magic4,
    /// Since then: a two-byte mark, then the RSSI.
    Magic2,
    /// The RT-AC86U firmware of the UbiLocate project.
    Ubilocate,
    /// The "plus" builds of nexmonster.
    Header44,
}

impl Dialect {
    pub fn name(self) -> &'static str {
        match self {
            Self::Header14 => "header14",
            Self::Magic4 => "magic4",
            Self::Magic2 => "magic2",
            Self::Ubilocate => "ubilocate",
            Self::Header44 => "header44",
        }
    }

    fn storage(self, encoding: Encoding, tones: usize, junk: Junk) -> Storage {
        let imaginary_first = matches!(self, Self::Header14 | Self::Magic4) && encoding == Encoding::Int16;
        Storage {
            encoding,
            order: Order::full(tones as i16, true),
            tones: tones as u16,
            imaginary_first,
            junk,
        }
    }

    /// The dialect and the number of tones. The length comes first, as other fields can match by chance.
    fn of(payload: &[u8]) -> Option<(Self, usize)> {
        [64, 128, 256, 512].into_iter().find_map(|tones| {
            let dialect = match payload.len().checked_sub(4 * tones)? {
                10 | 14 if payload[2..4] == MARK => Self::Header14,
                18 if payload[2..4] == MARK => Self::Magic4,
                18 => Self::Magic2,
                44 => Self::Header44,
                rest if rest == 18 + UBILOCATE_TRAILER => Self::Ubilocate,
                _ => return None,
            };
            Some((dialect, tones))
        })
    }
}

/// What all packets of a frame share.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FrameKey {
    pub transmitter: Option<Mac>,
    pub sequence: u16,
    pub chip: Option<Chip>,
    pub carrier_khz: Option<u32>,
    pub storage: Storage,
}

pub struct Packet<'a> {
    pub dialect: Dialect,
    pub key: FrameKey,
    pub link: Link,
    pub rssi_dbm: Option<i16>,
    pub values: &'a [u8],
}

impl<'a> Packet<'a> {
    /// Reads a payload that starts with the mark. `chip` overrides the one that it names.
    pub fn parse(payload: &'a [u8], chip: Option<Chip>) -> Result<Self, Reason> {
        let (dialect, tones) =
            Dialect::of(payload).ok_or("Nexmon packets of a length that fits no firmware")?;
        // The header ends with the link, the chanspec and the chip id.
        let (transmitter, sequence, header) = match dialect {
            Dialect::Header14 => return Ok(Self::of_2018(payload, tones, chip)),
            Dialect::Magic4 | Dialect::Magic2 => (4, 10, 18),
            Dialect::Ubilocate => (4, 16, 18),
            Dialect::Header44 => (10, 24, 44),
        };
        let (values, trailer) = payload[header..].split_at(4 * tones);
        let chanspec = u16_at(payload, header - 4);
        if 16 << (chanspec >> 11 & 7) != tones {
            return Err("Nexmon packets whose length and bandwidth disagree");
        }
        let (chip, encoding) = match (chip, dialect) {
            (Some(chip), _) => (Some(chip), encoding_of(chip)),
            (None, Dialect::Ubilocate) => (Some(Chip::Bcm4366c0), Encoding::Float11),
            (None, _) => identify(u16_at(payload, header - 2), values),
        };
        let link = if dialect == Dialect::Ubilocate {
            Link { rx: payload[12] >> 2 & 3, tx: payload[12] & 3 }
        } else {
            let byte = payload[header - if encoding == Encoding::Float11 { 5 } else { 6 }];
            Link { rx: byte & 7, tx: byte >> 3 & 7 }
        };
        let rssi_dbm = match dialect {
            Dialect::Header14 | Dialect::Magic4 => None,
            Dialect::Magic2 => Some(payload[2].cast_signed().into()),
            Dialect::Ubilocate => Some(trailer[7 + usize::from(link.rx)].cast_signed().into()),
            Dialect::Header44 => Some(u16_at(payload, 26).cast_signed()),
        };
        let junk = if dialect == Dialect::Magic2 { Junk::StatusWords } else { Junk::None };
        let storage = dialect.storage(encoding, tones, junk);
        let (transmitter, sequence) = (Mac::at(payload, transmitter), u16_at(payload, sequence));
        let key = FrameKey {
            transmitter,
            sequence,
            chip,
            carrier_khz: channel_khz((chanspec & 0xff).into()),
            storage,
        };
        Ok(Self { dialect, key, link, rssi_dbm: rssi_dbm.filter(|dbm| (-127..0).contains(dbm)), values })
    }

    fn of_2018(payload: &'a [u8], tones: usize, chip: Option<Chip>) -> Self {
        let (values, encoding) = (&payload[14..], chip.map_or(Encoding::Int16, encoding_of));
        let junk = if values.len() < 4 * tones { Junk::LastWord } else { Junk::None };
        let storage = Dialect::Header14.storage(encoding, tones, junk);
        let key =
            FrameKey { transmitter: Mac::at(payload, 4), sequence: 0, chip, carrier_khz: None, storage };
        Self { dialect: Dialect::Header14, key, link: Link { rx: 0, tx: 0 }, rssi_dbm: None, values }
    }
}

fn encoding_of(chip: Chip) -> Encoding {
    match chip {
        Chip::Bcm4358 => Encoding::Float8,
        Chip::Bcm4366c0 => Encoding::Float11,
        _ => Encoding::Int16,
    }
}

/// The chip that `id` names. Without one, the encoding shows in the bits that the values leave unused.
fn identify(id: u16, values: &[u8]) -> (Option<Chip>, Encoding) {
    let chip = match id {
        0x0001 => Chip::Bcm4339,
        0x0065 | 0xa6dc => Chip::Bcm43455c0,
        0x0003 => Chip::Bcm4358,
        0x006a => Chip::Bcm4366c0,
        _ => {
            // These positions hold data tones at every width, and never status words.
            let bits = (6..27).chain(38..59).fold(0, |bits, position| bits | u32_at(values, 4 * position));
            let chip = match bits.leading_zeros() {
                0..2 => return (None, Encoding::Int16),
                2..9 => Chip::Bcm4366c0,
                _ => Chip::Bcm4358,
            };
            return ((id == FILLER_ID).then_some(chip), encoding_of(chip));
        }
    };
    (Some(chip), encoding_of(chip))
}
