import inspect
import pickle
import subprocess
import sys
import warnings
from types import ModuleType

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

import batcheig
from tests.arrays.stacks import definite, general, hermitian
from tests.processes import run_python

NAMES = "eigh", "eigvalsh", "eig", "eigvals"
ORIGINALS = {(module, name): getattr(module, name) for module in (np.linalg, scipy.linalg) for name in NAMES}
every_solver = pytest.mark.parametrize(("module", "name"), ORIGINALS, ids=lambda x: getattr(x, "__name__", x))


@pytest.fixture(autouse=True)
def unpatched_afterwards():
    yield
    batcheig.unpatch()


def is_patched():
    [answer] = {getattr(module, name) is not original for (module, name), original in ORIGINALS.items()}
    return answer


def outcome(function, *arguments, **keywords):
    """What a caller can see, apart from the signs of vectors and the order of values."""
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            result = function(*arguments, **keywords)
    except Exception as error:
        return (type(error), str(error)), []
    arrays = result if isinstance(result, tuple) else [result]
    return (type(result), [(type(x), x.dtype, x.shape) for x in arrays]), np.sort(abs(np.asarray(arrays[0])))


def assert_same_outcome(module, name, *arguments, **keywords):
    expected = outcome(ORIGINALS[module, name], *arguments, **keywords)
    with batcheig.patch():
        got = outcome(getattr(module, name), *arguments, **keywords)
    assert got[0] == expected[0]
    assert_allclose(got[1], expected[1], rtol=1e-4, atol=1e-4)


@every_solver
@pytest.mark.parametrize("dtype", ["?", "i1", "i8", "f4", ">f8", "c8", "c16"])
@pytest.mark.parametrize("make", [hermitian, general])
def test_types_and_values_are_the_librarys(engine_calls, module, name, dtype, make):
    assert_same_outcome(module, name, (make((4, 4), complex if "c" in dtype else float) * 9).astype(dtype))
    assert len(engine_calls) == 1


@every_solver
@pytest.mark.parametrize(
    "a",
    [
        *[np.eye(2, dtype=dtype) for dtype in "egO"],
        *[np.ones(shape) for shape in [(), (3,), (2, 3)]],
        np.eye(2).view(np.matrix),
        np.ma.masked_array(np.eye(2)),
        [[1, np.nan], [0, 1]],
        [[1, 0], [np.inf, 1]],
        np.full((3, 3), np.nan),
        "text",
    ],
    ids=lambda a: " ".join(repr(a).split()),
)
def test_odd_input_is_treated_as_the_library_treats_it(module, name, a):
    assert_same_outcome(module, name, a)


@every_solver
@pytest.mark.parametrize(
    ("arguments", "keywords"),
    [
        (["u"], {}),
        ([], {"UPLO": "U"}),
        ([], {"UPLO": None}),
        ([definite((3, 3))], {}),
        ([-np.eye(3)], {}),
        ([None, True, True], {}),
        ([None], {"b": None}),
        ([], {"order": "magnitude"}),
        ([], {"subset_by_index": [1, 2], "lower": False}),
        ([], {"homogeneous_eigvals": True}),
    ],
)
def test_arguments_are_the_librarys(module, name, arguments, keywords):
    assert_same_outcome(module, name, general((3, 3)), *arguments, **keywords)


@every_solver
def test_the_replacement_passes_for_the_original(module, name):
    with batcheig.patch():
        replacement = getattr(module, name)
        assert inspect.signature(replacement) == inspect.signature(ORIGINALS[module, name])
        assert pickle.loads(pickle.dumps(replacement)) is replacement
        assert {ORIGINALS[module, name]: 1}[replacement] == {replacement: 1}[ORIGINALS[module, name]]
    assert pickle.loads(pickle.dumps(replacement)) is ORIGINALS[module, name]


@pytest.mark.slow
@pytest.mark.parametrize("loaded", ["before", "during"])
def test_numba_compiles_inside_and_after_the_block(loaded):
    pytest.importorskip("numba")
    printed = run_python(f"""
        import contextlib, gc, scipy.linalg
        a = np.diag([1.0, 2])
        with batcheig.patch() if "{loaded}" == "during" else contextlib.nullcontext():
            import numba.extending, numba.np.linalg
            numba.extending.overload(scipy.linalg.eigvalsh)(lambda a: lambda a: np.linalg.eigvalsh(a))
            numba.njit(lambda: 0)()
        for block in contextlib.nullcontext, batcheig.patch, contextlib.nullcontext:
            gc.collect()
            with block():
                print(numba.njit(lambda a: np.linalg.eigh(a)[0][0] + scipy.linalg.eigvalsh(a)[1])(a))
    """)
    assert printed.split() == ["3.0"] * 3


def test_numpy_solves_single_precision_in_double():
    a = hermitian((50, 6, 6), np.float32)
    with batcheig.patch():
        assert_array_equal(np.linalg.eigvalsh(a), batcheig.eigvalsh(a.astype(float)).astype(np.float32))


def axis_orders(result):
    """Of each output, from the slowest axis to the fastest. One of length 1 has no place."""
    arrays = map(np.asarray, result if isinstance(result, tuple | list) else [result])
    return [sorted(np.flatnonzero(np.array(x.shape) > 1), key=lambda axis: -abs(x.strides[axis])) for x in arrays]


SQUARE_CALLS = [
    *[(np.linalg, name, {}) for name in NAMES],
    *[(scipy.linalg, name, {}) for name in (*NAMES, "schur")],
    (scipy.linalg, "eigh", {"subset_by_index": [1, 3]}),
    (scipy.linalg, "eigh", {"subset_by_value": [-99, 99], "driver": "evx"}),
    (scipy.linalg, "eigh", {"b": np.eye(5), "lower": False}),
    (scipy.linalg, "eig", {"left": True}),
    (scipy.linalg, "eig", {"b": np.eye(5), "homogeneous_eigvals": True}),
    (scipy.linalg, "eigvals", {"homogeneous_eigvals": True}),
    (scipy.linalg, "schur", {"output": "complex", "sort": lambda x: x.real > 0}),
]
OBLONG_CALLS = [
    *[(module, "svd", {"full_matrices": full}) for module in (np.linalg, scipy.linalg) for full in (False, True)],
    *[(scipy.linalg, "polar", {"side": side}) for side in ("left", "right")],
    (scipy.linalg, "svd", {"lapack_driver": "gesvd"}),
    (scipy.linalg, "svdvals", {}),
]


@pytest.mark.parametrize(("module", "name", "keywords"), SQUARE_CALLS + OBLONG_CALLS)
@pytest.mark.parametrize("batch", [(), (3, 2)])
def test_the_memory_order_is_the_librarys(engine_calls, module, name, keywords, batch):
    if batch and module is scipy.linalg and np.lib.NumpyVersion(scipy.__version__) < "1.16.0":
        pytest.skip("this SciPy takes no stack")
    squares = [make((*batch, 5, 5), dtype) for make in (general, hermitian) for dtype in (float, complex)]
    oblong = [squares[0][..., :2], squares[1][..., :4, :]] * ((module, name, keywords) in OBLONG_CALLS)
    inputs = [order(a) for a in squares + oblong for order in (np.asarray, np.asfortranarray)]
    expected = [axis_orders(getattr(module, name)(a, **keywords)) for a in inputs]
    with batcheig.patch(svd=True):
        assert [axis_orders(getattr(module, name)(a, **keywords)) for a in inputs] == expected
    assert len(engine_calls) == len(inputs)


def test_a_module_that_imported_a_solver_first_is_named_once(monkeypatch, caplog):
    early, spelled_out = ModuleType("early_bird"), ModuleType("spelled_out")
    early.solve, spelled_out.linalg = scipy.linalg.eigh, scipy.linalg
    for module in early, spelled_out:
        monkeypatch.setitem(sys.modules, module.__name__, module)
    for _ in range(2):
        with batcheig.patch():
            pass
    assert caplog.text.count("early_bird (eigh)") == 1
    assert "spelled_out" not in caplog.text
    assert "numpy" not in caplog.text


def test_scipy_without_its_check_gives_nan():
    with batcheig.patch():
        assert np.isnan(scipy.linalg.eigvalsh(np.full((3, 3), np.nan), check_finite=False)).all()


def test_an_array_that_overrides_numpy_still_does():
    class Own:
        def __array_function__(self, function, *_):
            return function

    with batcheig.patch():
        assert np.linalg.eigh(Own()) is ORIGINALS[np.linalg, "eigh"]


def test_a_forced_backends_refusal_is_not_hidden():
    with batcheig.patch(), batcheig.options(backend="abacus"), pytest.raises(batcheig.BackendError):
        np.linalg.eigh(np.eye(2))


def test_blocks_nest_and_end_on_an_exception():
    with batcheig.patch():
        with pytest.raises(KeyError), batcheig.patch():
            raise KeyError
        assert is_patched()
    assert not is_patched()


def test_unpatch_ends_every_patch():
    batcheig.patch()
    with batcheig.patch():
        pass
    assert is_patched()
    with batcheig.patch():
        batcheig.unpatch()
        assert not is_patched()
    assert not is_patched()


def test_a_name_taken_during_the_patch_goes_back_too(engine_calls):
    with batcheig.patch():
        kept = np.linalg.eigvalsh
    assert kept([[2.0]]) == 2
    assert not engine_calls


OTHER_SUITE = """
import sys, batcheig, pytest
from batcheig.engine.execution import job
batcheig.patch()
code = pytest.main(["-q", "-p", "no:cacheprovider", "--disable-warnings", *sys.argv[1:]])
sys.exit(code or not job._job.cache_info().misses)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("modules", "selection"),
    [
        (["numpy.linalg.tests.test_linalg"], "TestEig"),
        (["scipy.linalg.tests.test_decomp"], "TestEig and not Tridiagonal and not Banded"),
        (
            [
                "sklearn.decomposition.tests.test_kernel_pca",
                "sklearn.decomposition.tests.test_pca",
                "sklearn.tests.test_discriminant_analysis",
            ],
            "kernel_pca or discriminant or (covariance_eigh and not sparse and not array_api)",
        ),
        (["dipy.reconst.tests.test_dti"], "not nlls and not restore and not robust"),
    ],
    ids=["numpy", "scipy", "sklearn", "dipy"],
)
def test_other_packages_pass_their_own_tests(modules, selection, tmp_path):
    pytest.importorskip(modules[0].partition(".")[0])
    subprocess.run([sys.executable, "-c", OTHER_SUITE, "-k", selection, "--pyargs", *modules], cwd=tmp_path, check=True)


def test_svd_is_patched_only_while_it_is_asked_for(engine_calls, rng):
    a, originals = np.float32(rng.normal(size=(5, 3))), (np.linalg.svd, scipy.linalg.svd, scipy.linalg.polar)

    def results():
        return np.linalg.svd(a, False), scipy.linalg.svd(a), [scipy.linalg.svdvals(a)], scipy.linalg.polar(a, "left")

    with batcheig.patch():
        theirs = results()
        assert not engine_calls
        with batcheig.patch(svd=True):
            ours = results()
        assert len(engine_calls) == 4
        assert all(
            x is y for x, y in zip(originals, (np.linalg.svd, scipy.linalg.svd, scipy.linalg.polar), strict=True)
        )
    for got, expected in zip(ours, theirs, strict=True):
        assert type(got) is type(expected)
        for x, y in zip(got, expected, strict=True):
            assert (x.shape, x.dtype) == (y.shape, y.dtype)
            np.testing.assert_allclose(abs(x[..., :3]), abs(y[..., :3]), atol=1e-5)
