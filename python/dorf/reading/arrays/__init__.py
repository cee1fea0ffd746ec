"""CSI that a script saved as arrays: npy, npz, MATLAB and HDF5 files."""

from dorf.reading.arrays.assembly import load

__all__ = ["load"]
