// Package native builds and calls the peers that are written in C and C++.
package native

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdlib.h>

typedef void (*way)(long calls, const double *in, double *out);
static way nth(void *ways, int i) { return ((way *)ways)[i]; }
static void call(way f, long calls, const double *in, double *out) { f(calls, in, out); }
*/
import "C"

import (
	"cmp"
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime"
	"unsafe"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/benchmarks/measure"
)

// Folder has the peers that match the kernels in use, from the repository's root.
var Folder = "build/peers/" + cmp.Or(os.Getenv("MFLQ_KERNELS"), "native") + "/"

// Build brings libraries up to date with this folder's Makefile. Suites
// run in the benchmarks folder.
func Build(libraries ...string) {
	args := []string{"-s", "-C", "native", fmt.Sprint("-j", runtime.NumCPU())}
	for _, library := range libraries {
		args = append(args, "../../"+Folder+library)
	}
	build := exec.Command("make", args...)
	build.Stderr = os.Stderr
	if err := build.Run(); err != nil {
		log.Fatalf("building the peers needs make, g++, Eigen (libeigen3-dev), and micromamba or a BLASFEO in the folder $BLASFEO: %v", err)
	}
}

// Ways returns each way that a library has of doing the work. They all write to out.
func Ways(library, work string, out []float64, inputs ...*mat.Dense) (ways []measure.Work) {
	path, symbol := C.CString("../"+Folder+library), C.CString(work+"_ways")
	defer C.free(unsafe.Pointer(path))
	defer C.free(unsafe.Pointer(symbol))
	handle := C.dlopen(path, C.RTLD_NOW)
	if handle == nil {
		log.Fatal(C.GoString(C.dlerror()))
	}
	var in []float64
	for _, m := range inputs {
		in = append(in, m.RawMatrix().Data...)
	}
	for list := C.dlsym(handle, symbol); C.nth(list, C.int(len(ways))) != nil; {
		way := C.nth(list, C.int(len(ways)))
		ways = append(ways, func(calls int) { C.call(way, C.long(calls), (*C.double)(&in[0]), (*C.double)(&out[0])) })
	}
	return ways
}
