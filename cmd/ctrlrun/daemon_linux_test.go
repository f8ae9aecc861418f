package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/mflq/mflq/control/loop"
	"github.com/mflq/mflq/control/wire"
)

// patience bounds every wait on a daemon; no test depends on its length.
const patience = 20 * time.Second

// halving is u = clamp(1 − x/2) for a lone agent.
const halving = "format: mflq-policy/1\nK1: 0.25\nL1: 0.5\nu_ref: 1\nu_min: -1e9\nu_max: 1\n"

// A process is a running "ctrlrun run".
type process struct {
	*exec.Cmd
	t       *testing.T
	policy  string
	address string
	log     chan map[string]any
	stdout  bytes.Buffer
}

func require(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// prepareDaemon listens on a free port and never finds a state stale, unless flags say otherwise.
func prepareDaemon(t *testing.T, policy string, flags ...string) *process {
	p := &process{t: t, policy: filepath.Join(t.TempDir(), "policy.json"), log: make(chan map[string]any, 4096)}
	require(t, os.WriteFile(p.policy, []byte(policy), 0o600))
	p.Cmd = exec.Command("ctrlrun", append([]string{"run", p.policy, "--json", "--listen", ":0", "--timeout", "1m"}, flags...)...)
	p.Stdout = &p.stdout
	p.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // away from the terminal of whoever runs the tests
	return p
}

func startDaemon(t *testing.T, policy string, flags ...string) *process {
	return prepareDaemon(t, policy, flags...).start()
}

func (p *process) start() *process {
	stderr, err := p.StderrPipe()
	require(p.t, err, p.Start())
	p.t.Cleanup(func() { _, _ = p.Process.Kill(), p.Wait() })
	go func() {
		defer close(p.log)
		for lines := bufio.NewScanner(stderr); lines.Scan(); {
			var entry map[string]any
			if json.Unmarshal(lines.Bytes(), &entry) != nil {
				entry = map[string]any{"text": lines.Text()}
			}
			p.log <- entry
		}
	}()
	p.address = p.await("listening")["address"].(string)
	return p
}

// await returns the next log entry with the given message.
func (p *process) await(message string) map[string]any {
	p.t.Helper()
	var passed []map[string]any
	for timeout := time.After(patience); ; {
		select {
		case entry, open := <-p.log:
			if entry["msg"] == message {
				return entry
			} else if open {
				passed = append(passed, entry)
				continue
			}
		case <-timeout:
		}
		p.t.Fatalf("the daemon did not log %q, but %v", message, passed)
	}
}

func (p *process) reload(policy string) {
	require(p.t, os.WriteFile(p.policy, []byte(policy), 0o600), p.Process.Signal(syscall.SIGHUP))
}

func (p *process) stop() (stats loop.Stats) {
	p.t.Helper()
	require(p.t, p.Process.Signal(syscall.SIGTERM), p.Wait())
	require(p.t, json.Unmarshal(p.stdout.Bytes(), &stats))
	return stats
}

func (p *process) dial(states int) *wire.Client {
	client, err := wire.Dial(p.address, states)
	require(p.t, err)
	client.Timeout = patience
	p.t.Cleanup(func() { client.Close() })
	return client
}

// expectStep sends one agent's state, and checks the input.
func expectStep(t *testing.T, client *wire.Client, x, want float64) wire.Reply {
	t.Helper()
	reply, err := client.Step(wire.Request{X: []float64{x}})
	if err != nil || reply.U[0] != want {
		t.Fatalf("state %v: got %+v, %v; want %v", x, reply, err, want)
	}
	return reply
}

func sharedAddress(t *testing.T) string { return "shm:" + filepath.Join(t.TempDir(), "region") }

// compileC builds a program against the client's header, and skips the test without a compiler.
func compileC(t *testing.T, source string) string {
	if _, err := exec.LookPath("cc"); err != nil {
		t.Skip("no C compiler")
	}
	binary := filepath.Join(t.TempDir(), "client")
	cc := exec.Command("cc", "-std=c99", "-O2", "-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Werror", "-I../../control/wire", "-o", binary, source)
	if output, err := cc.CombinedOutput(); err != nil {
		t.Fatalf("%s", output)
	}
	return binary
}
