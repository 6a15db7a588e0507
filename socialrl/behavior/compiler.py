"""Compiles a model's plain Python functions into machine code, once.

Every model becomes a C function of one signature, so the optimiser is compiled only once. The
cache on disk is named after all that went into the code, so an edit can never meet a stale copy.
"""

import hashlib
import re
import threading
from collections.abc import Callable
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.errors import NumbaError, UnsupportedBytecodeError
from numba.extending import register_jitable

from socialrl.behavior import walk
from socialrl.behavior.model import Model, Paradigm
from socialrl.behavior.records import UNKNOWN_NAME, RecordTypes
from socialrl.errors import UserError

SIGNATURE = numba.float64(numba.int64, numba.int64, *[numba.types.voidptr] * 8)
LIBRARIES = ("builtins", "math", "numba", "numpy", "scipy")

_lock = threading.Lock()
_registered: dict[FunctionType, str] = {}
_by_digest: dict[str, Any] = {}


class CompiledModel:
    """A model's walk, and the layout of the records that it reads and writes."""

    def __init__(self, model: Model, paradigm: Paradigm) -> None:
        self.name = model.name
        self.types = types = RecordTypes(model, paradigm)
        names = {
            "choose": model.choose,
            "learn": model.learn,
            "TRIAL": types.trial,
            "BEFORE": types.before,
            "CELL": types.p,
            "STATE": types.state,
            "SIGNALS": types.out,
            "N_STATE_VALUES": len(types.initial),
        }
        with _lock:
            try:
                self.function = _compile(names)
            except (KeyError, NumbaError, UnsupportedBytecodeError) as error:
                raise UserError(_explain(model, error)) from None

    def crash(self) -> UserError:
        return UserError(
            f"Model {self.name!r} raised an error while it ran. Check that every index in its "
            "`choose` and `learn` is in range: options are numbered 0 and 1."
        )


def _compile(names: dict[str, Any]) -> Any:
    function = FunctionType(walk.walk.__code__, vars(walk) | names)
    reached: list[FunctionType] = []
    digest = hashlib.sha256(_describe(function, reached).encode()).hexdigest()[:24]
    if digest not in _by_digest:
        for helper in reached[1:]:
            _register(helper)
        function.__name__ = function.__qualname__ = f"walk_{digest}"
        _by_digest[digest] = numba.cfunc(SIGNATURE, cache=True, error_model="numpy")(function)
    return _by_digest[digest]


def _register(function: FunctionType) -> None:
    """Let compiled code call `function`. Numba freezes what it refers to at its first use."""
    description = _describe(function, [])
    if function not in _registered:
        # Inlining also keeps copies with other record layouts from being linked by name.
        register_jitable(error_model="numpy", boundscheck=True, forceinline=True)(function)
    if _registered.setdefault(function, description) != description:
        raise UserError(
            f"Something that `{function.__name__}` uses has changed since it was compiled. "
            "Run its definition again."
        )


def _describe(value: Any, reached: list[FunctionType], names: tuple[str, ...] = ()) -> str:
    """Text that changes whenever `value`, or anything that it refers to, does.

    Collects the Python functions that it meets in `reached`.
    """
    value = getattr(value, "py_func", value)
    if isinstance(value, ModuleType):
        if value.__name__.split(".")[0] in LIBRARIES:
            return value.__name__
        used = [name for name in names if name in vars(value)]
        rest = tuple(name for name in names if name not in used)
        return repr([_describe(getattr(value, name), reached, rest) for name in used])
    if isinstance(value, FunctionType) and value.__module__.split(".")[0] not in LIBRARIES:
        if value in reached:
            return f"function {reached.index(value)}"
        reached.append(value)
        names = _names(value.__code__)
        parts = [value.__globals__[name] for name in names if name in value.__globals__]
        parts += [cell.cell_contents for cell in value.__closure__ or ()]
        # Loading from the cache imports the module, so its name counts too.
        own = (value.__module__, value.__code__, value.__defaults__)
        return _describe((*own, *parts), reached, names)
    if isinstance(value, CodeType):
        code = (value.co_code, value.co_names, value.co_argcount, value.co_consts)
        return _describe(code, reached)
    if isinstance(value, tuple):
        return repr([_describe(item, reached, names) for item in value])
    if isinstance(value, np.ndarray):
        return repr((value.dtype, value.tolist()))
    if isinstance(value, Callable) and hasattr(value, "__name__"):  # type: ignore[arg-type]
        return f"{getattr(value, '__module__', '')}.{value.__name__}"
    return repr(value)


def _names(code: CodeType) -> tuple[str, ...]:
    inner = [name for c in code.co_consts if isinstance(c, CodeType) for name in _names(c)]
    return (*code.co_names, *inner)


def _explain(model: Model, error: Exception) -> str:
    if isinstance(error, KeyError):
        cause = f"{error} is unknown. {UNKNOWN_NAME}"
    else:
        text = re.sub(r"\x1b\[[0-9;]*m", "", str(error))  # Without numba's colours.
        cause = f"Use only arithmetic, `math` and numpy. Numba says: {text[:1500]}"
    return f"{model.learn.__code__.co_filename}: model {model.name!r} cannot be compiled. {cause}"
