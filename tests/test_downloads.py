"""Pinned revisions, loading from the cache, and failed downloads, against a loopback server."""

import hashlib
import io
import json
import tarfile
import time
from pathlib import Path
from types import SimpleNamespace

import huggingface_hub
import pytest
import safetensors.torch
import timm
import torch
import transformers
from huggingface_hub import constants
from packaging.requirements import Requirement

import inpaint_zoo as iz
from inpaint_zoo.data import places365_download
from inpaint_zoo.pretrained import ade20k, http_download, lpips
from inpaint_zoo.pretrained.detector import DETR, Detector
from inpaint_zoo.pretrained.embedders import DinoV2
from inpaint_zoo.pretrained.hub import download_hub_file
from inpaint_zoo.pretrained.revisions import REVISIONS, get_revision
from inpaint_zoo.pretrained.segmenters import PanopticSegmenter
from inpaint_zoo.pretrained.timm_models import create_timm_model
from inpaint_zoo.pretrained.torch_hub import checked_file
from inpaint_zoo.pretrained.trunks import Trunk
from tests.loopback_hub import MAIN_COMMIT, redirect_hub

HINT = "Or pass --other."
CONTENT = bytes(range(256)) * 4
TINY_VIT = {"embed_dim": 12, "depth": 1, "num_heads": 1, "num_classes": 0}


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Point every downloader at a loopback server, with empty caches under `cache/`."""
    with redirect_hub(tmp_path / "cache/hub") as server:
        monkeypatch.setenv("INPAINT_ZOO_CACHE", str(tmp_path / "cache/zoo"))
        monkeypatch.setenv("TORCH_HOME", str(tmp_path / "cache/torch"))
        monkeypatch.setattr(ade20k, "URL", f"{server.url}/{ade20k.FILE}")
        monkeypatch.setattr(lpips, "ALEXNET_URL", f"{server.url}/alexnet-7be5be79.pth")
        monkeypatch.setattr(places365_download, "URL", f"{server.url}/")
        yield server


@pytest.fixture
def retry_delays(monkeypatch):
    """Record the Hub client's delays between retries instead of sleeping."""
    delays = []
    clock = SimpleNamespace(**{**vars(time), "sleep": delays.append})
    monkeypatch.setattr("huggingface_hub.utils._http.time", clock)
    monkeypatch.setattr("huggingface_hub.file_download.time", clock)
    return delays


def serve_timm_model(hub, name, **arguments):
    state = timm.create_model(name, **arguments).state_dict()
    hub.files["model.safetensors"] = safetensors.torch.save(state)
    return state


def serve_transformers_model(hub, model, processor=None, **options):
    model.save_pretrained("served", **options)
    if processor:
        processor.save_pretrained("served")
    hub.files |= {file.name: file.read_bytes() for file in Path("served").iterdir()}


def serve_dinov2(hub, **options):
    config = transformers.Dinov2Config(hidden_size=8, num_hidden_layers=1, num_attention_heads=1)
    model = transformers.Dinov2Model(config)
    serve_transformers_model(hub, model, **options)
    return model.state_dict()


def get_requested_revisions(hub):
    return {path.split("/")[-2] for path in hub.requested_paths if "/resolve/" in path}


def load_twice(hub, load, *revisions):
    """Check that the first call requests only `revisions`, and the second nothing."""
    load()
    assert get_requested_revisions(hub) == set(revisions)
    hub.requested_paths.clear()
    model = load()
    assert hub.requested_paths == []
    return model


class TestCachedModels:
    def test_a_pinned_timm_model(self, hub):
        # This model's timm configuration expects an .npz file, which the Hub's file is not.
        name = "vit_small_patch16_224.augreg_in21k_ft_in1k"
        expected = serve_timm_model(hub, name, **TINY_VIT)
        revision = REVISIONS[f"timm/{name}"]
        model = load_twice(
            hub, lambda: create_timm_model(name, True, None, HINT, **TINY_VIT), revision
        )
        torch.testing.assert_close(model.state_dict(), expected)

    @pytest.mark.parametrize(
        ("name", "revision"),
        [
            ("test_resnet", "main"),
            ("hf-hub:someone/model", "main"),
            ("hf-hub:someone/model@" + "b" * 40, "b" * 40),
        ],
    )
    @pytest.mark.parametrize("pickled", [False, True])
    def test_a_timm_model_that_the_user_names(self, hub, name, revision, pickled):
        expected = serve_timm_model(hub, "test_resnet")
        if pickled:
            torch.save(expected, "weights.bin")
            hub.files = {"pytorch_model.bin": Path("weights.bin").read_bytes()}
        config = {"architecture": "test_resnet", "pretrained_cfg": {"num_classes": 1000}}
        hub.files["config.json"] = json.dumps(config).encode()
        model = load_twice(hub, lambda: create_timm_model(name, True, None, HINT), revision)
        torch.testing.assert_close(model.state_dict(), expected)

    def test_vgg(self, hub):
        with torch.device("meta"):
            shapes = timm.create_model("vgg16").features.state_dict(prefix="features.")
        state = {key: torch.zeros(value.shape) for key, value in shapes.items()}
        hub.files["model.safetensors"] = safetensors.torch.save(state)
        load_twice(hub, lambda: lpips.lpips_network("vgg"), REVISIONS[lpips.VGG_REPOSITORY])

    @pytest.mark.parametrize("max_shard_size", ["1GB", "10KB"])
    def test_dinov2(self, hub, max_shard_size):
        expected = serve_dinov2(hub, max_shard_size=max_shard_size)
        model = load_twice(hub, DinoV2, REVISIONS[DinoV2.repository])
        torch.testing.assert_close(model.network.state_dict(), expected)

    @pytest.mark.parametrize(
        ("name", "revisions"),
        [(DETR, [REVISIONS[DETR]]), (PanopticSegmenter.default_model, ["main", MAIN_COMMIT])],
    )
    def test_a_vision_model_with_its_processor(self, hub, name, revisions):
        backbone = transformers.ResNetConfig(hidden_sizes=[8], depths=[1], out_indices=[1])
        config = transformers.DetrConfig(
            backbone_config=backbone, d_model=32, encoder_layers=1, decoder_layers=1
        )
        model = transformers.DetrForObjectDetection(config)
        serve_transformers_model(hub, model, transformers.DetrImageProcessor())
        assert get_revision(name) == revisions[0]
        load_twice(hub, lambda: Detector(name, HINT), *revisions)

    def test_local_or_random_weights_take_no_request(self, hub):
        expected = create_timm_model("test_resnet", False, None, HINT).state_dict()
        torch.save(expected, "weights.pth")
        model = create_timm_model("test_resnet", True, Path("weights.pth"), HINT)
        torch.testing.assert_close(model.state_dict(), expected)
        with pytest.raises(iz.UserError, match=r"missing\.pth for test_resnet does not exist"):
            create_timm_model("test_resnet", True, Path("missing.pth"), HINT)
        assert hub.requested_paths == []


# By the name in the error message: the call, the file that it downloads, and part of the remedy.
DOWNLOADERS = {
    "timm/resnet18.a1_in1k": (
        lambda: Trunk("resnet18.a1_in1k", [1]),
        "model.safetensors",
        "losses.perceptual.weights=FILE",
    ),
    "facebook/dinov2-small": (DinoV2, "config.json", "--metrics"),
    "big-lama.places": (lambda: iz.load("big-lama.places"), "big-lama.zip", "--model lite.coco"),
    "AlexNet": (lambda: lpips.lpips_network("alex"), "alexnet-7be5be79.pth", "--metrics"),
    "ADE20K encoder": (lambda: Trunk("ade20k", [1]), ade20k.FILE, "losses.perceptual.weights=FILE"),
    "Places365": (
        lambda: places365_download.download(places365_download.LISTS, Path("cache/places")),
        places365_download.LISTS.file,
        "save it as cache/places",
    ),
}
CAUSES = {
    "refused": "refused",
    403: "HTTP 403",
    404: "HTTP 404",
    500: "HTTP 500",
    "dropped": "closed.* 512 .*1,?024",
    "stalled": "timed out",
    "offline": "HF_HUB_OFFLINE",
}


@pytest.mark.parametrize("failure", CAUSES)
@pytest.mark.parametrize("name", DOWNLOADERS)
def test_a_failure_names_the_model_the_cause_and_the_remedy(
    hub, retry_delays, monkeypatch, name, failure
):
    download, filename, remedy = DOWNLOADERS[name]
    hub.files = {filename: CONTENT}
    hub.failure = failure
    if failure == "refused":
        hub.stop()
    elif failure == "offline":
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    elif failure == "stalled":
        monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 0.1)
        monkeypatch.setattr(http_download, "TIMEOUT_SECONDS", 0.1)
    with pytest.raises(iz.UserError, match=f"{name} from .*: .*{CAUSES[failure]}.*{remedy}"):
        download()
    cached_files = [file for file in Path("cache").rglob("*") if file.is_file()]
    assert not [file for file in cached_files if file.read_bytes().startswith(CONTENT[:16])]
    if failure in ("refused", "stalled", "offline"):
        assert retry_delays == []
    if failure == "offline":
        assert hub.requested_paths == []


@pytest.mark.parametrize("failure", ["dropped", 403, 500])
def test_a_failure_after_the_config_is_cached_names_its_cause(hub, retry_delays, failure):
    expected = serve_dinov2(hub)
    download_hub_file(DinoV2.repository, ["config.json"], HINT)
    hub.failure = failure
    cause = "closed connection" if failure == "dropped" else CAUSES[failure]
    with pytest.raises(iz.UserError, match=cause):
        DinoV2()
    hub.failure = None
    torch.testing.assert_close(DinoV2().network.state_dict(), expected)


def test_a_dropped_download_succeeds_on_the_next_attempt(hub):
    filename = f"weights-{hashlib.sha256(CONTENT).hexdigest()[:8]}.pth"
    hub.files, hub.failure = {filename: CONTENT}, "dropped"
    with pytest.raises(iz.UserError, match="connection closed"):
        checked_file("weights", f"{hub.url}/{filename}", HINT)
    hub.failure = None
    assert checked_file("weights", f"{hub.url}/{filename}", HINT).read_bytes() == CONTENT


@pytest.mark.parametrize("is_complete", [True, False])
def test_an_existing_archive_is_downloaded_only_if_incomplete(hub, tmp_path, is_complete):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as tar:
        tar.addfile(tarfile.TarInfo("list.txt"))
    content = hub.files["lists.tar"] = buffer.getvalue()
    archive = places365_download.Archive("lists.tar", 0, hashlib.md5(content).hexdigest(), "")
    (tmp_path / archive.file).write_bytes(content if is_complete else content[:100])
    places365_download.download(archive, tmp_path)
    assert (tmp_path / "list.txt").exists()
    assert hub.requested_paths == ([] if is_complete else ["/lists.tar"])


def test_a_very_large_timeout_is_capped_below_the_limit_of_epoll(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
    monkeypatch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", 1_500_000_000)
    timeouts = []
    huggingface_hub.get_session().event_hooks["request"].append(
        lambda request: timeouts.append(request.extensions["timeout"]["connect"])
    )
    serve_timm_model(hub, "test_resnet")
    create_timm_model("test_resnet", True, None, HINT)
    assert 0 < max(timeouts) < 2**31 / 1000


def read_requirements(filename):
    lines = (Path(__file__).parents[1] / filename).read_text().splitlines()
    requirements = [Requirement(line) for line in lines if not line.startswith("#")]
    return {r.name.lower().replace("_", "-"): r.specifier for r in requirements}


def test_every_requirement_has_a_constraint_within_its_range():
    constraints = read_requirements("constraints.txt")
    for name, supported_range in read_requirements("requirements.txt").items():
        (pin,) = constraints[name]
        assert pin.version in supported_range, name
