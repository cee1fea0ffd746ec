//! What can go wrong in the stages.

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error, PartialEq)]
pub enum Error {
    #[error("too short for Doppler: one window needs {needed} frames without a gap, and it has {frames}")]
    TooShort { frames: usize, needed: usize },
    #[error("too sparse for Doppler: about {rate_hz:.1} frames per second, and it needs {needed_hz}")]
    TooSparse { rate_hz: f64, needed_hz: f64 },
    #[error("too sparse for Doppler: gaps with no frames take up {percent:.0}% of its {duration_s:.1} s")]
    MostlyGaps { percent: f64, duration_s: f64 },
    #[error("no usable clock: all {frames} frames have the same timestamp")]
    StuckClock { frames: usize },
    #[error("no usable clock: the times must ascend, but step back at {steps} of {frames} frames")]
    DisorderedClock { steps: usize, frames: usize },
    #[error("an even clock at {rate_hz} Hz would have {frames:.0} frames, and the limit is {limit}")]
    TooManyFrames { frames: f64, rate_hz: f64, limit: usize },
    #[error("the result would hold {count} values, and the limit is {limit}")]
    TooManyValues { count: usize, limit: u64 },
    #[error("there is not enough memory for {megabytes} MB of results")]
    OutOfMemory { megabytes: usize },
    #[error("the window spans {frames} frames, and it must span {least} to {most}")]
    WindowSize { frames: usize, least: usize, most: usize },
    #[error("{tones} subcarriers are too few: it takes {needed} to tell timing from phase")]
    TooFewTones { tones: usize, needed: usize },
    #[error("the CSI is frozen, the same in every frame: restart the receiver")]
    Frozen,
    #[error("interrupted")]
    Interrupted,
}
