//! Any bytes, as a file, a live source and an array: no panic, finite values, and one result for any chunk size.

#![no_main]

use dorf_core::Complex32;
use dorf_core::capture::rows::{Clock, Name, Parts, Reading, Unit};
use dorf_core::capture::{
    Choice, Frame, Log, Overrides, Parser, Stream, Tally, View, select, unpack, usable,
};
use ndarray::{Array3, ArrayView2};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let [b'A', kind, width, numbers @ ..] = bytes {
        return check_array(*kind, *width, numbers);
    }
    // Taking the chunk size from the length lets any capture serve as a seed.
    let (chunk, whole) = (1 + bytes.len() % 97, bytes.len().max(1));
    let (one, many) = (parse(bytes, whole), parse(bytes, chunk));
    assert_eq!(one.as_ref().map(outline), many.as_ref().map(outline));
    let Some(Parser { log, .. }) = &one else { return };

    for frame in log.frames.iter().rev().take(2).flat_map(|frame| [Some(*frame), frame.legacy()]).flatten() {
        check_values(log, &[&frame], &View::whole(&frame));
    }
    if let Ok(selection) = select(&log.frames, &Choice::default()) {
        check_values(log, &selection.frames(), &usable(log, &selection.frames()));
    }
    let live = follow(bytes, whole);
    assert!(live.is_sorted_by(|before, after| before.1 <= after.1), "time ran backwards");
    assert_eq!(live, follow(bytes, chunk));
});

/// Bytes as the numbers of an array, small integers or any floats, and as its clock.
fn check_array(kind: u8, width: u8, bytes: &[u8]) {
    let numbers: Vec<f32> = match kind & 1 {
        0 => bytes.iter().map(|byte| byte.cast_signed().into()).collect(),
        _ => bytes.as_chunks().0.iter().map(|&four| f32::from_le_bytes(four)).collect(),
    };
    let readings: Vec<f64> = numbers.iter().map(|&number| number.into()).collect();
    for unit in Unit::fitting(&Name::new(&String::from_utf8_lossy(&bytes[..bytes.len().min(12)])), &readings)
    {
        let mut clock = Clock::new(unit, &readings);
        readings.iter().for_each(|&reading| _ = clock.seconds(reading));
    }
    let width = (usize::from(width) + 1) << (kind >> 1 & 1);
    let rows: Vec<&[f32]> = numbers.chunks_exact(width).take(32).collect();
    let parts = [None, None, Some(Parts::COMPLEX), Some(Parts::Decibels)][usize::from(kind >> 2 & 3)];
    let Ok(reading) =
        Reading::of(&rows, parts, [None, None, Some(true), Some(false)][usize::from(kind >> 4 & 3)])
    else {
        return;
    };
    assert!(reading.tones().is_sorted() && !reading.describe().is_empty());
    let mut csi = Array3::zeros((reading.links(), reading.tones().len(), rows.len()));
    reading.unpack(ArrayView2::from_shape((rows.len(), width), &numbers).unwrap(), false, csi.view_mut());
}

fn parse(bytes: &[u8], chunk: usize) -> Option<Parser> {
    let mut parser = Parser::new(Overrides::default(), bytes.len());
    bytes.chunks(chunk).try_for_each(|part| parser.feed(part)).and_then(|()| parser.finish()).ok()?;
    Some(parser)
}

fn outline(parser: &Parser) -> (Vec<(u64, f64)>, &Tally, usize) {
    let frames = parser.log.frames.iter().map(|frame| (frame.position, frame.time)).collect();
    (frames, &parser.log.skipped, parser.trailing_bytes())
}

fn check_values(log: &Log, frames: &[&Frame], view: &View) {
    assert!(!view.links.is_empty() && !view.tones.is_empty() && view.tones.is_sorted());
    let unset = Complex32::new(f32::NAN, 0.0);
    let mut csi = Array3::from_elem((view.links.len(), view.tones.len(), frames.len()), unset);
    unpack(log, frames, view, csi.view_mut());
    assert!(csi.iter().all(|value| value.is_finite()) && frames.iter().all(|frame| frame.time.is_finite()));
}

/// The position, the time and the choice of group of each frame that a live source gives.
fn follow(bytes: &[u8], chunk: usize) -> Vec<(u64, f64, u64)> {
    let (mut stream, mut given) = (Stream::new(Overrides::default(), Choice::default()), Vec::new());
    let mut drain = |stream: &mut Stream, hurry| {
        while let Some(batch) = stream.take(hurry) {
            check_values(batch.log, &batch.frames[..1], batch.view);
            given.extend(batch.frames.iter().map(|frame| (frame.position, frame.time, batch.choice)));
        }
    };
    for part in bytes.chunks(chunk) {
        stream.feed(part).expect("the input is too short to be refused");
        drain(&mut stream, false);
    }
    stream.flush().expect("the input is too short to be refused");
    drain(&mut stream, true);
    given
}
