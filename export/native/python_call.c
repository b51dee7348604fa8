/* Model.scores for one sample, as a built-in function of Python. Through ctypes, the call takes several times as long
 * as a small network. Only the shared library has this, and only edge/runtimes/native.py calls it.
 *
 * It needs no header of Python's, as it keeps to the stable ABI and to the array's fields that NumPy 1 and 2 share. */
#include <stdint.h>
#include <string.h>

#include "radaredge.h"

typedef struct object object;

typedef struct { /* PyMethodDef */
    const char *name;
    object *(*function)(object *self, object *arguments, object *keywords);
    int flags;
    const char *doc;
} method;

typedef struct { /* PyArrayObject, from the last field of the header that all objects have */
    const object *type;
    void *data;
    int rank;
    const intptr_t *shape, *strides;
    const object *base, *dtype;
    int flags;
} array;

enum { TAKES_ARGUMENTS = 0x1, TAKES_KEYWORDS = 0x2 }; /* METH_VARARGS, METH_KEYWORDS */
enum { IN_C_ORDER = 0x1, ALIGNED = 0x100 };           /* NPY_ARRAY_C_CONTIGUOUS, NPY_ARRAY_ALIGNED */

/* Weak, so that the library also loads into programs without Python. */
#define PYTHON __attribute__((weak))
PYTHON object *PyCFunction_NewEx(method *, object *self, object *module);
PYTHON object *PyObject_Call(object *function, object *arguments, object *keywords);
PYTHON object *PyTuple_GetItem(object *, intptr_t);
PYTHON intptr_t PyTuple_Size(object *);
PYTHON void Py_DecRef(object *);
PYTHON void *PyEval_SaveThread(void);
PYTHON void PyEval_RestoreThread(void *);

/* The tuple that a function is made from. The workspace is bytes: one that says whether it is in use, then the arena. */
enum { EXAMPLE, SUBCLASS, WORKSPACE, NEW_ARRAY, NEW_ARRAY_ARGUMENTS, GENERAL };

static size_t header_bytes; /* more in a Python without the global lock */

static const array *fields(const object *any) {
    return (const array *)((const char *)any + header_bytes - sizeof(object *));
}

static int is_like(const array *batch, const array *example, const object *subclass) {
    return (batch->type == example->type || batch->type == subclass) && batch->dtype == example->dtype &&
           batch->rank == example->rank && !memcmp(batch->shape, example->shape, example->rank * sizeof(intptr_t)) &&
           !(~batch->flags & (IN_C_ORDER | ALIGNED));
}

static int has_answered(const array *batch, const array *scores, const array *workspace) {
    char *in_use = workspace->data;
    if (__atomic_exchange_n(in_use, 1, __ATOMIC_ACQUIRE)) return 0; /* by another thread */
    void *thread = PyEval_SaveThread();
    int status = radaredge_run(batch->data, 1, scores->data, NULL, in_use + 1, (size_t)workspace->shape[0] - 1);
    __atomic_store_n(in_use, 0, __ATOMIC_RELEASE);
    PyEval_RestoreThread(thread);
    return status == RADAREDGE_OK;
}

/* Everything else goes the general way, which also names what is wrong with a sample. */
static object *scores_of(object *parts, object *arguments, object *keywords) {
#define PART(place) PyTuple_GetItem(parts, place)
    const array *batch = !keywords && PyTuple_Size(arguments) == 1 ? fields(PyTuple_GetItem(arguments, 0)) : NULL;
    if (batch && is_like(batch, fields(PART(EXAMPLE)), PART(SUBCLASS))) {
        object *scores = PyObject_Call(PART(NEW_ARRAY), PART(NEW_ARRAY_ARGUMENTS), NULL);
        if (!scores || has_answered(batch, fields(scores), fields(PART(WORKSPACE)))) return scores;
        Py_DecRef(scores);
    }
    return PyObject_Call(PART(GENERAL), arguments, keywords);
}

__attribute__((visibility("default"))) object *radaredge_python_scores(object *parts, size_t object_bytes) {
    static method definition = {"scores", scores_of, TAKES_ARGUMENTS | TAKES_KEYWORDS,
                                "scores($self, /, batch)\n--\n\n(n, *input_shape) -> (n, classes)"};
    header_bytes = object_bytes;
    return PyCFunction_NewEx(&definition, parts, NULL);
}
