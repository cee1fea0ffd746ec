//! The ways in which a row of values can hold links and tones, and whether its nulls bear one out.

use crate::capture::error::Reason;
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
const LINK_COUNTS: [u8; 9] = [16, 12, 9, 8, 6, 4, 3, 2, 1];

/// A row as fields of equal size, one for each link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub plan: Plan,
    pub order: Order,
    pub links: u8,
    /// The values before the fields: an ESP32's legacy field, or an empty part of the band.
    pub lead: usize,
    /// Whether the links take turns tone by tone, in place of following each other.
    pub interleaved: bool,
}

impl Layout {
    pub const fn new(plan: Plan, order: Order, links: u8) -> Self {
        Self { plan, order, links, lead: 0, interleaved: false }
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
        const FIELDS: [(Plan, Order); 9] = [
            (Plan::Ht20, Order::full(64, false)),
            (Plan::Ht40, Order::full(128, false)),
            (Plan::Vht80, Order::full(256, false)),
            (Plan::Vht160, Order::full(512, false)),
            (Plan::Legacy, Order::between(-26, 26, false)),
            (Plan::Ht20, Order::between(-28, 28, false)),
            (Plan::Ht40, Order::between(-58, 58, false)),
            (Plan::Vht80, Order::between(-122, 122, false)),
            (Plan::He80, Order::full(1024, false)),
        ];
        let ascending = Self::filling(count, FIELDS);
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

    /// The layouts of `count` values that hold used tones only, ascending.
    pub fn without_nulls(count: usize) -> Vec<Self> {
        use Plan::{Grouped20, He80, He160, Ht20, Ht40, Legacy, Radar40, Vht80, Vht160};
        let plans = [Grouped20, Legacy, Ht20, Ht40, Vht80, Vht160, He80, He160];
        let mut layouts: Vec<Self> = Self::filling(count, plans.map(|plan| (plan, Order::USED))).collect();
        layouts.reverse();
        let after_legacy = [(Ht20, 1), (Ht20, 2), (Ht40, 1), (Radar40, 1), (Radar40, 2)]
            .map(|(plan, links)| Self::new(plan, Order::USED, links).after(Legacy.count()));
        layouts.extend(after_legacy.into_iter().filter(|layout| layout.end() == count));
        layouts
    }

    fn filling<const N: usize>(count: usize, fields: [(Plan, Order); N]) -> impl Iterator<Item = Self> {
        LINK_COUNTS.into_iter().filter(move |&links| count.is_multiple_of(links.into())).flat_map(
            move |links| {
                let layouts = fields.into_iter().map(move |(plan, order)| Self::new(plan, order, links));
                layouts.filter(move |layout| layout.end() == count)
            },
        )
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
        self.lead
            + if self.interleaved {
                place * usize::from(self.links) + link
            } else {
                link * self.size() + place
            }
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
            Plan::Vht80 | Plan::He20 => (2, 122),
            Plan::Vht160 => (6, 250),
            _ => (3, 500),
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
            // Its own nulls are among those of other layouts. The guards that end the legacy field are not.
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

    /// The values at a row's start to disregard where nothing says whether they are junk.
    pub fn junk_values(&self) -> usize {
        if self.has_guards() { 2 } else { 0 }
    }

    /// The first of `layouts` whose nulls are quiet, unless a later one's are far quieter.
    pub fn by_nulls(layouts: impl IntoIterator<Item = Self>, power: &[f32], junk: usize) -> Option<Self> {
        let fitting =
            layouts.into_iter().filter_map(|layout| Some((layout, layout.null_share(power, junk)?)));
        fitting.reduce(|best, next| if 2.5 * next.1 < best.1 { next } else { best }).map(|(layout, _)| layout)
    }

    pub fn describe(&self) -> String {
        let links = match self.links {
            1 => String::new(),
            links if self.interleaved => format!("{links} interleaved links of "),
            links => format!("{links} links of "),
        };
        let order = if self.order.upper_first { "in FFT order" } else { "ascending" };
        let kind = match (self.plan, self.order.range) {
            (Plan::Numbered(_), _) => "of no known plan, numbered one after another,",
            (_, None) => "without nulls,",
            _ => "with nulls,",
        };
        let lead = if self.lead > 0 { format!(", after {} others", self.lead) } else { String::new() };
        format!("{links}{} tones {kind} {order}{lead}", self.size())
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
