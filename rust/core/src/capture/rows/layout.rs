//! Which link and tone each value of a row is, judged by its nulls and by where its smoothness breaks.

use num_complex::Complex32;

use super::MOST_LINKS;
use super::decision::{CLEAR, Decision};
use super::fields::Field;
use super::parts::{Form, Parts};
use super::smoothness::{lagged, mean, median, moments, roughness, step};
use super::window::HOPELESS;
use crate::capture::tones::Plan;

/// The steps on either side of a seam that show what a smooth step is like there.
const AROUND: usize = 4;
/// Phases whose steps from tone to tone agree less than this are noise.
pub const COHERENT: f32 = 0.4;

/// A row as `links` fields, after `lead` values of an ESP32's legacy field.
#[derive(Clone, Debug)]
pub struct Layout {
    pub field: Field,
    pub links: usize,
    /// How many links take turns tone by tone. It is the distance from a tone to the next.
    pub stride: usize,
    pub lead: usize,
    /// The log-odds that it has from its nulls, from the breaks between its links, and beforehand.
    pub nulls: f32,
    pub breaks: f32,
    pub prior: f32,
}

impl Layout {
    pub fn position(&self, link: usize, place: usize) -> usize {
        self.lead + (link / self.stride * self.field.tones.len() + place) * self.stride + link % self.stride
    }

    pub fn describe(&self) -> String {
        let links = match (self.links, self.stride) {
            (1, _) => String::new(),
            (links, 1) => format!("{links} links of "),
            (links, _) => format!("{links} interleaved links of "),
        };
        let lead = if self.lead > 0 { format!(", after {} others", self.lead) } else { String::new() };
        format!("{links}{}{lead}", self.field.describe())
    }
}

/// The values of a sample of rows.
pub struct Sample {
    pub parts: Parts,
    pub stride: usize,
    pub rows: Vec<Vec<Complex32>>,
    /// For each position, its magnitude in each row, and the median of those.
    pub magnitudes: Vec<Vec<f32>>,
    pub levels: Vec<f32>,
    /// For each position, whether it holds neither zeros nor junk.
    pub is_live: Vec<bool>,
    is_stuck: Vec<bool>,
    /// For each row, the mean of the phase steps between tones as unit vectors. It is short if phases are noise.
    pub slopes: Vec<Complex32>,
}

fn unit(value: Complex32) -> Complex32 {
    value / (value.norm_sqr().sqrt() + f32::MIN_POSITIVE)
}

impl Sample {
    /// The samples for the strides worth judging: 1, the one at which magnitudes are smoothest, and the `forced` ones.
    pub fn by_stride(numbers: &[&[f32]], parts: Parts, forced: &[usize]) -> Vec<(Self, f32)> {
        let plain = Self::new(numbers, parts, 1);
        let rough = |stride: usize| {
            let is_filled = |at: &usize| plain.levels[at - stride] > 0.0 && plain.levels[*at] > 0.0;
            let ends = (stride..plain.levels.len()).filter(is_filled).take(128);
            let rough =
                median(ends.map(|at| roughness(&plain.magnitudes[at - stride], &plain.magnitudes[at])));
            if rough > 0.0 { rough } else { 1.0 }
        };
        let count = plain.levels.len();
        let strides = (2..=MOST_LINKS.min(count / 16)).filter(|&stride| count.is_multiple_of(stride));
        // Multiples of the right stride can be as smooth as it is, so the smallest is preferred. Where no stride is
        // smooth, links are taken to follow each other, as they do in most files.
        let along = rough(1);
        let gain = |stride: usize, rough: f32| {
            4.0 * (along / rough).ln() - (stride as f32).ln() - 1.0 - (200.0 * rough).min(6.0)
        };
        let gains =
            strides.map(|stride| (stride, gain(stride, rough(stride)))).collect::<Vec<_>>().into_iter();
        let best = gains.clone().max_by(|a, b| a.1.total_cmp(&b.1)).filter(|best| best.1 > -3.0);
        let is_forced =
            |stride: usize| forced.contains(&stride) || (count == 30 * stride && (2..=9).contains(&stride));
        let others = best.into_iter().chain(gains.filter(|gain| is_forced(gain.0) && Some(*gain) != best));
        let mut samples: Vec<_> =
            others.map(|(stride, gain)| (Self::new(numbers, parts, stride), gain)).collect();
        samples.push((plain, 0.0));
        samples.iter_mut().for_each(|(sample, gain)| *gain += 12.0 * sample.coherence());
        let most = samples.iter().map(|sample| sample.1).fold(0.0, f32::max);
        samples.retain(|(sample, gain)| *gain > most - HOPELESS / 2.0 || is_forced(sample.stride));
        samples.into_iter().map(|(sample, gain)| (sample, gain - most)).collect()
    }

    fn new(numbers: &[&[f32]], parts: Parts, stride: usize) -> Self {
        let values = |row: &&[f32]| {
            let mut values = Vec::new();
            parts.write(row, &mut values);
            values
                .iter()
                .map(|&value| if value.norm_sqr().is_finite() { value } else { Complex32::ZERO })
                .collect()
        };
        let rows: Vec<Vec<Complex32>> = numbers.iter().map(values).collect();
        let slope = |row: &Vec<Complex32>| {
            let units: Vec<Complex32> = row.iter().copied().map(unit).collect();
            lagged(&units, stride) / units.iter().map(Complex32::norm_sqr).sum::<f32>().max(1.0)
        };
        let slopes: Vec<Complex32> = rows.iter().filter(|_| parts.has_phase()).map(slope).collect();
        if let Form::Polar { phase_first, radians } = parts.form
            && radians.is_normal()
            && radians < 1.0
        {
            // Radians that were unwrapped over time grow as large as degrees, but start within one turn.
            let mut phases = parts.pairs(numbers[0]).map(|pair| if phase_first { pair.0 } else { pair.1 });
            let in_radians = Parts { form: Form::Polar { phase_first, radians: 1.0 }, ..parts };
            if phases.all(|phase| phase.abs() < 6.3) {
                return Self::new(numbers, in_radians, stride);
            }
        }
        if matches!(parts.form, Form::Polar { .. })
            && parts.has_phase()
            && median(slopes.iter().map(|slope| slope.norm())) < COHERENT
        {
            return Self::new(numbers, parts.without_phases(), stride);
        }
        let count = rows[0].len();
        let series = |position: usize| rows.iter().map(|row| row[position].norm_sqr().sqrt()).collect();
        let magnitudes: Vec<Vec<f32>> = (0..count).map(series).collect();
        let levels: Vec<f32> = magnitudes.iter().map(|series| median(series.iter().copied())).collect();
        let mut is_stuck: Vec<bool> =
            (0..count).map(|at| rows.iter().all(|row| row[at] == rows[0][at])).collect();
        if rows.len() < 8 || 3 * (0..count).filter(|&at| is_stuck[at] && levels[at] > 0.0).count() > count {
            is_stuck.fill(false);
        }
        let is_live = |at: usize| {
            let near = (at.saturating_sub(AROUND * stride).max(at % stride)..count)
                .step_by(stride)
                .take(2 * AROUND + 1);
            let ratio = levels[at]
                / median(
                    near.filter(|&other| !is_stuck[other])
                        .map(|other| levels[other])
                        .filter(|&level| level > 0.0),
                );
            // Rounded amplitudes can stand still too, but at the level of their neighbours.
            if is_stuck[at] {
                !parts.has_phase() && (0.8..1.25).contains(&ratio)
            } else {
                (0.05..5.0).contains(&ratio)
            }
        };
        Self {
            parts,
            stride,
            is_live: (0..count).map(is_live).collect(),
            rows,
            magnitudes,
            levels,
            is_stuck,
            slopes,
        }
    }

    /// How well the phase steps between tones agree, from 0 to 1.
    pub fn coherence(&self) -> f32 {
        median(self.slopes.iter().map(|slope| slope.norm()))
    }

    /// Every layout of the values at this stride, with its log-odds.
    pub fn layouts(&self, decision: &Decision) -> Vec<(Layout, f32)> {
        let (count, stride, mut found) = (self.levels.len(), self.stride, Vec::new());
        // A column that is no value shows as a break next to an end of the row.
        let ends = -[stride, count - 1].map(|at| self.break_odds(at).clamp(0.0, 3.0)).iter().sum::<f32>();
        for lead in [0, 52, 64].into_iter().filter(|&lead| lead == 0 || (stride == 1 && count > lead + 48)) {
            let legacy = Field::of_size(lead, None)
                .into_iter()
                .filter(|field| field.prior >= 0.0 && field.plan.count() == 52);
            let legacy = legacy
                .map(|field| {
                    self.nulls(&Layout {
                        field,
                        links: 1,
                        stride,
                        lead: 0,
                        nulls: 0.0,
                        breaks: 0.0,
                        prior: 0.0,
                    })
                })
                .reduce(f32::max);
            let most_links = if lead == 0 { MOST_LINKS } else { 2 };
            for links in
                (stride..=most_links).step_by(stride).filter(|&links| (count - lead).is_multiple_of(links))
            {
                for field in Field::of_size((count - lead) / links, decision.known("tone_order")) {
                    // Only HT fields of up to 40 MHz follow a legacy one, and they hold nulls if it does.
                    let is_ht = (56..=114).contains(&field.plan.count()) && field.prior > -5.0;
                    if lead == 0 || (is_ht && (lead == 64) == field.tones.contains(&0)) {
                        let layout =
                            Layout { field, links, stride, lead, nulls: 0.0, breaks: 0.0, prior: 0.0 };
                        found.push(self.scored(layout, legacy.unwrap_or(0.0).max(-6.0) + ends));
                    }
                }
            }
        }
        found
    }

    fn scored(&self, mut layout: Layout, odds: f32) -> (Layout, f32) {
        let (field, links) = (&layout.field, layout.links as f32);
        layout.prior = match field.plan {
            // Each link of an unusual size must show its own break.
            Plan::Numbered(_) => field.prior - 3.0 * (links - 1.0),
            _ => field.prior * links.sqrt() - f32::from(layout.lead > 0),
        };
        let mut score = odds + layout.prior;
        if !field.has_guards() {
            if field.order == "fft" {
                // Whoever takes out the nulls nearly always sorts the tones too. With phases a wrong guess costs more.
                let prior = if self.parts.has_phase() { -2.5 } else { -3.5 };
                let odds = self.filled_links(&layout).into_iter().map(|link| self.order_odds(&layout, link));
                score += prior + (0.7 * odds.sum::<f32>() / links.sqrt()).clamp(-10.0, 8.0);
            }
            layout.breaks = self.breaks(&layout);
        }
        layout.nulls = self.nulls(&layout);
        let score = score + layout.nulls + layout.breaks;
        (layout, score)
    }

    /// The links that hold values. Readers that allow for more antennas than there are leave the others at zero.
    pub fn filled_links(&self, layout: &Layout) -> Vec<usize> {
        let levels =
            |link| (0..layout.field.tones.len()).map(move |place| self.levels[layout.position(link, place)]);
        (0..layout.links).filter(|&link| levels(link).any(|level| level > 0.0)).collect()
    }

    /// The log-odds that nulls and used tones are where `layout` has them.
    fn nulls(&self, layout: &Layout) -> f32 {
        let (tones, used) = (&layout.field.tones, layout.field.plan.used());
        let (edge, has_guards) = (used[used.len() - 1], layout.field.has_guards());
        let mut odds = 0.0;
        let links = self.filled_links(layout);
        for (place, &tone) in tones.iter().enumerate() {
            let positions = links.iter().map(|&link| (link, layout.position(link, place)));
            let Err(above) = used.binary_search(&tone) else {
                odds -= 2.0 * positions.filter(|&(_, at)| !self.is_live[at]).count() as f32;
                continue;
            };
            let nearest = tones.iter().position(|&other| other == used[above.min(used.len() - 1)]);
            for (link, at) in positions {
                let inside = self.levels[layout.position(link, nearest.unwrap_or(tones.len() / 2))];
                // A null lies far below the nearest used tone, or far above it as Broadcom's junk does.
                let stands_out =
                    self.is_stuck[at] || self.levels[at] == 0.0 || step(inside, self.levels[at]).abs() > 0.4;
                let is_empty = self.levels[at] < inside / 8.0;
                odds += match tone.abs() {
                    beyond if beyond > edge + 12 => -f32::from(!is_empty),
                    guard if guard > edge => {
                        if stands_out {
                            1.5
                        } else {
                            -2.5
                        }
                    }
                    // Some chips fill in the tones at the carrier. Without guards they are the only evidence.
                    _ if has_guards => f32::from(stands_out),
                    // A null that starts a row can as well be a column of something else.
                    _ if layout.links == 1 && tones[0] == 0 => {
                        if is_empty {
                            1.0
                        } else {
                            -6.0
                        }
                    }
                    _ => {
                        if is_empty || !self.is_live[at] {
                            4.0
                        } else {
                            -6.0
                        }
                    }
                };
            }
        }
        odds
    }

    /// The log-odds of the breaks that `layout` has along the row.
    fn breaks(&self, layout: &Layout) -> f32 {
        let (tones, is_numbered) = (&layout.field.tones, matches!(layout.field.plan, Plan::Numbered(_)));
        // The edges of the band meet in the middle in FFT order, and many chips have a step at the carrier.
        let middle = tones
            .iter()
            .position(|&tone| (tone < 0) != (tones[0] < 0))
            .filter(|_| (!is_numbered && tones.len() > 30) || tones[0] >= 0);
        let of_link = |link| {
            let before = |place| self.break_odds(layout.position(link, place)).clamp(-4.0, 6.0);
            before(0) + middle.map_or(0.0, before).max(0.0)
        };
        // Links that take turns share their breaks.
        self.filled_links(layout).into_iter().map(of_link).sum::<f32>() / self.stride as f32
    }

    /// How many clear breaks lie a link's length inside the first link of `layout`. A channel has one at most.
    pub fn inner_breaks(&self, layout: &Layout) -> usize {
        let places = 24..layout.field.tones.len().saturating_sub(24);
        places.filter(|&place| self.break_odds(layout.position(0, place)) > CLEAR).count()
    }

    /// The log-odds of the order of a link's tones against the other order. The two halves of the band meet smoothly
    /// at the carrier, while its two edges have little in common. The weights are those of a logistic regression.
    fn order_odds(&self, layout: &Layout, link: usize) -> f32 {
        let places =
            layout.field.tones.iter().zip(0..).map(|(&tone, place)| (tone, layout.position(link, place)));
        let (lower, upper): (Vec<_>, Vec<_>) =
            places.filter(|&(_, at)| self.is_live[at]).partition(|&(tone, _)| tone < 0);
        let (&[.., (below, _)], &[(above, _), _, _, _, ..], 4..) = (&lower[..], &upper[..], lower.len())
        else {
            return 0.0;
        };
        let gap = (above - below).min(4);
        let trend = |tones: &[(i16, usize)]| step(self.levels[tones[0].1], self.levels[tones[3].1]) / 3.0;
        let distance = |first: &[(i16, usize)], second: &[(i16, usize)]| {
            let (from, to) = (first[first.len() - 1].1, second[0].1);
            let (before, after) = (trend(&first[first.len() - 4..]), trend(second));
            let pairs = self.magnitudes[from].iter().zip(&self.magnitudes[to]);
            let (steady, moving) = moments(pairs.map(|(&from, &to)| step(from, to)));
            let jump = steady - f32::from(gap) * (before + after) / 2.0;
            let by_size = (jump.powi(2) + 3e-4).ln()
                + (moving + 1e-5).ln()
                + 0.5 * ((before - after).powi(2) + 3e-5).ln();
            let (steady, moving) = self.phase_step(from, to, gap.into());
            // Wide frames turn the phase of each 20 MHz by a fixed angle.
            let steady = if layout.field.plan.width_mhz() > 20 { 0.0 } else { steady };
            let by_phase = 1.7 * (steady.powi(2) + 1e-3).ln() + 0.7 * (moving + 1e-5).ln();
            if self.parts.has_phase() { 0.7 * by_size + by_phase } else { by_size }
        };
        distance(&upper, &lower) - distance(&lower, &upper)
    }

    /// The mean and the variance of the phase step between two positions, less that of `gap` tones. It is measured
    /// as half the chord, which is to a phase what [`step`] is to a magnitude.
    fn phase_step(&self, from: usize, to: usize, gap: i32) -> (f32, f32) {
        let half_chord = |(row, &slope): (&Vec<Complex32>, &Complex32)| {
            let turn = unit(row[to] * (row[from] * slope.powi(gap)).conj());
            ((1.0 - turn.re).abs() / 2.0).sqrt().copysign(turn.im)
        };
        moments(self.rows.iter().zip(&self.slopes).map(half_chord).collect::<Vec<_>>().into_iter())
    }

    /// The log-odds that the value at a position is no neighbour of the one before it. A break is a mean step unlike
    /// those around it, or a step that fluctuates more than they do. The weights are those of a logistic regression
    /// on the breaks between the links of real captures.
    fn break_odds(&self, after: usize) -> f32 {
        let stride = self.stride;
        let is_step =
            |&to: &usize| [to.wrapping_sub(stride), to].iter().all(|&at| self.is_live.get(at) == Some(&true));
        let around = (1..=AROUND).flat_map(|far| [after.wrapping_sub(far * stride), after + far * stride]);
        let ends: Vec<usize> = [after].into_iter().chain(around).filter(is_step).collect();
        let evidence = |step_to: &dyn Fn(usize) -> (f32, f32)| {
            let steps: Vec<(f32, f32)> = ends.iter().map(|&to| step_to(to)).collect();
            let (own, around) = (steps[0], &steps[1..]);
            let trend = mean(around.iter().take(2).map(|step| step.0));
            let noise = mean(around.iter().take(4).map(|step| step.1)) + 1e-7;
            let bends = mean(around.windows(3).map(|run| (run[2].0 - run[0].0).powi(2)));
            let surprise = (own.0 - trend).powi(2) / (bends + noise / 8.0 + 2e-4);
            (surprise.ln_1p(), (0.5 + 0.5 * own.1 / noise).ln())
        };
        if !is_step(&after) {
            return 0.0;
        }
        let pairs = |to: usize| self.magnitudes[to - stride].iter().zip(&self.magnitudes[to]);
        let (steady, moving) = evidence(&|to| moments(pairs(to).map(|(&from, &to)| step(from, to))));
        if !self.parts.has_phase() {
            return -3.3 + 2.4 * steady + 2.9 * moving;
        }
        let (steady_phase, moving_phase) = evidence(&|to| self.phase_step(to - stride, to, 1));
        -5.8 + 2.1 * steady + 1.7 * moving + 0.7 * steady_phase + 1.9 * moving_phase
    }
}
