"""What programs that know nothing of Inspan see in a file: its pixels and its calibration."""

from pathlib import Path

import nibabel
import nrrd
import numpy as np
import tifffile
from PIL import Image

OME_KEYS = ("PhysicalSize", "TimeIncrement", "Size", "Type")
NRRD_STORAGE = ("encoding", "endian", "data file", "byte skip", "line skip")


def resolution_of(page):
    tags = page.tags
    if "XResolution" not in tags or 0 in tags["XResolution"].value:
        return None
    lengths = [np.divide(*tags[name].value) for name in ("YResolution", "XResolution")]
    return [float(f"{length:.6g}") for length in lengths], int(page.resolutionunit)


def plain(value):
    return np.asarray(value).tolist() if isinstance(value, np.ndarray | list | tuple) else value


def seen_in_tiff(path):
    with tifffile.TiffFile(path) as file:
        first = file.pages[0]
        facts = {"resolution": resolution_of(first), "profile": first.iccprofile}
        if file.is_ome:
            pixels = tifffile.xml2dict(first.description)["OME"].get("Image", {}).get("Pixels", {})
            facts |= {key: value for key, value in pixels.items() if key.startswith(OME_KEYS)}
        else:
            facts["description"] = first.description
        if file.is_imagej:
            facts |= {key: plain(value) for key, value in file.imagej_metadata.items()}
        if file.is_ome or file.is_imagej or file.is_shaped:
            return file.asarray(), facts | {"axes": file.series[0].axes}
        pages = []
        for page in file.pages:
            values = page.asarray()
            if page.photometric == tifffile.PHOTOMETRIC.PALETTE:
                values = (page.colormap.T >> 8).astype(np.uint8)[values]
            pages.append(np.moveaxis(values, 0, -1) if page.axes == "SYX" else values)
        return (pages[0] if len(pages) == 1 else np.stack(pages)), facts


def seen_by_pillow(path):
    with Image.open(path) as image:
        image.load()
        facts = {key: value for key, value in image.info.items() if key not in ("transparency", "interlace")}
        if image.mode in ("1", "P") or ("transparency" in image.info and image.mode != "I;16"):
            colour = "L" if image.mode in ("1", "L") else "RGB"
            image = image.convert(colour + "A" * ("transparency" in image.info))
        return np.asarray(image), facts


def seen(path):
    name = Path(path).name.lower()
    if name.endswith((".tif", ".tiff")):
        return seen_in_tiff(path)
    if name.endswith((".nii", ".nii.gz", ".hdr")):
        image = nibabel.load(path, mmap=False)
        extensions = [(extension.get_code(), extension.content) for extension in image.header.extensions]
        facts = {"header": image.header.binaryblock, "extensions": extensions}
        return image.dataobj.get_unscaled().T, facts | {"scaling": (image.dataobj.slope, image.dataobj.inter)}
    if name.endswith((".nrrd", ".nhdr")):
        values, header = nrrd.read(str(path), index_order="C")
        return values, {key: str(plain(value)) for key, value in header.items() if key not in NRRD_STORAGE}
    return seen_by_pillow(path)
