"""The commands' options. One that is left out takes the library's default."""

import argparse
import re
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from inpaint_zoo import __version__
from inpaint_zoo.errors import UserError, suggestion
from inpaint_zoo.weights.catalogue import DEFAULT_WEIGHTS

KINDS = (
    "object-aware, free-form, wide, medium, thin, wide-256, medium-256, thin-256, rectangles, "
    "border, random-border, or a directory of mask files (black:DIR if their holes are black)"
)
METRICS = (
    "psnr, ssim, mse, lpips-vgg, lpips-alex, fid, kid, u-ids, p-ids, fd-dinov2, kd-dinov2, "
    "u-ids-cv, p-ids-cv, new-objects"
)
WEIGHTS = "a run folder, a released file, or a name that `list` shows, such as lite.coco"
CLASSES = "a recipe whose classes the weights need"
ANNOTATIONS = "a COCO file (default: any beside the photos)"
HARMONIZERS = ("patches", "singan", "singan-published")


class Parser(argparse.ArgumentParser):
    """Reports a mistake in one message, and guesses at a misspelt option."""

    def __init__(self, has_commands: bool = False, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, argument_default=argparse.SUPPRESS, **settings)
        self.has_commands = has_commands

    def parse_known_args(self, args: Sequence[str] | None = None, namespace: Any = None) -> Any:  # type: ignore[override]
        # argparse would complain first that a required option is missing, not that it is misspelt.
        known = self._option_string_actions
        for word in () if self.has_commands else args or ():
            option = word.partition("=")[0]
            if re.fullmatch(r"--[\w-]+", option) and option not in known:
                self.error(f"Unknown option {option}.{suggestion(option, known)}")
        return super().parse_known_args(args, namespace)

    def error(self, message: str) -> NoReturn:
        end = "" if message.endswith((".", "?")) else "."
        raise UserError(f"{message[0].upper()}{message[1:]}{end} See `{self.prog} --help`.")


def create_parser() -> Parser:
    parser = Parser(
        has_commands=True,
        prog="inpaint-zoo",
        description="Train and compare image inpainting models.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str) -> Parser:
        return commands.add_parser(name, help=purpose, description=purpose)

    command("list", "Show the shipped recipes and the released weights.")
    _add_editing_commands(command)
    _add_training_commands(command)
    _add_data_commands(command)
    return parser


def _add_editing_commands(command: Callable[[str, str], Parser]) -> None:
    inpaint = command("inpaint", "Fill the holes of a photo, or of a folder of photos.")
    add = inpaint.add_argument
    add("--mask", metavar="FILE_OR_FOLDER", required=True, help="white is the hole")
    add("--invert-mask", action="store_true", help="black is the hole")
    add("--dilate", type=int, metavar="PX", help="grow the hole (default: 0.4%% of the photo)")
    add("--alternatives", type=int, metavar="N", help="write N fills, as NAME-1, NAME-2, ...")
    _add_editing_options(inpaint)

    outpaint = command("outpaint", "Extend a photo, or a folder of photos.")
    add = outpaint.add_argument
    add("--border", type=int, metavar="PX", help="(default: a quarter of the short side)")
    for side in ("left", "right", "top", "bottom"):
        add(f"--{side}", type=int, metavar="PX", help="in place of --border")
    add("--aspect", metavar="W:H", help="in place of --border, as in 16:9")
    add("--times", type=int, metavar="N", help="extend the result again, N times in all")
    add("--zoom-out", action="store_true", help="write the rounds as a .gif or .webp animation")
    add("--blend", choices=["exact", "paper"], help="paper fades over 16 px of the original")
    add("--harmonize", choices=HARMONIZERS, help="give the new part the photo's own texture")
    add("--pyramid", metavar="FILE", help="read SinGAN from this file, or save it there")
    _add_editing_options(outpaint)

    studio = command("studio", "Brush holes and compare models, on a page in your browser.")
    _add_list(studio, "--models", "WEIGHTS", f"{WEIGHTS} (default: {DEFAULT_WEIGHTS})")
    studio.add_argument("--port", type=int, help="(default: the first free one from 7860)")
    studio.add_argument("--config", metavar="FILE", help=CLASSES)
    _add_hardware_options(studio)

    export = command("export", "Write weights as one ONNX file that returns the composite.")
    add = export.add_argument
    add("weights", metavar="WEIGHTS", help=WEIGHTS)
    add("--out", metavar="FILE.onnx", required=True)
    add(
        "--size",
        type=int,
        metavar="PX",
        help="fix the height and width (default: free if they can be)",
    )
    add(
        "--seed", type=int, metavar="N", help="of the noise that is stored in the file (default: 0)"
    )
    add("--config", metavar="FILE", help=CLASSES)
    add("--overwrite", action="store_true", help="replace the file")


def _add_training_commands(command: Callable[[str, str], Parser]) -> None:
    train = command("train", "Train one recipe into a run folder.")
    train.add_argument("--model", metavar="RECIPE", help="a shipped name or a YAML file")
    train.add_argument("--out", metavar="RUN", required=True, help="the folder to write")
    _add_list(train, "--masks", "KIND", f"mixed equally: {KINDS} (default: the recipe's)")
    train.add_argument(
        "--init-from", metavar="WEIGHTS", help="a run or released weights to fine-tune"
    )
    train.add_argument("--resume", action="store_true", help="go on from the checkpoint in --out")
    train.add_argument("--devices", type=int, metavar="N", help="processes that share each batch")
    _add_training_options(train)

    benchmark = command("benchmark", "Train recipes on equal terms, score them and write a report.")
    _add_list(benchmark, "--models", "MODEL", "recipes, groups such as table2-small, or weights")
    benchmark.add_argument("--out", metavar="DIR", required=True, help="the folder to write")
    benchmark.add_argument(
        "--test", metavar="DATA", help="photos or a frozen set (default: those of --data)"
    )
    _add_list(benchmark, "--results", "NAME=FOLDER", "other tools' outputs on a frozen set")
    _add_list(benchmark, "--masks", "KIND", f"to test on: {KINDS} (default: wide border)")
    _add_list(benchmark, "--train-masks", "KIND", "to train on (default: --masks, mixed equally)")
    _add_list(
        benchmark,
        "--train-seeds",
        "N",
        "train each recipe once per seed, for the same test set (default: --seed)",
        type=int,
    )
    _add_list(
        benchmark,
        "--metrics",
        "NAME",
        f"{METRICS} (default: the first four, and FID to P-IDS on large sets)",
    )
    _add_training_options(benchmark)

    report = command(
        "outpainting-report", "The outpainting paper's Table 3 and Figures 7, 9 and 11."
    )
    _add_list(report, "--models", "MODEL", "recipes or run folders (default: table3-small)")
    report.add_argument("--out", metavar="DIR", required=True, help="the folder to write")
    report.add_argument("--test", metavar="DATA", help="(default: the test photos of --data)")
    report.add_argument("--harmonize", choices=HARMONIZERS, help="for Figure 11 (default: singan)")
    report.add_argument("--harmonized", type=int, metavar="N", help="photos in it (default: 2)")
    _add_training_options(report)


def _add_data_commands(command: Callable[[str, str], Parser]) -> None:
    pack = command("pack", "Write a folder and its annotations as WebDataset shards.")
    pack.add_argument("data", metavar="DATA")
    pack.add_argument("--out", metavar="DIR", required=True, help="the folder to write")
    pack.add_argument("--annotations", metavar="FILE", help=ANNOTATIONS)
    pack.add_argument("--megabytes", type=float, metavar="M", help="per shard (default: 100)")
    pack.add_argument("--overwrite", action="store_true", help="replace the shards in --out")

    freeze = command("freeze", "Write a test set that anyone can verify and any tool can fill.")
    freeze.add_argument("data", metavar="DATA", help="its test split, or all of an unsplit folder")
    freeze.add_argument("--out", metavar="SET", required=True, help="the folder to write")
    _add_test_set_options(freeze)
    _add_source_options(freeze)
    freeze.add_argument("--overwrite", action="store_true", help="replace the set in --out")

    study = command("study", "Write a page on which people vote blindly for the best fill.")
    _add_list(study, "--models", "WEIGHTS", WEIGHTS)
    _add_list(study, "--results", "NAME=FOLDER", "other tools' outputs on a frozen set")
    study.add_argument("--test", metavar="DATA", required=True, help="photos or a frozen set")
    study.add_argument("--out", metavar="DIR", required=True, help="the folder to write")
    study.add_argument(
        "--photos", type=int, metavar="N", help="how many to ask about (default: 30)"
    )
    study.add_argument("--config", metavar="FILE", help=CLASSES)
    _add_test_set_options(study)
    _add_common_options(study, overwrite="replace the page in --out")

    tally = command("tally", "Count the votes of a study.")
    tally.add_argument("study", metavar="DIR", help="the folder that `study` wrote")
    tally.add_argument("votes", metavar="VOTES", nargs="+", help="vote files, or folders of them")

    annotate = command("annotate", "Label the objects in a folder, for object-aware masks.")
    annotate.add_argument("folder", metavar="FOLDER")
    annotate.add_argument(
        "--method", help="panoptic (Mask2Former; default) or boxes (DETR, GrabCut)"
    )
    annotate.add_argument("--model", help="a Hugging Face name or a folder, for that method")
    _add_common_options(annotate, overwrite="label every photo again")

    download = command("download", "Fetch a data set, after saying how large it is.")
    download.add_argument("name", choices=["places365", "places365-challenge"])
    download.add_argument("--small", action="store_true", help="the 256 px photos")
    download.add_argument("--yes", action="store_true", help="do not ask")


def _add_list(parser: Parser, option: str, metavar: str, purpose: str, **more: Any) -> None:
    parser.add_argument(option, nargs="+", action="extend", metavar=metavar, help=purpose, **more)


def _add_editing_options(parser: Parser) -> None:
    add = parser.add_argument
    add("photo", metavar="PHOTO_OR_FOLDER")
    add("--out", metavar="PATH", required=True, help="the file or the folder to write")
    add("--model", metavar="WEIGHTS", help=f"{WEIGHTS} (default: {DEFAULT_WEIGHTS})")
    add("--strip-metadata", action="store_true", help="leave out EXIF, GPS, XMP and comments")
    add("--format", metavar="EXT", help="such as png (default: each photo's own)")
    add(
        "--working-size", type=int, metavar="PX", help="thicker holes are filled at a smaller scale"
    )
    add("--seed", type=int, metavar="N", help="(default: 0)")
    add("--config", metavar="FILE", help=CLASSES)
    _add_common_options(parser, overwrite="replace files that exist")


def _add_training_options(parser: Parser) -> None:
    add = parser.add_argument
    add(
        "--data",
        help="a directory of images or shards, places365[-challenge] or samples (default)",
    )
    budget = parser.add_mutually_exclusive_group()
    budget.add_argument("--steps", type=int, metavar="N", help="generator updates for each run")
    budget.add_argument("--minutes", type=float, metavar="M", help="training time for each run")
    add("--size", type=int, metavar="PX", help="the side of the crops (default: the recipe's)")
    add("--batch-size", type=int, metavar="N", help="over all devices (default: the recipe's)")
    add("--accumulate", type=int, metavar="N", help="run each batch in N parts, to save memory")
    add("--checkpoint-activations", action="store_true", help="save memory by recomputing")
    add("--workers", type=int, metavar="N", help="loading processes (default: none on a CPU)")
    _add_source_options(parser)
    add("--seed", type=int, metavar="N", help="(default: 0)")
    add("--config", metavar="FILE", help="a recipe, or a YAML file of changes to one")
    _add_list(
        parser, "--set", "KEY=VALUE", "change a value, as in generator.width=32", dest="overrides"
    )
    _add_common_options(parser, overwrite="start again, and replace the results in --out")


def _add_test_set_options(parser: Parser) -> None:
    _add_list(parser, "--masks", "KIND", f"{KINDS} (default: wide border)")
    parser.add_argument("--size", type=int, metavar="PX", help="the side of the crops")
    parser.add_argument("--seed", type=int, metavar="N", help="(default: 0)")


def _add_source_options(parser: Parser) -> None:
    add = parser.add_argument
    add("--annotations", metavar="FILE", help=ANNOTATIONS)
    add("--silhouettes", metavar="FOLDER", help="object masks (default: the training instances)")


def _add_common_options(parser: Parser, overwrite: str) -> None:
    _add_hardware_options(parser)
    parser.add_argument("--overwrite", action="store_true", help=overwrite)


def _add_hardware_options(parser: Parser) -> None:
    parser.add_argument("--device", help="auto (default), cpu, cuda, cuda:N or mps")
    parser.add_argument("--precision", choices=["auto", "32", "bf16"], help="(default: auto)")
