/* Calling batcheig from a C, C++ or Cython extension. Include Python.h and then batcheig.h, which includes this file.
   Nothing is linked. Later releases only append to the table and to the task, whose new members default to zero, and
   they go on reading the earlier versions. */
#ifndef BATCHEIG_API_H
#define BATCHEIG_API_H

#include <math.h>
#include <stddef.h>
#include <string.h>

#include "batcheig.h"

#define BATCHEIG_API_VERSION 1

enum batcheig_error { BATCHEIG_BAD_ARGUMENT = -1, BATCHEIG_NO_MEMORY = -2, BATCHEIG_OTHER_ERROR = -3 };

/* As NumPy describes an array, in this machine's byte order. */
typedef struct batcheig_array {
  void* data;
  int kind; /* 'b', 'i', 'u', 'f' or 'c' */
  int item_size;
  int rank;
  const ptrdiff_t* shape;
  const ptrdiff_t* strides; /* in bytes; NULL for C order */
} batcheig_array;

/* A checked task and the way to solve it. It never changes, so threads may share it. */
typedef struct batcheig_plan batcheig_plan;

typedef struct batcheig_api {
  int version;

  /* Chooses the CPU backend as a call from Python would, for stacks of about `count` matrices. `threads` is the most to
     use, or 0 for the process's default. Returns 0 or an error. This alone runs Python, and takes the GIL for that. */
  int (*plan)(const batcheig_task* task, ptrdiff_t count, int threads, batcheig_plan** plan);

  /* Solves a stack of any length. The inputs are `a` and, with a pencil, `b`. The outputs are in SciPy's order, and
     are followed by the status: one `batcheig_status` a matrix, as int8. Its shape is the batch's, to which the inputs
     broadcast, and `where` too, if that mask is not NULL. No output may overlap another array.
     Returns how many matrices failed, or an error. The outputs of a failed or skipped matrix are NaN, or -1. */
  ptrdiff_t (*solve)(const batcheig_plan* plan, const batcheig_array* inputs, int input_count,
                     const batcheig_array* outputs, int output_count, const batcheig_array* where);

  void (*release)(batcheig_plan* plan);

  /* Describes this thread's latest error, until its next one. */
  const char* (*message)(void);
} batcheig_api;

/* A task for all the values of n×n matrices and no vectors, with every option at its default. */
static inline batcheig_task batcheig_default_task(int operation, int n, int is_complex, int is_single) {
  batcheig_task task;
  memset(&task, 0, sizeof task);
  task.version = BATCHEIG_TASK_VERSION;
  task.operation = operation;
  task.n = task.count = n;
  task.is_complex = is_complex;
  task.is_single = task.single_output = is_single;
  task.floor = -HUGE_VAL;
  task.rounding = 4.0 * (n < 4 ? 4 : n) * ldexp(1, is_single ? -23 : -52);
  return task;
}

#ifdef Py_PYTHON_H
/* Call once, with the GIL. Returns NULL and sets an exception if batcheig is missing or older than this header. */
static inline const batcheig_api* batcheig_import(void) {
  const batcheig_api* api = (const batcheig_api*)PyCapsule_Import("batcheig._native.c_api", 0);
  if (!api || api->version >= BATCHEIG_API_VERSION) return api;
  PyErr_SetString(PyExc_ImportError, "this module was built for a newer batcheig");
  return NULL;
}
#endif

#endif
