package document

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
)

// WriteFile gives the file at path new content, and keeps its owner, group and
// permissions. Where it can, it replaces the file in one step, so that a reader
// or a crash finds the old content or the new. Links are followed. A device, a
// pipe or an open descriptor such as /dev/stdout is written to, not replaced.
func WriteFile(path string, data []byte) error {
	target, err := Target(path)
	if err != nil {
		return err
	}
	return cannotWrite(path, write(target, data))
}

// Target returns the file that a write to path would reach, whether or not it
// exists yet, or the reason why there is none.
func Target(path string) (string, error) {
	// This also meets a loop of links, or one that the system forbids following.
	if _, err := os.Stat(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", cannotWrite(path, err)
	}
	target := path
	for {
		// Nothing here may clean the path: ".." after a link is not the link's own folder.
		folder, name := filepath.Split(target)
		folder, err := filepath.EvalSymlinks(folder + ".")
		if err != nil {
			return "", cannotWrite(path, err)
		}
		target = filepath.Join(folder, name)
		link, err := os.Readlink(target)
		if err != nil || descriptorPath.MatchString(target) {
			return target, nil
		}
		target = link
		if !filepath.IsAbs(link) {
			target = folder + string(filepath.Separator) + link
		}
	}
}

// descriptorPath matches the name of an open descriptor, with its process if given and its number.
var descriptorPath = regexp.MustCompile(`^/(?:dev|proc/(\d+)(?:/task/\d+)?)/fd/(\d+)$`)

func cannotWrite(path string, err error) error {
	if err == nil {
		return nil
	}
	if step, ok := err.(*fs.PathError); ok { //nolint:errorlint // only a bare one, whose path may be a temporary file's
		err = step.Err
	}
	return fmt.Errorf("cannot write %s: %w", path, err)
}
