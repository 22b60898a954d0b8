"""What `torch.compile` records as one call, instead of reading its Python. Importing this loads the compiler."""

import torch

from batcheig.arrays.torch import adapter, autograd

torch.compiler.allow_in_graph(
    [adapter.checked_operands, adapter.solve_named, adapter.unpacked, autograd.apply_rule, autograd.check_status]
)
