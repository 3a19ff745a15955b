"""PDFs as people have them, built with pikepdf, which shares no code with PDFium."""

import io
import zlib

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

pytest.importorskip("pypdfium2")
pikepdf = pytest.importorskip("pikepdf")
Dictionary, Name = pikepdf.Dictionary, pikepdf.Name


def resources(**objects):
    font = Dictionary(Type=Name.Font, Subtype=Name.Type1, BaseFont=Name.Helvetica)
    return Dictionary(Font=Dictionary(Helv=font), XObject=Dictionary(**objects))


def lettered(text, size=(360, 120)):
    """A grey scan of one line of text."""
    page = Image.new("L", size, 255)
    ImageDraw.Draw(page).text((30, 40), text, 0, ImageFont.load_default(28))
    return np.asarray(page)


def image(pdf, pixels, form=None):
    """An image object, stored without loss or in Pillow's format ``form``."""
    data = zlib.compress(pixels.tobytes())
    if form:
        Image.fromarray(pixels).save(file := io.BytesIO(), form)
        data = file.getvalue()
    return pdf.make_stream(
        data,
        Subtype=Name.Image,
        Width=pixels.shape[1],
        Height=pixels.shape[0],
        BitsPerComponent=8,
        ColorSpace=Name.DeviceGray if pixels.ndim == 2 else Name.DeviceRGB,
        Filter={None: Name.FlateDecode, "JPEG": Name.DCTDecode, "JPEG2000": Name.JPXDecode}[form],
    )


def drawing(pdf, size, content, **objects):
    """A form object, such as an annotation's appearance."""
    return pdf.make_stream(
        content.encode(), Subtype=Name.Form, BBox=[0, 0, *size], Resources=resources(**objects)
    )


def text(words, x=20, y=20, size=14, mode=0):
    return f"BT /Helv {size} Tf {mode} Tr {x} {y} Td ({words}) Tj ET "


def add_page(pdf, size, content, **objects):
    page = pdf.add_blank_page()
    page.MediaBox = [0, 0, *size]
    page.Contents = pdf.make_stream(content.encode())
    page.Resources = resources(**objects)
    return page


def add_scan(pdf, pixels, dpi=100, over="", form=None):
    """Add a page that the picture fills. Its size is rounded, as scanners round it."""
    width, height = (round(side * 72 / dpi, 2) for side in pixels.shape[1::-1])
    content = f"q {width} 0 0 {height} 0 0 cm /Scan Do Q {over}"
    return add_page(pdf, (width, height), content, Scan=image(pdf, pixels, form))


def add_stamp(pdf, page, words):
    """Put a stamp annotation in the lower left 150 by 30 points."""
    look = Dictionary(N=drawing(pdf, (150, 30), text(words, 10, 10)))
    page.Annots = [Dictionary(Subtype=Name.Stamp, Rect=[0, 0, 150, 30], AP=look)]


def add_field(pdf, page, value):
    """Put a filled-in field there, without an appearance, as form-filling libraries leave it."""
    look = "/Helv 14 Tf 0 g"
    field = Dictionary(Subtype=Name.Widget, FT=Name.Tx, T="name", V=value, DA=look, F=4)
    field.Rect = [10, 0, 150, 30]
    page.Annots = [field := pdf.make_indirect(field)]
    pdf.Root.AcroForm = Dictionary(Fields=[field], DR=resources(), DA=look)


def saved(pdf, **options):
    pdf.save(file := io.BytesIO(), **options)
    return file.getvalue()


def scanned(pictures, dpi=100, form=None, **options):
    pdf = pikepdf.new()
    for pixels in pictures:
        add_scan(pdf, pixels, dpi, form=form)
    return saved(pdf, **options)
