package main

import (
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mflq/mflq/control/wire"
)

func TestBadReloadKeepsThePolicyAndSaysWhy(t *testing.T) {
	daemon := startDaemon(t, halving)
	client := daemon.dial(1)
	for policy, why := range map[string]string{
		`{"format": "mflq-policy/1", "K1": [[`:          "not valid YAML or JSON",
		"format: mflq-policy/1\nK1: [1, 1]\nL1: [1, 1]": "2 states",
		halving + "dt: 1":                               "changes dt",
		strings.Replace(halving, "u_max: 1", "", 1):     "drops u_max",
		strings.Replace(halving, "u_ref: 1", "", 1):     "drops u_ref",
		halving + "plant: {A: 2, B1: 1}":                "unstable",
	} {
		daemon.reload(policy)
		if got := daemon.await("reload refused; the running policy stays")["error"].(string); !strings.Contains(got, why) {
			t.Errorf("got %q, want %q", got, why)
		}
		if reply := expectStep(t, client, 4, -1); reply.Swaps != 0 {
			t.Errorf("%+v", reply)
		}
	}
}

func TestThousandReloadsUnderLoad(t *testing.T) {
	const reloads = 1000
	// After s swaps the gains are both s, so a reply from a mix of two policies would show.
	policy := func(swaps int) string { return fmt.Sprintf("format: mflq-policy/1\nK1: %d\nL1: %[1]d", swaps) }
	for _, rate := range []string{"0", "2000"} {
		daemon := startDaemon(t, policy(0), "--rate", rate)
		client, steps, ended := daemon.dial(1), uint64(0), make(chan error)
		go func() {
			for swaps := uint32(0); swaps < reloads; steps++ {
				reply, err := client.Step(wire.Request{X: []float64{1, 3}})
				if gain := float64(reply.Swaps); err != nil || reply.Swaps < swaps || reply.U[0] != -gain || reply.U[1] != -3*gain {
					ended <- fmt.Errorf("got %+v: %w", reply, err)
					return
				}
				swaps = reply.Swaps
			}
			ended <- nil
		}()
		for swaps := 1; swaps <= reloads; swaps++ {
			daemon.reload(policy(swaps))
			daemon.await("policy swapped")
		}
		require(t, <-ended)
		if stats := daemon.stop(); stats.Swaps != reloads || stats.Ticks < steps || stats.Failsafes != 0 {
			t.Errorf("rate %s, %d steps: %+v", rate, steps, stats)
		}
	}
}

func TestFullDiskCostsOnlyTheRecording(t *testing.T) {
	path := filepath.Join(t.TempDir(), "run.csv")
	daemon := startDaemon(t, halving, "--record", path)
	client, steps := daemon.dial(1), uint64(0)
	drive := func(count int) {
		for range count {
			expectStep(t, client, 4, -1)
			steps++
		}
	}
	// A limit on the file's size fails a write part way, as a full disk does.
	room := func(bytes uint64) {
		require(t, unix.Prlimit(daemon.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: 1 << 30}, nil))
	}
	room(1000)
	drive(200)
	daemon.await("cannot record; control goes on, and steps are dropped")
	room(1 << 30)
	drive(10)
	stats := daemon.stop()
	text, err := os.ReadFile(path)
	require(t, err)
	rows := uint64(strings.Count(string(text), ",0,4,-1,4,0,1,ok\n"))
	if stats.Dropped == 0 || stats.Recorded < 10 || stats.Recorded+stats.Dropped != steps || rows != stats.Recorded || uint64(strings.Count(string(text), ",")) != 8*(rows+1) {
		t.Errorf("%d steps gave %+v and\n%s", steps, stats, text)
	}
}

func TestStalledRecordingBlocksNeitherLoopNorExit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	require(t, syscall.Mkfifo(path, 0o600))
	unread, err := os.OpenFile(path, os.O_RDWR, 0)
	require(t, err)
	defer unread.Close()
	daemon := startDaemon(t, halving, "--record", path)
	client, x := daemon.dial(1), make([]float64, 4000)
	for range 200 {
		_, err := client.Step(wire.Request{X: x})
		require(t, err)
	}
	if stats := daemon.stop(); stats.Dropped == 0 || stats.Recorded+stats.Dropped != 200 {
		t.Errorf("%+v", stats)
	}
}

func TestSystemdHearsOfEachStage(t *testing.T) {
	path := filepath.Join(t.TempDir(), "notify")
	systemd, err := net.ListenPacket("unixgram", path)
	require(t, err, systemd.SetDeadline(time.Now().Add(patience)))
	defer systemd.Close()
	await := func(want string) {
		for message := make([]byte, 256); !strings.HasPrefix(string(message), want); {
			_, _, err := systemd.ReadFrom(message)
			require(t, err)
		}
	}
	daemon := prepareDaemon(t, halving)
	daemon.Env = append(os.Environ(), "NOTIFY_SOCKET="+path, "WATCHDOG_USEC=300000")
	daemon.start()
	await("READY=1")
	await("WATCHDOG=1")
	daemon.reload(halving)
	await("RELOADING=1\nMONOTONIC_USEC=")
	await("READY=1")
	daemon.stop()
	await("STOPPING=1")
}

func TestProcessorsAreGrantedOnlyIfAllAre(t *testing.T) {
	var allowed unix.CPUSet
	require(t, unix.SchedGetaffinity(0, &allowed))
	cpu := 0
	for !allowed.IsSet(cpu) {
		cpu++
	}
	for more, want := range map[string]string{"": "", ",1000": "all but [1000]", ",5000": "all but [5000]"} {
		grant := startDaemon(t, halving, "--cpu", fmt.Sprint(cpu, more)).stop().Grants[0]
		if grant.Granted != (want == "") || !strings.Contains(grant.Why, want) {
			t.Errorf("%+v", grant)
		}
	}
}

// DynamicUser would leave no directory to record in, and no user under which a client could open shared memory.
func TestSampleUnitHasAUserAndAPlaceToRecord(t *testing.T) {
	text, err := os.ReadFile("../../examples/ctrlrun.service")
	require(t, err)
	for key, want := range map[string]bool{"User": true, "StateDirectory": true, "DynamicUser": false} {
		if strings.Contains(string(text), "\n"+key+"=") != want {
			t.Errorf("%s is set: %v", key, !want)
		}
	}
}

func TestMetricsAndGrants(t *testing.T) {
	daemon := startDaemon(t, halving, "--metrics", ":0", "--cpu", "1000")
	url := daemon.await("serving metrics")["url"].(string)
	client := daemon.dial(1)
	expectStep(t, client, -4, 1)
	_, _ = client.Step(wire.Request{X: []float64{1}, Mean: []float64{math.NaN()}})
	response, err := http.Get(url)
	require(t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	require(t, err)
	for _, want := range []string{"mflq_clamped_ticks_total 1", `mflq_phase{phase="active"} 1`, "mflq_response_seconds_count 1"} {
		if !strings.Contains(string(page), want) || !strings.HasPrefix(url, "http://127.0.0.1:") {
			t.Errorf("%s lacks %s", url, want)
		}
	}
	if grants := daemon.stop().Grants; len(grants) != 1 || grants[0].Granted {
		t.Errorf("%+v", grants)
	}
}
