"""The effective conductivity of a porous solid along each axis, from its labelled voxels.

Given a CT volume's file and the value at which its solid starts, it takes that. Otherwise it makes up a foam.
"""

import sys

import numpy as np
from numpy.typing import NDArray

import inspan
from inspan.thermal import Boundary, Case, Labels, Material, Part, solve


def foam(side: int = 48) -> NDArray[np.bool_]:
    """Bubbles that are squashed along z."""
    cells = np.indices((side, side, side)).T * (1.8, 1, 1)
    centres = np.random.default_rng(0).uniform(0, side, (130, 3)) * (1.8, 1, 1)
    return np.all([side / 8 < np.linalg.norm(cells - centre, axis=-1).T for centre in centres], axis=0)


def main(arguments: list[str]) -> None:
    solid = inspan.read_image(arguments[0], axes="zyx") >= float(arguments[1]) if arguments else foam()
    for axis, length in zip("xyz", solid.shape[::-1], strict=True):
        case = Case(
            temperature_unit="K",
            materials=[Material("air", k=0.026), Material("alumina", k=30)],
            # The answer does not depend on the voxels' size.
            labels=Labels(cells=solid, spacing=1),
            parts=[Part(material="air", label=0), Part(material="alumina", label=1)],
            boundaries=[
                Boundary("hot", sides=f"{axis}-", temperature=301),
                Boundary("cold", sides=f"{axis}+", temperature=300),
            ],
        )
        hot = solve(case, out="effective_conductivity.png").boundaries["hot"]
        print(f"{solid.mean():.0%} solid, along {axis}: {hot.flow * length / hot.size:.3g} W/(m K)")


main(sys.argv[1:] if __name__ == "__main__" else [])
