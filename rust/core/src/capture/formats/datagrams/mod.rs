//! The UDP datagrams that boards send, from a socket or from a pcap file. Their first bytes tell the format.

mod beat;
mod clockless;
mod pieces;

use std::net::IpAddr;

use crate::capture::error::Reason;
use crate::capture::log::{DAMAGED, Log};
use crate::capture::records::{Records, Start};

use super::Format;
use super::espectre::{self, Espectre};
use super::feitcsi::FeitCsi;
use super::nexmon::{self, Packet};
use super::nexmon_frames::Assembler;
use super::picoscenes::{self, PicoScenes};
use super::text::{self, Esp32};
use clockless::{Clockless, Header};
use pieces::Pieces;

pub const FOREIGN: Reason = "packets that hold no CSI";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Nexmon,
    RuView,
    /// RuView's vital signs, features and clock messages, which share the port with its CSI.
    RuViewOther,
    /// A record of any release of ESPectre.
    Espectre,
    Rows,
    PicoScenesPiece,
    PicoScenes,
    FeitCsi,
}

impl Kind {
    /// Judges by the first 64 bytes, so `payload` may be cut short.
    #[inline]
    pub fn of(payload: &[u8]) -> Option<Self> {
        // Nexmon's files are large and its packets small, so it is told without a call.
        if payload.first_chunk() == Some(&nexmon::MARK) {
            Some(Self::Nexmon)
        } else {
            Self::of_others(payload)
        }
    }

    fn of_others(payload: &[u8]) -> Option<Self> {
        let is_at = |at: usize, mark: &[u8]| payload.get(at..).is_some_and(|rest| rest.starts_with(mark));
        Some(match payload {
            _ if is_at(0, &clockless::RUVIEW_MARK) => Self::RuView,
            _ if is_at(0, &picoscenes::MARK.to_le_bytes()) => Self::PicoScenesPiece,
            _ if is_at(4, &picoscenes::MARK.to_le_bytes()) => Self::PicoScenes,
            [_, _, 0x11, 0xc5, ..] => Self::RuViewOther,
            _ if is_at(0, &espectre::MARK) => Self::Espectre,
            _ if text::has_mark(&payload[..payload.len().min(64)]) => Self::Rows,
            _ if matches!(FeitCsi::default().start(payload), Start::Record(_)) => Self::FeitCsi,
            _ => return None,
        })
    }

    /// The number by which boards behind one address differ, if the whole of `payload` fits this kind.
    fn node(self, payload: &[u8]) -> Result<Option<u8>, Reason> {
        let fits = match self {
            Self::RuView => return Header::of_ruview(payload).map(|header| header.node).ok_or(DAMAGED),
            Self::Nexmon => return Packet::parse(payload, None).map(|_| None),
            Self::RuViewOther => false,
            Self::Espectre => espectre::is_record(payload) || Header::of_micro_espectre(payload).is_some(),
            Self::Rows => true,
            Self::PicoScenesPiece => pieces::is_piece(payload),
            Self::PicoScenes => is_whole(&PicoScenes::default(), payload),
            Self::FeitCsi => is_whole(&FeitCsi::default(), payload),
        };
        if fits { Ok(None) } else { Err(DAMAGED) }
    }

    fn format(self) -> Format {
        match self {
            Self::Nexmon => Format::Nexmon,
            Self::RuView | Self::RuViewOther | Self::Espectre | Self::Rows => Format::Esp32,
            Self::PicoScenesPiece | Self::PicoScenes => Format::PicoScenes,
            Self::FeitCsi => Format::FeitCsi,
        }
    }
}

fn is_whole(records: &impl Records, payload: &[u8]) -> bool {
    records.start(payload) == Start::Record(payload.len())
}

/// What tells one board's datagrams from another's. The port does not, since some firmware opens a new socket
/// for each datagram.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sender {
    pub address: IpAddr,
    /// The number that the user gave a RuView board.
    pub node: Option<u8>,
}

impl Sender {
    /// `None` if `payload` holds no CSI.
    pub fn of(address: IpAddr, payload: &[u8]) -> Option<Self> {
        Some(Self { address, node: Kind::of(payload)?.node(payload).ok()? })
    }
}

/// Reads the datagrams of one board. Each format has a clock and unfinished frames of its own.
pub struct Board {
    nexmon: Assembler,
    clockless: Clockless,
    espectre: Espectre,
    rows: Esp32,
    pieces: Pieces,
    picoscenes: PicoScenes,
    feitcsi: FeitCsi,
}

impl Board {
    pub fn new(nexmon: Assembler) -> Self {
        Self {
            nexmon,
            clockless: Clockless::default(),
            espectre: Espectre::default(),
            rows: Esp32::default(),
            pieces: Pieces::default(),
            picoscenes: PicoScenes::default(),
            feitcsi: FeitCsi::default(),
        }
    }

    /// Takes a datagram that arrived at `time`.
    #[inline]
    pub fn add(&mut self, payload: &[u8], time: f64, log: &mut Log) -> Result<(), Reason> {
        let kind = Kind::of(payload).ok_or(FOREIGN)?;
        match kind {
            Kind::Nexmon => self.nexmon.add(payload, time, log)?,
            Kind::RuView => {
                self.clockless.add(Header::of_ruview(payload).ok_or(DAMAGED)?, payload, time, log)
            }
            Kind::RuViewOther => return Ok(()),
            Kind::Espectre if espectre::is_record(payload) => self.espectre.read_record(payload, log)?,
            Kind::Espectre => {
                self.clockless.add(Header::of_micro_espectre(payload).ok_or(DAMAGED)?, payload, time, log);
            }
            Kind::Rows => self.rows.read_lines(payload, log),
            Kind::PicoScenesPiece => {
                if let Some(frame) = self.pieces.add(payload, log)? {
                    read_whole(&mut self.picoscenes, &frame, log)?;
                }
            }
            Kind::PicoScenes => read_whole(&mut self.picoscenes, payload, log)?,
            Kind::FeitCsi => read_whole(&mut self.feitcsi, payload, log)?,
        }
        log.inner_format.get_or_insert(kind.format());
        Ok(())
    }

    /// Hands over the frames that were waiting for later datagrams.
    pub fn flush(&mut self, log: &mut Log) {
        self.nexmon.flush(log);
        self.clockless.flush(log);
    }
}

fn read_whole(records: &mut impl Records, payload: &[u8], log: &mut Log) -> Result<(), Reason> {
    if is_whole(records, payload) { records.read(payload, log) } else { Err(DAMAGED) }
}

/// The boards in a pcap file. Each is a receiver, counted as they appear.
pub struct Boards {
    /// A new board starts with a copy of this.
    nexmon: Assembler,
    most: usize,
    boards: Vec<(Sender, Board)>,
}

impl Boards {
    pub fn of_file(nexmon: Assembler) -> Self {
        Self { nexmon, most: usize::from(u8::MAX), boards: Vec::new() }
    }

    /// Reads only the first board, since a stream has one clock.
    pub fn of_stream(nexmon: Assembler) -> Self {
        Self { most: 1, ..Self::of_file(nexmon) }
    }

    #[inline]
    pub fn add(&mut self, address: IpAddr, payload: &[u8], time: f64, log: &mut Log) -> Result<(), Reason> {
        let kind = Kind::of(payload).ok_or(FOREIGN)?;
        let node = match kind {
            Kind::RuViewOther => return Ok(()),
            Kind::RuView => kind.node(payload)?,
            _ => None,
        };
        let sender = Sender { address, node };
        let place = self.boards.iter().position(|(known, _)| *known == sender).unwrap_or(self.boards.len());
        if place == self.boards.len() {
            kind.node(payload)?;
            if place == self.most {
                return Err("packets of further boards");
            }
            self.boards.push((sender, Board::new(self.nexmon.clone())));
        }
        log.receiver = Some(place as u8);
        self.boards[place].1.add(payload, time, log)
    }

    pub fn flush(&mut self, log: &mut Log) {
        for (place, (_, board)) in self.boards.iter_mut().enumerate() {
            log.receiver = Some(place as u8);
            board.flush(log);
        }
    }
}
