//! Choosing among scored candidates: one wins clearly, or the file is refused with the options that settle it.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use crate::capture::error::Error;

/// Reading options by name, with their values as a user writes them.
pub type Answers = BTreeMap<String, String>;

/// The lead in log-odds that a winner needs: 20 to 1.
pub const CLEAR: f32 = 3.0;
/// The weight of how other files of the same form were read. Only misplaced nulls can outweigh it.
const USUAL: f32 = 20.0;
const MOST_NAMED: usize = 4;

/// What is known of a file before it is read.
#[derive(Clone, Default)]
pub struct Description {
    /// The user's options, which no evidence overrules.
    pub given: Answers,
    /// How the files of a data set or a model were read, by their form.
    pub usual: BTreeMap<String, Answers>,
}

/// A possible answer to one question, and the options that select it.
pub(super) struct Candidate<T> {
    pub value: T,
    pub score: f32,
    pub options: Vec<(&'static str, String)>,
}

impl<T> Candidate<T> {
    pub fn new(value: T, score: f32, option: &'static str, answer: &str) -> Self {
        Self { value, score, options: vec![(option, answer.to_owned())] }
    }
}

/// The questions about one file, as they are answered.
#[derive(Clone, Default)]
pub struct Decision {
    /// What files have in common if they are to be read alike, such as their header.
    pub form: String,
    given: Answers,
    usual: Answers,
    /// Answers that names point to, each with its weight.
    hints: Vec<(&'static str, &'static str, f32)>,
    pub answers: Answers,
    /// For each question that had no clear winner, the candidates that remain.
    open: Vec<String>,
}

impl Decision {
    pub fn new(description: &Description, form: String) -> Self {
        let (given, usual) = (description.given.clone(), description.usual.get(&form).cloned());
        let usual = usual.unwrap_or_default();
        Self {
            form,
            answers: usual.clone().into_iter().chain(given.clone()).collect(),
            given,
            usual,
            ..Self::default()
        }
    }

    /// The answer that the user gave, or else the usual one. It must be among the candidates.
    pub fn known(&self, option: &str) -> Option<&str> {
        self.given.get(option).or_else(|| self.usual.get(option)).map(String::as_str)
    }

    pub fn is_given(&self, option: &str) -> bool {
        self.given.contains_key(option)
    }

    /// The even rate that takes the place of a clock. A clock that the user names overrules a usual rate.
    pub fn rate_hz(&self) -> Option<f64> {
        let is_overruled = self.is_given("clock") && !self.is_given("rate_hz");
        self.known("rate_hz").filter(|_| !is_overruled)?.parse().ok()
    }

    /// Records an answer that has no rival.
    pub fn settle(&mut self, option: &str, answer: &str) {
        self.answers.insert(option.to_owned(), answer.to_owned());
    }

    pub fn hint(&mut self, option: &'static str, answer: &'static str, weight: f32) {
        self.hints.push((option, answer, weight));
    }

    /// The log-odds that options, usual answers and hints add to an answer: zero unless one of them differs.
    pub(super) fn weigh(&self, option: &str, answer: &str) -> f32 {
        match self.known(option) {
            Some(known) if known == answer => 0.0,
            Some(_) if self.is_given(option) => f32::NEG_INFINITY,
            Some(_) => -USUAL,
            None => self
                .hints
                .iter()
                .filter(|hint| hint.0 == option && hint.1 != answer)
                .map(|hint| -hint.2)
                .sum(),
        }
    }

    /// Whether an option, the usual answer or a name points to this answer.
    pub(super) fn expects(&self, option: &str, answer: &str) -> bool {
        self.weigh(option, answer) > self.weigh(option, "any other answer")
    }

    /// The best candidate. If another comes close, that is noted, and [`Self::finish`] fails.
    pub(super) fn choose<T>(&mut self, mut candidates: Vec<Candidate<T>>) -> Result<Candidate<T>, Error> {
        for Candidate { score, options, .. } in &mut candidates {
            *score += options.iter().map(|(option, answer)| self.weigh(option, answer)).sum::<f32>();
        }
        candidates.retain(|candidate| candidate.score > f32::NEG_INFINITY);
        candidates.sort_by(|a, b| b.score.total_cmp(&a.score));
        let best = candidates.first().ok_or_else(|| self.misfit())?;
        let mut close: Vec<&[(&str, String)]> = Vec::new();
        for Candidate { options, .. } in
            candidates.iter().take_while(|other| other.score > best.score - CLEAR)
        {
            if close.len() < MOST_NAMED && !close.contains(&options.as_slice()) {
                close.push(options);
            }
        }
        if close.len() > 1 {
            let differs = |option: &&(&str, String)| !close.iter().all(|other| other.contains(option));
            let named =
                close.iter().map(|options| written(options.iter().filter(differs).map(|(a, b)| (*a, b))));
            self.open.push(named.collect::<Vec<_>>().join(" or "));
        }
        self.answers
            .extend(best.options.iter().map(|(option, answer)| ((*option).to_owned(), answer.clone())));
        Ok(candidates.swap_remove(0))
    }

    /// Notes that these answers are equally likely, if there are several.
    pub fn leave_open(&mut self, option: &str, answers: &[String]) {
        if answers.len() > 1 {
            let named = answers.iter().map(|answer| written([(option, answer)].into_iter()));
            self.open.push(named.collect::<Vec<_>>().join(" or "));
        }
    }

    /// Notes that the answers so far are only a guess, unless all are known.
    pub(super) fn distrust(&mut self) {
        let guessed = || self.answers.iter().filter(|(option, _)| self.known(option).is_none());
        if guessed().next().is_some() {
            let guess = written(guessed().map(|(option, answer)| (option.as_str(), answer)));
            self.open = vec![format!("{guess} or what else is right, as so few frames do not show it")];
        }
    }

    /// The error for options that no reading of the file has.
    pub fn misfit(&self) -> Error {
        Error::Misfit(written(self.given.iter().map(|(option, answer)| (option.as_str(), answer))))
    }

    /// The options that describe the file, if every question had a clear winner.
    pub fn finish(&self) -> Result<Answers, Error> {
        if self.open.is_empty() {
            Ok(self.answers.clone())
        } else {
            Err(Error::Ambiguous(self.open.join("; and ")))
        }
    }
}

/// Options as Python and the command line take them.
fn written<'a>(options: impl Iterator<Item = (&'a str, &'a String)>) -> String {
    let (keywords, flags): (Vec<_>, Vec<_>) = options
        .map(|(option, answer)| {
            let is_number = ["links", "rate_hz"].contains(&option);
            let value = if is_number { answer.clone() } else { format!("{answer:?}") };
            (format!("{option}={value}"), format!("--{} {answer}", option.replace('_', "-")))
        })
        .unzip();
    format!("{} ({})", keywords.join(", "), flags.join(" "))
}

/// The items of a list such as `1..26,30`, each as a range. `number` reads an end.
pub fn ranges<T>(list: &str, number: impl Fn(&str) -> Option<T>) -> Option<Vec<RangeInclusive<T>>> {
    let range = |item: &str| {
        let (first, last) = item.split_once("..").unwrap_or((item, item));
        Some(number(first.trim())?..=number(last.trim())?)
    };
    list.split(',').map(range).collect()
}
