import numpy as np
from scipy.stats import multivariate_normal

from tests.rules.harness import positive, real, sample

COVARIANCE = np.array([[2.0, 9.0, -7.0], [0.3, 1.5, 5.0], [-0.4, 0.2, 1.1]])


def of(member, *args):
    method = getattr(multivariate_normal, member)

    def call(*args):
        return method(*args)

    return sample(f"scipy.stats.multivariate_normal.{member}", call, *args, device=False)


SAMPLES = [
    of("logpdf", real(2, 2, 3), real(3), COVARIANCE),
    of("logpdf", real(3), None, COVARIANCE),
    of("logpdf", real(2, 3), real(3), positive(3)),
    of("logpdf", real(2, 1), real(3), positive()),
    of("logpdf", real(4), real(), positive()),
    of("logpdf", real()),
    of("pdf", real(2, 3) / 2, real(3) / 2, COVARIANCE / 2),
]
