// Stepper is the base of mflq.Controller. Its two methods are called on every
// tick, so no Python code runs between the user and Go.
#include "extension.h"

#include <structmember.h>

typedef struct {
    PyObject_HEAD
    PyObject *handle;
    int64_t id;
    Py_ssize_t inputs;
} Stepper;

enum { X, XBAR, OUT, PARAMETERS };

// Sorts a call's arguments into the slots of their names, in order of position.
static int unpack(PyObject **slots, const char *const *names, PyObject *const *args, Py_ssize_t positional,
                  Py_ssize_t most, PyObject *keywords) {
    if (positional > most) {
        PyErr_Format(PyExc_TypeError, "at most %zd positional arguments are taken, not %zd", most, positional);
        return 0;
    }
    for (Py_ssize_t i = 0; i < PARAMETERS; i++) slots[i] = i < positional ? args[i] : Py_None;
    for (Py_ssize_t k = 0; keywords && k < PyTuple_GET_SIZE(keywords); k++) {
        PyObject *keyword = PyTuple_GET_ITEM(keywords, k);
        Py_ssize_t i = positional;
        while (i < PARAMETERS && PyUnicode_CompareWithASCIIString(keyword, names[i])) i++;
        if (i == PARAMETERS) {
            PyErr_Format(PyExc_TypeError, "unexpected or repeated argument %R", keyword);
            return 0;
        }
        slots[i] = args[positional + k];
    }
    return 1;
}

static PyObject *run(Stepper *self, PyObject *x, PyObject *xbar, PyObject *out, int many) {
    if (!mflq_usable()) return NULL;
    if (!self->handle) return mflq_refuse("the controller has no policy");
    Value values[PARAMETERS] = {[X] = {many ? "X" : "x", 1}, [XBAR] = {"xbar", 4}, [OUT] = {"out", 3}};
    PyObject *u = NULL;
    x = mflq_describe(&values[X], x);
    xbar = x ? mflq_describe(&values[XBAR], xbar) : NULL;
    if (xbar) {
        Py_ssize_t shape[] = {values[X].rank == 2 ? values[X].shape[0] : 0, self->inputs};
        u = mflq_describe_output(&values[OUT], out, many ? 2 : 1, many ? shape : shape + 1);
    }
    if (u && goStep(self->id, values, many)) Py_CLEAR(u);
    Py_XDECREF(x);
    Py_XDECREF(xbar);
    return u;
}

PyDoc_STRVAR(step_doc,
    "step($self, x, xbar, out=None)\n--\n\n"
    "Return one agent's input, u = clamp(u_ref - K1 (x - xbar) - L1 (xbar - x_ref)).\n\n"
    "x is the agent's state and xbar the population's mean, each of n entries.\n"
    "out, a float64 array of m entries that overlaps neither, saves an allocation.\n"
    "A state that is not finite raises InputError.");

static PyObject *step(Stepper *self, PyObject *const *args, Py_ssize_t positional, PyObject *keywords) {
    static const char *const names[] = {"x", "xbar", "out"};
    PyObject *given[PARAMETERS];
    return unpack(given, names, args, positional, 3, keywords) ? run(self, given[0], given[1], given[2], 0) : NULL;
}

PyDoc_STRVAR(step_all_doc,
    "step_all($self, X, out=None, *, xbar=None)\n--\n\n"
    "Return the inputs, (agents, m), of agents whose states are the rows of X, (agents, n).\n\n"
    "xbar is the mean of the rows, unless X is only part of the population and it is given.");

static PyObject *step_all(Stepper *self, PyObject *const *args, Py_ssize_t positional, PyObject *keywords) {
    static const char *const names[] = {"X", "out", "xbar"};
    PyObject *given[PARAMETERS];
    return unpack(given, names, args, positional, 2, keywords) ? run(self, given[0], given[2], given[1], 1) : NULL;
}

static int stepper_init(Stepper *self, PyObject *args, PyObject *keywords) {
    if (self->handle) {
        // Another thread may be stepping through the handle that this would drop.
        mflq_refuse("a controller cannot be given a second policy; make a new one");
        return -1;
    }
    PyObject *handle;
    if (!PyArg_ParseTuple(args, "On", &handle, &self->inputs)) return -1;
    self->id = PyLong_AsLongLong(handle);
    if (PyErr_Occurred()) return -1;
    self->handle = Py_NewRef(handle);
    return 0;
}

static void stepper_dealloc(Stepper *self) {
    Py_XDECREF(self->handle);
    Py_TYPE(self)->tp_free(self);
}

PyTypeObject StepperType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "mflq._mflq.Stepper",
    .tp_basicsize = sizeof(Stepper),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .tp_new = PyType_GenericNew,
    .tp_init = (initproc)stepper_init,
    .tp_dealloc = (destructor)stepper_dealloc,
    .tp_members = (PyMemberDef[]){{"_handle", T_OBJECT_EX, offsetof(Stepper, handle), READONLY}, {NULL}},
    .tp_methods = (PyMethodDef[]){
        {"step", (PyCFunction)step, METH_FASTCALL | METH_KEYWORDS, step_doc},
        {"step_all", (PyCFunction)step_all, METH_FASTCALL | METH_KEYWORDS, step_all_doc},
        {NULL},
    },
};
