package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/freshet-db/freshet/db/connector/live"
	"github.com/freshet-db/freshet/db/connector/secret"
)

// keys returns where the process finds the key for secrets. Only a process that is the whole
// cluster has a default and makes the file: beside a directory, or else in the user's settings.
func (f *serverFlags) keys() (secret.Keys, error) {
	path, alone, local := f.keyFile, len(f.config.Roles) > 1, !strings.Contains(f.store, "://")
	store, err := filepath.Abs(f.store)
	if err != nil {
		return nil, err
	}
	configDir, configErr := os.UserConfigDir()
	if path == "" && alone && local {
		path = store + ".key"
	} else if path == "" && alone && configErr == nil {
		path = filepath.Join(configDir, "freshet", "secrets.key")
	}
	if full, err := filepath.Abs(path); err == nil && path != "" && local && strings.HasPrefix(full, store+string(filepath.Separator)) {
		return nil, fmt.Errorf("--key-file %q must be outside the store, or a copy of the store would give the secrets away", path)
	}
	return live.KeyFile(path, alone), nil
}
