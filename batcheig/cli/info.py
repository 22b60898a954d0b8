"""`batcheig info`: the machine, the backends, the profile and the thresholds."""

import json
from pathlib import Path
from typing import Any

from batcheig.backends.cpu.extension import instruction_set
from batcheig.backends.cpu.identity import cpu_identity
from batcheig.backends.protocol import Backend
from batcheig.backends.registry import BACKENDS
from batcheig.cli.plot import plot_winners
from batcheig.core.cpus import usable_cpus
from batcheig.engine.execution.job import thread_limit
from batcheig.engine.planning.plan import said_once, table
from batcheig.engine.planning.profile import Section
from batcheig.engine.planning.profile_file import profile_path, read_profile
from batcheig.engine.planning.thresholds import threshold_tables, thresholds


def info(as_json: bool, plot: Path | None) -> None:
    path, workers = profile_path(), thread_limit()
    profile, complaint = read_profile(path)
    if plot:
        plot_winners(profile, workers, plot)
    machine = {"cpu": cpu_identity(), "instruction_set": instruction_set(), "cpus": usable_cpus(), "workers": workers}
    backends = {name: _facts(backend, profile.sections.get(name)) for name, backend in BACKENDS.items()}
    if as_json:
        document = {
            "machine": machine,
            "backends": backends,
            "profile": {"path": str(path), "created": profile.created or None, "error": complaint},
            "thresholds": [threshold._asdict() for threshold in thresholds(profile, workers)],
        }
        print(json.dumps(document, indent=2))
        return
    state = f"{path}, measured {profile.created}" if profile.created else f"{profile.origin}\n  It belongs at {path}"
    absent = said_once({name: facts["reason"] for name, facts in backends.items() if not facts["available"]})
    sentences = {
        name: f"unavailable: {absent[name]}" if name in absent else _costs(backends[name]) for name in backends
    }
    print(
        "Machine\n" + table([["", key.replace("_", " "), str(value)] for key, value in machine.items()]),
        "Backends\n" + table([["", *row] for row in sentences.items()]),
        f"Profile\n  {state}",
        threshold_tables(profile, workers),
        sep="\n\n",
    )


def _facts(backend: Backend, section: Section | None) -> dict[str, Any]:
    if reason := backend.unavailable():
        return {"available": False, "reason": reason, "costs": None, "environment": {}}
    if section and (change := section.staleness(backend)):
        costs, reason = "built-in", f"its timings are stale: {change}"
    elif section and section.fault:
        costs, reason = None, f"it failed calibration: {section.fault}"
    elif section and section.timings:
        costs, reason = "measured", None
    else:
        costs, reason = "built-in", "it is not calibrated"
    return {"available": costs is not None, "reason": reason, "costs": costs, "environment": backend.environment()}


def _costs(facts: dict[str, Any]) -> str:
    state = f"{facts['costs']} costs"
    environment = [f"{key}: {value}" for key, value in facts["environment"].items()]
    return "; ".join([f"{state}, since {facts['reason']}" if facts["reason"] else state, *environment])
