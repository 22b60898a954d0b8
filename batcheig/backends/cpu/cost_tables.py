"""Nanoseconds for one group on one thread: the coefficients of n, n², n³ and n⁴.

Written by bench/fit_costs.py on AMD EPYC (x86_64, cpu family 25, model 1, avx2).
"""

NANOSECONDS: dict[str, dict[str, tuple[float, float, float, float]]] = {
    "cpu-simd": {
        "eigh float32": (0.0, 41.9, 2.49, 0.00206),
        "eigh float64": (0.0, 43.3, 2.98, 0.00166),
        "eigh complex64": (0.0, 57.2, 4.12, 0.00816),
        "eigh complex128": (0.0, 65.5, 4.37, 0.00878),
        "eigvalsh float32": (0.0, 27.2, 0.229, 0.00147),
        "eigvalsh float64": (0.0, 31.8, 0.247, 0.00127),
        "eigvalsh complex64": (0.0, 31.8, 1.03, 0.00179),
        "eigvalsh complex128": (0.0, 36.1, 1.0, 0.00179),
        "eig float32": (0.0, 136.0, 9.18, 0.0102),
        "eig float64": (0.0, 144.0, 10.3, 0.0163),
        "eig complex64": (0.0, 168.0, 18.0, 0.0529),
        "eig complex128": (0.0, 158.0, 23.1, 0.041),
        "eigvals float32": (0.0, 89.9, 3.36, 0.00218),
        "eigvals float64": (0.0, 91.0, 4.15, 0.00162),
        "eigvals complex64": (0.0, 149.0, 6.91, 0.0183),
        "eigvals complex128": (0.0, 153.0, 8.84, 0.0153),
    },
    "cpu-pool": {
        "eigh float32": (261.0, 64.1, 0.0206, 0.0),
        "eigh float64": (206.0, 83.7, 0.0813, 0.0),
        "eigh complex64": (312.0, 89.1, 0.116, 0.0),
        "eigh complex128": (264.0, 103.0, 0.409, 0.0),
        "eigvalsh float32": (160.0, 25.8, 0.0181, 0.0),
        "eigvalsh float64": (168.0, 32.3, 0.0421, 0.0),
        "eigvalsh complex64": (252.0, 36.4, 0.0741, 0.0),
        "eigvalsh complex128": (233.0, 39.1, 0.243, 0.0),
        "eig float32": (0.0, 224.0, 0.477, 0.0),
        "eig float64": (103.0, 245.0, 1.42, 0.0),
        "eig complex64": (0.0, 561.0, 1.83, 0.0),
        "eig complex128": (0.0, 603.0, 4.96, 0.0),
        "eigvals float32": (36.4, 130.0, 0.379, 0.0),
        "eigvals float64": (42.7, 163.0, 0.79, 0.0),
        "eigvals complex64": (0.0, 375.0, 0.773, 0.0),
        "eigvals complex128": (0.0, 453.0, 2.14, 0.0),
    },
    "cpu-blocked": {
        "eigh float32": (803.0, 0.0, 0.0588, 0.0),
        "eigh float64": (1030.0, 0.0, 0.133, 0.0),
        "eigh complex64": (942.0, 0.0, 0.182, 0.0),
        "eigh complex128": (1190.0, 0.0, 0.383, 0.0),
        "eigvalsh float32": (621.0, 0.0, 0.0207, 0.0),
        "eigvalsh float64": (822.0, 0.0, 0.0457, 0.0),
        "eigvalsh complex64": (747.0, 0.0, 0.0711, 0.0),
        "eigvalsh complex128": (948.0, 0.0, 0.144, 0.0),
    },
}
