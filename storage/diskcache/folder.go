package diskcache

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// maxFolders is how many processes may keep their caches under one parent.
const maxFolders = 256

// A Folder is a Disk that only this process uses and only its user can read.
type Folder struct {
	path string
	lock *os.File
	// privateParent says that the parent is Freshet's own too.
	privateParent bool
}

// OpenFolder takes the first folder under parent that no other process has. With an empty parent, that is freshet
// in the user's cache directory or, for a user who has none that can be written, in the temporary directory.
func OpenFolder(parent string) (*Folder, error) {
	if parent != "" {
		// Earlier releases kept their cache here.
		_ = os.RemoveAll(filepath.Join(parent, "freshet-ranges"))
		return firstFree(parent, false)
	}
	caches, err := os.UserCacheDir()
	if named := os.Getenv("XDG_CACHE_HOME"); filepath.IsAbs(named) { // which UserCacheDir ignores on macOS
		caches, err = named, nil
	}
	if err == nil {
		if folder, err := firstFree(filepath.Join(caches, "freshet"), true); err == nil {
			return folder, nil
		}
	}
	return firstFree(filepath.Join(os.TempDir(), fmt.Sprintf("freshet-%d", os.Geteuid())), true)
}

func firstFree(parent string, privateParent bool) (*Folder, error) {
	for n := range maxFolders {
		f := &Folder{path: filepath.Join(parent, fmt.Sprintf("cache-%d", n)), privateParent: privateParent}
		err := f.create()
		if err == nil {
			err = f.takeLock()
		}
		if err == nil {
			return f, nil
		} else if !errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, err
		}
	}
	return nil, fmt.Errorf("%d other processes have their caches in %s", maxFolders, parent)
}

func (f *Folder) create() error {
	if f.privateParent {
		if err := makePrivate(filepath.Dir(f.path)); err != nil {
			return err
		}
	}
	return makePrivate(f.path)
}

// makePrivate creates a directory that only this user can enter. It refuses one that another could have prepared.
func makePrivate(path string) error {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	if owner, ok := info.Sys().(*syscall.Stat_t); !ok || !info.IsDir() || int(owner.Uid) != os.Geteuid() {
		return fmt.Errorf("%s is a link, or belongs to another user", path)
	}
	return os.Chmod(path, 0o700)
}

func (f *Folder) takeLock() (err error) {
	f.lock, err = os.OpenFile(filepath.Join(f.path, "LOCK"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if err := syscall.Flock(int(f.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return errors.Join(err, f.lock.Close())
	}
	return nil
}

// Path returns where the folder is.
func (f *Folder) Path() string { return f.path }

// Close lets another process take the folder.
func (f *Folder) Close() {
	_ = f.lock.Close() // the end of the process releases it anyway
}

// List implements Disk.
func (f *Folder) List() ([]FileInfo, error) {
	entries, err := os.ReadDir(f.path)
	var found []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			found = append(found, info)
		}
	}
	slices.SortStableFunc(found, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	files := make([]FileInfo, len(found))
	for i, info := range found {
		files[i] = FileInfo{Name: info.Name(), Size: info.Size()}
	}
	return files, err
}

// Open implements Disk.
func (f *Folder) Open(name string) (File, error) { return os.Open(filepath.Join(f.path, name)) }

// OpenToWrite implements Disk. It makes the folder again if that has been deleted.
func (f *Folder) OpenToWrite(name string) (File, error) {
	const flags = os.O_WRONLY | os.O_CREATE | syscall.O_NOFOLLOW
	file, err := os.OpenFile(filepath.Join(f.path, name), flags, 0o600)
	if errors.Is(err, fs.ErrNotExist) && f.create() == nil {
		return os.OpenFile(filepath.Join(f.path, name), flags, 0o600)
	}
	return file, err
}

// Remove implements Disk.
func (f *Folder) Remove(name string) error {
	if err := os.Remove(filepath.Join(f.path, name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// FreeBytes implements Disk. A file system that does not tell is taken to have room until a write fails.
func (f *Folder) FreeBytes() int64 {
	var figures syscall.Statfs_t
	if err := syscall.Statfs(f.path, &figures); err != nil || figures.Blocks == 0 {
		return math.MaxInt64
	}
	return int64(min(float64(figures.Bavail)*float64(figures.Bsize), 1<<62))
}
