//! What the name of a column or an array says of it.

use super::decision::{CLEAR, Decision};

/// A name as its lower-case words and its numbers: `CSIamp_12` is "csi", "amp" and 12.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Name {
    pub text: String,
    pub words: Vec<String>,
    /// Negative after a hyphen, which may be no minus sign.
    pub numbers: Vec<i32>,
}

/// What a name says that values are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    Real,
    Imaginary,
    Amplitude,
    Phase,
}

impl Name {
    /// Longer names are cut to this many characters.
    const LONGEST: usize = 60;

    pub fn new(text: &str) -> Self {
        let text: String = text.chars().filter(|letter| !letter.is_control()).take(Self::LONGEST).collect();
        let (mut words, mut numbers) = (Vec::<String>::new(), Vec::<i32>::new());
        let (mut before, mut sign) = (' ', 1);
        for letter in text.replace("dB", " db").chars() {
            if let Some(digit) = letter.to_digit(10) {
                if !before.is_ascii_digit() {
                    numbers.push(0);
                    sign = if before == '-' { -1 } else { 1 };
                }
                let last = numbers.len() - 1;
                numbers[last] = numbers[last].saturating_mul(10).saturating_add(sign * digit as i32);
            } else if letter.is_alphabetic() {
                let joins = before.is_alphabetic() && !(before.is_lowercase() && letter.is_uppercase());
                match words.last_mut().filter(|word| joins && *word != "csi") {
                    Some(word) => word.extend(letter.to_lowercase()),
                    None => words.push(letter.to_lowercase().collect()),
                }
            }
            before = letter;
        }
        Self { text, words, numbers }
    }

    pub fn has(&self, words: &[&str]) -> bool {
        self.words.iter().any(|word| words.contains(&word.as_str()))
    }

    /// Whether the name has none but these words.
    pub fn has_only(&self, words: &[&str]) -> bool {
        !self.words.is_empty() && self.words.iter().all(|word| words.contains(&word.as_str()))
    }

    fn has_start(&self, starts: &[&str]) -> bool {
        self.words.iter().any(|word| starts.iter().any(|start| word.starts_with(start)))
    }

    pub fn quantity(&self) -> Option<Quantity> {
        if self.has_start(&["pha", "angle"]) || self.has(&["ph", "p", "phi", "phs", "ang"]) {
            Some(Quantity::Phase)
        } else if self.has_start(&["amp", "mag"])
            || self.has(&["abs"])
            || self.has_only(&["a"])
            || self.scale().is_some()
        {
            Some(Quantity::Amplitude)
        } else if self.has(&["i"]) && self.has(&["q"]) {
            None
        } else if self.has(&["re", "real", "reals", "i"]) {
            Some(Quantity::Real)
        } else {
            (self.has(&["im", "img", "q"]) || self.has_start(&["imag"])).then_some(Quantity::Imaginary)
        }
    }

    fn scale(&self) -> Option<&'static str> {
        let is_power = self.has(&["power", "pow", "pwr", "powers"]);
        self.has(&["db", "dbm", "decibel", "decibels"]).then_some("db").or(is_power.then_some("power"))
    }

    /// Tells `decision` what values are, whose first part has this name, and whose second has `other`.
    pub fn hint(&self, other: Option<&Self>, decision: &mut Decision) {
        const NAMED: f32 = 30.0;
        let (first, second) = (self.quantity(), other.and_then(Self::quantity));
        let parts = match (first, second) {
            (Some(Quantity::Real | Quantity::Imaginary), Some(_)) => "iq",
            (Some(Quantity::Amplitude), Some(Quantity::Phase)) => "amplitude-phase",
            (Some(Quantity::Phase), Some(Quantity::Amplitude)) => "phase-amplitude",
            (Some(Quantity::Amplitude), None) => "amplitude",
            _ => return,
        };
        decision.hint("parts", parts, NAMED);
        if let Some(scale) = self.scale().or(other.and_then(Self::scale)) {
            decision.hint("scale", scale, NAMED);
        }
        // Scripts often call an ESP32's numbers I and Q in stored order, though Q comes first.
        let weight = if self.has(&["i", "q"]) { CLEAR + 1.0 } else { NAMED };
        decision.hint(
            "iq_order",
            if first == Some(Quantity::Real) { "real-first" } else { "imaginary-first" },
            weight,
        );
    }

    /// Whether it can name the values as a whole.
    pub fn is_csi(&self) -> bool {
        let is_about_them = self
            .has(&["len", "length", "count", "num", "size", "n", "type", "rssi", "noise", "snr", "gain"])
            || self.is_time();
        !is_about_them
            && (self.has(&["csi", "cfr", "data", "raw", "iq", "values", "buf", "h"])
                || self.has_start(&["subcarrier"])
                || self.quantity().is_some())
    }

    pub fn is_time(&self) -> bool {
        let names_time = self
            .words
            .iter()
            .any(|word| ["time", "stamp", "clock", "epoch"].iter().any(|part| word.contains(part)))
            || self.has(&[
                "ts", "t", "tsf", "date", "elapsed", "millis", "micros", "ms", "us", "ns", "seconds", "sec",
                "ticks", "zeit", "usec", "nsec", "msec", "secs",
            ]);
        names_time && !self.has(&["set", "delta", "dt", "diff", "interval", "duration"])
    }

    /// Whether, as a clock, it is the radio's own. The host's is late by however long the frame took to reach it.
    pub fn is_radio_time(&self) -> bool {
        self.is_time()
            && self.has(&["local", "esp", "device", "dev", "hw", "tsf", "low", "rx", "board", "mcu", "chip"])
    }

    pub fn is_rssi(&self) -> bool {
        self.has(&["rssi", "rss"]) && self.has_only(&["rssi", "rss", "dbm", "rx", "csi", "value"])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_words_and_numbers_in_any_style() {
        for text in ["CSIamp_12", "csi amp 12", "CSI_AMP[12]", "csiAmp12"] {
            let name = Name::new(text);
            assert_eq!((name.words.join(" ").as_str(), &name.numbers[..]), ("csi amp", &[12][..]), "{text}");
            assert_eq!(name.quantity(), Some(Quantity::Amplitude));
        }
        assert_eq!(Name::new("sc_-26").numbers, [-26]);
    }

    #[test]
    fn columns_about_time_are_not_all_clocks() {
        assert!(Name::new("esp_timestamp").is_radio_time() && Name::new("Time (ms)").is_time());
        assert!(!Name::new("real_time_set").is_time() && !Name::new("data_length").is_csi());
    }
}
