//! The pcap and pcapng containers around the boards' datagrams. Files of either kind may follow one another.

use pcap_parser::traits::PcapNGPacketBlock;
use pcap_parser::{Block, Linktype};

use crate::capture::bytes::u32_at;
use crate::capture::error::Reason;
use crate::capture::log::{DAMAGED, Log};
use crate::capture::records::{Records, Start};

use super::datagrams::Boards;
use super::network::{self, Fragments};

const FILE_HEADER: usize = 24;
const PACKET_HEADER: usize = 16;
const LONGEST_PACKET: usize = 1 << 18;
/// Enough of a packet to see what kind of datagram it holds.
const PEEK: usize = 144;
const SECTION: u32 = 0x0a0d_0d0a;
const BYTE_ORDER: u32 = 0x1a2b_3c4d;
const MOST_INTERFACES: usize = 1024;

#[derive(Clone, Copy)]
struct Interface {
    link_type: Linktype,
    ticks_per_second: u64,
    offset_s: i64,
}

pub struct Pcap {
    is_pcapng: bool,
    big_endian: bool,
    /// A pcap file has exactly one.
    interfaces: Vec<Interface>,
    /// The second of the first packet. Dates in an f64 would lose their nanoseconds.
    epoch: Option<i64>,
    fragments: Fragments,
    boards: Boards,
}

impl Pcap {
    /// Until a file header says otherwise, the packets are what tcpdump writes on Nexmon's devices.
    pub fn new(boards: Boards) -> Self {
        let interfaces =
            vec![Interface { link_type: Linktype::ETHERNET, ticks_per_second: 1_000_000, offset_s: 0 }];
        Self {
            is_pcapng: false,
            big_endian: false,
            interfaces,
            epoch: None,
            fragments: Fragments::default(),
            boards,
        }
    }

    fn number(&self, bytes: &[u8], at: usize) -> usize {
        number_at(bytes, at, self.big_endian)
    }

    fn packet_start(&self, bytes: &[u8]) -> Start {
        let (stored, original) = (self.number(bytes, 8), self.number(bytes, 12));
        if stored == 0 || stored > original || original > LONGEST_PACKET {
            return Start::Nothing;
        }
        let Some(head) = bytes.get(PACKET_HEADER..PACKET_HEADER + stored.min(PEEK)) else {
            return Start::Unknown;
        };
        match network::datagram(self.interfaces[0].link_type, head) {
            Ok(_) => Start::Record(PACKET_HEADER + stored),
            Err(_) => Start::Plausible(PACKET_HEADER + stored),
        }
    }

    fn block_start(&self, bytes: &[u8]) -> Start {
        const INTERFACE: usize = 1;
        const PACKET: usize = 6;
        let length = self.number(bytes, 4);
        if !length.is_multiple_of(4) || !(12..=2 * LONGEST_PACKET).contains(&length) {
            return Start::Nothing;
        }
        match self.number(bytes, 0) {
            PACKET if bytes.len() < 28 => Start::Unknown,
            PACKET => {
                let stored = self.number(bytes, 20);
                let fits = stored > 0 && length.saturating_sub(stored) >= 32 && length - stored < 256;
                if fits && stored == self.number(bytes, 24) {
                    Start::Record(length)
                } else {
                    Start::Plausible(length)
                }
            }
            // Every later packet depends on this block, so it is accepted even if damage follows it.
            INTERFACE if (20..=4096).contains(&length) => match bytes.get(..length) {
                None => Start::Unknown,
                Some(block) if self.number(block, length - 4) == length => Start::FileHeader(length),
                Some(_) => Start::Nothing,
            },
            _ => Start::Plausible(length),
        }
    }

    fn read_file_header(&mut self, record: &[u8], log: &mut Log) -> Result<(), Reason> {
        let (_, header) = pcap_parser::parse_pcap_header(record).map_err(|_| DAMAGED)?;
        let ticks_per_second = if header.is_nanosecond_precision() { 1_000_000_000 } else { 1_000_000 };
        // The upper bits tell of frame check sequences.
        let link_type = Linktype(header.network.0 & 0xffff);
        (self.is_pcapng, self.big_endian) = (false, header.is_bigendian());
        self.interfaces = vec![Interface { link_type, ticks_per_second, offset_s: 0 }];
        log.header = record.to_vec();
        log.container.get_or_insert("pcap");
        Ok(())
    }

    fn read_packet(&mut self, record: &[u8], log: &mut Log) -> Result<(), Reason> {
        let parse =
            if self.big_endian { pcap_parser::parse_pcap_frame_be } else { pcap_parser::parse_pcap_frame };
        let (_, packet) = parse(record).map_err(|_| DAMAGED)?;
        let ticks =
            u64::from(packet.ts_sec) * self.interfaces[0].ticks_per_second + u64::from(packet.ts_usec);
        self.add(self.interfaces[0], ticks, packet.data, packet.origlen, log)
    }

    fn read_block(&mut self, record: &[u8], log: &mut Log) -> Result<(), Reason> {
        let parse = if self.big_endian { pcap_parser::parse_block_be } else { pcap_parser::parse_block_le };
        match parse(record).map_err(|_| DAMAGED)?.1 {
            Block::InterfaceDescription(block) if self.interfaces.len() < MOST_INTERFACES => {
                let base: u64 = if block.if_tsresol & 0x80 == 0 { 10 } else { 2 };
                let ticks_per_second = base.saturating_pow((block.if_tsresol & 0x7f).into());
                // The parser reads the offset as little-endian in either kind of section.
                let offset_s =
                    if self.big_endian { block.if_tsoffset.swap_bytes() } else { block.if_tsoffset };
                self.interfaces.push(Interface { link_type: block.linktype, ticks_per_second, offset_s });
                log.header.extend_from_slice(record);
                Ok(())
            }
            Block::EnhancedPacket(block) => {
                let interface =
                    *self.interfaces.get(block.if_id as usize).ok_or("packets of an undeclared interface")?;
                let ticks = u64::from(block.ts_high) << 32 | u64::from(block.ts_low);
                self.add(interface, ticks, block.packet_data(), block.origlen, log)
            }
            Block::SimplePacket(_) => Err("packets without a timestamp"),
            _ => Ok(()),
        }
    }

    fn add(
        &mut self,
        interface: Interface,
        ticks: u64,
        data: &[u8],
        sent: u32,
        log: &mut Log,
    ) -> Result<(), Reason> {
        let joined;
        let (address, payload) = match network::datagram(interface.link_type, data) {
            Err(network::FRAGMENT) => {
                let Some(whole) = self.fragments.add(interface.link_type, data)? else { return Ok(()) };
                joined = whole;
                (joined.0, joined.1.as_slice())
            }
            other => other?,
        };
        let unit = interface.ticks_per_second;
        let second = (ticks / unit).cast_signed().wrapping_add(interface.offset_s);
        let time = second.wrapping_sub(*self.epoch.get_or_insert(second)) as f64
            + (ticks % unit) as f64 / unit as f64;
        let cut = data.len() < sent as usize;
        let added = self.boards.add(address, payload, time, log);
        added.map_err(
            |reason| if cut { "packets cut by the snapshot length (use tcpdump -s 0)" } else { reason },
        )
    }
}

fn number_at(bytes: &[u8], at: usize, big_endian: bool) -> usize {
    let stored = u32_at(bytes, at);
    (if big_endian { stored.swap_bytes() } else { stored }) as usize
}

fn is_file_header(bytes: &[u8]) -> bool {
    matches!(
        bytes,
        [0xd4, 0xc3, 0xb2, 0xa1, 2, 0, ..]
            | [0x4d, 0x3c, 0xb2, 0xa1, 2, 0, ..]
            | [0xa1, 0xb2, 0xc3, 0xd4, 0, 2, ..]
            | [0xa1, 0xb2, 0x3c, 0x4d, 0, 2, ..]
    )
}

/// Whether the pcapng section that starts here is big-endian, if one does.
fn section_order(bytes: &[u8]) -> Option<bool> {
    let order = u32_at(bytes, 8);
    (u32_at(bytes, 0) == SECTION && (order == BYTE_ORDER || order.swap_bytes() == BYTE_ORDER))
        .then_some(order != BYTE_ORDER)
}

impl Records for Pcap {
    fn start(&self, bytes: &[u8]) -> Start {
        if bytes.len() < PACKET_HEADER {
            Start::Unknown
        } else if is_file_header(bytes) {
            Start::FileHeader(FILE_HEADER)
        } else if let Some(big_endian) = section_order(bytes) {
            let length = number_at(bytes, 4, big_endian);
            Start::FileHeader(if (28..=LONGEST_PACKET).contains(&length) { length } else { 12 })
        } else if self.is_pcapng {
            self.block_start(bytes)
        } else {
            self.packet_start(bytes)
        }
    }

    fn read(&mut self, record: &[u8], log: &mut Log) -> Result<(), Reason> {
        if is_file_header(record) {
            self.flush(log);
            self.read_file_header(record, log)
        } else if let Some(big_endian) = section_order(record) {
            self.flush(log);
            (self.is_pcapng, self.big_endian) = (true, big_endian);
            self.interfaces.clear();
            log.header = record.to_vec();
            log.container.get_or_insert("pcapng");
            Ok(())
        } else if self.is_pcapng {
            self.read_block(record, log)
        } else {
            self.read_packet(record, log)
        }
    }

    fn flush(&mut self, log: &mut Log) {
        self.boards.flush(log);
    }
}
