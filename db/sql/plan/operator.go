package plan

import (
	"reflect"

	"github.com/freshet-db/freshet/db/catalog"
)

// Negate turns a job's insertions into retractions, and its retractions into insertions.
type Negate struct{}

// Operator returns the name of the node's operator, which is that of the field that is set.
func (n *Node) Operator() string {
	node := reflect.ValueOf(n).Elem()
	for i := range node.NumField() {
		if field := node.Field(i); field.Kind() == reflect.Pointer && !field.IsNil() {
			return field.Type().Elem().Name()
		}
	}
	panic("plan: a node has no operator")
}

// Reads returns the relation that a Scan or Source reads.
func (n *Node) Reads() (id catalog.ID, ok bool) {
	switch {
	case n.Scan != nil:
		return n.Scan.Relation, true
	case n.Source != nil:
		return n.Source.Relation, true
	}
	return 0, false
}
