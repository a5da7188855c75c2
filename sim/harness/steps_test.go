package harness

import "testing"

func TestBadStepsAreRefused(t *testing.T) {
	for _, text := range []string{"", "a", "a@", "a@-1", "a@1,,2", "a@1/"} {
		if steps, err := ParseSteps(text); err == nil {
			t.Errorf("%q gave %v", text, steps)
		}
	}
}
