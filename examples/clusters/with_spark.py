"""Runs a map over the partitions of a Spark RDD, whose workers get the kernel pickled."""

from typing import Any

import numpy as np
from pyspark import SparkContext

import inspan


@inspan.map
def cluster_sizes(point: inspan.Row, centres: inspan.Whole) -> Any:
    _, (label,) = inspan.all_pairs(point, centres, lambda a, b: (a - b) ** 2).least()
    return inspan.reduce_by_key(label, centres.extent(0), inspan.sum(1))


if __name__ == "__main__":
    points = np.random.default_rng(0).random((200_000, 8), np.float32)
    centres = points[:10]
    with SparkContext("local[2]") as spark:
        parts = spark.parallelize(np.array_split(points, 6), 6)
        sizes = parts.map(lambda part: cluster_sizes(part, centres)).reduce(np.add)
    assert sizes.tolist() == cluster_sizes(points, centres).tolist()
    print("The clusters' sizes:", sizes)
