"""With no steps the command copies its input, so NumPy and Pillow can judge both its reader and its writer."""

import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from command import DATA, denoised, pixels, random_field, refusal, run
from numpy.testing import assert_array_equal
from PIL import Image, ImageCms, PngImagePlugin


def copy(source, target):
    run(f"denoise {source} -o {target} --steps 0")


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("code", ["b1", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"])
def test_npy_keeps_its_type_in_either_byte_order(code, order):
    values = random_field(6, 7)
    values = values > 50 if code == "b1" else values if code.startswith("u") else values - 50
    assert_array_equal(denoised(values.astype(order + code), "--steps 0"), values.astype(code), strict=True)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("shape", [(9,), (301, 257), (5, 1, 7), (4, 5, 6, 3)])
def test_npy_in_fortran_order_and_every_version(shape, version):
    values = random_field(*shape)
    with open("in.NPY", "wb") as file:
        np.lib.format.write_array(file, np.asfortranarray(values), version)
    copy("in.NPY", "out.npy")
    np.save("expected.npy", values)
    assert_array_equal(np.load("out.npy"), values, strict=True)
    assert Path("out.npy").stat().st_size == Path("expected.npy").stat().st_size


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.array([[1, "a"]], object), "objects"),
        (np.zeros((2, 2), complex), "<c16"),
        (np.array(["text"]), "<U4"),
        (np.zeros(2, "f4,i4"), "records"),
        (np.zeros((0, 5)), "no values"),
        (np.float32(1), "no axes"),
        (np.zeros((2, 2, 2, 2)), "axes"),
    ],
)
@pytest.mark.parametrize("command", ["denoise", "heat --init"])
def test_refuses_an_npy_that_is_no_grid_of_numbers(command, array, cause):
    np.save("in.npy", array)
    assert cause in refusal(f"{command} in.npy -o out.npy")


@pytest.mark.parametrize(
    ("mode", "expanded"), [("1", "L"), ("L", "L"), ("LA", "LA"), ("P", "RGB"), ("RGB", "RGB"), ("RGBA", "RGBA")]
)
def test_png_of_every_mode(mode, expanded):
    picture = Image.fromarray(2 * random_field(9, 11, 4, dtype=np.uint8))
    (picture.convert("RGB") if mode == "P" else picture).convert(mode).save("in.PNG")
    copy("in.PNG", "out.png")
    copy("in.PNG", "out.npy")
    assert_array_equal(pixels("out.png"), pixels("in.PNG", expanded), strict=True)
    assert_array_equal(np.load("out.npy"), pixels("in.PNG", expanded), strict=True)


def test_png_of_16_bits():
    values = 601 * random_field(9, 11, dtype=np.uint16)
    Image.fromarray(values).save("in.png")
    copy("in.png", "middle.npy")
    copy("middle.npy", "out.png")
    assert_array_equal(np.load("middle.npy"), values, strict=True)
    assert_array_equal(pixels("out.png"), values, strict=True)


def test_a_transparent_colour_becomes_alpha():
    Image.fromarray(np.array([[1, 2, 3]], np.uint8)).save("in.png", transparency=2)
    copy("in.png", "out.png")
    assert pixels("out.png").tolist() == [[[1, 255], [2, 0], [3, 255]]]


def chunk(name, data):
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def test_png_keeps_its_profile_gamma_resolution_and_text():
    tags = PngImagePlugin.PngInfo()
    tags.add(b"gAMA", struct.pack(">I", 45455))
    tags.add_text("Title", "Ox")
    tags.add_text("Comment", "long " * 100, zip=True)
    tags.add_itxt("Author", "牛")
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.new("RGB", (8, 8)).save("in.png", pnginfo=tags, icc_profile=profile, dpi=(300, 150))
    whole = Path("in.png").read_bytes()
    Path("in.png").write_bytes(whole[:-12] + chunk(b"tEXt", b"Late\0after the pixels") + whole[-12:])
    run("denoise in.png -o out.png")
    with Image.open("in.png") as before, Image.open("out.png") as after:
        before.load()
        assert after.info.keys() == {"gamma", "Title", "Comment", "Author", "Late", "icc_profile", "dpi"}
        assert after.info == before.info


def test_pngsuite_reads_as_pillow_reads_it():
    # Pillow cuts 16-bit colour to 8 bits, and does not scale a transparent grey of under 8 bits.
    files = [path for path in sorted(DATA.glob("pngsuite/[!x]*.png")) if path.name != "tbbn0g04.png"]
    files = [path for path in files if "16" not in path.name or (path.match("*0g16.png") and path.name[0] != "t")]
    if not files:
        pytest.skip(f"{DATA}/pngsuite is absent; set INSPAN_TEST_DATA")
    Path("suite").symlink_to(files[0].parent)
    copy(" ".join(f"suite/{path.name}" for path in files), "out")
    for path in files:
        mode = None if "16" in path.name else "RGBA"
        assert_array_equal(pixels(Path("out", path.name), mode), pixels(path, mode), err_msg=path.name)


@pytest.mark.parametrize("name", ["in.png", "in.npy"])
def test_refuses_a_truncated_file(name):
    values = random_field(64, 64, dtype=np.uint8)
    Image.fromarray(values).save("in.png")
    np.save("in.npy", values)
    Path(name).write_bytes(Path(name).read_bytes()[:2000])
    assert f"{name}: the file is truncated" in refusal(f"denoise {name} -o out.png")


def test_refuses_a_png_that_claims_more_pixels_than_it_could_hold():
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 2**31 - 1, 2**31 - 1, 16, 6, 0, 0, 0))
    Path("in.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(b"\0")))
    assert "truncated" in refusal("denoise in.png -o out.png")


def test_refuses_an_animation_rather_than_drop_its_frames():
    Image.new("L", (4, 4)).save("in.png", save_all=True, append_images=[Image.new("L", (4, 4), 9)])
    assert "animated" in refusal("denoise in.png -o out.png")


def test_refuses_what_is_not_the_format_that_its_name_gives():
    Image.new("L", (4, 4)).save("photo.png", "JPEG")
    Image.new("L", (4, 4)).save("photo.bmp")
    Path("folder.png").mkdir()
    assert "not a PNG" in refusal("denoise photo.png -o out.png")
    assert ".npy, .png" in refusal("denoise photo.bmp -o out.png")
    assert "holds no images" in refusal("denoise folder.png -o out.png")
