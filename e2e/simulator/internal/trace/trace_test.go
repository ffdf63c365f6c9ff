package trace_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/trace"
)

const header = "start,end,cpu,memory,kind,name\n"

func read(text string) (trace.Trace, error) { return trace.Read("load.csv", strings.NewReader(text)) }

func TestATraceReadsTheSameHoweverItWasSaved(t *testing.T) {
	const clean = header + "0.5,7200,1500,2048,replica,web\n60,90,500,512,job,build\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, ",", "\t"))
	require.NoError(t, err)
	for name, text := range map[string]string{
		"clean":                       clean,
		"byte-order mark and CRLF":    "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                          strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16 with tabs":            utf16,
		"semicolons, decimal commas":  "sep=;\nstart;end;cpu;memory;kind;name\n0,5;7 200;1.500,00;2048;replica;web\n60;90;500;512;job;build",
		"commas, and decimal commas":  header + "\"0,500\",\"7200,000\",1.500,2048,replica,web\n\"60,000\",90,500,512,job,build\n",
		"thousands and an exponent":   header + "0.50,7.2E+03,\"1,500\",\"2,048\",replica,web\n60,90,500,512,job,build\n",
		"a title and empty rows":      "Load of May,,,,,\n,,,,,\n" + strings.ReplaceAll(clean, "web\n", "web\n,,,,,\n\n"+header),
		"other case, order and cells": "Name, Kind, note, CPU, Memory, Start, End,\nweb, Replica, \"a, b\", 1500, 2048, 0.5, 7200,\nbuild, JOB, , 500, 512, 60, 90,\n",
		"Unix times":                  header + "1798761600.5,1798768800,1500,2048,replica,web\n1798761660,1798761690,500,512,job,build\n",
	} {
		t.Run(name, func(t *testing.T) {
			rows, err := read(text)

			require.NoError(t, err)
			assert.Equal(t, trace.Trace{
				{Start: time.Second / 2, End: 2 * time.Hour, MilliCPU: 1500, MemoryMiB: 2048, Kind: trace.Replica, Name: "web"},
				{Start: time.Minute, End: 90 * time.Second, MilliCPU: 500, MemoryMiB: 512, Kind: trace.Job, Name: "build"},
			}, rows)
		})
	}
}

func TestABadRowIsNamedByItsLine(t *testing.T) {
	for row, expected := range map[string]string{
		"0,60,0.5,512,job,a":       `cpu is "0.5"; use whole millicores`,
		"0,60,500,1Gi,job,a":       `memory is "1Gi"; use whole MiB`,
		"-1,60,500,512,job,a":      `start is "-1"; use seconds`,
		"0,NaN,500,512,job,a":      `end is "NaN"; use seconds`,
		"0,1e30,500,512,job,a":     "end is 1e30, which is over",
		"0,60,500":                 `memory is ""`,
		"60,0,500,512,job,a":       "end is before start",
		"0,60,500,512,pod,a":       `kind is "pod"; use replica or job`,
		"0,60,500,512,replica,":    "name is empty",
		"0,60,1,500,512,job,a":     "it has 7 cells, and the header 6",
		"0,60,250,512,replica,web": `an earlier replica of "web" has cpu 500`,
		"0,60,500,512,job,\"a":     "extraneous or missing \" in quoted-field",
	} {
		_, err := read("A title\n" + header + "0,60,500,512,replica,web\n\n" + row + "\n")

		assert.ErrorContains(t, err, "load.csv:5: "+expected)
	}
}

func TestAFileThatCannotBeSimulatedIsRefused(t *testing.T) {
	for text, expected := range map[string]string{
		"":                   "it is empty",
		"0,60,500,512,job,a": "its header lacks start, end",
		header + strings.Repeat("0,9,500m,1,job,a\n", 30):   "load.csv has 20 more bad rows",
		"start,end,cpu,ram,kind,name":                       "its header lacks memory;",
		"cpu," + header:                                     "has the column cpu twice",
		header:                                              "it has no rows",
		header + "0,3000000,1,1,job,a":                      "it covers over 31 days",
		"start;end;cpu;memory;kind;name\n0;1.500;1;1;job;a": `end is "1.500", which could be 1.5 or 1500`,
		header + strings.Repeat("0,9,1,1,job,a\n", 10_001):  "over 10000 pods at one time",
		header + strings.Repeat("0,0,1,1,job,a\n", 100_001): "over 100000 rows",
		strings.Repeat(" ", 17<<20):                         "is over 16 MiB",
	} {
		_, err := read(text)

		assert.ErrorContains(t, err, expected)
	}
}

func TestEachLoadFollowsItsSeedAndReadsBackFromCSV(t *testing.T) {
	for name, load := range trace.Loads {
		for seed := range uint64(20) {
			t.Run(fmt.Sprint(name, seed), func(t *testing.T) {
				var text strings.Builder
				require.NoError(t, load(seed).Write(&text))

				rows, err := read(text.String())

				require.NoError(t, err)
				assert.Equal(t, load(seed), rows)
				assert.NotEqual(t, load(seed+1), rows)
			})
		}
	}
}
