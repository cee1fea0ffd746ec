//! Gathering Nexmon's packets into frames.

use std::collections::VecDeque;

use crate::capture::error::Reason;
use crate::capture::frame::{Chip, Frame, Link, Links, Shape};
use crate::capture::log::Log;
use crate::capture::occupancy::{BLOCK_TONES, occupied};
use crate::capture::tones::Plan;

use super::nexmon::{Dialect, FrameKey, Packet};
use super::total_dbm;

/// A frame that more packets may join.
#[derive(Clone)]
struct Open {
    key: FrameKey,
    first_time: f64,
    last_time: f64,
    position: u64,
    links: Links,
    /// The link and the RSSI of each packet, in order of arrival.
    packets: Vec<(Link, Option<i16>)>,
    values: Vec<u8>,
    rssi_per_antenna: bool,
}

#[derive(Clone)]
pub struct Assembler {
    chip: Option<Chip>,
    /// How many frames may stay open for packets that they lack.
    depth: usize,
    open: VecDeque<Open>,
    /// The frame closed last. Its buffers serve the next one.
    closed: Option<Open>,
    /// The key, the time and the first link of the frame before the newest.
    previous: Option<(FrameKey, f64, Link)>,
}

impl Assembler {
    /// For packets captured on the receiver, where those of one frame are adjacent.
    pub fn in_order(chip: Option<Chip>) -> Self {
        Self { chip, depth: 1, open: VecDeque::new(), closed: None, previous: None }
    }

    /// For packets that crossed a network, which can mix those of neighbouring frames.
    pub fn reordering(chip: Option<Chip>) -> Self {
        Self { depth: 3, ..Self::in_order(chip) }
    }

    pub fn add(&mut self, payload: &[u8], time: f64, log: &mut Log) -> Result<(), Reason> {
        let packet = Packet::parse(payload, self.chip)?;
        log.dialect.get_or_insert(packet.dialect.name());
        // Retries repeat the sequence number, so a link that comes again starts a new frame too.
        let same_key = self.open.iter().rposition(|open| open.key == packet.key);
        let joins = |open: &Open| {
            !open.links.contains(packet.link) && !self.has_lost_its_start(open, packet.link, time)
        };
        let place = same_key
            .filter(|&place| joins(&self.open[place]))
            .unwrap_or_else(|| self.begin(&packet, time, log));
        let open = &mut self.open[place];
        open.last_time = time;
        open.links.insert(packet.link);
        open.packets.push((packet.link, packet.rssi_dbm));
        open.values.extend_from_slice(packet.values);
        open.values.resize(open.packets.len() * 4 * usize::from(open.key.storage.tones), 0);
        Ok(())
    }

    pub fn flush(&mut self, log: &mut Log) {
        while !self.open.is_empty() {
            self.close_oldest(log);
        }
    }

    /// Where the sequence number never changes, a frame that lost its first packet would take the next
    /// frame's, and so would every frame after it. Only the pause before that packet gives it away.
    fn has_lost_its_start(&self, open: &Open, link: Link, time: f64) -> bool {
        self.previous.is_some_and(|(key, start, first_link)| {
            let pause = time - open.last_time;
            key == open.key && link == first_link && pause > 0.6 * (open.first_time - start) && pause > 5e-4
        })
    }

    /// Opens a frame for `packet`, and gives its place.
    fn begin(&mut self, packet: &Packet<'_>, time: f64, log: &mut Log) -> usize {
        let position = log.position;
        self.previous = self.open.back().map(|open| (open.key, open.first_time, open.packets[0].0));
        let is_whole =
            |open: &Open, closed: &Option<Open>| closed.as_ref().is_some_and(|last| last.links == open.links);
        while self.open.len() == self.depth
            || self.open.front().is_some_and(|open| is_whole(open, &self.closed))
        {
            self.close_oldest(log);
        }
        let (mut packets, mut values) =
            self.closed.take().map(|old| (old.packets, old.values)).unwrap_or_default();
        packets.clear();
        values.clear();
        let (key, links, rssi_per_antenna) =
            (packet.key, Links::default(), packet.dialect == Dialect::Ubilocate);
        self.open.push_back(Open {
            key,
            first_time: time,
            last_time: time,
            position,
            links,
            packets,
            values,
            rssi_per_antenna,
        });
        self.open.len() - 1
    }

    fn close_oldest(&mut self, log: &mut Log) {
        self.closed = self.open.pop_front().inspect(|open| open.write(log));
    }
}

impl Open {
    fn write(&self, log: &mut Log) {
        let FrameKey { transmitter, chip, carrier_khz, storage, .. } = self.key;
        let (blocks, length) = (usize::from(storage.tones) / BLOCK_TONES, 4 * usize::from(storage.tones));
        let mut shape = Shape::new(chip, self.links, Plan::of_blocks(blocks), carrier_khz);
        shape.occupied = Some(occupied(storage.encoding, blocks, &self.values));

        let mut antennas = [None; 8];
        for &(link, rssi) in &self.packets {
            let antenna = &mut antennas[if self.rssi_per_antenna { usize::from(link.rx) } else { 0 }];
            *antenna = antenna.or(rssi);
        }
        let rssi_dbm = total_dbm(antennas.into_iter().flatten());

        let arrival = |link| self.packets.iter().position(|&(other, _)| other == link);
        let parts =
            self.links.iter().filter_map(arrival).map(|place| &self.values[place * length..][..length]);
        log.position = self.position;
        log.push(Frame { time: self.first_time, transmitter, rssi_dbm, ..Frame::new(shape, storage) }, parts);
    }
}
