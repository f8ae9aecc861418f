package shm

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/mflq/mflq/internal/fault"
)

// Create makes the daemon's side of a region, in a file that only its
// owner can open. It replaces the file of a daemon that died, and no other file.
func Create(path string, sensors, inputs, rows int) (*Region, error) {
	replyOffset, size := layout(sensors, inputs, min(rows, MaxRegion))
	if size > MaxRegion {
		return nil, fault.Input("%d agents need more shared memory than the limit of %d MiB", rows, MaxRegion>>20)
	}
	if err := removeAbandoned(path); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	header := regionHeader{[8]byte([]byte(regionMagic)), uint32(sensors), uint32(inputs), uint32(rows), uint32(replyOffset)}
	r := &Region{file: file, created: true}
	// Reserving the pages now turns a full disk into an error, not a fault in mid-run.
	err = errors.Join(lockAsDaemon(file), unix.Fallocate(int(file.Fd()), 0, 0, size), binary.Write(file, binary.LittleEndian, header))
	if err == nil {
		err = r.attach(header)
		r.Request.last = 0 // a quick client may have sent its first frame already
	}
	if err != nil {
		r.Close()
		return nil, fmt.Errorf("cannot set up %s: %w", path, err)
	}
	return r, nil
}

// Open makes the client's side. A region has one client at a time.
func Open(path string) (*Region, error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, fmt.Errorf("no daemon to reach: %w", err)
	}
	r := &Region{file: file}
	header, err := readHeader(file)
	if err == nil && unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil {
		err = fmt.Errorf("%s already has a client", path)
	}
	if err == nil {
		err = r.attach(header)
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Close releases the region. The daemon's side also removes the file.
func (r *Region) Close() error {
	var err error
	if r.memory != nil {
		err, r.memory = unix.Munmap(r.memory), nil
	}
	if r.created {
		err, r.created = errors.Join(err, os.Remove(r.file.Name())), false
	}
	return errors.Join(err, r.file.Close())
}

func (r *Region) attach(header regionHeader) (err error) {
	r.Sensors, r.Inputs, r.Rows = int(header.Sensors), int(header.Inputs), int(header.Rows)
	replyOffset, size := layout(r.Sensors, r.Inputs, r.Rows)
	if info, err := r.file.Stat(); err != nil || info.Size() != size || replyOffset != int64(header.ReplyOffset) || replyOffset >= size {
		return fmt.Errorf("%s does not have the size that its header gives", r.file.Name())
	}
	r.memory, err = unix.Mmap(int(r.file.Fd()), 0, int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_POPULATE)
	if err == nil {
		r.Request.attach(r.memory[slotAlign:replyOffset])
		r.Reply.attach(r.memory[replyOffset:])
	}
	return err
}

func readHeader(file *os.File) (header regionHeader, err error) {
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || binary.Read(file, binary.LittleEndian, &header) != nil || string(header.Magic[:]) != regionMagic {
		return header, fmt.Errorf("%s exists, but is not a daemon's shared-memory file", file.Name())
	}
	return header, nil
}

func removeAbandoned(path string) error {
	file, err := os.OpenFile(path, os.O_RDWR|unix.O_NOFOLLOW, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	if _, err := readHeader(file); err != nil {
		return err
	}
	if lockAsDaemon(file) != nil {
		return fmt.Errorf("another daemon is serving %s", path)
	}
	return os.Remove(path)
}

// lockAsDaemon takes a record lock, which is independent of the client's flock.
func lockAsDaemon(file *os.File) error {
	return unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
}

// Yield offers the processor to another thread, such as the peer that a spinning reader awaits.
func Yield() { unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0) }
