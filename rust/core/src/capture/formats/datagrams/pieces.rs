//! Joining the pieces in which PicoScenes' forwarder sends a frame.

use std::collections::BTreeMap;

use crate::capture::bytes::{u16_at, u32_at};
use crate::capture::error::Reason;
use crate::capture::formats::picoscenes::LONGEST_FRAME;
use crate::capture::log::{DAMAGED, Log};

const HEADER: usize = 20;

pub fn is_piece(payload: &[u8]) -> bool {
    payload.len() > HEADER
        && u16_at(payload, 8) < u16_at(payload, 10)
        && u32_at(payload, 12) as usize == payload.len() - HEADER
        && (payload.len() - HEADER..=LONGEST_FRAME).contains(&(u32_at(payload, 16) as usize))
}

/// The frame that is arriving.
#[derive(Default)]
pub struct Pieces {
    id: u16,
    position: u64,
    bytes: usize,
    by_index: BTreeMap<u16, Vec<u8>>,
}

impl Pieces {
    /// Gives the frame if this piece completes it.
    pub fn add(&mut self, payload: &[u8], log: &mut Log) -> Result<Option<Vec<u8>>, Reason> {
        if !is_piece(payload) {
            return Err(DAMAGED);
        }
        let (id, index, count) = (u16_at(payload, 6), u16_at(payload, 8), u16_at(payload, 10));
        if id != self.id || self.by_index.is_empty() || self.bytes > LONGEST_FRAME {
            if !self.by_index.is_empty() {
                log.skip("frames that lack a piece");
            }
            *self = Self { id, position: log.position, ..Self::default() };
        }
        self.bytes += payload.len() - HEADER;
        self.by_index.insert(index, payload[HEADER..].to_vec());
        if self.by_index.len() < count.into() {
            return Ok(None);
        }
        log.position = self.position;
        Ok(Some(std::mem::take(&mut self.by_index).into_values().collect::<Vec<_>>().concat()))
    }
}
