//go:build linux || darwin

package document

import (
	"errors"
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

func write(target string, content Content) error {
	if descriptorPath.MatchString(target) {
		return writeThrough(openDescriptor, target, content)
	}
	old, err := os.Stat(target)
	if err != nil {
		return replace(target, nil, content)
	}
	if !old.Mode().IsRegular() {
		return writeThrough(create, target, content)
	}
	err = replace(target, old, content)
	if slices.ContainsFunc(irreplaceable, func(cause error) bool { return errors.Is(err, cause) }) {
		return overwrite(target, content)
	}
	return err
}

// openDescriptor returns a file that writes where the descriptor's own next write would go.
// Opening its name would start again from the beginning of a file, and fails for a socket.
func openDescriptor(path string) (*os.File, error) {
	parts := descriptorPath.FindStringSubmatch(path)
	process, number := parts[1], parts[2]
	var fd int
	var err error
	if process == "" || process == strconv.Itoa(os.Getpid()) {
		fd, _ = strconv.Atoi(number)
		fd, err = unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	} else {
		fd, err = unix.Open(path, unix.O_WRONLY|unix.O_APPEND|unix.O_CLOEXEC, 0)
	}
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), path), nil
}

// replace renames a new file over the old one, if there is any.
func replace(target string, old fs.FileInfo, content Content) error {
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
	if err := content(file); err != nil {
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
