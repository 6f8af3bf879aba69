"""With matching settings, the models give what the programs that defined them give, borders included."""

import numpy as np
import pytest
import SimpleITK
from command import denoised
from medpy.filter.smoothing import anisotropic_diffusion
from numpy.testing import assert_allclose
from skimage.restoration import denoise_tv_chambolle

SHAPES = [(40, 53), (13, 20, 27)]
each_rank = pytest.mark.parametrize("shape", SHAPES, ids=["2D", "3D"])
each_spacing = pytest.mark.parametrize("spacing", [(1, 1, 1), (2, 2, 2), (2.5, 0.5, 0.75)], ids=["1", "2", "unequal"])


def picture(shape):
    place = np.indices(shape)
    ball = sum((along - extent / 3) ** 2 for along, extent in zip(place, shape, strict=True)) < 100
    return (60 + 100 * ball + place[-1] + np.random.default_rng(3).normal(0, 12, shape)).astype(np.float32)


def assert_agrees(result, expected, image):
    tolerance = 1e-4 * np.ptp(image)
    assert np.abs(expected - image).max() > 100 * tolerance
    assert_allclose(result, expected, rtol=0, atol=tolerance)


def for_itk(image, spacing):
    lengths = spacing[-image.ndim :]
    result = SimpleITK.GetImageFromArray(image)
    result.SetSpacing(lengths[::-1])
    return result, min(lengths), "--spacing " + ",".join(map(str, lengths))


@each_rank
@each_spacing
def test_curvature_is_itks_curvature_flow(shape, spacing):
    image = picture(shape)
    source, least, flags = for_itk(image, spacing)
    expected = SimpleITK.GetArrayFromImage(SimpleITK.CurvatureFlow(source, 0.1 * least**2, 5))
    assert_agrees(denoised(image, f"--model curvature --steps 5 --dt {0.1 * least**2} {flags}"), expected, image)


@each_rank
@each_spacing
@pytest.mark.parametrize("interval", [1, 3])
def test_gradient_is_itks_gradient_anisotropic_diffusion(shape, spacing, interval):
    image = picture(shape)
    source, least, flags = for_itk(image, spacing)
    expected = SimpleITK.GetArrayFromImage(SimpleITK.GradientAnisotropicDiffusion(source, least / 16, 1.5, interval, 8))
    flags += f" --model gradient --steps 8 --dt {least / 16} --conductance 1.5 --update-interval {interval}"
    assert_agrees(denoised(image, flags), expected, image)


@each_rank
@pytest.mark.parametrize("passes", [2, 30])
def test_tv_with_steps_is_scikit_images_pass_for_pass(shape, passes):
    image = picture(shape)
    expected = denoise_tv_chambolle(image, 15, eps=0, max_num_iter=passes)
    assert_agrees(denoised(image, f"--model tv --weight 15 --steps {passes}"), expected, image)


@each_rank
def test_tv_without_steps_reaches_the_same_minimiser(shape):
    image = picture(shape)
    expected = denoise_tv_chambolle(image.astype(float), 6, eps=0, max_num_iter=4000)
    assert_agrees(denoised(image, "--model tv --weight 6 --iterations 400"), expected, image)
    assert np.std(denoised(image, "--model tv --weight 6") - expected) < 0.015 * 12


@each_rank
def test_both_methods_for_tv_treat_a_spacing_alike(shape):
    flags = f"--model tv --weight 6 --spacing {'3,' * (len(shape) - 2)}1,2"
    image = picture(shape)
    assert_agrees(denoised(image, f"{flags} --iterations 500"), denoised(image, f"{flags} --steps 20000"), image)


@each_rank
@pytest.mark.parametrize(("option", "edge_stop"), [(1, "exponential"), (2, "rational"), (3, "tukey")])
def test_perona_malik_is_medpys(shape, option, edge_stop):
    image = picture(shape)
    expected = anisotropic_diffusion(image, 10, 30, 0.1, option=option)
    assert_agrees(denoised(image, f"--steps 10 --kappa 30 --dt 0.1 --edge-stop {edge_stop}"), expected, image)
