"""The survival function of the gamma distribution, in log space so that it never underflows."""

import cython
from cython.cimports.libc.math import exp, fabs, lgamma, log, log1p
from cython.cimports.splitscore._kernels.arrays import Float64Array, Float64Buffer

TOLERANCE = cython.declare(cython.double, 1e-13)


def compute_gamma_log_tails(
    shapes: Float64Array, points: Float64Array, log_tails: Float64Buffer, log_pdfs: Float64Buffer
) -> None:
    """Fill `log_tails` and `log_pdfs` at scale 1. All `shapes` and `points` must be positive."""
    with cython.nogil:
        for i in range(shapes.shape[0]):
            a: float = shapes[i]
            x: float = points[i]
            log_prefactor: float = a * log(x) - x - lgamma(a)
            log_pdfs[i] = log_prefactor - log(x)
            n: float = 0.0
            if x < a + 1:  # The power series of the lower incomplete gamma function.
                term: float = 1 / a
                total: float = term
                while term > TOLERANCE * total:
                    n += 1
                    term *= x / (a + n)
                    total += term
                log_tails[i] = log1p(-min(total * exp(log_prefactor), 1 - TOLERANCE))
            else:  # Legendre's continued fraction, by Lentz's method with its ratios C and D.
                d: float = 1 / (x + 1 - a)
                c: float = 1e300
                total = d
                while fabs(c * d - 1) > TOLERANCE:
                    n += 1
                    d = 1 / (x + 1 - a + 2 * n + n * (a - n) * d)
                    c = x + 1 - a + 2 * n + n * (a - n) / c
                    total *= c * d
                log_tails[i] = log_prefactor + log(total)
