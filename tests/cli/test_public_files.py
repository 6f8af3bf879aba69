"""Files from other programs go through unchanged, in the eyes of independent readers."""

import imagecodecs
import numpy as np
import pytest
from command import DATA, refusal, run
from numpy.testing import assert_array_equal
from readers import seen

ENDINGS = (".png", ".tif", ".tiff", ".pgm", ".ppm", ".nii", ".nii.gz", ".nrrd", ".nhdr")
FILES = sorted(str(path.relative_to(DATA)) for path in DATA.rglob("*") if path.name.endswith(ENDINGS))
pytestmark = pytest.mark.skipif(not FILES, reason="no test data; set INSPAN_TEST_DATA")


@pytest.mark.parametrize("name", FILES)
def test_no_steps_keep_the_pixels_and_the_calibration(name):
    source = DATA / name
    command = f"denoise {source} -o out/ --steps 0"
    if name.endswith("shapes_multi_size.tif"):
        assert "pages differ in size" in refusal(command)
        return
    run(command)
    (before, facts), (after, facts_after) = seen(source), seen(f"out/{source.name}")
    # A later part of an OME set states no sizes of its own.
    assert facts_after.items() >= facts.items() if "multifile" in name else facts_after == facts
    if name.startswith("pngsuite/t"):
        # Pillow misses a transparent colour unless the samples have 8 bits.
        before, after = (imagecodecs.imread(path) for path in (source, f"out/{source.name}"))
    assert_array_equal(after, before)
    assert after.dtype.name == before.dtype.name


def test_bare_samples_are_those_that_their_header_describes():
    run(f"denoise {DATA}/nrrd/BallBinary30x30x30.raw --shape 30x30x30 --dtype int16 --steps 0 -o out.npy")
    assert_array_equal(np.load("out.npy"), seen(DATA / "nrrd/BallBinary30x30x30.nrrd")[0], strict=True)


@pytest.mark.parametrize(
    ("name", "reading"),
    [
        ("microscopy/mini-t1-head.tif", "32x32x32 uint16 (axes zyx)\ncalibration 1.5 x 1.5 x 1.5 mm"),
        ("microscopy/time-series.ome.tif", "167x439 int8, 7 frames (axes tyx)"),
        ("microscopy/multifile/multifile-Z1.ome.tiff", "5x24x18 uint8 (axes zyx)\n            a set of 5 files"),
        ("microscopy/multifile/multifile-Z2.ome.tiff", "which multifile-Z1.ome.tiff describes"),
        ("microscopy/sequence", "256x256 uint16, 4 pages (axes tyx)"),
        ("nifti/example4d.nii.gz", "24x96x128 int16, 2 frames (axes tzyx)\ncalibration 2.2 x 2 x 2 mm"),
        ("nrrd/brain1_image.nrrd", "25x256x256 int16 (axes zyx)\ncalibration 6.5 x 0.78125 x 0.78125 mm"),
    ],
)
def test_the_summary_says_how_it_was_read(name, reading):
    assert reading in run(f"denoise {DATA / name} -o out.nrrd")
