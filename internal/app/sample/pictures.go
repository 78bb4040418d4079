package sample

import (
	"bytes"
	"image"
	"image/color"
	"image/png"
	"math"
	"math/cmplx"
)

const pictureWidth, pictureHeight = 320, 240

// pictures shade a point of the plane, which is about 3 wide, from 0 to 1.
var pictures = []struct {
	name  string
	shade func(z complex128) float64
}{
	{"fractals/mandelbrot.png", func(z complex128) float64 { return escape(0, z-0.6) }},
	{"fractals/julia.png", func(z complex128) float64 { return escape(z, complex(-0.8, 0.156)) }},
	{"ripples.png", func(z complex128) float64 {
		return 0.5 + (math.Sin(18*cmplx.Abs(z-0.5))+math.Sin(18*cmplx.Abs(z+0.5)))/4
	}},
	{"spiral.png", func(z complex128) float64 { return 0.5 + math.Sin(5*cmplx.Phase(z)+12*cmplx.Abs(z))/2 }},
}

// escape says how long z² + c stays near the origin; 0 if for good.
func escape(z, c complex128) float64 {
	const limit = 100
	for i := range limit {
		if z = z*z + c; real(z)*real(z)+imag(z)*imag(z) > 4 {
			return math.Sqrt(float64(i+1) / limit)
		}
	}
	return 0
}

func draw(shade func(complex128) float64) ([]byte, error) {
	palette := make(color.Palette, 64)
	for i := range palette {
		t := float64(i) / float64(len(palette)-1)
		palette[i] = color.RGBA{uint8(255 * t * t), uint8(20 + 210*t), uint8(60 + 150*math.Sin(2.6*t)), 255}
	}
	picture := image.NewPaletted(image.Rect(0, 0, pictureWidth, pictureHeight), palette)
	for y := range pictureHeight {
		for x := range pictureWidth {
			z := complex(float64(x-pictureWidth/2), float64(y-pictureHeight/2)) / 100
			picture.SetColorIndex(x, y, uint8(shade(z)*float64(len(palette)-1)))
		}
	}
	var out bytes.Buffer
	err := png.Encode(&out, picture)
	return out.Bytes(), err
}
