/* An extension module that calls batcheig from C. anisotropy.py builds and runs it. */
#include <Python.h>
#include <batcheig.h>

static const batcheig_api* api;

/* Takes the bytes of 3×3 float64 tensors, and returns the mean of their largest eigenvalue over their smallest. */
static PyObject* mean_ratio(PyObject* module, PyObject* bytes) {
  char* data;
  Py_ssize_t size;
  if (PyBytes_AsStringAndSize(bytes, &data, &size) < 0) return NULL;
  const ptrdiff_t count = size / sizeof(double[3][3]), shape[] = {count, 3, 3};

  const batcheig_task task = batcheig_default_task(BATCHEIG_EIGH, 3, 0, 0);
  batcheig_plan* plan;
  if (api->plan(&task, count, 0, &plan) < 0) return PyErr_Format(PyExc_ValueError, "%s", api->message());

  double (*w)[3] = PyMem_Malloc(count * sizeof *w), sum = 0;
  signed char* status = PyMem_Malloc(count);
  const batcheig_array input = {data, 'f', 8, 3, shape, NULL};
  const batcheig_array outputs[] = {{w, 'f', 8, 2, shape, NULL}, {status, 'i', 1, 1, shape, NULL}};

  PyThreadState* state = PyEval_SaveThread();
  const ptrdiff_t failures = api->solve(plan, &input, 1, outputs, 2, NULL);
  for (ptrdiff_t k = 0; failures >= 0 && k < count; ++k)
    if (status[k] == BATCHEIG_OK) sum += w[k][2] / w[k][0];
  PyEval_RestoreThread(state);

  api->release(plan), PyMem_Free(w), PyMem_Free(status);
  if (failures < 0) return PyErr_Format(PyExc_ValueError, "%s", api->message());
  return PyFloat_FromDouble(sum / (count - failures));
}

static PyMethodDef methods[] = {{"mean_ratio", mean_ratio, METH_O}, {NULL}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_anisotropy", NULL, -1, methods};

PyMODINIT_FUNC PyInit__anisotropy(void) {
  api = batcheig_import();
  return api ? PyModule_Create(&definition) : NULL;
}
