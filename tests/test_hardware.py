"""What a CPU can show about MPS and TensorFloat-32."""

import re
from importlib.resources import files

import pytest
import torch
import yaml
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import inpaint_zoo as iz
from inpaint_zoo import hardware
from inpaint_zoo.benchmarking.scoring import BATCH_PIXELS
from inpaint_zoo.metrics.pixels import MSE
from inpaint_zoo.training.cluster import Cluster
from tests.helpers import batch, fit

BACKENDS = torch.backends


def test_mps_is_chosen_by_name_and_computes_in_float32(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(BACKENDS.mps, "is_available", lambda: False)
    with pytest.raises(iz.UserError, match="no device 'mps'"):
        hardware.choose_device("mps")
    monkeypatch.setattr(BACKENDS.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    device = hardware.choose_device("mps")
    assert device == hardware.choose_device(torch.device("mps", 0)) == torch.device("mps")
    assert hardware.choose_device("auto").type == "cpu"
    assert hardware.choose_dtype("auto", device) == torch.float32
    assert device.type in BATCH_PIXELS
    with pytest.raises(iz.UserError, match="--devices"):
        Cluster(devices=2).require_devices(device)


@pytest.fixture(scope="module")
def has_mps_kernel():
    """Return a predicate on operator names, from the dispatch table that torch ships."""
    table = files("torchgen") / "packaged/ATen/native/native_functions.yaml"
    entries = yaml.load(table.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    entries = {entry["func"].partition("(")[0]: entry for entry in entries}

    def has_mps_kernel(name):
        entry = entries[name]
        if re.search(
            r"\bMPS\b|\bComposite\w+Autograd(?!Nested)", " ".join(entry.get("dispatch", ()))
        ):
            return True
        if "structured_delegate" in entry:
            return has_mps_kernel(entry["structured_delegate"])
        return not entry.keys() & {"dispatch", "ufunc_inner_loop"}

    assert not has_mps_kernel("cudnn_convolution")
    return has_mps_kernel


class OperatorRecorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names, self.dtypes = set(), set()

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        result = operator(*args, **kwargs or {})
        if operator.namespace == "aten":
            self.names.add(operator.__name__.removesuffix(".default"))
        self.dtypes |= {x.dtype for x in tree_leaves(result) if isinstance(x, torch.Tensor)}
        return result


@pytest.mark.parametrize("recipe", ["lama-tiny", "cmgan-tiny", "lite-tiny"])
def test_training_scoring_and_inference_use_only_what_mps_has(
    recipe, has_mps_kernel, photos, monkeypatch
):
    # As on MPS, `foreach=True` is an error, and the CPU's own kernels are not selected.
    monkeypatch.setattr(torch.nn.utils.clip_grad, "_device_has_foreach_support", lambda _: False)
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    model = iz.create_model(recipe, discriminator_augmentation={"class": "AdaptiveAugmentation"})
    model.discriminator_augmentation.probability.fill_(0.5)
    with OperatorRecorder() as recorder:
        fit(model, photos, max_steps=1, val_check_interval=1, limit_val_batches=1)
        iz.load(model, "cpu", 32)(*batch(1, 40, 50), [0])
    assert {"convolution_backward", "_fft_c2r", "_fused_adam_"} <= recorder.names
    assert [name for name in recorder.names if not has_mps_kernel(name)] == []
    assert not recorder.dtypes & {torch.float64, torch.complex128}


def get_precisions():
    operators = (BACKENDS.cudnn.conv, BACKENDS.cuda.matmul, BACKENDS.mkldnn.matmul)
    return [operator.fp32_precision for operator in operators]


@pytest.fixture
def restore_precisions():
    yield
    BACKENDS.fp32_precision = "none"
    BACKENDS.cudnn.allow_tf32 = True
    torch.set_float32_matmul_precision("highest")
    BACKENDS.cuda.matmul.fp32_precision = BACKENDS.mkldnn.matmul.fp32_precision = "none"


@pytest.mark.parametrize(
    "configure",
    [
        lambda: None,
        lambda: torch.set_float32_matmul_precision("medium"),
        lambda: setattr(BACKENDS.cuda.matmul, "allow_tf32", True),
        lambda: setattr(BACKENDS.cuda.matmul, "fp32_precision", "tf32"),
        lambda: setattr(BACKENDS.cudnn.conv, "fp32_precision", "ieee"),
        lambda: setattr(BACKENDS, "fp32_precision", "tf32"),
    ],
)
def test_metrics_and_float32_inference_disable_tf32_and_restore_it(configure, restore_precisions):
    precisions = []

    class RecordingMSE(MSE):
        def compare(self, *arguments):
            precisions.extend(get_precisions())
            assert not BACKENDS.cuda.matmul.allow_tf32  # It raises if the interfaces disagree.
            return super().compare(*arguments)

    def fill_hole(image, mask):
        precisions.extend(get_precisions())
        return image

    configure()
    expected, (image, mask) = get_precisions(), batch()
    RecordingMSE().update(image, image)
    iz.load(fill_hole, precision=32)(image, mask)
    assert len(precisions) == 6
    assert set(precisions) <= {"ieee", "none"}
    assert get_precisions() == expected


def test_training_in_float32_disables_tf32(photos, monkeypatch, restore_precisions):
    precisions = []
    monkeypatch.setattr(
        iz.InpaintingGAN, "on_train_batch_start", lambda *_: precisions.extend(get_precisions())
    )
    monkeypatch.setenv("WANDB_MODE", "disabled")
    torch.set_float32_matmul_precision("high")
    iz.train("context-encoder-rec-tiny", data=photos, steps=1, precision=32, out="run")
    assert precisions
    assert set(precisions) <= {"ieee", "none"}
    assert get_precisions() == ["tf32"] * 3
