"""Working with threadpoolctl, which saves each library's thread count, sets it, and later sets what it saved."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import threadpoolctl

from batcheig.backends.cpu.extension import native
from batcheig.core.options import limit_threads, limited_threads


class _Held(int):
    """A count that another thread has set for a while. Setting it back must not make that last."""

    usual: int


def _reported(count: int, usual: int) -> int:
    if count == usual:
        return count
    held = _Held(count)
    held.usual = usual
    return held


class _Pool(threadpoolctl.LibController):  # type: ignore[misc]
    user_api = internal_api = "batcheig"
    filename_prefixes = (Path(native.__file__).name.lower(),)
    check_symbols = ("batcheig_extension",)  # other packages have a `_native` too

    def get_num_threads(self) -> int | None:
        with suppress(ValueError):  # a bad BATCHEIG_NUM_THREADS fails our calls, not those of other packages
            return _reported(*limited_threads())
        return None

    def set_num_threads(self, count: int | None) -> None:
        with suppress(ValueError):
            limit_threads(getattr(count, "usual", count) or 0)

    def get_version(self) -> None:
        return None


threadpoolctl.register(_Pool)


def share_blas_count(blas: Any) -> None:
    """While our calls hold this BLAS's count down, have threadpoolctl save and set the count that follows them.

    It has no hook for that, and would save our limit and restore it for good. So two of its methods are wrapped.
    """
    controller = type(blas)
    get_count, set_count = controller.get_num_threads, controller.set_num_threads

    def get_num_threads(self: Any) -> Any:
        return _reported(*native.blas_threads()) if self.filepath == blas.filepath else get_count(self)

    def set_num_threads(self: Any, num_threads: int) -> None:
        count = getattr(num_threads, "usual", num_threads)
        if self.filepath != blas.filepath or not native.defer_blas_threads(count):
            set_count(self, count)

    controller.get_num_threads, controller.set_num_threads = get_num_threads, set_num_threads
