package report

import (
	_ "embed"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"text/template"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/replay"
)

// The size of each of the two plots, in pixels.
const (
	plotWidth  = 800
	plotHeight = 200
)

// colors can be told apart with any kind of color blindness.
var colors = map[replay.Policy]string{replay.Default: "#0072b2", replay.Stock: "#d55e00", replay.Stock30m: "#cc79a7", replay.NodeGroup: "#009e73"}

//go:embed chart.svg.tmpl
var chartText string

var chart = template.Must(template.New("chart").Parse(chartText))

type (
	plot struct {
		Title         string
		Top           int
		Hours, Values []tick
		Lines         []line
	}
	tick struct {
		Position float64
		Label    string
	}
	line struct{ Color, Points string }
	key  struct {
		Color, Label string
		Left         int
	}
)

// Chart writes an SVG of the fleet and the bill over time. title may be any text.
func Chart(out io.Writer, title string, results []replay.Result) error {
	var legend []key
	for i, r := range results {
		legend = append(legend, key{Color: colors[r.Policy], Label: string(r.Policy) + ": " + formatBill(r, results), Left: i * plotWidth / len(colors)})
	}
	return chart.Execute(out, map[string]any{
		"Title": title, "Legend": legend, "Width": plotWidth, "Height": plotHeight,
		"Plots": []plot{
			plotOf("Servers", 100, 1, results, func(s replay.Sample) float64 { return float64(s.Servers) }),
			plotOf("Bill so far, in "+results[0].Currency, 370, 0.001, results, func(s replay.Sample) float64 { return s.Bill }),
		},
	})
}

func plotOf(title string, top int, leastStep float64, results []replay.Result, valueOf func(replay.Sample) float64) plot {
	var lastHour, highest float64
	for _, r := range results {
		for _, sample := range r.Timeline {
			lastHour = max(lastHour, sample.At.Hours())
			highest = max(highest, valueOf(sample))
		}
	}
	hours := axisOf(lastHour, 0.1, plotWidth)
	values := axisOf(highest, leastStep, plotHeight)
	p := plot{Title: title, Top: top, Hours: hours.ticks(), Values: values.ticks()}
	// The first result is drawn last, so that no other hides it.
	for _, r := range slices.Backward(results) {
		var points strings.Builder
		for _, sample := range r.Timeline {
			fmt.Fprintf(&points, "%.1f,%.1f ", hours.position(sample.At.Hours()), -values.position(valueOf(sample)))
		}
		p.Lines = append(p.Lines, line{Color: colors[r.Policy], Points: points.String()})
	}
	return p
}

// axis runs from zero to a whole number of steps.
type axis struct {
	step   float64
	steps  int
	pixels float64
}

// axisOf takes the smallest step of 1, 2 or 5 times a power of ten that gives ticks at least 40 pixels apart.
func axisOf(highest, leastStep, pixels float64) axis {
	const tickDistance = 40
	highest = max(highest, leastStep)
	least := max(leastStep, highest*tickDistance/pixels)
	power := math.Pow(10, math.Floor(math.Log10(least)))
	step := 10 * power
	for _, factor := range []float64{5, 2, 1} {
		if factor*power >= least {
			step = factor * power
		}
	}
	return axis{step: step, steps: int(math.Ceil(highest / step)), pixels: pixels}
}

func (a axis) position(value float64) float64 { return value / (a.step * float64(a.steps)) * a.pixels }

func (a axis) ticks() (all []tick) {
	for i := range a.steps + 1 {
		value := float64(i) * a.step
		all = append(all, tick{Position: rounded(a.position(value), 1), Label: fmt.Sprintf("%.6g", value)})
	}
	return all
}
