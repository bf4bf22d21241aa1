"""The compiled implementation of `kernels.borrow`. Importing this module imports numba."""

from typing import Any, cast

from numba import types
from numba.extending import intrinsic


@intrinsic
def borrow(typing_context: Any, value_type: Any) -> Any:
    """Return the signature and the code generator of `kernels.borrow` for `value_type`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _clear_owners(context, builder, value_type, arguments[0])

    return value_type(value_type), generate_code


def _clear_owners(context: Any, builder: Any, value_type: Any, value: Any) -> Any:
    """Emit a copy of `value` in which every array has a null `meminfo`, like an array from `numba.carray`."""
    if isinstance(value_type, types.Array):
        index = context.data_model_manager[value_type].get_field_position("meminfo")
        null_pointer = value.type.elements[index](None)
        return builder.insert_value(value, null_pointer, index)
    if isinstance(value_type, types.BaseTuple):
        for index, member_type in enumerate(cast(Any, value_type)):
            member = _clear_owners(context, builder, member_type, builder.extract_value(value, index))
            value = builder.insert_value(value, member, index)
    return value
