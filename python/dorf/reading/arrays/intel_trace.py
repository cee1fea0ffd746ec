"""The structs that the CSI Tool's ``read_bf_file`` gives in MATLAB, in dorf's own layout."""

import numpy as np

from dorf.reading.arrays.tree import Variable, Variables
from dorf.tones import USED_TONES

FIELDS = {"csi", "Nrx", "Ntx", "perm", "rate", "agc", "rssi_a", "rssi_b", "rssi_c"}
_WIDE = 0x800
_RSSI_OFFSET_DB = 44


def as_own_layout(trace: Variables) -> Variables:
    """``csi`` is (frame, stream, antenna, tone) there, with the antennas already in the order A, B, C."""
    first = {name: trace[name].load()[0] for name in FIELDS}
    antennas, streams = int(first["Nrx"]), int(first["Ntx"])
    csi = trace["csi"].load().reshape(-1, streams, antennas, 30).transpose(2, 1, 3, 0)
    used = first["perm"][:antennas].astype(int) - 1
    # The tool sorts the antennas only if they are the first ones.
    receivers = range(antennas) if used.max() < antennas else used
    levels = np.array([trace[f"rssi_{antenna}"].load() for antenna in "abc"], float)
    with np.errstate(divide="ignore"):
        total_db = 10 * np.log10(np.sum(10 ** (levels / 10), axis=0, where=levels > 0))
    own = {
        "csi": csi.reshape(-1, *csi.shape[2:]),
        "links": np.array([(rx, tx) for rx in receivers for tx in range(streams)]),
        "subcarriers": np.arange(-58, 59, 4) if int(first["rate"]) & _WIDE else USED_TONES[30],
        "rssi": total_db - _RSSI_OFFSET_DB - trace["agc"].load(),
    }
    return {**trace, **{name: Variable.of(array) for name, array in own.items()}}
