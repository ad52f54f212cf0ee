"""The names by which discovery recognises files that are not data."""

import re
from enum import Enum


class SkipReason(Enum):
    SYSTEM = "hidden, or in a recycle bin, snapshot or thumbnail cache"
    ANNOTATION = "annotations or masks"
    DERIVED = "thumbnails or overlays of other images"
    OUTPUT = "written by inpaint-zoo"
    FORMAT = "unsupported format or extension"


def _compile_alternatives(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE | re.DOTALL)


SYSTEM_NAME = _compile_alternatives(
    r"\..*",
    # macOS and AFP servers
    r"__MACOSX.*|Network Trash Folder|Temporary Items|TheVolumeSettingsFolder|.*\.photoslibrary",
    # Windows and Linux
    r"\$RECYCLE\.BIN|RECYCLER|System Volume Information|FOUND\.\d{3}|lost\+found",
    r"DfsrPrivate|_vti_cnf",
    # Synology, QNAP and NetApp
    r"@eaDir|@tmp|@sharebin|@__thumb|[#@]recycle|[#@~]snapshots?|@Recently-Snapshot",
    r"[#@]Syno\w+|@Transcode|Network Recycle Bin(?: \d+)?",
    # The recycle bins of Buffalo servers and of GoodSync
    r"trashbox|_gsdata_",
    # The preview caches of Lightroom, Capture One and Nextcloud
    r".*\.lrdata|CaptureOne|appdata_oc\w{10}|files_trashbin|files_versions",
)
ANNOTATION_DIRECTORY = _compile_alternatives(
    # COCO, and CM-GAN's release
    r"annotations|.*_panoptic|panoptic_(?:\w+_)?(?:train|val|test)\w*",
    # Pascal VOC, as labelme and CVAT export it
    r"Segmentation(?:Class|Object)\w*|AnnotationsVisuali[sz]ation",
    # Supervisely and Cityscapes
    r"masks_(?:human|machine|instances)|(?:human|machine|instance)_masks|gtFine|gtCoarse",
)
# These two could also name a class of images, so discovery checks what lies beside them.
LABEL_DIRECTORY = _compile_alternatives(r"masks?|labels?|segmentations?|trimaps?")
_DERIVED_WORD = (
    r"(?:thumb(?:nail)?s?|previews?|overla(?:ys?|yed|id)|visuali[sz](?:ations?|ed)|vi[sz]"
    r"|annotat(?:ed|ion))"
)
_SIZE = r"(?:\d{2,4}(?:x\d{2,4}|px)?|small|medium|large)"
DERIVED_DIRECTORY = _compile_alternatives(
    rf"(?:.*[_ -])?{_DERIVED_WORD}(?:[_ -]?(?:{_SIZE}|images?|imgs?|results?|outputs?))?_*"
)
# Other names of label directories. Class names match too, so discovery checks the pixels.
LABEL_NAME = _compile_alternatives(
    r".*(?:mask|label|annot|segm|trimap|ground.?truth).*|(?:.*[_ -])?(?:gt|anns?|segs?)(?:[_ -].*)?"
)
IMAGE_DIRECTORY = _compile_alternatives(r"images?|imgs?|photos?|(?:JPEG|PNG)Images")

# Group 1 is the stem or the name of the source image, which must be in the same directory.
DERIVED_STEM = re.compile(
    r"(.+?)(?:"
    rf"[_.-](?:{_DERIVED_WORD}|tn)(?:[_.-]?{_SIZE}|@\dx)?"
    r"|___(?:fuse|save)"  # SuperAnnotate
    r"|_(?:color|watershed)_mask"  # PixelAnnotationTool
    r"|_seg|_parts_\d+"  # ADE20K
    r"|-\d{2,4}x\d{2,4}"  # WordPress
    r")",
    re.IGNORECASE,
)
DERIVED_PREFIX = re.compile(rf"(?:{_DERIVED_WORD}|tn)[_-](.+)", re.IGNORECASE)
# Group 2 is the suffix. `_mask` is absent, because it marks the hole of the image beside it.
LABEL_STEM = re.compile(
    r"(.+?)[_.-](labels?|label_?ids|annotations?|segmentation|trimap|gt)", re.IGNORECASE
)
# labelme writes these beside each `img.png`.
LABELME_FILES = frozenset({"label.png", "label_viz.png"})

UNSUPPORTED_EXTENSION = _compile_alternatives(
    r"gif|apng|jpe|jif|jxl|jp2|j2k|jpx|mpo|hif|p[bgpnf]m|tga|pcx|dds|qoi|ico|psd|xcf|exr|hdr|dcm",
    r"dng|cr[23w]|nef|nrw|arw|orf|raf|rw2|pef|srw",
)
# Files with these extensions are common beside images, so their headers are not read.
SIDECAR_EXTENSION = _compile_alternatives(
    r"json|txt|xml|xmp|csv|ya?ml|md|html?|cls|caption|np[yz]|mat|pth?|pkl|aae"
)
IMAGE_HEADER = re.compile(
    rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|II\*\0|MM\0\*|BM....\0{4}|RIFF....WEBP"
    rb"|....ftyp(?:avif|hei[cx]|mif1)",
    re.DOTALL,
)


def is_system_path(path: str) -> bool:
    """Tell whether any component of the relative POSIX `path` is hidden or belongs to a system."""
    return any(SYSTEM_NAME.fullmatch(part) for part in path.split("/") if part not in (".", ".."))
