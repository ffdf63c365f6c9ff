package quota

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// ParseReserve reads a list such as "cores=4,memory=8Gi". Its errors never quote the text.
func ParseReserve(text string) (Amounts, error) {
	reserve := Amounts{}
	for i, entry := range strings.Split(text, ",") {
		if strings.TrimSpace(entry) == "" {
			continue
		}
		if err := reserve.add(entry); err != nil {
			return nil, fmt.Errorf("entry %d %w", i+1, err)
		}
	}
	return reserve, nil
}

func (a Amounts) add(entry string) error {
	name, value, _ := strings.Cut(entry, "=")
	limit := Limit(strings.ToLower(strings.TrimSpace(name)))
	amount, err := limit.parse(strings.TrimSpace(value))
	switch _, repeated := a[limit]; {
	case !limit.AppliesToServers():
		return errors.New("names no limit on servers")
	case err != nil:
		return errors.New("has no whole number")
	case repeated:
		return errors.New("repeats a limit")
	}
	a[limit] = amount
	return nil
}

// parse takes a size with a suffix, or else in the limit's own unit.
func (l Limit) parse(text string) (int, error) {
	scale := 1
	for suffix, factor := range map[string]map[string]int{"MiB": {"Mi": 1, "Gi": 1 << 10, "Ti": 1 << 20}, "GiB": {"Gi": 1, "Ti": 1 << 10}}[l.unit()] {
		if number, found := strings.CutSuffix(text, suffix); found {
			text = number
			scale = factor
			break
		}
	}
	amount, err := strconv.ParseUint(text, 10, 31)
	return int(amount) * scale, err
}
