"""Planning and running a call."""

from batcheig.engine.execution.executor import solve
from batcheig.engine.execution.failures import raise_failures
from batcheig.engine.execution.job import plan_for
from batcheig.engine.planning.plan import Plan
