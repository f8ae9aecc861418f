// Stepper and FleetStepper are the bases of mflq.Controller and mflq.Fleet. Their methods
// are called on every tick, so no Python code runs between the user and Go.
#include "extension.h"

#include <structmember.h>

typedef struct {
    PyObject_HEAD
    PyObject *handle;
    int64_t id;
    Py_ssize_t inputs;
} Stepper;

enum { X, XBAR, OUT, PARAMETERS, T = PARAMETERS };

// Sorts a call's arguments into the slots of their names, in order of position.
static int unpack(PyObject **slots, const char *const *names, Py_ssize_t count, PyObject *const *args,
                  Py_ssize_t positional, Py_ssize_t most, PyObject *keywords) {
    if (positional > most) {
        PyErr_Format(PyExc_TypeError, "at most %zd positional arguments are taken, not %zd", most, positional);
        return 0;
    }
    for (Py_ssize_t i = 0; i < count; i++) slots[i] = i < positional ? args[i] : Py_None;
    for (Py_ssize_t k = 0; keywords && k < PyTuple_GET_SIZE(keywords); k++) {
        PyObject *keyword = PyTuple_GET_ITEM(keywords, k);
        Py_ssize_t i = positional;
        while (i < count && PyUnicode_CompareWithASCIIString(keyword, names[i])) i++;
        if (i == count) {
            PyErr_Format(PyExc_TypeError, "unexpected or repeated argument %R", keyword);
            return 0;
        }
        slots[i] = args[positional + k];
    }
    return 1;
}

static PyObject *run(Stepper *self, PyObject *x, PyObject *xbar, PyObject *out, PyObject *t, int many) {
    if (!mflq_usable()) return NULL;
    if (!self->handle) return mflq_refuse("the controller has no policy");
    Py_ssize_t at = -1;  // bridge.Untimed
    if (t != Py_None) {
        at = PyIndex_Check(t) ? PyNumber_AsSsize_t(t, NULL) : -1;
        if (at < 0) return PyErr_Occurred() ? NULL : mflq_refuse("t must be a whole number of steps, from 0");
    }
    Value values[PARAMETERS] = {[X] = {many ? "X" : "x", 1}, [XBAR] = {"xbar", 4}, [OUT] = {"out", 3}};
    PyObject *u = NULL;
    x = mflq_describe(&values[X], x);
    xbar = x ? mflq_describe(&values[XBAR], xbar) : NULL;
    if (xbar) {
        Py_ssize_t shape[] = {values[X].rank == 2 ? values[X].shape[0] : 0, self->inputs};
        u = mflq_describe_output(&values[OUT], out, many ? 2 : 1, many ? shape : shape + 1);
    }
    if (u && goStep(self->id, values, at, many)) Py_CLEAR(u);
    Py_XDECREF(x);
    Py_XDECREF(xbar);
    return u;
}

PyDoc_STRVAR(step_doc,
    "step($self, x, xbar, out=None, *, t=None)\n--\n\n"
    "Return one agent's input, u = clamp(u_ref - K1 (x - xbar) - L1 (xbar - x_ref)).\n\n"
    "x is the agent's state and xbar the population's mean, each of n entries.\n"
    "out, a float64 array of m entries that overlaps neither, saves an allocation.\n"
    "t is the step's number, from 0, which a policy with a horizon needs.\n"
    "A state that is not finite raises InputError.");

static PyObject *step(Stepper *self, PyObject *const *args, Py_ssize_t positional, PyObject *keywords) {
    static const char *const names[] = {"x", "xbar", "out", "t"};
    PyObject *given[T + 1];
    if (!unpack(given, names, T + 1, args, positional, 3, keywords)) return NULL;
    return run(self, given[0], given[1], given[2], given[T], 0);
}

PyDoc_STRVAR(step_all_doc,
    "step_all($self, X, out=None, *, xbar=None, t=None)\n--\n\n"
    "Return the inputs, (agents, m), of agents whose states are the rows of X, (agents, n).\n\n"
    "xbar is the mean of the rows, unless X is only part of the population and it is given.");

static PyObject *step_all(Stepper *self, PyObject *const *args, Py_ssize_t positional, PyObject *keywords) {
    static const char *const names[] = {"X", "out", "xbar", "t"};
    PyObject *given[T + 1];
    if (!unpack(given, names, T + 1, args, positional, 2, keywords)) return NULL;
    return run(self, given[0], given[2], given[1], given[T], 1);
}

PyDoc_STRVAR(step_fleet_doc,
    "step($self, Y, ids=None, x_ref=None, u_ref=None, out=None, *, xbar=None)\n--\n\n"
    "Return the inputs, (agents, m), for a row of readings from each agent, and take them as sent.\n\n"
    "A flat Y is one agent, and gives a flat u. A row that is not finite is no error: see status.\n"
    "ids are whole numbers that tell the agents apart from step to step; None means their places.\n"
    "x_ref and u_ref are one row or a row each, and hold for this step alone.\n"
    "out, a float64 array that overlaps no other argument, saves an allocation.\n"
    "xbar is the mean state of a wider population, if Y is only part of one.");

// The order of bridge.FleetArgs.
enum { FLEET_Y, FLEET_IDS, FLEET_X_REF, FLEET_U_REF, FLEET_OUT, FLEET_XBAR, FLEET_PARAMETERS };

static PyObject *step_fleet(Stepper *self, PyObject *const *args, Py_ssize_t positional, PyObject *keywords) {
    static const char *const names[] = {"Y", "ids", "x_ref", "u_ref", "out", "xbar"};
    PyObject *given[FLEET_PARAMETERS], *owners[FLEET_PARAMETERS], *u = NULL;
    if (!unpack(given, names, FLEET_PARAMETERS, args, positional, FLEET_XBAR, keywords) || !mflq_usable()) return NULL;
    if (!self->handle) return mflq_refuse("the fleet has no policy");
    Value values[FLEET_PARAMETERS], *y = &values[FLEET_Y];
    int described = 0;
    for (; described < FLEET_PARAMETERS; described++) {
        Value *value = &values[described];
        PyObject *object = given[described];
        *value = (Value){names[described], strlen(names[described])};
        if (described == FLEET_OUT) {
            Py_ssize_t many = y->rank == 2, shape[] = {y->shape[0], self->inputs};
            owners[described] = mflq_describe_output(value, object, 1 + many, shape + !many);
        } else {
            owners[described] = described == FLEET_IDS ? mflq_describe_ids(value, object) : mflq_describe(value, object);
        }
        if (!owners[described]) break;
    }
    if (described == FLEET_PARAMETERS && !goStepFleet(self->id, values)) u = Py_NewRef(owners[FLEET_OUT]);
    while (described--) Py_DECREF(owners[described]);
    return u;
}

static int stepper_init(Stepper *self, PyObject *args, PyObject *keywords) {
    if (self->handle) {
        // Another thread may be stepping through the handle that this would drop.
        mflq_refuse("this %s cannot be given a second policy; make a new one", Py_TYPE(self)->tp_name);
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

static PyMemberDef members[] = {{"_handle", T_OBJECT_EX, offsetof(Stepper, handle), READONLY}, {NULL}};

#define STEPPER_SLOTS                                                                                  \
    .tp_basicsize = sizeof(Stepper), .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,             \
    .tp_new = PyType_GenericNew, .tp_init = (initproc)stepper_init, .tp_dealloc = (destructor)stepper_dealloc, \
    .tp_members = members

PyTypeObject StepperType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "mflq._mflq.Stepper",
    STEPPER_SLOTS,
    .tp_methods = (PyMethodDef[]){
        {"step", (PyCFunction)step, METH_FASTCALL | METH_KEYWORDS, step_doc},
        {"step_all", (PyCFunction)step_all, METH_FASTCALL | METH_KEYWORDS, step_all_doc},
        {NULL},
    },
};

PyTypeObject FleetStepperType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "mflq._mflq.FleetStepper",
    STEPPER_SLOTS,
    .tp_methods = (PyMethodDef[]){{"step", (PyCFunction)step_fleet, METH_FASTCALL | METH_KEYWORDS, step_fleet_doc}, {NULL}},
};
