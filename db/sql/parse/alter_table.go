package parse

import "github.com/freshet-db/freshet/db/catalog"

// SetConflict is SET ON CONFLICT.
type SetConflict struct{ Action catalog.ConflictAction }

func (SetConflict) alterAction() {}
