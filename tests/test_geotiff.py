"""A GeoTIFF stays where it is on the map. tifffile writes and reads the tags independently."""

import numpy as np
import pytest
import tifffile

import inpaint_zoo as iz

KEYS = (1, 1, 0, 2, 1024, 0, 1, 1, 3072, 0, 1, 32633)
MATRIX = (30.0, 2.0, 0, 500000.5, 1.0, -30.0, 0, 4100000.25, 0, 0, 0, 0, 0, 0, 0, 1)
PLACEMENTS = {
    "tiepoint": [(33550, "d", 3, (30.0, 30.0, 0)), (33922, "d", 6, (0, 0, 0, 500000.5, 4e6, 0))],
    "matrix": [(34264, "d", 16, MATRIX)],
}


def read_model_position(file, row, column):
    with tifffile.TiffFile(file) as tiff:
        tags = tiff.geotiff_metadata
    assert tags["ProjectedCSTypeGeoKey"] == 32633
    if "ModelTransformation" in tags:
        return (np.array(tags["ModelTransformation"]) @ [column, row, 0, 1])[:2].tolist()
    (i, j, _, x, y, _), (x_scale, y_scale, _) = tags["ModelTiepoint"], tags["ModelPixelScale"]
    return [x + (column - i) * x_scale, y - (row - j) * y_scale]


@pytest.mark.parametrize("placement", PLACEMENTS)
def test_georeferencing_is_kept_shifted_or_stripped(placement):
    heights = np.arange(40 * 50, dtype=np.int16).reshape(40, 50)
    tags = [*PLACEMENTS[placement], (34735, "H", len(KEYS), KEYS)]
    tifffile.imwrite("map.tif", heights, extratags=tags)
    mask = np.zeros((40, 50), bool)
    mask[10:20, 10:20] = True
    expected = read_model_position("map.tif", 5, 7)

    iz.inpaint("map.tif", mask, "pyramid", out="filled.tif")
    assert read_model_position("filled.tif", 5, 7) == expected
    iz.outpaint("map.tif", model="pyramid", top=3, left=8, out="wide.tif")
    assert read_model_position("wide.tif", 5 + 3, 7 + 8) == expected
    iz.inpaint("map.tif", mask, "pyramid", out="shared.tif", strip_metadata=True)
    with tifffile.TiffFile("shared.tif") as tiff:
        assert not tiff.is_geotiff
