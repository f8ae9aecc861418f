// Quick ways to make the objects of mflq._held, and to fetch their parts.
#include "extension.h"

#include <structmember.h>

static PyObject *handle_name, *no_arguments;

// Returns an instance of a subclass of Held, without calling its __init__. It takes over handle, and passes on NULL.
static PyObject *hold(PyTypeObject *type, PyObject *handle) {
    PyObject *held = handle ? PyBaseObject_Type.tp_new(type, no_arguments, NULL) : NULL;
    if (held && PyObject_GenericSetAttr(held, handle_name, handle) < 0) Py_CLEAR(held);
    Py_XDECREF(handle);
    return held;
}

// held(cls, handle) is Held._of.
static PyObject *held(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    if (count != 2 || !PyType_Check(args[0])) return PyErr_Format(PyExc_TypeError, "held() needs a class and a handle");
    return hold((PyTypeObject *)args[0], Py_NewRef(args[1]));
}

// Calls a class as Python would have: through its __new__ and __init__.
static PyObject *construct(PyObject *type, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    PyObject *positional = PyTuple_New(count), *keywords = positional ? PyDict_New() : NULL;
    for (Py_ssize_t i = 0; keywords && i < count; i++) PyTuple_SET_ITEM(positional, i, Py_NewRef(args[i]));
    for (Py_ssize_t i = 0; keywords && names && i < PyTuple_GET_SIZE(names); i++) {
        keywords = mflq_dict_add(keywords, Py_NewRef(PyTuple_GET_ITEM(names, i)), Py_NewRef(args[count + i]));
    }
    PyObject *made = keywords ? PyType_Type.tp_call(type, positional, keywords) : NULL;
    Py_XDECREF(positional);
    Py_XDECREF(keywords);
    return made;
}

static PyObject *make_game(PyObject *type, PyObject *const *args, size_t flags, PyObject *names) {
    enum { MOST_KEYS = 64 };
    Py_ssize_t count = PyVectorcall_NARGS(flags), given = names ? PyTuple_GET_SIZE(names) : 0;
    int plain = !count && given <= MOST_KEYS;
    for (Py_ssize_t i = 0; plain && i < given; i++) plain = mflq_needs_no_preparing(args[i]);
    if (!plain) return construct(type, args, count, names);
    if (!mflq_usable()) return NULL;
    Value items[MOST_KEYS];
    PyObject *owners[MOST_KEYS];
    Py_ssize_t described = 0;
    for (; described < given; described++) {
        items[described] = (Value){0};
        owners[described] = mflq_describe_named(&items[described], PyTuple_GET_ITEM(names, described), args[described]);
        if (!owners[described]) break;
    }
    Value keys = {.name = "keys", .name_size = 4, .rank = RANK_MEMBERS, .data = items, .size = given};
    PyObject *handle = described == given ? goDirect("game", 4, &(Values){&keys, 1, 1}) : NULL;
    while (described--) Py_DECREF(owners[described]);
    return hold((PyTypeObject *)type, handle);
}

// bypass_init(Game) sends plain keys straight to Go, as binding the fifty keywords of __init__ takes
// as long as a small solve. A subclass does not inherit this, so its own __init__ runs.
static PyObject *bypass_init(PyObject *module, PyObject *type) {
    if (!PyType_Check(type)) return PyErr_Format(PyExc_TypeError, "bypass_init() needs a class");
    ((PyTypeObject *)type)->tp_vectorcall = make_game;
    Py_RETURN_NONE;
}

// Part is the base of mflq._held.part, which sets its members.
typedef struct {
    PyObject_HEAD
    PyObject *name, *key, *convert;
} Part;

// Reads the part from Go and keeps it on the instance, where the next lookup finds it first.
static PyObject *part_get(Part *self, PyObject *held, PyObject *type) {
    if (!held || held == Py_None) return Py_NewRef(self);
    if (!self->name || !self->key || !self->convert) return PyErr_Format(PyExc_TypeError, "a part must belong to a class");
    PyObject *handle = PyObject_GetAttr(held, handle_name);
    PyObject *value = handle ? mflq_read(handle, self->key) : NULL;
    Py_XDECREF(handle);
    if (value && self->convert != Py_None) Py_SETREF(value, PyObject_CallOneArg(self->convert, value));
    PyObject *parts = value ? PyObject_GenericGetDict(held, NULL) : NULL;
    PyObject *kept = parts ? Py_XNewRef(PyDict_SetDefault(parts, self->name, value)) : NULL;
    Py_XDECREF(parts);
    Py_XDECREF(value);
    return kept;
}

static void part_dealloc(Part *self) {
    Py_XDECREF(self->name);
    Py_XDECREF(self->key);
    Py_XDECREF(self->convert);
    Py_TYPE(self)->tp_free(self);
}

static PyTypeObject PartType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "mflq._mflq.Part",
    .tp_basicsize = sizeof(Part),
    .tp_new = PyType_GenericNew,
    .tp_dealloc = (destructor)part_dealloc,
    .tp_descr_get = (descrgetfunc)part_get,
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .tp_members = (PyMemberDef[]){
        {"_name", T_OBJECT_EX, offsetof(Part, name)},
        {"_key", T_OBJECT_EX, offsetof(Part, key)},
        {"_convert", T_OBJECT_EX, offsetof(Part, convert)},
        {NULL},
    },
};

static PyMethodDef functions[] = {
    {"held", (PyCFunction)held, METH_FASTCALL},
    {"bypass_init", bypass_init, METH_O},
    {NULL},
};

int mflq_init_held(PyObject *module) {
    handle_name = PyUnicode_InternFromString("_handle");
    no_arguments = handle_name ? PyTuple_New(0) : NULL;
    return -(!no_arguments || PyModule_AddFunctions(module, functions) || PyModule_AddType(module, &PartType));
}
