"""An image as a model can read it. Only the program that `child.py` starts imports this.

It is written anew from its pixels alone, so that no metadata is left.
"""

import io
import math

from PIL import ExifTags, Image, ImageOps

from botworker.core.language import N_
from botworker.files.blocks import Document, Unreadable

MAX_PIXELS = 52_000_000
MAX_SIDE = 1024
# An image that is more than twice as long as it is wide is cut into tiles of this width. At this
# width a phone's screenshot takes two.
TILE_WIDTH = 900
# A line of writing that the end of one tile cuts through is whole in the next.
OVERLAP = 48
BAND_ROWS = 64

_PHOTOS = ("JPEG", "MPO", "HEIF", "AVIF")


def read_image(content: bytes, max_pictures: int) -> Document:
    Image.MAX_IMAGE_PIXELS = None  # Ours is lower, and is checked before anything is decoded.
    formats = ["PNG", "JPEG", "GIF", "WEBP", "AVIF"]
    if content[4:8] == b"ftyp":
        import pi_heif

        pi_heif.register_heif_opener(thumbnails=False, decode_threads=1)
        formats.append("HEIF")
    with Image.open(io.BytesIO(content), formats=formats) as opened:
        if opened.width * opened.height > MAX_PIXELS:
            raise Unreadable(
                N_("it has more than {most} million pixels").format(most=MAX_PIXELS // 10**6)
            )
        kind = "JPEG" if opened.format in _PHOTOS else "PNG"
        scale, is_cramped = _scale_for(opened.size, max_pictures)
        size = (max(1, round(opened.width * scale)), max(1, round(opened.height * scale)))
        opened.draft("RGB", size)
        orientation = opened.getexif().get(ExifTags.Base.Orientation, 1)
        image = _shrunk(opened, size)
    image.getexif()[ExifTags.Base.Orientation] = orientation
    flat = _flattened(ImageOps.exif_transpose(image))
    whole, tiles = _written(flat, kind), _tiles(flat)
    return Document(
        f"image/{kind.lower()}",
        pictures=[_written(tile, kind) for tile in tiles] if len(tiles) > 1 else [whole],
        whole_image=whole,
        left_out=[N_("it is so long that its small writing may be lost")] if is_cramped else [],
    )


def _scale_for(size: tuple[int, int], max_tiles: int) -> tuple[float, bool]:
    """Also whether the limit of tiles has made it much smaller than it should be."""
    short, long = sorted(size)
    if long <= 2 * short:
        return min(1, MAX_SIDE / long), False
    readable = min(1, TILE_WIDTH / short)
    fitting = (max(max_tiles, 1) * (MAX_SIDE - OVERLAP) + OVERLAP) / long
    return min(readable, fitting), fitting < 0.75 * readable


def _shrunk(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    """Band by band, since converting a whole image would hold it in memory three times."""
    factor = max(1, min(image.width // size[0], image.height // size[1]) // 2)
    reduced = Image.new("RGBA", (-(-image.width // factor), -(-image.height // factor)))
    for top in range(0, image.height, BAND_ROWS * factor):
        band = image.crop((0, top, image.width, min(top + BAND_ROWS * factor, image.height)))
        if band.mode.startswith("I"):  # Converting 16 bits of grey would clip most to white.
            band = band.point(lambda value: value / 256)
        reduced.paste(band.convert("RGBA").reduce(factor), (0, top // factor))
    image.close()
    return reduced.resize(size, Image.Resampling.LANCZOS)


def _flattened(image: Image.Image) -> Image.Image:
    """On a ground against which the drawing shows, be it dark, light or both."""
    shades = image.convert("L").histogram(mask=image.getchannel("A"))
    has_dark, has_light = (sum(part) > sum(shades) / 100 for part in (shades[:80], shades[176:]))
    ground = "white" if not has_light else "gray" if has_dark else "black"
    flat = Image.new("RGB", image.size, ground)
    flat.paste(image, mask=image)
    return flat


def _tiles(image: Image.Image) -> list[Image.Image]:
    long = max(image.size)
    count = max(1, math.ceil((long - OVERLAP) / (MAX_SIDE - OVERLAP)))
    length = math.ceil((long - OVERLAP) / count) + OVERLAP
    spans = [(at, min(at + length, long)) for at in (n * (length - OVERLAP) for n in range(count))]
    if image.height > image.width:
        return [image.crop((0, start, image.width, end)) for start, end in spans]
    return [image.crop((start, 0, end, image.height)) for start, end in spans]


def _written(image: Image.Image, kind: str) -> bytes:
    written = io.BytesIO()
    image.save(written, kind, quality=88)
    return written.getvalue()
