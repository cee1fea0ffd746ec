"""A method's features as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin

from dorf.datasets import Dataset, as_dataset
from dorf.errors import DorfError
from dorf.features import extract_features
from dorf.recognizer.estimator import Estimator, not_fitted


class FeatureExtractor(Estimator, TransformerMixin, BaseEstimator):
    """Turns recordings into a (trial, feature) matrix. It learns nothing, so it cannot leak between folds.

    >>> make_pipeline(FeatureExtractor(), RidgeClassifier()).fit(data, data.labels)
    """

    n_features_out_: int

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Only counts the features, for ``get_feature_names_out``."""
        if X is not None:
            self.n_features_out_ = self._matrix(as_dataset(X)[:1]).shape[1]
        return self

    def transform(self, X: Any) -> NDArray[np.float32]:
        """A row for each trial of a data set, or for each capture, path or array."""
        return self._matrix(as_dataset(X))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The method's name and each column's number."""
        if not hasattr(self, "n_features_out_"):
            raise not_fitted("this FeatureExtractor has not counted its features yet: call fit")
        name = self._new_method().name
        return np.array([f"{name}{column}" for column in range(self.n_features_out_)], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = tags.input_tags.two_d_array = False
        tags.transformer_tags.preserves_dtype = []
        return tags

    def _matrix(self, dataset: Dataset) -> NDArray[np.float32]:
        method = self._new_method().without_augmentation()
        features = extract_features(method, dataset, strict=True)
        matrix = np.empty((len(features), len(method.feature_vector(features[0]))), np.float32)
        for row, arrays in zip(matrix, features, strict=True):
            values = method.feature_vector(arrays)
            if len(values) != len(row):
                raise DorfError(f"the features of {method.name} differ in size between these trials")
            row[:] = values
        return matrix
