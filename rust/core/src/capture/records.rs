//! Cutting a binary log into records, and finding the next record after damage.
//!
//! No decision is taken on bytes that have not arrived, so the result does not depend on how the input was
//! split into chunks.

use super::error::Reason;
use super::log::{DAMAGED, Log};

/// What starts at some offset, judged by its header. The record itself may not have arrived yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// A record of this length whose header cannot be chance.
    Record(usize),
    /// A file header of this length. It may change how the following bytes are read.
    FileHeader(usize),
    /// Perhaps a record of this length; that depends on what follows it.
    Plausible(usize),
    Nothing,
    /// More bytes are needed to tell.
    Unknown,
}

/// A binary format.
pub trait Records: Send + Sync {
    fn start(&self, bytes: &[u8]) -> Start;

    /// Reads one whole record, as `start` measured it.
    fn read(&mut self, record: &[u8], log: &mut Log) -> Result<(), Reason>;

    /// Hands over any frame that was waiting for more records.
    fn flush(&mut self, _log: &mut Log) {}
}

/// A reader of any format.
pub trait Scan: Send + Sync {
    /// Whether a capture of this format can begin at `bytes[at]`, or `None` if more bytes are needed to tell.
    fn recognises(&self, bytes: &[u8], at: usize, at_end: bool) -> Option<bool>;

    /// Whether `bytes`, which no format recognises, look like a capture of this one that holds no CSI.
    fn resembles(&self, bytes: &[u8]) -> bool;

    /// Reads what it can, and says how many bytes it is done with. `at_end` means not to wait for more.
    /// `bytes` start at `position` in the input.
    fn scan(&mut self, bytes: &[u8], position: u64, at_end: bool, log: &mut Log) -> usize;
}

/// The longest doubtful record that is waited for, to see whether a certain one follows it.
const LOOK_AHEAD: usize = 2048;

/// Follows a binary format from record to record.
pub struct Chain<R> {
    records: R,
    /// Whether the place was lost to damage, which has been counted.
    lost: bool,
}

enum Search {
    Found(usize),
    /// There is no record before this offset, and more bytes are needed to go on.
    Stopped(usize),
    Exhausted,
}

impl<R: Records> Chain<R> {
    pub fn new(records: R) -> Self {
        Self { records, lost: false }
    }

    /// The first certain record that starts within `offsets`.
    fn search(&self, bytes: &[u8], offsets: std::ops::Range<usize>, at_end: bool) -> Search {
        for at in offsets {
            match self.records.start(&bytes[at..]) {
                Start::Record(_) | Start::FileHeader(_) => return Search::Found(at),
                Start::Unknown if !at_end => return Search::Stopped(at),
                _ => {}
            }
        }
        Search::Exhausted
    }

    /// Deals with the record at the start of `bytes`. Gives the bytes used, or `None` to wait for more.
    #[inline]
    fn step(&mut self, bytes: &[u8], at_end: bool, log: &mut Log) -> Option<usize> {
        let start = self.records.start(bytes);
        let length = match start {
            Start::Unknown => return None,
            Start::Nothing => return Some(self.lose_place(log)),
            Start::Record(length) | Start::Plausible(length) | Start::FileHeader(length) => length,
        };
        let start_at = |at: usize| bytes.get(at..).map_or(Start::Unknown, |rest| self.records.start(rest));
        let next = start_at(length);
        let witness = match next {
            Start::Plausible(more @ ..=LOOK_AHEAD) => start_at(length + more),
            _ => next,
        };
        let confirmed = match (start, witness) {
            (Start::FileHeader(_), _) if length <= bytes.len() => true,
            (_, Start::Record(_) | Start::FileHeader(_)) => true,
            (_, Start::Unknown) if !at_end => return None,
            _ => false,
        };
        if !confirmed {
            // A record that was cut short has the start of the next one inside it.
            match self.search(bytes, 1..length.min(bytes.len()), at_end) {
                Search::Found(at) => {
                    log.skip(DAMAGED);
                    log.damaged_bytes += at as u64;
                    return Some(at);
                }
                Search::Stopped(_) => return None,
                Search::Exhausted if matches!((start, next), (Start::Plausible(_), Start::Nothing)) => {
                    return Some(self.lose_place(log));
                }
                Search::Exhausted => {}
            }
        }
        if let Err(reason) = self.records.read(bytes.get(..length)?, log) {
            log.skip(reason);
        }
        Some(length)
    }

    fn lose_place(&mut self, log: &mut Log) -> usize {
        log.skip(DAMAGED);
        log.damaged_bytes += 1;
        self.lost = true;
        1
    }
}

impl<R: Records> Scan for Chain<R> {
    fn recognises(&self, bytes: &[u8], at: usize, at_end: bool) -> Option<bool> {
        let next = match self.records.start(&bytes[at..]) {
            Start::FileHeader(_) => return Some(true),
            Start::Record(_) if at == 0 => return Some(true),
            Start::Record(length) => {
                bytes.get(at + length..).map_or(Start::Unknown, |rest| self.records.start(rest))
            }
            Start::Unknown if !at_end => return None,
            _ => return Some(false),
        };
        (at_end || next != Start::Unknown).then_some(next != Start::Nothing)
    }

    fn resembles(&self, bytes: &[u8]) -> bool {
        const RUN: usize = 5;
        let skip = |at: usize, _| match self.records.start(bytes.get(at..)?) {
            Start::Plausible(length) => Some(at + length),
            _ => None,
        };
        (0..RUN).try_fold(0, skip).is_some()
    }

    fn scan(&mut self, bytes: &[u8], position: u64, at_end: bool, log: &mut Log) -> usize {
        let mut done = 0;
        while done < bytes.len() {
            if self.lost {
                let (at, is_found) = match self.search(bytes, done..bytes.len(), at_end) {
                    Search::Found(at) => (at, true),
                    Search::Stopped(at) => (at, false),
                    Search::Exhausted => (bytes.len(), false),
                };
                log.damaged_bytes += (at - done) as u64;
                (done, self.lost) = (at, !is_found);
                if self.lost {
                    break;
                }
            }
            log.position = position + done as u64;
            let Some(used) = self.step(&bytes[done..], at_end, log) else { break };
            done += used;
        }
        if at_end {
            self.records.flush(log);
        }
        done
    }
}
