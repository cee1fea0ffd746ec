//! Why a capture was refused.

use std::collections::BTreeMap;

/// The most frames in one file: over five hours at 1,000 a second.
pub const MAX_FRAMES: usize = 20_000_000;

/// Why a record or a frame was not used. It reads well after a count.
pub type Reason = &'static str;
pub type Tally = BTreeMap<Reason, u64>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("it is empty")]
    Empty,
    #[error(
        "it is not a CSI capture in a known format (pcap or pcapng, Intel 5300, Atheros, ESP32, ESPectre, \
         FeitCSI, PicoScenes, a text table, npz, npy, MATLAB, HDF5): {0}"
    )]
    Unrecognised(String),
    #[error("no usable CSI in {bytes} bytes of {what} data: {}", what_was_seen(.skipped, *.trailing_bytes))]
    NoCsi { what: &'static str, bytes: u64, skipped: Tally, trailing_bytes: usize },
    #[error("it has {0}")]
    NotCsi(Reason),
    #[error("it can be read in more than one way; give {0}")]
    Ambiguous(String),
    #[error("it cannot be read with {0}")]
    Misfit(String),
    #[error("none of its frames can be used: {}", what_was_seen(.0, 0))]
    NoFrames(Tally),
    #[error("it has more than the limit of {MAX_FRAMES} frames; split it")]
    TooManyFrames,
    #[error("there is not enough memory to hold it; split it")]
    OutOfMemory,
    #[error("it has no frames {wanted}; it has {present}")]
    NoSuchFrames { wanted: String, present: String },
}

const JSON_ARRAY: &str = "it is one JSON array; save each frame's object on a line of its own";
const PACKED: &str = "it is an archive or an array, which is read from files only";

/// Files that people mistake for captures: how they start, and what to do.
const LOOKALIKES: [(&[u8], &str); 14] = [
    (b"\xff\xfe", "it is UTF-16 text, which is read from files only"),
    (b"\x1f\x8b", PACKED),
    (b"PK\x03\x04", PACKED),
    (b"\x93NUMPY", PACKED),
    (b"MATLAB", PACKED),
    (b"\x89HDF", PACKED),
    (b"Rar!", "it is a RAR archive; unpack it"),
    (b"7z\xbc\xaf", "it is a 7-Zip archive; unpack it"),
    (b"PAR1", "it is a Parquet file; save it as CSV"),
    (b"BZh", "it is bzip2-compressed; unpack it"),
    (b"\x28\xb5\x2f\xfd", "it is zstd-compressed; unpack it"),
    (b"\xd0\xcf\x11\xe0", "it is an Excel workbook; save it as CSV"),
    (b"\xfd7zXZ", "it is xz-compressed; unpack it"),
    (b"version https://git-lfs", "it is a Git LFS pointer; fetch the file with git lfs pull"),
];

/// Whether a file starts a JSON array whose objects do not each have a line of their own.
pub(super) fn is_json_array(bytes: &[u8]) -> bool {
    let marks = || bytes.iter().take(32).filter(|&&byte| byte.is_ascii_graphic() || byte == b'\n');
    marks().take(2).eq(b"[{") || marks().take(4).eq(b"[\n{\n")
}

impl Error {
    pub(super) fn unrecognised(bytes: &[u8]) -> Self {
        Self::Unrecognised(match LOOKALIKES.iter().find(|(mark, _)| bytes.starts_with(mark)) {
            Some((_, advice)) => (*advice).to_owned(),
            None if is_json_array(bytes) => JSON_ARRAY.to_owned(),
            None => format!("it starts with \"{}\"", bytes[..bytes.len().min(24)].escape_ascii()),
        })
    }
}

fn what_was_seen(skipped: &Tally, trailing_bytes: usize) -> String {
    let mut parts: Vec<String> = skipped.iter().map(|(reason, count)| format!("{count} {reason}")).collect();
    if trailing_bytes > 0 {
        parts.push(format!("a record cut off after {trailing_bytes} bytes"));
    }
    if parts.is_empty() { "it has no records".to_owned() } else { parts.join(", ") }
}
