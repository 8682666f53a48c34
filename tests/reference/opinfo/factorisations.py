"""What each factorisation must satisfy, since its signs and its order are free.

LU, Cholesky, QR and LDL are not here. LAPACK's conventions fix their factors, which are compared as
they are.

The product of the factors has the identity for its derivative, whatever is wrong with theirs.
So each result also gives something that depends on its vectors, but not on their signs.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


def gram(vectors: Tensor) -> Tensor:
    """The identity, if the columns are orthonormal. A constant has no gradient to test."""
    return (vectors.mH @ vectors).detach()


def weights(vectors: Tensor) -> Tensor:
    """The squares of the magnitudes, which unlike those are smooth at zero."""
    return (vectors * vectors.conj()).real


def singular(u: Tensor, s: Tensor, v: Tensor) -> list[Tensor]:
    left, right = u.narrow(-1, 0, s.size(-1)), v.narrow(-1, 0, s.size(-1))
    product = (left * s.unsqueeze(-2)) @ right.mH
    return [s, product, gram(u), gram(v), left @ right.mH, weights(left), weights(right)]


def svd(sample: Any, result: Any) -> list[Tensor]:
    return singular(*result)


def linalg_svd(sample: Any, result: Any) -> list[Tensor]:
    u, s, vh = result
    return singular(u, s, vh.mH)


def eigh(sample: Any, result: Any) -> list[Tensor]:
    values, vectors = result
    product = (vectors * values.unsqueeze(-2)) @ vectors.mH
    return [values, product, gram(vectors), weights(vectors)]


def eigvals(sample: Any, values: Tensor) -> list[Tensor]:
    """The values along two directions that do not tie a conjugate pair, each sorted."""
    return [torch.sort(values.real + slant * values.imag).values for slant in (0.5, -2.0)]


def eig(sample: Any, result: Any) -> list[Tensor]:
    values, vectors = result
    product = torch.linalg.solve(vectors, vectors * values.unsqueeze(-2), left=False)
    lengths = weights(vectors).sum(-2).detach()
    mixture = (weights(vectors) * values.unsqueeze(-2)).sum(-1)
    return [*eigvals(sample, values), product.detach(), lengths, mixture]


INVARIANTS: dict[str, Callable[[Any, Any], Any]] = {
    **dict.fromkeys(["svd", "svd_lowrank", "pca_lowrank"], svd),
    "linalg.svd": linalg_svd,
    "linalg.eigh": eigh,
    "linalg.eig": eig,
    "linalg.eigvals": eigvals,
}
