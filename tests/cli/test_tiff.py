import struct
from pathlib import Path

import numpy as np
import pytest
import tifffile
from command import denoised, random_field, refusal, report, run
from numpy.testing import assert_array_equal
from PIL import Image
from readers import seen

FLAGS = "--steps 3 --kappa 40"


def stack(*shape, dtype=np.uint16):
    return random_field(*shape, dtype=dtype)


def copied(flags="", name="out.tif"):
    run(f"denoise in.tif -o {name} --steps 0 {flags}")
    return seen(name)


def assert_kept():
    (before, facts), (after, facts_after) = seen("in.tif"), copied()
    assert_array_equal(after, before, strict=True)
    assert facts_after == facts


@pytest.mark.parametrize("compression", [None, "lzw", "deflate", "packbits", "zstd", "lzma", "lerc"])
@pytest.mark.parametrize(
    "layout",
    [{"rowsperstrip": 7}, {"tile": (16, 32), "bigtiff": True}, {"planarconfig": "separate", "byteorder": ">"}],
    ids=["strips", "tiles", "planar"],
)
def test_every_layout_and_compression_gives_the_same_result(compression, layout):
    if compression == "lerc":
        layout = layout | {"byteorder": "<"}
    picture = stack(2, 37, 50, 3)
    planar = "planarconfig" in layout
    tifffile.imwrite(
        "in.tif",
        np.moveaxis(picture, 3, 1) if planar else picture,
        photometric="rgb",
        compression=compression,
        metadata=None,
        **layout,
    )
    run(f"denoise in.tif -o out.tif {FLAGS}")
    assert_array_equal(seen("out.tif")[0], denoised(picture, f"{FLAGS} --axes tyxc"))
    with tifffile.TiffFile("out.tif") as file:
        assert (file.pages[0].compression == 1, file.pages[0].planarconfig == 2) == (compression is None, planar)


@pytest.mark.parametrize("dtype", ["i1", "u2", "i2", "u4", "i4", "i8", "f2", "f4", "f8"])
@pytest.mark.parametrize("order", "<>")
def test_keeps_every_type_with_a_predictor(dtype, order):
    predictor = dtype[1] != "8" and (dtype[0] != "f" or order == "<")
    tifffile.imwrite("in.tif", stack(20, 30, dtype=dtype), byteorder=order, compression="deflate", predictor=predictor)
    assert_kept()


@pytest.mark.parametrize("compression", ["jpeg", "webp"])
def test_a_lossy_compression_is_not_applied_again(compression):
    tifffile.imwrite("in.tif", stack(32, 48, 3, dtype=np.uint8), compression=compression, metadata=None)
    assert_kept()


def hyperstack(**options):
    values = stack(2, 5, 3, 20, 30)
    metadata = {
        "axes": "TZCYX",
        "spacing": 2.0,
        "unit": "um",
        "finterval": 1.5,
        "Info": "µ-lens",
        "Labels": list("abcde") * 6,
    }
    tifffile.imwrite("in.tif", values, imagej=True, resolution=(4, 2), metadata=metadata, **options)
    return values


@pytest.mark.parametrize(
    "options", [{}, {"byteorder": ">"}, {"truncate": True}], ids=["little", "big", "one directory"]
)
def test_an_imagej_hyperstack_keeps_its_axes_and_calibration(options):
    values = hyperstack(**options)
    assert_kept()
    assert "2 x 0.5 x 0.25 µm, 1.5 s between frames" in run(f"denoise in.tif -o out.tif {FLAGS}")
    assert_array_equal(tifffile.imread("out.tif"), denoised(values, f"{FLAGS} --axes tzcyx --spacing 2,0.5,0.25"))


def test_the_pages_of_a_bare_stack_follow_one_another_as_imagej_takes_for_granted():
    values = hyperstack()
    copied()
    assert values.tobytes() in Path("out.tif").read_bytes()


def test_imagej_colour_table_and_scaling_are_no_part_of_the_samples():
    table = np.arange(768, dtype=np.uint16).reshape(3, 256) * 85
    tifffile.imwrite(
        "in.tif", stack(20, 30, dtype=np.uint8), imagej=True, colormap=table, metadata={"cf": 0, "c0": -5, "c1": 2}
    )
    assert_kept()
    with tifffile.TiffFile("out.tif") as file:
        assert_array_equal(file.pages[0].colormap, table)
    assert "scaling" in refusal("denoise in.tif -o out.npy")


@pytest.mark.parametrize("axes", ["TZCYX", "CZTYX", "ZYXS"])
def test_ome_gives_the_axes_and_sizes(axes):
    values = stack(*[{"T": 2, "Z": 5, "C": 2, "Y": 20, "X": 30, "S": 3}[axis] for axis in axes])
    sizes = {"PhysicalSizeX": 250, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 0.25, "PhysicalSizeZ": 1}
    tifffile.imwrite(
        "in.tif", values, ome=True, photometric="rgb" if "S" in axes else "minisblack", metadata={"axes": axes, **sizes}
    )
    assert_kept()
    run(f"denoise in.tif -o out.tif {FLAGS}")
    letters = axes.replace("S", "C")
    assert_array_equal(tifffile.imread("out.tif"), denoised(values, f"{FLAGS} --axes {letters} --spacing 1000,250,250"))


def test_the_images_of_an_ome_file_stay_apart():
    values = stack(2, 5, 20, 30)
    with tifffile.TiffWriter("in.tif", ome=True) as file:
        for position in values:
            file.write(position, metadata={"axes": "ZYX"})
    assert "2 images" in run(f"denoise in.tif -o out.tif {FLAGS}")
    found = [tifffile.imread("out.tif", series=i) for i in range(2)]
    assert_array_equal(found, denoised(values, f"{FLAGS} --axes tzyx"))


def test_pages_are_not_smoothed_across_until_the_axes_say_so():
    values = stack(6, 20, 30)
    tifffile.imwrite("in.tif", values, metadata=None, description="my notes")
    summary = run(f"denoise in.tif -o out.tif {FLAGS}")
    assert "6 pages" in summary
    assert "--axes zyx" in summary
    assert_array_equal(tifffile.imread("out.tif"), denoised(values, f"{FLAGS} --axes tyx"))
    assert seen("out.tif")[1]["description"] == "my notes"
    assert "zyx" in refusal("denoise in.tif -o out.tif --spacing 2,1,1")

    run(f"denoise in.tif -o out.tif {FLAGS} --axes ZYX --spacing 1e3,1e-6,2e-6 --unit mm")
    result, facts = seen("out.tif")
    assert_array_equal(result, denoised(values, f"{FLAGS} --spacing 1e3,1e-6,2e-6"))
    assert (
        facts.items()
        >= {"axes": "ZYX", "spacing": 1e3, "unit": "mm", "resolution": ([1e6, 5e5], 1), "Info": "my notes"}.items()
    )


@pytest.mark.parametrize(
    ("shape", "axes", "read"),
    [((6, 2, 9, 8), "ZCYX", "zcyx"), ((6, 2, 9, 8), None, "tcyx"), ((1, 6, 9, 8), None, "tyx")],
)
def test_takes_the_shape_that_tifffile_states(shape, axes, read):
    tifffile.imwrite("in.tif", stack(*shape), photometric="minisblack", metadata={"axes": axes} if axes else {})
    assert report("denoise in.tif -o out.tif")["files"][0]["axes"] == read
    assert_kept()


def test_keeps_text_tags_a_profile_and_the_orientation_and_skips_a_thumbnail():
    picture = stack(20, 30, 3, dtype=np.uint8)
    tags = [
        (315, "s", 0, "an artist", True),
        (34682, "s", 0, "[Scan]\nPixelWidth=1e-9", True),
        (274, "H", 1, 6, True),
        (33550, "d", 3, (1.0, 2.0, 0.0), True),
    ]
    with tifffile.TiffWriter("in.tif") as file:
        file.write(picture, extratags=tags, iccprofile=b"a profile", metadata=None, resolution=(300, 300))
        file.write(picture[::2, ::2], subfiletype=1, metadata=None)
    assert_array_equal(copied("--dt 0.25")[0], picture)
    with tifffile.TiffFile("in.tif") as before, tifffile.TiffFile("out.tif") as after:
        for tag in (315, 34682, 274, 33550, 34675, 282):
            assert after.pages[0].tags[tag].value == before.pages[0].tags[tag].value


@pytest.mark.parametrize("axes", ["czyx", "zyx"])
def test_an_array_becomes_a_stack_that_names_its_axes(axes):
    values = stack(2, 5, 20, 30)[0 if axes == "zyx" else slice(None)]
    np.save("in.npy", values)
    run(f"denoise in.npy -o out.ome.tif --steps 0 --axes {axes} --spacing 2,0.5,0.5 --unit um")
    result, facts = seen("out.ome.tif")
    assert_array_equal(result, values)
    assert (
        facts.items()
        >= {"axes": axes.upper(), "PhysicalSizeZ": 2, "PhysicalSizeX": 0.5, "PhysicalSizeXUnit": "µm"}.items()
    )


def test_a_description_stays_text_in_xml():
    text = '</Description><Image ID="x"/> & "quotes"'
    tifffile.imwrite("in.tif", stack(20, 30), description=text, metadata=None)
    copied(name="out.ome.tif")
    assert tifffile.xml2dict(tifffile.tiffcomment("out.ome.tif"))["OME"]["Image"]["Description"] == text


def test_one_bit_serves_as_a_mask_but_is_not_written():
    Image.fromarray(stack(20, 30) > 50).save("mask.tif", compression="group4")
    assert "1 bit" in refusal("denoise mask.tif -o out.tif")
    np.save("mask.npy", stack(20, 30) > 50)
    assert_array_equal(
        denoised(stack(20, 30), f"{FLAGS} --mask mask.tif"), denoised(stack(20, 30), f"{FLAGS} --mask mask.npy")
    )


@pytest.mark.parametrize("options", [{}, {"truncate": True}, {"compression": "deflate"}])
def test_a_file_that_is_cut_short_is_refused(options):
    hyperstack(**options)
    whole = Path("in.tif").read_bytes()
    for size in (3, 100, len(whole) // 2):
        Path("in.tif").write_bytes(whole[:size])
        assert "cannot read in.tif" in refusal("denoise in.tif -o out.tif")


@pytest.mark.parametrize("compression", [None, "deflate", "zstd"])
def test_an_absurd_size_is_refused(compression):
    tifffile.imwrite("in.tif", stack(8, 8), compression=compression, metadata=None)
    with tifffile.TiffFile("in.tif") as file:
        places = [file.pages[0].tags[tag].valueoffset for tag in (256, 257, 278)]
    content = bytearray(Path("in.tif").read_bytes())
    for place in places:
        struct.pack_into("<I", content, place, 1_000_000)
    Path("in.tif").write_bytes(content)
    assert "cannot hold" in refusal("denoise in.tif -o out.tif")


def test_an_absurd_number_of_images_is_refused():
    tifffile.imwrite("in.tif", stack(8, 8), description="ImageJ=1.5\nimages=2000000000\n", metadata=None)
    assert "cannot hold" in refusal("denoise in.tif -o out.tif")
