// Command benchmarks runs the comparisons with peers and prints their ratios.
// From the repository's root, "make bench" sets it up and runs it.
//
// A suite is a Go program in a folder here, or a script under python/, that
// prints one [measure.Measurement] a line. Arguments name the suites to run;
// the default is all.
package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mflq/mflq/benchmarks/measure"
)

func main() {
	python := flag.String("python", "python3", "the interpreter that has mflq and its peers")
	flag.Parse()
	log.SetFlags(0)
	suites := flag.Args()
	if len(suites) == 0 {
		suites = allSuites()
	}
	var all []measure.Measurement
	var failed []string
	for _, suite := range suites {
		log.Println("running", suite)
		measurements, err := run(suite, *python)
		if err != nil {
			failed = append(failed, fmt.Sprintf("%s (%v)", suite, err))
		}
		all = append(all, measurements...)
	}
	printTables(os.Stdout, all)
	if failed != nil {
		log.Fatalln("failed:", strings.Join(failed, ", "))
	}
}

// notSuites are the scripts that print no measurements against peers.
var notSuites = []string{"timing.py", "accuracy.py", "samples.py"}

func allSuites() (suites []string) {
	programs, _ := filepath.Glob("*/main.go")
	for _, program := range programs {
		suites = append(suites, filepath.Dir(program))
	}
	scripts, _ := filepath.Glob("python/*.py")
	return append(suites, slices.DeleteFunc(scripts, func(script string) bool {
		return slices.Contains(notSuites, filepath.Base(script))
	})...)
}

// run takes a suite's name, perhaps followed by its own arguments.
func run(suite, python string) (measurements []measure.Measurement, err error) {
	words := strings.Fields(suite)
	command := exec.Command("go", append([]string{"run", "./" + words[0]}, words[1:]...)...)
	if filepath.Ext(words[0]) == ".py" {
		command = exec.Command(python, words...)
	}
	command.Stderr = os.Stderr
	output, err := command.Output()
	for lines := bufio.NewScanner(bytes.NewReader(output)); lines.Scan(); {
		var m measure.Measurement
		if json.Unmarshal(lines.Bytes(), &m) == nil {
			measurements = append(measurements, m)
		} else {
			log.Println(lines.Text())
		}
	}
	return measurements, err
}
