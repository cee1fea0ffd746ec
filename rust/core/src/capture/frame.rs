//! The frame model that all formats share.

use std::fmt;

use super::encoding::Encoding;
use super::tones::{Order, Plan};

/// One received Wi-Fi frame. Its values stay packed in a [`Log`](super::Log) until they are asked for.
#[derive(Clone, Copy, Debug)]
pub struct Frame {
    /// Seconds on the source's clock, with wraps undone.
    pub time: f64,
    pub transmitter: Option<Mac>,
    /// NaN where the format records none.
    pub rssi_dbm: f32,
    pub shape: Shape,
    pub storage: Storage,
    /// The legacy field that an ESP32 stores before the HT fields which `shape` describes.
    pub legacy_field: Option<LegacyField>,
    /// Whether release 0.1.0 read this ESP32 frame wrongly. Only its row shows that, not its tones.
    pub was_misread: bool,
    /// Whether every value is zero.
    pub blank: bool,
    /// Where the values start in the log.
    pub offset: usize,
    /// Where its first record starts in the input.
    pub position: u64,
    /// The rows of a table before it that gave no frame.
    pub missed: u32,
}

/// What frames must share to form one time series.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub chip: Option<Chip>,
    pub links: Links,
    pub plan: Plan,
    /// Added to the plan's tone numbers where the frame is not centred on the carrier.
    pub shift: i16,
    pub carrier_khz: Option<u32>,
    /// The part of the band that holds signal, for a receiver that stores all of it whatever the frame.
    pub occupied: Option<Blocks>,
    pub has_phase: bool,
    /// Which of the boards in a pcap file, or of the receivers or senders that a table numbers, counted as they appear.
    pub receiver: u8,
}

/// A run of 20 MHz blocks, counted from the bottom of the band.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Blocks {
    pub first: u8,
    pub count: u8,
}

/// How a frame's values are packed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Storage {
    pub encoding: Encoding,
    pub order: Order,
    /// Tones stored for each link.
    pub tones: u16,
    pub imaginary_first: bool,
    pub junk: Junk,
}

/// Used tones whose stored values are not the channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Junk {
    None,
    Pilots,
    /// Nexmon firmware writes three words of PHY status over the CSI.
    StatusWords,
    /// The first four bytes of an ESP32's list.
    FirstWord,
    /// Nexmon's first firmware leaves out the last value.
    LastWord,
    /// The reader of tables writes zeros over junk.
    Zeros,
}

/// The LLTF of an ESP32's HT frame.
#[derive(Clone, Copy, Debug)]
pub struct LegacyField {
    /// esp-radar prints only the used tones.
    pub has_nulls: bool,
    pub upper_first: bool,
    pub junk: Junk,
    /// The primary channel's centre, in MHz from the frame's carrier.
    pub offset_mhz: i8,
}

impl Shape {
    pub fn new(chip: Option<Chip>, links: Links, plan: Plan, carrier_khz: Option<u32>) -> Self {
        Self { chip, links, plan, shift: 0, carrier_khz, occupied: None, has_phase: true, receiver: 0 }
    }

    /// The width of the frames themselves, which may be less than the receiver's.
    pub fn occupied_mhz(&self) -> u32 {
        self.occupied.map_or(self.plan.width_mhz(), |blocks| 20 * u32::from(blocks.count))
    }
}

impl Frame {
    /// A frame with no time, transmitter or RSSI yet.
    pub fn new(shape: Shape, storage: Storage) -> Self {
        Self {
            time: 0.0,
            transmitter: None,
            rssi_dbm: f32::NAN,
            shape,
            storage,
            legacy_field: None,
            was_misread: false,
            blank: false,
            offset: 0,
            position: 0,
            missed: 0,
        }
    }

    pub(super) fn is_from_table(&self) -> bool {
        self.storage.junk == Junk::Zeros
    }

    /// Of the other formats only Nexmon can lack a chip, and it says which blocks are occupied.
    pub fn is_from_esp32(&self) -> bool {
        self.shape.chip.is_none() && self.shape.occupied.is_none() && !self.is_from_table()
    }

    /// Every stored tone, ascending.
    pub fn stored_tones(&self) -> Vec<i16> {
        Order { upper_first: false, ..self.storage.order }.tones(self.shape.plan)
    }

    /// The used tones without the junk, ascending.
    pub fn valid_tones(&self) -> Vec<i16> {
        let junk = self.junk_tones();
        self.shape.plan.used().into_iter().filter(|tone| !junk.contains(tone)).collect()
    }

    pub(super) fn junk_tones(&self) -> Vec<i16> {
        match self.storage.junk {
            Junk::None | Junk::Zeros => Vec::new(),
            Junk::LastWord => vec![-1],
            Junk::Pilots => self.shape.plan.pilots(),
            Junk::StatusWords if self.shape.plan == Plan::Ht20 => vec![28, 29, 30],
            Junk::StatusWords => vec![0, 1, 2],
            Junk::FirstWord => self.storage.order.tones(self.shape.plan)[..2].to_vec(),
        }
    }

    /// The legacy field as a frame of its own.
    pub fn legacy(&self) -> Option<Self> {
        let field @ LegacyField { has_nulls, upper_first, junk, offset_mhz } = self.legacy_field?;
        let order = if has_nulls { Order::full(64, upper_first) } else { Order { range: None, upper_first } };
        let carrier_khz =
            self.shape.carrier_khz.map(|khz| khz.saturating_add_signed(1000 * i32::from(offset_mhz)));
        Some(Self {
            shape: Shape { links: Links::grid(1, 1), plan: Plan::Legacy, carrier_khz, ..self.shape },
            storage: Storage { order, tones: order.count(Plan::Legacy) as u16, junk, ..self.storage },
            legacy_field: None,
            offset: self.offset - field.bytes(),
            ..*self
        })
    }
}

impl LegacyField {
    pub fn bytes(self) -> usize {
        4 * if self.has_nulls { 64 } else { 52 }
    }
}

/// A receive antenna and a transmit stream, each below 8.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Link {
    pub rx: u8,
    pub tx: u8,
}

/// A set of links, in order of antenna and then stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Links(u64);

impl Links {
    /// The first `tx` streams on each of the first `rx` antennas.
    pub fn grid(rx: u8, tx: u8) -> Self {
        Self::of_antennas(0..rx, tx)
    }

    /// `count` links, up to 64, as the antennas and streams of a likely radio.
    pub fn of_count(count: u8) -> Self {
        let streams = if (9..=16).contains(&count) { count.div_ceil(4) } else { count.div_ceil(8) };
        Self(
            (0..count)
                .fold(0, |bits, link| bits | Self::bit(Link { rx: link / streams, tx: link % streams })),
        )
    }

    pub fn of_antennas(antennas: impl Iterator<Item = u8>, streams: u8) -> Self {
        Self(antennas.fold(0, |bits, rx| bits | ((1 << streams) - 1) << (8 * rx)))
    }

    fn bit(link: Link) -> u64 {
        1 << (8 * link.rx + link.tx)
    }

    pub fn insert(&mut self, link: Link) {
        self.0 |= Self::bit(link);
    }

    pub fn contains(self, link: Link) -> bool {
        self.0 & Self::bit(link) != 0
    }

    pub fn count(self) -> usize {
        self.0.count_ones() as usize
    }

    /// How many links come before `link`.
    pub fn rank(self, link: Link) -> usize {
        Self(self.0 & (Self::bit(link) - 1)).count()
    }

    pub fn iter(self) -> impl Iterator<Item = Link> {
        let mut left = self.0;
        std::iter::from_fn(move || {
            let index = (left != 0).then_some(left.trailing_zeros() as u8)?;
            left &= left - 1;
            Some(Link { rx: index / 8, tx: index % 8 })
        })
    }

    /// The numbers of different antennas and of different streams.
    pub fn extent(self) -> (usize, usize) {
        let rows = self.0.to_le_bytes();
        let streams = rows.iter().fold(0, |all, row| all | row);
        (rows.iter().filter(|&&row| row != 0).count(), streams.count_ones() as usize)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mac(pub [u8; 6]);

impl Mac {
    pub fn at(bytes: &[u8], offset: usize) -> Option<Self> {
        bytes.get(offset..)?.first_chunk().copied().map(Self)
    }

    /// The sender of an 802.11 frame. Acknowledgements and clear-to-send frames name none.
    pub fn sender_of(mpdu: &[u8]) -> Option<Self> {
        let control = *mpdu.first()?;
        let names_sender = control & 3 == 0 && !matches!(control, 0xc4 | 0xd4);
        // The lowest bit marks a group or signals a bandwidth; it is no part of a sender's address.
        Self::at(mpdu, 10)
            .filter(|_| names_sender)
            .map(|Self([a, b, c, d, e, f])| Self([a & !1, b, c, d, e, f]))
    }

    /// Reads six pairs of hexadecimal digits with a colon or a hyphen between them.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let text: &[u8; 17] = text.try_into().ok()?;
        let digit = |at: usize| char::from(text[at]).to_digit(16).map(|value| value as u8);
        let mut bytes = [0; 6];
        for (index, byte) in bytes.iter_mut().enumerate() {
            *byte = digit(3 * index)? << 4 | digit(3 * index + 1)?;
        }
        text.iter().skip(2).step_by(3).all(|mark| matches!(mark, b':' | b'-')).then_some(Self(bytes))
    }
}

impl fmt::Display for Mac {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [a, b, c, d, e, f] = self.0;
        write!(out, "{a:02x}:{b:02x}:{c:02x}:{d:02x}:{e:02x}:{f:02x}")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Chip {
    Bcm4339,
    Bcm43455c0,
    Bcm4358,
    Bcm4366c0,
    Iwl5300,
    Ar9300,
    Qca9300,
    Ax200,
    Ax210,
    /// An AX200 or an AX210: FeitCSI does not say which.
    IntelAx2xx,
}

impl Chip {
    pub const NEXMON: [Self; 4] = [Self::Bcm4339, Self::Bcm43455c0, Self::Bcm4358, Self::Bcm4366c0];

    pub fn name(self) -> &'static str {
        match self {
            Self::Bcm4339 => "bcm4339",
            Self::Bcm43455c0 => "bcm43455c0",
            Self::Bcm4358 => "bcm4358",
            Self::Bcm4366c0 => "bcm4366c0",
            Self::Iwl5300 => "iwl5300",
            Self::Ar9300 => "ar9300",
            Self::Qca9300 => "qca9300",
            Self::Ax200 => "ax200",
            Self::Ax210 => "ax210",
            Self::IntelAx2xx => "intel_ax2xx",
        }
    }
}
