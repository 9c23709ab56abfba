package main

import (
	"context"
	"errors"
	"fmt"
	"image/color"
	"math"
	"os"
	"slices"
	"strconv"

	"github.com/spf13/pflag"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

const (
	chartCapacity   = 10_000
	firstFill       = 0.5
	pointsPerDouble = 4
)

// chartRun draws false positives against fill and growth.
type chartRun struct {
	peer peerOptions
	out  string
}

func (r *chartRun) declare(flags *pflag.FlagSet) {
	r.peer.declare(flags)
	flags.StringVar(&r.out, "out", "false-positives.svg", "SVG `FILE` to write")
}

var (
	blue   = color.RGBA{0x00, 0x72, 0xb2, 0xff}
	red    = color.RGBA{0xd5, 0x5e, 0x00, 0xff}
	orange = color.RGBA{0xe6, 0x9f, 0x00, 0xff}
)

func (r *chartRun) run(ctx context.Context, o options) error {
	panels := map[filter]*plot.Plot{
		bloom:  newPanel("BF.RESERVE key 0.01 10000", 0.01, "rate asked for"),
		cuckoo: newPanel("CF.RESERVE key 10000", 0.002, "ffkv's ceiling"),
	}
	products, err := r.peer.products(o)
	for i := 0; i < len(products) && err == nil; i++ {
		err = products[i].with(ctx, o.dir, volatile, func(s *server) error { return traceCurves(s, panels) })
	}
	if err != nil {
		return err
	}
	return writePanels(r.out, 320, panels[bloom], panels[cuckoo])
}

func traceCurves(s *server, panels map[filter]*plot.Plot) error {
	trace := func(f filter, name string, c color.Color, options ...string) error {
		points, refused, err := traceRate(s.address, f, options)
		if err != nil {
			return err
		}
		return addCurve(panels[f], name, c, points, refused)
	}
	name := s.product.name
	if name != peerName {
		return errors.Join(trace(bloom, name, blue), trace(cuckoo, name, blue))
	}
	// Its default expansion of 1 is not the best that the peer can do.
	return errors.Join(trace(bloom, name, red), trace(cuckoo, name, red), trace(cuckoo, name+", EXPANSION 2", orange, "EXPANSION", "2"))
}

// traceRate fills a filter to maxGrowth times its capacity, or until it refuses an item.
func traceRate(address string, f filter, options []string) (points plotter.XYs, refused bool, err error) {
	const probes = 5_000_000
	s, err := newSubject(address, f, f.key(), uuids, f.reserve(0, chartCapacity, options...))
	if err != nil {
		return nil, false, err
	}
	for step := 0.0; err == nil && !s.refused() && s.offered < maxGrowth*chartCapacity; step++ {
		items := int(chartCapacity * min(firstFill*math.Exp2(step/pointsPerDouble), maxGrowth))
		var found sample
		if err = s.offer(items - s.offered); err == nil {
			found, err = s.probe(enoughHits, probes)
		}
		if found.hits > 0 { // The scale has no zero.
			points = append(points, plotter.XY{X: float64(s.intact) / chartCapacity, Y: found.rate()})
		}
	}
	return points, s.refused(), errors.Join(err, s.requirePresent(presentChecks), s.close())
}

func newPanel(title string, ceiling float64, ceilingName string) *plot.Plot {
	p := plot.New()
	p.Title.Text, p.X.Label.Text, p.Y.Label.Text = title, "items added, as a multiple of the capacity", "false positives"
	p.X.Min, p.X.Max, p.X.Scale, p.Y.Min, p.Y.Max, p.Y.Scale = firstFill, maxGrowth, plot.LogScale{}, 0.00001, 1, plot.LogScale{}
	p.X.Tick.Marker = ticks(1, "×", 1, 10, 100, 1000)
	p.Y.Tick.Marker = ticks(100, "%", 0.0001, 0.001, 0.01, 0.1, 1)
	p.Legend.TextStyle.Font.Size, p.Legend.Padding = 10, 2
	grid := plotter.NewGrid()
	grid.Horizontal.Color, grid.Vertical.Color = color.Gray{0xdd}, color.Gray{0xdd}
	line := &plotter.Line{
		XYs:       plotter.XYs{{X: firstFill, Y: ceiling}, {X: maxGrowth, Y: ceiling}},
		LineStyle: draw.LineStyle{Color: color.Black, Width: 1, Dashes: []vg.Length{4, 3}},
	}
	p.Add(grid, line)
	p.Legend.Add(ceilingName, line)
	return p
}

func ticks(factor float64, unit string, values ...float64) (marks plot.ConstantTicks) {
	for _, value := range values {
		marks = append(marks, plot.Tick{Value: value, Label: strconv.FormatFloat(value*factor, 'f', -1, 32) + unit})
	}
	return marks
}

func addCurve(p *plot.Plot, name string, c color.Color, points plotter.XYs, refused bool) error {
	if len(points) == 0 {
		return fmt.Errorf("%s gave no false positive to draw", name)
	}
	line := &plotter.Line{XYs: points, LineStyle: draw.LineStyle{Color: c, Width: 2}}
	if p.Add(line); refused {
		name += " (full at the dot)"
		p.Add(&plotter.Scatter{XYs: points[len(points)-1:], GlyphStyle: draw.GlyphStyle{Color: c, Radius: 4, Shape: draw.CircleGlyph{}}})
	}
	p.Legend.Add(name, line)
	return nil
}

func writePanels(path string, height vg.Length, panels ...*plot.Plot) error {
	const margin = 12
	svg := vgsvg.New(760, height)
	page := draw.New(svg)
	page.SetColor(color.White) // A dark page would show through otherwise.
	page.Fill(page.Path())
	tiles := draw.Tiles{Rows: 1, Cols: len(panels), PadX: 2 * margin, PadTop: margin, PadBottom: margin, PadLeft: margin, PadRight: margin}
	for i, canvas := range slices.Concat(plot.Align([][]*plot.Plot{panels}, tiles, page)...) {
		panels[i].Draw(canvas)
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = svg.WriteTo(file)
	return errors.Join(err, file.Close())
}
