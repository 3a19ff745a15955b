"""A SIMD vector of float32 for compiled loops.

Numba vectorises a loop over one array well, but cannot be made to keep a tile of a matrix product
in registers. These three operations let `networks` say so itself. LLVM maps the vector onto two or
more of the processor's own.
"""

from __future__ import annotations

from typing import Any

from llvmlite import binding, ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model


def _has_avx512() -> bool:
    try:
        return bool(binding.get_host_cpu_features().get("avx512f"))
    except RuntimeError:  # LLVM cannot list every processor's features.
        return False


LANES = 32 if _has_avx512() else 16
_LLVM_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(f"float32x{LANES}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        super().__init__(manager, kind, _LLVM_VECTOR)


_vector = _VectorType()
intrinsic: Any = extending.intrinsic


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [index])


def _repeated(builder: Any, value: Any) -> Any:
    lanes = ir.Constant(ir.VectorType(ir.IntType(32), LANES), None)
    first = builder.insert_element(ir.Constant(_LLVM_VECTOR, None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, lanes)


@intrinsic
def load(_typing: Any, array: Any, index: Any) -> Any:
    """``array[index : index + LANES]``, of a flat float32 array."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature.args[0], *values)
        return builder.load(builder.bitcast(address, _LLVM_VECTOR.as_pointer()), align=4)

    return _vector(array, types.int64), build


@intrinsic
def multiply_add(_typing: Any, array: Any, index: Any, vector: Any, total: Any) -> Any:
    """``array[index] * vector + total``, rounded once where the processor can."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        factor = builder.load(_address(context, builder, signature.args[0], *values[:2]))
        kind = ir.FunctionType(_LLVM_VECTOR, [_LLVM_VECTOR] * 3)
        fused = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{LANES}f32")
        return builder.call(fused, [_repeated(builder, factor), *values[2:]])

    return _vector(array, types.int64, _vector, _vector), build


@intrinsic
def store_at_least(_typing: Any, array: Any, index: Any, vector: Any, floor: Any) -> Any:
    """``array[index : index + LANES] = maximum(vector, floor)``."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature.args[0], *values[:2])
        vector, floor = values[2], _repeated(builder, values[3])
        larger = builder.select(builder.fcmp_ordered(">", vector, floor), vector, floor)
        builder.store(larger, builder.bitcast(address, _LLVM_VECTOR.as_pointer()), align=4)

    return types.void(array, types.int64, _vector, types.float32), build
