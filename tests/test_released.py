"""The authors' weight files, safe precision, and ONNX."""

import os
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from onnxscript import ir
from PIL import Image
from spandrel.architectures.LaMa.__arch.LaMa import FFCResNetGenerator

import inpaint_zoo as iz
from inpaint_zoo import hardware
from inpaint_zoo.files import sha256
from inpaint_zoo.generators import ReleasedOutpainter
from inpaint_zoo.layers import cloning
from inpaint_zoo.layers.offsets import Offsets
from inpaint_zoo.photos import to_tensor
from inpaint_zoo.weights import catalogue
from inpaint_zoo.weights.onnx_fourier import replace_inverse_real_dfts
from inpaint_zoo.weights.released import importing, precision
from tests.helpers import batch, coffee, ellipse, reference
from tests.loopback_hub import redirect_hub
from tests.oracles import strengthen


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("INPAINT_ZOO_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def lama():
    """Another implementation of LaMa's generator, with the authors' names for its tensors."""
    return strengthen(FFCResNetGenerator(4, 3, ngf=8, n_blocks=2)).eval()


def write_checkpoint(network, file):
    torch.save({"state_dict": {f"generator.{k}": v for k, v in network.state_dict().items()}}, file)
    return file


class Traced(torch.nn.Module):
    """As IOPaint's file has it, with its tensors under `model.generator.model`."""

    def __init__(self, network):
        super().__init__()
        self.model = torch.nn.ModuleDict({"generator": network})

    def forward(self, image, mask):
        return (
            mask * self.model["generator"].model(torch.cat([image * (1 - mask), mask], 1))
            + (1 - mask) * image
        )


@pytest.mark.parametrize(
    ("name", "file"),
    [("big-lama", "big-lama.zip"), ("comodgan-256", "c.pt"), ("outpainter", "G.pt")],
)
def test_the_stand_ins_give_the_authors_outputs(name, file, run):
    subprocess.run([sys.executable, reference("reference/standin.py"), name, file], check=True)
    recorded = np.load(reference(f"reference/{name}.npz"))
    mask = torch.from_numpy(recorded["mask"]).float()[None, None]
    filled = iz.load(file, precision=32)(to_tensor(recorded["image"])[None], mask)
    assert np.abs(filled[0].permute(1, 2, 0).numpy() - recorded["expected"]).max() < 2e-3
    Image.fromarray(recorded["image"]).save("photo.png")
    Image.fromarray(recorded["mask"] > 0).save("mask.png")
    run(
        "inpaint",
        "photo.png",
        "--mask=mask.png",
        "--model",
        file,
        "--dilate=0",
        "--precision=32",
        "--out=out.png",
    )
    assert np.abs(np.asarray(Image.open("out.png")) - 255 * recorded["expected"]).max() < 1.1


@pytest.mark.filterwarnings("ignore")
def test_lama_opens_from_its_zip_its_folder_its_checkpoint_and_torchscript(lama):
    image, mask = batch(1)
    Path("big-lama/models").mkdir(parents=True)
    write_checkpoint(lama, "big-lama/models/best.ckpt")
    with zipfile.ZipFile("big-lama.zip", "w") as archive:
        archive.write("big-lama/models/best.ckpt")
    torch.jit.trace(Traced(lama), (image, mask)).save("big-lama.pt")
    for file in ("big-lama.zip", "big-lama", "big-lama/models/best.ckpt", "big-lama.pt"):
        filled = iz.load(file, precision=32)(image, mask)
        torch.testing.assert_close(filled, Traced(lama)(image, mask), atol=1e-4, rtol=0)


def test_the_outpainter_opens_from_an_old_data_parallel_file():
    network = strengthen(ReleasedOutpainter(192, 4, 16))
    state = {f"module.{key}": value for key, value in network.state_dict().items()}
    torch.save(state, "G_nat.pt", _use_new_zipfile_serialization=False)
    image, mask = batch(1)
    assert torch.equal(
        iz.load("G_nat.pt", precision=32)(image, mask), iz.load(network, precision=32)(image, mask)
    )


def test_a_file_is_converted_once_and_again_when_it_changes(lama, monkeypatch):
    calls, read = [], importing.read_tensors
    monkeypatch.setattr(importing, "read_tensors", lambda path: calls.append(path) or read(path))
    outputs = [iz.load(write_checkpoint(lama, "a.ckpt"))(*batch(1)) for _ in range(2)]
    assert len(calls) == len(list(Path("cache").rglob("model.safetensors"))) == 1
    assert outputs[1].isfinite().all()
    iz.load(write_checkpoint(strengthen(lama), "a.ckpt"))
    assert len(calls) == 2


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


def write_trap(kind):
    if kind == "torchscript":
        with zipfile.ZipFile("file.pt", "w") as archive:
            archive.writestr("file/constants.pkl", b"")
            archive.writestr("file/data.pkl", pickle.dumps(Trap(), 2))
    elif kind == "pickle":
        Path("file.pt").write_bytes(pickle.dumps(Trap(), 2))
    else:
        torch.save(
            {"state_dict": Trap()}, "file.pt", _use_new_zipfile_serialization=kind != "legacy"
        )
    if kind == "zip":
        Path("file.pt").rename("best.ckpt")
        with zipfile.ZipFile("file.pt", "w") as archive:
            archive.write("best.ckpt", "big-lama/models/best.ckpt")


@pytest.mark.parametrize("kind", ["plain", "legacy", "pickle", "zip", "torchscript"])
def test_a_file_that_asks_to_run_code_is_refused(kind):
    write_trap(kind)
    with pytest.raises(iz.UserError, match=r"file\.pt asks to run code \(.*mkdir\)"):
        iz.load("file.pt")
    assert not Path("sprung").exists()


def test_loading_is_strict(lama):
    state = lama.state_dict()
    faults = {
        "none of the networks": {"weight": torch.ones(3)},
        "do not fit, such as model.99": state | {"model.99.weight": torch.ones(3)},
        "do not fit this LaMaGenerator": {
            k: v for k, v in state.items() if k != "model.1.bn_l.bias"
        },
        "NaN or infinity in model.1.bn_l.bias": state
        | {"model.1.bn_l.bias": torch.full((8,), torch.nan)},
    }
    for message, content in faults.items():
        torch.save(content, "file.pt")
        with pytest.raises(iz.UserError, match=message):
            iz.load("file.pt")
    whole = Path(write_checkpoint(lama, "file.ckpt")).read_bytes()
    for content in (whole[: len(whole) // 2], b"", b"<html>Not found</html>"):
        Path("file.ckpt").write_bytes(content)
        with pytest.raises(iz.UserError, match="not a whole PyTorch weights file"):
            iz.load("file.ckpt")


def test_the_default_weights_are_pinned_checked_and_cached(lama, monkeypatch, run, tmp_path):
    name, file = catalogue.DEFAULT_WEIGHTS, write_checkpoint(lama, "served.zip")
    release = catalogue.RELEASES[name]
    assert all(fact in run("list") for fact in (name, release.repository, "Apache-2.0"))
    with redirect_hub(tmp_path / "hub") as hub:
        remedy = r"download https.*pass it once as --model.*--model lite\.coco"
        with pytest.raises(iz.UserError, match=remedy):
            iz.inpaint(coffee(), ellipse())
        hub.files["big-lama.zip"] = Path(file).read_bytes()
        with pytest.raises(iz.UserError, match="published hash"):
            iz.load(name)
        monkeypatch.setitem(catalogue.RELEASES, name, release._replace(sha256=sha256(Path(file))))
        filled = iz.inpaint(coffee(), ellipse())
    expected_path = f"/smartywu/big-lama/resolve/{release.revision}/big-lama.zip"
    assert set(hub.requested_paths) == {expected_path}
    with redirect_hub(tmp_path / "empty-hub") as hub:
        assert np.array_equal(iz.inpaint(coffee(), ellipse()), filled)
    assert hub.requested_paths == []
    assert np.array_equal(iz.inpaint(coffee(), ellipse(), file), filled)


@pytest.mark.parametrize(("offset", "dtype"), [(0, torch.bfloat16), (100, torch.float32)])
def test_bfloat16_is_used_only_where_a_probe_allows_it(offset, dtype, monkeypatch):
    network = strengthen(ReleasedOutpainter(192, 4, 16))
    # A large response that a bias all but cancels loses its digits in bfloat16.
    last, norm = network.model[-1], network.model[-3]
    norm.bias.data += offset
    last.bias.data = 0.5 - offset * last.weight.data.sum((1, 2, 3))
    last.bias.data -= (
        network.eval().model(torch.rand(1, 3, 192, 192)).mean((0, 2, 3)) - 0.5
    ).detach()
    torch.save(network.state_dict(), "G.pt")
    monkeypatch.setattr(hardware, "has_bfloat16", lambda device: True)
    assert iz.load("G.pt").dtype == dtype
    monkeypatch.setattr(precision, "agreement", None)  # The answer is remembered.
    assert iz.load("G.pt").dtype == dtype
    assert iz.load("G.pt", precision="bf16").dtype == torch.bfloat16


def test_released_weights_are_a_baseline_and_a_starting_point(lama, photos):
    file = write_checkpoint(lama, "lama.ckpt")
    result = iz.benchmark([file], data=photos, size=64, metrics=["mse"], out="out")
    assert result.rows[0].name == "lama.ckpt"
    assert result.rows[0].group.name == "GIVEN"
    cheap = {"losses.perceptual": None, "discriminator.width": 4, "fine_tuning.best_by": "psnr"}
    run = iz.train(init_from=file, data=photos, size=64, steps=1, overrides=cheap, out="run")
    image, mask = batch()
    # Its one step went to the new discriminator.
    assert torch.equal(
        iz.load(run, precision=32)(image, mask), iz.load(file, precision=32)(image, mask)
    )


def assert_supported_by_onnx_runtime_1_20(model):
    assert model.ir_version <= 10
    assert all(opset.version <= 21 for opset in model.opset_import)
    for node in model.graph.node:
        flags = {attribute.name for attribute in node.attribute if attribute.i}
        assert node.op_type != "DFT" or not {"inverse", "onesided"} <= flags


@pytest.mark.parametrize("axis", [1, 2])
def test_the_rewritten_inverse_real_dft_equals_numpy_s(axis):
    model = ir.from_onnx_text(f"""
        <ir_version: 10, opset_import: ["" : 20]>
        irfft (float[A, B, C, 2] spectrum, int64 length) => (float[D, E, F, 1] signal) {{
            axis = Constant <value_int = {axis}> ()
            signal = DFT <inverse = 1, onesided = 1> (spectrum, length, axis)
        }}""")
    replace_inverse_real_dfts(model)
    assert_supported_by_onnx_runtime_1_20(ir.to_proto(model))
    session = onnxruntime.InferenceSession(ir.to_proto(model).SerializeToString())
    parts = np.random.default_rng(0).standard_normal((3, 5, 5, 2), np.float32)
    for length in (8, 9):
        (actual,) = session.run(None, {"spectrum": parts, "length": np.array(length)})
        expected = np.fft.irfft(parts[..., 0] + 1j * parts[..., 1], length, axis)
        np.testing.assert_allclose(actual[..., 0], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("family", "free"),
    [
        ("lama", True),
        ("context-encoder", True),
        ("cmgan", False),
        ("comodgan", False),
        ("released", False),
        ("cloning", True),
    ],
)
def test_onnx_runtime_agrees_with_pytorch(family, free, monkeypatch):
    if family == "cloning":
        monkeypatch.setattr(cloning, "OFFSETS", Offsets([(0, 13), (3, -4)]))  # Quicker to trace.
        model = iz.create_model("cloning")
    elif family == "lama":
        model = iz.create_model("lama-tiny", generator={"blocks": 1})
    elif family == "released":
        model = ReleasedOutpainter(64, 4, 16)
    else:
        model = iz.create_model(f"{family}-tiny", size=16 if "gan" in family else 64)
    strengthen(getattr(model, "generator", model))
    inpainter = iz.load(model, precision=32)
    exported = iz.export(model, "model.onnx", seed=3)
    assert (exported.size is None) == free
    assert os.listdir() == ["model.onnx"]
    assert b"site-packages" not in Path("model.onnx").read_bytes()
    assert_supported_by_onnx_runtime_1_20(onnx.load("model.onnx"))
    session = onnxruntime.InferenceSession("model.onnx")
    for size in [(64, 64), (5, 7), (75, 130)] if free else [(exported.size,) * 2]:
        image, mask = batch(1, *size)
        hidden = image.masked_fill(mask > 0, torch.nan).numpy()
        (filled,) = session.run(None, {"image": hidden, "mask": mask.numpy()})
        assert np.abs(filled - inpainter(image, mask, [3]).numpy()).max() < 1e-3


def test_export_says_what_it_cannot_do(finished_run, refused):
    Path("old.onnx").touch()
    assert "--overwrite" in refused("export", finished_run, "--out=old.onnx")
    assert "End its name in .onnx" in refused("export", finished_run, "--out=model.pt")
    assert "works at 64 px only" in refused("export", finished_run, "--out=a.onnx", "--size=128")
    assert "Only a network" in refused("export", "telea", "--out=a.onnx")
