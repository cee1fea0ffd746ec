//! Listing the readings that rows allow: each window of their numbers, with each pairing and each layout.

use std::ops::Range;
use std::rc::Rc;

use super::FEWEST_NUMBERS;
use super::decision::{Candidate, Decision, ranges};
use super::layout::{Layout, Sample};
use super::pairing;
use super::parts::{Form, Parts};
use super::scale::Scale;
use super::window::{Column, HOPELESS, count_odds, windows};

/// The pairings whose layouts are scored. An option can rule out what the numbers favour, so with one there are more.
const MOST_PAIRINGS: usize = 4;
const MOST_WITH_OPTIONS: usize = 32;

type WindowOption<'a> = &'a dyn Fn(&Range<usize>) -> String;

/// A sample of equally long rows, and what their container says of them.
#[derive(Default)]
pub struct Rows<'a> {
    /// Runs of consecutive frames.
    pub numbers: &'a [&'a [f32]],
    pub is_complex: bool,
    /// The distance between a value's two numbers, where names show it.
    pub apart: Option<usize>,
    /// If columns at either end may be no values: the log-odds against leaving one out, and the value of the option
    /// `columns` that selects a window.
    pub margins: Option<(f32, WindowOption<'a>)>,
    /// The lengths of an array's axes, and which of them is time.
    pub dimensions: Option<(&'a [usize], usize)>,
    /// How many rows a table has, if nothing says that each is a frame.
    pub count: Option<usize>,
}

/// One reading of the rows.
pub(super) struct Found {
    pub window: Range<usize>,
    pub sample: Rc<Sample>,
    pub layout: Layout,
    /// The log-odds of its parts.
    pub pairing: f32,
}

struct Pairing {
    window: Range<usize>,
    window_odds: f32,
    parts: Parts,
    parts_odds: f32,
}

impl Rows<'_> {
    pub(super) fn candidates(&self, decision: &Decision) -> Vec<Candidate<Found>> {
        let links = decision.known("links").and_then(|links| links.parse().ok());
        let strides = self.strides();
        let of_axes = strides.iter().flat_map(|&stride| [stride, stride / 2]).filter(|&stride| stride > 1);
        let forced = Vec::from_iter(of_axes.chain(links.into_iter().flat_map(|links| [1, links])));
        let mut candidates = Vec::new();
        for Pairing { window, window_odds, parts, parts_odds } in self.pairings(decision) {
            for (sample, stride_odds) in Sample::by_stride(&self.inside(&window), parts, &forced) {
                let sample = Rc::new(sample);
                for (layout, layout_odds) in sample.layouts(decision) {
                    let Some(axes) = self.axes(&layout, parts, &strides, decision) else { continue };
                    let mut options = vec![
                        ("parts", parts.option().to_owned()),
                        ("links", layout.links.to_string()),
                        ("axes", axes),
                        ("tone_order", layout.field.order.clone()),
                    ];
                    options.extend(self.margins.map(|(_, option)| ("columns", option(&window))));
                    // A wrong pairing can show each null and break twice, so the pairing counts twice too.
                    let score = window_odds + 2.0 * parts_odds + stride_odds + layout_odds;
                    let value =
                        Found { window: window.clone(), sample: sample.clone(), layout, pairing: parts_odds };
                    candidates.push(Candidate { value, score, options });
                }
            }
        }
        candidates
    }

    pub(super) fn inside(&self, window: &Range<usize>) -> Vec<&[f32]> {
        self.numbers.iter().map(|row| &row[window.clone()]).collect()
    }

    fn windows(&self, columns: &[Column], decision: &Decision) -> Vec<(Range<usize>, f32)> {
        let Some((toll, _)) = self.margins else { return vec![(0..columns.len(), 0.0)] };
        let width = 1 + usize::from(self.is_complex);
        let Some(known) = decision.known("columns") else { return windows(columns, width, toll) };
        let listed = ranges(known, |end| end.parse::<u32>().ok()?.checked_sub(1)).unwrap_or_default();
        let listed =
            listed.iter().map(|range| width * *range.start() as usize..width * (*range.end() as usize + 1));
        listed
            .filter(|window| window.len() >= FEWEST_NUMBERS && window.end <= columns.len())
            .map(|window| (window, 0.0))
            .collect()
    }

    /// The likeliest windows with their parts.
    fn pairings(&self, decision: &Decision) -> Vec<Pairing> {
        let column = |at: usize| Column::new(self.numbers.iter().map(|row| row[at]));
        let columns: Vec<Column> = (0..self.numbers[0].len()).map(column).collect();
        let mut scales = Scale::OPTIONS.into_iter().filter(|(_, name)| decision.weigh("scale", name) == 0.0);
        let scale = scales.next().filter(|_| scales.next().is_none()).map(|(scale, _)| scale);
        let mut found = Vec::new();
        for (window, window_odds) in self.windows(&columns, decision) {
            let parts = match self.is_complex {
                true => vec![(Parts::of(Form::Cartesian), 0.0)],
                false => {
                    pairing::candidates(&self.inside(&window), &columns[window.clone()], self.apart, scale)
                }
            };
            found.extend(parts.into_iter().map(|(parts, parts_odds)| Pairing {
                window: window.clone(),
                window_odds,
                parts,
                parts_odds,
            }));
        }
        let promise = |one: &Pairing| {
            one.window_odds
                + one.parts_odds
                + decision.weigh("parts", one.parts.option())
                + count_odds(&one.window, columns.len())
        };
        found.sort_by(|a, b| promise(b).total_cmp(&promise(a)));
        let has_options = ["axes", "links", "tone_order"].iter().any(|option| decision.is_given(option));
        let least = found.first().map_or(0.0, promise) - if has_options { 3.0 * HOPELESS } else { HOPELESS };
        found.truncate(if has_options { MOST_WITH_OPTIONS } else { MOST_PAIRINGS });
        found.retain(|one| promise(one) > least);
        found
    }

    /// The distances in a row, in numbers, between neighbours along each of an array's axes. The last axis comes
    /// first, and the row's length last.
    fn strides(&self) -> Vec<usize> {
        let ((lengths, time), mut strides) = (self.dimensions.unwrap_or_default(), vec![1]);
        for (_, length) in lengths.iter().enumerate().rev().filter(|&(axis, _)| axis != time) {
            strides.push(strides[strides.len() - 1] * length);
        }
        strides
    }

    /// The value of the option `axes` for `layout`, unless the array's own axes rule it out.
    fn axes(&self, layout: &Layout, parts: Parts, strides: &[usize], decision: &Decision) -> Option<String> {
        let (size, stride) = (layout.field.tones.len(), layout.stride);
        let fields = (layout.links + usize::from(layout.lead > 0)) / stride;
        let mut axes = vec![("link", fields), ("subcarrier", size), ("link", stride)];
        let has_parts = !matches!(parts.form, Form::Amplitudes | Form::TwelveBit);
        if has_parts {
            let spans = [layout.lead + layout.links * size, size * stride, stride, 1];
            axes.insert(spans.iter().position(|&span| span == parts.apart)?, ("part", 2));
        }
        // The tones of a link lie along one axis of an array.
        let next_tone = if has_parts && parts.apart <= stride { 2 * stride } else { stride };
        if strides.iter().any(|&other| next_tone < other && other < next_tone * size) {
            return None;
        }
        let next_frame =
            self.dimensions.map_or(usize::MAX, |(lengths, time)| strides[lengths.len() - 1 - time]);
        let spans_frame =
            |&place: &usize| axes[place..].iter().map(|axis| axis.1).product::<usize>() >= next_frame;
        axes.insert((0..=axes.len()).rev().find(spans_frame).unwrap_or(0), ("time", 2));
        axes.retain(|&(name, length)| {
            length > 1 && (name != "part" || (!self.is_complex && self.apart.is_none()))
        });
        let names: Vec<&str> = axes.into_iter().map(|(name, _)| name).collect();
        // The option may leave axes out, and may name some that have one item.
        let fits = |known: &&str| {
            let mut given: Vec<&str> =
                known.split(',').filter(|name| names.contains(name) && *name != "time").collect();
            let mut own: Vec<&str> = names.iter().copied().filter(|name| given.contains(name)).collect();
            given.dedup();
            own.dedup();
            own == given
        };
        Some(decision.known("axes").filter(fits).map_or_else(|| names.join(","), str::to_owned))
    }
}
