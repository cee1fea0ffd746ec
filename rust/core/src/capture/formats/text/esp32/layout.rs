//! The ways in which an ESP32's row can hold streams and tones, and the evidence for each: where the null tones
//! lie, and where the two halves of the band join smoothly (the seams).

use num_complex::Complex32;

use crate::capture::error::Reason;
use crate::capture::rows::lagged;
use crate::capture::tones::{Order, Plan};

pub const NULLS_MISPLACED: Reason = "lines whose nulls are out of place";

/// Nulls have less than this share of the mean power. Those next to a used tone take some of its power.
const QUIET: f32 = 0.1;
/// Under this share no other layout is tried.
const CLEAR: f32 = 0.03;
/// Nulls at the carrier alone are few, so a fade could pass for them. Where chips store only those, they are zero.
const QUIET_AT_CARRIER: f32 = 0.01;
/// Below this share, noise decides which nulls are quieter.
const SILENT: f32 = 0.004;

/// A row as fields of equal size, one for each link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub plan: Plan,
    pub order: Order,
    pub links: u8,
    /// The values before the fields: an ESP32's legacy field, or an empty part of the band.
    pub lead: usize,
}

impl Layout {
    pub const fn new(plan: Plan, order: Order, links: u8) -> Self {
        Self { plan, order, links, lead: 0 }
    }

    pub const fn after(self, lead: usize) -> Self {
        Self { lead, ..self }
    }

    /// The same with the halves of the band exchanged.
    pub fn turned(self) -> Self {
        Self { order: Order { upper_first: !self.order.upper_first, ..self.order }, ..self }
    }

    /// The layouts of `count` values that have nulls. Those with more links come first, as the nulls of a wide
    /// field lie among those of two narrow ones.
    pub fn with_nulls(count: usize) -> Vec<Self> {
        const FIELDS: [(Plan, Order); 7] = [
            (Plan::Ht20, Order::full(64, false)),
            (Plan::Ht40, Order::full(128, false)),
            (Plan::Vht80, Order::full(256, false)),
            (Plan::Legacy, Order::between(-26, 26, false)),
            (Plan::Ht20, Order::between(-28, 28, false)),
            (Plan::Ht40, Order::between(-58, 58, false)),
            (Plan::Vht80, Order::between(-122, 122, false)),
        ];
        let fields =
            [3, 2, 1].into_iter().flat_map(|links| FIELDS.map(|(plan, order)| Self::new(plan, order, links)));
        let ascending = fields.filter(|layout| layout.end() == count);
        let mut layouts: Vec<Self> = ascending.flat_map(|layout| [layout, layout.turned()]).collect();
        // With a secondary channel, Espressif's guide and its esp-radar disagree on where an HT20 field starts.
        let after_legacy = |plan, low, high, upper_first, links| {
            Self::new(plan, Order::between(low, high, upper_first), links).after(64)
        };
        match count {
            128 => layouts.insert(0, after_legacy(Plan::Ht20, -30, 33, false, 1)),
            188 => layouts.push(after_legacy(Plan::Ht20, -30, 31, false, 2)),
            190 => layouts.extend(
                [(-32, 30), (-30, 31)].map(|(low, high)| after_legacy(Plan::Ht20, low, high, false, 2)),
            ),
            192 => layouts.extend([
                after_legacy(Plan::Ht40, -64, 63, true, 1),
                after_legacy(Plan::Ht20, -30, 33, false, 2),
            ]),
            306 => layouts.push(after_legacy(Plan::Ht40, -60, 60, true, 2)),
            _ => {}
        }
        layouts
    }

    /// The values of one link.
    pub fn size(&self) -> usize {
        self.order.count(self.plan)
    }

    /// The position after the last value.
    pub fn end(&self) -> usize {
        self.lead + usize::from(self.links) * self.size()
    }

    /// The position in the row of a link's `place`th stored value.
    pub fn position(&self, link: usize, place: usize) -> usize {
        self.lead + link * self.size() + place
    }

    /// For each link, the positions of the used tones, ascending.
    pub fn used_positions(&self) -> Vec<Vec<usize>> {
        let places = self.order.positions(self.plan, &self.plan.used());
        (0..self.links.into())
            .map(|link| places.iter().map(|&place| self.position(link, place)).collect())
            .collect()
    }

    /// The place in a field of `tone`, where nulls are stored too.
    pub fn place(&self, tone: i16) -> usize {
        let size = self.size() as i16;
        let lowest = self.order.range.map_or(0, |(low, _)| low);
        (if self.order.upper_first { tone.rem_euclid(size) } else { tone - lowest }) as usize
    }

    /// The tones that are empty in every frame: the guards, or else those at the carrier. Next to guards the
    /// carrier's do not count, as some chips fill them in.
    pub fn null_tones(&self) -> impl Iterator<Item = i16> + use<> {
        let (innermost, outermost) = match self.plan {
            Plan::Legacy if self.size() < 57 => (1, 26),
            Plan::Legacy | Plan::Ht20 => (1, 28),
            Plan::Ht40 => (2, 58),
            _ => (2, 122),
        };
        let (low, high) = self.order.range.unwrap_or((0, 0));
        let centre = if high == outermost { innermost } else { 0 };
        (low..-outermost).chain(1 - centre..centre).chain(outermost + 1..=high)
    }

    /// The mean power of the nulls as a share of the whole's, if they are quiet. `junk` values lead the row.
    fn null_share(&self, power: &[f32], junk: usize) -> Option<f32> {
        let fields = power.get(self.lead..self.end())?;
        self.order.range?;
        let (mut count, mut total) = (0.0, 0.0);
        for place in self.null_tones().map(|tone| self.place(tone)) {
            for position in (0..self.links.into()).map(|link| self.position(link, place)) {
                if position >= junk {
                    (count, total) = (count + 1.0, total + power[position]);
                }
            }
        }
        if self.order.range == Some((-30, 33)) {
            // Other layouts have this one's nulls too, so the guard tones that end the legacy field must confirm it.
            (count, total) = (count + 5.0, total + power[59..64].iter().sum::<f32>());
        }
        if count == 0.0 {
            // Junk covers the only null, so the layout fits unless another fits better.
            return Some(QUIET);
        }
        let share = total / count / mean(fields);
        (share < if self.has_guards() { QUIET } else { QUIET_AT_CARRIER }).then_some(share.max(SILENT))
    }

    /// Whether the nulls are where this layout has them, in a row whose values have this `power`.
    pub fn has_nulls(&self, power: &[f32], junk: usize) -> bool {
        self.null_share(power, junk).is_some()
    }

    /// Whether they are so quiet that no other layout need be tried.
    pub fn has_clear_nulls(&self, power: &[f32], junk: usize) -> bool {
        self.null_share(power, junk).is_some_and(|share| share < CLEAR)
    }

    /// Whether there are nulls at the edges of the band.
    pub fn has_guards(&self) -> bool {
        self.null_tones().any(|tone| tone.abs() > 2)
    }

    /// The first of `layouts` whose nulls are quiet, unless a later one's are far quieter.
    pub fn by_nulls(layouts: impl IntoIterator<Item = Self>, power: &[f32], junk: usize) -> Option<Self> {
        let fitting =
            layouts.into_iter().filter_map(|layout| Some((layout, layout.null_share(power, junk)?)));
        fitting.reduce(|best, next| if 2.5 * next.1 < best.1 { next } else { best }).map(|(layout, _)| layout)
    }
}

/// The evidence for the order of a field that has no nulls. Its two halves meet smoothly at the carrier: in the
/// middle of the field if the tones ascend, and between its end and its start in FFT order.
#[derive(Clone, Copy, Default)]
pub struct Seams {
    middle: f32,
    ends: f32,
    /// The roughness between neighbours within a half.
    roughness: f32,
    pub rows: usize,
}

impl Seams {
    /// How many times rougher the wrong seam must be for the order to be certain.
    const CLEAR: f32 = 4.0;

    pub fn add(&mut self, layout: &Layout, row: &[Complex32]) {
        let (size, half) = (layout.size(), layout.size() / 2);
        for link in 0..layout.links.into() {
            // Wide frames turn the phase of each 20 MHz, so only magnitudes join up.
            let value = |place| match row[layout.position(link, place)] {
                value if layout.plan.width_mhz() > 20 => value.norm().into(),
                value => value,
            };
            let field: Vec<Complex32> = (0..size).map(value).collect();
            let step = Complex32::cis((lagged(&field[..half], 1) + lagged(&field[half..], 1)).arg());
            let roughness = |before: usize, after: usize, turn: Complex32| {
                let (before, after) = (field[before], field[after]);
                let roughness = (before * turn - after).norm_sqr() / (before.norm_sqr() + after.norm_sqr());
                if roughness.is_finite() { roughness } else { 0.0 }
            };
            // An ESP32's first value can be junk, so each seam is also judged one tone further on.
            let seam = |before, after| {
                roughness(before, after, step.powi(2)).min(roughness(before, after + 1, step.powi(3)))
            };
            self.middle += seam(half - 1, half);
            self.ends += seam(size - 1, 0);
            let within =
                (2..size).filter(|&place| place != half).map(|place| roughness(place - 1, place, step));
            self.roughness += within.sum::<f32>() / size as f32;
        }
        self.rows += 1;
    }

    /// Whether the upper half comes first, if the seams tell.
    pub fn upper_first(&self) -> Option<bool> {
        let is_break = |seam: f32, other: f32| seam > Self::CLEAR * (other + self.roughness);
        (is_break(self.middle, self.ends) || is_break(self.ends, self.middle))
            .then_some(self.middle > self.ends)
    }
}

/// Summed in lanes, so that it is vectorised.
fn mean(values: &[f32]) -> f32 {
    let (chunks, rest) = values.as_chunks::<8>();
    let lanes =
        chunks.iter().fold([0.0; 8], |sums, chunk| std::array::from_fn(|lane| sums[lane] + chunk[lane]));
    lanes.iter().chain(rest).sum::<f32>() / values.len() as f32
}

#[cfg(test)]
mod tests {
    use super::*;

    fn power_of(layout: Layout, count: usize) -> Vec<f32> {
        let mut power = vec![0.0; count];
        power[..layout.lead.min(59)].fill(400.0);
        layout.used_positions().concat().into_iter().for_each(|position| power[position] = 400.0);
        power
    }

    #[test]
    fn nulls_tell_every_layout_from_the_others_of_its_length() {
        for count in [53, 57, 64, 114, 117, 128, 188, 190, 192, 234, 245, 256, 306] {
            let layouts = Layout::with_nulls(count);
            assert!(!layouts.is_empty());
            for &layout in &layouts {
                assert_eq!(Layout::by_nulls(layouts.clone(), &power_of(layout, count), 0), Some(layout));
            }
        }
    }

    #[test]
    fn a_row_without_nulls_fits_none() {
        assert_eq!(Layout::by_nulls(Layout::with_nulls(128), &[9.0; 128], 2), None);
        assert_eq!(Layout::by_nulls(Layout::with_nulls(128), &[0.0; 128], 2), None);
    }
}
