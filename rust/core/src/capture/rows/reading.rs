//! Finding the parts, links and tones of rows from a sample of them.

use ndarray::{ArrayView2, ArrayViewMut3, Axis};
use num_complex::Complex32;

use super::layout::Layout;
use super::parts::{Form, Parts};
use super::smoothness::{Seams, coherence, contrast};
use super::{FEWEST_NUMBERS, MOST_NUMBERS};
use crate::capture::error::Reason;
use crate::capture::tones::{Order, Plan};

/// The most tones of no known plan.
const MOST_NUMBERED: usize = 2048;
/// The least coherence of a channel. Complex noise has about 0.15, and its magnitudes 0.79.
const COHERENT: f32 = 0.5;
const COHERENT_AMPLITUDES: f32 = 0.85;

/// What bears a layout out, from the weakest to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evidence {
    Nothing,
    /// The count is that of a plan, and where there are several links their ends show.
    Count,
    Nulls,
}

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

/// The values of a few rows, with zero in place of what is not finite.
struct Sample {
    rows: Vec<Vec<Complex32>>,
    /// For each position, its magnitude in each row.
    magnitudes: Vec<Vec<f32>>,
    /// For each position, the median of those.
    levels: Vec<f32>,
}

fn median(values: impl Iterator<Item = f32>) -> f32 {
    let mut values: Vec<f32> = values.collect();
    let middle = values.len() / 2;
    *values.select_nth_unstable_by(middle, f32::total_cmp).1
}

impl Sample {
    fn new(parts: Parts, numbers: &[&[f32]]) -> Self {
        let mut rows: Vec<_> = numbers.iter().map(|row| parts.values(row)).collect();
        rows.iter_mut()
            .flatten()
            .filter(|value| !value.norm_sqr().is_finite())
            .for_each(|value| *value = Complex32::ZERO);
        let column = |position: usize| rows.iter().map(|row| row[position].norm_sqr().sqrt()).collect();
        let magnitudes: Vec<Vec<f32>> = (0..rows[0].len()).map(column).collect();
        let levels = magnitudes.iter().map(|column| median(column.iter().copied())).collect();
        Self { rows, magnitudes, levels }
    }

    fn contrast(&self, a: usize, b: usize) -> f32 {
        let pairs = self.magnitudes[a].iter().zip(&self.magnitudes[b]);
        pairs.map(|(&a, &b)| contrast(a, b)).sum::<f32>() / self.rows.len() as f32
    }

    fn roughness(&self, layout: &Layout) -> f32 {
        let links = narrowed(*layout).used_positions();
        let steps = || links.iter().flat_map(|link| link.windows(2));
        steps().map(|pair| self.contrast(pair[0], pair[1])).sum::<f32>() / steps().count() as f32
    }

    /// The first of `layouts`, unless a later one is clearly smoother.
    fn smoothest(&self, layouts: impl IntoIterator<Item = Layout>) -> Option<(Layout, f32)> {
        let judged = layouts.into_iter().map(|layout| (layout, self.roughness(&layout)));
        judged.reduce(|best, next| if next.1 < 0.9 * best.1 { next } else { best })
    }

    /// Whether most nulls on either side lie far below the nearest used tone, or far above it as Broadcom's junk does.
    fn shows_nulls(&self, layout: &Layout) -> bool {
        let used = narrowed(*layout).plan.used();
        let is_odd = |(link, tone): (usize, i16)| {
            let level = |tone| self.levels[layout.position(link, layout.place(tone))];
            let nearest = level(used[used.partition_point(|&other| other < tone).min(used.len() - 1)]);
            // Without guards the nulls are few, so only zeros are evidence.
            if layout.has_guards() {
                nearest > 0.0 && contrast(level(tone), nearest) > 0.3
            } else {
                level(tone) < nearest / 10.0
            }
        };
        // Links that a reader allowed for and never filled show nothing.
        let is_filled = |&link: &usize| self.levels[layout.position(link, layout.place(used[4]))] > 0.0;
        let mut links = (0..layout.links.into()).filter(is_filled).peekable();
        links.peek().is_some()
            && links.all(|link| {
                [true, false].into_iter().all(|is_lower| {
                    let side = || {
                        layout.null_tones().filter(|&tone| (tone < 0) == is_lower).map(|tone| (link, tone))
                    };
                    5 * side().filter(|&null| is_odd(null)).count() >= 3 * side().count()
                })
            })
    }

    /// The part of a wide FFT that narrower frames fill, where the rest is noise 18 dB below it.
    fn occupied(&self) -> Option<Layout> {
        let count = Some(self.levels.len()).filter(|count| [128, 256, 512].contains(count))?;
        let blocks: Vec<f32> = self.levels.chunks(64).map(|block| median(block.iter().copied())).collect();
        let strongest = blocks.iter().copied().fold(0.0, f32::max);
        let is_noise = |level: &f32| *level > 0.0 && 8.0 * level < strongest;
        let first = blocks.iter().position(|level| !is_noise(level))?;
        let width = blocks.len() - first - blocks.iter().rev().take_while(|level| is_noise(level)).count();
        let layout =
            Layout::new(Plan::of_blocks(width), Order::full(64 * width as i16, false), 1).after(64 * first);
        (width.is_power_of_two() && 64 * width < count && self.shows_nulls(&layout)).then_some(layout)
    }

    /// Whether the ends of the fields are rougher than their insides.
    fn shows_fields(&self, layout: &Layout, roughness: f32) -> bool {
        let starts = (0..layout.links.into()).map(|link| layout.position(link, 0)).filter(|&start| start > 0);
        let seams: Vec<f32> = starts.map(|start| self.contrast(start - 1, start)).collect();
        seams.iter().sum::<f32>() >= 3.0 * roughness * seams.len() as f32
    }

    /// Whether a link's 20 MHz field has the tones that legacy frames lack. Nexmon writes over the last of them.
    fn has_ht_tones(&self, layout: &Layout, link: usize) -> bool {
        [(-28, -26), (-27, -26), (27, 26)].into_iter().all(|(outer, inner)| {
            let at = |tone| layout.position(link, layout.place(tone));
            self.contrast(at(outer), at(inner)) < 0.25
        })
    }

    /// `layout`, with what its 20 MHz fields turn out to be: legacy, HT, or an ESP32's legacy one and then HT.
    fn settled(&self, layout: Layout) -> Layout {
        let last = usize::from(layout.links) - 1;
        match layout.size() {
            64 if !self.has_ht_tones(&layout, last) => narrowed(layout),
            64 if layout.lead == 0
                && matches!(last, 1 | 2)
                && !layout.interleaved
                && !self.has_ht_tones(&layout, 0) =>
            {
                Layout { links: layout.links - 1, ..layout }.after(64)
            }
            _ => layout,
        }
    }

    /// The layout, its roughness and what bears it out.
    fn layout(&self, upper_first: Option<bool>) -> Option<(Layout, f32, Evidence)> {
        let count = self.levels.len();
        let either_way = |layouts: Vec<Layout>| {
            let interleaved = layouts.iter().filter(|layout| layout.links > 1 && layout.lead == 0);
            let interleaved: Vec<_> =
                interleaved.map(|&layout| Layout { interleaved: true, ..layout }).collect();
            layouts.into_iter().chain(interleaved)
        };
        if let Some(layout) = self.occupied() {
            return Some((self.settled(layout), self.roughness(&layout), Evidence::Nulls));
        }
        let mut with_nulls = Layout::with_nulls(count);
        with_nulls.retain(|layout| upper_first.is_none_or(|wanted| layout.order.upper_first == wanted));
        if let Some((layout, roughness)) =
            self.smoothest(either_way(with_nulls.clone()).filter(|layout| self.shows_nulls(layout)))
        {
            return Some((self.settled(layout), roughness, Evidence::Nulls));
        }
        if let Some((layout, roughness)) = self.smoothest(either_way(Layout::without_nulls(count))) {
            let is_shown = layout.interleaved || self.shows_fields(&layout, roughness);
            if is_shown || layout.lead == 0 {
                return Some((layout, roughness, if is_shown { Evidence::Count } else { Evidence::Nothing }));
            }
        }
        // Simulations and some tools fill the nulls in.
        with_nulls.retain(|layout| layout.links == 1 && layout.lead == 0 && layout.size().is_power_of_two());
        let numbered =
            (count <= MOST_NUMBERED).then(|| Layout::new(Plan::Numbered(count as u16), Order::USED, 1));
        let (layout, roughness) = self.smoothest(with_nulls).or_else(|| self.smoothest(numbered))?;
        Some((layout, roughness, Evidence::Nothing))
    }

    /// For each used tone, whether it is neither zero, nor stuck, nor far from the level of the tones around it.
    fn live_tones(&self, positions: &[Vec<usize>]) -> Vec<bool> {
        const AROUND: usize = 4;
        let count = positions[0].len();
        let levels: Vec<f32> =
            (0..count).map(|tone| positions.iter().map(|link| self.levels[link[tone]]).sum()).collect();
        let is_stuck = |tone: usize| {
            positions
                .iter()
                .all(|link| self.rows.iter().all(|row| row[link[tone]] == self.rows[0][link[tone]]))
        };
        let stuck: Vec<bool> = (0..count).map(is_stuck).collect();
        let most_move = self.rows.len() >= 16 && 4 * stuck.iter().filter(|&&stuck| stuck).count() < count;
        let is_live = |tone: usize| {
            let around =
                median(levels[tone.saturating_sub(AROUND)..count.min(tone + AROUND + 1)].iter().copied());
            let ratio = levels[tone] / around;
            let most = if stuck[tone] && most_move { 2.0 } else { 5.0 };
            levels[tone] > 0.0 && (around == 0.0 || (0.25 / most..most).contains(&ratio))
        };
        (0..count).map(is_live).collect()
    }
}

/// A full 20 MHz FFT as a legacy frame fills it. Only those tones are certain to be there.
fn narrowed(layout: Layout) -> Layout {
    if layout.size() == 64 && layout.plan == Plan::Ht20 {
        Layout { plan: Plan::Legacy, ..layout }
    } else {
        layout
    }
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
