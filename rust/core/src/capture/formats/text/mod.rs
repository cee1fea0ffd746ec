//! Text with a line for each frame: the log of a known ESP32 tool, or a table with columns of its own.
//!
//! One sound row of a known tool settles it. Otherwise lines are held until there are enough to learn a table from.

mod cells;
mod esp32;
mod lines;
mod lists;
mod scalars;
mod table;

use std::collections::VecDeque;

use crate::capture::error::{Error, Reason, is_json_array};
use crate::capture::log::Log;
use crate::capture::records::Scan;
use crate::capture::rows::Description;

pub use esp32::buffer::Buffers;
pub use esp32::{Esp32, has_mark};
use lines::{has_many_numbers, line_length};
use table::Table;

const LONGEST_LINE: usize = 1 << 20;
const TOO_LONG: Reason = "lines longer than the limit of 1 MiB (a row must be one frame)";
const MOST_HELD_BYTES: usize = 16 << 20;
/// The rows that a file and a live source give before a table is learned. The first can be a header.
const FILE_ROWS: usize = 512;
const LIVE_ROWS: usize = 33;
/// A source that stalls before this many rows is waited for. Fewer rows with an ESP32's mark are a damaged log,
/// not a table.
const FEWEST_ROWS: usize = 8;
/// The lines before the first row among which a header is looked for.
const MOST_TITLES: usize = 8;

pub struct Text {
    description: Description,
    wanted_rows: usize,
    state: State,
    /// Whether the rest of a line that is too long is still to come.
    is_skipping: bool,
}

enum State {
    Undecided(Held),
    Esp32(Esp32),
    Table(Box<Table>),
}

#[derive(Default)]
struct Held {
    titles: VecDeque<Vec<u8>>,
    /// From the first line that can be a row on, each with its place in the input.
    lines: Vec<(u64, Vec<u8>)>,
    rows: usize,
    bytes: usize,
    /// How many samples have been given up.
    failures: usize,
}

impl Held {
    /// Whether to decide now, when no more lines are coming for the time being.
    fn is_enough(&self, log: &Log) -> bool {
        self.rows >= if log.has_ended { 1 } else { FEWEST_ROWS }
    }
}

impl Text {
    pub fn of_file(description: &Description) -> Self {
        let wanted_rows = if table::is_transposed(&description.given) { usize::MAX } else { FILE_ROWS };
        Self { wanted_rows, ..Self::live(description) }
    }

    pub fn live(description: &Description) -> Self {
        let (description, state) = (description.clone(), State::Undecided(Held::default()));
        Self { description, wanted_rows: LIVE_ROWS, state, is_skipping: false }
    }

    /// Takes a line while the kind of text is open. Says whether it is done with it.
    fn consider(&mut self, line: &[u8], log: &mut Log) -> bool {
        let State::Undecided(held) = &mut self.state else { return false };
        let before = held.titles.iter().chain(held.lines.iter().map(|(_, line)| line));
        if Esp32::takes(line.trim_ascii_end(), before.map(Vec::as_slice)) {
            self.become_esp32(log);
            return false;
        }
        let is_row = has_many_numbers(line) == Some(true);
        if is_row || (held.rows > 0 && !line.trim_ascii().is_empty()) {
            held.lines.push((log.position, line.to_vec()));
            (held.rows, held.bytes) = (held.rows + usize::from(is_row), held.bytes + line.len());
        } else {
            esp32::count_unread(line.trim_ascii_end(), log);
            if line.iter().any(u8::is_ascii_alphanumeric) {
                held.titles.push_back(line.to_vec());
                held.titles.drain(..held.titles.len().saturating_sub(MOST_TITLES));
            }
        }
        let is_full = held.lines.len() / 8 > self.wanted_rows || held.bytes > MOST_HELD_BYTES;
        if held.rows >= self.wanted_rows || (is_full && self.wanted_rows <= FILE_ROWS) {
            self.decide(log);
        }
        true
    }

    fn become_esp32(&mut self, log: &mut Log) {
        if let State::Undecided(held) = &self.state {
            held.lines.iter().for_each(|(_, line)| esp32::count_unread(line.trim_ascii_end(), log));
        }
        log.is_table = false;
        let upper_first = self.description.given.get("tone_order").map(|order| order == "fft");
        self.state = State::Esp32(Esp32::new(upper_first));
    }

    /// Learns a table from the held lines, or else gives them up.
    fn decide(&mut self, log: &mut Log) {
        let State::Undecided(held) = &mut self.state else { return };
        let lines = std::mem::take(&mut held.lines);
        // Repeated tries would find a table in any text by chance, so each failure raises the evidence that is needed.
        let needs_nulls = held.failures > usize::from(held.rows == LIVE_ROWS);
        (held.rows, held.bytes, held.failures) = (0, 0, held.failures + 1);
        let texts = || lines.iter().map(|(_, line)| line.trim_ascii_end());
        let marked = texts().filter(|line| esp32::has_mark(line)).count();
        let is_reformatted = 2 * texts().filter(|line| esp32::is_reformatted(line)).count() > marked;
        if is_reformatted || (1..FEWEST_ROWS).contains(&marked) {
            return texts().for_each(|line| esp32::count_unread(line, log));
        }
        let titles = held.titles.iter().map(|line| (0, line.as_slice()));
        let all: Vec<(u64, &[u8])> =
            titles.chain(lines.iter().map(|(at, line)| (*at, line.as_slice()))).collect();
        // Titles and a header do not count as skipped rows.
        let mut skipped = log.skipped.clone();
        skipped.retain(|&reason, _| held.failures > 1 && reason != esp32::UNMARKED);
        let skipped = std::mem::replace(&mut log.skipped, skipped);
        match Table::start(&all, held.titles.len(), needs_nulls, &self.description, log)
            .inspect_err(|_| log.skipped = skipped)
        {
            Ok(table) => self.state = State::Table(Box::new(table)),
            Err(_) if marked > 0 => texts().for_each(|line| esp32::count_unread(line, log)),
            Err(Error::NotCsi(reason)) => {
                log.is_table = true;
                log.skipped.remove(esp32::UNMARKED);
                lines.iter().for_each(|_| log.skip(reason));
            }
            Err(refusal) => log.refusal = Some(refusal),
        }
    }
}

impl Scan for Text {
    fn recognises(&self, bytes: &[u8], at: usize, at_end: bool) -> Option<bool> {
        if esp32::starts_row(&bytes[at..], at_end)? {
            Some(true)
        } else if at == 0 || matches!(bytes[at - 1], b'\n' | b'\r') {
            let is_row = has_many_numbers(&bytes[at..]).or(at_end.then_some(false))?;
            Some(is_row && !is_json_array(bytes))
        } else {
            Some(false)
        }
    }

    fn resembles(&self, bytes: &[u8]) -> bool {
        let start = &bytes[..bytes.len().min(LONGEST_LINE)];
        let is_one_line = start.len() == LONGEST_LINE && start.iter().all(u8::is_ascii_graphic);
        (is_one_line || esp32::resembles(start)) && !is_json_array(start)
    }

    fn scan(&mut self, bytes: &[u8], position: u64, at_end: bool, log: &mut Log) -> usize {
        let mut done = 0;
        while done < bytes.len() && log.refusal.is_none() {
            log.position = position + done as u64;
            let window = &bytes[done..bytes.len().min(done + LONGEST_LINE)];
            if self.is_skipping {
                let end = memchr::memchr2(b'\n', b'\r', window);
                (done, self.is_skipping) = (done + end.unwrap_or(window.len()), end.is_none());
                continue;
            }
            if let State::Esp32(esp32) = &mut self.state {
                return done + esp32.scan(&bytes[done..], log.position, at_end, log);
            }
            match (line_length(window, at_end), &mut self.state) {
                (Some(length), State::Table(table)) => {
                    table.read_line(&window[..length], log);
                    done += length;
                }
                (Some(length), _) => done += length * usize::from(self.consider(&window[..length], log)),
                (None, _) if window.len() < LONGEST_LINE && !at_end => break,
                (None, State::Undecided(held))
                    if Esp32::takes(window, held.titles.iter().map(Vec::as_slice)) =>
                {
                    self.become_esp32(log);
                }
                (None, _) if window.len() == LONGEST_LINE => {
                    log.is_table |= !esp32::has_mark(window);
                    log.skip(TOO_LONG);
                    self.is_skipping = true;
                }
                (None, State::Undecided(_)) if log.has_ended && self.wanted_rows > FILE_ROWS => {
                    self.consider(window, log);
                    done = bytes.len();
                }
                (None, State::Undecided(held)) if held.is_enough(log) => self.decide(log),
                (None, State::Table(table)) => {
                    if !table.is_whole(window) {
                        break;
                    }
                    table.read_line(window, log);
                    done = bytes.len();
                }
                (None, _) => break,
            }
        }
        if at_end && matches!(&self.state, State::Undecided(held) if held.is_enough(log)) {
            self.decide(log);
        }
        done
    }
}
