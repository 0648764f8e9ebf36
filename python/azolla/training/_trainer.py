"""The trainer."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from .. import _core, _dlpack, _values
from .._errors import InvalidArgument
from .._numbers import real, whole
from .._options import SessionOptions, native_options
from .._ort_value import OrtValue
from .._providers import Provider
from .._source import model_source
from ._checkpoint import Checkpoint, Path, native_tensor, path_text
from ._settings import AdamW, LoRA, Optimizer, Patterns, Schedule, as_list

# In the order of the C interface's azl_loss and azl_layer_mode.
Loss = Literal["cross_entropy", "mse", "l1", "bce_with_logits", "output"]
LayerMode = Literal["automatic", "training", "inference", "as_written"]


def _number_of(choice: str, literal: object, what: str) -> int:
    choices = get_args(literal)
    if choice not in choices:
        raise InvalidArgument(f"{what} must be one of {', '.join(choices)}, not {choice!r}")
    return choices.index(choice)


def _update_options(
    optimizer: Optimizer | None,
    schedule: Schedule | None,
    accumulation_steps: int,
    max_gradient_norm: float | None,
) -> _core.TrainingOptions:
    if not isinstance(optimizer, Optimizer | None):
        raise InvalidArgument(f"optimizer must be an SGD or an AdamW, not {optimizer!r}")
    if not isinstance(schedule, Schedule | None):
        raise InvalidArgument(f"schedule must be such as a CosineSchedule, not {schedule!r}")
    options = _core.TrainingOptions()
    (optimizer or AdamW())._apply(options)
    if schedule is not None:
        schedule._apply(options)
    options.set_accumulation_steps(whole("accumulation_steps", accumulation_steps))
    options.set_max_gradient_norm(real("max_gradient_norm", max_gradient_norm or 0.0))
    return options


def _native_value(value: object, what: str, dtype: int = _values.UNDEFINED) -> _core.Value | None:
    if isinstance(value, OrtValue):
        return value._value
    if _dlpack.is_on_device(value):
        return _dlpack.from_dlpack(value)
    return None if value is None else native_tensor(value, what, dtype)


def _in_place(all_reduce: Callable[[NDArray[Any]], object], elements: NDArray[Any]) -> None:
    sums = all_reduce(elements)
    if isinstance(sums, np.ndarray):
        elements[:] = sums


class Trainer:
    """A model with its weights, their gradients and an optimiser's state. One thread at a time.

    The steps take the model's inputs as a dict, or as a lone array if there is only one.

    Attributes:
        outputs: The values that the `outputs` argument asked for, from the latest step.
    """

    outputs: dict[str, Any]

    def __init__(
        self,
        model: str | bytes | os.PathLike[str] | Any,
        trainable: Patterns | None = None,
        loss: Loss = "cross_entropy",
        optimizer: Optimizer | None = None,
        *,
        frozen: Patterns = (),
        lora: LoRA | None = None,
        loss_output: str | None = None,
        class_axis: int | None = None,
        outputs: Patterns = (),
        schedule: Schedule | None = None,
        accumulation_steps: int = 1,
        max_gradient_norm: float | None = None,
        seed: int = 0,
        dropout: LayerMode = "automatic",
        batch_norm: LayerMode = "automatic",
        initializers: Mapping[str, Any] | None = None,
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
    ) -> None:
        """Loads a model to train.

        Args:
            model: A path, the bytes of a model, or an onnx.ModelProto.
            trainable: Names or patterns of initializers. By default every weight is trained, or
                with `lora` only the adapters.
            loss: Its mean over the batch is minimised. With "output" the model computes it.
            optimizer: By default `AdamW()`.
            frozen: Taken out of what would be trained.
            lora: Adapters to add.
            loss_output: The value that the loss is of; by default the first output.
            class_axis: For cross-entropy. By default the last of up to three axes, and else 1.
            outputs: Values, or patterns of the model's outputs, that each step keeps in `outputs`.
            schedule: How the learning rate changes; by default it does not.
            accumulation_steps: The number of batches whose mean gradient makes an update.
            max_gradient_norm: The total norm that gradients are clipped to.
            seed: Decides all random values.
            dropout: Whether Dropout trains. By default it does, whatever the model says.
            batch_norm: Whether BatchNormalization uses the batch's statistics and updates its own.
                By default it does where its scale or bias is trained, or the model says so.
            initializers: Values for initializers, or for inputs, which then become initializers.
            sess_options: As for an InferenceSession.
            providers: As for an InferenceSession.
        """
        options = _update_options(optimizer, schedule, accumulation_steps, max_gradient_norm)
        patterns = [] if trainable is None else as_list(trainable)
        if trainable is not None and not patterns and lora is None:
            raise InvalidArgument("the list of trainable parameters is empty")
        for pattern in patterns:
            options.add_trainable(pattern)
        for pattern in as_list(frozen):
            options.add_frozen(pattern)
        for pattern in as_list(outputs):
            options.add_output(pattern)
        for name, value in (initializers or {}).items():
            options.set_initializer(name, native_tensor(value, f'"{name}"'))
        if not isinstance(lora, LoRA | None):
            raise InvalidArgument(f"lora must be a LoRA, not {lora!r}")
        if lora is not None:
            lora._apply(options)
        if class_axis is not None:
            options.set_class_axis(whole("class_axis", class_axis))
        options.set_loss(_number_of(loss, Loss, "loss"), loss_output or "")
        options.set_layer_modes(
            _number_of(dropout, LayerMode, "dropout"),
            _number_of(batch_norm, LayerMode, "batch_norm"),
        )
        options.set_seed(int(seed) % 2**64)

        source = model.SerializeToString() if hasattr(model, "SerializeToString") else model
        self._native = _core.Trainer(
            model_source(source), options, native_options(sess_options, providers)
        )
        self._input_dtypes = self._native.input_dtypes()
        self._step_output_names = self._native.step_output_names()
        self._all_reduce: Callable[[NDArray[Any]], object] | None = None
        self.outputs = {}

    @property
    def input_names(self) -> list[str]:
        """The model's inputs that have no initializer."""
        return list(self._input_dtypes)

    @property
    def output_names(self) -> list[str]:
        """The model's outputs, which `predict` gives."""
        return self._native.output_names()

    @property
    def trainable_names(self) -> list[str]:
        """The parameters that have gradients, adapters included."""
        return self._native.trainable_names()

    def get_providers(self) -> list[str]:
        """The providers in use, in order of preference."""
        return self._native.providers()

    def train_step(self, inputs: Any, target: Any = None) -> float:
        """`backward`, and `update` once enough batches have accumulated. Returns the loss.

        A loss that is NaN or infinite raises RuntimeException, and the weights stay as they were.
        """
        return self._step(self._native.train_step, inputs, target)

    def eval_step(self, inputs: Any, target: Any = None) -> float:
        """The loss, with Dropout and BatchNormalization as in inference."""
        return self._step(self._native.eval_step, inputs, target)

    def backward(self, inputs: Any, target: Any = None) -> float:
        """Adds the batch's gradients, divided by `accumulation_steps`, to those kept."""
        return self._step(self._native.backward, inputs, target)

    def update(self, *, keep_gradients: bool = False) -> None:
        """Clips the gradients and applies them. Unless kept, the next batch replaces them."""
        self._native.update(bool(keep_gradients))

    def reset_gradients(self) -> None:
        """Forgets the kept gradients."""
        self._native.reset_gradients()

    def predict(self, inputs: Any) -> list[Any]:
        """Runs the model as it is now, and returns every output."""
        return self._native.predict(self._feed(inputs))

    @property
    def step_count(self) -> int:
        """The number of updates so far."""
        return self._native.step_count()

    @property
    def gradient_norm(self) -> float:
        """The norm of the last update's gradients, before clipping."""
        return self._native.gradient_norm()

    @property
    def learning_rate(self) -> float:
        """The rate of the next update. Setting it sets the rate that the schedule scales."""
        return self._native.learning_rate()

    @learning_rate.setter
    def learning_rate(self, rate: float) -> None:
        self._native.set_learning_rate(real("learning_rate", rate))

    def set_optimizer(
        self,
        optimizer: Optimizer,
        *,
        schedule: Schedule | None = None,
        accumulation_steps: int = 1,
        max_gradient_norm: float | None = None,
    ) -> None:
        """Replaces all four. An optimiser of another kind starts from step 0."""
        options = _update_options(optimizer, schedule, accumulation_steps, max_gradient_norm)
        self._native.set_optimizer(options)

    def set_all_reduce(
        self, all_reduce: Callable[[NDArray[Any]], object] | None, rank: int = 0, size: int = 1
    ) -> None:
        """Makes this trainer number `rank` of `size` that train one model on different batches.

        `all_reduce` sums an array over all of them, in place or into an array that it returns.
        Each update then averages their gradients and running statistics.
        """
        exchange = None if all_reduce is None else functools.partial(_in_place, all_reduce)
        self._native.set_all_reduce(exchange, rank, size)
        self._all_reduce = exchange

    def get_parameter(self, name: str) -> NDArray[Any]:
        """A copy of any initializer or adapter."""
        return self._native.parameter(name)

    def set_parameter(self, name: str, value: Any) -> None:
        """After a frozen one is set, the next step compiles the model again."""
        self._native.set_parameter(name, native_tensor(value, f'"{name}"'))

    def get_gradient(self, name: str) -> NDArray[Any]:
        """A copy of a trainable parameter's gradient, before clipping."""
        return self._native.gradient(name)

    def set_gradient(self, name: str, value: Any) -> None:
        """Sets a gradient for the next update. If no others wait for that, they become zeros."""
        self._native.set_gradient(name, native_tensor(value, f'the gradient of "{name}"'))

    def export_model(self, path: Path, outputs: str | Iterable[str] = ()) -> None:
        """Writes a plain ONNX model for inference, with the trained weights and adapters merged.

        With `outputs`, which may name any values, it holds only what computes them.
        """
        self._native.export_model(path_text(path), as_list(outputs))

    def save_checkpoint(self, path: Path) -> None:
        """Writes all that training depends on to a file, which appears whole or not at all."""
        self._native.save_checkpoint(path_text(path))

    def load_checkpoint(self, path: Path, *, parameters_only: bool = False) -> None:
        """Goes on as if training had never stopped: with the checkpoint's rate, schedule and seed.

        With `parameters_only`, it takes just the parameters that the checkpoint has.
        """
        self._native.load_checkpoint(path_text(path), bool(parameters_only))

    def snapshot(self) -> Checkpoint:
        """A copy of what `save_checkpoint` would write."""
        return Checkpoint(*self._native.snapshot())

    def restore(self, checkpoint: Checkpoint, *, parameters_only: bool = False) -> None:
        """As `load_checkpoint`."""
        if not isinstance(checkpoint, Checkpoint):
            raise TypeError(f"expected a Checkpoint, got {type(checkpoint).__name__}")
        tensors = checkpoint._native_tensors()
        self._native.restore(tensors, checkpoint.metadata, bool(parameters_only))

    def get_properties(self) -> dict[str, str]:
        """What `set_property` has set, here or before the checkpoint was saved."""
        return self._native.properties()

    def set_property(self, key: str, value: str | None) -> None:
        """Sets text of your own, such as the epoch, for checkpoints to carry. None removes it."""
        if not isinstance(value, str | None):
            raise InvalidArgument("a property must be a str")
        self._native.set_property(key, value)

    def _feed(self, inputs: Any) -> dict[str, _core.Value | None]:
        if not isinstance(inputs, Mapping):
            if len(self._input_dtypes) != 1:
                raise InvalidArgument(f"the inputs must be a dict with the keys {self.input_names}")
            inputs = {self.input_names[0]: inputs}
        return {
            name: _native_value(value, f'input "{name}"', self._input_dtypes.get(name, 0))
            for name, value in inputs.items()
        }

    def _step(
        self, step: Callable[..., tuple[float, list[Any]]], inputs: Any, target: Any
    ) -> float:
        loss, outputs = step(self._feed(inputs), _native_value(target, "the target"))
        self.outputs = dict(zip(self._step_output_names, outputs, strict=True))
        return loss
