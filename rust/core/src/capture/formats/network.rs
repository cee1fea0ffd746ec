//! The link, IP and UDP headers of a packet in a pcap file.

use std::net::IpAddr;

use etherparse::defrag::IpDefragPool;
use etherparse::{EtherType, IpNumber, LaxNetSlice, LaxSlicedPacket, SlicedPacket, TransportSlice, UdpSlice};
use pcap_parser::Linktype;

use crate::capture::error::Reason;
use crate::capture::log::DAMAGED;

use super::datagrams::{FOREIGN, Kind};
use super::nexmon;

pub const FRAGMENT: Reason = "fragments of a datagram";

/// The sender and the payload of a board's datagram. The UDP length sizes it, as some devices append spare bytes.
#[inline(always)]
pub fn datagram(link_type: Linktype, data: &[u8]) -> Result<(IpAddr, &[u8]), Reason> {
    // What boards write, IPv4 with no options or fragments, is read far quicker this way.
    if let (Linktype::ETHERNET, Some((headers, udp))) = (link_type, data.split_first_chunk::<34>())
        && let [8, 0, 0x45, _, _, _, _, _, 0 | 0x40, 0, _, 17, _, _, a, b, c, d, ..] = headers[12..]
    {
        return Ok(([a, b, c, d].into(), payload(UdpSlice::from_slice_lax(udp).map_err(|_| FOREIGN)?)?));
    }
    in_any_packet(link_type, data)
}

fn in_any_packet(link_type: Linktype, data: &[u8]) -> Result<(IpAddr, &[u8]), Reason> {
    let (kind, network) = network_layer(link_type, data)?;
    let packet = LaxSlicedPacket::from_ether_type(kind, network);
    match (packet.net.as_ref().and_then(source), packet.ip_payload(), &packet.transport) {
        (Some(address), _, Some(TransportSlice::Udp(udp))) => Ok((address, payload(udp.clone())?)),
        (_, Some(ip), _) if ip.fragmented && ip.ip_number == IpNumber::UDP => Err(FRAGMENT),
        _ => Err(FOREIGN),
    }
}

/// Nexmon's mark is only two bytes, so its packets must also go to its port.
#[inline(always)]
fn payload(udp: UdpSlice<'_>) -> Result<&[u8], Reason> {
    match Kind::of(udp.payload()) {
        Some(Kind::Nexmon) if udp.destination_port() != nexmon::PORT => Err(FOREIGN),
        kind => kind.map(|_| udp.payload()).ok_or(FOREIGN),
    }
}

fn source(net: &LaxNetSlice<'_>) -> Option<IpAddr> {
    match net {
        LaxNetSlice::Ipv4(ip) => Some(ip.header().source_addr().into()),
        LaxNetSlice::Ipv6(ip) => Some(ip.header().source_addr().into()),
        LaxNetSlice::Arp(_) => None,
    }
}

/// What follows the link's header, and its kind.
fn network_layer(link_type: Linktype, data: &[u8]) -> Result<(EtherType, &[u8]), Reason> {
    let (header, kind_at) = match link_type {
        Linktype::ETHERNET => (14, Some(12)),
        Linktype::LINUX_SLL => (16, Some(14)),
        Linktype::LINUX_SLL2 => (20, Some(0)),
        Linktype::RAW | Linktype::IPV4 => (0, None),
        Linktype::NULL | Linktype::LOOP => (4, None),
        _ => return Err("packets of a link type that carries no CSI"),
    };
    let network = data.get(header..).filter(|network| !network.is_empty()).ok_or(FOREIGN)?;
    let by_version = if network[0] >> 4 == 6 { EtherType::IPV6 } else { EtherType::IPV4 };
    Ok((kind_at.map_or(by_version, |at| EtherType(u16::from_be_bytes([data[at], data[at + 1]]))), network))
}

/// Joins the fragments of datagrams that were too long for their network, such as the row of a 40 MHz frame.
#[derive(Default)]
pub struct Fragments {
    /// Each unfinished datagram has the number of its latest fragment as its timestamp.
    pool: IpDefragPool<u64>,
    count: u64,
}

impl Fragments {
    /// A datagram is given up after this many fragments of others.
    const PATIENCE: u64 = 256;

    /// Gives the sender and the payload if this fragment completes a datagram.
    pub fn add(&mut self, link_type: Linktype, data: &[u8]) -> Result<Option<(IpAddr, Vec<u8>)>, Reason> {
        let (kind, network) = network_layer(link_type, data)?;
        let address =
            LaxSlicedPacket::from_ether_type(kind, network).net.as_ref().and_then(source).ok_or(DAMAGED)?;
        let packet = SlicedPacket::from_ether_type(kind, network).map_err(|_| DAMAGED)?;
        self.count += 1;
        if self.count.is_multiple_of(Self::PATIENCE) {
            self.pool.retain(|&latest| self.count - latest < Self::PATIENCE);
        }
        let Some(whole) = self.pool.process_sliced_packet(&packet, self.count, ()).map_err(|_| DAMAGED)?
        else {
            return Ok(None);
        };
        let joined =
            UdpSlice::from_slice(&whole.payload).map_err(|_| DAMAGED).and_then(payload).map(<[u8]>::to_vec);
        self.pool.return_buf(whole);
        Ok(Some((address, joined?)))
    }
}
