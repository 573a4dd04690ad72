"""Block-diagonal matrices over the parameters, in memory that is linear in the number of items."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pyirtbridge.arrays import Flags, Floats, Ints

_FLATTEST = 1e-10  # a block's smallest eigenvalue, once its diagonal is scaled to 1


class BlockDiagonal:
    """The shape of matrices with a block for each item's parameters, and one for a latent distribution's.

    A matrix is stored as [parameter, column within its block], padded with zeros. So the blocks at some
    positions[block, parameter] are matrix[positions, :width].

    Attributes:
        block: the block of each parameter.
        diagonal: the index of a matrix's diagonal.
    """

    def __init__(self, sizes: Ints) -> None:
        first, columns = np.cumsum(sizes) - sizes, np.arange(sizes.max())
        self.n_blocks, self.block = len(sizes), np.repeat(np.arange(len(sizes)), sizes)
        rows = np.arange(len(self.block))
        self.diagonal = rows, rows - first[self.block]
        self._inside = columns < sizes[self.block, None]
        self._columns = np.where(self._inside, first[self.block, None] + columns, 0)
        self._by_size = [first[sizes == size, None] + np.arange(size) for size in np.unique(sizes[sizes > 0])]

    def zeros(self) -> Floats:
        return np.zeros(self._inside.shape)

    def times(self, matrix: Floats, vector: Floats) -> Floats:
        return np.einsum("pc,pc->p", matrix, vector[self._columns])

    def restricted(self, matrix: Floats, kept: Flags) -> Floats:
        """The matrix with zeros in the rows and columns that are not kept."""
        return np.where(kept[:, None] & kept[self._columns], matrix, 0.0)

    def dense(self, matrix: Floats, kept: Flags) -> Floats:
        """The kept rows and columns, as a square array."""
        place = np.cumsum(kept) - 1
        row, column = np.nonzero(self._inside & kept[:, None] & kept[self._columns])
        result = np.zeros((kept.sum(), kept.sum()))
        result[place[row], place[self._columns[row, column]]] = matrix[row, column]
        return result

    def sparse(self, matrix: Floats) -> Any:
        from scipy.sparse import csr_array

        row, column = np.nonzero(self._inside & (matrix != 0))
        return csr_array((matrix[row, column], (row, self._columns[row, column])), shape=(len(matrix), len(matrix)))

    def positive_inverse(self, matrix: Floats, kept: Flags) -> Floats:
        """The inverse of the kept rows and columns, with each eigenvalue made positive."""
        inverse = self.zeros()
        for positions, scale, eigenvalues, axes in self._decomposed(matrix, kept):
            axes = axes * scale[..., None]
            divided = axes / np.maximum(np.abs(eigenvalues), _FLATTEST)[:, None]
            inverse[positions, : positions.shape[1]] = divided @ axes.swapaxes(1, 2)
        return inverse

    def inverse_root(self, matrix: Floats, kept: Flags) -> Floats:
        """R, such that R·R′ inverts the kept rows and columns on their axes of positive curvature."""
        root = self.zeros()
        for positions, scale, eigenvalues, axes in self._decomposed(matrix, kept):
            divided = axes / np.sqrt(np.where(eigenvalues > _FLATTEST, eigenvalues, np.inf))[:, None]
            root[positions, : positions.shape[1]] = scale[..., None] * divided @ axes.swapaxes(1, 2)
        return self.restricted(root, kept)

    def _decomposed(self, matrix: Floats, kept: Flags) -> Iterator[tuple[Ints, Floats, Floats, Floats]]:
        """For the blocks of each size: positions, the scales that make the diagonal 1, eigenvalues and axes."""
        scales = np.where(kept, 1 / np.sqrt(np.abs(matrix[self.diagonal]) + 1e-12), 0.0)
        for positions in self._by_size:
            if kept[positions].any():
                width, scale = positions.shape[1], scales[positions]
                eigenvalues, axes = np.linalg.eigh(matrix[positions, :width] * scale[:, None] * scale[..., None])
                yield positions, scale, eigenvalues, axes
