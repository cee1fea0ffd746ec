"""Training, keeping and personalising a recogniser, in scikit-learn's manner but without importing it."""

from dorf.recognizer.conforming import conformed
from dorf.recognizer.description import describe_model
from dorf.recognizer.estimate import Estimate
from dorf.recognizer.input_form import InputForm
from dorf.recognizer.labels import BACKGROUND, is_background
from dorf.recognizer.prediction import Prediction
from dorf.recognizer.recognizer import Recognizer

__all__ = [
    "BACKGROUND",
    "Estimate",
    "InputForm",
    "Prediction",
    "Recognizer",
    "conformed",
    "describe_model",
    "is_background",
]
