"""The metadata of edited images, and what editing does to a directory."""

import re
import stat
from pathlib import Path

import numpy as np
import pytest
import tifffile
import torch
from PIL import Image, ImageCms, PngImagePlugin
from PIL.ExifTags import GPS, IFD, Base

import inpaint_zoo as iz
from inpaint_zoo.cli import main
from inpaint_zoo.editing import inpaint as inpaint_module
from inpaint_zoo.editing.harmonizers.singan import fork_random_state
from inpaint_zoo.editing.journal import JOURNAL_NAME, Journal
from inpaint_zoo.photos import find_photos
from tests.helpers import coffee, ellipse

SHAPE = (48, 64)
IMAGE, MASK = Image.fromarray(coffee(SHAPE)), ellipse(SHAPE)
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
SUBJECT_AREA = 0x9214
PANORAMA = {
    "CroppedAreaImageWidth": 64,
    "CroppedAreaImageHeight": 48,
    "CroppedAreaLeft": 20,
    "CroppedAreaTop": 10,
    "FullPanoWidth": 200,
    "FullPanoHeight": 100,
}
INPAINT = ("inpaint", "--mask=mask.png", "--model=pyramid")
OUTPAINT = ("outpaint", "--model=pyramid")


def make_xmp(uses_elements=False):
    template = "<pano:{0}Pixels>{1}</pano:{0}Pixels>" if uses_elements else ' pano:{0}Pixels="{1}"'
    panorama = "".join(template.format(*item) for item in PANORAMA.items())
    attributes, elements = ("", panorama) if uses_elements else (panorama, "")
    return f"""<?xpacket begin="" id="W5M0MpCehiHzreSzNTczkc9d"?>
        <x:xmpmeta xmlns:x="adobe:ns:meta/">
        <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description
        xmlns:pano="http://ns.google.com/photos/1.0/panorama/" xmlns:dc="urn:dc" xmlns:e="urn:exif"
        xmlns:mwg="urn:mwg" xmlns:crs="http://ns.adobe.com/camera-raw-settings/1.0/"
        e:PixelXDimension="64" crs:PerspectiveX="3"{attributes}>{elements}
        <dc:title>Secret café</dc:title><mwg:Regions><mwg:Area>0.5</mwg:Area></mwg:Regions>
        </rdf:Description></rdf:RDF></x:xmpmeta><?xpacket end="w"?>""".encode()


def write_tagged_image(path, xmp=None, orientation=1):
    exif = Image.Exif()
    exif.update({Base.Artist: "Secret", Base.ImageWidth: 64, Base.Orientation: orientation})
    exif[IFD.Exif] = {SUBJECT_AREA: (9, 9), Base.LensModel: "Secret lens"}
    exif[IFD.GPSInfo] = {GPS.GPSLatitude: (1.0, 2.0, 3.0)}
    xmp, text = xmp or make_xmp(), PngImagePlugin.PngInfo()
    text.add_text("Author", "Secret")
    text.add_text("exif:PixelXDimension", "64")
    text.add_itxt("XML:com.adobe.xmp", xmp.decode())
    IMAGE.save(
        path, exif=exif.tobytes(), xmp=xmp, icc_profile=PROFILE, comment="Secret", pnginfo=text
    )


def read_panorama(path):
    xmp = Image.open(path).info["xmp"].decode()
    return {name: int(value) for name, value in re.findall(r'<?pano:(\w+)Pixels[=">]+(\d+)', xmp)}


def write_images(directory="in", count=3):
    Path(directory).mkdir()
    for index in range(count):
        IMAGE.rotate(10 * index).save(f"{directory}/{index}.png")
    Image.fromarray(MASK).save("mask.png")


def read_contents(directory):
    return {file.name: file.read_bytes() for file in Path(directory).glob("*.png")}


@pytest.mark.parametrize("uses_elements", [False, True])
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
def test_outpaint_updates_or_drops_geometry(suffix, uses_elements):
    source, target = f"in.{suffix}", f"out.{suffix}"
    write_tagged_image(source, make_xmp(uses_elements))
    iz.outpaint(source, left=6, top=4, times=2, model="pyramid", out=target)
    assert read_panorama(target) == PANORAMA | {
        "CroppedAreaImageWidth": 76,
        "CroppedAreaImageHeight": 56,
        "CroppedAreaLeft": 8,
        "CroppedAreaTop": 2,
    }
    exif, content = Image.open(target).getexif(), Path(target).read_bytes()
    assert exif[Base.ImageWidth] == 76
    assert exif.get_ifd(IFD.Exif) == {Base.LensModel: "Secret lens"}
    assert "Secret café".encode() in content
    assert not re.search(rb"PixelXDimension|Regions|PerspectiveX", content)
    iz.outpaint(source, top=11, model="pyramid", out=target, overwrite=True)
    assert read_panorama(target) == {}


def test_inpaint_keeps_geometry_unless_it_turns_the_pixels():
    for orientation, expected in ((1, PANORAMA), (3, {})):
        write_tagged_image("in.jpg", orientation=orientation)
        iz.inpaint("in.jpg", MASK, "pyramid", out="out.jpg", overwrite=True)
        assert read_panorama("out.jpg") == expected


def test_outpaint_drops_a_description_of_the_shape_and_keeps_a_caption():
    for caption in (None, "A cup"):
        options = {"description": caption, "metadata": None} if caption else {}
        tifffile.imwrite("in.tif", np.asarray(IMAGE), **options)
        assert Image.open("in.tif").getexif()[Base.ImageDescription]
        iz.outpaint("in.tif", model="pyramid", out="out.tif", overwrite=True)
        assert Image.open("out.tif").getexif().get(Base.ImageDescription) == caption


def test_outpaint_drops_xmp_that_it_cannot_parse():
    write_tagged_image("in.jpg", make_xmp()[:-40])
    iz.outpaint("in.jpg", model="pyramid", out="out.jpg")
    assert "xmp" not in Image.open("out.jpg").info


@pytest.mark.parametrize("command", [INPAINT, OUTPAINT])
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "avif"])
def test_strip_metadata_keeps_only_the_color_profile(command, suffix, run):
    write_tagged_image(f"in.{suffix}")
    Image.fromarray(MASK).save("mask.png")
    assert "GPS position" in run(*command, f"in.{suffix}", f"--out=kept.{suffix}")
    assert b"Secret" in Path(f"kept.{suffix}").read_bytes()
    assert "GPS" not in run(*command, f"in.{suffix}", f"--out=out.{suffix}", "--strip-metadata")
    result = Image.open(f"out.{suffix}")
    assert b"Secret" not in Path(f"out.{suffix}").read_bytes()
    assert IFD.GPSInfo not in result.getexif()
    assert result.info["icc_profile"] == PROFILE


def test_a_replaced_original_is_named_and_keeps_its_mode(run):
    write_images(count=1)
    Path("in/0.png").chmod(0o600)
    assert "replaced the original" in run(*INPAINT, "in/0.png", "--out=in/0.png", "--overwrite")
    assert stat.S_IMODE(Path("in/0.png").stat().st_mode) == 0o600


@pytest.mark.parametrize("command", [INPAINT, OUTPAINT])
def test_editing_a_directory_in_place_keeps_the_originals(command, run):
    write_images()
    for number in (1, 2):
        originals = read_contents("in")
        assert f"originals-{number}" in run(*command, "in", "--out=in", "--overwrite", "--seed=1")
        assert read_contents(f"in/originals-{number}") == originals
        assert find_photos(Path("in")) == ["0.png", "1.png", "2.png"]
    assert read_contents("in") != read_contents("in/originals-1")


@pytest.mark.parametrize(
    "arguments",
    [
        ("data/in", "--out=data/in/existing"),
        ("data/in", "--out=data/sibling"),
        ("data/in", "--out=data/in", "--format=bmp"),
        ("data/in/0.png", "--out=data/in/filled.png"),
    ],
)
@pytest.mark.parametrize("command", [INPAINT, OUTPAINT])
def test_results_are_not_taken_for_data(command, arguments, run):
    Path("data").mkdir()
    write_images("data/in")
    Path("data/in/existing").mkdir()
    run(*command, *arguments)
    assert find_photos(Path("data")) == ["in/0.png", "in/1.png", "in/2.png"]


def interrupt_second_save(monkeypatch):
    save, paths = iz.Picture.save, []

    def save_or_interrupt(picture, path):
        paths.append(path.name)
        if len(paths) == 2:
            raise KeyboardInterrupt
        save(picture, path)

    monkeypatch.setattr(iz.Picture, "save", save_or_interrupt)
    return paths


@pytest.mark.parametrize("command", [INPAINT, OUTPAINT])
@pytest.mark.parametrize("options", [("--out=out",), ("--out=in", "--overwrite")])
def test_an_interrupted_directory_continues(command, options, run, monkeypatch):
    write_images()
    run(*command, "in", "--out=expected")
    saved_paths = interrupt_second_save(monkeypatch)
    assert main([*command, "in", *options]) == 130
    assert "1 result can be kept" in run(*command, "in", *options)
    assert saved_paths == ["0.png", "1.png", "1.png", "2.png"]
    directory = options[0].removeprefix("--out=")
    assert read_contents(directory) == read_contents("expected")
    assert not Path(directory, JOURNAL_NAME).exists()


@pytest.mark.parametrize("changed", ["option", "mask.png", "in/0.png", "out/0.png", "out/1.png"])
def test_a_run_does_not_continue_over_changed_files_or_settings(changed, refused, monkeypatch):
    write_images()
    interrupt_second_save(monkeypatch)
    assert main([*INPAINT, "in", "--out=out"]) == 130
    if changed != "option":
        Image.fromarray(MASK[::-1] * np.uint8(255)).save(changed)
    options = ["--dilate=5"] * (changed == "option")
    assert "already exists" in refused(*INPAINT, "in", "--out=out", *options)


def test_the_journal_of_a_killed_job_has_the_files_that_it_wrote():
    written, untouched = Path("written.png"), Path("untouched.png")
    untouched.write_text("old")
    with Journal(Path()).record_writes([written, untouched], "key"):
        written.write_text("new")
        journal_at_kill = Journal(Path())
    assert journal_at_kill.has_result(written, "key")
    assert not journal_at_kill.has_result(untouched, "key")


def test_a_file_name_of_255_bytes_is_written(run):
    write_images(count=1)
    name = "é" * 125 + "a.png"
    Path("in/0.png").rename(Path("in", name))
    run(*INPAINT, "in", "--out=out")
    assert list(read_contents("out")) == [name]


def test_huge_options_are_refused_and_the_dilated_fraction_is_logged(run, refused):
    write_images(count=1)
    command = (*INPAINT, "in/0.png", "--out=out.png")
    assert "1000" in refused(*command, "--alternatives=100000000")
    for dilation in (300, 10**18):
        message = refused(*command, f"--dilate={dilation}")
        assert "grows the hole over all of the photo in/0.png" in message
    max_dilation = re.search(r"at most (\d+)", message)[1]
    assert re.search(r"and (99\.\d|100)% after dilation", run(*command, f"--dilate={max_dilation}"))


@pytest.mark.parametrize("allocate", [lambda: np.empty(2**60, bool), lambda: torch.empty(2**58)])
def test_an_image_that_exhausts_the_memory_is_named(allocate, monkeypatch):
    write_images(count=2)
    monkeypatch.setattr(inpaint_module, "fill_raster", lambda *arguments: allocate())
    outcome = iz.inpaint("in", "mask.png", "pyramid", out="out")
    assert [re.search(r"memory to edit the photo (\S+)\. ", f)[1] for f in outcome.failures] == [
        "in/0.png",
        "in/1.png",
    ]


def test_singan_seeds_and_restores_only_its_own_generators(monkeypatch):
    seeded_all = []
    monkeypatch.setattr(torch.cuda, "manual_seed_all", seeded_all.append)
    state = torch.get_rng_state()
    with fork_random_state(7, torch.device("cpu")):
        assert torch.rand(()) == torch.rand((), generator=torch.Generator().manual_seed(7))
    assert torch.equal(torch.get_rng_state(), state)

    # A CPU generator stands in for that of the second GPU.
    device, generator = torch.device("cuda", 1), torch.Generator().manual_seed(1)
    generators, state, make_generator = {device: generator}, generator.get_state(), torch.Generator
    monkeypatch.setattr(torch.cuda, "get_rng_state", lambda d: generators[d].get_state())
    monkeypatch.setattr(torch.cuda, "set_rng_state", lambda s, d: generators[d].set_state(s))
    monkeypatch.setattr(torch, "Generator", lambda device: make_generator())
    with fork_random_state(7, device):
        assert generator.initial_seed() == 7
    assert torch.equal(generator.get_state(), state)
    assert seeded_all == []
