"""NIfTI, NRRD, JPEG, bare samples and folders, and what goes from one format to another."""

import gzip
from pathlib import Path

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK
import tifffile
from command import denoised, drawing, noisy, pixels, random_field, refusal, report, rms, run
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageCms
from readers import seen

FLAGS = "--steps 3 --kappa 40"
VOLUME = random_field(7, 9, 11, dtype=np.int16)
AFFINE = np.array([[0, -0.8, 1.8, 10], [0.5, 0, 0, -20], [0, 0.6, 2.4, 30], [0, 0, 0, 1]])


def save_nifti(name, kind=nibabel.Nifti1Image, values=VOLUME, order="<", scaling=None):
    image = kind(values.T, AFFINE, kind.header_class(endianness=order), dtype=values.dtype)
    image.set_qform(AFFINE, 1)
    image.header["descrip"] = "a scan"
    image.header.set_xyzt_units("mm")
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"kept"))
    if scaling:
        image.header.set_slope_inter(*scaling)
    image.to_filename(name)


def geometry(path):
    image = SimpleITK.ReadImage(path)
    return np.concatenate([image.GetOrigin(), image.GetSpacing(), image.GetDirection()])


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    ("ending", "kind"), [(".nii", nibabel.Nifti1Image), (".NII.GZ", nibabel.Nifti2Image), (".hdr", nibabel.Nifti1Pair)]
)
def test_nifti_keeps_its_header_and_honours_its_spacing(ending, kind, order):
    save_nifti(f"in{ending}", kind, order=order)
    run(f"denoise in{ending} -o out{ending} {FLAGS}")
    result, facts = seen(f"out{ending}")
    assert facts == seen(f"in{ending}")[1]
    assert_array_equal(result, denoised(VOLUME, f"{FLAGS} --spacing 3,1,0.5"))


def test_settings_are_in_scaled_units_and_the_scaling_is_never_dropped():
    save_nifti("in.nii", scaling=(0.5, -1024))
    assert "value = 0.5 * sample -1024" in run("denoise in.nii -o out.nii --steps 3 --kappa 20")
    result, facts = seen("out.nii")
    assert facts["scaling"] == (0.5, -1024)
    assert_array_equal(result, denoised(VOLUME, f"{FLAGS} --spacing 3,1,0.5"))
    assert "use .tif or .nii" in refusal("denoise in.nii -o out.nrrd")
    run("denoise in.nii -o out.tif --steps 0")
    assert seen("out.tif")[1].items() >= {"c0": -1024, "c1": 0.5, "spacing": 3, "unit": "mm", "Info": "a scan"}.items()


def test_a_volume_stays_in_its_place_from_format_to_format():
    save_nifti("in.nii")
    for source, target in [("in.nii", "a.nrrd"), ("a.nrrd", "b.nhdr"), ("b.nhdr", "c.nii.gz")]:
        run(f"denoise {source} -o {target} --steps 0")
        assert_array_equal(seen(target)[0], VOLUME)
        assert_allclose(geometry(target), geometry("in.nii"), atol=1e-5)
    assert nibabel.load("c.nii.gz").header["descrip"] == b"a scan"
    assert "no place for the orientation" in run("denoise in.nii -o out.tif")


@pytest.mark.parametrize("source", ["in.nii", "in.nrrd"])
@pytest.mark.parametrize("target", ["out.nii", "out.nrrd"])
def test_a_crop_stays_in_its_place_and_a_spacing_is_written_back(source, target):
    save_nifti("in.nii")
    whole = SimpleITK.ReadImage("in.nii")
    SimpleITK.WriteImage(whole, "in.nrrd", useCompression=True)
    SimpleITK.WriteImage(whole[3:8, 2:6, 1:5], "crop.nrrd")
    run(f"denoise {source} -o {target} --crop 1:5,2:6,3:8")
    assert_allclose(geometry(target), geometry("crop.nrrd"), atol=1e-5)
    run(f"denoise {source} -o {target} --spacing 4,2,1")
    assert_allclose(geometry(target), [*whole.GetOrigin(), 1, 2, 4, *whole.GetDirection()], atol=1e-5)


@pytest.mark.parametrize("encoding", ["raw", "gzip", "bzip2", "ascii"])
@pytest.mark.parametrize("ending", [".nrrd", ".nhdr"])
def test_nrrd_keeps_its_fields(encoding, ending):
    values = np.stack([VOLUME, -VOLUME], axis=-1).astype(">i2")
    header = {
        "encoding": encoding,
        "kinds": ["vector"] + ["domain"] * 3,
        "spacings": [np.nan, 1, 1, 2],
        "modality": "MR",
    }
    header |= {"labels": ["a rather long label", "x", "y", "z"], "units": ["", "mm", "mm", "mm"]}
    nrrd.write(f"in{ending}", values, header, index_order="C")
    run(f"denoise in{ending} -o out{ending} {FLAGS}")
    result, facts = seen(f"out{ending}")
    assert facts | {"type": ""} == seen(f"in{ending}")[1] | {"type": ""}
    assert_array_equal(result, denoised(values, f"{FLAGS} --axes zyxc --spacing 2,1,1"))


def test_a_nrrd_header_from_windows_reads_the_same():
    header = "NRRD0004\ntype: short\ndimension: 3\nsizes: 11 9 7\nendian: little\nencoding: raw\n"
    header += "line skip: 1\ndata file: in.dat\n"
    Path("in.nhdr").write_bytes(header.replace("\n", "\r\n").encode())
    Path("in.dat").write_bytes(b"a title\n" + VOLUME.tobytes())
    run("denoise in.nhdr -o out.npy --steps 0")
    assert_array_equal(np.load("out.npy"), VOLUME)


def test_the_data_file_of_an_output_may_not_replace_an_input():
    nrrd.write("in.nhdr", VOLUME, {"encoding": "raw"})
    Path("in.nhdr").rename("other.nhdr")
    assert "in.raw: it is the input" in refusal("denoise other.nhdr -o in.nhdr")


def test_large_streams_are_compressed_in_blocks_that_any_reader_takes():
    picture = random_field(700, 900, dtype=np.uint16)
    nrrd.write("in.nrrd", picture, index_order="C")
    for name in ("out.nrrd", "out.nii.gz", "out.png", "out.pgm"):
        run(f"denoise in.nrrd -o {name} --steps 0")
        assert_array_equal(seen(name)[0], picture)
    assert Path("out.nrrd").stat().st_size < 0.7 * picture.nbytes


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-30], lambda data: data[:-8] + bytes(8)], ids=["cut", "checksum"]
)
def test_a_damaged_stream_is_refused(damage):
    save_nifti("in.nii.gz")
    Path("in.nii.gz").write_bytes(damage(Path("in.nii.gz").read_bytes()))
    assert "cannot read in.nii.gz" in refusal("denoise in.nii.gz -o out.nii")


def test_absurd_sizes_are_refused():
    header = nibabel.Nifti1Header()
    header.set_data_shape((30000,) * 3)
    Path("in.nii").write_bytes(header.binaryblock + bytes(100))
    Path("in.nii.gz").write_bytes(gzip.compress(Path("in.nii").read_bytes()))
    Path("in.nrrd").write_text("NRRD0004\ntype: uchar\ndimension: 2\nsizes: 9999999 9999999\nencoding: bzip2\n\nBZh")
    Path("in.pgm").write_text("P5 99999 99999 255 abc")
    Image.new("L", (16, 16)).save("in.jpg")
    Path("in.jpg").write_bytes(Path("in.jpg").read_bytes().replace(b"\x08\0\x10\0\x10", b"\x08\xf0\0\xf0\0"))
    for path in Path().iterdir():
        assert "truncated" in refusal(f"denoise {path} -o out.npy")


@pytest.mark.parametrize("source", ["in.jpg", "in.png", "in.tif"])
@pytest.mark.parametrize("target", ["out.JPEG", "out.png", "out.tif"])
def test_a_photograph_keeps_its_profile_density_and_orientation(source, target):
    profile, exif = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(), Image.Exif()
    exif[274] = 3
    Image.fromarray(drawing(colour=True).astype(np.uint8)).save(source, icc_profile=profile, dpi=(254, 127), exif=exif)
    run(f"denoise {source} -o {target} --steps 0")
    with Image.open(target) as image:
        assert (image.info["icc_profile"], image.getexif()[274]) == (profile, 3)
        assert image.info["dpi"] == pytest.approx((254, 127))
    before, after = (tifffile.imread(name) if name.endswith("tif") else pixels(name) for name in (source, target))
    assert rms(after, before) <= (2 if target == "out.JPEG" else 0)


def test_jpeg_inks_comments_and_damage():
    Image.fromarray(noisy(drawing(colour=True))).convert("CMYK").save("in.jpg", comment="a note", progressive=True)
    run("denoise in.jpg -o out.tif --steps 0")
    with Image.open("in.jpg") as before, Image.open("out.tif") as after:
        assert (after.mode, after.tag_v2[270]) == ("CMYK", "a note")
        assert_array_equal(np.asarray(after), np.asarray(before))
    assert "use .tif" in refusal("denoise in.jpg -o out.png")
    Path("in.jpg").write_bytes(Path("in.jpg").read_bytes()[:-500])
    assert "damaged" in refusal("denoise in.jpg -o out.jpg")


def test_bare_samples_need_their_exact_shape():
    Path("in.vol").write_bytes(b"head" + VOLUME.astype(">i2").tobytes())
    run(f"denoise in.vol -o out.raw --shape 7x9x11 --dtype int16be --offset 4 {FLAGS}")
    assert_array_equal(np.fromfile("out.raw", ">i2").reshape(VOLUME.shape), denoised(VOLUME, FLAGS))
    assert "takes 1260 bytes" in refusal("denoise in.vol -o out.raw --shape 7x9x10 --dtype int16")
    assert "need a shape" in refusal("denoise out.raw -o again.raw")


@pytest.mark.parametrize("ending", [".tif", ".png"])
def test_a_folder_is_a_stack_in_numeric_order(ending):
    values, names = (
        random_field(4, 20, 30, dtype=np.uint16),
        [f"{name}{ending}" for name in ("s1", "S2", "s10", "s011")],
    )
    Path("in").mkdir()
    for number, name in enumerate(names):
        Image.fromarray(values[number]).save(f"in/{name}", dpi=(254 * (number + 1),) * 2)
    for other in ("notes.txt", f"._s1{ending}"):
        Path("in", other).write_text("no slice")
    assert report(f"denoise in -o out.npy {FLAGS}")["files"][0]["axes"] == "tyx"
    assert_array_equal(np.load("out.npy"), denoised(values, f"{FLAGS} --axes tyx"))
    run(f"denoise in/ -o new/slices --axes zyx {FLAGS}")
    assert_array_equal([pixels(f"new/slices/{name}") for name in names], denoised(values, f"{FLAGS} --axes zyx"))
    assert [seen(f"new/slices/{name}")[1] for name in names] == [seen(f"in/{name}")[1] for name in names]
    run("denoise in -o part --crop t=2:")
    assert {path.name for path in Path("part").iterdir()} == set(names[2:])
    assert "own folder" in refusal("denoise in -o in --overwrite")
    Image.fromarray(values[0, 1:]).save(f"in/s3{ending}")
    assert f"s3{ending} holds 19x30" in refusal("denoise in -o out.tif")


@pytest.mark.parametrize(
    ("dtype", "axes", "ending", "remedy"),
    [
        ("f4", "yx", ".jpg", ".tif"),
        ("f2", "zyx", ".nii", ".tif or .npy"),
        ("u1", "zcyx", ".nii", ".nrrd"),
        ("u1", "ytx", ".tif", ".nrrd"),
    ],
)
def test_a_format_that_cannot_hold_the_result_names_one_that_can(dtype, axes, ending, remedy):
    np.save("in.npy", np.zeros((5,) * len(axes), dtype))
    assert remedy in refusal(f"denoise in.npy --axes {axes} -o out{ending}").split("; use ")[1]
