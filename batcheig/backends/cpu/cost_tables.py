"""Nanoseconds for one group on one thread: the coefficients of n, n², n³ and n⁴.

Written by bench/fit_costs.py on AMD EPYC (x86_64, cpu family 25, model 1, avx2).
"""

NANOSECONDS: dict[str, dict[str, tuple[float, float, float, float]]] = {
    "cpu-simd": {
        "eigh float32": (0.0, 41.0, 2.74, 0.00272),
        "eigh float64": (0.0, 40.7, 3.38, 0.00058),
        "eigh complex64": (0.0, 55.4, 4.61, 0.00625),
        "eigh complex128": (0.0, 59.0, 5.17, 0.00501),
        "eigvalsh float32": (0.0, 33.2, 0.209, 0.00173),
        "eigvalsh float64": (0.0, 34.1, 0.326, 0.00105),
        "eigvalsh complex64": (0.0, 36.4, 1.08, 0.00239),
        "eigvalsh complex128": (0.0, 40.9, 1.08, 0.00201),
        "eig float32": (0.0, 143.0, 10.2, 0.00578),
        "eig float64": (0.0, 141.0, 12.5, 0.00127),
        "eig complex64": (0.0, 173.0, 18.5, 0.0565),
        "eig complex128": (0.0, 161.0, 23.9, 0.0512),
        "eigvals float32": (0.0, 99.1, 3.45, 0.00936),
        "eigvals float64": (0.0, 104.0, 3.75, 0.00927),
        "eigvals complex64": (0.0, 174.0, 6.78, 0.0251),
        "eigvals complex128": (0.0, 169.0, 10.7, 0.0233),
    },
    "cpu-pool": {
        "eigh float32": (293.0, 67.5, 0.0434, 0.0),
        "eigh float64": (213.0, 87.3, 0.0915, 0.0),
        "eigh complex64": (346.0, 90.6, 0.151, 0.0),
        "eigh complex128": (237.0, 111.0, 0.445, 0.0),
        "eigvalsh float32": (158.0, 29.0, 0.0161, 0.0),
        "eigvalsh float64": (185.0, 35.2, 0.0479, 0.0),
        "eigvalsh complex64": (248.0, 41.8, 0.0802, 0.0),
        "eigvalsh complex128": (215.0, 45.8, 0.255, 0.0),
        "eig float32": (0.0, 239.0, 0.428, 0.0),
        "eig float64": (124.0, 268.0, 1.54, 0.0),
        "eig complex64": (0.0, 568.0, 2.22, 0.0),
        "eig complex128": (0.0, 614.0, 5.98, 0.0),
        "eigvals float32": (121.0, 124.0, 0.876, 0.0),
        "eigvals float64": (273.0, 136.0, 1.57, 0.0),
        "eigvals complex64": (740.0, 311.0, 2.39, 0.0),
        "eigvals complex128": (0.0, 542.0, 3.22, 0.0),
    },
    "cpu-blocked": {
        "eigh float32": (969.0, 0.0, 0.0727, 0.0),
        "eigh float64": (1150.0, 0.0, 0.146, 0.0),
        "eigh complex64": (1110.0, 0.0, 0.212, 0.0),
        "eigh complex128": (1300.0, 0.0, 0.424, 0.0),
        "eigvalsh float32": (773.0, 0.0, 0.0249, 0.0),
        "eigvalsh float64": (950.0, 0.0, 0.0536, 0.0),
        "eigvalsh complex64": (894.0, 0.0, 0.0816, 0.0),
        "eigvalsh complex128": (1090.0, 0.0, 0.165, 0.0),
    },
}
