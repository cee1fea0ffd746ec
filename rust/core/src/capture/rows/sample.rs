//! What the magnitudes in a few rows show of their layout and of their dead tones.

use num_complex::Complex32;

use super::layout::Layout;
use super::parts::Parts;
use super::smoothness::contrast;
use crate::capture::tones::{Order, Plan};
use crate::support::statistics::quantile;

/// The most tones of no known plan.
const MOST_NUMBERED: usize = 2048;

/// What bears a layout out, from the weakest to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evidence {
    Nothing,
    /// The count is that of a plan, and where there are several links their ends show.
    Count,
    Nulls,
}

/// The values of a few rows, with zero in place of what is not finite.
pub struct Sample {
    pub rows: Vec<Vec<Complex32>>,
    /// For each position, its magnitude in each row.
    magnitudes: Vec<Vec<f32>>,
    /// For each position, the median of those.
    pub levels: Vec<f32>,
}

/// Of two middle values, the upper.
pub fn median(values: impl Iterator<Item = f32>) -> f32 {
    quantile(&mut values.collect::<Vec<_>>(), 0.5)
}

impl Sample {
    pub fn new(parts: Parts, numbers: &[&[f32]]) -> Self {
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
    pub fn layout(&self, upper_first: Option<bool>) -> Option<(Layout, f32, Evidence)> {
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
    pub fn live_tones(&self, positions: &[Vec<usize>]) -> Vec<bool> {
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
