"""A method's features as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from dorf.datasets.load import as_dataset
from dorf.errors import DorfError
from dorf.recognizer.estimator import Estimator, features_of


class FeatureExtractor(Estimator):
    """Turns recordings into a (trial, feature) matrix. It learns nothing, so it cannot leak between folds."""

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Does nothing."""
        return self

    def transform(self, X: Any) -> NDArray[np.float32]:
        """A row for each trial of a data set, or for each capture, path or array."""
        method = self._new_method()
        features = features_of(method, as_dataset(X), strict=True)
        matrix = np.empty((len(features), len(method.feature_vector(features[0]))), np.float32)
        for row, arrays in zip(matrix, features, strict=True):
            values = method.feature_vector(arrays)
            if len(values) != len(row):
                raise DorfError(f"the features of {method.name} differ in size between these trials")
            row[:] = values
        return matrix

    def fit_transform(self, X: Any, y: Any = None) -> NDArray[np.float32]:
        """The same as ``transform``."""
        return self.transform(X)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        return Tags(
            estimator_type=None,
            target_tags=TargetTags(required=False),
            transformer_tags=TransformerTags(preserves_dtype=[]),
            requires_fit=False,
            input_tags=InputTags(two_d_array=False),
        )
