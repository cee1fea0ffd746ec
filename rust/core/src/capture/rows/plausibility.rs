//! Whether rows are frames of CSI at all, in the best reading that they have.

use std::f32::consts::TAU;

use super::FEWEST_NUMBERS;
use super::decision::{CLEAR, Decision};
use super::fields::is_known_count;
use super::layout::COHERENT;
use super::pairing::CONTRADICTED;
use super::parts::Form;
use super::reading::Reading;
use super::scale::Scale;
use super::search::{Found, Rows};
use super::smoothness::{mean, median, near_to_far, roughness};
use super::window::Column;
use crate::capture::error::{Error, Reason};
use crate::capture::tones::Plan;

pub const NOT_CSI: Reason = "rows that are no CSI: they have no nulls, and do not change smoothly from tone to tone \
                             (if they are CSI, say what their numbers are with parts=, --parts)";
const SIGNED: Reason = "rows of numbers that are neither amplitudes nor real and imaginary parts, as phases or \
                        standardised values are, or parts that lie in two files (if they are CSI, give parts= \
                        and scale=, --parts and --scale)";
pub const TRANSPOSED: Reason = "rows that may be subcarriers: a row must be a frame, not a subcarrier, unless \
                                axes=\"subcarrier,time\" (--axes) says so; if they are frames, give \"time,subcarrier\"";
const BROKEN: Reason = "rows that seem to hold several links, in a count of numbers that fits no whole links (if no \
                        column is missing, give links= and columns=, --links and --columns)";
/// The least log-odds of CSI. Random numbers in a row of a known length have 0, give or take 1.
const LEAST: f32 = 2.5;
/// Magnitudes are rougher than this from frame to frame only if they are noise, or no magnitudes.
const RESTLESS: f32 = 0.1;

fn smoothness(series: &[f32], far: usize) -> f32 {
    -6.0 * near_to_far(series, far).ln()
}

/// The log-odds that `rows` are frames that `reading` reads, or why they are not taken for that.
pub fn plausibility(
    rows: &Rows<'_>,
    found: &Found,
    reading: &Reading,
    decision: &Decision,
) -> Result<f32, Error> {
    let (numbers, Found { sample, layout, pairing, .. }) = (rows.numbers, found);
    let pairing = *pairing;
    let live: Vec<usize> = reading.positions.iter().flatten().flatten().copied().collect();
    let frame = |row: usize| live.iter().map(|&at| sample.magnitudes[at][row]).collect();
    let frames: Vec<Vec<f32>> = (0..numbers.len()).map(frame).collect();
    let profile: Vec<f32> = live.iter().map(|&at| mean(sample.magnitudes[at].iter().copied())).collect();
    let along = |far| {
        smoothness(&profile, far).max(median(frames.iter().step_by(8).map(|frame| smoothness(frame, far))))
    };
    let coherence = 16.0 * (sample.coherence() - COHERENT);
    let evidence = layout.nulls.clamp(-8.0, 8.0) + if reading.has_phase() { coherence } else { 0.0 };
    let links = (layout.prior - layout.field.prior + layout.breaks.max(0.0)).clamp(-5.0, 3.0);
    let score = evidence + along(4) + layout.field.prior + links;

    let all = Column::new(
        numbers
            .iter()
            .flat_map(|row| &row[reading.window.clone()])
            .copied()
            .filter(|number| number.is_normal()),
    );
    let first = Column::new(numbers.iter().map(|row| row[reading.window.start]));
    // Unwrapped phases are mostly negative, as decibels are, but each row starts with an angle.
    let is_unwrapped =
        reading.parts.scale == Scale::Decibels && first.largest() <= TAU && first.highest > -1.0;
    let are_angles = is_unwrapped || ((0.0..0.5).contains(&all.lowest) && (6.1..6.29).contains(&all.highest));
    // The receiver's gain can jump in every frame, so frames are compared at one level.
    let levelled = |frame: &Vec<f32>| {
        let level = mean(frame.iter().copied());
        frame.iter().map(|magnitude| magnitude / level).collect()
    };
    let shapes: Vec<Vec<f32>> = frames.iter().map(levelled).collect();
    let is_restless = median(shapes.windows(2).map(|pair| roughness(&pair[0], &pair[1]))) > RESTLESS;
    // Names, an option or other files of the same form can say what the numbers are.
    let is_named = decision.expects("parts", reading.parts.option())
        || (!reading.parts.is_cartesian() && decision.is_given("scale"));
    let is_unusual = match reading.parts.form {
        Form::Amplitudes => {
            are_angles || is_restless || (reading.parts.scale == Scale::Decibels && all.negative < 0.98)
        }
        // Without names, only a steady amplitude beside a smooth phase makes a pair of them.
        Form::Polar { .. } => {
            pairing < 6.0 || is_restless || !reading.has_phase() || reading.parts.scale == Scale::Decibels
        }
        // Nulls in their places bear a pairing out, even if its magnitudes are noisy.
        _ => pairing < 4.5 && !rows.is_complex && layout.nulls <= 3.0 * CLEAR,
    };
    let is_doubtful = pairing < CONTRADICTED + 4.0 || (is_unusual && !is_named);
    if is_doubtful && !decision.is_given("parts") {
        let is_noise = evidence + along(4) < LEAST && !are_angles && (all.lowest >= 0.0 || all.is_whole);
        return Err(Error::NotCsi(if is_noise { NOT_CSI } else { SIGNED }));
    }

    let is_csi = is_named
        || evidence + along(12) + layout.breaks.clamp(0.0, 4.0) / 2.0 + layout.field.prior / 2.0 > LEAST;
    let transposed = rows
        .count
        .filter(|&count| {
            count >= FEWEST_NUMBERS
                && ["axes", "links", "tone_order"].iter().all(|option| decision.known(option).is_none())
        })
        .map(|count| {
            let across =
                smoothness(&frames.iter().map(|frame| mean(frame.iter().copied())).collect::<Vec<_>>(), 4);
            across + 1.5 * (sample.levels.len() as f32 / count as f32).ln()
                - if is_known_count(count) { 0.0 } else { 6.0 }
        });
    // Tables nearly always have a row for each frame, which is enough where the row has a plan's count of tones.
    let is_numbered = matches!(reading.plan, Plan::Numbered(_));
    let lead = if is_numbered { 0.0 } else { CLEAR };
    match transposed {
        Some(transposed) if transposed > score + lead && (is_csi || transposed > LEAST) => {
            Err(Error::NotCsi(TRANSPOSED))
        }
        _ if is_csi
            && is_numbered
            && decision.known("links").is_none()
            && sample.inner_breaks(layout) > 1 =>
        {
            Err(Error::NotCsi(BROKEN))
        }
        _ if is_csi && live.len() >= 3 => Ok(score),
        _ => Err(Error::NotCsi(NOT_CSI)),
    }
}
