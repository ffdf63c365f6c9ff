package trace

import (
	"fmt"
	"iter"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// unit describes a column of numbers.
type unit struct {
	column string
	// fix says how to write a value.
	fix     string
	most    float64
	isWhole bool
}

// maxSeconds allows Unix times until the year 2200.
const maxSeconds = 7.3e9

var (
	start  = unit{column: "start", fix: "use seconds, such as 3600", most: maxSeconds}
	end    = unit{column: "end", fix: "use seconds, such as 3600", most: maxSeconds}
	cpu    = unit{column: "cpu", fix: "use whole millicores, such as 500", most: 1e6, isWhole: true}
	memory = unit{column: "memory", fix: "use whole MiB, such as 512", most: 16 << 20, isWhole: true}
)

// numberStyle is one way to write a number. The pattern's groups of digits have a separator that spaces and apostrophes may replace.
type numberStyle struct {
	pattern *regexp.Regexp
	toPlain *strings.Replacer
}

func newNumberStyle(decimal, thousands string) numberStyle {
	const pattern = `^\+?([1-9]\d{0,2}([%s '’\x{a0}\x{202f}]\d{3})+|\d+)([%s]\d+)?([eE][+-]?\d{1,2})?$`
	return numberStyle{
		pattern: regexp.MustCompile(fmt.Sprintf(pattern, thousands, decimal)),
		toPlain: strings.NewReplacer(decimal, ".", thousands, "", " ", "", "'", "", "’", "", "\u00a0", "", "\u202f", ""),
	}
}

var (
	decimalPoint = newNumberStyle(".", ",")
	decimalComma = newNumberStyle(",", ".")
)

func (s numberStyle) parse(text string) (value float64, isValid bool) {
	value, err := strconv.ParseFloat(s.toPlain.Replace(text), 64)
	return value, err == nil && s.pattern.MatchString(text)
}

// stylesOf returns the styles that a file's numbers may have. A number that is valid in only one style decides for the whole file.
// Without any, a file with commas between its cells has decimal points.
func stylesOf(numbers iter.Seq[string], delimiter rune) []numberStyle {
	var needsPoint, needsComma bool
	for text := range numbers {
		if strings.ContainsAny(text, ".,") {
			fitsPoint := decimalPoint.pattern.MatchString(text)
			fitsComma := decimalComma.pattern.MatchString(text)
			needsPoint = needsPoint || fitsPoint && !fitsComma
			needsComma = needsComma || fitsComma && !fitsPoint
		}
	}
	switch {
	case needsComma && !needsPoint:
		return []numberStyle{decimalComma}
	case !needsComma && (needsPoint || delimiter == ','):
		return []numberStyle{decimalPoint}
	}
	return []numberStyle{decimalPoint, decimalComma}
}

func (u unit) parse(text string, styles []numberStyle) (float64, error) {
	var value float64
	var isValid bool
	for _, style := range styles {
		other, isValidToo := style.parse(text)
		if !isValidToo {
			continue
		}
		if isValid && other != value {
			return 0, fmt.Errorf("%s is %q, which could be %v or %v; save it without a thousands separator, or with fewer decimals", u.column, text, value, other)
		}
		value = other
		isValid = true
	}
	switch {
	case !isValid || u.isWhole && value != math.Trunc(value):
		return 0, fmt.Errorf("%s is %.40q; %s", u.column, text, u.fix)
	case value > u.most:
		return 0, fmt.Errorf("%s is %.40s, which is over %.0f; %s", u.column, text, u.most, u.fix)
	}
	return value, nil
}
