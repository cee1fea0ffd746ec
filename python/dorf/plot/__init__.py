"""Pictures of a capture and of the motion in it, in physical units.

Each panel draws on ``ax``, or on a new figure, and returns its axes. ``overview`` draws six.
"""

from dorf.plot.channel import amplitude, frame_rate, ripples, subcarriers
from dorf.plot.doppler import fitted_top, motion_level, spectrogram
from dorf.plot.figures import new_figure, overview, save_animation, save_figure
from dorf.plot.motion import projections, radial_velocity, sphere, trajectory, velocity

__all__ = [
    "amplitude",
    "fitted_top",
    "frame_rate",
    "motion_level",
    "new_figure",
    "overview",
    "projections",
    "radial_velocity",
    "ripples",
    "save_animation",
    "save_figure",
    "spectrogram",
    "sphere",
    "subcarriers",
    "trajectory",
    "velocity",
]
