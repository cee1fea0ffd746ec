//! The frames read so far, with their packed values, and a tally of what was skipped.

use std::cell::Cell;

use super::error::{Error, Reason, Tally};
use super::formats::Format;
use super::frame::{Chip, Frame, LegacyField};
use super::memory::Buffer;
use super::rows::{Answers, Description};

pub const DAMAGED: Reason = "damaged";

/// Frames without a clock are spaced as at this rate, so that a stream can tell how long to wait.
const NOMINAL_RATE_HZ: f64 = 100.0;

/// What the caller knows better than the capture.
#[derive(Clone, Default)]
pub struct Overrides {
    /// The chip of a Nexmon capture.
    pub chip: Option<Chip>,
    pub description: Description,
}

pub struct Log {
    pub frames: Buffer<Frame>,
    /// Complete records without usable CSI.
    pub skipped: Tally,
    /// Bytes that belong to no record.
    pub(super) damaged_bytes: u64,
    /// The first dialect and the first container that were met.
    pub dialect: Option<&'static str>,
    pub container: Option<&'static str>,
    /// The format of the first datagram, where the input is datagrams or a pcap file.
    pub(super) inner_format: Option<Format>,
    /// In a pcap file, the board whose datagram is being read.
    pub(super) receiver: Option<u8>,
    /// The latest file header: what must come before a record for it to be read.
    pub header: Vec<u8>,
    /// Whether text turned out to be a table, not an ESP32's log.
    pub(super) is_table: bool,
    /// Only a table can lack one.
    pub has_clock: bool,
    /// How a table is read, in words and as options, and the form that those options are for.
    pub layout: Vec<String>,
    pub answers: Answers,
    pub form: String,
    /// An even rate in place of the clock.
    pub rate_hz: Option<f64>,
    /// Why no more of the input can be read.
    pub(super) refusal: Option<Error>,
    /// The rows of a table so far that gave no frame. Each still counts as one step of an even clock.
    pub(super) missed: u32,
    /// Whether the input has ended for good.
    pub(super) has_ended: bool,
    /// Where the record being read starts in the input.
    pub(super) position: u64,
    imaginary_first: Option<bool>,
    /// The frames so far, with those that were forgotten.
    count: u64,
    pub(super) packed: Buffer<u8>,
}

impl Log {
    pub(super) fn new(given: &Answers) -> Self {
        thread_local! {
            static FRAMES: Cell<Vec<Frame>> = Cell::default();
            static PACKED: Cell<Vec<u8>> = Cell::default();
        }
        Self {
            frames: Buffer::new(&FRAMES),
            skipped: Tally::new(),
            damaged_bytes: 0,
            dialect: None,
            container: None,
            inner_format: None,
            receiver: None,
            header: Vec::new(),
            has_ended: false,
            position: 0,
            is_table: false,
            has_clock: true,
            layout: Vec::new(),
            answers: Answers::new(),
            form: String::new(),
            rate_hz: given.get("rate_hz").and_then(|rate| rate.parse().ok()),
            refusal: None,
            missed: 0,
            imaginary_first: given.get("iq_order").map(|order| order == "imaginary-first"),
            count: 0,
            packed: Buffer::new(&PACKED),
        }
    }

    pub(super) fn skip(&mut self, reason: Reason) {
        *self.skipped.entry(reason).or_default() += 1;
    }

    /// Adds `frame`, whose packed values are `parts` end to end.
    #[inline]
    pub(super) fn push<'a>(&mut self, mut frame: Frame, parts: impl IntoIterator<Item = &'a [u8]>) {
        let start = self.packed.len();
        parts.into_iter().for_each(|part| self.packed.extend_from_slice(part));
        frame.offset = start + frame.legacy_field.map_or(0, LegacyField::bytes);
        (frame.position, frame.missed) = (self.position, self.missed);
        frame.shape.receiver = self.receiver.unwrap_or(frame.shape.receiver);
        frame.blank = self.packed[frame.offset..].iter().all(|&byte| byte == 0);
        if let Some(imaginary_first) = self.imaginary_first.filter(|_| frame.shape.has_phase) {
            frame.storage.imaginary_first = imaginary_first;
        }
        if let Some(rate_hz) = self.rate_hz.or((!self.has_clock).then_some(NOMINAL_RATE_HZ)) {
            frame.time = (self.count + u64::from(self.missed)) as f64 / rate_hz;
        }
        // A row of zeros will be dropped later, so it counts as missed, like a row that was skipped.
        if frame.blank && self.is_table {
            self.missed += 1
        } else {
            self.count += 1
        }
        // Values are loaded four bytes at a time, so the last needs slack. Frames a power of two apart would
        // evict each other from the cache while they are transposed.
        let slack = if (self.packed.len() - start).is_multiple_of(256) { 64 } else { 4 };
        self.packed.extend(std::iter::repeat_n(0, slack));
        self.frames.push(frame);
    }

    /// Forgets the first `count` frames.
    pub(super) fn forget(&mut self, count: usize) {
        self.frames.drain(..count);
        let start =
            self.frames.first().map_or(self.packed.len(), |frame| frame.legacy().unwrap_or(*frame).offset);
        self.packed.drain(..start);
        self.frames.iter_mut().for_each(|frame| frame.offset -= start);
    }

    /// Makes room for the log to grow to `factor` times its length, and a little more.
    pub(super) fn reserve_times(&mut self, factor: f64) -> Result<(), Error> {
        let more = |length: usize| (length as f64 * 1.1 * (factor - 1.0)) as usize;
        self.packed.make_room(more(self.packed.len()))?;
        self.frames.make_room(more(self.frames.len()))
    }

    /// Makes room for `bytes` of packed values and the frames they can hold, so that no push aborts.
    pub(super) fn reserve(&mut self, bytes: usize) -> Result<(), Error> {
        const SMALLEST_FRAME: usize = 72;
        self.packed.make_room(bytes)?;
        self.frames.make_room(bytes / SMALLEST_FRAME)
    }
}
