"""A graph rewrite that makes the inverse real FFT run in ONNX Runtime 1.20 and later.

The exporter writes it as a DFT that is both inverse and one-sided, which needs ONNX Runtime 1.27.
torch's translation table cannot replace an operator with complex inputs, so the graph is rewritten.
"""

from typing import Any

from onnxscript import ir, rewriter


def replace_inverse_real_dfts(model: ir.Model) -> None:
    rule = rewriter.RewriteRule(_match_inverse_real_dft, _build_full_inverse_dft)
    rewriter.rewrite(model, [rule])


def _match_inverse_real_dft(op: Any, spectrum: Any, length: Any, axis: Any) -> Any:
    return op.DFT(spectrum, length, axis, inverse=1, onesided=1)


def _build_full_inverse_dft(op: Any, spectrum: Any, length: Any, axis: Any) -> Any:
    """Complete the spectrum by X[k] = conj(X[length - k]), invert it, and keep the real part.

    The last dimension of `spectrum` holds the real and the imaginary part.
    """
    axis_tensor = ir.convenience.get_const_tensor(axis)
    assert axis_tensor is not None
    axis_index = int(axis_tensor.numpy())
    length = op.Squeeze(length)
    frequencies = op.Range(op.Constant(value_int=0), length, op.Constant(value_int=1))
    mirrored = op.Sub(length, frequencies)
    full_spectrum = op.Gather(spectrum, op.Min(frequencies, mirrored), axis=axis_index)
    # The shape (length, 1, ..., 1) broadcasts along `axis`, for a spectrum of any rank.
    trailing_shape = op.Shape(spectrum, start=axis_index + 1)
    ones = op.Expand(op.Constant(value_int=1), op.Shape(trailing_shape))
    column_shape = op.Concat(op.Constant(value_ints=[-1]), ones, axis=0)
    is_mirrored = op.Reshape(op.Greater(frequencies, mirrored), column_shape)
    signs = op.Where(
        is_mirrored, op.Constant(value_floats=[1.0, -1.0]), op.Constant(value_floats=[1.0, 1.0])
    )
    signal = op.DFT(op.Mul(full_spectrum, signs), None, axis, inverse=1, onesided=0)
    return op.Gather(signal, op.Constant(value_ints=[0]), axis=-1)
