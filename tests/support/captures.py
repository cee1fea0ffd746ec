"""Captures of every format, written byte by byte from a known channel."""

import base64
import struct
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

MAC = "02:11:22:33:44:55"
OTHER_MAC = "02:99:88:77:66:55"
RATE_HZ = 100
DOPPLER_HZ = 10
RSSI_DBM = -50


def both_sides(first, last):
    return np.r_[-last : -first + 1, first : last + 1]


def side_by_side(half, distance):
    return np.r_[half - distance, half + distance]


LEGACY = both_sides(1, 26)
USED = {20: both_sides(1, 28), 40: both_sides(2, 58), 80: both_sides(2, 122)}
USED[160] = side_by_side(USED[80], 128)
USED_HE = {20: both_sides(2, 122), 40: both_sides(3, 244), 80: both_sides(3, 500)}
USED_HE[160] = side_by_side(USED_HE[80], 512)
GROUPED = {20: np.r_[-28:-1:2, -1, 1:28:2, 28], 40: np.arange(-58, 59, 4)}


@dataclass(frozen=True)
class Written:
    """A file in parts, and the (link, tone, time) values in it."""

    header: bytes
    frames: list[bytes]
    csi: np.ndarray
    tones: np.ndarray
    links: tuple

    @property
    def data(self):
        return self.header + b"".join(self.frames)

    def check(self, capture, frames=slice(None)):
        """Asserts that `capture` holds these frames, on nearly all tones and on no others."""
        tones = capture.info.subcarriers
        assert capture.info.links == self.links
        assert np.isin(tones, self.tones).all() and len(tones) >= 0.92 * len(self.tones)
        np.testing.assert_array_equal(capture.csi, self.csi[:, np.isin(self.tones, tones)][..., frames])


def channel(links, tones, count, seed=0):
    """Whole numbers that fit a byte: a static path, and a weaker one that shortens."""
    rng, place = np.random.default_rng(seed), tones[:, None] / np.abs(tones).max()
    static = 60 * np.exp(2j * np.pi * (rng.random((len(links), 1, 1)) - 0.3 * place))
    moving = 15 * np.exp(2j * np.pi * (DOPPLER_HZ * np.arange(count) / RATE_HZ - 2.7 * place))
    noise = rng.normal(size=(len(links), len(tones), count, 2)) @ [1, 1j]
    return np.round(static + moving + noise)


def grid(antennas, streams):
    return tuple((rx, tx) for rx in antennas for tx in range(streams))


def microseconds(count, start=0):
    return [(start + index * 10**6 // RATE_HZ) % 2**32 for index in range(count)]


def pairs(values, imaginary_first=False):
    parts = np.stack([values.real, values.imag], -1).astype(int)
    return parts[..., ::-1] if imaginary_first else parts


def bits(numbers, width):
    """Two's-complement numbers along the last axis as bits, the lowest first."""
    return (numbers[..., None] >> np.arange(width) & 1).reshape(*numbers.shape[:-1], -1).astype(np.uint8)


def address(mac):
    return bytes.fromhex(mac.replace(":", ""))


def mpdu(mac):
    return b"\x08\x00\x00\x00" + b"\xff" * 6 + address(mac) + bytes(12)


CHIP_IDS = {"bcm4339": 0x0001, "bcm43455c0": 0x0065, "bcm4358": 0x0003, "bcm4366c0": 0x006A}
CHANSPECS = {20: 0x1006, 40: 0xD826, 80: 0xE29B, 160: 0xE832}


def nexmon_words(values, chip, dialect, exponent):
    if chip in ("bcm4339", "bcm43455c0"):
        return pairs(values, dialect in ("magic4", "header14")).astype("<i2").tobytes()
    magnitude, power = (8, 5) if chip == "bcm4358" else (11, 6)
    re, im = (np.abs(part) | (part < 0) << magnitude for part in pairs(values).T)
    return ((re << magnitude + 1 | im) << power | exponent % 2**power).astype("<u4").tobytes()


def nexmon_payload(
    values, link=(0, 0), sequence=0, *, chip="bcm43455c0", dialect="magic2", mac=MAC, chip_id=None, exponent=0
):
    """One packet. `values` is a full FFT in FFT order."""
    (rx, tx), words = link, nexmon_words(values, chip, dialect, exponent)
    chanspec, chip_id = CHANSPECS[len(values) * 20 // 64], chip_id or CHIP_IDS[chip]
    if dialect == "header14":
        return b"\x11" * 4 + address(mac) + bytes(4) + words[:-4]
    if dialect == "ubilocate":
        trailer = (b"\xaf\xde\x27\x08" + bytes(3) + struct.pack("4b", *[RSSI_DBM] * 4)).ljust(128, b"\0")
        fields = struct.pack("<4H", 0, rx * 4 + tx, chanspec, sequence)
        return b"\x11\x11\x0f\x0f" + address(mac) + fields + words + trailer
    end = struct.pack("<3H", (rx | tx << 3) << 8 * (chip == "bcm4366c0"), chanspec, chip_id)
    if dialect == "header44":
        start = (
            b"\x11" * 4 + bytes(6) + address(mac) + bytes(6) + struct.pack("<HHh10x", 8, sequence, RSSI_DBM)
        )
        return start + end + words
    mark = b"\x11" * 4 if dialect == "magic4" else struct.pack("<HbB", 0x1111, RSSI_DBM, 8)
    return mark + address(mac) + struct.pack("<H", sequence) + end + words


@dataclass(frozen=True)
class Container:
    pcapng: bool = False
    order: str = "<"
    nanoseconds: bool = False
    link_type: int = 1
    port: int = 5500
    spare: bytes = b""
    snapshot: int = 2**16

    @property
    def header(self):
        if not self.pcapng:
            mark = 0xA1B23C4D if self.nanoseconds else 0xA1B2C3D4
            return struct.pack(f"{self.order}IHH8xII", mark, 2, 4, self.snapshot, self.link_type)
        unit = struct.pack(f"{self.order}HHB7x", 9, 1, 9) * self.nanoseconds
        section = self.block(0x0A0D0D0A, struct.pack(f"{self.order}IHHq", 0x1A2B3C4D, 1, 0, -1))
        return section + self.block(1, struct.pack(f"{self.order}H2xI", self.link_type, self.snapshot) + unit)

    def block(self, kind, body):
        body += bytes(-len(body) % 4)
        length = struct.pack(f"{self.order}I", len(body) + 12)
        return struct.pack(f"{self.order}I", kind) + length + body + length

    def packet(self, time_us, payload):
        link = {
            1: b"\xff" * 6 + b"NEXMON\x08\0",
            101: b"",
            113: bytes(14) + b"\x08\0",
            276: b"\x08" + bytes(19),
        }
        ip = struct.pack(">BxH4xBB2x4B4B", 0x45, 28 + len(payload), 1, 17, *[10] * 4, *[255] * 4)
        udp = struct.pack(">3H2x", 5500, self.port, 8 + len(payload))
        sent = link.get(self.link_type, b"") + ip + udp + payload + self.spare
        stored, unit = sent[: self.snapshot], 1000 if self.nanoseconds else 1
        ticks = (1_700_000_000 * 10**6 + time_us) * unit
        time = divmod(ticks, 2**32 if self.pcapng else 10**6 * unit)
        record = struct.pack(f"{self.order}4I", *time, len(stored), len(sent)) + stored
        return self.block(6, bytes(4) + record) if self.pcapng else record


PCAP = Container()


def nexmon(count, width=20, links=((0, 0),), *, tones=None, container=PCAP, start=0, step=16, **packet):
    """Nulls hold junk far above the signal, and an unused part of the band holds weak noise."""
    size, tones = width * 64 // 20, USED[width] if tones is None else tones
    csi = channel(links, tones, count)
    full = np.random.default_rng(1).integers(-2, 3, (count, len(links), size, 2)) @ [1, 1j]
    full[..., np.setdiff1d(np.arange(size), USED[width] % size)] = 250
    full[..., tones % size] = csi.transpose(2, 0, 1)
    frames = [
        b"".join(
            container.packet(time, nexmon_payload(values, link, index * step % 2**16, **packet))
            for link, values in zip(links, full[index], strict=True)
        )
        for index, time in enumerate(microseconds(count, start))
    ]
    if any(tx for _, tx in links):
        pilots = {20: [7, 21], 40: [11, 25, 53], 80: [11, 39, 75, 103]}[width]
        kept = ~np.isin(np.abs(tones), pilots)
        csi, tones = csi[:, kept], tones[kept]
    return Written(container.header, frames, csi, tones, links)


def intel_values(values, order):
    """The bit stream of (rx, tx, tone) values whose rows are stored in `order`, and its selection byte."""
    rows = values[[sorted(order).index(antenna) for antenna in order]]
    stream = np.pad(bits(pairs(rows.transpose(2, 0, 1)).reshape(30, -1), 8), ((0, 0), (3, 0)))
    selection = sum(antenna << 2 * row for row, antenna in enumerate(order))
    return np.packbits(stream, bitorder="little").tobytes(), selection


def intel5300(count, width=20, antennas=(0, 1, 2), streams=1, *, start=0, monitor=False, mac=MAC):
    """The order of the stored rows changes with every frame."""
    links, frames = grid(antennas, streams), []
    csi = channel(links, GROUPED[width], count)
    for index, time in enumerate(microseconds(count, start)):
        order = np.roll(antennas, index).tolist()
        values, selection = intel_values(csi[..., index].reshape(len(antennas), streams, 30), order)
        rssi = [40 * (antenna in antennas) for antenna in range(3)]
        fields = time, index, len(antennas), streams, *rssi, -92, 46, selection, len(values)
        body = struct.pack("<BIH2x5BbBBHH", 0xBB, *fields, 0x800 * (width == 40)) + values
        frames.append(intel_record(b"\xc1" + mpdu(mac)) * monitor + intel_record(body))
    return Written(b"", frames, csi, GROUPED[width], links)


def intel_record(body):
    return struct.pack(">H", len(body)) + body


def atheros_values(values):
    stream = np.packbits(
        bits(pairs(values.transpose(2, 1, 0), True).ravel(), 10), bitorder="little"
    ).tobytes()
    return stream + bytes(-len(stream) % 4)


def atheros_record(time, values, rx, tx, tones, *, order="<", mac=MAC):
    """`order` is that of all integers, or of the length and then of the others."""
    payload = mpdu(mac)
    fields = time, len(values), 2437, 0, 0, 0x80, tones == 114, tones, rx, tx, 45, 40, 40, 128, len(payload)
    return (
        struct.pack(f"{order[0]}H", 25 + len(values) + len(payload))
        + struct.pack(f"{order[-1]}QHH11BH", *fields)
        + values
        + payload
    )


def atheros(count, width=20, rx=3, tx=2, *, order="<", flag=b"", start=0, mac=MAC):
    links, tones = grid(range(rx), tx), USED[width]
    csi = channel(links, tones, count)
    values = (atheros_values(csi[..., index].reshape(rx, tx, -1)) for index in range(count))
    frames = [
        atheros_record(time, packed, rx, tx, len(tones), order=order, mac=mac)
        for time, packed in zip(microseconds(count, start), values, strict=True)
    ]
    return Written(flag, frames, csi, tones, links)


def ax_header(time, length, rx, tx, tones, high_efficiency, mac=MAC):
    fields = length, rx, tx, tones, -RSSI_DBM, 0, address(mac), time, (3 + high_efficiency) << 8, 5_250_000
    return struct.pack("<I42xBB4xI4xII6s14xII80xI92x", *fields)


def feitcsi(count, width=20, rx=2, tx=1, *, high_efficiency=False, filler=0, start=0, mac=MAC):
    links, tones = grid(range(rx), tx), (USED_HE if high_efficiency else USED)[width]
    csi = channel(links, tones, count)
    stored = np.insert(csi, [len(tones) // 2] * filler, 999, axis=1)
    frames = []
    for index, time in enumerate(microseconds(count, start)):
        values = pairs(stored[..., index], True).astype("<i2").tobytes()
        frames.append(ax_header(time, len(values), rx, tx, stored.shape[1], high_efficiency, mac) + values)
    return Written(b"", frames, csi, tones, links)


def segment(name, version, body):
    rest = bytes([len(name) + 1]) + name + b"\0" + struct.pack("<H", version) + body
    return struct.pack("<I", len(rest)) + rest


def picoscenes(count, device=0x9300, version=4, *, start=0, mac=MAC):
    links, tones = grid(range(2), 2), GROUPED[20] if device == 0x5300 else USED[20]
    csi, frames = channel(links, tones, count), []
    for index, time in enumerate(microseconds(count, start)):
        values = csi[..., index].reshape(2, 2, -1)
        packed, selection = pairs(values, True).astype("<i2").tobytes(), 0
        if device == 0x5300:
            packed, selection = intel_values(values, [1, 0])
        elif device == 0x9300:
            packed = atheros_values(values)
        body = struct.pack("<H", device) + bytes(version >= 4)
        body += struct.pack("<bHQ", 1, 20, 2_437_000_000) + bytes(9 * (version >= 5))
        body += struct.pack("<QIH3B", 20_000_000, 312_500, len(tones), 2, 2, 0)
        body += b"\x01\0" * (version >= 3) + bytes([selection]) + bytes(2 * (version >= 2))
        is_ax, is_recent = device in (0x2000, 0x2100), version > 4
        basic = struct.pack("<HQ5b", device, 0 if is_ax else time, -92, RSSI_DBM, 0, 0, 0)
        segments = [segment(b"RxSBasic", 1, basic), segment(b"Unknown", 7, b"abc")]
        segments += [segment(b"MVMExtra", 1, b"\x10\x01" + ax_header(time, 0, 2, 2, 56, False))] * is_ax
        segments += [segment(b"CSI", version, body + struct.pack("<I", len(packed)) + packed)]
        if is_recent:
            basic = struct.pack(
                "<HQQ5b", device, time * (index != 1), 2**32 * 10**8 + 1000 * time, -92, RSSI_DBM, 0, 0, 0
            )
            segments[0], segments[2] = segment(b"RxSBasic", 4, basic), segment(b"MVMExtra", 1, bytes(274))
        rest = struct.pack("<IHB", 0x20150315, 1 + is_recent, len(segments)) + b"\1\0" * is_recent
        rest += b"".join(segments) + struct.pack("<I", len(mpdu(mac))) * is_recent + mpdu(mac)
        frames.append(struct.pack("<I", len(rest)) + rest)
    return Written(b"", frames, csi, tones, links)


ESP32_COLUMNS = (
    "mac,rssi,rate,sig_mode,mcs,bandwidth,smoothing,not_sounding,aggregation,stbc,fec_coding,sgi,noise_floor,"
    "ampdu_cnt,channel,secondary_channel,local_timestamp,ant,sig_len,rx_state"
)
FFT_ORDER, ASCENDING = np.r_[0:32, -32:0], np.r_[-32:32]


def esp32_line(dialect, time, numbers, *, wide, stbc, secondary, mac, stated):
    signed_time, listed = time - (time >> 31 << 32), ",".join(map(str, numbers))
    block = f"{mac},{RSSI_DBM},11,1,7,{wide:d},1,1,0,{stbc:d},0,0,-95,0,6,{secondary},{signed_time},0,60,0"
    radar = f"1,2024-01-02 03:04:05.678,0,unknown,{block},{stated},0"
    return {
        "tool": f"STA,{block},0,12.345678,{stated},[{listed.replace(',', ' ')} ]",
        "esp-csi": f'1,{block},{stated},0,"[{listed}]"',
        "radar": f'{radar},"[{listed.replace(",", ", ")}]"',
        "base64": f"{radar},{base64.b64encode(numbers.astype('i1').tobytes()).decode()}",
        "c6": f'1,{mac},{RSSI_DBM},11,-95,10,30,6,{signed_time},60,0,{stated},0,"[{listed}]"',
    }[dialect]


def esp32(
    count, dialect="esp-csi", stored=FFT_ORDER, tones=LEGACY, *,
    ht_fields=0, secondary=0, start=0, mac=MAC, stated=None,
):  # fmt: skip
    """`stored` lists the tone at each place of a field. HT fields follow an LLTF of other values."""
    links = grid([0], max(1, ht_fields))
    csi, frames = channel(links, tones, count), []
    fields = np.zeros((len(links), len(stored), count), complex)
    fields[:, [stored.tolist().index(tone) for tone in tones]] = csi
    radio = {"wide": len(tones) == 114, "stbc": ht_fields == 2, "secondary": secondary, "mac": mac}
    for index, time in enumerate(microseconds(count, start)):
        numbers = np.r_[np.full(128 * (ht_fields > 0), 7), pairs(fields[..., index], True).ravel()]
        line = esp32_line(dialect, time, numbers, **radio, stated=stated or len(numbers))
        frames.append(f"CSI_DATA,{line}\n".encode())
    header = {"tool": "type,role,{},real_time_set,real_timestamp,len,CSI_DATA\n"}.get(dialect, "")
    header = {"esp-csi": "type,id,{},len,first_word,data\n"}.get(dialect, header)
    return Written(header.format(ESP32_COLUMNS).encode(), frames, csi, tones, links)


def _variant(write, *arguments, **options):
    return lambda count, **more: write(count, *arguments, **options, **more)


_ROUTER = {"chip": "bcm4366c0"}
_WRITERS = {
    "nexmon-pi-20": _variant(nexmon),
    "nexmon-pi-40-old": _variant(nexmon, 40, dialect="magic4"),
    "nexmon-pi-80-header44": _variant(nexmon, 80, dialect="header44", container=Container(spare=b"abcd")),
    "nexmon-2018": _variant(nexmon, 80, dialect="header14"),
    "nexmon-nexus5": _variant(nexmon, 20, grid([0], 2), chip="bcm4339", dialect="magic4", step=0),
    "nexmon-nexus6p": _variant(nexmon, 40, grid([0, 1], 2), chip="bcm4358", dialect="magic4", chip_id=0xDEAD),
    "nexmon-router-3x1": _variant(nexmon, 20, grid([0, 1, 3], 1), dialect="magic4", **_ROUTER),
    "nexmon-router-4x4": _variant(nexmon, 80, grid(range(4), 4), **_ROUTER),
    "nexmon-ubilocate": _variant(nexmon, 40, grid(range(4), 2), dialect="ubilocate", step=1, **_ROUTER),
    "nexmon-big-endian": _variant(nexmon, container=Container(order=">", nanoseconds=True)),
    "nexmon-cooked": _variant(nexmon, container=Container(link_type=113)),
    "nexmon-cooked2": _variant(nexmon, container=Container(link_type=276, nanoseconds=True)),
    "nexmon-raw-ip": _variant(nexmon, container=Container(link_type=101)),
    "nexmon-pcapng": _variant(nexmon, container=Container(pcapng=True)),
    "nexmon-pcapng-big-endian": _variant(nexmon, container=Container(True, ">", nanoseconds=True)),
    "intel5300-20": _variant(intel5300),
    "intel5300-40": _variant(intel5300, 40, streams=3),
    "intel5300-monitor": _variant(intel5300, antennas=(0, 2), streams=2, monitor=True),
    "atheros-20": _variant(atheros),
    "atheros-40-big-endian": _variant(atheros, 40, 3, 3, order=">"),
    "atheros-flag-big-endian": _variant(atheros, 20, 2, 1, order=">", flag=b"\xff"),
    "atheros-flag": _variant(atheros, 40, 1, 1, flag=b"\0"),
    "atheros-big-endian-lengths": _variant(atheros, 20, 2, 1, order="><"),
    "atheros-little-endian-lengths": _variant(atheros, 20, 2, 1, order="<>"),
    "esp32-tool": _variant(esp32, "tool"),
    "esp32-tool-secondary": _variant(esp32, "tool", ASCENDING, secondary=1, stated=384),
    "esp32-ht20": _variant(esp32, "esp-csi", FFT_ORDER, USED[20], ht_fields=1),
    "esp32-ht20-stbc": _variant(esp32, "esp-csi", FFT_ORDER, USED[20], ht_fields=2),
    "esp32-ht20-stbc-below": _variant(esp32, "esp-csi", np.r_[-32:31], USED[20], ht_fields=2, secondary=2),
    "esp32-ht40": _variant(esp32, "esp-csi", np.r_[0:64, -64:0], USED[40], ht_fields=1, secondary=2),
    "esp32-ht40-stbc": _variant(esp32, "tool", np.r_[0:61, -60:0], USED[40], ht_fields=2, secondary=1),
    "esp32-radar": _variant(esp32, "radar", LEGACY, secondary=2),
    "esp32-base64": _variant(esp32, "base64", np.r_[1:27, -26:0]),
    "esp32-c5": _variant(esp32, "c6", np.r_[0:29, -28:0], USED[20]),
    "esp32-c5-secondary": _variant(esp32, "c6", np.r_[-26:27]),
    "esp32-c5-he": _variant(esp32, "c6", np.r_[0:123, -122:0], USED_HE[20]),
    "esp32-c6": _variant(esp32, "c6", np.r_[-64:64], USED[40]),
    "feitcsi-20": _variant(feitcsi),
    "feitcsi-80-2x2": _variant(feitcsi, 80, 2, 2),
    "feitcsi-160-filler": _variant(feitcsi, 160, filler=14),
    "feitcsi-he20": _variant(feitcsi, high_efficiency=True),
    "feitcsi-he40": _variant(feitcsi, 40, high_efficiency=True),
    "feitcsi-he160-filler": _variant(feitcsi, 160, 1, high_efficiency=True, filler=28),
    "picoscenes-5300": _variant(picoscenes, 0x5300, 1),
    "picoscenes-9300": _variant(picoscenes, 0x9300, 2),
    "picoscenes-ax200": _variant(picoscenes, 0x2000, 3),
    "picoscenes-ax210": _variant(picoscenes, 0x2100, 4),
    "picoscenes-recent": _variant(picoscenes, 0x2100, 7),
}
VARIANTS = list(_WRITERS)
"""Every format, dialect and container. Each name starts with its format's."""


@cache
def written(variant, count=20, **options):
    return _WRITERS[variant](count, **options)


def interleaved(first, second):
    """`first`, with a frame of `second` after each of its own for as long as there are any."""
    others = second.frames + [b""] * len(first.frames)
    return replace(first, frames=[own + other for own, other in zip(first.frames, others, strict=False)])
