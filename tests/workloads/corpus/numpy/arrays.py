"""Linear algebra, transforms, sorting and statistics."""

import numpy as np

random = np.random.default_rng(1)
for _ in range(6):
    matrix = random.normal(size=(500, 500))
    np.linalg.solve(matrix @ matrix.T, matrix)
    np.linalg.svd(matrix[:300, :300])
    signal = random.random(1 << 20)
    np.fft.irfft(np.fft.rfft(np.exp(np.sin(signal))))
    np.histogram(np.sort(signal), bins=100)
    np.unique((signal * 1000).astype(int), return_counts=True)
    np.apply_along_axis(lambda row: np.percentile(row, 90), 1, matrix)
