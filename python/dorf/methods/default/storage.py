"""A fitted default method as the arrays of a model file, whose names are fixed by the files that exist."""

import numpy as np

from dorf._util.types import Arrays
from dorf.methods.default.ensemble import RidgeEnsemble
from dorf.methods.default.networks import Networks
from dorf.methods.default.novelty import Novelty
from dorf.methods.default.personal import Personal, Trials

_ENSEMBLE = ("mean", "scale", "weights", "offsets", "inverse_temperature")
_NOVELTY = ("prototypes", "distance_weight", "usual")
_FORMAT_1_DISTANCE_WEIGHT = 0.3


def state_of(model: Personal) -> Arrays:
    ensemble = model.ensemble
    return {
        "shares": ensemble.family_weights,
        **{name: getattr(ensemble, name) for name in _ENSEMBLE},
        **{
            f"novelty.{name}": part
            for name, part in zip(_NOVELTY, vars(ensemble.novelty).values(), strict=True)
        },
        **ensemble.networks.state(),
        **{f"labelled.{name}": part for name, part in vars(model.labelled).items()},
        **{f"unlabelled.{name}": part for name, part in vars(model.unlabelled).items()},
        "personal.labels": model.labels,
        "personal.corrections": model.dual_coefficients,
        "personal.inverse_temperature": model.inverse_temperature,
    }


def restored(state: Arrays) -> Personal:
    ensemble = RidgeEnsemble(
        family_weights=state["shares"],
        **{name: state[name] for name in _ENSEMBLE},
        novelty=Novelty(*(state[f"novelty.{name}"] for name in _NOVELTY)),
        networks=Networks.restore(state),
    )
    labelled, unlabelled = (
        Trials(state[f"{kind}.rows"], state[f"{kind}.network_scores"]) for kind in ("labelled", "unlabelled")
    )
    labels, *learned = (
        state[f"personal.{name}"] for name in ("labels", "corrections", "inverse_temperature")
    )
    return Personal(ensemble, labelled, labels, unlabelled, *learned)


def from_format_1(old: Arrays) -> Arrays:
    """Format 1 had no networks, kept the user's trials after the prototypes, and negated the novelty."""
    prototypes, own = np.split(old["anchors"], [len(old["anchors"]) - len(old["own_labels"])])
    no_scores = np.zeros((len(own), 0), np.float32)
    return {
        **old,
        **Networks().state(),
        "inverse_temperature": old["sharpness"],
        "novelty.prototypes": prototypes,
        "novelty.distance_weight": np.asarray(_FORMAT_1_DISTANCE_WEIGHT),
        "novelty.usual": old["usual"] * [-1, 1],
        "labelled.rows": own,
        "labelled.network_scores": no_scores,
        "unlabelled.rows": own[:0],
        "unlabelled.network_scores": no_scores[:0],
        "personal.labels": old["own_labels"],
        "personal.corrections": old["corrections"],
        "personal.inverse_temperature": old["sharpness"],
    }
