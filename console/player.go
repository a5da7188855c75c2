package console

import (
	"slices"
	"sort"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/freshet-db/freshet/console/replay"
	"github.com/freshet-db/freshet/console/ui"
)

const minSpeed, maxSpeed = 1.0 / 8, 32

// player moves through a recorded run.
type player struct {
	m       *model
	replay  *replay.Replay
	playing bool
	speed   float64
	// ahead is how far the clock has run past the frame on show.
	ahead time.Duration
}

func (p *player) now() time.Duration    { return p.replay.Times[p.replay.Position()] }
func (p *player) length() time.Duration { return p.replay.Times[len(p.replay.Times)-1] }
func (p *player) ended() bool           { return p.replay.Position() == len(p.replay.Times)-1 }

// frameAt returns the first frame that is not before a time, or the last.
func (p *player) frameAt(at time.Duration) int {
	return sort.Search(len(p.replay.Times)-1, func(i int) bool { return p.replay.Times[i] >= at })
}

func (p *player) advance(elapsed time.Duration) tea.Cmd {
	if !p.playing {
		return nil
	}
	p.ahead += time.Duration(float64(elapsed) * p.speed)
	frame := p.replay.Position()
	for ; frame+1 < len(p.replay.Times) && p.replay.Times[frame+1]-p.replay.Times[frame] <= p.ahead; frame++ {
		p.ahead -= p.replay.Times[frame+1] - p.replay.Times[frame]
	}
	if frame == p.replay.Position() {
		return nil
	}
	p.replay.Seek(frame)
	p.playing = !p.ended()
	return p.m.read()
}

// stopAt goes to a frame and stays there.
func (p *player) stopAt(frame int) tea.Cmd {
	p.replay.Seek(frame)
	p.playing, p.ahead = false, 0
	return p.m.read()
}

// past returns how many incidents have happened by the frame on show.
func (p *player) past() int {
	return sort.Search(len(p.replay.Incidents), func(i int) bool { return p.replay.Incidents[i].At > p.now() })
}

// toFault goes to the previous incident if which is 0, and to the next if it is 1. With none left that way, it
// goes to that end of the run.
func (p *player) toFault(which int) tea.Cmd {
	if next := p.past(); which == 1 && next < len(p.replay.Incidents) {
		return p.stopAt(p.frameAt(p.replay.Incidents[next].At))
	} else if which == 1 {
		return p.stopAt(len(p.replay.Times))
	}
	for _, incident := range slices.Backward(p.replay.Incidents) {
		if frame := p.frameAt(incident.At); frame < p.replay.Position() {
			return p.stopAt(frame)
		}
	}
	return p.stopAt(0)
}

func (p *player) toggle() tea.Cmd {
	p.playing = !p.playing
	if p.ended() {
		p.replay.Seek(0)
	}
	return p.m.read()
}

func (p *player) bindings() []binding {
	const leap = 5 * time.Second
	end := "go to the end"
	if p.replay.Err != nil {
		end = "go to the failure"
	}
	return []binding{
		playing.key("space", "play, pause", p.toggle),
		playing.pair("- +", "slower, faster", func(d int) {
			p.speed = min(max(p.speed*[]float64{0.5, 1, 2}[d+1], minSpeed), maxSpeed)
		}, "-", "+", "_", "="),
		playing.bind(", .", "step back, on", func(which int) tea.Cmd {
			return p.stopAt(p.replay.Position() + 2*which - 1)
		}, ",", "."),
		playing.bind("< >", "5 seconds back, on", func(which int) tea.Cmd {
			return p.stopAt(p.frameAt(p.now() + time.Duration(2*which-1)*leap))
		}, "<", ">"),
		playing.bind("[ ]", "previous, next fault", p.toFault, "[", "]"),
		playing.key("0", "go to the start", func() tea.Cmd { return p.stopAt(0) }),
		playing.key("f", end, func() tea.Cmd { return p.stopAt(len(p.replay.Times)) }),
	}
}

// view draws the timeline, with the latest incident below it.
func (p *player) view(width int) ui.Block {
	state := ui.Warn.Text(" ‖")
	if p.playing {
		state = ui.Good.Text(" ▶")
	}
	left := ui.Join(state, ui.Strong.Textf(" %5.1fs", p.now().Seconds()), ui.Faint.Textf("/%.1fs %g× ", p.length().Seconds(), p.speed))
	outcome := ui.Good.Text(" ✓ ")
	if p.replay.Err != nil {
		outcome = ui.Bad.Text(" ✗ ")
	}
	keys := ui.Join(hint("space", "play"), hint("[ ]", "fault"))
	if p.playing {
		keys = ui.Join(hint("space", "pause"), hint("[ ]", "fault"))
	}
	return ui.Block{
		ui.Join(left, p.track(width-left.Width()-outcome.Width()), outcome),
		ui.Spread(ui.Join(ui.Space(1), p.latest()), keys, width),
	}
}

func (p *player) track(width int) (track ui.Line) {
	cellOf := func(at time.Duration) int { return int(int64(at) * int64(width-1) / int64(max(p.length(), 1))) }
	struck := map[int]bool{}
	for _, incident := range p.replay.Incidents {
		struck[cellOf(incident.At)] = true
	}
	for cell, here := 0, cellOf(p.now()); cell < width; cell++ {
		switch {
		case cell == here:
			track = append(track, ui.Strong.Text("●")...)
		case struck[cell] && cell < here:
			track = append(track, ui.Bad.Text("┿")...)
		case struck[cell]:
			track = append(track, ui.Warn.Text("┼")...)
		case cell < here:
			track = append(track, ui.Accent.Text("━")...)
		default:
			track = append(track, ui.Rule.Text("─")...)
		}
	}
	return track
}

func (p *player) outcome() ui.Line {
	if p.replay.Err == nil {
		return ui.Good.Text("every check passed")
	}
	first, _, _ := strings.Cut(p.replay.Err.Error(), "\n")
	return ui.Bad.Text("FAILED: " + first)
}

func (p *player) latest() ui.Line {
	if p.ended() {
		return p.outcome()
	} else if p.past() == 0 {
		return ui.Faint.Text("no fault yet")
	}
	incident := p.replay.Incidents[p.past()-1]
	return ui.Join(ui.Faint.Textf("%.1fs ", incident.At.Seconds()), ui.Warn.Text(incident.Text))
}
