package document

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
)

// WriteFile gives the file at path new content, and keeps its owner, group and
// permissions. Where it can, it replaces the file in one step, so that a reader
// or a crash finds the old content or the new. Links are followed. A device, a
// pipe or an open descriptor such as /dev/stdout is written to, not replaced.
func WriteFile(path string, data []byte) error { return StreamFile(path, fixed(data)) }

// Content writes a whole file. It may be called again, and must then write the same.
type Content func(io.Writer) error

func fixed(data []byte) Content {
	return func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
}

// StreamFile is [WriteFile] for content that is not held in memory. If content fails, a file stays as it was.
func StreamFile(path string, content Content) error {
	target, err := Target(path)
	if err != nil {
		return err
	}
	return cannotWrite(path, write(target, content))
}

// OpenNew opens path for writing, and fails with [fs.ErrExist] rather than overwrite a file.
// Links are followed. A device, a pipe or an open descriptor is written to.
func OpenNew(path string) (*os.File, error) {
	target, err := Target(path)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(target)
	special := err == nil && !info.Mode().IsRegular()
	var file *os.File
	switch {
	case special && info.Mode()&fs.ModeSocket == 0:
		file, err = os.OpenFile(target, os.O_WRONLY, 0) // by name, a pipe takes deadlines
	case descriptorPath.MatchString(target):
		file, err = openDescriptor(target)
	default:
		file, err = os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	}
	return file, cannotWrite(path, err)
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

// writeThrough writes to what open returns, with no way back.
func writeThrough(open func(string) (*os.File, error), target string, content Content) error {
	file, err := open(target)
	if err != nil {
		return err
	}
	return cmp.Or(content(file), file.Close())
}

func create(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
}

// overwrite writes in place, and puts the old content back if that fails.
func overwrite(target string, content Content) error {
	file, err := os.OpenFile(target, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	old, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	err = fill(file, content)
	if err != nil && fill(file, fixed(old)) != nil {
		return fmt.Errorf("%w; the old content could not be put back", err)
	}
	return err
}

// fill empties the file first, as new numbers followed by old ones could still parse.
func fill(file *os.File, content Content) error {
	if err := file.Truncate(0); err != nil {
		return err
	}
	if err := content(io.NewOffsetWriter(file, 0)); err != nil {
		return err
	}
	return file.Sync()
}
