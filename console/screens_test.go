package console

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"github.com/cockroachdb/datadriven"
)

// terminal drives a model as Bubble Tea does, but runs each command at once.
type terminal struct {
	*model
	t testing.TB
}

func newTerminal(t testing.TB, m *model, width, height int) terminal {
	term := terminal{m, t}
	term.send(tea.WindowSizeMsg{Width: width, Height: height})
	term.send(tickMsg(time.Unix(0, 0)))
	return term
}

func (f *fixture) terminal(width, height int) terminal {
	m := newModel(f, "root@db:4566/dev", time.UTC)
	m.execute = f.execute
	return newTerminal(f.t, m, width, height)
}

func (term terminal) send(message tea.Msg) {
	if _, command := term.Update(message); command != nil {
		term.send(command())
	}
}

func (term terminal) wait(d time.Duration) { term.send(tickMsg(term.now.Add(d))) }

var namedKeys = map[string]tea.KeyPressMsg{
	"enter": {Code: tea.KeyEnter}, "esc": {Code: tea.KeyEscape}, "tab": {Code: tea.KeyTab}, "shift+tab": {Code: tea.KeyTab, Mod: tea.ModShift},
	"up": {Code: tea.KeyUp}, "down": {Code: tea.KeyDown}, "left": {Code: tea.KeyLeft}, "right": {Code: tea.KeyRight},
	"pgdown": {Code: tea.KeyPgDown}, "backspace": {Code: tea.KeyBackspace}, "space": {Code: tea.KeySpace, Text: " "},
}

// press takes names of keys, and words to type, between spaces. It draws after each, as Bubble Tea does.
func (term terminal) press(keys string) {
	for word := range strings.FieldsSeq(keys) {
		if named, ok := namedKeys[word]; ok {
			term.send(named)
		} else {
			for _, r := range word {
				term.send(tea.KeyPressMsg{Code: r, Text: string(r)})
			}
		}
		term.View()
	}
}

var styling = regexp.MustCompile("\x1b\\[[0-9;]*m")

// screen returns the text on show. It fails unless that fits, and has no command but for styles.
func (term terminal) screen() string {
	term.t.Helper()
	text := styling.ReplaceAllString(term.View().Content, "")
	lines := strings.Split(text, "\n")
	if len(lines) != term.height {
		term.t.Fatalf("%d lines on a terminal of %d:\n%s", len(lines), term.height, text)
	}
	for i, line := range lines {
		if ansi.StringWidth(line) > term.width || strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsGraphic(r) }) {
			term.t.Fatalf("a line is too wide for %d columns, or is not text: %q", term.width, line)
		}
		lines[i] = strings.TrimRight("│"+line, " \u00a0")
	}
	return strings.Join(lines, "\n") + "\n"
}

// TestScreens runs the transcripts in testdata/screens, each on testdata/cluster.txt at 80×24.
// -rewrite records them anew.
//
//	keys [size=(W,H)]  presses the keys in its input, and prints the screen and any statements run
//	data               merges its input into the cluster, and lets a second pass
//	changes            adds its input to the feed of any tail
//	wait seconds=N
//	down, refuse       fail readings or statements with their input or, if it is empty, stop doing so
//	read-only
//	once               prints what --once would
func TestScreens(t *testing.T) {
	datadriven.Walk(t, "testdata/screens", func(t *testing.T, path string) {
		f := loadFixture(t)
		term := f.terminal(80, 24)
		pass := func(seconds int) {
			for range seconds {
				f.now = f.now.Add(time.Second)
				term.wait(time.Second)
			}
		}
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) (output string) {
			var failure error
			if d.Input != "" {
				failure = errors.New(d.Input)
			}
			switch d.Cmd {
			case "keys":
				size := tea.WindowSizeMsg{Width: 80, Height: 24}
				d.MaybeScanArgs(t, "size", &size.Width, &size.Height)
				term.send(size)
				term.press(d.Input)
				output, f.executed = term.screen()+strings.Join(f.executed, ""), nil
				if f.openFeeds > 0 {
					output += fmt.Sprintln("open feeds:", f.openFeeds)
				}
			case "data":
				f.merge(strings.ReplaceAll(d.Input, "\n+\n", "\n\n"))
				pass(1)
			case "changes":
				f.change(d.Input)
				pass(1)
			case "wait":
				var seconds int
				d.ScanArgs(t, "seconds", &seconds)
				pass(seconds)
			case "down":
				f.down = failure
			case "refuse":
				f.refusal = failure
			case "read-only":
				term.execute = nil
			case "once":
				output = term.report().String()
			default:
				d.Fatalf(t, "unknown command %s", d.Cmd)
			}
			return output
		})
	})
}

// tour visits every screen, and opens what there is to open.
var tour = strings.Fields("1 ? esc 2 down 3 s S down enter down esc p 3 enter esc 4 right down 5 enter enter esc esc e esc 6 enter enter esc esc 7 enter esc 8 enter G esc / zzz enter tab")

func TestEveryScreenFitsAnyTerminal(t *testing.T) {
	for _, f := range []*fixture{loadFixture(t), newFixture(t)} {
		for _, size := range [][2]int{{1, 1}, {20, 5}, {40, 12}, {79, 23}, {120, 13}, {250, 70}} {
			term := f.terminal(size[0], size[1])
			for _, key := range tour {
				term.press(key)
				term.screen()
			}
		}
	}
}

func TestTextCannotCommandTheTerminal(t *testing.T) {
	const hostile = "\x1b]0;title\a\x1b[31m\u009b2J\r\u202e\xff日本"
	f := loadFixture(t)
	for _, rows := range f.relations {
		for _, row := range rows {
			for _, column := range strings.Fields("name schema address job upstream input message query application_name user_name operators payload reason split error waiting_for watermark") {
				if row[column] != "" {
					row[column] = hostile + row[column]
				}
			}
		}
	}
	f.change(fmt.Sprintf("diff | %q\n1 | %q", hostile, hostile))
	term := f.terminal(160, 50)
	shown := term.report().String()
	for _, key := range tour {
		term.press(key)
		shown += term.screen()
		if strings.Contains(term.View().Content, "\x1b[31m") {
			t.Fatalf("a name set the colour, after key %s", key)
		}
	}
	if strings.ContainsAny(shown, "\x1b\a\r\u009b\u202e") || !strings.Contains(shown, `\x1b]0;title\a\x1b[31m\u009b2J\r\u202e\xff日本`) {
		t.Errorf("the text is not spelled out:\n%s", shown)
	}
}

func TestASilentServerIsMarkedStale(t *testing.T) {
	term := loadFixture(t).terminal(80, 24)
	_, unanswered := term.Update(tickMsg(term.now.Add(time.Second)))
	term.wait(3 * time.Second)
	if screen := term.screen(); !strings.Contains(screen, "STALE") || !strings.Contains(screen, "not answering") {
		t.Errorf("while it is silent:\n%s", screen)
	}
	term.send(unanswered())
	if strings.Contains(term.screen(), "STALE") {
		t.Errorf("once it has answered:\n%s", term.screen())
	}
}
