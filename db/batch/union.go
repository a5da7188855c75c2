package batch

import "github.com/freshet-db/freshet/db/types"

// union yields its inputs one after another.
//
// Example:
//
//	CREATE TABLE sales (item text)
//	sales (lamp) (desk)
//	SELECT item FROM sales UNION ALL SELECT 'lamp'
//	=> (lamp) (desk) (lamp)
func (o *operator) union() iterator {
	var input types.Reader
	opened := 0
	return func() (*types.Chunk, error) {
		if input == nil {
			if opened == len(o.node.Inputs) {
				return nil, nil
			}
			input = o.input(opened)
			opened++
		}
		chunk, err := input.Next()
		if chunk == nil {
			input = nil
			chunk = &types.Chunk{}
		}
		return chunk, err
	}
}
