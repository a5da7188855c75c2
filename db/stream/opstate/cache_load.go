package opstate

// Load reads what a table has at the Prefix of each entry that Find has just made, given its results. It skips
// the keys for which there can be nothing, and calls found for those that have a value, which found may keep.
func (c *Cache) Load(table Backing, ids, fresh []int32, found func(id int32, value []byte) error) error {
	sought, prefixes := c.storedPrefixes(table, ids, fresh)
	if len(sought) == 0 {
		return nil
	}
	values, err := table.GetAll(prefixes)
	if err != nil {
		return err
	}
	for i, value := range values {
		if value == nil {
			continue
		}
		if err := found(sought[i], value); err != nil {
			return err
		}
	}
	return nil
}

// LoadRanges is Load for entries that have many keys under their Prefix. It visits one entry's keys at a time, in
// order, until visit returns false or has seen limit of them. A limit of 0 is none. The key includes the prefix,
// and both it and the value are valid only during the call.
func (c *Cache) LoadRanges(table Backing, ids, fresh []int32, limit int, visit func(id int32, key, value []byte) bool) error {
	sought, prefixes := c.storedPrefixes(table, ids, fresh)
	if len(sought) == 0 {
		return nil
	}
	ranges := make([]Range, len(sought))
	for i, prefix := range prefixes {
		ranges[i] = Range{Lower: prefix, Upper: PrefixEnd(prefix), Limit: limit}
	}
	return table.ScanAll(ranges, func(index int, key, value []byte) bool { return visit(sought[index], key, value) })
}

// storedPrefixes returns the new entries for which a table may have state, and the Prefix of each.
func (c *Cache) storedPrefixes(table Backing, ids, fresh []int32) (sought []int32, prefixes [][]byte) {
	var room []byte
	for _, row := range fresh {
		if id := ids[row]; c.MayHold(table, id) {
			start := len(room)
			room = append(room, c.Prefix(id)...)
			sought = append(sought, id)
			prefixes = append(prefixes, room[start:len(room):len(room)])
		}
	}
	return sought, prefixes
}
