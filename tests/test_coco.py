"""COCO files as other tools write them: paths, ids, shapes and size."""

import json
import pickle
import tracemalloc
import unicodedata
from multiprocessing.reduction import ForkingPickler
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as rle

import inpaint_zoo as iz
from inpaint_zoo.data import Corpus
from inpaint_zoo.data.annotations import (
    BadAnnotation,
    MissingAnnotation,
    find_annotations,
    json_stream,
)
from tests.helpers import write_json

SIZE = HEIGHT, WIDTH = 20, 40
RECTANGLE = [4, 2, 24, 2, 24, 12, 4, 12]
POINTS = np.reshape(RECTANGLE, (-1, 2)).tolist()
EXPECTED_MASK = np.zeros(SIZE, bool)
EXPECTED_MASK[2:12, 4:24] = True
COUNTS = rle.encode(np.asfortranarray(EXPECTED_MASK, np.uint8))["counts"].decode()


def make_image(image_id, file_name="a.png", **fields):
    return {"id": image_id, "file_name": file_name, "height": HEIGHT, "width": WIDTH} | fields


def make_annotation(image_id, **fields):
    return {"id": 77, "image_id": image_id, "segmentation": [RECTANGLE]} | fields


def open_annotations(files, images, annotations, directory="set"):
    for file in map(Path("set").joinpath, files):
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (WIDTH, HEIGHT)).save(file)
    write_json(Path("set/coco.json"), {"annotations": annotations, "images": images})
    return find_annotations(Path(directory), Path("set/coco.json"))


def read_instances(annotations, file="a.png"):
    return annotations.instances(Path("set", file), SIZE)


def match_files(files, file_names, directory="set"):
    """Return the index of the entry that each file gets. Entry i has i + 1 instances."""
    images = [make_image(index, name) for index, name in enumerate(file_names)]
    shapes = [make_annotation(index) for index in range(len(images)) for _ in range(index + 1)]
    annotations, indices = open_annotations(files, images, shapes, directory), []
    for file in files:
        try:
            indices.append(len(read_instances(annotations, file)) - 1)
        except MissingAnnotation:
            indices.append(None)
    return indices


@pytest.mark.parametrize(
    "file_name",
    [
        "./Café 1.png",
        "images/7/Café 1.png",
        "../set/images/Café 1.png",
        "D:\\exports\\Café 1.png",
        "CAFÉ 1.PNG",
        unicodedata.normalize("NFD", "Café 1.png"),
        "/data/local-files/?d=Caf%C3%A9%201.png",
        "/api/media/Caf%C3%A9%201.png?token=a/b",
        "https://example.com/Caf%C3%A9%201.png#frame",
        "https://example.invalid/bucket/Café 1.png?signature=a/b",
    ],
)
def test_file_name_matches_in_any_spelling(file_name):
    assert match_files(["images/Café 1.png"], [file_name]) == [0]


@pytest.mark.parametrize(
    ("files", "file_names", "expected"),
    [
        (["a.png", "other/a.png"], ["a.png"], [0, None]),
        (["images/a.png", "backup/a.png"], ["/upload/a.png"], [0, None]),
        (["x/a.png", "y/a.png"], ["C:\\y\\a.png", "C:\\x\\a.png"], [1, 0]),
        (["x/a.png", "y/a.png"], ["a.png"], [None, None]),
        (["x/a.png", "y/b.png"], ["y/a.png", "y/b.png"], [None, 1]),
        (["a.png"], ["gone/a.png", "a.png"], [1]),
        (["a.png"], ["A.png", "a.png"], [1]),
    ],
)
def test_entry_belongs_to_at_most_one_file(files, file_names, expected):
    assert match_files(files, file_names) == expected


def test_entry_of_another_split_is_not_matched():
    assert match_files(["val/a.png", "train/a.png"], ["train/a.png"], "set/val")[0] is None


def test_ambiguous_paths_are_reported():
    images = [make_image(1, "x/b.png"), make_image(2, "y/b.png"), make_image(3)]
    annotations = open_annotations(["b.png", "v/a.png", "w/a.png"], images, [])
    assert "a.png (v/a.png or w/a.png)" in annotations.warnings[0]
    with pytest.raises(BadAnnotation, match=r"x/b\.png \(id 1\) and y/b\.png \(id 2\)"):
        read_instances(annotations, "b.png")


@pytest.mark.parametrize(
    ("image_id", "reference"), [(1, "1"), ("1", 1), (1, 1.0), ("007", 7), (0, "0"), ("f3", "f3")]
)
def test_ids_and_sides_match_in_any_type(image_id, reference):
    images = [make_image(image_id, width=str(WIDTH), height=float(HEIGHT)), make_image(10, "b.png")]
    annotations = open_annotations(["a.png", "b.png"], images, [make_annotation(reference)])
    assert np.array_equal(read_instances(annotations), [EXPECTED_MASK])
    assert len(read_instances(annotations, "b.png")) == 0


@pytest.mark.parametrize(
    "segmentation",
    [
        RECTANGLE,
        POINTS,
        [POINTS],
        [RECTANGLE, [30, 15, 35, 18]],
        [np.divide(POINTS, [WIDTH, HEIGHT]).ravel().tolist()],
        {"size": [str(HEIGHT), WIDTH], "counts": COUNTS},
    ],
)
def test_shape_forms_give_one_mask(segmentation):
    shapes = [make_annotation(1, segmentation=segmentation)]
    annotations = open_annotations(["a.png"], [make_image(1)], shapes)
    assert np.array_equal(read_instances(annotations), [EXPECTED_MASK])


@pytest.mark.parametrize("image_id", [-1, 10**16])
def test_float_ids_and_string_coordinates_are_numbers(image_id):
    shape = make_annotation(float(image_id), segmentation=[list(map(str, RECTANGLE))])
    annotations = open_annotations(["a.png"], [make_image(image_id)], [shape])
    assert np.array_equal(read_instances(annotations), [EXPECTED_MASK])


def test_box_only_and_orphan_annotations_are_reported():
    box = make_annotation(1, id=5, segmentation=[], bbox=[4, 2, 20, 10])
    open_annotations(["a.png"], [make_image(1)], [make_annotation(1), box, make_annotation(9)])
    corpus = Corpus(None, "set", annotations="set/coco.json")
    instances = corpus.annotated(corpus.test_photos).load(0, HEIGHT).instances
    assert np.array_equal(instances, [EXPECTED_MASK] * 2)
    box_warning, orphan_warning = corpus.remarks
    assert "bbox is the instance: annotations[1] (id 5, image_id 1)" in box_warning
    assert "annotations[2] (id 77, image_id 9)" in orphan_warning


@pytest.mark.parametrize(
    ("segmentation", "cause"),
    [
        ([[4, 2, 24, 12]], "fewer than 3 points"),
        ([RECTANGLE[:-1]], "odd number"),
        ([[*RECTANGLE, "x", 1]], "finite numbers"),
        ([[*RECTANGLE, float("nan"), 1]], "finite numbers"),
        ("4,2 24,2", "not polygons"),
        ([], "no bbox"),
        ({"counts": COUNTS}, "size"),
        ({"size": SIZE, "counts": COUNTS[:-3]}, "do not add up"),
        ({"size": SIZE, "counts": [5, 5]}, "do not add up"),
    ],
)
def test_unreadable_shape_is_an_error_that_names_the_entry(segmentation, cause):
    shapes = [make_annotation(1), make_annotation(1, id=41, segmentation=segmentation)]
    with pytest.raises(iz.UserError, match=rf"coco\.json: annotations\[1\] \(id 41.*{cause}"):
        open_annotations(["a.png"], [make_image(1)], shapes)


def test_rare_unreadable_shape_costs_only_its_image():
    shapes = [make_annotation(1, id=41, segmentation=[[1, 2]]), make_annotation(2)]
    shapes += [make_annotation(3)] * 1000
    images = [make_image(1), make_image(2, "b.png"), make_image(3, "absent.png")]
    annotations = open_annotations(["a.png", "b.png"], images, shapes)
    assert "1 of the 1,002 shapes" in annotations.warnings[0]
    assert len(read_instances(annotations, "b.png")) == 1
    with pytest.raises(BadAnnotation, match="id 41"):
        read_instances(annotations)


@pytest.mark.parametrize("polygon", [[50, 5, 60, 5, 60, 9], [0, 0, 1e9, 0, 5, 5]])
def test_polygon_outside_the_image_is_named(polygon):
    shapes = [make_annotation(1, segmentation=[polygon])]
    with pytest.raises(BadAnnotation, match=r"id 77.*outside the image"):
        read_instances(open_annotations(["a.png"], [make_image(1)], shapes))


@pytest.mark.parametrize(
    ("images", "shapes", "message"),
    [
        ([make_image(1), make_image("1", "b.png")], [], "a.png and b.png have the same id"),
        ([make_image(1)], [make_annotation(2)], "no annotation has the id of an image"),
        ([make_image(1), {"id": 2}], [], r"images\[1\] \(id 2\): it has no 'file_name'"),
        ([make_image(1)], [{"image_id": 1, "bbox": [1, 1, 5, 5]}], "no outlines"),
    ],
)
def test_inconsistent_file_is_refused(images, shapes, message):
    with pytest.raises(iz.UserError, match=message):
        open_annotations(["a.png"], images, shapes)


def test_annotations_reach_a_spawned_worker():
    annotations = open_annotations(["a.png"], [make_image(1)], [make_annotation(1)])
    copy = pickle.loads(ForkingPickler.dumps(annotations))
    for each in (copy, annotations):
        assert np.array_equal(read_instances(each), [EXPECTED_MASK])


def test_panoptic_ids_and_label_paths_match_in_any_spelling():
    for directory in ("set/images", "set/annotations/panoptic_all"):
        Path(directory).mkdir(parents=True)
        Image.fromarray(np.uint8(EXPECTED_MASK[..., None] * [9, 0, 0])).save(f"{directory}/a.png")
    segments = [{"id": "9", "category_id": "1"}, {"id": 0, "category_id": 2}]
    content = {
        "images": [make_image(1, "C:\\x\\a.png")],
        "annotations": [{"image_id": "1", "file_name": "out\\A.png", "segments_info": segments}],
        "categories": [{"id": 1, "isthing": 1}, {"id": 2, "isthing": 0}],
    }
    write_json(Path("set/annotations/panoptic_all.json"), content)
    annotations = find_annotations(Path("set"))
    assert np.array_equal(read_instances(annotations, "images/a.png"), [EXPECTED_MASK])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("indent", [None, 2])
def test_streamed_elements_equal_json_loads_at_any_chunk_size(monkeypatch, encoding, indent):
    values = [-1.5e-30, 'é🙂 "]}\\' * 5, {"a": [True, None, -float("inf")]}, [], 10**25]
    content = {"version": 12.25, "first": values, "info": {"b": [1]}, "empty": [], "last": values}
    file = Path("file.json")
    file.write_text(json.dumps(content, indent=indent, ensure_ascii=bool(indent)), encoding)
    for chunk_size in range(1, 40):
        monkeypatch.setattr(json_stream, "CHUNK_SIZE", chunk_size)
        keys = set()
        elements = list(json_stream.read_elements(file, keys))
        assert keys == {"first", "empty", "last"}
        assert [element.value for element in elements] == values * 2
        assert [json.loads(element.text) for element in elements] == values * 2


@pytest.mark.parametrize("text", ['{"a": [1,\n2 3]}', '{"a": [1,\n]}', '{"a":\n[{"b', "{}\n{}"])
def test_syntax_error_has_its_line_number(text):
    Path("file.json").write_text(text)
    with pytest.raises(ValueError, match="in line 2"):
        list(json_stream.read_elements(Path("file.json"), set()))


def test_annotation_file_costs_under_three_times_its_size():
    images = [make_image(index, f"🙂{index}.png") for index in range(2000)]
    shapes = [make_annotation(index % 2000) for index in range(6000)]
    file = Path("coco.json")
    content = {"images": images, "annotations": shapes}
    file.write_text(json.dumps(content, separators=(",", ":"), ensure_ascii=False), "utf-8")
    tracemalloc.start()
    try:
        splits = [find_annotations(Path(name), file) for name in ("train", "val", "test")]
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(splits[0].entries.images) == 2000
    assert peak_bytes < 3 * file.stat().st_size
