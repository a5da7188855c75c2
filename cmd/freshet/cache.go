package main

import (
	"os"

	"github.com/dustin/go-humanize"

	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/node"
	"github.com/freshet-db/freshet/storage/diskcache"
)

// openCache puts a disk cache in front of an object store, or of any store if --cache-dir names a place.
// A server can do without one, so it starts even if none can be had.
func (f *serverFlags) openCache(e env.Env) (closeCache func(), err error) {
	none := func() {}
	if size, err := humanize.ParseBytes(f.cacheSize); err == nil && size == 0 {
		return none, nil
	}
	capacity, err := parseSize("--cache-size", f.cacheSize)
	if err != nil {
		return nil, err
	}
	readsNoData := len(f.config.Roles) == 1 && f.config.Roles[0] == node.Meta
	if f.cacheDir == "" && (!isURL(f.store) || readsNoData) {
		return none, nil
	}
	folder, err := diskcache.OpenFolder(f.cacheDir)
	if err != nil {
		e.Log().Warn("running without a disk cache; choose a place for it with --cache-dir", "error", err)
		return none, nil
	}
	e.Log().Info("caching the store", "folder", folder.Path(), "size", f.cacheSize)
	// Two stores never have an object of the same name, as those are random. This keeps them apart even so.
	store := os.Getenv("AWS_ENDPOINT_URL") + " " + f.store
	f.config.Store.Ranges = diskcache.New(folder, store, capacity, e.Log())
	return folder.Close, nil
}
