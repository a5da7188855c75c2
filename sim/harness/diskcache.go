package harness

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/freshet-db/freshet/storage/diskcache"
)

var errDiskFault = errors.New("the disk has failed")

// A cacheDisk is the disk under a machine's cache, and outlives its processes. It implements diskcache.Disk.
type cacheDisk struct {
	files map[string]*cacheFile
	// sizeBytes is the size of the disk, and capacityBytes that of the cache. That is 0 if the machine has none.
	sizeBytes, capacityBytes int64
	// failing cuts each write short.
	failing bool
	// probe reaches the machine's present process.
	probe interface{ Probe(name string) }
}

type cacheFile struct {
	disk *cacheDisk
	data []byte
}

func (d *cacheDisk) List() (found []diskcache.FileInfo, _ error) {
	for _, name := range slices.Sorted(maps.Keys(d.files)) {
		found = append(found, diskcache.FileInfo{Name: name, Size: int64(len(d.files[name].data))})
	}
	return found, nil
}

func (d *cacheDisk) Open(name string) (diskcache.File, error) {
	if d.files[name] == nil {
		return nil, fs.ErrNotExist
	}
	d.probe.Probe("disk cache: a file is read")
	return d.files[name], nil
}

func (d *cacheDisk) OpenToWrite(name string) (diskcache.File, error) {
	if d.files[name] == nil {
		d.files[name] = &cacheFile{disk: d}
	}
	return d.files[name], nil
}

func (d *cacheDisk) Remove(name string) error {
	delete(d.files, name)
	return nil
}

func (d *cacheDisk) FreeBytes() int64 {
	free := d.sizeBytes
	for _, file := range d.files { //determinism:unordered a sum
		free -= int64(len(file.data))
	}
	return max(free, 0)
}

func (f *cacheFile) ReadAt(p []byte, offset int64) (int, error) {
	if offset+int64(len(p)) > int64(len(f.data)) {
		return 0, io.EOF
	}
	return copy(p, f.data[offset:]), nil
}

func (f *cacheFile) WriteAt(p []byte, offset int64) (n int, err error) {
	if f.disk.failing {
		f.disk.probe.Probe("disk cache: a write fails")
		p, err = p[:len(p)/2], errDiskFault
	}
	f.data = append(f.data, make([]byte, max(int(offset)+len(p)-len(f.data), 0))...)
	return copy(f.data[offset:], p), err
}

func (*cacheFile) Close() error { return nil }

// damage flips a bit in some files, cuts some short, and gives some the contents of others.
func (d *cacheDisk) damage(random *rand.Rand) {
	names := slices.Sorted(maps.Keys(d.files))
	for _, i := range random.Perm(len(names))[:min(len(names), 16)] {
		file := d.files[names[i]]
		if len(file.data) == 0 {
			continue
		}
		switch at := random.IntN(len(file.data)); at % 4 {
		case 0:
			file.data = file.data[:at]
		case 1:
			file.data = slices.Clone(d.files[names[random.IntN(len(names))]].data)
		default:
			file.data[at] ^= 1 << random.IntN(8)
		}
	}
}

// ClearCache deletes the machine's disk cache.
func (m *Machine) ClearCache() { clear(m.cache.files) }
