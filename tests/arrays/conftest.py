import numpy as np
import pytest

from batcheig.autodiff.perturbation import warn_of_basis


@pytest.fixture(autouse=True)
def _no_warning_is_spent():
    warn_of_basis.cache_clear()


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def jax():
    jax = pytest.importorskip("jax")
    jax.config.update("jax_disable_most_optimizations", True)  # compiling is most of these tests' time
    with jax.enable_x64():
        yield jax


class Torch:
    def __init__(self, torch):
        self.xp, self.array = torch, torch.tensor

    def gradient(self, loss, *arrays):
        tensors = [self.xp.tensor(x, requires_grad=True) for x in arrays]
        return [x.resolve_conj().numpy() for x in self.xp.autograd.grad(loss(*tensors), tensors)]

    def jvp(self, f, arrays, directions):
        return self.xp.func.jvp(f, tuple(map(self.array, arrays)), tuple(map(self.array, directions)))[1]

    def hessian(self, loss, x):
        return self.xp.func.hessian(loss)(self.array(x)).numpy()


class Jax:
    def __init__(self, jax):
        self.jax, self.xp, self.array = jax, jax.numpy, jax.numpy.asarray

    def gradient(self, loss, *arrays):
        return [np.conj(x) for x in self.jax.jit(self.jax.grad(loss, range(len(arrays))))(*arrays)]

    def jvp(self, f, arrays, directions):
        return self.jax.jit(lambda *both: self.jax.jvp(f, *both)[1])(arrays, directions)

    def hessian(self, loss, x):
        return np.asarray(self.jax.jit(self.jax.hessian(loss))(x))


@pytest.fixture(params=["torch", pytest.param("jax", marks=pytest.mark.slow)])
def framework(request):
    """One face for both. It takes NumPy arrays, and its gradients follow PyTorch's convention."""
    return {"torch": Torch, "jax": Jax}[request.param](request.getfixturevalue(request.param))
