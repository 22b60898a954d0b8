"""Fractional anisotropy and fibre directions in the small diffusion scan that ships with DIPY.

Needs dipy.
"""

import numpy as np
from dipy.core.gradients import gradient_table
from dipy.data import get_fnames
from dipy.io.gradients import read_bvals_bvecs
from dipy.io.image import load_nifti_data
from dipy.reconst.dti import TensorModel

import batcheig

scan_file, *gradient_files = get_fnames(name="small_64D")
scan, (bvals, bvecs) = load_nifti_data(scan_file), read_bvals_bvecs(*gradient_files)
tissue = scan[..., 0] > 100
fit = TensorModel(gradient_table(bvals, bvecs=bvecs)).fit(scan, mask=tissue)

tensors = batcheig.Packed(fit.lower_triangular(), "lower")  # six numbers a voxel, as NIfTI files hold them
w, v = batcheig.eigh(tensors, order="descending", where=tissue)
anisotropy = np.sqrt(1.5 * w.var(-1) / (w**2).mean(-1))
directions = v[..., 0]

np.testing.assert_allclose(anisotropy[tissue], fit.fa[tissue], atol=1e-8)
directed = anisotropy > 0.2
np.testing.assert_allclose(abs((directions * fit.evecs[..., 0]).sum(-1))[directed], 1)
print(f"{tissue.sum()} voxels of tissue, mean fractional anisotropy {np.nanmean(anisotropy):.3f}")
