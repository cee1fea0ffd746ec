//! Which training fields and tones an ESP32's list of numbers holds.
//!
//! The columns of the older chips state the layout, and those of the C5 and C6 do not. Where the positions of the null
//! tones contradict the columns, the nulls decide.

use num_complex::Complex32;

use crate::capture::encoding::{Encoding, pack_integers};
use crate::capture::error::Reason;
use crate::capture::formats::text::lists::BAD_LIST;
use crate::capture::frame::{Frame, Junk, LegacyField, Links, Shape, Storage};
use crate::capture::log::Log;
use crate::capture::rows::{Form, Parts, coherence, is_twelve_bit};
use crate::capture::tones::{Order, Plan};

use super::columns::{PhyColumns, RxControl};
use super::layout::{Layout, NULLS_MISPLACED, Seams};

const NO_LAYOUT: Reason = "lines whose count of numbers fits no layout";
const INCOHERENT: Reason = "lines whose numbers are like noise in every layout";
/// Noise reaches this coherence in one row of 500, and the weakest channel exceeds it.
const COHERENT: f32 = 0.35;
/// A fade leaves fewer tones in a row at zero.
const LONGEST_FADE: usize = 4;

/// The rows whose seams decide the order. A stream holds back as many before it gives its first frame.
const SEAM_ROWS: usize = 12;

impl PhyColumns {
    /// The layout of `count` values: an LLTF, then up to two HT-LTFs, which STBC makes two streams.
    fn layout(self, count: usize) -> Option<Layout> {
        let narrow = Order::full(64, self.side == 0);
        let (plan, order, streams) = match (count, self.side, self.wide) {
            (64, ..) => return Some(Layout::new(Plan::Legacy, narrow, 1)),
            (128, _, false) => (Plan::Ht20, narrow, 1),
            (192, 0, _) => (Plan::Ht20, narrow, 2),
            (192, _, false) if self.stbc => (Plan::Ht20, narrow, 2),
            (190, -1, false) => (Plan::Ht20, Order::between(-32, 30, false), 2),
            (188, 1, false) => (Plan::Ht20, Order::between(-30, 31, false), 2),
            (192, _, true) => (Plan::Ht40, Order::full(128, true), 1),
            (306, -1 | 1, true) => (Plan::Ht40, Order::between(-60, 60, true), 2),
            _ => return None,
        };
        Some(Layout::new(plan, order, streams).after(64))
    }
}

impl RxControl {
    /// The layout that the columns name for `count` values.
    fn stated(&self, count: usize) -> Option<Layout> {
        self.radio?.layout(count)
    }

    fn junk_values(&self) -> usize {
        if self.junk == Junk::FirstWord { 2 } else { 0 }
    }

    /// The layout that the nulls show among those of an ESP32, with the stated one preferred.
    fn by_nulls(&self, power: &[f32]) -> Option<Layout> {
        let stated = self.stated(power.len());
        if stated.is_some_and(|layout| layout.has_clear_nulls(power, self.junk_values())) {
            return stated;
        }
        let on_this_chip = |layout: Layout| {
            let (size, links) = (layout.size(), layout.links);
            let layout = match layout.plan {
                // Only the tones that a legacy frame has too are certain in a lone 20 MHz FFT.
                Plan::Ht20 if power.len() == 64 => Layout { plan: Plan::Legacy, ..layout },
                Plan::Ht20 if size == 64 && layout.lead == 0 && self.radio.is_some() => {
                    Layout { links: links - 1, ..layout }.after(64)
                }
                Plan::Vht80 if links == 1 => Layout { plan: Plan::He20, ..layout },
                Plan::Legacy | Plan::Ht20 | Plan::Ht40 => layout,
                _ => return None,
            };
            (layout.links <= 2 && (layout.lead == 0 || self.radio.is_some())).then_some(layout)
        };
        let others = Layout::with_nulls(power.len()).into_iter().filter_map(on_this_chip);
        Layout::by_nulls(stated.into_iter().chain(others), power, self.junk_values())
    }

    /// The layout of a list in which no nulls show: esp-radar and the 12-bit mode print only used tones.
    fn without_nulls(&self, count: usize) -> Option<Layout> {
        let used = |plan, streams| Layout::new(plan, Order::USED, streams);
        let around_carrier = |plan, edge: i16| Layout::new(plan, Order::between(-edge, edge, false), 1);
        Some(match count {
            26 => used(Plan::Alternate, 1),
            52 => used(Plan::Legacy, 1),
            56 | 112 => used(Plan::Ht20, (count / 56) as u8),
            114 | 228 => used(Plan::Ht40, (count / 114) as u8),
            242 => used(Plan::He20, 1),
            164 if self.radio?.wide => used(Plan::Radar40, 1).after(52),
            108 | 164 => used(Plan::Ht20, (count / 56) as u8).after(52),
            276 => used(Plan::Radar40, 2).after(52),
            53 => around_carrier(Plan::Legacy, 26),
            57 => around_carrier(Plan::Ht20, 28),
            117 => around_carrier(Plan::Ht40, 58),
            245 => around_carrier(Plan::He20, 122),
            _ => return None,
        })
    }

    /// Whether release 0.1.0 read `count` pairs, and in another layout than this.
    fn was_misread(&self, layout: Layout, count: usize) -> bool {
        match (self.radio, count) {
            (Some(radio), 52) => layout.order.upper_first != (radio.side == 0),
            (Some(_), _) => self.stated(count).is_some_and(|stated| stated != layout),
            (None, 117) => !layout.order.upper_first,
            (None, 128 | 256) => layout.links == 2,
            (None, _) => false,
        }
    }
}

/// Turns lists into frames.
#[derive(Default)]
pub struct Fields {
    upper_first: Option<bool>,
    /// For each length of list without nulls, what its first rows have shown of their order.
    seams: Vec<(usize, Seams)>,
    /// Whether the latest row was one of those.
    is_settling: bool,
    values: Vec<Complex32>,
    power: Vec<f32>,
    packed: Vec<[i16; 2]>,
}

impl Fields {
    pub fn new(upper_first: Option<bool>) -> Self {
        Self { upper_first, ..Self::default() }
    }

    /// Adds the latest `frame` to `log`. While its order is being settled, the frames before it follow.
    pub fn push(&self, frame: Frame, log: &mut Log) {
        if self.is_settling {
            let is_alike = |other: &&mut Frame| {
                let kind = |frame: &Frame| (frame.shape.plan, frame.shape.links, frame.storage.order.range);
                kind(other) == kind(&frame) && other.legacy_field.is_some() == frame.legacy_field.is_some()
            };
            for earlier in log.frames.iter_mut().rev().take(8 * SEAM_ROWS).filter(is_alike) {
                (earlier.storage.order, earlier.was_misread) = (frame.storage.order, frame.was_misread);
                earlier
                    .legacy_field
                    .iter_mut()
                    .for_each(|field| field.upper_first = frame.storage.order.upper_first);
            }
        }
        log.push(frame, [bytemuck::cast_slice(&self.packed)]);
    }

    pub fn frame(&mut self, numbers: &[f32], control: &RxControl) -> Result<Frame, Reason> {
        self.is_settling = false;
        let (parts, layout) = self.interpret(numbers, control)?;
        if !pack_integers(&self.values, &mut self.packed) {
            return Err(BAD_LIST);
        }
        let side = control.radio.map_or(0, |radio| radio.side);
        let towards_secondary_mhz = if layout.plan.width_mhz() == 40 { 10 * side } else { 0 };
        let carrier_khz =
            control.primary_khz.map(|khz| khz.saturating_add_signed(1000 * i32::from(towards_secondary_mhz)));
        let shape = Shape::new(None, Links::grid(1, layout.links), layout.plan, carrier_khz);
        let storage = Storage {
            encoding: Encoding::Int16,
            order: layout.order,
            tones: layout.size() as u16,
            imaginary_first: parts.has_phase(),
            junk: if layout.lead == 0 { control.junk } else { Junk::None },
        };
        let legacy_field = (layout.lead > 0).then_some(LegacyField {
            has_nulls: layout.lead == 64,
            upper_first: if layout.lead == 64 { side == 0 } else { layout.order.upper_first },
            junk: control.junk,
            offset_mhz: -towards_secondary_mhz,
        });
        let was_read_as_pairs = control.stated(numbers.len() / 2).is_some()
            || (control.radio.is_none() && [106, 114, 128, 234, 256, 490, 512].contains(&numbers.len()));
        let was_misread = match parts.form {
            Form::Amplitudes | Form::TwelveBit => was_read_as_pairs,
            _ => control.was_misread(layout, self.values.len()),
        };
        Ok(Frame {
            legacy_field,
            was_misread,
            ..Frame::new(Shape { has_phase: parts.has_phase(), ..shape }, storage)
        })
    }

    fn take(&mut self, parts: Parts, numbers: &[f32]) {
        parts.write(numbers, &mut self.values);
        self.power.clear();
        self.power.extend(self.values.iter().map(Complex32::norm_sqr));
    }

    /// How `numbers` are to be read. It leaves their values in `self`.
    fn interpret(&mut self, numbers: &[f32], control: &RxControl) -> Result<(Parts, Layout), Reason> {
        const PAIRS: Parts = Parts::of(Form::Cartesian);
        const WORDS: Parts = Parts::of(Form::TwelveBit);
        const AMPLITUDES: Parts = Parts::of(Form::Amplitudes);
        let (is_even, junk) = (numbers.len().is_multiple_of(2), control.junk_values());
        self.take(PAIRS, numbers);
        if let Some(stated) = control.stated(self.values.len()).filter(|_| is_even)
            && (stated.has_nulls(&self.power, junk)
                || self.power[stated.lead..].iter().all(|&power| power == 0.0))
        {
            return Ok((PAIRS, control.by_nulls(&self.power).unwrap_or(stated)));
        }
        let shown = control.by_nulls(&self.power).filter(|_| is_even);
        if is_twelve_bit(numbers) && !(shown.is_some() && coherence(&self.values[2..]) > 0.8) {
            self.take(WORDS, numbers);
            return Ok((WORDS, self.ordered(Layout::new(Plan::Alternate, Order::USED, 1))));
        }
        // Builds that print amplitudes keep the columns, and print one number for each pair.
        if (shown.is_none() || control.radio.is_some()) && numbers.iter().all(|&number| number >= 0.0) {
            self.take(AMPLITUDES, numbers);
            if let Some(layout) = control.by_nulls(&self.power) {
                return Ok((AMPLITUDES, layout));
            }
            self.take(PAIRS, numbers);
        }
        if let Some(layout) = shown {
            return Ok((PAIRS, layout));
        }
        let count = self.values.len();
        let layout = control.stated(count).or(control.without_nulls(count)).filter(|_| is_even);
        let has_some_layout = is_even && !Layout::with_nulls(count).is_empty();
        let layout = layout.ok_or(if has_some_layout { NULLS_MISPLACED } else { NO_LAYOUT })?;
        self.check(&layout, junk)?;
        Ok((PAIRS, if control.stated(count).is_some() { layout } else { self.ordered(layout) }))
    }

    /// The only check of a layout that no null tones confirm: its tones must be neither zero nor noise.
    fn check(&self, layout: &Layout, junk: usize) -> Result<(), Reason> {
        let field = &self.values[layout.lead..][..layout.size()];
        let tones: Vec<Complex32> = match layout.order.range {
            None => field[junk..].to_vec(),
            Some(_) => layout.used_positions()[0]
                .iter()
                .filter(|&&at| at >= junk)
                .map(|&at| self.values[at])
                .collect(),
        };
        let longest_zeros = tones.split(|&value| value != Complex32::ZERO).map(<[_]>::len).max().unwrap_or(0);
        match longest_zeros {
            zeros if zeros == tones.len() => Ok(()),
            ..=LONGEST_FADE if coherence(&tones) >= COHERENT => Ok(()),
            ..=LONGEST_FADE => Err(INCOHERENT),
            _ => Err(NULLS_MISPLACED),
        }
    }

    /// `layout`, which ascends, in the order that the seams of the first rows show.
    fn ordered(&mut self, layout: Layout) -> Layout {
        let count = self.values.len();
        let place = self.seams.iter().position(|&(other, _)| other == count).unwrap_or_else(|| {
            self.seams.push((count, Seams::default()));
            self.seams.len() - 1
        });
        let seams = &mut self.seams[place].1;
        if seams.rows < SEAM_ROWS {
            self.is_settling = true;
            seams.add(&layout, &self.values);
        }
        if self.upper_first.or(seams.upper_first()) == Some(true) { layout.turned() } else { layout }
    }
}
