//! Each encoding from its bytes to its values, so that the unpacking is checked on every instruction set.

use ndarray::Array3;
use num_complex::Complex32;

use super::*;

const FRAMES: u32 = 40;

/// A smooth channel of whole numbers that fit a byte, turned differently in each frame.
fn value(frame: u32, tone: i16) -> Complex32 {
    let value =
        Complex32::from_polar(60.0 + f32::from(tone) / 2.0, 2.0 * frame as f32 - 0.1 * f32::from(tone));
    Complex32::new(value.re.round(), value.im.round())
}

fn used(last: i16) -> impl Iterator<Item = i16> {
    (-last..=last).filter(|&tone| tone != 0)
}

/// A full 20 MHz FFT in its own order, with zeros beyond the `last` tone.
fn fft(frame: u32, last: i16) -> impl Iterator<Item = Complex32> {
    let tones = (0..32).chain(-32..0);
    tones.map(
        move |tone: i16| if (1..=last).contains(&tone.abs()) { value(frame, tone) } else { Complex32::ZERO },
    )
}

/// Numbers of the given widths in bits, the lowest bit first.
fn bit_stream(fields: impl Iterator<Item = (f32, u32)>) -> Vec<u8> {
    let bits: Vec<u8> = fields
        .flat_map(|(number, width)| (0..width).map(move |bit| (number as i32 >> bit & 1) as u8))
        .collect();
    bits.chunks(8).map(|byte| byte.iter().rev().fold(0, |all, bit| all << 1 | bit)).collect()
}

fn file<T: AsRef<[u8]>>(header: &[u8], record: impl Fn(u32, u32) -> T) -> Vec<u8> {
    let records = (0..FRAMES).flat_map(|frame| record(frame, 10_000 * frame).as_ref().to_vec());
    header.iter().copied().chain(records).collect()
}

/// Checks that `bytes`, in chunks of any size, hold the channel on `tones`, as `expected` makes it.
fn check(bytes: &[u8], format: Format, tones: usize, expected: fn(Complex32) -> Complex32) {
    for chunk in [bytes.len(), 37] {
        let mut parser = Parser::new(Overrides::default(), bytes.len());
        bytes.chunks(chunk).try_for_each(|part| parser.feed(part)).and_then(|()| parser.finish()).unwrap();
        let selection = select(&parser.log.frames, &Choice::default()).unwrap();
        let frames = selection.frames();
        let view = usable(&parser.log, &frames);
        assert_eq!((parser.format(), frames.len(), view.tones.len()), (Some(format), FRAMES as usize, tones));
        let mut csi = Array3::zeros((view.links.len(), tones, frames.len()));
        unpack(&parser.log, &frames, &view, csi.view_mut());
        for ((_, place, frame), &found) in csi.indexed_iter() {
            assert_eq!(
                found,
                expected(value(frame as u32, view.tones[place])),
                "frame {frame}, place {place}"
            );
            assert!((frames[frame].time - frames[0].time - frame as f64 / 100.0).abs() < 1e-6);
        }
    }
}

fn listed(numbers: impl Iterator<Item = f32>) -> String {
    numbers.map(|number| number.to_string()).collect::<Vec<_>>().join(",")
}

fn imaginary_first(values: impl Iterator<Item = Complex32>) -> impl Iterator<Item = f32> {
    values.flat_map(|value| [value.im, value.re])
}

#[test]
fn intel5300() {
    let bytes = file(&[], |frame, time| {
        let values = tones::Plan::Grouped20.used().into_iter().map(|tone| value(frame, tone));
        let values = bit_stream(values.flat_map(|value| [(0.0, 3), (value.re, 8), (value.im, 8)]));
        [
            &[0, 93, 0xbb][..],
            &time.to_le_bytes(),
            &[0, 0, 0, 0, 1, 1, 40, 0, 0, 0xa4, 40, 0, 72, 0, 0, 0],
            &values,
        ]
        .concat()
    });
    check(&bytes, Format::Intel5300, 30, |value| value);
}

#[test]
fn atheros_with_lengths_in_either_byte_order() {
    for length in [165u16.to_le_bytes(), 165u16.to_be_bytes()] {
        let bytes = file(&[], |frame, time| {
            let values =
                bit_stream(imaginary_first(used(28).map(|tone| value(frame, tone))).map(|part| (part, 10)));
            let fields = [140, 0, 0x85, 9, 0, 0, 0x80, 0, 56, 1, 1, 45, 40, 128, 128, 0, 0];
            [&length[..], &u64::from(time).to_le_bytes(), &fields, &values].concat()
        });
        check(&bytes, Format::Atheros, 56, |value| value);
    }
}

#[test]
fn feitcsi_has_the_imaginary_part_first() {
    let bytes = file(&[], |frame, time| {
        let mut header = [0; 272];
        (header[0], header[46], header[47], header[52]) = (224, 1, 1, 56);
        header[88..92].copy_from_slice(&time.to_le_bytes());
        [
            header.to_vec(),
            bit_stream(imaginary_first(used(28).map(|tone| value(frame, tone))).map(|part| (part, 16))),
        ]
        .concat()
    });
    check(&bytes, Format::FeitCsi, 52, |value| value);
}

#[test]
fn nexmon_integers_and_both_floats() {
    let header = [0xa1b2_c3d4, 0x0004_0002, 0, 0, 1 << 16, 1].map(u32::to_le_bytes);
    for (chip, magnitude, exponent) in [(0x65, 0, 0), (0x03, 8, 5), (0x6a, 11, 6)] {
        let bytes = file(header.as_flattened(), |frame, time| {
            let float = |part: f32| (part.abs() as u32) | u32::from(part < 0.0) << magnitude;
            let word = |value: Complex32| match magnitude {
                0 => u32::from(value.re as i16 as u16) | u32::from(value.im as i16 as u16) << 16,
                _ => (float(value.re) << (magnitude + 1) | float(value.im)) << exponent,
            };
            let values: Vec<u8> = fft(frame, 28).flat_map(|value| word(value).to_le_bytes()).collect();
            let record = [0, time, 316, 316].map(u32::to_le_bytes);
            let headers =
                [0x0800, 0x4500, 302, 0, 0, 0x0111, 0, 0, 0, 0, 0, 5500, 5500, 282, 0].map(u16::to_be_bytes);
            let nexmon = [0x11, 0x11, 0xce, 8, 2, 0, 0, 0, 0, 1, 0, 0, 0, 0, 6, 0x10, chip, 0];
            [record.as_flattened(), &[0; 12], headers.as_flattened(), &nexmon, &values].concat()
        });
        check(&bytes, Format::Nexmon, 55, |value| value);
    }
}

#[test]
fn esp32_pairs_and_12_bit_words() {
    let pairs = file(&[], |frame, time| {
        let list = listed(imaginary_first(fft(frame, 26)));
        format!(
            "CSI_DATA,1,02:00:00:00:00:01,-50,11,0,0,0,0,0,0,0,0,0,-95,0,6,0,{time},0,60,0,128,0,\"[{list}]\"\n"
        )
    });
    check(&pairs, Format::Esp32, 52, |value| value);
    let words = file(&[], |frame, time| {
        let parts = imaginary_first(used(13).map(|half| 9.0 * value(frame, 2 * half)));
        let list =
            listed(parts.flat_map(|part| [f32::from(part as i16 as i8), f32::from(part as i16 >> 8 & 15)]));
        format!("CSI_DATA,1,02:00:00:00:00:01,-50,11,-95,20,40,36,{time},47,0,106,0,\"[{list},0,0]\"\n")
    });
    check(&words, Format::Esp32, 26, |value| 9.0 * value);
}

#[test]
fn tables_of_integers_fractions_and_amplitudes() {
    let integers =
        file(&[], |frame, time| format!("{time},-50,{},wave\n", listed(imaginary_first(fft(frame, 28)))));
    check(&integers, Format::Table, 56, |value| value);
    let fractions = file(b"time_us;csi\r\n", |frame, time| {
        let literals: Vec<String> =
            fft(frame, 26).map(|value| format!("({}{:+}j)", value.re / 8.0, value.im / 8.0)).collect();
        format!("{time};[{}]\r\n", literals.join(", "))
    });
    check(&fractions, Format::Table, 52, |value| value / 8.0);
    let amplitudes = file(&[], |frame, time| {
        format!("{time},{}\n", listed(used(26).map(|tone| value(frame, tone).norm())))
    });
    check(&amplitudes, Format::Table, 52, |value| value.norm().into());
}
