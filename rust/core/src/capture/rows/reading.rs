//! Finding the parts, links and tones of rows from a sample of them.

use ndarray::{ArrayView2, ArrayViewMut3, Axis};
use num_complex::Complex32;

use super::layout::Layout;
use super::parts::{Form, Parts};
use super::sample::{Evidence, Sample, median};
use super::smoothness::{Seams, coherence};
use super::{FEWEST_NUMBERS, MOST_NUMBERS};
use crate::capture::error::Reason;
use crate::capture::tones::{Order, Plan};

/// The least coherence of a channel. Complex noise has about 0.15, and its magnitudes 0.79.
const COHERENT: f32 = 0.5;
const COHERENT_AMPLITUDES: f32 = 0.85;

/// How to read rows of one length.
#[derive(Clone, Debug)]
pub struct Reading {
    pub parts: Parts,
    pub(in crate::capture) layout: Layout,
    pub evidence: Evidence,
    /// The mean contrast between neighbouring tones. Of two readings of the same numbers the lower is right.
    pub roughness: f32,
    pub coherence: f32,
    /// Whether the nulls, or else the seams, showed the order of the tones.
    is_order_certain: bool,
    /// For each link, the position of each used tone.
    positions: Vec<Vec<usize>>,
    /// For each used tone, whether it holds the channel and not zeros or junk.
    is_live: Vec<bool>,
}

impl Reading {
    /// The reading of equally long `rows`. The caller may know their `parts`, and the order of their tones.
    pub fn of(rows: &[&[f32]], parts: Option<Parts>, upper_first: Option<bool>) -> Result<Self, Reason> {
        match rows.first().map_or(0, |row| row.len()) {
            ..FEWEST_NUMBERS => return Err("rows of fewer than 16 numbers"),
            FEWEST_NUMBERS..=MOST_NUMBERS => {}
            _ => return Err("rows of more than the limit of 16,384 numbers"),
        }
        let parts = parts.map_or_else(|| Parts::of(rows), |parts| Ok(parts.checked(rows)))?;
        let sample = Sample::new(parts, rows);
        let (mut layout, roughness, evidence) = match sample.levels.len() {
            26 if parts.is_imaginary_first() => {
                Some((Layout::new(Plan::Alternate, Order::USED, 1), 0.0, Evidence::Count))
            }
            _ => sample.layout(upper_first),
        }
        .ok_or("rows of more numbers than any frame has (a row must be a frame, not a subcarrier)")?;
        if parts.is_imaginary_first() && layout.plan == Plan::Vht80 {
            // An ESP32 has that many tones only in HE frames.
            layout.plan = Plan::He20;
        }
        let mut is_order_certain = evidence == Evidence::Nulls || upper_first.is_some();
        if layout.order.range.is_none() && layout.plan != Plan::Grouped20 {
            let mut seams = Seams::default();
            sample.rows.iter().for_each(|row| seams.add(&layout, row));
            // What is left of a full FFT keeps its guards, which lie in the middle in FFT order.
            let middle = layout.size() / 2;
            let is_hollow =
                layout.links == 1 && sample.levels[middle - 2..=middle + 2].iter().all(|&level| level == 0.0);
            let shown = is_hollow.then_some(true).or(seams.upper_first());
            is_order_certain |= shown.is_some();
            layout.order.upper_first = upper_first.or(shown).unwrap_or(false);
        }
        is_order_certain |= layout.plan == Plan::Grouped20;

        let positions = layout.used_positions();
        let mut is_live = sample.live_tones(&positions);
        // The first four bytes of an ESP32's list are junk together. The null among them shows whether they are.
        let null_is_junk = sample.levels[0] > 0.0 && sample.levels.get(32) == Some(&0.0);
        if layout.size() == 64 && layout.order.upper_first && layout.lead == 0 && null_is_junk {
            positions[0].iter().zip(&mut is_live).for_each(|(&position, is_live)| *is_live &= position != 1);
        }
        let mut reading =
            Self { parts, layout, evidence, roughness, coherence: 0.0, is_order_certain, positions, is_live };
        let live = |link: &Vec<usize>, row: &Vec<Complex32>| {
            reading.live(link).map(|position| row[position]).collect::<Vec<_>>()
        };
        let best_link =
            |row| reading.positions.iter().map(|link| coherence(&live(link, row))).fold(0.0, f32::max);
        reading.coherence = median(sample.rows.iter().map(best_link));
        Ok(reading)
    }

    /// Those of `items`, one for each used tone, whose tone is live.
    fn live<T: Copy>(&self, items: &[T]) -> impl Iterator<Item = T> {
        items.iter().zip(&self.is_live).filter(|&(_, &is_live)| is_live).map(|(&item, _)| item)
    }

    /// Whether the rows are a channel when read this way: most tones are live, and they are coherent.
    pub fn is_plausible(&self) -> bool {
        let least = if self.parts.has_phase() { COHERENT } else { COHERENT_AMPLITUDES };
        let is_assumed = self.evidence == Evidence::Nothing && self.layout.order.range.is_some();
        let most_dead = self.is_live.len() / if is_assumed { 16 } else { 3 };
        self.is_live.iter().filter(|&&is_live| !is_live).count() <= most_dead
            && (self.coherence >= least
                || (self.evidence == Evidence::Nulls && self.layout.size().is_power_of_two()))
    }

    pub fn links(&self) -> usize {
        self.positions.len()
    }

    /// The numbers of the live tones.
    pub fn tones(&self) -> Vec<i16> {
        self.live(&self.layout.plan.used()).collect()
    }

    pub fn spacing_hz(&self) -> f64 {
        self.layout.plan.spacing_hz()
    }

    pub fn describe(&self) -> String {
        let used = self.layout.plan.used().into_iter().zip(&self.is_live);
        let dead: Vec<String> =
            used.filter(|&(_, &is_live)| !is_live).map(|(tone, _)| tone.to_string()).collect();
        let dead = match dead.len() {
            0 => String::new(),
            1 => format!("; tone {} holds no channel", dead[0]),
            2..=8 => format!("; tones {} hold no channel", dead.join(", ")),
            count => format!("; {count} more hold no channel"),
        };
        self.layout.describe() + &dead
    }

    /// What the numbers leave open, each with the option that settles it. Names may have told the parts.
    pub fn doubts(&self, are_parts_named: bool) -> Vec<String> {
        let is_real_first = matches!(self.parts, Parts::Pairs { form: Form::RealFirst, .. });
        let doubts = [
            (
                !self.is_order_certain && self.parts.has_phase(),
                "the tones are read as ascending: if they are in FFT order, give tone_order= (--tone-order)",
            ),
            (
                is_real_first && !are_parts_named,
                "the real part is taken to come first: if the imaginary part does, give iq_order= (--iq-order)",
            ),
        ];
        doubts.into_iter().filter(|&(is_open, _)| is_open).map(|(_, doubt)| doubt.to_owned()).collect()
    }

    /// Puts the used tones of a row's `values` in `out`, link by link, with zero for those that are not live.
    pub(in crate::capture) fn gather(&self, values: &[Complex32], out: &mut Vec<Complex32>) {
        out.clear();
        for link in &self.positions {
            let tones = link.iter().zip(&self.is_live);
            out.extend(
                tones.map(|(&position, &is_live)| if is_live { values[position] } else { Complex32::ZERO }),
            );
        }
    }

    /// Writes the live tones of all `rows` to `out`: (link, tone, row).
    pub fn unpack(
        &self,
        rows: ArrayView2<'_, f32>,
        imaginary_first: bool,
        mut out: ArrayViewMut3<'_, Complex32>,
    ) {
        const TILE: usize = 64;
        let exchange = imaginary_first && self.parts.has_phase();
        let (mut tile, mut numbers) = (vec![Vec::new(); TILE], Vec::new());
        for (rows, mut out) in
            rows.axis_chunks_iter(Axis(0), TILE).zip(out.axis_chunks_iter_mut(Axis(2), TILE))
        {
            for (row, values) in rows.outer_iter().zip(&mut tile) {
                numbers.clear();
                numbers.extend(row.iter());
                self.parts.write(&numbers, values);
            }
            for (link, mut tones) in self.positions.iter().zip(out.outer_iter_mut()) {
                for (position, mut tone) in self.live(link).zip(tones.outer_iter_mut()) {
                    for (out, values) in tone.iter_mut().zip(&tile) {
                        let value = values[position];
                        *out = if exchange { Complex32::new(value.im, value.re) } else { value };
                    }
                }
            }
        }
    }
}
