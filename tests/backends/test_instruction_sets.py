"""Choosing among the instruction sets that a build holds and the CPU can run."""

import warnings

import pytest

from batcheig.backends.cpu import extension
from batcheig.backends.cpu.extension import native


@pytest.fixture
def chosen(monkeypatch):
    """A function that chooses anew, in a process that has not yet warned."""
    monkeypatch.setattr(extension, "_has_warned", False)
    monkeypatch.setattr(native, "use_target", lambda _: None)

    def choose(usable, cap="", slow_baseline=True):
        monkeypatch.setattr(native, "targets", usable.split)
        monkeypatch.setattr(native, "slow_baseline", slow_baseline)
        monkeypatch.setenv("BATCHEIG_ISA", cap)
        return extension.instruction_set.__wrapped__()

    return choose


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("usable", "cap", "slow_baseline", "expected"),
    [
        ("baseline avx512", "", True, "avx512"),
        ("baseline avx512", "avx2", True, "baseline"),
        ("baseline avx2", "avx512", True, "avx2"),
        ("baseline", "baseline", True, "baseline"),
        ("baseline", "", False, "baseline"),
    ],
)
def test_the_variable_is_a_cap_and_a_choice_gives_no_warning(chosen, usable, cap, slow_baseline, expected):
    assert chosen(usable, cap, slow_baseline) == expected


@pytest.mark.parametrize("cap", ["", "avx2"])
def test_a_module_on_its_fallback_says_so_once(chosen, cap):
    with warnings.catch_warnings(action="error"):
        with pytest.raises(RuntimeWarning, match=r'again on this machine.*BATCHEIG_TARGETS="avx2;avx512"'):
            chosen("baseline", cap)
        assert chosen("baseline", cap) == "baseline"
