package main

// This file joins gopy's generated package. It is the only hand-written Go
// that touches Python's objects.

// #include "extension.h"
import "C"

import (
	"errors"
	"io/fs"
	"syscall"
	"unsafe"

	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/pybind/internal/bridge"
)

// This fails to compile if the twins differ in size.
var _ [C.sizeof_Value]byte = [unsafe.Sizeof(bridge.Value{})]byte{}

func init() { bridge.Python = interpreter{} }

//export goRead
func goRead(handle C.int64_t, name *C.char, size C.Py_ssize_t) *C.PyObject {
	return reply(bridge.Handle(handle).Read(borrow(name, size)))
}

//export goDirect
func goDirect(name *C.char, size C.Py_ssize_t, args *C.Values) *C.PyObject {
	return reply(bridge.CallDirect(borrow(name, size), *(*bridge.Args)(unsafe.Pointer(args))))
}

//export goStep
func goStep(controller C.int64_t, values *C.Value, t C.int64_t, many C.int) C.int {
	v := (*[3]bridge.Value)(unsafe.Pointer(values))
	return code(bridge.Step(bridge.Handle(controller), &v[0], &v[1], &v[2], int(t), many != 0))
}

//export goStepFleet
func goStepFleet(fleet C.int64_t, values *C.Value) C.int {
	return code(bridge.StepFleet(bridge.Handle(fleet), (*bridge.FleetArgs)(unsafe.Pointer(values))))
}

// code raises err, and returns −1 if there is one.
func code(err error) C.int {
	if err != nil {
		raise(err)
		return -1
	}
	return 0
}

//export goRelease
func goRelease(handle C.int64_t) { bridge.Handle(handle).Release() }

// Go starts on a thread of its own, and every call into it waits for that to end.
//
//export goAwaitStart
func goAwaitStart() {}

func borrow(text *C.char, size C.Py_ssize_t) string {
	return unsafe.String((*byte)(unsafe.Pointer(text)), size)
}

func reply(value any, err error) *C.PyObject {
	if err != nil {
		raise(err)
		return nil
	}
	return toPython(value)
}

// raise sets the exception for err. gopy's functions are patched to call it too.
func raise(err error) {
	if C.PyErr_Occurred() == nil {
		C.mflq_raise(toPython(err))
	}
}

// exceptionName returns the class of mflq._errors that err becomes.
func exceptionName(err error) string {
	switch {
	case errors.As(err, new(*fs.PathError)), errors.As(err, new(syscall.Errno)):
		return "FileError"
	case errors.Is(err, fault.ErrNotConverged):
		return "NotConverged"
	case errors.Is(err, fault.ErrNoSolution):
		return "NoSolution"
	case errors.Is(err, fault.ErrInput):
		return "InputError"
	}
	return "Error"
}

// toPython returns a new reference to the twin of a value from bridge.Export,
// or nil with an exception set.
func toPython(value any) *C.PyObject {
	switch value := value.(type) {
	case bool:
		return C.PyBool_FromLong(C.long(boolGoToPy(value)))
	case int64:
		return C.PyLong_FromLongLong(C.longlong(value))
	case float64:
		return C.PyFloat_FromDouble(C.double(value))
	case string:
		return C.PyUnicode_DecodeFSDefaultAndSize((*C.char)(unsafe.Pointer(unsafe.StringData(value))), C.Py_ssize_t(len(value)))
	case error:
		name := C.CString(exceptionName(value))
		defer C.free(unsafe.Pointer(name))
		return C.mflq_error(name, toPython(fault.FromZero(value)))
	case bridge.Opaque:
		return C.mflq_handle(C.int64_t(bridge.Keep(value.Value)))
	case []uint64:
		return newArray([]int{len(value)}, value, 'L')
	case bridge.Array:
		if len(value.Shape) == 0 {
			return toPython(value.Data[0])
		}
		return newArray(value.Shape, value.Data, 'd')
	case bridge.Unfilled:
		return filled(value)
	case []any:
		list := C.PyList_New(0)
		for i := 0; i < len(value) && list != nil; i++ {
			list = C.mflq_list_add(list, toPython(value[i]))
		}
		return list
	case bridge.Record:
		dict := C.PyDict_New()
		for key, item := range value {
			if dict != nil {
				dict = C.mflq_dict_add(dict, toPython(key), toPython(item))
			}
		}
		return dict
	}
	return C.mflq_none()
}

func newArray[T any](shape []int, data []T, code C.char) *C.PyObject {
	return C.mflq_array(C.int(len(shape)), (*C.Py_ssize_t)(unsafe.Pointer(&shape[0])), unsafe.Pointer(unsafe.SliceData(data)), code)
}

func filled(m bridge.Unfilled) *C.PyObject {
	array := newArray[float64]([]int{m.Rows, m.Cols}, nil, 'd')
	if array == nil {
		return nil
	}
	warnings, err := m.Fill(unsafe.Slice((*float64)(C.mflq_entries(array)), m.Rows*m.Cols))
	if err != nil {
		C.Py_DecRef(array)
		return reply(nil, err)
	}
	if warnings != nil {
		return C.mflq_list_add(C.mflq_list_add(C.PyList_New(0), array), toPython(warnings))
	}
	return array
}

type interpreter struct{}

func (interpreter) OwnsThread() bool { return C.PyGILState_GetThisThreadState() != nil }

func (interpreter) WithoutGIL(work func()) {
	defer C.PyEval_RestoreThread(C.PyEval_SaveThread())
	work()
}

func (interpreter) CheckSignals() error {
	if C.mflq_check_signals() != 0 {
		return bridge.ErrRaised
	}
	return nil
}

func (interpreter) Call(f bridge.Callable, keywords bridge.Record, use func(bridge.Args)) error {
	exported := bridge.Export(keywords)
	defer C.PyGILState_Release(C.PyGILState_Ensure())
	dict := toPython(exported)
	if dict == nil {
		return bridge.ErrRaised
	}
	defer C.Py_DecRef(dict)
	result := C.PyObject_VectorcallDict((*C.PyObject)(f), nil, 0, dict)
	if result == nil {
		return bridge.ErrRaised
	}
	defer C.Py_DecRef(result)
	if use != nil {
		values := C.mflq_values(result)
		if values == nil {
			return bridge.ErrRaised
		}
		use(*(*bridge.Args)(unsafe.Pointer(values)))
	}
	return nil
}
