"""nvmath's cusolverDn, computed by LAPACK on raw, column-major memory, with cuSOLVER's limits and known faults."""

import itertools
import threading
from functools import partialmethod

import numpy as np
from scipy.linalg import get_lapack_funcs

from tests.backends.cuda.fake.machine import POISON, require

DTYPES = {0: np.dtype("f"), 1: np.dtype("d"), 4: np.dtype("F"), 5: np.dtype("D")}
INVALID_VALUE, INTERNAL_ERROR = 3, 7
_BYTES_PER_ENTRY = 24
_HOST_BYTES = 40


class cuSOLVERError(Exception):
    def __init__(self, status):
        super().__init__(f"status {status}")
        self.status = status


class _Handle:
    def __init__(self, stream):
        self.stream, self.last_use = stream, None


class CusolverDn:
    def __init__(self, machine):
        self._machine, self._objects, self._ids, self._last_geev = machine, {}, itertools.count(1), None

    def create(self):
        if not self._machine.has_room_for_a_handle():
            raise cuSOLVERError(INTERNAL_ERROR)
        return self._keep(_Handle(self._machine.default_streams[self._machine.thread.device]))

    def create_params(self):
        return self._keep("params")

    def create_syevj_info(self):
        return self._keep("jacobi")

    def set_stream(self, handle, stream_id):
        stream = self._machine.streams[stream_id]
        require(stream.device == self._objects[handle].stream.device, "a handle is given a stream of another device")
        self._objects[handle].stream = stream

    def _jacobi_size(self, dtype, handle, jobz, uplo, n, a, lda, w, params, batch_size):
        require(self._objects[params] == "jacobi", "`params` is no syevjInfo")
        return self._batched_bytes(n, lda, batch_size) // np.dtype(dtype).itemsize

    def _jacobi(self, dtype, handle, jobz, uplo, n, a, lda, w, work, lwork, info, params, batch_size):
        needed = self._jacobi_size(dtype, handle, jobz, uplo, n, a, lda, w, params, batch_size)
        require(lwork >= needed, "the workspace is too short")
        workspace = [self._machine.at(work, dtype, lwork)]
        self._hermitian("syevj_batched", handle, jobz, uplo, n, np.dtype(dtype), a, lda, w, workspace, info, batch_size)

    def xsyevd_buffer_size(self, handle, params, jobz, uplo, n, data_type_a, a, lda, data_type_w, w, compute_type):
        require(self._objects[params] == "params", "`params` is no cusolverDnParams")
        require(compute_type == data_type_a and DTYPES[data_type_w] == np.finfo(DTYPES[data_type_a]).dtype, "bad types")
        return _BYTES_PER_ENTRY * n * (n if jobz else 1), _HOST_BYTES

    def xsyevd(
        self,
        handle,
        params,
        jobz,
        uplo,
        n,
        data_type_a,
        a,
        lda,
        data_type_w,
        w,
        compute_type,
        buffer_on_device,
        workspace_in_bytes_on_device,
        buffer_on_host,
        workspace_in_bytes_on_host,
        info,
    ):
        needed = self.xsyevd_buffer_size(
            handle, params, jobz, uplo, n, data_type_a, a, lda, data_type_w, w, compute_type
        )
        workspace = self._workspace(
            needed, buffer_on_device, workspace_in_bytes_on_device, buffer_on_host, workspace_in_bytes_on_host
        )
        self._hermitian("syevd", handle, jobz, uplo, n, DTYPES[data_type_a], a, lda, w, workspace, info, 1)

    def xsyev_batched_buffer_size(
        self, handle, params, jobz, uplo, n, data_type_a, a, lda, data_type_w, w, compute_type, batch_size
    ):
        require(self._machine.version >= 11701, "XsyevBatched does not exist in this version")
        self.xsyevd_buffer_size(handle, params, jobz, uplo, n, data_type_a, a, lda, data_type_w, w, compute_type)
        return self._batched_bytes(n, lda, batch_size), _HOST_BYTES

    def xsyev_batched(
        self,
        handle,
        params,
        jobz,
        uplo,
        n,
        data_type_a,
        a,
        lda,
        data_type_w,
        w,
        compute_type,
        buffer_on_device,
        workspace_in_bytes_on_device,
        buffer_on_host,
        workspace_in_bytes_on_host,
        info,
        batch_size,
    ):
        needed = self.xsyev_batched_buffer_size(
            handle, params, jobz, uplo, n, data_type_a, a, lda, data_type_w, w, compute_type, batch_size
        )
        workspace = self._workspace(
            needed, buffer_on_device, workspace_in_bytes_on_device, buffer_on_host, workspace_in_bytes_on_host
        )
        self._hermitian(
            "syev_batched", handle, jobz, uplo, n, DTYPES[data_type_a], a, lda, w, workspace, info, batch_size
        )

    def xgeev_buffer_size(
        self,
        handle,
        params,
        jobvl,
        jobvr,
        n,
        data_type_a,
        a,
        lda,
        data_type_w,
        w,
        data_type_vl,
        vl,
        ldvl,
        data_type_vr,
        vr,
        ldvr,
        compute_type,
    ):
        require(self._machine.version >= 11701, "Xgeev does not exist in this version")
        require(self._objects[params] == "params", "`params` is no cusolverDnParams")
        require(jobvl == 0 and ldvl >= 1 and ldvr >= (n if jobvr else 1), "bad jobvl, ldvl or ldvr")
        require(data_type_a == data_type_vl == data_type_vr == compute_type, "bad types")
        require(DTYPES[data_type_w] == np.result_type(DTYPES[data_type_a], np.complex64), "bad type of w")
        return _BYTES_PER_ENTRY * n * (n if jobvr else 1), _HOST_BYTES * n

    def xgeev(
        self,
        handle,
        params,
        jobvl,
        jobvr,
        n,
        data_type_a,
        a,
        lda,
        data_type_w,
        w,
        data_type_vl,
        vl,
        ldvl,
        data_type_vr,
        vr,
        ldvr,
        compute_type,
        buffer_on_device,
        workspace_in_bytes_on_device,
        buffer_on_host,
        workspace_in_bytes_on_host,
        info,
    ):
        needed = self.xgeev_buffer_size(
            handle,
            params,
            jobvl,
            jobvr,
            n,
            data_type_a,
            a,
            lda,
            data_type_w,
            w,
            data_type_vl,
            vl,
            ldvl,
            data_type_vr,
            vr,
            ldvr,
            compute_type,
        )
        workspace = self._workspace(
            needed, buffer_on_device, workspace_in_bytes_on_device, buffer_on_host, workspace_in_bytes_on_host
        )
        machine, dtype = self._machine, DTYPES[data_type_a]
        memory = [
            self._matrices(a, dtype, n, lda, 1),
            machine.at(w, DTYPES[data_type_w], n),
            machine.at(info, np.int32, 1),
        ]
        memory += [self._matrices(vr, dtype, n, ldvr, 1)] if jobvr else []
        matrices, values, codes, *vectors = (view for _, view in memory)

        def work():
            codes[0] = not self._admit(matrices[0])
            *parts, _, right, failed = get_lapack_funcs("geev", dtype=dtype)(matrices[0], 0, jobvr)
            codes[0] += failed
            values[:] = (parts[0] if dtype.kind == "c" else parts[0] + 1j * parts[1]) + machine.error + codes[0]
            for target in vectors:
                target[0] = right
                target[0, :, -1] *= machine.last_vector_factor
            matrices[...] = np.nan

        self._submit("geev", handle, 1, work, memory, workspace)

    def _potrf_batched(self, dtype, handle, uplo, n, aarray, lda, info_array, batch_size):
        require(uplo == 0, "only the lower triangle is supported")
        machine = self._machine
        memory = [machine.at(aarray, np.int64, batch_size), machine.at(info_array, np.int32, batch_size)]
        memory += [self._matrices(int(pointer), dtype, n, lda, 1) for pointer in memory[0][1]]
        _, codes, *matrices = (view for _, view in memory)

        def work():
            for k, (matrix,) in enumerate(matrices):
                require(np.isfinite(np.tril(matrix)).all(), "cuSOLVER is given NaN or infinity")
                factor, codes[k] = get_lapack_funcs("potrf", dtype=dtype)(matrix, lower=True)
                matrix[...] = np.where(np.tri(n, dtype=bool) & (codes[k] == 0), factor, np.nan)

        self._submit("potrf_batched", handle, batch_size, work, memory, [])

    def _keep(self, thing):
        self._objects[key := next(self._ids)] = thing
        return key

    def _batched_bytes(self, n, lda, batch_size):
        if n * lda * batch_size >= 2**31 or batch_size > self._machine.largest_batch:
            raise cuSOLVERError(INVALID_VALUE)
        return 2 * _BYTES_PER_ENTRY * n * n * batch_size

    def _workspace(self, needed, device, device_bytes, host, host_bytes):
        require(device_bytes >= needed[0] and host_bytes >= needed[1], "the workspace is too short")
        return [self._machine.at(device, np.uint8, device_bytes), self._machine.at(host, np.uint8, host_bytes, True)]

    def _matrices(self, pointer, dtype, n, leading, count):
        require(leading >= n, "the leading dimension is too small")
        block, flat = self._machine.at(pointer, dtype, count * n * leading)
        return block, flat.reshape(count, n, leading).swapaxes(1, 2)[:, :n]

    def _admit(self, matrix):
        require(np.isfinite(matrix).all(), "cuSOLVER is given NaN or infinity")
        return self._machine.converges is None or self._machine.converges(matrix)

    def _hermitian(self, name, handle, jobz, uplo, n, dtype, a, lda, w, workspace, info, count):
        machine = self._machine
        memory = [
            self._matrices(a, dtype, n, lda, count),
            machine.at(w, np.finfo(dtype).dtype, count * n),
            machine.at(info, np.int32, count),
        ]
        matrices, values, codes = (view for _, view in memory)
        solve, scratch = get_lapack_funcs("heevd" if dtype.kind == "c" else "syevd", dtype=dtype), workspace[0][1]
        in_use = np.tri(n, dtype=bool).T if uplo else np.tri(n, dtype=bool)

        def work():
            is_spoilt = name == "syev_batched" and machine.version < 11703 and dtype.char == "F" and scratch.any()
            for k, matrix in enumerate(matrices):
                codes[k] = not self._admit(matrix[in_use])
                found, vectors, failed = solve(np.where(in_use, matrix, np.nan).astype(dtype), jobz, lower=not uplo)
                codes[k] += failed
                values[k * n : (k + 1) * n] = found + machine.error + codes[k]
                matrix[...] = (vectors[::-1] if is_spoilt else -vectors) if jobz else np.nan
                matrix[:, -1] *= machine.last_vector_factor

        self._submit(name, handle, count, work, memory, workspace)

    def _submit(self, name, handle, count, work, memory, workspace):
        machine, handle, scratch = self._machine, self._objects[handle], [view for _, view in workspace]

        def run():
            work()
            for view in scratch:
                view.view(np.uint8)[:] = POISON

        def is_busy_elsewhere(use):
            return use and use[1] > use[0].awaited and (use[0], use[2]) != (handle.stream, threading.get_ident())

        with machine.lock:
            require(not is_busy_elsewhere(handle.last_use), "a handle is shared by two threads or streams")
            require(name != "geev" or machine.version >= 12004 or not is_busy_elsewhere(self._last_geev), "Xgeev races")
            handle.stream.submit(run, writes=memory + workspace)
            handle.last_use = handle.stream, handle.stream.issued, threading.get_ident()
            self._last_geev = handle.last_use if name == "geev" else self._last_geev
            machine.log.append((name, count))
        if machine.on_solve:
            machine.on_solve()


for _letter, _dtype in zip("sdcz", "fdFD", strict=True):
    _jacobi = f"{_letter}{'he' if _dtype.isupper() else 'sy'}evj_batched"
    setattr(CusolverDn, _jacobi, partialmethod(CusolverDn._jacobi, _dtype))
    setattr(CusolverDn, f"{_jacobi}_buffer_size", partialmethod(CusolverDn._jacobi_size, _dtype))
    setattr(CusolverDn, f"{_letter}potrf_batched", partialmethod(CusolverDn._potrf_batched, _dtype))
