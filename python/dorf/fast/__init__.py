"""The stages from CSI to features, on the Rust core.

``extract_dorf`` runs them all. Each stage takes any leading axes, returns a new array, releases the GIL and
gives the same result on any number of threads. Equation numbers are the DoRF paper's.
"""

from dorf.fast._threads import set_threads, threads
from dorf.fast._trial import trials_of
from dorf.fast.channel import CleanCapture, clean, delay_profile, sanitize_phase
from dorf.fast.clock import MAX_RATE_HZ, NOMINAL_RATE_HZ, Timing, check_clock, frame_rate, timing_of
from dorf.fast.doppler import Spectrum, doppler_peaks, doppler_spectrum
from dorf.fast.extract import Motion, extract_dorf
from dorf.fast.fit import Fit, dtw, fit_motion
from dorf.fast.kernels import Kernels, field_features, series_features
from dorf.fast.meter import Movement, find_movements
from dorf.fast.presets import WINDOW_S, Preset
from dorf.fast.series import join_receivers, resample, smooth
from dorf.fast.spectra import Spectrogram, SpectrogramSettings, spectrogram
from dorf.fast.sphere import project_sphere, sphere_directions

__all__ = [
    "MAX_RATE_HZ",
    "NOMINAL_RATE_HZ",
    "WINDOW_S",
    "CleanCapture",
    "Fit",
    "Kernels",
    "Motion",
    "Movement",
    "Preset",
    "Spectrogram",
    "SpectrogramSettings",
    "Spectrum",
    "Timing",
    "check_clock",
    "clean",
    "delay_profile",
    "doppler_peaks",
    "doppler_spectrum",
    "dtw",
    "extract_dorf",
    "field_features",
    "find_movements",
    "fit_motion",
    "frame_rate",
    "join_receivers",
    "project_sphere",
    "resample",
    "sanitize_phase",
    "series_features",
    "set_threads",
    "smooth",
    "spectrogram",
    "sphere_directions",
    "threads",
    "timing_of",
    "trials_of",
]
