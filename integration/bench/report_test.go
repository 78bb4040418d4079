//go:build bench && interop

package bench

import (
	"cmp"
	"fmt"
	"html"
	"maps"
	"math"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

// line is a row of the published table. Only the first of each piece of work, which is paimonfs's, names it.
type line struct{ work, by, seconds, requests, peak, speed string }

const tableHead = "| Work | By | Seconds | Requests | Peak MB | paimonfs's speed |\n|---|---|--:|--:|--:|--:|\n"

var tablePattern = regexp.MustCompile(`(?m)^\| Work \| By \|.*\n.*\n((?:\|.*\n)*)`)

func ratio(r float64) string {
	return fmt.Sprintf("%.*f×", min(2, max(0, 2-int(math.Log10(max(r, 1))))), r)
}

func (w work) lines() (lines []line) {
	unlessZero := func(n int64) string { return strings.TrimPrefix(fmt.Sprint(n), "0") }
	for i, c := range w.contenders {
		m := c.median
		l := line{by: c.name, seconds: fmt.Sprintf("%.3f", m.Seconds), requests: unlessZero(int64(m.requests)), peak: unlessZero(m.Peak / 1e6)}
		if m.downloaded > 0 {
			l.requests += fmt.Sprintf(", for %d MB", m.downloaded/1e6)
		}
		if i == 0 {
			l.work = w.name
		} else {
			l.speed = ratio(m.Seconds / w.contenders[0].median.Seconds)
		}
		lines = append(lines, l)
	}
	return lines
}

// table gives the report in Markdown.
func table(lines []line) string {
	out := tableHead
	for _, l := range lines {
		out += fmt.Sprintf("| %s | %s | %s | %s | %s | %s |\n", l.work, l.by, l.seconds, l.requests, l.peak, l.speed)
	}
	return out
}

// published returns the lines of a page's table, by their work.
func published(page string) map[string][]line {
	byWork, name := map[string][]line{}, ""
	for row := range strings.Lines(tablePattern.FindStringSubmatch(page)[1]) {
		cells := strings.Split(row, "|")
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		name = cmp.Or(cells[1], name)
		byWork[name] = append(byWork[name], line{cells[1], cells[2], cells[3], cells[4], cells[5], cells[6]})
	}
	return byWork
}

// chart draws each ratio as a bar from 1×, on a logarithmic scale.
func chart(lines []line) string {
	const rowHeight, top, width, even, perDecade = 20, 56, 1160, 760, 170
	x := func(r float64) float64 { return even + perDecade*math.Log10(min(max(r, 0.1), 150)) }
	var rows strings.Builder
	y := top
	for _, l := range lines {
		if l.work != "" {
			y += 6
			fmt.Fprintf(&rows, `<text x="10" y="%d" font-weight="bold">%s</text>`+"\n", y+15, html.EscapeString(l.work))
			continue
		}
		speed := must.Get(strconv.ParseFloat(strings.TrimSuffix(l.speed, "×"), 64))
		end, colour := x(speed), "#2b7bba"
		if strings.HasPrefix(l.by, "limit: ") {
			colour = "#aaa"
		} else if speed < 1 {
			colour = "#d9822b"
		}
		fmt.Fprintf(&rows, `<text x="580" y="%d" text-anchor="end">%s</text>`, y+15, html.EscapeString(l.by))
		fmt.Fprintf(&rows, `<rect x="%.1f" y="%d" width="%.1f" height="14" fill="%s"/>`, min(end, even), y+4, math.Abs(end-even), colour)
		fmt.Fprintf(&rows, `<text x="%.1f" y="%d">%s</text>`+"\n", max(end, even)+6, y+15, l.speed)
		y += rowHeight
	}
	var grid strings.Builder
	for _, r := range []float64{1, 10, 100} {
		fmt.Fprintf(&grid, `<path d="M%.1f %dV%d" stroke="#bbb"/><text x="%.1[1]f" y="%[4]d" text-anchor="middle">%g×</text>`+"\n", x(r), top-4, y, top-10, r)
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12">
<rect width="100%%" height="100%%" fill="white"/>
<text x="10" y="22" font-size="14">How many times as fast paimonfs is as each peer. Orange is where the peer is ahead, and grey is a limit.</text>
%s%s</svg>
`, width, y+8, &grid, &rows)
}

// publish puts what was measured into the table of docs/performance.md, and draws the chart beside it. Other work keeps its lines.
func publish(t *testing.T, all []work, measured map[string][]line) {
	path := harness.Path("docs", "performance.md")
	page := string(must.Get(os.ReadFile(path)))
	byWork := published(page)
	maps.Copy(byWork, measured)
	var lines []line
	for _, w := range all {
		lines = append(lines, byWork[w.name]...)
	}
	must.Succeed(t, os.WriteFile(path, []byte(tablePattern.ReplaceAllLiteralString(page, table(lines))), 0o644))
	must.Succeed(t, os.WriteFile(harness.Path("docs", "performance.svg"), []byte(chart(lines)), 0o644))
}
