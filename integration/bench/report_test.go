//go:build bench && interop

package bench

import (
	"fmt"
	"html"
	"math"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

// speed is how many times as fast as the peer paimonfs was.
func (w work) speed(peer *contender) float64 {
	return peer.median.Seconds / w.contenders[0].median.Seconds
}

func (w work) misses(peer *contender) bool {
	return peer.target > 0 && w.contenders[0].median.Seconds > peer.median.Seconds/peer.target+peer.slack
}

func ratio(r float64) string {
	return fmt.Sprintf("%.*f×", min(2, max(0, 2-int(math.Log10(max(r, 1))))), r)
}

// table gives the report in Markdown.
func table(done []work) string {
	var out strings.Builder
	out.WriteString("| Work | By | Seconds | Requests | Peak MB | paimonfs's speed | Target |\n|---|---|--:|--:|--:|--:|---|\n")
	unlessZero := func(n int64) string { return strings.TrimPrefix(fmt.Sprint(n), "0") }
	for _, w := range done {
		for i, c := range w.contenders {
			name, speed, target := w.name, "", ""
			if i > 0 {
				name, speed = "", ratio(w.speed(c))
			}
			if c.target > 0 {
				if target = fmt.Sprintf("%g×", c.target); c.slack > 0 {
					target += fmt.Sprintf(" and %g s", c.slack)
				}
				target += map[bool]string{false: ", met", true: ", **missed**"}[w.misses(c)]
			}
			fmt.Fprintf(&out, "| %s | %s | %.3f | %s | %s | %s | %s |\n",
				name, c.name, c.median.Seconds, unlessZero(int64(c.median.requests)), unlessZero(c.median.Peak/1e6), speed, target)
		}
	}
	return out.String()
}

// chart draws each ratio as a bar from 1×, on a logarithmic scale, with a tick at its target.
func chart(done []work) string {
	const rowHeight, top, width, even, perDecade = 22, 56, 1040, 640, 170
	x := func(r float64) float64 { return even + perDecade*math.Log10(min(max(r, 0.22), 150)) }
	var rows strings.Builder
	y := top
	for _, w := range done {
		fmt.Fprintf(&rows, `<text x="10" y="%d" font-weight="bold">%s</text>`+"\n", y+15, html.EscapeString(w.name))
		for _, c := range w.contenders[1:] {
			end, colour := x(w.speed(c)), "#2b7bba"
			if w.misses(c) {
				colour = "#d9822b"
			}
			fmt.Fprintf(&rows, `<text x="520" y="%d" text-anchor="end">%s</text>`, y+15, html.EscapeString(c.name))
			fmt.Fprintf(&rows, `<rect x="%.1f" y="%d" width="%.1f" height="14" fill="%s"/>`, min(end, even), y+4, math.Abs(end-even), colour)
			label := max(end, even)
			if c.target > 0 {
				fmt.Fprintf(&rows, `<path d="M%.1f %dv20" stroke="black" stroke-width="2"/>`, x(c.target), y+1)
				label = max(label, x(c.target))
			}
			fmt.Fprintf(&rows, `<text x="%.1f" y="%d">%s</text>`+"\n", label+6, y+15, ratio(w.speed(c)))
			y += rowHeight
		}
		y += 6
	}
	var grid strings.Builder
	for _, r := range []float64{1, 10, 100} {
		fmt.Fprintf(&grid, `<path d="M%.1f %dV%d" stroke="#bbb"/><text x="%.1[1]f" y="%[4]d" text-anchor="middle">%g×</text>`+"\n", x(r), top-4, y, top-10, r)
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12">
<rect width="100%%" height="100%%" fill="white"/>
<text x="10" y="22" font-size="14">How many times as fast paimonfs is as each peer. A black tick is a target; an orange bar misses it.</text>
%s%s</svg>
`, width, y+8, &grid, &rows)
}

// publish puts the table into docs/performance.md, in place of the last, and draws the chart beside it.
func publish(t *testing.T, done []work) {
	page := harness.Path("docs", "performance.md")
	text, err := os.ReadFile(page)
	must.Succeed(t, err)
	text = regexp.MustCompile(`(?m)^\| Work \| By \|.*\n(\|.*\n)*`).ReplaceAllLiteral(text, []byte(table(done)))
	must.Succeed(t, os.WriteFile(page, text, 0o644))
	must.Succeed(t, os.WriteFile(harness.Path("docs", "performance.svg"), []byte(chart(done)), 0o644))
}
