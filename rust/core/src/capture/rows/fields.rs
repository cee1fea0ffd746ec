//! The tones that the values of one link can be: the plans of the standard, as chips and scripts store them.

use super::decision::ranges;
use crate::capture::tones::Order;
use crate::capture::tones::Plan::{self, *};

/// The most tones of no known plan.
const MOST_NUMBERED: usize = 2048;

/// Each plan with the log-odds of meeting it, and the size of its FFT if tools store that whole.
const PLANS: [(Plan, f32, i16); 10] = [
    (Grouped20, 0.0, 0),
    (Legacy, 0.0, 64),
    (Ht20, 0.0, 64),
    (Ht40, 0.0, 128),
    (Vht80, 0.0, 256),
    (Vht160, -2.0, 512),
    (He80, -4.0, 1024),
    (He160, -4.0, 0),
    (Alternate, -4.0, 0),
    (Radar40, -4.0, 0),
];
/// The parts of an FFT that an ESP32 stores for its second field, as the lowest and the highest tone.
const ESP32_RANGES: [(Plan, i16, i16); 4] =
    [(Ht20, -30, 33), (Ht20, -30, 31), (Ht20, -32, 30), (Ht40, -60, 60)];

#[derive(Clone, Debug)]
pub struct Field {
    pub plan: Plan,
    /// The tone at each place. Those that the plan does not use are nulls.
    pub tones: Vec<i16>,
    /// The value of the option `tone_order` that selects it.
    pub order: String,
    pub prior: f32,
}

/// Whether this many numbers can be whole links of a common size.
pub fn is_known_count(count: usize) -> bool {
    [26, 30, 51, 53, 55, 56, 57, 64, 108, 114, 117, 234, 242, 245, 996]
        .iter()
        .any(|&size| count.is_multiple_of(size))
}

impl Field {
    /// The fields of `size` values. `known` is the option `tone_order`, which can list the tones.
    pub fn of_size(size: usize, known: Option<&str>) -> Vec<Self> {
        let mut fields = Vec::from_iter(known.and_then(|list| Self::listed(list, size)));
        let mut add = |plan, mut tones: Vec<i16>, prior| {
            if tones.len() == size {
                fields.push(Self { plan, tones: tones.clone(), order: "ascending".into(), prior });
                let negative = tones.partition_point(|&tone| tone < 0);
                tones.rotate_left(negative);
                // The Intel 5300's tones come from its driver in ascending order, and only a whole FFT of
                // unknown tones shows where its halves meet.
                let is_rare = plan == Grouped20 || (matches!(plan, Numbered(_)) && !size.is_power_of_two());
                let prior = if is_rare { prior - 12.0 } else { prior };
                fields.push(Self { plan, tones, order: "fft".into(), prior });
            }
        };
        let whole = |fft: i16, centre: i16| (-fft / 2 - centre..fft / 2 - centre).collect::<Vec<_>>();
        for (plan, prior, fft) in PLANS {
            if (plan.count() * 9 / 10..=plan.count() * 5 / 4).contains(&size) {
                let (used, pilots) = (plan.used(), plan.pilots());
                let without =
                    |lost: &[i16]| used.iter().copied().filter(|tone| !lost.contains(tone)).collect();
                add(plan, used.clone(), prior);
                if fft > 0 {
                    add(plan, whole(fft, 0), prior);
                    add(plan, (used[0]..=-used[0]).collect(), prior - 1.0);
                    add(plan, without(&pilots), prior - if plan == Ht20 { 6.0 } else { 2.0 });
                }
                // An ESP32 garbles tone 1, and Nexmon writes its status over tone 28 or tone 2.
                let lost =
                    [(Legacy, 1), (Ht20, 28), (Ht40, 2), (Vht80, 2)].into_iter().find(|lost| lost.0 == plan);
                lost.into_iter().for_each(|(_, tone)| add(plan, without(&[tone]), -1.5));
            }
            // Nexmon stores the receiver's whole band, of which a narrower frame fills a part.
            if (64..size as i16).contains(&fft) && [128, 256, 512].contains(&size) {
                let centres = (fft / 2 - size as i16 / 2..size as i16 / 2).step_by(fft as usize);
                centres.for_each(|centre| add(plan, whole(size as i16, centre), -4.0));
            }
        }
        for (plan, lowest, highest) in ESP32_RANGES {
            add(plan, (lowest..=highest).collect(), -3.0);
        }
        // Nothing tells a plan's tones from as many others, so tones are numbered only where no plan fits.
        if (16..=MOST_NUMBERED).contains(&size)
            && ![30, 48, 51, 52, 55, 56, 108, 113, 114, 234, 241, 242].contains(&size)
        {
            let prior = match size {
                // A simulation fills a whole FFT.
                64 | 128 | 256 => -3.5,
                _ if size.is_multiple_of(30) => -8.0,
                _ => -5.0,
            };
            add(Numbered(size as u16), Numbered(size as u16).used(), prior);
        }
        // Scripts cut the first values or the tail off an ESP32's buffer.
        if (48..64).contains(&size) {
            for (order, first) in
                [true, false].into_iter().flat_map(|fft| (0..=(64 - size).min(4)).map(move |at| (fft, at)))
            {
                let tones = Order::full(64, order).tones(Legacy)[first..][..size].to_vec();
                fields.push(Self { plan: Legacy, order: written(&tones), tones, prior: -7.0 });
            }
        }
        fields
    }

    /// The field of the narrowest plan that uses most of the listed tones, and whose nulls are the rest.
    fn listed(list: &str, size: usize) -> Option<Self> {
        let tone = |text: &str| text.parse::<i16>().ok().filter(|tone| tone.unsigned_abs() <= 2048);
        let tones: Vec<i16> = ranges(list, tone)?.into_iter().flatten().take(size + 1).collect();
        let reach = tones.iter().map(|tone| tone.unsigned_abs()).max()?;
        let plans = [Grouped20, Grouped40, Alternate, Legacy, Ht20, Ht40, Vht80, Vht160, He80, He160];
        let holds_all = |plan: &Plan| {
            plan.count() >= size && {
                let used = plan.used();
                tones.iter().all(|tone| used.binary_search(tone).is_ok())
            }
        };
        let plan = plans.into_iter().find(holds_all).unwrap_or(Numbered(2 * reach + 2));
        (tones.len() == size).then(|| Self { plan, tones, order: list.to_owned(), prior: -9.0 })
    }

    pub fn has_guards(&self) -> bool {
        self.tones.len() > self.plan.count() + 3 || self.order.contains("..")
    }

    pub fn describe(&self) -> String {
        let kind = match self.plan {
            Numbered(_) if self.order.starts_with(char::is_alphabetic) => {
                "of no known plan, numbered one after another"
            }
            _ if self.tones.contains(&0) || self.tones.len() > self.plan.count() => "with nulls",
            _ => "without nulls",
        };
        format!(
            "{} tones {kind}, {}",
            self.tones.len(),
            if self.order == "fft" { "in FFT order" } else { &self.order }
        )
    }
}

/// Tones as the option `tone_order` lists them.
fn written(tones: &[i16]) -> String {
    let runs = tones.chunk_by(|a, b| a + 1 == *b).map(|run| format!("{}..{}", run[0], run[run.len() - 1]));
    runs.collect::<Vec<_>>().join(",")
}
