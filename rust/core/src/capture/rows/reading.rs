//! Finding how rows are to be read from a sample of them, and reading them so.

use std::ops::Range;

use ndarray::{ArrayView2, ArrayViewMut3, Axis};
use num_complex::Complex32;

use super::FEWEST_NUMBERS;
use super::decision::{CLEAR, Candidate, Decision};
use super::parts::{Form, Parts};
use super::plausibility::{TRANSPOSED, plausibility};
use super::scale::Scale;
use super::search::{Found, Rows};
use super::smoothness::{lagged, mean, median};
use crate::capture::error::Error;
use crate::capture::tones::Plan;

/// A decision rests on four runs of this many rows.
const RUN: usize = 8;

/// How to read rows of one length.
#[derive(Clone, Debug)]
pub struct Reading {
    pub window: Range<usize>,
    pub(in crate::capture) parts: Parts,
    pub(in crate::capture) plan: Plan,
    pub imaginary_first: bool,
    /// The log-odds that rows are frames of CSI that read so.
    pub score: f32,
    pub has_nulls: bool,
    /// What the values are, and how their tones lie, in words.
    pub description: [String; 2],
    /// Whether the links are an ESP32's streams.
    pub(in crate::capture) has_streams: bool,
    /// For each link, the position of each used tone that holds the channel.
    pub(super) positions: Vec<Vec<Option<usize>>>,
    /// The same for all links, if some of them were zero in the sample.
    with_empty_links: Option<Vec<Vec<Option<usize>>>>,
    /// The positions of nulls that are quiet enough to check each row by.
    quiet: Vec<usize>,
}

fn are_whole(rows: &[&[f32]], largest: f32) -> bool {
    rows.iter()
        .copied()
        .flatten()
        .all(|&number| !number.is_finite() || (number as i32 as f32 == number && number.abs() <= largest))
}

impl Reading {
    pub fn find(rows: &Rows<'_>, decision: &mut Decision) -> Result<Self, Error> {
        let has_values = |row: &&[f32]| row.iter().any(|number| number.is_normal());
        let numbers: Vec<&[f32]> = rows.numbers.iter().copied().filter(has_values).collect();
        let runs = numbers.chunks(RUN).step_by((numbers.len() / (4 * RUN)).max(1));
        let rows = &Rows { numbers: &runs.take(4).flatten().copied().collect::<Vec<_>>(), ..*rows };
        match numbers.first().map(|row| row.len()) {
            None => return Err(Error::NotCsi("rows of nothing but zeros, NaN or infinity")),
            Some(..FEWEST_NUMBERS) => return Err(Error::NotCsi("rows of fewer than 16 numbers")),
            _ => {}
        }
        let mut candidates = rows.candidates(decision);
        if candidates.is_empty() {
            return Err(
                if ["columns", "links", "parts", "tone_order"].iter().any(|option| decision.is_given(option))
                {
                    decision.misfit()
                } else {
                    Error::NotCsi(TRANSPOSED)
                },
            );
        }
        // Less than a run of rows is weaker evidence.
        let weight = if numbers.len() < RUN { 0.35 } else { 1.0 };
        candidates.iter_mut().for_each(|candidate| candidate.score *= weight);
        let found = decision.choose(candidates)?.value;
        let mut reading = Self::new(&found);
        reading.score = plausibility(rows, &found, &reading, decision)?;
        let numbers = rows.inside(&found.window);
        if !reading.parts.is_cartesian() {
            reading.parts.scale = decision.choose(reading.scales(&numbers))?.value;
        }
        reading.imaginary_first = match reading.parts.is_cartesian() && !rows.is_complex {
            true => decision.choose(reading.orders_of_parts(&numbers, &found))?.value,
            false => reading.has_phase() && decision.known("iq_order") == Some("imaginary-first"),
        };
        let is_plain = found.window.len() == rows.numbers[0].len() && found.layout.prior > -2.0;
        let is_table = rows.dimensions.is_none_or(|(lengths, _)| lengths.len() <= 3);
        let is_named =
            rows.is_complex || decision.expects("parts", reading.parts.option()) || reading.imaginary_first;
        if numbers.len() < RUN && !(is_plain && is_table && is_named) {
            decision.distrust();
        }
        if reading.plan == Plan::Vht80 && reading.imaginary_first && reading.is_esp32_buffer(&numbers, &found)
        {
            // An ESP32 has that many tones only in HE frames.
            reading.plan = Plan::He20;
        }
        let used = reading.plan.used();
        let dead =
            match found.layout.field.tones.iter().filter(|tone| used.binary_search(tone).is_ok()).count()
                - reading.tones().len()
            {
                0 => String::new(),
                count => format!("; no channel in {count} of them"),
            };
        reading.description =
            [reading.parts.describe(reading.imaginary_first), found.layout.describe() + &dead];
        Ok(reading)
    }

    fn new(Found { window, sample, layout, .. }: &Found) -> Self {
        let (tones, used, links) =
            (&layout.field.tones, layout.field.plan.used(), sample.filled_links(layout));
        let is_live = |place| {
            2 * links.iter().filter(|&&link| sample.is_live[layout.position(link, place)]).count()
                >= links.len()
        };
        // The first four bytes of an ESP32's buffer are junk together. The null among them shows whether they are.
        let is_buffer = tones.len() == 64 && tones[0] == 0 && layout.lead == 0;
        let junk = if is_buffer && sample.levels[0] > 0.0 && sample.levels[32] == 0.0 { 2 } else { 0 };
        let (has_nulls, typical) = (layout.nulls > CLEAR, median(sample.levels.iter().copied()));
        let (mut places, mut quiet) = (vec![None; used.len()], Vec::new());
        for (place, tone) in tones.iter().enumerate().skip(junk) {
            let at = layout.position(0, place);
            match used.binary_search(tone) {
                Ok(rank) => places[rank] = is_live(place).then_some(place),
                Err(_) if has_nulls && at >= 2 && sample.levels[at] <= typical / 8.0 => quiet.push(at),
                Err(_) => {}
            }
        }
        let positions =
            |&link: &usize| places.iter().map(|place| Some(layout.position(link, (*place)?))).collect();
        Self {
            window: window.clone(),
            parts: sample.parts,
            plan: layout.field.plan,
            imaginary_first: false,
            score: 0.0,
            has_nulls,
            description: Default::default(),
            has_streams: layout.lead > 0,
            positions: links.iter().map(&positions).collect(),
            with_empty_links: (links.len() < layout.links)
                .then(|| (0..layout.links).map(|link| positions(&link)).collect()),
            quiet,
        }
    }

    fn scales(&self, numbers: &[&[f32]]) -> Vec<Candidate<Scale>> {
        let stored = |&at: &usize| numbers.iter().map(|row| row[self.parts.amplitude_place(at)]).collect();
        let of_link = |link: &Vec<Option<usize>>| link.iter().flatten().map(stored).collect();
        let mut candidates = Scale::candidates(&self.positions.iter().map(of_link).collect::<Vec<_>>());
        // Another scale than the linear one is certain by now: from negative numbers, a name or an option.
        candidates.retain(|candidate| [Scale::Linear, candidate.value].contains(&self.parts.scale));
        candidates
    }

    /// An ESP32's buffer has whole numbers side by side, and nulls that are zero.
    fn is_esp32_buffer(&self, numbers: &[&[f32]], found: &Found) -> bool {
        let has_zeros = self.quiet.iter().any(|&at| found.sample.levels[at] == 0.0);
        self.parts.form != Form::Cartesian
            || (has_zeros && self.parts.apart == 1 && self.links() <= 2 && are_whole(numbers, 2048.0))
    }

    /// Whether the imaginary part comes first, as it does in an ESP32's buffer.
    ///
    /// The strongest path has a positive delay, so phase falls with frequency, and rises if the parts are exchanged.
    /// Streams after the first are sent early by a cyclic shift, so all links must agree.
    fn orders_of_parts(&self, numbers: &[&[f32]], found: &Found) -> Vec<Candidate<bool>> {
        let slopes_of = |link: &Vec<Option<usize>>| {
            let slope = |row: &Vec<Complex32>| {
                lagged(&link.iter().flatten().map(|&at| row[at]).collect::<Vec<_>>(), 1).arg()
            };
            found.sample.rows.iter().step_by(1 + numbers.len() / 12).map(slope).collect::<Vec<_>>()
        };
        let slopes: Vec<f32> = self.positions.iter().flat_map(slopes_of).collect();
        let agreement = mean(slopes.iter().map(|slope| slope.signum())).powi(4);
        let weight = match self.plan {
            // Every second number of a steep slope can pass for a pair, in a count that fits no plan.
            Plan::Numbered(_) => 0.0,
            // In real captures, phase rose by up to 0.02 radians a tone in bytes, and by 0.07 in wider numbers.
            _ if are_whole(numbers, 128.0) => 60.0,
            _ => 30.0,
        };
        let delay = (weight * median(slopes.into_iter())).clamp(-6.0, 6.0) * agreement;
        let buffer = if self.is_esp32_buffer(numbers, found) { 5.0 } else { 0.0 };
        vec![
            Candidate::new(false, 0.0, "iq_order", "real-first"),
            Candidate::new(true, delay + buffer, "iq_order", "imaginary-first"),
        ]
    }

    pub fn has_phase(&self) -> bool {
        self.parts.has_phase()
    }

    pub fn links(&self) -> usize {
        self.positions.len()
    }

    /// The numbers of the tones that hold the channel.
    pub fn tones(&self) -> Vec<i16> {
        self.plan
            .used()
            .into_iter()
            .zip(&self.positions[0])
            .filter_map(|(tone, at)| at.and(Some(tone)))
            .collect()
    }

    pub fn spacing_hz(&self) -> f64 {
        self.plan.spacing_hz()
    }

    /// Leaves out the values from this position on.
    pub(in crate::capture) fn truncate(&mut self, count: usize) {
        self.positions.iter_mut().flatten().for_each(|at| *at = at.filter(|&at| at < count));
    }

    /// Whether the nulls among a row's `values` are in place, or `None` if there are too few to tell.
    pub(in crate::capture) fn fits(&self, values: &[Complex32]) -> Option<bool> {
        let power = |at: &usize| values[*at].norm_sqr().max(0.0);
        let probes = self.positions[0].iter().step_by(4).flatten();
        (self.quiet.len() >= 4).then(|| 10.0 * mean(self.quiet.iter().map(power)) <= mean(probes.map(power)))
    }

    /// Puts the used tones of a row's `values` in `out`, link by link, with zero for those that hold no channel.
    pub(in crate::capture) fn gather(&self, values: &[Complex32], out: &mut Vec<Complex32>) {
        // A link that was zero at first can come to life, and such frames then have another shape.
        let is_filled =
            |link: &&Vec<Option<usize>>| link.iter().flatten().any(|&at| values[at] != Complex32::ZERO);
        let all =
            self.with_empty_links.as_ref().filter(|all| all.iter().filter(is_filled).count() > self.links());
        out.clear();
        for link in all.unwrap_or(&self.positions) {
            out.extend(link.iter().map(|at| at.map_or(Complex32::ZERO, |at| values[at])));
        }
    }

    /// Writes the tones of `rows`, which are in standard layout, to `out`: (link, tone, row).
    pub fn unpack(&self, rows: ArrayView2<'_, f32>, mut out: ArrayViewMut3<'_, Complex32>) {
        const TILE: usize = 64;
        let mut tile = vec![Vec::new(); TILE];
        for (rows, mut out) in
            rows.axis_chunks_iter(Axis(0), TILE).zip(out.axis_chunks_iter_mut(Axis(2), TILE))
        {
            for (row, values) in rows.outer_iter().zip(&mut tile) {
                self.parts.write(&row.to_slice().unwrap_or_default()[self.window.clone()], values);
            }
            for (link, mut tones) in self.positions.iter().zip(out.outer_iter_mut()) {
                for (&at, mut tone) in link.iter().flatten().zip(tones.outer_iter_mut()) {
                    for (out, value) in tone.iter_mut().zip(tile.iter().map(|values| values[at])) {
                        *out = if self.imaginary_first { Complex32::new(value.im, value.re) } else { value };
                    }
                }
            }
        }
    }
}
