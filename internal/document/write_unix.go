//go:build linux || darwin

package document

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"
)

// irreplaceable are the errors of a file that may be written but not replaced: it is
// another user's (EINVAL if a container cannot name that user), its folder is
// read-only, or it is a mount point.
var irreplaceable = []error{fs.ErrPermission, unix.EINVAL, unix.EROFS, unix.EBUSY}

func write(target string, data []byte) error {
	if parts := descriptorPath.FindStringSubmatch(target); parts != nil {
		return writeDescriptor(target, parts[1], parts[2], data)
	}
	old, err := os.Stat(target)
	if err != nil {
		return replace(target, nil, data)
	}
	if !old.Mode().IsRegular() {
		return os.WriteFile(target, data, 0o666)
	}
	err = replace(target, old, data)
	if slices.ContainsFunc(irreplaceable, func(cause error) bool { return errors.Is(err, cause) }) {
		return overwrite(target, data)
	}
	return err
}

// writeDescriptor writes where the descriptor's own next write would go. Opening
// its name would start again from the beginning of a file, and fails for a socket.
func writeDescriptor(path, process, number string, data []byte) error {
	var fd int
	var err error
	if process == "" || process == strconv.Itoa(os.Getpid()) {
		fd, _ = strconv.Atoi(number)
		fd, err = unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	} else {
		fd, err = unix.Open(path, unix.O_WRONLY|unix.O_APPEND|unix.O_CLOEXEC, 0)
	}
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), path)
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

// replace renames a new file over the old one, if there is any.
func replace(target string, old fs.FileInfo, data []byte) error {
	// A file takes its group and default ACL from the folder in which it is made.
	file, err := renameio.NewPendingFile(target, renameio.WithTempDir(filepath.Dir(target)),
		renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	if old != nil {
		if err := copyOwner(file.File, old); err != nil {
			return err
		}
		copyAttributes(file.File, target)
	}
	if _, err := file.Write(data); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

func copyOwner(file *os.File, old fs.FileInfo) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	want, have := old.Sys().(*syscall.Stat_t), info.Sys().(*syscall.Stat_t)
	if have.Uid == want.Uid && have.Gid == want.Gid {
		return nil // some file systems refuse every chown
	}
	return file.Chown(int(want.Uid), int(want.Gid))
}

// attributeBytes is Linux's limit on an extended attribute, and on the list of their names.
const attributeBytes = 64 << 10

// copyAttributes copies the extended attributes, which on Linux hold the ACL and the
// SELinux label. Like cp -a, it passes over those that the system will not let it set.
func copyAttributes(file *os.File, from string) {
	buffer := make([]byte, attributeBytes)
	size, err := unix.Listxattr(from, buffer)
	if err != nil {
		return
	}
	for name := range strings.SplitSeq(string(buffer[:size]), "\x00") {
		if size, err := unix.Getxattr(from, name, buffer); err == nil {
			_ = unix.Fsetxattr(int(file.Fd()), name, buffer[:size], 0)
		}
	}
}

// overwrite writes in place, and puts the old content back if that fails.
func overwrite(target string, data []byte) error {
	file, err := os.OpenFile(target, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	old, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	err = fill(file, data)
	if err != nil && fill(file, old) != nil {
		return fmt.Errorf("%w; the old content could not be put back", err)
	}
	return err
}

// fill empties the file first, as new numbers followed by old ones could still parse.
func fill(file *os.File, data []byte) error {
	if err := file.Truncate(0); err != nil {
		return err
	}
	if _, err := file.WriteAt(data, 0); err != nil {
		return err
	}
	return file.Sync()
}
