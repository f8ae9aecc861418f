package shm

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRegionIsPrivateAndHasOneOfEachSide(t *testing.T) {
	path := filepath.Join(t.TempDir(), "region")
	refused := func(want string) func(*Region, error) {
		return func(_ *Region, err error) {
			t.Helper()
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Fatalf("got %v, want %q", err, want)
			}
		}
	}
	daemon, err := Create(path, 2, 1, 4)
	if err != nil {
		t.Fatal(err)
	}
	if info, _ := os.Stat(path); info.Mode().Perm() != 0o600 {
		t.Errorf("the mode is %v", info.Mode())
	}
	client, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	refused("another daemon")(Create(path, 2, 1, 4))
	refused("already has a client")(Open(path))
	refused("limit")(Create(path, 512, 512, 1<<20))
	client.Close()
	daemon.Close()
	refused("no daemon")(Open(path))

	const precious = "a file that someone needs, and that is no region"
	if err := os.WriteFile(path, []byte(precious), 0o600); err != nil {
		t.Fatal(err)
	}
	refused("not a daemon's")(Create(path, 2, 1, 4))
	refused("not a daemon's")(Open(path))
	if kept, _ := os.ReadFile(path); string(kept) != precious {
		t.Error("the file was changed")
	}
}

func TestHalfWrittenFrameIsNeverRead(t *testing.T) {
	memory, got := make([]byte, 88), make([]byte, 8)
	var first, successor, reader Slot
	first.attach(memory)
	reader.attach(memory)
	first.Write([]byte("old"))
	first.stamp.Add(1) // the writer dies as its next write begins
	if _, ok := reader.Read(got, 10); ok {
		t.Error("read during a write")
	}
	successor.attach(memory)
	successor.Write([]byte("new"))
	if length, _ := reader.Read(got, 1); string(got[:length]) != "new" {
		t.Errorf("got %q", got[:length])
	}
	if _, ok := reader.Read(got, 1); ok {
		t.Error("read one frame twice")
	}
}
