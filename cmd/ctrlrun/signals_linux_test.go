package main

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mflq/mflq/control/wire"
)

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(patience); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("it never happened that %s", what)
		}
	}
}

func (p *process) awaitStopped() {
	var status syscall.WaitStatus
	eventually(p.t, "the daemon stopped", func() bool {
		pid, _ := syscall.Wait4(p.Process.Pid, &status, syscall.WUNTRACED|syscall.WNOHANG, nil)
		return pid > 0 && status.Stopped()
	})
}

func TestRepeatedSignalsStillGiveTheSafeOutput(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGQUIT} {
		daemon := startDaemon(t, halving)
		peer := daemon.barePeer()
		peer.send(frameOf(1, 4)).expect("1 ok [-1]")
		for range 20 {
			require(t, daemon.Process.Signal(signal))
			time.Sleep(time.Millisecond)
		}
		require(t, daemon.Wait())
		peer.expect("1 failsafe [1]")
	}
}

func TestCtrlZGivesTheSafeOutputAndExpiresTheQueue(t *testing.T) {
	for _, rate := range []string{"0", "100"} {
		daemon := startDaemon(t, halving, "--rate", rate)
		peer := daemon.barePeer()
		after := func(repeated ...string) (got string) {
			for got = peer.next(); strings.Contains(strings.Join(repeated, "\n"), got); {
				got = peer.next()
			}
			return got
		}
		peer.send(frameOf(1, 4)).expect("1 ok [-1]")
		require(t, daemon.Process.Signal(syscall.SIGTSTP))
		daemon.awaitStopped()
		got := []string{after("1 ok [-1]")}
		peer.send(frameOf(2, 4)).send(frameOf(3, 4))
		require(t, daemon.Process.Signal(syscall.SIGCONT))
		got = append(got, peer.next())
		peer.send(frameOf(4, 4))
		got = append(got, after("3 failsafe [1]"))
		if fmt.Sprint(got) != "[1 failsafe [1] 3 failsafe [1] 4 ok [-1]]" {
			t.Errorf("rate %s: %q", rate, got)
		}
	}
}

func TestFramesSentToAStoppedDaemonAreStale(t *testing.T) {
	const timeout = 300 * time.Millisecond
	daemon := startDaemon(t, halving, "--timeout", timeout.String())
	peer := daemon.barePeer()
	require(t, daemon.Process.Signal(syscall.SIGSTOP))
	daemon.awaitStopped()
	peer.send(frameOf(1, 4)).send(frameOf(2, 4))
	time.Sleep(2 * timeout)
	require(t, daemon.Process.Signal(syscall.SIGCONT))
	peer.expect("2 failsafe [1]")
	peer.send(frameOf(3, 4)).expect("3 ok [-1]")
}

// startOnTerminal gives the daemon a controlling terminal, and returns the side that a terminal emulator holds.
func startOnTerminal(t *testing.T) (*process, *os.File) {
	emulator, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	require(t, err)
	t.Cleanup(func() { emulator.Close() })
	number, err := unix.IoctlGetUint32(int(emulator.Fd()), unix.TIOCGPTN)
	require(t, err, unix.IoctlSetPointerInt(int(emulator.Fd()), unix.TIOCSPTLCK, 0))
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	require(t, err)
	defer terminal.Close()
	daemon := prepareDaemon(t, halving)
	daemon.Stdin, daemon.SysProcAttr.Setctty = terminal, true
	return daemon.start(), emulator
}

func TestClosingTheTerminalDoesNotReload(t *testing.T) {
	daemon, emulator := startOnTerminal(t)
	client := daemon.dial(1)
	daemon.reload(halving)
	daemon.await("policy swapped")

	require(t, os.WriteFile(daemon.policy, []byte(strings.Replace(halving, "L1: 0.5", "L1: 1", 1)), 0o600), emulator.Close())
	daemon.await("the terminal has closed; the running policy stays")
	require(t, daemon.Process.Signal(syscall.SIGHUP)) // as a shell passes it on
	daemon.await("the terminal has closed; the running policy stays")
	expectStep(t, client, 4, -1)

	time.Sleep(time.Second) // well past the hang-up
	require(t, daemon.Process.Signal(syscall.SIGHUP))
	daemon.await("policy swapped")
	expectStep(t, client, 4, -3)
}

func TestFullPipeBlocksNeitherReloadsNorExit(t *testing.T) {
	for _, takesSummary := range []bool{false, true} {
		unread, full, err := os.Pipe()
		require(t, err)
		defer unread.Close()
		size, err := unix.FcntlInt(full.Fd(), unix.F_GETPIPE_SZ, 0)
		require(t, err)
		_, err = full.Write(make([]byte, size))
		require(t, err)

		address := sharedAddress(t)
		daemon := prepareDaemon(t, halving, "--listen", address)
		daemon.Stderr = full
		if takesSummary {
			daemon.Stdout = full
		}
		require(t, daemon.Start(), full.Close())
		defer time.AfterFunc(patience, func() { _ = daemon.Process.Kill() }).Stop()
		t.Cleanup(func() { _ = daemon.Process.Kill() })
		var client *wire.Client
		eventually(t, "the daemon listened", func() bool {
			client, err = wire.Dial(address, 1)
			return err == nil
		})
		defer client.Close()
		client.Timeout = patience
		for swaps := range uint32(3) {
			eventually(t, "the policy was swapped", func() bool { return expectStep(t, client, 4, -1).Swaps == swaps })
			daemon.reload(halving)
		}
		require(t, daemon.Process.Signal(syscall.SIGTERM))
		_ = daemon.Wait()
		if status := daemon.ProcessState.ExitCode(); status != map[bool]int{true: 1}[takesSummary] {
			t.Errorf("with the summary on the pipe: %v; status %d", takesSummary, status)
		}
	}
}
