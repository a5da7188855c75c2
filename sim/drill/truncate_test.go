package drill

import (
	"testing"
	"time"
)

func TestTruncateTouchesNoRow(t *testing.T) {
	Run(t, func(d *Drill) {
		d.Expect("DROP MATERIALIZED VIEW total", "")
		d.Expect("CREATE INDEX by_v ON t (v)", "")
		d.Client.Sleep(time.Minute) // for compaction to end
		before := d.Contents("data/")
		d.Expect("TRUNCATE t", "")
		d.Expect("SELECT (SELECT count(*) FROM t) + (SELECT count(*) FROM by_v)", "0")
		for name := range d.Contents("data/") {
			if _, old := before[name]; !old {
				t.Errorf("TRUNCATE has written %s", name)
			}
		}
		d.Client.Sleep(2 * time.Minute)
		if left := len(d.Contents("data/")); len(before) == 0 || left > 0 {
			t.Errorf("%d objects of %d are left", left, len(before))
		}
		d.Restart()
		d.Expect("INSERT INTO t VALUES (1, 'again') RETURNING id", "1")
		d.Expect("SELECT count(*) FROM by_v", "1")
	})
}
