// What the module adds to gopy's functions: handles, exceptions, threads and the guard against fork.
#include "extension.h"

#include <pthread.h>
#include <sys/resource.h>

static PyObject *errors;

// A forked child has Go's locks but none of its threads, so entering Go there could hang.
int mflq_forked;

static void mark_forked(void) { mflq_forked = 1; }

int mflq_usable(void) {
    if (!mflq_forked) return 1;
    mflq_raise(mflq_error("Error", PyUnicode_FromString(
        "mflq cannot run in a process that was forked after importing it; start processes with "
        "multiprocessing.get_context('spawn'), or use threads")));
    return 0;
}

// The functions below take over their Python arguments, and pass on a NULL among them.

PyObject *mflq_error(const char *kind, PyObject *message) {
    return PyObject_CallMethod(errors, kind, "N", message);
}

void mflq_raise(PyObject *error) {
    if (error) PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
}

PyObject *mflq_list_add(PyObject *list, PyObject *item) {
    if (!item || PyList_Append(list, item) < 0) Py_CLEAR(list);
    Py_XDECREF(item);
    return list;
}

PyObject *mflq_dict_add(PyObject *dict, PyObject *key, PyObject *item) {
    if (!key || !item || PyDict_SetItem(dict, key, item) < 0) Py_CLEAR(dict);
    Py_XDECREF(key);
    Py_XDECREF(item);
    return dict;
}

PyObject *mflq_refuse(const char *format, ...) {
    va_list args;
    va_start(args, format);
    mflq_raise(mflq_error("InputError", PyUnicode_FromFormatV(format, args)));
    va_end(args);
    return NULL;
}

PyObject *mflq_none(void) { Py_RETURN_NONE; }

int mflq_check_signals(void) {
    PyGILState_STATE state = PyGILState_Ensure();
    int status = PyErr_CheckSignals();
    PyGILState_Release(state);
    return status;
}

// Handle owns a bridge.Handle, and as an integer is that handle.
typedef struct {
    PyObject_HEAD
    int64_t id;
} Handle;

PyObject *mflq_handle(int64_t id) {
    Handle *self = PyObject_New(Handle, &HandleType);
    if (self) self->id = id;
    return (PyObject *)self;
}

static void handle_dealloc(Handle *self) {
    if (!mflq_forked) goRelease(self->id);
    PyObject_Free(self);
}

static PyObject *handle_id(Handle *self) { return PyLong_FromLongLong(self->id); }

PyObject *mflq_read(PyObject *handle, PyObject *name) {
    if (!Py_IS_TYPE(handle, &HandleType)) return PyErr_Format(PyExc_TypeError, "expected a handle");
    Py_ssize_t size;
    const char *text = PyUnicode_AsUTF8AndSize(name, &size);
    return text && mflq_usable() ? goRead(((Handle *)handle)->id, (char *)text, size) : NULL;
}

PyTypeObject HandleType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "mflq._mflq.Handle",
    .tp_basicsize = sizeof(Handle),
    .tp_dealloc = (destructor)handle_dealloc,
    .tp_as_number = &(PyNumberMethods){.nb_index = (unaryfunc)handle_id},
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_methods = (PyMethodDef[]){{"read", mflq_read, METH_O}, {NULL}},
};

// given(keywords) is args(**keywords) for the many keys of a table, and leaves out those that are None.
static PyObject *given_keys(PyObject *module, PyObject *keywords) {
    if (!PyDict_Check(keywords)) return PyErr_Format(PyExc_TypeError, "given() needs a dict");
    PyObject *name, *value;
    Py_ssize_t count = 0;
    for (Py_ssize_t at = 0; PyDict_Next(keywords, &at, &name, &value);) count += value != Py_None;
    PyObject *names = PyTuple_New(count), *values = names ? PyTuple_New(count) : NULL;
    for (Py_ssize_t at = 0, i = 0; values && i < count && PyDict_Next(keywords, &at, &name, &value);) {
        if (value == Py_None) continue;
        PyTuple_SET_ITEM(names, i, Py_NewRef(name));
        PyTuple_SET_ITEM(values, i++, Py_NewRef(value));
    }
    PyObject *args = values ? mflq_args(names, PySequence_Fast_ITEMS(values)) : NULL;
    Py_XDECREF(names);
    Py_XDECREF(values);
    return args;
}

// Calls pair[0] if no argument can have labels, and otherwise pair[1].
static PyObject *dispatch(PyObject *pair, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    int plain = 1;
    for (Py_ssize_t i = count + (names ? PyTuple_GET_SIZE(names) : 0); i-- && plain;) plain = mflq_is_unlabelled(args[i]);
    return PyObject_Vectorcall(PyTuple_GET_ITEM(pair, !plain), args, count, names);
}

// unless_labelled(plain, labelled) joins two functions, so that plain arrays meet no Python code on their way.
static PyObject *unless_labelled(PyObject *module, PyObject *pair) {
    static PyMethodDef joined = {"step", (PyCFunction)dispatch, METH_FASTCALL | METH_KEYWORDS};
    if (PyTuple_GET_SIZE(pair) != 2) return PyErr_Format(PyExc_TypeError, "unless_labelled() needs two functions");
    return PyCFunction_New(&joined, pair);
}

// args(**keywords) makes Args, to nest in a call or to return from a callback.
static PyObject *group(PyObject *module, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    return count ? PyErr_Format(PyExc_TypeError, "args() takes keywords only") : mflq_args(names, args);
}

// call(function, **keywords) calls one of gopy's functions and takes charge of the handle that it returns.
static PyObject *call(PyObject *module, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    if (count != 1) return PyErr_Format(PyExc_TypeError, "call() needs a function and keywords");
    PyObject *given = mflq_usable() ? mflq_args(names, args + 1) : NULL;
    PyObject *id = given ? PyObject_CallOneArg(args[0], given) : NULL;
    PyObject *handle = id ? mflq_handle(PyLong_AsLongLong(id)) : NULL;
    Py_XDECREF(given);
    Py_XDECREF(id);
    return handle;
}

// direct(name, **keywords) calls a function of bridge.Direct, and returns its result.
static PyObject *direct(PyObject *module, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    if (count != 1) return PyErr_Format(PyExc_TypeError, "direct() needs a name and keywords");
    Py_ssize_t size;
    const char *name = PyUnicode_AsUTF8AndSize(args[0], &size);
    PyObject *given = name && mflq_usable() ? mflq_args(names, args + 1) : NULL;
    PyObject *result = given ? goDirect((char *)name, size, mflq_values(given)) : NULL;
    Py_XDECREF(given);
    return result;
}

static void run_thread(void *function) {
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *result = PyObject_CallNoArgs(function);
    if (!result) PyErr_WriteUnraisable(function);
    Py_XDECREF(result);
    Py_DECREF(function);
    PyGILState_Release(state);
}

// start_thread(function) starts a thread of the system's, even if gevent has made Python's into greenlets.
static PyObject *start_thread(PyObject *module, PyObject *function) {
    if (!mflq_usable()) return NULL;
    if (PyThread_start_new_thread(run_thread, Py_NewRef(function)) != PYTHREAD_INVALID_THREAD_ID) Py_RETURN_NONE;
    Py_DECREF(function);
    return PyErr_Format(PyExc_RuntimeError, "cannot start a thread");
}

static PyMethodDef functions[] = {
    {"args", (PyCFunction)group, METH_FASTCALL | METH_KEYWORDS},
    {"unless_labelled", unless_labelled, METH_VARARGS},
    {"given", given_keys, METH_O},
    {"call", (PyCFunction)call, METH_FASTCALL | METH_KEYWORDS},
    {"direct", (PyCFunction)direct, METH_FASTCALL | METH_KEYWORDS},
    {"start_thread", start_thread, METH_O},
    {NULL},
};

// Go raises the limit on open files as it starts, which breaks select() in the host and its children.
static struct rlimit open_files;

// The priority puts this before the constructor that starts Go.
__attribute__((constructor(101))) static void save_file_limit(void) { getrlimit(RLIMIT_NOFILE, &open_files); }

int mflq_init(PyObject *module) {
    goAwaitStart();
    setrlimit(RLIMIT_NOFILE, &open_files);
    pthread_atfork(NULL, NULL, mark_forked);
    errors = PyImport_ImportModule("mflq._errors");
    int failed = !errors || mflq_init_arrays() || mflq_init_held(module) || PyModule_AddFunctions(module, functions) ||
                 PyModule_AddType(module, &ArgsType) || PyModule_AddType(module, &HandleType) ||
                 PyModule_AddType(module, &StepperType) || PyModule_AddType(module, &FleetStepperType);
    return -failed;
}
