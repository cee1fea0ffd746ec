//! Which tones a Wi-Fi frame uses, and the orders in which capture tools store them.

/// The tone plan of a frame. Tone `k` lies `k` spacings from the carrier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Plan {
    Legacy,
    Ht20,
    Ht40,
    Vht80,
    Vht160,
    He20,
    He40,
    He80,
    He160,
    /// The 30 tones that an Intel 5300 reports of a 20 MHz frame.
    Grouped20,
    /// The same of a 40 MHz frame.
    Grouped40,
    /// Every second tone of a legacy frame, as an ESP32-C5 reports it in 12-bit words.
    Alternate,
    /// What esp-radar keeps of a 40 MHz frame: all but tones -30 and 30.
    Radar40,
    /// This many tones of no known plan, numbered one after another.
    Numbered(u16),
}

impl Plan {
    /// The HT or VHT plan that is `blocks` times 20 MHz wide.
    pub fn of_blocks(blocks: usize) -> Self {
        match blocks {
            1 => Self::Ht20,
            2 => Self::Ht40,
            4 => Self::Vht80,
            _ => Self::Vht160,
        }
    }

    pub fn width_mhz(self) -> u32 {
        match self {
            Self::Legacy | Self::Ht20 | Self::He20 | Self::Grouped20 | Self::Alternate => 20,
            Self::Ht40 | Self::He40 | Self::Grouped40 | Self::Radar40 => 40,
            Self::Vht80 | Self::He80 => 80,
            Self::Vht160 | Self::He160 => 160,
            Self::Numbered(count) => 20 * u32::from(count).div_ceil(64).next_power_of_two(),
        }
    }

    pub fn spacing_hz(self) -> f64 {
        match self {
            Self::He20 | Self::He40 | Self::He80 | Self::He160 => 78_125.0,
            _ => 312_500.0,
        }
    }

    /// The tones that carry data or pilots, ascending.
    pub fn used(self) -> Vec<i16> {
        match self {
            Self::Legacy => both_sides(1..=26),
            Self::Ht20 => both_sides(1..=28),
            Self::Ht40 => both_sides(2..=58),
            Self::Vht80 | Self::He20 => both_sides(2..=122),
            Self::He40 => both_sides(3..=244),
            Self::He80 => both_sides(3..=500),
            Self::Vht160 => side_by_side(&Self::Vht80.used(), 128),
            Self::He160 => side_by_side(&Self::He80.used(), 512),
            Self::Grouped20 => (-28..0).step_by(2).chain((-1..28).step_by(2)).chain([28]).collect(),
            Self::Grouped40 => both_sides((2..=58).step_by(4)),
            Self::Alternate => both_sides((2..=26).step_by(2)),
            Self::Radar40 => both_sides((2..=58).filter(|&tone| tone != 30)),
            Self::Numbered(count) => {
                (0..count as i16).map(|place| place - count.div_ceil(2) as i16).collect()
            }
        }
    }

    /// The length of [`Self::used`].
    pub fn count(self) -> usize {
        match self {
            Self::Alternate => 26,
            Self::Grouped20 | Self::Grouped40 => 30,
            Self::Legacy => 52,
            Self::Ht20 => 56,
            Self::Radar40 => 112,
            Self::Ht40 => 114,
            Self::Vht80 | Self::He20 => 242,
            Self::Vht160 | Self::He40 => 484,
            Self::He80 => 996,
            Self::He160 => 1992,
            Self::Numbered(count) => count.into(),
        }
    }

    pub fn pilots(self) -> Vec<i16> {
        match self {
            Self::Legacy | Self::Ht20 | Self::Grouped20 => both_sides([7, 21]),
            Self::Ht40 | Self::Grouped40 | Self::Radar40 => both_sides([11, 25, 53]),
            Self::Vht80 => both_sides([11, 39, 75, 103]),
            Self::He20 => both_sides([22, 48, 90, 116]),
            Self::He40 => both_sides([10, 36, 78, 104, 144, 170, 212, 238]),
            Self::He80 => both_sides([24, 92, 158, 226, 266, 334, 400, 468]),
            Self::Vht160 => side_by_side(&Self::Vht80.pilots(), 128),
            Self::He160 => side_by_side(&Self::He80.pilots(), 512),
            Self::Alternate | Self::Numbered(_) => Vec::new(),
        }
    }
}

fn both_sides(upper: impl IntoIterator<Item = i16>) -> Vec<i16> {
    let upper: Vec<i16> = upper.into_iter().collect();
    upper.iter().rev().map(|tone| -tone).chain(upper.iter().copied()).collect()
}

fn side_by_side(half: &[i16], distance: i16) -> Vec<i16> {
    [-distance, distance].iter().flat_map(|centre| half.iter().map(move |tone| centre + tone)).collect()
}

/// Which tones are stored, and in what order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Order {
    /// The lowest and highest tone, if all between them are stored. Otherwise only the used ones are.
    pub range: Option<(i16, i16)>,
    /// Whether the upper half comes first, as an FFT leaves it.
    pub upper_first: bool,
}

impl Order {
    pub const USED: Self = Self { range: None, upper_first: false };

    /// All `size` tones of an FFT.
    pub const fn full(size: i16, upper_first: bool) -> Self {
        Self { range: Some((-size / 2, size / 2 - 1)), upper_first }
    }

    /// The tones from `low` to `high`.
    pub const fn between(low: i16, high: i16, upper_first: bool) -> Self {
        Self { range: Some((low, high)), upper_first }
    }

    /// How many tones are stored.
    pub fn count(self, plan: Plan) -> usize {
        self.range.map_or_else(|| plan.count(), |(low, high)| usize::from(high.abs_diff(low)) + 1)
    }

    /// The tone at each stored position.
    pub fn tones(self, plan: Plan) -> Vec<i16> {
        let mut tones = self.range.map_or_else(|| plan.used(), |(low, high)| (low..=high).collect());
        if self.upper_first {
            let negative = tones.partition_point(|&tone| tone < 0);
            tones.rotate_left(negative);
        }
        tones
    }

    /// The stored position of each of `wanted`, which must all be stored.
    pub fn positions(self, plan: Plan, wanted: &[i16]) -> Vec<usize> {
        let ascending = Self { upper_first: false, ..self }.tones(plan);
        let turn = if self.upper_first { ascending.partition_point(|&tone| tone < 0) } else { 0 };
        let position = |tone| {
            (ascending.partition_point(|other| other < tone) + ascending.len() - turn) % ascending.len()
        };
        wanted.iter().map(position).collect()
    }
}

/// The centre of a Wi-Fi channel in the 2.4 or 5 GHz band.
pub fn channel_khz(channel: u32) -> Option<u32> {
    match channel {
        1..=13 => Some(2407 + 5 * channel),
        14 => Some(2484),
        32..=196 => Some(5000 + 5 * channel),
        _ => None,
    }
    .map(|mhz| mhz * 1000)
}

/// `khz`, if Wi-Fi hardware can be tuned to it.
pub fn plausible_khz(khz: u64) -> Option<u32> {
    matches!(khz, 2_200_000..=2_900_000 | 4_400_000..=7_200_000).then_some(khz as u32)
}
