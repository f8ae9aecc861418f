package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

const otherUser, otherGroup = 4321, 8765

func must(t *testing.T, steps ...error) {
	t.Helper()
	if err := errors.Join(steps...); err != nil {
		t.Fatal(err)
	}
}

func holds(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); string(got) != want {
		t.Errorf("%s holds %.40q, not %q (%v)", path, got, want, err)
	}
}

func status(t *testing.T, path string) (info unix.Stat_t) {
	t.Helper()
	must(t, unix.Stat(path, &info))
	return info
}

// othersFile returns a file of another user's, in a new working folder that is open to all.
func othersFile(t *testing.T, mode os.FileMode) string {
	t.Chdir(t.TempDir())
	must(t, os.Chmod(".", 0o777), os.WriteFile("file", []byte("old content"), 0), os.Chmod("file", mode))
	if err := os.Chown("file", otherUser, otherGroup); err != nil {
		t.Skip("cannot give a file away:", err)
	}
	return "file"
}

func TestWriteFileAddsToAnOpenDescriptor(t *testing.T) {
	for _, flag := range []int{0, os.O_APPEND} {
		path := filepath.Join(t.TempDir(), "log")
		log, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flag, 0o600)
		must(t, err)
		for _, folder := range []string{"/dev/fd", "/proc/self/fd"} {
			_, err = log.WriteString("line ")
			must(t, err, WriteFile(fmt.Sprintf("%s/%d", folder, log.Fd()), []byte("file ")))
		}
		must(t, log.Close())
		holds(t, path, "line file line file ")
	}
}

func TestWriteFileFollowsDanglingLinks(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.MkdirAll("a/b", 0o700), os.Symlink("a/b", "folder"), os.Symlink("../target", "a/b/second"),
		os.Symlink("folder/second", "first"), WriteFile("first", []byte("new")))
	holds(t, "a/target", "new")
	must(t, os.Symlink("loop", "loop"), os.Symlink("missing/file", "astray"))
	for link, want := range map[string]error{"loop": unix.ELOOP, "astray": unix.ENOENT} {
		if err := WriteFile(link, nil); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", link, err, want)
		}
	}
}

func TestWriteFileKeepsOwnerAndGroupInOneStep(t *testing.T) {
	path := othersFile(t, 0o640)
	before := status(t, path)
	must(t, WriteFile(path, []byte("new")))
	if after := status(t, path); after.Uid != otherUser || after.Gid != otherGroup || after.Mode != before.Mode || after.Ino == before.Ino {
		t.Errorf("%+v became %+v", before, after)
	}
}

func TestANewFileTakesItsFoldersGroup(t *testing.T) {
	othersFile(t, 0o600)
	must(t, os.Chown(".", 0, otherGroup), os.Chmod(".", 0o770|os.ModeSetgid), WriteFile("new", nil))
	if group := status(t, "new").Gid; group != otherGroup {
		t.Error("the group is", group)
	}
}

func TestWriteFileKeepsExtendedAttributes(t *testing.T) {
	path, value := filepath.Join(t.TempDir(), "file"), make([]byte, 4)
	must(t, WriteFile(path, nil))
	if err := unix.Setxattr(path, "user.note", []byte("kept"), 0); err != nil {
		t.Skip(err)
	}
	must(t, WriteFile(path, []byte("new")))
	if _, err := unix.Getxattr(path, "user.note", value); err != nil || string(value) != "kept" {
		t.Errorf("got %q, %v", value, err)
	}
}

func TestAThirdUserCannotTakeAFileOver(t *testing.T) {
	for mode, want := range map[os.FileMode]string{0o666: "new", 0o644: "old content"} {
		t.Run(mode.String(), func(t *testing.T) {
			path := othersFile(t, mode)
			runtime.LockOSThread() // the user is this thread's alone
			must(t, unix.Setfsuid(otherUser+1))
			err := WriteFile(path, []byte("new"))
			must(t, unix.Setfsuid(0))
			holds(t, path, want)
			if files, _ := os.ReadDir("."); (err == nil) != (want == "new") || status(t, path).Uid != otherUser || len(files) != 1 {
				t.Errorf("got %v, and the files %v", err, files)
			}
		})
	}
}

func TestWriteFileReachesAMountedFile(t *testing.T) {
	runtime.LockOSThread() // the mounts are this thread's alone, and end with it
	if unix.Unshare(unix.CLONE_NEWNS) != nil || unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "") != nil {
		t.Skip("cannot mount")
	}
	disk, mounted := t.TempDir(), filepath.Join(t.TempDir(), "mounted")
	source := filepath.Join(disk, "source")
	must(t, unix.Mount("tmpfs", disk, "tmpfs", 0, "size=64k"), os.WriteFile(source, []byte("old content"), 0o600),
		os.WriteFile(mounted, nil, 0o600), unix.Mount(source, mounted, "", unix.MS_BIND, ""))
	t.Cleanup(func() { must(t, unix.Unmount(mounted, 0), unix.Unmount(disk, 0)) })

	must(t, WriteFile(mounted, []byte("new")))
	holds(t, source, "new")
	if err := WriteFile(mounted, bytes.Repeat([]byte("x"), 1<<20)); !errors.Is(err, unix.ENOSPC) {
		t.Error("on a full disk:", err)
	}
	holds(t, source, "new")
}

func TestAStreamThatFailsLeavesTheFileAsItWas(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, WriteFile("file", []byte("old content")))
	interrupted := errors.New("interrupted")
	half := func(w io.Writer) error { return errors.Join(fixed([]byte("half"))(w), interrupted) }
	for _, err := range []error{StreamFile("file", half), StreamFile("new", half), overwrite("file", half)} {
		if !errors.Is(err, interrupted) {
			t.Error(err)
		}
	}
	holds(t, "file", "old content")
	if files, _ := os.ReadDir("."); len(files) != 1 {
		t.Error(files)
	}
}
