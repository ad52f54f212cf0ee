"""`pyramid_fill` in ONNX's own operators.

Tracing it with free sizes takes minutes, because each level's size is a deeper symbolic expression.
"""

from typing import Any

from onnxscript import opset20

from inpaint_zoo.layers.pyramid import PYRAMID_OPERATOR

# A graph cannot count its levels. These reach 1x1 from 65,536 px, and once they have, a further
# level changes nothing.
LEVELS = 16

op: Any = opset20  # Its annotations refuse the lists and numbers that it converts.


def _pyramid_fill(image: Any, mask: Any) -> Any:
    one, half, four = (op.Constant(value_float=value) for value in (1.0, 0.5, 4.0))

    def colours(level: Any) -> Any:
        return op.Slice(level, [0], [-1], [1])

    def confidence(level: Any) -> Any:
        return op.Gather(level, [-1], axis=1)

    levels = [op.Concat(image, op.Sub(one, mask), axis=1)]
    for _ in range(LEVELS):
        padded = op.Pad(levels[-1], [0, 0, 0, 0, 0, 0, 1, 1])
        total = op.Mul(four, op.AveragePool(padded, kernel_shape=[2, 2], strides=[2, 2]))
        levels.append(op.Div(total, op.Max(confidence(total), one)))
    fill = op.Expand(half, op.Shape(colours(levels[-1])))
    for level in reversed(levels):
        known = colours(level)
        coarse = op.Resize(fill, None, None, op.Shape(known), mode="linear")
        fill = op.Add(known, op.Mul(op.Sub(one, confidence(level)), coarse))
    return fill


TRANSLATIONS: dict[Any, Any] = {PYRAMID_OPERATOR: _pyramid_fill}
