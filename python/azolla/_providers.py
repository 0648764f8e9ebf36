"""Chooses a session's providers from the forms in which ONNX Runtime takes them."""

import os
import sys
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from . import _core
from ._errors import AzollaError, InvalidArgument

CPU = "CPUExecutionProvider"

Provider = str | tuple[str, Mapping[str, Any]]
ProviderOptions = Sequence[Mapping[str, Any]]

# The options of each provider, in order of preference.
Choices = dict[str, dict[str, str]]


def problem_with(name: str) -> AzollaError | None:
    """Why a provider cannot be used here. It opens no other provider's plugin."""
    try:
        _core.check_provider(name)
    except AzollaError as error:
        return error
    return None


def _warn(message: str) -> None:
    """Points at the first caller outside this package."""
    folder = os.path.dirname(__file__)
    level = 1
    frame = sys._getframe()
    while frame.f_back is not None and frame.f_code.co_filename.startswith(folder):
        frame = frame.f_back
        level += 1
    warnings.warn(message, stacklevel=level)


def _pairs(providers: Any, provider_options: Any) -> list[Any]:
    if isinstance(providers, str):
        providers = [providers]
    if not isinstance(providers, Sequence):
        raise InvalidArgument("providers must be a list")
    if provider_options is None:
        return [(item, {}) if isinstance(item, str) else item for item in providers]
    if not isinstance(provider_options, Sequence) or len(provider_options) != len(providers):
        raise InvalidArgument("provider_options must be a list as long as providers")
    return list(zip(providers, provider_options, strict=True))


def _choices(providers: Any, provider_options: Any) -> Choices:
    choices: Choices = {}
    for pair in _pairs(providers, provider_options):
        match pair:
            case (str(name), Mapping() as options):
                choices.setdefault(name, {str(key): str(value) for key, value in options.items()})
            case _:
                raise InvalidArgument(f"a provider must be a name or (name, dict), not {pair!r}")
    return choices


def requested(
    providers: Sequence[Provider] | None, provider_options: ProviderOptions | None, fall_back: bool
) -> Choices:
    """With `fall_back`, arguments of the wrong form are a warning and leave only the CPU."""
    try:
        return {} if providers is None else _choices(providers, provider_options)
    except InvalidArgument as error:
        if not fall_back:
            raise
        _warn(f"falling back to {CPU}: {error}")
        return {}


def usable(choices: Choices, fall_back: bool) -> Choices:
    """With `fall_back`, a provider that is unavailable is left out, with a warning."""
    kept = {}
    for name, options in choices.items():
        problem = problem_with(name)
        if problem is None:
            kept[name] = options
        elif fall_back:
            _warn(f"{name} is not used: {problem}")
        else:
            raise problem
    return kept


def in_use(names: Sequence[str], choices: Choices) -> Choices:
    """The options under a session's own `names`, which differ where a provider has several."""
    renamed = iter(options for name, options in choices.items() if name not in names)
    return {
        name: {} if name == CPU else choices[name] if name in choices else next(renamed, {})
        for name in names
    }
