"""Metadata that refers to pixel positions, and is stale once the frame changes."""

import re
from typing import Any
from xml.dom import minidom
from xml.parsers.expat import ExpatError

from PIL.ExifTags import IFD, Base

Shape = tuple[int, int]

_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_PANORAMA = "http://ns.google.com/photos/1.0/panorama/"
# Depth maps, lens models, and a raw converter's crop and local corrections.
_GEOMETRY_NAMESPACE = re.compile(r"ns\.google\.com/photos/|camera-raw-|darktable")
_GEOMETRY_NAME = re.compile(
    r"Width|Height|ImageLength|Dimension|PageSize|Region|Crop|Face|Subject(Area|Location)"
    r"|(Optical|Image)Cent|PrincipalPoint|FieldOfView|FOV|35mm"
)
# Descriptions in which tifffile, ImageJ, OME and slide scanners store the image's shape.
_LAYOUT_DESCRIPTION = re.compile(r'"shape" *:|^shape=|^ImageJ=|SizeX=|^Aperio')
_GEOMETRY_TAGS = (Base.SubjectLocation, 0x9214, Base.FocalLengthIn35mmFilm)  # 0x9214: SubjectArea


def is_geometry_name(name: str) -> bool:
    return bool(_GEOMETRY_NAME.search(name))


def remove_geometry_tags(tags: dict[int, Any]) -> dict[int, Any]:
    """The tags for the image's size stay, because the writer updates them."""
    return {
        tag: remove_geometry_tags(value) if tag == IFD.Exif else value
        for tag, value in tags.items()
        if tag not in _GEOMETRY_TAGS
        and not (tag == Base.ImageDescription and _LAYOUT_DESCRIPTION.search(str(value)))
    }


def update_xmp_geometry(
    xmp: bytes | None, extension: tuple[Shape, Shape, Shape] | None = None
) -> bytes | None:
    """Remove the properties that describe geometry. A packet that cannot be parsed is dropped.

    Args:
        extension: the old shape, the new shape and the `(top, left)` of the old frame in the new.
            With it, a panorama's cropped area is updated if it still fits its sphere.
    """
    if not xmp or b"<!DOCTYPE" in xmp:
        return None
    try:
        document = minidom.parseString(xmp.strip(b"\0 \t\r\n"))
        properties = [
            (description, node)
            for root in document.getElementsByTagNameNS(_RDF, "RDF")
            for description in root.childNodes
            if isinstance(description, minidom.Element)
            for node in (*description.attributes.values(), *description.childNodes)
            if isinstance(node, minidom.Attr | minidom.Element)
            and node.namespaceURI not in (None, _RDF, "http://www.w3.org/2000/xmlns/")
        ]
        panorama = {n.localName: n for _, n in properties if n.namespaceURI == _PANORAMA}
        keeps_panorama = extension is not None and _update_panorama(panorama, *extension)
        for description, node in properties:
            namespace, name = node.namespaceURI or "", node.localName or ""
            if namespace == _PANORAMA and keeps_panorama and "InteriorRect" not in name:
                continue
            if _GEOMETRY_NAMESPACE.search(namespace) or is_geometry_name(name):
                if isinstance(node, minidom.Attr):
                    description.removeAttribute(node.name)
                else:
                    description.removeChild(node)
        return "".join(node.toxml() for node in document.childNodes).encode()
    except (ExpatError, RecursionError):
        return None


def _update_panorama(
    nodes: dict[Any, Any], old_shape: Shape, new_shape: Shape, corner: Shape
) -> bool:
    """Move the cropped area in the full panorama. Return False if it cannot be described."""
    updates: dict[Any, int] = {}
    try:
        for axis, (side, edge) in enumerate((("Height", "Top"), ("Width", "Left"))):
            names = (f"CroppedAreaImage{side}", f"CroppedArea{edge}", f"FullPano{side}")
            size_node, start_node, full_node = (nodes[f"{name}Pixels"] for name in names)
            size, start, full = (int(n.firstChild.data) for n in (size_node, start_node, full_node))
            start -= corner[axis]
            if size != old_shape[axis] or start < 0 or start + new_shape[axis] > full:
                return False
            updates |= {size_node: new_shape[axis], start_node: start}
    except (KeyError, ValueError, AttributeError):
        return False
    for node, value in updates.items():
        if isinstance(node, minidom.Attr):
            node.value = str(value)
        else:
            node.firstChild.data = str(value)
    return True
