// The hand-written part of the extension module; gopy generates the rest.
#ifndef MFLQ_EXTENSION_H
#define MFLQ_EXTENSION_H

#include <Python.h>
#include <stdint.h>

enum { RANK_TEXT = -1, RANK_ABSENT = -2, RANK_HANDLE = -3, RANK_CALLABLE = -4, RANK_MEMBERS = -5, MAX_RANK = 3 };

// The twin of bridge.Value.
typedef struct {
    const char *name;
    Py_ssize_t name_size, rank, shape[MAX_RANK], size;
    void *data;
    uint64_t whole;
    _Bool is_unsigned, is_boolean; // gopy defines a bool of its own
} Value;

// The twin of bridge.Args, a Go slice.
typedef struct {
    Value *items;
    Py_ssize_t count, capacity;
} Values;

// Written in glue.go. All need the GIL, and set an exception when they fail.
PyObject *goRead(int64_t handle, char *name, Py_ssize_t size);
PyObject *goDirect(char *name, Py_ssize_t size, Values *args);
int goStep(int64_t controller, Value *x_xbar_out, int64_t t, int many);
int goStepFleet(int64_t fleet, Value *args);
void goRelease(int64_t handle);
void goAwaitStart(void);

// module.c
extern int mflq_forked;
extern PyTypeObject HandleType;
int mflq_init(PyObject *module);
int mflq_usable(void);
PyObject *mflq_error(const char *kind, PyObject *message);
void mflq_raise(PyObject *error);
PyObject *mflq_refuse(const char *format, ...);
PyObject *mflq_handle(int64_t id);
PyObject *mflq_read(PyObject *handle, PyObject *name);
PyObject *mflq_none(void);
PyObject *mflq_list_add(PyObject *list, PyObject *item);
PyObject *mflq_dict_add(PyObject *dict, PyObject *key, PyObject *item);
int mflq_check_signals(void);

// arrays.c
extern PyTypeObject ArgsType;
int mflq_init_arrays(void);
int mflq_is_unlabelled(PyObject *object);
int mflq_needs_no_preparing(PyObject *object);
PyObject *mflq_args(PyObject *names, PyObject *const *values);
Values *mflq_values(PyObject *args);
PyObject *mflq_describe(Value *value, PyObject *object);
PyObject *mflq_describe_named(Value *value, PyObject *name, PyObject *object);
PyObject *mflq_describe_ids(Value *value, PyObject *ids);
PyObject *mflq_describe_output(Value *value, PyObject *out, int rank, const Py_ssize_t *shape);
PyObject *mflq_array(int rank, const Py_ssize_t *shape, const void *data, char code);
void *mflq_entries(PyObject *array);

// held.c
int mflq_init_held(PyObject *module);

// stepper.c
extern PyTypeObject StepperType, FleetStepperType;

#endif
