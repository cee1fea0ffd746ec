"""scikit-learn's protocol. Its own base class would add a second to the start of ``dorf predict``."""

import dataclasses
import inspect
from copy import deepcopy
from functools import cache
from typing import Any, Self

from dorf import methods
from dorf.errors import DorfError
from dorf.methods import Method

_NESTED = "method__"


class Estimator:
    """An object whose parameters are its constructor's, and the settings of its ``method``."""

    def __init__(self, method: str | Method = methods.DEFAULT, *, seed: int = 0) -> None:
        self.method = method
        self.seed = seed

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, and with ``deep`` a ``Method``'s settings as ``method__NAME``."""
        own = {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}
        nested = settings_of(self.method) if deep and isinstance(self.method, Method) else {}
        return own | {_NESTED + name: value for name, value in nested.items()}

    def set_params(self, **parameters: Any) -> Self:
        """Replace some of the constructor's arguments, or of the method's settings as ``method__NAME``."""
        known = self.get_params(deep=False)
        settings = {name.removeprefix(_NESTED): parameters.pop(name) for name in _nested(parameters)}
        if unknown := sorted(parameters.keys() - known.keys()):
            raise DorfError(
                f"there is no parameter {unknown[0]!r}; there are {', '.join(known)} and {_NESTED}SETTING"
            )
        vars(self).update(parameters)
        if settings:
            self.method = self._method_with(settings)
        return self

    def __repr__(self) -> str:
        arguments = (f"{name}={value!r}" for name, value in self.get_params(deep=False).items())
        return f"{type(self).__name__}({', '.join(arguments)})"

    def _new_method(self) -> Method:
        from dorf.methods.choice import create_method

        return deepcopy(create_method(self.method, self.seed))

    def _method_with(self, settings: dict[str, Any]) -> str | Method:
        """A name stays a name, so that ``seed`` still applies to it."""
        method = self._new_method()
        if unknown := sorted(settings.keys() - (known := settings_of(method)).keys()):
            raise DorfError(
                f"the method {method.name} has no setting {unknown[0]!r}; it has {', '.join(known)}"
            )
        if not isinstance(self.method, str):
            return dataclasses.replace(method, **settings)
        more = ",".join(f"{name}={value}" for name, value in settings.items())
        return f"{self.method}{',' if '=' in self.method else ':'}{more}"


class ClassifierEstimator(Estimator):
    """An estimator with ``fit(X, y, groups)`` and ``score(X, y, sample_weight)``."""

    def set_fit_request(self, *, groups: bool | str | None) -> Self:
        """Whether scikit-learn's metadata routing passes ``groups`` to ``fit``. By default it does."""
        return self._request("fit", "groups", groups)

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Whether scikit-learn's metadata routing passes ``sample_weight`` to ``score``."""
        return self._request("score", "sample_weight", sample_weight)

    def get_metadata_routing(self) -> Any:
        """What ``set_fit_request`` and ``set_score_request`` asked for."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        request.fit.add_request(param="groups", alias=True)
        request.score.add_request(param="sample_weight", alias=None)
        return deepcopy(getattr(self, "_metadata_request", request))  # The name that ``clone`` copies.

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(),
            input_tags=InputTags(two_d_array=False),
        )

    def _request(self, step: str, name: str, alias: bool | str | None) -> Self:
        self._metadata_request = self.get_metadata_routing()
        getattr(self._metadata_request, step).add_request(param=name, alias=alias)
        return self


def settings_of(method: Method) -> dict[str, Any]:
    """The arguments that make this method again, unfitted."""
    return {field.name: getattr(method, field.name) for field in dataclasses.fields(method) if field.init}


def not_fitted(message: str) -> DorfError:
    """An error that is also scikit-learn's ``NotFittedError``."""
    return _not_fitted_class()(message)


@cache
def _not_fitted_class() -> type[DorfError]:
    from sklearn.exceptions import NotFittedError

    return type("NotFittedError", (DorfError, NotFittedError), {"__reduce__": lambda e: (not_fitted, e.args)})


def _nested(parameters: dict[str, Any]) -> list[str]:
    return [name for name in parameters if name.startswith(_NESTED)]
