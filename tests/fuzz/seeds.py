"""Writes small files of each kind for the fuzzer to start from, in a folder for each ending."""

from pathlib import Path

import nibabel
import nrrd
import numpy as np
import tifffile
from PIL import Image

values = np.arange(2 * 2 * 3 * 4 * 5, dtype=np.uint8).reshape(2, 2, 3, 4, 5)
colour = values.reshape(8, 10, 3)
for ending in ("tif", "nii", "nrrd", "npy", "png", "jpg", "pgm", "toml", "csv", "flp"):
    Path(ending).mkdir(exist_ok=True)

calibration = {"axes": "TZCYX", "spacing": 2, "unit": "um", "Info": "text", "cf": 0, "c0": 1, "c1": 2}
tifffile.imwrite("tif/imagej", values, imagej=True, resolution=(2, 2), metadata=calibration, truncate=True)
tifffile.imwrite("tif/ome", values[0, :, :1], ome=True, metadata={"axes": "ZCYX", "PhysicalSizeX": 2})
tifffile.imwrite("tif/shaped", values[0, :, :2], compression="lzw", predictor=True, metadata={"axes": "ZCYX"})
tifffile.imwrite(
    "tif/tiled", values[0, 0], photometric="rgb", planarconfig="separate", tile=(16, 16), compression="deflate"
)
tifffile.imwrite(
    "tif/packed", values[0, 0, 0].astype("u2"), bitspersample=12, byteorder=">", extratags=[(34682, "s", 0, "a")]
)
for mode in ("P", "YCbCr", "1"):
    Image.fromarray(colour).convert(mode).save(f"tif/{mode}", "tiff", icc_profile=b"profile")
nibabel.Nifti1Image(values, np.eye(4)).to_filename("nii/first.nii")
nibabel.Nifti2Image(values[0], np.eye(4)).to_filename("nii/second.nii.gz")
for encoding in ("raw", "gzip", "bzip2", "ascii"):
    space = {"space": "LPS", "space directions": np.eye(3), "space origin": [1, 2, 3], "key": "value"}
    header = (
        space
        if encoding == "raw"
        else {
            "spacings": [1, 2, 3],
            "kinds": ["list", "domain", "time"],
            "units": ["a", "mm", "s"],
            "labels": ["a", "b", "c"],
        }
    )
    nrrd.write(f"nrrd/{encoding}.nrrd", values[0, 0], header | {"encoding": encoding})
np.save("npy/c", colour)
np.save("npy/fortran", values[0, 0].astype(">f4").T)
exif = Image.Exif()
exif[274] = 6
for name in ("png/a.png", "jpg/a.jpg", "pgm/a.pgm"):
    Image.fromarray(colour[..., 0]).save(name, icc_profile=b"profile", exif=exif, dpi=(72, 72), comment="text")
for example in (Path(__file__).parents[2] / "examples/heat").iterdir():
    Path(example.suffix[1:].replace("ptrace", "csv"), example.name).write_bytes(example.read_bytes())
Path("csv/sheet").write_text('Title;\r\n"t";P\r\n0;1,5\r\n2;1E+03\r\n')
