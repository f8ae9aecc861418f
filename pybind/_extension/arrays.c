// Python's arguments as Go reads them, and Go's arrays as NumPy's.
#include "extension.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

static PyObject *as_array, *as_ids;

int mflq_init_arrays(void) {
    import_array1(-1);
    PyObject *arrays = PyImport_ImportModule("mflq._arrays");
    if (!arrays) return -1;
    as_array = PyObject_GetAttrString(arrays, "as_argument");
    as_ids = as_array ? PyObject_GetAttrString(arrays, "as_ids") : NULL;
    Py_DECREF(arrays);
    return as_ids ? PyType_Ready(&ArgsType) : -1;
}

static PyObject *describe_list(Value *value, PyObject *list);

static int is_plain(PyObject *object) {
    PyArrayObject *array = (PyArrayObject *)object;
    return PyArray_CheckExact(object) && PyArray_TYPE(array) == NPY_DOUBLE && PyArray_ISCARRAY_RO(array);
}

int mflq_is_unlabelled(PyObject *object) {
    return PyArray_CheckExact(object) || object == Py_None || PyLong_Check(object) || PyFloat_Check(object) ||
           PyList_Check(object) || PyTuple_Check(object);
}

// Whether object is a bare array of integers or of floats that float64 can hold, in any order.
static int is_real_array(PyObject *object) {
    if (!PyArray_CheckExact(object)) return 0;
    int type = PyArray_TYPE((PyArrayObject *)object);
    return type == NPY_DOUBLE || type == NPY_FLOAT || PyTypeNum_ISSIGNED(type);
}

// An array of names or of bools is unlabelled, but as a game's key it needs Python's attention.
int mflq_needs_no_preparing(PyObject *object) {
    return PyArray_CheckExact(object) ? is_real_array(object) : mflq_is_unlabelled(object);
}

static int is_array_of(int type, PyObject *object) {
    PyArrayObject *array = (PyArrayObject *)object;
    return PyArray_CheckExact(object) && PyArray_EquivTypenums(PyArray_TYPE(array), type) && PyArray_ISCARRAY_RO(array);
}

// A list of numbers is an array, and so is an empty one.
static int is_list_of_members(PyObject *object) {
    if (!PyList_Check(object) && !PyTuple_Check(object)) return 0;
    Py_ssize_t count = PySequence_Fast_GET_SIZE(object);
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *item = PySequence_Fast_GET_ITEM(object, i);
        if (!PyUnicode_Check(item) && !Py_IS_TYPE(item, &HandleType)) return 0;
    }
    return count > 0;
}

static void describe_array(Value *value, PyArrayObject *array) {
    value->rank = PyArray_NDIM(array);
    value->data = PyArray_DATA(array);
    value->size = 1;
    for (int i = 0; i < value->rank; i++) {
        value->size *= PyArray_DIM(array, i);
        if (i < MAX_RANK) value->shape[i] = PyArray_DIM(array, i);
    }
}

static PyObject *describe_text(Value *value, PyObject *text) {
    PyObject *bytes = PyUnicode_EncodeFSDefault(text);
    if (!bytes) return NULL;
    value->rank = RANK_TEXT;
    value->data = PyBytes_AS_STRING(bytes);
    value->size = PyBytes_GET_SIZE(bytes);
    return bytes;
}

static PyObject *describe_number(Value *value, double number) {
    PyObject *owner = PyFloat_FromDouble(number);
    if (!owner) return NULL;
    value->data = &((PyFloatObject *)owner)->ob_fval;
    value->size = 1;
    return owner;
}

static int is_bare_list(PyObject *object) { return PyList_CheckExact(object) || PyTuple_CheckExact(object); }

// Whether object is floats and ints of 64 bits, in lists of the given shape.
static int has_numbers(PyObject *object, int rank, const npy_intp *shape) {
    if (rank == 0) {
        int overflow = 0;
        if (PyLong_CheckExact(object)) PyLong_AsLongLongAndOverflow(object, &overflow);
        return PyFloat_CheckExact(object) || (PyLong_CheckExact(object) && !overflow);
    }
    if (!is_bare_list(object) || PySequence_Fast_GET_SIZE(object) != shape[0]) return 0;
    for (npy_intp i = 0; i < shape[0]; i++) {
        if (!has_numbers(PySequence_Fast_GET_ITEM(object, i), rank - 1, shape + 1)) return 0;
    }
    return 1;
}

// Returns an array as Go reads it. Python takes whatever might have a mask or labels, or be refused.
static PyObject *converted(const char *name, PyObject *object) {
    npy_intp shape[2];
    int rank = 0;
    for (PyObject *first = object; rank < 2 && is_bare_list(first) && PySequence_Fast_GET_SIZE(first);) {
        shape[rank++] = PySequence_Fast_GET_SIZE(first);
        first = PySequence_Fast_GET_ITEM(first, 0);
    }
    if (is_real_array(object) || has_numbers(object, rank, shape)) {
        return PyArray_FROM_OTF(object, NPY_DOUBLE, NPY_ARRAY_IN_ARRAY | NPY_ARRAY_FORCECAST);
    }
    return PyObject_CallFunction(as_array, "sO", name, object);
}

// Fills value, which is zero but for its name, and returns the owner of its memory.
PyObject *mflq_describe(Value *value, PyObject *object) {
    if (is_plain(object)) {
        describe_array(value, (PyArrayObject *)object);
        return Py_NewRef(object);
    }
    if (object == Py_None) {
        value->rank = RANK_ABSENT;
        return Py_NewRef(object);
    }
    if (PyUnicode_Check(object)) return describe_text(value, object);
    if (PyFloat_Check(object)) return describe_number(value, PyFloat_AS_DOUBLE(object));
    value->is_boolean = PyBool_Check(object) || PyArray_IsScalar(object, Bool);
    if (PyLong_Check(object) || PyArray_IsScalar(object, Integer)) {
        PyObject *index = PyNumber_Index(object);
        if (!index) return NULL;
        uint64_t whole = PyLong_AsUnsignedLongLong(index);
        Py_DECREF(index);
        if (!PyErr_Occurred()) {
            value->whole = whole;
            return describe_number(value, (double)whole);
        }
        PyErr_Clear();
    }
    if (Py_IS_TYPE(object, &HandleType)) {
        value->rank = RANK_HANDLE;
        value->whole = PyLong_AsLongLong(object);
        return Py_NewRef(object);
    }
    if (Py_IS_TYPE(object, &ArgsType)) {
        value->rank = RANK_MEMBERS;
        value->data = mflq_values(object)->items;
        value->size = mflq_values(object)->count;
        return Py_NewRef(object);
    }
    if (is_list_of_members(object)) return describe_list(value, object);
    if (PyCallable_Check(object) && !PyObject_HasAttrString(object, "__array__")) {
        value->rank = RANK_CALLABLE;
        value->data = object;
        return Py_NewRef(object);
    }
    value->is_unsigned = is_array_of(NPY_UINT64, object);
    PyObject *array = value->is_unsigned ? Py_NewRef(object) : converted(value->name, object);
    if (array) describe_array(value, (PyArrayObject *)array);
    return array;
}

// As mflq_describe, and sets the name too.
PyObject *mflq_describe_named(Value *value, PyObject *name, PyObject *object) {
    value->name = PyUnicode_AsUTF8AndSize(name, &value->name_size);
    return value->name ? mflq_describe(value, object) : NULL;
}

// As mflq_describe for None, or for whole numbers, whose entries are then int64.
PyObject *mflq_describe_ids(Value *value, PyObject *ids) {
    if (ids == Py_None) return mflq_describe(value, ids);
    PyObject *array = is_array_of(NPY_INT64, ids) ? Py_NewRef(ids) : PyObject_CallOneArg(as_ids, ids);
    if (array) describe_array(value, (PyArrayObject *)array);
    return array;
}

// As mflq_describe for an array to be written: the caller's, or a new one for None.
PyObject *mflq_describe_output(Value *value, PyObject *out, int rank, const Py_ssize_t *shape) {
    PyArrayObject *array = (PyArrayObject *)out;
    if (out == Py_None) {
        out = PyArray_SimpleNew(rank, (npy_intp *)shape, NPY_DOUBLE);
    } else if (PyArray_Check(out) && PyArray_TYPE(array) == NPY_DOUBLE && PyArray_ISCARRAY(array)) {
        // as_array refuses a mask, which would hide what is written.
        PyObject *checked = is_plain(out) ? Py_NewRef(out) : PyObject_CallFunction(as_array, "sO", value->name, out);
        if (!checked) return NULL;
        Py_DECREF(checked);
        Py_INCREF(out);
    } else {
        return mflq_refuse("out must be a writable, C-contiguous NumPy array of float64");
    }
    if (out) describe_array(value, (PyArrayObject *)out);
    return out;
}

// Makes an array, with a copy of data if there is any. code is NumPy's letter for the type of its entries.
PyObject *mflq_array(int rank, const Py_ssize_t *shape, const void *data, char code) {
    PyObject *array = PyArray_SimpleNewFromDescr(rank, (npy_intp *)shape, PyArray_DescrFromType(code));
    if (array && data) memcpy(PyArray_DATA((PyArrayObject *)array), data, PyArray_NBYTES((PyArrayObject *)array));
    return array;
}

void *mflq_entries(PyObject *array) { return PyArray_DATA((PyArrayObject *)array); }

// Args holds the keyword arguments of one call. As an integer it is their bridge.Address.
typedef struct {
    PyObject_VAR_HEAD
    PyObject *names, *owners;
    Values values;
    Value items[];
} Args;

// names is a tuple, or NULL for none.
PyObject *mflq_args(PyObject *names, PyObject *const *values) {
    Py_ssize_t count = names ? PyTuple_GET_SIZE(names) : 0;
    Args *self = (Args *)PyType_GenericAlloc(&ArgsType, count);
    if (!self) return NULL;
    self->names = Py_XNewRef(names);
    self->values = (Values){self->items, count, count};
    if (!(self->owners = PyTuple_New(count))) goto fail;
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *owner = mflq_describe_named(&self->items[i], PyTuple_GET_ITEM(names, i), values[i]);
        if (!owner) goto fail;
        PyTuple_SET_ITEM(self->owners, i, owner);
    }
    return (PyObject *)self;
fail:
    Py_DECREF(self);
    return NULL;
}

// Describes a list as Args whose names are all the list's own.
static PyObject *describe_list(Value *value, PyObject *list) {
    PyObject *items = PySequence_Tuple(list);
    PyObject *name = items ? Py_BuildValue("(s)", value->name) : NULL;
    PyObject *names = name ? PySequence_Repeat(name, PyTuple_GET_SIZE(items)) : NULL;
    PyObject *members = names ? mflq_args(names, PySequence_Fast_ITEMS(items)) : NULL;
    PyObject *owner = members ? mflq_describe(value, members) : NULL;
    Py_XDECREF(items);
    Py_XDECREF(name);
    Py_XDECREF(names);
    Py_XDECREF(members);
    return owner;
}

Values *mflq_values(PyObject *args) {
    if (Py_IS_TYPE(args, &ArgsType)) return &((Args *)args)->values;
    PyErr_SetString(PyExc_TypeError, "expected the result of args()");
    return NULL;
}

static PyObject *args_address(PyObject *self) { return PyLong_FromVoidPtr(mflq_values(self)); }

static void args_dealloc(Args *self) {
    Py_XDECREF(self->names);
    Py_XDECREF(self->owners);
    PyObject_Free(self);
}

PyTypeObject ArgsType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "mflq._mflq.Args",
    .tp_basicsize = sizeof(Args),
    .tp_itemsize = sizeof(Value),
    .tp_dealloc = (destructor)args_dealloc,
    .tp_as_number = &(PyNumberMethods){.nb_index = args_address},
    .tp_flags = Py_TPFLAGS_DEFAULT,
};
