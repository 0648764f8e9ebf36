"""Classifies flowers in batches on Ray's workers. Usage: python batch_ray.py iris.onnx

A session pickles with its model inside, so the workers need no copy of the file. Without a cluster
(RAY_ADDRESS), Ray starts one on this machine.
"""

import sys

import numpy as np
import ray

import azolla

SPECIES = ["setosa", "versicolor", "virginica"]


@ray.remote(num_cpus=1)
class Classifier:
    """An actor, so that each worker loads the model once and not once for each batch."""

    def __init__(self, session):
        self.session = session

    def classify(self, flowers):
        (probabilities,) = self.session.run(None, {"measurements": flowers})
        return probabilities.argmax(axis=1)


def main(path):
    ray.init(include_dashboard=False)
    options = azolla.SessionOptions()
    options.intra_op_num_threads = 1  # Ray gives each actor one core.
    session = ray.put(azolla.InferenceSession(path, options))
    count = min(int(ray.cluster_resources()["CPU"]), 4)
    pool = ray.util.ActorPool([Classifier.remote(session) for _ in range(count)])

    flowers = np.tile(np.float32([[5.1, 3.5, 1.4, 0.2], [6.7, 3.0, 5.8, 2.3]]), (5000, 1))
    batches = np.array_split(flowers, 20)
    labels = np.concatenate(list(pool.map(lambda actor, x: actor.classify.remote(x), batches)))
    for label, name in enumerate(SPECIES):
        print(name, np.count_nonzero(labels == label))


if __name__ == "__main__":
    main(sys.argv[1])
