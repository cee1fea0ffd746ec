//! The capture formats, one to a module.

mod atheros;
mod datagrams;
mod espectre;
mod feitcsi;
mod intel5300;
mod network;
mod nexmon;
mod nexmon_frames;
mod pcap;
mod picoscenes;
mod text;

use std::sync::LazyLock;

pub use datagrams::Sender;
pub(super) use datagrams::{Board, Boards};
pub(super) use nexmon_frames::Assembler;
pub(super) use text::Text;

use super::error::Reason;
use super::records::{Chain, Scan};

const NO_CSI: Reason = "records without CSI";
const COUNTS_DISAGREE: Reason = "records whose antenna counts and length disagree";
const UNKNOWN_TONES: Reason = "records with an unknown number of tones";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Nexmon,
    PicoScenes,
    FeitCsi,
    Atheros,
    Intel5300,
    Esp32,
    /// ESPectre's HTTP body. It has the name of the radio, so that a model takes it like any ESP32's frames.
    Espectre,
    Table,
}

impl Format {
    pub fn name(self) -> &'static str {
        match self {
            Self::Nexmon => "nexmon",
            Self::PicoScenes => "picoscenes",
            Self::FeitCsi => "feitcsi",
            Self::Atheros => "atheros",
            Self::Intel5300 => "intel5300",
            Self::Esp32 | Self::Espectre => "esp32",
            Self::Table => "table",
        }
    }
}

/// A fresh reader of each format, the most distinctive first. That of ESP32 logs also reads tables.
pub(super) fn readers(boards: Boards, text: Text) -> Vec<(Format, Box<dyn Scan>)> {
    vec![
        (Format::Nexmon, Box::new(Chain::new(pcap::Pcap::new(boards)))),
        (Format::Espectre, Box::new(Chain::new(espectre::Espectre::default()))),
        (Format::PicoScenes, Box::new(Chain::new(picoscenes::PicoScenes::default()))),
        (Format::FeitCsi, Box::new(Chain::new(feitcsi::FeitCsi::default()))),
        (Format::Atheros, Box::new(Chain::new(atheros::Atheros::default()))),
        (Format::Intel5300, Box::new(Chain::new(intel5300::Intel5300::default()))),
        (Format::Esp32, Box::new(text)),
    ]
}

/// The summed power of antennas whose `levels` are in whole decibels, from -128 to 255. NaN if there are none.
fn total_dbm(levels: impl Iterator<Item = i16>) -> f32 {
    static POWERS: LazyLock<Vec<f32>> =
        LazyLock::new(|| (-128..256).map(|db| 10f32.powf(db as f32 / 10.0)).collect());
    let powers = &*POWERS;
    let (count, last, total) = levels
        .fold((0, 0, 0.0), |(count, _, total), db| (count + 1, db, total + powers[(db + 128) as usize]));
    match count {
        0 => f32::NAN,
        1 => last.into(),
        _ => 10.0 * std::f32::consts::LOG10_2 * f32::log2(total),
    }
}
