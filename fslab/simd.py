"""Explicit vectors for numba kernels, in portable LLVM with no processor-specific instruction.

A vector supports `+ - * / & | << >>`, comparisons and `abs`; a scalar operand is repeated across
the lanes. Each lane follows IEEE arithmetic exactly, so results do not depend on the processor.
The functions here can be called from jitted code only, and `lanes` must be a constant.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_FEATURES = config.CPU_FEATURES
if _FEATURES is None:
    _FEATURES = binding.get_host_cpu_features().flatten()
# For sizing tiles to the register file. A kernel's results must not depend on it.
REGISTER_BYTES = 64 if "+avx512bw" in _FEATURES else 32

_I32 = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


def _shuffle(builder: Any, vector: Any, order: Any) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_I32, len(order))(list(order)))


def _spread(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if isinstance(kind, Vector):
        return value
    lane = context.cast(builder, value, kind, vector.dtype)
    first = builder.insert_element(context.get_value_type(vector)(None), lane, _I32(0))
    return _shuffle(builder, first, [0] * vector.lanes)


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    kind = args[0].type
    signature = ir.FunctionType(result, [arg.type for arg in args])
    name = f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def _address(context: Any, builder: Any, signature: Any, args: Any, vector: Vector) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    offset = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [offset]), context.get_value_type(vector).as_pointer())


@intrinsic(prefer_literal=True)
def load(typing: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """`array.flat[offset : offset + lanes]` of a C-contiguous array, with no bounds check."""
    if not isinstance(lanes, types.IntegerLiteral) or array.layout != "C":
        return None
    vector = Vector(array.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, vector), align=1)

    return vector(array, offset, lanes), emit


@intrinsic
def item(typing: Any, array: Any, offset: Any) -> Any:
    """`array.flat[offset]`, likewise, and without the test for a negative index."""
    if array.layout != "C":
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args, Vector(array.dtype, 1))
        return builder.extract_element(builder.load(address, align=1), _I32(0))

    return array.dtype(array, offset), emit


@intrinsic
def gather(typing: Any, array: Any, offset: Any, indices: Any) -> Any:
    """`array.flat[offset + indices]` for a vector of indices that are not negative, likewise."""
    if array.layout != "C":
        return None
    vector = Vector(array.dtype, indices.lanes)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = _address(context, builder, signature, args, vector)
        first = builder.bitcast(first, context.get_value_type(array.dtype).as_pointer())
        return _pick(
            context, builder, vector, args[2], lambda at: builder.load(builder.gep(first, [at]))
        )

    return vector(array, offset, indices), emit


@intrinsic
def permute(typing: Any, vector: Any, indices: Any) -> Any:
    """`vector[indices]`, for two vectors of one length."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _pick(context, builder, vector, args[1], partial(builder.extract_element, args[0]))

    return vector(vector, indices), emit


def _pick(context: Any, builder: Any, vector: Vector, indices: Any, read: Any) -> Any:
    picked = context.get_value_type(vector)(None)
    for index in map(_I32, range(vector.lanes)):
        picked = builder.insert_element(
            picked, read(builder.extract_element(indices, index)), index
        )
    return picked


@intrinsic
def store(typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    """The reverse of `load`."""
    if array.dtype != vector.dtype or array.layout != "C":
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, vector), align=1)

    return types.void(array, offset, vector), emit


@intrinsic(prefer_literal=True)
def splat(typing: Any, value: Any, lanes: Any) -> Any:
    """A vector with `value` in every lane."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    vector = Vector(types.unliteral(value), lanes.literal_value)
    return vector(value, lanes), lambda c, b, _, args: _spread(c, b, args[0], value, vector)


def _lanewise(emit: Callable[..., Any], kinds: tuple[Any, ...], compares: bool = False) -> Any:
    """Type and lower `emit(builder, is_float, *vectors)`; scalars take the vectors' type."""
    vectors = {kind for kind in kinds if isinstance(kind, Vector)}
    if len(vectors) != 1:
        return None
    (vector,) = vectors

    def lower(context: Any, builder: Any, _: Any, args: Any) -> Any:
        spread = [
            _spread(context, builder, *pair, vector) for pair in zip(args, kinds, strict=True)
        ]
        return emit(builder, isinstance(vector.dtype, types.Float), *spread)

    return (Vector(types.boolean, vector.lanes) if compares else vector)(*kinds), lower


def _binary(emit: Callable[..., Any], *operators: Any, compares: bool = False) -> Any:
    """`emit` as a function of two operands, and as the meaning of `operators` for vectors."""

    @intrinsic
    def apply(typing: Any, a: Any, b: Any) -> Any:
        return _lanewise(emit, (a, b), compares)

    def result_type(a: Any, b: Any) -> Any:
        typed = _lanewise(emit, (a, b), compares)
        return typed and typed[0].return_type

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _lanewise(emit, signature.args, compares)[1](context, builder, signature, args)

    # An `overload` would be compiled as a function of its own for each pair of types.
    for function in operators:
        type_callable(function)(lambda context: result_type)
        for kinds in ((Vector, Vector), (Vector, types.Number), (Vector, types.Boolean)):
            for ordered in {kinds, kinds[::-1]}:
                lower_builtin(function, *ordered)(lower)
    return apply


def _arithmetic(name: str, for_floats: str, for_integers: str) -> None:
    def emit(builder: Any, is_float: bool, a: Any, b: Any) -> Any:
        return getattr(builder, for_floats if is_float else for_integers)(a, b)

    _binary(emit, getattr(operator, f"__{name}__"), getattr(operator, f"__i{name}__"))


def _comparison(name: str, symbol: str) -> Callable[..., Any]:
    def emit(builder: Any, is_float: bool, a: Any, b: Any) -> Any:
        return (builder.fcmp_ordered if is_float else builder.icmp_signed)(symbol, a, b)

    _binary(emit, getattr(operator, name), compares=True)
    return emit


_arithmetic("add", "fadd", "add")
_arithmetic("sub", "fsub", "sub")
_arithmetic("mul", "fmul", "mul")
_arithmetic("truediv", "fdiv", "")
_arithmetic("and", "", "and_")
_arithmetic("or", "", "or_")
_arithmetic("lshift", "", "shl")
_arithmetic("rshift", "", "ashr")
_comparison("le", "<=")
_comparison("ge", ">=")
_comparison("eq", "==")
_less, _greater = _comparison("lt", "<"), _comparison("gt", ">")
minimum = _binary(lambda builder, f, a, b: builder.select(_less(builder, f, a, b), a, b))
maximum = _binary(lambda builder, f, a, b: builder.select(_greater(builder, f, a, b), a, b))


@type_callable(abs)
def _type_abs(context: Any) -> Any:
    return lambda a: a if isinstance(a, Vector) else None


@lower_builtin(abs, Vector)
def _lower_abs(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return _call(builder, "fabs", args[0].type, args[0])


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c` with one rounding, on every processor."""
    return _lanewise(lambda builder, _, *v: _call(builder, "fma", v[0].type, *v), (a, b, c))


@intrinsic
def rough_fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c` with one rounding or two, as suits the processor. For estimates only."""
    return _lanewise(lambda builder, _, *v: _call(builder, "fmuladd", v[0].type, *v), (a, b, c))


@intrinsic
def sqrt(typing: Any, a: Any) -> Any:
    return _lanewise(lambda builder, _, a: _call(builder, "sqrt", a.type, a), (a,))


@intrinsic
def add_pair_products(typing: Any, total: Any, a: Any, b: Any) -> Any:
    """Read each int32 lane of `a` and `b` as two int16, and add their dot product to `total`."""

    def emit(builder: Any, _: bool, total: Any, a: Any, b: Any) -> Any:
        count = 2 * total.type.count
        halves, wide = ir.VectorType(ir.IntType(16), count), ir.VectorType(_I32, count)
        products = builder.mul(*(builder.sext(builder.bitcast(v, halves), wide) for v in (a, b)))
        even, odd = (_shuffle(builder, products, range(first, count, 2)) for first in (0, 1))
        return builder.add(total, builder.add(even, odd))

    return _lanewise(emit, (total, a, b))


@intrinsic
def where(typing: Any, condition: Any, a: Any, b: Any) -> Any:
    """`a` in the lanes where `condition` holds, and `b` in the others."""
    vector = a if isinstance(a, Vector) else b

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        yes, no = (_spread(context, builder, args[i], kind, vector) for i, kind in ((1, a), (2, b)))
        return builder.select(args[0], yes, no)

    return vector(condition, a, b), emit


@intrinsic
def any_lane(typing: Any, condition: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _call(builder, "vector.reduce.or", ir.IntType(1), args[0])

    return types.boolean(condition), emit


@intrinsic
def view(typing: Any, vector: Any, dtype: Any) -> Any:
    """The same bits, read as another type of the same width, such as `np.int64`."""
    result = Vector(dtype.instance_type, vector.lanes)
    return result(vector, dtype), lambda c, b, _, args: b.bitcast(args[0], c.get_value_type(result))


@intrinsic(prefer_literal=True)
def lane(typing: Any, vector: Any, index: Any) -> Any:
    return vector.dtype(vector, index), lambda c, b, _, args: b.extract_element(*args)


@intrinsic
def convert(typing: Any, vector: Any, dtype: Any) -> Any:
    """A vector of floats in another precision or as the nearest integers; or integers as floats."""
    result = Vector(dtype.instance_type, vector.lanes)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        if isinstance(vector.dtype, types.Integer):
            return builder.sitofp(args[0], context.get_value_type(result))
        if isinstance(result.dtype, types.Integer):
            whole = _call(builder, "rint", args[0].type, args[0])
            return builder.fptosi(whole, context.get_value_type(result))
        widens = result.dtype.bitwidth > vector.dtype.bitwidth
        cast = builder.fpext if widens else builder.fptrunc
        return cast(args[0], context.get_value_type(result))

    return result(vector, dtype), emit


def _reduction(combine: Callable[..., Any]) -> Any:
    """Fold a vector in halves, an order that is fixed. Its length must be a power of two."""

    @intrinsic
    def apply(typing: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            rest, is_float = args[0], isinstance(vector.dtype, types.Float)
            while half := rest.type.count // 2:
                a, b = (_shuffle(builder, rest, range(first, first + half)) for first in (0, half))
                rest = combine(builder, is_float, a, b)
            return builder.extract_element(rest, _I32(0))

        return vector.dtype(vector), emit

    return apply


largest = _reduction(lambda builder, f, a, b: builder.select(_greater(builder, f, a, b), a, b))
lane_sum = _reduction(lambda builder, f, a, b: (builder.fadd if f else builder.add)(a, b))


@intrinsic
def count_lanes(typing: Any, condition: Any) -> Any:
    """The number of lanes where `condition` holds."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        bits = builder.bitcast(args[0], ir.IntType(condition.lanes))
        return builder.zext(builder.ctpop(bits), ir.IntType(64))

    return types.int64(condition), emit


@intrinsic
def lane_bits(typing: Any, condition: Any) -> Any:
    """An integer with a bit set for each lane where `condition` holds."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(condition.lanes)), ir.IntType(64))

    return types.int64(condition), emit


def aligned_empty(size: int, dtype: Any) -> np.ndarray:
    """For Python callers: `np.empty`, starting on a cache line so that no vector straddles two."""
    n_bytes = size * np.dtype(dtype).itemsize
    raw = np.empty(n_bytes + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + n_bytes].view(dtype)
