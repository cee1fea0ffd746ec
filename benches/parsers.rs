//! Parsing and unpacking 2,000 frames of each encoding, from memory.

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use dorf_core::capture::{Choice, Overrides, Parser, Stream, select, unpack, usable};
use ndarray::Array3;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

const FRAMES: u32 = 2000;
const STEP_US: u32 = 1000;

/// A file of `header`, then what `frame` makes of each time and `size` random bytes.
fn file(header: &[u8], size: usize, frame: impl Fn(u32, &[u8]) -> Vec<u8>) -> Vec<u8> {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let frames = (0..FRAMES).flat_map(|index| {
        let values: Vec<u8> = (0..size).map(|_| rng.random()).collect();
        frame(index * STEP_US, &values)
    });
    header.iter().copied().chain(frames).collect()
}

fn intel5300_3x2() -> Vec<u8> {
    file(&[], 372, |time, values| {
        let fields = [0, 0, 0, 0, 3, 2, 40, 40, 40, 0xa4, 40, 0b10_01_00, 0x74, 1, 0, 0];
        [&393u16.to_be_bytes()[..], &[0xbb], &time.to_le_bytes(), &fields, values].concat()
    })
}

fn atheros_3x2() -> Vec<u8> {
    file(&[], 840, |time, values| {
        let [length, csi_length, channel] = [865, 840, 2437].map(u16::to_le_bytes);
        let fields = [0, 0, 0x80, 0, 56, 3, 2, 45, 40, 40, 40, 0, 0];
        [&length[..], &u64::from(time).to_le_bytes(), &csi_length, &channel, &fields, values].concat()
    })
}

fn nexmon_80_mhz(chip_id: u8) -> Vec<u8> {
    let header = [0xa1b2_c3d4, 0x0004_0002, 0, 0, 1 << 16, 1].map(u32::to_le_bytes);
    file(header.as_flattened(), 1024, |time, values| {
        let record = [time / 1_000_000, time % 1_000_000, 1084, 1084].map(u32::to_le_bytes);
        let ip = [0x0800, 0x4500, 1070, 0, 0, 0x0111, 0, 0, 0, 0, 0].map(u16::to_be_bytes);
        let udp = [5500, 5500, 1050, 0].map(u16::to_be_bytes);
        let nexmon = [0x11, 0x11, 0xce, 8, 2, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0x9b, 0xe2, chip_id, 0];
        let mut values = values.to_vec();
        // With one exponent for all floats, the frame fills the band.
        values.iter_mut().step_by(4).for_each(|lowest| *lowest &= 0xc0);
        [record.as_flattened(), &[0; 12], ip.as_flattened(), udp.as_flattened(), &nexmon, &values].concat()
    })
}

fn esp32_40_mhz() -> Vec<u8> {
    file(&[], 384, |time, values| {
        let mut numbers: Vec<i8> = values.iter().map(|byte| byte.cast_signed() / 4).collect();
        // The guards of the HT field.
        numbers[246..268].fill(0);
        let radio = "02:00:00:00:00:01,-50,11,1,7,1,1,1,0,0,0,0,-95,0,6,1";
        format!("CSI_DATA,1,{radio},{time},0,60,0,384,0,\"{numbers:?}\"\n").into_bytes()
    })
}

fn read(bytes: &[u8]) {
    let mut parser = Parser::new(Overrides::default(), bytes.len());
    bytes.chunks(1 << 18).try_for_each(|chunk| parser.feed(chunk)).and_then(|()| parser.finish()).unwrap();
    let selection = select(&parser.log.frames, &Choice::default()).unwrap();
    let frames = selection.frames();
    assert_eq!(frames.len(), FRAMES as usize);
    let view = usable(&parser.log, &frames);
    let mut csi = Array3::zeros((view.links.len(), view.tones.len(), frames.len()));
    unpack(&parser.log, &frames, &view, csi.view_mut());
    black_box(csi);
}

/// Frames as a live source gives them, without their values.
fn follow(bytes: &[u8]) {
    let mut stream = Stream::new(Overrides::default(), Choice::default());
    for chunk in bytes.chunks(1500) {
        stream.feed(chunk).unwrap();
        black_box(stream.take(false));
    }
    stream.check().unwrap();
}

fn parsers(criterion: &mut Criterion) {
    let files = [
        ("intel5300", intel5300_3x2()),
        ("nexmon_int16", nexmon_80_mhz(0x65)),
        ("nexmon_float", nexmon_80_mhz(0x6a)),
        ("atheros", atheros_3x2()),
        ("esp32", esp32_40_mhz()),
    ];
    for (name, bytes) in files {
        let mut group = criterion.benchmark_group(name);
        group.throughput(Throughput::BytesDecimal(bytes.len() as u64));
        group.bench_function("file", |bencher| bencher.iter(|| read(&bytes)));
        group.bench_function("stream", |bencher| bencher.iter(|| follow(&bytes)));
    }
}

criterion_group!(benches, parsers);
criterion_main!(benches);
