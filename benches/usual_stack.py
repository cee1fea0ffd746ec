"""The whole job as it is usually done: csiread, aeon's MiniRocket on magnitudes, and scikit-learn's ridge.

`python benches/usual_stack.py FOLDER` prints the mean accuracy on `gestures`, with each person held out.
"""

import os
import sys
from pathlib import Path

import csiread
import numpy as np
from aeon.transformations.collection.convolution_based import MiniRocket
from sklearn.linear_model import RidgeClassifierCV
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

FRAMES = 300


def magnitudes(path: Path) -> np.ndarray:
    """Shaped (channel, time): at one length and level, and less the still room, which would mislead."""
    log = csiread.Intel(str(path), nrxnum=3, ntxnum=2, if_report=False)
    log.read()
    sizes = np.abs(log.csi[np.linspace(0, len(log.csi) - 1, FRAMES).round().astype(int)]).reshape(FRAMES, -1)
    sizes /= sizes.mean(axis=1, keepdims=True) + 1e-9
    return (sizes - sizes.mean(axis=0)).T.astype(np.float32)


def rocket() -> MiniRocket:
    return MiniRocket(n_jobs=int(os.environ.get("RAYON_NUM_THREADS", -1)), random_state=0)


def ridge() -> Pipeline:
    return make_pipeline(StandardScaler(), RidgeClassifierCV(np.logspace(-3, 3, 10)))


def accuracy(folder: Path) -> float:
    paths = sorted(folder.glob("*.dat"))
    people, labels = zip(*(path.stem.split("_")[:2] for path in paths), strict=True)
    # One transform serves all folds, as in dorf. Its biases see everyone, which favours this side.
    features = rocket().fit_transform(np.array([magnitudes(path) for path in paths]))
    return float(cross_val_score(ridge(), features, labels, groups=people, cv=LeaveOneGroupOut()).mean())


if __name__ == "__main__":
    print(accuracy(Path(sys.argv[1])))
