"""Choosing the metadata that is safe to copy into a redacted image.

Nothing is copied as a block, since EXIF, XMP, maker notes and even colour profiles can hold a
picture. Each is rebuilt from short values of known kinds.
"""

from __future__ import annotations

import struct
import xml.etree.ElementTree as ET
from contextlib import suppress
from typing import Any

from PIL import ExifTags, Image, TiffImagePlugin
from PIL.ExifTags import IFD, Base

MAX_VALUE_LENGTH = 256
"""The longest value that is kept, in characters or bytes. No picture fits in so few."""

_MAIN_TAGS = (
    Base.Artist,
    Base.Copyright,
    Base.DateTime,
    Base.ImageDescription,
    Base.Make,
    Base.Model,
    Base.Software,
)
_CAMERA_TAGS = {tag for tag in Base if tag >= Base.ExposureTime} - {
    Base.MakerNote,
    Base.ExifInteroperabilityOffset,
    Base.ExifImageWidth,
    Base.ExifImageHeight,
}
_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_NAMESPACES = {
    "http://ns.google.com/photos/1.0/panorama/": "GPano",
    "http://ns.adobe.com/exif/1.0/": "exif",
    "http://www.dji.com/drone-dji/1.0/": "drone-dji",
}
_COLOUR_TAGS = {
    *(colour + kind for colour in (b"r", b"g", b"b") for kind in (b"XYZ", b"TRC")),
    *(b"A2B0", b"A2B1", b"A2B2", b"B2A0", b"B2A1", b"B2A2"),
    *(b"bkpt", b"chad", b"chrm", b"cicp", b"kTRC", b"lumi", b"wtpt"),
}
_PROFILE_HEADER = 128


def read_dpi(image: Image.Image) -> Any:
    """Return the horizontal and vertical dots per inch, or ``()`` if they are missing or absurd."""
    dpi = tuple(map(float, image.info.get("dpi", ())))
    return dpi if all(1 < dots < 2**16 for dots in dpi) else ()


def safe_exif(image: Image.Image) -> Image.Exif:
    """Return the camera, date, credit and GPS tags. Of damaged EXIF, those before the damage."""
    kept = Image.Exif()
    with suppress(SyntaxError, TypeError, ValueError, struct.error):
        exif = image.getexif()
        kept.update(_short_values(exif, _MAIN_TAGS))
        for ifd, tags in (IFD.GPSInfo, ExifTags.GPSTAGS), (IFD.Exif, _CAMERA_TAGS):
            if values := _short_values(exif.get_ifd(ifd), tags, ifd):
                kept[ifd] = values
    return kept


def _short_values(values: Any, tags: Any, ifd: int | None = None) -> dict[int, Any]:
    """Return the values of these tags that are short and of the type that the standard gives."""
    kept = {}
    for tag in filter(tags.__contains__, values):
        with suppress(ArithmeticError, AttributeError, TypeError, ValueError, struct.error):
            alone = TiffImagePlugin.ImageFileDirectory_v2(group=ifd)
            alone[tag] = values[tag]
            if len(alone.tobytes()) <= MAX_VALUE_LENGTH:
                kept[tag] = values[tag]
    return kept


def safe_xmp(image: Image.Image) -> bytes:
    """Return an XMP packet of only the panorama and position properties, or empty bytes."""
    packet = image.info.get("xmp") or b""
    try:
        root = ET.fromstring(
            (packet.encode() if isinstance(packet, str) else packet).strip(b"\0 \n")
        )
    except ET.ParseError:
        return b""
    kept: dict[str, str] = {}
    for description in root.iterfind(f".//{{{_RDF}}}RDF/{{{_RDF}}}Description"):
        children = ((child.tag, child.text or "") for child in description if not len(child))
        for name, value in (*description.attrib.items(), *children):
            namespace, _, local = name[1:].partition("}")
            if (prefix := _NAMESPACES.get(namespace)) and len(value) <= MAX_VALUE_LENGTH:
                kept |= {f"xmlns:{prefix}": namespace, f"{prefix}:{local}": value}
    if not kept:
        return b""
    root = ET.Element("x:xmpmeta", {"xmlns:x": "adobe:ns:meta/"})
    rdf = ET.SubElement(root, "rdf:RDF", {"xmlns:rdf": _RDF})
    ET.SubElement(rdf, "rdf:Description", {"rdf:about": ""} | kept)
    return ET.tostring(root)


def safe_icc_profile(image: Image.Image, *, grey: bool) -> bytes:
    """Return the ICC profile with only what defines its colours, under a name of our own.

    Returns empty bytes if there is none, or if it is not for the output's mode, grey or RGB.
    """
    profile = image.info.get("icc_profile")
    if not isinstance(profile, bytes) or profile[16:20] != (b"GRAY" if grey else b"RGB "):
        return b""
    try:
        (count,) = struct.unpack_from(">I", profile, _PROFILE_HEADER)
        table = list(struct.iter_unpack(">4sII", profile[_PROFILE_HEADER + 4 :][: 12 * count]))
    except struct.error:
        return b""
    tags = {
        name: profile[start : start + size] for name, start, size in table if name in _COLOUR_TAGS
    }
    tags |= _neutral_names(version=profile[8])
    directory, body = struct.pack(">I", len(tags)), b""
    start = _PROFILE_HEADER + 4 + 12 * len(tags)
    for name, data in tags.items():
        directory += struct.pack(">4sII", name, start + len(body), len(data))
        body += data + bytes(-len(data) % 4)
    # Of the header, the version, class and spaces stay, and the intent and illuminant. The rest
    # has the makers, the device, the date, and a checksum that identifies the original.
    header = bytearray(_PROFILE_HEADER)
    header[:4] = struct.pack(">I", start + len(body))
    for field in slice(8, 24), slice(36, 40), slice(64, 80):
        header[field] = profile[field]
    return bytes(header) + directory + body


def _neutral_names(version: int) -> dict[bytes, bytes]:
    """The description and copyright tags that a profile must have, in its version's types."""
    text = "Embedded profile"
    if version >= 4:
        record = struct.pack(">II4sII", 1, 12, b"enUS", 2 * len(text), 28) + text.encode(
            "utf-16-be"
        )
        return dict.fromkeys((b"desc", b"cprt"), b"mluc" + bytes(4) + record)
    ascii_text = text.encode() + b"\0"
    # The zeros are an empty Unicode description and an empty Macintosh one.
    description = struct.pack(">I", len(ascii_text)) + ascii_text + bytes(78)
    return {b"desc": b"desc" + bytes(4) + description, b"cprt": b"text" + bytes(4) + ascii_text}
