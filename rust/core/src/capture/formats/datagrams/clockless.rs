//! RuView's and Micro-ESPectre's datagrams: a short header with a counter, and then the ESP32's own buffer.

use crate::capture::bytes::{u16_at, u32_at};
use crate::capture::formats::text::Buffers;
use crate::capture::frame::Frame;
use crate::capture::log::Log;
use crate::capture::tones::plausible_khz;

use super::beat::Beat;

pub const RUVIEW_MARK: [u8; 4] = 0xc511_0001_u32.to_le_bytes();
/// The buffers of an ESP32 have from 26 to 306 values.
const VALUES: std::ops::RangeInclusive<usize> = 26..=512;

#[derive(Clone, Copy)]
pub struct Header {
    dialect: &'static str,
    length: usize,
    pub node: Option<u8>,
    /// The lowest byte, which is all that Micro-ESPectre has.
    counter: u8,
    primary_khz: Option<u32>,
    rssi_dbm: f32,
}

fn fits(payload: &[u8], header: usize, values: usize) -> bool {
    VALUES.contains(&values) && payload.len() == header + 2 * values
}

impl Header {
    pub fn of_ruview(payload: &[u8]) -> Option<Self> {
        const LENGTH: usize = 20;
        let header = payload.get(..LENGTH)?;
        let rssi_dbm = header[16].cast_signed();
        (header[5] == 1 && fits(payload, LENGTH, u16_at(header, 6).into())).then(|| Self {
            dialect: "ruview",
            length: LENGTH,
            node: Some(header[4]),
            counter: header[12],
            primary_khz: plausible_khz(1000 * u64::from(u32_at(header, 8))),
            rssi_dbm: if rssi_dbm < 0 { rssi_dbm.into() } else { f32::NAN },
        })
    }

    /// Its releases have three headers, which only the length tells apart.
    pub fn of_micro_espectre(payload: &[u8]) -> Option<Self> {
        let header = payload.get(..7)?;
        let releases = [
            (7, header[4], u16_at(header, 5)),
            (6, header[3], u16_at(header, 4)),
            (4, header[3], header[2].into()),
        ];
        let (length, counter, _) =
            releases.into_iter().find(|&(length, _, values)| fits(payload, length, values.into()))?;
        Some(Self {
            dialect: "micro-espectre",
            length,
            node: None,
            counter,
            primary_khz: None,
            rssi_dbm: f32::NAN,
        })
    }
}

/// A datagram that waits for its time.
struct Waiting {
    header: Header,
    buffer: Vec<u8>,
    position: u64,
}

#[derive(Default)]
pub struct Clockless {
    beat: Beat<Waiting>,
    buffers: Buffers,
}

impl Clockless {
    pub fn add(&mut self, header: Header, payload: &[u8], time: f64, log: &mut Log) {
        log.dialect.get_or_insert(header.dialect);
        let waiting = Waiting { header, buffer: payload[header.length..].to_vec(), position: log.position };
        self.beat.push(header.counter, time, waiting);
        self.release(false, log);
    }

    pub fn flush(&mut self, log: &mut Log) {
        self.release(true, log);
    }

    fn release(&mut self, hurry: bool, log: &mut Log) {
        while let Some((time, Waiting { header, buffer, position })) = self.beat.pop(hurry) {
            log.position = position;
            match self.buffers.frame(&buffer, header.primary_khz) {
                Ok(frame) => self.buffers.push(Frame { time, rssi_dbm: header.rssi_dbm, ..frame }, log),
                Err(reason) => log.skip(reason),
            }
        }
    }
}
