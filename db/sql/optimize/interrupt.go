package optimize

// An Interrupter is a Catalog that can end the planning of a statement that has been cancelled.
type Interrupter interface {
	Interrupted() error
}

// checkInterrupt is called at each step of the passes that can take long on a large query.
func (p *planner) checkInterrupt() {
	if statement, ok := p.catalog.(Interrupter); ok {
		if err := statement.Interrupted(); err != nil {
			refuse(err)
		}
	}
}
