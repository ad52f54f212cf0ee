"""Remove an object from one sample photo and outpaint another, with no download.

The rocket is by SpaceX, in the public domain. The Summer Palace is by danielbuechele on Flickr,
under CC BY 2.0.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from skimage.data import rocket
from sklearn.datasets import load_sample_image

import inpaint_zoo as iz

# (x, y) vertices around the rocket and its launch mount.
ROCKET_OUTLINE = [(306, 122), (338, 122), (340, 345), (388, 372), (388, 426), (260, 426)]
ROCKET_OUTLINE += [(260, 400), (284, 358), (302, 340)]
BORDER_WIDTH = 56

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", default="lite.coco", metavar="WEIGHTS")
parser.add_argument("--out", type=Path, default=Path("runs/edits"), metavar="DIRECTORY")
options = parser.parse_args()
options.out.mkdir(parents=True, exist_ok=True)
model = iz.load(options.model)

launch_pad = rocket()[:, 110:537]
mask = Image.new("1", launch_pad.shape[1::-1])
ImageDraw.Draw(mask).polygon([(x - 110, y) for x, y in ROCKET_OUTLINE], fill=1)
removal = iz.inpaint(launch_pad, mask, model)

palace = load_sample_image("china.jpg")[10:350, 40:380]
outpainting = iz.outpaint(palace, BORDER_WIDTH, model)
margins = [(BORDER_WIDTH, BORDER_WIDTH)] * 2 + [(0, 0)]

Image.fromarray(removal).save(options.out / "removal.png")
Image.fromarray(outpainting).save(options.out / "outpainting.png")
columns = {
    "input": launch_pad,
    "object removed": removal,
    "input and border": np.pad(palace, margins, constant_values=128),
    "outpainted": outpainting,
}
iz.sheet(columns, height=280).to_image().convert("RGB").save(options.out / "edits.jpg", quality=90)
print(f"Wrote removal.png, outpainting.png and edits.jpg to {options.out}.")
