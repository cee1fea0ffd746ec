//! Which part of a receiver's band a frame fills. Only the power in each 20 MHz block shows it.

use num_complex::Complex32;

use super::bytes::u32_at;
use super::encoding::{Encoding, floats, integers};
use super::frame::Blocks;

pub const BLOCK_TONES: usize = 64;
/// Where two runs of tones start in a block. They are used in a frame of any width that covers the block.
const RUNS: [usize; 2] = [8, 40];
const RUN: usize = 16;
/// A block this far below the strongest (18 dB) is empty.
const EMPTY: f32 = 63.0;
/// So is one this far below (10 dB) if it is rough like noise, which a fade is not.
const EMPTY_IF_ROUGH: f32 = 10.0;

/// The narrowest channel that holds the signal in `values`: full FFTs of `blocks` times 20 MHz, end to end.
pub fn occupied(encoding: Encoding, blocks: usize, values: &[u8]) -> Blocks {
    match encoding {
        _ if blocks == 1 => Blocks { first: 0, count: 1 },
        Encoding::Float8 => narrowest(blocks, values, floats::<8, 5>),
        Encoding::Float11 => narrowest(blocks, values, floats::<11, 6>),
        _ => narrowest(blocks, values, integers::<16>),
    }
}

fn narrowest(blocks: usize, values: &[u8], parts: impl Fn(u32) -> (f32, f32)) -> Blocks {
    const MOST_LINKS: usize = 4;
    let links = || values.chunks_exact(4 * BLOCK_TONES * blocks).take(MOST_LINKS);
    // The upper half of the band is stored first.
    let start = |block: usize, run: usize| 4 * ((block ^ (blocks / 2)) * BLOCK_TONES + run);

    let mut power = [0.0; 8];
    for (block, power) in power[..blocks].iter_mut().enumerate() {
        let mut lanes = [0.0; RUN];
        for link in links() {
            for run in RUNS {
                let words = &link[start(block, run)..][..4 * RUN];
                for (tone, lane) in lanes.iter_mut().enumerate() {
                    let (first, second) = parts(u32_at(words, 4 * tone));
                    *lane += first * first + second * second;
                }
            }
        }
        *power = (0..4).map(|at| (lanes[at] + lanes[at + 4]) + (lanes[at + 8] + lanes[at + 12])).sum::<f32>();
    }

    let is_smooth = |block: usize| {
        let correlation = |words: &[u8]| {
            let value = |tone: usize| {
                let (first, second) = parts(u32_at(words, 4 * tone));
                Complex32::new(first, second)
            };
            (1..RUN).map(|tone| value(tone) * value(tone - 1).conj()).sum::<Complex32>().norm()
        };
        let runs = links().flat_map(|link| RUNS.map(|run| &link[start(block, run)..]));
        runs.map(correlation).sum::<f32>() > 0.65 * power[block]
    };
    let strongest = (1..blocks).fold(0, |best, block| if power[block] > power[best] { block } else { best });
    let is_empty = |block: usize| {
        power[block] * EMPTY < power[strongest]
            || (power[block] * EMPTY_IF_ROUGH < power[strongest] && !is_smooth(block) && is_smooth(strongest))
    };
    let mut count = blocks;
    while count > 1 {
        let other_half = (strongest ^ (count / 2)) & !(count / 2 - 1);
        if !(other_half..other_half + count / 2).all(is_empty) {
            break;
        }
        count /= 2;
    }
    Blocks { first: (strongest & !(count - 1)) as u8, count: count as u8 }
}
