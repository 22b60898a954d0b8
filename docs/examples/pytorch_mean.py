"""The log-Euclidean mean of covariance matrices by gradient descent, from a start where every eigenvalue is tied."""

import torch

import batcheig

torch.manual_seed(0)
samples = torch.randn(1000, 3, 20, dtype=torch.float64) * torch.tensor([[1.0], [1.2], [0.9]])
logs = batcheig.funmh(samples @ samples.mT / 20, "log")

mean = torch.eye(3, dtype=torch.float64, requires_grad=True)  # torch.linalg.eigh's gradient is NaN here
optimizer = torch.optim.SGD([mean], lr=0.3)
for _ in range(100):
    optimizer.zero_grad()
    (batcheig.funmh(mean, "log") - logs).square().sum((1, 2)).mean().backward()
    optimizer.step()

torch.testing.assert_close(mean, torch.linalg.matrix_exp(logs.mean(0)))
print(mean.detach())
