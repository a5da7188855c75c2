package types

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/KarpelesLab/gotz"

	"github.com/freshet-db/freshet/db/sqlerr"
)

// ZoneDataVersion names the release of the IANA time zone database that is built in. Another release can
// give other answers, so a plan that reads a zone records it. A test holds it to the data.
const ZoneDataVersion = "2026a"

// namedZones maps each IANA name, in lower case, to a function that loads the zone at most once.
//
// The rules come only from the copy in the gotz module, which go.mod pins. time.LoadLocation would prefer
// $ZONEINFO and the machine's files, even with time/tzdata linked in. Two nodes could then disagree on
// a row, and a retraction would not cancel its insert.
var namedZones = sync.OnceValue(func() map[string]func() (*time.Location, error) {
	zones := map[string]func() (*time.Location, error){}
	for _, name := range zoneNames() {
		zones[strings.ToLower(name)] = sync.OnceValues(func() (*time.Location, error) {
			zone, err := gotz.Load(name)
			if err != nil {
				return nil, err
			}
			return zone.Location()
		})
	}
	return zones
})

// zoneNames returns the names of the built-in zones, in order. It leaves out the database's tables of
// countries, such as zone1970.tab.
func zoneNames() []string {
	names := slices.Sorted(slices.Values(gotz.Names()))
	return slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, ".tab") })
}

// abbreviations gives minutes east of UTC, as PostgreSQL's default set does.
var abbreviations = map[string]int{
	"z": 0, "zulu": 0, "ut": 0, "utc": 0, "uct": 0, "gmt": 0, "wet": 0, "bst": 60, "wat": 60,
	"cet": 60, "cest": 120, "met": 60, "mest": 120, "mez": 60, "mesz": 120, "eet": 120, "eest": 180,
	"sast": 120, "ist": 120, "idt": 180, "eat": 180, "msk": 180, "msd": 240, "pkt": 300, "npt": 345,
	"ict": 420, "hkt": 480, "sgt": 480, "myt": 480, "pht": 480, "awst": 480, "jst": 540, "kst": 540,
	"acst": 570, "acdt": 630, "aest": 600, "aedt": 660, "nzst": 720, "nzdt": 780,
	"brt": -180, "brst": -120, "art": -180, "nst": -210, "ndt": -150, "ast": -240, "adt": -180,
	"est": -300, "edt": -240, "cst": -360, "cdt": -300, "mst": -420, "mdt": -360,
	"pst": -480, "pdt": -420, "akst": -540, "akdt": -480, "hst": -600,
}

const maxPosixHours = 167

// LoadZone returns the zone with an IANA name or an abbreviation, in any letter case, or with a
// POSIX offset such as "UTC+8" or "-05:30", which counts westwards. A zone's String loads it again.
func LoadZone(name string) (*time.Location, error) {
	lower := strings.ToLower(name)
	if load, ok := namedZones()[lower]; ok {
		return load()
	}
	if minutes, ok := abbreviations[lower]; ok {
		return time.FixedZone(strings.ToUpper(name), 60*minutes), nil
	}
	offset := strings.TrimLeft(lower, "abcdefghijklmnopqrstuvwxyz")
	if strings.HasPrefix(lower, "<") {
		_, offset, _ = strings.Cut(lower, ">")
	}
	if west, ok := parseOffset([]byte(offset)); ok && magnitude(west) <= maxPosixHours*MicrosPerHour {
		return time.FixedZone(strings.ToUpper(name), int(-west/MicrosPerSecond)), nil
	}
	return nil, sqlerr.New(sqlerr.InvalidParameterValue, "time zone %s not recognized", quoted([]byte(name)))
}

// LoadSessionZone reads the value of SET TIME ZONE, where a bare number counts hours eastwards.
func LoadSessionZone(name string) (*time.Location, error) {
	hours, err := strconv.ParseFloat(name, 64)
	if err != nil || !(math.Abs(hours) <= maxPosixHours) {
		return LoadZone(name)
	}
	east := int64(hours*3600) * MicrosPerSecond
	return LoadZone(fmt.Sprintf("<%s>%s", AppendOffset(nil, east, false), AppendOffset(nil, -east, false)))
}

// LoadInlineZone reads a zone named in a value or by AT TIME ZONE. There an abbreviation such as
// CET is a fixed offset, even if a zone with summer time has that name.
func LoadInlineZone(name string) (*time.Location, error) {
	if minutes, ok := abbreviations[strings.ToLower(name)]; ok {
		return time.FixedZone(strings.ToUpper(name), 60*minutes), nil
	}
	return LoadZone(name)
}

// parseOffset reads [+-]h, hhmm, hhmmss, h:m or h:m:s as microseconds.
func parseOffset(text []byte) (micros int64, ok bool) {
	s, negative := cutSign(text)
	hours, width, s := cutNumber(s)
	var minutes, seconds int64
	switch {
	case len(s) > 0 && s[0] == ':':
		minutes, _, s = cutNumber(s[1:])
		if len(s) > 0 && s[0] == ':' {
			seconds, _, s = cutNumber(s[1:])
		}
	case width > 4:
		seconds = hours % 100
		minutes = hours / 100 % 100
		hours /= 10000
	case width > 2:
		hours, minutes = hours/100, hours%100
	}
	micros = ((hours*60+minutes)*60 + seconds) * MicrosPerSecond
	if negative {
		micros = -micros
	}
	return micros, width > 0 && len(s) == 0 && hours < 1000 && minutes < 60 && seconds < 60
}

// AppendOffset appends an offset from UTC as +hh, with minutes and seconds where it has them.
func AppendOffset(dst []byte, micros int64, alwaysMinutes bool) []byte {
	sign := byte('+')
	seconds := int64(magnitude(micros) / MicrosPerSecond)
	if micros < 0 {
		sign = '-'
	}
	dst = AppendPadded(append(dst, sign), seconds/3600, 2)
	if seconds%3600 != 0 || alwaysMinutes {
		dst = AppendPadded(append(dst, ':'), seconds/60%60, 2)
	}
	if seconds%60 != 0 {
		dst = AppendPadded(append(dst, ':'), seconds%60, 2)
	}
	return dst
}
