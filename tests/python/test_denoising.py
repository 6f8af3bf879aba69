"""Denoising files, and what passes between Python's values and the command's flags."""

import numpy as np
import pytest
import tifffile
from command import MODELS, denoised, drawing, noisy, pixels, run
from numpy.testing import assert_array_equal

import inspan

STACK = np.stack([noisy(drawing(), sigma) for sigma in (10, 12, 14, 16, 18)]).astype(np.uint16)


@pytest.mark.parametrize("model", MODELS)
def test_a_file_goes_to_a_file_as_the_command_takes_it(model):
    inspan.write_image("in.tif", STACK, spacing=(2, 0.5, 0.5), unit="um")
    np.save("mask.npy", drawing() > 70)
    run(f"denoise in.tif -o command.tif --model {model} --mask mask.npy")
    assert inspan.denoise("in.tif", model, mask=drawing() > 70, out="python.tif", memory="100M") == "python.tif"
    file = inspan.ImageFile("python.tif")
    assert (file.shape, file.dtype, file.axes, file.spacing, file.unit) == (
        STACK.shape,
        "u2",
        "zyx",
        (2, 0.5, 0.5),
        "µm",
    )
    assert_array_equal(file.read(), tifffile.imread("command.tif"))
    assert_array_equal(inspan.denoise("in.tif", model, mask="mask.npy"), file.read())
    assert_array_equal(inspan.denoise(STACK, model, mask="mask.npy", spacing=file.spacing), file.read())


@pytest.mark.parametrize("model", MODELS)
def test_a_reports_parameters_can_be_given_back(model):
    result, report = inspan.denoise(STACK, model, channel_axis=0, return_report=True)
    settings = {name: value for name, value in report.parameters.items() if name != "precision"}
    assert_array_equal(inspan.denoise(STACK, channel_axis=0, **settings), result)


def test_a_crop_is_given_as_slices():
    whole = denoised(STACK)
    assert_array_equal(inspan.denoise(STACK, crop=np.s_[2, 10:50, -30:], compare="look.png"), whole[2:3, 10:50, -30:])
    assert pixels("look.png").shape == (40, 3 * 30 + 16)
    assert_array_equal(inspan.denoise(STACK, crop={"y": slice(20)}, out=np.empty((5, 20, 128), "u2")), whole[:, :20])
    with pytest.raises(inspan.InputError, match="step"):
        inspan.denoise(STACK, crop=np.s_[::2, :, :])


def test_bare_samples_and_a_file_like_another():
    STACK.astype(">u2").tofile("in.raw")
    bare = inspan.ImageFile("in.raw", shape=STACK.shape, dtype=">u2", axes="tyx", spacing=3, unit="nm")
    inspan.write_image("out.nrrd", inspan.denoise(bare).astype(np.float32), like=bare)
    written = inspan.ImageFile("out.nrrd")
    assert (written.axes, written.spacing, written.unit, written.dtype) == ("tyx", (3, 3), "nm", "f4")
    assert_array_equal(written.read(), denoised(STACK, "--axes tyx --spacing 3"))


def test_an_input_is_replaced_only_if_that_is_asked_for():
    inspan.denoise(STACK, steps=0, out="in.nii.gz")
    for arguments in ({"out": "./in.nii.gz"}, {"compare": "in.nii.gz"}):
        with pytest.raises(inspan.InputError, match="it is an input"):
            inspan.denoise("in.nii.gz", **arguments)
    inspan.denoise("in.nii.gz", out="in.nii.gz", overwrite=True)
    assert_array_equal(inspan.read_image("in.nii.gz"), denoised(STACK))
