package main

import (
	"image/color"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// outcome is a row's speed and its target, as multiples of the peer's speed.
type outcome struct {
	name          string
	ratio, target float64
}

// drawOutcomes writes a bar for each row, with a dot at its target.
func drawOutcomes(path string, rows []outcome) error {
	const rowHeight = 14
	p := plot.New()
	p.X.Label.Text, p.X.Min = "times RedisBloom's speed; a dot is the target, which orange misses", 0
	p.Y.Tick.Label.Font.Size = 9
	grid := plotter.NewGrid()
	grid.Horizontal.Color, grid.Vertical.Color = nil, color.Gray{0xdd}
	p.Add(grid)
	var names []string
	var targets plotter.XYs
	for _, row := range slices.Backward(rows) {
		bar, err := plotter.NewBarChart(plotter.Values{row.ratio}, rowHeight*2/3)
		if err != nil {
			return err
		}
		bar.Horizontal, bar.XMin, bar.LineStyle.Width, bar.Color = true, float64(len(names)), 0, blue
		if p.Add(bar); row.ratio < row.target {
			bar.Color = red
		}
		names, targets = append(names, row.name), append(targets, plotter.XY{X: row.target, Y: bar.XMin})
	}
	p.Add(&plotter.Scatter{XYs: targets, GlyphStyle: draw.GlyphStyle{Color: color.Black, Radius: 2.5, Shape: draw.CircleGlyph{}}})
	p.NominalY(names...)
	p.Y.Padding = 50 // A viewer may have only a wider font.
	return writePanels(path, vg.Length(70+rowHeight*len(rows)), p)
}
