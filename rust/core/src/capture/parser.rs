//! Detecting the format and feeding it bytes as they come.

use std::cell::Cell;

use super::error::{Error, MAX_FRAMES};
use super::formats::{self, Assembler, Boards, Format, Text};
use super::log::{Log, Overrides};
use super::memory::Buffer;
use super::records::Scan;

/// A capture must begin within this many bytes.
const DETECTION_BYTES: usize = 4 << 20;
/// Its first CSI must come within this many.
const BARREN_BYTES: u64 = 256 << 20;

/// Reads any supported format from chunks of any size.
pub struct Parser {
    pub log: Log,
    /// The formats still in question: all of them, until one is detected.
    readers: Vec<(Format, Box<dyn Scan>)>,
    pending: Buffer<u8>,
    /// No capture begins in this many leading bytes.
    searched: usize,
    received: u64,
    expected: usize,
    found_csi: bool,
}

impl Parser {
    /// `expected` is the size of the input where that is known, and otherwise 0.
    pub fn new(overrides: Overrides, expected: usize) -> Self {
        Self::with(
            Boards::of_file(Assembler::in_order(overrides.chip)),
            Text::of_file(&overrides.description),
            &overrides,
            expected,
        )
    }

    /// For a live source, whose packets may have crossed a network.
    pub(super) fn live(overrides: Overrides) -> Self {
        let boards = Boards::of_stream(Assembler::reordering(overrides.chip));
        Self::with(boards, Text::live(&overrides.description), &overrides, 0)
    }

    fn with(boards: Boards, text: Text, overrides: &Overrides, expected: usize) -> Self {
        thread_local!(static PENDING: Cell<Vec<u8>> = Cell::default());
        let (log, pending) = (Log::new(&overrides.description.given), Buffer::new(&PENDING));
        let readers = formats::readers(boards, text);
        Self { log, readers, pending, searched: 0, received: 0, expected, found_csi: false }
    }

    pub fn format(&self) -> Option<Format> {
        let detected = (self.readers.len() == 1).then(|| self.readers[0].0);
        self.log
            .inner_format
            .or(detected.map(|format| if self.log.is_table { Format::Table } else { format }))
    }

    /// The bytes of an incomplete last record.
    pub fn trailing_bytes(&self) -> usize {
        self.pending.len()
    }

    /// The share of the input that is damaged, or is left over at its end.
    pub fn unreadable_share(&self) -> f64 {
        (self.log.damaged_bytes + self.pending.len() as u64) as f64 / self.received.max(1) as f64
    }

    pub fn feed(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.received += bytes.len() as u64;
        self.pending.make_room(bytes.len())?;
        self.pending.extend_from_slice(bytes);
        self.advance(false)
    }

    /// Reads what was held back to see what follows it. Feeding may go on afterwards.
    pub fn flush(&mut self) -> Result<(), Error> {
        self.advance(true)
    }

    /// Flushes, and fails unless the input held some CSI.
    pub fn finish(&mut self) -> Result<(), Error> {
        self.log.has_ended = true;
        self.flush()?;
        if self.found_csi { Ok(()) } else { Err(self.refusal()) }
    }

    fn advance(&mut self, at_end: bool) -> Result<(), Error> {
        if self.readers.len() > 1 && !self.detect(at_end) {
            return if self.searched > DETECTION_BYTES { Err(self.refusal()) } else { Ok(()) };
        }
        // Unpacked text can take four times its length, and Nexmon may be holding a frame.
        self.log.reserve(4 * self.pending.len() + (1 << 17))?;
        let position = self.received - self.pending.len() as u64;
        let done = self.readers[0].1.scan(&self.pending, position, at_end, &mut self.log);
        // Text holds no zero bytes of its own. The binary formats count their damage as they meet it.
        if self.readers[0].0 == Format::Esp32 {
            self.log.damaged_bytes += memchr::memchr_iter(0, &self.pending[..done]).count() as u64;
        }
        self.pending.drain(..done);
        if let Some(refusal) = &self.log.refusal {
            return Err(refusal.clone());
        }
        if !self.found_csi && !self.log.frames.is_empty() {
            self.found_csi = true;
            // Reserving ahead only saves time, so a failure is ignored and the log grows step by step.
            _ = self.log.reserve_times(self.expected as f64 / self.received as f64);
        }
        if !self.found_csi
            && self.received > if self.log.is_table { DETECTION_BYTES as u64 } else { BARREN_BYTES }
        {
            return Err(self.refusal());
        }
        if self.log.frames.len() > MAX_FRAMES { Err(Error::TooManyFrames) } else { Ok(()) }
    }

    /// Settles on the format that begins first.
    fn detect(&mut self, at_end: bool) -> bool {
        for at in self.searched..self.pending.len().min(DETECTION_BYTES + 1) {
            for index in 0..self.readers.len() {
                match self.readers[index].1.recognises(&self.pending, at, at_end) {
                    Some(false) => {}
                    Some(true) => {
                        self.readers = vec![self.readers.swap_remove(index)];
                        return true;
                    }
                    None => return false,
                }
            }
            // A format that was ruled out for lack of bytes may match once more have come.
            if !at_end {
                self.searched = at + 1;
            }
        }
        false
    }

    fn no_csi(&self, format: Format, log: &Log, trailing_bytes: usize) -> Error {
        let what = log.container.unwrap_or(if log.is_table { Format::Table } else { format }.name());
        Error::NoCsi { what, bytes: self.received, skipped: log.skipped.clone(), trailing_bytes }
    }

    fn refusal(&self) -> Error {
        match self.format() {
            _ if self.received == 0 => Error::Empty,
            Some(format) => self.no_csi(format, &self.log, self.pending.len()),
            None => {
                let mut readers = formats::readers(
                    Boards::of_file(Assembler::in_order(None)),
                    Text::live(&Default::default()),
                )
                .into_iter();
                let Some((format, mut reader)) = readers.find(|(_, reader)| reader.resembles(&self.pending))
                else {
                    return Error::unrecognised(&self.pending);
                };
                let mut log = Log::new(&Default::default());
                let done = reader.scan(&self.pending, 0, true, &mut log);
                self.no_csi(format, &log, self.pending.len() - done)
            }
        }
    }
}
